//! Finding out, when a session starts, what a command would have in place of drystone's variables.

use std::collections::BTreeMap;
use std::fs;
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use super::start_up::Config;
use crate::agent::Agent;
use crate::agent::start_up::{Usual, Variable};
use crate::host::Host;
use crate::model::call::ShellLanguage;
use crate::model::path::{self, WrittenPath};
use crate::model::text;

/// The variables that name start-up files.
const FILE_VARIABLES: [Variable; 2] = [Variable::BashFile, Variable::ZshFolder];
const PROFILE_TIME_LIMIT: Duration = Duration::from_secs(10);

/// The client that has started the hook.
pub struct Client {
    shell: Option<String>,
    variables: BTreeMap<String, String>,
}

impl Client {
    /// A shell that runs the hook may have changed variables in its start-up files. Linux still has those that the
    /// shell was given. Elsewhere the hook's own are the nearest.
    pub fn of_hook(host: &Host) -> Client {
        Client::behind_shell().unwrap_or_else(|| Client {
            shell: host.var("SHELL").map(|shell| shell.as_str().to_owned()),
            variables: host.vars().map(|(name, value)| (name.as_str().to_owned(), value.as_str().to_owned())).collect(),
        })
    }

    fn behind_shell() -> Option<Client> {
        let status = fs::read_to_string("/proc/self/status").ok()?;
        let parent = status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim();
        let words = |file: &str| {
            let bytes = fs::read(format!("/proc/{parent}/{file}")).ok()?;
            Some(Vec::from_iter(String::from_utf8_lossy(&bytes).split_terminator('\0').map(str::to_owned)))
        };
        let [shell, _, command] = <[String; 3]>::try_from(words("cmdline")?).ok()?;
        if !["bash", "zsh"].contains(&path::name(&shell)) || !command.contains(" hook --agent ") {
            return None;
        }
        let environment = words("environ")?;
        let variables = environment.iter().filter_map(|entry| entry.split_once('='));
        Some(Client {
            shell: Some(shell),
            variables: variables.map(|(name, value)| (name.into(), value.into())).collect(),
        })
    }

    pub fn var(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str)
    }

    /// What a login shell exports for [`FILE_VARIABLES`]. It is asked only if there is a sign that it sets them.
    fn profile_values(&self, host: &Host) -> Option<Vec<(Variable, String)>> {
        let (shell, home) = (self.shell.as_deref()?, host.folder_var("HOME")?);
        let (folder, files, load) = match ShellLanguage::of_program(shell) {
            ShellLanguage::Zsh => (
                host.folder_var("ZDOTDIR").unwrap_or(home),
                &[".zprofile", ".zshrc", ".zlogin"][..],
                r#". "${ZDOTDIR:-$HOME}/.zshrc""#,
            ),
            _ => (
                home,
                &[".bash_profile", ".bash_login", ".profile", ".bashrc"][..],
                r#"[ "$BASH_ENV" ] || . ~/.bashrc"#,
            ),
        };
        let names_one = |file: WrittenPath| {
            let text = host.read(&host.real(&file));
            text.is_some_and(|text| FILE_VARIABLES.iter().any(|variable| text.contains(variable.name())))
        };
        // A file that one of them loads may have set it for the hook's own shell.
        let has_changed =
            |variable: &Variable| host.var(variable.name()).map(|it| it.as_str()) != self.var(variable.name());
        if !files.iter().any(|name| names_one(folder.join(name))) && !FILE_VARIABLES.iter().any(has_changed) {
            return None;
        }
        let answer = tempfile::NamedTempFile::new().ok()?;
        let names = FILE_VARIABLES.map(Variable::name).join(" ");
        let file = text::clean(answer.path());
        let script = format!(
            r#"{load}; for name in {names}; do printf '%s\0' "$(printenv $name)"; done >>{}"#,
            shell_words::quote(file.as_str())
        );
        let mut command = Command::new(shell);
        command.args(["-lc", &script]).env_clear().envs(&self.variables);
        let mut child = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok()?;
        let start = Instant::now();
        while child.try_wait().ok()?.is_none() {
            if start.elapsed() > PROFILE_TIME_LIMIT {
                child.kill().ok()?;
            }
            thread::sleep(Duration::from_millis(5));
        }
        let values = fs::read_to_string(answer.path()).ok()?;
        let values = FILE_VARIABLES.into_iter().zip(values.split('\0').map(str::to_owned));
        Some(values.filter(|(_, value)| !value.is_empty()).collect())
    }
}

pub fn values(agent: &Agent, host: &Host) -> Usual {
    let (layers, client) = (Config::layers(host, agent), Client::of_hook(host));
    let passed = Config::passed(&layers).without_ours();
    let from_settings = |variable: Variable| {
        let value = layers.iter().rev().find_map(|config| config.users_value(variable));
        value.filter(|_| passed.lets_through(variable.name()))
    };
    let at_start = |variable: Variable| {
        let is_inherited = passed.inherits(variable.name());
        let inherited = match variable {
            // The hook was started by a shell, as a command is.
            Variable::ShellLevel if is_inherited => host.var(variable.name()).map(|level| level.as_str()),
            Variable::ShellLevel => Some("1"),
            _ => client.var(variable.name()).filter(|value| is_inherited && !variable.is_ours(value, agent)),
        };
        Some((variable, from_settings(variable).or(inherited)?.to_owned()))
    };
    let mut from_profile = client.profile_values(host).unwrap_or_default();
    from_profile.retain(|(variable, value)| {
        from_settings(*variable).is_none() && passed.inherits(variable.name()) && !variable.is_ours(value, agent)
    });
    Usual { at_start: Variable::ALL.into_iter().filter_map(at_start).collect(), from_profile }
}
