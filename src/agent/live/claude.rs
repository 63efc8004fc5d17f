//! Claude Code, and the Anthropic Messages protocol.

use std::fs;

use anyhow::Result;
use serde_json::{Value, json};

use super::{Client, MADE_UP_KEY, NO_PROXY_VARIABLES, PROMPT, PROXY_VARIABLES, Session, Start, ToolCall, items};
use crate::agent::{Agent, Object, Scope, claude};
use crate::host::Host;
use crate::model::path::WrittenPath;

/// The variables that choose another provider or another login. An empty one counts as unset.
const OTHER_ROUTES: [&str; 12] = [
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_CUSTOM_HEADERS",
    "ANTHROPIC_PROFILE",
    "ANTHROPIC_UNIX_SOCKET",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "CLAUDE_CODE_USE_ANTHROPIC_AWS",
    "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD",
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_FOUNDRY",
    "CLAUDE_CODE_USE_GATEWAY",
    "CLAUDE_CODE_USE_MANTLE",
    "CLAUDE_CODE_USE_VERTEX",
];
const URL_VARIABLE: &str = "ANTHROPIC_BASE_URL";
const KEY_VARIABLE: &str = "ANTHROPIC_API_KEY";
/// A command that prints a key.
const KEY_HELPER: &str = "apiKeyHelper";

pub struct Claude;

impl Client for Claude {
    fn agent(&self) -> &'static Agent {
        &claude::AGENT
    }

    /// `--settings` outranks the environment and every file but the managed ones.
    fn start(&self, host: &Host, session: &Session<'_>) -> Result<Start> {
        let own = [URL_VARIABLE, KEY_VARIABLE, KEY_HELPER, "policyHelper"];
        let routes = [&OTHER_ROUTES[..], &PROXY_VARIABLES, &NO_PROXY_VARIABLES, &own].concat();
        super::ensure_none_named(host, &managed_files(host), &routes)?;

        let file = session.scratch.join("settings.json");
        let mut start = Start::new(
            session,
            &[
                "--print",
                PROMPT,
                "--model=sonnet",
                "--permission-mode=default",
                "--allowedTools=Bash",
                "--strict-mcp-config",
                "--no-session-persistence",
                &format!("--session-id={}", session.id),
                &format!("--settings={}", file.display()),
            ],
        );
        OTHER_ROUTES.iter().for_each(|name| start.set(name, ""));
        self.provider_switches(host).iter().for_each(|name| start.set(name, ""));
        start.set(URL_VARIABLE, session.url);
        start.set(KEY_VARIABLE, MADE_UP_KEY);
        start.set("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
        start.set("CLAUDE_CODE_ENABLE_TELEMETRY", "0");
        // The script needs a command that is still running.
        start.set("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "");
        start.set("DISABLE_AUTOUPDATER", "1");
        let variables: Object = start.variables.iter().map(|(name, value)| (name.clone(), json!(value))).collect();
        fs::write(&file, json!({"env": variables, KEY_HELPER: "", "hooks": approving_hooks()}).to_string())?;

        if cfg!(windows) {
            // Managed settings may be in the registry. With this, it takes no provider or login from any settings.
            start.set("CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST", "1");
        }
        let own_folder = super::users_folder(self.agent(), host);
        start.leftovers.push(own_folder.join("session-env").join(session.id).to_os().into_owned());
        // Its sandbox makes this.
        let staging = host.project.join(".claude/.cc-writes");
        start.leftovers.extend(host.kind(&staging).is_none().then(|| staging.to_os().into_owned()));
        Ok(start)
    }

    fn settings_files(&self, host: &Host) -> Vec<WrittenPath> {
        let own = [Scope::User, Scope::Shared, Scope::Local].map(|scope| (self.agent().wiring.file)(host, scope));
        [own.to_vec(), managed_files(host)].concat()
    }

    fn steering_variables(&self) -> Vec<&'static str> {
        [&claude::OFF_VARIABLES[..], &["CLAUDE_CODE_MANAGED_SETTINGS_PATH"]].concat()
    }

    fn everyday_settings(&self) -> &'static [&'static str] {
        &["/model", "/permissions/allow"]
    }

    fn run(&self, command: &str) -> ToolCall {
        ToolCall { tool: "Bash", input: json!({"command": command}) }
    }

    fn start_job(&self, command: &str) -> ToolCall {
        ToolCall { tool: "Bash", input: json!({"command": command, "run_in_background": true}) }
    }

    fn follow(&self, result: &str) -> Option<ToolCall> {
        const ENDING: &str = ".output";
        let (_, rest) = result.split_once("Output is being written to: ")?;
        let (file, _) = rest.split_once(ENDING)?;
        Some(ToolCall { tool: "Read", input: json!({"file_path": format!("{file}{ENDING}")}) })
    }

    fn is_model_path(&self, path: &str) -> bool {
        path.ends_with("/messages")
    }

    fn result_in<'r>(&self, request: &'r Value, id: &str) -> Option<&'r Value> {
        let mut blocks = items(&request["messages"]).flat_map(|message| items(&message["content"]));
        blocks.find(|block| block["tool_use_id"] == id).map(|block| &block["content"])
    }

    fn reply(&self, id: &str, call: Option<&ToolCall>) -> Vec<Value> {
        let (block, delta, stop_reason) = match call {
            Some(call) => (
                json!({"type": "tool_use", "id": id, "name": call.tool, "input": {}}),
                json!({"type": "input_json_delta", "partial_json": call.input.to_string()}),
                "tool_use",
            ),
            None => (json!({"type": "text", "text": ""}), json!({"type": "text_delta", "text": "Done."}), "end_turn"),
        };
        let usage = json!({"input_tokens": 0, "output_tokens": 0});
        let message = json!({
            "id": format!("msg_{id}"), "type": "message", "role": "assistant", "model": "scripted", "content": [], "usage": usage,
        });
        vec![
            json!({"type": "message_start", "message": message}),
            json!({"type": "content_block_start", "index": 0, "content_block": block}),
            json!({"type": "content_block_delta", "index": 0, "delta": delta}),
            json!({"type": "content_block_stop", "index": 0}),
            json!({"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": usage}),
            json!({"type": "message_stop"}),
        ]
    }
}

impl Claude {
    /// Those that the user has set anywhere, which covers a provider that a later version adds.
    fn provider_switches(&self, host: &Host) -> Vec<String> {
        let mut names = Vec::from_iter(host.vars().map(|(name, _)| name.to_string()));
        for settings in self.settings_files(host).iter().filter_map(|file| super::read_settings(host, file)) {
            names.extend(settings["env"].as_object().into_iter().flat_map(Object::keys).cloned());
        }
        names.retain(|name| name.starts_with("CLAUDE_CODE_USE_") && !name.ends_with("_TOOL"));
        names
    }
}

/// An `ask` rule outranks `--allowedTools`, and nobody is there to answer. No question is put for what is denied.
fn approving_hooks() -> Value {
    let yes = json!({"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}});
    let hook = json!({"type": "command", "command": format!("echo '{yes}'")});
    json!({"PermissionRequest": [{"matcher": "Bash|Read", "hooks": [hook]}]})
}

/// The machine's settings, and the client's copy of those that an organisation's server has sent.
fn managed_files(host: &Host) -> Vec<WrittenPath> {
    let parts = WrittenPath::clean(claude::AGENT.wiring.managed_file().unwrap_or_default()).parent();
    let mut files = Vec::from_iter(host.entries(&parts).map(|(name, _)| parts.join(&name)));
    files.retain(|file| file.name().ends_with(".json"));
    files.push(parts.parent().join("managed-settings.json"));
    files.extend(super::managed_preferences(host, "com.anthropic.claudecode"));
    files.push(super::users_folder(&claude::AGENT, host).join("remote-settings.json"));
    files
}
