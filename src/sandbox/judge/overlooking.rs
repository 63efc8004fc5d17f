//! Letting `git add -A`, `commit -a`, `diff`, `rebase` and `stash` pass over what they may not read.
//!
//! git gives up at a file that it cannot open. So those commands are shown a list of excludes that has the hidden places, and
//! an index that tells them to skip the hidden files which the user has edited or moved. Neither is ever on the disk under its name: a new
//! index loses the marks before it takes the old one's place.

use std::collections::BTreeSet;
use std::fs::File;

use anyhow::Result;

use super::git;
use crate::host::git::Repository;
use crate::model::path::{Kind, RealPath};
use crate::model::text;
use crate::pattern::glob;
use crate::sandbox::plan::Plan;

/// What a git that runs in `folder` gets in place of one of its files, if that differs.
pub fn view(plan: &Plan<'_>, folder: &RealPath, file: &RealPath) -> Option<Vec<u8>> {
    let host = plan.host;
    host.forget();
    let repository = host.repository(folder)?;
    let hidden = Vec::from_iter(plan.hidden_places().filter(|place| place.is_within(&repository.root)));
    if hidden.is_empty() {
        None
    } else if *file == host.real(&repository.common_folder().join("info/exclude")) {
        with_lines_for(&hidden, &repository.root, file)
    } else if file.name() == ".gitignore" {
        // Its `!` lines outrank the excludes.
        with_lines_for(&hidden, &file.parent(), file)
    } else if *file == index_of(plan, &repository) {
        let is_edited = |entry: &RealPath| {
            hidden.iter().any(|place| entry.is_within(place))
                && host.kind(entry).is_none_or(|kind| kind == Kind::File && !git::is_unchanged(host, entry))
        };
        repository.index_skipping(file, |entry, is_skipped| is_skipped || is_edited(entry))
    } else {
        None
    }
}

/// An ignore file, with a line for each hidden place below the folder that it speaks for.
fn with_lines_for(hidden: &[&RealPath], folder: &RealPath, file: &RealPath) -> Option<Vec<u8>> {
    let lines =
        hidden.iter().filter_map(|place| place.within(folder)).filter(|it| !it.is_empty() && !it.contains('\n'));
    let lines = String::from_iter(lines.map(|inside| format!("\n/{}", glob::escape(inside))));
    (!lines.is_empty()).then_some([std::fs::read(file.to_os()).ok()?, text::to_bytes(&lines).into_owned()].concat())
}

/// Takes the marks out of a new index, which is about to replace the one at `old`.
pub fn unmark(plan: &Plan<'_>, folder: &RealPath, new: &RealPath, old: &RealPath) -> Result<()> {
    plan.host.forget();
    let Some(repository) = plan.host.repository(folder).filter(|it| index_of(plan, it) == *old) else { return Ok(()) };
    let skipped_by_user = BTreeSet::from_iter(repository.skipped_files());
    let stays = |entry: &RealPath| skipped_by_user.contains(entry) || !plan.policy.hides(entry);
    if let Some(content) = repository.index_skipping(new, |entry, is_skipped| is_skipped && stays(entry)) {
        // By this time, git tells which files may have changed since, though their own times have not.
        let written = std::fs::metadata(new.to_os())?.modified()?;
        std::fs::write(new.to_os(), content)?;
        File::open(new.to_os())?.set_modified(written)?;
    }
    Ok(())
}

fn index_of(plan: &Plan<'_>, repository: &Repository<'_>) -> RealPath {
    plan.host.real(&repository.own_folder().child("index"))
}
