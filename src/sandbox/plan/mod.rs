//! What may be touched inside the wall: the policy, and the few things that running at all needs beside it.
//!
//! Nothing here knows how a kernel holds it.

pub mod environments;
mod folders;
mod mirrors;
mod owners;
pub mod readers;
mod stand_ins;
pub mod tools;

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;

use anyhow::{Context, Result};

use super::Job;
use crate::agent::prefix;
use crate::host::Host;
use crate::model::effect::Intent;
use crate::model::names::SPARES_PREFIX;
use crate::model::path::{self, Kind, RealPath, WrittenPath};
use crate::model::rule::Rule;
use crate::model::stored::Stored;
use crate::model::text;
use crate::model::verdict::Verdict;
use crate::pattern::glob;
use crate::policy::{self, Finding, LinkedPlace, Policy};
use environments::Opened;
use mirrors::Mirrors;

/// Below `/dev`. Root could read a hidden file from the disk itself, so nothing else there is opened.
const DEVICES: &[&str] = &[
    "null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts", "shm", "mqueue", "dri", "kfd", "dxg", "nvidia*",
    "accel",
];
/// Searched for a program that the policy names, after `PATH`.
const PROGRAM_FOLDERS: [&str; 6] = ["/usr/local/bin", "/usr/bin", "/usr/local/sbin", "/usr/sbin", "/bin", "/sbin"];

pub struct Plan<'a> {
    pub job: &'a Job,
    pub host: &'a Host,
    pub policy: &'a Policy<'a>,
    /// Every place where [`Self::objection`] may answer otherwise than for the folder above.
    pub landmarks: BTreeSet<RealPath>,
    /// The agent's own places. One may end in `*`.
    pub agents_places: Vec<RealPath>,
    /// The clones that git has made of the project in a sandbox, and the worktrees since the launch. They hide what it does.
    pub copies: BTreeSet<RealPath>,
    mirrors: Mirrors,
    /// The outermost ones at the launch.
    hidden_folders: Vec<RealPath>,
    /// The hidden folders that were in a build tree at the launch.
    left_by_builds: Vec<RealPath>,
    /// What is writable though it is outside the project.
    open_places: Vec<RealPath>,
    opened: Opened,
    /// The policy lets anything outside the project be written.
    writes_anywhere: bool,
    /// What the owners of credential stores are made of, where only this keeps that from being changed.
    owners_files: BTreeSet<RealPath>,
    /// The real file of each program that is denied outright, and its name.
    denied_programs: BTreeMap<RealPath, String>,
    linked: Vec<LinkedPlace>,
    state_folder: RealPath,
    /// What a wired client has each of its shells read or start.
    for_shells: [RealPath; 2],
}

/// What a process does to a path, where that is finer than reading or changing it.
#[derive(Clone, Copy, PartialEq)]
pub enum Operation {
    Read,
    /// Nothing is there yet.
    Make,
    Change,
    Remove,
}

impl Operation {
    pub fn intent(self) -> Intent {
        if self == Operation::Read { Intent::Read } else { Intent::Change }
    }
}

pub fn finding(rule: Rule, message: String) -> Finding {
    Finding::new(Verdict::Deny, rule, message)
}

/// Whether `real` is at or below `place`, which may end in `*`.
pub fn covers(place: &WrittenPath, real: &WrittenPath) -> bool {
    place.as_str().strip_suffix('*').map_or_else(|| real.is_within(place), |start| real.as_str().starts_with(start))
}

fn is_clone(host: &Host, root: &RealPath) -> bool {
    host.kind(&root.child(".git")) == Some(Kind::Folder)
}

fn is_device(name: &str) -> bool {
    glob::matches_any(DEVICES, name)
}

/// What tools write outside the project and their usual caches.
fn places_of_tools(host: &Host) -> Vec<RealPath> {
    let mut places = Vec::new();
    for (variable, usual, names) in tools::SCRATCH_FILES {
        let folder = host.folder_var(variable).unwrap_or_else(|| host.home.join(usual));
        let folder = host.real(&folder);
        places.extend(names.iter().map(|name| RealPath::assume(folder.join(name).normalized())));
    }
    let named = tools::CACHE_VARIABLES.iter().chain([&prefix::TEMP_VARIABLE]).filter_map(|name| host.folder_var(name));
    let is_narrow = |real: &RealPath| !host.home.is_within(real) && !policy::is_system_tree(real);
    places.extend(named.map(|folder| host.real(&folder)).filter(is_narrow));
    places
}

impl<'a> Plan<'a> {
    pub fn new(job: &'a Job, host: &'a Host, policy: &'a Policy<'a>) -> Result<Plan<'a>> {
        let found = policy.landmarks().context("the project has too many files to search for the policy's patterns")?;
        let agents_places = job.agent().map(|agent| agent.own_places(host)).unwrap_or_default();
        let outside = policy.path_objections(Intent::Change, &RealPath::root().child("unlisted"), Kind::File);
        let outside = outside.first().map_or(Verdict::Allow, |objection| objection.verdict);
        let mut opened = Opened::load(host);
        let mut open_places = [agents_places.clone(), places_of_tools(host)].concat();
        if outside == Verdict::Ask {
            open_places.extend(environments::active(host, policy).into_iter().filter(|it| opened.add(host, it)));
        }
        let writes_anywhere = outside == Verdict::Allow;
        let owners_files = if writes_anywhere { owners::files(host) } else { BTreeSet::new() };
        let denied_programs = BTreeMap::from_iter(policy.denied_programs().flat_map(|name| denied_files(host, name)));
        // A pattern such as `restricted/` fits only folders, so the policy is asked about a file in the place too.
        let any_file_in = |place: &RealPath| place.child("file");
        let is_hidden = |place: &RealPath| policy.hides(place) || policy.hides(&any_file_in(place));
        let hidden = Vec::from_iter(found.iter().cloned().map(RealPath::assume).filter(is_hidden));
        // The signs of a build tree may be the first thing that `rm -r` takes.
        let left_by_builds =
            Vec::from_iter(hidden.iter().filter(|it| policy.is_left_by_build(&any_file_in(it), Kind::File)).cloned());
        let hidden_folders = Vec::from_iter(hidden.iter().filter(|it| host.kind(it) == Some(Kind::Folder)).cloned());
        let mut linked = policy.linked_stores();
        linked.extend(policy.linked_data(hidden_folders.iter()));
        let mut copies = if hidden.is_empty() { BTreeSet::new() } else { folders::load(host, Stored::Clones) };
        copies.retain(|clone| is_clone(host, clone));
        let dev = RealPath::root().child("dev");
        let devices = host.entries(&dev).filter(|(name, _)| is_device(name)).map(|(name, _)| dev.child(&name));
        // The kernel reports only real paths, so a landmark that leads through a link is never met, and does no harm.
        let mut landmarks: BTreeSet<RealPath> =
            found.into_iter().map(RealPath::assume).chain(devices).chain([dev.clone()]).collect();
        landmarks.extend(open_places.iter().chain(denied_programs.keys()).chain(&owners_files).cloned());
        landmarks.extend(linked.iter().map(|place| place.real.clone()));
        for inside in hidden.iter().filter_map(|place| place.within(&host.project)) {
            landmarks.extend(copies.iter().map(|copy| RealPath::assume(copy.join(inside))));
        }
        let state_folder = host.real(host.state_folder());
        let for_shells = [Stored::StartUp, Stored::Prefixes].map(|kind| state_folder.child(kind.folder()));
        landmarks.extend(job.agent().into_iter().flat_map(|_| for_shells.clone()));
        Ok(Plan {
            job,
            host,
            policy,
            landmarks,
            agents_places,
            copies,
            mirrors: if policy.build_programs().next().is_some() { Mirrors::load(host) } else { Mirrors::default() },
            hidden_folders,
            left_by_builds,
            open_places,
            opened,
            writes_anywhere,
            owners_files,
            denied_programs,
            linked,
            state_folder,
            for_shells,
        })
    }

    /// `real` under the name by which the policy knows it.
    pub fn usual_name(&self, real: &RealPath) -> RealPath {
        let in_store = self.linked.iter().find_map(|store| Some(store.usual.join(real.within(&store.real)?)));
        in_store.map_or_else(|| real.clone(), |usual| RealPath::assume(usual.normalized()))
    }

    /// The project's own file, if `real` is in a copy.
    fn original(&self, real: &RealPath) -> Option<RealPath> {
        let inside = self.copies.iter().find_map(|copy| real.within(copy))?;
        Some(RealPath::assume(self.host.project.join(inside).normalized()))
    }

    /// The strongest objection to reading or changing a real path.
    pub fn objection(&self, intent: Intent, real: &RealPath, kind: Kind) -> Option<Finding> {
        self.objections(intent, real, kind).into_iter().next()
    }

    /// All of them, the strongest first.
    pub fn objections(&self, intent: Intent, real: &RealPath, kind: Kind) -> Vec<Finding> {
        let verb = if intent == Intent::Change { "write" } else { "read" };
        let objection = |rule, why: &str| vec![finding(rule, format!("It would {verb} {}. {why}.", real.show()))];
        if let Some(device) = path::within(real.as_str(), "/dev").filter(|name| !name.starts_with("shm/")) {
            if path::components(device).next().is_some_and(is_device) {
                return Vec::new();
            }
            return objection(Rule::DiskRawDevice, "Only the usual devices are open in the sandbox");
        } else if let Some(name) = self.denied_programs.get(real) {
            return objection(Rule::CommandsDeny, &format!("That is the program {name}, which the policy denies"));
        } else if intent == Intent::Read && self.for_shells.iter().any(|folder| real.is_within(folder)) {
            return Vec::new();
        } else if intent == Intent::Read && real.is_within(&self.state_folder) {
            return objection(Rule::GuardFiles, "drystone's log and snapshots are the user's alone");
        } else if intent == Intent::Change && self.owners_files.iter().any(|file| real.is_within(file)) {
            return objection(
                Rule::SecretCredentials,
                "That program reads a credential store, so only the user changes it",
            );
        }
        let name = self.mirrors.without_source_folders(real, kind).unwrap_or_else(|| self.usual_name(real));
        let is_open = || self.open_places.iter().any(|place| covers(place, real));
        let is_lifted = |it: &Finding| (it.rule == Rule::OutsideRead || it.rule == Rule::OutsideWrite) && is_open();
        let is_in_clone = || self.copies.iter().any(|copy| real.is_within(copy) && is_clone(self.host, copy));
        let is_listed =
            |it: &Finding| it.rule == Rule::PathsHidden || (it.rule == Rule::PathsReadonly && !is_in_clone());
        let of_original = self.original(&name).and_then(|original| {
            let found = self.policy.path_objections(intent, &original, kind).into_iter().find(is_listed)?;
            let message = format!("{} is a copy. {}", real.show(), found.message);
            Some(Finding { message, ..found })
        });
        let own = self.policy.path_objections(intent, &name, kind).into_iter().filter(|it| !is_lifted(it));
        of_original.into_iter().chain(own).collect()
    }

    /// The objection to changing a program on `PATH` that would be believed as a reader or as the owner of a store. A yes to
    /// its folder does not lift it.
    pub fn objection_to_replacing(&self, real: &RealPath) -> Option<Finding> {
        let folder = real.parent();
        self.host.program_folders().iter().find(|it| it.name() == folder.name() && self.host.real(it) == folder)?;
        let fits = |pattern: &str| glob::matches(path::name(pattern), real.name());
        let is_compiler = self.policy.build_programs().next().is_some() && tools::COMPILERS.iter().copied().any(fits);
        let (rule, what) = if owners::with_a_store(self.host).any(fits) || owners::files(self.host).contains(real) {
            (Rule::SecretCredentials, "a credential store")
        } else if is_compiler || self.policy.named_readers().any(fits) {
            (Rule::PathsHidden, "hidden files")
        } else {
            return None;
        };
        Some(finding(
            rule,
            format!("It would write {}. That program reads {what}, so only the user changes it.", real.show()),
        ))
    }

    /// Whether a pattern hides a file, which it need not have done at the launch.
    pub fn hides(&self, real: &RealPath) -> bool {
        self.policy.hides_in_wall(real) && self.objection(Intent::Read, real, Kind::File).is_some()
    }

    /// The outermost hidden places at the launch.
    pub fn hidden_places(&self) -> impl Iterator<Item = &RealPath> {
        self.landmarks.iter().filter(|place| self.is_hidden_place(place))
    }

    /// The same with those that have come to be since, for which the project is searched again.
    pub fn hidden_places_by_now(&self) -> BTreeSet<RealPath> {
        self.host.forget();
        let found = self.policy.landmarks().into_iter().flatten().map(RealPath::assume);
        found.chain(self.landmarks.iter().cloned()).filter(|place| self.is_hidden_place(place)).collect()
    }

    fn is_hidden_place(&self, place: &RealPath) -> bool {
        let objection = self.host.kind(place).and_then(|kind| self.objection(Intent::Read, place, kind));
        objection.is_some_and(|objection| objection.rule == Rule::PathsHidden)
    }

    /// Hides the data that links in the hidden folders have come to lead to, and returns it.
    pub fn add_linked_data(&mut self) -> Vec<RealPath> {
        self.host.forget();
        let mut new = self.policy.linked_data(self.hidden_folders.iter());
        new.retain(|place| self.linked.iter().all(|known| known.real != place.real));
        let data = Vec::from_iter(new.iter().map(|place| place.real.clone()));
        self.landmarks.extend(data.iter().cloned());
        self.linked.extend(new);
        data
    }

    /// Whether a new file may be the next version of one of these `files`, or of one that the plan leaves open.
    pub fn is_draft<'p>(&'p self, new: &RealPath, files: impl Iterator<Item = &'p RealPath>) -> bool {
        let folder = new.parent();
        let is_open = |file: &&RealPath| {
            self.host.kind(file) == Some(Kind::File) && self.objection(Intent::Change, file, Kind::File).is_none()
        };
        let mut beside = files.chain(self.below(&folder).filter(is_open)).filter(|file| file.parent() == folder);
        let has_name_of_draft = glob::matches_any(tools::DRAFTS, new.name());
        beside.any(|file| {
            let added = new.name().split_once(file.name());
            has_name_of_draft || added.is_some_and(|(_, after)| after.starts_with(['.', '~', '-']))
        })
    }

    /// Whether a file is in a package manager's cache, from which it is linked into what is installed.
    pub fn is_in_cache(&self, real: &RealPath) -> bool {
        self.policy.is_package_cache(real)
            || (real.has_components("pkgs") && self.open_places.iter().any(|it| covers(it, real)))
    }

    /// The landmarks strictly below a folder.
    pub fn below(&self, folder: &RealPath) -> impl Iterator<Item = &RealPath> {
        self.landmarks.range(folder.child("")..).take_while(move |mark| mark.is_within(folder))
    }

    /// The objection to moving a folder, or another onto its name: something protected is, or would be, inside it.
    pub fn objection_below(&self, folder: &RealPath) -> Option<Finding> {
        self.below(folder).find_map(|mark| self.objection(Intent::Change, mark, Kind::Folder))
    }

    /// Whether a new folder is only on the way to a place that may be written, as `~/.local/share` is to a cache.
    pub fn leads_to_writable(&self, folder: &RealPath) -> bool {
        self.below(folder).any(|mark| self.objection(Intent::Change, mark, Kind::Folder).is_none())
    }

    /// Notes a new folder with a hidden name, if a build only names it after the hidden one.
    pub fn note_if_mirror(&mut self, folder: &RealPath) {
        let has_its_name = |mark: &RealPath| mark != folder && mark.name() == folder.name();
        let is_outermost = self.objection(Intent::Change, &folder.parent(), Kind::Folder).is_none();
        if is_outermost && self.landmarks.iter().any(has_its_name) {
            self.mirrors.add(self.host, folder);
        }
    }

    /// Notes a new work tree. A later sandbox learns of a worktree from git, and of a clone from a record.
    pub fn add_copy(&mut self, root: RealPath) {
        self.host.forget();
        if is_clone(self.host, &root) && !self.policy.hidden_patterns().is_empty() {
            let mut clones = folders::load(self.host, Stored::Clones);
            clones.retain(|clone| is_clone(self.host, clone));
            clones.insert(root.clone());
            folders::save(self.host, Stored::Clones, &clones);
        }
        self.copies.insert(root);
    }

    /// Whether a new folder is one of those that tools make for their settings and state as they start, and mostly leave empty.
    pub fn is_folder_of_tool(&self, folder: &RealPath) -> bool {
        folder.within(&self.host.home).is_some_and(|inside| {
            let fits = |pattern: &&str| path::parent(pattern) == path::parent(inside) && glob::matches(pattern, inside);
            tools::EMPTY_FOLDERS.iter().any(fits)
        })
    }

    /// Whether all that speaks against deleting a path is a hidden name, which a build has given it.
    pub fn is_left_by_build(&self, real: &RealPath, kind: Kind) -> bool {
        (self.left_by_builds.iter().any(|folder| real.is_within(folder)) || self.policy.is_left_by_build(real, kind))
            && self.objections(Intent::Change, real, kind).iter().all(|it| it.rule == Rule::PathsHidden)
    }

    pub fn is_in_copy(&self, real: &RealPath) -> bool {
        self.copies.iter().any(|copy| real.is_within(copy))
    }

    fn is_in_work_tree(&self, real: &RealPath) -> bool {
        self.policy.work_trees().iter().chain(&self.copies).any(|tree| real.is_within(tree))
    }

    /// Whether a protected path is one that a commit may have, so that git has to keep it in step.
    pub fn is_gits_to_check_out(&self, real: &RealPath, objection: &Finding) -> bool {
        const RULES: [Rule; 4] = [Rule::AgentSettings, Rule::GuardFiles, Rule::PathsHidden, Rule::PathsReadonly];
        let is_personal = objection.verdict == Verdict::Ask || objection.rule == Rule::GuardFiles;
        let is_drystones =
            real.is_within(&self.state_folder) || real.is_within(&self.host.real(self.host.config_folder()));
        RULES.iter().any(|rule| objection.rule == *rule)
            && self.is_in_work_tree(real)
            && !(is_drystones || real.has_components(".git") || (is_personal && real.name().contains(".local.")))
    }

    /// Whether nothing inside the wall can change the file at a real path. In a work tree, git or a build may.
    pub fn is_fixed(&self, real: &RealPath) -> bool {
        let is_drystones = real.is_within(&self.state_folder) || real.as_str().contains(SPARES_PREFIX);
        if self.is_in_work_tree(real) || is_drystones || self.opened.has(real) {
            return false;
        }
        let is_another_users =
            |path: RealPath| rustix::fs::access(&*path.to_os(), rustix::fs::Access::WRITE_OK).is_err();
        self.objection(Intent::Change, real, Kind::File).is_some() || real.ancestors().all(is_another_users)
    }

    /// The same for a library. Where root may write anywhere, no program at all could be believed without the system's.
    pub fn is_fixed_library(&self, real: &RealPath) -> bool {
        self.is_fixed(real)
            || (self.writes_anywhere && policy::is_installed(real) && !real.as_str().starts_with("/dev/"))
    }
}

/// The places where a program that the policy names may be, in the order of `PATH`.
fn program_places(host: &Host, name: &str) -> impl Iterator<Item = WrittenPath> {
    let folders = host.program_folders().into_iter().chain(PROGRAM_FOLDERS.map(WrittenPath::clean));
    let name = WrittenPath::with_gaps(name).expand_home(&host.home);
    let is_bare = name.name() == name.as_str();
    folders.map(move |folder| name.absolute(if is_bare { &folder } else { &host.project }))
}

/// The files that run a program. One that other programs share, as with busybox or rustup, is left to the judging of
/// each start.
fn denied_files(host: &Host, name: &str) -> Vec<(RealPath, String)> {
    let is_its_own = |real: &RealPath| {
        let is_single = std::fs::metadata(real.to_os()).is_ok_and(|found| found.is_file() && found.nlink() == 1);
        is_single && real.name().starts_with(path::name(name))
    };
    let files = program_places(host, name).map(|place| host.real(&place));
    files.filter(is_its_own).map(|real| (real, text::show(name, 60))).collect()
}
