//! What the earlier commands of a call have done to the repository, which the disk does not show yet.

use super::Git;
use crate::analysis::machine::process::Process;
use crate::analysis::program::entry::Entry;
use crate::model::effect::{Access, Effect, Invocation};
use crate::model::text::{self, Text};

/// Subcommands that can leave content in the tree or the index that is in no commit.
const LEAVING_CHANGES: &[&str] =
    &["am", "apply", "checkout-index", "cherry-pick", "merge", "mv", "read-tree", "rebase", "revert", "update-index"];
/// Subcommands whose writes only put back what git has.
const DISCARDING: &[&str] = &["checkout", "reset", "restore", "switch"];
/// Programs whose every change to a file is an effect, though their entries do not say what they print.
const TRANSPARENT: &[&str] = &["cp", "diff", "find", "mkdir", "rm", "rmdir", "sed", "sleep", "test"];
/// With one of these, a command may take only some of the changes, or those of another repository.
const PARTIAL: &[&str] = &["-C", "--git-dir", "-p", "-k", "-S", "--dry-run", "--pathspec-from-file"];

#[derive(Default)]
pub struct Earlier {
    /// They may have made new work.
    pub changed: bool,
    pub added: bool,
    /// They have staged everything, untracked files too.
    added_all: bool,
    /// The pathspecs that they have added with `--force`, which takes ignored files too.
    pub forced: Vec<Text>,
    /// They have committed or stashed every change to a tracked file.
    pub saved: bool,
    /// And the untracked files.
    pub saved_untracked: bool,
    /// They have made a new commit, and the last one is no amend.
    pub committed: bool,
    /// How many stashes they have made.
    pub stashed: usize,
    /// They have put a stash into the tree, or dropped one.
    pub unstashed: bool,
    /// They have put a stash into the tree.
    pub applied_stash: bool,
}

impl Earlier {
    pub fn of(git: &Git<'_>, process: &dyn Process) -> Earlier {
        let current = process.steps().iter().rev().find_map(|step| match &step.effect {
            Effect::Run(run) if run.argv.iter().map(Text::as_str).eq(git.command.argv) => Some(run),
            _ => None,
        });
        let encloses = |run: &Invocation| current.is_some_and(|own| own.chain().any(|outer| std::ptr::eq(outer, run)));
        let mut earlier = Earlier::default();
        for step in process.steps() {
            match &step.effect {
                Effect::File(file) if matches!(file.access, Access::Append | Access::Write | Access::Edit) => {
                    let is_discard = file.access == Access::Write && step.by.as_deref().is_some_and(is_discard);
                    earlier.changed |= !is_discard && file.path.real.is_within(git.top());
                }
                Effect::Run(run) if run.builtin || run.wraps.is_some() || encloses(run) => {}
                Effect::Run(run) if run.program == "git" => earlier.add_git_command(git, run),
                Effect::Run(run) => earlier.changed |= may_change_unseen(&run.program),
                _ => {}
            }
        }
        earlier
    }

    fn add_git_command(&mut self, git: &Git<'_>, run: &Invocation) {
        let word = |index: usize| run.words.get(index).map_or("", |word| word.text.as_str());
        let has = |options: &[&str]| run.options.iter().any(|(name, _)| options.contains(&name.as_str()));
        let is_whole = !has(PARTIAL);
        if !["add", "diff", "log", "push", "show", "status"].contains(&word(0)) {
            self.committed = word(0) == "commit" && !has(&["--amend", "--dry-run", "-C", "--git-dir"]);
        }
        match (word(0), word(1)) {
            ("stash", "pop" | "apply" | "branch") => {
                self.changed = true;
                self.unstashed = true;
                self.applied_stash = true;
            }
            ("stash", "drop" | "clear") => self.unstashed |= run.argv.iter().map(Text::as_str).ne(git.command.argv),
            ("stash", "" | "push" | "save" | "store") => {
                self.stashed += 1;
                if is_whole && word(1) != "store" && (word(2).is_empty() || word(1) == "save") {
                    let saved_untracked = has(&["-u", "-a"]);
                    *self = Earlier {
                        saved: true,
                        saved_untracked,
                        stashed: self.stashed,
                        unstashed: self.unstashed,
                        added_all: self.added_all,
                        ..Earlier::default()
                    };
                }
            }
            ("add", paths) => {
                self.added = true;
                if has(&["-f"]) {
                    self.forced.extend(run.words.iter().skip(1).map(|word| word.text.clone()));
                    self.forced.extend(paths.is_empty().then(|| text::clean(":/")));
                }
                let takes_all = (paths.is_empty() && has(&["-A"])) || (paths == "." && git.cwd == *git.top());
                self.added_all |= is_whole && takes_all;
            }
            ("commit", "") if is_whole && (self.added_all || has(&["-a"])) => {
                self.changed = false;
                self.saved = true;
                self.saved_untracked = std::mem::take(&mut self.added_all);
            }
            ("reset", _) => self.changed |= !has(&["--hard"]),
            ("checkout", _) => self.changed |= !word(2).is_empty() && run.argv.iter().all(|word| word != "HEAD"),
            ("restore", _) => self.changed |= has(&["-s", "-S"]),
            (name, _) => self.changed |= LEAVING_CHANGES.contains(&name),
        }
    }
}

fn is_discard(run: &Invocation) -> bool {
    run.program == "git" && run.words.first().is_some_and(|word| DISCARDING.contains(&word.text.as_str()))
}

/// Whether a program may change files in ways that are no effects of the call.
fn may_change_unseen(program: &str) -> bool {
    let only_prints = Entry::for_program(program).is_some_and(|entry| {
        !entry.inherited(|entry| entry.prints).is_empty() && entry.inherited(|entry| entry.language).is_empty()
    });
    !only_prints && !TRANSPARENT.contains(&program)
}
