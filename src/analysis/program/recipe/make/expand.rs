//! References to variables, and the functions that need more than the text of their arguments.

use std::borrow::Cow;

use super::{Make, functions, syntax};
use crate::analysis::program::recipe::{afforded, files, joined};
use crate::model::answer::Answer;
use crate::model::limits;
use crate::model::path::{self, LastLink};
use crate::model::text::{self, UNKNOWN};
use crate::pattern::glob;

/// The work that one line may take, so that a variable which explodes leaves enough for the others.
const WORK_OF_LINE: usize = 20_000;

#[derive(Default)]
pub struct Expansion {
    /// Automatic variables, and those of `foreach` and `call`. A later one covers an earlier one.
    pub locals: Vec<(String, String)>,
    /// The variables whose values are being expanded.
    open: Vec<String>,
    depth: usize,
    work: usize,
}

/// Whether a value has anything but blanks.
pub fn has_text(value: &str) -> Answer {
    if value.chars().any(|c| !c.is_whitespace() && !text::is_gap(c)) {
        Answer::Yes
    } else if text::is_known(value) {
        Answer::No
    } else {
        Answer::CannotSay
    }
}

impl Make<'_> {
    pub(super) fn expand(&mut self, source: &str) -> String {
        if self.expansion.depth == 0 {
            self.expansion.work = 0;
        }
        if !self.pay(source.len() / 64) || self.expansion.depth >= limits::NESTING {
            return UNKNOWN.to_owned();
        } else if !source.contains('$') {
            return source.to_owned();
        }
        self.expansion.depth += 1;
        let mut rest = source;
        let value = joined(std::iter::from_fn(|| self.next_piece(&mut rest)), "");
        self.expansion.depth -= 1;
        afforded(self.process, value)
    }

    fn pay(&mut self, units: usize) -> bool {
        self.expansion.work += units;
        self.process.spend(units) && self.expansion.work < WORK_OF_LINE
    }

    /// Takes plain text or one reference off `rest`.
    fn next_piece<'t>(&mut self, rest: &mut &'t str) -> Option<Cow<'t, str>> {
        let Some(after) = rest.strip_prefix('$') else {
            let plain;
            (plain, *rest) = rest.split_at(rest.find('$').unwrap_or(rest.len()));
            return (!plain.is_empty()).then_some(plain.into());
        };
        let (length, value) = match after.chars().next()? {
            '$' => (1, "$".to_owned()),
            '(' | '{' => match syntax::closing(after) {
                Some(end) => (end + 1, self.reference(&syntax::unfolded(&after[1..end]))),
                None => (after.len(), UNKNOWN.to_owned()),
            },
            name => (name.len_utf8(), self.value_of(&after[..name.len_utf8()])),
        };
        *rest = &after[length..];
        Some(value.into())
    }

    /// The value of what stands between `$(` and `)`.
    fn reference(&mut self, body: &str) -> String {
        let (word, arguments) = syntax::first_word(body);
        if word.len() < body.len() && word.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-') {
            return if self.pay(1) { self.function(word, arguments) } else { UNKNOWN.to_owned() };
        }
        let body = self.expand(body);
        let substitution = body.split_once(':').and_then(|(name, change)| Some((name, change.split_once('=')?)));
        let Some((name, (from, to))) = substitution else { return self.value_of(&body) };
        let stem = if from.contains('%') { "" } else { "%" };
        let words = self.value_of(name);
        self.pay(words.len() / 16);
        functions::apply("patsubst", &[&format!("{stem}{from}"), &format!("{stem}{to}"), &words])
    }

    fn value_of(&mut self, name: &str) -> String {
        if !self.pay(1 + self.expansion.locals.len() / 16) || !text::is_known(name) {
            return UNKNOWN.to_owned();
        }
        if let Some((_, value)) = self.expansion.locals.iter().rfind(|(local, _)| local == name) {
            return value.clone();
        }
        if let [b'@' | b'<' | b'^' | b'+' | b'?' | b'*', part @ (b'D' | b'F')] = name.as_bytes() {
            let words = self.value_of(&name[..1]);
            let folders = || functions::apply("patsubst", &["%/", "%", &functions::apply("dir", &[&words])]);
            return if *part == b'D' { folders() } else { functions::apply("notdir", &[&words]) };
        }
        match self.variable(name) {
            None if self.variables.is_incomplete => UNKNOWN.to_owned(),
            None => String::new(),
            Some(variable) if !variable.is_recursive || !variable.value.contains('$') => variable.value.to_string(),
            Some(_) if self.expansion.open.iter().any(|open| open == name) => UNKNOWN.to_owned(),
            Some(variable) => {
                self.expansion.open.push(name.to_owned());
                let value = self.expand(&variable.value);
                self.expansion.open.pop();
                value
            }
        }
    }

    fn function(&mut self, name: &str, arguments: &str) -> String {
        match name {
            "if" => self.choose(&syntax::arguments(arguments, 3)),
            "or" => self.first_that_is(Answer::Yes, arguments),
            "and" => self.first_that_is(Answer::No, arguments),
            "foreach" => self.for_each(&syntax::arguments(arguments, 3)),
            "call" => self.call(&syntax::arguments(arguments, usize::MAX)),
            _ => {
                let arguments = syntax::arguments(arguments, functions::arity(name));
                let values = Vec::from_iter(arguments.into_iter().map(|argument| self.expand(argument)));
                let values = Vec::from_iter(values.iter().map(String::as_str));
                if self.pay(functions::cost(name, &values)) { self.apply(name, &values) } else { UNKNOWN.to_owned() }
            }
        }
    }

    fn apply(&mut self, name: &str, values: &[&str]) -> String {
        let value = values[0];
        let words = value.split_ascii_whitespace();
        match name {
            "info" | "warning" => String::new(),
            // Most often it asks for a variable, which the agent's shell may have though the hook does not.
            "error" => {
                self.variables.is_incomplete = true;
                String::new()
            }
            "eval" => {
                self.read(value);
                String::new()
            }
            "shell" => self.plan.output_of(value, &self.request.folder),
            "abspath" | "origin" | "realpath" | "value" | "wildcard" if !text::is_known(value) => UNKNOWN.to_owned(),
            "abspath" => joined(words.map(|word| files::resolve(&self.request.folder, word)), " "),
            "realpath" => joined(words.map(|word| self.real_path(word)), " "),
            "wildcard" => joined(words.flat_map(|word| self.existing(word)), " "),
            "value" => self.variable(value).map_or(String::new(), |variable| variable.value.to_string()),
            "origin" => self.variable(value).map_or("undefined".to_owned(), |variable| variable.origin.to_string()),
            _ => functions::apply(name, values),
        }
    }

    /// What is not there yet may be there when the recipe runs.
    fn real_path(&mut self, word: &str) -> String {
        let found = self.process.spend(10).then(|| self.process.locate(word, LastLink::Follow));
        found.filter(|found| found.kind.is_some()).map_or(UNKNOWN.to_owned(), |found| found.real.as_str().to_owned())
    }

    /// The paths that a name or a wildcard finds.
    pub(super) fn existing(&mut self, pattern: &str) -> Vec<String> {
        let pattern = path::expand_home(self.process.host().home.as_str(), pattern);
        if !self.process.spend(10) {
            vec![UNKNOWN.to_owned()]
        } else if glob::has_wildcard(&pattern) {
            self.process.glob(&pattern)
        } else {
            Vec::from_iter(self.process.locate(&pattern, LastLink::Keep).kind.map(|_| pattern))
        }
    }

    fn choose(&mut self, arguments: &[&str]) -> String {
        let branch = match has_text(&self.expand(arguments[0])) {
            Answer::Yes => arguments.get(1),
            Answer::No => arguments.get(2),
            Answer::CannotSay => {
                self.variables.is_incomplete |= arguments.iter().any(|argument| argument.contains("eval"));
                return UNKNOWN.to_owned();
            }
        };
        self.expand(branch.unwrap_or(&""))
    }

    /// The first argument that has text, or that has none, and otherwise the last.
    fn first_that_is(&mut self, wanted: Answer, arguments: &str) -> String {
        let mut value = String::new();
        for argument in syntax::arguments(arguments, usize::MAX) {
            value = self.expand(argument.trim_ascii());
            match has_text(&value) {
                Answer::CannotSay => return UNKNOWN.to_owned(),
                answer if answer == wanted => break,
                _ => {}
            }
        }
        value
    }

    fn for_each(&mut self, arguments: &[&str]) -> String {
        let [name, list, body] = arguments else { return UNKNOWN.to_owned() };
        let (name, list) = (self.expand(name.trim_ascii()), self.expand(list));
        let rounds = list.split_ascii_whitespace().map(|word| {
            self.pay(1);
            self.expansion.locals.push((name.clone(), word.to_owned()));
            let value = self.expand(body);
            self.expansion.locals.pop();
            value
        });
        joined(rounds, " ")
    }

    fn call(&mut self, arguments: &[&str]) -> String {
        let mut values = Vec::from_iter(arguments.iter().map(|argument| self.expand(argument)));
        let Some(function) = self.variable(values[0].trim_ascii()) else { return self.value_of(&values[0]) };
        // The arguments of an outer call do not show through.
        values.resize(values.len().max(10), String::new());
        let outer = self.expansion.locals.len();
        self.expansion.locals.extend(values.into_iter().enumerate().map(|(index, value)| (index.to_string(), value)));
        let value = if function.is_recursive { self.expand(&function.value) } else { function.value.to_string() };
        self.expansion.locals.truncate(outer);
        value
    }
}
