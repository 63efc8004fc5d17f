//! The folders of a build tree that are named after hidden ones.
//!
//! CMake, Meson and autotools make `build/restricted/` for `restricted/`, and a pattern for any depth covers both. Such a
//! folder is known by who made it, since anything that it holds could be put in a real one too.

use std::collections::BTreeSet;

use super::{folders, tools};
use crate::host::Host;
use crate::model::path::{Kind, RealPath};
use crate::model::stored::Stored;
use crate::pattern::glob;
use crate::policy;

#[derive(Default)]
pub struct Mirrors(BTreeSet<RealPath>);

fn is_in_build_tree(host: &Host, folder: &RealPath) -> bool {
    policy::build_tree_around(host, folder).is_some()
}

impl Mirrors {
    /// Those that earlier sandboxes have made, and that are still there.
    pub fn load(host: &Host) -> Mirrors {
        let mut folders = folders::load(host, Stored::Mirrors);
        folders.retain(|folder| host.kind(folder) == Some(Kind::Folder) && is_in_build_tree(host, folder));
        Mirrors(folders)
    }

    /// Adds a folder that is about to be made, if it is in a build tree.
    pub fn add(&mut self, host: &Host, folder: &RealPath) {
        if !is_in_build_tree(host, folder) {
            return;
        }
        self.0.insert(folder.clone());
        // Without the record, the next sandbox only takes the folder for hidden.
        folders::save(host, Stored::Mirrors, &self.0);
    }

    /// A path in a build tree, less the folders that are named after those of the sources. A file's own name counts.
    pub fn without_source_folders(&self, real: &RealPath, kind: Kind) -> Option<RealPath> {
        let is_for_objects = |folder: &RealPath| {
            let ending = format!("{}/{}", folder.parent().name(), folder.name());
            folder != real && glob::matches_any(tools::OBJECT_FOLDERS, &ending)
        };
        let mirror = self.0.iter().find(|mirror| real.is_within(mirror)).cloned();
        let may_be_object = || [".dir/", "/temp."].iter().any(|part| real.as_str().contains(part));
        let top = mirror.or_else(|| may_be_object().then(|| real.ancestors().find(is_for_objects))?)?;
        Some(top.parent().child("objects").child(if kind == Kind::Folder { "folder" } else { real.name() }))
    }
}
