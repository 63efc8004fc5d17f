//! Asking Linux whether any other process has a file open. It grants a lease for writing only if none has.

use std::os::fd::AsRawFd;
use std::path::Path;

use super::{Purpose, open_directly};
use crate::model::answer::Answer;

/// Sets the signal that tells a lease's holder of another process's `open`. The libc crate does not name it everywhere.
const F_SETSIG: libc::c_int = 10;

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
