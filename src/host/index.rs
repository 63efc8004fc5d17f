//! What git's index says for certain, which saves starting git.
//!
//! In versions 2 and 3 an entry ends in the hash of the content, two bytes of flags that hold the length of the path,
//! the path and a NUL. So a search finds an entry, and nothing needs parsing.

use memchr::memmem;
use sha1::{Digest, Sha1};

pub struct Index {
    bytes: Vec<u8>,
    /// It spells out every path, which a split or sparse index does not.
    is_whole: bool,
}

impl Index {
    /// `None` for another version, which is left to git.
    pub fn new(bytes: Vec<u8>) -> Option<Index> {
        let is_whole = [b"link\0\0", b"sdir\0\0"].iter().all(|extension| memmem::find(&bytes, *extension).is_none());
        matches!(bytes.strip_prefix(b"DIRC\0\0\0")?, [2 | 3, ..]).then_some(Index { bytes, is_whole })
    }

    /// False only if it surely has nothing at or below a path.
    pub fn may_have(&self, name: &str) -> bool {
        // A name that is not UTF-8 has lost its bytes on the way here.
        !self.is_whole
            || name.contains(char::REPLACEMENT_CHARACTER)
            || ["\0", "/"].iter().any(|end| self.holds(&[name.as_bytes(), end.as_bytes()]))
    }

    /// True only if it surely has a file.
    pub fn has(&self, name: &str) -> bool {
        self.has_entry(&[], name)
    }

    /// True only if it surely has a file with this content. Where a filter changes the content, nothing matches.
    pub fn has_content(&self, name: &str, content: &[u8]) -> bool {
        let header = format!("blob {}\0", content.len());
        self.has_entry(&Sha1::new().chain_update(header).chain_update(content).finalize(), name)
    }

    fn has_entry(&self, hash: &[u8], name: &str) -> bool {
        let flags = (name.len().min(0xfff) as u16).to_be_bytes();
        !name.is_empty() && self.holds(&[hash, &flags, name.as_bytes(), b"\0"])
    }

    fn holds(&self, pieces: &[&[u8]]) -> bool {
        memmem::find(&self.bytes, &pieces.concat()).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::World;

    #[test]
    fn it_agrees_with_the_index_that_git_writes() {
        let world = World::new();
        world.write("deep/é f.txt", "text");
        world.commit();
        let read = || Index::new(std::fs::read(world.path(".git/index")).unwrap());
        let (index, content) = (read().unwrap(), std::fs::read(world.path("deep/é f.txt")).unwrap());
        let names = ["deep/é f.txt", "deep", "é f.txt", "dee", ".env"];
        assert_eq!(names.map(|name| index.has(name)), [true, false, false, false, false]);
        assert!(index.may_have("") && index.may_have("deep") && !index.may_have("dee"));
        assert!(index.has_content(names[0], &content) && !index.has_content(names[0], b"other"));
        world.git(&["update-index", "--split-index"]);
        assert!(read().unwrap().may_have("deep"));
        world.git(&["update-index", "--no-split-index", "--index-version", "4"]);
        assert!(read().is_none());
    }
}
