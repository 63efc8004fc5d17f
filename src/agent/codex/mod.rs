//! Codex.

mod transcript;

use super::start_up::{StartUp, Variables};
use serde_json::json;

use super::entry::shell_command;
use super::protocol::{self, Protocol, Refusal, deny_if, with_fields};
use super::record::Transcripts;
use super::switches;
use super::tool::Tool;
use super::wiring::{Layout, PerPlatform, Wiring, file_for};
use super::{Agent, Footprint, Launch, Movable, Unseen};
use crate::host::Host;
use crate::model::effect::Access::Read;
use crate::model::path::WrittenPath;
use crate::model::text::Text;

const HOME: Movable = Movable::folder_in("CODEX_HOME", ".codex");

pub const AGENT: Agent = Agent {
    name: "codex",
    title: "Codex",
    signs: &[".codex"],
    trust: Some(
        "start Codex here, trust the project, and approve the hooks with /hooks. Until then it silently skips them",
    ),
    unseen: &[
        Unseen {
            what: "text typed into a program that is already running",
            fix: "allow no interactive shell or interpreter",
        },
        Unseen { what: "hosted web search", fix: "set web_search = \"disabled\" in config.toml" },
    ],
    protocol: Protocol {
        fits: |event| event.has("turn_id"),
        tools: &[
            ("Bash", Tool::PatchingShell("command")),
            ("apply_patch", Tool::Patch("command")),
            ("spawn_agent", Tool::Inert),
            ("update_plan", Tool::Inert),
            ("view_image", Tool::File(Read, "path")),
        ],
        event: |cwd, tool, input| with_fields(protocol::usual_event(cwd, tool, input), json!({"turn_id": "probe"})),
        verdict_on: |reply| {
            let says_so =
                reply.json["hookSpecificOutput"]["permissionDecision"] == "deny" || reply.json["decision"] == "block";
            deny_if((reply.code == Some(2) && reply.has_message()) || (reply.code == Some(0) && says_so))
        },
        refusal: if cfg!(windows) {
            Refusal::JsonAlone(|reason| json!({"decision": "block", "reason": reason}))
        } else {
            Refusal::Status
        },
        project_variable: None,
        replacement: |_| Some(|result| json!({"decision": "block", "reason": protocol::as_text(&result)})),
        has_failed: |event| transcript::failure(event).is_some(),
        leaves_commands_running: true,
        takes_context: true,
        result_heading: transcript::failure,
        field_on_stderr: if cfg!(windows) { None } else { Some("reason") },
        stop: |message| with_fields((Protocol::USUAL.stop)(message), json!({"reason": message})),
        // It takes plain text too. JSON would block the session if the shell that runs the hook printed a line at its exit.
        briefing: |text| text.into(),
        start_up: Some(StartUp::Variables(&Variables {
            file_name: "config.toml",
            table: &["shell_environment_policy", "set"],
            // A subagent has a thread of its own.
            session: "${CODEX_SESSION_ID:-${CODEX_THREAD_ID-}}",
            snapshot_mark: "__CODEX_SNAPSHOT_",
        })),
        added_folders: |host| switches::lists(host, &config_files(host), "sandbox_workspace_write.writable_roots"),
        ..Protocol::USUAL
    },
    wiring: Wiring {
        file: |host, scope| file_for(host, scope, &HOME.folder(host), ".codex", "hooks.json"),
        managed: Some(PerPlatform {
            linux: "/etc/codex/hooks.json",
            macos: "/etc/codex/hooks.json",
            windows: "C:/ProgramData/OpenAI/Codex/hooks.json",
        }),
        layout: Layout::Groups,
        events: &["PreToolUse", "PostToolUse", "SessionStart"],
        entry: |binary| json!({"type": "command", "command": shell_command("codex", binary), "timeout": 30, "onFailure": "block"}),
        switched_off,
        ..Wiring::USUAL
    },
    footprint: Footprint {
        settings: &[".codex/config.toml", ".codex/hooks.json", ".codex/rules"],
        managed_settings: &["/etc/codex"],
        managed_on_windows: &["ProgramData/OpenAI/Codex"],
        logins: &[".codex/auth.json"],
        server_settings: &[".codex/config.toml", "~/.codex/config.toml"],
        notes: &[".codex/memories"],
        movable: Some(HOME),
        off_switches: &[
            "codex --dangerously-bypass-approvals-and-sandbox",
            "codex --yolo",
            "codex --disable=*hooks",
            "codex -c *hooks*=*false",
            "codex --config=*hooks*=*false",
        ],
    },
    launch: Launch {
        programs: &["codex"],
        own_places: &[".codex"],
        keys: &["OPENAI_*", "CODEX_*"],
        records_shell,
        unwrap,
        names_key,
        hosts: &["*.openai.com", "chatgpt.com", "*.chatgpt.com"],
        ..Launch::USUAL
    },
    transcripts: Some(Transcripts {
        folder: |host| HOME.folder(host).join("sessions"),
        marks: &["_call\"", "\"turn_context\"", "\"exec-"],
        calls: transcript::calls,
    }),
};

/// It prints a snapshot, and then tries whether that loads.
fn records_shell(script: &str) -> bool {
    let is_trial = script.starts_with("set -e; . \"") && script.contains("/shell_snapshots/") && script.ends_with('"');
    is_trial || (script.contains("# Snapshot file") && unwrap(script).is_none())
}

/// With a snapshot of the shell, the script loads that, and ends in `exec SHELL -c COMMAND`.
fn unwrap(script: &str) -> Option<String> {
    let (start, last_line) = script.split_once("\n\nexec ")?;
    let [_, _, command] = <[String; 3]>::try_from(shell_words::split(last_line).ok()?).ok()?;
    start.contains("/shell_snapshots/").then_some(command)
}

fn config_files(host: &Host) -> [WrittenPath; 2] {
    [HOME.folder(host).join("config.toml"), WrittenPath::clean(".codex/config.toml")]
}

fn switched_off(host: &Host) -> Option<String> {
    switches::is_set(host, &config_files(host), "features.hooks", json!(false))
}

/// A provider's `env_key`, in an option or in the config, names the variable that holds its key.
fn names_key(variable: &str, argv: &[Text], host: &Host) -> bool {
    let names_it = |text: &Text| {
        text.split("env_key").skip(1).any(|rest| rest.trim_start_matches([' ', '=', '"', '\'']).starts_with(variable))
    };
    argv.iter().any(names_it)
        || host.read(&host.real(&HOME.folder(host).join("config.toml"))).as_ref().is_some_and(names_it)
}
