//! From the bytes on the hook's input to JSON that is safe to work with.

use crate::model::call::CallId;
use crate::model::text::Text;
use std::borrow::Cow;
use std::io::Read;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::Object;
use crate::model::path::WrittenPath;
use crate::model::{limits, text};

/// Where clients put a tool's input.
const INPUT_FIELDS: &[&str] = &["tool_input", "toolArgs", "args"];

/// Where they put its result.
const RESULT_FIELDS: &[&str] =
    &["tool_response", "tool_result", "toolResult", "tool_output", "output", "error", "error_message"];
/// Claude Code's list of calls, each with an input and a result.
const BATCH_FIELD: &str = "tool_calls";

/// One event. Every string value in it has been through [`text::clean`].
pub struct Event {
    pub fields: Object,
}

impl Event {
    pub(super) fn parse(input: impl Read) -> Result<Event> {
        // Room for a usual event in one read.
        let mut bytes = Vec::with_capacity(8 << 10);
        input.take(limits::EVENT_BYTES as u64 + 1).read_to_end(&mut bytes).context("cannot read the event")?;
        ensure!(bytes.len() <= limits::EVENT_BYTES, "the event is larger than {} MiB", limits::EVENT_BYTES >> 20);
        let values = prepare(&mut bytes);
        ensure!(values <= limits::EVENT_VALUES, "the event has more than {} values", limits::EVENT_VALUES);
        // On Windows, Cursor may send two byte-order marks.
        let mut json = bytes.as_slice();
        while let Some(rest) = json.strip_prefix("\u{feff}".as_bytes()) {
            json = rest;
        }
        // serde_json refuses deep nesting, which also bounds every later walk over the event.
        let parsed = serde_json::from_slice(json).context("the event is not valid JSON")?;
        let Value::Object(mut fields) = parsed else { anyhow::bail!("the event is not a JSON object") };
        drop(bytes);
        fields.values_mut().for_each(clean);
        Ok(Event { fields })
    }

    /// The tool's whole input, or all of the event if it has none.
    pub fn into_input(mut self) -> Value {
        let named = INPUT_FIELDS.iter().find_map(|field| self.fields.remove(*field));
        named.or_else(|| Some(Value::Object(self.input()?.into_owned()))).unwrap_or(Value::Object(self.fields))
    }

    /// Takes the tool's result out of the event. For several calls, it is a list.
    pub fn take_result(&mut self) -> Value {
        let take = |fields: &mut Object| RESULT_FIELDS.iter().find_map(|field| Some(fields.get_mut(*field)?.take()));
        match self.fields.get_mut(BATCH_FIELD).and_then(Value::as_array_mut) {
            Some(calls) => calls.iter_mut().filter_map(|call| take(call.as_object_mut()?)).collect(),
            None => take(&mut self.fields).unwrap_or_default(),
        }
    }

    /// Each text in the input of its call, or of its several calls.
    pub fn inputs(&self) -> impl Iterator<Item = &str> {
        let batch = self
            .fields
            .get(BATCH_FIELD)
            .and_then(Value::as_array)
            .into_iter()
            .flatten()
            .map(|call| &call["tool_input"]);
        let own = INPUT_FIELDS.iter().chain(&["input"]).filter_map(|field| self.fields.get(*field));
        own.chain(batch).flat_map(strings_in)
    }

    /// Each text in it.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.fields.values().flat_map(strings_in)
    }

    pub fn has(&self, field: &str) -> bool {
        self.fields.contains_key(field)
    }

    /// How the client names the session and the call.
    pub fn id(&self) -> CallId {
        const MOST_BYTES: usize = 200;
        let first = |fields: &[&str]| {
            let own = fields.iter().find_map(|field| self.text(field));
            let name = own.or_else(|| fields.iter().find_map(|field| self.fields.get("input")?[*field].as_str()))?;
            (!name.is_empty()).then(|| Text::with_gaps(&name[..name.floor_char_boundary(MOST_BYTES)]))
        };
        CallId {
            session: first(&["session_id", "sessionId", "sessionID", "conversation_id"]),
            call: first(&["tool_use_id", "callID"]),
        }
    }

    /// The roots of the workspace, for a client that names them in the event.
    pub fn roots(&self) -> Vec<WrittenPath> {
        let named = self.fields.get("workspace_roots").into_iter().flat_map(strings_in);
        named.map(|root| WrittenPath::with_gaps(root).respelled()).filter(WrittenPath::is_absolute).collect()
    }

    /// The name of the tool. A hook for one kind of call may have none, and is then named for its event.
    pub fn tool(&self) -> Option<&str> {
        let named = ["tool_name", "toolName", "tool"].iter().find_map(|field| self.text(field));
        let by_event =
            || if self.has("command") || self.has("file_path") { self.text("hook_event_name") } else { None };
        named.or_else(|| self.fields.get("input")?["tool"].as_str()).or_else(by_event).filter(|name| !name.is_empty())
    }

    /// The tool's input, which some clients send as text: JSON, or else the one argument of a free-form tool.
    pub fn input(&self) -> Option<Cow<'_, Object>> {
        let named = INPUT_FIELDS.iter().find_map(|field| self.fields.get(*field));
        let nested = || ["output", "input"].iter().find_map(|field| self.fields.get(*field)?.get("args"));
        match named.or_else(nested) {
            Some(Value::String(text)) => Some(Cow::Owned(match Event::parse(&*text::to_bytes(text)) {
                Ok(inner) => inner.fields,
                Err(_) if text.trim_start().starts_with('{') => return None,
                Err(_) => Object::from_iter([("input".to_owned(), Value::from(text.as_str()))]),
            })),
            Some(input) => input.as_object().map(Cow::Borrowed),
            None => (self.has("command") || self.has("file_path")).then(|| {
                let own = self.fields.iter().filter(|(name, _)| ["command", "file_path"].contains(&name.as_str()));
                Cow::Owned(own.map(|(name, value)| (name.clone(), value.clone())).collect())
            }),
        }
    }

    /// Whether the client has put the command of a post-tool event in the background, when asked to or at its time limit.
    pub fn is_of_background_command(&self) -> bool {
        let is_asked = |name: &&str| self.input().is_some_and(|input| input.get(*name) == Some(&Value::Bool(true)));
        ["background", "isBackground", "is_background", "run_in_background"].iter().any(is_asked)
            || self.fields.get("tool_response").is_some_and(|result| result["backgroundTaskId"].is_string())
    }

    /// For how many milliseconds the tool ran, without any wait for the user.
    pub fn duration(&self) -> Option<u64> {
        self.fields.get("duration_ms")?.as_u64()
    }

    pub fn text(&self, field: &str) -> Option<&str> {
        self.fields.get(field)?.as_str()
    }
}

/// Gives a field another name, if it is there.
pub fn rename(fields: &mut Object, old: &str, new: &str) {
    if let Some(value) = fields.remove(old) {
        fields.insert(new.to_owned(), value);
    }
}

pub fn strings_in(value: &Value) -> Vec<&str> {
    match value {
        Value::String(string) => vec![string],
        Value::Array(items) => items.iter().flat_map(strings_in).collect(),
        Value::Object(fields) => fields.values().flat_map(strings_in).collect(),
        _ => Vec::new(),
    }
}

/// Turns each lone surrogate escape into `\ufffd`, as a JavaScript client does when it uses the string. Returns about
/// how many values there are, so that a flood of them is refused before any is built.
fn prepare(json: &mut [u8]) -> usize {
    let mut at = 0;
    let mut values = 0;
    let mut in_string = false;
    while let Some(&byte) = json.get(at) {
        match byte {
            b'"' => in_string = !in_string,
            b',' | b'[' | b'{' if !in_string => values += 1,
            b'\\' => match escaped_unit(json, at) {
                Some(0xd800..=0xdbff) if matches!(escaped_unit(json, at + 6), Some(0xdc00..=0xdfff)) => at += 11,
                Some(0xd800..=0xdfff) => json[at..at + 6].copy_from_slice(br"\ufffd"),
                _ => at += 1,
            },
            _ if in_string => at += memchr::memchr2(b'"', b'\\', &json[at + 1..]).unwrap_or(json.len()),
            _ => {}
        }
        at += 1;
    }
    values
}

/// The UTF-16 unit that a `\uXXXX` at this place stands for.
fn escaped_unit(json: &[u8], at: usize) -> Option<u32> {
    let digits = json.get(at..at + 6)?.strip_prefix(br"\u")?;
    digits.iter().try_fold(0, |unit, digit| Some(unit << 4 | char::from(*digit).to_digit(16)?))
}

fn clean(value: &mut Value) {
    match value {
        Value::String(string) if !string.is_ascii() => *string = text::clean(string.as_str()).into_string(),
        Value::Array(items) => items.iter_mut().for_each(clean),
        Value::Object(fields) => fields.values_mut().for_each(clean),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn string(escaped: &str) -> String {
        Event::read(format!(r#"{{"a": "{escaped}"}}"#).as_bytes()).unwrap().text("a").unwrap().to_owned()
    }

    #[test]
    fn only_lone_surrogates_are_replaced() {
        assert_eq!(string(r"\ud83d\ude00 \uD83D \ude00 \ud83d\ud83d\ude00"), "😀 \u{fffd} \u{fffd} \u{fffd}😀");
        assert_eq!(string(r#"\\ud83d \" \ud83d"#), "\\ud83d \" \u{fffd}");
    }

    #[test]
    fn an_event_cannot_forge_a_gap() {
        assert!(text::is_known(&string(&format!(r"{} \ud8c0\udc00", text::UNKNOWN))));
    }

    #[test]
    fn punctuation_in_a_string_is_not_counted_as_values() {
        assert_eq!(string(&r#"\",[{"#.repeat(limits::EVENT_VALUES)).len(), 4 * limits::EVENT_VALUES);
    }
}
