//! Folders with Landlock rules of their own, for what is made beside a hidden file after the launch.
//!
//! Rules cannot be added later, but they follow inodes. So a spare folder takes the place of a new one, and all that is
//! in it runs at full speed. When none is left, the supervisor makes the calls there.
//!
//! Nobody can `exec` on a process's behalf. So a program without a rule is moved to the *stage*, a folder that has one,
//! for the moment that it takes to open it. Meanwhile a link leads there from its own name.

use std::fs::{self, File};
use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};

use anyhow::Result;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{AtFlags, CWD, Mode, OFlags, RenameFlags, StatxFlags, inotify};

use super::landlock::{Landlock, READ};
use super::resolve::Slot;
use crate::host::{Host, platform};
use crate::model::names::SPARES_PREFIX;
use crate::model::path::{Kind, RealPath, WrittenPath};
use crate::model::stored::Stored;

pub const FOR_A_COMMAND: usize = 4;
pub const FOR_A_SESSION: usize = 64;
const STAGE: &str = "stage";
/// How long a program stays on the stage if a caller that cannot be held never opens it.
const LONGEST_STAY: Timespec = Timespec { tv_sec: 1, tv_nsec: 0 };

#[derive(Default)]
pub struct SpareFiles {
    /// The first has the spare folders, if there are any.
    pools: Vec<Pool>,
    /// Where a pool can be made later, since a rule covers all that is in there.
    home: Option<RealPath>,
    folders: Vec<PathBuf>,
    returned: usize,
    /// Tells when a file on the stage is opened.
    openings: Option<OwnedFd>,
}

struct Pool {
    folder: PathBuf,
    mount: Option<u64>,
    /// It is locked for as long as it is in use.
    lock: File,
}

/// Programs that are on the stage, until this is dropped.
pub struct Staged<'s> {
    files: Vec<(&'s Slot, PathBuf)>,
    openings: &'s OwnedFd,
}

fn mount_of(real: &RealPath) -> Option<u64> {
    let existing = real
        .ancestors()
        .find_map(|folder| rustix::fs::statx(CWD, &*folder.to_os(), AtFlags::empty(), StatxFlags::MNT_ID).ok());
    existing.map(|found| found.stx_mnt_id)
}

/// Makes a pool, and locks it before anybody can take it for a leftover.
fn make_pool(home: &RealPath) -> io::Result<Pool> {
    fs::create_dir_all(home.to_os())?;
    let home_lock = File::open(home.to_os())?;
    home_lock.lock_shared()?;
    let folder = tempfile::Builder::new().prefix(SPARES_PREFIX).tempdir_in(home.to_os())?.keep();
    let lock = File::open(&folder)?;
    lock.lock()?;
    fs::create_dir(folder.join(STAGE))?;
    Ok(Pool { folder, mount: mount_of(home), lock })
}

/// Removes the pools that nobody uses, unless a killed supervisor has left a program on the stage.
fn sweep(home: &Path) -> io::Result<()> {
    let home_lock = File::open(home)?;
    home_lock.lock()?;
    let entries =
        fs::read_dir(home)?.flatten().filter(|entry| entry.file_name().to_string_lossy().starts_with(SPARES_PREFIX));
    let unused = Vec::from_iter(entries.filter(|entry| File::open(entry.path()).is_ok_and(|it| it.try_lock().is_ok())));
    drop(home_lock);
    for pool in unused.iter().map(fs::DirEntry::path) {
        let mut staged = fs::read_dir(pool.join(STAGE)).into_iter().flatten().flatten();
        if !staged.any(|entry| entry.file_type().is_ok_and(|it| it.is_file())) {
            let _ = fs::remove_dir_all(pool);
        }
    }
    Ok(())
}

impl SpareFiles {
    pub fn new(landlock: &mut Landlock, host: &Host, count: usize) -> Result<SpareFiles> {
        let home = host.real(&host.stored(Stored::Spares));
        let mut spares = SpareFiles::default();
        if home.to_os().is_dir() || platform::make_private_folder(&home.to_os()).is_ok() {
            landlock.grant(&home, READ)?;
            spares.home = Some(home.clone());
        }
        if !landlock.splits_reads {
            return Ok(spares);
        }
        // On the project's mount, and out of git's sight.
        let dot_git = host.project.child(".git");
        let has_history = host.kind(&dot_git) == Some(Kind::Folder) && host.is_work_tree(&host.project);
        let homes = [home, if has_history { dot_git } else { host.project.clone() }];
        let mut usable = homes.iter().filter(|home| mount_of(home) == mount_of(&host.project));
        let Some(pool) = usable.find_map(|home| make_pool(home).ok()) else { return Ok(spares) };
        let real = |folder: &Path| RealPath::assume(WrittenPath::clean(folder));
        landlock.grant(&real(&pool.folder.join(STAGE)), READ)?;
        spares.folders.extend((0..count).map(|index| pool.folder.join(index.to_string())));
        for folder in &spares.folders {
            fs::create_dir(folder)?;
            landlock.grant_spare(&real(folder))?;
        }
        spares.pools.push(pool);
        Ok(spares)
    }

    /// Removes the pools, and any that killed supervisors have left beside them.
    pub fn remove(self) {
        for Pool { folder, lock, .. } in self.pools {
            drop(lock);
            let _ = folder.parent().map(sweep);
        }
    }

    /// Puts a spare folder at `name`. Returns whether it could.
    pub fn make_folder(&mut self, parent: BorrowedFd<'_>, name: &[u8], mode: Mode) -> bool {
        let place = |spare: &PathBuf| {
            let folder =
                rustix::fs::open(spare, OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())?;
            rustix::fs::renameat_with(CWD, spare, parent, name, RenameFlags::NOREPLACE)?;
            let _ = File::from(folder.try_clone()?).set_modified(std::time::SystemTime::now());
            io::Result::Ok(rustix::fs::fchmod(folder, mode)?)
        };
        self.folders.pop_if(|spare| place(spare).is_ok()).is_some()
    }

    /// Removes an empty spare folder by taking it back into the pool. Returns whether it could.
    pub fn take_folder(&mut self, parent: BorrowedFd<'_>, name: &[u8], real: &RealPath) -> bool {
        let is_empty = |folder: &Path| fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_none());
        let Some(pool) = self.pools.first().filter(|_| is_empty(&real.to_os())) else { return false };
        self.returned += 1;
        let spare = pool.folder.join(format!("returned-{}", self.returned));
        let is_taken = rustix::fs::renameat(parent, name, CWD, &spare).is_ok();
        self.folders.extend((is_taken && rustix::fs::chmod(&spare, Mode::RWXU).is_ok()).then_some(spare));
        is_taken
    }

    pub fn stage<'s>(&'s mut self, files: &'s [Slot]) -> io::Result<Staged<'s>> {
        let mount = files.first().and_then(|file| mount_of(&file.real));
        if let Some(home) = self.home.as_ref().filter(|home| mount_of(home) == mount)
            && self.pools.iter().all(|pool| pool.mount != mount)
        {
            self.pools.push(make_pool(home)?);
        }
        let pool = self.pools.iter().find(|pool| pool.mount == mount);
        let stage = pool.ok_or_else(|| io::Error::other("there is no place to start it from"))?.folder.join(STAGE);
        let openings = match &mut self.openings {
            Some(openings) => openings,
            none => none.insert(inotify::init(inotify::CreateFlags::CLOEXEC | inotify::CreateFlags::NONBLOCK)?),
        };
        inotify::add_watch(&*openings, &stage, inotify::WatchFlags::OPEN)?;
        count_events(openings);
        let mut staged = Staged { files: Vec::new(), openings };
        for (index, file) in files.iter().enumerate() {
            let place = stage.join(index.to_string());
            if !place.is_symlink() {
                std::os::unix::fs::symlink(&place, &place)?;
            }
            exchange(file, &place)?;
            staged.files.push((file, place));
        }
        Ok(staged)
    }
}

fn exchange(file: &Slot, place: &Path) -> rustix::io::Result<()> {
    rustix::fs::renameat_with(&file.parent.handle, &file.name[..], CWD, place, RenameFlags::EXCHANGE)
}

fn count_events(openings: &OwnedFd) -> usize {
    let mut buffer = [std::mem::MaybeUninit::uninit(); 512];
    let mut reader = inotify::Reader::new(openings, &mut buffer);
    std::iter::from_fn(|| reader.next().ok().map(drop)).count()
}

impl Staged<'_> {
    /// For a caller that cannot be held, as under a debugger. Another process that opens the program ends the wait too.
    pub fn wait_until_opened(&self) {
        let mut opened = 0;
        while opened < self.files.len()
            && poll(&mut [PollFd::new(self.openings, PollFlags::IN)], Some(&LONGEST_STAY)) == Ok(1)
        {
            opened += count_events(self.openings);
        }
    }
}

impl Drop for Staged<'_> {
    fn drop(&mut self) {
        for (file, place) in &self.files {
            let _ = exchange(file, place);
        }
    }
}
