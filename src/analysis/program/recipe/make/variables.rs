//! make's variables, and which assignment wins.

use std::collections::BTreeMap;
use std::rc::Rc;

use foldhash::HashMap;

use super::Make;
use super::syntax::{Assignment, Operator};
use crate::analysis::machine::name_length;
use crate::analysis::program::recipe::afforded;
use crate::model::limits;
use crate::model::text::{self, UNKNOWN};

/// What make defines by itself.
const DEFAULTS: [(&str, &str); 12] = [
    (".FEATURES", UNKNOWN),
    (".SHELLFLAGS", "-c"),
    (".VARIABLES", UNKNOWN),
    ("AR", "ar"),
    ("CC", "cc"),
    ("CPP", "cc -E"),
    ("CXX", "g++"),
    ("MAKE", "make"),
    ("MAKELEVEL", UNKNOWN),
    ("MAKE_HOST", UNKNOWN),
    ("MAKE_VERSION", UNKNOWN),
    ("RM", "rm -f"),
];

/// Where a value comes from. It yields only to one from the same place or a later one.
#[derive(Clone, Copy, PartialEq, PartialOrd, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Origin {
    Default,
    Environment,
    File,
    #[strum(to_string = "environment override")]
    EnvironmentFirst,
    #[strum(to_string = "command line")]
    CommandLine,
    Override,
}

#[derive(Clone)]
pub struct Variable {
    pub value: Rc<String>,
    /// Its value is expanded at each use.
    pub is_recursive: bool,
    pub origin: Origin,
}

/// An assignment in which all has been expanded that make expands on reading it.
pub struct Definition {
    pub name: String,
    operator: Operator,
    value: String,
    origin: Origin,
    exports: bool,
    /// It is in a branch that may not be taken.
    is_doubtful: bool,
}

#[derive(Default)]
pub struct Variables {
    table: HashMap<String, Variable>,
    /// Whether a variable goes into the environment, if that has been said.
    pub exported: BTreeMap<String, bool>,
    pub exports_all: bool,
    /// Something that could not be read may define any variable, so one that is not defined is unknown and not empty.
    pub is_incomplete: bool,
}

/// A variable as it was before a target's own value covered it.
pub struct Covered(String, Option<Variable>, Option<bool>);

impl Variables {
    /// Sets one that make itself keeps.
    pub fn set_own(&mut self, name: &str, value: &str) {
        let variable = Variable { value: Rc::new(value.to_owned()), is_recursive: false, origin: Origin::File };
        self.table.insert(name.to_owned(), variable);
    }

    /// The value as it was assigned, for the variables that steer make itself.
    pub fn assigned(&self, name: &str) -> &str {
        self.table.get(name).map_or("", |variable| &variable.value)
    }

    pub fn remove(&mut self, name: &str) {
        self.table.remove(name);
    }

    pub fn cover(&self, name: &str) -> Covered {
        Covered(name.to_owned(), self.table.get(name).cloned(), self.exported.get(name).copied())
    }

    pub fn uncover(&mut self, Covered(name, variable, exported): Covered) {
        match exported {
            Some(exported) => self.exported.insert(name.clone(), exported),
            None => self.exported.remove(&name),
        };
        match variable {
            Some(variable) => self.table.insert(name, variable),
            None => self.table.remove(&name),
        };
    }
}

impl Make<'_> {
    pub(super) fn variable(&mut self, name: &str) -> Option<Variable> {
        if let Some(variable) = self.variables.table.get(name) {
            return Some(variable.clone());
        }
        let (value, origin) = match self.process.var(name).filter(|_| name != "SHELL") {
            Some(value) if self.request.command.given("-e") => (value, Origin::EnvironmentFirst),
            Some(value) => (value, Origin::Environment),
            None if name == "SHELL" => ("/bin/sh".to_owned(), Origin::Default),
            None => (DEFAULTS.iter().find(|(own, _)| *own == name)?.1.to_owned(), Origin::Default),
        };
        Some(Variable { value: Rc::new(value), is_recursive: true, origin })
    }

    pub(super) fn definition(&mut self, assignment: &Assignment<'_>, origin: Origin) -> Definition {
        let value = match assignment.operator {
            Operator::Simple => self.expand(assignment.value),
            Operator::Shell => {
                let command = self.expand(assignment.value);
                self.plan.output_of(&command, &self.request.folder)
            }
            Operator::Recursive | Operator::IfUnset | Operator::Append => assignment.value.to_owned(),
        };
        Definition {
            name: self.expand(assignment.name),
            operator: assignment.operator,
            value,
            origin: if assignment.overrides { Origin::Override } else { origin },
            exports: assignment.exports || origin == Origin::CommandLine,
            is_doubtful: self.doubts > 0,
        }
    }

    pub(super) fn define(&mut self, definition: &Definition) {
        let Definition { name, operator, value, origin, exports, is_doubtful } = definition;
        self.variables.is_incomplete |= !text::is_known(name);
        let old = self.variable(name);
        if *exports || old.as_ref().is_some_and(|old| old.origin == Origin::Environment) {
            self.variables.exported.insert(name.clone(), true);
        }
        let value = if *is_doubtful { UNKNOWN } else { value };
        let (value, is_recursive) = match old {
            Some(old) if old.origin > *origin || *operator == Operator::IfUnset => return,
            Some(old) if *operator == Operator::Append => {
                let more = if old.is_recursive { value.to_owned() } else { self.expand(value) };
                // With the table's share gone, a long list grows in place.
                self.variables.remove(name);
                let mut whole = Rc::unwrap_or_clone(old.value);
                whole += if whole.is_empty() { "" } else { " " };
                whole += &afforded(self.process, more);
                (if whole.len() > limits::RECIPE_VALUE_BYTES { UNKNOWN.to_owned() } else { whole }, old.is_recursive)
            }
            _ => (afforded(self.process, value.to_owned()), *operator != Operator::Simple),
        };
        self.variables.table.insert(name.clone(), Variable { value: Rc::new(value), is_recursive, origin: *origin });
    }

    /// What make adds to the environment of a recipe.
    pub(super) fn environment(&mut self) -> Vec<(String, String)> {
        let Variables { table, exported, exports_all, .. } = &self.variables;
        let said = exported.iter().filter(|(_, is_exported)| **is_exported).map(|(name, _)| name);
        let implied = exports_all.then(|| table.keys().filter(|name| !exported.contains_key(*name)));
        let mut names = Vec::from_iter(said.chain(implied.into_iter().flatten()).cloned());
        self.process.spend(names.len());
        names.retain(|name| name_length(name) == name.len() && !name.starts_with("MAKE"));
        names.sort_unstable();
        let mut environment = Vec::from_iter(names.into_iter().map(|name| {
            let value = self.expand(&format!("$({name})"));
            (name, value)
        }));
        environment.push(("MAKEFLAGS".to_owned(), self.request.flags()));
        environment
    }
}
