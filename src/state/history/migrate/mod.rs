//! Taking in what releases 0.1.0 ([`snapshots`]) and 0.2.0 ([`checkpoints`]) have saved.
//!
//! The [`records`] come first, all in one transaction, so they precede whatever happens next. Each saved file has a
//! stand-in there until its [`contents`] have been copied, for which a hook spares only a few seconds. The next session
//! or command goes on with that. An old store is removed last, and only if nothing is still to be had from it.

mod checkpoints;
mod contents;
mod find;
mod records;
mod since;
mod snapshots;

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;

use super::checkpointer::{Checkpointer, Look};
use super::place::Lock;
use super::save::Backlog;
use super::store::Fact;
use crate::model::path::RealPath;
use contents::Wanted;
use find::Release;
pub use find::{Found, OldStore, of_project};
use records::Deed;

/// Release 0.2.0 may be at work in its store. It is then taken in another time.
const LOCK_PATIENCE: Duration = Duration::from_secs(2);

/// Names for all that has been taken in or told, so that an old store which is read again adds nothing twice.
type Marks = BTreeSet<String>;

/// An old store that has been read.
struct Reading<'a> {
    store: &'a OldStore,
    /// Stands for the store as it is now, once nothing more can be had from it.
    mark: String,
    is_damaged: bool,
    _lock: Option<Lock>,
}

impl Checkpointer<'_> {
    /// It commits.
    pub(super) fn take_in_old_stores(&mut self, found: &[Found]) -> Result<()> {
        if found.is_empty() {
            return Ok(());
        }
        let mut marks: Marks = self.store.fact(Fact::Migrated)?;
        let (mut readings, mut deeds, mut trees) = (Vec::new(), Vec::<Deed>::new(), Vec::<RealPath>::new());
        let mut wanted = Wanted::default();
        self.read_inbox()?;
        for found in found {
            let store = &found.store;
            let Ok(lock) = store.lock(LOCK_PATIENCE) else { continue };
            let Some(mark) = store.mark().filter(|mark| !marks.contains(mark)) else { continue };
            let is_damaged = match store.release {
                Release::Snapshot => {
                    let snapshot = snapshots::read(&store.path);
                    deeds.extend(snapshot.as_ref().map(|it| records::of_snapshot(it, found, &mut wanted)));
                    snapshot.is_none_or(|snapshot| !snapshot.is_whole)
                }
                Release::Checkpoints => {
                    let old = checkpoints::read(&store.path);
                    deeds.extend(records::of_checkpoints(self, &old, found, &mark, &mut wanted)?);
                    trees.extend(old.listing.is_some().then(|| found.root.clone()));
                    old.is_damaged()
                }
            };
            readings.push(Reading { store, mark, is_damaged, _lock: lock });
        }
        if readings.is_empty() {
            return Ok(());
        }
        records::add(&self.store, deeds, &mut marks)?;
        self.store.set_fact(Fact::Migrated, &marks)?;
        self.commit()?;

        let lacking = wanted.copy(self, &mut marks)?;
        self.store.set_fact(Fact::Migrated, &marks)?;
        // The files that are as they were last listed are saved from the disk.
        let backlog = self.look(&Look { trees, is_forced: true, ..Look::default() })?.backlog;
        readings.retain(|reading| backlog != Backlog::Work && !lacking.postponed.contains(&reading.store.path));
        for Reading { store, mark, is_damaged, .. } in &readings {
            if *is_damaged || lacking.damaged.contains(&store.path) {
                self.store.add_notice(&format!(
                    "some of what an earlier release saved is damaged. The rest is in the history, and the original stays in {}",
                    store.path.show()
                ))?;
            } else {
                // One that cannot be removed only takes room, and `doctor` shows it.
                let _ = store.remove();
            }
            marks.insert(mark.clone());
        }
        self.store.set_fact(Fact::Migrated, &marks)?;
        self.commit()
    }
}
