//! The files that a client watches, and whether it is about to send something that must be masked. See `agent::resend`.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::ops::Range;

use memchr::memmem;
use serde::{Deserialize, Serialize};
use similar::Algorithm;

use super::Masker;
use crate::agent::resend;
use crate::host::Stamp;
use crate::host::platform::Time;
use crate::host::{Host, platform};
use crate::model::path::RealPath;
use crate::model::stored::Stored;
use crate::model::text;
use crate::state::{self, frame};

const RECORD: &str = "watched";
/// The client remembers 100 files of a session, and there may be several sessions.
const MOST_FILES: usize = 300;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct WatchedFile {
    watcher: String,
    file: RealPath,
    modified: Time,
    /// A short checksum of each line, if it held something to mask. If it did not, all that it holds later is new.
    lines: Option<Vec<u16>>,
    /// A short checksum of each text to mask that the model has written there itself, and so has seen.
    typed: BTreeSet<u16>,
    /// The model has been asked to end the watching.
    is_advised: bool,
}

/// The record of a project's watched files, as one session or subagent sees it. It is locked until it is dropped.
pub struct Watched {
    record: File,
    watcher: String,
    before: Vec<WatchedFile>,
    files: Vec<WatchedFile>,
}

/// A change that the client is about to send, with the labels of what is in or beside it.
pub struct Exposure {
    pub file: RealPath,
    pub labels: BTreeSet<String>,
}

impl Watched {
    /// `None` if no file has ever been watched here.
    pub fn open(host: &Host, watcher: String) -> Option<Watched> {
        let file = super::record_file(host, RECORD);
        let opened = (!state::is_probe(host)).then(|| File::options().read(true).write(true).open(file));
        let mut record = opened?.ok()?;
        let mut bytes = Vec::new();
        let _ = record.lock().and_then(|()| record.read_to_end(&mut bytes));
        let files: Vec<WatchedFile> = frame::decode(Stored::Masks, &bytes).map(|(files, _)| files).unwrap_or_default();
        Some(Watched { record, watcher, before: files.clone(), files })
    }

    pub fn create(host: &Host, watcher: String) -> Option<Watched> {
        let file = super::record_file(host, RECORD);
        if !state::is_probe(host) {
            platform::make_private_folder(file.parent()?).ok()?;
            platform::private_file().write(true).create(true).truncate(false).open(file).ok()?;
        }
        Watched::open(host, watcher)
    }

    /// `inputs` are the texts that the model has put into the call.
    pub fn start(&mut self, file: &RealPath, inputs: &[&str], masker: &mut Masker<'_>) {
        let mut typed = self.own(file).map(|watched| watched.typed.clone()).unwrap_or_default();
        self.stop(file);
        let Some(modified) = time_of(file).filter(|_| resend::may_be_sent(file.name())) else { return };
        let content = read(masker.host, file);
        let found = Vec::from_iter(masker.find(&content).into_iter().map(|span| &content[span.range]));
        let is_typed = |text: &&&[u8]| inputs.iter().any(|input| memmem::find(input.as_bytes(), text).is_some());
        typed.extend(found.iter().filter(is_typed).map(|text| checksum(text)));
        let lines = found.iter().any(|text| !typed.contains(&checksum(text))).then(|| checksums(&content));
        let (watcher, file) = (self.watcher.clone(), file.clone());
        self.files.push(WatchedFile { watcher, file, modified, lines, typed, is_advised: false });
    }

    fn own(&self, file: &RealPath) -> Option<&WatchedFile> {
        self.files.iter().find(|watched| watched.watcher == self.watcher && watched.file == *file)
    }

    pub fn stop(&mut self, file: &RealPath) {
        self.files.retain(|watched| watched.watcher != self.watcher || watched.file != *file);
    }

    /// Those that have a later time than when the watching began.
    pub fn changed(&self) -> Vec<RealPath> {
        let own = self.files.iter().filter(|watched| watched.watcher == self.watcher);
        let changed = own.filter(|watched| time_of(&watched.file) > Some(watched.modified));
        changed.map(|watched| watched.file.clone()).collect()
    }

    /// Looks at the changes that the next request will have. A file is no longer watched once its change has been sent,
    /// so those that expose nothing are forgotten.
    pub fn exposures(&mut self, masker: &mut Masker<'_>) -> Vec<Exposure> {
        let mut exposures = Vec::new();
        for file in self.changed() {
            let content = read(masker.host, &file);
            let own = self.own(&file);
            let sent = sent_parts(own.and_then(|watched| watched.lines.as_deref()), &content);
            let is_sent =
                |found: &Range<usize>| sent.iter().any(|part| part.start < found.end && found.start < part.end);
            let is_typed =
                |found: &Range<usize>| own.is_some_and(|it| it.typed.contains(&checksum(&content[found.clone()])));
            let spans = masker.find(&content).into_iter().filter(|span| is_sent(&span.range) && !is_typed(&span.range));
            let labels = BTreeSet::from_iter(spans.map(|span| span.label));
            if !labels.is_empty() {
                exposures.push(Exposure { file, labels });
            } else if sent.is_empty() {
                self.start(&file, &[], masker);
            } else {
                self.stop(&file);
            }
        }
        exposures
    }

    /// The files with something to mask in them that the model has not yet been told about.
    pub fn take_unadvised(&mut self) -> Vec<RealPath> {
        let own = self.files.iter_mut().filter(|watched| watched.watcher == self.watcher);
        let mut unadvised = Vec::new();
        for watched in own.filter(|watched| watched.lines.is_some() && !watched.is_advised) {
            watched.is_advised = true;
            unadvised.push(watched.file.clone());
        }
        unadvised
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        self.files.drain(..self.files.len().saturating_sub(MOST_FILES));
        if self.files != self.before {
            let _ = platform::write_all_at(&self.record, &frame::encode(Stored::Masks, &self.files), 0);
        }
    }
}

/// The stretches of `content` that the client sends, given the checksums of its earlier lines.
fn sent_parts(earlier: Option<&[u16]>, content: &[u8]) -> Vec<Range<usize>> {
    let Some(earlier) = earlier else { return std::iter::once(0..content.len()).collect() };
    let ends = lines(content).scan(0, |end, line| {
        *end += line.len();
        Some(*end)
    });
    let starts = Vec::from_iter([0].into_iter().chain(ends));
    let changes = similar::capture_diff_slices(Algorithm::Myers, earlier, &checksums(content));
    // The client may find another of several equally short ways to tell the change, so a margin is added.
    let hunks = similar::group_diff_ops(changes, resend::CONTEXT_LINES + 2);
    let part = |hunk: &Vec<similar::DiffOp>| {
        Some(starts[hunk.first()?.new_range().start]..starts[hunk.last()?.new_range().end])
    };
    hunks.iter().filter_map(part).collect()
}

fn lines(content: &[u8]) -> impl Iterator<Item = &[u8]> {
    content.split_inclusive(|byte| *byte == b'\n')
}

fn checksums(content: &[u8]) -> Vec<u16> {
    lines(content).map(checksum).collect()
}

/// It is too short to test a guess at a secret with.
fn checksum(text: &[u8]) -> u16 {
    crc32fast::hash(text) as u16
}

fn time_of(file: &RealPath) -> Option<Time> {
    Some(Stamp::of(file).ok()??.modified)
}

fn read(host: &Host, file: &RealPath) -> Vec<u8> {
    host.read(file).map(|content| text::to_bytes(&content).into_owned()).unwrap_or_default()
}
