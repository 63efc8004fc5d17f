//! Taskfiles, their includes, and which task a name means.

use std::collections::HashMap;
use std::rc::Rc;

use super::yaml::{Document, Node};
use super::{Pairs, Task, Variables};
use crate::analysis::program::recipe::files;
use crate::model::path;
use crate::model::text::UNKNOWN;

/// Includes inside each other.
const DEEPEST: usize = 8;

pub struct Taskfile {
    pub document: Document,
    /// The node of each task, by its name and by its aliases.
    tasks: HashMap<String, usize>,
    /// The names that have a `*`.
    wildcards: Vec<(String, usize)>,
    file: String,
    /// Where its tasks run.
    pub folder: String,
    /// The includes that lead to it, each with a colon after it.
    pub namespace: String,
    pub parent: Option<Rc<Taskfile>>,
    pub variables: Variables,
    pub environment: Pairs,
}

/// A task that a name has led to.
pub struct Found {
    pub taskfile: Rc<Taskfile>,
    pub node: usize,
    /// What the `*` of its name stands for.
    pub matched: String,
}

impl Taskfile {
    fn own_task(&self, name: &str) -> Option<(usize, String)> {
        let fits = |(pattern, node): &(String, usize)| {
            let (start, end) = (pattern.split('*').next()?, pattern.rsplit('*').next()?);
            let matched = name.strip_prefix(start)?.strip_suffix(end)?;
            let has_one_star = start.len() + 1 + end.len() == pattern.len();
            Some((*node, if has_one_star { matched } else { UNKNOWN }.to_owned()))
        };
        self.tasks.get(name).map(|node| (*node, String::new())).or_else(|| self.wildcards.iter().find_map(fits))
    }
}

impl Task<'_> {
    pub(super) fn load_root(&mut self, file: &str, folder: &str, variables: Variables) -> Option<Rc<Taskfile>> {
        self.load(file, folder, variables, None).map(Rc::new)
    }

    fn load(
        &mut self,
        file: &str,
        folder: &str,
        mut variables: Variables,
        parent: Option<&Rc<Taskfile>>,
    ) -> Option<Taskfile> {
        let source = files::read(self.process, file).filter(|source| self.process.spend(source.len() / 8))?;
        let document = Document::parse(&source)?;
        let root = document.root();
        variables.is_incomplete |= root.get("dotenv").is_some();
        variables.set("TASKFILE", file);
        variables.set("TASKFILE_DIR", path::parent(file));
        // `vars` sees `env`, and the environment of a command sees `vars`.
        self.define(root.get("env"), &mut variables, folder, self.overrides);
        self.define(root.get("vars"), &mut variables, folder, self.overrides);
        // The variables of an included file show in the tasks of the one that includes it too.
        variables.is_incomplete |= root.get("includes").is_some();
        let mut environment = parent.map_or(Pairs::new(), |parent| parent.environment.clone());
        environment.extend(self.define(root.get("env"), &mut variables.clone(), folder, &Pairs::new()));

        let (mut tasks, mut wildcards) = (HashMap::new(), Vec::new());
        for (name, task) in root.get("tasks").map(Node::entries).unwrap_or_default() {
            let aliases = task.items_of("aliases").filter_map(Node::text);
            for name in aliases.chain([name]).take_while(|name| self.process.spend(1 + name.len() / 64)) {
                wildcards.extend(name.contains('*').then(|| (name.to_owned(), task.id)));
                tasks.insert(name.to_owned(), task.id);
            }
        }
        let (file, folder, namespace) = (file.to_owned(), folder.to_owned(), String::new());
        Some(Taskfile {
            document,
            tasks,
            wildcards,
            file,
            folder,
            namespace,
            parent: parent.cloned(),
            variables,
            environment,
        })
    }

    pub(super) fn find(&mut self, taskfile: &Rc<Taskfile>, name: &str) -> Option<Found> {
        self.process.spend(1 + taskfile.wildcards.len() / 4).then_some(())?;
        if let Some((node, matched)) = taskfile.own_task(name) {
            return Some(Found { taskfile: taskfile.clone(), node, matched });
        }
        let includes = taskfile.document.root().get("includes")?.entries();
        self.process.spend(includes.len()).then_some(())?;
        includes.into_iter().find_map(|(namespace, include)| {
            let aliases = include.items_of("aliases").filter_map(Node::text).take(DEEPEST);
            let inner = aliases.chain([namespace]).find_map(|prefix| match name.strip_prefix(prefix)? {
                "" => Some("default"),
                rest => rest.strip_prefix(':'),
            });
            let inner = if include.text_of("flatten") == Some("true") { name } else { inner? };
            let included = self.include(taskfile, namespace, include)?;
            self.find(&included, inner)
        })
    }

    fn include(&mut self, parent: &Rc<Taskfile>, name: &str, include: Node<'_>) -> Option<Rc<Taskfile>> {
        let namespace = format!("{}{name}:", parent.namespace);
        if let Some(known) = self.included.get(&namespace) {
            return known.clone();
        }
        let depth = std::iter::successors(Some(parent), |taskfile| taskfile.parent.as_ref()).count();
        (depth < DEEPEST && self.process.spend(20 + parent.environment.len())).then_some(())?;
        let mut beside = |name: &str| {
            let name = self.render(name, &parent.variables);
            files::resolve(path::parent(&parent.file), &path::expand_home(self.process.host().home.as_str(), &name))
        };
        let place = beside(include.text().or_else(|| include.text_of("taskfile"))?);
        let folder = include.text_of("dir").map_or_else(|| parent.folder.clone(), beside);
        let mut variables = parent.variables.clone();
        self.define(include.get("vars"), &mut variables, &folder, &Pairs::new());
        let loaded =
            super::locate(self.process, &place).and_then(|file| self.load(&file, &folder, variables, Some(parent)));
        let loaded = loaded.map(|taskfile| Rc::new(Taskfile { namespace: namespace.clone(), ..taskfile }));
        self.included.insert(namespace, loaded.clone());
        loaded
    }
}
