//! A project's policy files as the user last left them. A stash or an older branch may have taken them off the disk since.
//!
//! This only reads the record. `state::policies` keeps it up to date.

use std::fs;

use serde::{Deserialize, Serialize};

use super::{Host, ProjectId, WorkTree};
use crate::model::names::{LOCAL_POLICY_FILE, POLICY_FILE};
use crate::model::path::RealPath;
use crate::model::stored::Stored;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Remembered {
    version: u8,
    /// Where the work tree was when this was written. `None` if the record is its predecessor's.
    #[serde(default)]
    pub root: Option<RealPath>,
    pub project: RememberedFile,
    pub local: RememberedFile,
    /// The work trees of its clone, as last seen.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub family: Vec<WorkTree>,
}

/// `None` stands for no file.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RememberedFile {
    /// What is in force.
    pub accepted: Option<String>,
    /// What the disk had when it was last looked at. If that differs, it was not the user who changed it.
    pub on_disk: Option<String>,
    /// The text in force was found in git and never seen on the disk, so it can only tighten.
    #[serde(default)]
    pub is_from_git: bool,
    /// Texts that were on the disk beside the accepted one, until a switch left them on their branch. They can only tighten.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_behind: Vec<String>,
}

impl Remembered {
    pub fn new(root: &RealPath, project: RememberedFile, local: RememberedFile, family: Vec<WorkTree>) -> Remembered {
        Remembered { version: Stored::Policies.version(), root: Some(root.clone()), project, local, family }
    }

    /// The record of the work tree at `root`, or else the one that it takes over.
    pub fn read(host: &Host, root: &RealPath) -> Option<Remembered> {
        let inherited = || Remembered::of(host, &ProjectId::predecessor(host, root)?);
        Remembered::of(host, &ProjectId::of(root))
            .or_else(|| Some(Remembered { root: None, family: Vec::new(), ..inherited()? }))
    }

    pub fn of(host: &Host, project: &ProjectId) -> Option<Remembered> {
        let bytes = fs::read(project.record(host, Stored::Policies).to_os()).ok()?;
        let record: Remembered = serde_json::from_slice(&bytes).ok()?;
        (record.version == Stored::Policies.version()).then_some(record)
    }

    /// Each file with its name.
    pub fn files(&self) -> [(&'static str, &RememberedFile); 2] {
        [(POLICY_FILE, &self.project), (LOCAL_POLICY_FILE, &self.local)]
    }
}

impl RememberedFile {
    /// Whether a text is in force that is not the one on the disk.
    pub fn is_held(&self) -> bool {
        self.accepted != self.on_disk || !self.left_behind.is_empty()
    }
}
