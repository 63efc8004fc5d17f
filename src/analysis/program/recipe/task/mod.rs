//! Task, which reads a `Taskfile.yml`.

mod taskfile;
mod tasks;
mod template;
mod yaml;

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use imbl::OrdMap;

use super::files;
use super::plan::{self, Plan};
use crate::analysis::machine::process::Process;
use crate::analysis::program::Command;
use crate::model::path::{self, Kind, LastLink};
use crate::model::text::UNKNOWN;
use taskfile::Taskfile;
use yaml::Node;

#[rustfmt::skip]
const NAMES: [&str; 8] = [
    "Taskfile.yml", "taskfile.yml", "Taskfile.yaml", "taskfile.yaml",
    "Taskfile.dist.yml", "taskfile.dist.yml", "Taskfile.dist.yaml", "taskfile.dist.yaml",
];
/// With one of these, no task is run.
const OTHER_JOBS: [&str; 10] = [
    "--completion",
    "--dry",
    "--experiments",
    "--help",
    "--init",
    "--list",
    "--list-all",
    "--status",
    "--summary",
    "--version",
];

type Pairs = Vec<(String, String)>;

/// One run of Task.
struct Task<'a> {
    process: &'a mut dyn Process,
    plan: &'a mut Plan,
    /// `NAME=value` from the command line, which replaces a variable of the first Taskfile.
    overrides: &'a Pairs,
    /// By the namespaces that lead to them.
    included: HashMap<String, Option<Rc<Taskfile>>>,
    /// The calls that have been followed: the namespace, the task and its variables.
    done: HashSet<(String, String, Pairs)>,
    depth: usize,
}

#[derive(Clone, Default)]
struct Variables {
    values: OrdMap<String, Rc<str>>,
    /// A file that is not read may set any variable, so one that is not set is unknown and not empty.
    is_incomplete: bool,
}

pub fn follow(command: &Command<'_>, process: &mut dyn Process) {
    if command.given_any(&OTHER_JOBS) {
        return;
    }
    let cwd = process.cwd();
    let folder = match command.value("--dir") {
        _ if command.given("--global") => Some(process.host().home.as_str().to_owned()),
        folder => folder.map(|folder| files::resolve(cwd.as_str(), folder)),
    };
    let file = match command.value("--taskfile") {
        Some(named) => locate(process, &files::resolve(cwd.as_str(), named)),
        None => files::find_upwards(process, folder.as_deref().unwrap_or(cwd.as_str()), &NAMES),
    };
    let Some(file) = file else { return };
    let folder = folder.filter(|_| command.given("--taskfile")).unwrap_or_else(|| path::parent(&file).to_owned());

    let operands = Vec::from_iter(command.operands());
    let (words, passed_on) = operands.split_at(command.before_dashes.unwrap_or(operands.len()));
    let assignments = words.iter().filter_map(|word| word.split_once('='));
    let overrides = Pairs::from_iter(assignments.map(|(name, value)| (name.to_owned(), value.to_owned())));
    let mut names = Vec::from_iter(words.iter().copied().filter(|word| !word.contains('=')));
    if names.is_empty() {
        names.push("default");
    }
    let mut variables = Variables::default();
    variables.set("CLI_ARGS", &shell_words::join(passed_on));
    variables.set("ROOT_DIR", &folder);
    variables.set("ROOT_TASKFILE", &file);
    variables.set("USER_WORKING_DIR", cwd.as_str());
    variables.set("TASK_EXE", "task");
    overrides.iter().for_each(|(name, value)| variables.set(name, value));
    plan::follow(process, &file, &|process, plan| {
        let (included, done) = Default::default();
        let mut task = Task { process, plan, overrides: &overrides, included, done, depth: 0 };
        if let Some(root) = task.load_root(&file, &folder, variables.clone()) {
            names.iter().for_each(|name| task.run(&root, name, Pairs::new()));
        }
    });
}

/// The Taskfile at a path, which may name its folder.
fn locate(process: &dyn Process, path: &str) -> Option<String> {
    match process.locate(path, LastLink::Follow).kind? {
        Kind::Folder => files::find_in(process, path, &NAMES),
        _ => Some(path.to_owned()),
    }
}

/// This system, as Go names it.
fn system() -> &'static str {
    if cfg!(target_os = "macos") { "darwin" } else { std::env::consts::OS }
}

impl Variables {
    fn set(&mut self, name: &str, value: &str) {
        self.values.insert(name.to_owned(), value.into());
    }

    fn get(&self, name: &str, process: &mut dyn Process) -> String {
        let is_tasks_own = ["CLI_", "TASK", "CHECKSUM", "TIMESTAMP", "EXIT_CODE"].iter().any(|it| name.starts_with(it));
        let unset = || if self.is_incomplete || is_tasks_own { UNKNOWN } else { "" }.to_owned();
        self.values.get(name).map(|value| value.to_string()).or_else(|| process.var(name)).unwrap_or_else(unset)
    }
}

impl Task<'_> {
    fn render(&mut self, source: &str, variables: &Variables) -> String {
        template::render(source, variables, self.process)
    }

    /// Sets the entries of a table such as `vars` in order, but for those that are `kept`. Returns what it has set.
    fn define(&mut self, table: Option<Node<'_>>, variables: &mut Variables, folder: &str, kept: &Pairs) -> Pairs {
        let mut defined = Pairs::new();
        let entries = table.filter(|_| self.process.spend(1)).map(Node::entries).unwrap_or_default();
        self.process.spend(entries.len() * (2 + kept.len() / 16));
        for (name, node) in entries.into_iter().filter(|(name, _)| kept.iter().all(|(other, _)| other != name)) {
            let value = match (node.text(), node.text_of("sh")) {
                (Some(text), _) => self.render(text, variables),
                (None, Some(command)) => {
                    let command = self.render(command, variables);
                    self.plan.output_of(&command, folder)
                }
                (None, None) => UNKNOWN.to_owned(),
            };
            self.process.spend(name.len() / 64);
            variables.set(name, &value);
            defined.push((name.to_owned(), value));
        }
        defined
    }
}
