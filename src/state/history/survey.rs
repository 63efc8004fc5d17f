//! Finding the folders of a work tree in which something has changed. This is nearly all that a checkpoint costs.
//!
//! It makes one system call for each entry, on every processor, and reads no file and no folder's names.

use anyhow::Result;

use super::index::{AT_OR_BELOW, Class, Entry, Listing};
use super::place::Key;
use super::store::Store;
use super::version::Omission;
use crate::host::platform::Folder;
use crate::host::{Stamp, parallel};
use crate::model::path::{Kind, RealPath};
use crate::model::text;

/// About how many bytes of a row one entry takes.
const ENTRY_BYTES: usize = 70;

#[derive(Default)]
pub struct Survey {
    /// Each before those in it.
    pub changed: Vec<RealPath>,
    /// The folders in which something is left out, and nothing has changed.
    pub with_gaps: Vec<RealPath>,
    pub entries: usize,
    pub untracked: usize,
}

struct Finding {
    is_current: bool,
    has_gaps: bool,
    entries: usize,
    untracked: usize,
}

impl Survey {
    /// The folders with git's churn are passed over: see [`super::git_folder`].
    pub fn add(&mut self, store: &Store, root: &RealPath) -> Result<()> {
        let query = format!("SELECT path, listing FROM folders WHERE {AT_OR_BELOW} AND NOT is_in_git");
        let rows: Vec<(Key, Vec<u8>)> =
            store.all(&query, [store.place.key(root)], |it| Ok((it.get(0)?, it.get(1)?)))?;
        let calls = rows.iter().map(|(_, listing)| 1 + listing.len() / ENTRY_BYTES).sum();
        let place = &store.place;
        let findings = parallel::map(&rows, calls, |(key, listing)| {
            postcard::from_bytes(listing).map(|listing| examine(&place.real(key), &listing))
        });
        for ((key, _), finding) in rows.iter().zip(findings) {
            let finding = finding?;
            if !finding.is_current {
                self.changed.push(place.real(key));
            } else if finding.has_gaps {
                self.with_gaps.push(place.real(key));
            }
            self.entries += finding.entries;
            self.untracked += finding.untracked;
        }
        self.changed.sort();
        Ok(())
    }
}

fn examine(real: &RealPath, listing: &Listing) -> Finding {
    let is_gap = |omission: Option<Omission>| omission.is_some_and(Omission::is_a_gap);
    Finding {
        is_current: is_current(real, listing),
        has_gaps: is_gap(listing.rest) || listing.entries.iter().any(|entry| is_gap(entry.version.omission())),
        entries: listing.entries.len(),
        untracked: listing
            .entries
            .iter()
            .filter(|entry| matches!(entry.class, Class::Untracked | Class::Ignored))
            .count(),
    }
}

fn is_current(real: &RealPath, listing: &Listing) -> bool {
    let Some(folder) = Folder::open(&real.to_os()) else {
        return listing.rest == Some(Omission::Unreadable) && Stamp::of(real).ok().flatten() == listing.stamp;
    };
    let stamp_of = |name: &str| Stamp::at(&folder, &text::to_os(name)).ok().flatten();
    let is_same = |entry: &Entry| {
        // A folder has a row of its own.
        entry.version.stamp.kind() == Kind::Folder || stamp_of(&entry.name).is_some_and(|it| entry.is_current(real, it))
    };
    listing.stamp.is_some() && stamp_of(".") == listing.stamp && listing.entries.iter().all(is_same)
}
