//! The lists of folders that one of a project's sandboxes leaves for the next.

use std::collections::BTreeSet;

use crate::host::Host;
use crate::model::path::RealPath;
use crate::model::stored::Stored;
use crate::model::text;
use crate::state::{self, frame};

fn record_name(host: &Host) -> String {
    text::digest(host.project.as_str())[..16].to_owned()
}

pub fn load(host: &Host, kind: Stored) -> BTreeSet<RealPath> {
    let stored = std::fs::read(host.stored(kind).join(&record_name(host)).to_os()).unwrap_or_default();
    let (folders, _) = frame::decode(kind, &stored).unwrap_or_default();
    folders
}

/// A failure is not told, since the sandbox that is running knows them without the record.
pub fn save(host: &Host, kind: Stored, folders: &BTreeSet<RealPath>) {
    let _ = state::write_private(&host.stored(kind).to_os(), &record_name(host), &frame::encode(kind, folders));
}
