//! The formats that are trees of tables and lists: JSON, YAML and TOML.

use saphyr_parser::{Event, Parser};
use serde_json::{Map, Value};

use super::Setting;

/// A file that nests deeper is read as one that does not parse.
const DEEPEST: usize = 64;

pub fn json(text: &str) -> Option<Vec<Setting>> {
    if !text.trim_start().starts_with(['{', '[', '/']) {
        return None;
    }
    let with_comments = || jsonc_parser::parse_to_serde_value(text, &Default::default()).ok()?;
    let tree: Value = serde_json::from_str(text).ok().or_else(with_comments)?;
    Some(settings_of(&tree))
}

pub fn toml(text: &str) -> Option<Vec<Setting>> {
    Some(settings_of(&toml::from_str(text).ok()?))
}

/// The documents of a file, as one list. Aliases are not followed, since each value stands in the file once anyway.
pub fn yaml(text: &str) -> Option<Vec<Setting>> {
    // The items so far of each list or table that is open. Those of a table are its names and values in turn.
    let mut open: Vec<Vec<Value>> = vec![Vec::new()];
    for event in Parser::new_from_str(text) {
        let finished = match event.ok()?.0 {
            Event::SequenceStart(..) | Event::MappingStart(..) => {
                open.push(Vec::new());
                (open.len() <= DEEPEST).then_some(())?;
                continue;
            }
            // With the tag `!secret`, the text only names an entry of another file.
            Event::Scalar(_, _, _, Some(tag)) if tag.suffix == "secret" => Value::Null,
            Event::Scalar(text, ..) => Value::from(text),
            Event::Alias(_) => Value::Null,
            Event::SequenceEnd => Value::from(open.pop()?),
            Event::MappingEnd => {
                let mut items = open.pop()?.into_iter();
                let pairs =
                    std::iter::from_fn(|| Some((items.next()?.as_str().unwrap_or_default().to_owned(), items.next()?)));
                Value::from(Map::from_iter(pairs))
            }
            _ => continue,
        };
        open.last_mut()?.push(finished);
    }
    let documents = open.pop()?;
    // Any text is one long scalar to YAML.
    (!documents.iter().any(Value::is_string)).then(|| settings_of(&Value::from(documents)))
}

fn settings_of(tree: &Value) -> Vec<Setting> {
    let mut settings = Vec::new();
    add(&mut settings, "", "", tree);
    settings.extend(generated_passwords(tree).map(|password| Setting::new("password", password)));
    settings
}

/// Terraform's state calls each of them `result`.
fn generated_passwords(state: &Value) -> impl Iterator<Item = &str> {
    let resources = state["resources"].as_array().into_iter().flatten();
    let generators = resources.filter(|resource| resource["type"] == "random_password");
    let instances = generators.filter_map(|resource| resource["instances"].as_array()).flatten();
    instances.filter_map(|instance| instance["attributes"]["result"].as_str())
}

fn add(settings: &mut Vec<Setting>, group: &str, name: &str, tree: &Value) {
    let mut push = |value: String| settings.push(Setting { group: group.to_owned(), name: name.to_owned(), value });
    match tree {
        Value::String(text) => push(text.clone()),
        Value::Number(number) => push(number.to_string()),
        Value::Bool(_) | Value::Null => {}
        Value::Array(items) => {
            // As in the arguments of a command.
            let options = [None].into_iter().chain(items.iter().map(|item| item.as_str()?.strip_prefix("--")));
            let words = Vec::from_iter(items.iter().filter_map(Value::as_str));
            if words.iter().skip(1).any(|word| word.starts_with('-')) {
                settings.extend(super::loose::options(&words.join(" ")));
            }
            for (option, item) in options.zip(items) {
                add(settings, group, option.filter(|option| !option.contains('=')).unwrap_or(name), item);
            }
        }
        Value::Object(table) => {
            let field = |ending: &str| table.iter().find(|(key, _)| key.to_ascii_lowercase().ends_with(ending));
            // A list of variables has a table for each, with its name and its value.
            let value = field("value").map(|(key, _)| key);
            let label = ["name", "key"].into_iter().find_map(field).filter(|_| value.is_some());
            let holds_only_secrets = table.get("kind").is_some_and(|kind| kind == "Secret");
            let is_marked = table
                .get("type")
                .and_then(Value::as_str)
                .is_some_and(|kind| ["secret", "SecureString"].contains(&kind))
                || table.get("sensitive") == Some(&Value::Bool(true));
            let name = if is_marked { "secrets" } else { name };
            for (key, item) in table.iter().filter(|(key, _)| label.is_none_or(|(label, _)| label != *key)) {
                let key = match key.as_str() {
                    _ if Some(key) == value => label.and_then(|(_, label)| label.as_str()).unwrap_or(name),
                    "data" | "stringData" if holds_only_secrets => "secrets",
                    _ => key,
                };
                add(settings, name, key, item);
            }
        }
    }
}
