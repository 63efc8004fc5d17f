//! The library's functions that run code, start programs and contact hosts.

use super::is_content;
use crate::analysis::inline::Language;
use crate::analysis::inline::eval::Interpreter;
use crate::analysis::inline::library::Action;
use crate::analysis::inline::value::{SOCKET, Table, Value};
use crate::model::effect::Access;
use crate::model::hazard::{Hazard, SocketUse};
use crate::model::path;
use crate::model::text::Gap;
use crate::pattern::address;
use std::rc::Rc;

/// The keywords under which functions take what they send.
const BODY: &[&str] = &["data", "json", "body", "content", "files", "params"];

impl Interpreter<'_> {
    pub(super) fn run_text(&mut self, code: &Value) -> Value {
        let code = self.string(code);
        let code = self.process.code(&code);
        if !self.descend() {
            return Value::Nothing;
        }
        let result = self.run_source(&code);
        self.depth -= 1;
        result
    }

    pub(super) fn import(&mut self, name: &Value) -> Value {
        let name = self.string(name);
        if self.language == Language::JavaScript && name.starts_with(['.', '/']) {
            // A data file is read. A module is only run.
            let is_code = !name.ends_with(".json") && !path::name(&name).starts_with('.');
            return self.read(if is_code { Access::Compile } else { Access::Read }, &name, None);
        }
        let name = name.trim_start_matches("node:").trim_start_matches("npm:");
        let mut parts = name.split(['/', '.']);
        let module = self.library(parts.next().unwrap_or_default().into());
        parts.fold(module, |module, part| self.member(&module, part))
    }

    pub(super) fn contact(&mut self, action: Action, subject: &Value, arguments: &Table) -> Value {
        let candidates = self.flatten(&[std::slice::from_ref(subject), &arguments.items[..]].concat());
        let address = candidates.iter().find(|it| matches!(it, Value::Text(_) | Value::Object(..))).unwrap_or(subject);
        let address = match candidates.iter().find(|it| matches!(it, Value::Number(_))) {
            Some(Value::Number(port))
                if action == Action::Connect && *self.string(address) != Gap::Downloaded.text() =>
            {
                address::with_port(&self.string(address), &port.to_string()).into()
            }
            _ => self.string(address),
        };
        let address = match &self.base_address {
            Some(base) if address.starts_with('/') => format!("{}{address}", base.trim_end_matches('/')).into(),
            _ => address,
        };
        let positional = arguments.items.get(1).filter(|it| {
            action == Action::Request
                && self.option(&Table::of([(*it).clone()]), &["method", "headers", "body"]).is_none()
        });
        let bodies = BODY.iter().filter_map(|name| self.option(arguments, &[name])).chain(positional.cloned());
        let sent = self.origins(&Vec::from_iter(bodies));
        self.process.expose(&sent);
        if let Some(keys) = self.option(arguments, &["headers", "auth"]) {
            let keys = self.origins([&keys]);
            self.process.use_key(&keys);
        }
        // A request object or a socket, whose host was recorded when it was made.
        let is_prepared = *address == Gap::Downloaded.text();
        let answer = if is_prepared { address } else { self.process.connect(&address).into() };
        self.process.upload(&sent);
        self.has_connected |= action == Action::Connect;
        if action == Action::Connect { Value::Object(SOCKET, answer) } else { Value::Text(answer) }
    }

    pub(super) fn spawn(&mut self, action: Action, command: Value, arguments: &Table) -> Value {
        let mut words = vec![command.clone()];
        match action {
            Action::Pipe => {}
            _ if self.language == Language::Python && self.is_set(arguments, &["shell"]) => {
                words = self.flatten(&words).into_iter().take(1).collect();
            }
            _ => words.extend(arguments.items.iter().skip(1).filter(|it| !matches!(it, Value::Function(_))).cloned()),
        }
        if !arguments.items.is_empty() {
            words.extend(self.option(arguments, &["args"]));
        }
        let words = self.flatten(&words);
        let is_text = words.len() == 1 && !matches!(command, Value::Table(_));
        let uses_shell =
            self.is_set(arguments, &["shell"]) || (is_text && matches!(action, Action::Shell | Action::Pipe));

        let streams = self
            .option(arguments, &["stdin", "stdio", "in"])
            .map(|streams| self.flatten(&[streams]))
            .unwrap_or_default();
        let names_socket = self.has_connected && words.iter().any(|it| it.as_str().is_some_and(|it| it.contains("<&")));
        if self.on_socket || names_socket || streams.iter().any(|it| matches!(it, Value::Object(SOCKET, _))) {
            self.process.hazard(Hazard::SocketShell(SocketUse::GivenToProgram));
        }
        let input = self.option(arguments, &["input"]).or(streams.into_iter().find(is_content));
        let input = if action == Action::Pipe { input.or(arguments.items.get(1).cloned()) } else { input };
        let outer_input = input.map(|input| {
            let (outer, input) = (self.process.stdin(), self.string(&input));
            self.process.set_stdin(&input);
            outer
        });
        let outer_folder = self.option(arguments, &["cwd", "chdir"]).filter(Value::is_on).map(|folder| {
            let (outer, folder) = (self.process.cwd(), self.path(&folder));
            self.process.chdir(&folder);
            outer
        });
        let mut outer_variables = Vec::new();
        for (name, value) in self.option(arguments, &["env"]).map(|env| self.fields(&env)).unwrap_or_default() {
            let (outer, value) = (self.process.var(&name), self.string(&value));
            self.process.set_var(&name, Some(&value));
            outer_variables.push((name, outer));
        }

        let choices: Vec<Vec<Rc<str>>> = words.iter().map(|word| self.strings(word)).collect();
        let mut output = String::new();
        // Each alternative of each word is tried once, not every combination of them.
        for turn in 0..choices.iter().map(Vec::len).max().unwrap_or(0) {
            let argv: Vec<String> = choices.iter().map(|word| word[turn.min(word.len() - 1)].to_string()).collect();
            let more = if uses_shell { self.process.shell(&argv.join(" "), &[]) } else { self.process.exec(&argv) };
            self.append(&mut output, &more);
        }

        outer_variables.iter().for_each(|(name, value)| self.process.set_var(name, value.as_deref()));
        outer_folder.inspect(|folder| self.process.chdir(folder.as_str()));
        outer_input.inspect(|input| self.process.set_stdin(input));
        let output = Value::text(output);
        let inherits = self.option(arguments, &["stdio", "stdout"]).is_some_and(|it| it.as_str() == Some("inherit"));
        match self.option(arguments, &["stdout", "capture_output"]) {
            Some(file @ Value::Object(..)) => self.emit(&file, std::slice::from_ref(&output), ""),
            captures if inherits || (action == Action::Run && !captures.as_ref().is_some_and(Value::is_on)) => {
                self.print(std::slice::from_ref(&output), "");
            }
            _ => {}
        }
        // Empty output may only mean that it is not modelled.
        if output.as_str() == Some("") { Value::unknown() } else { output }
    }
}
