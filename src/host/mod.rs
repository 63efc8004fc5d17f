//! The disk, the environment and git, as the other rooms see them.
//!
//! It mostly looks. What changes anything is `Repository::change`, [`platform`], [`copy`], a [`Notifier`], the one move of drystone's own
//! folders, and the scratch files with which git's filters are tried.

pub mod clock;
mod closed;
pub mod copy;
mod disk;
mod environment;
mod family;
mod find;
pub mod git;
mod identity;
mod ignored;
mod notifier;
mod other_names;
pub mod parallel;
pub mod platform;
#[cfg(unix)]
mod relocation;
mod remembered;
mod stack;
mod stamp;
mod walk;

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::fs::{self, FileType};
use std::io::{self, ErrorKind, Read};

use crate::model::answer::Answer;
use crate::model::names::{POLICY_FILE, SANDBOX_VARIABLE};
use crate::model::path::{self, Kind, LastLink, RealPath, WrittenPath};
use crate::model::stored::Stored;
use crate::model::text::{self, Text};
use crate::model::{limits, windows};
pub use disk::{Disk, Made};
pub use environment::Environment;
pub use family::{Family, WorkTree};
pub use identity::{ProjectId, Whereabouts};
pub use ignored::Ignored;
pub use notifier::Notifier;
pub use other_names::{DATA_VOLUME, usual_name};
pub use remembered::{Remembered, RememberedFile};
pub use stack::with_enough_stack;
pub use stamp::{Stamp, TICK};
pub use walk::{Visitor, WalkEnd};

/// A host that judges many calls forgets what is at each path once it knows of this many.
const KINDS_REMEMBERED: usize = 20_000;

/// The machine, for the length of one call: what it has looked up once, it remembers.
pub struct Host {
    pub home: RealPath,
    /// The project's root.
    pub project: RealPath,
    pub environment: Environment,
    kinds: RefCell<foldhash::HashMap<WrittenPath, Option<Kind>>>,
    ignores_case: OnceCell<bool>,
    git: git::Memory,
    /// drystone's own view, if this is that of another process.
    own_view: Option<Box<Host>>,
}

impl Host {
    /// This process's own environment. The project is the one that holds `start`.
    pub fn current(start: &WrittenPath) -> Host {
        Host::new(Environment::current(), start)
    }

    pub fn new(environment: Environment, start: &WrittenPath) -> Host {
        let mut host = Host::at(environment, RealPath::root(), RealPath::root());
        host.home = host.real(&host.environment.home);
        host.project = host.project_of(&host.real(start));
        host
    }

    fn at(environment: Environment, home: RealPath, project: RealPath) -> Host {
        Host {
            home,
            project,
            environment,
            kinds: RefCell::default(),
            ignores_case: OnceCell::new(),
            git: git::Memory::default(),
            own_view: None,
        }
    }

    /// The git root above `start`. Without one, the nearest folder with a policy, or else `start`. A repository of
    /// dotfiles does not turn all of home into the project.
    fn project_of(&self, start: &RealPath) -> RealPath {
        let candidates = || start.ancestors().take_while(|folder| *folder != self.home && !folder.is_root());
        let with_policy = || candidates().find(|folder| self.kind(&folder.child(POLICY_FILE)).is_some());
        // A linked worktree is a project even while its main one has been moved away.
        let is_root = |folder: &RealPath| self.is_work_tree(folder) || self.linked_as(folder).is_some();
        candidates().find(is_root).or_else(with_policy).unwrap_or_else(|| start.clone())
    }

    /// The same machine, with this very folder as the project.
    pub fn with_project(&self, project: RealPath) -> Host {
        Host::at(self.environment.clone(), self.home.clone(), project)
    }

    /// False if it was started in home or at the root, with no project around.
    pub fn has_project(&self) -> bool {
        self.project != self.home && !self.project.is_root()
    }

    /// The same project and folders, as a process with other variables sees them.
    #[cfg(unix)]
    pub fn seen_with(&self, variables: BTreeMap<Text, Text>) -> Host {
        let Environment { home, config, state, .. } = &self.environment;
        let environment = Environment { variables, home: home.clone(), config: config.clone(), state: state.clone() };
        let view = |environment| Host::at(environment, self.home.clone(), self.project.clone());
        Host { own_view: Some(Box::new(view(self.own_view().environment.clone()))), ..view(environment) }
    }

    /// Whether this is the view of a program that is starting inside the sandbox.
    pub fn is_view_of_program(&self) -> bool {
        self.own_view.is_some()
    }

    /// The machine with the variables that drystone was started with. Only those may steer a program that it starts.
    fn own_view(&self) -> &Host {
        self.own_view.as_deref().unwrap_or(self)
    }

    /// Drops what it remembers of the disk, for a host that outlives one call.
    pub fn forget(&self) {
        self.kinds.borrow_mut().clear();
        self.git.forget();
    }

    /// Gets ready for one more call against the same state of the disk, and bounds what it remembers.
    pub fn next_call(&self) {
        if self.kinds.borrow().len() > KINDS_REMEMBERED {
            self.kinds.borrow_mut().clear();
        }
        self.git.next_call();
    }

    pub fn var(&self, name: &str) -> Option<&Text> {
        if cfg!(windows) {
            return self.environment.variables.get(name.to_ascii_uppercase().as_str());
        }
        self.environment.variables.get(name)
    }

    /// Whether this process is inside drystone's sandbox. A variable can be left over or set by hand, so the kernel has to
    /// bear it out.
    pub fn is_in_sandbox(&self) -> bool {
        self.folder_var(SANDBOX_VARIABLE).is_some() && platform::is_confined()
    }

    /// A variable that names a folder. One that is not absolute counts as unset.
    pub fn folder_var(&self, name: &str) -> Option<WrittenPath> {
        Some(WrittenPath::from(self.var(name)?.clone()).respelled()).filter(WrittenPath::is_absolute)
    }

    pub fn vars(&self) -> impl Iterator<Item = (&Text, &Text)> {
        self.environment.variables.iter()
    }

    /// The absolute folders of `PATH`, in order.
    pub fn program_folders(&self) -> Vec<WrittenPath> {
        let list = self.var("PATH").map_or_else(|| "/usr/bin:/bin".into(), Text::to_os);
        std::env::split_paths(&list)
            .map(|folder| WrittenPath::clean(&folder))
            .filter(WrittenPath::is_absolute)
            .collect()
    }

    /// Each program of that name on `PATH`, in order.
    pub fn programs_named(&self, name: &str) -> impl Iterator<Item = WrittenPath> {
        let file_name = format!("{name}{}", std::env::consts::EXE_SUFFIX);
        let files = self.program_folders().into_iter().map(move |folder| folder.join(&file_name));
        files.filter(|file| self.is_executable(file))
    }

    pub fn config_folder(&self) -> &WrittenPath {
        &self.environment.config
    }

    pub fn state_folder(&self) -> &WrittenPath {
        &self.environment.state
    }

    /// The place in the state folder for one kind of record. Nothing is created.
    pub fn stored(&self, kind: Stored) -> WrittenPath {
        self.state_folder().join(kind.folder())
    }

    /// The state folder, or the spare one if this process may not write there.
    pub fn folder_to_write(&self) -> WrittenPath {
        let state = self.state_folder();
        if platform::refuses_writes(&state.to_os()) { self.environment.spare_folder() } else { state.clone() }
    }

    pub fn project_policy(&self) -> WrittenPath {
        self.project.join(POLICY_FILE)
    }

    pub fn user_policy(&self) -> WrittenPath {
        self.config_folder().join("policy.toml")
    }

    /// Where the policy from the former folder is put if the user has one in both. Neither may lapse unnoticed.
    pub fn second_user_policy(&self) -> WrittenPath {
        self.config_folder().join("policy.old.toml")
    }

    /// A path that is absolute, or starts at `~` or at the project, as an absolute one.
    pub fn locate(&self, path: &WrittenPath) -> WrittenPath {
        path.expand_home(&self.home).absolute(&self.project)
    }

    /// A path as a person would name it: from the project or from home, if it is in there. It is safe to print.
    pub fn short(&self, absolute: &WrittenPath) -> String {
        let short = match (absolute.within(&self.project), absolute.within(&self.home)) {
            (Some(""), _) => ".".to_owned(),
            (Some(inside), _) => inside.to_owned(),
            (_, Some(inside)) => format!("~/{inside}"),
            _ => absolute.as_str().to_owned(),
        };
        text::show(&short, limits::PATH_BYTES)
    }

    /// An absolute path with its links followed.
    pub fn real(&self, absolute: &WrittenPath) -> RealPath {
        Disk::new(self).resolve(&RealPath::root(), absolute, LastLink::Follow).real
    }

    /// What is at an absolute path, without following a link at its end.
    pub fn kind(&self, path: &WrittenPath) -> Option<Kind> {
        if let Some(kind) = self.kinds.borrow().get(path) {
            return *kind;
        }
        if self.is_on_strange_server(path) {
            return None;
        }
        let kind = fs::symlink_metadata(path.to_os()).ok().map(|found| kind_of(found.file_type()));
        self.kinds.borrow_mut().insert(path.clone(), kind);
        kind
    }

    /// Whether a path is on a server that has none of the user's own folders. Merely to look at it, Windows would call
    /// that server and offer it the user's login, before the call has been judged.
    fn is_on_strange_server(&self, path: &WrittenPath) -> bool {
        // Until the project has been found, every path is the user's own.
        if !cfg!(windows) || self.project == RealPath::root() {
            return false;
        }
        let Some(server) = windows::server(path.as_str()) else { return false };
        let own = [self.project.written(), self.home.written(), self.config_folder(), self.state_folder()];
        !own.iter().filter_map(|folder| windows::server(folder.as_str())).any(|own| own.eq_ignore_ascii_case(server))
    }

    /// Where a link points. `/dev/stdin` and its kin point into the hook's own process, so they are left as named.
    pub fn link(&self, path: &WrittenPath) -> Option<WrittenPath> {
        if matches!(path.as_str(), "/dev/stdin" | "/dev/stdout" | "/dev/stderr") {
            return None;
        }
        Some(WrittenPath::clean(&fs::read_link(path.to_os()).ok()?))
    }

    /// The entries of a folder, in no order. Where there is no folder, there are none. One that cannot be read is an error.
    pub fn list(&self, folder: &WrittenPath) -> io::Result<impl Iterator<Item = (Text, Kind)> + use<>> {
        if self.is_on_strange_server(folder) {
            return Err(ErrorKind::HostUnreachable.into());
        }
        let listing = match fs::read_dir(&*folder.to_os()) {
            Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => None,
            listing => Some(listing?),
        };
        let entries = listing.into_iter().flatten().flatten();
        Ok(entries.map(|entry| (text::clean(&entry.file_name()), entry.file_type().map_or(Kind::Other, kind_of))))
    }

    /// Those that can be seen, as by any other program of the user's. That there are none proves nothing: see [`Host::is_empty`].
    pub fn entries(&self, folder: &WrittenPath) -> impl Iterator<Item = (Text, Kind)> + use<> {
        self.list(folder).into_iter().flatten()
    }

    pub fn is_empty(&self, folder: &WrittenPath) -> Answer {
        self.list(folder).map_or(Answer::CannotSay, |mut entries| entries.next().is_none().into())
    }

    pub fn size(&self, path: &WrittenPath) -> Option<u64> {
        if self.is_on_strange_server(path) {
            return None;
        }
        fs::metadata(path.to_os()).ok().map(|found| found.len())
    }

    pub fn is_executable(&self, path: &WrittenPath) -> bool {
        !self.is_on_strange_server(path) && platform::is_executable(&path.to_os())
    }

    /// The text of a regular file of at most [`limits::FILE_BYTES`].
    pub fn read(&self, path: &WrittenPath) -> Option<Text> {
        self.size(path).filter(|size| *size <= limits::FILE_BYTES)?;
        self.read_start(path, limits::FILE_BYTES)
    }

    /// The first `bytes` of a regular file. Files of the kernel are not regular: some never end or wait for ever.
    pub fn read_start(&self, path: &WrittenPath, bytes: u64) -> Option<Text> {
        if self.kind(path) != Some(Kind::File) || matches!(path.components().next(), Some("proc" | "sys")) {
            return None;
        }
        let mut content = Vec::new();
        fs::File::open(path.to_os()).ok()?.take(bytes).read_to_end(&mut content).ok()?;
        Some(text::clean(&content))
    }

    /// Whether the project's disk takes `A` and `a` for the same name. Ask only when it would change an answer.
    pub fn ignores_case(&self) -> bool {
        if cfg!(windows) {
            return true;
        }
        *self.ignores_case.get_or_init(|| {
            let mut names = self.entries(&self.project).map(|(name, _)| name);
            let Some(name) = names.find(|name| name.contains(|c: char| c.is_ascii_alphabetic())) else {
                return cfg!(target_os = "macos");
            };
            let swap = |c: char| if c.is_ascii_lowercase() { c.to_ascii_uppercase() } else { c.to_ascii_lowercase() };
            // Inodes cannot tell, since FUSE gives each spelling its own.
            let swapped: String = name.chars().map(swap).collect();
            matches!(platform::status(&self.project.child(&swapped).to_os()), Ok(Some(_)))
                && !self.entries(&self.project).any(|(listed, _)| listed.as_str() == swapped)
        })
    }

    /// A real path in the case that the disk has it in, and with long names for short ones. Linux cannot say.
    fn true_case(&self, real: RealPath, kind: Option<Kind>) -> RealPath {
        // On Windows, what has no drive or share is a device.
        let can_say = cfg!(target_os = "macos") || (cfg!(windows) && path::root(real.as_str()) != "/");
        if !can_say || path::within(real.as_str(), "/dev").is_some() || self.is_on_strange_server(&real) {
            return real;
        }
        // The system would follow a link at the end.
        for existing in real.ancestors().skip(usize::from(kind == Some(Kind::Link))) {
            if let (Ok(found), Some(rest)) = (fs::canonicalize(existing.to_os()), real.within(&existing)) {
                return RealPath::assume(WrittenPath::clean(&found).join(rest).normalized());
            }
        }
        real
    }
}

pub fn kind_of(file_type: FileType) -> Kind {
    if file_type.is_file() {
        Kind::File
    } else if file_type.is_dir() {
        Kind::Folder
    } else if file_type.is_symlink() {
        Kind::Link
    } else if platform::is_block_device(file_type) {
        Kind::BlockDevice
    } else {
        Kind::Other
    }
}
