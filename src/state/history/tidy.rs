//! What a store gives up, and in which order. The only copy of anything goes last, and never in silence.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs;

use anyhow::Result;

use super::blobs::{BlobId, FILES, Form};
use super::index::Listing;
use super::journal::Position;
use super::past::Past;
use super::place::Key;
use super::store::{Packed, SCRATCH, Store, unpack};
use super::ticket::Ticket;
use super::version::{Content, Omission};
use crate::host::{Host, Stamp, copy};
use crate::model::limits;
use crate::model::path::RealPath;
use crate::model::text;

/// What would be lost with a blob, from the least to the most. One that has several uses is worth as much as the best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Worth {
    /// Nothing refers to it.
    Nothing,
    /// A version between two edits of one session.
    Between,
    /// The file is still there, in a project in which no call is running. It is saved again before the next.
    CopyInIdleProject,
    /// A large version that is not of a recent session, or that the user has replaced.
    Earlier,
    /// A large version that a recent session has both made and destroyed.
    AgentsRecent,
    /// A large file that is still there. It is then left out.
    LargeCopy,
    /// Any other only copy.
    Precious,
    /// A small file that is still there, a clone that takes no room, or a whole file that has only just lost its original.
    Kept,
}

struct Piece {
    number: i64,
    form: Form,
    bytes: u64,
}

struct Holding {
    worth: Worth,
    size: u64,
    /// Of the last record that has it.
    position: Position,
    path: RealPath,
}

/// All that one store holds, and what each is worth.
pub struct Holdings<'a> {
    host: &'a Host,
    store: &'a Store,
    pieces: HashMap<BlobId, Piece>,
    blobs: HashMap<BlobId, Holding>,
    is_own: bool,
}

impl<'a> Holdings<'a> {
    /// `is_own` says that it is the store of the project at hand.
    pub fn read(host: &'a Host, store: &'a Store, is_own: bool) -> Result<Holdings<'a>> {
        let rows = store.all("SELECT hash, number, form, bytes FROM pieces", [], |row| {
            let form = Form::from_repr(row.get(2)?).unwrap_or(Form::Chunk);
            Ok((BlobId(row.get(0)?), Piece { number: row.get(1)?, form, bytes: row.get(3)? }))
        })?;
        let mut holdings = Holdings { host, store, pieces: rows.into_iter().collect(), blobs: HashMap::new(), is_own };
        holdings.add_past(&Past::read(store)?);
        holdings.add_present()?;
        Ok(holdings)
    }

    fn hold(&mut self, id: BlobId, holding: Holding) {
        if self.pieces.contains_key(&id) && self.blobs.get(&id).is_none_or(|known| known.worth <= holding.worth) {
            self.blobs.insert(id, holding);
        }
    }

    fn add_past(&mut self, past: &Past) {
        let recent = past.start_of_recent_sessions();
        let mut made_by = HashMap::new();
        for change in &past.changes {
            let session = past.sure_session(&change.blame).filter(|_| !past.is_restore(&change.blame));
            let maker = made_by.insert(&change.path, session).flatten();
            let holding = |worth, size| Holding { worth, size, position: change.position, path: change.path.clone() };
            if let Some((id, after)) = change.after.as_ref().and_then(|after| Some((after.blob()?, after))) {
                self.hold(id, holding(Worth::Between, after.stamp.size));
            }
            let Some((id, before)) = change.before.as_ref().and_then(|it| Some((it.blob()?, it))) else { continue };
            let is_own_work = session.is_some() && session == maker;
            let is_replaced = change.after.as_ref().is_some_and(|after| !after.is_folder());
            let is_recent = change.position > recent && !(is_replaced && change.blame.events().is_empty());
            let worth = match (is_own_work, is_recent) {
                (true, _) if is_replaced && !change.is_discard() => Worth::Between,
                (false, true) if id.is_of_whole_file() => Worth::Kept,
                _ if before.stamp.size <= limits::SOURCE_FILE_BYTES => Worth::Precious,
                (_, false) => Worth::Earlier,
                (true, true) => Worth::AgentsRecent,
                (false, true) => Worth::Precious,
            };
            self.hold(id, holding(worth, before.stamp.size));
        }
        for git in &past.git {
            for id in git.change.loss.blobs() {
                self.hold(
                    id,
                    Holding { worth: Worth::Precious, size: 0, position: git.position, path: git.root.child(".git") },
                );
            }
        }
    }

    fn add_present(&mut self) -> Result<()> {
        let place = &self.store.place;
        let is_idle = !self.is_own
            && Ticket::all(self.host).iter().all(|it| it.place.folder != place.folder || !it.may_be_running());
        for (key, listing) in self.listings()? {
            for entry in &listing.entries {
                let Some(id) = entry.version.blob() else { continue };
                let (path, stamp) = (place.real(&key).child(&entry.name), entry.version.stamp);
                let is_large = stamp.size > limits::SOURCE_FILE_BYTES;
                let is_still_there = || Stamp::of(&path).ok().flatten() == Some(stamp);
                let worth = match (is_idle, is_large) {
                    _ if id.is_of_clone() && is_still_there() => Worth::Kept,
                    (false, false) => Worth::Kept,
                    (true, _) if is_still_there() => Worth::CopyInIdleProject,
                    (false, true) if is_still_there() => Worth::LargeCopy,
                    (true, true) if !place.has_its_project() => Worth::Earlier,
                    _ => Worth::Precious,
                };
                self.hold(id, Holding { worth, size: stamp.size, position: Position::MAX, path });
            }
        }
        Ok(())
    }

    fn listings(&self) -> Result<Vec<(Key, Listing)>> {
        self.store.all("SELECT path, listing FROM folders", [], |row| Ok((row.get(0)?, unpack(row, 1)?)))
    }

    fn parts(&self, piece: &Piece) -> Vec<i64> {
        // A list that is damaged holds on to nothing.
        let chunks = (piece.form == Form::List).then(|| self.store.chunks_in(piece.number).ok()).flatten();
        chunks.into_iter().flatten().chain([piece.number]).collect()
    }

    /// Removes what nothing refers to, and then blobs of this worth until so many bytes are free. It commits.
    pub fn give_up(mut self, worth: Worth, wanted: u64) -> Result<()> {
        let bytes: HashMap<i64, u64> = self.pieces.values().map(|piece| (piece.number, piece.bytes)).collect();
        let mut users: HashMap<i64, usize> = bytes.keys().map(|number| (*number, 0)).collect();
        for part in self.blobs.keys().flat_map(|id| self.parts(&self.pieces[id])) {
            users.entry(part).and_modify(|count| *count += 1);
        }
        let mut freed: u64 = users.iter().filter(|(_, count)| **count == 0).map(|(number, _)| bytes[number]).sum();
        let mut candidates = Vec::from_iter(self.blobs.iter().filter(|(_, it)| it.worth == worth).map(|(id, _)| *id));
        // Sizes count by their order of magnitude, so that of like files the oldest goes first.
        candidates.sort_by_key(|id| (Reverse(self.blobs[id].size.max(1).ilog2() / 2), self.blobs[id].position, *id));
        let mut dropped = HashMap::new();
        for id in candidates {
            if freed >= wanted {
                break;
            }
            for part in self.parts(&self.pieces[&id]) {
                let Some(count) = users.get_mut(&part) else { continue };
                *count -= 1;
                freed += if *count == 0 { bytes[&part] } else { 0 };
            }
            dropped.extend(self.blobs.remove_entry(&id));
        }
        for number in users.iter().filter(|(_, count)| **count == 0).map(|(number, _)| number) {
            self.store.run("DELETE FROM pieces WHERE number = ?", [number])?;
            self.store.run("DELETE FROM piece_data WHERE number = ?", [number])?;
        }
        self.store.run("DELETE FROM users_blobs WHERE hash NOT IN (SELECT hash FROM pieces)", [])?;
        self.forget_in_index(&dropped)?;
        if !dropped.is_empty() && worth > Worth::CopyInIdleProject {
            self.tell(worth, &dropped)?;
        }
        self.store.commit()?;
        self.remove_stray_files()
    }

    fn forget_in_index(&self, dropped: &HashMap<BlobId, Holding>) -> Result<()> {
        let why = if self.is_own { Omission::TooLarge } else { Omission::Pending };
        for (key, mut listing) in if dropped.is_empty() { Vec::new() } else { self.listings()? } {
            let mut has_changed = false;
            for entry in
                listing.entries.iter_mut().filter(|it| it.version.blob().is_some_and(|id| dropped.contains_key(&id)))
            {
                (entry.version.content, has_changed) = (Content::Unsaved(why), true);
            }
            if has_changed {
                self.store.run("UPDATE folders SET listing = ? WHERE path = ?", (Packed(listing), key))?;
            }
        }
        Ok(())
    }

    fn tell(&self, worth: Worth, dropped: &HashMap<BlobId, Holding>) -> Result<()> {
        let main = &self.store.place.main;
        let paths = BTreeSet::from_iter(dropped.values().map(|it| it.path.within(main).unwrap_or(it.path.as_str())));
        let what = if worth == Worth::LargeCopy { "are no longer saved" } else { "have lost a saved version" };
        let notice = format!("the history is full (undo.budget), so these files {what}: {}", text::some_of(paths));
        self.store.add_notice(&notice)
    }

    /// Removes the whole files that are no longer held, and what a killed process has left.
    fn remove_stray_files(&self) -> Result<()> {
        let place = &self.store.place;
        let whole = || self.blobs.iter().filter(|(id, _)| id.is_of_whole_file());
        let held: HashSet<String> = whole().map(|(id, _)| id.file_name()).collect();
        for name in copy::names_in(&place.file(FILES)).unwrap_or_default() {
            if !name.to_str().is_some_and(|name| held.contains(name)) {
                fs::remove_file(place.file(FILES).join(name))?;
            }
        }
        for name in copy::names_in(&place.folder.to_os())? {
            if name.to_str().is_some_and(|name| name.starts_with(SCRATCH)) {
                copy::remove(&place.folder.to_os().join(name))?;
            }
        }
        let counted = whole().filter(|(_, holding)| holding.worth != Worth::Kept).map(|(id, _)| self.pieces[id].bytes);
        place.update_about(|about| about.file_bytes = counted.sum())
    }
}
