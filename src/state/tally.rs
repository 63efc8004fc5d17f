//! What each session under `[limits]` has used.
//!
//! A session has one record of a bounded size, which is read and overwritten under a lock. So parallel calls are each
//! counted, and the last call of a night costs what the first did. A damaged record begins anew.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::frame;
use super::log::{self, TWIN_MILLISECONDS};
use crate::host::{Host, platform};
use crate::model::call::{Call, CallId};
use crate::model::stored::Stored;
use crate::model::text;
use crate::policy::{Measure, SessionLimit};

/// So many calls may come between the two events of one that reaches two wirings.
const RECENT_CALLS: usize = 32;
const MINUTE_MILLISECONDS: u64 = 60_000;

#[derive(Serialize, Deserialize)]
struct Tally {
    /// In milliseconds since 1970.
    started: u64,
    calls: u64,
    /// The last that were counted, newest first.
    recent: VecDeque<CountedCall>,
}

#[derive(Clone, Serialize, Deserialize)]
struct CountedCall {
    time: u64,
    /// A digest of its id and its acts.
    what: String,
    /// A digest of its tool's name.
    tool: String,
    known_by: KnownBy,
}

/// What tells that a second event is of the same call.
#[derive(Clone, Copy, Serialize, Deserialize)]
enum KnownBy {
    Id,
    /// The same acts come under another tool's name, as when Copilot CLI runs Claude Code's settings beside its own.
    Acts,
    Nothing,
}

impl CountedCall {
    fn new(call: &Call, id: &CallId, time: u64) -> CountedCall {
        let digest = |words: &str| text::digest(words)[..16].to_owned();
        let known_by = match id.call {
            Some(_) => KnownBy::Id,
            None if call.acts.is_empty() => KnownBy::Nothing,
            None => KnownBy::Acts,
        };
        CountedCall {
            time,
            what: digest(&format!("{:?} {:?}", id.call, call.acts)),
            tool: digest(&call.tool),
            known_by,
        }
    }

    fn is_twin_of(&self, earlier: &CountedCall) -> bool {
        let is_alike = self.what == earlier.what && self.time.abs_diff(earlier.time) <= TWIN_MILLISECONDS;
        match self.known_by {
            KnownBy::Id => is_alike,
            KnownBy::Acts => is_alike && self.tool != earlier.tool,
            KnownBy::Nothing => false,
        }
    }
}

impl Tally {
    fn starting(now: u64) -> Tally {
        Tally { started: now, calls: 0, recent: VecDeque::new() }
    }

    fn count<'l>(&mut self, call: CountedCall, limits: &'l [SessionLimit]) -> Vec<&'l SessionLimit> {
        if self.recent.iter().any(|earlier| call.is_twin_of(earlier)) {
            return Vec::new();
        }
        let used = |measure| match measure {
            Measure::Calls => self.calls,
            Measure::Minutes => call.time.saturating_sub(self.started) / MINUTE_MILLISECONDS,
        };
        let reached = Vec::from_iter(limits.iter().filter(|limit| used(limit.measure) >= limit.most));
        if !reached.iter().any(|limit| limit.is_enforced) {
            self.calls += 1;
            self.recent.push_front(call);
            self.recent.truncate(RECENT_CALLS);
        }
        reached
    }
}

/// Starts a session's clock, unless it runs already.
pub fn begin(host: &Host, id: &CallId) -> Result<()> {
    update(host, id, |_| ())
}

/// Counts a call, and returns the limits that had been reached before it. A call that one of them refuses is not counted,
/// so a limit that is raised gives just so many more.
pub fn count<'l>(host: &Host, id: &CallId, call: &Call, limits: &'l [SessionLimit]) -> Result<Vec<&'l SessionLimit>> {
    let call = CountedCall::new(call, id, log::now());
    update(host, id, |tally| tally.count(call.clone(), limits))
}

fn update<T>(host: &Host, id: &CallId, change: impl Fn(&mut Tally) -> T) -> Result<T> {
    let name = super::session_key(host, id);
    super::in_either_place(host, Stored::Tallies, |folder| {
        let record = folder.join(&name);
        if !record.exists() {
            super::make_private_folder(folder)?;
            super::remove_expired(host, Stored::Tallies);
        }
        update_record(&record, &change).with_context(|| format!("cannot write in {}", folder.display()))
    })
}

fn update_record<T>(record: &Path, change: impl Fn(&mut Tally) -> T) -> io::Result<T> {
    let mut file = platform::private_file().read(true).write(true).create(true).truncate(false).open(record)?;
    file.lock()?;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    let mut tally = frame::decode(Stored::Tallies, &bytes).map_or_else(|_| Tally::starting(log::now()), |(it, _)| it);
    let outcome = change(&mut tally);
    platform::write_all_at(&file, &frame::encode(Stored::Tallies, &tally), 0)?;
    Ok(outcome)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::call::Act;

    fn limit(measure: Measure, most: u64) -> [SessionLimit; 1] {
        [SessionLimit { measure, most, is_enforced: true, location: String::new() }]
    }

    fn call(tool: &str, id: Option<&str>, time: u64) -> CountedCall {
        let call = Call { tool: text::clean(tool), acts: vec![Act::Shell(text::clean("ls"))], ..Call::default() };
        CountedCall::new(&call, &CallId { session: None, call: id.map(text::clean) }, time)
    }

    #[test]
    fn the_time_is_up_when_the_last_minute_has_passed() {
        let (mut tally, limits) = (Tally::starting(5_000), limit(Measure::Minutes, 2));
        let reached = [0, 124_999, 125_000].map(|time| tally.count(call("Bash", None, time), &limits).len());
        assert_eq!(reached, [0, 0, 1]);
    }

    #[test]
    fn a_second_event_of_one_call_is_not_counted_and_a_repeated_call_is() {
        let counted = |events: &[(&str, Option<&str>, u64)]| {
            let (mut tally, limits) = (Tally::starting(0), limit(Measure::Calls, 9));
            events.iter().for_each(|&(tool, id, time)| _ = tally.count(call(tool, id, time), &limits));
            tally.calls
        };
        assert_eq!(counted(&[("Bash", Some("a"), 0), ("Bash", Some("b"), 1), ("Bash", Some("a"), 2)]), 2);
        assert_eq!(counted(&[("Bash", Some("a"), 0), ("Bash", Some("a"), 10_001)]), 2);
        assert_eq!(counted(&[("bash", None, 0), ("Bash", None, 1), ("bash", None, 2), ("Bash", None, 3)]), 2);
        assert_eq!(counted(&[("Bash", None, 0), ("Bash", None, 1)]), 2);
    }

    #[test]
    fn the_record_does_not_grow() {
        let (mut tally, limits) = (Tally::starting(0), limit(Measure::Calls, 1000));
        (0..1000).for_each(|time| _ = tally.count(call("Bash", None, time), &limits));
        assert_eq!((tally.calls, tally.recent.len()), (1000, RECENT_CALLS));
    }
}
