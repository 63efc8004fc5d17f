//! From a name, a member or a call to the row of the library that says what it does.

use crate::model::answer::Answer;
use std::rc::Rc;

use super::Language;
use super::eval::Interpreter;
use super::library::{self, Act, Action, Constant, Gather, Pure};
use super::value::{FILE, PATH, Table, VISITED, Value};
use crate::model::effect::Access;
use crate::model::hazard::{Excess, Hazard};
use crate::model::text::{self, Gap};
use crate::model::{limits, path};

/// Parts of the name of an unknown function that suggest that it opens the paths it is given.
const OPENERS: [&str; 6] = ["file", "load", "open", "parse", "read", "upload"];

/// Whether text that is handed to an unknown function may well be a path.
pub fn looks_like_path(text: &str) -> bool {
    text.contains(['/', '.']) && !text.contains("://") && !text.contains(|c: char| " \n\t()[]{}*\\|".contains(c))
}

impl Table {
    pub fn of(items: impl IntoIterator<Item = Value>) -> Table {
        Table { items: items.into_iter().collect(), ..Table::default() }
    }
}

impl Interpreter<'_> {
    /// Enters one more level of calls, if the limit allows. The caller leaves it.
    pub fn descend(&mut self) -> bool {
        if self.depth >= limits::NESTING && !std::mem::replace(&mut self.stopped, true) {
            self.process.hazard(Hazard::TooLarge(Excess::NestedCalls));
        }
        self.depth += usize::from(!self.stopped);
        !self.stopped
    }

    fn find(&self, dotted: &str) -> Option<Act> {
        let (module, name) = dotted.rsplit_once('.').unwrap_or(("", dotted));
        library::find(self.language, module, name).or_else(|| match self.language {
            // R has dots in plain names, and Perl's modules export theirs.
            Language::R => library::find(self.language, "", dotted),
            Language::Perl => library::find(self.language, "", name),
            _ => None,
        })
    }

    /// A name that is no variable.
    pub fn global(&mut self, name: &Rc<str>) -> Value {
        self.spend(self.used_modules.len());
        let module = self.used_modules.iter().find(|module| library::find(self.language, module, name).is_some());
        self.library(module.map_or(name.clone(), |module| format!("{module}.{name}").into()))
    }

    pub fn library(&mut self, dotted: Rc<str>) -> Value {
        let Some(Act::Is(constant)) = self.find(&dotted) else { return Value::Library(dotted) };
        let script = self.argv.first().filter(|first| !first.starts_with('-'));
        let script = |process: &dyn crate::analysis::machine::process::Process| {
            path::absolute(process.cwd().as_str(), script.map_or(text::NAME, String::as_str))
        };
        match constant {
            Constant::Module(name) => Value::Library(name.into()),
            Constant::Literal(text) => Value::text(text),
            Constant::Environment => Value::Environment,
            Constant::Input => Value::text(self.process.stdin()),
            Constant::Script => Value::text(script(self.process)),
            Constant::ScriptFolder => Value::text(path::parent(&script(self.process))),
            Constant::Arguments(leading) => {
                self.has_read_arguments = true;
                // Node lists no script for inline code.
                let is_inline = self.argv.first().is_some_and(|first| first.len() > 1 && first.starts_with('-'));
                let leading = if is_inline { leading.min(1) } else { leading };
                let all = self.argv.iter().take(1).cycle().take(leading).chain(self.argv.iter().skip(1));
                self.list(all.map(|argument| Value::text(argument.as_str())))
            }
        }
    }

    pub fn member(&mut self, owner: &Value, name: &str) -> Value {
        match owner {
            Value::Library(module) if module.is_empty() => self.library(name.into()),
            Value::Library(_) if matches!(name, "default" | "__dict__") => owner.clone(),
            Value::Library(module) if &**module == "Dir" && name.contains(['*', '/', '.']) => {
                self.act(Act::Do(Action::Glob), Table::of([Value::text(name)]))
            }
            Value::Library(module) if module.len() < 100 => self.library(format!("{module}.{name}").into()),
            Value::Table(id) => self.tables[*id].fields.get(name).cloned().unwrap_or(Value::Nothing),
            Value::Environment => self.process.var(name).map_or(Value::Nothing, Value::text),
            // A temporary file's name is its whole path.
            Value::Object(FILE, path) if name == "name" => Value::Text(path.clone()),
            _ => match library::find(self.language, ".", name) {
                Some(act) => self.act(act, Table::of([owner.clone()])),
                None => self.derived([owner]),
            },
        }
    }

    pub fn call(&mut self, callee: &Value, arguments: Table) -> Value {
        match callee {
            Value::Any(_) => self.for_any(callee, |interpreter, callee| interpreter.call(callee, arguments.clone())),
            Value::Function(id) => self.call_function(*id, None, arguments),
            Value::Library(dotted) => match self.find(dotted) {
                Some(Act::Is(_)) => callee.clone(),
                Some(act) => self.act(act, arguments),

                None => self.call_unknown(dotted.rsplit('.').next().unwrap_or_default(), None, arguments),
            },
            // A class. One table stands for all of its instances.
            Value::Table(id) => {
                let constructor = ["__init__", "constructor"].iter().find_map(|it| self.tables[*id].fields.get(*it));
                if let Some(&Value::Function(constructor)) = constructor {
                    self.call_function(constructor, Some(callee.clone()), arguments);
                }
                callee.clone()
            }
            // Ruby and Perl do not tell a variable from a call with no arguments.
            _ if arguments.items.is_empty() || self.language == Language::R => callee.clone(),
            _ => self.call_unknown("", Some(callee), arguments),
        }
    }

    pub fn call_method(&mut self, owner: &Value, name: &str, mut arguments: Table) -> Value {
        let kind = match owner {
            Value::Library(_) if name == "call" && !arguments.items.is_empty() && self.language != Language::Python => {
                arguments.items.remove(0);
                return self.call(owner, arguments);
            }
            Value::Library(_) if matches!(name, "bind" | "catch") => return owner.clone(),
            Value::Library(_) if name == "then" => "*",
            Value::Library(_) => {
                let function = self.member(owner, name);
                return self.call(&function, arguments);
            }
            Value::Table(id) => match self.tables[*id].fields.get(name).cloned() {
                Some(Value::Function(id)) => return self.call_function(id, Some(owner.clone()), arguments),
                Some(function @ (Value::Library(_) | Value::Any(_))) => return self.call(&function, arguments),
                _ if name == "concat" => return self.act(Act::Compute(Pure::List), prepend(owner, arguments)),
                _ => "*",
            },
            Value::Environment if matches!(name, "set" | "setdefault") => {
                return self.act(Act::Do(Action::Setenv), arguments);
            }
            Value::Environment if name == "copy" => {
                return self.act(Act::Compute(Pure::Dictionary), prepend(owner, arguments));
            }
            Value::Environment if name == "pop" => return self.act(Act::Do(Action::Getenv), arguments),
            Value::Object(kind, _) => kind,
            // A file's `read` takes a count. One that takes text is a parser's.
            Value::Text(_)
                if name == "read"
                    && arguments.items.first().is_some_and(|it| it.as_str().is_some_and(looks_like_path)) =>
            {
                return self.call_unknown(name, Some(owner), arguments);
            }
            _ => "*",
        };
        match library::find(self.language, kind, name).or_else(|| library::find(self.language, "*", name)) {
            Some(act) => self.act(act, prepend(owner, arguments)),
            None if owner.as_str().is_some_and(text::is_known) && kind != PATH => {
                arguments.items.insert(0, owner.clone());
                self.call_unknown("", None, arguments)
            }
            None => self.call_unknown(name, Some(owner), arguments),
        }
    }

    fn call_unknown(&mut self, name: &str, owner: Option<&Value>, arguments: Table) -> Value {
        if let Some(act) = library::find(self.language, "?", name) {
            return self.act(act, arguments);
        }
        let (name, is_constructor) = (name.to_ascii_lowercase(), name.starts_with(char::is_uppercase));
        let mut result = self.origins(arguments.items.iter().chain(owner));
        // A client that is given a key uses it. What the client returns does not show it.
        if is_constructor || ["auth", "client", "connect", "engine", "login"].iter().any(|it| name.contains(it)) {
            result.retain(|c| !matches!(Gap::of(c), Some(Gap::Secret(_))));
        }
        if OPENERS.iter().any(|opener| name.contains(opener)) && !name.contains("env") {
            for path in arguments.items.first().map(|first| self.strings(first)).unwrap_or_default() {
                if looks_like_path(&path) && text::is_known(&path) {
                    result += &self.process.access(Access::Mention, &path, None);
                }
            }
        }
        let result = Value::text(text::derived([result.as_str()]));
        self.call_back(&arguments, &result);
        result
    }

    /// Calls each function among the arguments, with `value` for each of its parameters.
    fn call_back(&mut self, arguments: &Table, value: &Value) -> Option<Value> {
        let mut result = None;
        for argument in &arguments.items {
            if let Value::Function(id) = argument {
                result = Some(self.call_function(*id, None, Table::of(vec![value.clone(); self.arity(*id).max(1)])));
            }
        }
        result
    }

    pub fn act(&mut self, act: Act, mut arguments: Table) -> Value {
        if !self.spend(1 + arguments.items.len() / 4) {
            return Value::Nothing;
        }
        match act {
            Act::Is(_) => Value::Nothing,
            Act::Gives(name) => {
                if let Some(base) = self.option(&arguments, &["base_url", "baseURL"]) {
                    self.base_address = Some(self.string(&base));
                }
                Value::Library(name.into())
            }
            Act::With(places, act) => {
                let all = std::mem::take(&mut arguments.items);
                let is_extra = |value: &&Value| match value {
                    Value::Table(id) => !self.tables[*id].fields.is_empty(),
                    _ => matches!(value, Value::Function(_)),
                };
                let extras = all.iter().enumerate().filter(|(at, it)| !places.contains(at) && is_extra(it));
                let extras: Vec<Value> = extras.map(|(_, value)| value.clone()).collect();
                arguments.items = places.iter().map(|&at| all.get(at).cloned().unwrap_or(Value::Nothing)).collect();
                arguments.items.truncate(places.iter().rposition(|&at| at < all.len()).map_or(0, |last| last + 1));
                arguments.items.extend(extras);
                self.act(*act, arguments)
            }
            Act::Every(act) => {
                for value in self.flatten(&arguments.items).into_iter().filter(|it| !matches!(it, Value::Number(_))) {
                    self.act(*act, Table { fields: arguments.fields.clone(), ..Table::of([value]) });
                }
                Value::unknown()
            }
            Act::Shown(act) => {
                let result = self.act(*act, arguments);
                self.print(std::slice::from_ref(&result), "");
                result
            }
            Act::Then => {
                let first = arguments.items.first().cloned().unwrap_or(Value::Nothing);
                match arguments.items.get(1) {
                    Some(function @ Value::Library(_)) => self.call(function, Table::of([first])),
                    _ => self.call_back(&arguments, &first).unwrap_or(first),
                }
            }
            Act::Each(gather) => self.map(gather, &arguments.items),
            Act::Compute(_) | Act::Do(_) => {
                let mut choices = 1;
                for value in arguments.items.iter_mut().skip(1) {
                    choices *= value.alternatives().len();
                    if choices > VISITED {
                        choices /= value.alternatives().len();
                        *value = self.derived([&*value]);
                    }
                }
                self.act_on_each(act, arguments)
            }
        }
    }

    /// Acts once for each way to choose among the alternatives of the arguments.
    fn act_on_each(&mut self, act: Act, arguments: Table) -> Value {
        let takes_any = matches!(act, Act::Do(Action::Print(_)) | Act::Compute(Pure::Push | Pure::Derived));
        if let Some(place) = arguments.items.iter().position(|it| matches!(it, Value::Any(_)))
            && (!takes_any || (place == 0 && matches!(act, Act::Compute(Pure::Push))))
        {
            return self.for_any(&arguments.items[place], |interpreter, choice| {
                let mut arguments = arguments.clone();
                arguments.items[place] = choice.clone();
                interpreter.act_on_each(act, arguments)
            });
        }
        match act {
            Act::Compute(function) => self.compute(function, &arguments),
            Act::Do(action) if self.spend(1) => {
                let result = self.perform(action, &arguments);
                self.call_back(&arguments, &result);
                result
            }
            _ => Value::Nothing,
        }
    }

    fn map(&mut self, gather: Gather, arguments: &[Value]) -> Value {
        let is_function = |value: &&Value| matches!(value, Value::Function(_) | Value::Library(_));
        let (Some(function), Some(collection)) =
            (arguments.iter().rfind(is_function), arguments.iter().find(|it| !is_function(it) && it.is_on()))
        else {
            return self.derived(arguments);
        };
        self.each(collection, |interpreter, element| {
            let result = interpreter.call(function, Table::of([element.clone()]));
            interpreter.assume(&result, Answer::Yes);
            match (gather, result) {
                (Gather::Results, result) => Some(result),
                (Gather::Kept, Value::Truth(false)) => None,
                (Gather::Kept, _) => Some(interpreter.narrow(element)),
            }
        })
    }
}

fn prepend(owner: &Value, mut arguments: Table) -> Table {
    arguments.items.insert(0, owner.clone());
    arguments
}
