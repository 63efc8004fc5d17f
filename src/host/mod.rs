//! The disk, the environment and git, as the other rooms see them. Nothing here changes anything.

mod git;
mod index;

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::fs::{self, FileType};
use std::io::Read;
use std::os::unix::fs::{FileTypeExt, MetadataExt};

use crate::path::{self, Disk};
use crate::{limits, text};

/// The name of a project's policy.
pub const POLICY_NAME: &str = ".drystone.toml";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    File,
    Folder,
    Link,
    /// A disk or partition.
    BlockDevice,
    /// A terminal, FIFO or socket: opening it could wait for ever.
    Other,
}

impl From<FileType> for Kind {
    fn from(kind: FileType) -> Kind {
        match kind {
            _ if kind.is_file() => Kind::File,
            _ if kind.is_dir() => Kind::Folder,
            _ if kind.is_symlink() => Kind::Link,
            _ if kind.is_block_device() => Kind::BlockDevice,
            _ => Kind::Other,
        }
    }
}

/// The machine, for the length of one call: what it has looked up once, it remembers.
pub struct Host {
    /// The real path of the user's home.
    pub home: String,
    /// The real path of the project's root.
    pub project: String,
    /// The user's own catalog entries, which `program` reads when it first needs them.
    pub programs: OnceCell<crate::program::UserEntries>,
    variables: BTreeMap<String, String>,
    kinds: RefCell<BTreeMap<String, Option<Kind>>>,
    ignores_case: OnceCell<bool>,
    git: RefCell<git::Memory>,
}

impl Host {
    /// This process's own environment. The project is the one that holds `start`.
    pub fn current(start: &str) -> Host {
        let lossy = |text: std::ffi::OsString| text::clean(&text.to_string_lossy()).into_owned();
        Host::new(std::env::vars_os().map(|(name, value)| (lossy(name), lossy(value))).collect(), start)
    }

    fn blank(variables: BTreeMap<String, String>) -> Host {
        Host {
            home: String::new(),
            project: String::new(),
            variables,
            programs: OnceCell::new(),
            kinds: RefCell::default(),
            ignores_case: OnceCell::new(),
            git: RefCell::default(),
        }
    }

    pub fn new(variables: BTreeMap<String, String>, start: &str) -> Host {
        let mut host = Host::blank(variables);
        let account = || Some(directories::BaseDirs::new()?.home_dir().to_string_lossy().into_owned());
        let home = host.folder_var("HOME").map(str::to_owned).or_else(account);
        host.home = host.real(home.as_deref().unwrap_or("/nonexistent"));
        host.project = host.project_of(&host.real(start));
        host
    }

    /// The git root above `start`. Without one, the nearest folder with a policy, or else `start`. A repository of
    /// dotfiles does not turn all of home into the project.
    fn project_of(&self, start: &str) -> String {
        let holding = |name: &str| {
            let mut candidates = path::ancestors(start).take_while(|folder| *folder != self.home && *folder != "/");
            candidates.find(|folder| self.kind(&path::join(folder, name)).is_some())
        };
        holding(".git").or_else(|| holding(POLICY_NAME)).unwrap_or(start).to_owned()
    }

    /// False if it was started in home or at the root, with no project around.
    pub fn has_project(&self) -> bool {
        self.project != self.home && self.project != "/"
    }

    /// The same home and project, as a process with other variables sees them.
    #[cfg(target_os = "linux")]
    pub fn seen_with(&self, variables: BTreeMap<String, String>) -> Host {
        Host { home: self.home.clone(), project: self.project.clone(), ..Host::blank(variables) }
    }

    /// Drops what it remembers of the disk, for a host that outlives one call.
    pub fn forget(&self) {
        self.kinds.borrow_mut().clear();
        self.git.take();
    }

    /// Bounds what it remembers, for a host that judges many calls against one state of the disk.
    pub fn trim(&self) {
        if self.kinds.borrow().len() > 20_000 {
            self.kinds.borrow_mut().clear();
        }
        if self.git.borrow().answers.len() > 1000 {
            self.git.take();
        }
    }

    pub fn var(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str)
    }

    /// A variable that names a folder. One that is not absolute counts as unset.
    pub fn folder_var(&self, name: &str) -> Option<&str> {
        self.var(name).filter(|folder| folder.starts_with('/'))
    }

    pub fn vars(&self) -> impl Iterator<Item = (&str, &str)> {
        self.variables.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// drystone's folder in the user's config folder. It is `~/.config` on macOS too, as for git.
    pub fn config_folder(&self) -> String {
        self.own_folder("XDG_CONFIG_HOME", ".config")
    }

    pub fn project_policy(&self) -> String {
        path::join(&self.project, POLICY_NAME)
    }

    pub fn user_policy(&self) -> String {
        path::join(&self.config_folder(), "policy.toml")
    }

    /// drystone's folder in the user's state folder.
    pub fn state_folder(&self) -> String {
        self.own_folder("XDG_STATE_HOME", ".local/state")
    }

    fn own_folder(&self, variable: &str, default: &str) -> String {
        let named = self.folder_var(variable);
        path::join(&named.map_or_else(|| path::join(&self.home, default), path::normalize), "drystone")
    }

    /// A path that is absolute, or starts at `~` or at the project, as an absolute one.
    pub fn locate(&self, name: &str) -> String {
        path::absolute(&self.project, &path::expand_home(&self.home, name))
    }

    /// An absolute path with its links followed.
    pub fn real(&self, absolute: &str) -> String {
        Disk::new(self).resolve("/", absolute, true).real
    }

    /// What is at `real`, without following a link there.
    pub fn kind(&self, real: &str) -> Option<Kind> {
        if let Some(kind) = self.kinds.borrow().get(real) {
            return *kind;
        }
        let kind = fs::symlink_metadata(real).ok().map(|found| found.file_type().into());
        self.kinds.borrow_mut().insert(real.to_owned(), kind);
        kind
    }

    /// Where a link points. `/dev/stdin` and its kin point into the hook's own process, so they are left as named.
    pub fn link(&self, real: &str) -> Option<String> {
        if matches!(real, "/dev/stdin" | "/dev/stdout" | "/dev/stderr") {
            return None;
        }
        Some(text::clean(&fs::read_link(real).ok()?.to_string_lossy()).into_owned())
    }

    /// The entries of a folder, in no order.
    pub fn entries(&self, folder: &str) -> impl Iterator<Item = (String, Kind)> + use<> {
        fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| {
            let name = entry.file_name().into_string().unwrap_or_else(|name| name.to_string_lossy().into_owned());
            let name = if text::is_known(&name) { name } else { text::clean(&name).into_owned() };
            (name, entry.file_type().map_or(Kind::Other, Kind::from))
        })
    }

    pub fn size(&self, real: &str) -> Option<u64> {
        fs::metadata(real).ok().map(|found| found.len())
    }

    pub fn is_executable(&self, path: &str) -> bool {
        fs::metadata(path).is_ok_and(|found| found.is_file() && found.mode() & 0o111 != 0)
    }

    /// The text of a regular file of at most [`limits::FILE_BYTES`].
    pub fn read(&self, real: &str) -> Option<String> {
        self.size(real).filter(|size| *size <= limits::FILE_BYTES)?;
        self.read_start(real, limits::FILE_BYTES)
    }

    /// The first `bytes` of a regular file. Files of the kernel are not regular: some never end or wait for ever.
    pub fn read_start(&self, real: &str, bytes: u64) -> Option<String> {
        if self.kind(real) != Some(Kind::File) || real.starts_with("/proc/") || real.starts_with("/sys/") {
            return None;
        }
        let mut content = Vec::new();
        fs::File::open(real).ok()?.take(bytes).read_to_end(&mut content).ok()?;
        Some(text::clean(&String::from_utf8_lossy(&content)).into_owned())
    }

    /// Whether the project's disk takes `A` and `a` for the same name. Ask only when it would change an answer.
    pub fn ignores_case(&self) -> bool {
        *self.ignores_case.get_or_init(|| {
            let swap = |c: char| if c.is_ascii_lowercase() { c.to_ascii_uppercase() } else { c.to_ascii_lowercase() };
            let identity = |path: &str| fs::symlink_metadata(path).ok().map(|found| (found.dev(), found.ino()));
            let lettered =
                self.entries(&self.project).find(|(name, _)| name.contains(|c: char| c.is_ascii_alphabetic()));
            lettered.map_or(cfg!(target_os = "macos"), |(name, _)| {
                let swapped: String = name.chars().map(swap).collect();
                identity(&path::join(&self.project, &name)) == identity(&path::join(&self.project, &swapped))
            })
        })
    }

    /// A real path in the case that the disk has it in. Only macOS can say.
    pub fn true_case(&self, real: String, kind: Option<Kind>) -> String {
        if !cfg!(target_os = "macos") || real.starts_with("/dev/") {
            return real;
        }
        let skip = usize::from(kind == Some(Kind::Link));
        let existing =
            path::ancestors(&real).skip(skip).find_map(|part| Some((part.len(), fs::canonicalize(part).ok()?)));
        existing.map_or(real.clone(), |(length, found)| {
            path::normalize(&format!("{}/{}", found.display(), &real[length..]))
        })
    }
}
