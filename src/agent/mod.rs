//! Each client's events, answers and settings.
//!
//! A client is one [`Agent`] in [`AGENTS`]: how to tell its events from others, what its tools do, how it asks the
//! user, and where its hooks are wired. Nothing here knows a rule.

mod answer;
mod claude;
mod event;
mod guess;
mod tool;

use anyhow::{Context, Result, bail};
use serde_json::{Map, Value};

pub use answer::Probe;
pub use event::Event;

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
    /// The variable in which it names the project.
    pub project_variable: &'static str,
    /// The tools that it is known to have. What any other does is guessed.
    tools: &'static [(&'static str, Tool)],
    /// What an event wants that is about no tool call, if it is such an event.
    other_event: fn(&Event, &Host, cwd: &str) -> Option<Request>,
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

pub const AGENTS: &[Agent] = &[claude::AGENT];

/// Stands for a client that is not in [`AGENTS`]. Several of those set Claude Code's variable too.
const UNKNOWN: Agent = Agent {
    name: "unknown",
    title: "This client",
    fits: |_| true,
    tools: &[],
    other_event: |_, _, _| None,
    ask: None,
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

/// How a client's settings are read and changed.
pub struct Wiring {
    /// The absolute path of a settings file.
    pub file: fn(&Host, Scope) -> String,
    /// Puts the hook in, in place of any earlier one. Without a binary's path, the hook finds it on `PATH`.
    pub wire: fn(&mut Object, binary: Option<&str>) -> Result<()>,
    /// Takes the hook out. Returns whether it was there.
    pub unwire: fn(&mut Object) -> bool,
    /// The entries of ours that the client would run before each tool.
    entries: fn(&Host) -> Vec<Value>,
    /// Why the client would not call the hook, going by the settings on the disk.
    pub fault: fn(&Host) -> Option<String>,
    /// The client's own deny rules in a settings file, each as written and as what it means.
    pub denials: fn(&Object, &Host, Scope) -> Vec<(String, Denial)>,
}

impl Wiring {
    /// The argv of each of our pre-tool hook entries, exactly as the settings have it.
    pub fn commands(&self, host: &Host) -> Vec<Vec<String>> {
        let argv = |entry: &Value| {
            let command = entry["command"].as_str()?;
            let argv: Vec<&str> = match entry["args"].as_array() {
                Some(args) => [command].into_iter().chain(args.iter().filter_map(Value::as_str)).collect(),
                None => vec!["/bin/sh", "-c", command],
            };
            Some(argv.into_iter().map(str::to_owned).collect())
        };
        (self.entries)(host).iter().filter_map(argv).collect()
    }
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
        let cwd = event.text("cwd").filter(|cwd| cwd.starts_with('/')).unwrap_or(&host.project);
        if let Some(request) = (self.other_event)(event, host, cwd) {
            return Ok(request);
        }
        let moment = event.text("hook_event_name").unwrap_or("pre").to_ascii_lowercase();
        let is = |prefixes: [&str; 2]| prefixes.iter().any(|prefix| moment.starts_with(prefix));
        let name = ["tool_name", "toolName", "tool"].iter().find_map(|field| event.text(field));
        let name = match name.filter(|name| !name.is_empty()) {
            _ if is(["post", "after"]) => {
                let mut text = String::new();
                event.fields.values().for_each(|value| answer::all_text(value, &mut text));
                return Ok(Request::Result(text));
            }
            Some(name) => name,
            None if is(["pre", "before"]) && moment != "precompact" => bail!("the event names no tool"),
            // Refusing the end of a turn would only confuse the client.
            None => return Ok(Request::Nothing),
        };
        let input = event::INPUT_FIELDS.iter().find_map(|field| event.fields.get(*field));
        let input =
            input.and_then(Value::as_object).with_context(|| format!("the {name} event has no input object"))?;
        let tool = self.tools.iter().find(|(known, _)| *known == name).map_or(Tool::Guessed, |(_, tool)| *tool);
        let mut call = Call { tool: name.to_owned(), cwd: cwd.to_owned(), acts: Vec::new() };
        tool.describe(input, &host.home, &mut call).with_context(|| format!("the {name} event is malformed"))?;
        Ok(Request::Call(call))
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
