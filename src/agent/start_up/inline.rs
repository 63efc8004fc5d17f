//! The script for a client that puts it into the text of each command, after the shell's start-up files have run.
//!
//! The shell that is started again needs their functions and settings, and must not run them twice. So it reads none, and
//! loads what the first shell prints of its own state. Until then its outputs are discarded. drystone's script is replaced
//! by a line that does that, sets the variables back, and takes the real outputs from spare descriptors. This also gives
//! the command its own line numbers again.
//!
//! The script counts against the client's limit on the length of a command, so it has drystone print its long part.

use super::{COMMAND, OPTION, SPARE_DESCRIPTOR, Session};
use crate::model::names::{FIRST_ZSH_FOLDER_VARIABLE, SCRIPT_VARIABLE, VARIABLES_VARIABLE};

/// Commands that do nothing, around the part of the script that is replaced.
const START: &str = ": drystone-start; if";
const END: &str = "fi; : drystone-end\n";

/// Where the second shell reads the state of the first.
const STATE_DESCRIPTOR: i32 = SPARE_DESCRIPTOR - 1;
/// A sandbox may close `/dev/fd`. The second shell then runs the start-up files again, in silence.
const CAN_HAND_OVER: &str = "(: < <(:)) 2>/dev/null";
/// Functions come before aliases, which have been expanded in them already.
const BASH_STATE: &str =
    "unset _drystone BASH_EXECUTION_STRING; shopt -p; declare -p; declare -f; alias -p; trap -p; set +o";
/// It leaves out the parameters that belong to a module or to the process.
const ZSH_STATE: &str = r#"_drystone=($(setopt)); emulate -R zsh; zmodload -L; zmodload zsh/parameter
setopt extendedglob
typeset -p -- ${${(k)parameters[(R)^(*readonly*special*|*hide*special*|undefined)]}:#([^[:alpha:]]|argv|_drystone*|pipestatus|\
RANDOM|SECONDS|SHLVL|(E|)[UG]ID|USERNAME|TRY_BLOCK_*|ZSH_EXECUTION_STRING)}
functions; hash -dL; zstyle -L; alias -L; alias -sL; print -r -- $_drystone_traps setopt $_drystone"#;

impl Session<'_> {
    /// One line, for bash or zsh, given the client's own `ZDOTDIR`.
    pub fn script(&self, zsh_folder: Option<&str>) -> String {
        let (can_mask, owner, binary) = (self.can_mask(), self.export_owner(), self.program());
        let zsh_folder =
            zsh_folder.map(|folder| format!(" {FIRST_ZSH_FOLDER_VARIABLE}={}", shell_words::quote(folder)));
        let zsh_folder = zsh_folder.unwrap_or_default();
        format!(
            "command -v drystone >/dev/null || drystone() {{ {binary} \"$@\"; }}; {START} {can_mask}; then \
             eval \"$({owner}{zsh_folder}; {binary} {OPTION})\"; {END}"
        )
    }
}

/// What the script has `binary` print: the text that starts the shell again, and hands these `variables` to drystone.
///
/// A client may hand its text to the shell in a variable, and unset that at once, to keep it from `pkill -f`. Linux
/// still has the variable. Where the text cannot be had, the command runs as it is, and only the hook sees its result.
pub fn restart<'v>(binary: &str, variables: impl Iterator<Item = (&'v str, &'v str)>) -> String {
    let (binary, variables) = (shell_words::quote(binary), setting(variables));
    let has_script = |word: &str| format!("[[ {word} = *drystone-[s]tart*drystone-[e]nd[[:cntrl:]]* ]]");
    let (in_command, in_variable) = (has_script(COMMAND), has_script("$_drystone"));
    let zsh_state = shell_words::quote(ZSH_STATE);
    // zsh's snapshot says that it is a login shell, which only one that has no snapshot is.
    format!(
        r#"if {in_command} || {{
  while IFS= read -r -d "" _drystone && ! {in_variable}; do :; done; {in_variable}
}} 2>/dev/null </proc/$$/environ; then
  if [ "${{ZSH_VERSION-}}" ]; then
    set -- -c; [[ -o login && "{COMMAND}${{_drystone-}}" != *snapshot-zsh* ]] && set -- -l -c
    if {CAN_HAND_OVER}; then
      trap | IFS= read -r -d "" _drystone_traps || :
      exec {{_drystone_state}}< <(eval {zsh_state} 2>/dev/null); set -- -f "$@"
    fi
  else
    if {CAN_HAND_OVER}; then
      exec {STATE_DESCRIPTOR}< <({BASH_STATE}); _drystone_state={STATE_DESCRIPTOR}; unset BASH_ENV
    fi
    set -- -c "$0" "$@"; shopt -q login_shell && set -- -l "$@"; ZSH_ARGZERO=$BASH
    [ "${{_drystone_state-}}" ] && set -- --noprofile --norc "$@"
  fi
  {in_command} || export "$_drystone"
  {variables}export {SCRIPT_VARIABLE}="{COMMAND}" {VARIABLES_VARIABLE}=${{_drystone_state-}}
  exec {binary} {OPTION} "${{ZSH_ARGZERO:-zsh}}" "$@"
fi"#
    )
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

/// Shell text that loads the first shell's `state` from that descriptor, if one is named, sets the variables back, and then takes the outputs
/// from the spare descriptors.
pub fn resuming<'v>(
    state: &str,
    variables: impl Iterator<Item = (&'v str, &'v str)>,
    [output, errors]: [i32; 2],
) -> String {
    let loading = format!(
        r#"\unalias -a; [ -z "${{ZSH_VERSION-}}" ] || setopt rcs; eval "$(command -p cat <&{state})" || :
if [ "${{ZSH_VERSION-}}" ]; then _drystone={state}; exec {{_drystone}}<&-; else exec {state}<&-; fi
"#
    );
    let loading = if state.is_empty() { "" } else { &loading };
    // zsh takes a number with two digits for a descriptor only after the operator, or from a variable.
    format!(
        r#"{loading}{}exec 1>&{output} 2>&{errors}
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
