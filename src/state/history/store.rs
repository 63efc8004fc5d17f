//! The SQLite file that holds a project's history.
//!
//! Only the holder of the [`Lock`](super::place::Lock) writes. All that it does counts at once or not at all, whether it
//! is killed, the disk fills or the power fails.

use std::cell::Cell;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension, Params, Row, ToSql};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::faults;
use super::place::{Key, Place};
use crate::host::platform;
use crate::model::stored::Stored;

pub const FILE: &str = "store.sqlite";
/// How the names of scratch folders in a store start.
pub const SCRATCH: &str = "scratch-";
/// A reader waits so long for a writer, and a writer for a reader.
const BUSY_PATIENCE: Duration = Duration::from_secs(10);

/// Each `BLOB` but a hash and a piece's data is a [`Packed`] value. Rows are ordered by `number`, and never by a time.
const TABLES: &str = "
    CREATE TABLE facts (name TEXT PRIMARY KEY, value BLOB NOT NULL);
    CREATE TABLE folders (path TEXT PRIMARY KEY, is_in_git INTEGER NOT NULL, listing BLOB NOT NULL);
    CREATE TABLE events (number INTEGER PRIMARY KEY AUTOINCREMENT, event BLOB NOT NULL);
    CREATE TABLE changes (number INTEGER PRIMARY KEY AUTOINCREMENT, path TEXT NOT NULL, change BLOB NOT NULL);
    CREATE TABLE notices (number INTEGER PRIMARY KEY, time INTEGER NOT NULL, text TEXT NOT NULL, is_told INTEGER NOT NULL);
    CREATE TABLE untold_gaps (path TEXT PRIMARY KEY);
    CREATE TABLE users_blobs (hash BLOB PRIMARY KEY) WITHOUT ROWID;
    CREATE TABLE pieces (number INTEGER PRIMARY KEY, hash BLOB NOT NULL UNIQUE, form INTEGER NOT NULL, bytes INTEGER NOT NULL);
    CREATE TABLE piece_data (number INTEGER PRIMARY KEY, data BLOB NOT NULL);";

pub struct Store {
    pub place: Place,
    connection: Connection,
    /// Bytes of content that this process has added, and how many of them are committed.
    pub(super) added: Cell<u64>,
    pub(super) committed: Cell<u64>,
}

/// The single values that a store keeps.
#[derive(Clone, Copy, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Fact {
    /// Bytes that have been added since the store was last tidied.
    Added,
    /// How much of the inbox has been taken in.
    Inbox,
    /// What the user has been told is left out.
    LeftOut,
    /// What has been taken in from the stores of earlier releases.
    Migrated,
    Repositories,
    /// The restore that is under way.
    Restore,
    Running,
    Trees,
    /// How many entries git does not track.
    Untracked,
}

/// A value in a column, in postcard's encoding.
pub struct Packed<T>(pub T);

impl Store {
    /// Makes the file if need be, and begins a transaction.
    pub fn open_to_write(place: &Place) -> Result<Store> {
        let file = place.file(FILE);
        if !file.exists() {
            place.update_about(|_| {})?;
            // SQLite gives its journal the mode of this file.
            platform::private_file().append(true).create(true).open(&file).with_context(|| place.cannot("create"))?;
        }
        let store = Store::open(place, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        store.batch("PRAGMA journal_mode = TRUNCATE; PRAGMA synchronous = NORMAL; PRAGMA cache_size = -16000")?;
        if store.version()? == 0 {
            let version = Stored::History.version();
            store.batch("PRAGMA page_size = 8192; PRAGMA auto_vacuum = FULL")?;
            store.batch(&format!("BEGIN; {TABLES} PRAGMA user_version = {version}; COMMIT"))?;
        }
        store.batch("BEGIN")?;
        Ok(store)
    }

    /// For a process that has no lock, and may not be let to write. `None` if nothing has been saved yet.
    pub fn open_to_read(place: &Place) -> Result<Option<Store>> {
        if !place.has_store() {
            return Ok(None);
        }
        // SQLite only reads where it may not write, and otherwise it can take back what a killed process has left.
        let store = Store::open(place, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        Ok((store.version()? != 0).then_some(store))
    }

    fn open(place: &Place, access: OpenFlags) -> Result<Store> {
        let connection = Connection::open_with_flags(place.file(FILE), access | OpenFlags::SQLITE_OPEN_NO_MUTEX)
            .with_context(|| place.cannot("open"))?;
        connection.busy_timeout(BUSY_PATIENCE)?;
        connection.set_prepared_statement_cache_capacity(32);
        Ok(Store { place: place.clone(), connection, added: Cell::new(0), committed: Cell::new(0) })
    }

    /// Zero for a new file.
    fn version(&self) -> Result<u8> {
        let version = self.one("PRAGMA user_version", [], |row| row.get(0))?.unwrap_or(0);
        let place = &self.place;
        ensure!(version <= Stored::History.version(), "{}: a later drystone wrote it", place.cannot("read"));
        Ok(version)
    }

    /// Makes all that has been written count, and begins the next transaction.
    pub fn commit(&self) -> Result<()> {
        faults::point()?;
        self.batch("COMMIT; BEGIN")?;
        self.committed.set(self.added.get());
        faults::point()
    }

    fn batch(&self, statements: &str) -> Result<()> {
        self.connection.execute_batch(statements).with_context(|| self.place.cannot("write"))
    }

    /// Runs a statement that changes something. If it adds a row, the result is that row's number.
    pub fn run(&self, statement: &str, values: impl Params) -> Result<i64> {
        faults::point()?;
        let run = || self.connection.prepare_cached(statement)?.execute(values);
        run().with_context(|| self.place.cannot("write"))?;
        Ok(self.connection.last_insert_rowid())
    }

    pub fn one<T>(&self, query: &str, values: impl Params, read: RowReader<T>) -> Result<Option<T>> {
        let ask = || self.connection.prepare_cached(query)?.query_row(values, read).optional();
        ask().with_context(|| self.place.cannot("read"))
    }

    pub fn all<T>(&self, query: &str, values: impl Params, read: RowReader<T>) -> Result<Vec<T>> {
        let ask = || self.connection.prepare_cached(query)?.query_map(values, read)?.collect::<Result<_, _>>();
        ask().with_context(|| self.place.cannot("read"))
    }

    pub fn fact<T: DeserializeOwned + Default>(&self, fact: Fact) -> Result<T> {
        let found = self.one("SELECT value FROM facts WHERE name = ?", [<&str>::from(fact)], |row| unpack(row, 0))?;
        Ok(found.unwrap_or_default())
    }

    /// A value that is there already causes no write.
    pub fn set_fact(&self, fact: Fact, value: &impl Serialize) -> Result<()> {
        let statement = "INSERT INTO facts VALUES (?1, ?2) ON CONFLICT DO UPDATE SET value = ?2 WHERE value != ?2";
        self.run(statement, (<&str>::from(fact), Packed(value))).map(drop)
    }
}

type RowReader<T> = fn(&Row<'_>) -> rusqlite::Result<T>;

pub fn unpack<T: DeserializeOwned>(row: &Row<'_>, column: usize) -> rusqlite::Result<T> {
    row.get(column).map(|Packed(value)| value)
}

/// Whether an error says that the file itself is spoilt, so that no later try will do better.
pub fn is_damage(error: &anyhow::Error) -> bool {
    match error.downcast_ref::<rusqlite::Error>() {
        Some(rusqlite::Error::FromSqlConversionFailure(..) | rusqlite::Error::InvalidColumnType(..)) => true,
        Some(error) => matches!(error.sqlite_error_code(), Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase)),
        None => error.is::<postcard::Error>(),
    }
}

impl<T: Serialize> ToSql for Packed<T> {
    fn to_sql(&self, column: Assign<'_>) -> rusqlite::Result<()> {
        let bytes = postcard::to_stdvec(&self.0);
        bytes.map_err(|cause| rusqlite::Error::ToSqlConversionFailure(cause.into()))?.to_sql(column)
    }
}

impl<T: DeserializeOwned> FromSql for Packed<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Packed<T>> {
        postcard::from_bytes(value.as_blob()?).map(Packed).map_err(FromSqlError::other)
    }
}

impl ToSql for Key {
    fn to_sql(&self, column: Assign<'_>) -> rusqlite::Result<()> {
        self.0.to_sql(column)
    }
}

impl FromSql for Key {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Key> {
        String::column_result(value).map(Key)
    }
}
