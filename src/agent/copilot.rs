//! GitHub Copilot CLI.

use serde_json::json;

use super::entry::shell_command;
use super::protocol::{Protocol, Refusal, Request, Unmasked, as_text, deny_if};
use super::tool::Tool;
use super::wiring::{Layout, PerPlatform, Wiring, file_for, own_file_name};
use super::{Agent, Footprint, Launch, Movable, Unseen, claude, switches, vscode};
use crate::host::Host;
use crate::model::call::ShellLanguage;
use crate::model::effect::Access::{Read, Write};
use crate::model::path::WrittenPath;

const HOME: Movable = Movable::folder_in("COPILOT_HOME", ".copilot");

/// An entry has its command under the name of the shell that runs it.
const SHELL_KEY: &str = if cfg!(windows) { "powershell" } else { "bash" };

pub const AGENT: Agent = Agent {
    name: "copilot",
    title: "Copilot CLI",
    signs: &[".github/copilot", ".github/copilot-instructions.md", ".github/hooks"],
    trust: Some("start Copilot CLI here, and trust the folder when it asks"),
    unseen: &[Unseen { what: "@file in a prompt, and your own !command", fix: "name no protected file there" }],
    protocol: Protocol {
        fits: |event| event.has("timestamp") && (event.has("toolName") || claude::has_its_events(event)),
        variants: &[vscode::PROTOCOL],
        // When it runs Claude Code's settings, the tools have that client's names and this one's fields.
        tools: &[
            ("bash", Tool::Shell("command")),
            ("powershell", Tool::PowerShell("command")),
            ("view", Tool::File(Read, "path")),
            ("create", Tool::File(Write, "path")),
            ("edit", Tool::Edit("path", "old_str")),
            ("apply_patch", Tool::Patch("input")),
            ("glob", Tool::Glob("paths")),
            ("grep", Tool::Grep("paths")),
            ("rg", Tool::Grep("paths")),
            ("sql", Tool::Inert),
            ("Bash", Tool::Shell("command")),
            ("Edit", Tool::Edit("path", "old_str")),
            ("Glob", Tool::Glob("paths")),
            ("Grep", Tool::Grep("paths")),
            ("Read", Tool::File(Read, "path")),
            ("Write", Tool::File(Write, "path")),
        ],
        shell: |_| ShellLanguage::Bash,
        // It has an ask, but the Copilot app and CLI 1.0.53 to 1.0.56 are reported to run such a call unasked, and no
        // event names its sender.
        refusal: Refusal::Json(|reason| json!({"permissionDecision": "deny", "permissionDecisionReason": reason})),
        stop: |message| json!({"modifiedResult": {"resultType": "success", "textResultForLlm": message}}),
        replacement: |_| {
            Some(|result| {
                let text = ["textResultForLlm", "text_result_for_llm"].iter().find_map(|field| result.get(field));
                json!({"modifiedResult": {"resultType": "success", "textResultForLlm": as_text(text.unwrap_or(&result))}})
            })
        },
        unmasked: Some(Unmasked::Some("the result of a tool that fails is not masked, and in VS Code no result is")),
        // Its own events have no name.
        other_event: |event, _, _| {
            (event.has("source") && event.tool().is_none() && !event.has("hook_event_name"))
                .then_some(Request::SessionStart)
        },
        briefing: |text| json!({"additionalContext": text}),
        result: |output| json!({"toolResult": {"resultType": "success", "textResultForLlm": output}}),
        event: |cwd, tool, input| json!({"timestamp": 0, "cwd": cwd, "toolName": tool, "toolArgs": input}),
        verdict_on: |reply| deny_if(reply.code != Some(0) || reply.json["permissionDecision"] == "deny"),
        ..Protocol::USUAL
    },
    wiring: Wiring {
        file: |host, scope| {
            file_for(host, scope, &HOME.folder(host).join("hooks"), ".github/hooks", &own_file_name(scope, "json"))
        },
        managed: Some(PerPlatform {
            linux: "/etc/github-copilot/policy.d/drystone.json",
            macos: "/etc/github-copilot/policy.d/drystone.json",
            windows: "C:/ProgramData/GitHub/Copilot/policy.d/drystone.json",
        }),
        layout: Layout::Entries { has_version: true },
        events: &["preToolUse", "postToolUse", "sessionStart"],
        entry: |binary| json!({"type": "command", SHELL_KEY: shell_command("copilot", binary), "timeoutSec": 30}),
        switched_off,
        ..Wiring::USUAL
    },
    footprint: Footprint {
        settings: &[
            ".copilot/config.json",
            ".copilot/hooks",
            ".copilot/settings.json",
            ".github/copilot/settings.json",
            ".github/copilot/settings.local.json",
            ".github/hooks",
        ],
        managed_settings: &["/etc/github-copilot"],
        managed_on_windows: &["ProgramData/GitHub/Copilot"],
        logins: &[".config/github-copilot/apps.json", ".config/github-copilot/hosts.json"],
        server_settings: &[".vscode/mcp.json", "~/.copilot/mcp-config.json"],
        notes: &[".copilot/session-state"],
        movable: Some(HOME),
        off_switches: &[],
    },
    launch: Launch {
        programs: &["copilot"],
        own_places: &[".copilot"],
        keys: &["COPILOT_*", "GH_TOKEN", "GITHUB_TOKEN"],
        hosts: &["*.githubcopilot.com", "api.github.com"],
        ..Launch::USUAL
    },
    transcripts: None,
};

/// Any of its settings files can switch all hooks off. A later one overrides an earlier one.
fn switched_off(host: &Host) -> Option<String> {
    let users = ["config.json", "settings.json"].map(|name| HOME.folder(host).join(name));
    let projects = [".github/copilot/settings.json", ".github/copilot/settings.local.json"].map(WrittenPath::clean);
    switches::is_set(host, &[users, projects].concat(), "disableAllHooks", json!(true))
}
