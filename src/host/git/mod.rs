//! Questions to git. Every answer may be "cannot say": git may be missing, too old, stuck or unhappy with the repository.
//!
//! The layout, the index and the config files are read directly, which is far quicker than starting git. All else is
//! asked of [`program`].

mod config;
mod filters;
mod hooks;
mod index;
mod layout;
mod object;
mod program;
#[cfg(test)]
mod tests;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use super::Host;
use crate::model::answer::{Answer, CannotSay};

use crate::model::path::{RealPath, WrittenPath};
use crate::model::text::Text;
pub use config::settings_in;
use index::Index;
pub use index::Indexed;
pub use object::{ObjectId, Objects};
pub use program::OLDEST_VERSION;
use program::{Allowance, Reply};

/// A host that judges many calls forgets git's replies once it has this many.
const REPLIES_REMEMBERED: usize = 1000;

type Changes = Result<Rc<[Change]>, CannotSay>;

/// What is known already. A walk asks the same of each file, and a script of each command.
#[derive(Default)]
pub(super) struct Memory {
    /// By a folder that has a `.git`: whether that is a repository.
    work_trees: RefCell<BTreeMap<RealPath, bool>>,
    /// By the root of the work tree.
    behind_filters: RefCell<BTreeMap<RealPath, filters::Names>>,
    indexes: RefCell<BTreeMap<RealPath, Option<Rc<Index>>>>,
    changes: RefCell<BTreeMap<RealPath, Changes>>,
    /// By the path of the file.
    configs: RefCell<BTreeMap<WrittenPath, Rc<config::File>>>,
    /// By folder and arguments.
    replies: RefCell<BTreeMap<(WrittenPath, Vec<String>), Reply>>,
    allowance: Allowance,
}

impl Memory {
    pub fn forget(&self) {
        self.work_trees.take();
        self.behind_filters.take();
        self.indexes.take();
        self.changes.take();
        self.configs.take();
        self.replies.take();
        self.allowance.renew();
    }

    pub fn next_call(&self) {
        if self.replies.borrow().len() > REPLIES_REMEMBERED || self.allowance.is_spent() {
            self.forget();
        }
        self.allowance.renew();
    }
}

/// A work tree.
pub struct Repository<'h> {
    host: &'h Host,
    pub root: RealPath,
}

/// One line of `git status`, for a tracked file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub path: RealPath,
    /// The index has content that no commit has.
    pub staged: bool,
    /// The file has content that the index does not have.
    pub unstaged: bool,
}

/// What git knows of files.
impl Repository<'_> {
    /// Whether the index has anything at or below a path. This seldom starts git.
    pub fn tracks(&self, real: &RealPath) -> Answer {
        let Some(relative) = real.within(&self.root) else { return Answer::No };
        if let Some(index) = self.index().filter(|index| !index.is_sparse()) {
            return index.has(relative).into();
        }
        let pathspec = if relative.is_empty() { "." } else { relative };
        let listed = self.ask(&self.root, &["--literal-pathspecs", "ls-files", "--", pathspec]);
        listed.map(|names| !names.is_empty()).into()
    }

    fn index(&self) -> Option<Rc<Index>> {
        let mut indexes = self.host.git.indexes.borrow_mut();
        indexes.entry(self.root.clone()).or_insert_with(|| Index::read(self).map(Rc::new)).clone()
    }

    /// Whether the index spells out anything at or below a path. This never starts git.
    pub fn has_in_index(&self, real: &RealPath) -> bool {
        real.within(&self.root).is_some_and(|relative| self.index().is_some_and(|index| index.has(relative)))
    }

    /// Every file in the index. This starts git only if the index is sparse or cannot be read.
    pub fn indexed_files(&self) -> Result<Vec<RealPath>, CannotSay> {
        match self.index().filter(|index| !index.is_sparse()) {
            Some(index) => Ok(index.files().map(|(name, _)| self.root.child(&name)).collect()),
            None => Ok(self
                .ask(&self.root, &["ls-files", "-z"])?
                .split_terminator('\0')
                .map(|name| self.root.child(name))
                .collect()),
        }
    }

    /// Those that have git's `skip-worktree` bit.
    pub fn skipped_files(&self) -> Vec<RealPath> {
        self.index().map(|index| index.skipped().map(|name| self.root.child(&name)).collect()).unwrap_or_default()
    }

    /// The content of the index in `file`, with that bit set as `is_to_skip` says, given a file and its present bit.
    /// `None` if no bit changes.
    pub fn index_skipping(&self, file: &RealPath, is_to_skip: impl Fn(&RealPath, bool) -> bool) -> Option<Vec<u8>> {
        Index::read_from(self, file)?.skipping(|name, is_skipped| is_to_skip(&self.root.child(name), is_skipped))
    }

    /// The files in the index whose content has an id that starts so. This never starts git.
    pub fn files_with_id(&self, start: &str) -> Vec<RealPath> {
        let (Ok(prefix), Some(index)) = (
            gix_hash::Prefix::from_hex(start),
            start.bytes().all(|it| it.is_ascii_hexdigit()).then(|| self.index()).flatten(),
        ) else {
            return Vec::new();
        };
        index
            .files()
            .filter(|(_, id)| id.as_bytes().len() * 2 >= start.len() && prefix.cmp_oid(id).is_eq())
            .map(|(name, _)| self.root.child(&name))
            .collect()
    }

    /// The index's entry for a file that has no conflict. This never starts git.
    pub fn indexed(&self, real: &RealPath) -> Option<Indexed> {
        self.index()?.entry(real.within(&self.root)?)
    }

    /// Whether the index has a small file's present content. This does not start git.
    pub fn matches_index(&self, real: &RealPath) -> Answer {
        let Some(relative) = real.within(&self.root) else { return Answer::No };
        match (self.index(), self.host.read(real)) {
            (Some(index), Some(content)) => index.has_content(relative, &content).into(),
            _ => Answer::CannotSay,
        }
    }

    /// Whether a small file has the content of this id.
    pub fn file_has(&self, real: &RealPath, id: ObjectId) -> bool {
        self.host.read(real).is_some_and(|content| id.names(&crate::model::text::to_bytes(&content)))
    }

    /// For each file in the index, whether it is exactly as committed.
    pub fn tracked(&self) -> Result<BTreeMap<RealPath, bool>, CannotSay> {
        let listing = self.ask(&self.root, &["ls-files", "-v", "-z"])?;
        // Under any other tag, git has been told not to look at the file.
        let entries = listing.split('\0').filter_map(|line| line.split_once(' '));
        let mut files = BTreeMap::from_iter(entries.map(|(tag, name)| (self.root.child(name), tag == "H")));
        files.extend(self.changes()?.iter().map(|change| (change.path.clone(), false)));
        // A filter may drop something, so the history is no copy of these.
        files.extend(self.unchanged_behind_filters().iter().map(|name| (self.root.child(name), false)));
        Ok(files)
    }

    /// Whether a file is in the index, and among the NUL-separated names that git prints for `args`.
    pub fn lists(&self, args: &[String], real: &RealPath) -> Answer {
        let Some(relative) = real.within(&self.root) else { return Answer::No };
        if self.tracks(real) == Answer::No {
            return Answer::No;
        }
        let args = Vec::from_iter(args.iter().map(String::as_str));
        if let ["diff", options @ ..] = &args[..]
            && options.iter().all(|option| option.starts_with('-') && *option != "--cached")
            && self.matches_index(real).is_yes()
        {
            return Answer::No;
        }
        let names = self.ask(&self.root, &args);
        names.map(|names| names.split('\0').any(|name| name.trim_start_matches('\n') == relative)).into()
    }

    /// The tracked files whose content is in no commit. A deleted file is no such change.
    pub fn changes(&self) -> Changes {
        let mut known = self.host.git.changes.borrow_mut();
        known.entry(self.root.clone()).or_insert_with(|| self.read_changes()).clone()
    }

    fn read_changes(&self) -> Changes {
        let status = ["status", "--porcelain", "-z", "--no-renames", "--untracked-files=no", "--ignore-submodules=all"];
        let lines = self.ask(&self.root, &status)?;
        let has_content = |code: u8| !matches!(code, b' ' | b'D');
        let changes = lines.split('\0').filter_map(|line| {
            let (code, name) = (line.as_bytes().get(..2)?, line.get(3..)?);
            Some(Change { path: self.root.child(name), staged: has_content(code[0]), unstaged: has_content(code[1]) })
        });
        Ok(changes.filter(|change| change.staged || change.unstaged).collect())
    }

    /// Whether a file is exactly as last committed.
    pub fn is_committed(&self, real: &RealPath) -> Answer {
        match self.tracks(real) {
            Answer::Yes => self.changes().map(|changes| changes.iter().all(|change| change.path != *real)).into(),
            other => other,
        }
    }

    /// The output of a git command that only reads, run in `folder`.
    pub fn ask(&self, folder: &WrittenPath, args: &[&str]) -> Result<Rc<Text>, CannotSay> {
        match self.reply(folder, args) {
            Reply::Output(text) => Ok(text),
            Reply::No | Reply::CannotSay => Err(CannotSay),
        }
    }

    /// The bytes that a git command prints which only reads. Unlike a question, it is run anew each time, and does not
    /// count against the call's allowance.
    pub fn output(&self, args: &[&str], input: &[u8]) -> Result<Vec<u8>, CannotSay> {
        program::output(self, args, input)
    }

    /// Runs a git command that changes the repository. The error is what git said.
    pub fn change(&self, args: &[&str], input: &[u8]) -> Result<(), Text> {
        program::change(self, args, input)
    }

    /// Whether a ref, such as `refs/stash`, exists.
    pub fn has_ref(&self, name: &str) -> Answer {
        match self.reply(&self.root, &["show-ref", "--quiet", "--verify", "--", name]) {
            Reply::Output(_) => Answer::Yes,
            Reply::No => Answer::No,
            Reply::CannotSay => Answer::CannotSay,
        }
    }

    fn reply(&self, folder: &WrittenPath, args: &[&str]) -> Reply {
        let question = (folder.clone(), args.iter().map(|arg| (*arg).to_owned()).collect());
        if let Some(known) = self.host.git.replies.borrow().get(&question) {
            return known.clone();
        }
        let reply = program::run(self, folder, args);
        self.host.git.replies.borrow_mut().insert(question, reply.clone());
        reply
    }
}
