//! The rules that a Makefile states.

use std::rc::Rc;

use foldhash::HashMap;

use super::syntax::stem;
use super::variables::Definition;

/// One rule, for all the targets that it names.
#[derive(Default)]
pub struct Rule {
    /// Expanded. Those after a `|` only set an order.
    pub prerequisites: String,
    /// Not expanded.
    pub recipe: Vec<String>,
    /// The pattern in the middle of `TARGETS: PATTERN: PREREQUISITES`.
    pub pattern: Option<String>,
    /// Its recipe does not replace an earlier one: it has two colons, or is in a branch that may not be taken.
    pub adds_recipe: bool,
}

#[derive(Default)]
pub struct Target {
    /// Places in [`Rules::all`].
    pub rules: Vec<usize>,
    pub definitions: Vec<Rc<Definition>>,
    pub is_phony: bool,
}

#[derive(Default)]
pub struct Rules {
    pub all: Vec<Rule>,
    targets: HashMap<String, Target>,
    /// The targets that have a `%`, with their rules.
    pub patterns: Vec<(String, usize)>,
    pub pattern_definitions: Vec<(String, Rc<Definition>)>,
}

/// To make, `./a` is `a`.
pub fn target_name(word: &str) -> &str {
    word.strip_prefix("./").filter(|rest| !rest.is_empty()).unwrap_or(word)
}

impl Rules {
    pub fn target(&self, name: &str) -> Option<&Target> {
        self.targets.get(name)
    }

    fn entry(&mut self, word: &str) -> &mut Target {
        self.targets.entry(target_name(word).to_owned()).or_default()
    }

    /// Returns the rule's place.
    pub fn add(&mut self, targets: &str, rule: Rule) -> usize {
        let place = self.all.len();
        for target in targets.split_ascii_whitespace() {
            if target == ".PHONY" {
                rule.prerequisites.split_ascii_whitespace().for_each(|name| self.entry(name).is_phony = true);
                break;
            } else if target.contains('%') {
                self.patterns.push((target.to_owned(), place));
            } else {
                self.entry(target).rules.push(place);
            }
        }
        self.all.push(rule);
        place
    }

    pub fn add_definition(&mut self, targets: &str, definition: Definition) {
        let definition = Rc::new(definition);
        for target in targets.split_ascii_whitespace() {
            if target.contains('%') {
                self.pattern_definitions.push((target.to_owned(), definition.clone()));
            } else {
                self.entry(target).definitions.push(definition.clone());
            }
        }
    }

    /// The assignments that hold only for a target, in the order in which they apply.
    pub fn definitions(&self, name: &str) -> impl Iterator<Item = Rc<Definition>> {
        let fitting = self.pattern_definitions.iter().filter(move |(pattern, _)| stem(pattern, name).is_some());
        let own = self.target(name).into_iter().flat_map(|target| &target.definitions);
        fitting.map(|(_, definition)| definition).chain(own).cloned()
    }
}
