//! Which session a command is about. `report` and `rewind` choose in the same way, so they never mean different ones.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::{Context, Result, ensure};

use crate::host::{Host, ProjectId};
use crate::model::call::Act;
use crate::model::path::RealPath;
use crate::model::text;
use crate::model::verdict::Verdict;
use crate::state::history::{Cause, Past};
use crate::state::log::{self, Record};

/// The log's records that [`is_of_project`] takes, oldest first.
pub fn records(host: &Host, past: &Past) -> Vec<Record> {
    let known = past.events.values().map(|event| event.session.clone()).collect();
    log::read(host).filter(is_of_project(host, &known)).collect()
}

/// Tells the records of this project and its worktrees, also from before it was renamed, from all others. Those of another
/// project that was at the same path are among the others. `known` has the sessions of the project's history.
pub fn is_of_project(host: &Host, known: &BTreeSet<String>) -> impl Fn(&Record) -> bool {
    let projects = host.projects();
    let ids = BTreeSet::from_iter(projects.iter().map(|root| ProjectId::of(root).as_str().to_owned()));
    let birth = |root: &RealPath| ProjectId::birth_of(root).unwrap_or_default().0;
    let births = BTreeMap::from_iter(projects.iter().map(|root| (root.clone(), birth(root))));
    move |record| {
        let is_own = match (&record.project_id, births.get(&record.project)) {
            (Some(id), _) => ids.contains(id),
            (None, born) => born.is_some_and(|born| (record.time / 1000).cast_signed() >= *born),
        };
        // A removed worktree has no identity any more, and a project that has come back from a backup has another.
        let is_known = || {
            record.session.as_ref().is_some_and(|name| known.contains(name.as_str()))
                && (projects.contains(&record.project) || host.kind(&record.project).is_none())
        };
        is_own || is_known()
    }
}

/// A session's name, safe to print. [`choose`] knows it by that too.
pub fn shown(name: &str) -> String {
    text::show(name, usize::MAX)
}

/// The option that names a session, for a command that the user may paste into a shell.
pub fn option(name: &str) -> String {
    format!("--session{}{}", if name.starts_with('-') { '=' } else { ' ' }, shell_words::quote(&shown(name)))
}

/// What a record is of, in words that are not yet safe to print.
pub fn describe(record: &Record) -> String {
    let parts = Vec::from_iter(record.acts.iter().map(Act::describe).chain(record.message.clone()));
    if parts.is_empty() { record.tool.to_string() } else { parts.join(", ") }
}

/// The codes of a session's calls that were left for the user, and have not run since.
pub fn waiting<'r>(records: &[&'r Record]) -> BTreeSet<&'r str> {
    let mut codes: HashMap<String, Vec<&str>> = HashMap::new();
    for record in records {
        match &record.waiting {
            Some(code) => codes.entry(describe(record)).or_default().push(code),
            None if !codes.is_empty() && (record.verdict == Verdict::Allow || record.approved) => {
                codes.remove(&describe(record));
            }
            None => {}
        }
    }
    codes.into_values().flatten().collect()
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
    let mut names = BTreeSet::from_iter(logged.into_iter().chain(saved).map(|(_, name)| name));
    if let Some(name) = names.get(wanted).or_else(|| names.iter().find(|name| shown(name).trim() == wanted)) {
        return Ok(Some(name.clone()));
    }
    names.retain(|name| name.starts_with(wanted));
    ensure!(names.len() < 2, "several sessions start so: {}", text::some_of(&names));
    let first = names.into_iter().next();
    first.map(Some).with_context(|| format!("this project has no session `{wanted}`. `drystone sessions` lists them"))
}
