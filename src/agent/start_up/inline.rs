//! The script for a client that puts it into the text of each command, after the shell's start-up files have run.
//!
//! The shell that is started again runs those files a second time, since it needs their functions and settings. That
//! must not show. So its outputs are discarded, and drystone's script is replaced by a line that takes the real outputs
//! from spare descriptors and sets the variables back. This also gives the command its own line numbers again.
//!
//! The script counts against the client's limit on the length of a command, so it is kept short.

use super::{COMMAND, OPTION, Session};
use crate::model::names::{FIRST_ZSH_FOLDER_VARIABLE, SCRIPT_VARIABLE, VARIABLES_VARIABLE};

/// Commands that do nothing, around the part of the script that is replaced.
const START: &str = ": drystone-start; if";
const END: &str = "fi; : drystone-end\n";

impl Session<'_> {
    /// One line, for bash or zsh, given the client's own `ZDOTDIR`.
    ///
    /// A client may hand its text to the shell in a variable, and unset that at once, to keep it from `pkill -f`. Linux
    /// still has the variable. Where the text cannot be had, the command runs as it is, and only the hook sees its result.
    pub fn script(&self, zsh_folder: Option<&str>) -> String {
        let (can_mask, owner, binary) = (self.can_mask(), self.export_owner(), self.program());
        let has_script = |word: &str| format!("[[ {word} = *drystone-[s]tart*drystone-[e]nd[[:cntrl:]]* ]]");
        let (in_command, in_variable) = (has_script(COMMAND), has_script("$_drystone"));
        let zsh_folder =
            zsh_folder.map(|folder| format!(" {FIRST_ZSH_FOLDER_VARIABLE}={}", shell_words::quote(folder)));
        let zsh_folder = zsh_folder.unwrap_or_default();
        // zsh's snapshot says that it is a login shell, which only one that has no snapshot is.
        let is_login_zsh = format!("[[ -o login && ${SCRIPT_VARIABLE} != *snapshot-zsh* ]]");
        format!(
            "command -v drystone >/dev/null || drystone() {{ {binary} \"$@\"; }}; {START} \
             {can_mask} && {{ {in_command} || {{ while IFS= read -r -d \"\" _drystone && ! {in_variable}; do :; done; \
             {in_variable} && export \"$_drystone\"; }} 2>/dev/null </proc/$$/environ; }}; then \
             {owner}{zsh_folder} {SCRIPT_VARIABLE}=\"{COMMAND}\"; \
             if [ \"${{ZSH_VERSION-}}\" ]; then set -- -c; {is_login_zsh} && set -- -l -c; \
             else set -- -c \"$0\" \"$@\"; shopt -q login_shell && set -- -l \"$@\"; ZSH_ARGZERO=$BASH; fi; \
             exec {binary} {OPTION} \"${{ZSH_ARGZERO:-zsh}}\" \"$@\"; {END}"
        )
    }
}

/// The text for the shell that is started again, if `text` has the script. Each wired hook adds one.
pub fn for_second_start(text: &str) -> Option<String> {
    let (before, mut rest) = around_script(text)?;
    let mut second = format!("{before}eval \"${VARIABLES_VARIABLE}\"; unset {VARIABLES_VARIABLE}; ");
    while let Some((between, after)) = around_script(rest) {
        second.extend([between, ":; "]);
        rest = after;
    }
    Some(second + rest)
}

/// What comes before and after the first script's replaced part, which takes the end of its line with it.
fn around_script(text: &str) -> Option<(&str, &str)> {
    let (before, rest) = text.split_once(START)?;
    Some((before, rest.split_once(END)?.1))
}

/// Shell text that sets the variables back, and then takes the outputs from the spare descriptors.
pub fn resuming<'v>(variables: impl Iterator<Item = (&'v str, &'v str)>, [output, errors]: [i32; 2]) -> String {
    // zsh takes a number with two digits for a descriptor only after the operator, or from a variable.
    format!(
        r#"{}exec 1>&{output} 2>&{errors}
if [ "${{ZSH_VERSION-}}" ]; then for _drystone in {output} {errors}; do exec {{_drystone}}>&-; done; unset _drystone
else exec {output}>&- {errors}>&-; fi"#,
        setting(variables)
    )
}

/// Shell text that gives each of these variables its value, unless it has that already.
fn setting<'v>(variables: impl Iterator<Item = (&'v str, &'v str)>) -> String {
    /// Linux starts no program with a longer variable than 128 KiB.
    const MOST_BYTES: usize = 120 << 10;
    let is_settable = |name: &str| {
        let is_word = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        is_word && !name.starts_with(|c: char| c.is_ascii_digit()) && !["_", "SHLVL"].contains(&name)
    };
    let mut text = String::new();
    for (name, value) in variables.filter(|(name, _)| is_settable(name)) {
        let value = format!("'{}'", value.replace('\'', r"'\''"));
        let line = format!("[ \"${{{name}-}}\" = {value} ] || export {name}={value}\n");
        if text.len() + line.len() <= MOST_BYTES {
            text += &line;
        }
    }
    text
}
