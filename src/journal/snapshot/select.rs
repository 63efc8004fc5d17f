//! Which files a call would destroy that neither git nor a build could give back. In doubt, a file is saved.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::Result;

use super::pack::Entry;
use crate::effect::{Access, Effect, FileEffect, Step};
use crate::host::{Host, Kind};
use crate::policy::Policy;
use crate::tree::{Interest, Test, Tree};
use crate::{limits, path, text};

/// Stands in the analysis for bytes of a name that are not text.
const ODD: char = char::REPLACEMENT_CHARACTER;
/// When these write a file, they put another in its place. That is no edit.
const REPLACERS: [&str; 3] = ["cp", "git", "mv"];

#[derive(Default)]
pub struct Loss {
    pub entries: BTreeMap<PathBuf, Entry>,
    /// Nothing is deleted, replaced or discarded.
    pub is_edit: bool,
    pub is_too_large: bool,
    bytes: u64,
}

pub fn loss(steps: &[Step], policy: &Policy<'_>, host: &Host) -> Result<Loss> {
    let effects = steps.iter().filter(|step| !step.remote).filter_map(|step| match &step.effect {
        // The analysis cannot find a file by an odd name, so it takes it for missing.
        Effect::File(file) if file.path.kind.is_some() || file.path.real.contains(ODD) => {
            Some((file, step.by.as_ref().map_or("", |by| by.program.as_str())))
        }
        _ => None,
    });
    let (loss, tracked, spellings, listed, error) = Default::default();
    let mut search = Search { policy, host, loss, tracked, spellings, listed, error, root: None, deletes: false };
    let (mut is_edit, mut moved) = (true, Vec::new());
    for (effect, program) in effects {
        let before = search.loss.entries.len();
        match effect.access {
            Access::Move => moved.push(effect),
            // What the call itself has put there may be something that it moved.
            Access::Delete if !moved.is_empty() && effect.path.kind != host.kind(&effect.path.real) => {
                moved.drain(..).for_each(|source| search.effect(source, true));
                search.effect(effect, true);
            }
            Access::Delete | Access::Write | Access::Edit => {
                search.effect(effect, effect.access == Access::Delete || program == "git");
            }
            _ => {}
        }
        let edits = effect.access != Access::Delete && !REPLACERS.contains(&program);
        is_edit &= edits || search.loss.entries.len() == before;
    }
    search.error.map_or(Ok(Loss { is_edit, ..search.loss }), Err)
}

/// For each file in a repository's index, by its real path, whether it is exactly as committed.
type Tracked = Rc<BTreeMap<String, bool>>;

struct Search<'a> {
    policy: &'a Policy<'a>,
    host: &'a Host,
    loss: Loss,
    error: Option<anyhow::Error>,
    /// By the root of the repository.
    tracked: BTreeMap<String, Tracked>,
    /// The true names behind each path with an [`ODD`] in it, and the folders that have been read to find them.
    spellings: BTreeMap<String, Vec<PathBuf>>,
    listed: BTreeSet<String>,
    /// The repository that could give back the files of the effect at hand.
    root: Option<String>,
    deletes: bool,
}

impl Search<'_> {
    /// `asks_git` is for deleting and discarding, which the verdict has started git for already.
    fn effect(&mut self, FileEffect { access, path: at, tree }: &FileEffect, asks_git: bool) {
        let (host, real) = (self.host, at.real.as_str());
        let is_kernels = ["/dev", "/proc", "/sys"].iter().any(|top| path::within(real, top).is_some());
        if is_kernels || !text::is_known(real) || self.loss.is_too_large {
            return;
        }
        self.deletes = !matches!(access, Access::Write | Access::Edit);
        let repository = host.repository(if at.kind == Some(Kind::Folder) { real } else { path::parent(real) });
        self.root = repository.as_ref().map(|repository| repository.root.clone());
        if at.kind == Some(Kind::Folder) {
            let Some(tree) = tree else { return };
            // A repository that goes too gives nothing back.
            let history = path::join(real, ".git");
            let goes = self.deletes
                && host.kind(&history) == Some(Kind::Folder)
                && tree.reaches(host, real, &path::join(&history, "HEAD"), Kind::File);
            self.root.take_if(|_| goes || !repository.is_some_and(|repository| repository.may_track(real)));
            let mut tree = Tree::clone(tree);
            // What edits a folder with no filter is a formatter, and those leave ignored folders alone.
            if !self.deletes && matches!(tree.keep, Test::Always(true)) {
                tree.prune = Test::Any(vec![tree.prune, Test::Ignored]);
            }
            self.loss.is_too_large |= !tree.walk(host, real, self);
        } else if self.policy.is_disposable(path::parent(real))
            && !repository.as_ref().is_some_and(|repository| repository.may_track(real))
        {
            // A build makes it again.
        } else if asks_git {
            self.reached(real, Kind::File);
        } else if !repository.is_some_and(|repository| repository.holds_copy(real)) {
            self.take(real);
        }
    }

    /// A folder called `build` may be a part of the source.
    fn tracks_below(&mut self, folder: &str) -> bool {
        let start = path::join(folder, "");
        let files = self.tracked().unwrap_or_default();
        files.range(start.clone()..).next().is_some_and(|(file, _)| file.starts_with(&start))
    }

    fn tracked(&mut self) -> Option<Tracked> {
        let root = self.root.as_ref()?;
        if !self.tracked.contains_key(root) {
            let files = self.host.repository(root).and_then(|repository| repository.tracked());
            self.tracked.insert(root.clone(), files.unwrap_or_default().into());
        }
        self.tracked.get(root).cloned()
    }

    fn take(&mut self, real: &str) {
        for path in self.spell(real) {
            self.add(&path, real.contains(ODD));
        }
    }

    /// The paths on the disk that the analysis knows by this name.
    fn spell(&mut self, real: &str) -> Vec<PathBuf> {
        if !real.contains(ODD) {
            return vec![real.into()];
        }
        let folder = path::parent(real);
        if self.listed.insert(folder.to_owned()) {
            for entry in self.spell(folder).iter().flat_map(fs::read_dir).flatten().flatten() {
                let name = path::join(folder, &text::clean(&entry.file_name().to_string_lossy()));
                self.spellings.entry(name).or_default().push(entry.path());
            }
        }
        self.spellings.get(real).cloned().unwrap_or_default()
    }

    /// A walk cannot enter a folder with an odd name, so such a folder is taken `whole`.
    fn add(&mut self, path: &Path, whole: bool) {
        let mut pending = vec![path.to_owned()];
        while let Some(path) = pending.pop().filter(|_| !self.loss.is_too_large) {
            match Entry::of(&path) {
                Ok(Some(entry)) if !self.loss.entries.contains_key(&path) => {
                    if whole && entry.is_folder() {
                        pending.extend(fs::read_dir(&path).into_iter().flatten().flatten().map(|inner| inner.path()));
                    }
                    let loss = &mut self.loss;
                    loss.bytes = loss.bytes.saturating_add(entry.bytes());
                    loss.entries.insert(path, entry);
                    loss.is_too_large =
                        loss.bytes > limits::SNAPSHOT_BYTES || loss.entries.len() > limits::SNAPSHOT_FILES;
                }
                Ok(_) => {}
                Err(cause) => self.error = Some(cause),
            }
        }
    }
}

impl Interest for Search<'_> {
    fn enter(&mut self, folder: &str) -> bool {
        let enters = (self.deletes || path::name(folder) != ".git")
            && (!self.policy.is_disposable(folder) || self.tracks_below(folder));
        if enters && folder.contains(ODD) {
            self.take(folder);
        }
        enters && !folder.contains(ODD)
    }

    fn wants(&mut self, real: &str, kind: Kind) -> bool {
        kind != Kind::Folder || (self.deletes && !self.policy.is_disposable(real))
    }

    fn reached(&mut self, real: &str, kind: Kind) -> bool {
        // Two odd names may read the same, so git's word on one of them proves nothing.
        let files = (kind != Kind::Folder && !real.contains(ODD)).then(|| self.tracked()).flatten();
        let is_committed = files.and_then(|files| files.get(real).copied());
        if !is_committed.unwrap_or_else(|| kind != Kind::Folder && self.policy.is_disposable(path::parent(real))) {
            self.take(real);
        }
        !self.loss.is_too_large
    }
}
