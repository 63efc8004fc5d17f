//! Which argument of which program is read, written, run or contacted.
//!
//! Programs are data: each entry of `catalog/` gives its arguments [`Role`]s, [`scan`] sorts a command by them, and
//! [`act`] plays each role on a [`Process`]. A program has code of its own, in [`HANDLERS`], only where an argument is a
//! language, rewrites another, or depends on the disk.

mod act;
mod bucket;
mod catalog;
mod copy;
mod database;
mod each;
mod editor;
mod entry;
mod exact;
mod filter;
mod find;
mod framework;
mod git;
mod goals;
mod implied;
mod machine;
mod nested;
mod network;
mod orm;
mod output;
mod package;
mod recipe;
mod scan;
mod search;
mod sed;
mod special;
mod sql;
mod stages;
#[cfg(test)]
pub mod tests;
mod user;
pub mod windows;
mod xargs;

pub use catalog::{Catalog, is_known};
pub use database::uses_test_database;
pub use exact::{hides_no_change, only_frees_space};
pub use goals::later_goals;
pub use output::which;
pub use scan::Command;
pub use search::tool_search;
pub use sed::{drops_or_changes_named_lines, substitutes_named_text};
pub use sql::query;
pub use stages::stages;

use crate::analysis::machine::process::Process;
use crate::model::path::LastLink;

use crate::model::effect::{Access, Invocation};
use crate::model::path::Kind;
use crate::model::tree::Tree;
use entry::Role;

type Handler = fn(&Command<'_>, &mut dyn Process);

/// Sorted by name. A handler replaces [`act::run`], and may call it.
const HANDLERS: &[(&str, Handler)] = &[
    ("ansible", special::ansible),
    ("bucket", bucket::run),
    ("cargo-fmt", special::cargo_fmt),
    ("cmd", windows::start_cmd),
    ("concurrently", package::concurrently),
    ("crontab", machine::crontab),
    ("editor", editor::run),
    ("expect", special::expect),
    ("fd", each::fd),
    ("find", find::run),
    ("git", git::run),
    ("just", recipe::just),
    ("kill", machine::kill),
    ("kubectl-get", special::kubectl_get),
    ("make", recipe::make),
    ("npm-version", package::version),
    ("osascript", special::osascript),
    ("package-script", package::script),
    ("parallel", each::parallel),
    ("parted", special::parted),
    ("plain", act::run),
    ("powershell", windows::start_powershell),
    ("python-runner", package::python),
    ("redis", sql::redis),
    ("socat", network::socat),
    ("sql", sql::client),
    ("sqlite", sql::embedded),
    ("ssh-keygen", special::ssh_keygen),
    ("task", recipe::task),
    ("windows", windows::run),
    ("xargs", xargs::run),
    ("yarn-workspaces", package::yarn_workspaces),
];

/// Sorts a command's arguments into subcommands, options and operands.
pub fn parse(catalog: &Catalog, argv: &[String]) -> Invocation {
    argv.first().map_or_else(Invocation::default, |name| Command::new(catalog, name, argv).invocation())
}

impl Command<'_> {
    /// Whether the catalog has other names for its program or its subcommand.
    pub fn has_other_names(&self) -> bool {
        self.entry.has_other_names() || entry::Entry::find(&self.program).is_some_and(entry::Entry::has_other_names)
    }

    /// Whether the catalog knows subcommands below the ones that it names.
    pub fn has_subcommands(&self) -> bool {
        self.entry.has_subcommands()
    }

    /// Does on `process` what the command would do.
    pub fn run(&self, process: &mut dyn Process) {
        match implied::arguments(self, process) {
            Some(argv) => Command::new(&self.catalog, &self.program, &argv).run_as_given(process),
            None => self.run_as_given(process),
        }
    }

    fn run_as_given(&self, process: &mut dyn Process) {
        // Any program may quote its arguments in an error.
        let shown = self.arguments.iter().filter(|argument| {
            !matches!(argument.role, Role::Key | Role::Field | Role::Header | Role::Env | Role::Url)
        });
        shown.filter_map(|argument| argument.value).for_each(|value| process.expose_files(value));
        let handler = self.entry.inherited(|entry| entry.handler);
        match HANDLERS.iter().find(|(name, _)| *name == handler) {
            Some((_, handler)) => handler(self, process),
            None => act::run(self, process),
        }
    }
}

/// An access by one of the client's own tools.
pub fn tool_access(process: &mut dyn Process, access: Access, path: &str) {
    let lists = access == Access::Read && process.locate(path, LastLink::Follow).kind == Some(Kind::Folder);
    let tree = matches!(access, Access::Delete | Access::Move).then(Tree::all);
    let content = process.access(if lists { Access::List } else { access }, path, tree);
    process.print(&content);
}
