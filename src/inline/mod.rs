//! What Python, JavaScript and other embedded code would do.

use crate::process::Process;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Python,
    JavaScript,
    Perl,
    Ruby,
    Awk,
}

impl Language {
    /// The language with this lower-case name, as the program catalog writes it.
    pub fn named(_name: &str) -> Option<Language> {
        todo!()
    }
}

/// Acts out `code` on `process`. `argv` starts with the script's path, or with `-c` or `-e` for inline code.
pub fn run(_language: Language, _code: &str, _argv: &[String], _process: &mut dyn Process) {}
