//! Bringing the index up to date with the disk, in the places that may have changed.
//!
//! No file is opened here. Those that need it are left pending, for [`super::save`].

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use anyhow::Result;

use super::admit::{Admission, Names};
use super::index::{Class, Entry, Index, Listing, step_towards};
use super::version::{Content, Omission};
use crate::host::Stamp;
use crate::host::platform::{Folder, Time};
use crate::model::limits;
use crate::model::path::{Kind, RealPath};
use crate::model::text;

/// How much of the last checkpoint is taken on trust.
#[derive(Clone, Copy, PartialEq)]
pub enum Trust {
    /// A file whose stamp is as before has not changed.
    Stamps,
    /// The same, but what was left out gets another chance.
    StampsOfSaved,
    /// Every file is read again.
    Nothing,
}

/// Whether a new entry has just been made, or was there all along and is only now being listed.
#[derive(Clone, Copy, PartialEq)]
pub enum Arrival {
    Made,
    Listed,
}

/// A path that may have changed.
pub struct Touch {
    pub before: Option<Entry>,
    /// When, by the disk's clock. Of a deletion it is only known that it was no later.
    pub at: Time,
}

#[derive(Default)]
pub struct Findings {
    pub touched: BTreeMap<RealPath, Touch>,
    /// The files that have to be read.
    pub pending: BTreeSet<RealPath>,
    /// The content of the files that have gone, which may turn up in a folder that has been moved.
    pub gone: HashMap<Stamp, Content>,
    /// The folders in which a `.git` has been met.
    pub repositories: BTreeSet<RealPath>,
    /// The folders that have taken the place of others, and when. What they have brought keeps its own times.
    pub swapped: BTreeMap<RealPath, Time>,
}

pub struct Walk<'a> {
    pub index: &'a mut Index,
    pub admission: Admission<'a>,
    pub findings: Findings,
}

/// How a folder's new entries come in.
#[derive(Clone, Copy)]
struct Entering {
    arrival: Arrival,
    /// The latest change of any new folder above them. What is moved with a folder keeps its own times.
    at: Time,
    /// All below has been counted, and fits.
    is_counted: bool,
}

impl Walk<'_> {
    /// Lists a work tree for the first time.
    pub fn new_tree(&mut self, root: &RealPath) -> Result<()> {
        let entering = Entering { arrival: Arrival::Listed, at: Time::default(), is_counted: false };
        self.new_folder(root, Class::Tracked, entering)
    }

    /// Looks at a path and at all that is listed below it. `arrival` holds if nobody was watching its folder.
    pub fn path(&mut self, real: &RealPath, trust: Trust, arrival: Arrival) -> Result<()> {
        self.entry(real, trust, arrival)?;
        self.index.folders(real)?.iter().try_for_each(|folder| self.folder(folder, trust))
    }

    /// Looks at one path, and below it only if it is new.
    pub fn entry(&mut self, real: &RealPath, trust: Trust, arrival: Arrival) -> Result<()> {
        if let Some((above, listing)) = self.index.nearest_above(real)?
            && listing.rest.is_none()
            && above != real.parent()
        {
            let top = step_towards(&above, real);
            self.entry(&top, Trust::Stamps, Arrival::Made)?;
            if self.index.listing(&top)?.is_none() {
                return Ok(());
            }
        }
        // What cannot be looked at stays as it was last seen.
        let Ok(stamp) = Stamp::of(real) else { return Ok(()) };
        let (parent, listing) = (real.parent(), self.index.listing(&real.parent())?);
        if let Some(mut entry) = self.index.entry(real)? {
            let at = Stamp::of(&parent).ok().flatten().map_or_else(Stamp::now, |parent| parent.changed);
            let is_there = self.compare(&parent, &mut entry, stamp, trust, at)?;
            self.index.set_entry(real, is_there.then_some(entry))?;
            if is_there {
                return Ok(());
            }
        }
        let Some(stamp) = stamp.filter(|stamp| !self.admission.passes_over(real, stamp.kind())) else { return Ok(()) };
        let entering = Entering { arrival: Arrival::Made, at: stamp.changed, is_counted: false };
        match listing.filter(|listing| listing.rest.is_none()) {
            Some(listing) => {
                let entry = Entry::unread(real, stamp, self.admission.class(real, stamp.kind(), listing.class));
                self.index.set_entry(real, Some(entry.clone()))?;
                self.note_new(real, &entry, entering);
                if entry.version.is_folder() {
                    self.new_folder(real, entry.class, entering)?;
                }
            }
            None => {
                let mut entry = Entry::unread(real, stamp, Class::Ignored);
                if entry.version.is_folder() {
                    entry.version.content = Content::Folder(Some(Omission::Unwatched));
                }
                self.note_new(real, &entry, Entering { arrival, ..entering });
                self.index.set_entry(real, Some(entry))?;
            }
        }
        Ok(())
    }

    /// Looks at the entries of a folder that has a row.
    pub fn folder(&mut self, real: &RealPath, trust: Trust) -> Result<()> {
        let Some(listing) = self.index.listing(real)? else { return Ok(()) };
        let arrival = if listing.rest.is_none() { Arrival::Made } else { Arrival::Listed };
        self.update(real, Listing::clone(&listing), trust, Entering { arrival, at: Time::default(), is_counted: false })
    }

    fn new_folder(&mut self, real: &RealPath, class: Class, mut entering: Entering) -> Result<()> {
        // Some of its files may be known already, since calls have named them.
        let entries = self.index.listing(real)?.map(|known| known.entries.clone()).unwrap_or_default();
        let listing = Listing { entries, ..Listing::empty(class, Omission::Pending) };
        if !entering.is_counted && matches!(class, Class::Untracked | Class::Ignored) {
            let Some(count) = self.admission.count(real, self.admission.allowance(class)) else {
                return self.crowded_folder(real, listing, entering);
            };
            self.admission.spend(class, count);
            entering.is_counted = true;
        }
        self.update(real, listing, Trust::Stamps, entering)
    }

    /// Lists the smaller parts of a folder that is too large as a whole. Notes and scripts often lie beside data.
    fn crowded_folder(&mut self, real: &RealPath, mut listing: Listing, entering: Entering) -> Result<()> {
        let mut left = self.admission.allowance(listing.class).min(limits::CROWDED_FOLDER_ENTRIES);
        let mut folders = Vec::new();
        listing.rest = match self.admission.names(real, listing.class, left) {
            Ok(names) => {
                left -= names.len();
                folders = self.admit(real, &mut listing, names, entering);
                listing.rest
            }
            Err(omission) => Some(omission),
        };
        self.finish(real, listing)?;
        for (folder, class) in folders {
            match self.admission.count(&folder, left) {
                Some(count) => {
                    left -= count;
                    self.admission.spend(class, count);
                    self.new_folder(&folder, class, Entering { is_counted: true, ..entering })?;
                }
                None => {
                    let known = self.index.listing(&folder)?.map(|known| known.entries.clone()).unwrap_or_default();
                    self.finish(&folder, Listing { entries: known, ..Listing::empty(class, Omission::TooLarge) })?;
                }
            }
        }
        Ok(())
    }

    fn update(&mut self, real: &RealPath, mut listing: Listing, trust: Trust, entering: Entering) -> Result<()> {
        let stamp = match Stamp::of(real) {
            Ok(Some(stamp)) if stamp.kind() == Kind::Folder => stamp,
            Ok(_) => return self.gone_below(real, Stamp::now()),
            Err(_) => return Ok(()),
        };
        let folder = Folder::open(&real.to_os());
        let mut entries = Vec::with_capacity(listing.entries.len());
        for mut entry in std::mem::take(&mut listing.entries) {
            let is_there = match folder.as_ref().map(|folder| Stamp::at(folder, &text::to_os(&entry.name))) {
                Some(Ok(now)) => self.compare(real, &mut entry, now, trust, stamp.changed)?,
                _ => true,
            };
            entries.extend(is_there.then_some(entry));
        }
        listing.entries = entries;

        let is_touched = listing.stamp != Some(stamp);
        let reads_names = match listing.rest {
            Some(Omission::Unwatched) => false,
            Some(Omission::TooLarge) => trust != Trust::Stamps || (is_touched && listing.class == Class::Tracked),
            _ => is_touched || trust != Trust::Stamps,
        };
        let mut folders = Vec::new();
        if reads_names {
            if listing.rest == Some(Omission::TooLarge) && listing.class != Class::Tracked && !entering.is_counted {
                let class = listing.class;
                self.index.set_listing(real, Some(listing))?;
                return self.new_folder(real, class, entering);
            }
            let most = if entering.is_counted { usize::MAX } else { self.admission.allowance(listing.class) };
            match self.admission.names(real, listing.class, most.saturating_add(listing.entries.len())) {
                Ok(names) => {
                    self.drop_respelled(real, &mut listing, &names, stamp.changed)?;
                    folders = self.admit(real, &mut listing, names, entering);
                }
                Err(omission) => listing.rest = Some(omission),
            }
        }
        listing.stamp = (!stamp.is_fresh()).then_some(stamp);
        self.index.set_listing(real, Some(listing.clone()))?;
        self.update_in_parent(real, stamp, listing.rest)?;
        for (folder, class) in folders {
            let at = self.index.version(&folder)?.map_or(entering.at, |it| it.stamp.changed.max(entering.at));
            self.new_folder(&folder, class, Entering { at, ..entering })?;
        }
        Ok(())
    }

    /// Where the disk ignores case, an entry can still be looked at after its name has changed.
    fn drop_respelled(&mut self, real: &RealPath, listing: &mut Listing, names: &Names, at: Time) -> Result<()> {
        let names = HashSet::<&str>::from_iter(names.iter().map(|(name, _)| name.as_str()));
        for mut entry in Vec::from_iter(listing.entries.extract_if(.., |entry| !names.contains(&*entry.name))) {
            self.compare(real, &mut entry, None, Trust::Stamps, at)?;
        }
        Ok(())
    }

    fn finish(&mut self, real: &RealPath, mut listing: Listing) -> Result<()> {
        let Ok(Some(stamp)) = Stamp::of(real) else { return Ok(()) };
        listing.stamp = (!stamp.is_fresh()).then_some(stamp);
        self.update_in_parent(real, stamp, listing.rest)?;
        self.index.set_listing(real, Some(listing))
    }

    fn update_in_parent(&mut self, real: &RealPath, stamp: Stamp, rest: Option<Omission>) -> Result<()> {
        let Some(mut entry) = self.index.entry(real)?.filter(|entry| entry.version.is_folder()) else { return Ok(()) };
        self.restamp_folder(real, &mut entry, stamp);
        entry.version.content = Content::Folder(rest);
        self.index.set_entry(real, Some(entry))
    }

    /// Adds the names that the listing lacks, and returns the new folders among them.
    fn admit(&mut self, real: &RealPath, listing: &mut Listing, names: Names, how: Entering) -> Vec<(RealPath, Class)> {
        if names.iter().any(|(name, _)| *name == ".git") && listing.class != Class::Ignored {
            self.findings.repositories.insert(real.clone());
        }
        let mut new = Vec::new();
        for (name, _) in names.iter().filter(|(name, _)| listing.position(name).is_err()) {
            let child = real.child(name);
            if let Ok(Some(stamp)) = Stamp::of(&child)
                && !self.admission.passes_over(&child, stamp.kind())
            {
                new.push(Entry::unread(&child, stamp, self.admission.class(&child, stamp.kind(), listing.class)));
            }
        }
        listing.rest = None;
        // Data may lie right beside source, and must not crowd it out.
        for class in [Class::Untracked, Class::Ignored].into_iter().filter(|_| !how.is_counted) {
            let count = new.iter().filter(|entry| entry.class == class).count();
            if count > self.admission.allowance(class) {
                new.retain(|entry| entry.class != class);
                listing.rest = Some(Omission::TooLarge);
            } else {
                self.admission.spend(class, count);
            }
        }
        let mut folders = Vec::new();
        for entry in &new {
            let child = real.child(&entry.name);
            self.note_new(&child, entry, how);
            folders.extend(entry.version.is_folder().then_some((child, entry.class)));
        }
        listing.entries.extend(new);
        listing.entries.sort_by(|one, other| one.name.cmp(&other.name));
        // Source goes before data, and otherwise the order must not be the disk's.
        folders.sort_by(|(one, ones), (other, others)| {
            (*ones == Class::Ignored, one).cmp(&(*others == Class::Ignored, other))
        });
        folders
    }

    fn note_new(&mut self, real: &RealPath, entry: &Entry, entering: Entering) {
        if entering.arrival == Arrival::Made {
            self.findings.touch(real, None, entry.version.stamp.changed.max(entering.at));
        }
        if entry.version.omission() == Some(Omission::Pending) {
            self.findings.pending.insert(real.clone());
        }
    }

    /// Holds an entry of `folder` against what is there `now`, and returns whether that is still the same kind of thing.
    fn compare(
        &mut self,
        folder: &RealPath,
        entry: &mut Entry,
        now: Option<Stamp>,
        trust: Trust,
        at: Time,
    ) -> Result<bool> {
        let known = &entry.version;
        let is_replaced = |now: &Stamp| {
            let hides_some = known.is_folder() && known.omission().is_some_and(Omission::is_a_gap);
            now.kind() != known.stamp.kind() || (hides_some && now.inode != known.stamp.inode)
        };
        let Some(stamp) = now.filter(|now| !is_replaced(now)) else {
            let real = folder.child(&entry.name);
            self.findings.note_gone(&real, entry, at);
            if entry.version.is_folder() {
                self.gone_below(&real, at)?;
            }
            return Ok(false);
        };
        let is_trusted = match trust {
            Trust::Stamps => true,
            Trust::StampsOfSaved => known.omission().is_none(),
            Trust::Nothing => false,
        };
        if stamp.kind() == Kind::Folder {
            self.restamp_folder(&folder.child(&entry.name), entry, stamp);
        } else if !is_trusted || !entry.is_current(folder, stamp) {
            let real = folder.child(&entry.name);
            self.findings.touch(&real, Some(entry), stamp.changed);
            *entry = Entry::unread(&real, stamp, entry.class);
            if entry.version.omission() == Some(Omission::Pending) {
                self.findings.pending.insert(real);
            }
        }
        Ok(true)
    }

    fn restamp_folder(&mut self, real: &RealPath, entry: &mut Entry, stamp: Stamp) {
        if entry.version.stamp.mode != stamp.mode {
            self.findings.touch(real, Some(entry), stamp.changed);
        }
        if entry.version.stamp.inode != stamp.inode {
            self.findings.swapped.insert(real.clone(), stamp.changed);
        }
        entry.version.stamp = stamp;
    }

    fn gone_below(&mut self, top: &RealPath, at: Time) -> Result<()> {
        self.index.remove_below(top, |real, entry| self.findings.note_gone(&real, entry, at))
    }
}

impl Findings {
    fn note_gone(&mut self, real: &RealPath, entry: &Entry, at: Time) {
        self.touch(real, Some(entry), at);
        if matches!(entry.version.content, Content::File(_)) && !entry.is_fresh {
            self.gone.insert(entry.version.stamp, entry.version.content.clone());
        }
    }

    /// The first touch of a path says what it held.
    pub fn touch(&mut self, real: &RealPath, before: Option<&Entry>, at: Time) {
        self.touched.entry(real.clone()).or_insert_with(|| Touch { before: before.cloned(), at });
    }
}
