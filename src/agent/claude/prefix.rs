//! Claude Code's shell prefix: the client starts `PREFIX SCRIPT` in place of its shell.
//!
//! It is told no project, and for an MCP server it can have no arguments of its own. So the prefix is a two-line
//! launcher in the state folder, which adds the project: `drystone --shell-prefix=PROJECT SCRIPT`.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::agent::{Agent, Object};
use crate::host::Host;
use crate::model::path;
use crate::model::path::WrittenPath;
use crate::model::stored::Stored;
use crate::model::text;

/// The client that has a shell prefix.
pub const AGENT: &Agent = &super::AGENT;
pub const VARIABLE: &str = "CLAUDE_CODE_SHELL_PREFIX";
/// Names the shell that the client starts.
pub const SHELL_VARIABLE: &str = "CLAUDE_CODE_SHELL";
pub const PROJECT_VARIABLE: &str = crate::agent::protocol::USUAL_PROJECT_VARIABLE;
/// Names the folder in which the client's script notes where each command ends up.
pub const TEMP_VARIABLE: &str = "CLAUDE_CODE_TMPDIR";
pub const OPTION: &str = "--shell-prefix=";
/// Is in the script for each command of the model's, and in none that the client runs for itself.
pub const COMMAND_MARK: &str = "pwd -P >|";

/// Inside the client's own sandbox, this is the one place where the wall can leave its log and its questions. The wall keeps
/// the commands out of it.
const SPARE_FOLDER: &str = "~/.cache/drystone";

/// The path of the project's launcher.
pub fn launcher(host: &Host) -> WrittenPath {
    host.stored(Stored::Prefixes).join(&text::digest(host.project.as_str())[..16])
}

pub fn launcher_text(host: &Host, binary: &str) -> String {
    format!("#!/bin/sh\nexec {} \"$@\"\n", shell_words::join([binary, &format!("{OPTION}{}", host.project.as_str())]))
}

fn is_launcher(prefix: &str) -> bool {
    path::parent(prefix).strip_suffix(Stored::Prefixes.folder()).is_some_and(|state| state.ends_with("/drystone/"))
}

/// Puts the prefix into the client's settings.
pub fn wire(settings: &mut Object, host: &Host) -> Result<()> {
    let launcher = launcher(host).to_text();
    ensure!(!launcher.contains(" -"), "Claude Code cannot start {launcher}, which has ` -` in it. Set XDG_STATE_HOME");
    let variables = settings.entry("env").or_insert(json!({})).as_object_mut().context("`env` is not an object")?;
    let is_free = variables.get(VARIABLE).is_none_or(is_ours);
    ensure!(is_free, "{VARIABLE} is set already, and there can be only one. Remove it first");
    variables.insert(VARIABLE.to_owned(), json!(launcher));

    let mut table = settings;
    for key in ["sandbox", "filesystem"] {
        let inner = table.entry(key).or_insert(json!({}));
        table = inner.as_object_mut().with_context(|| format!("`{key}` is not an object"))?;
    }
    let writable =
        table.entry("allowWrite").or_insert(json!([])).as_array_mut().context("`allowWrite` is not a list")?;
    if writable.iter().all(|folder| folder != SPARE_FOLDER) {
        writable.push(json!(SPARE_FOLDER));
    }
    Ok(())
}

/// Takes [`SPARE_FOLDER`] out, with each table that is there only for it.
fn close_spare_folder(settings: &mut Object) -> Option<()> {
    let sandbox = settings.get_mut("sandbox")?.as_object_mut()?;
    let filesystem = sandbox.get_mut("filesystem")?.as_object_mut()?;
    let writable = filesystem.get_mut("allowWrite")?.as_array_mut()?;
    writable.remove(writable.iter().position(|folder| folder == SPARE_FOLDER)?);
    if writable.is_empty() {
        filesystem.shift_remove("allowWrite");
    }
    if filesystem.is_empty() {
        sandbox.shift_remove("filesystem");
    }
    if sandbox.is_empty() {
        settings.shift_remove("sandbox");
    }
    Some(())
}

/// Takes the prefix out. Returns whether it was there.
pub fn unwire(settings: &mut Object) -> bool {
    let Some(variables) = settings.get_mut("env").and_then(Value::as_object_mut) else { return false };
    let found = variables.get(VARIABLE).is_some_and(is_ours) && variables.shift_remove(VARIABLE).is_some();
    if found && variables.is_empty() {
        settings.shift_remove("env");
    }
    if found {
        close_spare_folder(settings);
    }
    found
}

fn is_ours(prefix: &Value) -> bool {
    prefix.as_str().is_some_and(is_launcher)
}

/// The prefix in the project's settings, if it is ours.
pub fn wired(host: &Host) -> Option<WrittenPath> {
    let loaded = super::guard::loaded(host);
    let prefix = loaded.iter().rev().find_map(|settings| settings.get("env")?.get(VARIABLE))?;
    prefix.as_str().filter(|prefix| is_launcher(prefix)).map(WrittenPath::clean)
}

/// Whether the user has a prefix of their own, which ours would replace.
pub fn is_taken(host: &Host) -> bool {
    let loaded = super::guard::loaded(host);
    let in_settings = loaded.iter().filter_map(|settings| settings.get("env")?.get(VARIABLE)?.as_str());
    in_settings.chain(host.var(VARIABLE).map(|it| it.as_str())).any(|it| !it.is_empty() && !is_launcher(it))
}

/// Whether the client that started this process runs its commands through the prefix.
pub fn is_on(host: &Host) -> bool {
    host.var(VARIABLE).is_some_and(|prefix| is_launcher(prefix))
}

/// Whether a script is a command of the model's. The prefix also gets the user's own hooks and MCP servers, which are
/// told the project, and whose scripts do not end by noting the folder.
pub fn is_command(script: &str, host: &Host) -> bool {
    host.var(PROJECT_VARIABLE).is_none() || script.contains(COMMAND_MARK)
}

/// The name of the shell that a script is for. It starts by loading a snapshot of that shell.
pub fn shell_of(script: &str) -> &'static str {
    if script.contains("/snapshot-zsh-") { "zsh" } else { "bash" }
}

/// The model's command within the client's script, which is `source SNAPSHOT && ... && eval 'COMMAND' && pwd ...`.
pub fn command(script: &str) -> Option<String> {
    let mut words = shell_words::split(script).ok()?;
    if let [launcher, inner] = &words[..]
        && is_launcher(launcher)
    {
        return command(inner);
    }
    // The client has an `eval` of its own before it.
    let last = words.windows(2).rposition(|pair| pair[0] == "eval")?;
    Some(super::resend::without_comment(&words.swap_remove(last + 1)).to_owned())
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_command_comes_back_whole() {
        let script =
            r#"source s.sh && { 'eval' 'x=1'; } && eval 'echo '"'"'a b'"'"'' < /dev/null && pwd -P >| /tmp/cwd"#;
        assert_eq!(super::command(script).unwrap(), "echo 'a b'");
    }
}
