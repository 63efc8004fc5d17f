//! Notes that wait beside the database until somebody opens it.
//!
//! Opening SQLite and committing would cost more than all the rest of a call that edits one file. So such a call only adds
//! the file's bytes to the end of the inbox, before and after. Notes are written and read under the store's lock.

use std::fs;
use std::io::{self, Read, Write};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::calls::Reach;
use super::journal::{End, Event};
use super::place::{Key, Lock, Place};
use super::store::{Fact, Store};
use super::{database, faults};
use crate::host::Stamp;
use crate::host::platform::{self, Purpose};
use crate::model::path::{Kind, RealPath};
use crate::model::stored::Stored;
use crate::state::frame;

pub const FILE: &str = "inbox";
/// Bytes of files in one note.
const NOTE_BYTES: u64 = 256 << 10;
/// Past this many bytes, the next call empties the inbox.
const FULL_BYTES: u64 = 2 << 20;

#[derive(Serialize, Deserialize)]
pub enum Note {
    Begin {
        key: String,
        event: Box<Event>,
        reach: Reach,
        sightings: Vec<Sighting>,
    },
    /// The call has been refused after all.
    Cancel {
        key: String,
    },
    End {
        key: String,
        end: End,
    },
    /// The call has changed nothing but these.
    Settle {
        key: String,
        sightings: Vec<Sighting>,
    },
}

/// What was at a path.
#[derive(Serialize, Deserialize)]
pub struct Sighting {
    pub path: Key,
    /// `None` if nothing was.
    pub file: Option<(Stamp, Vec<u8>)>,
    pub time: platform::Time,
}

/// How much of the inbox the database has, should a process be killed before it has emptied the file.
#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Taken {
    bytes: usize,
    checksum: u32,
}

impl Sighting {
    /// `None` unless each path has a small plain file, or nothing.
    pub fn of_all(place: &Place, paths: &[RealPath]) -> Option<Vec<Sighting>> {
        let mut room = NOTE_BYTES;
        let sighting = |real: &RealPath| {
            let file = match Stamp::of(real).ok()? {
                Some(stamp) => {
                    room = room.checked_sub(stamp.size).filter(|_| stamp.kind() == Kind::File)?;
                    let mut bytes = Vec::with_capacity(stamp.size as usize);
                    let file = platform::open_directly(&real.to_os(), Purpose::Read).ok()?;
                    file.take(stamp.size).read_to_end(&mut bytes).ok()?;
                    let is_plain = !bytes.starts_with(database::HEADER) && !real.has_components(".git");
                    Some(is_plain.then_some((stamp, bytes))?)
                }
                // A wildcard stays as written if its folder cannot be listed.
                None if real.name().contains(['*', '?']) => return None,
                None => None,
            };
            Some(Sighting { path: place.key(real), file, time: Stamp::now() })
        };
        paths.iter().map(sighting).collect()
    }
}

impl Lock {
    pub fn post(&self, notes: &[Note]) -> Result<()> {
        faults::point()?;
        let frames: Vec<u8> = notes.iter().flat_map(|note| frame::encode(Stored::History, note)).collect();
        let write = || {
            let mut file = platform::open_directly(&self.place.file(FILE), Purpose::Append)?;
            let length = file.metadata()?.len();
            file.write_all(&frames).inspect_err(|_| _ = file.set_len(length))
        };
        write().with_context(|| self.place.cannot("write"))
    }

    pub fn is_inbox_full(&self) -> bool {
        fs::metadata(self.place.file(FILE)).is_ok_and(|found| found.len() > FULL_BYTES)
    }

    /// The notes that the database lacks, oldest first. They count as taken once it is committed.
    pub fn take_notes(&self, store: &Store) -> Result<Vec<Note>> {
        let bytes = match fs::read(self.place.file(FILE)) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Vec::new(),
            bytes => bytes.with_context(|| self.place.cannot("read"))?,
        };
        let of = |bytes: &[u8]| Taken { bytes: bytes.len(), checksum: crc32fast::hash(bytes) };
        let taken: Taken = store.fact(Fact::Inbox)?;
        let mut rest = match bytes.split_at_checked(taken.bytes) {
            Some((start, rest)) if of(start) == taken => rest,
            _ => &bytes[..],
        };
        if !rest.is_empty() {
            store.set_fact(Fact::Inbox, &of(&bytes))?;
        }
        let mut notes = Vec::new();
        while !rest.is_empty() {
            rest = match frame::decode(Stored::History, rest) {
                Ok((note, after)) => {
                    notes.push(note);
                    after
                }
                Err(_) => {
                    store.add_notice(
                        "a record was cut short or is damaged, so an edit may be missing from the history",
                    )?;
                    frame::skip_damage(rest)
                }
            };
        }
        Ok(notes)
    }

    /// Once the notes have been committed. Should this fail, they are passed over next time.
    pub fn empty_inbox(&self) {
        let _ = fs::remove_file(self.place.file(FILE));
    }
}
