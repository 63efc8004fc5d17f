//! Which session a command is about. `report` and `rewind` choose in the same way, so they never mean different ones.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};

use crate::host::Host;
use crate::model::text;
use crate::state::history::{Cause, Past};
use crate::state::log::{self, Record};

/// The log's records of this project and its worktrees, also from before it was renamed, oldest first.
pub fn records(host: &Host, past: &Past) -> Vec<Record> {
    let projects = host.projects();
    let known = BTreeSet::from_iter(past.events.values().map(|event| event.session.as_str()));
    let is_known = |record: &Record| {
        record.session.as_ref().is_some_and(|name| known.contains(name.as_str()))
            && host.kind(&record.project).is_none()
    };
    log::read(host).filter(|record| projects.contains(&record.project) || is_known(record)).collect()
}

/// `wanted` is a session's id or the start of one. Without it, the one that has made the latest call is meant.
pub fn choose(records: &[Record], past: &Past, wanted: Option<&str>) -> Result<Option<String>> {
    let logged = records.iter().filter(|record| record.message.is_none());
    let logged = Vec::from_iter(logged.map(|record| (record.time, record.session_name())));
    let calls = past.events.values().filter(|event| event.cause == Cause::Call && !event.session.is_empty());
    let saved = Vec::from_iter(calls.map(|event| (event.time, event.session.clone())));
    let Some(wanted) = wanted else {
        // Each has its own order, whatever the clock did. The log has every call, unless it was off.
        let was_not_logged = |(time, name): &&(u64, String)| {
            logged.iter().all(|(_, other)| other != name) && logged.last().is_none_or(|(last, _)| last < time)
        };
        return Ok(saved.last().filter(was_not_logged).or(logged.last()).map(|(_, name)| name.clone()));
    };
    let all = logged.into_iter().chain(saved).map(|(_, name)| name);
    let names = BTreeSet::from_iter(all.filter(|name| name.starts_with(wanted)));
    ensure!(names.contains(wanted) || names.len() < 2, "several sessions start so: {}", text::some_of(&names));
    let first = names.into_iter().next();
    first.map(Some).with_context(|| format!("this project has no session `{wanted}`. `drystone sessions` lists them"))
}
