//! What became of a session's calls: which were stopped, which failed, and which never ended.

use std::collections::{BTreeSet, HashMap};

use super::summary::{Failure, Moment, Stop, Summary, show};
use crate::cli::log::local_time;
use crate::cli::session;
use crate::host::Host;
use crate::model::text;
use crate::model::verdict::Verdict;
use crate::policy::Measure;
use crate::sandbox;
use crate::state::consent;
use crate::state::history::Event;
use crate::state::log::Record;

/// Records of other calls that may come before the wall's of one that is still running.
const MOST_IN_BETWEEN: usize = 200;

/// Calls that were stopped, each only once.
#[derive(Default)]
struct Stops {
    all: Vec<Stop>,
    places: HashMap<(String, Vec<String>), usize>,
}

impl Stops {
    fn add(&mut self, call: &str, rules: &[String], code: Option<&str>) {
        let place = *self.places.entry((call.to_owned(), rules.to_vec())).or_insert(self.all.len());
        match self.all.get_mut(place) {
            Some(earlier) => earlier.times += 1,
            None => {
                self.all.push(Stop { call: call.to_owned(), rules: rules.to_vec(), times: 1, code: code.map(show) })
            }
        }
    }
}

/// `records` and `calls` are what the log and the history have of the session, oldest first.
pub fn add(summary: &mut Summary, host: &Host, records: &[&Record], calls: &[&Event]) {
    let (mut refused, mut declined, mut waiting) = (Stops::default(), Stops::default(), Stops::default());
    let still_waiting = session::waiting(records);
    let mut first_saved = None;
    for (index, record) in records.iter().enumerate() {
        let call = show(&session::describe(record));
        let rules = Vec::from_iter(record.rules.iter().map(|rule| show(rule)));
        let outcome = if was_stopped(record, &records[index + 1..]) { "stopped" } else { outcome(host, record) };
        match outcome {
            "refused" => refused.add(&call, &rules, record.waiting.as_deref()),
            "declined" => declined.add(&call, &rules, None),
            "waiting" if record.waiting.as_deref().is_some_and(|code| still_waiting.contains(code)) => {
                waiting.add(&call, &rules, record.waiting.as_deref());
            }
            "waiting" => {}
            "stopped" => {
                first_saved = first_saved.or(record.saved.then_some(record.time));
                for command in &record.sent {
                    summary.warn(&format!(
                        "the sandbox refused a part of the call with `{command}`, which may not have sent anything"
                    ));
                }
            }
            _ => {
                summary.sent.extend(record.sent.iter().map(|command| show(command)));
                summary.hosts.extend(record.hosts.iter().map(|name| show(name)));
                first_saved = first_saved.or(record.saved.then_some(record.time));
            }
        }
        summary.masked.extend(record.masked.iter().map(|label| show(label)));
        summary.leaked.extend(record.leaked.iter().map(|label| show(label)));
        if let Some(cause) = &record.unsaved {
            summary.doubt(&format!("the work was not always saved before a call: {cause}"));
        }
        summary.timeline.push(Moment { time: record.time, outcome, what: call, note: rules.join(", ") });
    }
    (summary.refused, summary.declined, summary.waiting) = (refused.all, declined.all, waiting.all);

    // A call is logged just after its checkpoint.
    if first_saved.is_some_and(|logged| calls.first().is_none_or(|first| first.time > logged)) {
        summary.doubt("what was saved of this session is no longer kept, or not all of it");
    } else if calls.is_empty() && records.iter().any(|record| record.project_id.is_none()) {
        summary.doubt("an earlier release logged this session, and nothing is saved of it");
    }
    add_limits(summary, records);
    add_failures(summary, calls);
    add_unended(summary, calls);
}

/// The timeline begins with the records. What came of a call has the time of its checkpoint, which was taken just before
/// the call was logged, and goes after that record.
pub fn order_timeline(timeline: &mut [Moment], records: &[&Record]) {
    let logged = BTreeSet::from_iter(records.iter().filter(|record| record.saved).map(|record| record.time));
    for moment in timeline.iter_mut().skip(records.len()).filter(|moment| moment.outcome != "restored") {
        moment.time = logged.range(moment.time..).next().copied().unwrap_or(moment.time);
    }
    timeline.sort_by_key(|moment| moment.time);
}

/// Whether a call was let through, and the wall then refused a part of it.
fn was_stopped(call: &Record, later: &[&Record]) -> bool {
    if !call.is_of_whole_call() || call.verdict == Verdict::Deny || call.waiting.is_some() {
        return false;
    }
    let later = &later[..later.len().min(MOST_IN_BETWEEN)];
    let next_call = later.iter().position(|it| it.is_of_whole_call()).unwrap_or(later.len());
    later.iter().enumerate().any(|(index, it)| {
        // With no id, a refusal belongs to the last call before it.
        let is_its_own = if it.call_id.is_some() { it.call_id == call.call_id } else { index < next_call };
        is_its_own && it.agent == sandbox::NAME && (it.verdict == Verdict::Deny || it.waiting.is_some())
    })
}

fn outcome(host: &Host, record: &Record) -> &'static str {
    let had_yes = || record.question.as_ref().is_some_and(|key| consent::was_given(host, &record.session_name(), key));
    match record.verdict {
        _ if !record.masked.is_empty() => "masked",
        _ if !record.leaked.is_empty() => "leaked",
        Verdict::Allow => "ran",
        Verdict::Deny => "refused",
        Verdict::Ask if record.waiting.is_some() => "waiting",
        Verdict::Ask if record.approved || had_yes() => "approved",
        Verdict::Ask => "declined",
    }
}

fn add_limits(summary: &mut Summary, records: &[&Record]) {
    for measure in Measure::ALL {
        if let Some(first) = records.iter().find(|record| record.rules.iter().any(|rule| rule == measure.rule().id())) {
            let (key, time) = (measure.key(), local_time(first.time));
            summary.warn(&format!(
                "the session was stopped by its limit of {key} at {time}, so its work may be unfinished"
            ));
        }
    }
}

/// Those that have not passed since come first, and of them the latest.
fn add_failures(summary: &mut Summary, calls: &[&Event]) {
    let mut has_passed_last: HashMap<&str, bool> = HashMap::new();
    let mut places: HashMap<&str, usize> = HashMap::new();
    for (call, end) in calls.iter().rev().filter_map(|call| Some((call, call.end?))) {
        let passed_later = *has_passed_last.entry(&call.command).or_insert(!end.has_failed);
        if !end.has_failed {
            continue;
        }
        let (command, place) = (show(&call.command), *places.entry(&call.command).or_insert(summary.failed.len()));
        summary.timeline.push(Moment {
            time: call.time,
            outcome: "failed",
            what: command.clone(),
            note: String::new(),
        });
        match summary.failed.get_mut(place) {
            Some(later) => later.times += 1,
            None => summary.failed.push(Failure { command, times: 1, passed_later }),
        }
    }
    summary.failed.sort_by_key(|failure| failure.passed_later);
}

fn add_unended(summary: &mut Summary, calls: &[&Event]) {
    let mut unended =
        BTreeSet::from_iter(calls.iter().filter(|call| call.end.is_none()).map(|call| show(&call.command)));
    summary.complete &= unended.is_empty();
    // One that the user was asked about is listed as such.
    summary.declined.iter().for_each(|stop| _ = unended.remove(&stop.call));
    if !unended.is_empty() {
        let commands = text::some_of(unended.iter().map(|command| text::show(command, 60)));
        summary.warn(&format!("still running, or never seen to end: {commands}"));
    }
}
