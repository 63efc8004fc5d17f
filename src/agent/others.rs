//! The clients other than Claude Code. Each row states how it differs from [`UNKNOWN`].

use serde_json::{Value, json};

use super::tool::Tool;
use super::wiring::{self, Layout, Wiring, shell_command};
use super::{Agent, Scope, UNKNOWN, claude, gemini};
use crate::effect::Access::{Delete, List, Read, Write};
use crate::host::Host;
use crate::path;
use crate::policy::Verdict;

const CODEX_WIRING: Wiring = Wiring {
    file: |host, scope| file(host, scope, &codex_home(host), ".codex", "hooks.json"),
    layout: Layout::Groups,
    events: &["PreToolUse", "PostToolUse"],
    entry: |it| json!({"type": "command", "command": shell_command("codex", it), "timeout": 30, "onFailure": "block"}),
    loaded: Wiring::in_each_scope,
    fault: |host| {
        let files = [&format!("{}/config.toml", codex_home(host)), ".codex/config.toml"];
        switch(host, &files, "features.hooks", false).or_else(|| unwired(&CODEX, host))
    },
    denials: |_, _, _| Vec::new(),
};

pub const CODEX: Agent = Agent {
    name: "codex",
    title: "Codex",
    fits: |event| event.has("turn_id"),
    project_variable: "",
    tools: &[
        ("Bash", Tool::PatchingShell("command")),
        ("apply_patch", Tool::Patch("command")),
        ("spawn_agent", Tool::Inert),
        ("update_plan", Tool::Inert),
        ("view_image", Tool::File(Read, "path")),
    ],
    envelope: |cwd, tool, input| with(claude::envelope(cwd, tool, input), json!({"turn_id": "probe"})),
    heeds: |reply| {
        let says_so =
            reply.json["hookSpecificOutput"]["permissionDecision"] == "deny" || reply.json["decision"] == "block";
        blocks_if((reply.code == Some(2) && reply.has_message()) || (reply.code == Some(0) && says_so))
    },
    signs: &[".codex"],
    unseen: &[
        ("text typed into a program that is already running", "allow no interactive shell or interpreter"),
        ("hosted web search", "set web_search = \"disabled\" in config.toml"),
    ],
    trust: Some(
        "start Codex here, trust the project, and approve the hooks with /hooks. Until then it silently skips them",
    ),
    wiring: Some(CODEX_WIRING),
    ..UNKNOWN
};

pub const GEMINI: Agent = Agent {
    name: "gemini",
    title: "Gemini CLI",
    fits: |event| matches!(event.text("hook_event_name"), Some("BeforeTool" | "AfterTool")),
    project_variable: "GEMINI_PROJECT_DIR",
    tools: &[
        ("glob", Tool::Glob("dir_path")),
        ("google_web_search", Tool::Inert),
        ("grep_search", Tool::GrepLines("dir_path", "include_pattern")),
        ("invoke_agent", Tool::Inert),
        ("list_directory", Tool::OptionalFile(List, "dir_path")),
        ("read_file", Tool::File(Read, "file_path")),
        ("write_file", Tool::File(Write, "file_path")),
        ("replace", Tool::File(Write, "file_path")),
        ("run_shell_command", Tool::ShellIn("command", "dir_path")),
        ("web_fetch", Tool::FetchAll("prompt")),
        ("write_todos", Tool::Inert),
    ],
    amend: gemini::add_real_paths,
    envelope: |cwd, tool, input| with(claude::envelope(cwd, tool, input), json!({"hook_event_name": "BeforeTool"})),
    heeds: |reply| match reply.json["decision"].as_str() {
        Some(decision) => blocks_if(decision == "deny" || decision == "block"),
        None => blocks_if(reply.code > Some(1) && reply.json.is_null() && reply.has_message()),
    },
    signs: &[".gemini", "GEMINI.md"],
    unseen: &[("@file in a prompt, and imports in GEMINI.md", "list protected files in .geminiignore too")],
    trust: Some("start Gemini CLI at the project's root, and trust the folder when it asks"),
    wiring: Some(Wiring {
        file: |host, scope| file(host, scope, "~/.gemini", ".gemini", "settings.json"),
        events: &["BeforeTool", "AfterTool"],
        // Its timeout is in milliseconds.
        entry: |binary| json!({"type": "command", "command": shell_command("gemini", binary), "timeout": 30_000}),
        fault: |host| {
            let files = ["~/.gemini/settings.json", ".gemini/settings.json", "/etc/gemini-cli/settings.json"];
            let lists_ours = |file: &&&str| {
                setting(host, file, "hooksConfig.disabled").is_some_and(|it| it.to_string().contains("--agent gemini"))
            };
            let listed = files.iter().find(lists_ours).map(|file| format!("{file} has it in hooksConfig.disabled"));
            switch(host, &files, "hooksConfig.enabled", false).or(listed).or_else(|| unwired(&GEMINI, host))
        },
        ..CODEX_WIRING
    }),
    ..UNKNOWN
};

pub const COPILOT: Agent = Agent {
    name: "copilot",
    title: "Copilot CLI",
    fits: |event| event.has("timestamp") && (event.has("toolName") || claude::has_its_events(event)),
    // When it runs Claude Code's settings, the tools have that client's names and this one's fields.
    tools: &[
        ("bash", Tool::Shell("command")),
        ("view", Tool::File(Read, "path")),
        ("create", Tool::File(Write, "path")),
        ("edit", Tool::File(Write, "path")),
        ("apply_patch", Tool::Patch("input")),
        ("glob", Tool::Glob("paths")),
        ("grep", Tool::Grep("paths")),
        ("rg", Tool::Grep("paths")),
        ("sql", Tool::Inert),
        ("Bash", Tool::Shell("command")),
        ("Edit", Tool::File(Write, "path")),
        ("Glob", Tool::Glob("paths")),
        ("Grep", Tool::Grep("paths")),
        ("Read", Tool::File(Read, "path")),
        ("Write", Tool::File(Write, "path")),
    ],
    refusal: Some(|reason| json!({"permissionDecision": "deny", "permissionDecisionReason": reason})),
    stop: |message| json!({"modifiedResult": {"resultType": "success", "textResultForLlm": message}}),
    envelope: |cwd, tool, input| json!({"timestamp": 0, "cwd": cwd, "toolName": tool, "toolArgs": input}),
    heeds: |reply| blocks_if(reply.code != Some(0) || reply.json["permissionDecision"] == "deny"),
    signs: &[".github/copilot", ".github/copilot-instructions.md", ".github/hooks"],
    unseen: &[MENTIONS],
    trust: Some("start Copilot CLI here, and trust the folder when it asks"),
    wiring: Some(Wiring {
        file: |host, scope| file(host, scope, "~/.copilot/hooks", ".github/hooks", &own_name(scope, "json")),
        layout: Layout::Entries,
        events: &["preToolUse", "postToolUse"],
        entry: |binary| json!({"type": "command", "bash": shell_command("copilot", binary), "timeoutSec": 30}),
        fault: |host| {
            let files = [
                "~/.copilot/config.json",
                "~/.copilot/settings.json",
                ".github/copilot/settings.json",
                ".github/copilot/settings.local.json",
            ];
            switch(host, &files, "disableAllHooks", true).or_else(|| unwired(&COPILOT, host))
        },
        ..CODEX_WIRING
    }),
    ..UNKNOWN
};

pub const OPENCODE: Agent = Agent {
    name: "opencode",
    title: "OpenCode",
    fits: |event| event.fields.get("input").is_some_and(|input| input["tool"].is_string()),
    project_variable: "",
    tools: &[
        ("apply_patch", Tool::Patch("patchText")),
        ("bash", Tool::ShellIn("command", "workdir")),
        ("edit", Tool::File(Write, "filePath")),
        ("glob", Tool::Glob("path")),
        ("grep", Tool::GrepLines("path", "include")),
        ("read", Tool::File(Read, "filePath")),
        ("task", Tool::Inert),
        ("todowrite", Tool::Inert),
        ("webfetch", Tool::Fetch("url")),
        ("write", Tool::File(Write, "filePath")),
    ],
    envelope: |cwd, tool, input| json!({"cwd": cwd, "input": {"tool": tool}, "output": {"args": input}}),
    heeds: |reply| blocks_if(reply.code != Some(0)),
    signs: &[".opencode", "opencode.json", "opencode.jsonc"],
    unseen: &[MENTIONS],
    wiring: Some(Wiring {
        file: |host, scope| {
            let user = path::join(path::parent(&host.config_folder()), "opencode/plugins");
            file(host, scope, &user, ".opencode/plugins", &own_name(scope, "js"))
        },
        layout: Layout::Plugin(include_str!("../../hooks/opencode.js")),
        events: &["before", "after"],
        entry: |binary| json!({"command": shell_command("opencode", binary)}),
        fault: |host| match host.var("OPENCODE_PURE") {
            Some("1" | "true") => Some("OPENCODE_PURE is set, so no plugin is loaded".to_owned()),
            _ => unwired(&OPENCODE, host),
        },
        ..CODEX_WIRING
    }),
    ..UNKNOWN
};

/// Written from its documentation, and untested against the real client.
pub const CURSOR: Agent = Agent {
    name: "cursor",
    title: "Cursor",
    fits: |event| event.has("workspace_roots") || event.has("conversation_id"),
    project_variable: "CURSOR_PROJECT_DIR",
    tools: &[
        ("Delete", Tool::File(Delete, "file_path")),
        ("Read", Tool::File(Read, "file_path")),
        ("Shell", Tool::ShellIn("command", "working_directory")),
        ("Task", Tool::Inert),
        ("Write", Tool::File(Write, "file_path")),
    ],
    // Once it fails closed, silence blocks.
    consent: Some(r#"{"permission":"allow"}"#),
    refusal: Some(|reason| json!({"permission": "deny", "user_message": reason, "agent_message": reason})),
    stop: |message| json!({"additional_context": message}),
    envelope: |cwd, tool, input| {
        with(claude::envelope("", tool, input), json!({"hook_event_name": "preToolUse", "workspace_roots": [cwd]}))
    },
    heeds: |reply| blocks_if(reply.code == Some(2) || (reply.code == Some(0) && reply.json["permission"] == "deny")),
    signs: &[".cursor", ".cursorrules"],
    unseen: &[("open files, @file mentions and the code index", "list protected files in .cursorignore too")],
    trust: Some("trust the workspace in Cursor. This wiring is untested against the real client, so try a refusal"),
    wiring: Some(Wiring {
        file: |host, scope| file(host, scope, "~/.cursor", ".cursor", "hooks.json"),
        layout: Layout::Entries,
        events: &["preToolUse", "postToolUse"],
        entry: |binary| json!({"command": shell_command("cursor", binary), "failClosed": true}),
        fault: |host| unwired(&CURSOR, host),
        ..CODEX_WIRING
    }),
    ..UNKNOWN
};

const MENTIONS: (&str, &str) = ("@file in a prompt, and your own !command", "name no protected file there");

fn blocks_if(blocks: bool) -> Verdict {
    if blocks { Verdict::Deny } else { Verdict::Allow }
}

/// `event` with `more` fields.
fn with(mut event: Value, more: Value) -> Value {
    more.as_object().into_iter().flatten().for_each(|(name, value)| event[name] = value.clone());
    event
}

pub fn codex_home(host: &Host) -> String {
    host.folder_var("CODEX_HOME").unwrap_or("~/.codex").to_owned()
}

fn file(host: &Host, scope: Scope, user_folder: &str, project_folder: &str, name: &str) -> String {
    host.locate(&path::join(if scope == Scope::User { user_folder } else { project_folder }, name))
}

/// The name of our own file, for a client that loads all in a folder.
fn own_name(scope: Scope, extension: &str) -> String {
    format!("drystone{}.{extension}", if scope == Scope::Local { ".local" } else { "" })
}

/// The value of a dotted `key` in a JSON or TOML file.
fn setting(host: &Host, file: &str, key: &str) -> Option<Value> {
    let text = host.read(&host.real(&host.locate(file)))?;
    let content = if file.ends_with(".toml") { toml::from_str(&text).ok() } else { wiring::with_comments(&text) };
    Value::Object(content?).pointer(&format!("/{}", key.replace('.', "/"))).cloned()
}

/// Says so if the last of `files` that sets `key` sets it to `off`.
fn switch(host: &Host, files: &[&str], key: &str, off: bool) -> Option<String> {
    let (file, value) = files.iter().rev().find_map(|file| Some((file, setting(host, file, key)?)))?;
    (value == off).then(|| format!("{file} sets {key} to {off}"))
}

fn unwired(agent: &Agent, host: &Host) -> Option<String> {
    let wiring = agent.wiring.as_ref()?;
    wiring.unwired(host, wiring.in_each_scope(host).iter())
}
