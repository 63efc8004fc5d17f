//! Finding what a call is seen to destroy and no checkpoint has: outside the project, or in what was left out.

use std::collections::BTreeMap;
use std::io;

use anyhow::{Context, Result, anyhow};

use super::admit;
use super::index::Index;
use super::upcoming::Upcoming;
use super::version::{Content, Omission};
use crate::host::{Host, Stamp, Visitor, WalkEnd};
use crate::model::effect::{Access, Effect, FileEffect, Step};
use crate::model::limits;
use crate::model::path::{Kind, RealPath};
use crate::model::tree::{IgnoreFiles, Test, Tree};
use crate::policy::Policy;

/// The files that neither a tool nor a checkpoint could give back. In doubt, a file is among them.
#[derive(Default)]
pub struct AtRisk {
    pub files: BTreeMap<RealPath, Stamp>,
    /// There are more than are listed.
    pub is_too_many: bool,
}

impl AtRisk {
    /// Without an `index`, nothing counts as saved.
    pub fn find(steps: &[Step], policy: &Policy<'_>, host: &Host, index: Option<&Index>) -> Result<AtRisk> {
        let mut search = Search::new(policy, host, index);
        let mut moved = Vec::new();
        for (position, step) in steps.iter().enumerate().filter(|(_, step)| !step.remote) {
            search.steps = &steps[..=position];
            let Effect::File(effect) = &step.effect else { continue };
            if effect.path.kind.is_none() {
                if matches!(effect.access, Access::Delete | Access::Write | Access::Edit) {
                    search.unseen(&effect.path.real);
                }
                continue;
            }
            match effect.access {
                Access::Move if search.is_moved_out_of_sight(&steps[position..]) => search.effect(effect),
                Access::Move => moved.push(effect),
                Access::Delete => {
                    // What the call itself has put there may be something that it moved.
                    if effect.path.kind != host.kind(&effect.path.real) {
                        moved.drain(..).for_each(|source| search.effect(source));
                    }
                    search.effect(effect);
                }
                Access::Write | Access::Edit => search.effect(effect),
                _ => {}
            }
        }
        search.error.map_or(Ok(search.at_risk), Err)
    }

    /// What is worth saving if there is room, and no question if not. A file that a call moves from outside the project has
    /// to be known for that to be taken back, and one in a folder there may be replaced by what a call unpacks.
    pub fn worth_knowing(upcoming: &Upcoming<'_>, index: &Index) -> AtRisk {
        let Upcoming { steps, policy, seen, footprint, .. } = upcoming;
        let mut search = Search::new(policy, seen, Some(index));
        for effect in steps.iter().filter_map(Step::local_file) {
            let real = &effect.path.real;
            match (effect.access, effect.path.kind) {
                _ if policy.work_trees().iter().any(|root| real.is_within(root)) => {}
                (Access::Move, _) => search.effect(effect),
                (Access::Append, Some(Kind::Folder)) if footprint.paths.contains(real) => {
                    search.deletes = true;
                    search.folder(real, &Tree::all());
                }
                _ => {}
            }
        }
        if search.at_risk.is_too_many { AtRisk::default() } else { search.at_risk }
    }

    /// Whether there is anything to lose. Empty folders are not.
    pub fn has_content(&self) -> bool {
        self.is_too_many || self.files.values().any(|stamp| stamp.kind() != Kind::Folder)
    }

    pub fn bytes(&self) -> u64 {
        self.files.values().filter(|stamp| stamp.kind() == Kind::File).map(|stamp| stamp.size).sum()
    }

    /// Leaves out what git has byte for byte, in a repository that `steps` leave alone. That is the next best to a copy.
    pub fn without_committed(mut self, host: &Host, steps: &[Step]) -> AtRisk {
        let is_deleted = |history: &RealPath| {
            let mut deleted = steps.iter().filter_map(|step| match &step.effect {
                Effect::File(file) if file.access == Access::Delete => Some(&file.path.real),
                _ => None,
            });
            deleted.any(|real| history.is_within(real))
        };
        let mut tracked = BTreeMap::new();
        self.files.retain(|real, _| {
            let Some(git) = host.repository(&real.parent()).filter(|git| !is_deleted(&git.common_folder())) else {
                return true;
            };
            tracked.entry(git.root.clone()).or_insert_with(|| git.tracked().unwrap_or_default()).get(real)
                != Some(&true)
        });
        self
    }
}

/// Whether what is at a path now has nothing to lose: it is saved, or a tool can make it again, or it is not there.
/// For a folder this says nothing of what is in it.
pub fn is_covered(index: &Index, real: &RealPath) -> Result<bool> {
    let Some(stamp) = Stamp::of(real).with_context(|| format!("cannot look at {}", real.show()))? else {
        return Ok(true);
    };
    Ok(match index.entry(real)? {
        Some(entry) if entry.version.is_folder() => stamp.kind() == Kind::Folder,
        Some(entry) => !matches!(entry.version.content, Content::Unsaved(_)) && entry.version.stamp == stamp,
        None => index.nearest_above(real)?.is_some_and(|(_, listing)| listing.rest == Some(Omission::Regenerable)),
    })
}

struct Search<'a> {
    policy: &'a Policy<'a>,
    host: &'a Host,
    index: Option<&'a Index>,
    /// The call's steps, up to the one at hand.
    steps: &'a [Step],
    at_risk: AtRisk,
    error: Option<anyhow::Error>,
    deletes: bool,
}

impl<'a> Search<'a> {
    fn new(policy: &'a Policy<'a>, host: &'a Host, index: Option<&'a Index>) -> Search<'a> {
        Search { policy, host, index, steps: &[], at_risk: AtRisk::default(), error: None, deletes: false }
    }

    fn effect(&mut self, effect: &FileEffect) {
        let real = &effect.path.real;
        if !super::footprint::is_worth_saving(real, self.policy)
            || self.at_risk.is_too_many
            || self.is_in_tools_folder(real)
        {
            return;
        }
        self.deletes = !matches!(effect.access, Access::Write | Access::Edit);
        if effect.path.kind != Some(Kind::Folder) {
            self.take(real);
        } else if let Some(tree) = &effect.tree {
            self.folder(real, tree);
        }
    }

    /// A path at which nothing is seen. A wildcard stays as written if its folder cannot be listed.
    fn unseen(&mut self, real: &RealPath) {
        let folder = real.parent();
        if super::footprint::is_worth_saving(real, self.policy) && !self.is_in_tools_folder(real) {
            self.closed(if real.name().contains(['*', '?', '[']) { &folder } else { real });
        }
    }

    /// What is in a closed folder cannot be saved. It is at risk only if the call can get in.
    fn closed(&mut self, real: &RealPath) {
        if let Some(folder) = self.host.opened_by(self.steps, real) {
            self.error = Some(anyhow!("cannot read {}", folder.show()));
        }
    }

    /// Whether the move that `steps` start with ends where nothing is saved, and where a later delete is not asked about.
    fn is_moved_out_of_sight(&self, steps: &[Step]) -> bool {
        let destination = steps.iter().find_map(|step| match &step.effect {
            Effect::File(file) if file.access == Access::Write => Some(&file.path.real),
            _ => None,
        });
        destination.is_some_and(|real| self.policy.is_scratch(real) || self.is_in_tools_folder(real))
    }

    fn is_in_tools_folder(&self, real: &RealPath) -> bool {
        let is_top = |folder: &RealPath| *folder == self.host.home || self.policy.work_trees().contains(folder);
        real.ancestors().skip(1).take_while(|it| !is_top(it)).any(|folder| admit::is_regenerable(self.host, &folder))
    }

    fn folder(&mut self, real: &RealPath, tree: &Tree) {
        let mut tree = tree.clone();
        // What edits a folder with no filter is a formatter, and those leave ignored folders alone.
        if !self.deletes && matches!(tree.keep, Test::Always(true)) {
            tree.prune = Test::Any(vec![tree.prune, Test::Ignored(IgnoreFiles::Git)]);
        }
        if self.host.walk(&tree, real, self) == WalkEnd::TooLarge {
            self.at_risk.is_too_many = true;
        }
    }

    fn is_saved(&mut self, real: &RealPath) -> bool {
        let covered = self.index.map_or(Ok(false), |index| is_covered(index, real));
        covered.unwrap_or_else(|cause| {
            self.error = Some(cause);
            false
        })
    }

    fn take(&mut self, real: &RealPath) {
        let real = &super::database::owner_of_journal(real).unwrap_or_else(|| real.clone());
        if self.is_saved(real) {
            return;
        }
        match Stamp::of(real).with_context(|| format!("cannot look at {}", real.show())) {
            Ok(Some(stamp)) if stamp.kind() != Kind::Other => {
                self.at_risk.files.insert(real.clone(), stamp);
                self.at_risk.is_too_many = self.at_risk.files.len() > limits::SEEN_FILES;
            }
            Ok(_) => {}
            Err(cause) => self.error = Some(cause),
        }
    }
}

impl Visitor for Search<'_> {
    fn enter(&mut self, folder: &RealPath) -> bool {
        let listed = self.index.and_then(|index| index.listing(folder).ok()?);
        let is_regenerable = match listed {
            Some(listing) if listing.rest != Some(Omission::Unwatched) => listing.rest == Some(Omission::Regenerable),
            _ => admit::is_regenerable(self.host, folder),
        };
        (self.deletes || folder.name() != ".git") && !is_regenerable
    }

    fn wants(&mut self, real: &RealPath, kind: Kind) -> bool {
        (kind != Kind::Folder || self.deletes) && !self.is_saved(real)
    }

    fn reached(&mut self, real: &RealPath, _: Kind) -> bool {
        self.take(real);
        !self.at_risk.is_too_many
    }

    fn unreadable(&mut self, folder: &RealPath, _: io::Error) {
        self.closed(folder);
    }
}
