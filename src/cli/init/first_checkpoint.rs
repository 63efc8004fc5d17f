//! Saving the project for the first time, so that no call has to wait for that.

use anyhow::Result;

use crate::cli::output::LINE_WIDTH;
use crate::cli::{restoring, say};
use crate::host::Host;
use crate::model::text;
use crate::state::history::{self, Omission};

/// Of each kind of thing that is left out, so many are named.
const NAMED: usize = 20;

/// Names what is left out. A failure is no reason to leave the agent unwired.
pub fn take(host: &Host) -> Result<()> {
    let left_out = match restoring::with_progress(host, |settings| history::prepare(host, "", settings)) {
        Ok(left_out) => left_out,
        Err(cause) => return say(&text::show(&format!("note: the work cannot be saved: {cause:#}"), LINE_WIDTH)),
    };
    let reasons = [
        (Omission::TooLarge, "too large to save"),
        (Omission::Unreadable, "unreadable"),
        (Omission::Unwatched, "in folders that links lead to, outside the project"),
    ];
    for (omission, why) in reasons {
        let paths = Vec::from_iter(left_out.iter().filter(|(_, it)| **it == omission).map(|(path, _)| path));
        if paths.is_empty() {
            continue;
        }
        say(&format!("note: {why}, so `undo` cannot give these back. Keep a copy elsewhere:"))?;
        paths.iter().take(NAMED).try_for_each(|path| say(&format!("  {}", host.short(path))))?;
        if paths.len() > NAMED {
            say(&format!("  and {} more, which `drystone report --all` lists", paths.len() - NAMED))?;
        }
    }
    Ok(())
}
