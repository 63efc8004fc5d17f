//! Noting what a call has changed, once it has ended.

use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;

use super::checkpointer::{Checkpointer, Look};
use super::footprint::Footprint;
use super::inbox::{Note, Sighting};
use super::journal::End;
use super::place::{LOCK_PATIENCE, Place};
use super::record::Changed;
use super::save::Backlog;
use super::settings::Settings;
use super::store::Store;
use super::ticket::Ticket;
use crate::host::{Host, ProjectId, Stamp};

/// In a tree with more entries, the look after a call takes longer than a result should wait.
const ENTRIES_WAITED_FOR: usize = 10_000;
const LOCK_PATIENCE_OF_A_RESULT: Duration = Duration::from_millis(300);
const PATIENCE_OF_A_RESULT: Duration = Duration::from_secs(2);
/// The next call may be waiting for the lock meanwhile.
const PATIENCE_ALONE: Duration = Duration::from_secs(12);

/// The calls that have ended, and that have had a checkpoint. For one that only read, there is nothing to do.
#[derive(Default)]
pub struct EndedCall {
    /// What the last of them might have changed.
    pub footprint: Footprint,
    tickets: Vec<Ticket>,
}

/// Who is waiting for the changes to be noted.
#[derive(Clone, Copy, PartialEq)]
pub enum Waiting {
    /// A client, for the call's result. What would take long is left for later.
    Client,
    Nobody,
}

#[derive(Default)]
pub struct Noted {
    /// What has changed, and the store that has the earlier versions. A call that edits a few files tells of none.
    pub changes: Option<(Vec<Changed>, Rc<Store>)>,
    /// Another process should go on, with [`Waiting::Nobody`]. If none does, the next checkpoint finds the same changes.
    pub is_unfinished: bool,
}

impl EndedCall {
    /// This waits for no lock.
    pub fn with_key(host: &Host, key: &str) -> EndedCall {
        EndedCall::of(host, || Vec::from_iter(Ticket::with_key(host, key)))
    }

    /// One whose hook has left the rest to another process.
    pub fn left_unfinished(host: &Host, key: &str) -> EndedCall {
        EndedCall::of(host, || Vec::from_iter(Ticket::with_key(host, key).filter(|ticket| ticket.end.is_some())))
    }

    /// All the calls of a session that is over.
    pub fn of_session(host: &Host, session: &str) -> EndedCall {
        EndedCall::of(host, || Ticket::all(host).into_iter().filter(|ticket| ticket.session == session).collect())
    }

    fn of(host: &Host, find: impl FnOnce() -> Vec<Ticket>) -> EndedCall {
        let tickets = if super::is_possible(host) { find() } else { Vec::new() };
        let mut footprint = tickets.last().map(|ticket| ticket.footprint.clone()).unwrap_or_default();
        footprint.is_open_ended |= tickets.iter().any(|ticket| ticket.footprint.is_open_ended);
        EndedCall { footprint, tickets }
    }

    /// When the first of them began, in milliseconds since 1970.
    pub fn began(&self) -> Option<u64> {
        self.tickets.first().map(|ticket| ticket.time)
    }

    /// `end` is when the event after the call came.
    pub fn note_changes(self, host: &Host, end: End, waiting: Waiting) -> Noted {
        let mut noted = Noted::default();
        for ticket in self.tickets {
            if end.goes_on && ticket.footprint.runs_git {
                let _ = ticket.of_its_job().write(host);
            }
            // Whatever goes wrong, the next checkpoint finds the same changes.
            noted = note(host, &ticket, end, waiting).unwrap_or(Noted { changes: None, is_unfinished: true });
            if noted.is_unfinished && waiting == Waiting::Client {
                let _ = Ticket { end: Some(end), ..ticket }.write(host);
            } else {
                ticket.remove(host);
            }
        }
        noted
    }
}

fn note(host: &Host, ticket: &Ticket, end: End, waiting: Waiting) -> Result<Noted> {
    let (lock_patience, patience) = match waiting {
        Waiting::Client => (LOCK_PATIENCE_OF_A_RESULT, PATIENCE_OF_A_RESULT),
        Waiting::Nobody => (LOCK_PATIENCE, PATIENCE_ALONE),
    };
    if !ticket.place.has_store() {
        return Ok(Noted::default());
    }
    let place = follow_rename(host, &ticket.place);
    let lock = place.lock(lock_patience)?;
    let key = || ticket.key.clone();
    let ending = Note::End { key: key(), end: ticket.end.unwrap_or(end) };
    let paths = Vec::from_iter(ticket.footprint.paths.iter().map(|path| place.real(&ticket.place.key(path))));
    // A process that has had to wait cannot say that all that it sees is the call's doing.
    let is_prompt = ticket.end.is_none();
    let sightings = if is_prompt { Sighting::of_all(&place, &paths) } else { None };
    if ticket.trees.is_empty()
        && let Some(sightings) = sightings
    {
        lock.post(&[ending, Note::Settle { key: key(), sightings }])?;
        return Ok(Noted::default());
    }
    lock.post(&[ending])?;
    if waiting == Waiting::Client && ticket.entries > ENTRIES_WAITED_FOR && place.has_its_project() {
        return Ok(Noted { changes: None, is_unfinished: true });
    }

    host.forget();
    let look = Look {
        trees: ticket.trees.iter().map(|root| place.real(&ticket.place.key(root))).collect(),
        paths,
        ending: Vec::from_iter(is_prompt.then(key)),
        ..Look::default()
    };
    let settings = Settings::within(patience, ticket.budget);
    let (checkpointer, outcome) = Checkpointer::run(host, lock, settings, |checkpointer| checkpointer.look(&look))?;
    // A look that has found nothing has not read the inbox, and so has not settled the call.
    checkpointer.lock.post(&[Note::Settle { key: key(), sightings: Vec::new() }])?;
    let is_unfinished = outcome.backlog != Backlog::Nothing;
    if place.has_its_project() {
        return Ok(Noted { changes: Some((outcome.changed, checkpointer.store)), is_unfinished });
    }
    // The call has removed the whole project, or put another folder in its place.
    drop(checkpointer);
    match Stamp::of(&place.main)? {
        Some(_) => place.follow_replacement(),
        None => place.update_about(|about| about.is_destroyed = true)?,
    }
    Ok(Noted::default())
}

/// The project may have been renamed while the call ran.
fn follow_rename(host: &Host, place: &Place) -> Place {
    if place.has_its_project() {
        return place.clone();
    }
    let parent = place.main.parent();
    let beside = host.entries(&parent).map(|(name, _)| parent.child(&name));
    let main =
        beside.chain([host.project.clone()]).find(|folder| ProjectId::of(folder).as_str() == place.folder.name());
    Place { main: main.unwrap_or_else(|| place.main.clone()), ..place.clone() }
}
