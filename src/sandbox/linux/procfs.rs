//! The numbers under which `/proc` lists processes.
//!
//! They are nearly always the supervisor's own. But a sandbox around it may have made a namespace of processes and been
//! unable to mount a `/proc` for that, as Claude Code's is for root. Then each number has to be translated.

use std::os::fd::AsRawFd;
use std::sync::LazyLock;

use rustix::fs::OFlags;
use rustix::process::{Pid, PidfdFlags, pidfd_open};

/// `PIDFD_THREAD`, which came with Linux 6.9.
const OF_THREAD: PidfdFlags = PidfdFlags::from_bits_retain(OFlags::EXCL.bits());

/// How many namespaces this process is below that of `/proc`.
static DEPTH: LazyLock<usize> = LazyLock::new(|| numbers_in("/proc/self/status").len().saturating_sub(1));

/// A process's number in each namespace, from that of `/proc` down.
fn numbers_in(file: &str) -> Vec<u32> {
    let content = std::fs::read(file).unwrap_or_default();
    let line = content.split(|byte| *byte == b'\n').find_map(|line| line.strip_prefix(b"NSpid:")).unwrap_or_default();
    String::from_utf8_lossy(line).split_whitespace().filter_map(|number| number.parse().ok()).collect()
}

/// The number under which a thread is listed. Zero if it has gone.
pub fn listed(thread: u32) -> u32 {
    if *DEPTH == 0 {
        return thread;
    }
    let handle = Pid::from_raw(thread as i32).and_then(|thread| pidfd_open(thread, OF_THREAD).ok());
    let numbers = handle.map(|handle| numbers_in(&format!("/proc/self/fdinfo/{}", handle.as_raw_fd())));
    numbers.and_then(|numbers| numbers.first().copied()).unwrap_or(0)
}

/// The supervisor's number for a thread that is `listed`. Zero if it has none.
pub fn own(listed: u32) -> u32 {
    if *DEPTH == 0 { listed } else { numbers_in(&format!("/proc/{listed}/status")).get(*DEPTH).copied().unwrap_or(0) }
}

pub fn entry(thread: u32, name: &str) -> String {
    format!("/proc/{}/{name}", listed(thread))
}
