//! Who made a change. This is only ever a label: what is kept does not rest on it.
//!
//! A change is stored with every call that was open and could have made it. Which of those really ran is known only
//! later, when they end or fail to, so the blame is worked out when the history is read.

use serde::{Deserialize, Serialize};

use super::journal::EventNumber;

/// Clients give up on a command after this long. A call that has never ended is not blamed for anything later.
pub const LONGEST_CALL_MILLISECONDS: u64 = 10 * 60 * 1000;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Suspect {
    pub event: EventNumber,
    pub evidence: Evidence,
}

/// Why a call could have changed a path, from the weakest reason to the strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Evidence {
    /// It had ended, but may have gone on in the background.
    Lingers,
    /// It might change anything, and works in another work tree.
    Visits,
    /// It is an agent under `drystone run`, which edits files between its commands.
    Surrounds,
    /// It might change anything in this work tree.
    WorksHere,
    /// It is seen to change a folder above the path, or something below it.
    Names,
    NamesExactly,
}

/// A suspect, with what is known of its call.
pub struct Accused<'a> {
    pub suspect: Suspect,
    pub session: &'a str,
    pub has_run: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Blame {
    /// No call was running.
    Nobody,
    /// One of these, which are all of one session.
    Sure(Vec<EventNumber>),
    /// One of these, which are of several sessions, or may not have been running, so that it may have been the user.
    Doubtful(Vec<EventNumber>),
}

impl Blame {
    pub fn among(accused: &[Accused<'_>]) -> Blame {
        let has_run = |it: &&Accused<'_>| it.has_run && it.suspect.evidence != Evidence::Lingers;
        let events = |some: &[&Accused<'_>]| Vec::from_iter(some.iter().map(|it| it.suspect.event));
        let Some(likeliest) = accused.iter().filter(has_run).max_by_key(|it| it.suspect.evidence) else {
            return if accused.is_empty() { Blame::Nobody } else { Blame::Doubtful(events(&Vec::from_iter(accused))) };
        };
        let as_likely = Vec::from_iter(accused.iter().filter(|it| it.suspect.evidence >= likeliest.suspect.evidence));
        if as_likely.iter().all(|it| it.session == likeliest.session) {
            Blame::Sure(events(&Vec::from_iter(as_likely.into_iter().filter(has_run))))
        } else {
            Blame::Doubtful(events(&as_likely))
        }
    }

    pub fn events(&self) -> &[EventNumber] {
        match self {
            Blame::Nobody => &[],
            Blame::Sure(events) | Blame::Doubtful(events) => events,
        }
    }

    pub fn is_doubtful(&self) -> bool {
        matches!(self, Blame::Doubtful(_))
    }
}
