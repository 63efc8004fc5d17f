//! The checkpoint before a call.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use super::checkpointer::{Checkpointer, Look, Outcome};
use super::footprint::Footprint;
use super::inbox::{Note, Sighting};
use super::journal::End;
use super::ownership::Ownership;
use super::place::{Claim, LOCK_PATIENCE, Lock, Place};
use super::rescue;
use super::save::Backlog;
use super::settings::Settings;
use super::ticket::Ticket;
use super::upcoming::Upcoming;
use super::version::Content;
use crate::host::Host;
use crate::model::call::CallId;
use crate::model::hazard::LostWork;
use crate::model::path::RealPath;
use crate::model::rule::Rule;
use crate::model::text;
use crate::state::log;

/// Clients wait 30 seconds for the hook. No file is read after this long, or so long after the lock has been had.
const PATIENCE: Duration = Duration::from_secs(16);
const LEAST_PATIENCE: Duration = Duration::from_secs(4);
const ONLY_IN_GIT: &str = "some committed files are not copied yet, so only git has them";
pub const NO_PROJECT: &str = "this session works in no project, so nothing is saved before its calls but the files \
    that they are seen to change. Start the agent in a project's folder";

/// The checkpoint before one call. If it has opened the store, other calls wait until it is dropped.
#[derive(Default)]
pub struct Checkpoint<'h> {
    checkpointer: Option<Checkpointer<'h>>,
    ticket: Option<Ticket>,
    /// The rule that objects, and what the call would do, if it might destroy something that was not saved.
    pub objection: Option<(Rule, String)>,
    /// Why the work could not be saved, safe to print.
    pub failure: Option<String>,
    /// What else the user should hear, safe to print.
    pub notices: Vec<String>,
}

impl<'h> Checkpoint<'h> {
    /// Saves what the call might change, and notes that it has begun. For a call that only reads, this does nothing.
    pub fn before(host: &'h Host, upcoming: &Upcoming<'_>) -> Checkpoint<'h> {
        let mut checkpoint = Checkpoint::default();
        if !super::is_possible(host) || upcoming.footprint.is_empty() {
            return checkpoint;
        }
        if let Err(cause) = checkpoint.take(host, upcoming) {
            let cause = text::show(&format!("{cause:#}"), 500);
            checkpoint.checkpointer = None;
            if rescue::might_destroy(host, upcoming) {
                checkpoint.objection = Some((Rule::UndoFailed, format!("destroy files that were not saved ({cause})")));
            }
            checkpoint.failure = Some(cause);
        }
        checkpoint
    }

    fn take(&mut self, host: &'h Host, upcoming: &Upcoming<'_>) -> Result<()> {
        let started = Instant::now();
        let (footprint, session) = (&upcoming.footprint, upcoming.id.session_or_day(log::now()));
        let place = Place::to_write(host, Claim::Session(&session))?;
        let lock = place.lock(LOCK_PATIENCE)?;
        let others = upcoming.other_calls(host, &place);
        let trees = upcoming.trees_at_risk(host, &place, &session);
        let first_trees = Vec::from_iter(trees.iter().filter(|root| !place.has_begun(&session, root)).cloned());
        let ending = if upcoming.ends_unseen { end_earlier_calls(host, &lock, &session, &others)? } else { Vec::new() };

        let (look, sightings) = plan_look(upcoming, &place, &trees, &first_trees, &others, ending);

        let mut ticket = upcoming.ticket(host, &place, &session, trees, &others);
        let needs_no_store = sightings.is_some() && look.trees.is_empty() && place.has_store() && !lock.is_inbox_full();
        let mut backlog = Backlog::Nothing;
        if needs_no_store {
            lock.post(&[upcoming.begin(host, &ticket, sightings)])?;
        } else {
            let patience = PATIENCE.saturating_sub(started.elapsed()).max(LEAST_PATIENCE);
            let settings = Settings::within(patience, ticket.budget);
            let (mut checkpointer, outcome) = self.save(host, lock, settings, &look, upcoming, &session)?;
            (ticket.entries, backlog) = (outcome.entries, outcome.backlog);
            checkpointer.lock.post(&[upcoming.begin(host, &ticket, sightings)])?;
            self.notices.extend(checkpointer.take_untold()?.iter().map(|notice| text::show(notice, 1000)));
            self.checkpointer = Some(checkpointer);
        }
        self.ticket.insert(ticket).write(host)?;

        match backlog {
            Backlog::Work => bail!("there was more to save than there was time for. The next call goes on with it"),
            Backlog::Committed => self.notices.push(ONLY_IN_GIT.to_owned()),
            Backlog::Nothing => {}
        }
        if !host.has_project() && footprint.is_open_ended && !place.has_begun(&session, &host.project) {
            self.notices.push(NO_PROJECT.to_owned());
            place.note_begun(&session, &host.project)?;
        }
        first_trees.iter().try_for_each(|root| place.note_begun(&session, root))
    }

    fn save(
        &mut self,
        host: &'h Host,
        lock: Lock,
        settings: Settings<'h>,
        look: &Look,
        upcoming: &Upcoming<'_>,
        session: &str,
    ) -> Result<(Checkpointer<'h>, Outcome)> {
        let is_first = look.is_thorough || !lock.place.has_store();
        let old = if is_first { super::migrate::of_project(host, Claim::Session(session)) } else { Vec::new() };
        Checkpointer::run(host, lock, settings, |checkpointer| {
            checkpointer.take_in_old_stores(&old)?;
            let outcome = checkpointer.look(look)?;
            // Otherwise the call names nothing, or only files that go into the inbox whole.
            if !look.paths.is_empty() || !look.doomed.is_empty() || upcoming.is_weighed {
                self.objection = rescue::save_at_risk(checkpointer, upcoming)?;
            }
            // A call may remove any worktree unseen. They come last, with what room and time is left.
            let others = upcoming.policy.work_trees().iter().filter(|root| !look.trees.contains(root)).cloned();
            let others = Look { trees: others.filter(|root| host.kind(root).is_some()).collect(), ..Look::default() };
            if (look.is_thorough || upcoming.footprint.is_open_ended)
                && outcome.backlog == Backlog::Nothing
                && !others.trees.is_empty()
            {
                checkpointer.look(&others)?;
            }
            Ok(outcome)
        })
    }

    /// Whether the call is in the history, as one that only reads is not.
    pub fn is_taken(&self) -> bool {
        self.ticket.is_some()
    }

    /// Whether all that would be lost is this session's own work, and has been saved.
    pub fn is_agents_own(&self, lost: &LostWork, id: &CallId) -> bool {
        let (Some(checkpointer), Some(session)) = (&self.checkpointer, &id.session) else { return false };
        Ownership::new(checkpointer, session).covers(lost).unwrap_or(false)
    }

    /// Whether the file is a database that has just been saved whole.
    pub fn has_database(&self, real: &RealPath) -> bool {
        let version = self.checkpointer.as_ref().and_then(|checkpointer| checkpointer.index.version(real).ok()?);
        version.is_some_and(|version| matches!(version.content, Content::Database(_)))
    }

    /// Notes that the user is being asked, so that the call may not run. Should this fail, nothing is lost by it.
    pub fn doubt(self, host: &Host) {
        if let Some(ticket) = self.ticket {
            let _ = Ticket { is_asked_about: true, ..ticket }.write(host);
        }
    }

    /// Notes that the call will not run. Should this fail, it counts as one that has never ended.
    pub fn cancel(self, host: &Host) {
        let Some(ticket) = self.ticket else { return };
        ticket.remove(host);
        let lock = self.checkpointer.map_or_else(|| ticket.place.lock(LEAST_PATIENCE), |it| Ok(it.lock));
        let _ = lock.and_then(|lock| lock.post(&[Note::Cancel { key: ticket.key }]));
    }
}

/// Where the checkpoint has to look. If the call changes only a few small files, they are read here and need no look.
///
/// `trees` are the work trees that the call might change, and `first_trees` those that its session has not saved yet.
fn plan_look(
    upcoming: &Upcoming<'_>,
    place: &Place,
    trees: &[RealPath],
    first_trees: &[RealPath],
    others: &[Ticket],
    ending: Vec<String>,
) -> (Look, Option<Vec<Sighting>>) {
    let Footprint { paths, doomed, is_open_ended, .. } = &upcoming.footprint;
    // What has been written while another call runs is saved while there is the chance.
    let is_overlapped = others.iter().any(|other| other.footprint.is_open_ended && other.may_be_running());
    let look = Look {
        trees: if *is_open_ended || is_overlapped { trees } else { first_trees }.to_vec(),
        is_thorough: !first_trees.is_empty(),
        is_forced: upcoming.is_weighed || !ending.is_empty(),
        ending,
        ..Look::default()
    };
    let names_all_that_it_destroys = doomed.iter().all(|path| paths.contains(path));
    let sightings = if names_all_that_it_destroys && !look.is_forced { Sighting::of_all(place, paths) } else { None };
    match sightings {
        Some(_) => (look, sightings),
        None => (Look { paths: paths.clone(), doomed: doomed.iter().cloned().collect(), ..look }, None),
    }
}

/// Ends the session's calls whose end no event tells, but for the one that has started them all. Returns their keys.
fn end_earlier_calls(host: &Host, lock: &Lock, session: &str, open: &[Ticket]) -> Result<Vec<String>> {
    let mut keys = Vec::new();
    for ticket in open.iter().filter(|ticket| ticket.session == session && !ticket.is_outer) {
        let end = End::now();
        lock.post(&[Note::End { key: ticket.key.clone(), end }])?;
        ticket.remove(host);
        keys.push(ticket.key.clone());
    }
    Ok(keys)
}
