//! Reading the files that a walk has left pending, as far as there is room and time.
//!
//! No file is left to git, which is no copy of it: a filter may have changed the bytes, and a commit can be pruned. But
//! what git does not have goes first, and of that the small source files, so that data crowds nothing out.

use std::collections::HashSet;
use std::fs;
use std::io::{self, Read};
use std::path::Path;
use std::time::Instant;

use anyhow::Result;

use super::blobs::{BlobId, Form, Known};
use super::budget::Budget;
use super::database::{self, HEADER};
use super::index::{Class, Entry, Index};
use super::settings::Settings;
use super::store::{SCRATCH, Store};
use super::underway::Underway;
use super::version::{Author, Content, Omission};
use super::walk::Findings;
use crate::host::platform::{self, Purpose};
use crate::host::{Host, Stamp};
use crate::model::answer::Answer;
use crate::model::limits;
use crate::model::path::RealPath;

/// An object file of git's that is smaller than this is copied, since a link would take as much room.
const LINKED_BYTES: u64 = 256 << 10;

/// Why the files are being read.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Need {
    /// A call might change anything.
    #[default]
    Usual,
    /// A call is seen to destroy them, so they have an allowance of their own.
    AtRisk,
    /// The same, but they are too much to copy in any case. They are kept only if the disk can clone them.
    TooMuchAtRisk,
    /// A restore is about to replace them, so they are kept whatever their size.
    Displaced,
}

/// In the order in which they are saved.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Source,
    Data,
    Committed,
    InGit,
}

pub struct Saver<'a> {
    pub host: &'a Host,
    pub store: &'a Store,
    pub index: &'a mut Index,
    pub settings: &'a Settings<'a>,
    pub need: Need,
    /// The restore whose work is being looked at.
    pub restore: Option<&'a Underway>,
}

/// What there was no time for.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub enum Backlog {
    #[default]
    Nothing,
    /// Only files that git has too.
    Committed,
    Work,
}

struct Wanted {
    rank: Rank,
    size: u64,
    real: RealPath,
    /// About how much the store will grow by.
    growth: u64,
    /// It has come out of the store. Unless it is read, it cannot be known as the restore's work and taken back.
    is_restored: bool,
}

/// How many more bytes may be saved.
struct Allowance {
    uncommitted: u64,
    committed: u64,
    /// For source files, once the rest is used up.
    reserve: u64,
}

impl Allowance {
    const BOUNDLESS: Allowance = Allowance { uncommitted: u64::MAX, committed: u64::MAX, reserve: 0 };

    fn take(&mut self, rank: Rank, bytes: u64) -> bool {
        let left = match rank {
            Rank::Source if bytes > self.uncommitted => &mut self.reserve,
            Rank::Source | Rank::Data => &mut self.uncommitted,
            Rank::Committed | Rank::InGit => &mut self.committed,
        };
        left.checked_sub(bytes).map(|rest| *left = rest).is_some()
    }
}

impl Saver<'_> {
    pub fn save(&mut self, findings: &Findings) -> Result<Backlog> {
        let wanted = self.wanted(findings)?;
        let fitting = self.fitting(&wanted)?;
        let total = wanted.iter().zip(&fitting).filter(|(_, fits)| **fits).map(|(file, _)| file.size).sum();
        let mut meter = self.settings.meter("Saving", total);
        let mut backlog = Backlog::Nothing;
        let mut clones = Answer::CannotSay;
        for (file, fits) in wanted.iter().zip(fitting) {
            let Some(mut entry) = self.index.entry(&file.real)? else { continue };
            let is_gits = file.rank >= Rank::Committed;
            let deadline = if is_gits { self.settings.deadline_for_committed } else { self.settings.deadline };
            let is_late = deadline.is_some_and(|deadline| Instant::now() > deadline);
            entry.version.content = match self.link(&file.real, &mut entry)? {
                Some(id) => Content::File(id),
                None if is_late && (fits || clones.is_yes()) => Content::Unsaved(Omission::Pending),
                None if fits => self.read(&file.real, &mut entry, deadline, &mut meter)?,
                None if clones == Answer::No && self.need != Need::Displaced => Content::Unsaved(Omission::TooLarge),
                None => self.keep_whole(&file.real, &mut entry, &mut clones)?,
            };
            if entry.version.omission() == Some(Omission::Pending) && backlog != Backlog::Work {
                backlog = if is_gits { Backlog::Committed } else { Backlog::Work };
            }
            self.index.set_entry(&file.real, Some(entry))?;
        }
        Ok(backlog)
    }

    /// The files that have to be read, in order.
    fn wanted(&mut self, findings: &Findings) -> Result<Vec<Wanted>> {
        let mut wanted = Vec::new();
        for real in &findings.pending {
            let Some(entry) = self.index.entry(real)? else { continue };
            let stamp = entry.version.stamp;
            if let Some(content) = findings.gone.get(&stamp) {
                self.index.update_entry(real, |entry| entry.version.content = content.clone())?;
                continue;
            }
            let before = findings.touched.get(real).and_then(|touch| touch.before.as_ref());
            let saved = before.filter(|it| it.version.blob().is_some()).map_or(0, |it| it.version.stamp.size);
            let target = self.restore.and_then(|restore| restore.targets.get(&self.store.place.key(real)));
            let is_restored = matches!(target, Some(Some(Content::File(_) | Content::Database(_))));
            let growth = if is_restored { 0 } else { stamp.size.saturating_sub(saved) };
            wanted.push(Wanted { rank: rank(&entry), size: stamp.size, real: real.clone(), growth, is_restored });
        }
        wanted.sort_by_key(|file| (file.rank, file.size));
        Ok(wanted)
    }

    /// Whether there is room for each.
    fn fitting(&mut self, wanted: &[Wanted]) -> Result<Vec<bool>> {
        let total = wanted.iter().fold(0, |total: u64, file| total.saturating_add(file.size));
        if total <= limits::SOURCE_FILE_BYTES {
            return Ok(vec![true; wanted.len()]);
        }
        let budget = Budget::new(self.host, &self.store.place, self.settings);
        let mut allowance = match self.need {
            Need::Usual => self.allowance(&budget)?,
            Need::TooMuchAtRisk => Allowance { uncommitted: 0, committed: 0, reserve: budget.for_source() },
            Need::AtRisk | Need::Displaced => {
                Allowance { uncommitted: budget.for_one_project(), ..Allowance::BOUNDLESS }
            }
        };
        let mut fitting =
            Vec::from_iter(wanted.iter().map(|file| allowance.take(file.rank, file.size) || file.is_restored));
        let growth = wanted.iter().zip(&fitting).filter(|(_, fits)| **fits).map(|(file, _)| file.growth).sum();
        if self.need != Need::Displaced {
            budget.make_room(self.store, growth)?;
        }
        let mut room = budget.room();
        // Small committed files are source too, though they are less urgent.
        let mut by_claim = Vec::from_iter(wanted.iter().zip(&mut fitting).filter(|(_, fits)| **fits));
        by_claim.sort_by_key(|(file, _)| {
            matches!(file.rank, Rank::Data | Rank::InGit) || file.size > limits::SOURCE_FILE_BYTES
        });
        for (file, fits) in by_claim {
            *fits = file.growth <= room || file.rank == Rank::Source;
            room = if *fits { room.saturating_sub(file.growth) } else { room };
        }
        Ok(fitting)
    }

    /// What is saved of the project already counts against it.
    fn allowance(&self, budget: &Budget<'_>) -> Result<Allowance> {
        let each = budget.for_one_project();
        let mut allowance = Allowance { uncommitted: each, committed: each, reserve: 0 };
        let mut counted = HashSet::new();
        self.index.visit_all(|_, listing| {
            for entry in listing
                .entries
                .iter()
                .filter(|it| it.version.blob().is_some_and(|id| !id.is_of_whole_file() && counted.insert(id)))
            {
                let left =
                    if rank(entry) < Rank::Committed { &mut allowance.uncommitted } else { &mut allowance.committed };
                *left = left.saturating_sub(entry.version.stamp.size);
            }
        })?;
        Ok(Allowance { reserve: budget.for_source(), ..allowance })
    }

    /// git never changes an object file, so a second name keeps it for nothing.
    fn link(&self, real: &RealPath, entry: &mut Entry) -> Result<Option<BlobId>> {
        let stamp = entry.version.stamp;
        let is_object =
            entry.class == Class::InGit && real.has_components("objects") && stamp.permissions() & 0o222 == 0;
        if !is_object || stamp.size < LINKED_BYTES {
            return Ok(None);
        }
        let linked = self.store.put_file(Form::Clone, stamp, |copy| fs::hard_link(real.to_os(), copy))?.ok();
        // The new name counts as a change of the file.
        if let Ok(Some(stamp)) = Stamp::of(real) {
            entry.version.stamp = stamp;
        }
        Ok(linked)
    }

    fn read(
        &self,
        real: &RealPath,
        entry: &mut Entry,
        deadline: Option<Instant>,
        meter: &mut dyn FnMut(u64),
    ) -> Result<Content> {
        // A link or a FIFO may have taken its place by now.
        let Ok(file) = platform::open_directly(&real.to_os(), Purpose::Read) else {
            return Ok(Content::Unsaved(Omission::Unreadable));
        };
        let mut source = Timed { source: file.take(entry.version.stamp.size), deadline, meter };
        let mut start = Vec::new();
        let put = match source.by_ref().take(HEADER.len() as u64).read_to_end(&mut start) {
            Ok(_) if start == HEADER => self.read_database(real, entry, deadline, source.meter)?.map(Content::Database),
            Ok(_) => self.store.put(start.chain(source), self.known())?.map(Content::File),
            Err(cause) => Err(cause),
        };
        Ok(put.unwrap_or_else(|cause| match cause.kind() {
            io::ErrorKind::TimedOut => Content::Unsaved(Omission::Pending),
            _ => Content::Unsaved(Omission::Unreadable),
        }))
    }

    fn read_database(
        &self,
        real: &RealPath,
        entry: &mut Entry,
        deadline: Option<Instant>,
        meter: &mut dyn FnMut(u64),
    ) -> Result<io::Result<BlobId>> {
        let mut put = |path: &Path| match platform::open_directly(path, Purpose::Read) {
            Ok(source) => self.store.put(Timed { source, deadline, meter }, self.known()),
            Err(cause) => Ok(Err(cause)),
        };
        let at_rest = database::stamps_at_rest(real);
        let Some(stamps) = at_rest.or_else(|| database::stamps(real)) else {
            return Ok(Err(io::ErrorKind::NotFound.into()));
        };
        (entry.version.stamp, entry.journal, entry.is_fresh) = (stamps.0, stamps.1, at_rest.is_none());
        if let Some((_, None)) = at_rest {
            let id = put(&real.to_os())?;
            if database::stamps(real) == at_rest {
                return Ok(id);
            }
        }
        let scratch = tempfile::Builder::new().prefix(SCRATCH).tempdir_in(self.store.place.folder.to_os())?;
        let copy = scratch.path().join("copy");
        match database::copy(real, &copy) {
            Ok(()) => put(&copy),
            Err(cause) => Ok(Err(io::Error::other(cause))),
        }
    }

    /// For a file that there is no room for. A clone takes none until the file changes. `clones` learns whether
    /// the disk makes them.
    fn keep_whole(&self, real: &RealPath, entry: &mut Entry, clones: &mut Answer) -> Result<Content> {
        let is_database = database::is_database(real);
        let at_rest = if is_database { database::stamps_at_rest(real) } else { None };
        let (stamp, is_displaced) = (entry.version.stamp, self.need == Need::Displaced);
        let clone = |copy: &Path| {
            if is_database && (is_displaced || !matches!(at_rest, Some((_, None)))) {
                return Err(io::ErrorKind::ResourceBusy.into());
            }
            platform::open_directly(&real.to_os(), Purpose::Read)?;
            let cloned = reflink_copy::reflink(real.to_os(), copy);
            *clones = cloned.is_ok().into();
            cloned
        };
        let mut kept = self.store.put_file(Form::Clone, stamp, clone)?;
        if kept.is_err() && is_displaced {
            kept = self.store.put_file(Form::Copy, stamp, |copy| match is_database {
                true => database::copy(real, copy).map_err(io::Error::other),
                false => fs::copy(real.to_os(), copy).map(drop),
            })?;
        }
        Ok(match kept {
            Ok(id) if !is_database => Content::File(id),
            Ok(id) if database::stamps(real) == at_rest => {
                entry.journal = at_rest.and_then(|(_, journal)| journal);
                Content::Database(id)
            }
            _ => Content::Unsaved(Omission::TooLarge),
        })
    }

    /// The original is about to go, so a copy is not taken on trust.
    fn known(&self) -> Known {
        if self.need == Need::Displaced { Known::Verify } else { Known::Trust }
    }
}

fn rank(entry: &Entry) -> Rank {
    match entry.class {
        Class::InGit => Rank::InGit,
        _ if entry.version.author == Author::Commit => Rank::Committed,
        Class::Tracked | Class::Untracked if entry.version.stamp.size <= limits::SOURCE_FILE_BYTES => Rank::Source,
        _ => Rank::Data,
    }
}

/// A file that tells how far it has been read, and fails once time is up.
struct Timed<'a, R> {
    source: R,
    deadline: Option<Instant>,
    meter: &'a mut dyn FnMut(u64),
}

impl<R: Read> Read for Timed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.deadline.is_some_and(|deadline| Instant::now() > deadline) {
            return Err(io::ErrorKind::TimedOut.into());
        }
        self.source.read(buffer).inspect(|bytes| (self.meter)(*bytes as u64))
    }
}
