//! Which changes `undo` and `rewind` take back.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};

use super::blame::Blame;
use super::churn::{Churn, churn, holding};
use super::git_loss::GitLoss;
use super::index::Index;
use super::journal::{Cause, Event, EventNumber, Position, milliseconds};
use super::moves;
use super::past::{Change, Past, net_changes};
use super::plan::{Later, Obstacle, Plan, Planner, Stretch};
use super::read::History;
use super::rewinder::{Rewinder, forget_undone, stretches};
use super::store::Store;
use super::trees::Trees;
use crate::host::TICK;
use crate::model::names::LOCAL_POLICY_FILE;
use crate::model::path::{RealPath, WrittenPath};
use crate::model::text;

const BEFORE_GAP: &str = "the record since then has been thinned out or damaged, so it cannot be rewound exactly. \
    `drystone undo` lists what can be had back";

/// An earlier version of a file.
pub struct Saved<'a> {
    /// What `undo` gives it back by.
    pub id: &'a str,
    /// What replaced it.
    pub event: &'a Event,
    pub bytes: u64,
}

impl History {
    /// Those that are still kept, newest first.
    pub fn versions_of(&self, path: &RealPath) -> Result<Vec<Saved<'_>>> {
        let (past, mut found) = (&self.past, Vec::new());
        let mut seen = BTreeSet::new();
        for change in past.changes.iter().filter(|change| change.path == *path) {
            let number = change.blame.events().last().copied().unwrap_or(change.look);
            // A call stands for the first version that it has replaced, and the look that saw it for each other one.
            let named = if seen.insert(number) { number } else { change.look };
            seen.extend(change.blame.events());
            let Some(before) = change.before.as_ref().filter(|it| !it.is_folder() && it.omission().is_none()) else {
                continue;
            };
            let is_kept = match (before.blob(), &self.store) {
                (Some(id), Some(store)) => store.find(id)?.is_some(),
                _ => true,
            };
            if let (true, Some(event), Some(named)) = (is_kept, past.events.get(&number), past.events.get(&named)) {
                found.push(Saved { id: &named.id, event, bytes: before.stamp.size });
            }
        }
        found.reverse();
        Ok(found)
    }

    fn planned(&self, plan: Plan, fill: impl FnOnce(&mut Planner<'_>, &Store) -> Result<()>) -> Result<Plan> {
        let store = self.store.as_ref().context("nothing has been saved in this project")?;
        let index = Index::new(store.clone());
        let mut planner = Planner::new(store, &index, plan);
        fill(&mut planner, store)?;
        Ok(planner.finish()?.allow_for_churn(&self.past))
    }

    /// The changes of each path after `position`, oldest first.
    fn by_path(&self, position: Position) -> BTreeMap<&RealPath, Vec<&Change>> {
        let mut all: BTreeMap<&RealPath, Vec<&Change>> = BTreeMap::new();
        for change in self.past.changes.iter().filter(|change| change.position > position) {
            all.entry(&change.path).or_default().push(change);
        }
        all
    }

    /// How to give back what one event destroyed, or only what of that is at or below `paths`.
    pub fn plan_undo(&self, number: EventNumber, paths: &[RealPath], later: Later) -> Result<Plan> {
        let event = &self.past.events[&number];
        let mut doings = self.past.by_event().remove(&number).unwrap_or_default();
        let is_wanted = |path: &RealPath| paths.is_empty() || paths.iter().any(|wanted| path.is_within(wanted));
        if event.cause == Cause::BetweenCalls && !paths.is_empty() {
            // A look stands for each version that it has seen go, whoever made it go.
            doings.changes = self.past.changes.iter().filter(|change| change.look == number).collect();
        }
        let mut destroyed = doings.destroyed(event.cause);
        if !paths.is_empty() {
            // A file that is asked for by name comes back even if a commit has it.
            let listed = BTreeSet::from_iter(destroyed.iter().map(|change| change.path.clone()));
            let all = net_changes(doings.changes.iter().copied()).into_iter();
            destroyed.extend(all.filter(|change| change.before.is_some() && !listed.contains(&change.path)));
            destroyed.retain(|change| is_wanted(&change.path));
        }
        let mut losses = Vec::from_iter(doings.git.iter().map(|git| (git.root.clone(), git.change.loss.clone())));
        for (root, loss) in losses.iter_mut().filter(|_| !paths.is_empty()) {
            loss.refs.clear();
            loss.stashes.clear();
            loss.staged.retain(|name, _| is_wanted(&root.child(name)));
        }
        losses.retain(|(_, loss)| !loss.is_empty());
        for wanted in paths {
            let staged = losses.iter().flat_map(|(root, loss)| loss.staged.keys().map(|name| root.child(name)));
            let mut found = destroyed.iter().map(|change| change.path.clone()).chain(staged);
            ensure!(found.any(|path| path.is_within(wanted)), "{} did not destroy {}", event.id, wanted.show());
        }
        let id = &event.id;
        ensure!(
            !destroyed.is_empty() || !losses.is_empty(),
            "{id} destroyed nothing. To remove what it made: drystone rewind {id}"
        );

        let is_own_work = destroyed.iter().all(|change| !change.blame.is_doubtful());
        let plan = Plan::new(Cause::Undo, format!("drystone undo {id}"), if is_own_work { &event.session } else { "" });
        let own = BTreeSet::from_iter(doings.changes.iter().map(|change| change.position));
        let is_own = |change: &Change| own.contains(&change.position);
        let mut all = self.by_path(own.first().map_or(0, |first| first - 1));
        self.planned(Plan { losses, ..plan }, |planner, store| {
            if later != Later::Overwrite {
                moves::follow(&mut all, store, &self.past, is_own);
            }
            let mut present_names = BTreeMap::new();
            for (name, changes) in &all {
                present_names
                    .extend(changes.iter().filter(|change| is_own(change)).map(|change| (&change.path, *name)));
            }
            for change in &doings.changes {
                change.after.iter().for_each(|after| planner.note_arrival(&change.path, after));
            }
            for net in &destroyed {
                let path = present_names[&net.path];
                let mut stretches = stretches(&all[path], is_own);
                if net.before.is_some() && stretches.first().is_some_and(|first| first.before.is_none()) {
                    stretches = vec![Stretch { before: net.before.clone(), after: None }];
                }
                planner.take_back(path, &stretches, later, net.blame.is_doubtful())?;
                let is_changed_since = all[path].last().is_some_and(|last| !is_own(last));
                if is_changed_since && later != Later::Overwrite && planner.present(path)?.is_some() {
                    planner.plan.kept.insert(path.clone());
                }
            }
            Ok(())
        })
    }

    /// How to take back what a session's calls have changed from the event `from` on, and keep all else.
    pub fn plan_rewind(&self, from: &Event, command: String) -> Result<Plan> {
        ensure!(!from.is_before_gap, BEFORE_GAP);
        let (past, session) = (&self.past, from.session.as_str());
        let first = past.with_id(&from.id).map_or(0, |(number, _)| number);
        let is_from_then = |blame: &Blame| blame.events().iter().any(|number| *number >= first);
        let visits = past.visits_to_branches(session);
        let is_sure = |change: &Change| {
            past.sure_session(&change.blame) == Some(session)
                && is_from_then(&change.blame)
                && !(change.is_switch && visits.contains(&change.look))
        };
        let is_doubtful = |change: &Change| {
            change.blame.is_doubtful() && past.involves(&change.blame, session) && is_from_then(&change.blame)
        };
        // A repository that the session has made, and in which somebody else has committed, is theirs too.
        let mut by_path = self.by_path(from.position);
        by_path.values_mut().for_each(|changes| forget_undone(changes, past, is_sure));
        by_path.retain(|_, changes| !changes.is_empty());
        self.store.iter().for_each(|store| moves::follow(&mut by_path, store, past, is_sure));
        let is_new = |root: &&RealPath| {
            by_path
                .get(&root.child(".git"))
                .and_then(|it| it.first())
                .is_some_and(|it| it.before.is_none() && is_sure(it))
        };
        let of_others = past
            .git
            .iter()
            .filter(|git| git.position > from.position && past.sure_session(&git.blame) != Some(session));
        let shared = BTreeSet::from_iter(of_others.map(|git| &git.root).filter(is_new));
        // The work in a stash that the session has popped is about to leave the tree, so the stash comes back.
        let own = Vec::from_iter(
            past.git.iter().filter(|git| past.sure_session(&git.blame) == Some(session) && is_from_then(&git.blame)),
        );
        let made = BTreeSet::from_iter(own.iter().flat_map(|git| &git.change.new_stashes).map(|stash| stash.commit));
        let mut losses = Vec::new();
        for git in own.iter().rev() {
            let GitLoss { mut stashes, pack, loose, .. } = git.change.loss.clone();
            stashes.retain(|stash| !made.contains(&stash.commit));
            if !stashes.is_empty() {
                losses.push((git.root.clone(), GitLoss { stashes, pack, loose, ..GitLoss::default() }));
            }
        }
        self.planned(Plan { losses, ..Plan::new(Cause::Rewind, command, session) }, |planner, store| {
            let passing = self.passing_worktrees(store, session, &by_path);
            let mut rewinder = Rewinder::new(planner, past, &is_sure, &is_doubtful);
            rewinder.carry_edits_back(&by_path, store)?;
            for (&path, changes) in by_path.iter().filter(|(path, _)| !passing.iter().any(|it| path.is_within(it))) {
                match shared.iter().find(|root| path.is_within(root)) {
                    Some(root) => _ = rewinder.planner.plan.left.insert((*root).clone(), Obstacle::ChangedSince),
                    None => rewinder.add(path, changes)?,
                }
            }
            rewinder.spare_backups(&by_path);
            Ok(())
        })
    }

    /// Whether a path was in a worktree that the session has both made and removed, and so is no change.
    pub fn is_passing(&self, session: &str) -> impl Fn(&RealPath) -> bool + use<> {
        let mut pointers = moves::ByPath::new();
        for change in self.past.changes.iter().filter(|change| change.path.name() == ".git") {
            pointers.entry(&change.path).or_default().push(change);
        }
        let folders =
            self.store.as_ref().map(|store| self.passing_worktrees(store, session, &pointers)).unwrap_or_default();
        move |path| folders.iter().any(|folder| path.is_within(folder))
    }

    /// The worktrees that a session has both made and removed, and git's folders for them. That a worktree has been made
    /// is never recorded, so only the time of its pointer to the repository tells.
    fn passing_worktrees(&self, store: &Store, session: &str, by_path: &moves::ByPath<'_>) -> Vec<RealPath> {
        let was_in_a_call = |time: u64| {
            let mut calls = self.past.events.values().filter(|event| event.session == session);
            let began_by = time + TICK.as_millis() as u64;
            calls.any(|call| call.time <= began_by && call.end.is_some_and(|end| time <= milliseconds(end.time)))
        };
        let mut folders = Vec::new();
        for (path, changes) in by_path.iter().filter(|(path, _)| path.name() == ".git") {
            let is_gone = changes.last().is_some_and(|last| last.after.is_none());
            let pointer = changes.first().and_then(|first| first.before.as_ref()).filter(|it| it.blob().is_some());
            if let Some(pointer) = pointer.filter(|it| is_gone && was_in_a_call(milliseconds(it.stamp.modified))) {
                let pointer = text::clean(&store.read(pointer).unwrap_or_default());
                let own = pointer.strip_prefix("gitdir:").map(|folder| WrittenPath::with_gaps(folder.trim()));
                folders.extend(own.map(|folder| RealPath::assume(folder.absolute(&path.parent()).normalized())));
                folders.push(path.parent());
            }
        }
        folders
    }

    /// How to put the work trees in which a session has worked back as they were before the event `from`.
    pub fn plan_rewind_of_all(&self, from: &Event, command: String) -> Result<Plan> {
        ensure!(!from.is_before_gap, BEFORE_GAP);
        let of_session =
            self.past.events.values().filter(|event| event.session == from.session && event.position >= from.position);
        let homes =
            BTreeSet::from_iter(of_session.filter(|_| !from.session.is_empty()).chain([from]).map(|event| &event.home));
        // An edit walks no tree, so what the user wrote before it may have been noticed only later. Only the clock can
        // tell, and it is not asked after a session's first call, which does walk, or once it has gone back.
        let mut calls = self.past.events.values().filter(|event| event.cause == Cause::Call);
        let is_first = calls.find(|call| call.session == from.session).is_some_and(|first| first.id == from.id);
        let is_older = |change: &&&Change| {
            let has_gone_back = self.past.events.get(&change.look).is_some_and(|look| look.time < from.time);
            let is_users_write = change.blame == Blame::Nobody && change.after.is_some();
            !is_first && !has_gone_back && is_users_write && change.time + 20 < from.time
        };
        self.planned(Plan::new(Cause::Rewind, command, ""), |planner, store| {
            let trees = Trees::read(store)?;
            for (path, mut changes) in self.by_path(from.position) {
                let key = store.place.key(path);
                let in_home = homes.iter().filter(|home| key.is_within(home)).map(|home| home.0.len()).max();
                let is_in_other_tree = trees.holding(&key).map(|root| root.0.len()) > in_home;
                // What the user has allowed since, as after reading the report, is no work of the agent's.
                let keeps_it_from_git = path.has_components(".git/info/exclude")
                    && changes.iter().all(|change| change.blame == Blame::Nobody && change.after.is_some());
                if in_home.is_none() || is_in_other_tree || path.name() == LOCAL_POLICY_FILE || keeps_it_from_git {
                    continue;
                }
                changes.drain(..changes.iter().take_while(is_older).count());
                for change in &changes {
                    change.after.iter().for_each(|after| planner.note_arrival(path, after));
                }
                planner.take_back(path, &stretches(&changes, |_| true), Later::Overwrite, false)?;
            }
            Ok(())
        })
    }
}

impl Plan {
    /// git goes on after a loss, and that is no conflict. If a branch has moved since, a rewind gives back only the
    /// objects, as it moves no branch otherwise. A repository that has been replaced is another matter.
    fn allow_for_churn(mut self, past: &Past) -> Plan {
        let is_replaced = |folder: &RealPath| past.changes.iter().any(|it| it.path == *folder && it.before.is_some());
        let conflicts = self.left.iter().filter(|(_, why)| **why == Obstacle::ChangedSince).map(|(path, _)| path);
        let of_refs = conflicts.filter(|path| self.cause == Cause::Rewind && churn(path) == Some(Churn::Refs));
        let mut moved_on = BTreeSet::from_iter(of_refs.filter_map(holding));
        moved_on.retain(|folder| !is_replaced(folder));
        let stays = |path: &RealPath| {
            matches!(churn(path), Some(Churn::Refs | Churn::Bookkeeping))
                && moved_on.iter().any(|folder| path.is_within(folder))
        };
        self.steps.retain(|path, _| !stays(path));
        self.left.retain(|path, why| {
            let is_trifle = churn(path) == Some(Churn::Bookkeeping)
                || (churn(path) == Some(Churn::Objects) && path.has_components("info"));
            !(stays(path) || (is_trifle && *why == Obstacle::ChangedSince))
        });
        self
    }
}
