//! From the name of a task to commands. Every task counts as out of date.

use std::rc::Rc;

use super::taskfile::{Found, Taskfile};
use super::yaml::Node;
use super::{Pairs, Task, Variables};
use crate::analysis::program::recipe::files;
use crate::analysis::program::recipe::plan::{Code, Surroundings};
use crate::model::limits;
use crate::model::path;
use crate::model::text::UNKNOWN;

/// What a text among a task's entries stands for.
#[derive(Clone, Copy)]
enum Entry {
    Dependency,
    Command,
}

/// A task that is being followed.
struct Running<'t> {
    taskfile: &'t Rc<Taskfile>,
    surroundings: Rc<Surroundings>,
}

impl Task<'_> {
    /// A name that starts with a colon is one of the first Taskfile's.
    pub(super) fn run(&mut self, from: &Rc<Taskfile>, name: &str, given: Pairs) {
        let root = std::iter::successors(Some(from), |taskfile| taskfile.parent.as_ref()).last().unwrap_or(from);
        let (from, name) = name.strip_prefix(':').map_or((from, name), |name| (root, name));
        if self.depth >= limits::NESTING || !self.done.insert((from.namespace.clone(), name.to_owned(), given.clone()))
        {
            return;
        }
        let Some(Found { taskfile, node, matched }) = self.find(from, name) else { return };
        let task = taskfile.document.node(node);
        if !is_for_this_system(task) {
            return;
        }
        let mut variables = taskfile.variables.clone();
        variables.is_incomplete |= task.get("dotenv").is_some() || task.get("requires").is_some();
        variables.set("TASK", &format!("{}{name}", taskfile.namespace));
        variables.set("MATCH", &matched);
        given.iter().for_each(|(name, value)| variables.set(name, value));
        self.define(task.get("vars"), &mut variables, &taskfile.folder, &Pairs::new());
        let surroundings = Rc::new(self.surroundings(task, &taskfile, &variables));
        variables.set("TASK_DIR", &surroundings.folder);

        let running = Running { taskfile: &taskfile, surroundings };
        let commands = if task.is_table() { task.get("cmds").or_else(|| task.get("cmd")) } else { Some(task) };
        let dependencies = task.items_of("deps").map(|node| (Entry::Dependency, node));
        self.depth += 1;
        for (kind, node) in
            dependencies.chain(commands.into_iter().flat_map(Node::items).map(|it| (Entry::Command, it)))
        {
            if !self.process.spend(2) {
                break;
            }
            for variables in self.rounds(node, &variables) {
                self.run_entry(kind, node, &running, &variables);
            }
        }
        self.depth -= 1;
    }

    fn surroundings(&mut self, task: Node<'_>, taskfile: &Taskfile, variables: &Variables) -> Surroundings {
        let folder = self.render(task.text_of("dir").unwrap_or("."), variables);
        let folder = files::resolve(&taskfile.folder, &path::expand_home(self.process.host().home.as_str(), &folder));
        let folder = if folder.contains('$') { self.process.substitute(&folder, UNKNOWN) } else { folder };
        let mut environment = taskfile.environment.clone();
        self.process.spend(environment.iter().map(|(name, value)| 1 + (name.len() + value.len()) / 64).sum());
        environment.extend(self.define(task.get("env"), &mut variables.clone(), &folder, &Pairs::new()));
        // What is in the environment already stays as it is.
        environment.retain(|(name, _)| self.process.var(name).is_none());
        Surroundings { folder, variables: environment }
    }

    /// The variables for each round of an entry. One without `for` has one round.
    fn rounds(&mut self, entry: Node<'_>, variables: &Variables) -> Vec<Variables> {
        let Some(over) = entry.get("for") else { return vec![variables.clone()] };
        let items = match over.text_of("var") {
            Some(name) if over.get("split").is_none() => {
                let list = variables.get(name, self.process);
                self.process.spend(list.len() / 64);
                list.split_whitespace().take(limits::RECIPE_COMMANDS).map(str::to_owned).collect()
            }
            _ if over.is_table() || over.text().is_some() => vec![UNKNOWN.to_owned()],
            _ => Vec::from_iter(
                over.items()
                    .take(limits::RECIPE_COMMANDS)
                    .map(|item| self.render(item.text().unwrap_or(UNKNOWN), variables)),
            ),
        };
        self.process.spend(10 * items.len());
        let round = |item: String| {
            let mut variables = variables.clone();
            variables.set(over.text_of("as").unwrap_or("ITEM"), &item);
            variables.set("KEY", UNKNOWN);
            variables
        };
        items.into_iter().map(round).collect()
    }

    fn run_entry(&mut self, kind: Entry, entry: Node<'_>, running: &Running<'_>, variables: &Variables) {
        if !is_for_this_system(entry) {
            return;
        }
        let entry = entry.get("defer").unwrap_or(entry);
        let (called, command) = match kind {
            Entry::Dependency => (entry.text().or_else(|| entry.text_of("task")), None),
            Entry::Command => (entry.text_of("task"), entry.text().or_else(|| entry.text_of("cmd"))),
        };
        if let Some(called) = called {
            let name = self.render(called, variables);
            let given =
                self.define(entry.get("vars"), &mut variables.clone(), &running.surroundings.folder, &Pairs::new());
            self.run(running.taskfile, &name, given);
        } else if let Some(command) = command {
            let command = self.render(command, variables);
            self.plan.add(Code::Shell(command), &running.surroundings);
        }
    }
}

/// An architecture alone may be this machine's.
fn is_for_this_system(node: Node<'_>) -> bool {
    const SYSTEMS: [&str; 6] = ["darwin", "freebsd", "linux", "netbsd", "openbsd", "windows"];
    let platforms = node.items_of("platforms").filter_map(Node::text).take(limits::NESTING);
    let mut systems = platforms.filter_map(|platform| platform.split('/').next()).peekable();
    systems.peek().is_none() || systems.any(|system| system == super::system() || !SYSTEMS.contains(&system))
}
