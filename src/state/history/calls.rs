//! The calls that a change may yet be put down to.

use serde::{Deserialize, Serialize};

use super::blame::{Accused, Blame, Evidence, LONGEST_CALL_MILLISECONDS, Suspect};
use super::journal::{EventNumber, milliseconds};
use super::place::Key;
use super::version::SessionTag;
use crate::host::Stamp;
use crate::host::platform::Time;

/// Past this many, those that have ended go, and then the oldest.
const MOST_OPEN: usize = 64;
/// Some disks round a file's times down by so much.
const COARSEST_TICK_MILLISECONDS: u64 = 2000;

#[derive(Clone, Serialize, Deserialize)]
pub struct OpenCall {
    pub event: EventNumber,
    /// What the client's event after it will have too.
    pub key: String,
    pub session: String,
    /// Milliseconds since 1970.
    pub began: u64,
    pub reach: Reach,
    pub stage: Stage,
    /// It has ended, and has left a program running.
    pub goes_on: bool,
    /// This process knows that it has changed nothing so far.
    #[serde(skip)]
    pub is_about_to_start: bool,
}

/// What a call might change.
#[derive(Clone, Serialize, Deserialize)]
pub struct Reach {
    /// The root of the work tree in which it began.
    pub home: Key,
    /// The work trees in which it might change anything.
    pub trees: Vec<Key>,
    /// The paths that it is seen to change, each with all that is below it.
    pub paths: Vec<Key>,
    /// Those of them that it is seen to delete.
    pub deleted: Vec<Key>,
    /// It is the first of a `drystone run`, and lasts as long as that.
    pub is_outer: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Stage {
    Running,
    /// Nobody has looked at what it changed yet.
    Ended(Time),
    /// It is kept only because it goes on in the background, or something that it was to delete is still there.
    Settled,
}

/// A change that has just been noticed.
pub struct Noticed<'a> {
    pub path: &'a Key,
    /// The root of the innermost work tree that holds it.
    pub tree: Option<&'a Key>,
    pub at: Time,
    pub is_deletion: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub struct OpenCalls(pub Vec<OpenCall>);

impl OpenCalls {
    pub fn begin(&mut self, call: OpenCall) {
        self.0.retain(|open| open.key != call.key);
        if self.0.len() == MOST_OPEN {
            let settled = self.0.iter().position(|open| open.stage == Stage::Settled);
            let inner = || self.0.iter().position(|open| !open.reach.is_outer);
            self.0.remove(settled.or_else(inner).unwrap_or(0));
        }
        self.0.push(call);
    }

    pub fn with_key(&mut self, key: &str) -> Option<&mut OpenCall> {
        self.0.iter_mut().find(|call| call.key == key)
    }

    pub fn ended(&self) -> impl Iterator<Item = &OpenCall> {
        self.0.iter().filter(|call| matches!(call.stage, Stage::Ended(_)))
    }

    /// Notes that all that a call has changed has been looked at. `remains` are the paths that it was to delete and has not.
    pub fn settle(&mut self, key: &str, remains: impl Fn(&Key) -> bool) {
        if let Some(call) = self.with_key(key) {
            call.stage = Stage::Settled;
            call.reach.deleted.retain(remains);
        }
        self.0.retain(|call| call.stage != Stage::Settled || call.goes_on || !call.reach.deleted.is_empty());
    }

    /// `ending` are the keys of the calls that have ended only this moment, so that no clock need be asked.
    pub fn suspects(&self, change: &Noticed<'_>, ending: &[String]) -> Vec<Suspect> {
        let evidence = |call: &OpenCall| match call.stage {
            _ if call.is_about_to_start => None,
            _ if call.goes_on => call.reach.evidence(change),
            // The clock has gone back, and so cannot say whether the call had ended by then.
            Stage::Ended(end) if !ending.contains(&call.key) && call.has_seen_a_setback(end, change.at) => {
                call.reach.evidence(change).map(|_| Evidence::Lingers)
            }
            Stage::Ended(end) if change.at > end && !ending.contains(&call.key) => {
                // A folder's time says only that the deletion was no later.
                call.reach.evidence(change).filter(|_| change.is_deletion).map(|_| Evidence::Lingers)
            }
            Stage::Running | Stage::Ended(_) => call.reach.evidence(change),
            Stage::Settled => {
                let was_to_go = call.reach.deleted.iter().any(|deleted| change.path.is_within(deleted));
                (change.is_deletion && was_to_go).then_some(Evidence::Lingers)
            }
        };
        self.0.iter().filter_map(|call| Some(Suspect { event: call.event, evidence: evidence(call)? })).collect()
    }

    /// The session that has surely made a change, as far as that can be said by now.
    pub fn maker(&self, suspects: &[Suspect], at: Time) -> Option<SessionTag> {
        let call_of = |event: EventNumber| self.0.iter().find(|call| call.event == event);
        let accused = Vec::from_iter(suspects.iter().filter_map(|suspect| {
            let call = call_of(suspect.event)?;
            let has_run = match call.stage {
                Stage::Running => call.reach.is_outer,
                Stage::Ended(end) => !call.goes_on || at <= end,
                Stage::Settled => !call.goes_on,
            };
            let is_in_time = milliseconds(at) < call.began + LONGEST_CALL_MILLISECONDS;
            (has_run || is_in_time).then_some(Accused { suspect: *suspect, session: &call.session, has_run })
        }));
        match Blame::among(&accused) {
            Blame::Sure(events) => Some(SessionTag::of(&call_of(*events.first()?)?.session)),
            Blame::Nobody | Blame::Doubtful(_) => None,
        }
    }
}

impl OpenCall {
    /// Whether a change that was noticed after it began seems older than it, or its end seems still to come.
    fn has_seen_a_setback(&self, end: Time, change: Time) -> bool {
        milliseconds(change) + COARSEST_TICK_MILLISECONDS < self.began || Stamp::now() < end
    }
}

impl Reach {
    fn evidence(&self, change: &Noticed<'_>) -> Option<Evidence> {
        let path = change.path;
        if self.paths.contains(path) {
            Some(Evidence::NamesExactly)
        } else if self.paths.iter().any(|named| path.is_within(named)) {
            Some(Evidence::Names)
        } else if !self.trees.iter().any(|tree| path.is_within(tree)) {
            None
        } else if change.tree != Some(&self.home) {
            Some(Evidence::Visits)
        } else if self.is_outer {
            Some(Evidence::Surrounds)
        } else {
            Some(Evidence::WorksHere)
        }
    }
}
