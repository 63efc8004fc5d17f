//! The words that the terminal and the page have in common.

use super::summary::{Commit, Discard, Failure, File, InGit, Summary, TakenBack};
use crate::cli::log::local_time;
use crate::cli::output::counted;
use crate::model::text::some_of;

pub const LEAKED: &str = "Could not be masked, so rotate what is secret";
pub const DISCARDED: &str = "Discarded, and how to get it back";
pub const NOTABLE: &str = "Worth a look";
pub const FAILED: &str = "Commands that failed";
pub const DECLINED: &str = "Asked about, and not run";
pub const LEFT_OUT: &str = "Too large, unreadable or outside the project, and so not saved";
pub const CHANGED: &str = "Files changed";
pub const DOUBTFUL: &str = "Changed by this session or by somebody else";
pub const BY_USER: &str = "Changed by you since it began";
pub const BY_OTHERS: &str = "Changed by other sessions since it began";
pub const MAYBE_USER: &str = "or by you";
pub const OTHER_SESSIONS: &str = "Other recent sessions";
pub const REWIND: &str = "To take back only this session's changes:";

pub fn headline(summary: &Summary) -> String {
    let Some(session) = &summary.session else { return "No session is recorded in this project.".to_owned() };
    let agents = if summary.agents.is_empty() { String::new() } else { format!(" ({})", some_of(&summary.agents)) };
    let place = summary.worktree.as_ref().map_or_else(String::new, |root| format!(", in {root}"));
    let (started, ended) = (local_time(summary.started), local_time(summary.ended));
    format!("Session {session}{agents}{place}\n{started} to {ended}, {}", counted(summary.calls, "call"))
}

/// What there is to say of a session that has nothing to rewind.
pub fn conclusion(summary: &Summary) -> Option<&'static str> {
    if summary.session.is_none() || summary.rewind.is_some() {
        None
    } else if !summary.files.is_empty() {
        Some("The session's changes to files have been taken back.")
    } else if !summary.doubtful_files.is_empty() {
        None
    } else if !summary.complete {
        Some("It is not known whether the session changed any file.")
    } else if !summary.warnings.is_empty() {
        Some("No file that is saved was changed by this session.")
    } else if summary.user_files.is_empty() && summary.other_sessions_files.is_empty() {
        Some("No file was changed.")
    } else {
        Some("No file was changed by this session.")
    }
}

pub fn files_title(title: &str, files: &[File]) -> String {
    let added: usize = files.iter().filter_map(|file| file.added).sum();
    let removed: usize = files.iter().filter_map(|file| file.removed).sum();
    format!("{title}: {} (+{added} -{removed})", files.len())
}

pub fn counts(file: &File) -> String {
    file.added.zip(file.removed).map_or_else(String::new, |(added, removed)| format!("+{added} -{removed}"))
}

fn in_brackets<const N: usize>(remarks: [Option<&str>; N]) -> String {
    let remarks = Vec::from_iter(remarks.into_iter().flatten());
    if remarks.is_empty() { String::new() } else { format!("  ({})", remarks.join(", ")) }
}

pub fn about_file(file: &File) -> String {
    let taken_back = file.taken_back.map(|how| match how {
        TakenBack::Partly => "some of it taken back since",
        TakenBack::Wholly => "taken back since",
    });
    let shared = file.shared.then_some("others' changes to it are not counted");
    in_brackets([taken_back, shared, file.may_be_yours.then_some(MAYBE_USER)])
}

pub fn about_discard(discard: &Discard) -> String {
    let taken_back = discard.taken_back.map(|how| match how {
        TakenBack::Partly => "some of it given back since",
        TakenBack::Wholly => "given back since",
    });
    in_brackets([taken_back, discard.own_work.then_some("the session's own work")])
}

pub fn about_failure(failure: &Failure) -> String {
    let times = (failure.times > 1).then(|| counted(failure.times, "time"));
    in_brackets([times.as_deref(), failure.passed_later.then_some("passed later")])
}

pub fn discarded(discard: &Discard) -> impl Iterator<Item = String> {
    discard.what.iter().map(|name| match (discard.emptied.contains(name), discard.overwritten.contains(name)) {
        (true, _) => format!("{name} (rows lost)"),
        (_, true) if !discard.thinned.contains(name) => format!("{name} (overwritten)"),
        _ if discard.thinned.contains(name) => format!("{name} (many rows deleted)"),
        _ => name.clone(),
    })
}

pub fn by(discard: &Discard) -> &'static str {
    if discard.doubtful { "perhaps by" } else { "by" }
}

/// Those that are still to be got back come first, and of them the user's, and then the latest.
pub fn discards(summary: &Summary) -> Vec<&Discard> {
    let mut discards = Vec::from_iter(summary.discarded.iter().rev());
    discards.sort_by_key(|discard| (discard.taken_back == Some(TakenBack::Wholly), discard.own_work));
    discards
}

pub fn git_title(git: &InGit) -> String {
    let place = if git.repository == "." { String::new() } else { format!(", in {}", git.repository) };
    format!("In git{place}{}", if git.doubtful { " (somebody else may have done some of it)" } else { "" })
}

/// Each kind of thing that has happened, with its label.
pub fn git_rows(git: &InGit) -> [(&'static str, Vec<String>); 5] {
    let now = git.now_on.as_ref().map_or_else(String::new, |now| format!(", and is now on {now}"));
    let switch = git.left_on.iter().zip(&git.found_on).map(|(left, found)| format!("{left} (was on {found}{now})"));
    let commits = |commits: &[Commit]| commits.iter().map(|it| format!("{} {}", it.id, it.subject)).collect();
    [
        ("left on", switch.collect()),
        ("new branch", git.new_branches.clone()),
        ("committed", commits(&git.commits)),
        ("dropped", commits(&git.dropped_commits)),
        ("stashed", commits(&git.stashes)),
    ]
}
