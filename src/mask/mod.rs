//! Filtering what a call prints, so that no secret and no hidden line reaches the model, whichever program printed it.
//!
//! A [`Masker`] knows the machine's secret [`values`] and the [`hidden`] lines, and finds them with the scanners in
//! `secrets`. The hook gives it a whole result. A [`relay`] gives it a command's output as that comes. Nearly every text
//! holds nothing, so all that is costly, such as asking git, waits for a first find. `docs/secrets.md` describes it for users.

mod hidden;
mod inventory;
#[cfg(unix)]
pub mod relay;
#[cfg(unix)]
pub mod relay_process;
pub mod resent;
mod stream;
#[cfg(unix)]
pub mod terminal;
mod unlisted;
mod values;
mod visible;
pub mod write_back;

use std::collections::BTreeSet;
use std::ops::Range;

use serde_json::Value;

use crate::host::Host;
use crate::model::path::{RealPath, WrittenPath};
use crate::model::stored::Stored;
use crate::model::text;
use crate::policy::Policy;
use crate::secrets::{self, line, shape};
use hidden::HiddenLines;
use inventory::Inventory;
#[cfg(fuzzing)]
pub use stream::{Release, Stream};
use values::Values;
pub use values::in_call as values_in_call;
use visible::Visible;
pub use visible::files_named_in;

pub struct Masker<'a> {
    host: &'a Host,
    policy: &'a Policy<'a>,
    values: Values<'a>,
    hidden: Option<HiddenLines>,
    visible: Visible<'a>,
    /// The labels of all that it has masked.
    pub labels: BTreeSet<String>,
}

/// A stretch of text that must not be shown, and what its mask says.
struct Span {
    range: Range<usize>,
    label: String,
}

impl<'a> Masker<'a> {
    /// `named` are the files that the call names. A line that it prints is most likely from one of them.
    pub fn new(host: &'a Host, policy: &'a Policy<'a>, named: Vec<RealPath>) -> Masker<'a> {
        Masker::with(Inventory::take(host, policy, &named), host, policy, named)
    }

    /// For a result that can come only from the `named` files. It relies on [`take_stock`], and walks no tree.
    pub fn for_named_files(host: &'a Host, policy: &'a Policy<'a>, named: Vec<RealPath>) -> Masker<'a> {
        match Inventory::recall(host, policy, &named) {
            Some(inventory) => Masker::with(inventory, host, policy, named),
            None => Masker::new(host, policy, named),
        }
    }

    fn with(inventory: Inventory, host: &'a Host, policy: &'a Policy<'a>, named: Vec<RealPath>) -> Masker<'a> {
        let Inventory { folders, secret_files, hidden_files } = inventory;
        Masker {
            host,
            policy,
            values: Values::gather(host, policy, &secret_files),
            hidden: HiddenLines::open(host, hidden_files),
            visible: Visible::new(host, policy, named, folders),
            labels: BTreeSet::new(),
        }
    }

    /// Looks at the disk again, for a command that goes on. A value that has since been removed stays known.
    fn refresh(&mut self) {
        self.host.forget();
        let earlier = std::mem::replace(self, Masker::new(self.host, self.policy, Vec::new()));
        self.values.keep(earlier.values);
        self.labels = earlier.labels;
    }

    /// In order, and none overlapping another.
    fn find(&mut self, text: &[u8]) -> Vec<Span> {
        let mut spans = self.values.find(text);
        if let Some(hidden) = &mut self.hidden {
            for (range, hash) in line::find(text, |hash| hidden.has(hash)) {
                if !self.visible.has(hash, hidden) {
                    spans.push(Span { range, label: label_of(self.host, &hidden.file_with(hash)) });
                }
            }
        }
        spans.sort_by_key(|span| (span.range.start, std::cmp::Reverse(span.range.end)));
        spans.dedup_by(|later, first| {
            let overlaps = later.range.start < first.range.end;
            if overlaps {
                first.range.end = first.range.end.max(later.range.end);
            }
            overlaps
        });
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
        for Span { range, label } in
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

/// Finds the secret files and hidden files that the user may have added since the last call.
pub fn take_stock(host: &Host, policy: &Policy<'_>) {
    if policy.masks_output() {
        Inventory::take(host, policy, &[]);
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

/// These records only save time, so one that cannot be written is no error.
fn write_record(host: &Host, kind: &str, content: &[u8]) {
    let file = record_file(host, kind);
    if let (Some(folder), Some(name)) = (file.parent(), file.file_name().and_then(|name| name.to_str()))
        && !crate::state::is_probe(host)
    {
        let _ = crate::state::write_private(folder, name, content);
    }
}
