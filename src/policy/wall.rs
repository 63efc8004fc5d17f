//! The policy as the kernel needs it: one path, host or program at a time, with no command around it.

use super::path_list::PathList;
use super::places::Places;
use super::verdict::Trial;
use super::{Finding, Policy};
use crate::effect::{Access, FileEffect};
use crate::host::Kind;
use crate::path::{self, Located};
use crate::tree::{Interest, Tree};

/// Where people keep their own files, beside home.
const DATA_FOLDERS: [&str; 4] = ["/home", "/media", "/mnt", "/srv"];

/// Finds the outermost places that the lists of paths cover.
struct Covered<'a> {
    places: &'a Places<'a>,
    lists: Vec<&'a PathList>,
    found: Vec<String>,
}

impl Interest for Covered<'_> {
    fn enter(&mut self, folder: &str) -> bool {
        let floating = path::name(folder) != ".git" && !self.places.in_dependencies(folder);
        let may_hold = |list: &&PathList| {
            list.may_cover_below(self.places, folder, floating) && list.hit(self.places, folder, true).is_none()
        };
        self.lists.iter().any(may_hold)
    }

    fn wants(&mut self, real: &str, kind: Kind) -> bool {
        self.lists
            .iter()
            .any(|list| list.hit(self.places, real, kind == Kind::Folder).is_some_and(|hit| hit.root == real))
    }

    fn reached(&mut self, real: &str, _: Kind) -> bool {
        self.found.push(real.to_owned());
        true
    }
}

impl Policy<'_> {
    /// The objections to reading or changing one real path. Project secrets raise none: programs need them.
    pub fn bars(&self, changes: bool, real: &str, kind: Kind) -> Vec<Finding> {
        let (access, mut trial) = (if changes { Access::Append } else { Access::Digest }, Trial::new(self));
        trial.file(&FileEffect { access, path: Located::at(real.to_owned(), Some(kind)), tree: None });
        let mut findings = trial.finish().findings;
        findings.retain(|finding| finding.rule != "outside.read" || self.is_data(real));
        findings
    }

    /// Whether a path is somebody's own file, and no part of the system or a toolchain, without which nothing would run.
    fn is_data(&self, real: &str) -> bool {
        let Some(inside) = path::within(real, &self.host.home) else {
            return DATA_FOLDERS.iter().any(|folder| path::within(real, folder).is_some());
        };
        let top = path::join(&self.host.home, inside.split('/').next().unwrap_or_default());
        let mut on_path = self.host.var("PATH").unwrap_or_default().split(':');
        inside.is_empty() || !(inside.starts_with('.') || on_path.any(|folder| path::within(folder, &top).is_some()))
    }

    /// Every place where [`Self::bars`] may answer otherwise than for the folder above. `None` if the search for what
    /// the patterns cover passes its limit.
    pub fn landmarks(&self) -> Option<Vec<String>> {
        let (host, places) = (self.host, &self.places);
        let lists =
            self.layers.iter().flat_map(|layer| [&layer.hidden, &layer.readonly, &layer.readable, &layer.writable]);
        let mut covered = Covered { places, lists: lists.collect(), found: places.scratch_folders() };
        Tree::all().walk(host, "/", &mut covered).then_some(())?;
        let mut marks = covered.found;
        marks.extend(places.roots().iter().chain(places.own()).chain([&host.home, &places.snapshots()]).cloned());
        marks.extend(self.layers.iter().map(|layer| host.real(&layer.file)));
        marks.extend(places.settings_and_history().into_iter().chain(places.credential_stores()));
        if Trial::new(self).is_active("outside.read") {
            marks.extend(host.entries(&host.home).map(|(name, _)| path::join(&host.home, &name)));
            marks.extend(DATA_FOLDERS.map(str::to_owned));
        }
        Some(marks)
    }

    /// The real paths of the credential stores that are links, or behind one, each with its usual path.
    pub fn linked_stores(&self) -> Vec<(String, String)> {
        let stores = self.places.credential_stores().filter(|store| self.host.kind(store).is_some());
        let stores = stores.map(|store| (self.host.real(&store), store));
        stores.filter(|(real, store)| real != store && self.host.kind(real).is_some()).collect()
    }

    /// Whether a `writable` entry names this very path, as one must to open a socket.
    pub fn opens(&self, real: &str) -> bool {
        let names = |list: &PathList| list.hit(&self.places, real, false).is_some_and(|hit| hit.root == real);
        self.layers.iter().any(|layer| layer.trusted && names(&layer.writable))
    }

    pub fn bars_host(&self, name: &str) -> Option<Finding> {
        let mut trial = Trial::new(self);
        trial.connect(name);
        trial.finish().findings.into_iter().next()
    }

    /// Whether a host must be listed to be reachable.
    pub fn restricts_network(&self) -> bool {
        self.bars_host("unlisted.invalid").is_some()
    }

    /// The programs that `commands.deny` names with no subcommand or option.
    pub fn denied_programs(&self) -> impl Iterator<Item = &str> {
        let entries = self.layers.iter().filter(|layer| !layer.observes()).flat_map(|layer| &layer.commands.deny);
        entries.map(|entry| entry.text.trim().trim_end_matches(" *")).filter(|text| !text.contains([' ', '*']))
    }

    /// The programs of `build.commands`.
    pub fn build_programs(&self) -> impl Iterator<Item = &str> {
        let entries = self.layers.iter().filter(|layer| layer.trusted).flat_map(|layer| &layer.build_commands);
        entries.filter_map(|entry| entry.text.split(' ').next())
    }

    /// `build.readers` and `build.commands` of the layers that may open the hidden file at `real`: the one that hides
    /// it, and those above.
    pub fn readers_of(&self, real: &str) -> (Vec<&str>, bool) {
        let hider = self.layers.iter().find(|layer| layer.hidden.hit(&self.places, real, false).is_some());
        let entitled = self.layers.iter().filter(|layer| hider.is_some_and(|hider| layer.may_open(hider)));
        let readers = entitled.clone().flat_map(|layer| &layer.build_readers).map(|entry| entry.text.as_str());
        (readers.collect(), entitled.into_iter().any(|layer| !layer.build_commands.is_empty()))
    }

    /// Whether `keys.pass` lets a variable into the sandbox.
    pub fn passes_key(&self, name: &str) -> bool {
        let entries = self.layers.iter().filter(|layer| layer.trusted).flat_map(|layer| &layer.passed_keys);
        entries.into_iter().any(|entry| crate::glob::matches(&entry.text, name))
    }
}
