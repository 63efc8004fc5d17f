//! What is in a `.git` folder.
//!
//! git's objects, refs, logs and index change at every turn. That *churn* is nobody's work, unless a repository has lost
//! something by it. All else in there, such as a hook, the settings or what LFS keeps, is a file like any other.

use std::collections::BTreeSet;

use anyhow::Result;

use super::index::Index;
use super::journal::Cause;
use super::plan::{Obstacle, Plan};
use super::read::{Change, Past};
use super::walk::Findings;
use crate::model::path::{self, RealPath};

/// These say which commits a repository has.
const REFS: [&str; 4] = ["HEAD", "packed-refs", "refs", "reftable"];
const BOOKKEEPING: [&str; 14] = [
    "commondir",
    "gc.log",
    "gc.pid",
    "gitdir",
    "gitk.cache",
    "index",
    "locked",
    "logs",
    "rebase-apply",
    "rebase-merge",
    "rr-cache",
    "sequencer",
    "shallow",
    "worktrees",
];
const BOOKKEEPING_STARTS: [&str; 3] = ["fsmonitor--daemon", "index.", "sharedindex."];

#[derive(Clone, Copy, PartialEq)]
enum Churn {
    Objects,
    Refs,
    Bookkeeping,
}

/// The folders in which git keeps a repository, a submodule or a worktree, as one look has found them.
pub struct GitFolders {
    /// They have gone, or lack objects that they had.
    lost: BTreeSet<RealPath>,
    new: BTreeSet<RealPath>,
}

/// The outermost `.git` at or above a path.
pub fn holding(path: &RealPath) -> Option<RealPath> {
    path.ancestors().filter(|folder| folder.name() == ".git").last()
}

fn churn(path: &RealPath) -> Option<Churn> {
    let mut names = path::components(path.within(holding(path)?.written())?).peekable();
    // A submodule's name may have any number of parts.
    let is_in_module = names.next_if_eq(&"modules").is_some();
    if is_in_module {
        names.next();
    }
    while let Some(name) = names.next() {
        // Such as `ORIG_HEAD` and `COMMIT_EDITMSG`.
        let is_note = name.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_');
        let is_scratch = name.ends_with(".lock") || BOOKKEEPING_STARTS.iter().any(|start| name.starts_with(start));
        match name {
            "objects" => return Some(Churn::Objects),
            "info" => return (names.next() == Some("refs")).then_some(Churn::Bookkeeping),
            "lfs" => return names.next().filter(|name| *name != "objects").map(|_| Churn::Bookkeeping),
            _ if REFS.contains(&name) => return Some(Churn::Refs),
            _ if is_note || is_scratch || BOOKKEEPING.contains(&name) => return Some(Churn::Bookkeeping),
            _ if name == "hooks" || !is_in_module => return None,
            _ => {}
        }
    }
    None
}

pub fn is_churn(path: &RealPath) -> bool {
    churn(path).is_some()
}

/// Whether a checkpoint has to look at a folder each time. A few files tell when the rest has changed: see [`super::git`].
pub fn is_surveyed(folder: &RealPath) -> bool {
    !is_churn(folder) || folder.name() == "worktrees"
}

impl GitFolders {
    /// `damaged` are those that lack objects.
    pub fn after(findings: &Findings, index: &Index, damaged: &BTreeSet<RealPath>) -> Result<GitFolders> {
        let mut folders = GitFolders { lost: damaged.clone(), new: BTreeSet::new() };
        let heads = findings.touched.iter().filter(|(path, _)| path.name() == "HEAD" && path.has_components(".git"));
        for (head, touch) in heads {
            let folder = head.parent();
            // A log or a remote has a `HEAD` too.
            if ["config", "commondir"].iter().any(|name| findings.touched.contains_key(&folder.child(name))) {
                match (&touch.before, index.entry(head)?) {
                    (Some(_), None) => _ = folders.lost.insert(folder),
                    (None, Some(_)) => _ = folders.new.insert(folder),
                    _ => {}
                }
            }
        }
        Ok(folders)
    }

    /// Whether the change of a path in a `.git` folder is somebody's work.
    pub fn counts(&self, path: &RealPath, is_new: bool) -> bool {
        let is_in = |folders: &BTreeSet<RealPath>| folders.iter().any(|folder| path.is_within(folder));
        // Commits stay when files are taken back, and so must what git or LFS has stored for them.
        let is_stored = || path.has_components("objects") || path.name() == "lfs";
        if is_new && (is_stored() || self.new.iter().any(|folder| folder.overlaps(path))) {
            return false;
        }
        is_in(&self.lost) || !is_churn(path)
    }
}

impl Change {
    /// The outermost `.git` folder, if commits or their content have gone from it by this.
    pub fn history_lost(&self) -> Option<RealPath> {
        holding(&self.path).filter(|_| self.before.is_some() && churn(&self.path) == Some(Churn::Objects))
    }

    /// Whether it is of something that git makes by itself.
    pub fn is_gits_own(&self) -> bool {
        let is_template = self.path.name().ends_with(".sample") || self.path.name() == "description";
        is_churn(&self.path) || (is_template && self.is_in_git_folder())
    }
}

impl Plan {
    /// git goes on after a loss, and that is no conflict. If a branch has moved since, a rewind gives back only the
    /// objects, as it moves no branch otherwise. A repository that has been replaced is another matter.
    pub(super) fn allow_for_churn(mut self, past: &Past) -> Plan {
        let is_replaced = |folder: &RealPath| past.changes.iter().any(|it| it.path == *folder && it.before.is_some());
        let conflicts = self.left.iter().filter(|(_, why)| **why == Obstacle::ChangedSince).map(|(path, _)| path);
        let of_refs = conflicts.filter(|path| self.cause == Cause::Rewind && churn(path) == Some(Churn::Refs));
        let mut moved_on = BTreeSet::from_iter(of_refs.filter_map(holding));
        moved_on.retain(|folder| !is_replaced(folder));
        let stays = |path: &RealPath| {
            matches!(churn(path), Some(Churn::Refs | Churn::Bookkeeping))
                && moved_on.iter().any(|folder| path.is_within(folder))
        };
        self.steps.retain(|path, _| !stays(path));
        self.left.retain(|path, why| {
            let is_trifle = churn(path) == Some(Churn::Bookkeeping)
                || (churn(path) == Some(Churn::Objects) && path.has_components("info"));
            !(stays(path) || (is_trifle && *why == Obstacle::ChangedSince))
        });
        self
    }
}
