//! Which new entries get into the index.
//!
//! Every entry that is listed costs a system call at each checkpoint. What git tracks is always worth that. A folder with
//! nothing tracked in it is taken whole if it fits an allowance, and otherwise only its smaller parts are.

use super::database;
use super::index::Class;
use super::version::Omission;
use crate::host::{Host, Ignored};
use crate::model::limits;
use crate::model::names::{RESTORING_PREFIX, SPARES_PREFIX};
use crate::model::path::{Kind, RealPath, WrittenPath};
use crate::model::text::Text;
use crate::model::tree::IgnoreFiles;

/// The names that one tool gives to a folder which it fills, and that nobody else uses.
const TOOLS_FOLDERS: [&str; 12] = [
    ".dart_tool",
    ".next",
    ".nox",
    ".nuxt",
    ".parcel-cache",
    ".pnpm-store",
    ".svelte-kit",
    ".tox",
    ".turbo",
    "__pycache__",
    "bower_components",
    "node_modules",
];
/// What a tool puts into a folder that it has made.
const MARKERS: [&str; 6] =
    [".rustc_info.json", "CACHEDIR.TAG", "CMakeCache.txt", "conda-meta", "maven-status", "meson-private"];
/// A folder with one of these was built in place, or holds sources of its own.
const SOURCES: [&str; 2] = ["CMakeLists.txt", "meson.build"];
/// All that a Python environment has at its top. Some people keep their scripts there too.
const IN_ENVIRONMENT: [&str; 15] = [
    ".DS_Store",
    ".gitignore",
    ".lock",
    "CACHEDIR.TAG",
    "Include",
    "Lib",
    "Scripts",
    "bin",
    "etc",
    "include",
    "lib",
    "lib64",
    "man",
    "pyvenv.cfg",
    "share",
];

pub type Names = Vec<(Text, Kind)>;

pub struct Admission<'h> {
    host: &'h Host,
    ignored: Ignored<'h>,
    /// The roots of the project's work trees. Each is listed for itself, and is no entry of another.
    trees: Vec<RealPath>,
    /// How many more entries that git does not track there is room for.
    room: usize,
    /// How many that it does not ignore may come even when there is no room, so that data never crowds out source.
    reserve: usize,
}

impl<'h> Admission<'h> {
    pub fn new(host: &'h Host, trees: Vec<RealPath>, untracked: usize) -> Admission<'h> {
        let room = limits::UNTRACKED_ENTRIES.saturating_sub(untracked);
        Admission { host, ignored: Ignored::new(host), trees, room, reserve: limits::RESERVED_ENTRIES }
    }

    pub fn allowance(&self, class: Class) -> usize {
        let usual = self.room.min(limits::FOLDER_ENTRIES);
        match class {
            Class::Tracked | Class::InGit => usize::MAX,
            Class::Untracked => usual.max(self.reserve),
            Class::Ignored => usual,
        }
    }

    pub fn spend(&mut self, class: Class, entries: usize) {
        if matches!(class, Class::Untracked | Class::Ignored) {
            self.room = self.room.saturating_sub(entries);
        }
        if class == Class::Untracked {
            self.reserve = self.reserve.saturating_sub(entries);
        }
    }

    /// The names in a folder, unless they are not to be listed.
    pub fn names(&self, real: &RealPath, class: Class, most: usize) -> Result<Names, Omission> {
        let may_be_tools = matches!(class, Class::Untracked | Class::Ignored);
        if may_be_tools && TOOLS_FOLDERS.contains(&real.name()) {
            return Err(Omission::Regenerable);
        } else if real.components().count() > limits::NESTING {
            return Err(Omission::TooLarge);
        }
        // With the dot, a folder whose names can be read but whose entries cannot be looked at is unreadable too.
        let listing = self.host.list(&real.join(".")).map_err(|_| Omission::Unreadable)?;
        let names: Names = listing.take(most.saturating_add(1).max(limits::RESERVED_ENTRIES)).collect();
        if may_be_tools && is_marked(&Vec::from_iter(names.iter().map(|(name, _)| name.as_str()))) {
            Err(Omission::Regenerable)
        } else if names.len() > most {
            Err(Omission::TooLarge)
        } else {
            Ok(names)
        }
    }

    /// How many entries there are below a folder that git does not track, if no more than `most`.
    pub fn count(&self, real: &RealPath, most: usize) -> Option<usize> {
        let mut count = 0;
        let mut pending = vec![real.clone()];
        while let Some(folder) = pending.pop() {
            match self.names(&folder, Class::Ignored, most - count) {
                Ok(names) => {
                    count += names.len();
                    let folders = names.iter().filter(|(_, kind)| *kind == Kind::Folder);
                    pending.extend(folders.map(|(name, _)| folder.child(name)).filter(|it| !self.trees.contains(it)));
                }
                Err(Omission::TooLarge) => return None,
                Err(_) => {}
            }
        }
        Some(count)
    }

    /// Whether an entry has nothing to lose, is a part of something else, or is drystone's own.
    pub fn passes_over(&self, real: &RealPath, kind: Kind) -> bool {
        let name = real.name();
        let is_own_state = || {
            let is_here = |folder: &WrittenPath| *real == self.host.real(folder);
            name == "drystone" && (is_here(self.host.state_folder()) || is_here(&self.host.environment.spare_folder()))
        };
        name.starts_with(SPARES_PREFIX)
            || name.starts_with(RESTORING_PREFIX)
            || match kind {
                Kind::Folder => self.trees.contains(real) || is_own_state(),
                Kind::File => database::owner_of_journal(real).is_some(),
                Kind::Link => false,
                Kind::BlockDevice | Kind::Other => true,
            }
    }

    pub fn class(&self, real: &RealPath, kind: Kind, parent: Class) -> Class {
        let host = self.host;
        let is_ignored = || self.ignored.names(IgnoreFiles::Git, real, kind);
        let is_tracked = || host.repository(&real.parent()).is_some_and(|git| git.has_in_index(real));
        match parent {
            Class::InGit | Class::Ignored => parent,
            _ if kind == Kind::Folder && real.name() == ".git" => Class::InGit,
            _ if is_tracked() => Class::Tracked,
            _ if is_ignored() => Class::Ignored,
            _ if kind == Kind::Folder && host.is_work_tree(real) => Class::Tracked,
            _ => Class::Untracked,
        }
    }
}

/// The class of one new file.
pub fn class(host: &Host, real: &RealPath, parent: Class) -> Class {
    Admission::new(host, Vec::new(), 0).class(real, Kind::File, parent)
}

/// Whether a tool has made this folder, and can make it again. A name such as `out` or `build` proves nothing.
pub fn is_regenerable(host: &Host, folder: &RealPath) -> bool {
    let is_tracked = || host.repository(folder).is_some_and(|git| git.tracks(folder).may_be_yes());
    let has = |name: &&str| host.kind(&folder.child(name)).is_some();
    let is_marked = || {
        let names = Vec::from_iter(host.entries(folder).map(|(name, _)| name));
        is_marked(&Vec::from_iter(names.iter().map(Text::as_str)))
    };
    (TOOLS_FOLDERS.contains(&folder.name()) || (MARKERS.iter().chain(&["pyvenv.cfg"]).any(has) && is_marked()))
        && !is_tracked()
}

fn is_marked(names: &[&str]) -> bool {
    if names.contains(&"pyvenv.cfg") {
        names.iter().all(|name| IN_ENVIRONMENT.contains(name))
    } else {
        names.iter().any(|name| MARKERS.contains(name)) && !names.iter().any(|name| SOURCES.contains(name))
    }
}
