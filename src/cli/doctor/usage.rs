//! What each project's history takes, and whether it is sound.

use bytesize::ByteSize;

use super::findings::{Findings, Status};
use crate::cli::{forget, restoring};
use crate::host::Host;
use crate::state::history::{self, Usage};

pub fn check(host: &Host, findings: &mut Findings) {
    let stores = history::usage(host);
    findings.heading("Checkpoints");
    let used: u64 = stores.iter().filter(|usage| !usage.is_set_aside()).map(|usage| usage.bytes).sum();
    let budget = restoring::with_progress(host, |settings| history::budget(host, &settings));
    let total = format!(
        "all projects take {}, of a budget of {}. `drystone undo --forget` frees a project's part",
        ByteSize(used),
        ByteSize(budget)
    );
    if used > budget.saturating_add(budget / 8) {
        findings.add(
            Status::Warning,
            &total,
            Some("what a restore has replaced is kept whatever its size. Free it, or raise undo.budget"),
        );
    } else {
        findings.add(Status::Ok, &total, None);
    }
    for usage in &stores {
        let what = forget::describe(host, usage);
        if usage.is_set_aside() {
            findings.add(Status::Warning, &what, Some(&format!("nothing is restored from it. {}", how_to_free(usage))));
        } else if usage.is_damaged() {
            let fix = format!("some of it cannot be restored. {}", how_to_free(usage));
            findings.add(Status::Warning, &format!("{what}, and damaged"), Some(&fix));
        } else if usage.is_orphan {
            findings.add(Status::Ok, &format!("{what}. {}", how_to_free(usage)), None);
        } else {
            findings.add(Status::Ok, &what, None);
        }
    }
}

/// Where another history may be of a project at the same path, only the store's own folder tells them apart.
fn how_to_free(usage: &Usage) -> String {
    let is_path_taken = usage.project.to_os().exists() && (usage.is_orphan || usage.is_set_aside());
    let name = if is_path_taken { usage.folder().show() } else { usage.project.show() };
    format!("To delete it: drystone undo --forget --project {}", shell_words::quote(&name))
}
