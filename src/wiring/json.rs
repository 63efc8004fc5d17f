//! Changing a JSON file in place. What need not change keeps its bytes, and so do the comments around it.

use anyhow::Result;
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject, CstRootNode};
use serde_json::Value;
use similar::{Algorithm, capture_diff_slices};

use super::style::Style;
use super::{files, layout};
use crate::agent::{self, Object};

/// The text `old`, changed to hold `new`. Where `old` shows no indentation or line end of its own, `style` decides.
pub fn edited(old: &str, new: &Object, style: &Style) -> Result<String> {
    let is_blank = old.trim_start_matches('\u{feff}').trim().is_empty();
    let start = if is_blank { "{}\n" } else { old.trim_start_matches('\u{feff}') };
    let root = CstRootNode::parse(start, &ParseOptions::default())?;
    let has_indent = root.single_indent_text().is_some();
    change_object(&root.object_value_or_set(), &agent::with_comments(start).unwrap_or_default(), new);
    let text = if has_indent { root.to_string() } else { reindented(&root.to_string(), start, &style.indent) };
    let text = layout::fitted(&text, start, style);
    Ok(files::styled_like(old, &if old.contains('\n') { text } else { style.with_line_ends(&text) }))
}

fn change(node: &CstNode, old: &Value, new: &Value) -> Changed {
    match (node.as_object(), node.as_array(), old, new) {
        _ if old == new => {}
        (Some(object), _, Value::Object(old), Value::Object(new)) => change_object(&object, old, new),
        (_, Some(array), Value::Array(old), Value::Array(new)) => change_array(&array, old, new),
        _ => return Changed::No,
    }
    Changed::InPlace
}

/// Only objects and lists can be changed in place. Anything else has to be replaced.
#[derive(PartialEq)]
enum Changed {
    InPlace,
    No,
}

fn change_object(object: &CstObject, old: &Object, new: &Object) {
    for property in object.properties() {
        if property.decoded_name().is_some_and(|name| !new.contains_key(&name)) {
            property.remove();
        }
    }
    for (name, value) in new {
        // Of two with one name, the last counts.
        let present = object.properties().into_iter().rfind(|it| it.decoded_name().as_ref() == Some(name));
        match (present, old.get(name)) {
            (Some(property), Some(before)) => {
                if property.value().is_none_or(|node| change(&node, before, value) == Changed::No) {
                    property.set_value(input(value));
                }
            }
            _ => {
                spread(&object.clone().into());
                object.append(name, input(value));
            }
        }
    }
}

fn change_array(array: &CstArray, old: &[Value], new: &[Value]) {
    let elements = array.elements();
    let texts = |items: &[Value]| Vec::from_iter(items.iter().map(Value::to_string));
    for step in capture_diff_slices(Algorithm::Myers, &texts(old), &texts(new)) {
        let mut before = step.old_range();
        for index in step.new_range() {
            if let Some(at) = before.next() {
                if change(&elements[at], &old[at], &new[index]) == Changed::InPlace {
                    continue;
                }
                elements[at].clone().remove();
            }
            if new[index].is_object() {
                spread(&array.clone().into());
            }
            array.insert(index, input(&new[index]));
        }
        before.for_each(|at| elements[at].clone().remove());
    }
}

/// Gives each member a line of its own, here and in all that is around it, as formatters do once one member is long.
fn spread(container: &CstNode) {
    let mut nested = Vec::from_iter(container.ancestors().map(CstNode::from));
    nested.reverse();
    for node in nested.iter().chain([container]) {
        node.as_object().inspect(|object| object.ensure_multiline());
        node.as_array().inspect(|array| array.ensure_multiline());
    }
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(on) => CstInputValue::Bool(*on),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(name, value)| (name.clone(), input(value))).collect())
        }
    }
}

/// With nothing to go by, the editor indents by two spaces. This puts `indent` in their place, on the new lines.
fn reindented(text: &str, old: &str, indent: &str) -> String {
    let line_by_line = text.split_inclusive('\n').map(|line| {
        let rest =
            if old.split_inclusive('\n').any(|kept| kept == line) { line } else { line.trim_start_matches("  ") };
        indent.repeat((line.len() - rest.len()) / 2) + rest
    });
    line_by_line.collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wiring::trimmings::Trimmings;
    use serde_json::json;

    fn with(old: &str, new: Value) -> String {
        let style = Style { indent: "\t".to_owned(), ..Style::default() };
        edited(old, new.as_object().unwrap(), &style).unwrap()
    }

    #[test]
    fn a_new_file_is_laid_out_as_formatters_do() {
        let expected = "{\n\t\"a\": [\n\t\t{\n\t\t\t\"args\": [\"hook\"]\n\t\t}\n\t]\n}\n";
        assert_eq!(with("", json!({"a": [{"args": ["hook"]}]})), expected);
    }

    #[test]
    fn what_is_on_one_line_is_spread_only_around_the_change() {
        let new = json!({"kept": {"x": 1}, "hooks": {"a": [{"b": 1}, {"c": 2}]}});
        let expected = "{\n\t\"kept\": { \"x\": 1 },\n\t\"hooks\": {\n\t\t\"a\": [\n\t\t\t{ \"b\": 1 },\n\t\t\t{\n\t\t\t\t\"c\": 2\n\t\t\t}\n\t\t]\n\t}\n}\n";
        assert_eq!(with("{ \"kept\": { \"x\": 1 }, \"hooks\": { \"a\": [{ \"b\": 1 }] } }\n", new), expected);
    }

    #[test]
    fn a_change_and_its_reverse_keep_every_byte() {
        for old in [
            "// top\n{\n    /* why */\n    \"n\": 1.50, // beside\n    \"a\": [\n        1 // one\n    ]\n    // last\n}\n",
            "{\r\n  \"a\": [\r\n    1,\r\n  ],\r\n  \"n\": 15e-1, // beside\r\n}",
        ] {
            let added = with(old, json!({"n": 1.5, "a": [1, {"b": 2}], "c": {"d": 3}}));
            assert_eq!(Trimmings::of(&added).comments, Trimmings::of(old).comments);
            assert_eq!(with(&added, json!({"n": 1.5, "a": [1]})), old, "{added}");
        }
    }

    proptest::proptest! {
        #![proptest_config(crate::testing::seeded(200))]
        #[test]
        fn any_list_becomes_any_other(
            old in proptest::collection::vec(0..6, 0..6),
            new in proptest::collection::vec(0..6, 0..6),
        ) {
            let item = |number: &i32| if number % 2 == 0 { json!(number) } else { json!({"n": number}) };
            let [old, new] = [old, new].map(|items| json!({"a": Vec::from_iter(items.iter().map(item))}));
            let text = with(&format!("{old:#}"), new.clone());
            proptest::prop_assert_eq!(serde_json::from_str::<Value>(&text).unwrap(), new);
        }
    }
}
