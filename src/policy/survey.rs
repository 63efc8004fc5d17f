//! What the policy protects in the project as it is on the disk.

use super::Policy;
use super::entry::Origin;
use super::path_list::{PathList, Patterns};
use crate::host::Visitor;
use crate::model::path::RealPath;
use crate::model::path::WrittenPath;

use crate::model::path::Kind;
use crate::model::tree::Tree;

/// A folder counts as protected if a new file of this name in it would be, which `restricted/*` brings about too.
pub const DECOY_NAME: &str = "drystone-decoy";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Protection {
    Hidden,
    ReadOnly,
}

/// A protected entry that is not in a folder with the same protection.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Protected {
    pub protection: Protection,
    /// It is a folder, or a link to one.
    pub is_folder: bool,
    /// Only its last component can be a link.
    pub path: RealPath,
}

impl Policy<'_> {
    /// The project's hidden places and then its read-only ones, files before folders. No link is entered.
    pub fn survey(&self) -> Vec<Protected> {
        let (host, mut survey) = (self.host, Survey { policy: self, found: Vec::new() });
        if host.has_project() {
            host.walk(&Tree::all(), &host.project, &mut survey);
        }
        survey.found.sort_unstable();
        survey.found
    }

    /// The project's folders that cannot be listed or entered, and may hold protected or secret files.
    pub fn closed_folders(&self) -> Vec<RealPath> {
        let host = self.host;
        let counts = |folder: &RealPath| {
            host.has_project()
                && folder.name() != ".git"
                && (!self.places.in_dependencies(folder) || self.leads_to_hidden(folder))
        };
        let is_closed = |real: &RealPath, kind| kind == Kind::Folder && host.barrier(real).as_ref() == Some(real);
        host.find(&host.project, counts, |real, kind| is_closed(real, kind) && counts(real)).paths
    }

    /// Whether a `hidden` list covers the file at an absolute path.
    pub fn hides(&self, file: &WrittenPath) -> bool {
        self.protection_of(file) == Some(Protection::Hidden)
    }

    /// The entries of `[build] commands`.
    pub fn build_commands(&self) -> impl Iterator<Item = &str> {
        self.own_layers().flat_map(|layer| &layer.build_commands).map(|entry| entry.text.as_str())
    }

    /// The files that set `mode = "observe"`.
    pub fn observing_files(&self) -> impl Iterator<Item = &WrittenPath> {
        self.own_layers().filter(|layer| layer.observes()).map(|layer| &layer.file)
    }

    /// The files of other work trees that hold here too, because their text is not this tree's.
    pub fn files_of_other_trees(&self) -> Vec<&WrittenPath> {
        let of_clone = self.layers.iter().filter(|it| matches!(it.origin, super::entry::Origin::OtherTree(_)));
        let mut files = Vec::from_iter(of_clone.map(|it| &it.file));
        files.dedup();
        files
    }

    /// The files that can only tighten.
    pub fn untrusted_files(&self) -> impl Iterator<Item = &WrittenPath> {
        self.layers
            .iter()
            .filter(|layer| !layer.trusted && layer.origin < Origin::TighteningOnly)
            .map(|layer| &layer.file)
    }

    fn protection_of(&self, file: &WrittenPath) -> Option<Protection> {
        let covers = |list: &PathList| list.hit(&self.places, file, Kind::File).is_some();
        let hidden = self.layers.iter().any(|layer| covers(&layer.hidden)).then_some(Protection::Hidden);
        hidden.or_else(|| self.layers.iter().any(|layer| covers(&layer.readonly)).then_some(Protection::ReadOnly))
    }

    fn protection_in(&self, folder: &RealPath) -> Option<Protection> {
        self.protection_of(&folder.join(DECOY_NAME))
    }
}

struct Survey<'a> {
    policy: &'a Policy<'a>,
    found: Vec<Protected>,
}

impl Visitor for Survey<'_> {
    fn enter(&mut self, folder: &RealPath) -> bool {
        let (places, around) = (&self.policy.places, self.policy.protection_in(folder));
        // A folder of the same name among the dependencies is not what a pattern is about.
        let patterns = if places.in_dependencies(folder) { Patterns::Anchored } else { Patterns::All };
        let may_cover = |list: &PathList| list.may_cover_below(places, folder, patterns);
        let mut layers = self.policy.layers.iter();
        around != Some(Protection::Hidden)
            && folder.name() != ".git"
            && layers.any(|layer| may_cover(&layer.hidden) || (around.is_none() && may_cover(&layer.readonly)))
    }

    fn wants(&mut self, real: &RealPath, _: Kind) -> bool {
        real.name() != ".git"
    }

    fn reached(&mut self, real: &RealPath, kind: Kind) -> bool {
        let (policy, host) = (self.policy, self.policy.host);
        let is_folder =
            kind == Kind::Folder || (kind == Kind::Link && host.kind(&host.real(real)) == Some(Kind::Folder));
        let protection = if is_folder { policy.protection_in(real) } else { policy.protection_of(real) };
        let is_new =
            |protection: &_| *real == host.project || policy.protection_in(&real.parent()) != Some(*protection);
        if let Some(protection) = protection.filter(is_new) {
            self.found.push(Protected { protection, path: real.to_owned(), is_folder });
        }
        true
    }
}
