//! What the policy protects in the project as it is on the disk.

use super::Policy;
use super::path_list::PathList;
use crate::host::Kind;
use crate::path;
use crate::tree::{Interest, Tree};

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
    pub path: String,
}

impl Policy<'_> {
    /// The project's hidden places and then its read-only ones, files before folders. No link is entered.
    pub fn survey(&self) -> Vec<Protected> {
        let (host, mut survey) = (self.host, Survey { policy: self, found: Vec::new() });
        if host.has_project() {
            Tree::all().walk(host, &host.project, &mut survey);
        }
        survey.found.sort_unstable();
        survey.found
    }

    /// Whether a `hidden` list covers the file at an absolute path.
    pub fn hides(&self, file: &str) -> bool {
        self.protection_of(file) == Some(Protection::Hidden)
    }

    /// The entries of `[build] commands`.
    pub fn build_commands(&self) -> impl Iterator<Item = &str> {
        self.layers.iter().flat_map(|layer| &layer.build_commands).map(|entry| entry.text.as_str())
    }

    /// The files that set `mode = "observe"`.
    pub fn observing_files(&self) -> impl Iterator<Item = &str> {
        self.layers.iter().filter(|layer| layer.observes()).map(|layer| layer.file.as_str())
    }

    /// The files that can only tighten.
    pub fn untrusted_files(&self) -> impl Iterator<Item = &str> {
        self.layers.iter().filter(|layer| !layer.trusted).map(|layer| layer.file.as_str())
    }

    fn protection_of(&self, file: &str) -> Option<Protection> {
        let covers = |list: &PathList| list.hit(&self.places, file, false).is_some();
        let hidden = self.layers.iter().any(|layer| covers(&layer.hidden)).then_some(Protection::Hidden);
        hidden.or_else(|| self.layers.iter().any(|layer| covers(&layer.readonly)).then_some(Protection::ReadOnly))
    }

    fn protection_in(&self, folder: &str) -> Option<Protection> {
        self.protection_of(&path::join(folder, DECOY_NAME))
    }
}

struct Survey<'a> {
    policy: &'a Policy<'a>,
    found: Vec<Protected>,
}

impl Interest for Survey<'_> {
    fn enter(&mut self, folder: &str) -> bool {
        let (places, around) = (&self.policy.places, self.policy.protection_in(folder));
        // A folder of the same name among the dependencies is not what a pattern is about.
        let may_cover = |list: &PathList| list.may_cover_below(places, folder, !places.in_dependencies(folder));
        let mut layers = self.policy.layers.iter();
        around != Some(Protection::Hidden)
            && path::name(folder) != ".git"
            && layers.any(|layer| may_cover(&layer.hidden) || (around.is_none() && may_cover(&layer.readonly)))
    }

    fn wants(&mut self, real: &str, _: Kind) -> bool {
        path::name(real) != ".git"
    }

    fn reached(&mut self, real: &str, kind: Kind) -> bool {
        let (policy, host) = (self.policy, self.policy.host);
        let is_folder =
            kind == Kind::Folder || (kind == Kind::Link && host.kind(&host.real(real)) == Some(Kind::Folder));
        let protection = if is_folder { policy.protection_in(real) } else { policy.protection_of(real) };
        let is_new =
            |protection: &_| real == host.project || policy.protection_in(path::parent(real)) != Some(*protection);
        if let Some(protection) = protection.filter(is_new) {
            self.found.push(Protected { protection, path: real.to_owned(), is_folder });
        }
        true
    }
}
