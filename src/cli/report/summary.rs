//! All that a report says. The names of the fields are those of the JSON output.
//!
//! Every text here has been made safe for a terminal.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::cli::sessions::Session;
use crate::model::text;

/// Characters of a call, or of anything else that an agent has written.
const WIDTH: usize = 2000;

#[derive(Default, Serialize)]
pub struct Summary {
    pub version: u32,
    pub project: String,
    /// `None` if no agent has worked here.
    pub session: Option<String>,
    pub agents: BTreeSet<String>,
    /// Where it worked, if that is another work tree than this one.
    pub worktree: Option<String>,
    /// Milliseconds since 1970.
    pub started: u64,
    pub ended: u64,
    pub calls: usize,
    /// What the session has surely changed.
    pub files: Vec<File>,
    /// What it may have changed, though the user or another session may have too.
    pub doubtful_files: Vec<File>,
    /// What has changed since it began, while no call was running.
    pub user_files: Vec<File>,
    pub other_sessions_files: Vec<File>,
    /// Nothing is known that could have kept a change out of `files` and `doubtful_files`.
    pub complete: bool,
    pub worth_a_look: Vec<Notable>,
    pub git: Vec<InGit>,
    pub failed: Vec<Failure>,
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
    /// The command that takes back the session's changes, if any still stand.
    pub rewind: Option<String>,
    /// The latest first.
    pub other_sessions: Vec<Session>,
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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub taken_back: Option<TakenBack>,
    /// Somebody else has changed it too, and that is not counted here.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub shared: bool,
    /// It is put down to another session, but that one's call may have ended before.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub may_be_yours: bool,
    #[serde(skip)]
    pub diff: Vec<String>,
}

#[derive(Serialize)]
pub struct Notable {
    pub path: String,
    /// `tests-deleted`, `tests-skipped`, `ci`, `instructions` or `dependencies`.
    pub kind: &'static str,
    pub what: String,
}

/// By `undo` or `rewind`.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum TakenBack {
    Partly,
    Wholly,
}

/// What the session has done in one repository.
#[derive(Default, Serialize)]
pub struct InGit {
    pub repository: String,
    /// The branch or commit on which it found the work tree, and the one on which it left it, if they differ.
    pub found_on: Option<String>,
    pub left_on: Option<String>,
    /// Where somebody else has gone since.
    pub now_on: Option<String>,
    pub new_branches: Vec<String>,
    /// Newest first, as are the rest.
    pub commits: Vec<Commit>,
    pub dropped_commits: Vec<Commit>,
    /// Those that are still there.
    pub stashes: Vec<Commit>,
    /// The user or another session may have done some of this.
    pub doubtful: bool,
}

#[derive(Serialize)]
pub struct Commit {
    pub id: String,
    pub subject: String,
}

#[derive(Serialize)]
pub struct Failure {
    pub command: String,
    pub times: usize,
    /// The last time that it ran, it did not fail.
    pub passed_later: bool,
}

#[derive(Serialize)]
pub struct Discard {
    pub id: String,
    pub command: String,
    /// Files, branches, stashes and staged content.
    pub what: Vec<String>,
    /// Those of `what` that are still there, with other content, and the databases among them that have lost their rows.
    pub overwritten: BTreeSet<String>,
    pub emptied: BTreeSet<String>,
    /// The databases among them that have lost many of their rows, but not most.
    pub thinned: BTreeSet<String>,
    /// The command that brings them back.
    pub restore: String,
    pub taken_back: Option<TakenBack>,
    pub doubtful: bool,
    /// The session had made all of it.
    pub own_work: bool,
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
    /// One word for what became of a call, or for what came of it.
    pub outcome: &'static str,
    pub what: String,
    pub note: String,
}

pub fn show(outside: &str) -> String {
    text::show(outside, WIDTH)
}

impl Summary {
    pub fn warn(&mut self, warning: &str) {
        self.warnings.insert(show(warning));
    }

    /// Warns of something that may have kept a change out of the report.
    pub fn doubt(&mut self, warning: &str) {
        self.complete = false;
        self.warn(warning);
    }
}

impl TakenBack {
    /// Of some changes, given for each whether it has been taken back.
    pub fn of(changes: impl Iterator<Item = bool>) -> Option<TakenBack> {
        let (taken, standing): (Vec<bool>, Vec<bool>) = changes.partition(|is_taken| *is_taken);
        (!taken.is_empty()).then_some(if standing.is_empty() { TakenBack::Wholly } else { TakenBack::Partly })
    }
}
