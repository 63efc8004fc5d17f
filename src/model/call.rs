//! A tool call, in terms that no longer depend on the client.

use super::effect::Access;
use super::path::WrittenPath;
use super::text::{self, Text};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Call {
    /// The tool's name, as `[tools]` matches it. Empty when no tool is involved, as for `drystone check`.
    pub tool: Text,
    /// The absolute folder in which it runs. It need not exist.
    pub cwd: WrittenPath,
    pub acts: Vec<Act>,
    /// The language of its shell text.
    pub shell: ShellLanguage,
}

impl Call {
    /// A command as the model has written it, for the shell at a path.
    pub fn of_command(command: Text, shell: &str, cwd: WrittenPath) -> Call {
        Call { tool: Text::default(), cwd, acts: vec![Act::Shell(command)], shell: ShellLanguage::of_program(shell) }
    }
}

/// The names are part of the log.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[value(rename_all = "lower")]
pub enum ShellLanguage {
    #[default]
    Bash,
    Zsh,
    PowerShell,
}

impl ShellLanguage {
    /// The language of the shell at a path. Any other shell is read as bash.
    pub fn of_program(program: &str) -> ShellLanguage {
        let name = program.rsplit(['/', '\\']).next().unwrap_or(program);
        match name.split(['.', '-']).next() {
            Some("zsh") => ShellLanguage::Zsh,
            Some("powershell" | "pwsh") => ShellLanguage::PowerShell,
            _ => ShellLanguage::Bash,
        }
    }

    /// That of a client which takes no notice of the user's shell.
    pub const OF_PLATFORM: ShellLanguage = if cfg!(windows) { ShellLanguage::PowerShell } else { ShellLanguage::Bash };

    pub fn is_bash(&self) -> bool {
        *self == ShellLanguage::Bash
    }
}

/// How a client names a call, as far as it does.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct CallId {
    pub session: Option<Text>,
    pub call: Option<Text>,
}

impl CallId {
    /// What ties the event before a call to the one after it.
    pub fn key(&self, call: &Call) -> String {
        // Later acts may depend on the disk, which the call has changed in between.
        let first_act = call.acts.first();
        text::digest(&format!("{:?} {:?} {first_act:?}", self.session, self.call))[..16].to_owned()
    }

    /// The session's name. The calls of a client that names none form one session a day. `time` is in milliseconds.
    pub fn session_or_day(&self, time: u64) -> String {
        match &self.session {
            Some(session) => session.to_string(),
            None => format!("unnamed-{}", time / (24 * 60 * 60 * 1000)),
        }
    }
}

/// One thing that a call asks for. Paths may be relative or start with `~`.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Act {
    Shell(Text),
    /// A program and its arguments, with no shell between.
    Exec(Vec<Text>),
    /// Deleting or moving a folder takes all that is in it. Reading one lists it.
    File(Access, WrittenPath),
    Search(Search),
    /// A URL. A `file:` URL is a read.
    Fetch(Text),
    /// Statements for a database.
    Query(Text),
    /// With the name of the language, or of the tool's option.
    Hazard(ToolHazard, Text),
}

/// The hazards that a tool has of itself. The names are part of the log.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ToolHazard {
    NotAnalysed,
    LeavesSandbox,
    DeletesResource,
}

impl Act {
    /// In words for a person. It may hold anything, so it is not yet safe to print.
    pub fn describe(&self) -> String {
        match self {
            Act::Shell(text) | Act::Query(text) | Act::Hazard(_, text) => text.to_string(),
            Act::Exec(argv) => shell_words::join(argv.iter().map(Text::as_str)),
            Act::File(access, path) => format!("{} {}", access.verb(), path.as_str()),
            Act::Search(search) => format!("search {} for {}", search.path.as_str(), search.pattern),
            Act::Fetch(url) => format!("fetch {url}"),
        }
    }
}

/// A client's search tool: ripgrep, with dot files included and ignored files left out.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Search {
    pub path: WrittenPath,
    pub pattern: Text,
    pub globs: Vec<Text>,
    pub file_type: Option<Text>,
    pub ignore_case: bool,
    /// It shows lines, and not only names or counts.
    pub shows_lines: bool,
    /// It shows lines around those that match, too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub shows_context: bool,
}
