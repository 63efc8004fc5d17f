//! The other names that macOS gives a file, where no link says so.
//!
//! They hold on every Unix. A name counts only where the disk bears it out, or has nothing there at all, so that making a
//! folder of such a name elsewhere gains nothing.

use std::borrow::Cow;

use super::{Disk, Host, platform};
use crate::model::path::{self, Kind, RealPath, WrittenPath};

/// A folder, and the usual name of what it shows. `*` stands for a number.
const OTHER_NAMES: &[(&str, &str)] = &[
    (DATA_VOLUME, "/"),
    ("/Volumes/Macintosh HD", "/"),
    ("/.nofollow", "/"),
    ("/.resolve/*", "/"),
    ("/private/etc", "/etc"),
    ("/private/tmp", "/tmp"),
    ("/private/var", "/var"),
];
/// It has `/Users`, and all else that can be written.
pub const DATA_VOLUME: &str = "/System/Volumes/Data";
/// `FILE/..namedfork/data` is the file, and `FILE/..namedfork/rsrc` a part of it.
pub(super) const FORKS: &str = "..namedfork";

/// What follows `folder` in an absolute path, in any letter case.
fn below<'p>(path: &'p str, folder: &str) -> Option<&'p str> {
    // Every path is asked about, and nearly all differ in their first letters.
    if !path.get(..3)?.eq_ignore_ascii_case(&folder[..3]) {
        return None;
    }
    path::components(folder).try_fold(path, |rest, wanted| {
        let rest = rest.strip_prefix('/')?;
        let (name, after) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let fits = if wanted == "*" { name.parse::<u64>().is_ok() } else { name.eq_ignore_ascii_case(wanted) };
        fits.then_some(after)
    })
}

/// The usual name of a path that has another, and whether the path is the very folder that the table lists.
fn renamed(path: &str) -> Option<(String, bool)> {
    let (usual, rest) = OTHER_NAMES.iter().find_map(|(other, usual)| Some((usual, below(path, other)?)))?;
    Some((path::normalize(&[usual, rest].concat()), rest.is_empty()))
}

/// A path under the name that the tables of places go by, such as `/etc/ssh` for `/private/etc/ssh`.
pub fn usual_name(path: &str) -> Cow<'_, str> {
    match renamed(path) {
        Some((usual, _)) => Cow::Owned(usual_name(&usual).into_owned()),
        None => Cow::Borrowed(path),
    }
}

impl Disk<'_> {
    /// Where an entry leads as if it were a link. `kind` is what is there.
    pub(super) fn other_name_of(&self, entry: &RealPath, kind: Option<Kind>) -> Option<WrittenPath> {
        // This is a file by the numbers of its disk and its inode.
        if below(entry.as_str(), "/.vol/*/*") == Some("") {
            return platform::true_path(&entry.to_os())
                .map(|found| WrittenPath::clean(&found))
                .filter(|it| it != &**entry);
        }
        match renamed(entry.as_str())? {
            (usual, true) if kind.is_none() => self.host.without_link_at_root(usual),
            _ => self.host.same_by_usual_name(entry).map(|usual| usual.written().clone()),
        }
    }
}

impl Host {
    /// The usual name of an entry, if the disk has that very entry under both.
    fn same_by_usual_name(&self, entry: &RealPath) -> Option<RealPath> {
        let usual = self.without_link_at_root(renamed(entry.as_str())?.0)?;
        platform::is_same_entry(&entry.to_os(), &usual.to_os()).then(|| RealPath::assume(usual))
    }

    /// On a Mac, `/etc` and `/home` are links that lead back to their other names.
    fn without_link_at_root(&self, usual: String) -> Option<WrittenPath> {
        let top = RealPath::root().child(path::components(&usual).next().unwrap_or_default());
        (self.kind(&top) != Some(Kind::Link)).then(|| WrittenPath::with_gaps(usual))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_components_are_renamed() {
        for (other, usual) in [
            ("/System/Volumes/Data", "/"),
            ("/system/volumes/DATA/Users/dev", "/Users/dev"),
            ("/System/Volumes/Data/private/etc/ssh", "/etc/ssh"),
            ("/.resolve/1/Users", "/Users"),
        ] {
            assert_eq!(usual_name(other), usual);
        }
        for own in ["/System/Volumes/Database", "/private", "/private/etcetera", "/.resolve/x/Users", "private/etc"] {
            assert_eq!(usual_name(own), own);
        }
    }
}
