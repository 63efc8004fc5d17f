//! Working out what an `undo` or a `rewind` is to do. Nothing is changed here.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;

use anyhow::Result;

use super::blobs::BlobId;
use super::database;
use super::git_loss::GitLoss;
use super::index::Index;
use super::journal::Cause;
use super::merge;
use super::past::Change;
use super::store::Store;
use super::version::{Content, Omission, Version, are_alike};
use crate::host::{Stamp, copy};
use crate::model::names::RESTORING_PREFIX;
use crate::model::path::{Kind, RealPath};
use crate::model::text;

pub struct Plan {
    pub cause: Cause,
    /// What the history will call it.
    pub command: String,
    /// The session whose own work it takes back. Empty if it is not only that.
    pub session: String,
    pub steps: BTreeMap<RealPath, Step>,
    /// What cannot be taken back, and is left as it is.
    pub left: BTreeMap<RealPath, Obstacle>,
    /// What others have changed, which stays.
    pub kept: BTreeSet<RealPath>,
    /// The folders that a tool has made and filled. No checkpoint has what is in them, so they stay.
    pub tools_folders: Vec<RealPath>,
    /// With the root of the repository.
    pub losses: Vec<(RealPath, GitLoss)>,
}

pub struct Step {
    /// What the plan has found there. If that changes, the step is left out.
    pub now: Option<Version>,
    pub target: Target,
    /// It may take back somebody else's change.
    pub is_doubtful: bool,
}

#[derive(Clone)]
pub enum Target {
    Nothing,
    Version(Version),
    /// The file as it is, less some edits.
    Merged {
        bytes: Vec<u8>,
        stamp: Stamp,
    },
    /// What is not saved, and has only been moved.
    MovedBack {
        from: RealPath,
        version: Version,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
pub enum Obstacle {
    #[strum(to_string = "it has been changed since, in a way that cannot be merged")]
    ChangedSince,
    #[strum(to_string = "it comes back with the session's earlier changes, since others have built on those")]
    Mixed,
    #[strum(to_string = "somebody else may have made this change")]
    Doubtful,
    #[strum(to_string = "it was too large to save, or could not be read")]
    NotSaved,
    #[strum(to_string = "its saved copy is no longer kept")]
    NoLongerKept,
    #[strum(to_string = "it is not saved, and may be the only copy")]
    OnlyCopy,
    #[strum(to_string = "how it came there is not recorded, as with a new worktree or a part of a tool's folder")]
    NotRecorded,
    #[strum(to_string = "it is the backup of a file that cannot be put back")]
    Backup,
    #[strum(to_string = "it is a folder now, and somebody else has put something into that")]
    FolderInUse,
    #[strum(to_string = "it is a database of several files, and taking back only some of them would corrupt it")]
    HalfADatabase,
}

/// A stretch of changes to one path that is to be taken back.
pub struct Stretch {
    pub before: Option<Version>,
    pub after: Option<Version>,
}

/// What becomes of the changes that others have made since.
#[derive(Clone, Copy, PartialEq)]
pub enum Later {
    Keep,
    /// The same, but a file that has been deleted since comes back.
    KeepEdits,
    Overwrite,
}

pub struct Planner<'a> {
    store: &'a Store,
    index: &'a Index,
    pub plan: Plan,
    /// By inode, what the changes that are taken back have brought to a new path.
    arrivals: HashMap<u64, (RealPath, Stamp)>,
}

impl Plan {
    pub fn new(cause: Cause, command: String, session: &str) -> Plan {
        let (steps, left, kept, tools_folders, losses) = Default::default();
        Plan { cause, command, session: session.to_owned(), steps, left, kept, tools_folders, losses }
    }

    pub fn is_empty(&self) -> bool {
        self.steps.is_empty() && self.losses.is_empty()
    }

    /// A folder stays if something in it does. What the history knows nothing of, such as a new worktree, is named.
    fn spare_folders_in_use(&mut self) {
        let moved = self.steps.values().filter_map(|step| match &step.target {
            Target::MovedBack { from, .. } => Some(from.clone()),
            _ => None,
        });
        let mut going = BTreeSet::from_iter(moved);
        // Only a rewind empties a folder to make way for a file.
        let makes_way = |step: &Step| self.cause == Cause::Rewind && step.replaces_folder();
        let removals = self.steps.iter().filter(|(_, step)| matches!(step.target, Target::Nothing) || makes_way(step));
        let mut spared = BTreeSet::new();
        for path in Vec::from_iter(removals.map(|(path, _)| path.clone())).into_iter().rev() {
            let is_folder = stamp_behind_no_link(&path).is_some_and(|stamp| stamp.kind() == Kind::Folder);
            let names = is_folder.then(|| copy::names_in(&path.to_os()).ok()).flatten().unwrap_or_default();
            let mut staying = Vec::from_iter(names.iter().map(|name| path.child(&text::clean(name))));
            staying.retain(|entry| {
                let is_passing = entry.name().starts_with(RESTORING_PREFIX) || entry.has_components(".git");
                !going.contains(entry) && !is_passing && database::owner_of_journal(entry).is_none()
            });
            if self.steps.get(&path).is_some_and(Step::replaces_folder) {
                // The file's content may have been moved into the folder, so nothing there may go either.
                if !staying.is_empty() {
                    self.steps.retain(|other, _| !other.is_within(&path));
                    self.left.insert(path, Obstacle::FolderInUse);
                }
                continue;
            } else if staying.is_empty() {
                going.insert(path);
                continue;
            }
            for entry in staying {
                let is_named = |named: &RealPath| named.is_within(&entry);
                let is_accounted_for = spared.contains(&entry)
                    || self.steps.contains_key(&entry)
                    || self.kept.iter().chain(self.left.keys()).chain(&self.tools_folders).any(is_named);
                let has_content = stamp_behind_no_link(&entry).is_some_and(|it| it.kind() != Kind::Folder)
                    || copy::names_in(&entry.to_os()).is_ok_and(|names| !names.is_empty());
                if self.cause == Cause::Rewind && !self.session.is_empty() && !is_accounted_for && has_content {
                    self.left.insert(entry, Obstacle::NotRecorded);
                }
            }
            self.steps.remove(&path);
            spared.insert(path);
        }
    }

    /// Whether it may take an edit of somebody else's out of a file. Giving back a deleted file takes nothing.
    pub fn needs_a_yes(&self) -> bool {
        self.steps.values().any(|step| step.is_doubtful && step.now.is_some())
    }
}

impl Step {
    /// Whether it puts a file where a folder is.
    fn replaces_folder(&self) -> bool {
        self.now.as_ref().is_some_and(Version::is_folder)
            && matches!(&self.target, Target::Version(it) if !it.is_folder())
    }
}

impl Target {
    pub fn version(&self) -> Option<&Version> {
        match self {
            Target::Version(version) | Target::MovedBack { version, .. } => Some(version),
            Target::Nothing | Target::Merged { .. } => None,
        }
    }

    fn of(version: Option<&Version>) -> Target {
        version.cloned().map_or(Target::Nothing, Target::Version)
    }

    fn is_like(&self, other: Option<&Version>) -> bool {
        !matches!(self, Target::Merged { .. }) && are_alike(self.version(), other)
    }
}

impl<'a> Planner<'a> {
    pub fn new(store: &'a Store, index: &'a Index, plan: Plan) -> Planner<'a> {
        Planner { store, index, plan, arrivals: HashMap::new() }
    }

    /// What is at a path now.
    pub fn present(&self, path: &RealPath) -> Result<Option<Version>> {
        let Some(stamp) = stamp_behind_no_link(path) else { return Ok(None) };
        // Where the disk ignores case, a file answers to its former name too.
        if let Some(listing) = self.index.listing(&path.parent())?.filter(|it| it.position(path.name()).is_err()) {
            let name = path.name().to_lowercase();
            if listing.entries.iter().any(|it| it.version.stamp.inode == stamp.inode && it.name.to_lowercase() == name)
            {
                return Ok(None);
            }
        }
        let known = self
            .index
            .version(path)?
            .filter(|known| known.stamp == stamp || (known.is_folder() && stamp.kind() == Kind::Folder));
        Ok(Some(known.map_or_else(|| Version::unread(path, stamp), |known| Version { stamp, ..known })))
    }

    /// Notes that a change which is taken back has put this at `path`, perhaps by moving it there.
    pub fn note_arrival(&mut self, path: &RealPath, after: &Version) {
        self.arrivals.insert(after.stamp.inode, (path.clone(), after.stamp));
    }

    /// Plans to take `stretches`, which are oldest first, out of a path.
    pub fn take_back(&mut self, path: &RealPath, stretches: &[Stretch], later: Later, is_doubtful: bool) -> Result<()> {
        let now = self.present(path)?;
        let Some(first) = stretches.first() else { return Ok(()) };
        // Somebody else's work may have been in it in between.
        let may_have_held_more = later == Later::Keep && stretches.len() > 1;
        if are_alike(first.before.as_ref(), now.as_ref()) && !may_have_held_more {
            return Ok(());
        }
        let mut target = Target::of(now.as_ref());
        if later == Later::Overwrite {
            target = Target::of(first.before.as_ref());
        } else {
            for stretch in stretches.iter().rev() {
                match self.without(path, target.clone(), stretch, later) {
                    Some(earlier) => target = earlier,
                    // What the session has deleted comes back as others left it, which is better than not at all.
                    None if now.is_none() => {
                        self.plan.left.insert(path.clone(), Obstacle::Mixed);
                        break;
                    }
                    None => {
                        self.plan.left.insert(path.clone(), Obstacle::ChangedSince);
                        return Ok(());
                    }
                }
            }
        }
        self.add_step(path, Step { now, target, is_doubtful });
        Ok(())
    }

    /// A path as it would be if only the changes `kept` had been made to `start`. `None` if one builds on another change.
    pub fn replay(&self, path: &RealPath, start: Option<&Version>, kept: &[&Change]) -> Option<Target> {
        let mut target = Some(Target::of(start));
        for Change { before, after, .. } in kept {
            target = match target {
                _ if after.is_none() || are_alike(after.as_ref(), start) => Some(Target::of(after.as_ref())),
                Some(so_far) if so_far.is_like(before.as_ref()) => Some(Target::of(after.as_ref())),
                None | Some(Target::Nothing) => None,
                // To make a change is to take back its opposite.
                Some(so_far) => {
                    self.without(path, so_far, &Stretch { before: after.clone(), after: before.clone() }, Later::Keep)
                }
            };
        }
        target
    }

    pub fn aim_at(&mut self, path: &RealPath, target: Target) -> Result<()> {
        self.add_step(path, Step { now: self.present(path)?, target, is_doubtful: false });
        Ok(())
    }

    /// One that would change nothing is left out.
    fn add_step(&mut self, path: &RealPath, step: Step) {
        let now = &step.now;
        let is_as_now = match &step.target {
            Target::Merged { bytes, stamp } => now
                .as_ref()
                .is_some_and(|now| now.stamp.mode == stamp.mode && self.bytes(path, now).as_ref() == Some(bytes)),
            target => target.is_like(now.as_ref()),
        };
        if !is_as_now {
            self.plan.steps.insert(path.clone(), step);
        }
    }

    /// `None` if the stretch cannot be taken out of `now`.
    fn without(&self, path: &RealPath, now: Target, stretch: &Stretch, later: Later) -> Option<Target> {
        let (before, after) = (stretch.before.as_ref(), stretch.after.as_ref());
        let is_unknown = after.is_some_and(|after| after.content == Content::Unsaved(Omission::Unwatched));
        if now.is_like(after) || is_unknown {
            return Some(Target::of(before));
        } else if now.is_like(before) || are_alike(before, after) {
            return Some(now);
        }
        let stamp = match &now {
            Target::Nothing if later == Later::KeepEdits => return Some(Target::of(before)),
            Target::Nothing => return Some(now),
            Target::Merged { stamp, .. } => *stamp,
            Target::Version(version) | Target::MovedBack { version, .. } => version.stamp,
        };
        // A mode that has been set since stays, like an edit.
        let with_mode = |version: &Version| {
            let is_set_since =
                after.is_some_and(|after| after.stamp.mode != stamp.mode) && version.stamp.kind() == stamp.kind();
            Stamp { mode: if is_set_since { stamp.mode } else { version.stamp.mode }, ..version.stamp }
        };
        let bytes_now = || match &now {
            Target::Merged { bytes, .. } => Some(bytes.clone()),
            _ => self.bytes(path, now.version()?),
        };
        let has_content_of = |other: &Version| {
            now.version().is_some_and(|now| now.has_content_of(other) || self.have_same_rows(now, other))
                || (now.version().is_none_or(|now| now.blob().is_none())
                    && bytes_now().is_some_and(|it| Some(it) == self.bytes(path, other)))
        };
        if after.is_some_and(has_content_of) {
            return Some(Target::of(before.map(|it| Version { stamp: with_mode(it), ..it.clone() }).as_ref()));
        } else if before.is_some_and(has_content_of) {
            return Some(now);
        }
        let (before, after) = (before?, after?);
        let stamp = Stamp { mode: with_mode(before).mode, ..stamp };
        if let Some(version) = now.version().filter(|_| before.has_content_of(after)) {
            return Some(Target::Version(Version { stamp, ..version.clone() }));
        }
        let bytes = merge::take_back(&self.bytes(path, before)?, &self.bytes(path, after)?, &bytes_now()?)?;
        Some(Target::Merged { bytes, stamp })
    }

    /// A database that has been restored through SQLite differs from its source in the counters of its header.
    fn have_same_rows(&self, one: &Version, other: &Version) -> bool {
        let (Content::Database(one), Content::Database(other)) = (&one.content, &other.content) else { return false };
        let digest = |id: BlobId| database::digest_of_pages(|pages| self.store.write_blob(id, pages)).ok();
        digest(*one).is_some_and(|one| Some(one) == digest(*other))
    }

    /// Of a plain file that is small enough to merge.
    fn bytes(&self, path: &RealPath, version: &Version) -> Option<Vec<u8>> {
        match version.content {
            _ if version.stamp.size > merge::MOST_BYTES => None,
            Content::File(_) => self.store.read(version).ok(),
            Content::Unsaved(_)
                if version.stamp.kind() == Kind::File && stamp_behind_no_link(path) == Some(version.stamp) =>
            {
                fs::read(path.to_os()).ok()
            }
            _ => None,
        }
    }

    /// Settles the steps that involve what is not saved, and leaves out those that cannot be taken.
    pub fn finish(mut self) -> Result<Plan> {
        for path in Vec::from_iter(self.plan.steps.keys().cloned()) {
            self.move_back(&path)?;
        }
        for path in Vec::from_iter(self.plan.steps.keys().cloned()) {
            self.remove_whole_repository(&path)?;
        }
        for (path, step) in std::mem::take(&mut self.plan.steps) {
            let now = step.now.as_ref().and_then(Version::omission);
            let obstacle = match &step.target {
                Target::Nothing if now == Some(Omission::Regenerable) => {
                    self.plan.tools_folders.push(path);
                    continue;
                }
                Target::Nothing if matches!(now, Some(Omission::TooLarge | Omission::Unreadable)) => {
                    Some(Obstacle::OnlyCopy)
                }
                Target::Version(version) => match (version.omission(), version.blob()) {
                    (Some(Omission::Regenerable), _) if step.now.is_none() => continue,
                    (Some(omission), _)
                        if omission.is_a_gap() && step.now.as_ref().is_none_or(|it| !it.has_content_of(version)) =>
                    {
                        Some(Obstacle::NotSaved)
                    }
                    (_, Some(id)) if self.store.find(id)?.is_none() => Some(Obstacle::NoLongerKept),
                    _ => None,
                },
                _ => None,
            };
            match obstacle {
                Some(obstacle) => _ = self.plan.left.insert(path, obstacle),
                None => _ = self.plan.steps.insert(path, step),
            }
        }
        self.plan.keep_databases_whole();
        self.plan.spare_folders_in_use();
        Ok(self.plan)
    }

    /// What was not saved can still be had back if it has only been moved.
    fn move_back(&mut self, path: &RealPath) -> Result<()> {
        let Some(Step { target: Target::Version(version), now, .. }) = self.plan.steps.get(path) else { return Ok(()) };
        let is_database = matches!(version.content, Content::Database(_));
        let is_saved = match version.blob() {
            // Its journal has stayed at the old name, and may have rows by now that fit only the file itself.
            Some(_) if is_database && now.is_none() && database::journal_stamp(path).is_some() => false,
            Some(id) => self.store.find(id)?.is_some(),
            None => version.omission().is_none(),
        };
        let arrival = self.arrivals.get(&version.stamp.inode).filter(|(from, stamp)| {
            let is_still_there = stamp_behind_no_link(from).is_some_and(|now| match now.kind() {
                Kind::Folder => now.inode == stamp.inode,
                _ => now.is_of_same_file(stamp),
            });
            !is_saved && stamp.is_of_same_file(&version.stamp) && is_still_there && !from.overlaps(path)
        });
        let Some((from, _)) = arrival.cloned() else { return Ok(()) };
        let version = version.clone();
        // All that is in a folder goes along, as it is now.
        let is_below = |other: &RealPath, top: &RealPath| other.is_within(top) && other != top;
        let went_along = Vec::from_iter(self.plan.steps.keys().filter(|it| is_below(it, path)).cloned());
        for below in went_along {
            let step = self.plan.steps.remove(&below);
            let there = self.present(&from.child(below.within(path).unwrap_or_default()))?;
            let is_unchanged = |version: &Version| {
                there.as_ref().is_some_and(|it| it.stamp.is_of_same_file(&version.stamp) || it.has_content_of(version))
            };
            if step.is_some_and(|step| !step.target.version().is_some_and(is_unchanged)) {
                self.plan.left.insert(below, Obstacle::ChangedSince);
            }
        }
        let is_vacated = |other: &RealPath, step: &Step| *other == from && matches!(step.target, Target::Nothing);
        self.plan.steps.retain(|other, step| !is_below(other, &from) && !is_vacated(other, step));
        self.plan.left.retain(|other, _| !other.is_within(&from));
        if let Some(step) = self.plan.steps.get_mut(&from) {
            step.now = None;
        }
        if let Some(step) = self.plan.steps.get_mut(path) {
            step.target = Target::MovedBack { from, version };
        }
        Ok(())
    }

    /// What git has done inside a new `.git` folder is not recorded, so the folder goes with all that is in it.
    fn remove_whole_repository(&mut self, path: &RealPath) -> Result<()> {
        if path.name() != ".git" || !matches!(self.plan.steps.get(path), Some(Step { target: Target::Nothing, .. })) {
            return Ok(());
        }
        let mut inside = Vec::new();
        self.index
            .visit(path, |folder, listing| inside.extend(listing.entries.iter().map(|it| folder.child(&it.name))))?;
        for path in inside {
            let now = self.present(&path)?;
            self.plan.left.remove(&path);
            self.plan.steps.insert(path, Step { now, target: Target::Nothing, is_doubtful: false });
        }
        Ok(())
    }
}

/// The outermost link or file that stands where `path` needs a folder.
pub fn obstacle_above(path: &RealPath) -> Option<RealPath> {
    let is_in_the_way =
        |above: &RealPath| Stamp::of(above).is_ok_and(|it| it.is_some_and(|it| it.kind() != Kind::Folder));
    path.ancestors().skip(1).filter(is_in_the_way).last()
}

pub fn stamp_behind_no_link(path: &RealPath) -> Option<Stamp> {
    Stamp::of(path).ok()?.filter(|_| obstacle_above(path).is_none())
}
