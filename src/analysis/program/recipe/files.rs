//! Finding and reading a file of recipes.

use crate::analysis::machine::process::Process;
use crate::model::effect::Access;
use crate::model::path::{self, Kind, LastLink};
use crate::model::text;

pub fn is_file(process: &dyn Process, path: &str) -> bool {
    process.locate(path, LastLink::Follow).kind == Some(Kind::File)
}

/// The first of `names` that is a file in `folder`.
pub fn find_in(process: &dyn Process, folder: &str, names: &[&str]) -> Option<String> {
    names.iter().map(|name| path::join(folder, name)).find(|file| is_file(process, file))
}

/// The same in `folder` or the nearest one above it.
pub fn find_upwards(process: &dyn Process, folder: &str, names: &[&str]) -> Option<String> {
    path::ancestors(folder).find_map(|folder| find_in(process, folder, names))
}

/// `path` as seen from `folder`, with no `.` or `..` in it.
pub fn resolve(folder: &str, path: &str) -> String {
    path::normalize(&path::absolute(folder, path))
}

/// The text of a file, without a byte-order mark and with plain line ends. `None` if it is missing, too long or protected.
pub fn read(process: &mut dyn Process, path: &str) -> Option<String> {
    if !is_file(process, path) {
        return None;
    }
    let content = process.access(Access::Read, path, None);
    let loaded = process.load(&content);
    let is_unknown = !loaded.is_empty() && loaded.chars().all(text::is_gap);
    (!is_unknown).then(|| plain(loaded))
}

pub fn plain(mut text: String) -> String {
    if text.starts_with('\u{feff}') {
        text.remove(0);
    }
    if text.contains('\r') { text.replace("\r\n", "\n") } else { text }
}
