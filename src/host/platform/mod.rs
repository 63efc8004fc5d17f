//! The system calls that differ between Unix and Windows. Both modules offer the same names.

#[allow(unsafe_code, reason = "the standard library hands a child whatever this process has inherited")]
mod apart;
#[cfg(unix)]
#[allow(unsafe_code, reason = "no library gives up a controlling terminal")]
mod controlling_terminal;
#[cfg(unix)]
#[allow(unsafe_code, reason = "the standard library neither tells of signals nor hands them on")]
mod ignored_signals;
#[cfg(target_os = "linux")]
#[allow(unsafe_code, reason = "no library gives this advice safely")]
mod large_pages;
#[cfg(target_os = "linux")]
#[allow(unsafe_code, reason = "no library takes a lease")]
mod lease;
#[cfg(target_os = "macos")]
#[allow(unsafe_code, reason = "no library asks Seatbelt about a process")]
mod seatbelt;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

pub use apart::start_apart;
#[cfg(unix)]
pub use controlling_terminal::{CAN_CHANGE_TERMINAL, change_controlling_terminal, start_in_own_session};
#[cfg(unix)]
pub use ignored_signals::hand_on_ignored_signals;
#[cfg(target_os = "linux")]
pub use lease::{is_open_elsewhere, is_open_though_removed};
#[cfg(target_os = "macos")]
pub use seatbelt::is_confined;
#[cfg(unix)]
pub use unix::*;
#[cfg(windows)]
pub use windows::*;

use crate::model::text::{self, Text};

/// Whether a system-call filter holds this process. Only Linux has that file.
#[cfg(not(target_os = "macos"))]
pub fn is_confined() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    status.contains("\nNoNewPrivs:\t1") && status.contains("\nSeccomp:\t2")
}

/// Whether another process has a file open. Only Linux tells.
#[cfg(not(target_os = "linux"))]
pub fn is_open_elsewhere(_: &std::path::Path) -> crate::model::answer::Answer {
    crate::model::answer::Answer::CannotSay
}

#[cfg(not(target_os = "linux"))]
pub fn is_open_though_removed(_: &std::path::Path) -> bool {
    false
}

/// Makes the later starts of this binary cheaper, where the system can. Only Linux does.
pub fn speed_up_later_starts() {
    #[cfg(target_os = "linux")]
    let _ = large_pages::gather().or_else(|_| large_pages::read_anew());
}

/// The words of the command lines of the nearest processes above this one. Only Linux tells.
pub fn arguments_of_ancestors() -> Vec<String> {
    listed_by_ancestors("cmdline").into_iter().map(Text::into_string).collect()
}

/// The values with which those processes were started.
pub fn variable_in_ancestors(name: &str) -> Vec<Text> {
    let value_in = |variable: &Text| Some(Text::with_gaps(variable.strip_prefix(name)?.strip_prefix('=')?));
    listed_by_ancestors("environ").iter().filter_map(value_in).collect()
}

fn listed_by_ancestors(file: &str) -> Vec<Text> {
    const LEVELS: usize = 3;
    let parent_of = |process: &String| {
        let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
        Some(status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().to_owned())
    };
    let ancestors = std::iter::successors(Some("self".to_owned()), parent_of).skip(1).take(LEVELS);
    let lists = ancestors.filter_map(|process| std::fs::read(format!("/proc/{process}/{file}")).ok());
    lists.flat_map(|list| Vec::from_iter(list.split(|byte| *byte == 0).map(text::clean))).collect()
}

/// Has a program outlive this process and the signals that end its group.
pub fn detach(command: &mut std::process::Command) {
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(command, 0);
    #[cfg(windows)]
    std::os::windows::process::CommandExt::creation_flags(command, windows::DETACHED_IN_NEW_GROUP);
}

/// Seconds since 1970, and nanoseconds.
pub type Time = (i64, u32);

/// The bits of a mode that hold the type, and their values. They are the same on every Unix.
pub const TYPE_BITS: u32 = 0o170_000;
pub const FILE_TYPE: u32 = 0o100_000;
pub const FOLDER_TYPE: u32 = 0o040_000;
pub const LINK_TYPE: u32 = 0o120_000;

/// What the file system says of a path, with a link at its end not followed.
pub struct Status {
    /// The type and the permissions, as Unix has them.
    pub mode: u32,
    pub size: u64,
    pub inode: u64,
    pub modified: Time,
    pub changed: Time,
}

/// What tells an open file from every other on its disk.
pub struct Identity {
    pub inode: u64,
    /// How many names it has.
    pub links: u64,
}

/// What a file is opened for.
#[derive(Clone, Copy)]
pub enum Purpose {
    Read,
    /// It is created for the user alone, if it is missing.
    Append,
}

/// What waiting for a child's output gave.
pub enum Piece {
    /// There may be more.
    More,
    /// Nothing came in time.
    Silence,
    End,
}
