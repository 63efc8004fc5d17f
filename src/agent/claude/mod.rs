//! Claude Code.

mod guard;
mod permissions;
pub mod prefix;
mod schema;
pub(super) mod settings;

use serde_json::{Value, json};

use super::tool::Tool;
use super::wiring::Layout;
use super::{Agent, Event, Reply, Request, Wiring};
use crate::call::{Act, Call};
use crate::effect::Access;
use crate::host::{Host, Kind};
use crate::path::{self, Disk};
use crate::policy::Verdict;

pub const AGENT: Agent = Agent {
    name: "claude",
    title: "Claude Code",
    fits,
    project_variable: "CLAUDE_PROJECT_DIR",
    tools: TOOLS,
    other_event,
    amend: |_, _| {},
    ask: Some(ask),
    consent: None,
    refusal: None,
    stop: |message| json!({"continue": false, "stopReason": message, "systemMessage": message}),
    envelope,
    heeds,
    signs: &[".claude", "CLAUDE.md", "CLAUDE.local.md"],
    unseen: &[
        ("@file imports in CLAUDE.md", "import no protected file there"),
        ("!`command` lines in a skill, and your own !command", "read a skill before you install it"),
    ],
    trust: None,
    wiring: Some(WIRING),
};

const WIRING: Wiring = Wiring {
    file: settings::file,
    layout: Layout::Groups,
    events: &settings::EVENTS,
    entry: settings::hook,
    loaded: |_, host| guard::loaded(host),
    fault: guard::fault,
    denials: permissions::denials,
};

const TOOLS: &[(&str, Tool)] = &[
    ("Agent", Tool::Inert),
    ("AskUserQuestion", Tool::Inert),
    ("Bash", Tool::Shell("command")),
    ("CronCreate", Tool::Inert),
    ("Edit", Tool::File(Access::Write, "file_path")),
    ("EnterWorktree", Tool::OptionalFile(Access::List, "path")),
    ("ExitPlanMode", Tool::Inert),
    ("Glob", Tool::Glob("path")),
    ("Grep", Tool::Grep("path")),
    // It takes either `command` or `ws.url`.
    ("Monitor", Tool::Guessed),
    ("MultiEdit", Tool::File(Access::Write, "file_path")),
    ("NotebookEdit", Tool::File(Access::Write, "notebook_path")),
    ("PowerShell", Tool::Unanalysed("PowerShell")),
    ("Read", Tool::File(Access::Read, "file_path")),
    ("ReportFindings", Tool::Inert),
    ("Skill", Tool::Inert),
    ("Task", Tool::Inert),
    ("TaskCreate", Tool::Inert),
    ("TaskUpdate", Tool::Inert),
    ("TodoWrite", Tool::Inert),
    ("WebFetch", Tool::Fetch("url")),
    ("WebSearch", Tool::Inert),
    ("Workflow", Tool::OptionalFile(Access::Read, "scriptPath")),
    ("Write", Tool::File(Access::Write, "file_path")),
];

/// Other clients copy this one's events, and some of them run a call when told to ask. Each adds a field of its own.
fn fits(event: &Event) -> bool {
    has_its_events(event) && !["turn_id", "timestamp", "conversation_id"].iter().any(|field| event.has(field))
}

pub fn has_its_events(event: &Event) -> bool {
    event.text("hook_event_name").is_some_and(|name| settings::EVENTS.contains(&name))
}

pub fn envelope(cwd: &str, tool: &str, input: Value) -> Value {
    json!({"hook_event_name": "PreToolUse", "cwd": cwd, "tool_name": tool, "tool_input": input})
}

fn heeds(reply: &Reply<'_>) -> Verdict {
    match (reply.code, reply.json["hookSpecificOutput"]["permissionDecision"].as_str()) {
        (Some(2), _) | (Some(0), Some("deny")) => Verdict::Deny,
        (Some(0), _) if reply.json["decision"] == "block" => Verdict::Deny,
        (Some(0), Some("ask")) => Verdict::Ask,
        _ => Verdict::Allow,
    }
}

fn ask(reason: &str) -> String {
    let answer =
        json!({"hookEventName": "PreToolUse", "permissionDecision": "ask", "permissionDecisionReason": reason});
    json!({"hookSpecificOutput": answer}).to_string()
}

fn other_event(event: &Event, host: &Host, cwd: &str) -> Option<Request> {
    Some(match event.text("hook_event_name")? {
        "UserPromptSubmit" => attachments(event.text("prompt").unwrap_or_default(), host, cwd),
        "ConfigChange" if event.text("source") == Some("skills") => Request::Nothing,
        "ConfigChange" => guard::change(host, event.text("file_path")).map_or(Request::Nothing, Request::SwitchOff),
        _ => return None,
    })
}

/// The client puts a file that a prompt mentions in front of the model without any tool call. A mention of something
/// that is no file is only a word.
fn attachments(prompt: &str, host: &Host, cwd: &str) -> Request {
    let disk = Disk::new(host);
    let files = mentions(prompt).filter_map(|mention| {
        let name = path::expand_home(&host.home, mention);
        (disk.resolve(cwd, &name, true).kind == Some(Kind::File)).then_some(Act::File(Access::Read, name))
    });
    let acts: Vec<Act> = files.collect();
    if acts.is_empty() {
        Request::Nothing
    } else {
        Request::Prompt(Call { tool: String::new(), cwd: cwd.to_owned(), acts })
    }
}

/// The paths in `@path`, `@"a path"` and `@path#L1-5`, less the punctuation that follows them in a sentence.
fn mentions(prompt: &str) -> impl Iterator<Item = &str> {
    let starts = prompt.match_indices('@').map(|(at, _)| prompt.split_at(at));
    let starts =
        starts.filter(|(before, _)| before.chars().next_back().is_none_or(|c| c.is_whitespace() || !c.is_ascii()));
    starts.filter_map(|(_, rest)| {
        let rest = &rest[1..rest.floor_char_boundary(crate::limits::PATH_BYTES)];
        let mention = match rest.strip_prefix('"') {
            Some(quoted) => quoted.split('"').next()?,
            None => {
                rest.split(char::is_whitespace).next()?.trim_end_matches(|c: char| !c.is_alphanumeric() && c != '_')
            }
        };
        mention.split('#').next()
    })
}
