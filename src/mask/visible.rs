//! Which hidden lines a visible file has too, such as a licence's or an `#include`. Those are not masked.
//!
//! Files are read only until the line at hand is found, and last of all the committed versions of those that have changed.
//! A file into which a program has merely poured hidden text does not count, or `make > log; cat log` would show it.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::ops::Range;

use super::hidden::{HiddenLines, hashes_of};
use super::inventory::Inventory;
use crate::host::git::ObjectId;
use crate::host::{Host, Ignored, Stamp};
use crate::model::path::{Kind, RealPath, WrittenPath};
use crate::model::{limits, text};
use crate::policy::Policy;
use crate::secrets::line::{self, LineHash};
use crate::secrets::run;

/// The endings of files that hold what a program has printed.
const OUTPUT_ENDINGS: &[&str] =
    &["diff", "err", "html", "i", "ii", "json", "log", "out", "patch", "s", "tmp", "txt", "xml"];
/// Words of a call that are tried as the names of files.
const MOST_WORDS: usize = 100;

/// Lines and runs that two files written apart may have in common.
const MOST_IN_COMMON: usize = 40;

/// How far it is believed that a file's text was never hidden.
#[derive(Clone, Copy, PartialEq)]
enum Trust {
    /// It is as committed.
    Whole,
    /// Unless it has half of a hidden file.
    AllButCopies,
    /// It is new or changed, so a build may have written it. It vouches only for a few lines.
    CommonLines,
    /// It is a hidden file under another name.
    Nothing,
}

pub struct Visible<'a> {
    host: &'a Host,
    policy: &'a Policy<'a>,
    ignored: Ignored<'a>,
    /// The files that are yet to be read, the next one last, and then the folders.
    files: Vec<RealPath>,
    /// `None` until they are needed, if they were not at hand.
    folders: Option<VecDeque<RealPath>>,
    has_read_commit: bool,
    allowance: usize,
    /// By how many hashes each hidden file is known, for those that have been counted.
    sizes: BTreeMap<RealPath, usize>,
    lines: HashSet<LineHash>,
}

/// The files that the words of a call name, going by the disk alone.
pub fn files_named_in(host: &Host, cwd: &WrittenPath, words: &str) -> Vec<RealPath> {
    let words = [words].into_iter().chain(words.split(|c: char| c.is_whitespace() || "\"';|&<>()".contains(c)));
    let may_be_path = |word: &&str| (1..limits::PATH_BYTES).contains(&word.len()) && !word.starts_with('-');
    let paths = words
        .filter(may_be_path)
        .take(MOST_WORDS)
        .map(|word| WrittenPath::with_gaps(word).expand_home(&host.home).absolute(cwd));
    let real = paths.filter(|path| host.kind(path).is_some()).map(|path| host.real(&path));
    real.filter(|real| host.kind(real) == Some(Kind::File)).collect()
}

/// Whether a part of a text lies inside a path that exists. A hidden file may name a path, but names are not hidden.
pub fn is_in_real_path(host: &Host, text: &[u8], part: &Range<usize>) -> bool {
    let is_in_path = |byte: &&u8| !byte.is_ascii_whitespace() && !b"\"'`(),:;<=>[]".contains(byte);
    if !text[part.clone()].contains(&b'/') {
        return false;
    }
    let before = &text[part.start.saturating_sub(limits::PATH_BYTES)..part.start];
    // The project's own path may have spaces in it.
    let project = text::to_bytes(host.project.as_str());
    let mut starts = part.start.saturating_sub(project.len())..=part.start;
    let (start, known_end) = match starts.find(|start| text[*start..].starts_with(&project)) {
        Some(start) => (start, part.end.max(start + project.len())),
        None => (part.start - before.iter().rev().take_while(is_in_path).count(), part.end),
    };
    let end = known_end + text[known_end..].iter().take(limits::PATH_BYTES).take_while(is_in_path).count();
    let path = text::clean(&text[start..end]);
    host.kind(&WrittenPath::with_gaps(path.trim_end_matches('.')).absolute(&host.project)).is_some()
}

impl<'a> Visible<'a> {
    pub fn new(
        host: &'a Host,
        policy: &'a Policy<'a>,
        named: Vec<RealPath>,
        folders: Option<Vec<RealPath>>,
    ) -> Visible<'a> {
        let (ignored, allowance) = (Ignored::new(host), limits::MASKED_VISIBLE_BYTES);
        Visible {
            host,
            policy,
            ignored,
            files: named,
            folders: folders.map(VecDeque::from),
            has_read_commit: false,
            allowance,
            sizes: BTreeMap::new(),
            lines: HashSet::new(),
        }
    }

    pub fn has(&mut self, hash: LineHash, hidden: &HiddenLines) -> bool {
        while !self.lines.contains(&hash) {
            match self.next_file().filter(|_| self.allowance > 0) {
                Some(file) => self.read(&file, hidden),
                None if std::mem::replace(&mut self.has_read_commit, true) => return false,
                None => _ = self.read_commit(hidden),
            }
        }
        true
    }

    fn next_file(&mut self) -> Option<RealPath> {
        while self.files.is_empty() {
            let all = || Inventory::take(self.host, self.policy, &[]).folders.unwrap_or_default().into();
            let folder = self.folders.get_or_insert_with(all).pop_front()?;
            let names = self.host.entries(&folder).filter(|(_, kind)| *kind == Kind::File);
            self.files.extend(names.map(|(name, _)| folder.child(&name)));
        }
        self.files.pop()
    }

    fn read(&mut self, file: &RealPath, hidden: &HiddenLines) {
        if self.policy.hides(file) {
            return;
        }
        let git = self.host.repository(file);
        let is_tracked = git.as_ref().is_some_and(|git| git.has_in_index(file));
        let Some(content) = (is_tracked || self.is_source(file)).then(|| self.host.read(file)).flatten() else {
            return;
        };
        let policy = self.policy;
        let trust = |shared_with: &RealPath| match &git {
            // It is a hard link.
            _ if Stamp::of(file).ok() == Stamp::of(shared_with).ok() => Trust::Nothing,
            Some(git) if is_tracked && git.is_committed(file).is_yes() => Trust::Whole,
            Some(_) if !policy.is_dependency(file) => Trust::CommonLines,
            _ => Trust::AllButCopies,
        };
        self.take_in(&text::to_bytes(&content), trust, hidden);
    }

    /// What a diff shows of them is no more hidden than it was.
    fn read_commit(&mut self, hidden: &HiddenLines) -> Option<()> {
        let git = self.host.own_repository()?;
        let changes =
            git.output(&["diff-index", "--raw", "-z", "--no-renames", "--diff-filter=DM", "HEAD", "--"], b"").ok()?;
        let changes = text::clean(&changes);
        let (mut fields, mut objects) = (changes.split('\0'), None);
        while let (Some(change), Some(name)) = (fields.next(), fields.next()) {
            if !self.policy.hides(&git.root.child(name)) && self.allowance > 0 {
                let id = ObjectId::parse(change.split(' ').nth(2)?).ok()?;
                let content = objects.get_or_insert_with(|| git.objects()).as_mut()?.read(id, limits::FILE_BYTES);
                // It may have been moved into a hidden folder, and is then as good as a copy.
                self.take_in(&content.unwrap_or_default(), |_| Trust::AllButCopies, hidden);
            }
        }
        Some(())
    }

    /// `trust` is asked only if the file shares something with a hidden one, which it is given.
    fn take_in(&mut self, content: &[u8], trust: impl FnOnce(&RealPath) -> Trust, hidden: &HiddenLines) {
        self.allowance = self.allowance.saturating_sub(content.len());
        let mut shared = Vec::from_iter(line::find(content, |hash| hidden.has(hash)).into_iter().map(|(_, hash)| hash));
        let lines = shared.len();
        run::each(content, |_, hash| shared.extend(hidden.has(hash).then_some(hash)));
        let Some(trust) = shared.last().map(|hash| trust(&hidden.file_with(*hash))) else { return };
        if trust == Trust::Nothing
            || (trust != Trust::Whole && lines > 1 && lines * 4 > line::hashes(content).len() * 3)
        {
            return;
        }
        let mut by_file: BTreeMap<RealPath, HashSet<LineHash>> = BTreeMap::new();
        shared.into_iter().for_each(|hash| _ = by_file.entry(hidden.file_with(hash)).or_default().insert(hash));
        for (file, hashes) in by_file {
            let count = || HashSet::<_>::from_iter(hashes_of(&self.host.read(&file).unwrap_or_default(), true)).len();
            let is_little = trust == Trust::AllButCopies || hashes.len() <= MOST_IN_COMMON;
            if trust == Trust::Whole
                || (is_little && hashes.len() * 2 < *self.sizes.entry(file.clone()).or_insert_with(count))
            {
                self.lines.extend(hashes);
            }
        }
    }

    /// Whether somebody wrote a file that git does not track, or installed it.
    fn is_source(&self, file: &RealPath) -> bool {
        let is_output = file.name().rsplit_once('.').is_none_or(|(_, ending)| OUTPUT_ENDINGS.contains(&ending));
        self.policy.is_dependency(file)
            || !(is_output || self.policy.is_disposable(&file.parent()) || self.ignored.covers(file, Kind::File))
    }
}
