//! How long a session may go on, and who hears of it.

use serde_json::json;

use super::enforcement::Enforcement;
use super::section::Section;
use crate::host::Host;
use crate::policy::{Measure, Policy, SessionLimit};

pub fn add_limits(section: &mut Section, policy: &Policy<'_>, enforcement: &Enforcement) {
    let limits = policy.session_limits();
    let in_words = |limit: &SessionLimit| format!("{limit}{}", if limit.is_enforced { "" } else { " (only observed)" });
    section.row("session limits", &Vec::from_iter(limits.iter().map(in_words)).join(", "));
    for measure in Measure::ALL {
        let enforced = limits.iter().find(|limit| limit.measure == measure && limit.is_enforced);
        section.facts["session"][measure.key()] = json!(enforced.map(|limit| limit.most));
    }
    if limits.is_empty() && policy.is_unattended() {
        section.gap("an unattended session can go on without end", "set [limits] `calls` and `minutes`");
    } else if !limits.is_empty() && !enforcement.is_judged {
        section.gap("with no hook, the limits count only shell commands under `drystone run`", "run `drystone init`");
    }
}

/// Only the programs are named, since an argument may hold a key.
pub fn add_notifiers(section: &mut Section, host: &Host, policy: &Policy<'_>) {
    let programs = Vec::from_iter(policy.notifiers().map(|notifier| notifier.program.show()));
    section.row("notifier", &programs.join(", "));
    section.facts["notifiers"] = json!(programs);
    for missing in policy.notifiers().filter(|notifier| notifier.find(host).is_none()) {
        let what = format!("the notifier {} cannot be found or run", missing.program.show());
        section.gap(&what, "install it, or give its whole path in `command` under [notify]");
    }
}
