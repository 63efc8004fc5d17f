//! What a recursive operation really comes upon below its folder.
//!
//! The walk enters a folder only if something protected could be in it, and looks at an entry only if its name or place
//! gives cause. Each such entry is then judged as if the command had named it.

use std::collections::BTreeMap;

use super::path_list::PathList;
use super::places::{self, Places};
use super::verdict::{Trial, WIDTH};
use crate::effect::Access;
use crate::host::Kind;
use crate::path::{self, Located};
use crate::text;
use crate::tree::{Interest, Tree};

/// Past this many protected places, no filter is worth suggesting and a denied walk stops.
const PLACES_NAMED: usize = 20;

struct Reach<'t, 'a> {
    trial: &'t mut Trial<'a>,
    places: &'a Places<'a>,
    access: Access,
    tree: &'t Tree,
    root: &'t str,
    lists: Vec<&'a PathList>,
    /// The places below the root, or around it, that built-in rules protect.
    known: Vec<String>,
    /// What could be in the folder that is being read.
    here: Prospects,
    /// The protected places found so far, and whether each is a folder.
    found: BTreeMap<String, bool>,
}

#[derive(Clone, Copy)]
struct Prospects {
    listed: bool,
    known: bool,
    by_name: bool,
}

fn overlap(a: &str, b: &str) -> bool {
    path::within(a, b).is_some() || path::within(b, a).is_some()
}

impl Trial<'_> {
    pub fn reach(&mut self, access: Access, root: &str, tree: &Tree) {
        if matches!(access, Access::List | Access::Append) {
            return;
        }
        let (host, places, layers) = (self.policy.host, &self.policy.places, &self.policy.layers);
        let mut lists: Vec<&PathList> = layers.iter().map(|layer| &layer.hidden).collect();
        let mut known: Vec<String> = places.credential_stores().chain([places.snapshots()]).collect();
        if access.changes() {
            lists.extend(layers.iter().map(|layer| &layer.readonly));
            // A linked worktree is a copy that is made to be removed, with its copy of the settings.
            let is_copy = |place: &String| tree.is_everything() && places.is_linked(root) && overlap(place, root);
            known.extend(places.settings_and_history().into_iter().filter(|place| !is_copy(place)));
            known.extend(places.own().iter().cloned().chain(layers.iter().map(|layer| host.real(&layer.file))));
        }
        known.retain(|place| overlap(place, root));

        let before = self.decision.findings.len();
        let here = Prospects { listed: true, known: true, by_name: false };
        let mut reach = Reach { trial: self, places, access, tree, root, lists, known, here, found: BTreeMap::new() };
        let is_complete = tree.walk(host, root, &mut reach);
        let could_miss = reach.lists.iter().any(|list| list.may_cover_below(places, root, true));
        let advice = (!access.changes() && !reach.found.is_empty()).then(|| reach.advice());
        for finding in self.decision.findings[before..].iter_mut().filter(|_| advice.is_some()) {
            finding.advice.clone_from(&advice);
        }
        if !is_complete && could_miss {
            let what = || format!("{} more below {} than can be checked", access.verb(), text::show(root, WIDTH));
            self.raise("input.too-large", |_| false, what);
        }
    }
}

impl Reach<'_, '_> {
    fn is_found(&self, real: &str) -> bool {
        !self.found.is_empty() && path::ancestors(real).any(|place| self.found.contains_key(place))
    }

    /// Whether to look in a folder for files that are protected by their name alone.
    fn scans(&self, folder: &str) -> bool {
        let places = self.places;
        let is_others = || (self.root == "/" || places::is_installed(folder)) && !overlap(folder, &places.host.project);
        match self.access {
            Access::Use | Access::Digest => false,
            access if access.changes() && places.is_disposable(folder) => false,
            _ => !places.in_dependencies(folder) && !is_others(),
        }
    }

    /// The options that leave out all that was found. A name cannot leave out a link that leads to it.
    fn advice(&self) -> String {
        let (tree, count) = (self.tree, self.found.len());
        let is_below = |place: &String| path::within(place, self.root).is_some_and(|rest| !rest.is_empty());
        let can_skip =
            count < PLACES_NAMED && !tree.opens_links && !tree.enters_links && self.found.keys().all(is_below);
        let Some((folder_option, file_option)) = tree.skip_options.as_ref().filter(|_| can_skip) else {
            return "Name only the folders or files that you need, leaving out the protected ones.".to_owned();
        };
        let options = self.found.iter().map(|(place, is_folder)| {
            // As a wildcard, an odd character needs no quoting, whatever quotes the option has.
            let name = path::name(place).replace(|c: char| !c.is_alphanumeric() && !"._-".contains(c), "?");
            if *is_folder { folder_option } else { file_option }.replace("{}", &name)
        });
        let mut options: Vec<String> = options.collect();
        options.sort_unstable();
        options.dedup();
        format!("Leave the protected files out by adding: {}", options.join(" "))
    }
}

impl Interest for Reach<'_, '_> {
    fn enter(&mut self, folder: &str) -> bool {
        let in_git = folder.ends_with("/.git") || folder.contains("/.git/");
        // `readonly = ["migrations/"]` is no reason to keep a virtualenv that has a folder of that name.
        let floating = !(in_git || self.access.changes() && self.places.in_dependencies(folder));
        self.here = Prospects {
            listed: self.lists.iter().any(|list| list.may_cover_below(self.places, folder, floating)),
            known: self.known.iter().any(|place| overlap(place, folder)),
            by_name: !in_git && self.scans(folder),
        };
        (self.here.listed || self.here.known || self.here.by_name) && !self.is_found(folder)
    }

    fn wants(&mut self, real: &str, kind: Kind) -> bool {
        // Only a file has content, and git does not miss an empty folder of its own.
        let counts = kind == Kind::File || (self.access.changes() && !real.contains("/.git/"));
        let is_own_policy = |name: &str| {
            self.access.changes() && self.places.is_policy_name(name) && !self.places.is_linked(path::parent(real))
        };
        let (name, follows_links) = (path::name(real), self.tree.opens_links || self.tree.enters_links);
        let is_listed = || self.lists.iter().any(|list| list.hit(self.places, real, kind != Kind::File).is_some());
        counts
            && ((self.here.by_name && (places::secret_name(name).is_some() || is_own_policy(name)))
                || (self.here.known && self.known.iter().any(|place| path::within(real, place).is_some()))
                || ((self.here.listed || follows_links) && is_listed())
                || (follows_links && self.places.in_snapshots(real).is_some())
                || (follows_links && self.places.credential_store(real, self.access.changes()).is_some()))
            && !self.is_found(real)
    }

    fn reached(&mut self, real: &str, kind: Kind) -> bool {
        let (before, at) = (self.trial.objections, Located::at(real.to_owned(), Some(kind)));
        let place = self.trial.guard(self.access, &at, Some(self.tree)).unwrap_or(real);
        if self.trial.objections == before {
            return true;
        }
        // A suspended or milder finding must not hide a stricter one inside the same folder.
        if self.trial.denied {
            self.found.insert(place.to_owned(), place != real || kind == Kind::Folder);
        }
        !self.trial.denied || (self.found.len() < PLACES_NAMED && !self.access.changes())
    }
}
