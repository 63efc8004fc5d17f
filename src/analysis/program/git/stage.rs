//! The secret files and hidden files that `git add` would put into the next commit.
//!
//! git is asked about the disk as it is before the call, and its answer is then corrected by the call's [`EarlierChanges`].

use std::collections::{BTreeMap, BTreeSet};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::Git;
use crate::analysis::machine::process::Process;
use crate::host::Ignored;
use crate::host::git::Repository;
use crate::model::effect::{Access, Effect, FileEffect, Invocation, Step};
use crate::model::hazard::Hazard;
use crate::model::path::{Kind, LastLink, RealPath};
use crate::model::text;

/// One question does for any number.
const MOST_NAMED: usize = 200;

pub fn run(git: &Git<'_>, process: &mut dyn Process) {
    let is_forced = git.name == "update-index" || git.given("-f");
    let adds =
        (git.name == "add" && !git.given_any(&["-n", "-u"])) || (git.name == "update-index" && git.given("--add"));
    let Some(root) = git.root.as_ref().filter(|_| adds) else { return };
    let mut pathspecs: Vec<&str> = git.command.operands().filter(|pathspec| text::is_known(pathspec)).collect();
    if git.command.operands().next().is_none() && git.given("-A") {
        pathspecs.push(":/");
    }
    pathspecs.retain(|pathspec| {
        let at = process.locate(pathspec, LastLink::Keep);
        at.kind != Some(Kind::File) || process.is_sealed(&at.real)
    });
    if pathspecs.iter().all(|pathspec| pathspec.starts_with(":!") || pathspec.starts_with(":(exclude")) {
        return;
    }
    let earlier = EarlierChanges::of(process);
    let is_chosen = |file: &RealPath| {
        let holds =
            |pathspec: &&str| *pathspec == ":/" || file.is_within(&process.locate(pathspec, LastLink::Keep).real);
        file.is_within(root) && pathspecs.iter().any(holds)
    };
    let ignored = Ignored::new(process.host());
    let copies =
        earlier.copies.iter().filter(|file| is_chosen(file) && (is_forced || !ignored.covers(file, Kind::File)));
    let mut secrets = Vec::from_iter(copies.cloned());

    let Some(repository) = process.host().repository(root) else { return };
    // git knows what is in a moved folder only by its old name.
    pathspecs.extend(earlier.moved.iter().filter(|folder| folder.is_within(root)).map(|folder| folder.as_str()));
    let mut args = vec!["ls-files", "-z", "--others", "--full-name"];
    args.extend((!is_forced).then_some("--exclude-standard").into_iter().chain(["--"]).chain(pathspecs.clone()));
    let names = repository.ask(&git.cwd, &args).unwrap_or_default();
    let files = names.split_terminator('\0').map(|name| repository.root.child(name.trim_end_matches('/')));
    secrets.extend(files.filter(|file| process.is_sealed(file)).take(MOST_NAMED));
    if !is_forced && earlier.may_free_files() {
        let kept_out = ignored_secrets(git, process, &pathspecs);
        secrets.extend(kept_out.into_iter().filter(|it| earlier.frees(it, &repository)).map(|it| it.file));
    }
    for (list, _) in earlier.lists.iter().filter(|(_, text)| **text == NewText::Written) {
        if secrets.is_empty() {
            break;
        }
        let content = process.access(Access::Read, list.as_str(), None);
        let lines = process.load(&content);
        secrets.retain(|file| !is_ignored_by(list, &lines, file));
    }
    secrets.into_iter().for_each(|file| process.hazard(Hazard::StagesSecret { file }));
}

/// A file that git ignores as the disk is now.
struct IgnoredFile {
    file: RealPath,
    /// The file with the pattern for it.
    list: RealPath,
    /// That pattern has the name of a folder that it is in.
    names_folder: bool,
}

/// What the call has done so far that bears on which files git takes.
#[derive(Default)]
struct EarlierChanges {
    /// The `.gitignore` files that it has changed.
    lists: BTreeMap<RealPath, NewText>,
    moved: Vec<RealPath>,
    /// The new files with a secret's name, if it has handled a secret file too.
    copies: BTreeSet<RealPath>,
    /// The folders in which it has started a repository.
    new_roots: Vec<RealPath>,
    checkout: Option<Checkout>,
}

#[derive(PartialEq)]
enum NewText {
    /// The analysis knows it.
    Written,
    Unknown,
}

enum Checkout {
    Revision(String),
    /// A branch with no files.
    Orphan,
}

impl EarlierChanges {
    fn of(process: &dyn Process) -> EarlierChanges {
        let mut changes = EarlierChanges::default();
        let mut has_handled_secret = false;
        for FileEffect { access, path, .. } in process.steps().iter().filter_map(Step::local_file) {
            let is_written = matches!(access, Access::Write | Access::Append);
            if path.real.name() == ".gitignore" && access.changes() {
                changes.lists.insert(path.real.clone(), if is_written { NewText::Written } else { NewText::Unknown });
            } else if *access == Access::Move && path.kind == Some(Kind::Folder) {
                changes.moved.push(path.real.clone());
            } else if matches!(access, Access::Delete | Access::Move) && changes.copies.contains(&path.real) {
                changes.copies.remove(&path.real);
            } else if process.is_sealed(&path.real) {
                let is_new = process.host().kind(&path.real).is_none();
                changes.copies.extend((is_new && is_written && has_handled_secret).then(|| path.real.clone()));
                has_handled_secret |= !is_new && matches!(access, Access::Read | Access::Edit | Access::Move);
            }
        }
        for step in process.steps() {
            if let Effect::Run(command) = &step.effect
                && command.program == "git"
            {
                changes.note_git(command, process);
            }
        }
        changes
    }

    fn note_git(&mut self, command: &Invocation, process: &dyn Process) {
        let words = Vec::from_iter(command.words.iter().map(|word| word.text.as_str()));
        match words[..] {
            ["init"] => self.new_roots.push(process.host().real(&command.folder)),
            ["switch", ..] if command.options.iter().any(|(name, _)| name == "--orphan") => {
                self.checkout = Some(Checkout::Orphan);
            }
            ["checkout" | "switch", revision] => self.checkout = Some(Checkout::Revision(revision.to_owned())),
            _ => {}
        }
    }

    fn may_free_files(&self) -> bool {
        !self.lists.is_empty() || !self.moved.is_empty() || !self.new_roots.is_empty() || self.checkout.is_some()
    }

    /// Whether the pattern for a file may no longer hold.
    fn frees(&self, IgnoredFile { file, list, names_folder }: &IgnoredFile, repository: &Repository<'_>) -> bool {
        let parts_them = |folder: &RealPath| file.is_within(folder) && !list.is_within(folder);
        let is_lost_by = |checkout: &Checkout| match checkout {
            Checkout::Orphan => true,
            Checkout::Revision(revision) => {
                text_at(repository, revision, list).is_some_and(|lines| !is_ignored_by(list, &lines, file))
            }
        };
        self.lists.contains_key(list)
            || (*names_folder && self.moved.iter().any(parts_them))
            || self.new_roots.iter().any(|root| *root != repository.root && parts_them(root))
            || (repository.has_in_index(list) && self.checkout.as_ref().is_some_and(is_lost_by))
    }
}

/// It is empty if the revision lacks the file. `None` if git knows no such revision.
fn text_at(repository: &Repository<'_>, revision: &str, file: &RealPath) -> Option<String> {
    let commit =
        repository.ask(&repository.root, &["rev-parse", "-q", "--verify", "--end-of-options", revision]).ok()?;
    let object = format!("{}:{}", Some(commit.trim()).filter(|id| !id.is_empty())?, file.within(&repository.root)?);
    Some(repository.ask(&repository.root, &["cat-file", "blob", &object]).unwrap_or_default().to_string())
}

fn ignored_secrets(git: &Git<'_>, process: &dyn Process, pathspecs: &[&str]) -> Vec<IgnoredFile> {
    let Some(repository) = process.host().repository(git.top()) else { return Vec::new() };
    let list = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory", "--full-name", "--"];
    let names = repository.ask(&git.cwd, &[&list, pathspecs].concat()).unwrap_or_default();
    let sealed = names.split_terminator('\0').filter(|name| process.is_sealed(&repository.root.child(name)));
    let asked = String::from_iter(sealed.take(MOST_NAMED).map(|name| format!("{name}\0")));
    let answer = repository.output(&["check-ignore", "-v", "-z", "--stdin"], &text::to_bytes(&asked));
    let answer = text::clean(&answer.unwrap_or_default());
    let fields = Vec::from_iter(answer.split_terminator('\0'));
    let describe = |[list, _line, pattern, name]: &[&str; 4]| IgnoredFile {
        file: repository.root.child(name),
        list: repository.root.child(list),
        names_folder: pattern.trim_start_matches("**/").trim_matches('/').contains('/'),
    };
    fields.as_chunks().0.iter().map(describe).collect()
}

fn is_ignored_by(list: &RealPath, lines: &str, file: &RealPath) -> bool {
    let mut builder = GitignoreBuilder::new(list.parent().to_os());
    lines.lines().for_each(|line| drop(builder.add_line(None, line)));
    let matches = |patterns: Gitignore| patterns.matched_path_or_any_parents(file.to_os(), false).is_ignore();
    file.is_within(&list.parent()) && builder.build().is_ok_and(matches)
}
