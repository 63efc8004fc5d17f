//! The work trees of one clone, also those that git has lost sight of.
//!
//! git ties them together by absolute paths, which a rename breaks until `git worktree repair` and a closed folder hides.
//! So each tree's record has the family as it was last seen, and a tree that is not where git says is looked for.

use std::fs;
use std::io::ErrorKind;

use serde::{Deserialize, Serialize};

use super::{Host, ProjectId, Remembered};
use crate::model::path::{Kind, RealPath, WrittenPath};

/// How many folders beside its old place are asked whether they are a tree that has moved.
const MOST_NEIGHBOURS: usize = 200;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct WorkTree {
    /// Its folder in `.git/worktrees`. The main work tree has none.
    pub name: Option<String>,
    pub root: RealPath,
    pub id: ProjectId,
}

/// Empty for a project that has no worktrees.
#[derive(Default)]
pub struct Family {
    pub found: Vec<WorkTree>,
    /// Those that were seen before, are not known to be removed, and cannot be found.
    pub lost: Vec<WorkTree>,
    /// The folder that all of them share, if there may be more of them than were found.
    unsettled: Option<RealPath>,
}

impl Family {
    pub fn of(host: &Host) -> Family {
        let dot_git = host.project.child(".git");
        let may_have_others = match host.kind(&dot_git) {
            Some(Kind::Folder) => host.kind(&dot_git.child("worktrees")).is_some(),
            kind => kind.is_some(),
        };
        if !may_have_others {
            return Family::default();
        }
        let links = host.worktree_links(&host.project);
        let (in_place, astray): (Vec<_>, Vec<_>) =
            links.trees.into_iter().partition(|(_, root)| root.as_ref().is_some_and(may_be_root));
        let found = in_place.into_iter().filter_map(|(name, root)| Some(WorkTree::at(name, root?)));
        let mut family = Family { found: found.collect(), ..Family::default() };
        if !links.is_whole || !astray.is_empty() {
            family.unsettled = Some(links.common);
            family.search(host, astray, links.is_whole);
        }
        if family.lost.is_empty() && family.found.iter().all(|tree| tree.root == host.project) {
            family.found.clear();
        }
        family.found.sort_by(|a, b| a.name.cmp(&b.name));
        family
    }

    /// Looks for the trees that git lists in vain. If its list is not whole, every tree that was seen before counts too.
    fn search(&mut self, host: &Host, mut wanted: Vec<(Option<String>, Option<RealPath>)>, is_list_whole: bool) {
        let record = Remembered::of(host, &ProjectId::of(&host.project));
        let (old_root, seen) = record.map(|it| (it.root, it.family)).unwrap_or_default();
        if !is_list_whole {
            let listed =
                Vec::from_iter(wanted.iter().map(|(name, _)| name).chain(self.found.iter().map(|it| &it.name)));
            let unlisted = Vec::from_iter(seen.iter().filter(|tree| !listed.contains(&&tree.name)));
            wanted.extend(unlisted.into_iter().map(|tree| (tree.name.clone(), None)));
        }
        for (name, listed_root) in wanted {
            let known = seen.iter().find(|tree| tree.name == name);
            let Some(last) = known.map(|tree| &tree.root).or(listed_root.as_ref()) else { continue };
            let by_its_record = known.and_then(|tree| Remembered::of(host, &tree.id)?.root);
            let moved_along = old_root.as_ref().and_then(|old| Some(host.real(&host.project.join(last.within(old)?))));
            let likely =
                [last.clone()].into_iter().chain(by_its_record).chain(moved_along).chain(host.project.ancestors());
            let parent = last.parent();
            let neighbours = host.entries(&parent).filter(|(_, kind)| *kind == Kind::Folder).take(MOST_NEIGHBOURS);
            let is_it = |folder: &RealPath| {
                may_be_root(folder)
                    && (known.is_some_and(|tree| tree.id == ProjectId::of(folder))
                        || self.name_by_pointers(host, folder).as_ref() == Some(&name))
            };
            let root = likely.chain(neighbours.map(|(name, _)| parent.child(&name))).find(is_it);
            // A folder that has only lost its `.git` still has the files.
            let bereft = listed_root.clone().filter(|root| name.is_some() && host.kind(root) == Some(Kind::Folder));
            match root.or(bereft) {
                Some(root) => self.found.push(WorkTree::at(name, root)),
                None => self.lost.extend(known.cloned()),
            }
        }
    }

    /// Which of the family a folder is, by the half of git's two-way link that a move has left standing.
    fn name_by_pointers(&self, host: &Host, folder: &RealPath) -> Option<Option<String>> {
        match host.linked_as(folder) {
            Some((common, name)) => (Some(&common) == self.unsettled.as_ref()).then_some(Some(name)),
            None => {
                let lists_project = |(_, root): &(_, Option<RealPath>)| root.as_ref() == Some(&host.project);
                host.worktree_links(folder).trees.iter().any(lists_project).then_some(None)
            }
        }
    }

    /// The root of a tree that the search has missed, if `path` is in one. This is free while git's list is right.
    pub fn stray_around(&self, host: &Host, path: &str) -> Option<RealPath> {
        self.unsettled.as_ref()?;
        let path =
            Some(RealPath::assume(WrittenPath::with_gaps(path))).filter(|it| it.is_absolute() && it.is_known())?;
        path.ancestors().filter(|folder| host.kind(&folder.child(".git")).is_some()).find(|folder| {
            self.lost.iter().any(|tree| tree.id == ProjectId::of(folder))
                || self.name_by_pointers(host, folder).is_some()
        })
    }

    /// What a record keeps.
    pub fn members(&self) -> Vec<WorkTree> {
        [&self.found[..], &self.lost].concat()
    }
}

impl WorkTree {
    fn at(name: Option<String>, root: RealPath) -> WorkTree {
        WorkTree { name, id: ProjectId::of(&root), root }
    }
}

/// Whether a folder has a `.git`, or is closed and may have one.
fn may_be_root(folder: &RealPath) -> bool {
    match fs::symlink_metadata(folder.child(".git").to_os()) {
        Ok(_) => true,
        Err(cause) => cause.kind() == ErrorKind::PermissionDenied,
    }
}
