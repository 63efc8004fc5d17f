//! The journal as a whole, with the blame for each change worked out.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::Result;

use super::blame::{Accused, Blame, Evidence, LONGEST_CALL_MILLISECONDS};
use super::churn::{Churn, churn, holding, is_churn};
use super::git::GitChange;
use super::index::Index;
use super::journal::{Cause, Event, EventNumber, Position, Record, What, milliseconds};
use super::store::Store;
use super::version::{Author, Omission, Version, are_alike};
use crate::agent::Agent;
use crate::model::limits;
use crate::model::path::RealPath;

/// All that has been recorded, oldest first.
#[derive(Default)]
pub struct Past {
    pub events: BTreeMap<EventNumber, Event>,
    pub changes: Vec<Change>,
    pub git: Vec<ChangeInGit>,
}

#[derive(Clone)]
pub struct Change {
    pub position: Position,
    pub path: RealPath,
    pub before: Option<Version>,
    pub after: Option<Version>,
    /// git went over to another commit, so what it replaced of the old one is not lost.
    pub is_switch: bool,
    /// Milliseconds since 1970, by the disk's clock.
    pub time: u64,
    pub blame: Blame,
    /// The look that found it, which stands for it if it is nobody's.
    pub look: EventNumber,
}

#[derive(Clone)]
pub struct ChangeInGit {
    pub position: Position,
    /// Of the repository.
    pub root: RealPath,
    pub change: GitChange,
    pub blame: Blame,
    pub look: EventNumber,
}

impl Past {
    pub fn read(store: &Store) -> Result<Past> {
        let mut past = Past { events: store.events()?, ..Past::default() };
        let last_moments = past.last_moments();
        for (position, path, record) in store.records()? {
            let (path, blame) = (store.place.real(&path), past.blame(&record, &last_moments));
            let Record { what, time, look, .. } = record;
            match what {
                What::Path { before, after, is_switch } => {
                    past.changes.push(Change { position, path, before, after, is_switch, time, blame, look });
                }
                What::Git(change) => past.git.push(ChangeInGit { position, root: path, change, blame, look }),
            }
        }
        past.credit_returns();
        Ok(past)
    }

    /// What a session has put aside in a stash or on a branch is still its work when the user has git bring it back.
    fn credit_returns(&mut self) {
        let looks = BTreeSet::from_iter(self.git.iter().filter(|git| git.change.may_swap_files()).map(|git| git.look));
        let mut last_two: HashMap<&RealPath, (Option<&Change>, &Change)> = HashMap::new();
        let mut returns = Vec::new();
        for (at, change) in self.changes.iter().enumerate().filter(|_| !looks.is_empty()) {
            let earlier = last_two.get(&change.path).copied();
            if let Some((Some(made), put_aside)) = earlier
                && change.blame == Blame::Nobody
                && [change.look, put_aside.look].iter().all(|look| looks.contains(look))
                && self.sure_session(&made.blame).is_some_and(|it| Some(it) == self.sure_session(&put_aside.blame))
                && are_alike(made.after.as_ref(), change.after.as_ref())
            {
                returns.push((at, made.blame.clone()));
            }
            last_two.insert(&change.path, (earlier.map(|(_, last)| last), change));
        }
        returns.into_iter().for_each(|(at, blame)| self.changes[at].blame = blame);
    }

    /// For each call that has never ended, or has left a program running, the last moment for which it may be blamed.
    /// With most clients, a session that has gone on to another call is done with one that has not ended.
    fn last_moments(&self) -> HashMap<EventNumber, u64> {
        let mut next_in_session: HashMap<&str, u64> = HashMap::new();
        let mut moments = HashMap::new();
        for (number, event) in self.events.iter().rev().filter(|(_, event)| event.cause == Cause::Call) {
            let next = next_in_session.get(&*event.session).copied().filter(|next| *next >= event.time);
            let yields = || Agent::named(&event.agent).is_ok_and(|agent| agent.protocol.leaves_commands_running);
            let last = match event.end {
                Some(end) => end.goes_on.then(|| milliseconds(end.time) + LONGEST_CALL_MILLISECONDS),
                None => {
                    Some(next.filter(|_| !yields()).unwrap_or(u64::MAX).min(event.time + LONGEST_CALL_MILLISECONDS))
                }
            };
            moments.extend(last.map(|last| (*number, last)));
            if event.end.is_some() {
                next_in_session.insert(&event.session, event.time);
            }
        }
        moments
    }

    fn blame(&self, record: &Record, last_moments: &HashMap<EventNumber, u64>) -> Blame {
        let accused = record.suspects.iter().filter_map(|suspect| {
            let event = self.events.get(&suspect.event)?;
            let last_moment = match suspect.evidence {
                Evidence::Lingers => Some(event.time + 6 * LONGEST_CALL_MILLISECONDS),
                Evidence::Surrounds => None,
                _ => last_moments.get(&suspect.event).copied(),
            };
            let has_run = event.end.is_some_and(|end| end.was_running_at(record.time)) || event.is_restore();
            let accused = Accused { suspect: *suspect, session: &event.session, has_run };
            last_moment.is_none_or(|last| record.time <= last).then_some(accused)
        });
        Blame::among(&Vec::from_iter(accused))
    }

    /// A file that there was no time for when it changed has been saved by a later look.
    pub(super) fn complete_from(&mut self, index: &Index) -> Result<()> {
        let mut later: HashMap<RealPath, Option<Version>> = HashMap::new();
        for change in self.changes.iter_mut().rev() {
            let next = later.insert(change.path.clone(), change.before.clone());
            if let Some(after) = change.after.as_mut().filter(|it| it.omission() == Some(Omission::Pending)) {
                let next = next.map_or_else(|| index.version(&change.path), Ok)?;
                if let Some(saved) = next.filter(|next| next.stamp == after.stamp) {
                    after.content = saved.content;
                }
            }
        }
        Ok(())
    }

    pub fn with_id(&self, id: &str) -> Option<(EventNumber, &Event)> {
        self.events.iter().rev().find(|(_, event)| event.id.eq_ignore_ascii_case(id)).map(|(number, it)| (*number, it))
    }

    /// The session that has surely made a change. A restore of its own work counts as the session's.
    pub fn sure_session(&self, blame: &Blame) -> Option<&str> {
        let Blame::Sure(events) = blame else { return None };
        Some(self.events.get(events.first()?)?.session.as_str()).filter(|session| !session.is_empty())
    }

    /// The looks at which a session had checked out a branch and made no commit, if somebody else has switched branches
    /// since. The files of such a visit are not the session's work: if they are still there, the other person chose so.
    pub(super) fn visits_to_branches(&self, session: &str) -> BTreeSet<EventNumber> {
        let (mut left_since, mut visits) = (BTreeSet::new(), BTreeSet::new());
        for git in self.git.iter().rev().filter(|git| git.change.switch.is_some()) {
            if !self.involves(&git.blame, session) {
                left_since.insert(&git.root);
            } else if left_since.contains(&git.root) && git.change.commits.is_empty() {
                visits.insert(git.look);
            }
        }
        visits
    }

    /// Whether a session has made a change, or may have.
    pub fn involves(&self, blame: &Blame, session: &str) -> bool {
        blame.events().iter().any(|number| self.events.get(number).is_some_and(|event| event.session == session))
    }

    pub fn is_restore(&self, blame: &Blame) -> bool {
        blame.events().iter().any(|number| self.events.get(number).is_some_and(Event::is_restore))
    }

    /// The changes of each event. One that several calls may have made is under each, and nobody's under its look.
    pub fn by_event(&self) -> BTreeMap<EventNumber, Doings<'_>> {
        let mut all: BTreeMap<EventNumber, Doings<'_>> = BTreeMap::new();
        let makers = |blame: &Blame, look| if *blame == Blame::Nobody { vec![look] } else { blame.events().to_vec() };
        for change in &self.changes {
            makers(&change.blame, change.look)
                .into_iter()
                .for_each(|it| all.entry(it).or_default().changes.push(change));
        }
        for git in &self.git {
            makers(&git.blame, git.look).into_iter().for_each(|it| all.entry(it).or_default().git.push(git));
        }
        all.retain(|number, _| self.events.contains_key(number));
        all
    }

    /// The position before the first call of the last few sessions that have changed anything.
    pub fn start_of_recent_sessions(&self) -> Position {
        let mut recent = BTreeSet::new();
        for number in self.changes.iter().rev().flat_map(|change| change.blame.events()) {
            let call = self.events.get(number).filter(|event| event.cause == Cause::Call);
            recent.extend(call.map(|call| &call.session));
            if recent.len() >= limits::RECENT_SESSIONS {
                let first = self.events.values().find(|event| recent.contains(&event.session));
                return first.map_or(0, |event| event.position);
            }
        }
        0
    }
}

/// All that one event has done, oldest first.
#[derive(Default)]
pub struct Doings<'a> {
    pub changes: Vec<&'a Change>,
    pub git: Vec<&'a ChangeInGit>,
}

impl Doings<'_> {
    /// What `undo` takes back. It removes nothing that a call has made, but it does take back all of a rewind.
    pub fn destroyed(&self, cause: Cause) -> Vec<Change> {
        let mut destroyed = net_changes(self.changes.iter().copied());
        // Where a `.git` folder is given back, what git has made in it since would not fit, and goes. Elsewhere that stays.
        let given_back =
            BTreeSet::from_iter(destroyed.iter().filter(|it| it.before.is_some()).filter_map(|it| holding(&it.path)));
        let is_in_the_way =
            |change: &Change| change.is_gits_own() && holding(&change.path).is_some_and(|it| given_back.contains(&it));
        destroyed.retain(|change| match &change.before {
            Some(before) if before.omission() == Some(Omission::Regenerable) => false,
            Some(before) if before.is_folder() || before.author == Author::Commit => !change.is_switch,
            Some(_) => true,
            None => cause == Cause::Rewind || is_in_the_way(change),
        });
        // A repository that has only been made has lost nothing.
        if destroyed.iter().all(|change| change.before.is_none()) && cause != Cause::Rewind {
            destroyed.clear();
        }
        destroyed.retain(|change| cause == Cause::Rewind || change.before.is_some() || change.path.name() != ".git");
        // What was written while a long call ran, and was gone at its end, may have been the user's.
        let mut last: BTreeMap<&RealPath, (bool, &Change)> = BTreeMap::new();
        for change in &self.changes {
            last.entry(&change.path).or_insert((change.before.is_none(), change)).1 = change;
        }
        let came_and_went = last.into_values().filter(|(is_new, change)| *is_new && change.after.is_none());
        destroyed.extend(came_and_went.map(|(_, change)| change.clone()));
        destroyed.sort_by(|one, other| one.path.cmp(&other.path));
        destroyed
    }

    /// What the repositories have lost, in words that are not yet safe to print.
    pub fn lost_in_git(&self, project: &RealPath) -> Vec<String> {
        self.git.iter().flat_map(|git| git.change.loss.describe(&git.root, project)).collect()
    }
}

impl Change {
    /// The outermost `.git` folder, if commits, their content or the way to them have gone from it by this.
    pub fn history_lost(&self) -> Option<RealPath> {
        let is_of_history = matches!(churn(&self.path), Some(Churn::Objects | Churn::Refs));
        holding(&self.path).filter(|_| self.before.is_some() && is_of_history)
    }

    /// Whether it is of something that git makes by itself.
    pub fn is_gits_own(&self) -> bool {
        let is_template = self.path.name().ends_with(".sample") || self.path.name() == "description";
        is_churn(&self.path) || (is_template && self.is_in_git_folder())
    }

    /// Whether it is about a file or a link, on either side, or a folder that stands for what was left out of it.
    pub fn is_of_file(&self) -> bool {
        let counts = |version: &Version| !version.is_folder() || version.omission().is_some_and(Omission::is_a_gap);
        self.before.iter().chain(&self.after).any(counts)
    }

    pub fn is_in_git_folder(&self) -> bool {
        self.path.has_components(".git")
    }

    /// Whether a file that no commit has was deleted, or was put back as a commit has it.
    pub fn is_discard(&self) -> bool {
        let was_work = self.is_of_file() && self.before.as_ref().is_some_and(|before| before.author != Author::Commit);
        was_work && self.after.as_ref().is_none_or(|after| after.is_folder() || after.author == Author::Commit)
    }
}

/// The net effect of changes that came one after another, with a folder before what is in it. It is doubtful if any was.
pub fn net_changes<'a>(changes: impl Iterator<Item = &'a Change>) -> Vec<Change> {
    let mut by_path: BTreeMap<&RealPath, Change> = BTreeMap::new();
    for change in changes {
        let net = by_path.entry(&change.path).or_insert_with(|| change.clone());
        net.after = change.after.clone();
        if change.blame.is_doubtful() {
            net.blame = change.blame.clone();
        }
    }
    by_path.into_values().filter(|change| !are_alike(change.before.as_ref(), change.after.as_ref())).collect()
}
