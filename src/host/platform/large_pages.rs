//! Having Linux keep this binary in pages of 2 MiB.
//!
//! After a restart or a `cp`, it lies in the page cache in small pieces, and mapping those takes each process longer than all
//! its work. The change is to the cache, so it serves every later start until the file is evicted.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

const LARGE_PAGE_BYTES: usize = 2 << 20;
/// The number is the same on every architecture, and `libc` has it only for glibc.
const MADV_COLLAPSE: libc::c_int = 25;
/// The kernel gives up on pages that are still being read or written.
const TRIES: usize = 3;

/// Takes some 30 ms the first time, and microseconds after that. It fails at once on a kernel or a disk that cannot do it.
pub fn gather() -> io::Result<()> {
    let binary = File::open("/proc/self/exe")?;
    let bytes = binary.metadata()?.len() as usize / LARGE_PAGE_BYTES * LARGE_PAGE_BYTES;
    // Older kernels do this only for a mapping that can be run.
    let protection = libc::PROT_READ | libc::PROT_EXEC;
    // SAFETY: the kernel picks a free place for the mapping, and nothing reads through it.
    let start =
        unsafe { libc::mmap(std::ptr::null_mut(), bytes, protection, libc::MAP_PRIVATE, binary.as_raw_fd(), 0) };
    if start == libc::MAP_FAILED {
        return Err(io::Error::last_os_error());
    }
    let mut outcome = Ok(());
    for _ in 0..TRIES {
        // SAFETY: the range is the mapping above, and the advice changes no content.
        let is_done = unsafe { libc::madvise(start, bytes, MADV_COLLAPSE) } == 0;
        outcome = if is_done { Ok(()) } else { Err(io::Error::last_os_error()) };
        if !outcome.as_ref().is_err_and(|cause| cause.kind() == io::ErrorKind::WouldBlock) {
            break;
        }
    }
    // SAFETY: nothing points into the mapping.
    unsafe { libc::munmap(start, bytes) };
    outcome
}
