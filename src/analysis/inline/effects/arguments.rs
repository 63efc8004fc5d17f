//! Reading a library function's arguments and options.

use crate::analysis::inline::Language;
use crate::analysis::inline::eval::Interpreter;
use crate::analysis::inline::value::{Table, Value};
use crate::model::path;
use crate::model::text::{self, Gap};

impl Interpreter<'_> {
    /// A keyword argument, or a field of an object of options, under any of these names.
    pub fn option(&self, arguments: &Table, names: &[&str]) -> Option<Value> {
        let objects = arguments.items.iter().filter_map(|value| match value {
            Value::Table(id) => Some(&self.tables[*id]),
            _ => None,
        });
        let mut tables = std::iter::once(arguments).chain(objects).filter(|table| !table.fields.is_empty());
        tables.find_map(|table| names.iter().find_map(|name| table.fields.get(*name))).cloned()
    }

    pub(super) fn is_set(&self, arguments: &Table, names: &[&str]) -> bool {
        self.option(arguments, names).is_some_and(|value| value.is_on())
    }

    pub(super) fn argument(&self, arguments: &Table, place: usize, names: &[&str]) -> Option<Value> {
        match arguments.items.get(place) {
            Some(Value::Table(id)) if !self.tables[*id].fields.is_empty() => self.option(arguments, names),
            None | Some(Value::Function(_) | Value::Nothing) => {
                self.option(arguments, names).or(arguments.items.get(place).map(|_| Value::Nothing))
            }
            value => value.cloned(),
        }
    }

    /// A value as the path that the process will see.
    pub(super) fn path(&mut self, value: &Value) -> String {
        let path = self.string(value);
        match text::gaps(&path).next() {
            Some(Gap::Content(_)) => self.process.load(&path).trim_end().to_owned(),
            // A bare name from a listing of the current folder.
            Some(Gap::Below(_)) if path.starts_with(text::is_gap) => format!("./{path}"),
            _ if matches!(self.language, Language::R) => self.expand_user(&path),
            _ => path.strip_prefix("file://").unwrap_or(&path).to_owned(),
        }
    }

    pub(super) fn home(&mut self) -> String {
        self.process.var("HOME").unwrap_or_else(|| self.process.host().home.as_str().to_owned())
    }

    pub(super) fn expand_user(&mut self, path: &str) -> String {
        if path.starts_with('~') { path::expand_home(&self.home(), path) } else { path.to_owned() }
    }
}
