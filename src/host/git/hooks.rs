//! The hooks that git would run.

use super::Repository;
use crate::model::path::{Kind, RealPath, WrittenPath};

impl Repository<'_> {
    /// The file that git runs as this hook. `folder` is a value of `core.hooksPath` that replaces the stored one.
    pub fn hook(&self, name: &str, folder: Option<&WrittenPath>) -> Option<RealPath> {
        let host = self.host;
        let stored = || host.git_settings(&self.root, "core.hooksPath").pop().map(WrittenPath::from);
        let folder = match folder.cloned().or_else(stored) {
            Some(named) => named.expand_home(&host.home).absolute(&self.root),
            None => self.common_folder().join("hooks"),
        };
        let file = host.real(&folder.join(name));
        if host.kind(&file) != Some(Kind::File) || !(cfg!(windows) || host.is_executable(&file)) {
            return None;
        }
        // husky has a stub for every hook in `.husky/_`, which runs the file of that name one folder up.
        if folder.name() == "_" {
            return Some(host.real(&folder.parent().join(name))).filter(|own| host.kind(own).is_some());
        }
        Some(file)
    }
}
