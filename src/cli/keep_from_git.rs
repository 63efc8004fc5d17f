//! Keeping what is hidden and untracked out of git, so that `git add -A` cannot publish it.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::host::Host;
use crate::model::path::RealPath;
use crate::model::text;
use crate::pattern::glob;
use crate::policy::Policy;
use crate::wiring::files::{self, Edit};

const HEADING: &str = "# Hidden from agents, and so kept out of git by drystone init";

/// Lists it in this clone's `info/exclude`. Returns a note for the user, if there was any.
pub fn exclude_hidden(host: &Host) -> Result<Option<String>> {
    let policy = Policy::read(host, None)?;
    let Some(git) = host.own_repository().filter(|_| !policy.hidden_patterns().is_empty()) else { return Ok(None) };
    let untracked = git.output(&["ls-files", "-z", "--others", "--exclude-standard"], b"").unwrap_or_default();
    let untracked = text::clean(&untracked);
    let outermost = |file: RealPath| {
        let levels = file.ancestors().take_while(|level| *level != git.root);
        levels.take_while(|level| policy.hides(level) && !git.has_in_index(level)).last()
    };
    let names = untracked.split_terminator('\0').filter(|name| !name.contains('\n'));
    let places = BTreeSet::from_iter(names.filter_map(|name| outermost(git.root.child(name.trim_end_matches('/')))));
    if places.is_empty() {
        return Ok(None);
    }
    let file = git.common_folder().join("info/exclude");
    let old = files::read(&file)?.unwrap_or_default();
    let lines = String::from_iter(
        places.iter().filter_map(|it| Some(format!("{HEADING}\n/{}\n", glob::escape(it.within(&git.root)?)))),
    );
    let end_of_line = if old.is_empty() || old.ends_with('\n') { "" } else { "\n" };
    Edit::new(&file, Some(format!("{old}{end_of_line}{lines}")), "keeps hidden files out of git").make(host)?;
    let names = text::some_of(places.iter().map(|place| host.short(place)));
    Ok(Some(format!(
        "git now ignores {names} in this clone, since that is hidden and untracked. To commit it yourself: git add -f"
    )))
}

/// Adds the edit that takes those lines out again, or has an earlier edit of the same file do that too.
pub fn remove_exclusions(host: &Host, edits: &mut Vec<Edit>) -> Result<()> {
    let Some(git) = host.own_repository() else { return Ok(()) };
    let file = git.common_folder().join("info/exclude");
    let pending = edits.iter().find(|edit| edit.file == file).map(|edit| Ok(edit.content.clone()));
    let old = pending.unwrap_or_else(|| files::read(&file))?.unwrap_or_default();
    let mut parts = old.split(HEADING);
    let start = parts.next().unwrap_or_default();
    let new = String::from_iter([start].into_iter().chain(parts.filter_map(|part| part.splitn(3, '\n').nth(2))));
    if new != old {
        edits.retain(|edit| edit.file != file);
        edits.push(Edit::new(
            &file,
            Some(new).filter(|new| !new.is_empty()),
            "no longer lists the wiring or hidden files",
        ));
    }
    Ok(())
}
