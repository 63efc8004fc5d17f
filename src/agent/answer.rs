//! Talking to a client without running it: an event in its shape, and what it makes of an answer.

use serde_json::{Value, json};

use super::tool::Tool;
use super::{Agent, patch};
use crate::effect::Access;
use crate::host::Host;
use crate::path;
use crate::policy::Verdict;

/// A call to try on the hook. A path may be relative to the project.
#[derive(Clone, Debug, PartialEq)]
pub enum Probe {
    Shell(String),
    Read(String),
    Write(String),
}

/// How a hook ended. `json` is null if its output is none.
pub struct Reply<'a> {
    pub code: Option<i32>,
    pub json: Value,
    pub stderr: &'a str,
}

impl Reply<'_> {
    pub fn has_message(&self) -> bool {
        !self.stderr.trim().is_empty()
    }
}

impl Agent {
    /// The event that this client would send for `probe`, with the first of its tools that can do it.
    pub fn event(&self, host: &Host, probe: &Probe) -> Value {
        let file = |name: &str| if name.starts_with('/') { name.to_owned() } else { path::join(&host.project, name) };
        let call = self.tools.iter().find_map(|(name, tool)| {
            let input = match (*tool, probe) {
                (Tool::Shell(field) | Tool::ShellIn(field, _) | Tool::PatchingShell(field), Probe::Shell(command)) => {
                    json!({field: command})
                }
                (Tool::File(Access::Read, field), Probe::Read(name))
                | (Tool::File(Access::Write, field), Probe::Write(name)) => json!({field: file(name)}),
                (Tool::Patch(field), Probe::Write(name)) => {
                    json!({field: format!("{}\n*** Add File: {}\n+\n*** End Patch", patch::BEGIN, file(name))})
                }
                _ => return None,
            };
            Some((name, input))
        });
        let (tool, input) = call.expect("every client can run, read and write");
        (self.envelope)(&host.project, tool, input)
    }

    /// What this client does when its pre-tool hook ends so, with no fail-closed option. `None` is death by a signal.
    pub fn verdict(&self, exit_code: Option<i32>, stdout: &str, stderr: &str) -> Verdict {
        (self.heeds)(&Reply { code: exit_code, json: serde_json::from_str(stdout).unwrap_or_default(), stderr })
    }

    /// The output and exit code of a post-tool hook that shows the user `message` and ends the turn. Codex and
    /// Copilot CLI carry on, with the message in place of the result. Cursor's model gets it beside the result.
    pub fn halt(&self, message: &str) -> (String, i32) {
        ((self.stop)(message).to_string(), 0)
    }
}

/// Every string in `value`, one to a line.
pub fn all_text(value: &Value, text: &mut String) {
    match value {
        Value::String(string) => text.extend([string, "\n"]),
        Value::Array(items) => items.iter().for_each(|item| all_text(item, text)),
        Value::Object(fields) => fields.values().for_each(|field| all_text(field, text)),
        _ => {}
    }
}
