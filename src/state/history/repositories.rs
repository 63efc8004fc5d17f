//! The repositories in a project's work trees, as a checkpoint keeps up with them.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::git::{self, GitChange, GitState};
use super::git_loss::GitLoss;
use super::index::{Class, Index};
use super::place::Key;
use super::store::{Fact, Store};
use super::version::Author;
use crate::host::Host;
use crate::host::git::ObjectId;
use crate::model::path::RealPath;

/// By the root of each.
pub struct Repositories(pub BTreeMap<Key, GitState>);

/// What has happened in the repositories since the last look.
#[derive(Default)]
pub struct News {
    pub changes: Vec<(RealPath, GitChange)>,
    /// The folders of git's that have gone, or that lack objects which they had.
    pub lost: BTreeSet<RealPath>,
    /// Those of them in whose place there is another repository.
    pub replaced: BTreeSet<RealPath>,
    /// The roots of those that have gone over to another commit, and the commit that each has left.
    pub switched: BTreeMap<RealPath, ObjectId>,
    /// The files whose staged content is new.
    pub newly_staged: Vec<(RealPath, String)>,
}

impl Repositories {
    pub fn read(store: &Store) -> Result<Repositories> {
        store.fact(Fact::Repositories).map(Repositories)
    }

    pub fn write(&self, store: &Store) -> Result<()> {
        store.set_fact(Fact::Repositories, &self.0)
    }

    /// The roots of those in `trees` whose own files have changed.
    pub fn changed(&self, store: &Store, trees: &[RealPath]) -> BTreeSet<RealPath> {
        let all = self.0.iter().map(|(root, state)| (store.place.real(root), state));
        let in_trees = all.filter(|(root, _)| trees.iter().any(|tree| root.is_within(tree)));
        in_trees.filter(|(_, state)| !state.is_current(&store.place)).map(|(root, _)| root).collect()
    }

    /// Where git keeps what is the work tree's own. For a submodule or a linked worktree, that is in another's `.git`.
    pub fn own_folder(&self, store: &Store, root: &RealPath) -> Option<RealPath> {
        self.0.get(&store.place.key(root))?.folders.as_ref().map(|(own, _)| store.place.real(own))
    }

    /// Asks git about each of `roots`, and marks the files that it now has as committed. Returns how each was before.
    pub fn update(
        &mut self,
        host: &Host,
        store: &Store,
        index: &mut Index,
        roots: BTreeSet<RealPath>,
    ) -> Result<Vec<(RealPath, GitState)>> {
        let mut all_earlier = Vec::new();
        for root in roots {
            let key = store.place.key(&root);
            let earlier = self.0.remove(&key).unwrap_or_default();
            if let Some(now) = earlier.read_again(host, &store.place, &root) {
                mark_committed(host, index, &root, &now)?;
                self.0.insert(key, now);
            }
            all_earlier.push((root, earlier));
        }
        Ok(all_earlier)
    }

    /// This puts what they have lost into the store, where nothing refers to it until it is recorded.
    pub fn news_since(&self, host: &Host, store: &Store, all_earlier: Vec<(RealPath, GitState)>) -> Result<News> {
        let mut news = News::default();
        for (root, earlier) in all_earlier {
            let Some(now) = self.0.get(&store.place.key(&root)) else {
                news.lost.extend(earlier.is_known.then(|| root.child(".git")));
                continue;
            };
            let is_new = |name: &&String| earlier.staged.get(*name).map(|it| it.id) != Some(now.staged[*name].id);
            news.newly_staged.extend(now.staged.keys().filter(is_new).map(|name| (root.clone(), name.clone())));
            let repository = git::repository_at(host, &root);
            if now.has_lost_objects(&earlier, repository.as_ref()) {
                let history = earlier.folders.as_ref().map(|(_, common)| store.place.real(common));
                news.replaced.extend(history.clone().filter(|_| now.is_known && now.identity != earlier.identity));
                news.lost.extend(history);
                // The files that held the lost refs cannot be put back once git has gone on in them.
                if let Some(repository) = repository.filter(|_| now.is_known && now.identity == earlier.identity) {
                    let loss = GitLoss::between(&earlier, now, &repository, store)?;
                    news.changes.extend((!loss.is_empty()).then(|| (root, GitChange { loss, ..GitChange::default() })));
                }
            } else if let Some(repository) = &repository {
                let change = now.change_since(&earlier, repository, store)?;
                news.switched.extend(
                    earlier.head.filter(|_| now.has_switched(&earlier, &change)).map(|left| (root.clone(), left)),
                );
                news.changes.extend((!change.is_empty()).then_some((root, change)));
            }
        }
        Ok(news)
    }
}

fn mark_committed(host: &Host, index: &mut Index, root: &RealPath, state: &GitState) -> Result<()> {
    let Some(repository) = git::repository_at(host, root) else { return Ok(()) };
    let mut committed = Vec::new();
    index.visit(root, |folder, listing| {
        let files = listing.entries.iter().filter(|it| !it.version.is_folder() && it.class != Class::InGit);
        for entry in files.filter(|entry| entry.version.author != Author::Commit) {
            let real = folder.child(&entry.name);
            if state.has_committed(&repository, &real, &entry.version) {
                committed.push(real);
            }
        }
    })?;
    committed.iter().try_for_each(|real| {
        index.update_entry(real, |entry| (entry.version.author, entry.class) = (Author::Commit, Class::Tracked))
    })
}
