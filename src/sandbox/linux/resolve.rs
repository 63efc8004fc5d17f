//! Paths as a caller sees them.
//!
//! Each path is turned into a descriptor once. What is judged is the real path of that descriptor, and what is acted on
//! is that descriptor, so the caller cannot swap anything in between.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

use rustix::fs::{self, CWD, FileType, Mode, OFlags, ResolveFlags};
use rustix::io::{Errno, Result};

use super::caller::{self, Caller};
use super::procfs;
use super::request::{Named, Target};
use crate::model::path::{self, Kind, LastLink, RealPath, WrittenPath};
use crate::model::{limits, text};

/// The error for a path that the supervisor does not follow, since it leads through another process's entry in `/proc`.
pub const FOREIGN: Errno = Errno::REMOTE;
const PLACE_ONLY: OFlags = OFlags::PATH.union(OFlags::CLOEXEC);

/// Something that exists.
pub struct Object {
    pub handle: OwnedFd,
    /// For a file that has been removed, the path that it had.
    pub real: RealPath,
}

/// A name in a folder, which need not exist.
pub struct Slot {
    pub parent: Object,
    /// With any slashes that followed it.
    pub name: Vec<u8>,
    pub real: RealPath,
}

/// A path that opens what a descriptor of this process is open on.
pub fn through(handle: impl AsFd) -> String {
    format!("/proc/self/fd/{}", handle.as_fd().as_raw_fd())
}

pub fn kind_of(found: &fs::Stat) -> Kind {
    if FileType::from_raw_mode(found.st_mode).is_dir() { Kind::Folder } else { Kind::File }
}

impl Object {
    fn new(handle: OwnedFd) -> Result<Object> {
        let shown = fs::readlink(through(&handle), Vec::new())?;
        let path = shown.as_bytes().strip_suffix(b" (deleted)").unwrap_or(shown.as_bytes());
        Ok(Object { real: RealPath::assume(WrittenPath::clean(path)), handle })
    }
}

impl Slot {
    /// What is there. It is an error if that cannot be found out.
    pub fn found(&self) -> Result<Option<fs::Stat>> {
        let bare_name = self.name.split(|byte| *byte == b'/').next().unwrap_or_default();
        match fs::statat(&self.parent.handle, bare_name, fs::AtFlags::SYMLINK_NOFOLLOW) {
            Err(Errno::NOENT) => Ok(None),
            found => found.map(Some),
        }
    }

    /// Whether it ends in `.` or `..`, which no call makes, moves or removes.
    pub fn is_dots(&self) -> bool {
        matches!(self.name.split(|byte| *byte == b'/').next(), Some(b"." | b".."))
    }
}

/// Splits a path before its last component. The root is its own `.`.
pub fn split_last(path: &[u8]) -> (&[u8], &[u8]) {
    let Some(last) = path.iter().rposition(|byte| *byte != b'/') else { return (path, b".") };
    match path[..last].iter().rposition(|byte| *byte == b'/') {
        Some(slash) => path.split_at(slash + 1),
        None => (b".", path),
    }
}

fn is_in_proc(handle: impl AsFd) -> bool {
    fs::fstatfs(handle).is_ok_and(|found| found.f_type == fs::PROC_SUPER_MAGIC)
}

/// The components of a path, last first. A slash at its end counts as `/.`.
fn steps(path: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    let last = path.ends_with(b"/").then(|| b".".to_vec());
    last.into_iter().chain(path.rsplit(|byte| *byte == b'/').filter(|name| !name.is_empty()).map(<[u8]>::to_vec))
}

impl Caller {
    /// What one of the links in its `/proc` folder leads to.
    pub fn open_entry(&self, name: &str) -> Result<Object> {
        Object::new(fs::open(self.entry(name), PLACE_ONLY, Mode::empty())?)
    }

    fn handle_of(&self, descriptor: i32) -> Result<OwnedFd> {
        let name = if descriptor == libc::AT_FDCWD { "cwd".to_owned() } else { format!("fd/{descriptor}") };
        fs::open(self.entry(&name), PLACE_ONLY, Mode::empty()).map_err(|_| Errno::BADF)
    }

    pub fn target(&self, target: &Target) -> Result<Object> {
        match target {
            Target::Path(named, last_link) => self.object(named, *last_link),
            Target::Descriptor(number) => Object::new(self.handle_of(*number)?),
        }
    }

    pub fn object(&self, Named { folder, path }: &Named, last_link: LastLink) -> Result<Object> {
        if path.is_empty() || path.starts_with(b"/") {
            return self.resolve(CWD, path, last_link);
        }
        self.resolve(self.handle_of(*folder)?.as_fd(), path, last_link)
    }

    fn resolve(&self, from: BorrowedFd<'_>, path: &[u8], last_link: LastLink) -> Result<Object> {
        let flags = if last_link == LastLink::Follow { PLACE_ONLY } else { PLACE_ONLY | OFlags::NOFOLLOW };
        let open = |limit| fs::openat2(from, path, flags, Mode::empty(), limit);
        // A link may lead to `/proc/self`, which is another folder for the supervisor than for the caller.
        Object::new(match open(ResolveFlags::NO_SYMLINKS) {
            Err(Errno::LOOP) => match open(ResolveFlags::NO_MAGICLINKS) {
                Ok(handle) if !is_in_proc(&handle) => handle,
                _ => self.walk(from, path, last_link)?,
            },
            handle => handle?,
        })
    }

    /// Resolves a path one component at a time.
    fn walk(&self, from: BorrowedFd<'_>, path: &[u8], last_link: LastLink) -> Result<OwnedFd> {
        let root = || fs::open("/", PLACE_ONLY, Mode::empty());
        let mut here = if path.starts_with(b"/") { root()? } else { fs::openat(from, ".", PLACE_ONLY, Mode::empty())? };
        let (mut pending, mut links) = (Vec::from_iter(steps(path)), 0);
        while let Some(name) = pending.pop() {
            let next = fs::openat(&here, &name[..], PLACE_ONLY | OFlags::NOFOLLOW, Mode::empty())?;
            let is_link = FileType::from_raw_mode(fs::fstat(&next)?.st_mode).is_symlink();
            if !is_link || (pending.is_empty() && last_link == LastLink::Keep) {
                here = next;
                continue;
            } else if links == limits::LINKS {
                return Err(Errno::LOOP);
            }
            links += 1;
            let target = match (is_in_proc(&here), &name[..]) {
                (true, b"self") => procfs::listed(self.process()).to_string().into_bytes(),
                (true, b"thread-self") => {
                    format!("{}/task/{}", procfs::listed(self.process()), procfs::listed(self.thread)).into_bytes()
                }
                (true, b"mounts" | b"net") | (false, _) => fs::readlinkat(&next, "", Vec::new())?.into_bytes(),
                (true, _) => {
                    here = self.follow_own_link(here, &name)?;
                    continue;
                }
            };
            if target.starts_with(b"/") {
                here = root()?;
            }
            pending.extend(steps(&target));
        }
        Ok(here)
    }

    /// Follows a link in `/proc` that leads to an open file, and has no path in it.
    fn follow_own_link(&self, folder: OwnedFd, name: &[u8]) -> Result<OwnedFd> {
        let folder = Object::new(folder)?;
        match folder.real.components().nth(1).and_then(|number| number.parse().ok()) {
            Some(thread) if caller::process_of(procfs::own(thread)) == self.process() => {
                fs::openat(&folder.handle, name, PLACE_ONLY, Mode::empty())
            }
            _ => Err(FOREIGN),
        }
    }

    /// The name that a path ends in. If links are followed, that of the place where a dangling link there leads.
    pub fn slot(&self, named: &Named, last_link: LastLink) -> Result<Slot> {
        let (folder, name) = split_last(&named.path);
        let mut parent = self.object(&Named { folder: named.folder, path: folder.to_vec() }, LastLink::Follow)?;
        let mut name = name.to_vec();
        for _ in 0..limits::LINKS {
            let target = match last_link {
                LastLink::Follow => fs::readlinkat(&parent.handle, &name[..], Vec::new()).ok(),
                LastLink::Keep => None,
            };
            let Some(target) = target else {
                let real = RealPath::assume(parent.real.join(path::name(&text::clean(&name))).normalized());
                return Ok(Slot { parent, name, real });
            };
            let (folder, last) = split_last(target.as_bytes());
            (parent, name) = (self.resolve(parent.handle.as_fd(), folder, LastLink::Follow)?, last.to_vec());
        }
        Err(Errno::LOOP)
    }
}
