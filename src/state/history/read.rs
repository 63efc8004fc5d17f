//! A project's history, as people ask about it.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use anyhow::Result;

use super::checkpointer::{Checkpointer, Look};
use super::index::Index;
use super::journal::Event;
use super::merge;
use super::notices::Notice;
use super::past::{Change, Past};
use super::place::{Claim, LOCK_PATIENCE, Place};
use super::settings::Settings;
use super::store::Store;
use super::trees::Trees;
use super::version::{Omission, Version};
use crate::host::Host;
use crate::model::path::RealPath;
use crate::model::stored::Stored;

#[derive(Default)]
pub struct History {
    pub past: Past,
    /// The files and folders that may hold work and are not saved.
    pub left_out: BTreeMap<RealPath, Omission>,
    pub notices: Vec<Notice>,
    /// Why what has changed since the last checkpoint could not be added.
    pub failure: Option<anyhow::Error>,
    /// `None` if nothing has been saved here.
    pub store: Option<Rc<Store>>,
}

/// Whether anything has been saved for the project.
pub fn exists(host: &Host) -> bool {
    Place::of(host).exists()
}

impl History {
    /// Takes a checkpoint first, since the last changes may not have been noted yet. It holds no lock afterwards.
    pub fn read(host: &Host, settings: Settings<'_>) -> Result<History> {
        crate::state::ensure_readable(host, Stored::History)?;
        // On a full disk, what was saved before can still be listed.
        let failure = catch_up(host, settings).err();
        let Some(store) = Store::open_to_read(&Place::of(host))?.map(Rc::new) else {
            return Ok(History { failure, ..History::default() });
        };
        let index = Index::new(store.clone());
        let mut history =
            History { past: Past::read(&store)?, notices: store.notices()?, failure, ..History::default() };
        history.past.complete_from(&index)?;
        for root in Trees::read(&store)?.roots(&store) {
            history.left_out.extend(super::links::left_out(host, &index, &root)?);
        }
        history.store = Some(store);
        Ok(history)
    }

    /// Whether a later version has again all that a change took out of a file, beside whatever else has changed.
    pub fn is_undone_in(&self, change: &Change, later: &Version) -> bool {
        let text = |version: Option<&Version>| {
            self.store.as_ref()?.read(version.filter(|it| it.stamp.size <= merge::MOST_BYTES)?).ok()
        };
        let texts = [change.before.as_ref(), change.after.as_ref(), Some(later)].map(text);
        let [Some(before), Some(after), Some(later)] = texts else { return false };
        merge::take_back(&before, &after, &later) == Some(later)
    }

    /// The root of the work tree in which an event began.
    pub fn home_of(&self, event: &Event) -> Option<RealPath> {
        self.store.as_ref().map(|store| store.place.real(&event.home))
    }
}

/// The sessions that have a checkpoint here. This takes none.
pub fn known_sessions(host: &Host) -> Result<BTreeSet<String>> {
    let Some(store) = Store::open_to_read(&Place::of(host))? else { return Ok(BTreeSet::new()) };
    Ok(store.events()?.into_values().map(|event| event.session).collect())
}

fn catch_up(host: &Host, settings: Settings<'_>) -> Result<()> {
    if host.is_in_sandbox() {
        return Ok(());
    }
    let place = Place::to_write(host, Claim::User)?;
    let old = super::migrate::of_project(host, Claim::User);
    if !place.has_store() && old.is_empty() {
        return Ok(());
    }
    let look = |checkpointer: &mut Checkpointer<'_>| {
        checkpointer.take_in_old_stores(&old)?;
        checkpointer.read_inbox()?;
        let (store, trees) = (&checkpointer.store, &checkpointer.trees);
        let mut outside = Vec::new();
        checkpointer.index.visit_all(|folder, listing| {
            if trees.holding(&store.place.key(folder)).is_none() {
                outside.extend(listing.entries.iter().map(|entry| folder.child(&entry.name)));
            }
        })?;
        let trees = trees.roots(store);
        checkpointer.look(&Look { trees, paths: outside, is_forced: true, ..Look::default() })
    };
    Checkpointer::run(host, place.lock(LOCK_PATIENCE)?, settings, look).map(drop)
}
