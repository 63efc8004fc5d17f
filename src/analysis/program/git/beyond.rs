//! What git changes outside the project: the user's own settings, and the files of another repository.

use super::Git;
use crate::analysis::machine::process::Process;
use crate::model::effect::Access;

/// The subcommands that rewrite the files of a work tree.
const CHANGING: [&str; 10] =
    ["am", "apply", "checkout", "cherry-pick", "merge", "pull", "rebase", "revert", "stash", "switch"];

pub fn run(git: &Git<'_>, process: &mut dyn Process) {
    if git.name == "config" && git.given("--global") && changes_setting(git) {
        let home = process.var("HOME").unwrap_or_default();
        let file = process.var("GIT_CONFIG_GLOBAL").unwrap_or_else(|| format!("{home}/.gitconfig"));
        process.access(Access::Append, &file, None);
    }
    let only_looks = git.given_any(&["--check", "--stat"]);
    let other = git.root.as_ref().filter(|root| !root.is_within(&process.host().project));
    if let Some(root) = other.filter(|_| CHANGING.contains(&git.subcommand()) && !only_looks) {
        process.access(Access::Append, root.as_str(), None);
    }
}

/// git itself tells whoever works in a folder of another owner to add it to `safe.directory`.
fn changes_setting(git: &Git<'_>) -> bool {
    let only_asks = git.command.argv.iter().any(|word| word.starts_with("--get"));
    match Vec::from_iter(git.command.operands())[..] {
        ["get" | "list" | "safe.directory", ..] | [_, "safe.directory", ..] => false,
        [_, _, ..] => !only_asks,
        _ => git.given_any(&["--unset", "--unset-all"]),
    }
}
