//! What a git command would throw away, going by the repository's real state.

use super::{Git, is_plain};
use crate::effect::{Access, Effect, Hazard, Invocation};
use crate::host::Kind;
use crate::process::Process;
use crate::program::entry::{Entry, Mark};
use crate::tree::{Test, Tree};
use crate::{escape, glob, path, text, words};

/// Subcommands that can leave content in the tree or the index that is in no commit.
const UNSETTLING: &str = "am apply checkout-index cherry-pick merge mv read-tree rebase revert update-index";
/// Programs whose every change to a file is an effect, though their entries do not say what they print.
const TRANSPARENT: &str = "cp diff find mkdir rm rmdir sed sleep test";

/// What the earlier commands of the call have done to the repository.
#[derive(Default)]
pub struct Earlier {
    /// They may have made work that the disk does not show yet.
    changed: bool,
    pub added: bool,
    /// The pathspecs that they have added with `--force`, which takes ignored files too.
    pub forced: Vec<String>,
    /// They have committed or stashed every change to a tracked file.
    saved: bool,
    /// And the untracked files.
    saved_untracked: bool,
    stashed: bool,
}

pub fn earlier(git: &Git<'_>, process: &dyn Process) -> Earlier {
    let (mut state, mut added_all) = (Earlier::default(), false);
    let root = git.root.as_ref().unwrap_or(&git.cwd);
    let current = process.steps().iter().rev().find_map(|step| match &step.effect {
        Effect::Run(run) if run.argv == git.command.argv => Some(run),
        _ => None,
    });
    let encloses = |run: &Invocation| current.is_some_and(|own| own.chain().any(|outer| std::ptr::eq(outer, run)));
    for step in process.steps() {
        let run = match &step.effect {
            Effect::File(file) if matches!(file.access, Access::Append | Access::Write | Access::Edit) => {
                let by_git = step.by.as_ref().is_some_and(|by| by.program == "git") && file.access == Access::Write;
                let is_ours = by_git && step.by.as_ref().is_some_and(|by| is_discard(by));
                state.changed |= !is_ours && path::within(&file.path.real, root).is_some();
                continue;
            }
            Effect::Run(run) if !run.builtin && run.wraps.is_none() && !encloses(run) => run,
            _ => continue,
        };
        if run.program != "git" {
            let only_prints = Entry::for_program(&run.program).is_some_and(|entry| {
                !entry.inherited(|entry| entry.prints).is_empty() && entry.inherited(|entry| entry.language).is_empty()
            });
            state.changed |= !only_prints && !words::has(TRANSPARENT, &run.program);
            continue;
        }
        let word = |index: usize| run.words.get(index).map_or("", |word| word.text.as_str());
        let has = |options: &str| run.options.iter().any(|(name, _)| words::has(options, name));
        let is_whole = !has("-C --git-dir -p -k -S --dry-run --pathspec-from-file");
        match (word(0), word(1)) {
            ("stash", "pop" | "apply" | "branch") => state.changed = true,
            ("stash", "" | "push" | "save" | "store") => {
                state.stashed = true;
                if is_whole && word(1) != "store" && (word(2).is_empty() || word(1) == "save") {
                    state = Earlier { saved: true, saved_untracked: has("-u -a"), stashed: true, ..Earlier::default() };
                }
            }
            ("add", paths) => {
                state.added = true;
                if has("-f") {
                    let named = run.words.iter().skip(1).map(|word| word.text.clone());
                    state.forced.extend(named.chain(paths.is_empty().then(|| ":/".to_owned())));
                }
                added_all |= is_whole && ((paths.is_empty() && has("-A")) || (paths == "." && git.cwd == *root));
            }
            ("commit", "") if is_whole && (added_all || has("-a")) => {
                (state.changed, state.saved, state.saved_untracked) = (false, true, added_all);
                added_all = false;
            }
            ("reset", _) => state.changed |= !has("--hard"),
            ("checkout", _) => state.changed |= !word(2).is_empty() && run.argv.iter().all(|word| word != "HEAD"),
            ("restore", _) => state.changed |= has("-s -S"),
            (name, _) => state.changed |= words::has(UNSETTLING, name),
        }
    }
    state
}

fn is_discard(run: &Invocation) -> bool {
    run.words.first().is_some_and(|word| words::has("checkout reset restore switch", &word.text))
}

pub fn run(git: &Git<'_>, process: &mut dyn Process) {
    if git.command.has(Mark::Dry) {
        return;
    }
    let operands: Vec<&str> = git.command.operands().collect();
    let listed = git.given("--pathspec-from-file");
    match git.name {
        "reset" if git.given("--hard") => overwrite(git, process, &[], Loss::Both, None),
        "reset" if git.given("--merge") => overwrite(git, process, &[], Loss::Staged, None),
        "read-tree" if git.given("-u") && git.given("--reset") => overwrite(git, process, &[], Loss::Both, None),
        "switch" if git.given("-f") => overwrite(git, process, &[], Loss::Both, None),
        "checkout" => {
            let (revisions, mut paths) = git.revisions_and_paths(process, 0);
            // Only the first operand can be a revision, and one that is not known may be a path.
            let source = revisions.first().copied();
            paths.extend(revisions.iter().skip(1));
            let is_vague = source.is_some_and(|word| !text::is_resolved(word)) && git.given("--ours --theirs");
            if !paths.is_empty() || listed || is_vague || git.given("-p") {
                overwrite(git, process, &paths, if source.is_some() { Loss::Both } else { Loss::Unstaged }, source);
            } else if git.given("-f") {
                overwrite(git, process, &[], Loss::Both, None);
            }
        }
        "restore" if git.given("-W") || !git.given("-S") => {
            let loss = if git.given("-S") { Loss::Both } else { Loss::Unstaged };
            overwrite(git, process, &operands, loss, git.command.value("-s"));
        }
        "checkout-index" if git.given("-f") && !git.given("--prefix") => {
            overwrite(git, process, &operands, Loss::Unstaged, None)
        }
        "rm" => remove(git, process, &operands),
        "clean" => clean(git, process, &operands),
        "stash drop" | "stash clear" => {
            let stash = git.root.as_ref().and_then(|root| {
                process.host().repository(root)?.ask(root, &["rev-parse", "--quiet", "--verify", "refs/stash"])
            });
            if git.is_opaque || stash.is_some() || earlier(git, process).stashed {
                process.hazard(Hazard::LosesWork, "stashed changes");
            }
        }
        "worktree remove" | "submodule deinit" if git.given("-f") => {
            let all = git.given("--all").then_some(".");
            operands.iter().copied().chain(all).for_each(|folder| remove_checkout(git, process, folder));
        }
        _ => {}
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Loss {
    Staged,
    Unstaged,
    Both,
}

/// Reports the files that are lost. `None` if that cannot be told.
fn report(process: &mut dyn Process, lost: Option<Vec<String>>, may_be_more: bool) {
    let detail = match lost {
        Some(lost) if !lost.is_empty() => words::some_of(lost),
        Some(_) if may_be_more => "whatever the earlier commands change".to_owned(),
        Some(_) => return,
        None => "any changes in a repository that cannot be examined".to_owned(),
    };
    process.hazard(Hazard::LosesWork, &detail);
}

/// Tracked files get the content that they have in the index or in a commit, which is `source` if one is named.
fn overwrite(git: &Git<'_>, process: &mut dyn Process, pathspecs: &[&str], loss: Loss, source: Option<&str>) {
    let earlier = earlier(git, process);
    let Some(root) = &git.root else {
        let may_be_more = earlier.changed && !git.is_new(process);
        return report(process, (!git.is_opaque).then(Vec::new), may_be_more);
    };
    let (host, tree) = (process.host(), git.select(root, pathspecs));
    let Some(repository) = host.repository(root) else { return };
    let is_selected = |file: &String| tree.reaches(host, root, file, Kind::File);
    let changes = if earlier.saved { Some(Vec::new()) } else { repository.changes() };
    let lost: Option<Vec<String>> = changes.map(|changes| {
        let at_risk = changes
            .into_iter()
            .filter(|change| (change.staged && loss != Loss::Unstaged) || (change.unstaged && loss != Loss::Staged));
        at_risk.map(|change| change.path).filter(is_selected).collect()
    });
    let differing = source.filter(|source| is_plain(source)).and_then(|source| {
        repository.ask(root, &["diff", "--name-only", "-z", "--no-renames", "--no-ext-diff", source, "--"])
    });
    let differing = differing.iter().flat_map(|names| names.split_terminator('\0')).map(|name| path::join(root, name));
    let written: Vec<String> = differing.filter(is_selected).chain(lost.iter().flatten().cloned()).collect();
    for file in written {
        process.access(Access::Write, &file, None);
    }
    let relative = |file: &String| path::within(file, root).unwrap_or(file).to_owned();
    let adds_new = earlier.added && !earlier.saved && loss != Loss::Unstaged;
    report(process, lost.map(|lost| lost.iter().map(relative).collect()), earlier.changed || adds_new);
}

/// `git rm` takes only tracked files from a folder. The policy sees to their changes, as for any delete.
fn remove(git: &Git<'_>, process: &mut dyn Process, pathspecs: &[&str]) {
    let is_many = |word: &&str| {
        word.starts_with(':') || glob::has_wildcard(word) || process.locate(word, false).kind == Some(Kind::Folder)
    };
    let (many, single): (Vec<&str>, Vec<&str>) = pathspecs.iter().copied().partition(is_many);
    for file in single {
        process.access(Access::Delete, file, None);
    }
    if let Some(root) = git.root.as_ref().filter(|_| !many.is_empty()) {
        let tree = git.select(root, pathspecs);
        let keep = Test::All(vec![!Test::Is(Kind::Folder), tree.keep, Test::Tracked]);
        process.access(Access::Delete, root, Some(Tree { keep, ..tree }));
    }
}

/// Asks git's own dry run.
fn clean(git: &Git<'_>, process: &mut dyn Process, pathspecs: &[&str]) {
    let earlier = earlier(git, process);
    let Some(root) = &git.root else { return report(process, (!git.is_opaque).then(Vec::new), earlier.changed) };
    if earlier.saved_untracked && !earlier.changed && !git.given("-x -X") {
        return;
    }
    let excludes: Vec<String> = git.command.all("-e").map(|pattern| format!("--exclude={pattern}")).collect();
    let mut args = vec!["clean", "--dry-run"];
    args.extend(["-d", "-x", "-X"].into_iter().filter(|flag| git.given(flag)));
    // A second `-f` takes nested repositories too.
    let forces = git.command.arguments.iter().filter(|argument| argument.option.as_deref() == Some("-f|--force"));
    args.extend(forces.take(2).map(|_| "-f"));
    args.extend(excludes.iter().map(String::as_str).chain(["--"]));
    args.extend(pathspecs.iter().filter(|_| pathspecs.iter().all(|pathspec| text::is_known(pathspec))));
    let answer = process.host().repository(root).and_then(|repository| repository.ask(&git.cwd, &args));
    let lost: Option<Vec<String>> =
        answer.map(|lines| lines.lines().filter_map(|line| line.strip_prefix("Would remove ")).map(unquote).collect());
    for name in lost.iter().flatten() {
        process.access(Access::Delete, &path::join(&git.cwd, name), name.ends_with('/').then(Tree::all));
    }
    report(process, lost, earlier.changed);
}

/// git quotes a name with a control character, a quote or a backslash in it as C does.
fn unquote(name: &str) -> String {
    let quoted = name.strip_prefix('"').and_then(|name| name.strip_suffix('"'));
    quoted.map_or_else(|| name.to_owned(), |name| escape::decode(name, false))
}

/// A linked worktree or a submodule goes, with its untracked files.
fn remove_checkout(git: &Git<'_>, process: &mut dyn Process, folder: &str) {
    let (host, real) = (process.host(), process.locate(folder, true).real);
    let own = git.root.as_ref().and_then(|root| host.repository(root));
    // A worktree may be named by the end of its path.
    let linked = own.iter().flat_map(|own| own.worktrees()).find(|root| root.ends_with(&format!("/{folder}")));
    let real = linked.filter(|_| host.kind(&real).is_none()).unwrap_or(real);
    let status = ["status", "--porcelain", "-z", "--no-renames", "--ignore-submodules=dirty"];
    let lost = match host.repository(&real).filter(|repository| repository.root == real) {
        _ if git.is_opaque || !text::is_resolved(&real) || git.root.as_ref() == Some(&real) => None,
        Some(repository) => repository
            .ask(&real, &status)
            .map(|lines| lines.split('\0').filter_map(|line| Some(path::join(folder, line.get(3..)?))).collect()),
        None => Some(Vec::new()),
    };
    let may_be_more = earlier(git, process).changed;
    report(process, lost, may_be_more);
}
