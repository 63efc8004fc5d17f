//! What the store knows of a restore while it runs, so that its changes can be told from others' even after a kill.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::journal::EventNumber;
use super::place::Key;
use super::version::{Content, Version};
use crate::model::names::RESTORING_PREFIX;
use crate::model::path::RealPath;

/// A restore that has begun to change the disk. If another process finds this, it has been cut short.
#[derive(Serialize, Deserialize)]
pub struct Underway {
    pub event: EventNumber,
    pub id: String,
    pub command: String,
    /// What each path is to hold. Only a change to that is the restore's, and any other is somebody else's.
    pub targets: BTreeMap<Key, Option<Content>>,
    #[serde(skip)]
    pub is_finished: bool,
}

impl Underway {
    pub fn has_made(&self, path: &Key, now: Option<&Version>) -> bool {
        let is_unread = now.is_some_and(Version::is_unread);
        let now = now.map(|version| &version.content);
        match self.targets.get(path) {
            // Writing through SQLite changes the counters in a database's header.
            Some(Some(Content::Database(_))) => is_unread || matches!(now, Some(Content::Database(_))),
            Some(Some(Content::Folder(_))) => matches!(now, Some(Content::Folder(_))),
            Some(Some(Content::Unsaved(_))) => now.is_some(),
            Some(Some(Content::File(id))) if id.is_of_whole_file() => now.is_some(),
            // What has been restored may be too large to be saved again at once.
            Some(Some(Content::File(_))) if is_unread => true,
            Some(target) => target.as_ref() == now,
            // It is in a folder that has been moved, or is one that had to be made.
            None => {
                let is_above = |other: &Key| matches!(now, Some(Content::Folder(_))) && other.is_within(path);
                let has_moved = |(top, target): (&Key, &Option<Content>)| match target {
                    Some(Content::Folder(omission)) => omission.is_some() && path.is_within(top),
                    Some(_) => false,
                    None => now.is_none() && path.is_within(top),
                };
                let above = crate::model::path::ancestors(&path.0).map(|top| Key(top.to_owned()));
                above.filter_map(|top| self.targets.get_key_value(&top)).any(has_moved)
                    || self.targets.range(Key(format!("{}/", path.0))..).next().is_some_and(|(it, _)| is_above(it))
            }
        }
    }
}

/// Where a file is written before it takes its place. The name is fixed, so that what a kill leaves can be found.
pub fn draft_of(path: &RealPath) -> RealPath {
    path.parent().child(&format!("{RESTORING_PREFIX}{}", &crate::model::text::digest(path.name())[..16]))
}
