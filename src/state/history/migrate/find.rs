//! Which old stores there are, and which of them are a project's.
//!
//! They name their work tree by its path alone. By now that may have been renamed, or a stranger may be in its place.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result};

use super::checkpoints::{self, Node};
use super::snapshots;
use crate::host::platform::Time;
use crate::host::{Host, ProjectId, Stamp, copy};
use crate::model::path::{Kind, RealPath, WrittenPath};
use crate::model::stored::Stored;
use crate::state::history::place::{Claim, Lock, Place};

/// A folder gets this ending first, so that a removal which is cut short leaves no store that seems damaged.
const GOING: &str = ".going";
/// By so many files, a copy of a work tree is known.
const SAMPLE_FILES: usize = 64;

/// A folder of checkpoints, or one snapshot.
pub struct OldStore {
    pub path: WrittenPath,
    pub(super) release: Release,
    /// Where its work tree was, if that can be told.
    pub root: Option<RealPath>,
    /// The root's inode, if the store has it.
    inode: Option<u64>,
    /// When the work tree was surely there.
    time: Time,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Release {
    Checkpoints,
    Snapshot,
}

/// An old store of the project at hand.
pub struct Found {
    pub(super) store: OldStore,
    /// Where its work tree is now.
    pub(super) root: RealPath,
}

impl Found {
    /// Where a path that the store names is now.
    pub(super) fn now(&self, path: &RealPath) -> RealPath {
        match self.store.root.as_ref().and_then(|root| path.within(root)) {
            Some("") => self.root.clone(),
            Some(inside) => self.root.child(inside),
            None => path.clone(),
        }
    }
}

pub fn of_project(host: &Host, claim: Claim<'_>) -> Vec<Found> {
    let mut all = OldStore::all(host);
    all.retain(|store| !store.path.name().ends_with(GOING) || copy::remove(&store.path.to_os()).is_err());
    let trees = if all.is_empty() { Vec::new() } else { host.projects() };
    let found = all.into_iter().filter(|store| !store.path.name().ends_with(GOING)).filter_map(|store| {
        let root = trees.iter().find(|root| store.is_of(host, root, claim)).cloned();
        Some(Found { root: root.or_else(|| store.removed_worktree(host))?, store })
    });
    found.collect()
}

impl OldStore {
    /// Those of every project.
    pub fn all(host: &Host) -> Vec<OldStore> {
        let mut folders = vec![host.state_folder().clone(), host.environment.spare_folder()];
        folders.dedup();
        let mut all = Vec::new();
        for folder in folders {
            let paths = |kind: Stored| {
                let folder = folder.join(kind.folder());
                Vec::from_iter(host.entries(&folder).map(|(name, _)| folder.join(&name)))
            };
            all.extend(paths(Stored::Snapshots).into_iter().map(OldStore::of_snapshot));
            all.extend(paths(Stored::Checkpoints).into_iter().map(OldStore::of_checkpoints));
        }
        all
    }

    fn of_snapshot(path: WrittenPath) -> OldStore {
        let (root, milliseconds) = snapshots::read(&path).map(|it| (it.project, it.time)).unzip();
        let time = ((milliseconds.unwrap_or(0) / 1000 + 1) as i64, 0);
        OldStore { path, release: Release::Snapshot, root, inode: None, time }
    }

    fn of_checkpoints(path: WrittenPath) -> OldStore {
        let (root, top) = checkpoints::head(&path).map(|head| (head.root, head.top.stamp)).unzip();
        let last_write = || Stamp::of(&path.join(checkpoints::JOURNAL)).ok().flatten().map(|it| it.modified);
        let time = top.map(|top| top.changed).or_else(last_write).unwrap_or_else(Stamp::now);
        OldStore { release: Release::Checkpoints, root, inode: top.map(|top| top.inode), time, path }
    }

    fn is_of(&self, host: &Host, root: &RealPath, claim: Claim<'_>) -> bool {
        let Ok(Some(stamp)) = Stamp::of(root) else { return false };
        let is_at_its_path = match &self.root {
            Some(own) => own == root,
            None => self.path.name() == ProjectId::of_path(root).as_str(),
        };
        // An inode passes to the next folder that is made.
        let is_same_folder =
            self.inode == Some(stamp.inode) && ProjectId::birth_of(root).is_some_and(|it| it <= self.time);
        // A call may have removed the whole project, and the user has made a folder to get it back into.
        let is_claimed = || matches!(claim, Claim::User) && host.is_empty(root).is_yes();
        let is_copy = || match self.inode.and_then(|_| checkpoints::listing(&self.path)) {
            Some(listing) => has_files_of(root, &listing.top, self.inode == Some(stamp.inode)),
            None => was_there(host, root, self.time),
        };
        let has_left_its_path = || {
            let there = self.root.as_ref().and_then(|own| Stamp::of(own).ok()?);
            there.map(|there| there.inode) != self.inode
        };
        if is_at_its_path { is_same_folder || is_claimed() || is_copy() } else { is_same_folder && has_left_its_path() }
    }

    /// Its root, if that is gone and was a worktree of the project's repository.
    fn removed_worktree(&self, host: &Host) -> Option<RealPath> {
        let root = self.root.as_ref().filter(|root| self.inode.is_some() && host.kind(root).is_none())?;
        let common = host.own_repository()?.common_folder();
        let listing = checkpoints::listing(&self.path)?;
        let own = listing.repositories.iter().find(|git| git.root == *root)?;
        let is_linked = own.watched.iter().any(|(file, _)| file.is_within(&common.child("worktrees")));
        (is_linked && was_there(host, &common, self.time)).then(|| root.clone())
    }

    /// Keeps release 0.2.0 out. Nothing changes a snapshot.
    pub fn lock(&self, patience: Duration) -> Result<Option<Lock>> {
        let is_folder = self.path.to_os().is_dir();
        is_folder.then(|| Place { folder: self.path.clone(), main: RealPath::root() }.lock(patience)).transpose()
    }

    /// A name for it that changes when it is written. `None` if it is gone.
    pub(super) fn mark(&self) -> Option<String> {
        let written = |path: &WrittenPath| Stamp::of(path).ok().flatten().map(|stamp| stamp.modified);
        let whole = written(&self.path)?;
        let (seconds, nanoseconds) = written(&self.path.join(checkpoints::LEDGER)).unwrap_or(whole);
        Some(format!("{} {seconds}.{nanoseconds}", self.path.name()))
    }

    pub fn bytes(&self) -> u64 {
        let folders = [self.path.clone(), self.path.join("objects")];
        let files = folders.iter().flat_map(|folder| fs::read_dir(folder.to_os()).into_iter().flatten().flatten());
        let found = files.map(|file| file.metadata()).chain([fs::metadata(self.path.to_os())]).flatten();
        found.filter(fs::Metadata::is_file).map(|file| file.len()).sum()
    }

    pub fn remove(&self) -> Result<()> {
        let going = self.path.parent().join(&format!("{}{GOING}", self.path.name()));
        let removed = fs::rename(self.path.to_os(), going.to_os()).and_then(|()| copy::remove(&going.to_os()));
        removed.with_context(|| format!("cannot remove {}", self.path.show()))
    }
}

/// A copy keeps each file's size and time. A new clone or another project does not. Where the root has its old inode,
/// one such file is enough.
fn has_files_of(root: &RealPath, top: &Node, has_same_inode: bool) -> bool {
    let mut nodes = std::collections::VecDeque::from([(root.clone(), top)]);
    let (mut files, mut same) = (0, 0);
    while let Some((path, node)) = nodes.pop_front().filter(|_| files < SAMPLE_FILES) {
        nodes.extend(node.children.iter().map(|child| (path.child(&child.name), child)));
        let then = node.version.stamp;
        if then.kind() == Kind::File {
            let now = Stamp::of(&path).ok().flatten();
            files += 1;
            same += usize::from(now.is_some_and(|now| now.size == then.size && has_time_of(now, then)));
        }
    }
    same * 2 > files || (has_same_inode && same > 0)
}

/// Some kinds of archive keep only whole seconds.
pub(super) fn has_time_of(now: Stamp, then: Stamp) -> bool {
    now.modified == then.modified || now.modified == (then.modified.0, 0)
}

/// Whether a folder is as old as `time`, or is a copy of one that is.
fn was_there(host: &Host, folder: &RealPath, time: Time) -> bool {
    let is_old = |name: &str| Stamp::of(&folder.child(name)).ok().flatten().is_some_and(|it| it.modified <= time);
    ProjectId::birth_of(folder).is_none_or(|born| born <= time) || host.entries(folder).any(|(name, _)| is_old(&name))
}
