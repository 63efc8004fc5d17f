//! From the names of just's recipes to commands.

use std::rc::Rc;

use super::evaluate::Scope;
use super::syntax::{Recipe, Use};
use super::{Just, Module};
use crate::analysis::program::recipe::plan::{Code, Surroundings};
use crate::analysis::program::recipe::{afforded, files, joined};
use crate::model::limits;
use crate::model::text::UNKNOWN;

impl Just<'_> {
    /// Each recipe takes as many of the words after it as it has parameters.
    pub(super) fn run_command_line(&mut self, root: &Rc<Module>, mut words: &[String]) {
        let mut module = root.clone();
        while let Some((word, rest)) = words.split_first() {
            let Some((owner, name)) = self.find(&module, word) else { return };
            if let Some(inner) = self.submodule(&owner, &name) {
                (module, words) = (inner, rest);
                continue;
            }
            let Some(Recipe { parameters, .. }) = owner.justfile.recipes.get(&name) else { return };
            let takes_all = parameters.iter().any(|parameter| parameter.is_variadic);
            let arguments;
            (arguments, words) = rest.split_at(if takes_all { rest.len() } else { parameters.len().min(rest.len()) });
            self.run(&owner, &name, arguments);
            if words.is_empty() {
                return;
            }
            module = root.clone();
        }
        if let Some(default) = &module.justfile.default {
            self.run(&module, default, &[]);
        }
    }

    /// The module and the name that an alias or a path such as `a::b` leads to.
    fn find(&mut self, from: &Rc<Module>, path: &str) -> Option<(Rc<Module>, String)> {
        let path = from.justfile.aliases.get(path).map_or(path, String::as_str);
        let (modules, last) = path.rsplit_once("::").unwrap_or(("", path));
        let mut names = modules.split_terminator("::");
        let module = names.try_fold(from.clone(), |module, name| self.submodule(&module, name))?;
        let name = module.justfile.aliases.get(last).map_or(last, String::as_str).to_owned();
        Some((module, name))
    }

    fn run(&mut self, module: &Rc<Module>, name: &str, arguments: &[String]) {
        let Some(recipe) = module.justfile.recipes.get(name) else { return };
        let is_affordable = self.depth < limits::NESTING && self.process.spend(5);
        if !is_affordable || !self.done.insert((module.file.clone(), name.to_owned(), arguments.to_vec())) {
            return;
        }
        self.depth += 1;
        let scope = self.bind(recipe, arguments, module);
        self.run_dependencies(&recipe.before, module, &scope);
        let surroundings = Rc::new(self.surroundings(recipe, module, &scope));
        let is_positional = recipe.attribute("positional-arguments").is_some()
            || module.justfile.settings.contains_key("positional-arguments");
        let defaults = scope.iter().skip(arguments.len()).map(|(_, value)| value).filter(|value| !value.is_empty());
        let positional = Vec::from_iter(arguments.iter().chain(defaults).filter(|_| is_positional).cloned());
        for code in self.codes(recipe, module, &scope, positional) {
            self.plan.add(code, &surroundings);
        }
        self.run_dependencies(&recipe.after, module, &scope);
        self.depth -= 1;
    }

    fn bind(&mut self, recipe: &Recipe, arguments: &[String], module: &Module) -> Vec<(String, String)> {
        let mut scope = Vec::new();
        for (place, parameter) in recipe.parameters.iter().enumerate() {
            let value = match (arguments.get(place), &parameter.default) {
                (Some(_), _) if parameter.is_variadic => joined(&arguments[place..], " "),
                (Some(argument), _) => argument.clone(),
                (None, Some(default)) => self.evaluate(default, module, &scope),
                (None, None) if parameter.is_variadic => String::new(),
                (None, None) => UNKNOWN.to_owned(),
            };
            scope.push((parameter.name.clone(), value));
        }
        self.process.spend(scope.len());
        scope
    }

    fn run_dependencies(&mut self, dependencies: &[Use], module: &Rc<Module>, scope: Scope<'_>) {
        for Use { name, arguments } in dependencies {
            if !self.runs_dependencies || !self.process.spend(1) {
                return;
            }
            let arguments = self.evaluate_all(arguments, module, scope);
            if let Some((owner, name)) = self.find(module, name) {
                self.run(&owner, &name, &arguments);
            }
        }
    }

    fn surroundings(&mut self, recipe: &Recipe, module: &Module, scope: Scope<'_>) -> Surroundings {
        let exports_all = module.justfile.settings.contains_key("export");
        let mut names = Vec::from_iter(&module.justfile.exported);
        if exports_all {
            names = module.justfile.variables.keys().collect();
            names.sort_unstable();
        }
        let mut variables = Vec::new();
        for name in names {
            let value = self.variable(name, module);
            variables.push((name.clone(), afforded(self.process, value)));
        }
        let parameters = recipe.parameters.iter().zip(scope).filter(|(it, _)| exports_all || it.is_exported);
        variables.extend(parameters.map(|(_, variable)| variable.clone()));
        let folder = match recipe.attribute("working-directory") {
            Some([folder]) => files::resolve(&module.folder, &self.evaluate(folder, module, scope)),
            _ if recipe.attribute("no-cd").is_some() => self.process.cwd().as_str().to_owned(),
            _ => module.folder.clone(),
        };
        Surroundings { folder, variables }
    }

    fn codes(&mut self, recipe: &Recipe, module: &Module, scope: Scope<'_>, arguments: Vec<String>) -> Vec<Code> {
        let setting = |name| module.justfile.settings.get(name).map_or(&[][..], Vec::as_slice);
        if let Some(given) = recipe.attribute("script") {
            let named = if given.is_empty() { setting("script-interpreter") } else { given };
            let interpreter =
                if named.is_empty() { "sh".to_owned() } else { joined(self.evaluate_all(named, module, &[]), " ") };
            let text = format!("#!{interpreter}\n{}", self.interpolate(&recipe.body, module, scope));
            return vec![Code::Script { text, arguments }];
        } else if recipe.body.starts_with("#!") {
            return vec![Code::Script { text: self.interpolate(&recipe.body, module, scope), arguments }];
        }
        let mut shell = self.evaluate_all(setting("shell"), module, &[]);
        if shell.is_empty() && !arguments.is_empty() {
            shell = vec!["sh".to_owned(), "-c".to_owned()];
        }
        let extra_bytes: usize = shell.iter().chain(&arguments).map(|word| word.len() + 16).sum();
        let mut codes = Vec::new();
        for line in logical_lines(&recipe.body) {
            if !self.process.spend(1 + extra_bytes / 64) {
                break;
            }
            let command = self.interpolate(line.trim_start_matches(['@', '-', '?']), module, scope);
            codes.push(match (&shell[..], &arguments[..]) {
                ([], _) => Code::Shell(command),
                (_, []) => Code::Program([&shell[..], &[command]].concat()),
                _ => Code::Program([&shell[..], &[command, "recipe".to_owned()], &arguments].concat()),
            });
        }
        codes
    }
}

/// The lines of a body. One that ends in a backslash goes on with the next, less its indentation.
fn logical_lines(body: &str) -> Vec<String> {
    let unfolded: String = body.split("\\\n").map(|piece| piece.trim_start_matches([' ', '\t'])).collect();
    unfolded.lines().filter(|line| !line.trim().is_empty()).map(str::to_owned).collect()
}
