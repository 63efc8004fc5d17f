//! What a session has done in git, as it stands now.

use std::collections::BTreeMap;

use super::files::Maker;
use super::summary::{Commit, InGit, show};
use crate::host::Host;
use crate::model::path::RealPath;
use crate::state::history::{self, ChangeInGit, GitChange, Past, short_id};

pub fn outcome(host: &Host, past: &Past, session: &str) -> Vec<InGit> {
    let mut repositories: BTreeMap<&RealPath, InGit> = BTreeMap::new();
    for ChangeInGit { root, change, blame, .. } in &past.git {
        let maker = Maker::of(blame, past, session);
        if maker.may_be_session() {
            let new = || InGit { repository: host.short(root), ..InGit::default() };
            let outcome = repositories.entry(root).or_insert_with(new);
            outcome.add_own(change);
            outcome.doubtful |= maker == Maker::Doubtful;
        } else if let Some(outcome) = repositories.get_mut(root) {
            outcome.add_later(change);
        }
    }
    let mut all = Vec::from_iter(repositories.into_values());
    for outcome in &mut all {
        if outcome.found_on == outcome.left_on {
            (outcome.found_on, outcome.left_on) = (None, None);
        }
        outcome.now_on.take_if(|now| outcome.left_on.as_ref().is_none_or(|left| left == now));
        [&mut outcome.commits, &mut outcome.dropped_commits, &mut outcome.stashes]
            .into_iter()
            .for_each(|it| it.reverse());
    }
    all.retain(|it| {
        let has_commits = [&it.commits, &it.dropped_commits, &it.stashes].iter().any(|list| !list.is_empty());
        it.left_on.is_some() || !it.new_branches.is_empty() || has_commits
    });
    all
}

fn shown(commit: &history::Commit) -> Commit {
    Commit { id: short_id(commit.id), subject: show(&commit.subject) }
}

/// Returns whether it was there.
fn remove(commits: &mut Vec<Commit>, id: &str) -> bool {
    commits.iter().rposition(|commit| commit.id == id).map(|at| commits.remove(at)).is_some()
}

/// While these are at work, the lists are oldest first.
impl InGit {
    fn add_own(&mut self, change: &GitChange) {
        if let Some((from, to)) = &change.switch {
            self.found_on.get_or_insert_with(|| show(from));
            (self.left_on, self.now_on) = (Some(show(to)), None);
        }
        self.remove_lost(change);
        self.new_branches.extend(change.new_branches.iter().map(|name| show(name)));
        // A commit that it has made and then amended is in neither list.
        for commit in change.dropped_commits.iter().rev().map(shown) {
            if !remove(&mut self.commits, &commit.id) {
                self.dropped_commits.push(commit);
            }
        }
        for commit in change.commits.iter().rev().map(shown) {
            if !remove(&mut self.dropped_commits, &commit.id) {
                self.commits.push(commit);
            }
        }
        let stashes = change.new_stashes.iter().rev();
        self.stashes.extend(stashes.map(|stash| Commit { id: short_id(stash.commit), subject: show(&stash.message) }));
    }

    fn add_later(&mut self, change: &GitChange) {
        if let Some((_, to)) = &change.switch {
            self.now_on = Some(show(to));
        }
        self.remove_lost(change);
        change.commits.iter().for_each(|commit| _ = remove(&mut self.dropped_commits, &short_id(commit.id)));
    }

    fn remove_lost(&mut self, GitChange { loss, .. }: &GitChange) {
        self.new_branches.retain(|name| !loss.refs.keys().any(|lost| show(lost) == format!("refs/heads/{name}")));
        loss.stashes.iter().for_each(|stash| _ = remove(&mut self.stashes, &short_id(stash.commit)));
    }
}
