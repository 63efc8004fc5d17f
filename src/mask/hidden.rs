//! The lines of the hidden files and their runs of words, as a table of their hashes.
//!
//! Reading thousands of files for each result would be slow, so the table is kept in the state folder, under a digest
//! of the files' stamps. A short result reads only the few slots that it needs.

use std::collections::BTreeMap;
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::earlier::Earlier;
use super::inventory::HiddenIn;
use crate::host::Host;
use crate::host::Stamp;
use crate::host::git::ObjectId;
use crate::host::parallel;
use crate::host::platform::{self, Folder};
use crate::model::path::RealPath;
use crate::model::stored::Stored;
use crate::model::text::Text;
use crate::model::{limits, text};
use crate::policy::Policy;
use crate::secrets::line::{self, LineHash};
use crate::secrets::sieve::Sieve;
use crate::secrets::{self, run, tripwire};

const RECORD: &str = "lines";
/// A slot is zero, or the high bits of a line's hash and then the number of its file.
const NUMBER_BITS: u32 = 20;
const SLOT_BYTES: usize = size_of::<u64>();
/// Slots that one read fetches. A line is nearly always within so many of its place.
const SLOTS_PER_READ: usize = 8;
/// After so many reads, reading the whole table is quicker.
const MOST_READS: usize = 2000;
const RUNS_PER_BATCH: usize = 256;

pub struct HiddenLines {
    files: Vec<HiddenIn>,
    /// Their versions in git, which are numbered after them.
    earlier: Vec<(RealPath, ObjectId)>,
    table: Table,
}

/// The digest, and then a number of slots that is a power of two.
struct Table {
    slots: usize,
    /// `None` if it has just been built.
    file: Option<File>,
    reads: AtomicUsize,
    whole: OnceLock<WholeTable>,
}

struct WholeTable {
    bytes: Vec<u8>,
    sieve: Sieve,
}

impl HiddenLines {
    /// `None` if there are no hidden files.
    pub fn open(host: &Host, policy: &Policy<'_>, files: Vec<HiddenIn>) -> Option<HiddenLines> {
        let earlier = if policy.hidden_patterns().is_empty() { Vec::new() } else { Earlier::read(host, policy).hidden };
        if files.is_empty() && earlier.is_empty() {
            return None;
        }
        let stamps = parallel::map(&files, files.iter().map(|hidden| hidden.names.len()).sum(), stamps_of).concat();
        let mut hasher = DefaultHasher::new();
        // The table of another release is made anew, since that may have hashed other lines.
        (Stored::Masks.version(), env!("CARGO_PKG_VERSION"), &stamps, postcard::to_stdvec(&earlier).ok())
            .hash(&mut hasher);
        let digest = hasher.finish();
        let table = Table::stored(host, digest).unwrap_or_else(|| {
            let now = Stamp::now();
            let bytes = build(host, &files, &stamps, &earlier, digest);
            if !stamps.iter().any(|stamp| stamp.was_fresh_at(now)) {
                super::write_bytes(host, RECORD, &bytes);
            }
            Table::built(bytes)
        });
        Some(HiddenLines { files, earlier, table })
    }

    pub fn has(&self, hash: LineHash) -> bool {
        self.table.file_number(hash).is_some()
    }

    /// Where a text quotes one of the lines, and the part of each run on each line.
    pub fn find(&self, text: &[u8]) -> Vec<(Range<usize>, LineHash)> {
        let mut found = line::find(text, |hash| self.has(hash));
        // A large table is in no cache. Asked in a row, the processor fetches many of its slots at once.
        let mut batch = Vec::with_capacity(RUNS_PER_BATCH);
        let mut look_up = |batch: &mut Vec<(Range<usize>, LineHash)>| {
            for (range, hash) in batch.drain(..).filter(|(_, hash)| self.has(*hash)) {
                found.extend(run::by_line(text, range).map(|part| (part, hash)));
            }
        };
        run::each(text, |range, hash| {
            batch.push((range, hash));
            if batch.len() == RUNS_PER_BATCH {
                look_up(&mut batch);
            }
        });
        look_up(&mut batch);
        found
    }

    /// A file that has the line, which must be one that it [`has`](Self::has).
    pub fn file_with(&self, hash: LineHash) -> RealPath {
        let mut number = self.table.file_number(hash).unwrap_or(0);
        for HiddenIn { folder, names } in &self.files {
            match names.get(number) {
                Some(name) => return folder.child(name),
                None => number -= names.len(),
            }
        }
        self.earlier.get(number).map_or_else(RealPath::root, |(file, _)| file.clone())
    }
}

/// A file that cannot be looked at has an empty stamp.
fn stamps_of(hidden: &HiddenIn) -> Vec<Stamp> {
    let folder = Folder::open(&hidden.folder.to_os());
    let stamp_of = |name: &String| Stamp::at(folder.as_ref()?, &text::to_os(name)).ok()?;
    hidden.names.iter().map(|name| stamp_of(name).unwrap_or_default()).collect()
}

/// The smallest files go first, so that data does not crowd out source.
fn build(host: &Host, files: &[HiddenIn], stamps: &[Stamp], earlier: &[(RealPath, ObjectId)], digest: u64) -> Vec<u8> {
    let paths = files.iter().flat_map(|hidden| hidden.names.iter().map(|name| hidden.folder.child(name)));
    let mut by_size = Vec::from_iter(paths.enumerate().take((1 << NUMBER_BITS) - earlier.len()));
    by_size.sort_by_key(|(number, _)| stamps[*number].size);
    let (mut used, mut entries) = (0, Vec::new());
    let mut add = |number: usize, read: &mut dyn FnMut(u64) -> Option<Text>| {
        let Some(content) = limits::MASKED_HIDDEN_BYTES.checked_sub(used).and_then(read) else { return };
        used += content.len() as u64;
        let hashes = hashes_of(&content, used <= limits::MASKED_RUNS_BYTES);
        entries.extend(hashes.into_iter().map(|hash| (hash, number as u64)));
    };
    by_size.iter().for_each(|(number, file)| add(*number, &mut |most| host.read_start(file, most)));
    let mut readers = BTreeMap::new();
    for ((file, id), number) in earlier.iter().zip(stamps.len()..) {
        let Some(git) = host.repository(file) else { continue };
        if let Some(objects) = readers.entry(git.root.clone()).or_insert_with(|| git.objects()) {
            add(number, &mut |most| objects.read(*id, most.min(limits::FILE_BYTES)).map(|bytes| text::clean(&bytes)));
        }
    }
    // Of two files that have a line, the one that is entered last names its mask.
    entries.reverse();

    let mut slots = vec![0; (2 * entries.len()).next_power_of_two().max(SLOTS_PER_READ)];
    for (hash, number) in entries {
        let mut place = hash.0 as usize % slots.len();
        while slots[place] != 0 && !is_of(slots[place], hash) {
            place = (place + 1) % slots.len();
        }
        slots[place] = hash.0 >> NUMBER_BITS << NUMBER_BITS | number;
    }
    [digest].into_iter().chain(slots).flat_map(u64::to_le_bytes).collect()
}

/// What a hidden file is known by.
pub fn hashes_of(content: &str, with_runs: bool) -> Vec<LineHash> {
    let decoded = secrets::decoded(content);
    let bytes = text::to_bytes(&decoded);
    // A decoy must get through, to set off the alarm.
    if bytes.iter().take(8 << 10).any(|byte| *byte == 0) || tripwire::is_tripped(&decoded) {
        return Vec::new();
    }
    let wide = if *decoded == *content { Vec::new() } else { secrets::wide_forms(&decoded) };
    let mut hashes = Vec::from_iter(wide.iter().flat_map(|form| line::hashes(form)));
    for part in line::without_imports(&bytes) {
        hashes.extend(line::hashes(part));
        hashes.extend(with_runs.then(|| run::hashes(part)).into_iter().flatten());
    }
    hashes
}

fn is_of(slot: u64, hash: LineHash) -> bool {
    slot >> NUMBER_BITS == hash.0 >> NUMBER_BITS
}

/// What the sieve knows a hash or its slot by.
fn high_half(slot: u64) -> u32 {
    (slot >> u32::BITS) as u32
}

fn slots_in(bytes: &[u8]) -> impl Iterator<Item = u64> {
    bytes.as_chunks().0.iter().map(|bytes| u64::from_le_bytes(*bytes))
}

impl WholeTable {
    fn of(bytes: Vec<u8>) -> WholeTable {
        let filled = || slots_in(&bytes).skip(1).filter(|slot| *slot != 0);
        WholeTable { sieve: Sieve::of(filled().map(high_half), filled().count()), bytes }
    }
}

impl Table {
    fn stored(host: &Host, digest: u64) -> Option<Table> {
        let file = File::open(super::record_file(host, RECORD)).ok()?;
        let slots = (file.metadata().ok()?.len() as usize / SLOT_BYTES).checked_sub(1)?;
        let mut stored_digest = [0; SLOT_BYTES];
        platform::read_exact_at(&file, &mut stored_digest, 0).ok()?;
        let table = Table { slots, file: Some(file), reads: AtomicUsize::new(0), whole: OnceLock::new() };
        (u64::from_le_bytes(stored_digest) == digest && slots.is_power_of_two()).then_some(table)
    }

    fn built(bytes: Vec<u8>) -> Table {
        let slots = bytes.len() / SLOT_BYTES - 1;
        Table { slots, file: None, reads: AtomicUsize::new(0), whole: WholeTable::of(bytes).into() }
    }

    fn file_number(&self, hash: LineHash) -> Option<usize> {
        if self.whole.get().is_some_and(|whole| !whole.sieve.may_have(high_half(hash.0))) {
            return None;
        }
        let mut buffer = [0; SLOTS_PER_READ * SLOT_BYTES];
        let (mut place, mut seen) = (hash.0 as usize & (self.slots - 1), 0);
        while seen < self.slots {
            let count = SLOTS_PER_READ.min(self.slots - place);
            for slot in slots_in(self.read(place, &mut buffer[..count * SLOT_BYTES])) {
                if slot == 0 {
                    return None;
                } else if is_of(slot, hash) {
                    return Some((slot % (1 << NUMBER_BITS)) as usize);
                }
            }
            seen += count;
            place = (place + count) % self.slots;
        }
        None
    }

    /// As many slots from `place` on as fit in the buffer.
    fn read<'t>(&'t self, place: usize, buffer: &'t mut [u8]) -> &'t [u8] {
        let start = (place + 1) * SLOT_BYTES;
        if self.whole.get().is_none() && self.reads.fetch_add(1, Ordering::Relaxed) < MOST_READS {
            self.read_from_file(start, buffer);
            return buffer;
        }
        let whole = self.whole.get_or_init(|| {
            let mut bytes = vec![0; (self.slots + 1) * SLOT_BYTES];
            self.read_from_file(0, &mut bytes);
            WholeTable::of(bytes)
        });
        &whole.bytes[start..start + buffer.len()]
    }

    /// A disk that fails is a panic, which withholds the result.
    fn read_from_file(&self, start: usize, buffer: &mut [u8]) {
        let read = self.file.as_ref().and_then(|file| platform::read_exact_at(file, buffer, start as u64).ok());
        read.expect("the table of hidden lines cannot be read");
    }
}
