//! The whereabouts of each project that has records, by which a copy of it is later known. See `host::ProjectId`.

use anyhow::Result;

use crate::host::{Host, ProjectId, Whereabouts};
use crate::model::path::RealPath;
use crate::model::stored::Stored;

/// Call this after the project has taken over its predecessor's records, since it then has none. It starts git.
pub fn note(host: &Host, root: &RealPath) -> Result<()> {
    let file = ProjectId::of(root).record(host, Stored::Projects);
    super::write_private(&file.parent().to_os(), file.name(), &serde_json::to_vec(&Whereabouts::of(host, root))?)
}
