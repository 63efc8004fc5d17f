//! The values of just's expressions.

use super::syntax::{self, Expression};
use super::{Just, Module};
use crate::analysis::program::recipe::{afforded, files, joined};
use crate::model::limits;
use crate::model::path;
use crate::model::text::{self, UNKNOWN};

/// The parameters of the running recipe, with their values.
pub type Scope<'s> = &'s [(String, String)];

impl Just<'_> {
    pub(super) fn evaluate(&mut self, expression: &Expression, module: &Module, scope: Scope<'_>) -> String {
        if self.depth >= 2 * limits::NESTING || !self.process.spend(1 + scope.len() / 16) {
            return UNKNOWN.to_owned();
        }
        self.depth += 1;
        let value = match expression {
            Expression::Text(text) => text.clone(),
            Expression::Variable(name) => match scope.iter().find(|(parameter, _)| parameter == name) {
                Some((_, value)) => value.clone(),
                None => self.variable(name, module),
            },
            Expression::Backticks(command) => self.plan.output_of(command, &module.folder),
            Expression::Call(name, arguments) => {
                let values = self.evaluate_all(arguments, module, scope);
                self.function(name, &Vec::from_iter(values.iter().map(String::as_str)), module, scope)
            }
            Expression::Chain(first, rest) => {
                let mut value = self.evaluate(first, module, scope);
                for (operator, operand) in rest {
                    let operand = self.evaluate(operand, module, scope);
                    value = afforded(self.process, operate(value, operator, operand));
                }
                value
            }
            Expression::If(parts) => match self.evaluate(&parts[0], module, scope).as_str() {
                UNKNOWN => UNKNOWN.to_owned(),
                "" => self.evaluate(&parts[2], module, scope),
                _ => self.evaluate(&parts[1], module, scope),
            },
        };
        self.depth -= 1;
        afforded(self.process, value)
    }

    pub(super) fn evaluate_all(&mut self, all: &[Expression], module: &Module, scope: Scope<'_>) -> Vec<String> {
        all.iter().map(|expression| self.evaluate(expression, module, scope)).collect()
    }

    /// `text` with the values of its `{{ expressions }}`.
    pub(super) fn interpolate(&mut self, text: &str, module: &Module, scope: Scope<'_>) -> String {
        if !self.process.spend(text.len() / 16) {
            return UNKNOWN.to_owned();
        }
        joined(syntax::fragments(text).iter().map(|fragment| self.evaluate(fragment, module, scope)), "")
    }

    pub(super) fn variable(&mut self, name: &str, module: &Module) -> String {
        if let Some(value) = module.values.borrow().get(name) {
            return value.clone();
        }
        let Some(expression) = module.justfile.variables.get(name) else { return UNKNOWN.to_owned() };
        // One that refers to itself finds this.
        module.values.borrow_mut().insert(name.to_owned(), UNKNOWN.to_owned());
        let value = self.evaluate(expression, module, &[]);
        module.values.borrow_mut().insert(name.to_owned(), value.clone());
        value
    }

    fn function(&mut self, name: &str, arguments: &[&str], module: &Module, scope: Scope<'_>) -> String {
        let home = self.process.host().home.as_str().to_owned();
        match (name.strip_suffix("ectory").unwrap_or(name), arguments) {
            ("env" | "env_var" | "env_var_or_default", [name, default @ ..]) => {
                let default = default.first().filter(|_| text::is_known(name));
                self.process.var(name).unwrap_or_else(|| (*default.unwrap_or(&UNKNOWN)).to_owned())
            }
            ("justfile", []) => self.file.to_owned(),
            ("justfile_dir", []) => path::parent(self.file).to_owned(),
            ("invocation_dir" | "invocation_directory_native", []) => self.process.cwd().as_str().to_owned(),
            ("home_dir", []) => home,
            ("just_executable", []) => "just".to_owned(),
            ("os", []) => std::env::consts::OS.to_owned(),
            ("os_family", []) => std::env::consts::FAMILY.to_owned(),
            ("shell", [command]) => self.plan.output_of(command, &module.folder),
            ("require" | "which", [program]) => (*program).to_owned(),
            ("quote", [word]) => shell_words::quote(word).into_owned(),
            ("join", [first, rest @ ..]) if rest.len() < limits::NESTING => {
                rest.iter().fold((*first).to_owned(), |folder, name| path::absolute(&folder, name))
            }
            ("f-string", [template]) => self.interpolate(template, module, scope),
            ("x-string", [template]) if !template.contains(":-") => {
                self.process.substitute(&path::expand_home(&home, template), UNKNOWN)
            }
            _ if !arguments.iter().all(|argument| text::is_known(argument)) => UNKNOWN.to_owned(),
            ("absolute_path", [name]) => files::resolve(&module.folder, name),
            ("parent_dir", [name]) if name.trim_end_matches('/').contains('/') => path::parent(name).to_owned(),
            ("file_name", [name]) => path::name(name).to_owned(),
            ("trim", [text]) => text.trim().to_owned(),
            ("lowercase", [text]) => text.to_lowercase(),
            ("uppercase", [text]) => text.to_uppercase(),
            ("replace", [text, from, to]) => joined(text.split(from), to),
            _ => UNKNOWN.to_owned(),
        }
    }
}

/// A comparison gives text if it holds, and none if it does not.
fn operate(left: String, operator: &str, right: String) -> String {
    match operator {
        "+" => left + &right,
        "/" => left + "/" + &right,
        _ if !text::is_known(&left) => UNKNOWN.to_owned(),
        "||" if left.is_empty() => right,
        "&&" if !left.is_empty() => right,
        "||" | "&&" => left,
        "==" | "!=" if text::is_known(&right) => {
            if (left == right) == (operator == "==") { "true" } else { "" }.to_owned()
        }
        _ => UNKNOWN.to_owned(),
    }
}
