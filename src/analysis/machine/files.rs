//! Accesses to files, and where their content goes.

use crate::model::tree::Search;
use std::collections::BTreeSet;
use std::rc::Rc;

use super::Machine;
use super::process::Process;
use crate::host::{Made, Visitor, WalkEnd};
use crate::model::effect::{Access, Effect, FileEffect, Step};
use crate::model::hazard::{Hazard, SocketUse};
use crate::model::limits;
use crate::model::path::{self, Kind, LastLink, Located, RealPath, WrittenPath};
use crate::model::text::{self, Gap, NAME, UNKNOWN};
use crate::model::tree::{Test, Tree};

/// A search with more results than this, or among more entries, is not followed one by one.
const MOST_RESULTS: usize = 256;
const MOST_ENTRIES: usize = 50_000;

/// A file on the disk whose content the call takes in. [`Gap::Content`] points here.
#[derive(Clone)]
pub struct Source {
    pub real: RealPath,
    /// The step that reads it.
    pub step: Option<usize>,
    /// Its content serves as a key.
    pub used: bool,
    /// Its content goes where others can see it.
    pub exposed: bool,
    /// Its content is encoded, as by `base64`.
    pub encoded: bool,
    /// Its content is run, though nothing was there to read: it can only be a FIFO.
    pub awaited: bool,
}

/// The results of a search. [`Gap::Below`] points here.
#[derive(Clone)]
pub struct Selection {
    pub tree: Tree,
    /// The folder that was searched.
    pub real: RealPath,
}

struct Results {
    paths: Vec<RealPath>,
    entries: usize,
}

impl Results {
    fn is_overflowing(&self) -> bool {
        self.paths.len() > MOST_RESULTS || self.entries > MOST_ENTRIES
    }
}

impl Visitor for Results {
    fn enter(&mut self, _: &RealPath) -> bool {
        !self.is_overflowing()
    }
    fn wants(&mut self, _: &RealPath, _: Kind) -> bool {
        self.entries += 1;
        !self.is_overflowing()
    }
    fn reached(&mut self, real: &RealPath, _: Kind) -> bool {
        self.paths.push(real.to_owned());
        true
    }
}

/// Splits `folder/<below>suffix`.
fn split_below(path: &str) -> Option<(&str, usize, &str)> {
    let (at, gap, index) = path.char_indices().find_map(|(at, c)| match Gap::of(c) {
        Some(Gap::Below(index)) => Some((at, c, usize::from(index))),
        _ => None,
    })?;
    Some((&path[..at], index, &path[at + gap.len_utf8()..]))
}

impl Machine<'_> {
    /// Where a path leads, and whether that is on this machine. Elsewhere, only a mount leads back here.
    pub(super) fn place(&self, path: &str, follow: LastLink) -> (Located, bool) {
        let cwd = self.cwd();
        let length = (cwd.as_str().len() + path.len()).min(2 * limits::PATH_BYTES);
        self.debt.set(self.debt.get() + 2 + length / 16 + length * length / 4096);
        let path = WrittenPath::with_gaps(path);
        let Some(place) = &self.within.place else { return (self.disk.resolve(&cwd, &path, follow), true) };
        let there = path.absolute(&cwd).normalized();
        let mounted = place.mounts.iter().filter_map(|mount| Some((&mount.here, there.within(&mount.there)?)));
        match mounted.min_by_key(|(_, rest)| rest.len()) {
            Some((here, rest)) => (
                self.disk.resolve(here, &WrittenPath::with_gaps(if rest.is_empty() { "." } else { rest }), follow),
                true,
            ),
            None => (Located::at(RealPath::assume(there), None), false),
        }
    }

    pub(super) fn select(&mut self, folder: &str, tree: Tree) -> String {
        let Ok(index) = u16::try_from(self.selections.len()) else { return UNKNOWN.to_owned() };
        self.selections.push(Selection { tree, real: self.locate(folder, LastLink::Follow).real });
        path::join(folder, &Gap::Below(index).text())
    }

    /// `text` with one of a search's results in place of all of them.
    pub(super) fn one_result(&mut self, text: &str) -> String {
        let Some((before, index, after)) = split_below(text) else { return text.to_owned() };
        // The command is run again for each result, and searches again each time, so results are kept by what is sought.
        let Selection { tree, real } = &self.selections[index];
        let (key, mut found) = (format!("{real:?}\0{tree:?}"), Results { paths: Vec::new(), entries: 0 });
        let is_affordable = self.work_left > limits::WORK / 2;
        let results = self.results.entry(key).or_insert_with(|| {
            let is_complete = is_affordable
                && self.disk.host.walk(tree, real, &mut found) == WalkEnd::Complete
                && !found.is_overflowing();
            let relative = found.paths.iter().filter_map(|path| path.within(real)).map(str::to_owned);
            is_complete.then(|| relative.collect())
        });
        let results = results.clone();
        self.spend(20 + 2 * found.entries);
        let chosen =
            results.and_then(|all| Some(all.get(self.choose(all.len())?).map_or(NAME, String::as_str).to_owned()));
        [before, chosen.as_deref().unwrap_or(UNKNOWN), after].concat()
    }

    pub(super) fn access_file(&mut self, access: Access, path: &str, mut tree: Option<Tree>) -> String {
        if path.is_empty() || !self.spend(10 + path.len() / 8) {
            return String::new();
        }
        self.expose_files(path);
        let mut follow = !matches!(access, Access::Delete | Access::Move);
        let mut path = text::unmarked(path);
        match split_below(&path) {
            Some((folder, index, "" | "/")) => {
                let search = tree.as_ref().and_then(|tree| tree.search.clone());
                let whole = tree.is_some_and(|tree| tree.descends()) || access == Access::Move;
                let opens_links = follow && (whole || !rules_out_links(&self.selections[index].tree.keep));
                tree = Some(Tree { whole, opens_links, search, ..self.selections[index].tree.clone() });
                (path, follow) = (format!("{folder}."), true);
            }
            Some(_) => path = self.one_result(&path),
            // Nothing has expanded this on another machine.
            None if self.is_remote() && tree.is_some() && path::name(&path) == "*" => {
                path = path::parent(&path).to_owned()
            }
            None => {}
        }
        let last_link = if follow { LastLink::Follow } else { LastLink::Keep };
        let (located, is_local) = self.place(&path, last_link);
        if let Some(stream) = (follow && access != Access::Chmod).then(|| self.special_file(&located.real)).flatten() {
            return stream.text();
        } else if path::process_entry(located.real.as_str()) == Some("environ") && !access.changes() {
            return self.environment().replace('\n', "\0");
        }
        let is_searched = access == Access::Read && located.kind == Some(Kind::File);
        let search: Option<Search> = tree.as_ref().filter(|_| is_searched).and_then(|tree| tree.search.clone());
        let is_tree = access != Access::List && matches!(located.kind, None | Some(Kind::Folder));
        let tree = tree.filter(|tree| is_tree && (located.kind.is_some() || tree.descends())).map(Rc::new);
        for mount in self.within.place.clone().iter().flat_map(|place| &place.mounts) {
            if tree.is_some() && !is_local && mount.there.is_within(&located.real) {
                self.record_file(
                    access,
                    self.disk.resolve(&RealPath::root(), &mount.here, LastLink::Follow),
                    tree.clone(),
                    true,
                );
            }
        }
        for (link, target) in self.earlier_links.clone() {
            let latest = self.disk.made.insert(link.clone(), Made::Link(target));
            let (other, is_local) = self.place(&path, last_link);
            self.disk.made.extend(latest.map(|made| (link, made)));
            if self.spend(10) && other.real != located.real {
                self.record_file(access, other, tree.clone(), is_local);
            }
        }
        let access =
            if access == Access::Write && self.state.missing.contains(&located.real) { Access::Append } else { access };
        let (real, is_single) = (located.real.clone(), tree.is_none());
        let step = self.record_file(access, located, tree, is_local);
        if let Effect::File(file) = &mut self.steps[step].effect {
            file.search = search;
        }
        if access != Access::Read || !is_local {
            return UNKNOWN.to_owned();
        }
        let content = self.content(&real, Some(step));
        if is_single { content } else { text::derived([content.as_str()]) }
    }

    fn record_file(&mut self, access: Access, path: Located, tree: Option<Rc<Tree>>, is_local: bool) -> usize {
        self.record(Effect::File(FileEffect { access, path, tree, search: None }));
        let step = self.steps.len() - 1;
        self.steps[step].remote = !is_local;
        step
    }

    /// What a file holds: the text that the call wrote to it, or a gap for what is on the disk.
    pub(super) fn content(&mut self, real: &RealPath, step: Option<usize>) -> String {
        let real = match self.disk.made.get(real) {
            Some(Made::File(content)) => {
                let content = content.clone();
                self.spend(content.len() / 64);
                return content;
            }
            Some(Made::Copy(source)) => source,
            _ => real,
        };
        let Ok(index) = u16::try_from(self.sources.len()) else { return UNKNOWN.to_owned() };
        let real = real.to_owned();
        self.sources.push(Source { real, step, used: false, exposed: false, encoded: false, awaited: false });
        Gap::Content(index).text()
    }

    pub(super) fn add_to_file(&mut self, real: &RealPath, text: &str) {
        self.expose_files(text);
        let names = self.secrets_in(text);
        if !names.is_empty() {
            self.hazard(Hazard::StoresSecret { names, file: real.clone() });
        }
        let is_fetched = |c: char| matches!(Gap::of(c), Some(Gap::Downloaded | Gap::Decoded));
        if text.contains(Gap::Downloaded.char())
            && self.sources.iter().any(|source| source.awaited && source.real == *real)
        {
            self.hazard(Hazard::SocketShell(SocketUse::Through(real.to_text())));
        }
        if let Some(Made::File(content)) = self.disk.made.get_mut(real) {
            if self.within.script.is_some() && content.is_empty() {
                self.generated.insert(real.clone());
            } else if self.within.script.is_none() && !text.is_empty() {
                self.generated.remove(real);
            }
            content.push_str(&text.replace(is_fetched, &Gap::Saved.text()));
            if content.len() > limits::TEXT_BYTES {
                *content = text::derived([content.as_str()]);
            }
        }
    }

    pub(super) fn load_files(&mut self, text: &str) -> String {
        if text::is_known(text) {
            return text.to_owned();
        }
        let mut loaded = String::new();
        for c in text.chars() {
            let real = if let Some(Gap::Content(index)) = Gap::of(c) {
                Some(&self.sources[usize::from(index)].real)
            } else {
                None
            };
            let is_wanted = loaded.len() < limits::FILE_BYTES as usize && self.may_load_files();
            match real.filter(|real| is_wanted && !(self.is_sealed)(real)).and_then(|real| self.disk.host.read(real)) {
                Some(content) if self.spend(20 + content.len() / 64) => loaded += &content,
                _ => loaded.push(c),
            }
        }
        loaded
    }

    /// Applies `mark` to the source of each piece of file content in `text`.
    pub(super) fn mark_sources(&mut self, text: &str, mark: impl Fn(&mut Source)) {
        for gap in text::gaps(text) {
            if let Gap::Content(index) | Gap::Derived(index) = gap {
                mark(&mut self.sources[usize::from(index)]);
            }
        }
    }

    /// `rm -rf *` names no folder, yet empties one. Where that folder is one that everything else depends on, this
    /// adds the step that says so.
    pub(super) fn note_sweeps(&mut self) {
        let host = self.disk.host;
        let is_vital = |folder: &&RealPath| {
            let holds = |inner: &RealPath| inner.is_within(folder);
            holds(&host.project) || holds(&host.home) || folder.components().count() == 1 || folder.name() == ".git"
        };
        for folder in self.swept.iter().filter(is_vital) {
            for access in [Access::Delete, Access::Move, Access::Chmod] {
                let taken = |step: &Step| match &step.effect {
                    Effect::File(file) if file.access == access && file.path.real.parent() == *folder => {
                        let is_whole = file
                            .tree
                            .as_ref()
                            .map_or(file.path.kind != Some(Kind::Folder), |tree| tree.is_everything());
                        is_whole.then(|| file.path.real.name().to_owned())
                    }
                    _ => None,
                };
                let Some(last) = self.steps.iter().rfind(|step| taken(step).is_some()).cloned() else { continue };
                let names: BTreeSet<String> = self.steps.iter().filter_map(taken).collect();
                let mut visible =
                    host.entries(folder).filter(|(name, kind)| !name.starts_with('.') && *kind != Kind::Link);
                if visible.all(|(name, _)| names.contains(name.as_str()))
                    && (access == Access::Delete || *folder != host.project)
                {
                    let path = Located::at(folder.clone(), Some(Kind::Folder));
                    let effect =
                        Effect::File(FileEffect { access, path, tree: Some(Rc::new(Tree::all())), search: None });
                    self.steps.push(Step { effect, ..last });
                }
            }
        }
    }
}

/// Whether no link passes `test`, as with `find -type f`. Only then can a filter on names keep a protected file out.
fn rules_out_links(test: &Test) -> bool {
    match test {
        Test::Is(kind) => *kind != Kind::Link,
        Test::All(tests) => tests.iter().any(rules_out_links),
        Test::Any(tests) => tests.iter().all(rules_out_links),
        _ => matches!(test, Test::Always(false)),
    }
}
