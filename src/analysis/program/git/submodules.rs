//! What git does in submodules.

use super::Git;
use crate::analysis::machine::process::Process;
use crate::model::path::RealPath;

/// Those that the command goes into.
pub fn reached(git: &Git<'_>, process: &dyn Process) -> Vec<RealPath> {
    let (host, Some(root)) = (process.host(), &git.root) else { return Vec::new() };
    let recurses = || {
        let is_set = git.setting(process, "submodule.recurse").is_some_and(|value| value == "true");
        git.given("--recurse-submodules") || (is_set && !git.given("--no-recurse-submodules"))
    };
    match git.name {
        "submodule foreach" if git.given("--recursive") => host.all_submodules(root).into_iter().collect(),
        "submodule foreach" => host.submodules(root),
        "grep" if recurses() => host.all_submodules(root).into_iter().collect(),
        _ => Vec::new(),
    }
}

/// Runs the command of `git submodule foreach` in each submodule. Returns whether there was one to run it in.
pub fn run_in_each(git: &Git<'_>, process: &mut dyn Process) -> bool {
    let submodules = reached(git, process);
    let words = git.command.wrapped();
    for root in &submodules {
        process.chdir(root.as_str());
        process.set_var("toplevel", Some(git.top().as_str()));
        for variable in ["sm_path", "path", "displaypath"] {
            process.set_var(variable, root.within(git.top()));
        }
        let output = super::run_script(words.first().map_or("", String::as_str), &words, process);
        process.print(&output);
    }
    !submodules.is_empty()
}
