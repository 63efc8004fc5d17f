//! Getting into a client's shell, to mask a command's output before the client has it.
//!
//! Claude Code lets no hook replace the result of a command that has failed, and Codex shows no hook what a command
//! prints while it is still running. Both can have their shell read a script before each command. That script starts
//! the same shell again under `drystone --masked`, so the client's own rules still see the command as it was.
//!
//! The shell that runs the command must be as it would have been with no guard. So nothing of drystone's is left in
//! its environment, and the shells that the command starts know nothing of all this.
//!
//! The user may have an alias or a function with any builtin's name. So these scripts call each through `\builtin`.

pub mod inline;
mod variables;

use super::Agent;
use crate::model::names::{MASKED_VARIABLE, OWNER_VARIABLE, PROJECT_VARIABLE, SANDBOX_VARIABLE};
use crate::model::path::WrittenPath;
pub use variables::{Usual, Variable, Variables};

/// Then come the shell and its arguments, less the script that belongs after `-c`.
pub const OPTION: &str = "--masked";
/// The lowest descriptor that drystone hands to a shell. Start-up files pick from 3 to 9 or round numbers, shells count up
/// from 10, and bash counts down from 63 and 255.
pub const SPARE_DESCRIPTOR: i32 = 73;
/// `drystone --masked` needs Unix.
pub const IS_POSSIBLE: bool = cfg!(unix);

/// How a client comes to have its shell read the script.
#[derive(Clone, Copy)]
pub enum StartUp {
    /// At a session's start, it gives the hook a file to add to, in this variable. It puts the text before each command.
    SessionFile(&'static str),
    /// Its settings can set variables for each command.
    Variables(&'static Variables),
}

/// The session whose commands are masked.
pub struct Session<'a> {
    pub agent: &'a Agent,
    pub id: &'a str,
    pub project: &'a WrittenPath,
    pub binary: &'a WrittenPath,
    /// Each `NAME=value` by which the hook has found drystone's folders. The shell may have other values, or none.
    pub folder_variables: Vec<String>,
    /// Its commands go through `drystone run` for this project. Otherwise the variables that say so are left over, or
    /// come from a start-up file.
    pub is_under_run: bool,
}

impl Session<'_> {
    fn program(&self) -> String {
        shell_words::quote(self.binary.as_str()).into_owned()
    }

    /// A condition: nothing masks the shell yet. Only `drystone run` is believed when it says that it does.
    fn can_mask(&self) -> String {
        let is_installed = format!("[[ -x {} ]]", self.program());
        if !self.is_under_run {
            return is_installed;
        }
        let is_masked = format!("${{{MASKED_VARIABLE}:+${{{SANDBOX_VARIABLE}-}}${{{PROJECT_VARIABLE}-}}}}");
        format!(r#"[[ -z "{is_masked}" ]] && {is_installed}"#)
    }

    fn owner(&self) -> String {
        let folders = self.folder_variables.iter().map(String::as_str);
        shell_words::join([self.project.as_str(), self.agent.name, self.id].into_iter().chain(folders))
    }

    fn export_owner(&self) -> String {
        format!(r"\builtin export {OWNER_VARIABLE}={}", shell_words::quote(&self.owner()))
    }
}

/// What the shell was given after `-c`.
const COMMAND: &str = "${ZSH_EXECUTION_STRING-}${BASH_EXECUTION_STRING-}";

/// Prints text that gives another bash this one's state. The group is read whole before its aliases exist, and the
/// options come last, since they change how the rest is taken.
const BASH_STATE: &str = r#"\builtin set -- "$_drystone_traps"; \builtin unset _drystone_traps
\builtin shopt -p; \builtin declare -p
\builtin echo '{ \builtin :'; \builtin alias -p; \builtin printf '%s\n' "$1"; \builtin declare -f; \builtin echo '}'
\builtin set +o | while \builtin read -r _drystone; do \builtin printf '\\builtin %s\n' "$_drystone"; done"#;

/// Text for bash that opens a descriptor on what `printing` prints, which has [`BASH_STATE`] in it. The traps are noted
/// first, since a process substitution no longer has them.
fn offering_bash_state(descriptor: i32, printing: &str) -> String {
    let offer = redirecting_bash(&format!(r"{descriptor}< <(\builtin eval {printing})"));
    format!(r"_drystone_traps=$(\builtin trap -p); {offer}; \builtin unset _drystone_traps")
}

/// Text for bash that makes `redirections` last, which they do not behind `builtin`.
fn redirecting_bash(redirections: &str) -> String {
    format!(r"if \builtin declare -F exec >/dev/null; then \command exec {redirections}; else \exec {redirections}; fi")
}
