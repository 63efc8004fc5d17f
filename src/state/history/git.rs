//! What a checkpoint knows of a repository: its branches, tags, stashes and staged content, and how they have changed.
//!
//! git is started, and its objects and refs are looked at, only when one of the files in which it keeps these has changed.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::git_loss::GitLoss;
use super::place::{Key, Place};
use super::store::Store;
use super::version::{Author, Content, Version};
use crate::host::git::{ObjectId, Repository};
use crate::host::platform::Time;
use crate::host::{Host, ProjectId, Stamp};
use crate::model::answer::CannotSay;
use crate::model::path::{Kind, RealPath};
use crate::model::text::{self, Text};

pub const BRANCHES: &str = "refs/heads";
pub const TAGS: &str = "refs/tags";
pub const NOTES: &str = "refs/notes";
pub const STASH: &str = "refs/stash";
const STASH_LOG: &str = "logs/refs/stash";
const REFTABLE: &str = "reftable/tables.list";
/// The mode of a submodule in the index.
const SUBMODULE: &str = "160000";
/// For each branch: its commit, which work tree has it checked out, and its name.
const BRANCH_FORMAT: &str = "--format=%(objectname) \
    %(if)%(HEAD)%(then)here%(else)%(if)%(worktreepath)%(then)elsewhere%(else)none%(end)%(end) %(refname)";
/// Of the commits that one change adds or drops, so many are named.
const COMMITS_NAMED: &str = "--max-count=50";
/// Of a larger file, the size has to tell whether git has it as it is.
const HASHED_BYTES: u64 = 16 << 20;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct GitState {
    /// The files and folders that git changes when any of the rest changes.
    watched: Vec<(Key, Option<Stamp>)>,
    /// The folder with the index and `HEAD`, and the one with the history. They differ in a linked worktree.
    pub folders: Option<(Key, Key)>,
    /// Of the folder with the history. Another repository at the same path has another.
    pub identity: String,
    /// git could say. If not, the rest is as it was when git last could, and no file counts as committed.
    pub is_known: bool,
    /// When git was asked, in seconds since 1970.
    asked: i64,
    pub head: Option<ObjectId>,
    /// The whole name of the branch that is checked out.
    branch: Option<Text>,
    /// By the whole name of the ref.
    pub branches: BTreeMap<Text, ObjectId>,
    /// And the refs of notes.
    pub tags: BTreeMap<Text, ObjectId>,
    /// The branches that other work trees have checked out. What happens to them is told there.
    elsewhere: BTreeSet<Text>,
    /// Newest first.
    pub stashes: Vec<Stash>,
    /// Where the index differs from the commit, by the path from the root.
    pub staged: BTreeMap<String, Staged>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Stash {
    pub commit: ObjectId,
    pub message: Text,
    pub author: Author,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Staged {
    /// In octal, as git writes it.
    pub mode: String,
    pub id: ObjectId,
    pub author: Author,
}

/// What has happened in a repository between two looks. Its texts may hold anything.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct GitChange {
    /// The branch, or else the commit, that the work tree has left, and the one that it has gone to.
    pub switch: Option<(String, String)>,
    pub new_branches: Vec<String>,
    /// Newest first.
    pub commits: Vec<Commit>,
    /// Those that no branch has any more, as after a reset or an amend.
    pub dropped_commits: Vec<Commit>,
    pub new_stashes: Vec<Stash>,
    pub loss: GitLoss,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Commit {
    pub id: ObjectId,
    pub subject: Text,
}

impl GitState {
    pub fn is_current(&self, place: &Place) -> bool {
        let is_same = |(file, stamp): &(Key, Option<Stamp>)| Stamp::of(&place.real(file)).ok().flatten() == *stamp;
        !self.watched.is_empty() && self.watched.iter().all(is_same)
    }

    /// When git last changed any of its own files.
    pub fn last_change(&self) -> Time {
        self.watched.iter().filter_map(|(_, stamp)| stamp.map(|stamp| stamp.changed)).max().unwrap_or_default()
    }

    /// The state as it is now. `None` if `root` has no `.git` any more. New stashes and staged content count as the user's.
    pub fn read_again(&self, host: &Host, place: &Place, root: &RealPath) -> Option<GitState> {
        Stamp::of(&root.child(".git")).ok()??;
        let repository = repository_at(host, root);
        // The stamps are taken first, so that a change while git is being asked shows next time.
        let files = repository.as_ref().map_or_else(|| vec![root.child(".git")], |git| watched_files(host, git));
        let watched = files.iter().map(|file| (place.key(file), Stamp::of(file).ok().flatten())).collect();
        let mut unknown = GitState { watched, is_known: false, ..self.clone() };
        if let Some(git) = &repository {
            unknown.folders = Some((place.key(&git.own_folder()), place.key(&git.common_folder())));
            unknown.identity = ProjectId::of(&git.common_folder()).as_str().to_owned();
        }
        Some(repository.and_then(|repository| unknown.asked_of(&repository).ok()).unwrap_or(unknown))
    }

    fn asked_of(&self, repository: &Repository<'_>) -> Result<GitState, CannotSay> {
        let ask = |args: &[&str]| repository.output(args, b"").map(|output| text::clean(&output));
        let GitState { watched, folders, identity, .. } = self.clone();
        let mut state =
            GitState { watched, folders, identity, is_known: true, asked: Stamp::now().0, ..GitState::default() };
        for line in ask(&["for-each-ref", BRANCH_FORMAT, BRANCHES, TAGS, NOTES])?.lines() {
            let [id, holder, name] = Vec::from_iter(line.split(' '))[..] else { return Err(CannotSay) };
            let (id, name) = (ObjectId::parse(id)?, Text::with_gaps(name));
            match holder {
                "here" => (state.head, state.branch) = (Some(id), Some(name.clone())),
                "elsewhere" => _ = state.elsewhere.insert(name.clone()),
                _ => {}
            }
            if name.starts_with(BRANCHES) { &mut state.branches } else { &mut state.tags }.insert(name, id);
        }
        if state.head.is_none() {
            state.head = ObjectId::parse(ask(&["rev-parse", "--quiet", "--verify", "HEAD"])?.trim()).ok();
        }
        let exists = |name: &str| self.watched.iter().any(|(file, stamp)| file.0.ends_with(name) && stamp.is_some());
        if exists(STASH_LOG) || exists(REFTABLE) {
            let log =
                ask(&["log", "--no-show-signature", "--ignore-missing", "-g", "-z", "--format=%H %gs", STASH, "--"])?;
            for Commit { id, subject } in commits_in(&log)? {
                let author = self.stashes.iter().find(|it| it.commit == id).map_or(Author::User, |it| it.author);
                state.stashes.push(Stash { commit: id, message: subject, author });
            }
        }
        let base = state.head.unwrap_or_else(|| repository.empty_tree()).to_string();
        let changes = ask(&["diff-index", "--cached", "--no-renames", "-z", &base, "--"])?;
        let mut fields = changes.split('\0');
        while let (Some(change), Some(name)) = (fields.next(), fields.next()) {
            if let [_, mode, _, id, "A" | "M" | "T"] = Vec::from_iter(change.split(' '))[..]
                && mode != SUBMODULE
            {
                let id = ObjectId::parse(id)?;
                let author = self.staged.get(name).filter(|it| it.id == id).map_or(Author::User, |it| it.author);
                state.staged.insert(name.to_owned(), Staged { mode: mode.to_owned(), id, author });
            }
        }
        Ok(state)
    }

    /// Whether the current commit has the file at `real` as git would take it from this version.
    pub fn has_committed(&self, repository: &Repository<'_>, real: &RealPath, version: &Version) -> bool {
        let is_staged = real.within(&repository.root).is_some_and(|name| self.staged.contains_key(name));
        let Some(indexed) = repository.indexed(real).filter(|_| self.is_known && !is_staged) else { return false };
        let stamp = version.stamp;
        let is_untouched =
            (stamp.size, stamp.modified, stamp.changed) == (indexed.size, indexed.modified, indexed.changed);
        match &version.content {
            Content::Link(target) => indexed.id.names(target.to_os().as_os_str().as_encoded_bytes()),
            _ => (is_untouched && indexed.is_settled) || repository.matches_index(real).is_yes(),
        }
    }

    /// Whether a work tree has this branch checked out, and so may amend, reset or rebase it as a part of its work.
    pub fn works_on(&self, branch: &Text) -> bool {
        self.branch.as_ref() == Some(branch) || self.elsewhere.contains(branch)
    }

    /// The commits that keep this work tree's history alive.
    fn tips(&self) -> BTreeSet<ObjectId> {
        let own = self.branches.iter().filter(|(name, _)| !self.elsewhere.contains(*name)).map(|(_, tip)| *tip);
        own.chain(self.head).collect()
    }

    /// Whether git no longer has something that `earlier` had, so that only the saved `.git` folder can give it back.
    pub fn has_lost_objects(&self, earlier: &GitState, repository: Option<&Repository<'_>>) -> bool {
        let objects = |state: &GitState| {
            let stashes = state.stashes.iter().map(|stash| stash.commit);
            let staged = state.staged.values().map(|staged| staged.id);
            state
                .tips()
                .into_iter()
                .chain(state.tags.values().copied())
                .chain(stashes)
                .chain(staged)
                .collect::<BTreeSet<_>>()
        };
        // A damaged repository can say nothing, and so still seems to have all.
        let doubted = if self.is_known { &objects(earlier) - &objects(self) } else { objects(earlier) };
        if doubted.is_empty() || !earlier.is_known {
            return false;
        }
        let Some(repository) = repository else { return true };
        let answers = repository.output(&["cat-file", "--batch-check"], lines("", &doubted).as_bytes());
        answers.map_or(!self.is_known, |answers| text::clean(&answers).contains(" missing"))
    }

    /// Whether the work tree has gone over to another commit, while a branch still has the one that it left.
    pub fn has_switched(&self, earlier: &GitState, change: &GitChange) -> bool {
        earlier.head.is_some_and(|left| Some(left) != self.head) && change.dropped_commits.is_empty()
    }

    pub fn change_since(&self, earlier: &GitState, repository: &Repository<'_>, store: &Store) -> Result<GitChange> {
        if !self.is_known || !earlier.is_known {
            return Ok(GitChange::default());
        }
        let only_in = |one: &GitState, other: &GitState, options: &[&str]| {
            let others = BTreeSet::from_iter(other.branches.values().copied().chain(other.head));
            let own = &one.tips() - &others;
            if own.is_empty() {
                return Vec::new();
            }
            let args =
                ["log", "--no-show-signature", "--ignore-missing", "-z", "--format=%H %s", COMMITS_NAMED, "--stdin"];
            let log =
                repository.output(&[&args, options].concat(), (lines("", &own) + &lines("^", &others)).as_bytes());
            log.and_then(|log| commits_in(&text::clean(&log))).unwrap_or_default()
        };
        // What a pull or a checkout brings was committed long before.
        let since = format!("--max-age={}", earlier.asked - 1);
        let is_new = |name: &&Text| !earlier.branches.contains_key(*name);
        let has_stash = |stash: &&Stash| earlier.stashes.iter().any(|it| it.commit == stash.commit);
        let has_moved = earlier.branch != self.branch || (self.branch.is_none() && earlier.head != self.head);
        Ok(GitChange {
            switch: earlier.position().zip(self.position()).filter(|_| has_moved),
            new_branches: self.branches.keys().filter(is_new).map(|name| short_name(name).to_owned()).collect(),
            commits: only_in(self, earlier, &[&since]),
            dropped_commits: only_in(earlier, self, &[]),
            new_stashes: self.stashes.iter().filter(|stash| !has_stash(stash)).cloned().collect(),
            loss: GitLoss::between(earlier, self, repository, store)?,
        })
    }

    fn position(&self) -> Option<String> {
        self.branch.as_ref().map(|name| short_name(name).to_owned()).or_else(|| Some(short_id(self.head?)))
    }
}

impl GitChange {
    /// Whether git may have put other versions of files in place, and kept the ones that were there.
    pub fn may_swap_files(&self) -> bool {
        self.switch.is_some() || !self.new_stashes.is_empty() || !self.loss.stashes.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        self.switch.is_none()
            && self.new_branches.is_empty()
            && self.commits.is_empty()
            && self.dropped_commits.is_empty()
            && self.new_stashes.is_empty()
            && self.loss.is_empty()
    }
}

pub fn repository_at<'h>(host: &'h Host, root: &RealPath) -> Option<Repository<'h>> {
    host.repository(root).filter(|git| git.root == *root)
}

/// Those of `files` whose very bytes a commit has. A filter, LFS or a line-end setting may have given git others.
pub fn copied_in(
    commit: ObjectId,
    repository: &Repository<'_>,
    store: &Store,
    files: &[(&RealPath, &Version)],
) -> BTreeSet<RealPath> {
    let name = |path: &RealPath| path.within(&repository.root).filter(|name| !name.contains('\n')).map(str::to_owned);
    let questions =
        String::from_iter(files.iter().map(|(path, _)| format!("{commit}:{}\n", name(path).unwrap_or_default())));
    let args = ["cat-file", "--batch-check=%(objectname) %(objectsize)"];
    let answers =
        text::clean(&repository.output(&args, &text::to_bytes(&Text::with_gaps(questions))).unwrap_or_default());
    let is_copy = |version: &Version, answer: &str| {
        let (id, size) = answer.split_once(' ')?;
        let (id, size) = (ObjectId::parse(id).ok()?, size.parse::<u64>().ok()?);
        Some(size == version.stamp.size && (size > HASHED_BYTES || id.names(&store.read(version).ok()?)))
    };
    let copied = files.iter().zip(answers.lines()).filter(|((_, version), it)| is_copy(version, it) == Some(true));
    copied.map(|((path, _), _)| (*path).clone()).collect()
}

/// One line for each object, as git reads them.
pub fn lines<'a>(prefix: &str, objects: impl IntoIterator<Item = &'a ObjectId>) -> String {
    objects.into_iter().map(|id| format!("{prefix}{id}\n")).collect()
}

pub fn short_name(branch: &str) -> &str {
    branch.strip_prefix("refs/heads/").unwrap_or(branch)
}

pub fn short_id(id: ObjectId) -> String {
    id.to_string()[..8].to_owned()
}

fn commits_in(log: &str) -> Result<Vec<Commit>, CannotSay> {
    let lines = log.split('\0').filter_map(|line| line.split_once(' '));
    lines.map(|(id, subject)| Ok(Commit { id: ObjectId::parse(id)?, subject: Text::with_gaps(subject) })).collect()
}

fn watched_files(host: &Host, repository: &Repository<'_>) -> Vec<RealPath> {
    let (own, common) = (repository.own_folder(), repository.common_folder());
    let mut files = vec![own.child("index"), own.child("HEAD")];
    files.extend(["objects/pack", "packed-refs", "refs", STASH_LOG, REFTABLE].map(|name| common.child(name)));
    // A linked worktree's files outlive it.
    files.extend((own != repository.root.child(".git")).then(|| repository.root.child(".git")));
    // git replaces a ref's file, so its folder shows every change.
    for refs in [BRANCHES, TAGS, NOTES] {
        files.extend(host.find(&common.child(refs), |_| true, |_, kind| kind == Kind::Folder).paths);
    }
    files
}
