//! `drystone sessions`: who has worked in this project and its worktrees.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::Result;
use serde::Serialize;
use serde_json::json;

use super::log::local_time;
use super::output::{self, counted};
use super::report::{is_shown, stretches};
use super::{Outcome, restoring, say, session};
use crate::host::Host;
use crate::model::path::RealPath;
use crate::model::stored::Stored;
use crate::model::text;
use crate::state::history::{Cause, Change, Event, History, milliseconds};
use crate::state::log::Record;

const SESSIONS_SHOWN: usize = 20;

#[derive(clap::Args)]
#[command(after_help = "\
The latest comes first. `report` and `rewind` take an id, or the start of one, with --session.

Examples:
  drystone sessions
  drystone sessions --json")]
pub struct Sessions {
    /// List the older ones too
    #[arg(long)]
    all: bool,
    /// Print JSON, with the older ones too
    #[arg(long)]
    json: bool,
}

/// The names of the fields are those of the JSON output. Every text but `name` is safe for a terminal.
#[derive(Default, Serialize)]
pub struct Session {
    #[serde(skip)]
    pub name: String,
    pub id: String,
    pub agents: BTreeSet<String>,
    /// Where it began, if that is another work tree than this one.
    pub worktree: Option<String>,
    /// Milliseconds since 1970.
    pub started: u64,
    pub ended: u64,
    pub calls: usize,
    /// The files that it has surely changed, and those of them in which all of that has been taken back.
    pub files: usize,
    pub taken_back: usize,
    /// Other files that it may have changed.
    pub doubtful_files: usize,
    /// Calls that wait for the user.
    pub waiting: usize,
}

impl Sessions {
    pub fn run(self) -> Result<Outcome> {
        let host = super::context::host_with_history()?;
        crate::state::ensure_readable(&host, Stored::Log)?;
        let history = restoring::read_history(&host)?;
        let sessions = all(&host, &session::records(&host, &history.past), &history);
        if self.json {
            output::say_json(&json!({"version": 1, "project": host.project.show(), "sessions": sessions}))?;
        } else if sessions.is_empty() {
            say("No session is recorded in this project.")?;
        } else {
            let (shown, older) =
                sessions.split_at(sessions.len().min(if self.all { usize::MAX } else { SESSIONS_SHOWN }));
            let mut lines = Vec::from_iter(shown.iter().map(|it| format!("{}\n  {}", it.id, it.in_words())));
            lines.extend((!older.is_empty()).then(|| format!("and {} more, which --all lists", older.len())));
            lines.push(format!("\nTo see the latest: drystone report {}", session::option(&shown[0].name)));
            say(&lines.join("\n"))?;
        }
        Ok(Outcome::Pass)
    }
}

impl Session {
    /// All but its id.
    pub fn in_words(&self) -> String {
        let (started, ended) = (local_time(self.started), local_time(self.ended));
        let (day, _) = started.split_at(started.find(' ').map_or(0, |space| space + 1));
        let mut parts = vec![
            text::some_of(&self.agents),
            format!("{started} to {}", ended.strip_prefix(day).unwrap_or(&ended)),
            counted(self.calls, "call"),
            // Whether that means that there was none, only its report can say.
            if self.files == 0 {
                "no change recorded".to_owned()
            } else {
                format!("{} changed", counted(self.files, "file"))
            },
        ];
        parts.extend((self.taken_back > 0).then(|| format!("{} taken back", self.taken_back)));
        parts.extend((self.doubtful_files > 0).then(|| format!("perhaps {} more", self.doubtful_files)));
        parts.extend((self.waiting > 0).then(|| format!("{} waiting", self.waiting)));
        parts.extend(self.worktree.as_ref().map(|root| format!("in {root}")));
        parts.retain(|part| !part.is_empty());
        parts.join(", ")
    }
}

/// The one that `report` would choose comes first, and then the one that ended last.
pub fn all(host: &Host, records: &[Record], history: &History) -> Vec<Session> {
    let past = &history.past;
    let mut sources: BTreeMap<String, (Vec<&Record>, Vec<&Event>)> = BTreeMap::new();
    records.iter().for_each(|record| sources.entry(record.session_name()).or_default().0.push(record));
    for call in past.events.values().filter(|event| event.cause == Cause::Call && !event.session.is_empty()) {
        sources.entry(call.session.clone()).or_default().1.push(call);
    }
    let mut counts = file_counts(history);
    let work_trees = host.projects();
    let is_there = |root: &RealPath| work_trees.contains(root);
    let mut sessions = Vec::new();
    for (name, (records, calls)) in sources {
        let logged = records.iter().filter(|record| record.is_of_whole_call()).count();
        if logged == 0 && calls.is_empty() {
            continue;
        }
        let times = || records.iter().map(|record| record.time).chain(calls.iter().map(|call| call.time));
        let ends = calls.iter().filter_map(|call| call.end).map(|end| milliseconds(end.time));
        let agents = records.iter().map(|record| &record.agent).chain(calls.iter().map(|call| &call.agent));
        let saved_home = calls.first().and_then(|call| history.home_of(call));
        let home = saved_home.or_else(|| records.first().map(|record| record.project.clone()).filter(is_there));
        sessions.push(Session {
            id: session::shown(&name),
            agents: BTreeSet::from_iter(agents)
                .iter()
                .filter(|it| !it.is_empty())
                .map(|it| text::show(it, 50))
                .collect(),
            worktree: home.filter(|home| *home != host.project).map(|home| host.short(&home)),
            started: times().min().unwrap_or(0),
            ended: times().chain(ends).max().unwrap_or(0),
            calls: if logged > 0 { logged } else { calls.len() },
            waiting: session::waiting(&records).len(),
            name: name.clone(),
            ..counts.remove(name.as_str()).unwrap_or_default()
        });
    }
    let latest = session::choose(records, past, None).ok().flatten();
    sessions.sort_by_key(|session| std::cmp::Reverse((latest.as_ref() == Some(&session.name), session.ended)));
    sessions
}

/// For each session, only the fields that count files.
fn file_counts(history: &History) -> HashMap<&str, Session> {
    let (past, mut passing) = (&history.past, HashMap::new());
    let (taken, mut counts) = (past.taken_back(), HashMap::<&str, Session>::new());
    for changes in past.by_path().into_values() {
        let mut by_session: BTreeMap<&str, Vec<&Change>> = BTreeMap::new();
        for change in changes.into_iter().filter(|change| is_shown(change) && !past.is_restore(&change.blame)) {
            let calls = change.blame.events().iter().filter_map(|number| past.events.get(number));
            for name in BTreeSet::from_iter(calls.map(|call| call.session.as_str())) {
                by_session.entry(name).or_default().push(change);
            }
        }
        for (name, changes) in by_session {
            let is_passing = passing.entry(name).or_insert_with(|| history.is_passing(name));
            if is_passing(&changes[0].path) {
                continue;
            }
            let (doubtful, mut sure): (Vec<&Change>, Vec<&Change>) =
                changes.iter().partition(|it| it.blame.is_doubtful());
            let is_taken_back = sure.iter().all(|change| taken.contains(&change.position));
            sure.retain(|change| is_taken_back || !taken.contains(&change.position));
            let session = counts.entry(name).or_default();
            if !stretches(&sure).is_empty() {
                session.files += 1;
                session.taken_back += usize::from(is_taken_back);
            } else if !stretches(&doubtful).is_empty() {
                session.doubtful_files += 1;
            }
        }
    }
    counts
}
