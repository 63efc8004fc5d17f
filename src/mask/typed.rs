//! The tokens and logins that the agent has itself written into a file, as it does for a test. The model has seen them, so
//! their shape alone is no reason to mask them.

use crate::host::Host;
use crate::model::path::RealPath;
use crate::model::text;
use crate::secrets::known::Known;
use crate::secrets::{login, shape};

const RECORD: &str = "typed";
/// Only the latest are kept.
const MOST_KEPT: usize = 1000;

/// Their fingerprints, as `Known::identify` gives them.
pub fn fingerprints(host: &Host) -> Vec<u64> {
    super::read_record(host, RECORD).unwrap_or_default()
}

/// Notes those that stand both in a call's `inputs` and in one of the `files` that it names.
pub fn take_note(host: &Host, known: &Known, inputs: &[&str], files: &[RealPath]) {
    let mut typed = Vec::from_iter(inputs.iter().flat_map(|input| shaped_in(input)));
    if typed.is_empty() {
        return;
    }
    let contents = Vec::from_iter(files.iter().filter_map(|file| host.read(file)));
    typed.retain(|value| contents.iter().any(|content| content.contains(value.as_str())));
    let mut kept = fingerprints(host);
    let new = Vec::from_iter(typed.iter().map(|value| known.identify(value)).filter(|id| !kept.contains(id)));
    if !new.is_empty() {
        kept.extend(new);
        kept.drain(..kept.len().saturating_sub(MOST_KEPT));
        super::write_record(host, RECORD, &kept);
    }
}

fn shaped_in(input: &str) -> Vec<text::Text> {
    let bytes = text::to_bytes(input);
    let tokens = shape::find(&bytes).into_iter().map(|(range, _)| range);
    let found = tokens.chain(login::find(&bytes)).take(MOST_KEPT);
    found.map(|range| text::clean(&bytes[range])).collect()
}
