//! Programs that take more options from a variable.

use super::Command;
use crate::analysis::machine::process::Process;

const VARIABLES: [(&str, &str); 6] = [
    ("grep", "GREP_OPTIONS"),
    ("gzip", "GZIP"),
    ("less", "LESS"),
    ("tar", "TAR_OPTIONS"),
    ("unzip", "UNZIP"),
    ("zip", "ZIPOPT"),
];

/// The command's arguments with those of its variable, if that has any.
pub fn arguments(command: &Command<'_>, process: &mut dyn Process) -> Option<Vec<String>> {
    let (_, variable) = VARIABLES.iter().find(|(program, _)| *program == command.program)?;
    let options = shell_words::split(&process.var(variable)?).ok().filter(|words| !words.is_empty())?;
    // Letters without a dash, as in `tar cf`, have to come first, and their values next.
    let is_bundled = command.program == "tar" && command.argv.get(1).is_some_and(|first| !first.starts_with('-'));
    let (before, after) = command.argv.split_at(if is_bundled { command.argv.len() } else { 1 });
    Some([before, &options, after].concat())
}
