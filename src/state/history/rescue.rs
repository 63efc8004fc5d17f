//! What is done about the files that a call is seen to destroy, and that its checkpoint lacks.

use anyhow::{Result, bail};

use super::budget::Budget;
use super::checkpointer::{Checkpointer, Look};
use super::index::Index;
use super::place::Place;
use super::save::Need;
use super::seen::AtRisk;
use super::store::Store;
use super::upcoming::Upcoming;
use super::version::Omission;
use crate::host::{Host, platform};
use crate::model::rule::Rule;
use crate::model::{limits, text};

/// Saves what the call is seen to destroy and the checkpoint has left out. Returns the objection, if that is too much.
pub fn save_at_risk(checkpointer: &mut Checkpointer<'_>, upcoming: &Upcoming<'_>) -> Result<Option<(Rule, String)>> {
    let Upcoming { steps, policy, seen, .. } = upcoming;
    let at_risk = AtRisk::find(steps, policy, seen, Some(&checkpointer.index))?;
    let allowance = Budget::new(checkpointer.host, &checkpointer.store.place, &checkpointer.settings).for_one_project();
    let mut entries = Vec::from_iter(at_risk.files.keys().cloned());
    if at_risk.is_too_many {
        let what = format!("destroy over {} files that are not saved", limits::SEEN_FILES);
        return Ok(Some((Rule::UndoTooLarge, what)));
    }
    let more = AtRisk::worth_knowing(upcoming, &checkpointer.index);
    if at_risk.bytes() + more.bytes() <= allowance {
        entries.extend(more.files.into_keys());
    }
    if entries.is_empty() {
        return Ok(None);
    }
    let need = if at_risk.bytes() <= allowance { Need::AtRisk } else { Need::TooMuchAtRisk };
    checkpointer.look(&Look { entries, need, ..Look::default() })?;

    let mut unsaved = AtRisk::default();
    for (real, stamp) in at_risk.files {
        match checkpointer.index.version(&real)?.filter(|version| !version.is_folder()).and_then(|it| it.omission()) {
            Some(Omission::TooLarge) => _ = unsaved.files.insert(real, stamp),
            Some(Omission::Pending) => {
                bail!("there was no time to save {}. The next call goes on with it", real.show())
            }
            Some(_) => bail!("cannot read {}", real.show()),
            None => {}
        }
    }
    let unsaved = unsaved.without_committed(seen, steps);
    let names = text::some_of(unsaved.files.keys().map(|real| seen.short(real)));
    Ok(unsaved.has_content().then(|| (Rule::UndoTooLarge, format!("destroy what there is no room to save: {names}"))))
}

/// Whether a call that has no checkpoint of its own could destroy something that no earlier one has.
pub fn might_destroy(host: &Host, upcoming: &Upcoming<'_>) -> bool {
    let Upcoming { footprint, steps, policy, seen, .. } = upcoming;
    // An agent's own sandbox may close both of drystone's folders to the shim. No yes could be kept there either, so a
    // question would stop every command for good.
    let can_never_save = upcoming.ends_unseen && platform::refuses_writes(&host.folder_to_write().to_os());
    if footprint.is_open_ended && !can_never_save && !footprint.only_frees_space && host.has_project() {
        return true;
    }
    let index = Store::open_to_read(&Place::of(host)).ok().flatten().map(|store| Index::new(store.into()));
    let at_risk =
        AtRisk::find(steps, policy, seen, index.as_ref()).or_else(|_| AtRisk::find(steps, policy, seen, None));
    at_risk.map_or(true, |at_risk| at_risk.has_content())
}
