//! What ignore files say of a path. A file is read and compiled only once a path below it is asked about.

use std::cell::RefCell;
use std::collections::BTreeMap;

use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::Host;
use crate::model::path::{Kind, RealPath, WrittenPath};
use crate::model::tree::IgnoreFiles;

pub struct Ignored<'h> {
    host: &'h Host,
    /// By the file, and the folder from which its patterns count.
    compiled: RefCell<BTreeMap<(WrittenPath, RealPath), Option<Gitignore>>>,
}

impl<'h> Ignored<'h> {
    pub fn new(host: &'h Host) -> Ignored<'h> {
        Ignored { host, compiled: RefCell::default() }
    }

    /// Whether git ignores an entry, or a folder above it.
    pub fn covers(&self, entry: &RealPath, kind: Kind) -> bool {
        let Some(repository) = self.host.repository(&entry.parent()) else { return false };
        let mut levels = entry.ancestors().take_while(|level| *level != repository.root);
        levels.any(|level| self.names(IgnoreFiles::Git, &level, if level == *entry { kind } else { Kind::Folder }))
    }

    /// Whether the files name this very entry. The folders above it are the caller's job.
    ///
    /// The first file with a line about the entry decides. Those of one name are asked from the nearest upwards.
    pub fn names(&self, files: IgnoreFiles, entry: &RealPath, kind: Kind) -> bool {
        let folder = entry.parent();
        let Some(repository) = self.host.repository(&folder) else { return false };
        let root = &repository.root;
        let in_folders = |name: &str| {
            let mut folders = folder.ancestors().take_while(|above| above.is_within(root));
            folders.find_map(|above| self.ask(above.join(name), &above, entry, kind))
        };
        let by_own_file = match files {
            IgnoreFiles::Git => None,
            IgnoreFiles::SearchTool => in_folders(".ignore"),
            IgnoreFiles::Formatter(program) => in_folders(&format!(".{program}ignore")),
        };
        let verdict = by_own_file
            .or_else(|| in_folders(".gitignore"))
            .or_else(|| self.ask(repository.common_folder().join("info/exclude"), root, entry, kind))
            .or_else(|| self.ask(repository.global_ignore_file(), root, entry, kind));
        verdict == Some(true)
    }

    /// `None` if `file` has no line about the entry.
    fn ask(&self, file: WrittenPath, folder: &RealPath, entry: &RealPath, kind: Kind) -> Option<bool> {
        let mut compiled = self.compiled.borrow_mut();
        let patterns = compiled.entry((file, folder.clone())).or_insert_with_key(|(file, _)| self.compile(file));
        match patterns.as_ref()?.matched(entry.within(folder)?, kind == Kind::Folder) {
            Match::None => None,
            Match::Ignore(_) => Some(true),
            Match::Whitelist(_) => Some(false),
        }
    }

    /// It is read through the host, which opens no FIFO and spells odd bytes as it does in paths.
    fn compile(&self, file: &WrittenPath) -> Option<Gitignore> {
        let lines = self.host.read(file)?;
        let mut builder = GitignoreBuilder::new(".");
        for line in lines.trim_start_matches('\u{feff}').lines() {
            // git passes over a line that is no pattern, too.
            let _ = builder.add_line(None, line);
        }
        builder.build().ok().filter(|patterns| !patterns.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::World;

    #[test]
    fn each_kind_of_file_counts_for_the_tools_that_read_it() {
        let world = World::new();
        world.write(".git/info/exclude", "excluded\nkept");
        world.write("../.config/git/ignore", "global");
        world.write("src/.gitignore", "!kept\n/near");
        world.write(".ignore", "searched\n!near");
        let host = world.host();
        let ignored = |files| {
            let names = ["excluded", "global", "kept", "near", "searched", "plain"].into_iter();
            Vec::from_iter(
                names.filter(|name| Ignored::new(&host).names(files, &world.path("src").child(name), Kind::File)),
            )
        };
        assert_eq!(ignored(IgnoreFiles::Git), ["excluded", "global", "near"]);
        assert_eq!(ignored(IgnoreFiles::SearchTool), ["excluded", "global", "searched"]);
    }
}
