//! XML, in which a value is an attribute or the text of an element.

use html_escape::decode_html_entities;
use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};

use super::Setting;

pub fn read(text: &str) -> Option<Vec<Setting>> {
    if !text.trim_start().starts_with('<') {
        return None;
    }
    let mut reader = Reader::from_str(text);
    let (mut settings, mut names) = (Vec::new(), Vec::new());
    // The text of the innermost element, and that of the last one which names the next, as in a property list.
    let (mut content, mut label) = (String::new(), None);
    loop {
        match reader.read_event().ok()? {
            Event::Start(element) => {
                names.push(add_attributes(&mut settings, &element)?);
                content.clear();
            }
            Event::Empty(element) => _ = add_attributes(&mut settings, &element)?,
            Event::Text(piece) => content += &piece.into_inner(),
            Event::CData(piece) => content += &piece.into_inner(),
            Event::GeneralRef(entity) => content += &decode_html_entities(&format!("&{};", entity.into_inner())),
            Event::End(_) => {
                let (name, value) = (names.pop()?, std::mem::take(&mut content).trim().to_owned());
                let is_label = name == "key" && crate::secrets::value::is_wordy(&value);
                if is_label || name.ends_with("name") {
                    label = Some(value);
                } else if !value.is_empty() {
                    let label = label.take().filter(|_| name == "string" || name.ends_with("value"));
                    let group = names.last().cloned().unwrap_or_default();
                    settings.push(Setting { group, name: label.unwrap_or(name), value });
                }
            }
            Event::Eof => return Some(settings),
            _ => {}
        }
    }
}

/// Returns the name of the element's text. That is its `name` or `key` attribute, if it has one.
fn add_attributes(settings: &mut Vec<Setting>, element: &BytesStart<'_>) -> Option<String> {
    let tag = element.local_name().into_inner().to_owned();
    let mut attributes = Vec::new();
    for attribute in element.attributes().with_checks(false) {
        let attribute = attribute.ok()?;
        let value = decode_html_entities(&attribute.value).into_owned();
        attributes.push(Setting {
            group: tag.clone(),
            name: attribute.key.local_name().into_inner().to_owned(),
            value,
        });
    }
    let is_label = |it: &Setting| matches!(&*it.name, "name" | "key") && crate::secrets::value::is_wordy(&it.value);
    let name = attributes.iter().position(is_label).map_or(tag, |at| attributes.remove(at).value);
    for attribute in attributes {
        settings.push(if attribute.name == "value" { Setting { name: name.clone(), ..attribute } } else { attribute });
    }
    Some(name)
}
