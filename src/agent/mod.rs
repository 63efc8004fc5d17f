//! Each client's events, answers and settings.
//!
//! A client is one [`Agent`] in [`AGENTS`]: how to tell its events from others, what its tools do, how it asks the
//! user, and where its hooks are wired. Nothing here knows a rule.

mod answer;
mod claude;
mod event;
mod gemini;
mod guess;
mod others;
mod patch;
mod tool;
pub mod transcript;
mod wiring;

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value};

pub use answer::Probe;
pub use claude::prefix;
pub use event::Event;
pub use wiring::{Wiring, with_comments};

use crate::call::Call;
use crate::host::Host;
use crate::path;
use crate::policy::Verdict;
use answer::Reply;
use tool::Tool;

pub type Object = Map<String, Value>;

pub struct Agent {
    /// What `--agent` takes.
    pub name: &'static str,
    pub title: &'static str,
    /// Whether an event has this client's shape.
    fits: fn(&Event) -> bool,
    /// The variable in which it names the project. Empty if it has none.
    pub project_variable: &'static str,
    /// The tools that it is known to have. What any other does is guessed.
    tools: &'static [(&'static str, Tool)],
    /// What an event wants that is about no tool call, if it is such an event.
    other_event: fn(&Event, &Host, cwd: &str) -> Option<Request>,
    /// Adds what the client does with a known tool's input after the hook has seen it.
    amend: fn(&mut Call, &Host),
    /// The output for an allow, if silence will not do.
    pub consent: Option<&'static str>,
    /// The output that carries the reason for a deny, if standard error will not do.
    pub refusal: Option<fn(&str) -> Value>,
    /// The output of a post-tool hook that comes closest to ending the turn with a message.
    stop: fn(&str) -> Value,
    /// The output that makes it ask the user, given the reason. `None` if it cannot ask.
    pub ask: Option<fn(&str) -> String>,
    /// Its event for a call: the folder, the tool's name and its input.
    envelope: fn(&str, &str, Value) -> Value,
    /// What it does with a pre-tool hook's answer.
    heeds: fn(&Reply<'_>) -> Verdict,
    /// Files or folders in a project that show that it is used there.
    signs: &'static [&'static str],
    /// What reaches its model with no hook event, each with what to do about it.
    pub unseen: &'static [(&'static str, &'static str)],
    /// What the user must do before it runs the hook.
    pub trust: Option<&'static str>,
    pub wiring: Option<Wiring>,
}

pub const AGENTS: &[Agent] =
    &[claude::AGENT, others::CODEX, others::GEMINI, others::COPILOT, others::OPENCODE, others::CURSOR];

/// Stands for a client that is not in [`AGENTS`]. Several of those set Claude Code's variable too.
pub const UNKNOWN: Agent = Agent {
    name: "unknown",
    title: "This client",
    fits: |_| true,
    tools: &[],
    other_event: |_, _, _| None,
    ask: None,
    signs: &[],
    unseen: &[],
    wiring: None,
    ..claude::AGENT
};

/// What an event wants from the hook.
#[derive(Debug, PartialEq)]
pub enum Request {
    /// A verdict on a tool call.
    Call(Call),
    /// A verdict on the files that the user's prompt attaches. The user has been asked already, so only a deny stops it.
    Prompt(Call),
    /// A change of settings that would switch the hook off, and how.
    SwitchOff(String),
    /// All the text in the event for a call that has run.
    Result(String),
    Nothing,
}

/// Whose settings hold the hook.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// This clone's, which git ignores.
    Local,
    /// The project's, which are committed.
    Shared,
    User,
}

/// One of a client's own deny rules, in the policy's terms.
#[derive(Clone, Debug, PartialEq)]
pub enum Denial {
    /// A path pattern.
    Read(String),
    Write(String),
    /// The text of a command, in which `*` stands for anything. A final ` *` also fits no arguments at all.
    Command(String),
    Tool(String),
}

impl Agent {
    pub fn named(name: &str) -> Result<&'static Agent> {
        AGENTS.iter().find(|agent| agent.name == name).with_context(|| {
            let names: Vec<&str> = AGENTS.iter().map(|agent| agent.name).collect();
            format!("no agent is called {name:?}; the known ones are: {}", names.join(", "))
        })
    }

    /// The client that sent `event`.
    pub fn of(event: &Event) -> &'static Agent {
        AGENTS.iter().find(|agent| (agent.fits)(event)).unwrap_or(&UNKNOWN)
    }

    /// Whether the project has files of this client's.
    pub fn is_used(&self, host: &Host) -> bool {
        self.signs.iter().any(|sign| host.kind(&path::join(&host.project, sign)).is_some())
    }

    pub fn request(&self, event: &Event, host: &Host) -> Result<Request> {
        let cwd = event.text("cwd").filter(|cwd| cwd.starts_with('/')).or(event.workspace()).unwrap_or(&host.project);
        if let Some(request) = (self.other_event)(event, host, cwd) {
            return Ok(request);
        }
        let moment = event.text("hook_event_name").unwrap_or(if event.has("toolResult") { "post" } else { "pre" });
        let moment = moment.to_ascii_lowercase();
        let is = |prefixes: [&str; 2]| prefixes.iter().any(|prefix| moment.starts_with(prefix));
        if is(["post", "after"]) {
            let mut text = String::new();
            event.fields.values().for_each(|value| answer::all_text(value, &mut text));
            return Ok(Request::Result(text));
        }
        let mut call =
            Call { tool: event.tool().unwrap_or_default().to_owned(), cwd: cwd.to_owned(), acts: Vec::new() };
        match event.input() {
            Some(input) => self.describe(&input, host, &mut call)?,
            // An unknown client may keep the input anywhere, so all of its event is searched.
            None if self.name == UNKNOWN.name => {
                let mut fields = event.fields.clone();
                fields.retain(|name, _| !name.contains("transcript"));
                guess::describe(&fields, &host.home, &mut call);
            }
            None => ensure!(call.tool.is_empty(), "the {} event has no input object", call.tool),
        }
        if call.tool.is_empty() && call.acts.is_empty() {
            ensure!(!is(["pre", "before"]) || moment == "precompact", "the event names no tool");
            // Refusing the end of a turn would only confuse the client.
            return Ok(Request::Nothing);
        }
        Ok(Request::Call(call))
    }

    fn describe(&self, input: &Object, host: &Host, call: &mut Call) -> Result<()> {
        let Some((name, tool)) = self.tools.iter().find(|(name, _)| *name == call.tool) else {
            return Tool::Guessed.describe(input, &host.home, call);
        };
        if let Err(cause) = tool.describe(input, &host.home, call) {
            // Another version of the client may call the field something else.
            guess::describe(input, &host.home, call);
            ensure!(!call.acts.is_empty(), "the {name} event is malformed: {cause}");
        }
        (self.amend)(call, host);
        Ok(())
    }
}

/// The content of a JSON settings file. An empty file has no settings.
pub fn parse_settings(text: &str) -> Result<Object> {
    let text = text.trim_start_matches('\u{feff}');
    Ok(if text.trim().is_empty() { Object::new() } else { serde_json::from_str(text)? })
}

/// The absolute path of this program.
pub fn own_binary() -> Result<String> {
    let path = std::env::current_exe().context("cannot find drystone's own binary")?;
    path.into_os_string().into_string().ok().context("the path of drystone's binary is not UTF-8")
}

#[cfg(test)]
mod tests;
