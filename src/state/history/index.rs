//! What each path held when it was last looked at, with one row for each folder.
//!
//! A row is read when it is first needed, and written only if it has changed, so the cost follows the change.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::database;
use super::place::Key;
use super::store::{Packed, Store, unpack};
use super::version::{Content, Omission, Version};
use crate::host::Stamp;
use crate::model::path::{self, RealPath};

/// Selects the rows of the folder `?1` and of those below it. `0` is the character after `/`.
pub const AT_OR_BELOW: &str = "(path = ?1 OR (path > rtrim(?1, '/') || '/' AND path < rtrim(?1, '/') || '0'))";
/// Past so many files that are left out of one folder, the folder is named in their place.
const NAMED_IN_A_FOLDER: usize = 10;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Listing {
    /// The folder's own, when its names were read. `None` if they have to be read again.
    pub stamp: Option<Stamp>,
    pub class: Class,
    /// Why the folder may have more in it than these entries.
    pub rest: Option<Omission>,
    /// Sorted by name.
    pub entries: Vec<Entry>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// A piece of a `Text`.
    pub name: String,
    pub version: Version,
    pub class: Class,
    /// It was read so soon after a write that its stamp may not show the next one.
    pub is_fresh: bool,
    /// For a database, the stamp of its journal.
    pub journal: Option<Stamp>,
}

/// What git makes of an entry. Outside a repository, all are untracked.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Class {
    /// git's index has it, or something below it.
    Tracked,
    Untracked,
    Ignored,
    /// It is, or is in, a repository's `.git` folder.
    InGit,
}

pub struct Index {
    store: Rc<Store>,
    /// The rows that have been read or changed. `None` if there is no such row.
    known: RefCell<BTreeMap<RealPath, Option<Rc<Listing>>>>,
    changed: BTreeSet<RealPath>,
}

impl Listing {
    /// One with no entries yet.
    pub fn empty(class: Class, rest: Omission) -> Listing {
        Listing { stamp: None, class, rest: Some(rest), entries: Vec::new() }
    }

    pub fn position(&self, name: &str) -> Result<usize, usize> {
        self.entries.binary_search_by(|entry| entry.name.as_str().cmp(name))
    }
}

impl Entry {
    /// For what is at a path and has not been read.
    pub fn unread(real: &RealPath, stamp: Stamp, class: Class) -> Entry {
        let version = Version::unread(real, stamp);
        Entry { name: real.name().to_owned(), version, class, is_fresh: stamp.is_fresh(), journal: None }
    }

    /// Whether a file or a link in `folder` that has this stamp now need not be read again.
    pub fn is_current(&self, folder: &RealPath, stamp: Stamp) -> bool {
        match self.version.content {
            _ if self.version.stamp != stamp => false,
            Content::Unsaved(omission) => omission != Omission::Pending,
            Content::Database(_) => {
                !self.is_fresh && database::journal_stamp(&folder.child(&self.name)) == self.journal
            }
            _ => !self.is_fresh,
        }
    }
}

impl Index {
    pub fn new(store: Rc<Store>) -> Index {
        Index { store, known: RefCell::default(), changed: BTreeSet::new() }
    }

    pub fn listing(&self, folder: &RealPath) -> Result<Option<Rc<Listing>>> {
        if let Some(known) = self.known.borrow().get(folder) {
            return Ok(known.clone());
        }
        let listing = self.stored(folder)?;
        self.known.borrow_mut().insert(folder.clone(), listing.clone());
        Ok(listing)
    }

    fn stored(&self, folder: &RealPath) -> Result<Option<Rc<Listing>>> {
        let key = self.store.place.key(folder);
        self.store.one("SELECT listing FROM folders WHERE path = ?", [key], |row| unpack(row, 0).map(Rc::new))
    }

    pub fn set_listing(&mut self, folder: &RealPath, listing: Option<Listing>) -> Result<()> {
        if self.listing(folder)?.as_deref() != listing.as_ref() {
            self.known.get_mut().insert(folder.clone(), listing.map(Rc::new));
            self.changed.insert(folder.clone());
        }
        Ok(())
    }

    pub fn entry(&self, real: &RealPath) -> Result<Option<Entry>> {
        let listing = self.listing(&real.parent())?;
        Ok(listing.and_then(|listing| Some(listing.entries[listing.position(real.name()).ok()?].clone())))
    }

    pub fn version(&self, real: &RealPath) -> Result<Option<Version>> {
        Ok(self.entry(real)?.map(|entry| entry.version))
    }

    /// A folder that has no row gets one in which nothing else is watched.
    pub fn set_entry(&mut self, real: &RealPath, entry: Option<Entry>) -> Result<()> {
        if self.entry(real)? == entry {
            return Ok(());
        }
        let folder = real.parent();
        let row = self.known.get_mut().entry(folder.clone()).or_default();
        let listing =
            Rc::make_mut(row.get_or_insert_with(|| Listing::empty(Class::Ignored, Omission::Unwatched).into()));
        match (listing.position(real.name()), entry) {
            (Ok(position), Some(entry)) => listing.entries[position] = entry,
            (Ok(position), None) => _ = listing.entries.remove(position),
            (Err(position), Some(entry)) => listing.entries.insert(position, entry),
            (Err(_), None) => {}
        }
        self.changed.insert(folder);
        Ok(())
    }

    pub fn update_entry(&mut self, real: &RealPath, update: impl FnOnce(&mut Entry)) -> Result<()> {
        let mut entry = self.entry(real)?;
        entry.as_mut().map(update);
        self.set_entry(real, entry)
    }

    /// Forgets all that is below `top`, and shows `gone` each entry.
    pub fn remove_below(&mut self, top: &RealPath, mut gone: impl FnMut(RealPath, &Entry)) -> Result<()> {
        for folder in self.folders(top)? {
            for entry in self.listing(&folder)?.iter().flat_map(|listing| &listing.entries) {
                gone(folder.child(&entry.name), entry);
            }
            self.set_listing(&folder, None)?;
        }
        Ok(())
    }

    /// The nearest folder above a path that has a row.
    pub fn nearest_above(&self, real: &RealPath) -> Result<Option<(RealPath, Rc<Listing>)>> {
        for folder in real.ancestors().skip(1) {
            if let Some(listing) = self.listing(&folder)? {
                return Ok(Some((folder, listing)));
            }
        }
        Ok(None)
    }

    /// The folders at and below `top` that have a row, each before those in it.
    pub fn folders(&self, top: &RealPath) -> Result<Vec<RealPath>> {
        let (store, place) = (&self.store, &self.store.place);
        let keys: Vec<Key> = if place.main.is_within(top) {
            store.all("SELECT path FROM folders", [], |row| row.get(0))?
        } else {
            store.all(&format!("SELECT path FROM folders WHERE {AT_OR_BELOW}"), [place.key(top)], |row| row.get(0))?
        };
        let mut folders = BTreeSet::from_iter(keys.iter().map(|key| place.real(key)).filter(|it| it.is_within(top)));
        let known = self.known.borrow();
        let starts_so = self.changed.range(top..).take_while(|folder| folder.as_str().starts_with(top.as_str()));
        for folder in starts_so.filter(|folder| folder.is_within(top)) {
            match known[folder] {
                Some(_) => folders.insert(folder.clone()),
                None => folders.remove(folder),
            };
        }
        Ok(folders.into_iter().collect())
    }

    /// Shows `visit` each row at and below `top`, and keeps none of them in memory.
    pub fn visit(&self, top: &RealPath, visit: impl FnMut(&RealPath, &Listing)) -> Result<()> {
        self.visit_folders(&self.folders(top)?, visit)
    }

    /// The same for every row, wherever its folder is.
    pub fn visit_all(&self, visit: impl FnMut(&RealPath, &Listing)) -> Result<()> {
        let keys: Vec<Key> = self.store.all("SELECT path FROM folders", [], |row| row.get(0))?;
        let stored = keys.iter().map(|key| self.store.place.real(key));
        self.visit_folders(&Vec::from_iter(BTreeSet::from_iter(stored.chain(self.changed.iter().cloned()))), visit)
    }

    fn visit_folders(&self, folders: &[RealPath], mut visit: impl FnMut(&RealPath, &Listing)) -> Result<()> {
        for folder in folders {
            let known = self.known.borrow().get(folder).cloned();
            if let Some(listing) = known.map_or_else(|| self.stored(folder), Ok)? {
                visit(folder, &listing);
            }
        }
        Ok(())
    }

    /// The files and folders at and below `top` that may hold work and are not saved. A folder stands for all in it.
    pub fn gaps(&self, top: &RealPath) -> Result<BTreeMap<RealPath, Omission>> {
        self.gaps_in(&self.folders(top)?)
    }

    /// The same among the rows that have changed and are not yet written.
    pub fn changed_gaps(&self) -> Result<BTreeMap<RealPath, Omission>> {
        self.gaps_in(&Vec::from_iter(self.changed.iter().cloned()))
    }

    fn gaps_in(&self, folders: &[RealPath]) -> Result<BTreeMap<RealPath, Omission>> {
        let mut found = BTreeMap::new();
        self.visit_folders(folders, |folder, listing| {
            let files = Vec::from_iter(listing.entries.iter().filter_map(|entry| match entry.version.content {
                Content::Unsaved(why) if why.is_a_gap() => Some((folder.child(&entry.name), why)),
                _ => None,
            }));
            let for_all = files.get(NAMED_IN_A_FOLDER).map(|(_, why)| *why);
            match listing.rest.filter(|why| why.is_a_gap()).or(for_all) {
                Some(why) => _ = found.insert(folder.clone(), why),
                None => found.extend(files),
            }
        })?;
        // A repository's history stands for all its files.
        let in_history =
            |real: RealPath| real.ancestors().filter(|it| it.name() == ".git").last().unwrap_or(real.clone());
        let found = BTreeMap::from_iter(found.into_iter().map(|(real, why)| (in_history(real), why)));
        let is_outermost = |real: &RealPath| real.ancestors().skip(1).all(|above| !found.contains_key(&above));
        Ok(found.iter().filter(|(real, _)| is_outermost(real)).map(|(real, why)| (real.clone(), *why)).collect())
    }

    /// Writes the rows that have changed.
    pub fn flush(&mut self) -> Result<()> {
        for folder in std::mem::take(&mut self.changed) {
            let key = self.store.place.key(&folder);
            match &self.known.get_mut()[&folder] {
                Some(listing) if !listing.entries.is_empty() || listing.rest != Some(Omission::Unwatched) => {
                    let is_in_git = listing.class == Class::InGit && !super::churn::is_surveyed(&folder);
                    self.store.run("REPLACE INTO folders VALUES (?, ?, ?)", (key, is_in_git, Packed(&**listing)))?
                }
                _ => self.store.run("DELETE FROM folders WHERE path = ?", [key])?,
            };
        }
        self.known.get_mut().clear();
        Ok(())
    }
}

/// The name in `folder` that leads to `real`, which is below it.
pub fn step_towards(folder: &RealPath, real: &RealPath) -> RealPath {
    real.within(folder)
        .and_then(|below| path::components(below).next())
        .map_or_else(|| real.clone(), |it| folder.child(it))
}
