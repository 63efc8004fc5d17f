//! What has become of the changes since they were made: which of them `undo` and `rewind` have taken back.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::blame::Blame;
use super::git::BRANCHES;
use super::journal::{Cause, Event, EventNumber, Position};
use super::moves;
use super::past::{Change, ChangeInGit, Past};
use super::version::are_alike;
use crate::model::path::RealPath;

/// A file is followed back through so many names.
const MOST_NAMES: usize = 16;

/// What a restore set out to take back.
#[derive(Clone, Copy)]
enum Aim<'a> {
    Event(EventNumber),
    /// All from this event on, of one session or of everybody.
    Since(EventNumber, Option<&'a str>),
}

impl Past {
    /// The changes of each path, oldest first.
    pub fn by_path(&self) -> BTreeMap<&RealPath, Vec<&Change>> {
        let mut all: BTreeMap<&RealPath, Vec<&Change>> = BTreeMap::new();
        self.changes.iter().for_each(|change| all.entry(&change.path).or_default().push(change));
        all
    }

    /// The changes that a restore has taken back, unless that restore has been taken back in its turn.
    pub fn taken_back(&self) -> HashSet<Position> {
        let (aims, mut taken) = (self.aims(), HashSet::new());
        if aims.is_empty() {
            return taken;
        }
        let by_path = self.by_path();
        let origins = moves::origins(&by_path);
        // The changes that a file has had under the name from which the first of these has moved it.
        let under_former_name = |changes: &&[&Change]| {
            let gone = origins.get(&changes.first()?.position)?;
            let there = &by_path[&gone.path];
            Some(&there[..there.partition_point(|it| it.position < gone.position)])
        };
        for changes in by_path.values() {
            for (at, restore) in changes.iter().enumerate().rev() {
                let aim = restore.blame.events().iter().find_map(|number| aims.get(number));
                let Some(aim) = aim.filter(|_| !taken.contains(&restore.position)) else { continue };
                let earlier = &changes[..at];
                let is_aimed_at = |change: &&Change| aim.is_some_and(|aim| self.covers(aim, change));
                let is_back = |change: &&Change| are_alike(change.before.as_ref(), restore.after.as_ref());
                // A deleted file may have come back with the changes from before its deletion.
                let standing = earlier.iter().position(is_back).filter(|_| restore.before.is_none()).unwrap_or(0);
                taken.extend(earlier[standing..].iter().copied().filter(is_aimed_at).map(|change| change.position));
                if restore.before.is_some() && !earlier.first().is_some_and(is_aimed_at) {
                    let former = std::iter::successors(under_former_name(&earlier), under_former_name).take(MOST_NAMES);
                    taken.extend(former.flatten().copied().filter(is_aimed_at).map(|change| change.position));
                }
                // If it has put back an earlier version as that was, all since then is gone.
                let first = earlier.iter().position(is_aimed_at).or_else(|| earlier.iter().rposition(is_back));
                if let Some(first) = first.filter(|first| is_back(&earlier[*first])) {
                    taken.extend(earlier[first..].iter().map(|change| change.position));
                }
            }
        }
        for git in self.git.iter().filter(|git| !git.change.loss.is_empty()) {
            let has_undone = |number: &&EventNumber| match aims[*number] {
                Some(Aim::Event(target)) => git.blame.events().contains(&target),
                // A rewind gives back only stashes.
                Some(Aim::Since(first, _)) => {
                    git.change.loss.has_only_stashes() && git.blame.events().iter().any(|event| *event >= first)
                }
                None => false,
            };
            let undos = Vec::from_iter(aims.keys().filter(has_undone));
            if !undos.is_empty() && self.has_brought_back(&undos, git) {
                taken.insert(git.position);
            }
        }
        taken
    }

    /// An `undo` that names files leaves branches and stashes alone.
    fn has_brought_back(&self, undos: &[&EventNumber], git: &ChangeInGit) -> bool {
        let loss = &git.change.loss;
        let is_of_undo = |later: &&ChangeInGit| later.blame.events().iter().any(|number| undos.contains(&number));
        let has_refs =
            |later: &ChangeInGit| !later.change.new_branches.is_empty() || !later.change.new_stashes.is_empty();
        (loss.refs.keys().all(|name| !name.starts_with(BRANCHES)) && loss.stashes.is_empty())
            || self.git.iter().filter(is_of_undo).any(has_refs)
    }

    /// Of each restore, if the event that it names is still known.
    fn aims(&self) -> HashMap<EventNumber, Option<Aim<'_>>> {
        let restores = self.events.iter().filter(|(_, event)| event.is_restore());
        restores.map(|(number, event)| (*number, self.aim_of(event))).collect()
    }

    /// A restore's command is `drystone undo ID`, `drystone rewind ID` or `drystone rewind start`, with its options.
    fn aim_of<'a>(&'a self, restore: &'a Event) -> Option<Aim<'a>> {
        let words = shell_words::split(&restore.command).ok()?;
        let named = match &words[..] {
            [_, _, start, _, session, ..] if start == "start" => {
                *self.events.iter().find(|(_, event)| event.session == *session)?.0
            }
            [_, _, id, ..] => self.with_id(id)?.0,
            _ => return None,
        };
        Some(match restore.cause {
            Cause::Rewind => Aim::Since(named, Some(restore.session.as_str()).filter(|session| !session.is_empty())),
            _ => Aim::Event(named),
        })
    }

    fn covers(&self, aim: Aim<'_>, change: &Change) -> bool {
        let look = [change.look];
        let makers = if change.blame == Blame::Nobody { &look } else { change.blame.events() };
        match aim {
            Aim::Event(number) => makers.contains(&number),
            Aim::Since(first, session) => {
                makers.iter().any(|number| *number >= first)
                    && session.is_none_or(|session| self.sure_session(&change.blame) == Some(session))
            }
        }
    }
}
