//! What can be had back after a call has destroyed it.

use bytesize::ByteSize;
use serde_json::json;

use super::enforcement::Enforcement;
use super::section::Section;
use crate::cli::restoring::with_progress;
use crate::host::Host;
use crate::model::answer::CannotSay;
use crate::model::limits;
use crate::model::text::some_of;
use crate::state::history::{Cause, Doings, EventNumber, History, budget};

pub fn section(host: &Host, enforcement: &Enforcement) -> Section {
    let mut section = Section::new("Undo");
    let saves = enforcement.is_judged && host.has_project();
    if saves {
        section.row("saved", "the project's files, ignored ones too, before each call that might change them");
    } else if enforcement.is_judged {
        section.row("saved", "only the files that a call is seen to change");
        section.gap("this folder is no project", "start the agent in a project's folder");
    } else {
        section.row("saved", "nothing");
        section.gap("nothing is saved until an agent calls the hook", "run `drystone init`");
    }
    let (found, budget) = with_progress(host, |settings| (History::read(host, settings), budget(host, &settings)));
    let History { past, left_out, failure, .. } =
        found.unwrap_or_else(|cause| History { failure: Some(cause), ..History::default() });
    if let Some(cause) = failure {
        section.gap(&format!("the work cannot be saved: {cause:#}"), "run `drystone doctor`");
    }
    let left_out = Vec::from_iter(left_out.keys().map(|path| host.short(path)));
    if !left_out.is_empty() {
        section.gap(
            &format!("too large, unreadable or outside the project, and so not saved: {}", some_of(&left_out)),
            "keep a copy elsewhere",
        );
    }
    let can_be_undone = |(number, doings): &(&EventNumber, &Doings<'_>)| {
        let cause = past.events[number].cause;
        let has_lost_in_git = doings.git.iter().any(|git| !git.change.loss.is_empty());
        cause != Cause::BetweenCalls && (has_lost_in_git || !doings.destroyed(cause).is_empty())
    };
    let snapshots = past.by_event().iter().filter(can_be_undone).count();
    let (days, latest) = (limits::CHECKPOINT_DAYS, limits::RECENT_SESSIONS);
    section.row("snapshots", &format!("{snapshots}, kept for {days} days, and longer for the last {latest} sessions"));
    section.row("budget", &format!("{} for all projects", ByteSize(budget)));

    let repository = host.repository(&host.project);
    let mut remotes: Vec<String> = Vec::new();
    match repository.as_ref().map(|git| git.ask(&host.project, &["remote"])) {
        None => section.gap("there is no history to go back to", "run `git init`, and commit"),
        Some(Err(CannotSay)) => {
            section.gap("git cannot say whether the history has a copy elsewhere", "see that `git remote` works");
        }
        Some(Ok(listing)) if listing.is_empty() => {
            section.gap("the history is on this disk alone", "run `git remote add`, and push");
        }
        Some(Ok(listing)) => remotes.extend(listing.lines().map(str::to_owned)),
    }
    section.row("git", if repository.is_some() { "a repository" } else { "" });
    section.row("remotes", &some_of(&remotes));
    section.facts = json!({
        "saves": saves,
        "snapshots": snapshots,
        "left_out": left_out,
        "budget": budget,
        "repository": repository.is_some(),
        "remotes": remotes,
    });
    section
}
