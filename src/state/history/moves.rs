//! Following a file that somebody else has moved since a session changed it.

use std::collections::{BTreeMap, HashMap};

use super::overwrite::is_mostly_gone;
use super::past::Change;
use super::store::Store;
use super::version::Version;
use crate::model::limits;
use crate::model::path::{Kind, RealPath};

/// A file that was both moved and edited is known by its content, among so many new files.
const MOST_COMPARED: usize = 200;

pub type ByPath<'a> = BTreeMap<&'a RealPath, Vec<&'a Change>>;

/// Has the changes that were made to a file under its old name go along to the new one.
pub fn follow<'a>(by_path: &mut ByPath<'a>, store: &Store, is_sessions: impl Fn(&Change) -> bool) {
    let mut others = Vec::from_iter(by_path.values().flatten().copied().filter(|change| !is_sessions(change)));
    others.sort_by_key(|change| change.position);
    for look in others.chunk_by(|one, next| one.look == next.look) {
        let new = look.iter().filter(|change| change.before.is_none());
        let new = Vec::from_iter(new.filter_map(|change| Some((*change, file(&change.after)?))));
        let by_time =
            HashMap::<_, _>::from_iter(new.iter().map(|(change, it)| ((it.stamp.modified, it.blob()), *change)));
        for gone in look.iter().filter(|change| change.after.is_none()) {
            let earlier = by_path[&gone.path].iter().take_while(|change| change.position < gone.position).count();
            let is_of_interest = by_path[&gone.path][..earlier].iter().any(|change| is_sessions(change));
            let Some(old) = file(&gone.before).filter(|_| is_of_interest) else { continue };
            let unchanged = by_time.get(&(old.stamp.modified, old.blob())).copied();
            let Some(made) = unchanged.or_else(|| edited(store, &gone.path, old, &new)) else { continue };
            if by_path[&made.path].first().is_some_and(|first| first.position == made.position) {
                let earlier = Vec::from_iter(by_path.entry(&gone.path).or_default().drain(..earlier));
                by_path.entry(&made.path).or_default().splice(..0, earlier);
            }
        }
    }
}

/// The new file that `old` has become by a move and an edit. One with just the same content and another time is a copy.
fn edited<'a>(store: &Store, path: &RealPath, old: &Version, new: &[(&'a Change, &Version)]) -> Option<&'a Change> {
    let text = |version: &Version| store.read(version).ok();
    let is_small = |version: &Version| version.stamp.size <= limits::SOURCE_FILE_BYTES;
    let before = is_small(old).then(|| text(old))??;
    let mut candidates = Vec::from_iter(new.iter().filter(|(_, it)| is_small(it) && it.blob() != old.blob()));
    candidates.sort_by_key(|(made, it)| (it.stamp.inode != old.stamp.inode, made.path.name() != path.name()));
    let is_like = |now: Vec<u8>| !is_mostly_gone(&before, &now) && !is_mostly_gone(&now, &before);
    let found = candidates.into_iter().take(MOST_COMPARED).find(|(_, it)| text(it).is_some_and(is_like));
    found.map(|(made, _)| *made)
}

fn file(version: &Option<Version>) -> Option<&Version> {
    version.as_ref().filter(|version| version.stamp.kind() == Kind::File && version.stamp.size > 0)
}
