//! The evaluator: variables, branches, loops and the program's own functions.
//!
//! It runs every branch, and a variable that branches set differently holds all of its alternatives afterwards. Only in
//! a loop over known items do tests of text choose a branch, since that is how code picks the files that it opens.

use crate::model::answer::Answer;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::Language;
use super::expr::{Binding, Expr, Function, Item, Link, Operator};
use super::value::{Table, Value};
use crate::analysis::machine::process::Process;
use crate::model::text::{self, Gap};
use crate::model::tree::{Test, Tree};

/// After this many calls a function is run again only for arguments that it has not seen.
const FREE_CALLS: usize = 4;
const GLOBALS: usize = 0;

struct Closure {
    function: Rc<Function>,
    scope: usize,
}

/// What is known of one function of the source, whichever closure runs it.
#[derive(Default)]
struct Calls {
    count: usize,
    active: usize,
    results: BTreeMap<String, Value>,
}

pub struct Interpreter<'p> {
    pub process: &'p mut dyn Process,
    pub language: Language,
    pub argv: &'p [String],
    /// The condition at hand has looked at them.
    pub has_read_arguments: bool,
    pub tables: Vec<Table>,
    /// Modules whose names were all imported.
    pub used_modules: BTreeSet<Rc<str>>,
    /// A limit has been passed.
    pub stopped: bool,
    /// Levels of calls and of `eval`.
    pub depth: usize,
    /// The standard streams have been attached to a socket.
    pub on_socket: bool,
    pub has_connected: bool,
    /// That of the last client which was given one. An address that is only a path is below it.
    pub base_address: Option<Rc<str>>,
    closures: Vec<Closure>,
    calls: BTreeMap<*const Function, Calls>,
    scope: usize,
    /// The fields that the open branches have set, with what they held before.
    trail: Vec<(usize, Rc<str>, Option<Value>)>,
    /// Searches that the conditions in force have narrowed: the gap for the whole, and for the part.
    narrowed: Vec<(char, char)>,
    returned: Vec<Value>,
    /// The current block has ended early.
    left: bool,
    loops: usize,
}

impl<'p> Interpreter<'p> {
    pub fn new(language: Language, argv: &'p [String], process: &'p mut dyn Process) -> Interpreter<'p> {
        Interpreter {
            process,
            language,
            argv,
            has_read_arguments: false,
            tables: vec![Table::default()],
            used_modules: BTreeSet::new(),
            stopped: false,
            depth: 0,
            on_socket: false,
            has_connected: false,
            base_address: None,
            closures: Vec::new(),
            calls: BTreeMap::new(),
            scope: GLOBALS,
            trail: Vec::new(),
            narrowed: Vec::new(),
            returned: Vec::new(),
            left: false,
            loops: 0,
        }
    }

    pub fn spend(&mut self, units: usize) -> bool {
        self.stopped = self.stopped || (units > 0 && !self.process.spend(units));
        !self.stopped
    }

    /// Runs each function that nothing was seen to call, since a framework or a decorator may. Later ones go first,
    /// as they tend to call the earlier ones with real arguments.
    pub fn run_uncalled(&mut self) {
        let (mut pending, mut known) = (Vec::new(), 0);
        loop {
            pending.extend(known..self.closures.len());
            known = self.closures.len();
            let Some(id) = pending.pop() else { return };
            if !self.calls.contains_key(&Rc::as_ptr(&self.closures[id].function)) {
                self.call_function(id, None, Table::default());
            }
        }
    }

    pub fn eval(&mut self, expr: &Expr) -> Value {
        match expr {
            Expr::Text(text) => Value::Text(text.clone()),
            Expr::Number(number) => Value::Number(*number),
            _ if !self.spend(1) => Value::Nothing,
            Expr::Name(name) => self.variable(name).unwrap_or_else(|| self.global(name)),
            _ => super::with_stack(|| self.eval_compound(expr)),
        }
    }

    fn eval_compound(&mut self, expr: &Expr) -> Value {
        match expr {
            Expr::Text(_) | Expr::Number(_) | Expr::Name(_) => self.eval(expr),
            Expr::Library(name) => self.library(name.clone()),
            Expr::Other(parts) | Expr::Concat(parts) => {
                let values: Vec<Value> = parts.iter().map(|part| self.eval(part)).collect();
                if matches!(expr, Expr::Other(_)) { self.derived(&values) } else { self.concat(&values, "") }
            }
            Expr::Chain(first, links) => self.chain(first, links),
            Expr::Table(items) => {
                let table = self.items(items);
                Value::Table(self.table(table))
            }
            Expr::Assign(target, value, binding) => {
                let value = self.eval(value);
                self.assign(target, value.clone(), *binding);
                value
            }
            Expr::Block(parts) => {
                parts.iter().fold(Value::Nothing, |last, part| if self.left { last } else { self.eval(part) })
            }
            Expr::If(arms) => self.branches(arms),
            Expr::Otherwise => Value::Truth(true),
            Expr::Each(parts) => {
                let [target, collection, body] = &**parts;
                let collection = self.eval(collection);
                self.each(&collection, |interpreter, element| {
                    interpreter.assign(target, element, Binding::Local);
                    Some(interpreter.eval(body))
                })
            }
            Expr::Leave(value) => {
                let value = value.as_ref().map(|value| self.eval(value));
                self.returned.extend(value);
                self.left = true;
                Value::Nothing
            }
            Expr::Attempt(body) => self.attempt(|interpreter| interpreter.eval(body)),
            Expr::Function(function) => {
                self.closures.push(Closure { function: function.clone(), scope: self.scope });
                Value::Function(self.closures.len() - 1)
            }
            Expr::Class(body) => {
                let class = self.table(Table { parent: Some(self.scope), ..Table::default() });
                let (outer, first) = (std::mem::replace(&mut self.scope, class), self.closures.len());
                self.eval(body);
                // A method does not see its siblings as variables.
                self.closures[first..].iter_mut().filter(|it| it.scope == class).for_each(|it| it.scope = outer);
                self.scope = outer;
                Value::Table(class)
            }
        }
    }

    /// Runs `body`, and ends an early exit from it and what its conditions established.
    pub fn attempt<T>(&mut self, body: impl FnOnce(&mut Self) -> T) -> T {
        let narrowed = self.narrowed.len();
        let result = body(self);
        self.narrowed.truncate(narrowed);
        self.left = false;
        result
    }

    /// The list of what `body` gives for each element of a collection.
    pub fn each(&mut self, collection: &Value, mut body: impl FnMut(&mut Self, Value) -> Option<Value>) -> Value {
        let mut elements = self.elements(collection);
        // What is empty now may not be when the code runs. A made-up name stands for what may be there.
        let is_empty = elements.is_empty();
        elements.extend(is_empty.then(|| Value::text(text::NAME)));
        let mut results = Vec::new();
        self.loops += 1;
        for element in elements {
            results.extend(self.attempt(|interpreter| {
                let result = body(interpreter, element);
                if interpreter.left || is_empty { None } else { result }
            }));
        }
        self.loops -= 1;
        self.list(results)
    }

    fn scope_of(&self, name: &str) -> Option<usize> {
        std::iter::successors(Some(self.scope), |&scope| self.tables[scope].parent)
            .find(|&scope| self.tables[scope].fields.contains_key(name))
    }

    pub fn variable(&self, name: &str) -> Option<Value> {
        Some(self.narrow(self.tables[self.scope_of(name)?].fields[name].clone()))
    }

    pub fn set_field(&mut self, table: usize, name: Rc<str>, value: Value) {
        let before = self.tables[table].fields.insert(name.clone(), value);
        self.trail.push((table, name, before));
    }

    pub fn assign(&mut self, target: &Expr, value: Value, binding: Binding) {
        match target {
            Expr::Name(name) => {
                let scope = if binding == Binding::Local { self.scope } else { self.scope_of(name).unwrap_or(GLOBALS) };
                self.set_field(scope, name.clone(), value);
            }
            Expr::Assign(target, default, _) => {
                let value = if matches!(value, Value::Nothing) { self.eval(default) } else { value };
                self.assign(target, value, binding);
            }
            Expr::Table(targets) => {
                for (place, target) in targets.iter().enumerate() {
                    let place = Value::Number(place as i64);
                    let (target, part) = match target {
                        Item::Plain(target) if matches!(value, Value::Text(_)) => (target, self.derived([&value])),
                        Item::Plain(target) => (target, self.index(&value, &place)),
                        Item::Spread(target) => (target, self.slice(&value, [Some(place), None, None])),
                        Item::Keyed(key, target) => {
                            let key = self.eval(key);
                            (target, self.index(&value, &key))
                        }
                    };
                    self.assign(target, part, binding);
                }
            }
            Expr::Chain(first, links) => {
                let Some((last, links)) = links.split_last() else { return };
                let owner = self.chain(first, links);
                let key = match last {
                    Link::Member(name) => Value::Text(name.clone()),
                    Link::Index(key) => self.eval(key),
                    _ => return self.assign(first, value, Binding::Outer),
                };
                self.store(&owner, &key, value);
            }
            _ => drop(self.eval(target)),
        }
    }

    fn items(&mut self, items: &[Item]) -> Table {
        let mut table = Table::default();
        for item in items {
            match item {
                Item::Plain(value) => table.items.push(self.eval(value)),
                Item::Keyed(key, value) => {
                    let key = self.eval(key);
                    table.fields.insert(self.string(&key), self.eval(value));
                }
                Item::Spread(value) => {
                    let value = self.eval(value);
                    match self.fields(&value) {
                        fields if fields.is_empty() => table.items.extend(self.elements(&value)),
                        fields => table.fields.extend(fields),
                    }
                }
            }
        }
        table
    }

    fn chain(&mut self, first: &Expr, links: &[Link]) -> Value {
        let (mut value, mut links) = (self.eval(first), links.iter().peekable());
        while let Some(link) = links.next()
            && self.spend(1)
        {
            value = match link {
                Link::Member(name) => match links.next_if(|next| matches!(next, Link::Call(_))) {
                    Some(Link::Call(arguments)) => {
                        let arguments = self.items(arguments);
                        self.for_any(&value, |interpreter, owner| {
                            interpreter.call_method(owner, name, arguments.clone())
                        })
                    }
                    _ => self.for_any(&value, |interpreter, owner| interpreter.member(owner, name)),
                },
                Link::Call(arguments) => {
                    let arguments = self.items(arguments);
                    self.call(&value, arguments)
                }
                Link::Index(key) => {
                    let key = self.eval(key);
                    self.index(&value, &key)
                }
                Link::Slice(bounds) => {
                    let bounds = bounds.each_ref().map(|bound| bound.as_ref().map(|bound| self.eval(bound)));
                    self.for_any(&value, |interpreter, value| interpreter.slice(value, bounds.clone()))
                }
                Link::Operator(operator, right) => {
                    // The right side of `and` runs only where the left holds.
                    let right = self.attempt(|interpreter| match (operator, &value) {
                        (Operator::And, Value::Truth(false)) if interpreter.loops > 0 => Value::Truth(false),
                        _ => interpreter.eval(right),
                    });
                    self.operate(*operator, &value, &right)
                }
                Link::Not => match value {
                    Value::Truth(truth) => Value::Truth(!truth),
                    Value::Filter(search, test) => self.filter(search, !Test::clone(&test)),
                    _ => Value::unknown(),
                },
            };
        }
        value
    }

    /// Applies `step` to each alternative of a value.
    pub fn for_any(&mut self, value: &Value, mut step: impl FnMut(&mut Self, &Value) -> Value) -> Value {
        match value {
            Value::Any(values) if self.spend(values.len()) => {
                Value::any(values.iter().map(|value| step(self, value)).collect())
            }
            Value::Any(_) => Value::Nothing,
            _ => step(self, value),
        }
    }

    fn branches(&mut self, arms: &[(Expr, Expr)]) -> Value {
        let mut outcomes: BTreeMap<(usize, Rc<str>), Vec<Value>> = BTreeMap::new();
        let (mut values, mut ways_on, mut is_exhaustive, start) = (Vec::new(), 0, false, self.narrowed.len());
        for (condition, body) in arms {
            self.has_read_arguments = false;
            let answer = self.eval(condition);
            // A value may have changed unseen, but a script's arguments are as they were given.
            let tests_arguments = self.has_read_arguments && self.argv.len() > 1;
            let decides = self.loops > 0 || tests_arguments || matches!(condition, Expr::Otherwise);
            if decides && matches!(answer, Value::Truth(false)) {
                continue;
            }
            let (mark, first_new_table) = (self.trail.len(), self.tables.len());
            let (value, left) = self.attempt(|interpreter| {
                interpreter.assume(&answer, Answer::Yes);
                (interpreter.eval(body), interpreter.left)
            });
            values.extend((!left).then_some(value));
            ways_on += usize::from(!left);
            self.spend((self.trail.len() - mark) / 4);
            let mut last = BTreeMap::new();
            for (table, name, before) in self.trail.drain(mark..).rev().filter(|set| set.0 < first_new_table) {
                let fields = &mut self.tables[table].fields;
                let after = match before {
                    Some(before) => fields.insert(name.clone(), before),
                    None => fields.remove(&name),
                };
                last.entry((table, name)).or_insert(after);
            }
            last.into_iter().for_each(|(field, value)| outcomes.entry(field).or_default().extend(value));
            is_exhaustive = decides && matches!(answer, Value::Truth(true));
            if is_exhaustive {
                break;
            }
            self.assume(&answer, Answer::No);
        }
        // After `if ...: continue`, the rest of the loop sees only the paths that failed the test.
        if ways_on > 0 {
            self.narrowed.truncate(start);
        }
        for ((table, name), mut values) in outcomes {
            if !is_exhaustive || values.len() < ways_on {
                values.extend(self.tables[table].fields.get(&name).cloned());
            }
            self.set_field(table, name, Value::any(values));
        }
        self.left = is_exhaustive && ways_on == 0;
        Value::any(values)
    }

    /// From here on, a search stands only for the paths that give this answer.
    pub fn assume(&mut self, answer: &Value, holds: Answer) {
        let Value::Filter(search, test) = answer else { return };
        let (tree, test) =
            (self.process.tree(*search), if holds.is_yes() { Test::clone(test) } else { !Test::clone(test) });
        let Value::Filter(_, keep) = self.filter(*search, Test::All(vec![tree.keep.clone(), test])) else { return };
        let part = self.process.below(&tree.start.clone(), Tree { keep: Test::clone(&keep), ..tree });
        self.narrowed.extend(part.chars().next_back().map(|part| (Gap::Below(*search).char(), part)));
    }

    pub fn narrow(&self, value: Value) -> Value {
        let narrow = |text: &str| -> Rc<str> {
            let follow = |c| self.narrowed.iter().fold(c, |c, &(whole, part)| if c == whole { part } else { c });
            text.chars().map(|c| if c.is_ascii() { c } else { follow(c) }).collect::<String>().into()
        };
        match value {
            _ if self.narrowed.is_empty()
                || value.as_str().is_none_or(|it| it.len() > crate::model::limits::PATH_BYTES) =>
            {
                value
            }
            Value::Text(text) => Value::Text(narrow(&text)),
            Value::Object(kind, text) => Value::Object(kind, narrow(&text)),
            _ => value,
        }
    }

    pub fn arity(&self, function: usize) -> usize {
        self.closures[function].function.parameters.len()
    }

    pub fn call_function(&mut self, id: usize, owner: Option<Value>, mut arguments: Table) -> Value {
        let (function, parent) = (self.closures[id].function.clone(), Some(self.closures[id].scope));
        let calls = self.calls.entry(Rc::as_ptr(&function)).or_default();
        calls.count += 1;
        let (is_recursive, is_frequent) = (calls.active > 1, calls.count > FREE_CALLS);
        if is_recursive || !self.descend() {
            return self.derived(&arguments.items);
        }
        // A function without arguments works on variables, which may have changed.
        let key = (is_frequent && !arguments.items.is_empty()).then(|| self.fingerprint(parent, &arguments));
        let calls = self.calls.entry(Rc::as_ptr(&function)).or_default();
        if let Some(result) = key.as_ref().and_then(|key| calls.results.get(key)) {
            self.depth -= 1;
            return result.clone();
        }
        calls.active += 1;

        let scope = self.table(Table { parent, ..Table::default() });
        let outer = (std::mem::replace(&mut self.scope, scope), std::mem::take(&mut self.returned));
        if let Some(owner) = owner {
            if matches!(function.parameters.first(), Some(Item::Plain(Expr::Name(name))) if matches!(&**name, "self" | "cls"))
            {
                arguments.items.insert(0, owner.clone());
            }
            self.set_field(scope, "this".into(), owner);
        }
        self.bind(&function.parameters, arguments);
        let last = self.attempt(|interpreter| {
            let last = interpreter.eval(&function.body);
            (!interpreter.left).then_some(last)
        });
        let returned = std::mem::replace(&mut self.returned, outer.1);
        let result = Value::any(if returned.is_empty() { Vec::from_iter(last) } else { returned });
        self.scope = outer.0;

        self.depth -= 1;
        let calls = self.calls.entry(Rc::as_ptr(&function)).or_default();
        calls.active -= 1;
        calls.results.extend(key.map(|key| (key, result.clone())));
        result
    }

    /// Text that is the same for two calls if their arguments are, down to the entries of tables.
    fn fingerprint(&mut self, scope: Option<usize>, arguments: &Table) -> String {
        let mut key = format!("{scope:?}{:?}", arguments.fields);
        for value in &arguments.items {
            key += &match value {
                Value::Table(id) => format!("{:?}", self.tables[*id]),
                _ => format!("{value:?}"),
            };
        }
        self.spend(key.len() / 64);
        key
    }

    fn bind(&mut self, parameters: &[Item], mut arguments: Table) {
        let mut values = std::mem::take(&mut arguments.items).into_iter();
        for parameter in parameters {
            let (target, value) = match parameter {
                Item::Spread(target) => {
                    let rest = Table { items: values.by_ref().collect(), ..arguments.clone() };
                    (target, Value::Table(self.table(rest)))
                }
                Item::Plain(target) | Item::Keyed(_, target) => {
                    let name = if let Expr::Assign(name, ..) = target { name } else { target };
                    let named = if let Expr::Name(name) = name { arguments.fields.remove(name) } else { None };
                    (target, named.or_else(|| values.next()).unwrap_or(Value::Nothing))
                }
            };
            self.assign(target, value, Binding::Local);
        }
    }
}
