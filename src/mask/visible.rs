//! Which hidden lines a visible file has too, such as a licence's or an `#include`. Those are not masked.
//!
//! Files are read only until the line at hand is found. A file into which a program has merely poured hidden text does
//! not count, or `make > log; cat log` would show it.

use std::collections::{HashSet, VecDeque};

use super::hidden::HiddenLines;
use super::inventory::Inventory;
use crate::host::{Host, Ignored};
use crate::model::path::{Kind, RealPath, WrittenPath};
use crate::model::tree::IgnoreFiles;
use crate::model::{limits, text};
use crate::policy::Policy;
use crate::secrets::line::{self, LineHash};

/// The endings of files that hold what a program has printed.
const OUTPUT_ENDINGS: &[&str] =
    &["diff", "err", "html", "i", "ii", "json", "log", "out", "patch", "s", "tmp", "txt", "xml"];
/// Words of a call that are tried as the names of files.
const MOST_WORDS: usize = 100;

pub struct Visible<'a> {
    host: &'a Host,
    policy: &'a Policy<'a>,
    ignored: Ignored<'a>,
    /// The files that are yet to be read, the next one last, and then the folders.
    files: Vec<RealPath>,
    /// `None` until they are needed, if they were not at hand.
    folders: Option<VecDeque<RealPath>>,
    allowance: usize,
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
            allowance,
            lines: HashSet::new(),
        }
    }

    pub fn has(&mut self, hash: LineHash, hidden: &mut HiddenLines) -> bool {
        while !self.lines.contains(&hash) {
            let Some(file) = self.next_file().filter(|_| self.allowance > 0) else { return false };
            self.read(&file, hidden);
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

    fn read(&mut self, file: &RealPath, hidden: &mut HiddenLines) {
        if self.policy.hides(file) {
            return;
        }
        let is_tracked = self.host.repository(file).is_some_and(|git| git.has_in_index(file));
        let Some(content) = (is_tracked || self.is_source(file)).then(|| self.host.read(file)).flatten() else {
            return;
        };
        let content = text::to_bytes(&content);
        self.allowance = self.allowance.saturating_sub(content.len());
        let shared = line::find(&content, |hash| hidden.has(hash));
        let is_copy = || shared.len() * 4 > line::hashes(&content).len() * 3;
        if !shared.is_empty() && (is_tracked || !is_copy()) {
            self.lines.extend(shared.into_iter().map(|(_, hash)| hash));
        }
    }

    /// Whether somebody wrote a file that git does not track, or installed it.
    fn is_source(&self, file: &RealPath) -> bool {
        let is_output = file.name().rsplit_once('.').is_none_or(|(_, ending)| OUTPUT_ENDINGS.contains(&ending));
        let in_project = Vec::from_iter(
            file.ancestors().take_while(|above| above.is_within(&self.host.project) && *above != self.host.project),
        );
        let is_ignored = |above: &RealPath| {
            self.ignored.names(IgnoreFiles::Git, above, if above == file { Kind::File } else { Kind::Folder })
        };
        self.policy.is_dependency(file)
            || !(is_output || self.policy.is_disposable(&file.parent()) || in_project.iter().any(is_ignored))
    }
}
