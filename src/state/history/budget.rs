//! Keeping all projects' stores within one budget.

use std::cell::OnceCell;
use std::fs;
use std::time::Duration;

use anyhow::Result;

use super::inbox;
use super::place::Place;
use super::settings::Settings;
use super::store::{self, Store};
use super::tidy::{Holdings, Worth};
use crate::host::Host;
use crate::model::limits;

/// What may go, in order, so that a file that is not a small source file can be saved.
const FOR_ROOM: [Worth; 4] = [Worth::Between, Worth::CopyInIdleProject, Worth::Earlier, Worth::AgentsRecent];
/// What goes, in order, when the stores are too large.
const FOR_THE_BOUND: [Worth; 6] =
    [Worth::Between, Worth::CopyInIdleProject, Worth::Earlier, Worth::AgentsRecent, Worth::LargeCopy, Worth::Precious];

pub struct Budget<'h> {
    host: &'h Host,
    own: Place,
    set_by_user: Option<u64>,
    bytes: OnceCell<u64>,
}

impl<'h> Budget<'h> {
    pub fn new(host: &'h Host, own: &Place, settings: &Settings<'_>) -> Budget<'h> {
        Budget { host, own: own.clone(), set_by_user: settings.budget, bytes: OnceCell::new() }
    }

    /// By default, a tenth of what would be free with no stores.
    pub fn bytes(&self) -> u64 {
        let by_default = || (self.free().saturating_add(self.used()) / 10).min(limits::DEFAULT_BUDGET_BYTES);
        *self.bytes.get_or_init(|| self.set_by_user.unwrap_or_else(by_default))
    }

    /// How much is saved of one project's present files that git does not have, and again of those that it has.
    pub fn for_one_project(&self) -> u64 {
        (self.bytes() / 4 * 3).min(limits::PROJECT_BYTES).max(self.bytes() / 5)
    }

    /// How much of small source files one checkpoint may save beyond that.
    pub fn for_source(&self) -> u64 {
        (self.bytes() / 8).min(limits::RESERVED_BYTES)
    }

    /// Whether a store that has grown by so much since it was last tidied has to be looked at again.
    pub fn is_due(&self, added: u64) -> bool {
        added > limits::SOURCE_FILE_BYTES / 4 && added > self.bytes() / 32
    }

    fn free(&self) -> u64 {
        let folder = self.own.folder.to_os();
        folder.ancestors().find_map(|folder| fs4::available_space(folder).ok()).unwrap_or(u64::MAX)
    }

    fn used(&self) -> u64 {
        Place::all(self.host).iter().filter(|place| !place.is_set_aside()).map(counted_bytes).sum()
    }

    /// For how many more bytes there is room.
    pub fn room(&self) -> u64 {
        // The other half is left to the user, and to the database's own journal.
        self.bytes().saturating_sub(self.used()).min(self.free() / 2)
    }

    /// Tries to make room for so many.
    pub fn make_room(&self, own: &Store, wanted: u64) -> Result<()> {
        self.shrink(own, self.bytes().saturating_sub(wanted), &FOR_ROOM)
    }

    /// Clears out what nothing refers to, and then as much as is needed.
    pub fn enforce(&self, own: &Store) -> Result<()> {
        Holdings::read(self.host, own, true)?.give_up(Worth::Nothing, 0)?;
        self.shrink(own, self.bytes(), &FOR_THE_BOUND)
    }

    /// Each kind of version goes from every store before the next goes from any. Idle projects go first.
    fn shrink(&self, own: &Store, most: u64, order: &[Worth]) -> Result<()> {
        let excess = || self.used().saturating_sub(most);
        if excess() == 0 {
            return Ok(());
        }
        let mut others = Place::all(self.host);
        others.retain(|place| place.folder != self.own.folder && !place.is_set_aside());
        others.sort_by_cached_key(|place| fs::metadata(place.file(store::FILE)).and_then(|it| it.modified()).ok());
        for worth in order {
            // What nobody will miss goes amply, so that the next call need not do this again.
            let more = if *worth == Worth::Between { self.bytes() / 8 } else { 0 };
            for place in &others {
                if excess() > 0
                    && let Ok(_lock) = place.lock(Duration::ZERO)
                    && let Ok(other) = Store::open_to_write(place)
                {
                    // Another project's troubles must not stop this one's call.
                    let _ = Holdings::read(self.host, &other, false).and_then(|it| it.give_up(*worth, excess() + more));
                }
            }
            if excess() == 0 {
                break;
            }
            Holdings::read(self.host, own, true)?.give_up(*worth, excess() + more)?;
        }
        Ok(())
    }
}

/// What a store takes. A clone or a link of a file that is still there takes nothing.
pub fn counted_bytes(place: &Place) -> u64 {
    let size = |name: &str| fs::metadata(place.file(name)).map_or(0, |found| found.len());
    size(store::FILE) + size(inbox::FILE) + place.about().map_or(0, |about| about.file_bytes)
}
