//! The checkpoint before a call.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use super::budget::Budget;
use super::calls::Reach;
use super::checkpointer::{Checkpointer, Look};
use super::footprint::Footprint;
use super::inbox::{Note, Sighting};
use super::index::Index;
use super::journal::{Cause, End, Event};
use super::ownership::Ownership;
use super::place::{Claim, LOCK_PATIENCE, Lock, Place};
use super::save::{Backlog, Need};
use super::seen::AtRisk;
use super::settings::Settings;
use super::store::Store;
use super::ticket::Ticket;
use super::version::{Content, Omission};
use crate::analysis::shell::count_commands;
use crate::host::Host;
use crate::model::call::{Act, Call, CallId};
use crate::model::effect::{Effect, Step};
use crate::model::hazard::LostWork;
use crate::model::path::{self, RealPath};
use crate::model::rule::Rule;
use crate::model::{limits, text};
use crate::policy::Policy;
use crate::secrets::redact::Redactor;
use crate::state::{self, log};

const COMMAND_BYTES: usize = 2000;
/// Clients wait 30 seconds for the hook. No file is read after this long, or so long after the lock has been had.
const PATIENCE: Duration = Duration::from_secs(16);
const LEAST_PATIENCE: Duration = Duration::from_secs(4);
pub const NO_PROJECT: &str = "this session works in no project, so nothing is saved before its calls but the files \
    that they are seen to change. Start the agent in a project's folder";

/// A call that is about to run, and all that is known of it.
pub struct Upcoming<'a> {
    pub call: &'a Call,
    pub id: &'a CallId,
    pub agent: &'a str,
    pub steps: &'a [Step],
    pub footprint: Footprint,
    pub policy: &'a Policy<'a>,
    /// The known secrets that stand in the call.
    pub secrets: &'a [String],
    /// The machine with the call's own variables.
    pub seen: &'a Host,
    /// No event will tell of its end, as under `drystone run`. It lasts until its session's next call.
    pub ends_unseen: bool,
    /// It will be asked whose work the call would lose, or whether that is saved.
    pub is_weighed: bool,
}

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
            if might_destroy(host, upcoming) {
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
        let trees = trees_at_risk(host, upcoming);
        let first_trees = Vec::from_iter(trees.iter().filter(|root| !place.has_begun(&session, root)).cloned());
        // A tool that edits one file is spared even this.
        let is_command = upcoming.call.acts.iter().any(|act| matches!(act, Act::Shell(_) | Act::Exec(_)));
        let mut others = if is_command && (upcoming.ends_unseen || !footprint.is_open_ended) {
            Ticket::all(host)
        } else {
            Vec::new()
        };
        others.retain(|other| other.place == place);
        let is_outer = upcoming.ends_unseen && others.iter().all(|other| other.session != session);
        let ending = if upcoming.ends_unseen { end_earlier_calls(host, &lock, &session, &others)? } else { Vec::new() };

        // What has been written while another call runs is saved while there is the chance.
        let is_overlapped = others.iter().any(|other| other.footprint.is_open_ended && other.may_be_running());
        let walks_all = footprint.is_open_ended || is_overlapped;
        let mut look = Look {
            trees: if walks_all { trees.clone() } else { first_trees.clone() },
            is_thorough: !first_trees.is_empty(),
            is_forced: upcoming.is_weighed || !ending.is_empty(),
            ending,
            ..Look::default()
        };
        let is_plain = !look.is_forced && footprint.doomed.iter().all(|it| footprint.paths.contains(it));
        let sightings = if is_plain { Sighting::of_all(&place, &footprint.paths) } else { None };
        if sightings.is_none() {
            look.paths = footprint.paths.clone();
            look.doomed = footprint.doomed.iter().cloned().collect();
        }

        let mut ticket = Ticket {
            key: upcoming.id.key(upcoming.call),
            session: session.clone(),
            time: log::now(),
            place: place.clone(),
            home: host.project.clone(),
            footprint: footprint.clone(),
            trees: if footprint.is_open_ended { trees } else { Vec::new() },
            entries: 0,
            budget: upcoming.policy.undo_budget(),
            is_outer,
            is_asked_about: false,
            end: None,
        };
        if sightings.is_some() && look.trees.is_empty() && place.has_store() && !lock.is_inbox_full() {
            lock.post(&[begin(host, upcoming, &ticket, sightings)])?;
        } else {
            let settings =
                Settings::within(PATIENCE.saturating_sub(started.elapsed()).max(LEAST_PATIENCE), ticket.budget);
            let is_seen_whole = sightings.is_some();
            let is_first = look.is_thorough || !place.has_store();
            let old = if is_first { super::migrate::of_project(host, Claim::Session(&session)) } else { Vec::new() };
            let save = |checkpointer: &mut Checkpointer<'h>| {
                checkpointer.take_in_old_stores(&old)?;
                let outcome = checkpointer.look(&look)?;
                self.objection = if is_seen_whole { None } else { save_at_risk(checkpointer, upcoming)? };
                Ok(outcome)
            };
            let (mut checkpointer, outcome) = Checkpointer::run(host, lock, settings, save)?;
            ticket.entries = outcome.entries;
            checkpointer.lock.post(&[begin(host, upcoming, &ticket, sightings)])?;
            self.notices.extend(checkpointer.take_untold()?.iter().map(|notice| text::show(notice, 1000)));
            self.checkpointer = Some(checkpointer);
            self.ticket = Some(ticket.clone());
            ticket.write(host)?;
            match outcome.backlog {
                Backlog::Work => bail!("there was more to save than there was time for. The next call goes on with it"),
                Backlog::Committed => {
                    self.notices.push("some committed files are not copied yet, so only git has them".to_owned())
                }
                Backlog::Nothing => {}
            }
            first_trees.iter().try_for_each(|root| place.note_begun(&session, root))?;
        }
        if !host.has_project() && footprint.is_open_ended && !place.has_begun(&session, &host.project) {
            self.notices.push(NO_PROJECT.to_owned());
            place.note_begun(&session, &host.project)?;
        }
        if self.ticket.is_none() {
            ticket.write(host)?;
            self.ticket = Some(ticket);
        }
        Ok(())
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

fn begin(host: &Host, upcoming: &Upcoming<'_>, ticket: &Ticket, sightings: Option<Vec<Sighting>>) -> Note {
    let keys = |paths: &[RealPath]| Vec::from_iter(paths.iter().map(|path| ticket.place.key(path)));
    let home = ticket.place.key(&ticket.home);
    let event = Event::new(Cause::Call, &ticket.session, &describe(upcoming, host), home.clone());
    let Footprint { paths, deleted, .. } = &ticket.footprint;
    Note::Begin {
        key: ticket.key.clone(),
        event: Event { agent: upcoming.agent.to_owned(), ..event },
        reach: Reach {
            home,
            trees: keys(&ticket.trees),
            paths: keys(paths),
            deleted: keys(deleted),
            is_outer: ticket.is_outer,
        },
        sightings: sightings.unwrap_or_default(),
    }
}

/// Saves what the call is seen to destroy and the checkpoint has left out. Returns the objection, if that is too much.
fn save_at_risk(checkpointer: &mut Checkpointer<'_>, upcoming: &Upcoming<'_>) -> Result<Option<(Rule, String)>> {
    let Upcoming { steps, policy, seen, .. } = upcoming;
    let at_risk = AtRisk::find(steps, policy, seen, Some(&checkpointer.index))?;
    let allowance = Budget::new(checkpointer.host, &checkpointer.store.place, &checkpointer.settings).for_one_project();
    let mut entries = Vec::from_iter(at_risk.files.keys().cloned());
    if at_risk.is_too_many {
        let what = format!("destroy over {} files that are not saved", limits::SEEN_FILES);
        return Ok(Some((Rule::UndoTooLarge, what)));
    }
    let moved_in = AtRisk::moved_in(steps, policy, seen, &checkpointer.index);
    if at_risk.bytes() + moved_in.bytes() <= allowance {
        entries.extend(moved_in.files.into_keys());
    }
    if entries.is_empty() {
        return Ok(None);
    }
    let need = if at_risk.bytes() <= allowance { Need::AtRisk } else { Need::TooMuchAtRisk };
    checkpointer.look(&Look { entries, need, ..Look::default() })?;

    let mut unsaved = AtRisk::default();
    for (real, stamp) in at_risk.files {
        match checkpointer.index.version(&real)?.filter(|version| !version.is_folder()).and_then(|it| it.omission()) {
            Some(Omission::TooLarge) => _ = unsaved.files.insert(real, stamp),
            Some(Omission::Pending) => {
                bail!("there was no time to save {}. The next call goes on with it", real.show())
            }
            Some(_) => bail!("cannot read {}", real.show()),
            None => {}
        }
    }
    let unsaved = unsaved.without_committed(seen, steps);
    let names = text::some_of(unsaved.files.keys().map(|real| seen.short(real)));
    Ok(unsaved.has_content().then(|| (Rule::UndoTooLarge, format!("destroy what there is no room to save: {names}"))))
}

/// Whether a call that has no checkpoint of its own could destroy something that no earlier one has.
fn might_destroy(host: &Host, upcoming: &Upcoming<'_>) -> bool {
    let Upcoming { footprint, steps, policy, seen, .. } = upcoming;
    if footprint.is_open_ended && !footprint.only_frees_space && host.has_project() {
        return true;
    }
    let index = Store::open_to_read(&Place::of(host)).ok().flatten().map(|store| Index::new(store.into()));
    let at_risk =
        AtRisk::find(steps, policy, seen, index.as_ref()).or_else(|_| AtRisk::find(steps, policy, seen, None));
    at_risk.map_or(true, |at_risk| at_risk.has_content())
}

/// The project and those of its worktrees that the call might change.
fn trees_at_risk(host: &Host, upcoming: &Upcoming<'_>) -> Vec<RealPath> {
    if !host.has_project() {
        return Vec::new();
    }
    let footprint = &upcoming.footprint;
    let all = upcoming.policy.work_trees();
    let may_change = |root: &&RealPath| {
        // One worktree may lie inside another, and what is in the inner one is then not in the outer.
        let holds = |path: &RealPath| {
            all.iter().filter(|it| path.is_within(it)).max_by_key(|it| it.as_str().len()) == Some(root)
        };
        let names = |step: &Step| match &step.effect {
            Effect::File(file) => holds(&file.path.real),
            Effect::Run(command) => command.argv.iter().any(|word| path::name(word) == root.name()),
            _ => false,
        };
        let works_there = || {
            root.is_within(&host.project) || holds(&host.real(&upcoming.call.cwd)) || upcoming.steps.iter().any(names)
        };
        footprint.paths.iter().any(|path| holds(path) || root.is_within(path))
            || (footprint.is_open_ended && works_there())
    };
    all.iter().filter(may_change).filter(|root| host.kind(root).is_some()).cloned().collect()
}

/// The call, with no secret and no file's content.
fn describe(Upcoming { call, seen, secrets, .. }: &Upcoming<'_>, host: &Host) -> String {
    let mut redactor = Redactor::new(host, Some(seen), COMMAND_BYTES).knowing(secrets).keeping_commands(count_commands);
    let acts = call.acts.iter().map(state::recorded_act::without_contents);
    let parts: Vec<String> = acts.filter_map(|act| Some(redactor.act(&act)?.describe())).collect();
    if parts.is_empty() { redactor.text(&call.tool) } else { parts.join("; ") }
}
