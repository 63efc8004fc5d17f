//! Whether a `.git` is a repository, and where git keeps things. This never starts git.

use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind;

use super::{ObjectId, Repository};
use crate::host::Host;
use crate::model::path::{Kind, RealPath, WrittenPath};

/// Enough of a `HEAD` file to tell what it is.
const HEAD_BYTES: u64 = 256;

/// What git's pointer files say about the work trees of a clone.
pub struct WorktreeLinks {
    pub common: RealPath,
    /// Each tree's name in `.git/worktrees`, which the main one lacks, and its root if that can be read.
    pub trees: Vec<(Option<String>, Option<RealPath>)>,
    /// False if the list cannot be read, or is not where the tree says.
    pub is_whole: bool,
}

impl Host {
    /// The common folder that a linked worktree names, and its name there. That folder may be gone.
    pub fn linked_as(&self, root: &RealPath) -> Option<(RealPath, String)> {
        let own = Repository { host: self, root: root.clone() }.pointed_to(root, ".git")?;
        (own.parent().name() == "worktrees").then(|| (own.parent().parent(), own.name().to_owned()))
    }

    /// As seen from the work tree at `root`, which need not be in working order.
    pub fn worktree_links(&self, root: &RealPath) -> WorktreeLinks {
        let git = Repository { host: self, root: root.clone() };
        let cut_off = self.linked_as(root).filter(|_| self.kind(&git.own_folder()).is_none());
        let common = cut_off.as_ref().map_or_else(|| git.common_folder(), |(common, _)| common.clone());
        let linked = common.child("worktrees");
        let listing = self.list(&linked).ok().filter(|_| cut_off.is_none());
        let is_whole = listing.is_some();
        let root_of = |dot_git: RealPath| (dot_git.name() == ".git").then(|| dot_git.parent());
        let mut trees =
            Vec::from_iter(listing.into_iter().flatten().filter(|(_, kind)| *kind != Kind::File).map(|(name, _)| {
                let root = git.pointed_to(&linked.child(&name), "gitdir").and_then(root_of);
                (Some(name.into_string()), root)
            }));
        // Another repository may have taken the main work tree's place.
        let is_replaced = cut_off.is_some() && self.kind(&common).is_some() && !is_closed(&git.own_folder());
        trees.extend(root_of(common.clone()).filter(|_| !is_replaced).map(|main| (None, Some(main))));
        WorktreeLinks { common, trees, is_whole }
    }

    /// The root of the work tree that has the one at `root` as a submodule.
    pub fn superproject(&self, root: &RealPath) -> Option<RealPath> {
        let own = Repository { host: self, root: root.clone() }.pointed_to(root, ".git")?;
        let outer = self.repository(&root.parent())?;
        own.is_within(&outer.own_folder().child("modules")).then_some(outer.root)
    }

    /// The submodules of the work tree at `root` that are checked out.
    pub fn submodules(&self, root: &RealPath) -> Vec<RealPath> {
        let Some(list) = self.read(&root.child(".gitmodules")) else { return Vec::new() };
        let paths = super::config::settings_in(&list).into_iter().filter(|(key, _)| key.ends_with(".path"));
        let roots = paths.map(|(_, path)| self.real(&root.join(&path)));
        roots.filter(|inner| inner != root && inner.is_within(root) && self.is_work_tree(inner)).collect()
    }

    /// The same with their own submodules, to any depth.
    pub fn all_submodules(&self, root: &RealPath) -> BTreeSet<RealPath> {
        let (mut found, mut waiting) = (BTreeSet::new(), self.submodules(root));
        while let Some(inner) = waiting.pop() {
            if found.insert(inner.clone()) {
                waiting.extend(self.submodules(&inner));
            }
        }
        found
    }

    /// The work tree that holds a path.
    pub fn repository(&self, real: &RealPath) -> Option<Repository<'_>> {
        let root = real.ancestors().find(|folder| self.is_work_tree(folder))?;
        Some(Repository { host: self, root })
    }

    /// The work tree whose root is the project.
    pub fn own_repository(&self) -> Option<Repository<'_>> {
        self.is_work_tree(&self.project).then(|| Repository { host: self, root: self.project.clone() })
    }

    /// The project and its worktrees.
    pub fn projects(&self) -> Vec<RealPath> {
        self.own_repository().iter().flat_map(Repository::worktrees).chain([self.project.clone()]).collect()
    }

    /// Whether a folder has a `.git` that is a repository. The name proves nothing: Codex's sandbox leaves empty ones about.
    ///
    /// One that is damaged counts as long as it holds history, so that spoiling its `HEAD` lifts no protection.
    pub fn is_work_tree(&self, folder: &RealPath) -> bool {
        if self.kind(&folder.child(".git")).is_none() {
            return false;
        }
        let repository = Repository { host: self, root: folder.clone() };
        let mut known = self.git.work_trees.borrow_mut();
        *known
            .entry(folder.clone())
            .or_insert_with(|| repository.is_in_use() || repository.is_whole() || repository.has_objects())
    }
}

impl Repository<'_> {
    /// The usual case, which can be told without reading anything.
    fn is_in_use(&self) -> bool {
        let files = [self.own_folder().child("index"), self.common_folder().child("objects")];
        files.iter().all(|file| self.host.kind(file).is_some())
    }

    /// git's own test: a `HEAD` that names a branch or a commit, and the folders for objects and refs.
    fn is_whole(&self) -> bool {
        let (host, common) = (self.host, self.common_folder());
        let head = self.own_folder().child("HEAD");
        let is_valid = match host.link(&head) {
            Some(branch) => branch.as_str().starts_with("refs/"),
            None => host.read_start(&head, HEAD_BYTES).is_some_and(|text| match text.strip_prefix("ref:") {
                Some(branch) => branch.trim_start().starts_with("refs/"),
                None => ObjectId::parse(text.trim_end()).is_ok(),
            }),
        };
        is_valid && ["objects", "refs"].iter().all(|name| host.kind(&common.child(name)).is_some())
    }

    fn has_objects(&self) -> bool {
        let objects = self.common_folder().child("objects");
        let may_hold_some = |folder: &RealPath| !self.host.is_empty(folder).is_yes();
        self.host
            .list(&objects)
            .map_or(true, |mut folders| folders.any(|(name, _)| may_hold_some(&objects.child(&name))))
    }

    /// The folder with this work tree's index and `HEAD`.
    pub fn own_folder(&self) -> RealPath {
        self.pointed_to(&self.root, ".git").unwrap_or_else(|| self.root.child(".git"))
    }

    /// The folder with the history, which a linked worktree shares with the main one.
    pub fn common_folder(&self) -> RealPath {
        match self.pointed_to(&self.root, ".git") {
            Some(own) => match self.pointed_to(&own, "commondir") {
                Some(common) => common,
                None if own.parent().name() == "worktrees" && is_closed(&own.child("commondir")) => {
                    own.parent().parent()
                }
                None => own,
            },
            None => self.root.child(".git"),
        }
    }

    /// The path that one of git's pointer files holds.
    fn pointed_to(&self, folder: &RealPath, name: &str) -> Option<RealPath> {
        let file = folder.child(name);
        let pointer = match self.host.kind(&file)? {
            Kind::File => self.host.read(&file)?,
            Kind::Link => self.host.read(&self.host.real(&file))?,
            _ => return None,
        };
        let place = if name == ".git" { pointer.strip_prefix("gitdir:")? } else { &pointer };
        Some(self.host.real(&WrittenPath::with_gaps(place.trim()).absolute(folder)))
    }

    /// The roots of the main work tree and of every linked one.
    pub fn worktrees(&self) -> Vec<RealPath> {
        self.host.worktree_links(&self.root).trees.into_iter().filter_map(|(_, root)| root).collect()
    }
}

fn is_closed(place: &RealPath) -> bool {
    fs::symlink_metadata(place.to_os()).is_err_and(|cause| cause.kind() == ErrorKind::PermissionDenied)
}
