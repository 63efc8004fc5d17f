//! Following a file through a move, so that a rewind takes the right changes out of it under any of its names.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::blobs::BlobId;
use super::journal::Position;
use super::overwrite::is_mostly_gone;
use super::past::{Change, Past};
use super::store::Store;
use super::version::{Version, are_alike};
use crate::host::platform::Time;
use crate::model::limits;
use crate::model::path::{Kind, RealPath};

/// A file that was both moved and edited is known by its content, among so many new files.
const MOST_COMPARED: usize = 200;

pub type ByPath<'a> = BTreeMap<&'a RealPath, Vec<&'a Change>>;

/// Where somebody else has moved a file, has the changes that were made under its old name go along to the new one.
pub fn follow<'a>(by_path: &mut ByPath<'a>, store: &Store, past: &Past, is_sessions: impl Fn(&Change) -> bool) {
    let looks = looks(by_path, |change| !is_sessions(change));
    // A call that names the new name sees only that, and the old one is missed later.
    let ever_new = Arrivals::of(looks.iter().flatten().copied().filter(|change| change.before.is_none()));
    for look in &looks {
        let new = Arrivals::of(look.iter().copied().filter(|change| change.before.is_none()));
        for gone in look.iter().filter(|change| change.after.is_none()) {
            let earlier = by_path[&gone.path].iter().take_while(|change| change.position < gone.position).count();
            let Some(own) = by_path[&gone.path][..earlier].iter().rfind(|change| is_sessions(change)) else { continue };
            let seen_sooner =
                || ever_new.as_it_was(gone).filter(|it| (own.position..gone.position).contains(&it.position));
            let written_anew =
                || (gone.is_switch || past.is_restore(&gone.blame)).then(|| new.with_content_of(gone))?;
            let found =
                new.as_it_was(gone).or_else(seen_sooner).or_else(written_anew).or_else(|| new.edited(store, gone));
            let Some(made) = found else { continue };
            // The new name may be one that the file has had before.
            let there = &by_path[&made.path];
            let Some(arrival) = there.iter().position(|change| change.position == made.position) else { continue };
            if !there[..arrival].iter().any(|change| is_sessions(change)) {
                let earlier = Vec::from_iter(by_path.entry(&gone.path).or_default().drain(..earlier));
                by_path.entry(&made.path).or_default().splice(..arrival, earlier);
            }
        }
    }
}

/// The edits that others have made to files which the session had moved, by the name that each file had at first.
pub fn edits_under_other_names<'a>(
    by_path: &ByPath<'a>,
    store: &Store,
    is_sessions: impl Fn(&Change) -> bool,
) -> ByPath<'a> {
    let since = |made: &Change| {
        let position = made.position;
        by_path.get(&made.path).into_iter().flatten().copied().filter(move |it| it.position > position)
    };
    let mut moves = Vec::new();
    for look in looks(by_path, &is_sessions) {
        let arrivals = Arrivals::of(look.iter().copied());
        let is_worth_comparing = arrivals.new.iter().any(|(made, _)| since(made).any(|it| !is_sessions(it)));
        let edited =
            |gone: &Change| (is_worth_comparing && gone.after.is_none()).then(|| arrivals.edited(store, gone))?;
        let moved = look.iter().filter_map(|gone| Some((*gone, arrivals.as_it_was(gone).or_else(|| edited(gone))?)));
        moves.push(Vec::from_iter(moved));
    }
    let ends = HashSet::<_>::from_iter(moves.iter().flatten().flat_map(|(gone, made)| [gone.position, made.position]));
    let (mut first_names, mut edits) = (HashMap::new(), ByPath::new());
    for at_once in moves {
        // Two files may have changed places.
        let first_name = |(gone, made): (&'a Change, _)| (first_names.remove(&gone.path).unwrap_or(&gone.path), made);
        for (first_name, made) in Vec::from_iter(at_once.into_iter().map(first_name)) {
            first_names.insert(&made.path, first_name);
            // Once the file that it displaced has been put back, it is no longer there.
            let is_there = |it: &&Change| it.after.is_some() && !are_alike(it.after.as_ref(), made.before.as_ref());
            let while_there = since(made).take_while(|it| is_there(it) && !ends.contains(&it.position));
            // A ref cannot go back without the objects that have been made for it since.
            let others =
                while_there.filter(|it| !is_sessions(it) && made.path != *first_name && !it.is_in_git_folder());
            others.for_each(|edit| edits.entry(first_name).or_default().push(edit));
        }
    }
    edits
}

/// For each change that has brought a file to a new name, the one that has taken it from the old name.
pub fn origins<'a>(by_path: &ByPath<'a>) -> HashMap<Position, &'a Change> {
    let mut origins = HashMap::new();
    for look in looks(by_path, |change| change.before.is_none() || change.after.is_none()) {
        let arrivals = Arrivals::of(look.iter().copied());
        let moved = |gone: &Change| arrivals.as_it_was(gone).or_else(|| arrivals.with_inode_of(gone));
        origins.extend(look.iter().filter_map(|gone| Some((moved(gone)?.position, *gone))));
    }
    origins
}

/// The wanted changes of each look, oldest first.
fn looks<'a>(by_path: &ByPath<'a>, is_wanted: impl Fn(&Change) -> bool) -> Vec<Vec<&'a Change>> {
    let mut changes = Vec::from_iter(by_path.values().flatten().copied().filter(|change| is_wanted(change)));
    changes.sort_by_key(|change| change.position);
    changes.chunk_by(|one, next| one.look == next.look).map(<[_]>::to_vec).collect()
}

/// What has come to some paths. A file that has gone from another may have become one of them.
struct Arrivals<'a> {
    /// Those at which there was nothing before.
    new: Vec<(&'a Change, &'a Version)>,
    by_time: HashMap<(Time, Option<BlobId>), &'a Change>,
    /// The same ones as in `new`.
    by_inode: HashMap<u64, &'a Change>,
    /// What has left those paths, or has gone altogether.
    departed: HashSet<(Time, Option<BlobId>)>,
}

impl<'a> Arrivals<'a> {
    fn of(changes: impl Iterator<Item = &'a Change>) -> Arrivals<'a> {
        let changes = Vec::from_iter(changes);
        let departed =
            changes.iter().filter_map(|it| file(&it.before)).map(|it| (it.stamp.modified, it.blob())).collect();
        let mut new = Vec::from_iter(changes.iter().filter_map(|change| Some((*change, file(&change.after)?))));
        let by_time = new.iter().map(|(change, it)| ((it.stamp.modified, it.blob()), *change)).collect();
        new.retain(|(change, _)| change.before.is_none());
        let by_inode = new.iter().map(|(change, it)| (it.stamp.inode, *change)).collect();
        Arrivals { new, by_time, by_inode, departed }
    }

    /// A move keeps the time of the last write. One with just the same content and another time is a copy.
    fn as_it_was(&self, gone: &Change) -> Option<&'a Change> {
        let old = file(&gone.before)?;
        let found = self.by_time.get(&(old.stamp.modified, old.blob())).copied().filter(|made| made.path != gone.path);
        // A file that has been written anew has not gone anywhere, though a backup of it has its time.
        let is_displaced = |now: &Version| self.departed.contains(&(now.stamp.modified, now.blob()));
        found.filter(|_| gone.after.as_ref().is_none_or(is_displaced))
    }

    /// A file that has been moved, and then edited in place.
    fn with_inode_of(&self, gone: &Change) -> Option<&'a Change> {
        self.by_inode.get(&file(&gone.before)?.stamp.inode).copied()
    }

    /// A restore, or git, moves a file by writing it anew, with the present time.
    fn with_content_of(&self, gone: &Change) -> Option<&'a Change> {
        let blob = file(&gone.before)?.blob()?;
        let alike = self.new.iter().filter(|(_, it)| it.blob() == Some(blob)).map(|(made, _)| *made);
        alike.min_by_key(|made| made.path.name() != gone.path.name())
    }

    /// The one that has been both moved and edited.
    fn edited(&self, store: &Store, gone: &Change) -> Option<&'a Change> {
        let text = |version: &Version| store.read(version).ok();
        let is_small = |version: &Version| version.stamp.size <= limits::SOURCE_FILE_BYTES;
        let old = file(&gone.before).filter(|old| is_small(old))?;
        let before = text(old)?;
        let mut candidates = Vec::from_iter(self.new.iter().filter(|(_, it)| is_small(it) && it.blob() != old.blob()));
        candidates.sort_by_key(|(made, it)| (it.stamp.inode != old.stamp.inode, made.path.name() != gone.path.name()));
        let is_like = |now: &Version, bytes: Vec<u8>| {
            !is_mostly_gone(&before, &bytes) && (now.stamp.inode == old.stamp.inode || !is_mostly_gone(&bytes, &before))
        };
        let found =
            candidates.into_iter().take(MOST_COMPARED).find(|(_, it)| text(it).is_some_and(|bytes| is_like(it, bytes)));
        found.map(|(made, _)| *made)
    }
}

fn file(version: &Option<Version>) -> Option<&Version> {
    version.as_ref().filter(|version| version.stamp.kind() == Kind::File && version.stamp.size > 0)
}
