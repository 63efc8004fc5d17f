//! Telling a file that was overwritten from one that was edited or built anew. What is saved does not rest on this.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use anyhow::Result;
use rusqlite::Connection;

use super::blobs::{BlobId, Form};
use super::index::{Class, Index};
use super::past::Change;
use super::store::Store;
use super::version::{Author, Content, SessionTag, Version};
use crate::model::path::RealPath;

/// Larger files are compared by their chunks.
const COMPARED_BYTES: u64 = 4 << 20;
/// The rows of a larger database are counted only if it has freed a page, which rows that go here and there may not do.
const COUNTED_BYTES: u64 = 32 << 20;
/// How a compiler's output begins: ELF, Mach-O, a Windows program, an archive of objects, a Java class, WebAssembly.
const COMPILED: [&[u8]; 6] =
    [b"\x7fELF", b"\xcf\xfa\xed\xfe", b"MZ\x90\0", b"!<arch>\n", b"\xca\xfe\xba\xbe", b"\0asm"];
/// Where git ignores them, these hold what a build writes each time. `out` may hold results, so it is not among them.
const BUILD_FOLDERS: &[&str] = &[
    ".cache",
    ".next",
    ".nuxt",
    ".output",
    ".svelte-kit",
    "__pycache__",
    "_build",
    "_site",
    "build",
    "coverage",
    "dist",
    "htmlcov",
    "obj",
    "target",
];
/// Even there, people keep their settings and scripts in these.
const HAND_WRITTEN_ENDINGS: &[&str] = &[".cfg", ".conf", ".ini", ".mk", ".sh", ".toml", ".yaml", ".yml"];
const BUILD_ENDINGS: &[&str] = &[
    ".aux",
    ".coverage",
    ".css",
    ".d",
    ".eslintcache",
    ".jar",
    ".js",
    ".map",
    ".mod",
    ".o",
    ".obj",
    ".pdb",
    ".pid",
    ".pyc",
    ".toc",
    ".tsbuildinfo",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Overwrite {
    /// Less than half is left of work that no commit has.
    Replaced,
    /// A database has lost all the rows of a table, or most of its rows.
    Emptied,
    /// It has lost a quarter of its rows or more.
    Thinned,
}

pub struct OverwriteFinder {
    store: Rc<Store>,
    index: Index,
    session: Author,
    /// The rows of each table, for the databases that have been opened.
    rows: HashMap<BlobId, Rc<BTreeMap<String, u64>>>,
}

impl OverwriteFinder {
    pub fn new(store: Rc<Store>, session: &str) -> OverwriteFinder {
        let (index, session) = (Index::new(store.clone()), Author::Session(SessionTag::of(session)));
        OverwriteFinder { store, index, session, rows: HashMap::new() }
    }

    /// Of a change by the session. Where the contents cannot be compared, the sizes have to tell.
    pub fn of(&mut self, change: &Change) -> Option<Overwrite> {
        let (before, after) = change.before.as_ref().zip(change.after.as_ref())?;
        if before.is_folder() || matches!(before.content, Content::Link(_)) || before.has_content_of(after) {
            return None;
        }
        let has_shrunk = after.stamp.size * 2 < before.stamp.size;
        let overwrite = match (&before.content, &after.content) {
            (Content::Database(old), Content::Database(new)) => {
                self.lost_rows(*old, *new, before.stamp.size).unwrap_or(has_shrunk.then_some(Overwrite::Emptied))
            }
            (Content::Database(_), _) if has_shrunk => Some(Overwrite::Emptied),
            _ if [Author::Commit, self.session].contains(&before.author) => None,
            _ => self.is_replaced(before, after).unwrap_or(has_shrunk).then_some(Overwrite::Replaced),
        };
        overwrite.filter(|_| !is_build_output(&self.store, &self.index, &change.path, before, after))
    }

    /// `None` if there is no telling.
    fn is_replaced(&self, before: &Version, after: &Version) -> Option<bool> {
        if before.stamp.size.max(after.stamp.size) <= COMPARED_BYTES {
            return Some(is_mostly_gone(&self.store.read(before).ok()?, &self.store.read(after).ok()?));
        }
        let chunks = |version: &Version| match self.store.find(version.blob()?).ok()?? {
            (list, Form::List) => Some(HashSet::<i64>::from_iter(self.store.chunks_in(list).ok()?)),
            _ => None,
        };
        let (old, new) = chunks(before).zip(chunks(after))?;
        Some(old.intersection(&new).count() * 2 < old.len())
    }

    fn lost_rows(&mut self, old: BlobId, new: BlobId, bytes: u64) -> Result<Option<Overwrite>> {
        // SQLite's header has the number of pages at 28, and of the free ones among them at 36.
        let pages_in_use = |header: [u8; 40]| {
            let number = |at: usize| u32::from_be_bytes([header[at], header[at + 1], header[at + 2], header[at + 3]]);
            number(28).saturating_sub(number(36))
        };
        if bytes > COUNTED_BYTES && pages_in_use(start_of(&self.store, new)) >= pages_in_use(start_of(&self.store, old))
        {
            return Ok(None);
        }
        let (old, new) = (self.rows_in(old)?, self.rows_in(new)?);
        let (had, has): (u64, u64) = (old.values().sum(), new.values().sum());
        let is_now_empty = |(table, rows): (&String, &u64)| *rows > 0 && new.get(table).is_none_or(|rows| *rows == 0);
        // A migration that moves rows to another table loses none.
        if has * 2 < had || (has < had && old.iter().any(is_now_empty)) {
            return Ok(Some(Overwrite::Emptied));
        }
        Ok((has < had && has * 4 <= had * 3).then_some(Overwrite::Thinned))
    }

    fn rows_in(&mut self, id: BlobId) -> Result<Rc<BTreeMap<String, u64>>> {
        if let Some(rows) = self.rows.get(&id) {
            return Ok(rows.clone());
        }
        let folder = tempfile::tempdir_in(self.store.place.folder.to_os())?;
        let copy = folder.path().join("copy");
        self.store.write_file(id, &copy, &mut |_| {})?;
        let database = Connection::open(copy)?;
        let mut tables = database.prepare("SELECT name FROM sqlite_schema WHERE type = 'table' AND rootpage > 0")?;
        let mut rows = BTreeMap::new();
        for table in tables.query_map([], |row| row.get::<_, String>(0))? {
            let table = table?;
            let query = format!("SELECT count(*) FROM \"{}\"", table.replace('"', "\"\""));
            rows.insert(table, database.query_row(&query, [], |row| row.get(0))?);
        }
        Ok(self.rows.entry(id).or_insert(Rc::new(rows)).clone())
    }
}

/// Words are compared, so a formatter or a change of line ends replaces nothing.
pub fn is_mostly_gone(old: &[u8], new: &[u8]) -> bool {
    let is_gap = |byte: &u8| byte.is_ascii() && !byte.is_ascii_alphanumeric();
    let mut missing: HashMap<&[u8], usize> = HashMap::new();
    old.split(is_gap).for_each(|word| *missing.entry(word).or_default() += word.len());
    let all: usize = missing.values().sum();
    for word in new.split(is_gap) {
        missing.entry(word).and_modify(|bytes| *bytes = bytes.saturating_sub(word.len()));
    }
    missing.values().sum::<usize>() * 2 > all
}

/// Whether a build has written the file, and so will write it again.
pub fn is_build_output(store: &Store, index: &Index, path: &RealPath, before: &Version, after: &Version) -> bool {
    let is_compiled = |version: &Version| {
        version
            .blob()
            .map(|id| start_of(store, id))
            .is_some_and(|start| COMPILED.iter().any(|it| start.starts_with(it)))
    };
    let is_ignored = |path: &RealPath| index.entry(path).ok().flatten().is_some_and(|it| it.class == Class::Ignored);
    let is_build_folder = |folder: RealPath| BUILD_FOLDERS.contains(&folder.name()) && is_ignored(&folder);
    let is_hand_written = HAND_WRITTEN_ENDINGS.iter().any(|ending| path.name().ends_with(ending));
    (path.ancestors().skip(1).any(is_build_folder) && !is_hand_written)
        || (BUILD_ENDINGS.iter().any(|ending| path.name().ends_with(ending)) && is_ignored(path))
        || (is_compiled(before) && is_compiled(after))
}

/// The first bytes of a blob, and zeros for those that it does not have.
fn start_of(store: &Store, id: BlobId) -> [u8; 40] {
    let mut start = [0; 40];
    // It fails once there is no more room.
    let _ = store.write_blob(id, &mut &mut start[..]);
    start
}
