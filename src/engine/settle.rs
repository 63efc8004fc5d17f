//! Noting what a call has changed. Where that would keep its result waiting, a short process of its own does it.

use std::process::{Command, Stdio};

use crate::agent;
use crate::host::{Host, platform};
use crate::model::names::SETTLE_OPTION;
use crate::model::text;
use crate::state::history::{End, EndedCall, Noted, Waiting};
use crate::wiring::new_worktrees;
use crate::wiring::worktrees::restore_wiring;

/// Returns what the user should hear of, if the call has touched the wiring.
pub fn after_call(host: &Host, key: &str, ended: EndedCall, end: End) -> Vec<String> {
    let unseen_since = ended.began().filter(|_| ended.footprint.is_open_ended);
    let noted = ended.note_changes(host, end, Waiting::Client);
    let mut notes = mend_wiring(host, &noted);
    if let Some(Err(cause)) = unseen_since.map(|time| new_worktrees::wire_those_made_since(host, time)) {
        notes.push(format!(
            "A new worktree is not wired. Run `drystone init`: {}",
            text::show(&format!("{cause:#}"), 500)
        ));
    }
    let is_unfinished = noted.is_unfinished;
    drop(noted);
    if is_unfinished && let Ok(binary) = agent::own_binary() {
        let mut command = Command::new(&*binary.to_os());
        command.args([SETTLE_OPTION, key]).current_dir(host.project.to_os());
        platform::detach(command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()));
        // If it does not start, the next checkpoint finds the same changes.
        let _ = command.spawn();
    }
    notes
}

/// The work of that process. It does nothing for a call whose end no hook has seen.
pub fn settle(host: &Host, key: &str) {
    let end = End::now();
    mend_wiring(host, &EndedCall::left_unfinished(host, key).note_changes(host, end, Waiting::Nobody));
}

fn mend_wiring(host: &Host, noted: &Noted) -> Vec<String> {
    let Some((changes, store)) = &noted.changes else { return Vec::new() };
    match restore_wiring(host, changes, store) {
        Ok(titles) => {
            titles.iter().map(|title| format!("A call unwired {title}, so this clone has been wired anew.")).collect()
        }
        Err(cause) => {
            vec![format!("A call removed the wiring. Run `drystone init`: {}", text::show(&format!("{cause:#}"), 500))]
        }
    }
}
