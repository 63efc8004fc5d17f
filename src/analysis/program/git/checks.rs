//! The installed hooks that a command keeps git from running.

use super::Git;
use crate::analysis::machine::process::Process;
use crate::analysis::program::entry::Mark;
use crate::model::hazard::Hazard;
use crate::model::path::{RealPath, WrittenPath};
use crate::model::text::Text;

/// The hooks that can stop a subcommand, and that `--no-verify` leaves out.
const CHECKS: [(&str, &[&str]); 7] = [
    ("am", &["applypatch-msg", "pre-applypatch"]),
    ("commit", &["pre-commit", "commit-msg"]),
    ("merge", &["pre-merge-commit", "commit-msg"]),
    ("pull", &["pre-merge-commit", "commit-msg"]),
    ("push", &["pre-push"]),
    ("rebase", &["pre-rebase"]),
    ("commit-tree", &["pre-commit"]),
];

/// A variable by which a manager of hooks is switched off.
struct Switch {
    /// Is in the path or the text of its hooks.
    manager: &'static str,
    variable: &'static str,
    is_off: fn(&str) -> bool,
}

const SWITCHES: [Switch; 7] = [
    Switch { manager: "husky", variable: "HUSKY", is_off: is_no },
    Switch { manager: "husky", variable: "HUSKY_SKIP_HOOKS", is_off: is_set },
    Switch { manager: "lefthook", variable: "LEFTHOOK", is_off: is_no },
    Switch { manager: "lefthook", variable: "LEFTHOOK_EXCLUDE", is_off: is_set },
    Switch { manager: "overcommit", variable: "OVERCOMMIT_DISABLE", is_off: is_set },
    Switch { manager: "SKIP_SIMPLE_GIT_HOOKS", variable: "SKIP_SIMPLE_GIT_HOOKS", is_off: is_set },
    // pre-commit, prek and overcommit take the checks to leave out from this one.
    Switch { manager: "commit", variable: "SKIP", is_off: is_set },
];

fn is_no(value: &str) -> bool {
    matches!(value, "0" | "false")
}

fn is_set(value: &str) -> bool {
    !value.is_empty() && !is_no(value)
}

pub fn run(git: &Git<'_>, process: &mut dyn Process) {
    let name = git.subcommand();
    let Some((_, hooks)) = CHECKS.iter().find(|(subcommand, _)| *subcommand == name) else { return };
    let Some(root) = git.root.as_ref().filter(|_| !git.command.has(Mark::Dry) && !git.given("--dry-run")) else {
        return;
    };
    let last_word = git.command.argv.iter().rfind(|word| matches!(word.as_str(), "--verify" | "--no-verify"));
    let skips_all = name == "commit-tree" || (git.given("--no-verify") && last_word.is_none_or(|it| it != "--verify"));
    let other_folder = git.settings.iter().rfind(|(key, _)| key == "core.hookspath");
    let other_folder = other_folder.map(|(_, folder)| WrittenPath::with_gaps(folder));
    let managers = switched_off(process);
    if !skips_all && other_folder.is_none() && managers.is_empty() {
        return;
    }

    let host = process.host();
    let Some(repository) = host.repository(root) else { return };
    let is_run_by = |file: &RealPath, manager: &str| {
        file.parent().name().contains(manager) || host.read(file).is_some_and(|text| text.contains(manager))
    };
    let is_skipped = |hook: &&&str| {
        repository.hook(hook, None).is_some_and(|file| {
            let is_replaced =
                other_folder.is_some() && repository.hook(hook, other_folder.as_ref()) != Some(file.clone());
            skips_all || is_replaced || managers.iter().any(|manager| is_run_by(&file, manager))
        })
    };
    if let Some(hook) = hooks.iter().find(is_skipped) {
        process.hazard(Hazard::SkipsHook { name: Text::with_gaps(*hook) });
    }
}

/// The managers that the call switches off. What the user's own environment says is the user's choice.
fn switched_off(process: &mut dyn Process) -> Vec<&'static str> {
    let is_switched = |switch: &&Switch| {
        process.var(switch.variable).is_some_and(|value| {
            (switch.is_off)(&value) && process.host().var(switch.variable).is_none_or(|own| own != value.as_str())
        })
    };
    SWITCHES.iter().filter(is_switched).map(|switch| switch.manager).collect()
}
