//! Asking Linux whether any other process has a file open.

use std::fs;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use super::{Purpose, open_directly};
use crate::model::answer::Answer;

/// Sets the signal that tells a lease's holder of another process's `open`. The libc crate does not name it everywhere.
const F_SETSIG: libc::c_int = 10;

/// The kernel grants a lease for writing only if none has.
pub fn is_open_elsewhere(path: &Path) -> Answer {
    let Ok(file) = open_directly(path, Purpose::Read) else { return Answer::CannotSay };
    // SAFETY: both calls take only numbers, and the descriptor is open. Closing it gives the lease up. The usual signal
    // would end this process, and `SIGURG` is ignored.
    let is_granted = unsafe {
        libc::fcntl(file.as_raw_fd(), F_SETSIG, libc::SIGURG) == 0
            && libc::fcntl(file.as_raw_fd(), libc::F_SETLEASE, libc::F_WRLCK) == 0
    };
    match std::io::Error::last_os_error().raw_os_error() {
        _ if is_granted => Answer::No,
        Some(libc::EAGAIN) => Answer::Yes,
        _ => Answer::CannotSay,
    }
}

/// Whether one of the user's processes still has a file open that used to be at this path.
pub fn is_open_though_removed(path: &Path) -> bool {
    let mut shown = path.as_os_str().to_owned();
    shown.push(" (deleted)");
    let entries = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut descriptors = entries("/proc".into()).flat_map(|process| entries(process.join("fd")));
    descriptors.any(|descriptor| fs::read_link(descriptor).is_ok_and(|file| file == shown))
}
