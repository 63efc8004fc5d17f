//! What a recursive operation really comes upon below its folder.
//!
//! The walk enters a folder only if something protected could be in it, and looks at an entry only if its name or place
//! gives cause. Each such entry is then judged as if the command had named it.

use std::collections::BTreeMap;
use std::io;

use super::path_list::{PathList, Patterns};
use super::places::Zone;
use super::places::{self, Places};
use super::trial::{Trial, WIDTH};
use crate::host::DATA_VOLUME;
use crate::host::Visitor;
use crate::host::WalkEnd;
use crate::model::effect::Access;
use crate::model::effect::FileEffect;
use crate::model::path::Kind;
use crate::model::path::Located;
use crate::model::path::RealPath;
use crate::model::path::WrittenPath;
use crate::model::rule::Rule;
use crate::model::text;
use crate::model::tree::Tree;
use crate::secrets::file::secret_name;

/// Past this many protected places, no filter is worth suggesting and a denied walk stops.
const PLACES_NAMED: usize = 20;
const WILDCARDS: [char; 3] = ['*', '?', '['];

struct Reach<'t, 'a> {
    trial: &'t mut Trial<'a>,
    places: &'a Places<'a>,
    access: Access,
    tree: &'t Tree,
    root: &'t RealPath,
    lists: Vec<&'a PathList>,
    /// The places below the root, or around it, that built-in rules protect.
    known: Vec<WrittenPath>,
    /// What could be in the folder that is being read.
    here: MayHold,
    /// The protected places found so far, with the kind of each.
    found: BTreeMap<WrittenPath, Kind>,
}

/// The ways in which something in a folder could be protected.
#[derive(Clone, Copy)]
struct MayHold {
    listed: bool,
    known: bool,
    by_name: bool,
}

impl Trial<'_> {
    /// The closed folder at or above `real`, if the call has a way into it by this step.
    pub(super) fn opened(&self, real: &RealPath) -> Option<RealPath> {
        let current = self.step()?;
        let index = self.steps.iter().position(|step| std::ptr::eq(step, current))?;
        self.policy.host.opened_by(&self.steps[..=index], real)
    }

    /// A folder or a wildcard that seems to name nothing may lie in a closed folder that the call opens.
    pub(super) fn reach_unseen(&mut self, FileEffect { access, path: at, tree, .. }: &FileEffect) {
        let unseen = at.real.ancestors().take_while(|place| self.policy.host.kind(place).is_none());
        let wildcard = at
            .real
            .as_str()
            .contains(WILDCARDS)
            .then(|| unseen.filter(|it| it.name().contains(WILDCARDS)).last())
            .flatten();
        if let Some(start) = wildcard.map(|place| place.parent()).or_else(|| tree.as_ref().map(|_| at.real.clone()))
            && let Some(folder) = self.opened(&start)
        {
            self.reach(*access, &folder, &Tree::all());
        }
    }

    pub fn reach(&mut self, access: Access, root: &RealPath, tree: &Tree) {
        if matches!(access, Access::List | Access::Append) {
            return;
        }
        let (host, places, layers) = (self.policy.host, &self.policy.places, &self.policy.layers);
        // On a Mac, the data volume shows nearly all of the disk once more.
        let data_volume = WrittenPath::clean(DATA_VOLUME);
        if data_volume.is_within(root) && !root.is_root() && host.kind(&data_volume).is_some() {
            return self.reach(access, &RealPath::root(), tree);
        }
        let mut lists: Vec<&PathList> = layers.iter().map(|layer| &layer.hidden).collect();
        let mut known = places.credential_stores();
        known.extend(places::system_stores());
        known.extend(places.saved_work().iter().map(|folder| folder.written().clone()));
        if access.changes() {
            lists.extend(layers.iter().map(|layer| &layer.readonly));
            // A linked worktree is a copy that is made to be removed, with its copy of the settings.
            let is_copy = |place: &WrittenPath| tree.is_everything() && places.is_linked(root) && place.overlaps(root);
            known.extend(places.settings_and_history().into_iter().filter(|place| !is_copy(place)));
            known.extend(
                places
                    .own()
                    .iter()
                    .cloned()
                    .chain(self.policy.own_layers().map(|layer| host.real(&layer.file).written().clone())),
            );
        }
        known.retain(|place| place.overlaps(root));

        let before = self.decision.findings.len();
        let here = MayHold { listed: true, known: true, by_name: false };
        let mut reach = Reach { trial: self, places, access, tree, root, lists, known, here, found: BTreeMap::new() };
        let end = host.walk(tree, root, &mut reach);
        if tree.includes_index {
            reach.visit_index();
        }
        let could_miss = reach.lists.iter().any(|list| list.may_cover_below(places, root, Patterns::All));
        let advice = (!access.changes() && !reach.found.is_empty()).then(|| reach.advice());
        if advice.is_some() {
            self.decision.findings[before..].iter_mut().for_each(|finding| finding.advice.clone_from(&advice));
        }
        if end == WalkEnd::TooLarge && could_miss {
            let what =
                || format!("{} more below {} than can be checked", access.verb(), text::show(root.as_str(), WIDTH));
            self.raise(Rule::InputTooLarge, what);
        }
    }
}

impl Reach<'_, '_> {
    /// Looks at the files that git has and the disk does not, as in a sparse checkout.
    fn visit_index(&mut self) {
        let host = self.places.host;
        let files = host.repository(self.root).and_then(|git| git.indexed_files().ok()).unwrap_or_default();
        self.here = MayHold { listed: true, known: false, by_name: true };
        for file in files.iter().filter(|file| file.is_within(self.root)) {
            let is_reached = self.wants(file, Kind::File)
                && host.kind(file).is_none()
                && host.reaches(self.tree, self.root, file, Kind::File);
            if is_reached && !self.reached(file, Kind::File) {
                return;
            }
        }
    }

    /// Whether it follows links to change things, and so may do that outside the project.
    fn may_stray(&self) -> bool {
        self.tree.enters_links && self.access.changes()
    }

    fn is_found(&self, real: &RealPath) -> bool {
        !self.found.is_empty() && real.ancestors().any(|place| self.found.contains_key(&place))
    }

    /// Whether to look in a folder for files that are protected by their name alone.
    fn scans(&self, folder: &RealPath) -> bool {
        let places = self.places;
        let is_others =
            || (self.root.is_root() || places::is_installed(folder)) && !folder.overlaps(&places.host.project);
        match self.access {
            Access::Use | Access::Digest => false,
            access if access.changes() && places.is_disposable(folder) => false,
            _ => !places.in_dependencies(folder) && !is_others(),
        }
    }

    /// The options that leave out all that was found. A name cannot leave out a link that leads to it.
    fn advice(&self) -> String {
        let (tree, count) = (self.tree, self.found.len());
        let is_below = |place: &WrittenPath| place.within(self.root).is_some_and(|rest| !rest.is_empty());
        let can_skip =
            count < PLACES_NAMED && !tree.opens_links && !tree.enters_links && self.found.keys().all(is_below);
        let (true, Some(skip)) = (can_skip, &tree.skip_options) else {
            return "Name only the folders or files that you need, leaving out the protected ones.".to_owned();
        };
        let options = self.found.iter().map(|(place, kind)| {
            // As a wildcard, an odd character needs no quoting, whatever quotes the option has.
            let name = place.name().replace(|c: char| !c.is_alphanumeric() && !"._-".contains(c), "?");
            if *kind == Kind::Folder { &skip.folder } else { &skip.file }.replace("{}", &name)
        });
        let mut options: Vec<String> = options.collect();
        options.sort_unstable();
        options.dedup();
        let opening = if skip.must_lead { "Before the other options and paths, leave" } else { "Leave" };
        format!("{opening} the protected files out by adding: {}", options.join(" "))
    }
}

impl Visitor for Reach<'_, '_> {
    fn enter(&mut self, folder: &RealPath) -> bool {
        let in_git = folder.has_components(".git");
        // `readonly = ["migrations/"]` is no reason to keep a virtualenv that has a folder of that name.
        let is_others = in_git || (self.access.changes() && self.places.in_dependencies(folder));
        let patterns = if is_others { Patterns::Anchored } else { Patterns::All };
        self.here = MayHold {
            listed: self.lists.iter().any(|list| list.may_cover_below(self.places, folder, patterns)),
            known: self.known.iter().any(|place| place.overlaps(folder)),
            by_name: !in_git && self.scans(folder),
        };
        let may_lead_out = self.may_stray() && !is_others;
        (self.here.listed || self.here.known || self.here.by_name || may_lead_out) && !self.is_found(folder)
    }

    fn wants(&mut self, real: &RealPath, kind: Kind) -> bool {
        // Only a file has content, and git does not miss an empty folder of its own.
        let counts = kind == Kind::File || (self.access.changes() && !real.parent().has_components(".git"));
        let is_own_policy = |name: &str| {
            self.access.changes() && self.places.is_policy_name(name) && !self.places.is_linked(&real.parent())
        };
        let name = real.name();
        let follows_links = self.tree.opens_links || self.tree.enters_links;
        let kind_to_match = if kind == Kind::File { kind } else { Kind::Folder };
        let is_listed = || self.lists.iter().any(|list| list.hit(self.places, real, kind_to_match).is_some());
        counts
            && ((self.here.by_name && (secret_name(name).is_some() || is_own_policy(name)))
                || (self.here.known && self.known.iter().any(|place| real.is_within(place)))
                || ((self.here.listed || follows_links) && is_listed())
                || (follows_links && self.places.in_saved_work(real).is_some())
                || (self.may_stray() && !real.is_within(self.root) && self.places.zone(real) == Zone::Outside)
                || (follows_links && self.places.credential_store(real, self.access.intent()).is_some()))
            && !self.is_found(real)
    }

    fn unreadable(&mut self, folder: &RealPath, _: io::Error) {
        let could_miss = self.here.listed || (self.here.by_name && self.access == Access::Read);
        // A move takes along what it cannot read. The sandbox asks with no step, after the call has been judged.
        let is_moved = self.access == Access::Move && self.trial.step().is_some();
        if could_miss && (is_moved || self.trial.opened(folder).is_some()) {
            let (verb, name) = (self.access.verb(), text::show(folder.as_str(), WIDTH));
            self.trial.raise(Rule::InputTooLarge, || format!("{verb} what is in {name}, which drystone cannot list"));
        }
    }

    fn reached(&mut self, real: &RealPath, kind: Kind) -> bool {
        let before = self.trial.objections;
        let place = self.trial.guard(self.access, &Located::at(real.clone(), Some(kind)), Some(self.tree));
        let place = place.unwrap_or_else(|| real.written().clone());
        if self.may_stray() && !real.is_within(self.root) {
            self.trial.outside(&FileEffect {
                access: self.access,
                path: Located::at(real.clone(), Some(kind)),
                tree: None,
                search: None,
            });
        }
        if self.trial.objections == before {
            return true;
        }
        // A suspended or milder finding must not hide a stricter one inside the same folder.
        if self.trial.denied {
            let kind = if place == **real { kind } else { Kind::Folder };
            self.found.insert(place, kind);
        }
        !self.trial.denied || (self.found.len() < PLACES_NAMED && !self.access.changes())
    }
}
