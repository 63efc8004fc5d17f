//! Letting old sessions go.

use std::collections::{BTreeMap, HashMap};
use std::fs;

use anyhow::Result;

use super::journal::{Event, Position};
use super::past::Past;
use super::place::{Key, SESSIONS};
use super::store::{Store, unpack};
use super::trees::Trees;
use crate::host::{Host, copy};
use crate::model::path::RealPath;
use crate::model::stored::Stored;
use crate::state::{self, log};

/// Removes the records that are older than they are kept, but none of a recent session. Returns whether any has gone.
pub fn expire(host: &Host, store: &Store) -> Result<bool> {
    state::remove_expired(host, Stored::Running);
    let cutoff = log::now().saturating_sub(Stored::History.lifetime().as_millis() as u64);
    let oldest = store.one("SELECT event FROM events ORDER BY number", [], |row| unpack::<Event>(row, 0))?;
    if oldest.is_none_or(|event| event.time >= cutoff) {
        return Ok(false);
    }
    let past = Past::read(store)?;
    let recent = past.start_of_recent_sessions();
    // A session goes whole or not at all, so that it is never taken back in part.
    let mut last_of = BTreeMap::new();
    for event in past.events.values().filter(|event| !event.session.is_empty()) {
        last_of.insert(&event.session, event);
    }
    let is_old = |event: &Event| {
        let last = last_of.get(&event.session).copied().unwrap_or(event);
        last.time < cutoff && last.position < recent
    };
    let Some((first_kept, event)) = past.events.iter().find(|(_, event)| !is_old(event)) else { return Ok(false) };
    if past.events.keys().next() == Some(first_kept) {
        return Ok(false);
    }
    store.run("DELETE FROM events WHERE number < ?", [first_kept])?;
    store.run("DELETE FROM changes WHERE number <= ?", [event.position])?;
    store.run("DELETE FROM notices WHERE is_told AND time < ?", [cutoff])?;
    forget_outside(store, &past, event.position)?;
    for name in copy::names_in(&store.place.file(SESSIONS)).unwrap_or_default() {
        if state::has_expired(Stored::History, &store.place.file(SESSIONS).join(&name)) {
            fs::remove_file(store.place.file(SESSIONS).join(name))?;
        }
    }
    store.commit()?;
    Ok(true)
}

/// Stops watching the folders outside the project whose last change is no later than `position`.
fn forget_outside(store: &Store, past: &Past, position: Position) -> Result<()> {
    let trees = Trees::read(store)?;
    let last_changes: HashMap<RealPath, Position> =
        past.changes.iter().map(|it| (it.path.parent(), it.position)).collect();
    let folders: Vec<Key> = store.all("SELECT path FROM folders", [], |row| row.get(0))?;
    for folder in folders.iter().filter(|folder| trees.holding(folder).is_none()) {
        if last_changes.get(&store.place.real(folder)).is_some_and(|last| *last <= position) {
            store.run("DELETE FROM folders WHERE path = ?", [folder])?;
        }
    }
    Ok(())
}
