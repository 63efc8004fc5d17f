//! git's index, read without starting git.

use std::collections::BTreeSet;

use gix_index::entry::{Flags, Stage};
use tempfile::TempPath;

use super::{ObjectId, Repository};
use crate::host::platform;
use crate::model::path::{self, Kind, RealPath};
use crate::model::text;

pub struct Index(gix_index::State);

/// What git noted of a file when it last read it. Times are seconds since 1970, and nanoseconds.
#[derive(Clone, Copy)]
pub struct Indexed {
    pub id: ObjectId,
    pub size: u64,
    pub modified: (i64, u32),
    pub changed: (i64, u32),
    /// The file was older than the index, so any later write would have given it another time.
    pub is_settled: bool,
}

impl Index {
    /// `None` if it must be left to git: it is damaged, or of a kind that cannot be read here.
    pub fn read(repository: &Repository<'_>) -> Option<Index> {
        Index::read_from(repository, &repository.host.real(&repository.own_folder().child("index")))
    }

    pub fn read_from(repository: &Repository<'_>, file: &RealPath) -> Option<Index> {
        let (host, hash) = (repository.host, repository.hash_kind());
        let folder = repository.own_folder();
        match host.kind(file) {
            Some(Kind::File) => {}
            // Nothing has been added to a new repository yet.
            None if host.kind(&folder.child("HEAD")).is_some() => return Some(Index(gix_index::State::new(hash))),
            _ => return None,
        }
        // git does not verify the checksum either. A thread would cost more than it saves.
        let skips_checksum = true;
        let options = gix_index::decode::Options { thread_limit: Some(1), ..Default::default() };
        let read = || gix_index::File::at(file.to_os(), hash, skips_checksum, options);
        Some(Index(read().ok()?.into()))
    }

    /// Whether it leaves out the paths that are not checked out.
    pub fn is_sparse(&self) -> bool {
        self.0.is_sparse()
    }

    /// The path of each entry, and the id of its content.
    pub fn files(&self) -> impl Iterator<Item = (text::Text, gix_hash::ObjectId)> {
        self.0.entries().iter().map(|entry| (text::clean(&**entry.path(&self.0)), entry.id))
    }

    pub fn entry(&self, relative: &str) -> Option<Indexed> {
        let entry = self.0.entry_by_path_and_stage((*text::to_bytes(relative)).into(), Stage::Unconflicted)?;
        let time = |time: gix_index::entry::stat::Time| (i64::from(time.secs), time.nsecs);
        let written = self.0.timestamp();
        Some(Indexed {
            id: entry.id.into(),
            size: entry.stat.size.into(),
            modified: time(entry.stat.mtime),
            changed: time(entry.stat.ctime),
            is_settled: time(entry.stat.mtime) < (written.unix_seconds(), written.nanoseconds()),
        })
    }

    /// A temporary copy, in which git is told not to look at these files.
    pub fn copy_assuming_unchanged(&self, names: &BTreeSet<String>) -> Option<TempPath> {
        let mut state = self.0.clone();
        for name in names {
            let name = text::to_bytes(name);
            state.entry_mut_by_path_and_stage((*name).into(), Stage::Unconflicted)?.flags.insert(Flags::ASSUME_VALID);
        }
        let copy = tempfile::NamedTempFile::new().ok()?.into_temp_path();
        std::fs::write(&copy, content_of(state)?).ok()?;
        // By this time, git tells which files may have changed since, though their own times have not.
        let written = self.0.timestamp();
        platform::set_modified(&copy, (written.unix_seconds(), written.nanoseconds())).ok()?;
        Some(copy)
    }

    /// The paths whose files git is told to leave alone.
    pub fn skipped(&self) -> impl Iterator<Item = text::Text> {
        let skipped = self.0.entries().iter().filter(|entry| entry.flags.contains(Flags::SKIP_WORKTREE));
        skipped.map(|entry| text::clean(&**entry.path(&self.0)))
    }

    /// Its content with just those paths skipped that `is_to_skip`, given whether each is now. `None` if nothing changes.
    pub fn skipping(mut self, is_to_skip: impl Fn(&str, bool) -> bool) -> Option<Vec<u8>> {
        let mut has_changed = false;
        for (entry, name) in self.0.entries_mut_with_paths() {
            let is_skipped = entry.flags.contains(Flags::SKIP_WORKTREE);
            if entry.stage() == Stage::Unconflicted && is_to_skip(&text::clean(&**name), is_skipped) != is_skipped {
                entry.flags.toggle(Flags::SKIP_WORKTREE);
                entry.flags.set(Flags::EXTENDED, entry.flags.intersects(Flags::SKIP_WORKTREE | Flags::INTENT_TO_ADD));
                has_changed = true;
            }
        }
        has_changed.then(|| content_of(self.0))?
    }

    /// Whether it has anything at or below a path from the root.
    pub fn has(&self, relative: &str) -> bool {
        if relative.is_empty() {
            return !self.0.entries().is_empty();
        }
        let (name, as_folder) = (text::to_bytes(relative), path::join(relative, ""));
        self.0.entry_index_by_path((*name).into()).is_ok()
            || self.0.prefixed_entries((*text::to_bytes(&as_folder)).into()).is_some()
    }

    /// Whether it has a file with this content. Where a filter changes the content, nothing matches.
    pub fn has_content(&self, relative: &str, content: &str) -> bool {
        self.entry(relative).is_some_and(|entry| entry.id.names(&text::to_bytes(content)))
    }
}

/// Without the caches that git adds, and can make again.
fn content_of(state: gix_index::State) -> Option<Vec<u8>> {
    let options = gix_index::write::Options { extensions: gix_index::write::Extensions::None, skip_hash: false };
    let mut content = Vec::new();
    gix_index::File::from_state(state, "index").write_to(&mut content, options).ok()?;
    Some(content)
}
