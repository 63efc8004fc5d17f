//! What the log and the checkpoints say of one session. The names of the fields are those of the JSON output.
//!
//! Every text here has been made safe for a terminal.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::Serialize;

use crate::cli::diff::Differ;
use crate::cli::{restoring, session};
use crate::host::Host;
use crate::model::call::Act;
use crate::model::text;
use crate::model::verdict::Verdict;
use crate::state::history::{Change, Content, History, net_changes};
use crate::state::log::Record;
use crate::state::{consent, policies};

/// Characters of a call, or of anything else that an agent has written.
const WIDTH: usize = 2000;

#[derive(Default, Serialize)]
pub struct Summary {
    version: u32,
    pub project: String,
    /// `None` if no agent has worked here.
    pub session: Option<String>,
    pub agents: BTreeSet<String>,
    /// Milliseconds since 1970.
    pub started: u64,
    pub ended: u64,
    pub calls: usize,
    pub files: Vec<File>,
    pub discarded: Vec<Discard>,
    /// Calls that need the user's approval and were refused for the time being.
    pub waiting: Vec<Stop>,
    pub refused: Vec<Stop>,
    /// Calls that the client asked the user about, and that did not run.
    pub declined: Vec<Stop>,
    /// The pushes and publishes of the calls that were let through.
    pub sent: Vec<String>,
    pub hosts: BTreeSet<String>,
    /// The secrets and hidden files that were masked in a result, and those that could not be.
    pub masked: BTreeSet<String>,
    pub leaked: BTreeSet<String>,
    /// What no checkpoint has.
    pub left_out: Vec<String>,
    pub warnings: BTreeSet<String>,
    #[serde(skip)]
    pub timeline: Vec<Moment>,
}

#[derive(Serialize)]
pub struct File {
    pub path: String,
    /// `created`, `modified` or `deleted`.
    pub change: &'static str,
    /// Lines, unless the file is not text or is too large.
    pub added: Option<usize>,
    pub removed: Option<usize>,
    #[serde(skip)]
    pub diff: Vec<String>,
}

#[derive(Serialize)]
pub struct Discard {
    pub id: String,
    pub command: String,
    /// Files, branches, stashes and staged content.
    pub what: Vec<String>,
    /// The command that brings them back.
    pub restore: String,
}

#[derive(Serialize)]
pub struct Stop {
    pub call: String,
    pub rules: Vec<String>,
    pub times: usize,
    /// For `drystone approve` and `drystone allow`.
    pub code: Option<String>,
}

pub struct Moment {
    pub time: u64,
    /// One word for what became of a call, or `changed`.
    pub outcome: &'static str,
    pub what: String,
    pub note: String,
}

/// `wanted` is a session's id or the start of one. Without it, the latest session is meant.
pub fn summary(host: &Host, wanted: Option<&str>) -> Result<Summary> {
    let mut summary = Summary { version: 1, project: host.project.show(), ..Summary::default() };
    let history = restoring::with_progress(host, |settings| History::read(host, settings)).unwrap_or_else(|cause| {
        summary.warn(&format!("the changes to files are missing: {cause:#}"));
        History::default()
    });
    summary.left_out = history.left_out.keys().map(|path| host.short(path)).collect();
    history.failure.iter().for_each(|cause| summary.warn(&format!("the latest changes are missing: {cause:#}")));
    history.notices.iter().for_each(|notice| summary.warn(&notice.text));
    for file in policies::held(host) {
        let name = host.short(&file);
        summary.warn(&format!(
            "a call changed {name}, so its earlier text is still in force. `drystone init` accepts the change"
        ));
    }

    let records = session::records(host, &history.past);
    let Some(session) = session::choose(&records, &history.past, wanted)? else { return Ok(summary) };
    for record in records.iter().filter(|record| record.session_name() == session) {
        summary.add_call(host, record);
    }
    summary.add_changes(host, &history, &session);
    summary.session = Some(show(&session));
    summary.timeline.sort_by_key(|moment| moment.time);
    summary.started = summary.timeline.first().map_or(0, |moment| moment.time);
    summary.ended = summary.timeline.iter().rfind(|it| it.outcome != "changed").map_or(summary.started, |it| it.time);
    Ok(summary)
}

fn show(outside: &str) -> String {
    text::show(outside, WIDTH)
}

impl Summary {
    fn warn(&mut self, warning: &str) {
        self.warnings.insert(show(warning));
    }

    fn add_call(&mut self, host: &Host, record: &Record) {
        let parts: Vec<String> = record.acts.iter().map(Act::describe).chain(record.message.clone()).collect();
        let call = show(&if parts.is_empty() { record.tool.to_string() } else { parts.join(", ") });
        let had_yes =
            || record.question.as_ref().is_some_and(|key| consent::was_given(host, &record.session_name(), key));
        self.masked.extend(record.masked.iter().map(|label| show(label)));
        self.leaked.extend(record.leaked.iter().map(|label| show(label)));
        let (outcome, list) = match record.verdict {
            _ if !record.masked.is_empty() => ("masked", None),
            _ if !record.leaked.is_empty() => ("leaked", None),
            Verdict::Allow => ("ran", None),
            Verdict::Deny => ("refused", Some(&mut self.refused)),
            Verdict::Ask if record.waiting.is_some() => ("waiting", Some(&mut self.waiting)),
            Verdict::Ask if record.approved || had_yes() => ("approved", None),
            Verdict::Ask => ("declined", Some(&mut self.declined)),
        };
        let rules: Vec<String> = record.rules.iter().map(|rule| show(rule)).collect();
        match list {
            Some(stops) => match stops.iter_mut().find(|stop| stop.call == call && stop.rules == rules) {
                Some(earlier) => earlier.times += 1,
                None => stops.push(Stop {
                    call: call.clone(),
                    rules: rules.clone(),
                    times: 1,
                    code: record.waiting.as_deref().map(show),
                }),
            },
            None => {
                self.waiting.retain(|stop| stop.call != call);
                self.sent.extend(record.sent.iter().map(|command| show(command)));
                self.hosts.extend(record.hosts.iter().map(|name| show(name)));
            }
        }
        if let Some(cause) = &record.unsaved {
            self.warn(&format!("the work was not always saved before a call: {cause}"));
        }
        self.calls += usize::from(record.message.is_none());
        self.agents.insert(show(&record.agent));
        self.timeline.push(Moment { time: record.time, outcome, what: call, note: rules.join(", ") });
    }

    fn add_changes(&mut self, host: &Host, history: &History, session: &str) {
        let (past, policy) = (&history.past, policies::load(host, None).ok());
        let mut differ = Differ::new(host, policy.as_ref(), history.store.as_deref());
        let changes = past.changes.iter().filter(|change| past.involves(&change.blame, session));
        for change in net_changes(changes).iter().filter(|change| is_shown(change)) {
            let diff = differ.between(&change.path, change.before.as_ref(), change.after.as_ref());
            let (added, removed) = diff.counts.unzip();
            let kind = match (&change.before, &change.after) {
                (None, _) => "created",
                (_, None) => "deleted",
                _ => "modified",
            };
            self.files.push(File { path: host.short(&change.path), change: kind, added, removed, diff: diff.lines });
        }
        for (number, doings) in past.by_event() {
            let entry = &past.events[&number];
            if entry.session != session {
                continue;
            }
            let name = |change: &Change| host.short(&change.path);
            let changed = text::some_of(doings.changes.iter().filter(|change| is_shown(change)).map(|it| name(it)));
            let note = format!("{}, by {}", entry.id, show(&entry.command));
            self.timeline.push(Moment { time: entry.time + 1, outcome: "changed", what: changed, note });
            if entry.is_restore() {
                continue;
            }
            let is_unsaved = |change: &&Change| {
                change
                    .before
                    .as_ref()
                    .is_some_and(|it| it.omission().is_some() || matches!(it.content, Content::Unsaved(_)))
            };
            let destroyed = doings.destroyed(entry.cause);
            let discards = destroyed.iter().filter(|change| change.is_discard() && is_shown(change));
            let (lost, saved): (Vec<&Change>, Vec<&Change>) = discards.partition(is_unsaved);
            if !lost.is_empty() {
                self.warn(&format!(
                    "gone, and too large to have been saved: {}",
                    text::some_of(lost.into_iter().map(name))
                ));
            }
            let in_git = doings.lost_in_git(&host.project).into_iter().map(|what| show(&what));
            let what: Vec<String> = saved.into_iter().map(name).chain(in_git).collect();
            if !what.is_empty() {
                let restore = format!("drystone undo {}", entry.id);
                self.discarded.push(Discard { id: entry.id.clone(), command: show(&entry.command), what, restore });
            }
        }
    }
}

/// Folders go without saying, and so do the insides of a nested repository.
fn is_shown(change: &Change) -> bool {
    change.is_of_file() && !change.path.parent().has_components(".git")
}
