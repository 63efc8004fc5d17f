//! Linux and macOS.

use std::ffi::{OsStr, c_int};
use std::fs::{self, DirBuilder, File, FileType, Metadata, OpenOptions, Permissions};
use std::io::{self, IsTerminal, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::{DirBuilderExt, FileExt, FileTypeExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::ChildStdout;
use std::sync::Arc;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Access, AtFlags, CWD, Mode, OFlags, Timestamps, UTIME_OMIT};
use rustix::io::Errno;
use rustix::process::{Resource, getrlimit};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ};
use tempfile::NamedTempFile;

use super::{Identity, Piece, Purpose, Status, Time};

/// The signals by which a person or a terminal ends a program.
pub const ENDING_SIGNALS: &[c_int] = &[SIGHUP, SIGINT, SIGQUIT, SIGTERM];

/// The size of the main thread's stack, if it has a limit.
pub fn stack_bytes() -> Option<u64> {
    getrlimit(Resource::Stack).current
}

/// Makes a write past `ulimit -f` an error. By default it kills, and a client lets the call run if its hook dies.
pub fn survive_size_limit() {
    if getrlimit(Resource::Fsize).current.is_some() {
        let _ = signal_hook::flag::register(SIGXFSZ, Arc::default());
    }
}

/// Rust puts `/dev/null` in place of a closed standard output, so writing to it would seem to work.
pub fn output_is_discarded() -> bool {
    let out = io::stdout();
    let found = out.as_fd().try_clone_to_owned().and_then(|fd| File::from(fd).metadata());
    found.is_ok_and(|found| found.file_type().is_char_device()) && !out.is_terminal()
}

pub fn is_block_device(file_type: FileType) -> bool {
    file_type.is_block_device()
}

pub fn is_executable(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|found| found.is_file() && found.mode() & 0o111 != 0)
}

/// Whether this process is forbidden to write in a folder, or if that is missing, to make it.
pub fn refuses_writes(folder: &Path) -> bool {
    let mut answers = folder.ancestors().map(|folder| rustix::fs::access(folder, Access::WRITE_OK));
    matches!(answers.find(|answer| *answer != Err(Errno::NOENT)), Some(Err(Errno::ACCESS | Errno::PERM | Errno::ROFS)))
}

/// `None` if nothing is there.
pub fn status(path: &Path) -> io::Result<Option<Status>> {
    status_at(CWD, path.as_os_str())
}

/// Whether a file has hard links.
pub fn has_other_names(path: &Path) -> bool {
    std::fs::symlink_metadata(path)
        .is_ok_and(|found| found.is_file() && std::os::unix::fs::MetadataExt::nlink(&found) > 1)
}

#[allow(clippy::unnecessary_cast, reason = "the fields' types differ between platforms")]
fn status_at(folder: impl AsFd, name: &OsStr) -> io::Result<Option<Status>> {
    match rustix::fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW) {
        Ok(found) => Ok(Some(Status {
            mode: found.st_mode as u32,
            size: found.st_size as u64,
            inode: found.st_ino as u64,
            modified: (found.st_mtime as i64, found.st_mtime_nsec as u32),
            changed: (found.st_ctime as i64, found.st_ctime_nsec as u32),
        })),
        Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => Ok(None),
        Err(cause) => Err(cause.into()),
    }
}

/// Whether two paths name one entry. A link at the end is not followed.
pub fn is_same_entry(one: &Path, other: &Path) -> bool {
    let identity = |path: &Path| fs::symlink_metadata(path).ok().map(|found| (found.dev(), found.ino()));
    identity(one).is_some_and(|one| Some(one) == identity(other))
}

/// The kernel's own name for a file or a folder. Only macOS has names that need this.
#[cfg(target_os = "macos")]
pub fn true_path(path: &Path) -> Option<PathBuf> {
    use std::os::unix::ffi::OsStrExt;

    let name = rustix::fs::getpath(open_directly(path, Purpose::Read).ok()?).ok()?;
    Some(OsStr::from_bytes(name.as_bytes()).into())
}

#[cfg(not(target_os = "macos"))]
pub fn true_path(_: &Path) -> Option<PathBuf> {
    None
}

/// An open folder, which spares the kernel the walk down to each of its entries.
pub struct Folder(OwnedFd);

impl Folder {
    /// `None` for a link, too.
    pub fn open(path: &Path) -> Option<Folder> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        rustix::fs::open(path, flags, Mode::empty()).ok().map(Folder)
    }

    pub fn status(&self, name: &OsStr) -> io::Result<Option<Status>> {
        status_at(&self.0, name)
    }
}

/// `found` is the file's own metadata.
pub fn identity(_: &File, found: &Metadata) -> io::Result<Identity> {
    Ok(Identity { inode: found.ino(), links: found.nlink() })
}

/// Opens a file. It follows no link at the end and waits for no FIFO.
pub fn open_directly(path: &Path, purpose: Purpose) -> io::Result<File> {
    let access = match purpose {
        Purpose::Read => OFlags::RDONLY,
        Purpose::Append => OFlags::WRONLY | OFlags::APPEND | OFlags::CREATE,
    };
    let flags = access | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    Ok(File::from(rustix::fs::open(path, flags, Mode::RUSR | Mode::WUSR)?))
}

/// What to lock in order to hold a folder: the folder itself.
pub fn open_to_lock(folder: &Path) -> io::Result<File> {
    File::open(folder)
}

/// Options under which a new file is for the user alone.
pub fn private_file() -> OpenOptions {
    let mut options = File::options();
    options.mode(0o600);
    options
}

/// Creates a folder, and any that are missing above it, for the user alone.
pub fn make_private_folder(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// A new file with these permissions, less the umask.
pub fn temporary_file(folder: &Path, permissions: u32) -> io::Result<NamedTempFile> {
    tempfile::Builder::new().permissions(Permissions::from_mode(permissions)).tempfile_in(folder)
}

pub fn read_exact_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    file.read_exact_at(buffer, offset)
}

pub fn write_all_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    file.write_all_at(bytes, offset)
}

pub fn set_permissions(path: &Path, permissions: u32) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(permissions))
}

/// Sets when a file or a link was last written.
pub fn set_modified(path: &Path, (seconds, nanoseconds): Time) -> io::Result<()> {
    let times = Timestamps {
        last_access: Timespec { tv_sec: 0, tv_nsec: UTIME_OMIT },
        last_modification: Timespec { tv_sec: seconds, tv_nsec: nanoseconds.into() },
    };
    Ok(rustix::fs::utimensat(CWD, path, &times, AtFlags::SYMLINK_NOFOLLOW)?)
}

pub fn make_link(target: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

/// Removes a file or a link.
pub fn remove_entry(path: &Path) -> io::Result<()> {
    fs::remove_file(path)
}

/// Renames a file or a link, in place of any other there.
pub fn replace(next: tempfile::TempPath, place: &Path) -> io::Result<()> {
    next.persist(place).map_err(|failure| failure.error)
}

/// A child's output, which can be read with a limit of time.
pub struct Output(ChildStdout);

impl Output {
    pub fn new(pipe: ChildStdout) -> Output {
        Output(pipe)
    }

    /// Adds to `output` what comes within `patience`.
    pub fn read(&mut self, output: &mut Vec<u8>, patience: Duration) -> io::Result<Piece> {
        let patience = Timespec::try_from(patience).map_err(io::Error::other)?;
        match poll(&mut [PollFd::new(&self.0, PollFlags::IN)], Some(&patience)) {
            Ok(0) => return Ok(Piece::Silence),
            Ok(_) => {}
            Err(Errno::INTR) => return Ok(Piece::More),
            Err(cause) => return Err(cause.into()),
        }
        let mut buffer = [0; 16 << 10];
        let length = self.0.read(&mut buffer)?;
        output.extend_from_slice(&buffer[..length]);
        Ok(if length == 0 { Piece::End } else { Piece::More })
    }
}

/// Overrides a strict umask, such as an administrator may have.
pub fn let_everyone_read_new_files() {
    rustix::process::umask(rustix::fs::Mode::from_raw_mode(0o022));
}
