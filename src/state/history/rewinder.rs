//! Taking one session's changes out of each path, and keeping everybody else's.
//!
//! The surest way is to make the others' changes again, on the file as the session found it. If they build on the session's,
//! its changes are taken out of the file as it is now.

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;

use super::journal::{EventNumber, Position};
use super::moves::{self, ByPath};
use super::past::{Change, Past};
use super::plan::{Later, Obstacle, Planner, Step, Stretch, Target};
use super::store::Store;
use super::version::{Version, are_alike};
use crate::model::path::RealPath;

pub struct Rewinder<'a, 'p> {
    pub planner: &'a mut Planner<'p>,
    /// Whether a change is surely one of those to take back, and whether it may be.
    is_sure: &'a dyn Fn(&Change) -> bool,
    is_doubtful: &'a dyn Fn(&Change) -> bool,
    /// The looks that found a stash made or popped, or another commit checked out. That puts the session's work aside and
    /// brings it back, and does not make it anybody else's.
    git_looks: HashSet<EventNumber>,
    /// Others' edits of files that the session had moved, by the name that each file had at first.
    elsewhere: ByPath<'a>,
    /// Those of the edits that go back with their file, and so are no longer needed where they were made.
    carried: HashSet<Position>,
}

impl<'a, 'p> Rewinder<'a, 'p> {
    pub fn new(
        planner: &'a mut Planner<'p>,
        past: &Past,
        is_sure: &'a dyn Fn(&Change) -> bool,
        is_doubtful: &'a dyn Fn(&Change) -> bool,
    ) -> Rewinder<'a, 'p> {
        let git_looks = past.git.iter().filter(|git| git.change.may_swap_files()).map(|git| git.look).collect();
        Rewinder { planner, is_sure, is_doubtful, git_looks, elsewhere: ByPath::new(), carried: HashSet::new() }
    }

    /// Finds out which edits can go back with a file that the session has moved. Call it before [`Rewinder::add`].
    pub fn carry_edits_back(&mut self, by_path: &ByPath<'a>, store: &Store) -> Result<()> {
        self.elsewhere = moves::edits_under_other_names(by_path, store, self.is_sure);
        // A backup that the session has made and put back is the file itself.
        self.elsewhere
            .retain(|path, _| by_path[path].iter().find(|it| (self.is_sure)(it)).is_some_and(|it| it.before.is_some()));
        self.carried = self.elsewhere.values().flatten().map(|edit| edit.position).collect();
        let mut stuck = Vec::new();
        for (path, edits) in &self.elsewhere {
            if edits.iter().any(|edit| (self.is_doubtful)(edit)) || self.replayed(path, &by_path[path])?.is_none() {
                stuck.push(*path);
            }
        }
        for edit in stuck.into_iter().flat_map(|path| self.elsewhere.remove(path)).flatten() {
            self.carried.remove(&edit.position);
            self.planner.plan.left.insert(edit.path.clone(), Obstacle::ChangedSince);
        }
        Ok(())
    }

    /// `changes` are all those of the path, oldest first.
    pub fn add(&mut self, path: &RealPath, changes: &[&Change]) -> Result<()> {
        // What somebody else has moved here is not moved back, even if the session had it here before.
        let inode = |version: &Option<Version>| version.as_ref().map(|it| it.stamp.inode);
        let replaced = changes.iter().rposition(|it| !self.is_taken(it) && inode(&it.before) != inode(&it.after));
        for change in changes[replaced.unwrap_or(0)..].iter().filter(|change| (self.is_sure)(change)) {
            change.after.iter().for_each(|after| self.planner.note_arrival(path, after));
        }
        match self.replayed(path, changes)? {
            // It is another file than the one that was here, and has edits that cannot go back with it.
            _ if self.planner.plan.left.contains_key(path) && self.planner.present(path)?.is_some() => {}
            Some(target) => self.planner.aim_at(path, target)?,
            None => self.take_out(path, changes)?,
        }

        let others = Vec::from_iter(changes.iter().filter(|change| !self.is_taken(change) && change.is_of_file()));
        let Some(first) = changes.first().filter(|_| !others.is_empty()) else { return Ok(()) };
        if are_alike(first.before.as_ref(), self.planner.present(path)?.as_ref()) {
            return Ok(());
        }
        let plan = &mut self.planner.plan;
        if others.iter().any(|change| (self.is_doubtful)(change)) {
            plan.left.entry(path.clone()).or_insert(Obstacle::Doubtful);
        } else if !plan.left.contains_key(path) {
            plan.kept.insert(path.clone());
        }
        Ok(())
    }

    /// Where a file cannot be put back as it was, the backup that the session has made of it stays. Call it last.
    pub fn spare_backups(&mut self, by_path: &ByPath<'_>) {
        let found = |path| by_path.get(path)?.iter().find(|it| (self.is_sure)(it))?.before.as_ref()?.blob();
        let plan = &mut self.planner.plan;
        let not_put_back =
            BTreeSet::from_iter(plan.left.keys().filter(|it| !plan.steps.contains_key(*it)).filter_map(found));
        let is_backup = |_: &RealPath, step: &mut Step| {
            let blob = step.now.as_ref().filter(|now| now.stamp.size > 0).and_then(Version::blob);
            matches!(step.target, Target::Nothing) && blob.is_some_and(|id| not_put_back.contains(&id))
        };
        let backups = Vec::from_iter(plan.steps.extract_if(.., is_backup));
        plan.left.extend(backups.into_iter().map(|(path, _)| (path, Obstacle::Backup)));
    }

    fn is_taken(&self, change: &Change) -> bool {
        (self.is_sure)(change) || self.carried.contains(&change.position)
    }

    /// The file with only others' changes, if they can be made again without the session's.
    fn replayed(&self, path: &RealPath, changes: &[&Change]) -> Result<Option<Target>> {
        let Some(first) = changes.iter().position(|change| self.is_taken(change)) else { return Ok(None) };
        let mut changes = changes[first..].to_vec();
        // That somebody has moved the file here changes nothing in it.
        changes.dedup_by(|next, last| next.before.is_none() && are_alike(next.after.as_ref(), last.after.as_ref()));
        let now = self.planner.present(path)?;
        let next_states = changes[1..].iter().map(|next| next.before.as_ref()).chain([now.as_ref()]);
        let is_unbroken = changes.iter().zip(next_states).all(|(it, next)| are_alike(it.after.as_ref(), next));

        let here = changes.iter().filter(|change| !self.is_taken(change));
        let mut kept = Vec::from_iter(here.chain(self.elsewhere.get(path).into_iter().flatten()).copied());
        kept.sort_by_key(|change| change.position);
        if kept.is_empty() || !is_unbroken || kept.iter().any(|change| self.git_looks.contains(&change.look)) {
            return Ok(None);
        }
        Ok(self.planner.replay(path, changes[0].before.as_ref(), &kept))
    }

    fn take_out(&mut self, path: &RealPath, changes: &[&Change]) -> Result<()> {
        let all = stretches(changes, |change| self.is_taken(change));
        self.planner.take_back(path, &all, Later::Keep, false)?;
        if self.planner.plan.left.get(path) != Some(&Obstacle::ChangedSince) {
            return Ok(());
        }
        // What somebody else has put back as the session found it must not stand in the way of the rest.
        let is_put_back = |it: &&Change| !self.is_taken(it) && are_alike(all[0].before.as_ref(), it.after.as_ref());
        let Some(since) = changes.iter().rposition(is_put_back) else { return Ok(()) };
        let later = stretches(&changes[since..], |change| self.is_taken(change));
        if !later.is_empty() {
            self.planner.plan.left.remove(path);
            self.planner.take_back(path, &later, Later::Keep, false)?;
        }
        Ok(())
    }
}

/// Leaves out what others have done and a restore has taken back, with no change of the session's in between.
pub fn forget_undone(changes: &mut Vec<&Change>, past: &Past, is_sessions: impl Fn(&Change) -> bool) {
    let mut standing: Vec<&Change> = Vec::new();
    for change in changes.drain(..) {
        let others = standing.iter().rposition(|it| is_sessions(it)).map_or(0, |last| last + 1)..standing.len();
        let is_undone_from = |at: &usize| are_alike(standing[*at].before.as_ref(), change.after.as_ref());
        let is_others_restore = past.is_restore(&change.blame) && !is_sessions(change);
        match others.rev().take_while(|_| is_others_restore).find(is_undone_from) {
            Some(first) => standing.truncate(first),
            None => standing.push(change),
        }
    }
    *changes = standing;
}

/// The unbroken stretches of those changes that are taken back.
pub fn stretches(changes: &[&Change], is_taken: impl Fn(&Change) -> bool) -> Vec<Stretch> {
    let runs = changes.chunk_by(|one, next| is_taken(one) == is_taken(next)).filter(|run| is_taken(run[0]));
    runs.map(|run| Stretch { before: run[0].before.clone(), after: run[run.len() - 1].after.clone() }).collect()
}
