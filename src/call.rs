//! A tool call, in terms that no longer depend on the client.

use crate::effect::{Access, Hazard};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Call {
    /// The tool's name, as `[tools]` matches it. Empty when no tool is involved, as for `drystone check`.
    pub tool: String,
    /// The absolute folder in which it runs. It need not exist.
    pub cwd: String,
    pub acts: Vec<Act>,
}

/// One thing that a call asks for. Paths may be relative or start with `~`.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Act {
    Shell(String),
    /// A program and its arguments, with no shell between.
    Exec(Vec<String>),
    /// Deleting or moving a folder takes all that is in it. Reading one lists it.
    File(Access, String),
    Search(Search),
    /// A URL. A `file:` URL is a read.
    Fetch(String),
    /// Statements for a database.
    Query(String),
    Hazard(Hazard, String),
}

impl Act {
    /// In words for a person. It may hold anything, so it is not yet safe to print.
    pub fn describe(&self) -> String {
        match self {
            Act::Shell(text) | Act::Query(text) | Act::Hazard(_, text) => text.clone(),
            Act::Exec(argv) => shell_words::join(argv),
            Act::File(access, path) => format!("{} {path}", access.verb()),
            Act::Search(search) => format!("search {} for {}", search.path, search.pattern),
            Act::Fetch(url) => format!("fetch {url}"),
        }
    }
}

/// A client's search tool: ripgrep, with dot files included and ignored files left out.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Search {
    pub path: String,
    pub pattern: String,
    pub globs: Vec<String>,
    pub file_type: Option<String>,
    pub ignore_case: bool,
    /// It shows lines, and not only names or counts.
    pub shows_lines: bool,
}
