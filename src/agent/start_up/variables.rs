//! The variables that have bash and zsh read drystone's start-up file, and the files that they lead to.
//!
//! The file is the same for every project. It goes on to a file for the session, which gives the variables back the
//! values that the client had for them, and starts the masking. With no such file, the shell goes on as usual.

use super::{COMMAND, OPTION, SPARE_DESCRIPTOR, Session};
use crate::agent::Agent;
use crate::host::Host;
use crate::model::names::{PROJECT_VARIABLE, SCRIPT_VARIABLE};
use crate::model::path::WrittenPath;
use crate::model::stored::Stored;

const FOLDER: &str = Stored::StartUp.folder();
/// What a login bash reads in place of its profile, which has run already.
const RESUME_FILE: &str = "resume.sh";

/// Where a client keeps the variables for its commands.
pub struct Variables {
    /// The TOML file, beside the one with the hooks.
    pub file_name: &'static str,
    pub table: &'static [&'static str],
    /// A word of the shell's for the session that a command belongs to.
    pub session: &'static str,
    /// What shows that the shell's text loads the client's record of the user's profile before it starts the command.
    pub snapshot_mark: &'static str,
}

/// What a command has with no guard.
pub struct Usual {
    /// The values that its shell starts with.
    pub at_start: Vec<(Variable, String)>,
    /// Those that the user's profile exports. The client leaves a variable that its settings have out of its snapshot.
    pub from_profile: Vec<(Variable, String)>,
    /// What drystone needs to find its own files, and the client's settings keep from commands.
    pub withheld: Vec<(&'static str, String)>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Variable {
    BashFile,
    /// A bash that takes itself for the first shell of a remote login reads `~/.bashrc` and not `BASH_ENV`. It does so
    /// wherever a sandbox refuses to say whether its input is a socket, unless it seems to be nested.
    ShellLevel,
    /// zsh does not expand this one, so it suits only this machine.
    ZshFolder,
}

impl Variable {
    pub const ALL: [Variable; 3] = [Variable::BashFile, Variable::ShellLevel, Variable::ZshFolder];

    pub fn name(self) -> &'static str {
        match self {
            Variable::BashFile => "BASH_ENV",
            Variable::ShellLevel => "SHLVL",
            Variable::ZshFolder => "ZDOTDIR",
        }
    }

    /// The name as drystone writes it into a list of the variables that commands get. Case does not matter to the
    /// client, and tells this entry from one of the user's.
    pub fn listed_name(self) -> &'static str {
        match self {
            Variable::BashFile => "Bash_Env",
            Variable::ShellLevel => "ShLvl",
            Variable::ZshFolder => "ZDotDir",
        }
    }

    /// The value for a file that other machines get too, if there is one.
    pub fn portable_value(self, agent: &Agent) -> Option<String> {
        match self {
            Variable::BashFile => {
                Some(format!("${{XDG_STATE_HOME:-$HOME/.local/state}}/drystone/{FOLDER}/{}.sh", agent.name))
            }
            Variable::ShellLevel => Some("2".to_owned()),
            Variable::ZshFolder => None,
        }
    }

    /// The value for this machine, which needs no other variable.
    pub fn value(self, agent: &Agent, host: &Host) -> String {
        match self {
            // bash expands it as if it were in double quotes.
            Variable::BashFile => ["\\", "$", "`"]
                .iter()
                .fold(format!("{}.sh", Variables::folder(agent, host).as_str()), |file, special| {
                    file.replace(special, &format!("\\{special}"))
                }),
            Variable::ShellLevel => "2".to_owned(),
            Variable::ZshFolder => Variables::folder(agent, host).as_str().to_owned(),
        }
    }

    /// Whether drystone has written a value, on this machine or another.
    pub fn is_ours(self, value: &str, agent: &Agent) -> bool {
        match self {
            Variable::BashFile => value.ends_with(&format!("/drystone/{FOLDER}/{}.sh", agent.name)),
            Variable::ShellLevel => value == "2",
            Variable::ZshFolder => value.ends_with(&format!("/drystone/{FOLDER}/{}", agent.name)),
        }
    }
}

impl Variables {
    /// It has zsh's start-up file, and those of the sessions.
    pub fn folder(agent: &Agent, host: &Host) -> WrittenPath {
        host.stored(Stored::StartUp).join(agent.name)
    }

    /// The files that all sessions share, each with its text.
    pub fn files(&self, agent: &Agent, host: &Host) -> [(WrittenPath, String); 3] {
        let folder = Variables::folder(agent, host);
        let quoted = shell_words::quote(folder.as_str());
        let session = self.session;
        // `drystone run --no-kernel` has a file of its own for bash to read.
        let text = format!(
            r#"unset BASH_ENV ZDOTDIR
if [ -n "${{{PROJECT_VARIABLE}-}}" ]; then export BASH_ENV={quoted}/../../shims/start-up.sh; fi
if [ -f {quoted}/"{session}.session" ]; then . {quoted}/"{session}.session"; fi
if [ -n "${{ZSH_VERSION-}}" ]; then
  if [ -r "${{ZDOTDIR:-$HOME}}/.zshenv" ]; then . "${{ZDOTDIR:-$HOME}}/.zshenv"; fi
elif [ -r "${{BASH_ENV-}}" ]; then . "$BASH_ENV"
fi
"#
        );
        let resume = format!(
            r#"eval "$(command -p cat <&{SPARE_DESCRIPTOR})" 2>/dev/null
exec {SPARE_DESCRIPTOR}<&-
if [ -r "${{BASH_ENV-}}" ]; then . "$BASH_ENV"; fi
"#
        );
        [
            (folder.parent().join(&format!("{}.sh", agent.name)), text.clone()),
            (folder.join(".zshenv"), text),
            (folder.join(RESUME_FILE), resume),
        ]
    }

    /// The name of a session's file, unless its id is no name for a file.
    pub fn session_file(id: &str) -> Option<String> {
        id.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)).then(|| format!("{id}.session"))
    }

    pub fn is_session_file(name: &str) -> bool {
        name.ends_with(".session")
    }

    /// The text of a session's file.
    ///
    /// Only the shell that the client has started is masked, and none that a command starts, whose output may go to a
    /// file. That shell leads its process group, or is the first that a sandbox starts. The client joins a command's
    /// output and errors, and they keep their order if that is done here.
    pub fn session_text(&self, session: &Session<'_>, host: &Host, usual: &Usual) -> String {
        let export = |name: &str, value: &str| format!("export {name}={}; ", shell_words::quote(value));
        let exports = |values: &[(Variable, String)]| {
            String::from_iter(values.iter().map(|(variable, value)| export(variable.name(), value)))
        };
        let (at_start, from_profile) = (exports(&usual.at_start), exports(&usual.from_profile));
        let (from_profile, mark) = (shell_words::quote(&from_profile), self.snapshot_mark);
        let resume = Variables::folder(session.agent, host).join(RESUME_FILE);
        let resume = shell_words::quote(resume.as_str());
        let (can_mask, owner, binary) = (session.can_mask(), session.export_owner(), session.program());
        let lent = String::from_iter(usual.withheld.iter().map(|(name, value)| export(name, value)));
        let taken_back = String::from_iter(usual.withheld.iter().map(|(name, _)| format!(" -u {name}")));
        let taken_back = if taken_back.is_empty() { taken_back } else { format!(" /usr/bin/env{taken_back}") };
        let again = format!("{lent}{owner} {SCRIPT_VARIABLE}; exec {binary} {OPTION}{taken_back}");
        format!(
            r#"{at_start}
if {can_mask} && [ -n "{COMMAND}" ] && {{ [ "$PPID" = 1 ] || kill -0 -- "-$$" 2>/dev/null; }}; then
  exec 2>&1
  {SCRIPT_VARIABLE}="{COMMAND}"
  if [[ ${SCRIPT_VARIABLE} = {mark}* ]]; then {SCRIPT_VARIABLE}={from_profile}${SCRIPT_VARIABLE}; fi
  if [ -n "${{ZSH_VERSION-}}" ]; then
    if [[ -o login ]]; then {again} "${{ZSH_ARGZERO:-zsh}}" -l -c; fi
    {again} "${{ZSH_ARGZERO:-zsh}}" -c
  fi
  if [[ {COMMAND} = *'drystone '* ]]; then
    drystone() {{ "$(type -P drystone || printf %s {binary})" "$@"; }}; export -f drystone
  fi
  if shopt -q login_shell && [ -e /dev/fd/1 ]; then
    exec {SPARE_DESCRIPTOR}< <(unset {SCRIPT_VARIABLE}; echo unset BASH_ENV; shopt -p; declare -p; declare -f; alias -p; trap -p; set +o)
    export BASH_ENV={resume}
    {again} "$BASH" --noprofile -l -c "$0" "$@"
  fi
  if shopt -q login_shell; then {again} "$BASH" -l -c "$0" "$@"; fi
  {again} "$BASH" -c "$0" "$@"
fi
"#
        )
    }
}
