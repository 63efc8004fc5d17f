//! A scratch home with one project, the programs that work in it, and its clock.

use std::cell::{Cell, RefCell};
use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::rc::Rc;

use rusqlite::Connection;
use rusqlite::config::DbConfig;

use super::actions::{BUDGET, DATABASE, Git, Journal, Setting, Sql, Work};
use super::model::{Content, File, Tree};
use crate::host::clock;

const IN_MEMORY: &str = "/dev/shm";
const GIT_CONFIG: &str = "[user]\nname = Dev\nemail = dev@example.com\n[maintenance]\nauto = false\n\
    [filter \"strip\"]\nclean = sed /[05]$/d\n";
const JOURNALS: [&str; 2] = ["-wal", "-journal"];
/// Each row fills pages of its own, and each commit rewrites every row, so that a torn copy shows.
const ROW_BYTES: usize = 12_000;
const LONGEST_TEXT: usize = 100_000;

/// The bytes of a database and of each of its journals.
type DatabaseFiles = Vec<Option<Vec<u8>>>;

pub struct Disk {
    root: tempfile::TempDir,
    pub home: PathBuf,
    pub project: PathBuf,
    setting: Setting,
    /// The last number that has been written, as a line or a row.
    pub serial: Cell<u64>,
    server: RefCell<Option<Connection>>,
    /// The rows after each commit.
    pub commits: RefCell<Vec<Vec<u64>>>,
    /// The database as it was last read, and its rows.
    last_database: RefCell<(DatabaseFiles, Vec<u64>)>,
}

impl Disk {
    pub fn new(setting: Setting) -> Disk {
        let root = tempfile::tempdir_in(IN_MEMORY).or_else(|_| tempfile::tempdir()).unwrap();
        let home = root.path().canonicalize().unwrap().join("dev");
        let (serial, server, commits, last_database) = Default::default();
        let disk = Disk { root, project: home.join("project"), home, setting, serial, server, commits, last_database };
        clock::SETTINGS.take();
        write(&disk.project.join(".drystone.toml"), b"").unwrap();
        if setting.has_large_files {
            let policy = format!("[undo]\nbudget = \"{BUDGET} B\"\n");
            write(&disk.home.join(".config/drystone/policy.toml"), policy.as_bytes()).unwrap();
        }
        if setting.has_git {
            write(&disk.home.join(".gitconfig"), GIT_CONFIG.as_bytes()).unwrap();
            write(&disk.project.join(".gitignore"), b"/out\n*.bin\napp.db*\n").unwrap();
            write(&disk.project.join(".gitattributes"), b"*.nb filter=strip\n").unwrap();
            disk.git(&["init", "--template="]).unwrap();
        }
        disk
    }

    /// Sets the clock on or back. No file that has been changed so far has the same real time as a later one.
    pub fn move_clock(&self, seconds: i64) {
        let probe = fs::File::create(self.root.path().join("probe")).unwrap();
        let touch = || {
            let found = (&probe).write_all(b".").and_then(|()| probe.metadata()).unwrap();
            (found.ctime(), found.ctime_nsec() as u32)
        };
        let first = touch();
        let from = std::iter::repeat_with(touch).find(|time| *time > first).unwrap();
        clock::SETTINGS.with_borrow_mut(|all| all.push((from, all.last().map_or(0, |last| last.1) + seconds)));
    }

    fn next_number(&self) -> u64 {
        self.serial.update(|number| number + 1);
        self.serial.get()
    }

    /// All lines have one length, so that a file's size need not show a change.
    fn next_line(&self) -> String {
        line(self.next_number())
    }

    pub fn work(&self, work: &Work) {
        // As for a real program, there may be no such file, or a folder in the way.
        let _ = self.try_work(work);
    }

    fn try_work(&self, work: &Work) -> io::Result<()> {
        let at = |path: &str| self.project.join(path);
        let follows_link = !matches!(work, Work::Remove(_) | Work::Move(..));
        if follows_link && work.paths().iter().any(|path| at(path).is_symlink()) {
            return Ok(());
        }
        match work {
            Work::Write(path) => write(&at(path), String::from_iter([(); 6].map(|()| self.next_line())).as_bytes()),
            Work::Append(path) if path == DATABASE => self.try_work(&Work::Database(Sql::Commit)),
            Work::Append(path) => {
                fs::File::options().append(true).create(true).open(at(path))?.write_all(self.next_line().as_bytes())
            }
            Work::ChangeLine(path, number) | Work::DeleteLine(path, number) => {
                let mut lines = Vec::from_iter(fs::read_to_string(at(path))?.split_inclusive('\n').map(String::from));
                let index = number.checked_rem(lines.len()).ok_or(io::ErrorKind::InvalidData)?;
                lines[index] = if matches!(work, Work::ChangeLine(..)) { self.next_line() } else { String::new() };
                fs::write(at(path), lines.concat())
            }
            Work::WriteLarge(path, size) => {
                let mut bytes = vec![0; *size];
                blake3::Hasher::new().update(self.next_line().as_bytes()).finalize_xof().fill(&mut bytes);
                write(&at(path), &bytes)
            }
            Work::Remove(path) if path == DATABASE => {
                self.server.take();
                fs::remove_file(at(path))
            }
            Work::Remove(path) => fs::remove_file(at(path)).or_else(|_| fs::remove_dir_all(at(path))),
            Work::Move(from, to) => fs::rename(at(from), at(to)),
            Work::FlipMode(path) if at(path).is_file() => {
                fs::set_permissions(at(path), fs::Permissions::from_mode(fs::metadata(at(path))?.mode() ^ 0o100))
            }
            Work::FlipMode(_) => Ok(()),
            Work::Link(path) => symlink(format!("nowhere-{}", self.next_number()), at(path)),
            Work::Database(sql) => {
                self.sql(*sql).unwrap();
                Ok(())
            }
            Work::Git(_) if !at(".git/HEAD").exists() => Ok(()),
            Work::Git(Git::Commit) => self.commit(&[]),
            Work::Git(Git::AmendAndPrune) => {
                self.commit(&["--amend"])?;
                self.git(&["reflog", "expire", "--expire=now", "--all"])?;
                self.git(&["prune"]).map(drop)
            }
            Work::Git(Git::Discard) => self.git(&["checkout", "--", "."]).map(drop),
            Work::Git(Git::RemoveRepository) => fs::remove_dir_all(at(".git")),
        }
    }

    fn commit(&self, options: &[&str]) -> io::Result<()> {
        self.git(&["add", "-A"])?;
        self.git(&[&["commit", "--allow-empty", "-m", &self.next_line()], options].concat()).map(drop)
    }

    /// It never looks for a repository above the project.
    pub fn git(&self, args: &[&str]) -> io::Result<String> {
        let mut git = Command::new("git");
        git.env_clear().env("HOME", &self.home).env("PATH", std::env::var_os("PATH").unwrap());
        git.env("GIT_CEILING_DIRECTORIES", &self.home);
        let done = git.args(args).current_dir(&self.project).output().unwrap();
        let said = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
        if done.status.success() { Ok(said(&done.stdout)) } else { Err(io::Error::other(said(&done.stderr))) }
    }

    fn sql(&self, sql: Sql) -> rusqlite::Result<()> {
        self.roll_back();
        let was_serving = self.server.borrow().is_some();
        let connection = self.server.take().map_or_else(|| Connection::open(self.project.join(DATABASE)), Ok)?;
        let mode = if self.setting.database == Some(Journal::WriteAhead) { "WAL" } else { "DELETE" };
        let rewrite = |number| format!("UPDATE rows SET filling = printf('%0{ROW_BYTES}d', {number})");
        let number = self.next_number();
        connection.execute_batch(&format!(
            "PRAGMA journal_mode = {mode}; PRAGMA synchronous = OFF; BEGIN;
            CREATE TABLE IF NOT EXISTS rows (number INTEGER PRIMARY KEY, filling TEXT);
            INSERT INTO rows VALUES ({number}, ''); {}; COMMIT",
            rewrite(number)
        ))?;
        self.commits.borrow_mut().push(rows(&connection)?);
        if sql == Sql::LeaveUnfinished {
            connection.execute_batch(&format!("BEGIN; INSERT INTO rows VALUES (0, ''); {}", rewrite(0)))?;
            connection.cache_flush()?;
        }
        match sql {
            Sql::Crash => _ = connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?,
            Sql::Commit if !was_serving => {}
            _ => _ = self.server.replace(Some(connection)),
        }
        Ok(())
    }

    /// Ends the server's transaction, and returns whether it had one.
    pub fn roll_back(&self) -> bool {
        let server = self.server.borrow();
        server.as_ref().filter(|it| !it.is_autocommit()).map(|it| it.execute_batch("ROLLBACK").unwrap()).is_some()
    }

    /// What the server's own connection reads, if it is running.
    pub fn served_rows(&self) -> Option<Vec<u64>> {
        self.server.borrow().as_ref().map(|server| rows(server).unwrap())
    }

    /// Reads the project, but for its settings and its repository.
    pub fn tree(&self) -> Tree {
        let mut tree = Tree::new();
        for (path, found) in files_below(&self.project) {
            let name = path.strip_prefix(&self.project).unwrap().to_str().unwrap().to_owned();
            let content = if name == DATABASE {
                let read = |ending| fs::read(self.project.join(format!("{DATABASE}{ending}"))).ok();
                Content::Rows(self.rows_in([""].into_iter().chain(JOURNALS).map(read).collect()))
            } else if name.starts_with(DATABASE) || name.starts_with(".git") || name == ".drystone.toml" {
                continue;
            } else if found.is_symlink() {
                Content::Link(fs::read_link(&path).unwrap().to_str().unwrap().to_owned())
            } else {
                self.content(&name, fs::read(&path).unwrap())
            };
            tree.insert(name, File { content, mode: found.mode() & 0o777 });
        }
        tree
    }

    /// What a file at `path` with these bytes has.
    pub fn content(&self, path: &str, bytes: Vec<u8>) -> Content {
        if path == DATABASE {
            Content::Rows(self.rows_in(vec![Some(bytes), None, None]))
        } else if bytes.len() > LONGEST_TEXT {
            Content::Large(Rc::new(bytes))
        } else {
            Content::Lines(String::from_utf8(bytes).unwrap().split_inclusive('\n').map(String::from).collect())
        }
    }

    /// Opens a copy of a database and its journals, since a reader would tidy the real ones.
    fn rows_in(&self, files: DatabaseFiles) -> Vec<u64> {
        let mut last = self.last_database.borrow_mut();
        if last.0 != files {
            let folder = tempfile::tempdir_in(self.root.path()).unwrap();
            for (ending, bytes) in [""].into_iter().chain(JOURNALS).zip(&files) {
                bytes.iter().for_each(|bytes| fs::write(folder.path().join(format!("copy{ending}")), bytes).unwrap());
            }
            let copy = Connection::open(folder.path().join("copy")).unwrap();
            let verdict: String = copy.query_row("PRAGMA integrity_check", [], |row| row.get(0)).unwrap();
            assert_eq!(verdict, "ok", "a database is corrupt");
            *last = (files, rows(&copy).unwrap());
        }
        last.1.clone()
    }

    /// What drystone's state takes.
    pub fn stored_bytes(&self) -> u64 {
        files_below(&self.home.join(".local")).iter().map(|(_, found)| found.len()).sum()
    }
}

pub fn line(number: u64) -> String {
    format!("{number:03}\n")
}

fn rows(database: &Connection) -> rusqlite::Result<Vec<u64>> {
    let mut query = database.prepare("SELECT number, CAST(filling AS INTEGER) FROM rows ORDER BY number")?;
    let rows: Vec<(u64, u64)> = query.query_map([], |row| row.try_into())?.collect::<Result<_, _>>()?;
    assert!(rows.iter().all(|(_, filling)| *filling == rows[rows.len() - 1].0), "a database is torn: {rows:?}");
    Ok(rows.into_iter().map(|(number, _)| number).collect())
}

fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    fs::create_dir_all(path.parent().unwrap())?;
    fs::write(path, bytes)
}

fn files_below(folder: &Path) -> Vec<(PathBuf, fs::Metadata)> {
    let entries = fs::read_dir(folder).into_iter().flatten().map(Result::unwrap).filter(|it| it.file_name() != ".git");
    let below = |entry: fs::DirEntry| match entry.metadata().unwrap() {
        found if found.is_dir() => files_below(&entry.path()),
        found => vec![(entry.path(), found)],
    };
    entries.flat_map(below).collect()
}
