//! The branches, tags, stashes and staged content that a repository has lost, and giving them back.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use anyhow::{Result, anyhow, bail};
use serde::{Deserialize, Serialize};

use super::blobs::BlobId;
use super::git::{self, GitState, NOTES, STASH, Staged, Stash, TAGS, short_name};
use super::store::Store;
use crate::host::Host;
use crate::host::git::{ObjectId, Repository};
use crate::model::path::{self, RealPath, WrittenPath};
use crate::model::text::{self, Text};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct GitLoss {
    /// Branches, tags and the refs of notes, by their whole names. Another may have taken the name.
    pub refs: BTreeMap<Text, ObjectId>,
    /// Newest first.
    pub stashes: Vec<Stash>,
    /// By the path from the repository's root.
    pub staged: BTreeMap<String, Staged>,
    /// A pack of the objects that only these had, since git is now free to prune them.
    pub pack: Option<BlobId>,
    /// Staged content that is kept for itself, as release 0.2.0 kept it.
    pub loose: Vec<BlobId>,
}

impl GitLoss {
    /// What `earlier` had that is now nowhere.
    pub fn between(earlier: &GitState, now: &GitState, repository: &Repository<'_>, store: &Store) -> Result<GitLoss> {
        let GitState { branches, tags, mut stashes, mut staged, .. } = earlier.clone();
        let is_lost = |(name, id): &(Text, ObjectId)| match (now.branches.get(name), now.tags.get(name)) {
            (Some(tip), _) => {
                tip != id && !earlier.works_on(name) && is_unreached(*id, now.branches.values(), repository)
            }
            // Each new note is a commit on top of the earlier ones.
            (None, Some(tip)) if name.starts_with(NOTES) => tip != id && is_unreached(*id, [tip], repository),
            (None, tag) => tag != Some(id),
        };
        let refs = branches.into_iter().chain(tags).filter(is_lost).collect();
        stashes.retain(|stash| now.stashes.iter().all(|it| it.commit != stash.commit));
        // What was only moved is still in the commit.
        let committed = OnceCell::new();
        staged.retain(|name, Staged { id, .. }| {
            let file = repository.root.child(name);
            repository.indexed(&file).is_none_or(|entry| entry.id != *id)
                && !repository.file_has(&file, *id)
                && !committed.get_or_init(|| objects_in(repository, earlier.head)).contains(&id.to_string())
        });
        let mut loss = GitLoss { refs, stashes, staged, ..GitLoss::default() };
        if !loss.is_empty() {
            let stashes = loss.stashes.iter().map(|stash| &stash.commit);
            let wanted = loss.refs.values().chain(stashes).chain(loss.staged.values().map(|staged| &staged.id));
            let revisions = git::lines("", wanted) + &git::lines("^", now.branches.values());
            let pack = repository.output(&["pack-objects", "--revs", "--stdout", "--quiet"], revisions.as_bytes());
            loss.pack = pack.ok().map(|pack| store.put_bytes(&pack)).transpose()?;
        }
        Ok(loss)
    }

    pub fn is_empty(&self) -> bool {
        self.refs.is_empty() && self.stashes.is_empty() && self.staged.is_empty()
    }

    pub fn has_only_stashes(&self) -> bool {
        self.refs.is_empty() && self.staged.is_empty()
    }

    pub fn blobs(&self) -> impl Iterator<Item = BlobId> {
        self.pack.iter().chain(&self.loose).copied()
    }

    /// Each thing that the repository at `root` lost, in words. They may hold anything, so they are not yet safe to print.
    pub fn describe(&self, root: &RealPath, project: &WrittenPath) -> Vec<String> {
        let refs = self.refs.keys().map(|name| describe_ref(name));
        let stashes = self.stashes.iter().map(|_| "a stash".to_owned());
        let staged = self.staged.keys().map(|name| root.child(name));
        let staged = staged.map(|file| format!("staged {}", file.within(project).unwrap_or(file.as_str())));
        refs.chain(stashes).chain(staged).collect()
    }

    /// Gives it all back, and returns what could not be. No branch or tag that exists is moved.
    pub fn restore(&self, host: &Host, store: &Store, root: &RealPath) -> Vec<anyhow::Error> {
        let now = GitState::default().read_again(host, &store.place, root).filter(|now| now.is_known);
        let (Some(repository), Some(now)) = (git::repository_at(host, root), now) else {
            return vec![anyhow!("git cannot work in {}", root.show())];
        };
        let run = |what: &str, args: &[&str]| {
            repository.change(args, b"").map_err(|said| anyhow!("cannot restore {what}: {}", said.trim()))
        };
        // Without these, git most likely has the objects still. If it does not, it says so below.
        for id in self.blobs() {
            let args: &[&str] =
                if self.pack == Some(id) { &["unpack-objects", "-q"] } else { &["hash-object", "-w", "--stdin"] };
            let mut bytes = Vec::new();
            if store.write_blob(id, &mut bytes).is_ok() {
                let _ = repository.change(args, &bytes);
            }
        }
        let refs = self.refs.iter().map(|(name, commit)| {
            let what = describe_ref(name);
            let Some(tip) = now.branches.get(name).or(now.tags.get(name)) else {
                return run(&format!("the {what}"), &["update-ref", name, &commit.to_string(), ""]);
            };
            if tip == commit {
                return Ok(());
            }
            let beside = format!("{name}-{}", git::short_id(*commit));
            if !now.branches.contains_key(beside.as_str()) && !now.tags.contains_key(beside.as_str()) {
                run(&format!("the {what}"), &["update-ref", &beside, &commit.to_string(), ""])?;
            }
            bail!("there is another {what} now, so the lost one is back as the {}", describe_ref(&beside))
        });
        let is_missing = |stash: &&Stash| now.stashes.iter().all(|it| it.commit != stash.commit);
        let stashes = self.stashes.iter().rev().filter(is_missing).map(|Stash { commit, message, .. }| {
            run("a stash", &["update-ref", "--create-reflog", "-m", message, STASH, &commit.to_string()])
        });
        let staged = self.staged.iter().map(|(name, Staged { mode, id, .. })| {
            let what = format!("the staged {}", root.child(name).as_str());
            run(&what, &["cat-file", "-e", &id.to_string()])?;
            run(&what, &["update-index", "--add", "--replace", "--cacheinfo", &format!("{mode},{id},{name}")])
        });
        refs.chain(stashes).chain(staged).filter_map(Result::err).collect()
    }
}

fn is_unreached<'a>(
    commit: ObjectId,
    tips: impl IntoIterator<Item = &'a ObjectId>,
    repository: &Repository<'_>,
) -> bool {
    let revisions = git::lines("", [&commit]) + &git::lines("^", tips);
    let unreached = repository.output(&["rev-list", "--max-count=1", "--stdin"], revisions.as_bytes());
    unreached.is_ok_and(|commits| !commits.is_empty())
}

fn describe_ref(name: &str) -> String {
    match path::within(name, TAGS) {
        Some(tag) => format!("tag {tag}"),
        None if name.starts_with(NOTES) => format!("ref {name}"),
        None => format!("branch {}", short_name(name)),
    }
}

/// The ids of a commit's files, one to a line.
fn objects_in(repository: &Repository<'_>, commit: Option<ObjectId>) -> Text {
    let listing = commit.and_then(|id| repository.output(&["ls-tree", "-r", "--full-tree", &id.to_string()], b"").ok());
    text::clean(&listing.unwrap_or_default())
}
