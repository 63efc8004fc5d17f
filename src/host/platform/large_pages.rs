//! Having Linux keep this binary in pages of 2 MiB.
//!
//! After a restart or a `cp`, it lies in the page cache in small pieces, and mapping those takes each process longer than all
//! its work. The change is to the cache, so it serves every later start until the file is evicted. Some kernels can
//! [`gather`] the pieces. Others give large pages only to what they [`read_anew`], on a disk such as XFS or a recent ext4.

use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;

use rustix::fs::{Advice, fadvise};

const BINARY: &str = "/proc/self/exe";
const LARGE_PAGE_BYTES: usize = 2 << 20;
/// The number is the same on every architecture, and `libc` has it only for glibc.
const MADV_COLLAPSE: libc::c_int = 25;
/// The kernel gives up on pages that are still being read or written.
const TRIES: usize = 3;

/// The whole large pages of a file, mapped.
struct Mapping(Range<usize>);

/// What the kernel can be told about pages. None changes what they hold.
#[derive(Clone, Copy)]
#[repr(i32)]
enum Hint {
    Collapse = MADV_COLLAPSE,
    UseLargePages = libc::MADV_HUGEPAGE,
    Evict = libc::MADV_PAGEOUT,
    Read = libc::MADV_POPULATE_READ,
}

/// Takes some 30 ms the first time, and microseconds after that. It fails at once on a kernel or a disk that cannot do it.
pub fn gather() -> io::Result<()> {
    let mapping = Mapping::of(&File::open(BINARY)?)?;
    for _ in 1..TRIES {
        match advise(&mapping.0, Hint::Collapse) {
            Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => {}
            outcome => return outcome,
        }
    }
    advise(&mapping.0, Hint::Collapse)
}

/// Takes some 50 ms unless it has been done already, or a trial with an empty file shows that it would be in vain.
pub fn read_anew() -> io::Result<()> {
    let binary = File::open(BINARY)?;
    if has_large_pages() || !disk_gives_large_pages()? {
        return Ok(());
    }
    let own = own_addresses()?;
    binary.sync_data()?;
    // Both report the gaps between the segments as an error, and go on. What this process touches next is read in large pages.
    let _ = advise(&own, Hint::UseLargePages);
    fadvise(&binary, 0, None, Advice::DontNeed)?;
    let _ = advise(&own, Hint::Evict);
    Mapping::of(&binary)?.read_in_large_pages()
}

fn disk_gives_large_pages() -> io::Result<bool> {
    let folder = fs::read_link(BINARY)?.with_file_name("");
    let trial = tempfile::tempfile_in(folder)?;
    trial.set_len(LARGE_PAGE_BYTES as u64)?;
    let mapping = Mapping::of(&trial)?;
    mapping.read_in_large_pages()?;
    Ok(has_large_pages())
}

/// Whether this process has any of a file.
fn has_large_pages() -> bool {
    let summary = fs::read_to_string("/proc/self/smaps_rollup").unwrap_or_default();
    summary.lines().any(|line| line.strip_prefix("FilePmdMapped:").is_some_and(|size| size.trim() != "0 kB"))
}

/// From the start of this binary's first segment to the end of its last.
fn own_addresses() -> io::Result<Range<usize>> {
    let (maps, binary) = (fs::read_to_string("/proc/self/maps")?, fs::read_link(BINARY)?);
    let segments = maps.lines().filter(|line| line.ends_with(&*binary.to_string_lossy()));
    let ends = segments.flat_map(|line| line.split([' ', '-']).take(2));
    let ends = Vec::from_iter(ends.filter_map(|end| usize::from_str_radix(end, 16).ok()));
    ends.first().zip(ends.last()).map(|(start, end)| *start..*end).ok_or(io::ErrorKind::NotFound.into())
}

fn advise(addresses: &Range<usize>, hint: Hint) -> io::Result<()> {
    // SAFETY: no hint changes any content, and the kernel checks the addresses.
    match unsafe { libc::madvise(addresses.start as *mut _, addresses.len(), hint as libc::c_int) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

impl Mapping {
    fn of(file: &File) -> io::Result<Mapping> {
        let bytes = file.metadata()?.len() as usize / LARGE_PAGE_BYTES * LARGE_PAGE_BYTES;
        // Older kernels gather only a mapping that can be run.
        let protection = libc::PROT_READ | libc::PROT_EXEC;
        // SAFETY: the kernel picks a free place for the mapping, and nothing reads through it.
        match unsafe { libc::mmap(std::ptr::null_mut(), bytes, protection, libc::MAP_PRIVATE, file.as_raw_fd(), 0) } {
            libc::MAP_FAILED => Err(io::Error::last_os_error()),
            start => Ok(Mapping(start as usize..start as usize + bytes)),
        }
    }

    fn read_in_large_pages(&self) -> io::Result<()> {
        advise(&self.0, Hint::UseLargePages)?;
        advise(&self.0, Hint::Read)
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: nothing points into the mapping.
        unsafe { libc::munmap(self.0.start as *mut _, self.0.len()) };
    }
}
