//! What drystone keeps between calls, in the user's state folder. The rule `guard.files` keeps agents from changing it.
//!
//! Records quote commands and file content, so only the user can read them. Several hooks may run at once, so a record
//! counts only if it is whole. `model::stored` lists the kinds.

pub mod approval;
pub mod consent;
pub mod folding;
pub mod frame;
pub mod halt;
pub mod history;
pub mod log;
pub mod policies;
pub mod probe;
pub mod projects;
pub mod proof;
pub mod recorded_act;
pub mod tally;
pub mod terminals;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};

use crate::host::{Host, Stamp, copy, platform};
use crate::model::call::CallId;
use crate::model::path::RealPath;
use crate::model::stored::Stored;
use crate::model::text;
pub use probe::{is_probe, leaves_no_trace};

/// A name that a project shares with its worktrees.
fn family(host: &Host) -> RealPath {
    host.own_repository().map_or_else(|| host.project.clone(), |git| host.real(&git.common_folder()))
}

/// What a session's records are named by. The calls of a client that names none form one session a day in each project.
fn session_key(host: &Host, id: &CallId) -> String {
    let name = match &id.session {
        Some(session) => session.to_string(),
        None => format!("{} {}", id.session_or_day(log::now()), family(host).as_str()),
    };
    text::digest(&name)[..16].to_owned()
}

/// The place of one kind of record in the state folder. Nothing is created.
fn place(host: &Host, kind: Stored) -> PathBuf {
    host.stored(kind).to_os().into_owned()
}

/// The same in the spare folder, which a hook uses that may not write in the state folder.
fn spare_place(host: &Host, kind: Stored) -> PathBuf {
    host.environment.spare_folder().to_os().join(kind.folder())
}

/// The one of those two that this process writes.
fn place_to_write(host: &Host, kind: Stored) -> PathBuf {
    host.folder_to_write().to_os().join(kind.folder())
}

/// Does `work` in that place, and in the spare one if it fails there. The error is the first.
fn in_either_place<T>(host: &Host, kind: Stored, work: impl Fn(&Path) -> Result<T>) -> Result<T> {
    work(&place_to_write(host, kind)).or_else(|cause| work(&spare_place(host, kind)).map_err(|_| cause))
}

/// Fails if records of this kind may be there and cannot be listed. A state folder that is out of this process's reach,
/// as in a container or a sandbox, is not its to read.
pub fn ensure_readable(host: &Host, kind: Stored) -> Result<()> {
    if let Some(folder) = host.locked_out_of(&host.stored(kind)) {
        anyhow::bail!("cannot read {}: permission denied", folder.show());
    }
    let folder = place_to_write(host, kind);
    if folder.exists() && !host.is_in_sandbox() {
        fs::read_dir(&folder).with_context(|| format!("cannot read {}", folder.display()))?;
        if kind == Stored::Log {
            log::ensure_files_readable(&folder)?;
        }
    }
    Ok(())
}

/// Creates a folder, and any that are missing above it, for the user alone.
fn make_private_folder(folder: &Path) -> Result<()> {
    platform::make_private_folder(folder).with_context(|| format!("cannot create {}", folder.display()))
}

/// A client's sandbox opens a folder to its commands only if that is there.
pub fn make_spare_folder(host: &Host) -> Result<()> {
    make_private_folder(&host.environment.spare_folder().to_os())
}

/// Writes or replaces a file in one step, with mode 0600.
pub fn write_private(folder: &Path, name: &str, content: &[u8]) -> Result<()> {
    make_private_folder(folder)?;
    let write = || {
        let mut next = tempfile::NamedTempFile::new_in(folder)?;
        next.write_all(content)?;
        next.persist(folder.join(name)).map_err(|failure| failure.error)
    };
    write().map(drop).with_context(|| format!("cannot write in {}", folder.display()))
}

/// Whether a record of this kind has been left alone for longer than it is kept.
pub fn has_expired(kind: Stored, record: &Path) -> bool {
    let last_use = fs::symlink_metadata(record).and_then(|found| found.modified());
    last_use.is_ok_and(|time| time.elapsed().is_ok_and(|idle| idle > kind.lifetime()))
}

/// Removes the expired records of a kind that has one file or folder for each.
pub fn remove_expired(host: &Host, kind: Stored) {
    for record in fs::read_dir(place(host, kind)).into_iter().flatten().flatten() {
        if has_expired(kind, &record.path()) {
            // Another process may have been quicker.
            let _ = copy::remove(&record.path());
        }
    }
}

/// The time now, or zero if the clock is set before 1970.
pub fn since_epoch() -> Duration {
    let (seconds, nanoseconds) = Stamp::now();
    Duration::new(seconds.try_into().unwrap_or_default(), nanoseconds)
}
