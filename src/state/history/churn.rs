//! What is in a `.git` folder.
//!
//! git's objects, refs, logs and index change at every turn. That *churn* is nobody's work, unless a repository has lost
//! something by it. All else in there, such as a hook, the settings or what LFS keeps, is a file like any other.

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
pub enum Churn {
    Objects,
    Refs,
    Bookkeeping,
}

/// The outermost `.git` at or above a path.
pub fn holding(path: &RealPath) -> Option<RealPath> {
    path.ancestors().filter(|folder| folder.name() == ".git").last()
}

pub fn churn(path: &RealPath) -> Option<Churn> {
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
