//! The variables that have bash and zsh read drystone's start-up file, and the files that they lead to.
//!
//! The file is the same for every project. It goes on to a file for the session, which gives the variables back the
//! values that the client had for them, and starts the masking. With no such file, the shell goes on as usual.

use super::{BASH_STATE, COMMAND, OPTION, SPARE_DESCRIPTOR, Session, offering_bash_state, redirecting_bash};
use crate::agent::Agent;
use crate::host::Host;
use crate::model::call::ShellLanguage;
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

    /// Those that lead a shell to the start-up file.
    pub fn needed_by(shell: ShellLanguage) -> &'static [Variable] {
        match shell {
            ShellLanguage::Zsh => &[Variable::ZshFolder],
            _ => &[Variable::BashFile, Variable::ShellLevel],
        }
    }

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

    /// The folder that a value for one machine leads to, whichever state folder drystone had when it wrote that.
    pub fn folder_in(self, value: &str, agent: &Agent) -> Option<WrittenPath> {
        let folder = match self {
            Variable::BashFile => {
                let parts = value.strip_suffix(".sh")?.split(r"\\");
                Vec::from_iter(parts.map(|part| part.replace('\\', ""))).join("\\")
            }
            Variable::ShellLevel => return None,
            Variable::ZshFolder => value.to_owned(),
        };
        Some(WrittenPath::clean(&folder)).filter(|folder| self.is_ours(value, agent) && folder.is_absolute())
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

    /// The folder that the portable value leads to, in a shell that has `base` for the user's state.
    pub fn folder_below(base: &WrittenPath, agent: &Agent) -> WrittenPath {
        base.join(&format!("drystone/{FOLDER}/{}", agent.name)).normalized()
    }

    /// The files that all sessions share, each with its text, for a shell that is led to `folder`.
    pub fn files(&self, folder: &WrittenPath, host: &Host) -> [(WrittenPath, String); 3] {
        let shims = host.stored(Stored::Shims);
        let shims = shell_words::quote(shims.as_str());
        let quoted = shell_words::quote(folder.as_str());
        let session = self.session;
        // `drystone run --no-kernel` has a file of its own for bash to read.
        let text = format!(
            r#"\builtin unset BASH_ENV ZDOTDIR
if [[ -n "${{{PROJECT_VARIABLE}-}}" ]]; then \builtin export BASH_ENV={shims}/start-up.sh; fi
if [[ -f {quoted}/"{session}.session" ]]; then \builtin . {quoted}/"{session}.session"; fi
if [[ -n "${{ZSH_VERSION-}}" ]]; then
  if [[ -r "${{ZDOTDIR:-$HOME}}/.zshenv" ]]; then \builtin . "${{ZDOTDIR:-$HOME}}/.zshenv"; fi
elif [[ -r "${{BASH_ENV-}}" ]]; then \builtin . "$BASH_ENV"
fi
"#
        );
        let close_state = redirecting_bash(&format!("{SPARE_DESCRIPTOR}<&-"));
        let resume = format!(
            r#"\builtin eval "$(\command -p cat <&{SPARE_DESCRIPTOR})" 2>/dev/null
{close_state}
if [[ -r "${{BASH_ENV-}}" ]]; then \builtin . "$BASH_ENV"; fi
"#
        );
        [
            (folder.parent().join(&format!("{}.sh", folder.name())), text.clone()),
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
        let export = |name: &str, value: &str| format!(r"\builtin export {name}={}; ", shell_words::quote(value));
        let exports = |values: &[(Variable, String)]| {
            String::from_iter(values.iter().map(|(variable, value)| export(variable.name(), value)))
        };
        let (at_start, from_profile) = (exports(&usual.at_start), exports(&usual.from_profile));
        // The client exports again each variable that its settings have, if a start-up file has only set it.
        let unexported = r#"[[ -z "${ZSH_VERSION-}" || ${(t)ZDOTDIR-} = *export* ]] || \builtin unset ZDOTDIR; "#;
        let from_profile = shell_words::quote(&[unexported, &from_profile].concat()).into_owned();
        let mark = self.snapshot_mark;
        let resume = Variables::folder(session.agent, host).join(RESUME_FILE);
        let resume = shell_words::quote(resume.as_str());
        let (can_mask, owner, binary) = (session.can_mask(), session.export_owner(), session.program());
        let again = format!(r"{owner} {SCRIPT_VARIABLE}; \builtin exec {binary} {OPTION}");
        let state = format!(r"\builtin unset {SCRIPT_VARIABLE}; \builtin echo unset BASH_ENV; {BASH_STATE}");
        let state = shell_words::quote(&state);
        let offer_state = offering_bash_state(SPARE_DESCRIPTOR, &state);
        format!(
            r#"{at_start}
if {can_mask} && [[ -n "{COMMAND}" ]] && {{ [[ "$PPID" = 1 ]] || \builtin kill -0 -- "-$$" 2>/dev/null; }}; then
  {SCRIPT_VARIABLE}="{COMMAND}"
  if [[ ${SCRIPT_VARIABLE} = {mark}* ]]; then {SCRIPT_VARIABLE}={from_profile}${SCRIPT_VARIABLE}; fi
  if [[ -n "${{ZSH_VERSION-}}" ]]; then
    if [[ -o login ]]; then {again} "${{ZSH_ARGZERO:-zsh}}" -l -c 2>&1; fi
    {again} "${{ZSH_ARGZERO:-zsh}}" -c 2>&1
  fi
  if [[ {COMMAND} = *'drystone '* ]]; then
    function drystone {{ "$(\builtin type -P drystone || \builtin printf %s {binary})" "$@"; }}
    \builtin export -f drystone
  fi
  if \builtin shopt -q login_shell && [[ -e /dev/fd/1 ]]; then
    {offer_state}
    \builtin export BASH_ENV={resume}
    {again} "$BASH" --noprofile -l -c "$0" "$@" 2>&1
  fi
  if \builtin shopt -q login_shell; then {again} "$BASH" -l -c "$0" "$@" 2>&1; fi
  {again} "$BASH" -c "$0" "$@" 2>&1
fi
"#
        )
    }
}
