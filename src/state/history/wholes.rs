//! Databases that are several files. Taking back some of those and not the others would corrupt one.

use std::collections::BTreeSet;

use super::plan::{Obstacle, Plan};
use crate::host::Stamp;
use crate::model::path::RealPath;

/// The files by which the folders of PostgreSQL, MySQL, MongoDB, LevelDB or RocksDB, and Redis are known.
const SIGNS: [&[&str]; 5] =
    [&["global/pg_control"], &["ibdata1"], &["WiredTiger"], &["CURRENT", "LOCK"], &["appendonly.aof.manifest"]];
/// Those of a dbm file, which always has the first.
const DBM_ENDINGS: [&str; 4] = ["dir", "bak", "dat", "pag"];

fn is_there(path: &RealPath) -> bool {
    Stamp::of(path).is_ok_and(|stamp| stamp.is_some())
}

fn is_database_folder(folder: &RealPath) -> bool {
    SIGNS.iter().any(|names| names.iter().all(|name| is_there(&folder.child(name))))
}

/// All the files of the dbm that this is one of.
fn dbm_files(file: &RealPath) -> Option<Vec<RealPath>> {
    let (stem, _) = file.name().rsplit_once('.').filter(|(_, ending)| DBM_ENDINGS.contains(ending))?;
    let files = DBM_ENDINGS.map(|ending| file.parent().child(&format!("{stem}.{ending}")));
    is_there(&files[0]).then(|| files.into())
}

impl Plan {
    /// Where any file of a database stays as it is, so do all.
    pub(super) fn keep_databases_whole(&mut self) {
        let staying = || self.left.keys().chain(&self.kept);
        let folders = BTreeSet::from_iter(staying().flat_map(|path| path.ancestors().skip(1)));
        let in_folders = folders.into_iter().filter(is_database_folder).map(|folder| vec![folder]);
        for places in BTreeSet::from_iter(in_folders.chain(staying().filter_map(dbm_files))) {
            let is_part = |path: &RealPath| places.iter().any(|place| path.is_within(place));
            if self.steps.keys().any(is_part) {
                self.steps.retain(|path, _| !is_part(path));
                self.kept.retain(|path| !is_part(path));
                self.left.retain(|path, _| !is_part(path));
                self.left.insert(places[0].clone(), Obstacle::HalfADatabase);
            }
        }
    }
}
