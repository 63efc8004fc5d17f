//! Following a file through a move, so that a rewind takes the right changes out of it under any of its names.

use std::collections::{BTreeMap, HashMap};

use super::blobs::BlobId;
use super::overwrite::is_mostly_gone;
use super::past::Change;
use super::store::Store;
use super::version::Version;
use crate::host::platform::Time;
use crate::model::limits;
use crate::model::path::{Kind, RealPath};

/// A file that was both moved and edited is known by its content, among so many new files.
const MOST_COMPARED: usize = 200;

pub type ByPath<'a> = BTreeMap<&'a RealPath, Vec<&'a Change>>;

/// Where somebody else has moved a file, has the changes that were made under its old name go along to the new one.
pub fn follow<'a>(by_path: &mut ByPath<'a>, store: &Store, is_sessions: impl Fn(&Change) -> bool) {
    for look in looks(by_path, |change| !is_sessions(change)) {
        let new = NewFiles::of(&look);
        for gone in look.iter().filter(|change| change.after.is_none()) {
            let earlier = by_path[&gone.path].iter().take_while(|change| change.position < gone.position).count();
            if by_path[&gone.path][..earlier].iter().any(|change| is_sessions(change))
                && let Some(made) = new.as_it_was(gone).or_else(|| new.edited(store, gone))
                && by_path[&made.path].first().is_some_and(|first| first.position == made.position)
            {
                let earlier = Vec::from_iter(by_path.entry(&gone.path).or_default().drain(..earlier));
                by_path.entry(&made.path).or_default().splice(..0, earlier);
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
    let others_edits = |made: &Change| {
        let later = by_path.get(&made.path).into_iter().flatten().filter(|it| it.position > made.position);
        Vec::from_iter(later.copied().take_while(|it| it.after.is_some()).filter(|it| !is_sessions(it)))
    };
    let (mut first_names, mut edits) = (HashMap::new(), ByPath::new());
    for look in looks(by_path, &is_sessions) {
        let new = NewFiles::of(&look);
        let is_worth_comparing = new.all.iter().any(|(made, _)| !others_edits(made).is_empty());
        for gone in look.iter().filter(|change| change.after.is_none()) {
            let first_name = first_names.remove(&gone.path).unwrap_or(&gone.path);
            let edited = || new.edited(store, gone);
            let Some(made) = new.as_it_was(gone).or_else(|| is_worth_comparing.then(edited)?) else { continue };
            first_names.insert(&made.path, first_name);
            if made.path != *first_name {
                edits.entry(first_name).or_default().extend(others_edits(made));
            }
        }
    }
    edits.retain(|_, edits| !edits.is_empty());
    edits
}

/// The wanted changes of each look, oldest first.
fn looks<'a>(by_path: &ByPath<'a>, is_wanted: impl Fn(&Change) -> bool) -> Vec<Vec<&'a Change>> {
    let mut changes = Vec::from_iter(by_path.values().flatten().copied().filter(|change| is_wanted(change)));
    changes.sort_by_key(|change| change.position);
    changes.chunk_by(|one, next| one.look == next.look).map(<[_]>::to_vec).collect()
}

/// The files that have appeared at one look. One that has gone at the same look may have become one of them.
struct NewFiles<'a> {
    all: Vec<(&'a Change, &'a Version)>,
    by_time: HashMap<(Time, Option<BlobId>), &'a Change>,
}

impl<'a> NewFiles<'a> {
    fn of(look: &[&'a Change]) -> NewFiles<'a> {
        let new = look.iter().filter(|change| change.before.is_none());
        let all = Vec::from_iter(new.filter_map(|change| Some((*change, file(&change.after)?))));
        let by_time = all.iter().map(|(change, it)| ((it.stamp.modified, it.blob()), *change)).collect();
        NewFiles { all, by_time }
    }

    /// A move keeps the time of the last write. One with just the same content and another time is a copy.
    fn as_it_was(&self, gone: &Change) -> Option<&'a Change> {
        let old = file(&gone.before)?;
        self.by_time.get(&(old.stamp.modified, old.blob())).copied()
    }

    /// The one that has been both moved and edited.
    fn edited(&self, store: &Store, gone: &Change) -> Option<&'a Change> {
        let text = |version: &Version| store.read(version).ok();
        let is_small = |version: &Version| version.stamp.size <= limits::SOURCE_FILE_BYTES;
        let old = file(&gone.before).filter(|old| is_small(old))?;
        let before = text(old)?;
        let mut candidates = Vec::from_iter(self.all.iter().filter(|(_, it)| is_small(it) && it.blob() != old.blob()));
        candidates.sort_by_key(|(made, it)| (it.stamp.inode != old.stamp.inode, made.path.name() != gone.path.name()));
        let is_like = |now: Vec<u8>| !is_mostly_gone(&before, &now) && !is_mostly_gone(&now, &before);
        let found = candidates.into_iter().take(MOST_COMPARED).find(|(_, it)| text(it).is_some_and(is_like));
        found.map(|(made, _)| *made)
    }
}

fn file(version: &Option<Version>) -> Option<&Version> {
    version.as_ref().filter(|version| version.stamp.kind() == Kind::File && version.stamp.size > 0)
}
