//! Whether what a call would throw away is only its own session's work, and is saved.

use anyhow::Result;

use super::checkpointer::Checkpointer;
use super::git::Stash;
use super::index::{Class, Entry};
use super::seen;
use super::version::{Author, Omission, SessionTag};
use crate::model::hazard::{LostStash, LostWork};
use crate::model::path::RealPath;

pub struct Ownership<'a> {
    checkpointer: &'a Checkpointer<'a>,
    session: Author,
}

/// Which of a folder's files would go.
#[derive(Clone, Copy, PartialEq)]
enum Taken {
    All,
    NotIgnored,
}

impl<'a> Ownership<'a> {
    pub fn new(checkpointer: &'a Checkpointer<'a>, session: &str) -> Ownership<'a> {
        Ownership { checkpointer, session: Author::Session(SessionTag::of(session)) }
    }

    pub fn covers(&self, lost: &LostWork) -> Result<bool> {
        Ok(match lost {
            LostWork::Files { files, .. } => {
                // git spells a folder with a slash at its end.
                for file in files.iter().map(|file| RealPath::assume(file.normalized())) {
                    if !self.has_only_own(&file, Taken::All)? {
                        return Ok(false);
                    }
                }
                true
            }
            LostWork::Stash { root, which } => {
                let Checkpointer { repositories, store, .. } = self.checkpointer;
                let Some(git) = repositories.0.get(&store.place.key(root)).filter(|git| git.is_known) else {
                    return Ok(false);
                };
                let is_own = |stash: &Stash| stash.author == self.session;
                match which {
                    LostStash::Entry(number) => git.stashes.get(*number).is_none_or(is_own),
                    LostStash::Stored => git.stashes.iter().all(is_own),
                    LostStash::JustMade => self.has_only_own(root, Taken::NotIgnored)?,
                    LostStash::Any => git.stashes.iter().all(is_own) && self.has_only_own(root, Taken::NotIgnored)?,
                }
            }
            LostWork::Added { root } => self.has_only_own(root, Taken::NotIgnored)?,
            LostWork::EarlierChanges => true,
            LostWork::Unknown => false,
        })
    }

    fn has_only_own(&self, real: &RealPath, taken: Taken) -> Result<bool> {
        let Checkpointer { index, repositories, store, .. } = self.checkpointer;
        let is_taken = |class: Class| class != Class::InGit && (taken == Taken::All || class != Class::Ignored);
        let mut is_own = match index.entry(real)? {
            Some(entry) => self.is_own(&entry),
            None => index.listing(real)?.is_some() || seen::is_covered(index, real)?,
        };
        index.visit(real, |_, listing| {
            let is_whole = matches!(listing.rest, None | Some(Omission::Regenerable));
            let is_own_repository = |entry: &Entry| entry.name != ".git" || entry.version.author == self.session;
            let mut entries = listing.entries.iter();
            is_own &= !is_taken(listing.class)
                || is_whole
                    && entries.all(|it| match it.class {
                        Class::InGit => taken == Taken::NotIgnored || is_own_repository(it),
                        class => !is_taken(class) || self.is_own(it),
                    });
        })?;
        let is_staged_by_others = repositories.0.iter().any(|(root, git)| {
            let root = store.place.real(root);
            git.staged.iter().any(|(name, staged)| staged.author != self.session && root.child(name).is_within(real))
        });
        Ok(is_own && !is_staged_by_others)
    }

    fn is_own(&self, Entry { name, version, .. }: &Entry) -> bool {
        // A worktree's pointer to its repository is nobody's work.
        version.is_folder()
            || name == ".git"
            || version.author == Author::Commit
            || (version.author == self.session && version.omission().is_none())
    }
}
