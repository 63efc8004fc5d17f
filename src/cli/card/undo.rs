//! What can be had back after a call has destroyed it.

use serde_json::json;

use super::enforcement::Enforcement;
use super::section::Section;
use crate::host::Host;
use crate::model::answer::CannotSay;
use crate::model::limits;
use crate::model::text::some_of;
use crate::state::history::{Cause, History, Settings};

pub fn section(host: &Host, enforcement: &Enforcement) -> Section {
    let mut section = Section::new("Undo");
    if enforcement.is_judged {
        section.row("saved", "all that git cannot give back, before each call that might change the project");
    } else {
        section.row("saved", "nothing");
        section.gap("nothing is saved until an agent calls the hook", "run `drystone init`");
    }
    let past = History::read(host, Settings::default()).unwrap_or_default().past;
    let is_call = |number| past.events[number].cause != Cause::BetweenCalls;
    let all = past.by_event();
    let snapshots = all.iter().filter(|(number, it)| is_call(*number) && !it.destroyed(Cause::Call).is_empty()).count();
    section.row("snapshots", &format!("{snapshots}, each kept for up to {} days", limits::CHECKPOINT_DAYS));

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
        "saves": enforcement.is_judged,
        "snapshots": snapshots,
        "repository": repository.is_some(),
        "remotes": remotes,
    });
    section
}
