//! The work trees that a store covers. A linked worktree is known by its folder's identity, and followed when it moves.

use std::collections::BTreeMap;

use anyhow::Result;

use super::index::AT_OR_BELOW;
use super::journal::{Cause, Event, milliseconds};
use super::place::Key;
use super::store::{Fact, Store};
use crate::host::{Host, ProjectId, Stamp, TICK};
use crate::model::path::RealPath;

/// The identity of each root.
pub struct Trees(BTreeMap<Key, String>);

impl Trees {
    pub fn read(store: &Store) -> Result<Trees> {
        store.fact(Fact::Trees).map(Trees)
    }

    pub fn write(&self, store: &Store) -> Result<()> {
        store.set_fact(Fact::Trees, &self.0)
    }

    pub fn roots(&self, store: &Store) -> Vec<RealPath> {
        self.0.keys().map(|root| store.place.real(root)).collect()
    }

    pub fn has(&self, root: &Key) -> bool {
        self.0.contains_key(root)
    }

    pub fn add(&mut self, store: &Store, root: &RealPath) {
        self.0.insert(store.place.key(root), ProjectId::of(root).as_str().to_owned());
    }

    pub fn remove(&mut self, root: &Key) {
        self.0.remove(root);
    }

    /// The root of the innermost one that holds a path.
    pub fn holding(&self, path: &Key) -> Option<&Key> {
        self.0.keys().filter(|root| path.is_within(root)).max_by_key(|root| root.0.len())
    }

    /// The roots at which there is nothing any more.
    pub fn gone(&self, store: &Store) -> Vec<RealPath> {
        self.roots(store).into_iter().filter(|root| matches!(Stamp::of(root), Ok(None))).collect()
    }

    /// The old and the new root of each that is now elsewhere.
    pub fn moves(&self, host: &Host, store: &Store) -> Vec<(Key, Key)> {
        let is_gone = |root: &Key| matches!(Stamp::of(&store.place.real(root)), Ok(None));
        let moved = self.0.iter().filter(|(root, _)| is_gone(root)).filter_map(|(root, id)| {
            let now = host.projects().into_iter().find(|now| ProjectId::of(now).as_str() == id)?;
            Some((root.clone(), store.place.key(&now)))
        });
        moved.filter(|(_, now)| !self.has(now)).collect()
    }

    /// The linked worktrees in whose place another has been made, and a free name beside each for its history.
    pub fn replaced(&self, host: &Host, store: &Store) -> Result<Vec<(Key, Key)>> {
        let is_known =
            |root: &RealPath| self.0.get(&store.place.key(root)).is_some_and(|id| id == ProjectId::of(root).as_str());
        let mut replaced = Vec::new();
        for root in host.projects().into_iter().filter(|root| *root != store.place.main && !is_known(root)) {
            let (key, events) = (store.place.key(&root), store.events()?);
            let Some(born) = ProjectId::birth_of(&root).map(milliseconds) else { continue };
            let last_there = events.values().rfind(|event| event.cause == Cause::Call && event.home == key);
            let has_made_it = |event: &Event| {
                event.is_restore()
                    && event.time <= born + TICK.as_millis() as u64
                    && event.end.is_none_or(|end| born <= milliseconds(end.time))
            };
            // If the whole project has come back from a backup, it is the same worktree.
            let main_born = ProjectId::birth_of(&store.place.main).map_or(0, milliseconds);
            if let Some(last) =
                last_there.filter(|last| (main_born..born).contains(&last.time) && !events.values().any(has_made_it))
            {
                replaced.push((key.clone(), Key(format!("{}.removed-{}", key.0, last.id))));
            }
        }
        Ok(replaced)
    }

    /// Has all that is known of a tree speak of its new root.
    pub fn follow(&mut self, store: &Store, old: &Key, new: &Key) -> Result<()> {
        for table in ["folders", "changes"] {
            let statement =
                format!("UPDATE OR REPLACE {table} SET path = ?2 || substr(path, length(?1) + 1) WHERE {AT_OR_BELOW}");
            store.run(&statement, (old, new))?;
        }
        store.move_events(old, new)?;
        if let Some(id) = self.0.remove(old) {
            self.0.insert(new.clone(), id);
        }
        Ok(())
    }
}
