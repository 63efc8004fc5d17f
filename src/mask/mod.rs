//! Filtering what a call prints, so that no secret and no hidden line reaches the model, whichever program printed it.
//!
//! A [`Masker`] knows the machine's secret [`values`] and the [`hidden`] lines, and finds them with the scanners in
//! `secrets`. The hook gives it a whole result. A [`relay`] gives it a command's output as that comes. Nearly every text
//! holds nothing, so all that is costly, such as asking git, waits for a first find. `docs/secrets.md` describes it for users.

pub mod call;
pub mod commit;
mod earlier;
mod hidden;
mod inventory;
mod register;
#[cfg(unix)]
pub mod relay;
#[cfg(unix)]
pub mod relay_process;
pub mod resent;
mod slices;
mod sources;
pub mod spelled;
mod stream;
#[cfg(unix)]
pub mod terminal;
mod typed;
mod unlisted;
mod values;
mod visible;
pub mod write_back;

use std::collections::BTreeSet;
use std::ops::Range;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::host::Host;
use crate::model::path::{RealPath, WrittenPath};
use crate::model::stored::Stored;
use crate::model::text;
use crate::policy::Policy;
use crate::secrets::{self, shape};
use crate::state::frame;
use hidden::HiddenLines;
use inventory::Inventory;
#[cfg(fuzzing)]
pub use stream::{Release, Stream};
use values::{Sought, Values};
use visible::Visible;
pub use visible::files_named_in;

pub struct Masker<'a> {
    host: &'a Host,
    policy: &'a Policy<'a>,
    values: Values<'a>,
    hidden: Option<HiddenLines>,
    visible: Visible<'a>,
    sought: Sought,
    /// The labels of all that it has masked.
    pub labels: BTreeSet<String>,
}

/// What a call may have changed on the disk.
#[derive(Clone, Copy, PartialEq)]
pub enum Changes {
    Any,
    /// Nothing but the files that it names. No tree is walked then, and [`take_stock`] is relied on.
    OnlyNamed,
}

/// A stretch of text that must not be shown, and what its mask says.
struct Span {
    range: Range<usize>,
    label: String,
    /// The label is its own name, and not only its kind.
    is_named: bool,
}

impl<'a> Masker<'a> {
    /// `named` are the files that the call names. A line that it prints is most likely from one of them.
    pub fn new(host: &'a Host, policy: &'a Policy<'a>, named: Vec<RealPath>) -> Masker<'a> {
        Masker::for_call(host, policy, named, Changes::Any, &[])
    }

    /// For the result of a call. `written` are the texts that the agent has put into the call.
    pub fn for_call(
        host: &'a Host,
        policy: &'a Policy<'a>,
        named: Vec<RealPath>,
        changes: Changes,
        written: &[&str],
    ) -> Masker<'a> {
        let recalled = (changes == Changes::OnlyNamed).then(|| Inventory::recall(host, policy, &named)).flatten();
        let inventory = recalled.unwrap_or_else(|| Inventory::take(host, policy, &named));
        let register = sources::register(host, policy, &inventory, &named, written);
        typed::take_note(host, &register.known, written, &named);
        // The tests and the manuals of libraries are full of made-up tokens and logins.
        let shows_only_libraries =
            changes == Changes::OnlyNamed && !named.is_empty() && named.iter().all(|file| policy.is_library(file));
        Masker {
            host,
            policy,
            values: Values::new(host, policy, register),
            hidden: HiddenLines::open(host, policy, inventory.hidden_files),
            visible: Visible::new(host, policy, named, inventory.folders),
            sought: if shows_only_libraries { Sought::Known } else { Sought::All },
            labels: BTreeSet::new(),
        }
    }

    /// Looks at the disk again, for a command that goes on.
    fn refresh(&mut self) {
        self.host.forget();
        let earlier = std::mem::replace(self, Masker::new(self.host, self.policy, Vec::new()));
        self.values.keep(earlier.values);
        self.labels = earlier.labels;
    }

    /// In order, and none overlapping another.
    fn find(&mut self, text: &[u8]) -> Vec<Span> {
        let mut spans = self.values.find(text, self.sought);
        spans.extend(self.values.find_in_dumps(text));
        spans.extend(self.find_hidden(text));
        merged(spans)
    }

    fn find_hidden(&mut self, text: &[u8]) -> Vec<Span> {
        let mut spans = Vec::new();
        if let Some(hidden) = &self.hidden {
            for (range, hash) in slices::find(text, |slice| hidden.find(slice)) {
                if !visible::is_in_real_path(self.host, text, &range) && !self.visible.has(hash, hidden) {
                    spans.push(Span { range, label: label_of(self.host, &hidden.file_with(hash)), is_named: true });
                }
            }
        }
        spans
    }

    /// Where a secret may begin that the text ends in the middle of.
    fn unfinished(&self, text: &[u8]) -> Option<usize> {
        self.values.unfinished(text).into_iter().chain(shape::unfinished(text)).min()
    }

    /// The `part` of a text, with a mask for each span that reaches into it.
    fn apply(&mut self, text: &[u8], part: Range<usize>, spans: Vec<Span>) -> Vec<u8> {
        let mut masked = Vec::with_capacity(part.len());
        let mut copied = part.start;
        for Span { range, label, .. } in
            spans.into_iter().filter(|it| it.range.end > part.start && it.range.start < part.end)
        {
            masked.extend_from_slice(&text[copied..range.start.max(copied)]);
            masked.extend_from_slice(secrets::mask(&label).as_bytes());
            copied = range.end.min(part.end);
            self.labels.insert(label);
        }
        masked.extend_from_slice(&text[copied..part.end]);
        masked
    }

    /// `None` if there is nothing to mask.
    pub fn mask(&mut self, text: &[u8]) -> Option<Vec<u8>> {
        let spans = self.find(text);
        (!spans.is_empty()).then(|| self.apply(text, 0..text.len(), spans))
    }

    /// Masks each string of a part of an event, which is then no longer clean text, but ready to be sent back.
    pub fn mask_json(&mut self, value: &mut Value) {
        match value {
            Value::String(string) => {
                let bytes = text::to_bytes(string);
                match self.mask(&bytes) {
                    Some(masked) => *string = String::from_utf8_lossy(&masked).into_owned(),
                    None if text::has_raw_bytes(string) => *string = String::from_utf8_lossy(&bytes).into_owned(),
                    None => {}
                }
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask_json(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.mask_json(field)),
            _ => {}
        }
    }

    /// The labels of the masks that a relay has put into a text. Text that only looks like one is told by its label.
    pub fn earlier_masks(&self, text: &str) -> BTreeSet<String> {
        let is_hidden = |label: &str| self.policy.hides(&self.host.locate(&WrittenPath::with_gaps(label)));
        let is_real = |label: &&str| self.values.has_label(label) || shape::is_kind(label) || is_hidden(label);
        BTreeSet::from_iter(secrets::mask_labels(text)).into_iter().filter(is_real).map(str::to_owned).collect()
    }

    /// The labels of what a text holds, less what `is_excused`.
    pub fn labels_in(&mut self, text: &[u8], is_excused: impl Fn(&[u8]) -> bool) -> BTreeSet<String> {
        self.find(text)
            .into_iter()
            .filter(|span| !is_excused(&text[span.range.clone()]))
            .map(|span| span.label)
            .collect()
    }
}

/// In order, and none overlapping another.
fn merged(mut spans: Vec<Span>) -> Vec<Span> {
    spans.sort_by_key(|span| (span.range.start, std::cmp::Reverse(span.range.end)));
    spans.dedup_by(|later, first| {
        let overlaps = later.range.start < first.range.end;
        if overlaps {
            first.range.end = first.range.end.max(later.range.end);
        }
        if overlaps && later.is_named && !first.is_named {
            (first.label, first.is_named) = (std::mem::take(&mut later.label), true);
        }
        overlaps
    });
    spans
}

/// Finds the secret files and hidden files that the user may have added since the last call, and those in new commits.
pub fn take_stock(host: &Host, policy: &Policy<'_>) {
    if policy.masks_output() {
        let mut register = sources::register(host, policy, &Inventory::take(host, policy, &[]), &[], &[]);
        earlier::read_history(host, policy, &mut register);
    }
}

/// A file's path from the project or from home.
fn label_of(host: &Host, file: &RealPath) -> String {
    let from_home = || Some(format!("~/{}", file.within(&host.home)?));
    file.within(&host.project).map(str::to_owned).or_else(from_home).unwrap_or_else(|| file.as_str().to_owned())
}

/// The file in the state folder that keeps one kind of record for the project.
fn record_file(host: &Host, kind: &str) -> std::path::PathBuf {
    let name = format!("{}.{kind}", &text::digest(host.project.as_str())[..16]);
    host.stored(Stored::Masks).to_os().join(name)
}

fn read_record<T: DeserializeOwned>(host: &Host, kind: &str) -> Option<T> {
    Some(frame::decode(Stored::Masks, &std::fs::read(record_file(host, kind)).ok()?).ok()?.0)
}

fn write_record(host: &Host, kind: &str, record: &impl Serialize) {
    write_bytes(host, kind, &frame::encode(Stored::Masks, record));
}

/// Every call can be masked with no record at all, so one that cannot be written is no error.
fn write_bytes(host: &Host, kind: &str, content: &[u8]) {
    let file = record_file(host, kind);
    if let (Some(folder), Some(name)) = (file.parent(), file.file_name().and_then(|name| name.to_str()))
        && !crate::state::is_probe(host)
    {
        let _ = crate::state::write_private(folder, name, content);
    }
}
