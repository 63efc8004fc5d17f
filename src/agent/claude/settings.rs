//! The hook's entries in Claude Code's settings.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::agent::{Object, Scope};
use crate::host::Host;
use crate::path;

pub const EVENTS: [&str; 5] = ["PreToolUse", "UserPromptSubmit", "ConfigChange", "PostToolUse", "PostToolUseFailure"];
/// The entry that finds the binary on `PATH`. The others differ from it only in their command.
const SHARED_HOOK: &str = include_str!("../../../hooks/claude-hook.json");

pub fn file(host: &Host, scope: Scope) -> String {
    match scope {
        Scope::User => path::join(&user_folder(host), "settings.json"),
        _ => project_file(&host.project, scope),
    }
}

pub fn project_file(project: &str, scope: Scope) -> String {
    path::join(project, if scope == Scope::Local { ".claude/settings.local.json" } else { ".claude/settings.json" })
}

pub fn user_folder(host: &Host) -> String {
    let named = host.var("CLAUDE_CONFIG_DIR").filter(|folder| folder.starts_with('/'));
    named.map_or_else(|| path::join(&host.home, ".claude"), str::to_owned)
}

/// The entry that runs `binary`.
///
/// With `args` the client starts no shell, which would cost more than the hook. Old clients ignore `args` and give the
/// command to a shell, where bare `drystone` is the hook too. That breaks on a path that needs quoting, so such a path
/// always goes through the shell.
pub fn hook(binary: Option<&str>) -> Value {
    let mut hook: Value = serde_json::from_str(SHARED_HOOK).expect("the template is JSON");
    match binary.map(|binary| (binary, shell_words::quote(binary))) {
        Some((binary, quoted)) if quoted == binary => {
            hook["command"] = json!(binary);
            hook["args"] = json!(["hook"]);
        }
        Some((_, quoted)) => hook["command"] = json!(format!("{quoted} hook || exit 2")),
        None => {}
    }
    hook
}

/// The program that an entry starts first.
pub fn program(hook: &Value) -> Option<String> {
    let command = hook["command"].as_str()?;
    if hook["args"].is_array() {
        Some(command.to_owned())
    } else {
        shell_words::split(command).ok()?.into_iter().next()
    }
}

/// Whether an entry runs drystone's hook: this binary or another copy, wired by `init` or by hand.
pub fn is_ours(entry: &Value) -> bool {
    let own_binary = crate::agent::own_binary().ok();
    let is_drystone = |program: String| path::name(&program) == "drystone" || Some(program) == own_binary;
    let subcommand = match &entry["args"] {
        Value::Array(args) => args.first().and_then(Value::as_str).map(str::to_owned),
        _ => entry["command"].as_str().and_then(|command| shell_words::split(command).ok()?.into_iter().nth(1)),
    };
    entry["command"] == hook(None)["command"]
        || (program(entry).is_some_and(is_drystone) && subcommand.is_none_or(|subcommand| subcommand == "hook"))
}

pub fn wire(settings: &mut Object, binary: Option<&str>) -> Result<()> {
    let events = settings.entry("hooks").or_insert(json!({})).as_object_mut().context("`hooks` is not an object")?;
    for event in EVENTS {
        let groups = events.entry(event).or_insert(json!([]));
        let groups = groups.as_array_mut().with_context(|| format!("`hooks.{event}` is not a list"))?;
        let group = json!({"matcher": "*", "hooks": [hook(binary)]});
        let place = groups.iter().position(|present| *present == group);
        remove_from(groups);
        groups.insert(place.unwrap_or(usize::MAX).min(groups.len()), group);
    }
    Ok(())
}

pub fn unwire(settings: &mut Object) -> bool {
    let Some(events) = settings.get_mut("hooks").and_then(Value::as_object_mut) else { return false };
    let mut found = false;
    events.retain(|_, groups| {
        let Some(groups) = groups.as_array_mut() else { return true };
        let removed = remove_from(groups);
        found |= removed;
        !(removed && groups.is_empty())
    });
    if found && events.is_empty() {
        settings.shift_remove("hooks");
    }
    found
}

/// Removes our entries, and the groups that this empties. Returns whether there were any.
fn remove_from(groups: &mut Vec<Value>) -> bool {
    let mut found = false;
    groups.retain_mut(|group| {
        let Some(hooks) = group.get_mut("hooks").and_then(Value::as_array_mut) else { return true };
        let removed = hooks.extract_if(.., |hook| is_ours(hook)).count() > 0;
        found |= removed;
        !(removed && hooks.is_empty())
    });
    found
}
