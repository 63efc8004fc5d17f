//! What `init`, `doctor` and the start of a session do with the history: try it out, measure it, and free it.

use std::collections::BTreeMap;
use std::fs;

use anyhow::{Context, Result};

use super::blobs::FILES;
use super::budget::{Budget, counted_bytes};
use super::checkpointer::{Checkpointer, Look};
use super::migrate::{self, OldStore};
use super::past::Past;
use super::place::{Claim, LOCK_PATIENCE, Place};
use super::settings::Settings;
use super::store::{self, Store};
use super::version::Omission;
use crate::host::{Host, copy};
use crate::model::path::{RealPath, WrittenPath};

/// A store with more is not read whole to see whether it is sound.
const CHECKED_BYTES: u64 = 256 << 20;

/// What one project's history takes.
pub struct Usage {
    /// Where the project was last seen.
    pub project: RealPath,
    pub bytes: u64,
    /// It is the project at hand.
    pub is_own: bool,
    /// The project is no longer there.
    pub is_orphan: bool,
    /// If the project has only old stores, one of those.
    place: Place,
    /// What earlier releases have saved there, and has not been taken in.
    old: Vec<OldStore>,
}

impl Usage {
    /// The store's own.
    pub fn folder(&self) -> &WrittenPath {
        &self.place.folder
    }

    /// It was found damaged, or to be of another project, and a new one has taken its place.
    pub fn is_set_aside(&self) -> bool {
        self.place.is_set_aside()
    }

    /// Reads the journal, and all of a store that is small enough not to keep the user waiting.
    pub fn is_damaged(&self) -> bool {
        let is_sound = || {
            let Some(store) = Store::open_to_read(&self.place)? else { return Ok(true) };
            Past::read(&store)?;
            let check = || store.one("PRAGMA quick_check(1)", [], |row| row.get::<_, String>(0));
            Ok(self.bytes > CHECKED_BYTES || check()?.is_some_and(|answer| answer == "ok"))
        };
        is_sound().map_or_else(|cause| store::is_damage(&cause), |is_sound| !is_sound)
    }
}

/// Takes a checkpoint that belongs to no call, and returns what it leaves out. What there was no time for is not among that.
pub fn prepare(host: &Host, session: &str, settings: Settings<'_>) -> Result<BTreeMap<RealPath, Omission>> {
    if !super::is_possible(host) || !host.has_project() {
        return Ok(BTreeMap::new());
    }
    let patience =
        settings.deadline.map_or(LOCK_PATIENCE, |it| it.saturating_duration_since(std::time::Instant::now()));
    let lock = Place::to_write(host, Claim::Session(session))?.lock(patience)?;
    let look = Look { trees: vec![host.project.clone()], is_thorough: true, ..Look::default() };
    let old = migrate::of_project(host, Claim::Session(session));
    let (checkpointer, _) = Checkpointer::run(host, lock, settings, |checkpointer| {
        checkpointer.take_in_old_stores(&old)?;
        checkpointer.look(&look)
    })?;
    let mut gaps = super::links::left_out(host, &checkpointer.index, &host.project)?;
    gaps.retain(|_, why| *why != Omission::Pending);
    Ok(gaps)
}

/// The bytes that all projects' histories may take together.
pub fn budget(host: &Host, settings: &Settings<'_>) -> u64 {
    Budget::new(host, &Place::of(host), settings).bytes()
}

/// The largest first.
pub fn usage(host: &Host) -> Vec<Usage> {
    let own = Place::of(host);
    let of = |place: Place| {
        let counted_files = place.about().map_or(0, |about| about.file_bytes);
        Usage {
            project: place.main.clone(),
            bytes: counted_bytes(&place) - counted_files + only_copies_of_whole_files(&place).max(counted_files),
            is_own: place.folder.name().starts_with(own.folder.name()),
            is_orphan: !place.has_its_project() && !place.folder.name().starts_with(own.folder.name()),
            place,
            old: Vec::new(),
        }
    };
    let mut all = Vec::from_iter(Place::all(host).into_iter().map(of));
    for store in OldStore::all(host) {
        // One that does not say whose it is goes by its own name.
        let project = store.root.clone().unwrap_or_else(|| host.real(&store.path));
        let is_of_project = |usage: &Usage| usage.project == project && !usage.is_set_aside();
        let position = all.iter().position(is_of_project).unwrap_or_else(|| {
            let is_orphan = store.root.as_ref().is_none_or(|root| host.kind(root).is_none());
            let place = Place { folder: store.path.clone(), main: project.clone() };
            all.push(Usage { is_own: project == own.main, is_orphan, project, bytes: 0, place, old: Vec::new() });
            all.len() - 1
        });
        all[position].bytes += store.bytes();
        all[position].old.push(store);
    }
    all.sort_by_key(|usage| std::cmp::Reverse(usage.bytes));
    all
}

/// About what the whole files take. Whether a clone still shares its blocks, the disk does not say.
fn only_copies_of_whole_files(place: &Place) -> u64 {
    let files = fs::read_dir(place.file(FILES)).into_iter().flatten().flatten();
    let alone = files.filter_map(|file| {
        let (open, found) = (fs::File::open(file.path()).ok()?, file.metadata().ok()?);
        (crate::host::platform::identity(&open, &found).ok()?.links == 1).then_some(found.len())
    });
    alone.sum()
}

/// Deletes a project's history for good.
pub fn forget(Usage { place, old, .. }: &Usage) -> Result<()> {
    for store in old {
        let _held = store.lock(LOCK_PATIENCE)?.filter(|_| cfg!(unix));
        store.remove()?;
    }
    if !place.exists() {
        return Ok(());
    }
    let lock = place.lock(LOCK_PATIENCE)?;
    // Windows does not remove a folder that has an open file in it.
    let _held = cfg!(unix).then_some(lock);
    copy::remove(&place.folder.to_os()).with_context(|| place.cannot("remove"))
}
