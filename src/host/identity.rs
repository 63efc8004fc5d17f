//! Which project a folder is. A path cannot say: a project may be renamed, and a stranger may take its place.
//!
//! A [`ProjectId`] names a project's records. It comes from the root folder itself, so it costs no read and follows a rename.
//! A copy, as from a backup or on another disk, is a new folder with a new id. It takes over the records of its
//! *predecessor*, which is found by the [`Whereabouts`] that `state::projects` notes for each id.

use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Host, platform};
use crate::model::path::{RealPath, WrittenPath};
use crate::model::stored::Stored;
use crate::model::text;

/// How far back the commit lies by which a copy is known. A recent one may yet be amended or squashed away.
const COMMITS_BACK: &str = "--max-count=200";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProjectId(String);

/// Where a project was last seen, and what a copy of it can be known by.
#[derive(Serialize, Deserialize)]
pub struct Whereabouts {
    version: u8,
    root: RealPath,
    /// Of the root folder, on a disk that keeps no time of birth.
    inode: Option<u64>,
    commit: Option<String>,
}

/// What tells a folder from others. The device is no part of it, since a restart may renumber those.
struct Folder {
    inode: u64,
    born: Option<platform::Time>,
}

impl Folder {
    fn at(root: &RealPath) -> Option<Folder> {
        let inode = platform::status(&root.to_os()).ok()??.inode;
        // A disk that was made from an image may give zero for every folder.
        Some(Folder { inode, born: birth(&root.to_os()).filter(|(seconds, _)| *seconds > 0) })
    }
}

/// The standard library does not ask for it with every C library.
#[cfg(target_os = "linux")]
fn birth(folder: &Path) -> Option<platform::Time> {
    use rustix::fs::{AtFlags, CWD, StatxFlags, statx};
    let found = statx(CWD, folder, AtFlags::empty(), StatxFlags::BTIME).ok()?;
    (found.stx_mask & StatxFlags::BTIME.bits() != 0).then_some((found.stx_btime.tv_sec, found.stx_btime.tv_nsec))
}

#[cfg(not(target_os = "linux"))]
fn birth(folder: &Path) -> Option<platform::Time> {
    let since = fs::metadata(folder).ok()?.created().ok()?.duration_since(std::time::UNIX_EPOCH).ok()?;
    Some((since.as_secs() as i64, since.subsec_nanos()))
}

impl ProjectId {
    /// Of the work tree at `root`.
    pub fn of(root: &RealPath) -> ProjectId {
        match Folder::at(root) {
            Some(Folder { inode, born: Some((seconds, nanoseconds)) }) => {
                ProjectId::from_digest_of(&format!("{inode} {seconds}.{nanoseconds}"))
            }
            // Alone, an inode would pass to whichever folder is made next after this one is removed.
            Some(Folder { inode, born: None }) => ProjectId::from_digest_of(&format!("{inode} {}", root.as_str())),
            None => ProjectId::of_path(root),
        }
    }

    /// What releases up to 0.2.0 named the records by.
    pub fn of_path(root: &RealPath) -> ProjectId {
        ProjectId::from_digest_of(root.as_str())
    }

    /// When the folder at `root` was made, on a disk that keeps that.
    pub fn birth_of(root: &RealPath) -> Option<platform::Time> {
        Folder::at(root)?.born
    }

    fn from_digest_of(marks: &str) -> ProjectId {
        ProjectId(text::digest(marks)[..16].to_owned())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The place of the project's record of one kind. Nothing is created.
    pub fn record(&self, host: &Host, kind: Stored) -> WrittenPath {
        host.stored(kind).join(&self.0)
    }

    /// The id whose records the work tree at `root` starts from. There is none once its own whereabouts are noted.
    ///
    /// This reads a file for every known project, and may start git. Ask only if the project's own record is missing.
    pub fn predecessor(host: &Host, root: &RealPath) -> Option<ProjectId> {
        let is_no_project = *root == host.project && !host.has_project();
        if is_no_project || fs::metadata(ProjectId::of(root).record(host, Stored::Projects).to_os()).is_ok() {
            return None;
        }
        let noted = host.entries(&host.stored(Stored::Projects)).filter_map(|(name, _)| {
            let id = ProjectId(name.into_string());
            let file = id.record(host, Stored::Projects).to_os().into_owned();
            let known: Whereabouts = serde_json::from_slice(&fs::read(&file).ok()?).ok()?;
            let time = fs::metadata(&file).ok()?.modified().ok()?;
            (known.version == Stored::Projects.version()).then_some((time, id, known))
        });
        let same_project = noted.filter(|(_, _, known)| known.is_now_at(host, root));
        let nearest = same_project.max_by_key(|(time, _, known)| (known.root == *root, *time));
        Some(nearest.map_or_else(|| ProjectId::of_path(root), |(_, id, _)| id))
    }
}

impl Whereabouts {
    pub fn of(host: &Host, root: &RealPath) -> Whereabouts {
        let commits = rev_list(host, root, &[COMMITS_BACK, "--first-parent", "HEAD"]);
        Whereabouts {
            version: Stored::Projects.version(),
            root: root.clone(),
            inode: Folder::at(root).filter(|folder| folder.born.is_none()).map(|folder| folder.inode),
            commit: commits.and_then(|commits| Some(commits.lines().last()?.to_owned())),
        }
    }

    /// Whether `root` is this project: restored in its place, or moved in a way that has given it another id.
    fn is_now_at(&self, host: &Host, root: &RealPath) -> bool {
        let is_in_place = self.root == *root;
        let has_inode = self.inode.is_some() && self.inode == Folder::at(root).map(|folder| folder.inode);
        let has_moved = (has_inode || self.root.name() == root.name()) && host.kind(&self.root).is_none();
        match &self.commit {
            _ if !is_in_place && !has_moved => false,
            Some(commit) if host.is_work_tree(root) => {
                // If git cannot say, the rules that held at this path go on holding.
                rev_list(host, root, &["--no-walk", commit]).map_or(is_in_place, |found| !found.is_empty())
            }
            Some(_) => false,
            None => has_inode && self.root.parent() == root.parent(),
        }
    }
}

/// `None` if `root` is no work tree, or git cannot say.
fn rev_list(host: &Host, root: &RealPath, args: &[&str]) -> Option<String> {
    let git = host.repository(root).filter(|git| git.root == *root)?;
    String::from_utf8(git.output(&[&["rev-list", "--ignore-missing"], args, &["--"]].concat(), b"").ok()?).ok()
}
