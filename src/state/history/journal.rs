//! What has changed, in the order in which it was noticed, and the events that may have changed it.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::blame::Suspect;
use super::git::GitChange;
use super::place::Key;
use super::store::{Packed, Store, unpack};
use super::version::Version;
use crate::host::Stamp;
use crate::host::platform::Time;
use crate::model::text;
use crate::state::log;

const ID_LENGTH: usize = 8;

/// An event's place in the order of events.
pub type EventNumber = i64;
/// A record's place in the order of records.
pub type Position = i64;

/// A call, a restore, or a look at the disk.
#[derive(Clone, Serialize, Deserialize)]
pub struct Event {
    /// What the user calls it.
    pub id: String,
    pub cause: Cause,
    /// For a restore, the session whose own work it took back. Empty if there is none.
    pub session: String,
    pub agent: String,
    /// The call, with no secret and no file's content.
    pub command: String,
    /// The root of the work tree in which it began.
    pub home: Key,
    /// Milliseconds since 1970.
    pub time: u64,
    /// Of the last record before it began.
    pub position: Position,
    /// `None` if it is running, was never let run, or was cut short.
    pub end: Option<End>,
    /// An earlier release has kept only some of what has changed since, so nothing can be rewound to here.
    pub is_before_gap: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct End {
    pub time: Time,
    pub has_failed: bool,
    /// For how many milliseconds it ran, if its client says. Before that, it may have waited for the user's yes.
    pub duration: Option<u64>,
    /// It has left a program running in the background.
    pub goes_on: bool,
}

impl End {
    /// Of something that has gone well, and has ended this moment.
    pub fn now() -> End {
        End { time: Stamp::now(), has_failed: false, duration: None, goes_on: false }
    }

    /// Whether the call was surely running at a time, in milliseconds, at which it was open.
    pub fn was_running_at(&self, time: u64) -> bool {
        if self.goes_on && time > milliseconds(self.time) {
            return false;
        }
        /// The hook hears of the end a little late, and a disk's clock may be coarse.
        const SLACK_MILLISECONDS: u64 = 3000;
        self.duration
            .is_none_or(|it| time.saturating_add(it).saturating_add(SLACK_MILLISECONDS) >= milliseconds(self.time))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Cause {
    Call,
    Undo,
    Rewind,
    /// A look at the disk. It stands for the changes that no call made: the user's, or a program's in the background.
    BetweenCalls,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    pub what: What,
    /// When, in milliseconds by the disk's clock.
    pub time: u64,
    /// The look that found it.
    pub look: EventNumber,
    pub suspects: Vec<Suspect>,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum What {
    Path {
        before: Option<Version>,
        after: Option<Version>,
        /// git went over to another commit, so what it replaced of the old one is not lost.
        is_switch: bool,
    },
    /// The record's path is the root of a repository.
    Git(GitChange),
}

impl Event {
    /// One with a new id, at this time.
    pub fn new(cause: Cause, session: &str, command: &str, home: Key) -> Event {
        let seed = format!("{:?} {} {command}", crate::state::since_epoch(), std::process::id());
        Event {
            id: text::digest(&seed)[..ID_LENGTH].to_owned(),
            cause,
            session: session.to_owned(),
            agent: String::new(),
            command: command.to_owned(),
            home,
            time: log::now(),
            position: 0,
            end: None,
            is_before_gap: false,
        }
    }

    pub fn is_restore(&self) -> bool {
        matches!(self.cause, Cause::Undo | Cause::Rewind)
    }
}

pub fn milliseconds((seconds, nanoseconds): Time) -> u64 {
    u64::try_from(seconds).unwrap_or(0) * 1000 + u64::from(nanoseconds) / 1_000_000
}

impl Store {
    /// It comes after every record so far.
    pub fn add_event(&self, event: Event) -> Result<EventNumber> {
        let position = self.one("SELECT seq FROM sqlite_sequence WHERE name = 'changes'", [], |row| row.get(0))?;
        self.run("INSERT INTO events (event) VALUES (?)", [Packed(Event { position: position.unwrap_or(0), ..event })])
    }

    pub fn end_event(&self, number: EventNumber, end: End) -> Result<()> {
        let found = self.one("SELECT event FROM events WHERE number = ?", [number], |row| unpack::<Event>(row, 0))?;
        found.map_or(Ok(()), |event| self.replace_event(number, Event { end: Some(end), ..event }))
    }

    /// Gives the events of a work tree that has moved their new home.
    pub fn move_events(&self, old: &Key, new: &Key) -> Result<()> {
        let mut moved = self.events()?.into_iter().filter(|(_, event)| event.home == *old);
        moved.try_for_each(|(number, event)| self.replace_event(number, Event { home: new.clone(), ..event }))
    }

    fn replace_event(&self, number: EventNumber, event: Event) -> Result<()> {
        self.run("UPDATE events SET event = ? WHERE number = ?", (Packed(event), number)).map(drop)
    }

    pub fn remove_event(&self, number: EventNumber) -> Result<()> {
        self.run("DELETE FROM events WHERE number = ?", [number]).map(drop)
    }

    pub fn add_record(&self, path: &Key, record: &Record) -> Result<Position> {
        self.run("INSERT INTO changes (path, change) VALUES (?, ?)", (path, Packed(record)))
    }

    pub fn events(&self) -> Result<BTreeMap<EventNumber, Event>> {
        let events = self.all("SELECT number, event FROM events", [], |row| Ok((row.get(0)?, unpack(row, 1)?)))?;
        Ok(events.into_iter().collect())
    }

    /// Oldest first.
    pub fn records(&self) -> Result<Vec<(Position, Key, Record)>> {
        let query = "SELECT number, path, change FROM changes ORDER BY number";
        self.all(query, [], |row| Ok((row.get(0)?, row.get(1)?, unpack(row, 2)?)))
    }
}
