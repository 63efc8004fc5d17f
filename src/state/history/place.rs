//! Where a project's store is, and how paths are spelled in it.
//!
//! A project shares one store with its worktrees. The store is named by the identity of the main work tree's folder and
//! spells paths from there, so it follows a rename, and a stranger at the same path gets none of it. For one in the same
//! folder, see [`super::stranger`].

use std::fs::{self, File, TryLockError};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::host::{Host, ProjectId, Stamp, copy, platform};
use crate::model::path::{self, RealPath, WrittenPath};
use crate::model::stored::Stored;
use crate::model::text;
use crate::state::{self, frame};

/// Clients wait 30 seconds for the hook, and some then let the call run.
pub const LOCK_PATIENCE: Duration = Duration::from_secs(18);
const LOCK_PAUSE: Duration = Duration::from_millis(1);
const ABOUT: &str = "about";
/// A folder with an empty file for each session and work tree that has had its first checkpoint.
pub const SESSIONS: &str = "sessions";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Place {
    pub folder: WrittenPath,
    /// The root of the main work tree.
    pub main: RealPath,
}

/// A path as the store spells it: from `.` in the main work tree, and else from the root.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Key(pub String);

/// What other projects' processes need to know of a store, and can read without opening it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct About {
    /// Where the project was last seen.
    pub main: RealPath,
    /// Some of its files, by which a copy of the project is known.
    pub sample: Vec<(Key, Stamp)>,
    /// A call has removed the whole project.
    pub is_destroyed: bool,
    /// Of the whole files in the store, the bytes that count against the budget.
    pub file_bytes: u64,
}

/// Who wants a store. A project that a call has removed is taken up again only by these.
#[derive(Clone, Copy)]
pub enum Claim<'a> {
    /// The session that worked in it, in a new folder at its path.
    Session(&'a str),
    /// The user, in an empty folder at its path.
    User,
}

/// A store that no other process may change until this is dropped.
pub struct Lock {
    pub place: Place,
    _held: File,
}

impl Place {
    /// The project's store, which need not exist. Once it has one in the spare folder, every process uses that.
    pub fn of(host: &Host) -> Place {
        let main = main_root(host);
        let id = ProjectId::of(&main);
        let below = |folder: &WrittenPath| folder.join(Stored::History.folder()).join(id.as_str());
        let spare = below(&host.environment.spare_folder());
        Place { folder: if spare.to_os().exists() { spare } else { below(host.state_folder()) }, main }
    }

    /// The same, to write in. A process that may not write in the state folder goes on from a copy of what is there.
    pub fn to_write(host: &Host, claim: Claim<'_>) -> Result<Place> {
        let usual = Place::of(host);
        if !usual.exists()
            && let Some(earlier) = Place::all(host).into_iter().find(|earlier| earlier.is_now_at(&usual, host, claim))
        {
            // Another process may have been quicker.
            let _ = fs::rename(earlier.folder.to_os(), earlier.folder.parent().join(usual.folder.name()).to_os());
            return Place::of(host).or_spare(host);
        }
        usual.or_spare(host)
    }

    fn or_spare(self, host: &Host) -> Result<Place> {
        let writable = host.folder_to_write();
        if writable == *host.state_folder() {
            return Ok(self);
        }
        let all = Place { folder: writable.join(Stored::History.folder()), ..self.clone() };
        let spare = Place { folder: all.folder.join(self.folder.name()), ..self.clone() };
        if !spare.exists() && self.exists() {
            let _locks = (all.lock(LOCK_PATIENCE)?, self.lock(LOCK_PATIENCE)?);
            if !spare.exists() {
                copy::copy_whole(&self.folder.to_os(), &spare.folder.to_os()).with_context(|| self.cannot("copy"))?;
            }
        }
        Ok(spare)
    }

    /// The store of every project.
    pub fn all(host: &Host) -> Vec<Place> {
        let mut places = Vec::new();
        for folder in [host.state_folder().clone(), host.environment.spare_folder()] {
            let all = folder.join(Stored::History.folder());
            for (name, _) in host.entries(&all) {
                let place = Place { folder: all.join(&name), main: RealPath::root() };
                places.extend(place.about().map(|about| Place { main: about.main, ..place }));
            }
        }
        places
    }

    /// Whether the project is still where it was last seen.
    pub fn has_its_project(&self) -> bool {
        ProjectId::of(&self.main).as_str() == self.folder.name()
    }

    /// Whether this store's project has come to `new` in a way that has given it another identity, as from a backup.
    fn is_now_at(&self, new: &Place, host: &Host, claim: Claim<'_>) -> bool {
        let Some(about) = self.about().filter(|_| !self.has_its_project() && !self.is_set_aside()) else {
            return false;
        };
        let is_claimed = match claim {
            Claim::Session(session) => self.has_begun(session, &self.main),
            Claim::User => host.is_empty(&new.main).is_yes(),
        };
        (about.is_destroyed && self.main == new.main && is_claimed) || new.is_copy_of(&about.sample)
    }

    /// A copy keeps each file's size and time. A new clone or another project does not. Since the sample was taken, a
    /// session may have changed or deleted some.
    fn is_copy_of(&self, sample: &[(Key, Stamp)]) -> bool {
        let is_alike = |now: &Stamp, then: &Stamp| {
            (now.size, now.modified.0) == (then.size, then.modified.0) && [then.modified.1, 0].contains(&now.modified.1)
        };
        let present =
            Vec::from_iter(sample.iter().filter_map(|(key, then)| Some((Stamp::of(&self.real(key)).ok()??, then))));
        let alike = present.iter().filter(|(now, then)| is_alike(now, then)).count();
        alike > 0 && alike * 2 >= present.len() && alike * 3 >= sample.len()
    }

    /// Names the store after the folder that is now at its project's path, since a call has put that there.
    pub fn follow_replacement(&self) {
        let renamed = self.folder.parent().join(ProjectId::of(&self.main).as_str());
        // If the new folder has a store already, that one is in use.
        let _ = fs::rename(self.folder.to_os(), renamed.to_os());
    }

    /// Makes way for a new store, and returns where this one is now.
    pub fn set_aside(&self) -> Result<WrittenPath> {
        let aside = self.folder.parent().join(&format!("{}.aside-{}", self.folder.name(), state::log::now()));
        fs::rename(self.folder.to_os(), aside.to_os()).with_context(|| self.cannot("move"))?;
        Ok(aside)
    }

    pub fn is_set_aside(&self) -> bool {
        self.folder.name().contains('.')
    }

    pub fn exists(&self) -> bool {
        self.folder.to_os().exists()
    }

    /// Whether a database is there, which the notes in the inbox will be read into.
    pub fn has_store(&self) -> bool {
        self.file(super::store::FILE).exists()
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.to_os().join(name)
    }

    pub fn cannot(&self, verb: &str) -> String {
        format!("cannot {verb} the history in {}", self.folder.show())
    }

    pub fn key(&self, real: &RealPath) -> Key {
        match real.within(&self.main).filter(|_| !self.main.is_root()) {
            Some("") => Key(".".to_owned()),
            Some(inside) => Key(path::join(".", inside)),
            None => Key(real.as_str().to_owned()),
        }
    }

    pub fn real(&self, Key(key): &Key) -> RealPath {
        match path::within(key, ".") {
            Some("") => self.main.clone(),
            Some(inside) => self.main.child(inside),
            None => RealPath::assume(WrittenPath::with_gaps(key)),
        }
    }

    pub fn about(&self) -> Option<About> {
        Some(frame::decode(Stored::History, &fs::read(self.file(ABOUT)).ok()?).ok()?.0)
    }

    pub fn update_about(&self, change: impl FnOnce(&mut About)) -> Result<()> {
        let known = self.about();
        let unknown = About { main: self.main.clone(), sample: Vec::new(), is_destroyed: false, file_bytes: 0 };
        let mut about = About { main: self.main.clone(), ..known.clone().unwrap_or(unknown) };
        change(&mut about);
        if known.as_ref() == Some(&about) {
            return Ok(());
        }
        super::faults::point()?;
        state::write_private(&self.folder.to_os(), ABOUT, &frame::encode(Stored::History, &about))
    }

    /// Whether a session has had its first checkpoint of the work tree at `root`.
    pub fn has_begun(&self, session: &str, root: &RealPath) -> bool {
        self.file(SESSIONS).join(self.marker(session, root)).exists()
    }

    pub fn note_begun(&self, session: &str, root: &RealPath) -> Result<()> {
        super::faults::point()?;
        state::write_private(&self.file(SESSIONS), &self.marker(session, root), b"")
    }

    fn marker(&self, session: &str, root: &RealPath) -> String {
        text::digest(&format!("{session:?} {:?}", self.key(root)))[..16].to_owned()
    }

    /// Makes the store's folder if need be, and keeps other processes out.
    pub fn lock(&self, patience: Duration) -> Result<Lock> {
        let folder = self.folder.to_os();
        let held = platform::open_to_lock(&folder).or_else(|_| {
            state::make_private_folder(&folder)?;
            platform::open_to_lock(&folder).with_context(|| self.cannot("open"))
        })?;
        let deadline = Instant::now() + patience;
        loop {
            match held.try_lock() {
                Ok(()) => return Ok(Lock { place: self.clone(), _held: held }),
                Err(TryLockError::WouldBlock) if Instant::now() < deadline => std::thread::sleep(LOCK_PAUSE),
                Err(TryLockError::WouldBlock) => anyhow::bail!("another drystone is still saving or restoring here"),
                Err(cause) => return Err(cause).with_context(|| self.cannot("lock")),
            }
        }
    }
}

impl Key {
    pub fn is_within(&self, folder: &Key) -> bool {
        path::within(&self.0, &folder.0).is_some()
    }
}

/// A bare repository has no main work tree, and its own folder stands in.
fn main_root(host: &Host) -> RealPath {
    let linked = host.own_repository().map(|git| (git.common_folder(), git.own_folder()));
    match linked.filter(|(common, own)| common != own) {
        Some((common, _)) if common.name() == ".git" => common.parent(),
        Some((common, _)) => common,
        None => host.project.clone(),
    }
}
