//! Which changes in a `.git` folder are recorded.

use std::collections::BTreeSet;

use anyhow::Result;

use super::churn::is_churn;
use super::index::Index;
use super::walk::Findings;
use crate::model::path::RealPath;

/// The folders in which git keeps a repository, a submodule or a worktree, as one look has found them.
pub struct GitFolders {
    /// They have gone, or lack objects that they had.
    lost: BTreeSet<RealPath>,
    new: BTreeSet<RealPath>,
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
