//! One simple command: its words, assignments and redirects, and what its name stands for.

use super::builtins::{self, DECLARATIONS};
use super::state::{Alias, Flow, Function};
use super::syntax::{Assignment, Direction, Redirect, Word, bare};
use super::{Shell, ShellOption};
use crate::analysis::machine::Machine;
use crate::analysis::machine::choice::{Alternative, Possible, Table};
use crate::analysis::machine::languages::Inheritance;
use crate::analysis::machine::process::Process;
use crate::analysis::machine::state::{Reach, Variable};
use crate::model::answer::Answer;
use crate::model::effect::Invocation;
use crate::model::text::Text;

/// What the name of a command may stand for.
#[derive(Clone, Copy, PartialEq)]
pub enum Lookup {
    Anything,
    /// As after `command`.
    BuiltinOrProgram,
}

/// One of the things that a table may have under a name.
fn pick_entry<V: Alternative>(machine: &mut Machine<'_>, table: &mut Table<Possible<V>>, name: &str) -> V {
    match table.get(name).map(Possible::values) {
        None => V::default(),
        Some([only]) => only.clone(),
        Some(_) => table.get_mut(name).map(|possible| machine.pick(possible)).unwrap_or_default(),
    }
}

impl Shell<'_, '_> {
    pub(super) fn simple(&mut self, assignments: &[Assignment], words: &[Word], redirects: &[Redirect]) -> Flow {
        self.machine.spend(20);
        let first_free = self.machine.free_descriptor();
        let first = words.first().and_then(|word| bare(word));
        let declares = first.is_some_and(|name| DECLARATIONS.contains(&name));
        let options = self.locals.options;
        if first == Some("noglob") && self.is_zsh() {
            self.locals.options.insert(ShellOption::Noglob);
        }
        let (mut argv, mut declared) = (Vec::<String>::new(), Vec::new());
        for word in words {
            let Some(assignment) = declares.then(|| Assignment::from_word(word)).flatten() else {
                argv.extend(self.fields(word));
                continue;
            };
            if self.is_zsh() && argv.iter().any(|word| word.starts_with('-') && word.contains('A')) {
                self.locals.associative.insert(assignment.name.as_str().into());
            }
            declared.push((assignment.name.clone(), self.assigned_value(&assignment)));
        }
        self.locals.options = options;
        if argv.is_empty() {
            return self.without_command(assignments, redirects);
        } else if argv == ["exec"] {
            redirects.iter().for_each(|redirect| drop(self.redirect(redirect)));
            self.lasting_readers.append(&mut self.readers);
            return self.redirected(&[], |shell| shell.ends(Answer::CannotSay));
        }
        if self.is_on(ShellOption::Xtrace) {
            argv.iter().for_each(|argument| self.machine.expose(argument));
        }
        let last_argument = argv[argv.len() - 1].clone();
        let mut shadowed: Vec<(&str, Option<Variable>)> = Vec::new();
        let mut flow = self.redirected(redirects, |shell| {
            for assignment in assignments {
                let value = shell.assigned_value(assignment);
                shadowed.push((&assignment.name, shell.machine.state.variable(&assignment.name).cloned()));
                shell.machine.state.set(&assignment.name, value, Reach::Exported);
                shell.machine.export(&assignment.name);
            }
            if declares { shell.declare(&argv, declared) } else { shell.dispatch(argv, Lookup::Anything) }
        });
        for (name, slot) in shadowed.into_iter().rev() {
            flow.states().for_each(|state| state.process.restore(name, slot.clone()));
        }
        self.machine.descriptors.split_off(&first_free);
        self.last_argument = last_argument;
        flow
    }

    fn without_command(&mut self, assignments: &[Assignment], redirects: &[Redirect]) -> Flow {
        for assignment in assignments {
            let value = self.assigned_value(assignment);
            self.assign(&assignment.name, value);
        }
        self.redirected(redirects, |shell| {
            // `$(< file)` is the file's content.
            let is_input = |redirect: &Redirect| redirect.direction == Direction::In;
            // zsh runs `cat` for any redirect that stands alone.
            if redirects.iter().any(is_input) || (shell.is_zsh() && assignments.is_empty() && !redirects.is_empty()) {
                let input = shell.machine.stdin();
                shell.machine.print(&input);
            }
            shell.ends(Answer::CannotSay)
        })
    }

    /// Runs an alias, a function, a builtin or a program, whichever the name finds first.
    pub(super) fn dispatch(&mut self, argv: Vec<String>, lookup: Lookup) -> Flow {
        let Some(name) = argv.first() else { return self.ends(Answer::CannotSay) };
        if lookup == Lookup::Anything {
            // Whether aliases are on depends on the shell, so both ways count.
            if let Some(Alias(expansion)) = pick_entry(self.machine, &mut self.locals.aliases, name) {
                self.subshell(self.state(), |shell| {
                    shell.locals.aliases.remove(name.as_str());
                    shell.evaluate(&format!("{expansion} {}", shell_words::join(&argv[1..])))
                });
            }
            if let Some(Function { body, .. }) = pick_entry(self.machine, &mut self.locals.functions, name) {
                self.machine.announce(Invocation {
                    program: Text::with_gaps(name),
                    argv: argv.iter().map(Text::with_gaps).collect(),
                    builtin: true,
                    ..Invocation::default()
                });
                return self.call_function(&body, &argv);
            }
        }
        if self.is_zsh()
            && let Some(flow) = self.zsh_builtin(&argv)
        {
            return flow;
        }
        if builtins::exists(name) {
            self.machine.announce(Invocation { builtin: true, ..self.machine.languages.describe(&argv) });
            return self.builtin(&argv);
        }
        self.machine.within.for_shell =
            Inheritance { functions: Some(std::rc::Rc::new(self.locals.functions.clone())), ..Inheritance::default() };
        self.machine.launch(argv);
        self.ends(Answer::CannotSay)
    }
}
