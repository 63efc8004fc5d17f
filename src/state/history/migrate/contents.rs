//! Copying the content that the old records name.
//!
//! Until then a record has a *stand-in*: the id of a blob that the store does not have. So content that cannot be had
//! counts as no longer kept, and a restore names it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::find::Found;
use super::{Marks, checkpoints, since, snapshots};
use crate::host::git::{ObjectId, Objects, Repository};
use crate::host::{Host, Stamp};
use crate::model::path::{RealPath, WrittenPath};
use crate::model::text;
use crate::state::history::blobs::BlobId;
use crate::state::history::checkpointer::Checkpointer;
use crate::state::history::database;
use crate::state::history::journal::What;
use crate::state::history::store::Packed;
use crate::state::history::version::Content;

/// The rest of a hook's time is for the checkpoint before its call.
const TIME_IN_A_HOOK: Duration = Duration::from_secs(3);
/// By these attributes, git may change a file's bytes and leave its size.
const CONVERSIONS: [&str; 3] = ["filter", "ident", "working-tree-encoding"];

#[derive(Debug)]
pub enum Source {
    Saved(ObjectId),
    Committed { id: ObjectId, path: RealPath, stamp: Stamp },
    Snapshot { offset: u64, size: u64 },
}

/// By its stand-in, each content with the old store that names it.
#[derive(Default)]
pub struct Wanted(HashMap<BlobId, (WrittenPath, Source)>);

/// The old stores from which something has not been copied.
#[derive(Default)]
pub struct Lacking {
    pub postponed: BTreeSet<WrittenPath>,
    pub damaged: BTreeSet<WrittenPath>,
}

enum Miss {
    /// There is no time, or it takes a filter, which no hook may run.
    Postponed,
    Damaged,
    /// git has nothing that can be shown to be this file.
    NotInGit(RealPath),
}

struct Fetcher<'h> {
    host: &'h Host,
    /// A person waits for this, and no client.
    may_run_filters: bool,
    /// One git for each repository, by its root.
    readers: BTreeMap<RealPath, Option<Objects>>,
    /// The files that git is known to convert in no other way than by their line ends.
    plain: BTreeSet<RealPath>,
}

impl Wanted {
    pub fn stand_in(&mut self, found: &Found, source: Source) -> BlobId {
        let name = match &source {
            // The project may be renamed before this is copied.
            Source::Committed { id, stamp, .. } => format!("{id} {}", stamp_in_words(stamp)),
            Source::Saved(id) => id.to_string(),
            Source::Snapshot { offset, size } => format!("{offset} {size}"),
        };
        let mut id = BlobId([0; 20]);
        blake3::Hasher::new()
            .update(format!("{} {name}", found.store.path.name()).as_bytes())
            .finalize_xof()
            .fill(&mut id.0);
        self.0.entry(id).or_insert_with(|| (found.store.path.clone(), source));
        id
    }

    /// Puts content in the place of the stand-ins that the records still have.
    pub fn copy(&self, checkpointer: &Checkpointer<'_>, marks: &mut Marks) -> Result<Lacking> {
        let Checkpointer { host, store, settings, .. } = checkpointer;
        let deadline = settings.deadline_for_committed.map(|it| it.min(Instant::now() + TIME_IN_A_HOOK));
        let records = store.records()?;
        let ids = BTreeSet::from_iter(records.iter().flat_map(|(_, _, record)| blobs_in(&record.what)));
        let mut needed = Vec::from_iter(ids.iter().filter_map(|id| self.0.get_key_value(id)));
        // An old store can wait, but git may prune what it has.
        needed.sort_by_key(|(_, (_, source))| source.committed_path().is_none());
        let committed = needed.iter().filter_map(|(_, (_, source))| source.committed_path());
        let mut fetcher = Fetcher::new(host, deadline.is_none(), committed);
        let size = |(_, (old, source)): &(_, &(WrittenPath, Source))| source.stored_bytes(old);
        let mut meter = settings.meter("Taking in the earlier history", needed.iter().map(size).sum());

        let (mut copied, mut lacking, mut lost) = (HashMap::new(), Lacking::default(), BTreeSet::new());
        for wanted @ (stand_in, (old, source)) in &needed {
            let is_late = deadline.is_some_and(|deadline| Instant::now() > deadline);
            match if is_late { Err(Miss::Postponed) } else { fetcher.fetch(old, source) } {
                Ok(bytes) => {
                    let form = if bytes.starts_with(database::HEADER) { Content::Database } else { Content::File };
                    copied.insert(**stand_in, (store.put_bytes(&bytes)?, form));
                }
                Err(Miss::Postponed) => _ = lacking.postponed.insert(old.clone()),
                Err(Miss::Damaged) => _ = lacking.damaged.insert(old.clone()),
                Err(Miss::NotInGit(path)) if marks.insert(stand_in.file_name()) => _ = lost.insert(host.short(&path)),
                Err(Miss::NotInGit(_)) => {}
            }
            meter(size(wanted));
        }
        for (position, _, mut record) in records {
            if blobs_in(&record.what).iter().any(|id| copied.contains_key(id)) {
                replace_stand_ins(&mut record.what, &copied);
                store.run("UPDATE changes SET change = ? WHERE number = ?", (Packed(record), position))?;
            }
        }
        if !lost.is_empty() {
            let names = text::some_of(lost);
            store.add_notice(&format!(
                "an earlier release left versions of these files to git, which cannot give them back: {names}"
            ))?;
        }
        Ok(lacking)
    }
}

fn stamp_in_words(Stamp { size, inode, changed: (seconds, nanoseconds), .. }: &Stamp) -> String {
    format!("{size} {inode} {seconds}.{nanoseconds}")
}

fn blobs_in(what: &What) -> Vec<BlobId> {
    match what {
        What::Path { before, after, .. } => before.iter().chain(after).filter_map(|version| version.blob()).collect(),
        What::Git(change) => change.loss.blobs().collect(),
    }
}

type Form = fn(BlobId) -> Content;

fn replace_stand_ins(what: &mut What, copied: &HashMap<BlobId, (BlobId, Form)>) {
    match what {
        What::Path { before, after, .. } => {
            for version in before.iter_mut().chain(after) {
                if let Some((id, form)) = version.blob().and_then(|id| copied.get(&id)) {
                    version.content = form(*id);
                }
            }
        }
        What::Git(change) => {
            for id in change.loss.pack.iter_mut().chain(&mut change.loss.loose) {
                *id = copied.get(id).map_or(*id, |(id, _)| *id);
            }
        }
    }
}

impl Source {
    fn committed_path(&self) -> Option<&RealPath> {
        if let Source::Committed { path, .. } = self { Some(path) } else { None }
    }

    fn stored_bytes(&self, old: &WrittenPath) -> u64 {
        match self {
            Source::Saved(id) => checkpoints::object_file(old, *id).metadata().map_or(0, |file| file.len()),
            Source::Committed { stamp, .. } => stamp.size,
            Source::Snapshot { size, .. } => *size,
        }
    }
}

impl<'h> Fetcher<'h> {
    fn new<'p>(host: &'h Host, may_run_filters: bool, committed: impl Iterator<Item = &'p RealPath>) -> Fetcher<'h> {
        let mut by_root: BTreeMap<RealPath, BTreeSet<&RealPath>> = BTreeMap::new();
        for path in committed {
            if let Some(git) = repositories_of(host, path).next() {
                by_root.entry(git.root).or_default().insert(path);
            }
        }
        let mut plain = BTreeSet::new();
        for (git, paths) in by_root.iter().filter_map(|(root, paths)| Some((host.repository(root)?, paths))) {
            let names: String = paths.iter().map(|path| format!("{}\0", name_in(&git, path))).collect();
            let args = [&["check-attr", "--stdin", "-z"][..], &CONVERSIONS].concat();
            let answer = text::clean(&git.output(&args, &text::to_bytes(&names)).unwrap_or_default());
            // For each file and attribute, git prints the two and the value.
            let values = Vec::from_iter(answer.split('\0').skip(2).step_by(3));
            for (path, values) in paths.iter().zip(values.chunks_exact(CONVERSIONS.len())) {
                if values.iter().all(|value| ["unspecified", "unset"].contains(value)) {
                    plain.insert((*path).clone());
                }
            }
        }
        Fetcher { host, may_run_filters, readers: BTreeMap::new(), plain }
    }

    fn fetch(&mut self, old: &WrittenPath, source: &Source) -> Result<Vec<u8>, Miss> {
        match source {
            Source::Saved(id) => checkpoints::object(old, *id).ok_or(Miss::Damaged),
            Source::Snapshot { offset, size } => snapshots::content(old, *offset, *size).ok_or(Miss::Damaged),
            Source::Committed { id, path, stamp } => self.committed(old, *id, path, *stamp),
        }
    }

    fn committed(&mut self, old: &WrittenPath, id: ObjectId, path: &RealPath, stamp: Stamp) -> Result<Vec<u8>, Miss> {
        let is_untouched = || Stamp::of(path).ok().flatten() == Some(stamp);
        if let Some(bytes) = is_untouched().then(|| since::read(path)).flatten().filter(|_| is_untouched()) {
            return Ok(bytes);
        }
        let has_size = |bytes: &Vec<u8>| bytes.len() as u64 == stamp.size;
        let from_git = |git: Repository<'_>| {
            self.readers.entry(git.root.clone()).or_insert_with(|| git.objects()).as_mut()?.read(id, stamp.size)
        };
        let blob = checkpoints::object(old, id).or_else(|| repositories_of(self.host, path).find_map(from_git));
        let blob = blob.filter(has_size);
        let is_plain = self.plain.contains(path) || repositories_of(self.host, path).next().is_none();
        match blob {
            Some(blob) if is_plain => Ok(blob),
            _ if !self.may_run_filters => Err(Miss::Postponed),
            blob => {
                let check_out = |git: Repository<'_>| git.as_checked_out(id, &git.root.child(name_in(&git, path)));
                let converted = repositories_of(self.host, path).find_map(check_out);
                // If the filter gives another size, the file had not been through it.
                let bytes = converted.and_then(|converted| Some(converted).filter(has_size).or(blob));
                bytes.ok_or_else(|| Miss::NotInGit(path.clone()))
            }
        }
    }
}

/// Those that may have a file's commits, the nearest first. A worktree that is gone has left them in the project's.
fn repositories_of<'h>(host: &'h Host, path: &RealPath) -> impl Iterator<Item = Repository<'h>> + use<'h> {
    let outer = |inner: &Repository<'h>| host.repository(&inner.root.parent()).filter(|it| it.root != inner.root);
    std::iter::successors(host.repository(&path.parent()), outer).chain(host.own_repository())
}

/// Of a file outside the repository, the name alone picks the attributes.
fn name_in<'p>(git: &Repository<'_>, path: &'p RealPath) -> &'p str {
    path.within(&git.root).unwrap_or(path.name())
}
