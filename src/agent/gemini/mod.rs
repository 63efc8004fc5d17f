//! Gemini CLI.

mod context;
mod oversize;
mod paths;
mod shell;

use serde_json::json;

use super::entry::shell_command;
use super::protocol::{self, Protocol, deny_if, with_fields};
use super::switches;
use super::tool::Tool;
use super::wiring::{Layout, PerPlatform, Syntax, Wiring, file_for};
use super::{Agent, Footprint, Launch, Movable, Unseen};
use crate::host::Host;
use crate::model::call::ShellLanguage;
use crate::model::effect::Access::{List, Read, Write};
use crate::model::path::WrittenPath;
use crate::secrets::dotenv;

const HOME: Movable = Movable { variable: "GEMINI_CLI_HOME", usual: ".gemini", names_home: true };
const MANAGED: PerPlatform = PerPlatform {
    linux: "/etc/gemini-cli/settings.json",
    macos: "/Library/Application Support/GeminiCli/settings.json",
    windows: "C:/ProgramData/gemini-cli/settings.json",
};

pub const AGENT: Agent = Agent {
    name: "gemini",
    title: "Gemini CLI",
    signs: &[".gemini", "GEMINI.md"],
    trust: Some("start Gemini CLI at the project's root, and trust the folder when it asks"),
    unseen: &[Unseen {
        what: "!{command} in a custom command, and your own !command",
        fix: "read a command before you install it",
    }],
    protocol: Protocol {
        project_variable: Some("GEMINI_PROJECT_DIR"),
        set_by_project,
        fits: |event| matches!(event.text("hook_event_name"), Some("BeforeTool" | "AfterTool" | "BeforeAgent")),
        other_event: |event, host, cwd| {
            let prompt = event.text("prompt").filter(|_| event.text("hook_event_name") == Some("BeforeAgent"))?;
            Some(context::attachments(prompt, host, cwd))
        },
        // With `-p`, it puts an answer to the start before the prompt, which is then no longer taken for a `/command`.
        is_briefed_at_prompt: true,
        briefing: |text| json!({"hookSpecificOutput": {"hookEventName": "BeforeAgent", "additionalContext": text}}),
        instructions: Some(context::INSTRUCTIONS),
        tools: &[
            ("glob", Tool::Glob("dir_path")),
            ("google_web_search", Tool::Inert),
            ("grep_search", Tool::GrepLines { root: "dir_path", pattern: "pattern", filter: "include_pattern" }),
            ("invoke_agent", Tool::Inert),
            ("list_directory", Tool::OptionalFile(List, "dir_path")),
            ("read_file", Tool::File(Read, "file_path")),
            ("write_file", Tool::File(Write, "file_path")),
            // Where its text is not found, it sends the whole file to a model for a correction, so it is no mere edit.
            ("replace", Tool::File(Write, "file_path")),
            ("run_shell_command", Tool::ShellIn("command", "dir_path")),
            ("web_fetch", Tool::FetchAll("prompt")),
            ("write_todos", Tool::Inert),
        ],
        shell: |_| ShellLanguage::OF_PLATFORM,
        amend: paths::add_real_paths,
        has_failed: shell::has_failed,
        replacement: |_| {
            Some(
                |result| json!({"decision": "deny", "reason": protocol::as_text(result.get("llmContent").unwrap_or(&result))}),
            )
        },
        reports_prompts: true,
        takes_context: true,
        shorten: oversize::shorten,
        result: |output| json!({"hook_event_name": "AfterTool", "tool_response": {"llmContent": output}}),
        added_folders: |host| switches::lists(host, &settings_files(host), "context.includeDirectories"),
        event: |cwd, tool, input| {
            with_fields(protocol::usual_event(cwd, tool, input), json!({"hook_event_name": "BeforeTool"}))
        },
        verdict_on: |reply| match reply.json["decision"].as_str() {
            Some(decision) => deny_if(decision == "deny" || decision == "block"),
            None => deny_if(reply.code > Some(1) && reply.json.is_null() && reply.has_message()),
        },
        ..Protocol::USUAL
    },
    wiring: Wiring {
        file: |host, scope| file_for(host, scope, &HOME.folder(host), ".gemini", "settings.json"),
        managed: Some(MANAGED),
        syntax: Syntax::WITH_COMMENTS,
        layout: Layout::Groups,
        events: &["BeforeTool", "AfterTool", "SessionStart", "BeforeAgent"],
        // Its timeout is in milliseconds. The variables keep bash from reading a start-up file: a line that one
        // printed would be taken for the hook's whole answer.
        entry: |binary| {
            let command = shell_command("gemini", binary);
            json!({"type": "command", "command": command, "timeout": 30_000, "env": {"BASH_ENV": "", "SHLVL": "1"}})
        },
        switched_off,
        ..Wiring::USUAL
    },
    footprint: Footprint {
        settings: &[".gemini/policies", ".gemini/settings.json", ".gemini/trustedFolders.json"],
        managed_settings: &["/Library/Application Support/GeminiCli", "/etc/gemini-cli"],
        managed_on_windows: &["ProgramData/gemini-cli"],
        logins: &[".gemini/mcp-oauth-tokens.json", ".gemini/oauth_creds.json"],
        server_settings: &[".gemini/settings.json", "~/.gemini/settings.json"],
        notes: &[".gemini/tmp"],
        movable: Some(HOME),
        off_switches: &["gemini hooks disable*"],
    },
    launch: Launch {
        programs: &["gemini", "gemini-cli"],
        own_places: &[".gemini"],
        keys: &[
            "GEMINI_*",
            "GOOGLE_API_KEY",
            "GOOGLE_CLOUD_LOCATION",
            "GOOGLE_CLOUD_PROJECT",
            "GOOGLE_GEMINI_BASE_URL",
            "GOOGLE_GENAI_USE_*",
        ],
        hosts: &["generativelanguage.googleapis.com", "cloudcode-pa.googleapis.com", "oauth2.googleapis.com"],
        unwrap: shell::unwrap,
        ..Launch::USUAL
    },
    transcripts: None,
};

fn settings_files(host: &Host) -> [WrittenPath; 3] {
    let moved = host.var("GEMINI_CLI_SYSTEM_SETTINGS_PATH").filter(|file| !file.is_empty());
    [
        HOME.folder(host).join("settings.json"),
        WrittenPath::clean(".gemini/settings.json"),
        moved.map_or_else(|| WrittenPath::clean(MANAGED.here()), |file| file.clone().into()),
    ]
}

/// The client loads the nearest of these files.
fn set_by_project(host: &Host, name: &str) -> Vec<String> {
    let folders = host.project.ancestors().take_while(|folder| *folder != host.home);
    let mut files = folders.flat_map(|folder| [folder.child(".gemini/.env"), folder.child(".env")]);
    let content = files.find_map(|file| host.read(&host.real(&file))).unwrap_or_default();
    dotenv::settings(&content).into_iter().filter(|setting| setting.name == name).map(|setting| setting.value).collect()
}

fn switched_off(host: &Host) -> Option<String> {
    let files = settings_files(host);
    let lists_ours = |file: &&WrittenPath| {
        switches::setting(host, file, "hooksConfig.disabled")
            .is_some_and(|list| list.to_string().contains("--agent gemini"))
    };
    switches::is_set(host, &files, "hooksConfig.enabled", json!(false))
        .or_else(|| Some(format!("{} has it in hooksConfig.disabled", files.iter().find(lists_ours)?.show())))
}
