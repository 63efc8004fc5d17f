//! One list under `[paths]`: gitignore patterns, read from the project and each of its worktrees, from home or from `/`.
//!
//! Nothing is prepared until a path is asked about, and a pattern is taken apart only if the path holds its longest
//! literal stretch.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::BTreeSet;

use unicode_normalization::UnicodeNormalization;

use super::entry::Check;
use super::entry::Entry;
use super::places::{self, Places};
use crate::host::Host;
use crate::model::path::Kind;
use crate::model::path::RealPath;
use crate::model::path::WrittenPath;
use crate::model::tree::PathPattern;
use crate::model::{limits, path, windows};
use crate::pattern::braces::{self, Notation};
use crate::pattern::{extended, glob, pasted};

/// Past this many entries, one listing of the project is cheaper than asking whether each is a link.
const FEW: usize = 16;
/// Of the groups in one entry.
const MOST_ALTERNATIVES: usize = 10_000;

#[derive(Default)]
pub struct PathList {
    entries: Vec<Entry>,
    /// `../` and links lead on from the root of every work tree, and not only from the project and the main one.
    is_protective: bool,
    /// It covers the backups and swap files that editors keep beside a file that it covers.
    takes_editors_copies: bool,
    /// The repository around the project, if the list is that one's and is read from its root.
    outer: Option<RealPath>,
    lines: OnceCell<Vec<Line>>,
}

/// The entry that covers a path, and the path or the folder above it that the entry names.
pub struct Hit<'l> {
    pub entry: &'l Entry,
    pub root: WrittenPath,
}

/// Which patterns of a list count.
#[derive(Clone, Copy, PartialEq)]
pub enum Patterns {
    All,
    /// Not those that match at any depth.
    Anchored,
}

/// One gitignore line. An entry gives several if it has braces, groups or a pasted look-alike, or leads through a link.
struct Line {
    entry: usize,
    negated: bool,
    /// It is read from `/`, and not from the project.
    absolute: bool,
    text: String,
    /// In lower case, something that every path that it matches must hold.
    needle: String,
    pattern: OnceCell<PathPattern>,
}

/// Refuses a pattern that would not mean what its author most likely meant.
pub fn check(host: &Host, pattern: &str) -> Check {
    let pattern = pattern.strip_prefix('!').unwrap_or(pattern);
    let after = |mark: char| pattern.split(mark).skip(1);
    let is_variable = |rest: &str| rest.starts_with(|c: char| c == '{' || c.is_ascii_uppercase());
    if after('\\').any(|rest| rest.is_empty() || rest.starts_with(|c: char| c.is_alphanumeric() || c == '.')) {
        Err("has a backslash, which only escapes a wildcard. Put / between folders".to_owned())
    } else if from_home(pattern).is_none() && pattern.strip_prefix('$').is_some_and(is_variable) {
        Err("has a variable, which is not expanded. Start with ~/ for home, or // for an absolute path".to_owned())
    } else if pattern.starts_with('~') && from_home(pattern).is_none() && pattern.contains('/') {
        Err("starts with ~ and no slash. Write ~/ for your own home, or // for an absolute path".to_owned())
    } else if looks_absolute(host, pattern) {
        Err(format!("starts at the project, as in .gitignore. Write \"/{pattern}\" for the absolute path"))
    } else if after('(').any(|rest| rest.contains('|') && !rest.contains("\\|")) && !extended::has_group(pattern) {
        Err("has a | in brackets, which is no choice here. Write {a,b}, or \\| if the name has one".to_owned())
    } else if let Some(mark) = unpaired(pattern) {
        Err(format!(
            "has a {mark} without its other half. Add that, or write '\\{mark}' in single quotes if the name has one"
        ))
    } else if alternatives(pattern).is_none() {
        Err("has braces or groups that stand for too many patterns. Use a wildcard, and a `!` line for what is left out".to_owned())
    } else {
        Ok(())
    }
}

/// A brace that has no partner, or the start of a class or a group that never ends. The pattern would match only a name
/// that has it.
fn unpaired(pattern: &str) -> Option<char> {
    let (mut open, mut rest, mut previous) = (Vec::new(), pattern.chars(), ' ');
    while let Some(c) = rest.next() {
        match c {
            '\\' => drop(rest.next()),
            '[' if !rest.any(|later| later == ']') => return Some(c),
            '{' => open.push(c),
            '(' if matches!(previous, '@' | '?') => open.push(c),
            ')' => drop(open.pop_if(|last| *last == '(')),
            '}' if open.pop_if(|last| *last == '{').is_none() && !pattern.contains("\\{") => {
                return open.pop().or(Some(c));
            }
            _ => {}
        }
        previous = c;
    }
    open.pop()
}

/// What braces and groups stand for, beside the pattern as it is, since a name may really have them.
fn alternatives(pattern: &str) -> Option<Vec<String>> {
    let mut all = Vec::new();
    if pattern.contains('{') {
        all = braces::alternatives_in(Notation::Policy, pattern)?;
        // People put a space after a comma, and a name may have one too.
        if pattern.contains(", ") {
            all.extend(braces::alternatives_in(Notation::Policy, &pattern.replace(", ", ","))?);
        }
    }
    if extended::has_group(pattern) {
        if all.is_empty() {
            all.push(pattern.to_owned());
        }
        let mut of_groups = Vec::new();
        for spelled in &all {
            let (negation, rest) = spelled.split_at(usize::from(spelled.starts_with('!')));
            let plain = extended::alternatives(rest).filter(|_| of_groups.len() <= MOST_ALTERNATIVES)?;
            of_groups.extend(plain.iter().filter(|plain| !plain.is_empty()).map(|plain| [negation, plain].concat()));
        }
        all.extend(of_groups);
    }
    Some(all)
}

fn looks_absolute(host: &Host, pattern: &str) -> bool {
    let Some(rest) = pattern.strip_prefix('/').filter(|rest| !rest.starts_with('/')) else { return false };
    let (first, below) = rest.split_once('/').unwrap_or((rest, ""));
    let mut own_folders = [host.home.as_str(), host.project.as_str(), host.environment.home.as_str()].into_iter();
    let in_system_tree = !below.is_empty()
        && (first == "tmp" || places::is_system_tree(&WrittenPath::with_gaps(&pattern[..=first.len()])));
    let is_suspect = own_folders.any(|folder| folder.len() > 1 && path::within(pattern, folder).is_some())
        || (in_system_tree
            && host.kind(&WrittenPath::with_gaps(pattern.trim_end_matches(['/', '*']))).is_some()
            && below != "*");
    is_suspect && host.kind(&host.project.join(first)).is_none()
}

/// Paths that stand for a pattern, wildcards and all: one, and a deeper one if it matches at any depth.
pub fn samples(host: &Host, pattern: &str) -> Vec<WrittenPath> {
    let line = Line::new(host, &host.project, 0, pattern);
    let from = |folder: &WrittenPath| folder.join(line.text.trim_start_matches('/')).respelled().normalized();
    let deeper = line.floats().then(|| from(&host.project.join("*")));
    std::iter::once(from(&line.start(&host.project))).chain(deeper).collect()
}

/// `C:/data` and `/C:/data` can only be absolute paths, since no name on Windows has a colon.
fn starts_with_drive(pattern: &str) -> bool {
    cfg!(windows) && windows::root(pattern.trim_start_matches('/')).ends_with(":/")
}

fn from_home(pattern: &str) -> Option<&str> {
    ["~", "$HOME", "${HOME}"].iter().find_map(|home| path::within(pattern, home))
}

/// Accents compare equal whether they are stored composed or not.
fn composed(text: &str) -> Cow<'_, str> {
    if text.is_ascii() { Cow::Borrowed(text) } else { Cow::Owned(text.nfc().collect()) }
}

impl Line {
    fn new(host: &Host, root: &RealPath, entry: usize, pattern: &str) -> Line {
        let (negated, pattern) = pattern.strip_prefix('!').map_or((false, pattern), |rest| (true, rest));
        let from = |folder: &RealPath, rest: &str| path::join(&glob::escape(folder.as_str()), rest);
        let (absolute, text) = match from_home(pattern) {
            Some(rest) => (true, from(&host.home, rest)),
            None if pattern.starts_with("//") || starts_with_drive(pattern) => (true, pattern.to_owned()),
            None if path::within(pattern, "..").is_some() => (true, from(root, pattern)),
            None if path::within(pattern, ".").is_some() => (false, format!("/{pattern}")),
            None => (false, pattern.to_owned()),
        };
        // A drive, or a server, is matched as one more folder below `/`.
        let text = if cfg!(windows) && absolute { format!("/{}", text.trim_start_matches('/')) } else { text };
        let mut plain = composed(&path::normalize(&text)).into_owned();
        if plain == "/" {
            plain.push('*');
        } else if text.ends_with('/') {
            plain.push('/');
        }
        let literal = plain.split('[').next().unwrap_or_default();
        let stretches = literal.split(|c: char| !c.is_ascii() || matches!(c, '/' | '*' | '?' | '\\'));
        let needle = stretches.max_by_key(|stretch| stretch.len()).unwrap_or_default().to_ascii_lowercase();
        Line { entry, negated, absolute, text: plain, needle, pattern: OnceCell::new() }
    }

    /// The lines for a pattern that is read from the root of a repository around the project.
    fn of_outer(host: &Host, outer: &RealPath, entry: usize, pattern: &str) -> Vec<Line> {
        let mut line = Line::new(host, outer, entry, pattern);
        if !line.absolute {
            let depth = if line.floats() { "**/" } else { "" };
            let text = format!("/{}/{depth}{}", glob::escape(outer.as_str()), line.text.trim_start_matches('/'));
            line = Line { negated: line.negated, ..Line::new(host, outer, entry, &text) };
        }
        line.through_links(host, outer, |_| true).into_iter().chain([line]).collect()
    }

    fn pattern(&self) -> &PathPattern {
        self.pattern.get_or_init(|| PathPattern::new(&self.text))
    }

    /// The folder that it is read from.
    fn start(&self, root: &RealPath) -> RealPath {
        if self.absolute { RealPath::root() } else { root.clone() }
    }

    /// Whether it matches at any depth.
    fn floats(&self) -> bool {
        self.text.starts_with("**/") || !self.text.trim_end_matches('/').contains('/')
    }

    /// The same line for the place that its literal start leads to, if that goes through a link.
    fn through_links(&self, host: &Host, root: &RealPath, in_project: impl Fn(&str) -> bool) -> Option<Line> {
        let text = self.text.strip_prefix("**/").unwrap_or(&self.text).trim_start_matches('/');
        let end = text.find(['*', '?', '[']).map_or(text.len(), |wildcard| text[..wildcard].rfind('/').unwrap_or(0));
        let (literal, rest) = text.split_at(text[..end].trim_end_matches('/').len());
        if literal.is_empty() || !(self.absolute || in_project(literal.split('/').next()?)) {
            return None;
        }
        let named = self.start(root).join(&glob::unescape(literal)).respelled();
        let real = Some(host.real(&named)).filter(|real| **real != named)?;
        let target = Line::new(host, root, self.entry, &format!("/{}{rest}", glob::escape(real.as_str())));
        Some(Line { negated: self.negated, ..target })
    }

    /// `path` as seen from each folder that the line is read from. An unknown folder could be the project.
    fn relative<'p>(&self, places: &'p Places<'_>, path: &'p str) -> impl Iterator<Item = &'p str> {
        let whole = (self.absolute == path::is_absolute(path)).then(|| path.trim_matches('/'));
        let roots = if self.absolute { &[] } else { places.roots() };
        let below = move |root: &RealPath| path::within(path, &composed(root.as_str()));
        let stray = if self.absolute { None } else { places.family().stray_around(places.host, path) };
        whole.into_iter().chain(roots.iter().filter_map(below)).chain(stray.as_ref().and_then(below))
    }
}

/// `NAME`, for the `NAME~`, `#NAME#` or `.NAME.swp` that an editor keeps beside it.
fn edited_name(name: &str) -> Option<&str> {
    const FORMS: [(&str, &str); 5] = [("", "~"), ("#", "#"), (".", ".swp"), (".", ".swo"), (".", ".kate-swp")];
    FORMS.iter().find_map(|(start, end)| name.strip_prefix(start)?.strip_suffix(end)).filter(|it| !it.is_empty())
}

fn fits(host: &Host, pattern: &str, name: &str) -> bool {
    let differs_in_case = || pattern.chars().chain(name.chars()).any(char::is_uppercase);
    // A folder may really be called `[id]`.
    pattern == name
        || glob::matches(pattern, name)
        || (differs_in_case() && glob::matches_any_case(pattern, name) && host.ignores_case())
}

impl PathList {
    pub fn new(entries: Vec<Entry>) -> PathList {
        PathList { entries, ..PathList::default() }
    }

    /// An exception is not widened in this way, since an agent can make a worktree anywhere.
    pub fn protect_every_tree(&mut self) {
        self.is_protective = true;
    }

    pub fn cover_editors_copies(&mut self) {
        self.takes_editors_copies = true;
    }

    pub fn read_from(&mut self, outer: &RealPath) {
        self.outer = Some(outer.clone());
    }

    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// Each entry and all that it stands for, with the entry's index.
    fn spellings(&self) -> impl Iterator<Item = (usize, String)> {
        self.entries.iter().enumerate().flat_map(|(index, entry)| {
            // One with too many has been refused by `check`.
            let mut choices = alternatives(&entry.text).unwrap_or_default();
            let retyped = choices.iter().chain([&entry.text]).filter_map(|pattern| pasted::retyped(pattern));
            choices.extend(Vec::from_iter(retyped.filter(|pattern| !pattern.is_empty())));
            std::iter::once(entry.text.clone()).chain(choices).map(move |pattern| (index, pattern))
        })
    }

    fn lines(&self, places: &Places<'_>) -> &[Line] {
        self.lines.get_or_init(|| {
            let host = places.host;
            if let Some(outer) = &self.outer {
                return self.spellings().flat_map(|(index, it)| Line::of_outer(host, outer, index, &it)).collect();
            }
            let counts = |root: &&RealPath| self.is_protective || places.main_worktree() == Some(root);
            let lost = places.family().lost.iter().map(|tree| &tree.root);
            let other_roots = Vec::from_iter(places.roots()[1..].iter().chain(lost).filter(counts));
            let names = || host.entries(&host.project).map(|(name, _)| composed(&name).into_owned()).collect();
            let listing: Option<BTreeSet<String>> = (self.entries.len() > FEW).then(names);
            let mut lines = Vec::with_capacity(self.entries.len());
            for (index, pattern) in self.spellings() {
                let line = Line::new(host, &host.project, index, &pattern);
                let in_project = |name: &str| listing.as_ref().is_none_or(|all| all.contains(name));
                lines.extend(line.through_links(host, &host.project, in_project));
                for root in &other_roots {
                    let there = Line::new(host, root, index, &pattern);
                    let leads_elsewhere = there.text != line.text;
                    if leads_elsewhere || !there.absolute {
                        lines.extend(there.through_links(host, root, |_| true));
                    }
                    lines.extend(leads_elsewhere.then_some(there));
                }
                lines.push(line);
            }
            lines
        })
    }

    /// The entry that covers a path, if any does.
    pub fn hit(&self, places: &Places<'_>, path: &WrittenPath, kind: Kind) -> Option<Hit<'_>> {
        self.own_hit(places, path, kind).or_else(|| {
            let original = edited_name(path.name()).filter(|_| self.takes_editors_copies && kind != Kind::Folder)?;
            let hit = self.own_hit(places, &path.parent().join(original), Kind::File)?;
            Some(Hit { root: path.clone(), ..hit })
        })
    }

    /// Whether the list covers a path, by naming it or a folder above it. At each level the last matching line decides.
    /// Unlike in git, a later `!` that spells out a path takes it back even from a covered folder.
    fn own_hit(&self, places: &Places<'_>, path: &WrittenPath, kind: Kind) -> Option<Hit<'_>> {
        if self.entries.is_empty() {
            return None;
        }
        let host = places.host;
        let path = path.as_str();
        let lowered = path.to_ascii_lowercase();
        let candidates: Vec<&Line> = self.lines(places).iter().filter(|line| lowered.contains(&line.needle)).collect();
        if candidates.is_empty() {
            return None;
        }
        let root = path::root(path).len();
        let below_root = path.match_indices('/').map(|(end, _)| end).filter(|end| *end > root);
        // A line can name a drive or a share, but not `/`.
        let ends = (root > 1).then_some(root).into_iter().chain(below_root).chain([path.len()]);
        let mut covered: Option<(&Line, usize)> = None;
        for end in ends.take_while(|end| *end <= limits::PATH_BYTES) {
            let level = composed(&path[..end]);
            let kind = if end < path.len() { Kind::Folder } else { kind };
            let names_level = |line: &&&Line| {
                let fit = |relative| glob::matches_path_with(line.pattern(), relative, kind, |a, b| fits(host, a, b));
                line.relative(places, &level).any(|relative| !relative.is_empty() && fit(relative))
            };
            match (candidates.iter().rfind(names_level), covered) {
                (Some(line), None) if line.floats() && is_part_of_virtualenv(host, &level) => {}
                (Some(line), None) if !line.negated => covered = Some((line, end)),
                (Some(line), Some((by, _))) if line.negated && line.entry > by.entry && !line.floats() => {
                    covered = None
                }
                _ => {}
            }
        }
        covered.map(|(line, end)| Hit { entry: &self.entries[line.entry], root: WrittenPath::with_gaps(&path[..end]) })
    }

    /// The literal start of each pattern that is read from `/`.
    pub fn absolute_starts(&self, places: &Places<'_>) -> Vec<WrittenPath> {
        let lines = self.lines(places).iter().filter(|line| line.absolute && !line.negated);
        let start = |line: &Line| {
            let literal = line.pattern().parts.iter().take_while(|part| !glob::has_wildcard(part));
            literal.fold(RealPath::root().written().clone(), |folder, part| folder.join(&glob::unescape(part)))
        };
        lines.map(start).collect()
    }

    /// Whether it could cover anything below a real folder.
    pub fn may_cover_below(&self, places: &Places<'_>, folder: &RealPath, patterns: Patterns) -> bool {
        let host = places.host;
        let level = composed(folder.as_str());
        let holds_project = || places.roots().iter().any(|root| root.is_within(folder));
        self.lines(places).iter().filter(|line| !line.negated && (patterns == Patterns::All || !line.floats())).any(
            |line| {
                let leads_on = |relative: &str| {
                    let fixed = line.pattern().parts.iter().take_while(|part| *part != "**");
                    fixed.zip(relative.split_terminator('/')).all(|(part, name)| fits(host, part, name))
                };
                line.relative(places, &level).any(leads_on) || (!line.absolute && holds_project())
            },
        )
    }
}

/// Whether it is one of the folders that every virtualenv has. Whoever hides `lib/` or `bin/` does not mean those.
fn is_part_of_virtualenv(host: &Host, folder: &str) -> bool {
    let above = WrittenPath::with_gaps(path::parent(folder));
    // Its `pyvenv.cfg` is written only after these are made.
    ["bin", "include", "lib", "lib64"].contains(&path::name(folder))
        && ([".venv", "venv"].contains(&above.name()) || host.kind(&above.join("pyvenv.cfg")).is_some())
}
