//! Breaking the lines of JSON where a formatter would, in the lists and objects that an edit has touched.

use jsonc_parser::ast::Value;
use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions, parse_to_ast};

use super::style::Style;
use super::trimmings::Trimmings;

/// `text`, in which what is not in `old` is joined or spread to suit the width of a line.
pub fn fitted(text: &str, old: &str, style: &Style) -> String {
    let parsed = parse_to_ast(text, &CollectOptions::default(), &ParseOptions::default());
    let Some(root) = parsed.ok().and_then(|parsed| parsed.value) else { return text.to_owned() };
    let layout = Layout { text, style };
    let (mut fitted, mut pending) = (text.to_owned(), vec![&root]);
    // From the end, so that the places of what is still to come stay true.
    while let Some(value) = pending.pop() {
        if old.contains(value.text(text)) {
            continue;
        }
        match layout.joined(value).or_else(|| layout.spread(value)) {
            Some(new) => fitted.replace_range(value.start()..value.end(), &new),
            None => pending.extend(members(value)),
        }
    }
    fitted
}

fn members<'v>(value: &'v Value<'v>) -> Vec<&'v Value<'v>> {
    match value {
        Value::Object(object) => object.properties.iter().map(|property| &property.value).collect(),
        Value::Array(array) => array.elements.iter().collect(),
        _ => Vec::new(),
    }
}

struct Layout<'a> {
    text: &'a str,
    style: &'a Style,
}

impl Layout<'_> {
    /// The value on one line, if the formatter would put it there.
    fn joined(&self, value: &Value<'_>) -> Option<String> {
        let written = value.text(self.text);
        let has_blank_line = written.lines().any(|line| line.trim().is_empty());
        if !self.style.joins_objects || has_blank_line || !Trimmings::of(written).comments.is_empty() {
            return None;
        }
        self.on_one_line(value).filter(|line| self.fits(value, line))
    }

    /// A list of plain values that is too long for its line, with a line for each.
    fn spread(&self, value: &Value<'_>) -> Option<String> {
        let (items, written) = (&value.as_array()?.elements, value.text(self.text));
        let is_plain = items.iter().all(|item| item.as_string_lit().is_some());
        let has_comments = !Trimmings::of(written).comments.is_empty();
        if items.is_empty() || !is_plain || has_comments || written.contains('\n') || self.fits(value, written) {
            return None;
        }
        let before = self.before(value);
        let margin = &before[..before.len() - before.trim_start().len()];
        let indent = Trimmings::of(self.text).indent?;
        let end = if self.text.contains("\r\n") { "\r\n" } else { "\n" };
        let lines = Vec::from_iter(items.iter().map(|item| format!("{end}{margin}{indent}{}", item.text(self.text))));
        Some(format!("[{}{end}{margin}]", lines.join(",")))
    }

    /// `None` if it has a table in it: a list of several objects or lists that each have several members.
    fn on_one_line(&self, value: &Value<'_>) -> Option<String> {
        let inner = members(value);
        let lines: Vec<String> = inner.iter().map(|member| self.on_one_line(member)).collect::<Option<_>>()?;
        match value {
            Value::Object(object) if !lines.is_empty() => {
                let names = object.properties.iter().map(|property| property.name.text(self.text));
                let fields = Vec::from_iter(names.zip(lines).map(|(name, line)| format!("{name}: {line}")));
                let space = if self.style.pads_braces { " " } else { "" };
                Some(format!("{{{space}{}{space}}}", fields.join(", ")))
            }
            Value::Object(_) => Some("{}".to_owned()),
            Value::Array(_) => {
                let is_row = |row: &&Value<'_>| {
                    members(row).len() > 1 && row.as_object().is_some() == inner[0].as_object().is_some()
                };
                let is_table = inner.len() > 1 && inner.iter().all(is_row);
                (!is_table).then(|| format!("[{}]", lines.join(", ")))
            }
            _ => Some(value.text(self.text).to_owned()),
        }
    }

    /// What stands before a value on its first line.
    fn before(&self, value: &Value<'_>) -> &str {
        self.text[..value.start()].rsplit('\n').next().unwrap_or_default()
    }

    fn fits(&self, value: &Value<'_>, line: &str) -> bool {
        let comma = usize::from(self.text[value.end()..].starts_with(','));
        let columns = |c: char| if c == '\t' { self.style.tab_width } else { 1 };
        self.before(value).chars().chain(line.chars()).map(columns).sum::<usize>() + comma <= self.style.width
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_new_and_fits_is_joined_if_the_formatter_does_so() {
        let style = Style { joins_objects: true, width: 24, ..Style::default() };
        let text = "{\n  \"a\": [\n    {\n      \"b\": 1\n    }\n  ],\n  \"c\": {\n    // why\n    \"d\": 1\n  }\n}\n";
        let expected = "{\n  \"a\": [{ \"b\": 1 }],\n  \"c\": {\n    // why\n    \"d\": 1\n  }\n}\n";
        assert_eq!(fitted(text, "", &style), expected);
        assert_eq!(fitted(text, text, &style), text);
        assert_eq!(fitted(text, "", &Style::default()), text);
    }

    #[test]
    fn a_new_list_that_is_too_long_is_spread() {
        let style = Style { width: 16, ..Style::default() };
        let expected = "{\n  \"a\": [\n    \"one\",\n    \"two\"\n  ]\n}";
        assert_eq!(fitted("{\n  \"a\": [\"one\", \"two\"]\n}", "", &style), expected);
    }
}
