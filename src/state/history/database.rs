//! A user's SQLite database, which is one thing together with its journal.
//!
//! A copy of its file alone may be torn or lack the latest commits, and an old journal beside a sound file corrupts it. So
//! journals are never saved or restored for themselves.

use std::fs;
use std::io::{self, Read};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rusqlite::backup::{Backup, StepResult};
use rusqlite::{Connection, OpenFlags};

use crate::host::platform::{self, Purpose, Time};
use crate::host::{Stamp, TICK};
use crate::model::answer::Answer;
use crate::model::path::RealPath;

pub const HEADER: &[u8] = b"SQLite format 3\0";
const HEADER_BYTES: usize = 100;
const USER_VERSION: std::ops::Range<usize> = 60..64;
/// What SQLite adds to a database's name for the journals that hold content, and how each of those begins.
const JOURNALS: [(&str, &[u8]); 2] = [("-wal", b"\x37\x7f\x06"), ("-journal", b"\xd9\xd5\x05\xf9\x20\xa1\x63\xd7")];
/// The same for the index of a write-ahead log, which SQLite can make again.
const INDEX: &str = "-shm";
const LOCKED: &str = "a program has the database locked";
/// How long to wait for a writer's lock.
const PATIENCE: Duration = Duration::from_secs(2);

/// The stamps of a database and of its journal.
pub type Stamps = (Stamp, Option<Stamp>);

pub fn is_database(real: &RealPath) -> bool {
    starts_with(real, HEADER)
}

fn starts_with(real: &RealPath, expected: &[u8]) -> bool {
    let mut start = vec![0; expected.len()];
    let read = platform::open_directly(&real.to_os(), Purpose::Read).and_then(|mut it| it.read_exact(&mut start));
    read.is_ok() && start == expected
}

fn beside(real: &RealPath, ending: &str) -> RealPath {
    real.parent().child(&format!("{}{ending}", real.name()))
}

/// The database that a file belongs to, if it is one of SQLite's own. That database may be gone.
pub fn owner_of_journal(real: &RealPath) -> Option<RealPath> {
    let endings = JOURNALS.iter().map(|(ending, _)| *ending).chain([INDEX]);
    let name = endings.filter_map(|ending| real.name().strip_suffix(ending)).find(|name| !name.is_empty())?;
    let owner = real.parent().child(name);
    let has_journal = || JOURNALS.iter().any(|(ending, start)| starts_with(&beside(&owner, ending), start));
    (is_database(&owner) || has_journal()).then_some(owner)
}

/// Of the journal, if that has anything in it. A mere reader may change its other times.
pub fn journal_stamp(real: &RealPath) -> Option<Stamp> {
    let mut stamps = JOURNALS.iter().filter_map(|(ending, _)| Stamp::of(&beside(real, ending)).ok()?);
    stamps.find(|stamp| stamp.size > 0).map(|stamp| Stamp { changed: stamp.modified, ..stamp })
}

/// When its journal was last changed, if it has one with anything in it. A commit may touch nothing else.
pub fn last_change_of_journal(real: &RealPath) -> Option<Time> {
    let stamps = JOURNALS.iter().filter_map(|(ending, _)| Stamp::of(&beside(real, ending)).ok()?);
    stamps.filter(|stamp| stamp.size > 0).map(|stamp| stamp.changed).max()
}

pub fn stamps(real: &RealPath) -> Option<Stamps> {
    Some((Stamp::of(real).ok()??, journal_stamp(real)))
}

/// The stamps, if nothing is writing, and once any later write is sure to change them.
pub fn stamps_at_rest(real: &RealPath) -> Option<Stamps> {
    let is_fresh = |(main, journal): &Stamps| main.is_fresh() || journal.is_some_and(|journal| journal.is_fresh());
    let first = stamps(real)?;
    if is_fresh(&first) {
        std::thread::sleep(TICK);
    }
    stamps(real).filter(|now| *now == first && !is_fresh(now))
}

/// Writes a consistent copy to the new file `copy`.
///
/// A database at rest is copied with its journal, and no lock of it is taken, which its server could trip over.
pub fn copy(real: &RealPath, copy: &Path) -> Result<()> {
    if let Some(before) = stamps_at_rest(real)
        && copy_files(real, copy).is_ok()
        && stamps(real) == Some(before)
    {
        return fold_journal(copy);
    }
    for ending in ["", JOURNALS[0].0, JOURNALS[1].0] {
        crate::host::copy::remove(&with_ending(copy, ending))?;
    }
    let source = open(&real.to_os(), OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    let mut destination = open(copy, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE)?;
    destination.execute_batch("PRAGMA synchronous = OFF")?;
    back_up(&source, &mut destination)
}

fn copy_files(real: &RealPath, copy: &Path) -> io::Result<()> {
    let journals = JOURNALS.iter().map(|(ending, _)| *ending).filter(|ending| beside(real, ending).to_os().is_file());
    for ending in journals.chain([""]) {
        reflink_copy::reflink_or_copy(beside(real, ending).to_os(), with_ending(copy, ending))?;
        platform::set_permissions(&with_ending(copy, ending), 0o600)?;
    }
    Ok(())
}

fn with_ending(path: &Path, ending: &str) -> std::path::PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(ending);
    name.into()
}

/// Has SQLite bring the file up to date with its journal, as it does for the first reader and after the last.
fn fold_journal(path: &Path) -> Result<()> {
    let connection = open(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    connection.query_row("PRAGMA schema_version", [], |_| Ok(()))?;
    connection.close().map_err(|(_, cause)| cause.into())
}

fn open(path: &Path, access: OpenFlags) -> Result<Connection> {
    let connection = Connection::open_with_flags(path, access | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    connection.busy_timeout(PATIENCE)?;
    Ok(connection)
}

/// All pages go in one step, and so in one transaction on either side.
fn back_up(source: &Connection, destination: &mut Connection) -> Result<()> {
    ensure!(Backup::new(source, destination)?.step(-1)? == StepResult::Done, LOCKED);
    Ok(())
}

/// A digest of all that `write` gives of a database, but for its header.
pub fn digest_of_pages(write: impl FnOnce(&mut Pages) -> Result<()>) -> Result<blake3::Hash> {
    let mut pages = Pages { header_left: HEADER_BYTES, hasher: blake3::Hasher::new() };
    write(&mut pages).map(|()| pages.hasher.finalize())
}

pub struct Pages {
    header_left: usize,
    hasher: blake3::Hasher,
}

impl io::Write for Pages {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (header, pages) = bytes.split_at(self.header_left.min(bytes.len()));
        self.header_left -= header.len();
        // The version of the user's schema is in the header too.
        self.hasher.update(header.get(USER_VERSION).unwrap_or_default()).update(pages);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Whether a program may have the database open, and so would go on using a file that has been replaced.
pub fn may_be_in_use(real: &RealPath) -> bool {
    is_database(real) && platform::is_open_elsewhere(&real.to_os()) != Answer::No
}

/// Gives the database at `real` the content of the one at `source`, in a way that its other users see.
///
/// A writer may commit while this waits for the lock, so `look_again` is asked once it has that.
pub fn write_through(real: &RealPath, source: &Path, look_again: impl FnOnce() -> Result<()>) -> Result<()> {
    let write = || {
        let source = open(source, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        let mut destination = open(&real.to_os(), OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        let backup = Backup::new(&source, &mut destination)?;
        ensure!(backup.step(0)? == StepResult::More, LOCKED);
        look_again()?;
        ensure!(backup.step(-1)? == StepResult::Done, LOCKED);
        Ok(())
    };
    write().context("it is in use. Stop the program that has it open, and try again")
}

/// Takes the journals along with a file that is about to be moved.
pub fn move_journals(from: &RealPath, to: &RealPath) -> Result<()> {
    for ending in JOURNALS.iter().map(|(ending, _)| *ending).chain([INDEX]) {
        if owner_of_journal(&beside(from, ending)).is_some() && Stamp::of(&beside(from, ending))?.is_some() {
            fs::rename(beside(from, ending).to_os(), beside(to, ending).to_os())?;
        }
    }
    Ok(())
}

/// Clears the journals at `real` away, before its file is replaced or removed, or a database is put there.
pub fn clear_journals(real: &RealPath) -> Result<()> {
    let has_database = is_database(real);
    let is_open = |file: &RealPath| platform::is_open_elsewhere(&file.to_os()) == Answer::Yes;
    if (has_database && is_open(real)) || JOURNALS.iter().any(|(ending, _)| is_open(&beside(real, ending))) {
        bail!("it is a database that is in use. Stop the program that has it open, and try again");
    }
    // After this, the file is whole by itself, should the restore be cut short.
    let is_folded = has_database && (journal_stamp(real).is_none() || fold_journal(&real.to_os()).is_ok());
    for (ending, _) in JOURNALS {
        let journal = beside(real, ending);
        match Stamp::of(&journal)? {
            Some(stamp) if stamp.size == 0 || is_folded => fs::remove_file(journal.to_os())?,
            // No version has what is in it.
            Some(stamp) => fs::rename(journal.to_os(), beside(&journal, &format!(".stale-{}", stamp.inode)).to_os())?,
            None => {}
        }
    }
    Ok(crate::host::copy::remove(&beside(real, INDEX).to_os())?)
}
