//! The plan as a list of rules about paths, of which the last that matches decides.

use std::collections::BTreeSet;

use crate::engine::Grants;
use crate::model::effect::Intent;
use crate::model::path::{Kind, RealPath};
use crate::model::rule::{Rule, RuleId};
use crate::pattern::glob;
use crate::policy::Finding;
use crate::sandbox::plan::{Plan, covers};

/// `/usr/bin/git` and `/usr/bin/clang` only start the real programs, which are in one of these, as git's helpers are.
const DEVELOPER_FOLDERS: [&str; 5] = [
    "/Library/Developer/CommandLineTools/usr/libexec/git-core",
    "/Applications/Xcode.app/Contents/Developer/usr/libexec/git-core",
    "/Library/Developer/CommandLineTools/usr/bin",
    "/Applications/Xcode.app/Contents/Developer/usr/bin",
    "/Applications/Xcode.app/Contents/Developer/Toolchains/XcodeDefault.xctoolchain/usr/bin",
];
/// How many levels of a closed folder are searched, for its public files or for a file to try.
const SEARCH_DEPTH: usize = 2;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub path: RealPath,
    pub extent: Extent,
}

/// The wider one sorts first, so that its rule comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Extent {
    /// Every path whose text starts so, as `.claude.json.lock` does with `.claude.json`.
    Prefix,
    /// The path and all that is below it.
    Tree,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Who {
    Anybody,
    /// The processes that run one of these files.
    Only(BTreeSet<RealPath>),
}

pub const NOBODY: Who = Who::Only(BTreeSet::new());

pub struct PathRule {
    pub place: Place,
    pub who: Who,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Network {
    #[default]
    Open,
    /// The proxy is there.
    Loopback,
}

#[derive(Default)]
pub struct Rules {
    pub reads: Vec<PathRule>,
    pub changes: Vec<PathRule>,
    /// The folders above protected places. A rule knows a place by its path, so these may not be moved or replaced.
    pub pinned: BTreeSet<RealPath>,
    /// Where Unix sockets may be connected to.
    pub sockets: Vec<PathRule>,
    pub network: Network,
    /// A real file for each hidden place that has one, on which to try the wall.
    pub samples: Vec<RealPath>,
}

impl Place {
    pub fn tree(path: RealPath) -> Place {
        Place { path, extent: Extent::Tree }
    }

    fn covers(&self, real: &RealPath) -> bool {
        match self.extent {
            Extent::Prefix => real.as_str().starts_with(self.path.as_str()),
            Extent::Tree => real.is_within(&self.path),
        }
    }
}

/// Whom a list of rules lets at a path.
pub fn who_may<'r>(rules: &'r [PathRule], real: &RealPath) -> Option<&'r Who> {
    rules.iter().rfind(|rule| rule.place.covers(real)).map(|rule| &rule.who)
}

impl Rules {
    pub fn new(plan: &Plan<'_>, approved: &Grants) -> Rules {
        let survey = Survey { plan, approved };
        let network = if plan.policy.restricts_network() { Network::Loopback } else { Network::Open };
        let mut rules = Rules { network, sockets: survey.sockets(), ..Rules::default() };
        for place in survey.places() {
            for intent in [Intent::Read, Intent::Change] {
                let objection = survey.objection(intent, &place.path);
                let who = objection.as_ref().map_or(Who::Anybody, |it| survey.excepted(intent, &place.path, it));
                let list = if intent == Intent::Read { &mut rules.reads } else { &mut rules.changes };
                if place.extent == Extent::Tree && who_may(list, &place.path) == Some(&who) {
                    continue;
                }
                list.push(PathRule { place: place.clone(), who });
                let Some(objection) = objection else { continue };
                rules.pinned.extend(survey.folders_to_pin(&place.path, &objection));
                if intent == Intent::Read && objection.rule == Rule::PathsHidden {
                    rules.samples.extend(survey.sample(&place.path, SEARCH_DEPTH));
                }
            }
        }
        rules.pinned.retain(|folder| who_may(&rules.changes, folder) != Some(&NOBODY));
        rules
    }
}

struct Survey<'a> {
    plan: &'a Plan<'a>,
    approved: &'a Grants,
}

impl Survey<'_> {
    /// Every place that may need a rule, each before those inside it.
    fn places(&self) -> BTreeSet<Place> {
        let mut places = BTreeSet::from([Place::tree(RealPath::root())]);
        places.extend(self.approved.paths().cloned().map(Place::tree));
        for mark in &self.plan.landmarks {
            if mark.as_str().contains('*') && self.plan.host.kind(mark).is_none() {
                places.extend(self.expand(mark));
            } else {
                places.insert(Place::tree(mark.clone()));
                places.extend(self.inside_store(mark, SEARCH_DEPTH).into_iter().map(Place::tree));
            }
        }
        places
    }

    /// The places that a landmark with wildcards stands for. Only a `*` at its very end covers what is made later.
    fn expand(&self, pattern: &RealPath) -> Vec<Place> {
        let stem = pattern.name().strip_suffix('*').filter(|stem| !stem.is_empty() && !stem.contains('*'));
        let Some(stem) = stem else { return self.matches(pattern).into_iter().map(Place::tree).collect() };
        let folders = self.matches(&pattern.parent());
        folders.iter().map(|folder| Place { path: folder.child(stem), extent: Extent::Prefix }).collect()
    }

    fn matches(&self, pattern: &RealPath) -> Vec<RealPath> {
        let host = self.plan.host;
        if !pattern.as_str().contains('*') || host.kind(pattern).is_some() {
            return vec![pattern.clone()];
        }
        let mut found = Vec::new();
        for folder in self.matches(&pattern.parent()) {
            if pattern.name().contains('*') {
                let entries = host.entries(&folder).filter(|(name, _)| glob::matches(pattern.name(), name));
                found.extend(entries.map(|(name, _)| folder.child(&name)));
            } else {
                found.push(folder.child(pattern.name()));
            }
        }
        found
    }

    /// What is in a credential store. Some of it is public, such as `~/.ssh/config`, and no landmark says so.
    fn inside_store(&self, folder: &RealPath, depth: usize) -> Vec<RealPath> {
        let is_store = || self.objection(Intent::Read, folder).is_some_and(|it| it.rule == Rule::SecretCredentials);
        if depth == 0 || self.plan.host.kind(folder) != Some(Kind::Folder) || !is_store() {
            return Vec::new();
        }
        let mut found = Vec::new();
        for (name, _) in self.plan.host.entries(folder) {
            let entry = folder.child(&name);
            found.extend(self.inside_store(&entry, depth - 1));
            found.push(entry);
        }
        found
    }

    /// The plan's objection, unless the user has approved the path or it is the agent's own login.
    fn objection(&self, intent: Intent, real: &RealPath) -> Option<Finding> {
        let plan = self.plan;
        let objections = plan.objections(intent, real, plan.host.kind(real).unwrap_or(Kind::Folder));
        let objection = objections.into_iter().find(|objection| !self.approved.lifts(objection, real))?;
        let is_agents_login =
            objection.rule == Rule::SecretCredentials && plan.agents_places.iter().any(|place| covers(place, real));
        if is_agents_login { None } else { Some(objection) }
    }

    /// The programs for which an objection does not hold. Seatbelt does not see arguments, so a program that Linux lets in
    /// only with harmless ones, such as a compiler, is not among them unless `build.readers` names it.
    fn excepted(&self, intent: Intent, real: &RealPath, objection: &Finding) -> Who {
        let plan = self.plan;
        let RuleId::Drystone(rule) = objection.rule else { return NOBODY };
        match rule {
            Rule::PathsHidden if intent == Intent::Read => {
                self.programs(&plan.policy.readers_of(real, plan.host.kind(real).unwrap_or(Kind::Folder)).named)
            }
            // A folder's rule holds for the files in it, and ssh may make `~/.ssh` but not change a key.
            Rule::SecretCredentials if plan.host.kind(real) != Some(Kind::File) => {
                self.programs(plan.owners_of(intent, &real.child("file")))
            }
            Rule::SecretCredentials => self.programs(plan.owners_of(intent, real)),
            Rule::GitSettings => self.programs(&["git"]),
            // The hook, called by an agent inside, looks for halts. If it could write there, so could `drystone approve`.
            Rule::GuardFiles if intent == Intent::Read && *real == plan.host.real(plan.host.state_folder()) => {
                let own = crate::agent::own_binary().map(|own| plan.host.real(&own));
                Who::Only(own.into_iter().filter(|file| plan.is_fixed(file)).collect())
            }
            _ => NOBODY,
        }
    }

    /// The files of these programs that nothing inside the wall can change.
    fn programs(&self, names: &[&str]) -> Who {
        let mut files = BTreeSet::new();
        for name in names {
            files.extend(self.plan.files_of(name));
            if !name.contains('/') {
                files.extend(DEVELOPER_FOLDERS.iter().flat_map(|it| self.plan.files_of(&format!("{it}/{name}"))));
            }
        }
        files.retain(|file| self.plan.is_installed(file));
        Who::Only(files)
    }

    /// A store that is not there has nothing to lose, and a cache such as `~/.cache/huggingface` may be above it.
    fn folders_to_pin(&self, real: &RealPath, objection: &Finding) -> Vec<RealPath> {
        let mut folders = Vec::from_iter(real.ancestors().skip(1));
        if objection.rule == Rule::SecretCredentials {
            folders.retain(|folder| self.plan.host.kind(folder).is_some());
        }
        folders
    }

    /// A plain file at or below a path that may not be read.
    fn sample(&self, real: &RealPath, depth: usize) -> Option<RealPath> {
        let found = std::fs::symlink_metadata(real.to_os()).ok()?;
        if found.is_file() && self.objection(Intent::Read, real).is_some() {
            Some(real.clone())
        } else if found.is_dir() && depth > 0 {
            self.plan.host.entries(real).find_map(|(name, _)| self.sample(&real.child(&name), depth - 1))
        } else {
            None
        }
    }

    fn sockets(&self) -> Vec<PathRule> {
        let Plan { host, policy, landmarks, .. } = self.plan;
        let listed = landmarks.iter().filter(|mark| host.kind(mark) != Some(Kind::Folder) && policy.opens_socket(mark));
        let mut sockets = Vec::new();
        if let Some(agent) = host.folder_var("SSH_AUTH_SOCK") {
            let who = self.programs(&["ssh", "ssh-add", "ssh-keygen"]);
            sockets.push(PathRule { place: Place::tree(host.real(&agent)), who });
        }
        for open in policy.work_trees().iter().chain(listed) {
            sockets.push(PathRule { place: Place::tree(open.clone()), who: Who::Anybody });
        }
        sockets
    }
}
