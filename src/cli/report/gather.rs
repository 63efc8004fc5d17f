//! Putting together what the log and the history say of one session.

use anyhow::Result;

use super::summary::{Summary, TakenBack};
use super::{calls, discards, files, git};
use crate::cli::log::local_time;
use crate::cli::{restoring, session, sessions};
use crate::host::{Host, ProjectId, TICK};
use crate::model::text;
use crate::state::history::{Cause, Event, History, NO_PROJECT, Past, milliseconds};
use crate::state::policies;

/// A notice that came so many milliseconds before a session began is no news in its report.
const OLD_NEWS: u64 = 24 * 60 * 60 * 1000;

/// `wanted` is a session's id or the start of one. Without it, the latest session is meant.
///
/// So many files as `diffs` says get their changed lines.
pub fn summary(host: &Host, wanted: Option<&str>, diffs: usize) -> Result<Summary> {
    let mut summary = Summary { version: 1, project: host.project.show(), complete: true, ..Summary::default() };
    let history = read_history(&mut summary, host);
    let records = session::records(host, &history.past);
    let chosen = session::choose(&records, &history.past, wanted)?;
    summary.other_sessions = sessions::all(host, &records, &history);

    if let Some(name) = chosen {
        if let Some(at) = summary.other_sessions.iter().position(|session| session.name == name) {
            let own = summary.other_sessions.remove(at);
            (summary.session, summary.agents, summary.worktree) = (Some(own.id), own.agents, own.worktree);
            (summary.started, summary.ended, summary.calls) = (own.started, own.ended, own.calls);
        }
        let records = Vec::from_iter(records.iter().filter(|record| record.session_name() == name));
        let events = history.past.events.values();
        let saved = Vec::from_iter(events.filter(|event| event.cause == Cause::Call && event.session == name));
        calls::add(&mut summary, host, &records, &saved);
        if let Some(first) = saved.first() {
            let taken = history.past.taken_back();
            files::add(&mut summary, host, &history, first, &taken, diffs);
            discards::add(&mut summary, host, &history, &name, &taken);
            doubt_new_worktrees(&mut summary, host, &history.past, &saved);
            summary.git = git::outcome(host, &history.past, &name);
        }
        let has_standing = summary.files.iter().any(|file| file.taken_back != Some(TakenBack::Wholly));
        summary.rewind = has_standing.then(|| format!("drystone rewind start {}", session::option(&name)));
        calls::order_timeline(&mut summary.timeline, &records);
    }
    let started = summary.started;
    for notice in history.notices.iter().filter(|notice| notice.time + OLD_NEWS > started) {
        summary.warn(&format!("{}: {}", local_time(notice.time), notice.text));
    }
    Ok(summary)
}

/// A worktree is first listed after the call that has made it, so what that call has changed in it is on no record.
fn doubt_new_worktrees(summary: &mut Summary, host: &Host, past: &Past, calls: &[&Event]) {
    let was_in_a_call = |time: u64| {
        let began_by = time + TICK.as_millis() as u64;
        calls.iter().any(|call| call.time <= began_by && call.end.is_some_and(|end| time <= milliseconds(end.time)))
    };
    for root in host.projects() {
        if !ProjectId::birth_of(&root).map(milliseconds).is_some_and(was_in_a_call) {
            continue;
        }
        let changes = host.repository(&root).and_then(|git| git.changes().ok()).unwrap_or_default();
        let unrecorded = changes.iter().filter(|it| past.changes.iter().all(|recorded| recorded.path != it.path));
        let names = text::some_of(unrecorded.map(|change| host.short(&change.path)));
        if !names.is_empty() {
            summary.doubt(&format!("changed by the call that made their worktree, and so not recorded: {names}"));
        }
    }
}

/// Warns of all that the history cannot tell, whichever the session.
fn read_history(summary: &mut Summary, host: &Host) -> History {
    let history = restoring::with_progress(host, |settings| History::read(host, settings)).unwrap_or_else(|cause| {
        summary.doubt(&format!("the changes to files are missing: {cause:#}"));
        History::default()
    });
    if let Some(cause) = &history.failure {
        summary.doubt(&format!("the latest changes are missing: {cause:#}"));
    }
    if !host.has_project() {
        summary.doubt(NO_PROJECT);
    }
    if host.is_in_sandbox() {
        summary.doubt("the history cannot be read from inside the sandbox");
    }
    summary.left_out = history.left_out.keys().map(|path| host.short(path)).collect();
    // A change to a file shows in its times. One inside a folder that is not listed does not show at all.
    summary.complete &= !history.left_out.keys().any(|path| path.to_os().is_dir());
    for file in policies::held(host) {
        let name = host.short(&file);
        summary.warn(&format!(
            "a call changed {name}, so its earlier text is still in force. `drystone init` accepts the change"
        ));
    }
    history
}
