//! just.

mod evaluate;
mod recipes;
mod syntax;

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::files;
use super::plan::{self, Plan};
use crate::analysis::machine::process::Process;
use crate::analysis::program::Command;
use crate::model::path;
use syntax::Justfile;

const NAMES: [&str; 5] = ["justfile", "Justfile", ".justfile", "JUSTFILE", ".Justfile"];
/// With one of these, no recipe of the project is run.
const OTHER_JOBS: [&str; 21] = [
    "--changelog",
    "--choose",
    "--command",
    "--completions",
    "--dry-run",
    "--dump",
    "--edit",
    "--evaluate",
    "--fmt",
    "--global-justfile",
    "--groups",
    "--help",
    "--init",
    "--json",
    "--list",
    "--man",
    "--show",
    "--summary",
    "--usage",
    "--variables",
    "--version",
];

/// One run of just.
struct Just<'a> {
    process: &'a mut dyn Process,
    plan: &'a mut Plan,
    /// The justfile that it starts from.
    file: &'a str,
    runs_dependencies: bool,
    /// By their files.
    modules: HashMap<String, Rc<Module>>,
    /// Each recipe runs once for the same arguments. This has its file, its name and those.
    done: HashSet<(String, String, Vec<String>)>,
    depth: usize,
}

/// A justfile, with all that it imports.
struct Module {
    file: String,
    /// Where its recipes run.
    folder: String,
    justfile: Justfile,
    /// The variables that have been worked out, or set on the command line.
    values: RefCell<HashMap<String, String>>,
}

pub fn follow(command: &Command<'_>, process: &mut dyn Process) {
    // From the first operand on, a word that looks like an option is an argument of a recipe.
    let first = command.operands().next();
    let start = command.argv.iter().position(|word| first.is_some_and(|first| std::ptr::eq(word.as_str(), first)));
    let (options, words) = command.argv.split_at(start.unwrap_or(command.argv.len()));
    let options = Command::new(&command.catalog, "just", options);
    if options.given_any(&OTHER_JOBS) {
        return;
    }
    let (overrides, words) = words.split_at(words.iter().take_while(|word| word.contains('=')).count());
    let mut words = words.to_vec();
    let cwd = process.cwd();
    let mut search_from = cwd.as_str().to_owned();
    if let Some((folder, recipe)) = words.first().cloned().as_ref().and_then(|first| first.rsplit_once('/')) {
        search_from = files::resolve(cwd.as_str(), &format!("{folder}/"));
        words.splice(..1, (!recipe.is_empty()).then(|| recipe.to_owned()));
    }
    let named = options.value("--justfile").map(|file| files::resolve(cwd.as_str(), file));
    let Some(file) = named.or_else(|| files::find_upwards(process, &search_from, &NAMES)) else { return };
    let folder = options.value("--working-directory").map(|folder| files::resolve(cwd.as_str(), folder));

    let set = Vec::from_iter(options.all("--set"));
    let set = set.as_chunks().0.iter().map(|[name, value]| (*name, *value));
    let values = set.chain(overrides.iter().filter_map(|word| word.split_once('=')));
    let values = HashMap::from_iter(values.map(|(name, value)| (name.to_owned(), value.to_owned())));
    plan::follow(process, &file, &|process, plan| {
        let runs_dependencies = !options.given("--no-deps");
        let (modules, done) = Default::default();
        let mut just = Just { process, plan, file: &file, runs_dependencies, modules, done, depth: 0 };
        let root = just.load(&file, folder.as_deref().unwrap_or(path::parent(&file)), values.clone());
        just.run_command_line(&root, &words);
    });
}

impl Just<'_> {
    fn load(&mut self, file: &str, folder: &str, values: HashMap<String, String>) -> Rc<Module> {
        let justfile = self.read_with_imports(file);
        let mut module = Module { file: file.to_owned(), folder: folder.to_owned(), justfile, values: values.into() };
        if let Some([folder]) = module.justfile.settings.get("working-directory").map(Vec::as_slice) {
            module.folder = files::resolve(&module.folder, &self.evaluate(folder, &module, &[]));
        }
        let module = Rc::new(module);
        self.modules.insert(file.to_owned(), module.clone());
        module
    }

    fn read_with_imports(&mut self, file: &str) -> Justfile {
        let mut whole: Option<Justfile> = None;
        let (mut pending, mut seen) = (vec![file.to_owned()], HashSet::new());
        while let Some(file) = pending.pop().filter(|_| self.process.spend(10)) {
            let source = seen.insert(file.clone()).then(|| files::read(self.process, &file)).flatten();
            let Some(source) = source.filter(|source| self.process.spend(source.len() / 16)) else { continue };
            let mut part = Justfile::default();
            pending.extend(part.read(&source).iter().rev().map(|import| self.beside(&file, import)));
            match &mut whole {
                Some(whole) => whole.import(part),
                None => whole = Some(part),
            }
        }
        whole.unwrap_or_default()
    }

    /// A path that `file` names.
    fn beside(&self, file: &str, name: &str) -> String {
        files::resolve(path::parent(file), &path::expand_home(self.process.host().home.as_str(), name))
    }

    fn submodule(&mut self, parent: &Module, name: &str) -> Option<Rc<Module>> {
        let given = parent.justfile.modules.get(name)?.as_deref();
        let place = self.beside(&parent.file, given.unwrap_or(name));
        let single = if given.is_some() { place.clone() } else { format!("{place}.just") };
        let file = (self.process.spend(20) && files::is_file(self.process, &single)).then_some(single);
        let file = file
            .or_else(|| files::find_in(self.process, &place, &["mod.just"]))
            .or_else(|| files::find_in(self.process, &place, &NAMES))?;
        let known = self.modules.get(&file).cloned();
        Some(known.unwrap_or_else(|| self.load(&file, path::parent(&file), HashMap::new())))
    }
}
