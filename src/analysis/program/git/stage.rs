//! The secret files and hidden files that `git add` would put into the next commit.

use std::collections::BTreeSet;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::Git;
use crate::analysis::machine::process::Process;
use crate::model::effect::{Access, FileEffect, Step};
use crate::model::hazard::Hazard;
use crate::model::path::{Kind, LastLink, RealPath};
use crate::model::text;

/// One question does for any number.
const MOST_NAMED: usize = 200;

pub fn run(git: &Git<'_>, process: &mut dyn Process) {
    let is_forced = git.name == "update-index" || git.given("-f");
    let adds =
        (git.name == "add" && !git.given_any(&["-n", "-u"])) || (git.name == "update-index" && git.given("--add"));
    let Some(repository) = git.root.as_ref().filter(|_| adds).and_then(|root| process.host().repository(root)) else {
        return;
    };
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
    let mut args = vec!["ls-files", "-z", "--others", "--full-name"];
    args.extend((!is_forced).then_some("--exclude-standard").into_iter().chain(["--"]).chain(pathspecs.clone()));
    let names = repository.ask(&git.cwd, &args).unwrap_or_default();
    let files = names.split_terminator('\0').map(|name| repository.root.child(name.trim_end_matches('/')));
    let mut secrets = Vec::from_iter(files.filter(|file| process.is_sealed(file)).take(MOST_NAMED));
    let (rewritten, moved) = changes_of_call(process);
    if !is_forced && (!rewritten.is_empty() || !moved.is_empty()) {
        let ignored = ignored_secrets(git, process, &pathspecs);
        let is_freed = |it: &IgnoredFile| {
            let leaves_its_pattern = |folder: &RealPath| it.file.is_within(folder) && !it.list.is_within(folder);
            rewritten.contains(&it.list) || (it.names_folder && moved.iter().any(leaves_its_pattern))
        };
        secrets.extend(ignored.into_iter().filter(is_freed).map(|it| it.file));
    }
    for list in rewritten {
        if secrets.is_empty() || process.locate(list.as_str(), LastLink::Keep).kind.is_none() {
            continue;
        }
        let content = process.access(Access::Read, list.as_str(), None);
        let lines = process.load(&content);
        secrets.retain(|file| !is_ignored_by(&list, &lines, file));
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

/// The `.gitignore` files that the call has changed so far, and the folders that it has moved.
fn changes_of_call(process: &dyn Process) -> (BTreeSet<RealPath>, Vec<RealPath>) {
    let (mut rewritten, mut moved) = (BTreeSet::new(), Vec::new());
    for FileEffect { access, path, .. } in process.steps().iter().filter_map(Step::local_file) {
        if path.real.name() == ".gitignore" && matches!(access, Access::Write | Access::Append | Access::Delete) {
            rewritten.insert(path.real.clone());
        } else if *access == Access::Move && path.kind == Some(Kind::Folder) {
            moved.push(path.real.clone());
        }
    }
    (rewritten, moved)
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
