//! What can happen in a history, and how a seed chooses it.

use fastrand::Rng;

use super::model::{Content, Model, Tree};

pub const SESSIONS: [&str; 3] = ["red", "green", "blue"];
pub const DATABASE: &str = "app.db";
/// `out` is ignored, and git's filter takes lines out of the notebook. `lib` is a folder at other times.
pub const FILES: [&str; 9] =
    ["a.txt", "notes.nb", "src/b.txt", "src/deep/c.txt", "out/d.txt", "e.txt", "src/f.txt", "lib/b.txt", "lib"];
const LARGE_FILES: [&str; 3] = ["big.bin", "out/big.bin", "src/big.bin"];
const FOLDERS: [&str; 4] = ["src", "out", "lib", "kept"];
pub const BUDGET: u64 = 4 << 20;
/// Two of the first can be saved at once, and the last is too large by itself.
const LARGE_SIZES: [usize; 4] = [1_100_000, 1_100_000, 1_400_000, 3_200_000];
const JUMPS_IN_MINUTES: [i64; 5] = [-30 * 24 * 60, -60, 11, 120, 30 * 24 * 60];

/// What a history has besides small files. Each costs time, so only a share of them has it.
#[derive(Clone, Copy, Debug)]
pub struct Setting {
    pub has_git: bool,
    pub has_large_files: bool,
    pub database: Option<Journal>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Journal {
    WriteAhead,
    Rollback,
}

/// A change to the project. What it writes has never been written before. If it is not possible, nothing happens.
#[derive(Clone, Debug)]
pub enum Work {
    Write(String),
    Append(String),
    /// With a number that picks the line.
    ChangeLine(String, usize),
    DeleteLine(String, usize),
    WriteLarge(String, usize),
    Remove(String),
    Move(String, String),
    FlipMode(String),
    Link(String),
    Database(Sql),
    Git(Git),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sql {
    Commit,
    /// The same, and the database stays open.
    Serve,
    /// A transaction writes to the disk, and is never committed.
    LeaveUnfinished,
    /// The server goes, and leaves its write-ahead log behind.
    Crash,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Git {
    Commit,
    AmendAndPrune,
    Discard,
    RemoveRepository,
}

/// What befalls drystone, and at which of its steps.
#[derive(Clone, Debug)]
pub enum Trouble {
    None,
    Kill(usize),
    FullDisk(usize),
    /// The user, or their server, adds to a file.
    Meanwhile(usize, String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Course {
    /// It does its work and ends.
    Whole,
    /// It does its work now, and ends at a later action, if at all.
    WorksFirst,
    /// It does its work when it ends.
    WorksLast,
    NeverEnds,
}

#[derive(Clone, Copy, Debug)]
pub enum Restore {
    /// With the call's number.
    Undo(usize),
    Rewind(&'static str),
    RewindAll(&'static str),
}

#[derive(Clone, Debug)]
pub struct NewCall {
    pub session: &'static str,
    pub work: Vec<Work>,
    /// Its text says what it does. Otherwise it is a program that drystone cannot see into.
    pub is_plain: bool,
    pub course: Course,
    pub before: Trouble,
    pub after: Trouble,
}

#[derive(Clone, Debug)]
pub enum Action {
    User(Work),
    Call(NewCall),
    End(usize),
    JumpMinutes(i64),
    /// The user lists the history.
    Look(Trouble),
    Restore {
        what: Restore,
        trouble: Trouble,
        is_regretted: bool,
    },
}

pub struct Chooser {
    pub dice: Rng,
    pub setting: Setting,
}

impl Chooser {
    pub fn new(seed: u64) -> Chooser {
        let mut dice = Rng::with_seed(seed);
        let setting = Setting {
            has_git: dice.u8(..100) < 7,
            has_large_files: dice.u8(..100) < 10,
            database: [Journal::WriteAhead, Journal::Rollback].get(dice.usize(..10)).copied(),
        };
        Chooser { dice, setting }
    }

    pub fn percent(&mut self, share: u8) -> bool {
        self.dice.u8(..100) < share
    }

    fn among<T: Clone>(&mut self, all: &[T]) -> T {
        all[self.dice.usize(..all.len())].clone()
    }

    /// What the project has before any call.
    pub fn beginning(&mut self) -> Vec<Work> {
        let mut work = Vec::from_iter(FILES[..5].iter().map(|path| Work::Write(path.to_string())));
        work.extend(self.setting.has_git.then_some(Work::Git(Git::Commit)));
        work.extend(self.setting.has_large_files.then(|| self.large_file()));
        work.extend(self.setting.database.map(|_| Work::Database(self.among(&[Sql::Commit, Sql::Serve]))));
        work
    }

    /// Half of the histories with large files begin with a session that makes and deletes more than the store can keep.
    pub fn opening(&mut self) -> Vec<Action> {
        let rounds = if self.setting.has_large_files && self.percent(50) { 3 } else { 0 };
        let mut work = Vec::new();
        for _ in 0..rounds {
            let path = self.among(&LARGE_FILES).to_owned();
            work.extend([Work::WriteLarge(path.clone(), LARGE_SIZES[0]), Work::Remove(path)]);
        }
        let call = |work| NewCall {
            session: SESSIONS[0],
            work: vec![work],
            is_plain: self.percent(50),
            course: Course::Whole,
            before: Trouble::None,
            after: Trouble::None,
        };
        work.into_iter().map(call).map(Action::Call).collect()
    }

    pub fn action(&mut self, model: &Model) -> Action {
        let running = model.running();
        match self.dice.u8(..100) {
            ..30 if !running.is_empty() && self.percent(70) => Action::End(self.among(&running)),
            ..55 => Action::Call(self.call(&model.tree)),
            55..78 => Action::User(self.work(&model.tree)),
            78..86 => Action::JumpMinutes(self.among(&JUMPS_IN_MINUTES)),
            86..89 => Action::Look(self.cut(25)),
            _ => self.restore(model),
        }
    }

    pub fn restore(&mut self, model: &Model) -> Action {
        if model.calls.is_empty() {
            return Action::Call(self.call(&model.tree));
        }
        let number = self.dice.usize(..model.calls.len());
        let session = model.calls[number].session;
        let what = match self.dice.u8(..10) {
            ..3 => Restore::Undo(number),
            3..8 => Restore::Rewind(session),
            _ => Restore::RewindAll(session),
        };
        let changed = model.deeds.iter().rev().find(|deed| deed.call.is_some_and(|it| it == number));
        let trouble = match (self.dice.u8(..100), changed) {
            (..30, _) => self.cut(40),
            (30..45, Some(deed)) => Trouble::Meanwhile(self.dice.usize(1..25), deed.path.clone()),
            _ => Trouble::None,
        };
        Action::Restore { what, trouble, is_regretted: self.percent(40) }
    }

    fn call(&mut self, tree: &Tree) -> NewCall {
        use Course::*;
        let is_plain = self.percent(50);
        let count = if is_plain { 1 } else { self.dice.usize(1..=3) };
        let [mut before, after] = [(); 2].map(|()| if self.percent(9) { self.cut(30) } else { Trouble::None });
        if tree.contains_key(DATABASE) && self.percent(20) {
            before = Trouble::Meanwhile(self.dice.usize(1..12), DATABASE.to_owned());
        }
        NewCall {
            session: SESSIONS[self.among(&[0, 0, 0, 1, 1, 2])],
            work: (0..count).map(|_| self.work(tree)).collect(),
            is_plain,
            course: if self.percent(72) {
                Whole
            } else {
                self.among(&[WorksFirst, WorksFirst, WorksLast, WorksLast, NeverEnds])
            },
            before,
            after,
        }
    }

    /// Early steps are the likelier, since many saves have only a few.
    fn cut(&mut self, steps: usize) -> Trouble {
        let most = self.among(&[4, steps, steps, steps]);
        let step = self.dice.usize(1..=most);
        if self.dice.bool() { Trouble::Kill(step) } else { Trouble::FullDisk(step) }
    }

    fn large_file(&mut self) -> Work {
        Work::WriteLarge(self.among(&LARGE_FILES).to_owned(), self.among(&LARGE_SIZES))
    }

    fn work(&mut self, tree: &Tree) -> Work {
        let Setting { has_git, has_large_files, database } = self.setting;
        if has_git && self.percent(25) {
            use Git::*;
            return Work::Git(self.among(&[
                Commit,
                Commit,
                AmendAndPrune,
                AmendAndPrune,
                Discard,
                Discard,
                RemoveRepository,
            ]));
        } else if database.is_some() && self.percent(40) {
            use Sql::*;
            let sql = Work::Database(self.among(&[Commit, Commit, Serve, Serve, LeaveUnfinished, Crash]));
            return if self.percent(25) { Work::Remove(DATABASE.to_owned()) } else { sql };
        } else if has_large_files && self.percent(55) {
            let large = Vec::from_iter(tree.iter().filter(|(_, file)| file.is_large()).map(|(path, _)| path.clone()));
            return match self.dice.u8(..10) {
                ..2 if !large.is_empty() => Work::Remove(self.among(&large)),
                2..4 if !large.is_empty() => Work::Move(self.among(&large), self.among(&LARGE_FILES).to_owned()),
                4 if !large.is_empty() => Work::Append(self.among(&large)),
                _ => self.large_file(),
            };
        }
        let small = tree.iter().filter(|(_, file)| matches!(file.content, Content::Lines(_) | Content::Link(_)));
        let small = Vec::from_iter(small.map(|(path, _)| path.clone()));
        let any = self.among(&FILES).to_owned();
        // Most work goes to the first files, so that several hands meet in one.
        let most = self.among(&[2, usize::MAX]).min(small.len());
        let there = if small.is_empty() { any.clone() } else { self.among(&small[..most]) };
        match self.dice.u8(..100) {
            ..14 => Work::Write(any),
            14..32 => Work::Append(there),
            32..56 => Work::ChangeLine(there, self.dice.usize(..100)),
            56..63 => Work::DeleteLine(there, self.dice.usize(..100)),
            63..74 => Work::Remove(there),
            74..79 => Work::Remove(self.among(&FOLDERS).to_owned()),
            79..86 => Work::Move(there, any),
            86..94 => Work::Move(self.among(&FOLDERS[..3]).to_owned(), self.among(&FOLDERS[1..]).to_owned()),
            94..98 => Work::FlipMode(there),
            _ => Work::Link(any),
        }
    }
}

impl Work {
    /// The paths that it changes, each with all that is below it.
    pub fn paths(&self) -> Vec<&str> {
        match self {
            Work::Write(path)
            | Work::Append(path)
            | Work::ChangeLine(path, _)
            | Work::DeleteLine(path, _)
            | Work::WriteLarge(path, _)
            | Work::Remove(path)
            | Work::FlipMode(path)
            | Work::Link(path) => vec![path],
            Work::Move(from, to) => vec![from, to],
            Work::Database(_) => vec![DATABASE],
            Work::Git(_) => Vec::new(),
        }
    }
}
