//! What a call would do: the vocabulary that the analysis speaks and the policy hears. Facts only, no verdicts.
//!
//! Every text and path here may hold gaps.

use std::rc::Rc;

use super::contact::Contact;
use super::hazard::Hazard;
use super::path::{Located, RealPath, WrittenPath};
use super::text::{self, Text};
use super::tree::{Search, Tree};

/// One effect, and how the call comes to have it.
#[derive(Clone, Debug)]
pub struct Step {
    pub effect: Effect,
    /// The command that has the effect. `None` for a tool's own effect, or a redirect outside any command.
    pub by: Option<Rc<Invocation>>,
    /// The real path of the script that asks for it, if that file was on the disk before the call.
    pub script: Option<Rc<RealPath>>,
    /// It happens on another machine or in a container. Paths are then as written, and home is [`REMOTE_HOME`].
    pub remote: bool,
    /// For the start of make, just or task, as much as could be foreseen of what its recipes do.
    ///
    /// These are not among the call's own steps. They are never the whole story, so nothing may be left unsaved, shown
    /// or let through on their word: they serve to object to what cannot be undone.
    pub recipes: Vec<Step>,
}

impl Step {
    /// What it does to a file, if that is on this machine.
    pub fn local_file(&self) -> Option<&FileEffect> {
        match &self.effect {
            Effect::File(file) if !self.remote => Some(file),
            _ => None,
        }
    }
}

/// Stands for the home folder on another machine.
pub const REMOTE_HOME: &str = "/home/remote";

#[derive(Clone, Debug)]
pub enum Effect {
    Run(Rc<Invocation>),
    File(FileEffect),
    Connect(Contact),
    Hazard(Hazard),
}

#[derive(Clone, Debug)]
pub struct FileEffect {
    pub access: Access,
    pub path: Located,
    /// What it reaches below the path, if it is recursive.
    pub tree: Option<Rc<Tree>>,
    /// For a single file, the search of which it shows only the finds.
    pub search: Option<Search>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Access {
    /// Sees the names in a folder.
    List,
    /// Hands the file to a program as its key or settings: `ssh -i`, `--env-file`, `. ./.env`.
    Use,
    /// Reads it and shows nothing of it but a count, a checksum or a yes.
    Digest,
    /// Reads it as a compiler reads its source.
    Compile,
    /// Names it to a program that is not known, and so may read it.
    Mention,
    /// Prints, copies or sends its content.
    Read,
    /// Creates it or adds to it, and loses nothing.
    Append,
    /// Replaces its content, or creates it.
    Write,
    /// Changes its content, if it is there.
    Edit,
    /// Changes its mode, owner or attributes.
    Chmod,
    /// Moves it away.
    Move,
    Delete,
}

/// All that an exception, or the kernel, tells apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Intent {
    Read,
    Change,
}

impl Access {
    pub fn intent(self) -> Intent {
        if self.changes() { Intent::Change } else { Intent::Read }
    }

    /// Whether it leaves the disk different.
    pub fn changes(self) -> bool {
        matches!(self, Access::Append | Access::Write | Access::Edit | Access::Chmod | Access::Move | Access::Delete)
    }

    pub fn verb(self) -> &'static str {
        match self {
            Access::List => "list",
            Access::Use => "use",
            Access::Digest | Access::Mention | Access::Read => "read",
            Access::Compile => "compile",
            Access::Append | Access::Write | Access::Edit => "write",
            Access::Chmod => "chmod",
            Access::Move => "move",
            Access::Delete => "delete",
        }
    }
}

/// One command with its arguments sorted out, so that rules need not know how options are spelled.
#[derive(Clone, Debug, Default)]
pub struct Invocation {
    pub argv: Vec<Text>,
    /// The program's usual name: no folder, and `python` for `python3.12`.
    pub program: Text,
    /// Subcommands and operands, in order.
    pub words: Vec<Word>,
    /// Each option under its first name in the catalog, or as written if it has none there, with its value.
    pub options: Vec<(Text, Option<Text>)>,
    /// Where in `argv` the command starts that this one wraps, as for `sudo` or `xargs`. It is not among the `words`.
    pub wraps: Option<usize>,
    /// A shell builtin or function.
    pub builtin: bool,
    /// It works on a database of this machine that is named for tests.
    pub uses_test_database: bool,
    /// Where the call itself has told it to deploy: in a variable such as `STAGE`, or by a command such as `kubectx`.
    pub stages: Vec<Text>,
    /// The command that runs this one.
    pub parent: Option<Rc<Invocation>>,
    /// Where it runs.
    pub folder: WrittenPath,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Word {
    pub text: Text,
    /// It follows an option that the catalog does not know, so it may be that option's value.
    pub maybe_value: bool,
}

impl Invocation {
    /// The command as a person would type it, cut to `width` characters.
    pub fn show(&self, width: usize) -> String {
        let quoted = self.argv.iter().take(width).map(|arg| {
            let arg = text::show(arg, width);
            if arg.is_empty() || arg.contains([' ', '\'', '"', ';', '|', '&']) {
                shell_words::quote(&arg).into_owned()
            } else {
                arg
            }
        });
        text::show(&quoted.collect::<Vec<_>>().join(" "), width)
    }

    /// This command and each one that runs it, innermost first.
    pub fn chain(&self) -> impl Iterator<Item = &Invocation> {
        std::iter::successors(Some(self), |invocation| invocation.parent.as_deref())
    }
}
