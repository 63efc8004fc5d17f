//! The script for a client that puts it into the text of each command, after the shell's start-up files have run.
//!
//! The shell that is started again needs their functions and settings, and must not run them twice. So it reads none, and
//! loads what the first shell prints of its own state. Until then its outputs are discarded. drystone's script is replaced
//! by a line that does that, sets the variables back, and takes the real outputs from spare descriptors. This also gives
//! the command its own line numbers again.
//!
//! The script counts against the client's limit on the length of a command, so its long part is in a file.

use super::{BASH_STATE, COMMAND, OPTION, SPARE_DESCRIPTOR, Session, offering_bash_state, redirecting_bash};
use crate::model::names::{FIRST_ZSH_FOLDER_VARIABLE, OWNER_VARIABLE, SCRIPT_VARIABLE, VARIABLES_VARIABLE};
use crate::model::path::WrittenPath;

/// Commands that do nothing, around the part of the script that is replaced.
const START: &str = ": drystone-start; if";
const END: &str = "fi; : drystone-end\n";

/// How the names of the script's own variables start. They are exported only if the user has all of them be.
pub const OWN_PREFIX: &str = "_drystone";

/// Where the second shell reads the state of the first.
const STATE_DESCRIPTOR: i32 = SPARE_DESCRIPTOR - 1;
/// A subshell has no `EXIT` trap, so the shell itself prints its traps, to a coprocess that hands them back.
const ZSH_TRAPS: &str = r#"coproc { IFS= \builtin read -r -d "" _drystone; \builtin print -rN -- "$_drystone"; }
\builtin trap >&p; \builtin print -pN ""; IFS= \builtin read -p -r -d "" _drystone_traps"#;
/// Prints the commands that bring the options back. They are listed as far as they differ from the emulation's.
const ZSH_OPTIONS: &str = r#"_drystone=$(\builtin emulate); [[ $_drystone = zsh ]] || \builtin echo "builtin emulate -R $_drystone"
_drystone=; [[ -o kshoptionprint ]] && _drystone=kshoptionprint; \builtin unsetopt kshoptionprint
\builtin setopt | while \builtin read -r _drystone_option; do \builtin echo "builtin setopt $_drystone_option"; done
[[ -z $_drystone ]] || \builtin echo "builtin setopt $_drystone""#;
/// It leaves out the parameters that belong to a module or to the process. Functions come before aliases have an effect,
/// since zsh reads the whole text first, and after the commands that they could stand in for.
const ZSH_STATE: &str = r#"\builtin emulate -R zsh; \builtin zmodload -L
\builtin zmodload zsh/parameter; \builtin setopt extendedglob
\builtin typeset -p -- ${${(k)parameters[(R)^(*readonly*special*|*hide*special*|undefined)]}:#([^[:alpha:]]|argv|_drystone*|\
pipestatus|RANDOM|SECONDS|SHLVL|(E|)[UG]ID|USERNAME|TRY_BLOCK_*|ZSH_EXECUTION_STRING)}
\builtin hash -dL; \builtin zstyle -L; \builtin alias -L; \builtin alias -sL; \builtin print -r -- "$_drystone_traps"
[[ -z $_drystone_exit ]] || \builtin print -rl -- 'function TRAPEXIT {' $_drystone_exit '}'
\builtin functions; \builtin print -r -- "$_drystone_options""#;
/// What a shell's state is loaded with. A function with one of these names comes back with that state.
const LOADERS: &str = "alias command declare export hash shopt trap typeset zmodload zstyle";

impl Session<'_> {
    /// One line, for bash or zsh. `file` has its [long part](Session::long_part).
    pub fn script(&self, file: &WrittenPath) -> String {
        let (can_mask, binary, file) = (self.can_mask(), self.program(), shell_words::quote(file.as_str()));
        format!(
            "\\builtin type drystone &>/dev/null || function drystone {{ {binary} \"$@\"; }}; \\builtin {START} {can_mask} \
             && [[ -r {file} ]]; then \\builtin eval \"$(<{file})\"; {END}"
        )
    }

    /// Given the client's own `ZDOTDIR`.
    pub fn long_part(&self, zsh_folder: Option<&str>) -> String {
        let owner = self.owner();
        let variables = [(OWNER_VARIABLE, owner.as_str())].into_iter();
        restart(self.binary.as_str(), variables.chain(zsh_folder.map(|folder| (FIRST_ZSH_FOLDER_VARIABLE, folder))))
    }
}

/// The text that starts the shell again, and hands these `variables` to drystone.
///
/// A client may hand its text to the shell in a variable, and unset that at once, to keep it from `pkill -f`. Linux
/// still has the variable. Where the text cannot be had, the command runs as it is, and only the hook sees its result.
fn restart<'v>(binary: &str, variables: impl Iterator<Item = (&'v str, &'v str)>) -> String {
    let (binary, variables) = (shell_words::quote(binary), setting(variables));
    let has_script = |word: &str| format!("[[ {word} = *drystone-[s]tart*drystone-[e]nd[[:cntrl:]]* ]]");
    let (in_command, in_variable) = (has_script(COMMAND), has_script("$_drystone"));
    let [zsh_state, zsh_traps, zsh_options] = [ZSH_STATE, ZSH_TRAPS, ZSH_OPTIONS].map(shell_words::quote);
    let offer_zsh_state =
        as_plain_zsh(r#"\builtin exec {_drystone_state}< <(\builtin eval "$_drystone_printing" 2>/dev/null)"#);
    // zsh picks a free descriptor for the state itself, so it is tried with any.
    let (can_zsh_hand_over, can_bash_hand_over) = (can_hand_over(0), can_hand_over(STATE_DESCRIPTOR));
    let offer_bash_state = offering_bash_state(STATE_DESCRIPTOR, r#""$_drystone_printing""#);
    let bash_state = format!(r"\builtin unset _drystone _drystone_printing BASH_EXECUTION_STRING; {BASH_STATE}");
    let bash_state = shell_words::quote(&bash_state);
    // `TRAPEXIT` is set aside, since it would run at the end of each subshell.
    // zsh's snapshot says that it is a login shell, which only one that has no snapshot is.
    format!(
        r#"if {in_command} || {{
  while IFS= \builtin read -r -d "" _drystone && ! {in_variable}; do \builtin :; done; {in_variable}
}} 2>/dev/null </proc/$$/environ; then
  if [[ -n "${{ZSH_VERSION-}}" ]]; then
    \builtin set -- -c; [[ -o login && "{COMMAND}${{_drystone-}}" != *snapshot-zsh* ]] && \builtin set -- -l -c
    _drystone_exit=${{functions[TRAPEXIT]-}}; [[ -z $_drystone_exit ]] || \builtin unset -f TRAPEXIT
    if {can_zsh_hand_over}; then
      _drystone_options=$(\builtin eval {zsh_options})
      \builtin eval {zsh_traps} 2>/dev/null || \builtin :
      _drystone_printing={zsh_state}; {offer_zsh_state}; \builtin set -- -f "$@"
    fi
  else
    if {can_bash_hand_over}; then
      _drystone_printing={bash_state}
      {offer_bash_state}
      \builtin set +a; _drystone_state={STATE_DESCRIPTOR}; \builtin unset BASH_ENV _drystone_printing
    fi
    \builtin set -- -c "$0" "$@"; \builtin shopt -q login_shell && \builtin set -- -l "$@"; ZSH_ARGZERO=$BASH
    [[ -n "${{_drystone_state-}}" ]] && \builtin set -- --noprofile --norc "$@"
  fi
  {in_command} || \builtin export "$_drystone"
  {variables}\builtin export {SCRIPT_VARIABLE}="{COMMAND}" {VARIABLES_VARIABLE}="${{_drystone_state-}}"
  \builtin exec {binary} {OPTION} "${{ZSH_ARGZERO:-zsh}}" "$@"
fi"#
    )
}

/// A condition: a state can be offered on this descriptor. A sandbox may close `/dev/fd`, and a limit on descriptors may be
/// too low. The second shell then runs the start-up files again, in silence.
fn can_hand_over(descriptor: i32) -> String {
    format!(r"(\builtin : {descriptor}< <(\builtin :)) 2>/dev/null")
}

/// Text for zsh that runs `code` with none of the options that change how it is read, as those of `emulate sh` do.
fn as_plain_zsh(code: &str) -> String {
    format!(r"\builtin emulate zsh -c {}", shell_words::quote(code))
}

/// The text for the shell that is started again, if `text` has the script. Each wired hook adds one.
pub fn for_second_start(text: &str) -> Option<String> {
    let (before, rest) = around_script(text)?;
    let rest = without_script(rest);
    Some(format!("{before}eval \"${VARIABLES_VARIABLE}\"; \\builtin unset {VARIABLES_VARIABLE}; {rest}"))
}

/// The text for a shell that is masked already. The command is then on the line where it is with no guard.
pub fn without_script(mut text: &str) -> String {
    let mut plain = String::new();
    while let Some((before, after)) = around_script(text) {
        plain.extend([before, ":; "]);
        text = after;
    }
    plain + text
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
    let (close_state, close_state_in_zsh) = (redirecting_bash(&format!("{state}<&-")), closing_in_zsh(state));
    // bash heeds `set -e` behind `builtin eval` even before a `||`. The state has that option too.
    let loading = format!(
        r#"\builtin set +ae; \builtin unalias -a; \builtin trap - EXIT; \builtin unset -f {LOADERS} || \builtin :
[[ -z "${{ZSH_VERSION-}}" ]] || \builtin setopt rcs
\builtin eval "$(\command -p cat <&{state})" || \builtin :
if [[ -n "${{ZSH_VERSION-}}" ]]; then {close_state_in_zsh}; else {close_state}; fi
"#
    );
    let loading = if state.is_empty() { "" } else { &loading };
    let take_outputs = redirecting_bash(&format!("1>&{output} 2>&{errors} {output}>&- {errors}>&-"));
    let close_outputs = closing_in_zsh(&format!("{output} {errors}"));
    format!(
        r#"{loading}{}if [[ -n "${{ZSH_VERSION-}}" ]]; then \builtin exec 1>&{output} 2>&{errors}; {close_outputs}
else {take_outputs}; fi"#,
        setting(variables)
    )
}

/// zsh takes a number with two digits for a descriptor only after the operator, or from a variable.
fn closing_in_zsh(descriptors: &str) -> String {
    as_plain_zsh(&format!(
        r"for _drystone in {descriptors}; do \builtin exec {{_drystone}}>&-; done; \builtin unset _drystone"
    ))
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
        let line = format!("[[ \"${{{name}-}}\" = {value} ]] || \\builtin export {name}={value}\n");
        if text.len() + line.len() <= MOST_BYTES {
            text += &line;
        }
    }
    text
}
