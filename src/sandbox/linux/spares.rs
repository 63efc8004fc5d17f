//! Spare inodes, so that a new program can run from beside a hidden file.
//!
//! Nobody can `exec` on a process's behalf, and Landlock lets only files with a rule be run. Rules cannot be added later,
//! but they follow inodes. So a pool of empty folders and files gets rules at launch, and takes the place of new ones.

use std::fs::{self, File};
use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::fs::MetadataExt;

use anyhow::Result;
use rustix::fs::{AtFlags, CWD, Mode, RenameFlags, StatxFlags};

use super::plan::{Plan, READ, WRITE};
use crate::host::{Host, Kind};
use crate::path;

/// Folders and files in the pool: for one command, and for an agent's whole session.
const SIZES: [(usize, usize); 2] = [(4, 6), (64, 128)];

#[derive(Default)]
pub struct Spares {
    pool: Option<String>,
    folders: Vec<String>,
    /// Each keeps its name in the pool, so it is free again once its other name is gone.
    files: Vec<String>,
    returned: usize,
}

fn mount_of(real: &str) -> Option<u64> {
    let existing = path::ancestors(real)
        .find_map(|folder| rustix::fs::statx(CWD, folder, AtFlags::empty(), StatxFlags::MNT_ID).ok());
    existing.map(|found| found.stx_mnt_id)
}

impl Spares {
    pub fn new(plan: &mut Plan, host: &Host, is_session: bool) -> Result<Spares> {
        // On the project's mount, and out of git's sight.
        let dot_git = path::join(&host.project, ".git");
        let beside_history = if host.kind(&dot_git) == Some(Kind::Folder) { &dot_git } else { &host.project };
        let homes = [path::join(&host.state_folder(), "spares"), beside_history.clone()];
        let make = |home: &String| {
            let is_usable = mount_of(home) == mount_of(&host.project) && fs::create_dir_all(home).is_ok();
            is_usable.then(|| tempfile::Builder::new().prefix(".drystone-spares-").tempdir_in(home).ok())?
        };
        let Some(pool) = plan.splits_reads.then(|| homes.iter().find_map(make)).flatten() else {
            return Ok(Spares::default());
        };
        let pool = pool.keep().to_string_lossy().into_owned();
        let (folders, files) = SIZES[usize::from(is_session)];
        let mut names = (0..folders + files).map(|index| format!("{pool}/{index}"));
        let (folders, files): (Vec<String>, Vec<String>) = (names.by_ref().take(folders).collect(), names.collect());
        folders.iter().try_for_each(fs::create_dir)?;
        files.iter().try_for_each(|file| File::create(file).map(drop))?;
        folders.iter().chain(&files).try_for_each(|spare| plan.grant(spare, READ | WRITE))?;
        Ok(Spares { pool: Some(pool), folders, files, returned: 0 })
    }

    pub fn folder(&self) -> Option<String> {
        self.pool.clone()
    }

    /// Puts a spare folder at `name`. Returns whether it could.
    pub fn make_folder(&mut self, parent: BorrowedFd<'_>, name: &[u8], mode: Mode) -> bool {
        let place = |spare: &String| {
            rustix::fs::renameat_with(CWD, spare, parent, name, RenameFlags::NOREPLACE)?;
            let folder = rustix::fs::openat(
                parent,
                name,
                rustix::fs::OFlags::DIRECTORY | rustix::fs::OFlags::NOFOLLOW,
                Mode::empty(),
            )?;
            rustix::fs::fchmod(folder, mode)
        };
        self.folders.pop_if(|spare| place(spare).is_ok()).is_some()
    }

    /// Removes an empty folder that has a rule by taking it into the pool. Returns whether it could.
    pub fn take_folder(&mut self, parent: BorrowedFd<'_>, name: &[u8], real: &str) -> bool {
        self.returned += 1;
        let is_empty = || fs::read_dir(real).is_ok_and(|mut entries| entries.next().is_none());
        let Some(spare) =
            self.pool.as_ref().filter(|_| is_empty()).map(|pool| format!("{pool}/returned-{}", self.returned))
        else {
            return false;
        };
        let is_taken = rustix::fs::renameat(parent, name, CWD, &spare).is_ok();
        self.folders.extend((is_taken && rustix::fs::chmod(&spare, Mode::RWXU).is_ok()).then_some(spare));
        is_taken
    }

    /// Replaces the program that is open as `program` with a copy in a spare file.
    pub fn make_runnable(&self, mut program: File, parent: BorrowedFd<'_>, name: &[u8]) -> io::Result<()> {
        let is_free =
            |spare: &&String| fs::symlink_metadata(spare).is_ok_and(|found| found.is_file() && found.nlink() == 1);
        // One that is still running cannot be opened for writing.
        let open = |spare| {
            rustix::fs::chmod(spare, Mode::RWXU).ok()?;
            Some((spare, File::options().write(true).truncate(true).open(spare).ok()?))
        };
        let (spare, mut copy) = self
            .files
            .iter()
            .filter(is_free)
            .find_map(open)
            .ok_or_else(|| io::Error::other("no spare file is left"))?;
        let original = program.metadata()?;
        io::copy(&mut program, &mut copy)?;
        copy.set_permissions(original.permissions())?;
        copy.set_modified(original.modified()?)?;
        let second_name = format!("{spare}.new");
        fs::hard_link(spare, &second_name)?;
        rustix::fs::renameat(CWD, &second_name, parent, name).inspect_err(|_| drop(fs::remove_file(&second_name)))?;
        Ok(())
    }
}
