//! Claude Code.

mod commands;
mod guard;
mod memory;
mod permissions;
pub mod prefix;
pub mod resend;
mod schema;
mod settings;

pub use guard::OFF_VARIABLES;

use super::start_up::StartUp;
use crate::model::call::ShellLanguage;
use serde_json::{Value, json};

use super::protocol::{Protocol, Refusal, Reply, Request};
use super::record::Transcripts;
use super::tool::{self, Tool};
use super::wiring::{Layout, Syntax, Wiring};
use super::{Agent, Event, Footprint, Launch, Movable, Object, Unseen, mentions};
use crate::host::Host;
use crate::model::call::{Act, Call};
use crate::model::effect::Access;
use crate::model::path::WrittenPath;
use crate::model::text::Text;
use crate::model::verdict::Verdict;

const HOME: Movable = Movable::folder_in("CLAUDE_CONFIG_DIR", ".claude");

pub const AGENT: Agent = Agent {
    name: "claude",
    title: "Claude Code",
    signs: &[".claude", "CLAUDE.md", "CLAUDE.local.md"],
    trust: None,
    unseen: &[Unseen {
        what: "your own !command, and what your own hooks print",
        fix: "ask the agent to run a command that drystone should judge or mask",
    }],
    protocol: Protocol {
        fits,
        tools: TOOLS,
        shell,
        amend,
        other_event,
        ask: Some(ask),
        refusal: Refusal::JsonOnRequest(settings::refusal),
        notice: Some(|message| json!({"systemMessage": message})),
        added_folders: guard::added_folders,
        replacement: |event| (event.text("hook_event_name") == Some("PostToolUse")).then_some(replace),
        start_up: Some(StartUp::SessionFile("CLAUDE_ENV_FILE")),
        closed_to_shell: guard::closed_to_shell,
        set_by_project: guard::set_by_project,
        has_failed: |event| {
            event.text("hook_event_name") == Some("PostToolUseFailure")
                && matches!(event.tool(), Some("Bash" | "PowerShell"))
        },
        resends_files: true,
        reports_prompts: true,
        takes_context: true,
        instructions: Some(memory::INSTRUCTIONS),
        verdict_on,
        ..Protocol::USUAL
    },
    wiring: WIRING,
    footprint: Footprint {
        settings: &[".claude.json", ".claude/hooks", ".claude/settings.json", ".claude/settings.local.json"],
        managed_settings: &["/Library/Application Support/ClaudeCode", "/etc/claude-code"],
        managed_on_windows: &["Program Files/ClaudeCode", "ProgramData/ClaudeCode"],
        logins: &[".claude/.credentials.json"],
        server_settings: &[".claude/settings.local.json", ".mcp.json", "~/.claude.json", "~/.claude/settings.json"],
        notes: &[
            ".claude/agent-memory",
            ".claude/plans",
            ".claude/projects/*/*/tool-results",
            ".claude/projects/*/memory",
            ".claude/tasks",
            ".claude/todos",
        ],
        movable: Some(HOME),
        off_switches: &[
            "claude --bare",
            "claude --safe-mode",
            "claude --setting-sources",
            "claude --settings=*disableAllHooks*",
        ],
    },
    launch: Launch {
        programs: &["claude", "claude-code"],
        own_places: &[".claude", ".claude.json*", ".claude.lock", ".local/state/claude", ".local/share/claude"],
        keys: &[
            "ANTHROPIC_*",
            "CLAUDE_CODE_*",
            "AWS_BEARER_TOKEN_BEDROCK",
            "AWS_PROFILE",
            "AWS_REGION",
            "CLOUD_ML_REGION",
            "DISABLE_AUTOUPDATER",
            "DISABLE_ERROR_REPORTING",
            "DISABLE_TELEMETRY",
            "IS_SANDBOX",
        ],
        hosts: &["*.anthropic.com", "claude.ai", "*.claude.ai", "*.claude.com"],
        command_mark: Some(prefix::COMMAND_MARK),
        unwrap: prefix::command,
        ..Launch::USUAL
    },
    transcripts: Some(Transcripts {
        folder: |host| HOME.folder(host).join("projects"),
        marks: &["\"tool_use\""],
        calls: calls_in_transcript,
    }),
};

const WIRING: Wiring = Wiring {
    file: settings::file,
    managed: Some(settings::MANAGED),
    layout: Layout::Groups,
    syntax: Syntax { comments: false, byte_order_mark: true },
    reads_main_worktree: true,
    events: &settings::EVENTS,
    entry: settings::hook,
    unwire_prefix: prefix::unwire,
    loaded: |_, host| guard::loaded(host),
    switched_off: guard::fault,
    own_rules: permissions::rules,
    ..Wiring::USUAL
};

const TOOLS: &[(&str, Tool)] = &[
    ("Agent", Tool::Inert),
    ("AskUserQuestion", Tool::Inert),
    ("Bash", Tool::Shell("command")),
    ("CronCreate", Tool::Inert),
    ("Edit", Tool::Edit("file_path", "old_string")),
    ("EnterWorktree", Tool::OptionalFile(Access::List, "path")),
    ("ExitPlanMode", Tool::Inert),
    ("ExitWorktree", Tool::Inert),
    ("Glob", Tool::Glob("path")),
    ("Grep", Tool::Grep("path")),
    // It takes either `command` or `ws.url`.
    ("Monitor", Tool::Guessed),
    ("MultiEdit", Tool::File(Access::Write, "file_path")),
    ("NotebookEdit", Tool::File(Access::Write, "notebook_path")),
    ("PowerShell", Tool::PowerShell("command")),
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

/// The client takes only bash or zsh. A user of another shell gets zsh, if that is installed.
fn shell(host: &Host) -> ShellLanguage {
    let mut named = [prefix::SHELL_VARIABLE, "SHELL"].into_iter().filter_map(|variable| host.var(variable));
    let has_zsh = || host.program_folders().iter().any(|folder| host.is_executable(&folder.join("zsh")));
    match named.find(|shell| shell.contains("bash") || shell.contains("zsh")) {
        Some(shell) => ShellLanguage::of_program(shell),
        None if host.var("SHELL").is_some() && has_zsh() => ShellLanguage::Zsh,
        None => ShellLanguage::Bash,
    }
}

fn amend(call: &mut Call, input: &Object, _: &Host) {
    // The events before and after a call must be about the same command.
    if let Some(Act::Shell(command)) = call.acts.first_mut() {
        *command = Text::with_gaps(resend::without_comment(command));
    }
    // This removes the worktree that the call is made in, whatever it holds.
    if call.tool == "ExitWorktree" && input.get("discard_changes").is_some_and(tool::is_on) {
        let argv = ["git", "worktree", "remove", "--force", call.cwd.as_str()];
        call.acts.push(Act::Exec(argv.map(Text::with_gaps).to_vec()));
    }
}

pub fn has_its_events(event: &Event) -> bool {
    event.text("hook_event_name").is_some_and(|name| settings::EVENTS.contains(&name))
}

fn calls_in_transcript(entry: &Value, host: &Host, cwd: &WrittenPath) -> Vec<Option<Call>> {
    if entry["type"] != "assistant" {
        return Vec::new();
    }
    let blocks = entry["message"]["content"].as_array().into_iter().flatten();
    let uses = blocks.filter(|block| block["type"] == "tool_use");
    uses.map(|block| AGENT.protocol.call(block["name"].as_str()?, &block["input"], host, cwd)).collect()
}

fn verdict_on(reply: &Reply<'_>) -> Verdict {
    match (reply.code, reply.json["hookSpecificOutput"]["permissionDecision"].as_str()) {
        (Some(2), _) | (Some(0), Some("deny")) => Verdict::Deny,
        (Some(0), _) if reply.json["decision"] == "block" => Verdict::Deny,
        (Some(0), Some("ask")) => Verdict::Ask,
        _ => Verdict::Allow,
    }
}

fn replace(result: Value) -> Value {
    let mut output = json!({"hookSpecificOutput": {"hookEventName": "PostToolUse"}});
    output["hookSpecificOutput"]["updatedToolOutput"] = result;
    output
}

pub fn ask(reason: &str) -> Value {
    let answer =
        json!({"hookEventName": "PreToolUse", "permissionDecision": "ask", "permissionDecisionReason": reason});
    json!({"hookSpecificOutput": answer})
}

fn other_event(event: &Event, host: &Host, cwd: &WrittenPath) -> Option<Request> {
    Some(match event.text("hook_event_name")? {
        "UserPromptSubmit" => mentions::attachments(event.text("prompt").unwrap_or_default(), host, cwd),
        "ConfigChange" if event.text("source") == Some("skills") => Request::Nothing,
        "ConfigChange" => guard::change(host, event.text("file_path").map(WrittenPath::with_gaps).as_ref())
            .map_or(Request::Nothing, Request::SwitchOff),
        _ => return None,
    })
}
