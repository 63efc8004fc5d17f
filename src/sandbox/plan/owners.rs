//! The programs that own this user's credential stores.

use std::collections::BTreeSet;

use super::tools;
use crate::host::Host;
use crate::model::path::{self, RealPath, WrittenPath};
use crate::pattern::glob;

/// Their names, for each store that exists.
pub fn with_a_store(host: &Host) -> impl Iterator<Item = &'static str> {
    let exists = |store: &str| {
        let place = host.home.join(store);
        host.entries(&place.parent()).any(|(name, _)| glob::matches(place.name(), &name))
    };
    tools::OWNERS.iter().filter(move |(store, _)| exists(store)).flat_map(|(_, owners)| owners.iter().copied())
}

/// What each of those on `PATH` is made of: its file, and for a script its package and its interpreter.
pub fn files(host: &Host) -> BTreeSet<RealPath> {
    let on_path = |name: &str| host.programs_named(name).next().map(|place| host.real(&place));
    let mut files = BTreeSet::new();
    for file in with_a_store(host).filter_map(on_path) {
        let start = host.read_start(&file, 256).unwrap_or_default();
        if let Some(line) = start.strip_prefix("#!").and_then(|rest| rest.lines().next()) {
            files.extend(line.split_whitespace().last().and_then(|interpreter| match path::is_absolute(interpreter) {
                true => Some(host.real(&WrittenPath::with_gaps(interpreter))),
                false => on_path(interpreter),
            }));
            files.extend(file.ancestors().find(|folder| folder.parent().name() == "node_modules"));
        }
        files.insert(file);
    }
    files
}
