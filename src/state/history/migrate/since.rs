//! What has changed on the disk since the last checkpoint of release 0.2.0.

use std::collections::BTreeMap;
use std::io::Read;

use super::checkpoints::{Checkpoints, Class, Content, Node, Omission, Version};
use super::find::{Found, has_time_of};
use crate::host::platform::{self, Purpose};
use crate::host::{Host, Stamp};
use crate::model::limits;
use crate::model::path::{Kind, RealPath, WrittenPath};
use crate::state::history::admit::Admission;
use crate::state::history::index;

pub struct Difference {
    pub before: Option<Version>,
    pub now: Option<Stamp>,
}

struct Comparison<'h> {
    host: &'h Host,
    admission: Admission<'h>,
    found: BTreeMap<RealPath, Difference>,
}

pub fn differences(host: &Host, old: &Checkpoints, found: &Found) -> BTreeMap<RealPath, Difference> {
    let admission = Admission::new(host, host.projects(), 0);
    let mut comparison = Comparison { host, admission, found: BTreeMap::new() };
    if let Some(listing) = &old.listing {
        comparison.inside(&found.root, &listing.top, host.kind(&found.root) == Some(Kind::Folder));
    }
    // Of two copies of a file, the earlier one counts.
    for (path, version) in old.open.iter().rev().flat_map(|call| &call.seen) {
        let path = found.now(path);
        if let Ok(now) = Stamp::of(&path)
            && !is_unchanged(&path, version, now, false)
        {
            comparison.found.insert(path, Difference { before: Some(version.clone()), now });
        }
    }
    comparison.found
}

impl Comparison<'_> {
    fn inside(&mut self, folder: &RealPath, node: &Node, is_there: bool) {
        // What git does in its own folder is nobody's work.
        if is_there && node.class == Class::InGit {
            return;
        }
        for child in &node.children {
            let path = folder.child(&child.name);
            let Ok(now) = (if is_there { Stamp::of(&path) } else { Ok(None) }) else { continue };
            self.entry(&path, child, now);
        }
        if is_there && node.omission.is_none() {
            let is_new = |name: &str| node.children.binary_search_by(|it| it.name.as_str().cmp(name)).is_err();
            for (name, _) in self.host.entries(folder).filter(|(name, _)| is_new(name) && *name != ".git") {
                self.add_new(&folder.child(&name));
            }
        }
    }

    fn entry(&mut self, path: &RealPath, node: &Node, now: Option<Stamp>) {
        let is_folder = now.is_some_and(|now| now.kind() == Kind::Folder);
        if !is_unchanged(path, &node.version, now, node.is_fresh) {
            let before = match &node.omission {
                Some(Omission::Regenerable) if node.children.is_empty() => return,
                Some(_) if node.children.is_empty() => Version { content: Content::Unsaved, ..node.version },
                _ => node.version.clone(),
            };
            self.found.insert(path.clone(), Difference { before: Some(before), now });
        }
        if node.version.content == Content::Folder {
            self.inside(path, node, is_folder);
        } else if is_folder {
            self.add_all_in(path);
        }
    }

    /// A folder that a tool has filled, or that is too large to list, is left as it is.
    fn add_new(&mut self, path: &RealPath) {
        let Ok(Some(stamp)) = Stamp::of(path) else { return };
        let is_folder = stamp.kind() == Kind::Folder;
        let fits = || {
            self.admission.names(path, index::Class::Untracked, limits::FOLDER_ENTRIES).is_ok()
                && self.admission.count(path, limits::FOLDER_ENTRIES).is_some()
        };
        if !self.admission.passes_over(path, stamp.kind()) && (!is_folder || fits()) {
            self.found.insert(path.clone(), Difference { before: None, now: Some(stamp) });
            if is_folder {
                self.add_all_in(path);
            }
        }
    }

    fn add_all_in(&mut self, folder: &RealPath) {
        for (name, _) in self.host.entries(folder) {
            self.add_new(&folder.child(&name));
        }
    }
}

fn is_unchanged(path: &RealPath, then: &Version, now: Option<Stamp>, is_fresh: bool) -> bool {
    let Some(now) = now.filter(|now| now.mode == then.stamp.mode) else { return false };
    // A copy of the project has other inodes, and only its times of writing are the same.
    let is_copy = now.inode != then.stamp.inode && now.size == then.stamp.size && has_time_of(now, then.stamp);
    let is_untouched = now == then.stamp || is_copy;
    let is_small = now.size == then.stamp.size && now.size <= limits::SOURCE_FILE_BYTES;
    match &then.content {
        Content::Folder => true,
        Content::Link(target) => std::fs::read_link(path.to_os()).is_ok_and(|it| WrittenPath::clean(&it) == *target),
        Content::Saved(id) if is_small && (is_fresh || now != then.stamp) => read(path).is_some_and(|it| id.names(&it)),
        Content::Committed(id) if is_small && !is_untouched => read(path).is_some_and(|it| id.names(&it)),
        _ => is_untouched,
    }
}

pub fn read(path: &RealPath) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    platform::open_directly(&path.to_os(), Purpose::Read).ok()?.read_to_end(&mut bytes).ok()?;
    Some(bytes)
}
