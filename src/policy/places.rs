//! What kind of place a path is, by the [`tables`] and the agents' records. No verdicts.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::BTreeSet;

use super::tables;
use crate::agent;
use crate::host::{DATA_VOLUME, Family, Host, usual_name};
use crate::model::effect::Intent;
use crate::model::names::{LOCAL_POLICY_FILE, POLICY_FILE};
use crate::model::path::{self, Kind, RealPath, WrittenPath};
use crate::model::stored::Stored;
use crate::model::windows;
use crate::pattern::glob;

pub const SYSTEM_FOLDER: &str = if cfg!(windows) { "C:/Program Files/drystone" } else { "/etc/drystone" };
pub const SYSTEM_POLICY: &str =
    if cfg!(windows) { "C:/Program Files/drystone/policy.toml" } else { "/etc/drystone/policy.toml" };
const POLICY_FILES: [&str; 2] = [POLICY_FILE, LOCAL_POLICY_FILE];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Zone {
    /// The project or one of its worktrees.
    Project,
    /// Temp and cache folders, and the client's notes.
    Scratch,
    Outside,
}

pub struct Places<'h> {
    pub host: &'h Host,
    family: OnceCell<Family>,
    roots: OnceCell<Vec<RealPath>>,
    own: OnceCell<Vec<WrittenPath>>,
    moved: OnceCell<Vec<Moved>>,
}

/// A folder of home that a variable has moved elsewhere.
struct Moved {
    folder: WrittenPath,
    usual: &'static str,
}

fn credentials() -> impl Iterator<Item = &'static str> + Clone {
    tables::CREDENTIALS.iter().chain(agent::footprints().flat_map(|footprint| footprint.logins)).copied()
}

fn caches_and_notes() -> impl Iterator<Item = &'static str> + Clone {
    tables::CACHES.iter().chain(agent::footprints().flat_map(|footprint| footprint.notes)).copied()
}

fn agent_settings() -> impl Iterator<Item = &'static str> + Clone {
    let settings = agent::footprints().flat_map(|footprint| footprint.settings.iter().chain(footprint.server_settings));
    settings.map(|entry| entry.trim_start_matches("~/"))
}

/// How many of the first components of `relative` one of the entries names.
fn matching_depth(entries: impl Iterator<Item = &'static str>, relative: &str) -> Option<usize> {
    let first = path::components(relative).next()?;
    let first = path::comparable(first);
    let matches = if cfg!(windows) { glob::matches_any_case } else { glob::matches };
    entries.filter(|entry| path::comparable(entry).starts_with(&*first)).find_map(|entry| {
        let mut names = path::components(relative);
        let fits = path::components(entry).all(|part| names.next().is_some_and(|name| matches(part, name)));
        fits.then(|| path::components(entry).count())
    })
}

/// The one of `stores` that holds a file. They and `relative` are written from the same folder.
fn store_of(
    file: &WrittenPath,
    relative: &str,
    stores: impl Iterator<Item = &'static str>,
    intent: Intent,
) -> Option<WrittenPath> {
    let depth = matching_depth(stores, relative)?;
    if intent == Intent::Read && matching_depth(tables::PUBLIC.iter().copied(), relative).is_some() {
        return None;
    }
    let levels_below = path::components(relative).count() - depth;
    path::ancestors(file.as_str()).nth(levels_below).map(WrittenPath::with_gaps)
}

/// A path as seen from the home of whichever user it belongs to, going by where homes usually are.
pub fn in_any_home(file: &WrittenPath) -> Option<&str> {
    let within = |folder: &str| {
        let length = path::within(&usual_name(file.as_str()), folder)?.len();
        file.as_str().get(file.as_str().len() - length..)
    };
    let below_homes = ["/home", "/Users"].into_iter().find_map(within).filter(|it| !it.is_empty());
    let on_drive = || {
        let (users, rest) = windows::on_drive(file.as_str())?.split_once('/')?;
        users.eq_ignore_ascii_case("Users").then_some(rest)
    };
    below_homes
        .or_else(on_drive)
        .map(|rest| rest.split_once('/').map_or("", |(_, inside)| inside))
        .or_else(|| ["/root", "/var/root"].into_iter().find_map(within))
}

/// The nearest folder above a path, but for the project itself, in which CMake, Meson or autotools have set up a build.
pub fn build_tree_around(host: &Host, path: &WrittenPath) -> Option<WrittenPath> {
    let has_sign = |above: &WrittenPath| tables::BUILD_TREE_SIGNS.iter().any(|sign| above.join(sign).to_os().exists());
    let above = path::ancestors(path.as_str()).skip(1).map(WrittenPath::with_gaps);
    above.take_while(|above| !host.project.is_within(above)).find(has_sign)
}

/// Where the system's own credentials are, less any wildcard.
pub fn system_stores() -> impl Iterator<Item = WrittenPath> {
    let folder = |store: &'static str| if store.contains('*') { path::parent(store) } else { store };
    // On macOS, `/etc` and `/var` really are in `/private`.
    let places = move |store| ["/", "/private"].map(|root| WrittenPath::clean(root).join(folder(store)));
    tables::SYSTEM_STORES.iter().copied().flat_map(places)
}

/// The project and its worktrees.
impl<'h> Places<'h> {
    pub fn new(host: &'h Host) -> Places<'h> {
        Places { host, family: OnceCell::new(), roots: OnceCell::new(), own: OnceCell::new(), moved: OnceCell::new() }
    }

    pub fn family(&self) -> &Family {
        self.family.get_or_init(|| Family::of(self.host))
    }

    /// The project, and then the other worktrees of its repository.
    pub fn roots(&self) -> &[RealPath] {
        self.roots.get_or_init(|| {
            let project = &self.host.project;
            let others = self.family().found.iter().map(|tree| &tree.root).filter(|root| *root != project);
            [project].into_iter().chain(others).cloned().collect()
        })
    }

    /// The worktree with the history, if the project is a linked one.
    pub fn main_worktree(&self) -> Option<&RealPath> {
        let main = self.family().found.iter().find(|tree| tree.name.is_none())?;
        (main.root != self.host.project).then_some(&main.root)
    }

    /// Whether a folder is the root of a linked worktree.
    pub fn is_linked(&self, folder: &RealPath) -> bool {
        self.host.kind(&folder.child(".git")) == Some(Kind::File) && self.roots().contains(folder)
    }

    pub fn zone(&self, real: &RealPath) -> Zone {
        let is_cache_or_note =
            || self.in_home(real).is_some_and(|at| matching_depth(caches_and_notes(), &at).is_some());
        if real.is_within(&self.host.project) || self.roots().iter().any(|root| real.is_within(root)) {
            Zone::Project
        } else if self.in_temp(real).is_some() || is_cache_or_note() {
            Zone::Scratch
        } else {
            Zone::Outside
        }
    }

    /// Whether a path is a `.git` folder or a part of its history. That of a clone in a temp folder or below the project
    /// is the agent's own to remove.
    pub fn is_history(&self, real: &RealPath) -> bool {
        if !real.has_components(".git") {
            return false;
        }
        let Some(dot_git) = real.ancestors().find(|folder| folder.name() == ".git") else { return false };
        let name = real.name();
        let is_leftover = name.ends_with(".lock") || name.starts_with("tmp_") || name == ".DS_Store";
        let first_inside = real.within(&dot_git).and_then(|inside| path::components(inside).next());
        first_inside.is_none_or(|first| tables::HISTORY.contains(&first) && !is_leftover)
            && self.host.is_work_tree(&dot_git.parent())
            && (self.roots().contains(&dot_git.parent()) || self.zone(real) == Zone::Outside)
    }

    /// What would be lost with this folder, if that is a catastrophe.
    pub fn catastrophe(&self, real: &RealPath) -> Option<&'static str> {
        if is_system_tree(real) {
            Some("a system tree")
        } else if self.host.home.is_within(real) {
            Some("the whole home folder")
        } else if self.host.project.is_within(real) || self.main_worktree().is_some_and(|main| main.is_within(real)) {
            Some("the whole project")
        } else {
            None
        }
    }

    /// The components of a path that say something about it: those below the project, if it is in there.
    fn components<'p>(&self, real: &'p RealPath) -> impl Iterator<Item = &'p str> {
        path::components(real.within(&self.host.project).unwrap_or(real.as_str()))
    }

    pub fn in_dependencies(&self, real: &RealPath) -> bool {
        self.components(real).any(|name| tables::DEPENDENCIES.contains(&name))
    }

    /// Whether an entry is what a build has left in `top`, which it has named after a folder of sources.
    pub fn is_left_by_build(&self, top: &WrittenPath, entry: &RealPath, kind: Kind) -> bool {
        let (host, project) = (self.host, &self.host.project);
        let names = Vec::from_iter(path::components(top.within(project).unwrap_or_default()));
        let is_of_sources = |start| host.kind(&project.join(&names[start..].join("/"))) == Some(Kind::Folder);
        if !(1..names.len()).any(is_of_sources) {
            return false;
        }
        let has_sources =
            |tree: &WrittenPath| tables::SOURCE_TREE_SIGNS.iter().any(|it| host.kind(&tree.join(it)).is_some());
        let is_no_source = kind == Kind::Folder || glob::matches_any(tables::OBJECT_FILES, entry.name());
        build_tree_around(host, top).is_some_and(|tree| !has_sources(&tree))
            || (is_no_source && names[..names.len() - 1].iter().any(|name| tables::BUILD_OUTPUT.contains(name)))
    }

    /// Whether, going by its name, what is there was made by a tool or for the moment.
    pub fn is_disposable(&self, real: &RealPath) -> bool {
        self.components(real).any(is_name_of_generated_folder) || self.zone(real) == Zone::Scratch
    }
}

/// Home and temp folders.
impl Places<'_> {
    /// `real` as seen from the temp folder that holds it. Home is not temp, though a temp folder may be in it.
    pub fn in_temp<'p>(&self, real: &'p WrittenPath) -> Option<&'p str> {
        let home = &self.host.home;
        let inside = |folder: &str| {
            let is_in_home_below = path::within(home.as_str(), folder).is_some() && real.is_within(home);
            if is_in_home_below || is_system_tree(&WrittenPath::with_gaps(folder)) {
                None
            } else {
                path::within(real.as_str(), folder)
            }
        };
        self.named_temp_folders()
            .find_map(|folder| inside(folder.as_str()))
            .or_else(|| tables::TEMP.iter().copied().find_map(inside))
    }

    /// The temp folders that variables name, and on Windows the usual ones.
    fn named_temp_folders(&self) -> impl Iterator<Item = RealPath> {
        let host = self.host;
        let named = tables::TEMP_VARIABLES.iter().filter_map(|variable| host.folder_var(variable));
        let usual: &[&str] = if cfg!(windows) { tables::WINDOWS_TEMP } else { &[] };
        named
            .chain(usual.iter().map(|folder| host.locate(&WrittenPath::clean(*folder))))
            .map(|folder| host.real(&folder))
    }

    fn moved(&self) -> &[Moved] {
        self.moved.get_or_init(|| {
            let of_agents = agent::footprints().filter_map(|footprint| footprint.movable);
            let of_agents = of_agents.filter_map(|it| Some(Moved { folder: it.moved(self.host)?, usual: it.usual }));
            let of_programs = tables::MOVABLE
                .iter()
                .filter_map(|(variable, usual)| Some(Moved { folder: self.host.folder_var(variable)?, usual }));
            let moved = of_agents.chain(of_programs);
            moved.filter(|moved| !self.host.home.is_within(&moved.folder)).collect()
        })
    }

    /// A path as seen from home, under the name that it has when no variable moves it.
    fn in_home<'p>(&self, file: &'p WrittenPath) -> Option<Cow<'p, str>> {
        match self.moved().iter().find_map(|moved| Some((moved.usual, file.within(&moved.folder)?))) {
            Some((usual, rest)) => Some(Cow::Owned(path::normalize(&path::join(usual, rest)))),
            None => file.within(&self.host.home).map(Cow::Borrowed),
        }
    }

    /// Every place where the entries of a table may be, for this home.
    pub fn in_every_home(&self, entries: impl Iterator<Item = &'static str> + Clone) -> Vec<WrittenPath> {
        let mut places: Vec<WrittenPath> = entries.clone().map(|entry| self.host.home.join(entry)).collect();
        for moved in self.moved() {
            let inside = entries.clone().filter_map(|entry| path::within(entry, moved.usual));
            places.extend(inside.map(|rest| moved.folder.join(rest).normalized()));
        }
        places
    }

    /// The credential store that holds a path. For a read, its public files are not part of it.
    pub fn credential_store(&self, file: &WrittenPath, intent: Intent) -> Option<WrittenPath> {
        store_of(file, &self.in_home(file)?, credentials(), intent)
    }

    /// The same for the stores that are not listed for this home: a browser's, another user's and the system's.
    pub fn other_store(&self, file: &WrittenPath, intent: Intent) -> Option<WrittenPath> {
        if let Some(relative) = self.in_home(file) {
            return store_of(file, &relative, tables::BROWSER_STORES.iter().copied(), intent);
        }
        let in_other_home = in_any_home(file).filter(|_| !file.is_within(&self.host.project));
        match in_other_home {
            Some(relative) => {
                store_of(file, relative, credentials().chain(tables::BROWSER_STORES.iter().copied()), intent)
            }
            None => match windows::on_drive(file.as_str()) {
                Some(relative) => store_of(file, relative, tables::WINDOWS_STORES.iter().copied(), intent),
                None => store_of(file, &usual_name(file.as_str()), tables::SYSTEM_STORES.iter().copied(), intent),
            },
        }
    }

    /// Whether a path is the user's own, though it lies among caches or the settings of programs.
    pub fn is_personal(&self, file: &WrittenPath) -> bool {
        self.in_home(file).is_some_and(|at| matching_depth(tables::PERSONAL.iter().copied(), &at).is_some())
            || self.host.folder_var("HISTFILE").is_some_and(|history| history == *file)
    }

    /// The outermost such paths that there are.
    pub fn personal_places(&self) -> Vec<WrittenPath> {
        let folders =
            BTreeSet::from_iter(self.in_every_home(tables::PERSONAL.iter().copied()).iter().map(WrittenPath::parent));
        let entries = folders.iter().flat_map(|folder| self.host.entries(folder).map(|(name, _)| folder.join(&name)));
        entries.filter(|entry| self.is_personal(entry)).chain(self.host.folder_var("HISTFILE")).collect()
    }

    pub fn is_package_cache(&self, file: &WrittenPath) -> bool {
        self.in_home(file).is_some_and(|at| matching_depth(tables::CACHES.iter().copied(), &at).is_some())
    }

    pub fn credential_stores(&self) -> Vec<WrittenPath> {
        self.in_every_home(credentials())
    }

    /// The temp and cache folders, and the clients' notes.
    pub fn scratch_folders(&self) -> Vec<WrittenPath> {
        let named = self.named_temp_folders().map(|folder| folder.written().clone());
        let temp = tables::TEMP.iter().copied().map(WrittenPath::clean).chain(named);
        temp.chain(self.in_every_home(caches_and_notes())).collect()
    }
}

/// What steers drystone, an agent or git.
impl Places<'_> {
    /// drystone's folders and its binary, as named and as they really are.
    pub fn own(&self) -> &[WrittenPath] {
        self.own.get_or_init(|| {
            let host = self.host;
            let named = [host.config_folder().clone(), host.state_folder().clone(), WrittenPath::clean(SYSTEM_FOLDER)];
            let folders = named
                .into_iter()
                .chain([host.environment.former_folder(), host.environment.spare_folder()])
                .flat_map(|place| [host.real(&place).written().clone(), place]);
            folders.chain(agent::own_binary().ok()).collect()
        })
    }

    /// The real folders that hold copies of the user's files.
    pub fn saved_work(&self) -> Vec<RealPath> {
        let host = self.host;
        let spare = Some(host.environment.spare_folder()).filter(|folder| host.kind(folder).is_some());
        let folders = [host.state_folder()].into_iter().chain(&spare);
        folders.flat_map(|folder| Stored::WITH_CONTENT.map(|kind| host.real(&folder.join(kind.folder())))).collect()
    }

    /// The one of them that holds a real path. Any other path is spared the system calls.
    pub fn in_saved_work(&self, real: &RealPath) -> Option<RealPath> {
        Stored::WITH_CONTENT.iter().find(|kind| real.has_components(kind.folder()))?;
        self.saved_work().into_iter().find(|folder| real.is_within(folder))
    }

    pub fn is_policy_name(&self, name: &str) -> bool {
        POLICY_FILES.contains(&name)
            || (POLICY_FILES.iter().any(|own| name.eq_ignore_ascii_case(own)) && self.host.ignores_case())
    }

    pub fn is_agent_setting(&self, file: &WrittenPath) -> bool {
        let is_listed = |file: &WrittenPath| agent_settings().any(|entry| file.has_components(entry));
        let usual = usual_name(file.as_str());
        let mut managed = agent::footprints().flat_map(|footprint| footprint.managed_settings);
        is_listed(file)
            || managed.any(|folder| path::within(&usual, folder).is_some())
            || agent::footprints().any(|footprint| is_in_windows_folder(footprint.managed_on_windows, file))
            || matches!(self.in_home(file), Some(Cow::Owned(usual)) if is_listed(&WrittenPath::with_gaps(usual.as_str())))
    }

    /// Whether a settings file is one that starts drystone's hook.
    pub fn holds_wiring(&self, real: &RealPath) -> bool {
        let is_hook_next = |text: &str| {
            let mut words =
                text.split(|c: char| !c.is_alphanumeric()).filter(|word| !matches!(*word, "" | "args" | "exe"));
            words.next() == Some("hook")
        };
        // An entry's `args` may come after its other keys.
        let starts_hook = |after: &str| {
            let entry = after.split('}').next().unwrap_or(after);
            is_hook_next(after) || entry.split_once("\"args\"").is_some_and(|(_, args)| is_hook_next(args))
        };
        self.host.read(real).is_some_and(|settings| settings.split("drystone").skip(1).any(starts_hook))
    }

    /// Where the settings of agents and of git, and the history, are for this project and this home.
    pub fn settings_and_history(&self) -> Vec<WrittenPath> {
        let mut places = Vec::new();
        for root in self.roots() {
            let settings = agent_settings().chain(tables::GIT_SETTINGS.iter().copied()).chain(POLICY_FILES);
            places.extend(settings.map(|name| root.join(name)));
            places.extend(tables::HISTORY.iter().map(|name| root.join(".git").join(name)));
        }
        places.extend(self.in_every_home(agent_settings()));
        places
    }
}

/// Whether tools give this name to a folder of dependencies or of build output.
pub fn is_name_of_generated_folder(name: &str) -> bool {
    tables::DEPENDENCIES.contains(&name) || tables::BUILD_OUTPUT.contains(&name)
}

pub fn is_git_setting(file: &WrittenPath) -> bool {
    tables::GIT_SETTINGS.iter().any(|entry| file.has_components(entry)) && !file.name().ends_with(".sample")
}

pub fn is_system_tree(path: &WrittenPath) -> bool {
    tables::SYSTEM_TREES.contains(&&*usual_name(path.as_str())) || is_windows_tree(path.as_str())
}

/// Whether it is the root of a drive or a share, or one of a drive's system folders, in any platform's spelling.
fn is_windows_tree(folder: &str) -> bool {
    let Some(relative) = windows::on_drive(folder) else {
        return windows::server(folder).is_some() && windows::root(folder) == folder;
    };
    let depth = path::components(relative).count();
    let is_it = |tree: &&str| path::components(tree).count() == depth && starts_in_any_case(tree, relative);
    depth == 0 || tables::WINDOWS_TREES.iter().any(is_it)
}

fn starts_in_any_case(entry: &str, relative: &str) -> bool {
    let mut names = path::components(relative);
    path::components(entry).all(|part| names.next().is_some_and(|name| glob::matches_any_case(part, name)))
}

/// Whether a path is within one of these folders of a drive.
fn is_in_windows_folder(folders: &[&str], file: &WrittenPath) -> bool {
    windows::on_drive(file.as_str()).is_some_and(|relative| folders.iter().any(|it| starts_in_any_case(it, relative)))
}

pub fn is_installed(real: &RealPath) -> bool {
    let is_within = |tree: &str| path::within(real.as_str(), tree).is_some();
    (tables::INSTALLED.iter().copied().any(is_within) && !is_within(DATA_VOLUME))
        || is_in_windows_folder(tables::WINDOWS_INSTALLED, real)
}

fn is_device(patterns: &[&str], file: &WrittenPath) -> bool {
    path::within(file.as_str(), "/dev").is_some_and(|name| glob::matches_any(patterns, name))
}

/// `/dev/null`, a terminal or an open descriptor: no place on any disk.
pub fn is_stream(real: &RealPath) -> bool {
    is_device(tables::STREAMS, real)
        || path::process_entry(real.as_str()).is_some_and(|entry| path::within(entry, "fd").is_some())
}

pub fn is_raw_device(file: &WrittenPath) -> bool {
    is_device(tables::RAW_DEVICES, file)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_drive_and_its_system_folders_are_system_trees_in_every_spelling() {
        let is_tree = |path: &str| is_system_tree(&WrittenPath::clean(path));
        for drive in ["C:", "/mnt/c", "/d"] {
            for folder in ["", "Users", "users/dev", "WINDOWS", "Windows/System32", "Program Files (x86)"] {
                assert!(is_tree(&format!("{drive}/{folder}")), "{drive}/{folder}");
            }
            for folder in ["work", "Users/dev/project", "Windows/Temp"] {
                assert!(!is_tree(&format!("{drive}/{folder}")), "{drive}/{folder}");
            }
        }
        assert!(!is_tree("/mnt/data"));
    }

    #[test]
    fn a_home_on_a_drive_is_a_home() {
        assert_eq!(in_any_home(&WrittenPath::clean("/mnt/c/Users/dev/.ssh/id_rsa")), Some(".ssh/id_rsa"));
    }
}
