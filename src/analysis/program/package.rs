//! Package managers that run a project's own scripts.

use super::entry::Role;
use super::{Command, act};
use crate::analysis::inline::{self, Language};
use crate::analysis::machine::process::Process;
use crate::model::path;
use crate::model::path::Kind;
use crate::model::path::LastLink;
use crate::model::text;
use crate::model::text::UNKNOWN;
use crate::pattern::glob;

/// With one of these, the script is that of some other package of the workspace.
const WORKSPACE_OPTIONS: [&str; 4] = ["--filter", "--recursive", "--workspace", "--workspaces"];
/// Packages of a workspace, and entries of one of its folders, that are followed.
const MOST_PACKAGES: usize = 64;
const JAVASCRIPT_FILES: [&str; 8] = [".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx"];

/// `npm run NAME`, `npm test`, `pnpm NAME` and the like.
pub fn script(command: &Command<'_>, process: &mut dyn Process) {
    let mut words = command.wrapped();
    if words.is_empty() {
        let implied = command.entry.name.split(' ').nth(1).filter(|subcommand| *subcommand != "run");
        words = implied.into_iter().chain(command.operands()).map(str::to_owned).collect();
    }
    let Some((name, arguments)) = words.split_first() else { return act::run(command, process) };
    command.values(Role::Chdir).for_each(|folder| process.chdir(folder));
    if command.program == "bun" && JAVASCRIPT_FILES.iter().any(|ending| name.ends_with(ending)) {
        process.script(name, &mut |process, code| inline::run(Language::JavaScript, code, &words, process));
    } else if run_script(command, process, name, arguments) {
        return;
    } else if command.wraps.is_some() {
        // All but npm fall back on a program of that name.
        return process.exec_and_print(&words);
    }
    act::mention_all(process, arguments.iter().map(String::as_str));
    process.print(&format!("{UNKNOWN}\n"));
}

/// `npm version` makes a commit, between scripts of the package.
pub fn version(command: &Command<'_>, process: &mut dyn Process) {
    let has = |words: [&str; 2]| command.argv.iter().any(|word| words.contains(&word.as_str()));
    if has(["--no-commit-hooks", "--commit-hooks=false"]) && !has(["--no-git-tag-version", "--git-tag-version=false"]) {
        process.exec(&["git", "commit", "--no-verify"].map(str::to_owned));
    }
    if command.operands().next().is_some() && !has(["--ignore-scripts", "--ignore-scripts=true"]) {
        ["preversion", "version", "postversion"].into_iter().for_each(|name| run_matching(process, name));
    }
    act::run(command, process);
}

/// Runs the scripts of the nearest package that a name or a wildcard stands for. Arguments may follow it.
pub fn run_matching(process: &mut dyn Process, task: &str) {
    let (Some(manifest), Some(pattern)) = (nearest_manifest(process), task.split_whitespace().next()) else { return };
    let content = process.host().read(&process.locate(&manifest, LastLink::Follow).real).unwrap_or_default();
    let package = parsed(&content);
    let names = package["scripts"].as_object().into_iter().flat_map(|scripts| scripts.keys());
    for name in names.filter(|name| glob::matches(pattern, name)) {
        process.exec_and_print(&["npm", "run", &text::clean(name)].map(str::to_owned));
    }
}

/// To `concurrently`, `npm:NAME` is short for a script.
pub fn concurrently(command: &Command<'_>, process: &mut dyn Process) {
    let tasks = command.values(Role::Shell).filter_map(|line| line.split_once(':'));
    for (_, task) in tasks.filter(|(manager, _)| matches!(*manager, "bun" | "node" | "npm" | "pnpm" | "yarn")) {
        run_matching(process, task);
    }
    act::run(command, process);
}

fn parsed(manifest: &str) -> serde_json::Value {
    serde_json::from_str(manifest.trim_start_matches('\u{feff}')).unwrap_or_default()
}

/// `yarn workspace NAME ...` and `yarn workspaces foreach ...` run the rest as a yarn command in other packages.
pub fn yarn_workspaces(command: &Command<'_>, process: &mut dyn Process) {
    let words = command.wrapped();
    let name = command.values(Role::Text).next().filter(|_| command.entry.name == "yarn workspace");
    let start = process.cwd();
    let mut folders = Vec::from_iter(workspaces(process, name.as_slice()).iter().map(|it| path::parent(it).to_owned()));
    if folders.is_empty() {
        folders.push(start.as_str().to_owned());
    }
    for folder in folders.iter().filter(|_| !words.is_empty()) {
        process.chdir(folder);
        process.exec_and_print(&[vec!["yarn".to_owned()], words.clone()].concat());
    }
}

fn nearest_manifest(process: &dyn Process) -> Option<String> {
    let cwd = process.cwd();
    let mut manifests = path::ancestors(cwd.as_str()).map(|folder| path::join(folder, "package.json"));
    manifests.find(|file| process.locate(file, LastLink::Follow).kind == Some(Kind::File))
}

/// The manifests of the packages one or two folders down that `filters` choose by name or folder, or all with no filter.
fn workspaces(process: &mut dyn Process, filters: &[&str]) -> Vec<String> {
    let cwd = process.cwd();
    let mut folders = packages_in(process, cwd.as_str());
    folders.extend(Vec::from_iter(folders.clone().iter().flat_map(|folder| packages_in(process, folder))));
    let is_chosen = |manifest: &String| {
        let Some(content) = process.host().read(&process.locate(manifest, LastLink::Follow).real) else { return false };
        let package = parsed(&content);
        let name = package["name"].as_str().unwrap_or_default();
        let folder = path::within(path::parent(manifest), cwd.as_str()).unwrap_or_default();
        let fits = |filter: &&str| {
            let filter = filter.trim_matches(['.', '/', '^', '{', '}']);
            [name, path::name(name), folder].iter().any(|it| glob::matches(filter, it))
        };
        filters.is_empty() || filters.iter().any(fits)
    };
    folders.iter().map(|folder| path::join(folder, "package.json")).filter(is_chosen).collect()
}

fn packages_in(process: &mut dyn Process, folder: &str) -> Vec<String> {
    let names = process.names(folder).into_iter().filter(|name| !name.starts_with('.') && name != "node_modules");
    names.take(MOST_PACKAGES).map(|name| path::join(folder, &name)).collect()
}

/// Runs a script of the nearest package, or of those that the command chooses. Returns whether any has it.
fn run_script(command: &Command<'_>, process: &mut dyn Process, name: &str, arguments: &[String]) -> bool {
    if !command.given_any(&WORKSPACE_OPTIONS) {
        return nearest_manifest(process).is_some_and(|manifest| run_named(process, &manifest, name, arguments));
    }
    let filters = Vec::from_iter(command.all("--filter").chain(command.all("--workspace")));
    let manifests = workspaces(process, &filters);
    manifests.iter().take(MOST_PACKAGES).filter(|manifest| run_named(process, manifest, name, arguments)).count() > 0
}

/// Runs a script of a `package.json`, between its `pre` and `post` scripts. Returns whether there is one.
fn run_named(process: &mut dyn Process, manifest: &str, name: &str, arguments: &[String]) -> bool {
    // An argument is the caller's own doing, while a stored script counts only where it is certain.
    act::mention_all(process, arguments.iter().map(String::as_str));
    let arguments = arguments.strip_prefix(&["--".to_owned()]).unwrap_or(arguments);
    let mut is_found = false;
    process.script(manifest, &mut |process, text| {
        let package = parsed(text);
        is_found = package["scripts"][name].is_string();
        for (stage, arguments) in [("pre", &[][..]), ("", arguments), ("post", &[])] {
            if is_found && let Some(line) = package["scripts"][format!("{stage}{name}")].as_str() {
                // An escape in JSON can spell a gap.
                let line = text::clean(&*text::to_bytes(line));
                process.chdir(path::parent(manifest));
                let output = process.sh(&format!("{line} {}", shell_words::join(arguments)));
                process.print(&output);
            }
        }
    });
    is_found
}

/// `uv run` and its kin, which take a Python file as well as a program.
pub fn python(command: &Command<'_>, process: &mut dyn Process) {
    let words = command.wrapped();
    if !words.first().is_some_and(|first| first.ends_with(".py") || first == "-") {
        return act::run(command, process);
    }
    command.values(Role::Chdir).for_each(|folder| process.chdir(folder));
    process.exec_and_print(&[vec!["python".to_owned()], words].concat());
}
