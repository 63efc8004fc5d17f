//! Windows.
//!
//! A file has no mode here, so one is made up from its type and its read-only mark. What is new takes its access list
//! from the folder above it, and that of `LOCALAPPDATA` lets in only the user, the system and administrators.

use std::ffi::{OsStr, c_int};
use std::fs::{self, File, FileType, Metadata, OpenOptions};
use std::io::{self, IsTerminal, Read, Seek, SeekFrom, Write};
use std::os::windows::fs::{FileTypeExt, OpenOptionsExt, symlink_dir, symlink_file};
use std::os::windows::io::AsRawHandle;
use std::path::{Path, PathBuf};
use std::process::ChildStdout;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, UNIX_EPOCH};

use signal_hook::consts::{SIGINT, SIGTERM};
use tempfile::NamedTempFile;
use windows_sys::Win32::Storage::FileSystem::{
    FILE_BASIC_INFO, FILE_FLAG_BACKUP_SEMANTICS, FILE_FLAG_OPEN_REPARSE_POINT, FILE_READ_ATTRIBUTES,
    FILE_WRITE_ATTRIBUTES, FileBasicInfo, GetFileInformationByHandleEx,
};

use super::{FILE_TYPE, FOLDER_TYPE, Identity, LINK_TYPE, Piece, Purpose, Status, Time};

/// The signals by which a person or a terminal ends a program.
pub const ENDING_SIGNALS: &[c_int] = &[SIGINT, SIGTERM];

/// `DETACHED_PROCESS` and `CREATE_NEW_PROCESS_GROUP`.
pub(super) const DETACHED_IN_NEW_GROUP: u32 = 0x8 | 0x200;

const PROGRAM_ENDINGS: [&str; 4] = ["bat", "cmd", "com", "exe"];
/// Windows counts time in steps of 100 nanoseconds since 1601.
const STEPS_PER_SECOND: i64 = 10_000_000;
const SECONDS_BEFORE_1970: i64 = 11_644_473_600;

/// The size of the main thread's stack, as Microsoft's linker sets it.
pub fn stack_bytes() -> Option<u64> {
    Some(1 << 20)
}

/// Windows has no limit on the size of a process's files.
pub fn survive_size_limit() {}

/// A new file has the rights of its folder.
pub fn let_everyone_read_new_files() {}

/// Whether standard output is missing or `NUL`, where writing would seem to work.
pub fn output_is_discarded() -> bool {
    let kind = winapi_util::file::typ(winapi_util::HandleRef::stdout());
    !kind.is_ok_and(|kind| kind.is_disk() || kind.is_pipe()) && !io::stdout().is_terminal()
}

/// Disks are no entries of any folder.
/// Only the other names of macOS need this, and no path on Windows has one.
pub fn is_same_entry(_: &Path, _: &Path) -> bool {
    false
}

/// See [`is_same_entry`].
pub fn true_path(_: &Path) -> Option<std::path::PathBuf> {
    None
}

/// No client has its hooks in a sandbox here.
pub fn refuses_writes(_: &Path) -> bool {
    false
}

pub fn is_block_device(_: FileType) -> bool {
    false
}

pub fn is_executable(path: &Path) -> bool {
    let ending = path.extension().unwrap_or_default();
    PROGRAM_ENDINGS.iter().any(|known| ending.eq_ignore_ascii_case(known)) && path.is_file()
}

/// Opens a file, a folder or a link itself, for its attributes. That works even while a program holds it.
fn open_entry(path: &Path, access: u32) -> io::Result<File> {
    let flags = FILE_FLAG_BACKUP_SEMANTICS | FILE_FLAG_OPEN_REPARSE_POINT;
    File::options().access_mode(access).custom_flags(flags).open(path)
}

/// `None` if nothing is there.
pub fn status(path: &Path) -> io::Result<Option<Status>> {
    let file = match open_entry(path, FILE_READ_ATTRIBUTES) {
        Err(cause) if matches!(cause.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            return Ok(None);
        }
        file => file?,
    };
    let found = file.metadata()?;
    let mode = if found.is_symlink() {
        LINK_TYPE | 0o777
    } else if found.is_dir() {
        FOLDER_TYPE | 0o755
    } else if found.permissions().readonly() {
        FILE_TYPE | 0o444
    } else {
        FILE_TYPE | 0o644
    };
    let times = times_of(&file)?;
    let modified = since_1970(times.LastWriteTime);
    // FAT keeps no time of change.
    let changed = if times.ChangeTime == 0 { modified } else { since_1970(times.ChangeTime) };
    Ok(Some(Status { mode, size: found.len(), inode: identity(&file, &found)?.inode, modified, changed }))
}

/// Whether a file has hard links.
pub fn has_other_names(path: &Path) -> bool {
    File::open(path).and_then(winapi_util::file::information).is_ok_and(|found| found.number_of_links() > 1)
}

#[allow(unsafe_code, reason = "the standard library does not tell when a file last changed")]
fn times_of(file: &File) -> io::Result<FILE_BASIC_INFO> {
    let mut times = FILE_BASIC_INFO::default();
    let size = size_of::<FILE_BASIC_INFO>() as u32;
    // SAFETY: the handle is open while `file` is borrowed, and the buffer has the type and size that this class fills.
    let done =
        unsafe { GetFileInformationByHandleEx(file.as_raw_handle(), FileBasicInfo, (&raw mut times).cast(), size) };
    if done == 0 { Err(io::Error::last_os_error()) } else { Ok(times) }
}

fn since_1970(steps: i64) -> Time {
    (steps.div_euclid(STEPS_PER_SECOND) - SECONDS_BEFORE_1970, steps.rem_euclid(STEPS_PER_SECOND) as u32 * 100)
}

/// A folder whose entries are to be looked at.
pub struct Folder(PathBuf);

impl Folder {
    /// `None` for a link, too.
    pub fn open(path: &Path) -> Option<Folder> {
        fs::symlink_metadata(path).ok()?.is_dir().then(|| Folder(path.to_owned()))
    }

    pub fn status(&self, name: &OsStr) -> io::Result<Option<Status>> {
        status(&self.0.join(name))
    }
}

pub fn identity(file: &File, _: &Metadata) -> io::Result<Identity> {
    let found = winapi_util::file::information(file)?;
    Ok(Identity { inode: found.file_index(), links: found.number_of_links() })
}

/// Opens a file, and follows no link at the end.
pub fn open_directly(path: &Path, purpose: Purpose) -> io::Result<File> {
    // The flag that opens a link itself would also keep OneDrive from supplying a file's content.
    if path.is_symlink() {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    match purpose {
        Purpose::Read => File::open(path),
        Purpose::Append => File::options().read(true).append(true).create(true).open(path),
    }
}

/// What to lock in order to hold a folder: a file in it, since a folder cannot be locked.
pub fn open_to_lock(folder: &Path) -> io::Result<File> {
    File::options().write(true).create(true).truncate(false).open(folder.join("lock"))
}

/// Options for a file in the state folder.
pub fn private_file() -> OpenOptions {
    File::options()
}

/// Creates a folder in the state folder, and any that are missing above it.
pub fn make_private_folder(folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)
}

pub fn temporary_file(folder: &Path, _permissions: u32) -> io::Result<NamedTempFile> {
    NamedTempFile::new_in(folder)
}

pub fn read_exact_at(mut file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    file.seek(SeekFrom::Start(offset))?;
    file.read_exact(buffer)
}

pub fn write_all_at(mut file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    file.seek(SeekFrom::Start(offset))?;
    file.write_all(bytes)
}

/// Sets or clears a file's read-only mark. On a folder that mark forbids nothing, so it stays as it is.
pub fn set_permissions(path: &Path, permissions: u32) -> io::Result<()> {
    let found = fs::symlink_metadata(path)?;
    if !found.is_file() {
        return Ok(());
    }
    let mut marks = found.permissions();
    marks.set_readonly(permissions & 0o200 == 0);
    fs::set_permissions(path, marks)
}

/// Sets when a file or a link was last written.
pub fn set_modified(path: &Path, (seconds, nanoseconds): Time) -> io::Result<()> {
    let time = UNIX_EPOCH + Duration::new(seconds.try_into().unwrap_or(0), nanoseconds);
    open_entry(path, FILE_WRITE_ATTRIBUTES)?.set_modified(time)
}

/// Windows allows this only in developer mode, or to an administrator.
pub fn make_link(target: &Path, link: &Path) -> io::Result<()> {
    // A link's target is stored as it is given, and only backslashes work there.
    let target = PathBuf::from(target.to_string_lossy().replace('/', "\\"));
    if link.with_file_name(&target).is_dir() { symlink_dir(target, link) } else { symlink_file(target, link) }
}

/// Removes a file or a link. A junction, or a link to a folder, goes as a folder does.
pub fn remove_entry(path: &Path) -> io::Result<()> {
    if fs::symlink_metadata(path)?.file_type().is_symlink_dir() {
        return fs::remove_dir(path);
    }
    set_permissions(path, 0o644)?;
    fs::remove_file(path)
}

/// Renames a file or a link, in place of any other there.
pub fn replace(next: tempfile::TempPath, place: &Path) -> io::Result<()> {
    let is_read_only = |path: &Path| fs::symlink_metadata(path).is_ok_and(|found| found.permissions().readonly());
    let stays_read_only = is_read_only(&next);
    // Neither a link to a folder nor a read-only file can be renamed over.
    if place.is_symlink() || is_read_only(place) {
        remove_entry(place)?;
    }
    // This clears the file's marks.
    next.persist(place).map_err(|failure| failure.error)?;
    if stays_read_only { set_permissions(place, 0o444) } else { Ok(()) }
}

/// A child's output, which can be read with a limit of time. A pipe has none, so a thread reads it.
pub struct Output(Receiver<io::Result<Vec<u8>>>);

impl Output {
    pub fn new(mut pipe: ChildStdout) -> Output {
        let (sender, receiver) = mpsc::sync_channel(1);
        std::thread::spawn(move || {
            let mut buffer = [0; 16 << 10];
            while sender.send(pipe.read(&mut buffer).map(|length| buffer[..length].to_vec())).is_ok() {}
        });
        Output(receiver)
    }

    /// Adds to `output` what comes within `patience`.
    pub fn read(&mut self, output: &mut Vec<u8>, patience: Duration) -> io::Result<Piece> {
        let bytes = match self.0.recv_timeout(patience) {
            Ok(bytes) => bytes?,
            Err(RecvTimeoutError::Timeout) => return Ok(Piece::Silence),
            Err(cause) => return Err(io::Error::other(cause)),
        };
        output.extend_from_slice(&bytes);
        Ok(if bytes.is_empty() { Piece::End } else { Piece::More })
    }
}
