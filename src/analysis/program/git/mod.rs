//! git, whose effects depend on the state of the repository. `docs/rules.md` says what is covered.
//!
//! The catalog has the options. This module settles where git works and what it runs; [`discard`], [`remote`] and
//! [`reveal`] know what a subcommand loses, contacts and prints.

mod beyond;
mod checks;
mod discard;
mod earlier;
mod push;
mod remote;
mod reveal;
mod settings;
mod stage;
mod submodules;

use super::entry::Role;
use super::{Command, act};
use crate::analysis::machine::process::Process;
use crate::model::effect::{Effect, Invocation};
use crate::model::path::LastLink;
use crate::model::path::RealPath;

use crate::model::tree::{Test, Tree};
use crate::model::{path, text};
use crate::pattern::glob;

/// git's own options that take the next argument as their value.
const VALUED: [&str; 7] = ["-C", "-c", "--attr-source", "--config-env", "--git-dir", "--namespace", "--work-tree"];
/// One git command, and where it works.
struct Git<'c> {
    command: &'c Command<'c>,
    /// The subcommand, such as `stash drop`.
    name: &'static str,
    /// The real folder in which it runs.
    cwd: RealPath,
    /// The work tree, unless the local disk cannot tell.
    root: Option<RealPath>,
    /// It works on a repository that cannot be examined.
    is_opaque: bool,
    /// What the call sets, by options, variables and earlier commands. Keys are in lower case, and the last one counts.
    settings: Vec<(String, String)>,
}

pub fn run(command: &Command<'_>, process: &mut dyn Process) {
    // A subcommand may give `-C` and `-c` another meaning, so git's own options are scanned apart.
    let argv = command.argv;
    let mut end = 1;
    while let Some(option) = argv.get(end).filter(|word| word.starts_with('-')) {
        end += 1 + usize::from(VALUED.contains(&option.as_str()));
    }
    let (own, rest) = argv.split_at(end.min(argv.len()));
    let git = Git::new(command, &Command::new(&command.catalog, "git", own), process);
    git.run_helpers(process);
    let has_run_another = match git.name {
        "" => git.run_alias(own, rest, process),
        "submodule foreach" => submodules::run_in_each(&git, process),
        _ => false,
    };
    if has_run_another {
        return;
    }
    git.store_filter(process);
    beyond::run(&git, process);
    checks::run(&git, process);
    discard::run(&git, process);
    remote::run(&git, process);
    stage::run(&git, process);
    match reveal::run(&git, process) {
        Some(output) => {
            for folder in command.values(Role::Mkdir) {
                act::play(command, process, &mut act::Flows::default(), Role::Mkdir, folder);
            }
            process.print(&output);
        }
        None => act::run(command, process),
    }
}

impl<'c> Git<'c> {
    fn new(command: &'c Command<'c>, own: &Command<'_>, process: &mut dyn Process) -> Git<'c> {
        own.all("-C").filter(|folder| !folder.is_empty()).for_each(|folder| process.chdir(folder));
        let mut place = |option, variable| {
            let given = own.value(option).map(str::to_owned).or_else(|| process.var(variable));
            given.filter(|folder| !folder.is_empty()).map(|folder| process.locate(&folder, LastLink::Follow).real)
        };
        let history = place("--git-dir", "GIT_DIR");
        let work_tree = place("--work-tree", "GIT_WORK_TREE");
        let host = process.host();
        let here = process.locate(".", LastLink::Follow).real;
        // With only the history named, git takes the current folder for the whole work tree.
        let named = work_tree.or(history.as_ref().map(|_| here.clone()));
        let found = host.repository(history.as_ref().unwrap_or(&here)).map(|repository| repository.root);
        let is_opaque = process.is_remote() || !here.is_resolved() || (named.is_some() && named != found);
        // A folder that the call itself makes, as by cloning, has no state yet.
        let root = if is_opaque || host.kind(&here).is_none() { None } else { found };
        let cwd = root.clone().filter(|root| !here.is_within(root)).unwrap_or(here);
        let settings = settings::of_call(own, process);
        let name = command.entry.name.strip_prefix("git ").unwrap_or_default();
        Git { command, name, cwd, root, is_opaque, settings }
    }

    /// Whether the call itself started this repository, so that all the work in it is the call's own.
    fn is_new(&self, process: &dyn Process) -> bool {
        let starts = |command: &Invocation| {
            command.program == "git" && command.words.first().is_some_and(|word| word.text == "init")
        };
        let is_started =
            process.steps().iter().any(|step| matches!(&step.effect, Effect::Run(command) if starts(command)));
        is_started && process.host().kind(&self.cwd).is_none()
    }

    /// The same as [`Git::name`], but also for one that the catalog does not know.
    fn subcommand(&self) -> &str {
        if self.name.is_empty() { self.command.operands().next().unwrap_or_default() } else { self.name }
    }

    fn given(&self, option: &str) -> bool {
        self.command.given(option)
    }

    fn given_any(&self, options: &[&str]) -> bool {
        self.command.given_any(options)
    }

    /// The root of the work tree, or else the folder in which git runs.
    fn top(&self) -> &RealPath {
        self.root.as_ref().unwrap_or(&self.cwd)
    }

    /// Runs what the subcommand stands for, as a command of its own. Returns whether it is an alias.
    fn run_alias(&self, own: &[String], rest: &[String], process: &mut dyn Process) -> bool {
        let Some(alias) = rest.first().and_then(|name| self.setting(process, &format!("alias.{name}"))) else {
            return false;
        };
        let output = if let Some(script) = alias.strip_prefix('!') {
            self.root.iter().for_each(|root| process.chdir(root.as_str()));
            run_script(script, rest, process)
        } else {
            // The process is in its folder already.
            let stay = |(index, word): (usize, &String)| {
                if index > 0 && own[index - 1] == "-C" { ".".to_owned() } else { word.clone() }
            };
            let words = shell_words::split(&alias).unwrap_or_default();
            if words.is_empty() || words.first() == rest.first() {
                return false;
            }
            process.exec(&[own.iter().enumerate().map(stay).collect(), words, rest[1..].to_vec()].concat())
        };
        process.print(&output);
        true
    }

    /// The operands after the first `skip`, as revisions and pathspecs. Without `--`, git too goes by what is on the disk.
    fn revisions_and_paths(&self, process: &dyn Process, skip: usize) -> (Vec<&'c str>, Vec<&'c str>) {
        let mut revisions: Vec<&str> = self.command.operands().skip(skip).collect();
        let is_path = |word: &&str| {
            word.starts_with(":(")
                || word.starts_with(":!")
                || word.starts_with(":^")
                || *word == ":/"
                || glob::has_wildcard(word)
                || text::gaps(word).any(|gap| matches!(gap, text::Gap::Below(_)))
                || process.locate(word, LastLink::Keep).kind.is_some()
        };
        let dashes = self.command.before_dashes.map(|count| count.saturating_sub(skip));
        let first = dashes.or_else(|| revisions.iter().position(is_path)).unwrap_or(usize::MAX);
        let paths = revisions.split_off(first.min(revisions.len()));
        (revisions, paths)
    }

    /// What pathspecs select below `start`, which is all of it if none is positive.
    fn select(&self, start: &RealPath, pathspecs: &[&str]) -> Tree {
        let (mut included, mut excluded) = (Vec::new(), Vec::new());
        for pathspec in pathspecs {
            let (magic, pattern) = match pathspec.strip_prefix(':') {
                Some(long) if long.starts_with('(') => long.split_once(')').unwrap_or_default(),
                Some(short) => short.split_at(short.find(|c| !"/!^".contains(c)).unwrap_or(short.len())),
                None => ("", *pathspec),
            };
            let is_top = magic.contains('/') || magic.contains("top");
            let base = if is_top { self.top() } else { &self.cwd };
            let pattern = if magic.contains("literal") { glob::escape(pattern) } else { pattern.to_owned() };
            let pattern = if magic.contains("glob") { pattern.replace("**/", "*") } else { pattern };
            let full = path::normalize(&path::absolute(&glob::escape(base.as_str()), &pattern));
            let at_or_below = |full: String| Test::Any(vec![Test::Path(path::join(&full, "*")), Test::Path(full)]);
            let test = if !text::is_known(&full) || magic.contains("attr:") {
                Test::Maybe
            } else if magic.contains("icase") {
                Test::Lowercase(Box::new(at_or_below(full.to_lowercase())))
            } else {
                at_or_below(full)
            };
            if magic.contains(['!', '^']) || magic.contains("exclude") {
                excluded.push(test);
            } else {
                included.push(test);
            }
        }
        let included = if included.is_empty() { Test::Always(true) } else { Test::Any(included) };
        Tree { keep: Test::All(vec![included, !Test::Any(excluded)]), start: start.as_str().to_owned(), ..Tree::all() }
    }
}

/// As git has a shell run one: all `words` but the first are added to it as arguments. Returns its output.
fn run_script(script: &str, words: &[String], process: &mut dyn Process) -> String {
    process.shell(&if words.len() > 1 { format!("{script} \"$@\"") } else { script.to_owned() }, words)
}

/// Whether a word can be handed to git as a revision, with no risk of being an option.
fn is_plain(word: &str) -> bool {
    text::is_known(word) && !word.starts_with('-')
}
