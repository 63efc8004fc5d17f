//! Runs shell text on the [`Machine`], with values that may be only partly known.
//!
//! The run follows bash: expansion, variables, `cd`, functions, pipes and redirects. A command whose outcome is not known
//! takes both branches, and their [`State`]s are joined afterwards. Programs are not known here: the machine starts them.
//! Where zsh differs, the code asks for the [`Dialect`] or for an option, and what only zsh has is in [`zsh`].

mod arithmetic;
mod braces;
mod builtins;
mod command;
mod conditions;
mod control;
mod documents;
mod endless;
mod expand;
mod folders;
mod input;
mod options;
mod parameter;
mod print;
mod redirects;
mod state;
mod syntax;
mod terminal;
#[cfg(test)]
pub mod tests;
mod variables;
mod zsh;

use std::rc::Rc;

use super::machine::choice::Possible;
use super::machine::state::{self as process_state, Reach, Value, Variable};
use super::machine::streams::Stream;
use super::machine::{Machine, Runner};
use crate::model::call::ShellLanguage;
pub use builtins::ALSO_PROGRAMS;
use control::Jumps;
pub use documents::{count_commands, documents_of_programs, starts_a_job, without_written_documents};
use options::ShellOption;
use state::{Flow, Locals, State};
use syntax::Dialect;
pub use terminal::run_in_terminal;

/// Runs shell text in a shell of its own. `arguments` starts at `$0`.
pub fn run(machine: &mut Machine<'_>, source: &str, arguments: &[String]) {
    Shell::new(machine).run_as_process(arguments, |shell| shell.evaluate(source));
}

/// Runs one of the [`ALSO_PROGRAMS`] as a program.
pub fn run_as_program(machine: &mut Machine<'_>, argv: &[String]) {
    Shell::new(machine).builtin(argv);
}

/// One running shell.
struct Shell<'m, 'h> {
    machine: &'m mut Machine<'h>,
    dialect: Dialect,
    /// Its own part of the state within the command being run. The machine has the rest.
    locals: Locals,
    /// Each `>(list)` of the running command, to be run once that has written to it.
    readers: Vec<(Stream, Rc<syntax::List>)>,
    /// Those that `exec` has opened, which may be written to until the shell ends.
    lasting_readers: Vec<(Stream, Rc<syntax::List>)>,
    jumps: Jumps,
    /// For each running function or sourced file, what `local` has covered up.
    shadowed: Vec<Vec<(String, Option<Variable>)>>,
    traps: Vec<String>,
    last_argument: String,
    /// It runs a condition, where `set -e` has no force.
    in_condition: bool,
}

impl<'h> Runner<'h> for Shell<'_, 'h> {
    fn machine(&mut self) -> &mut Machine<'h> {
        self.machine
    }
}

impl<'m, 'h> Shell<'m, 'h> {
    fn new(machine: &'m mut Machine<'h>) -> Shell<'m, 'h> {
        let inheritance = &machine.within.for_shell;
        Shell {
            locals: Locals::inherit(inheritance),
            dialect: if inheritance.language == ShellLanguage::Zsh { Dialect::Zsh } else { Dialect::Bash },
            machine,
            readers: Vec::new(),
            lasting_readers: Vec::new(),
            jumps: Jumps::default(),
            shadowed: Vec::new(),
            traps: Vec::new(),
            last_argument: String::new(),
            in_condition: false,
        }
    }

    /// Runs `body` as all that a new shell does. `arguments` starts at `$0`.
    fn run_as_process(&mut self, arguments: &[String], body: impl FnOnce(&mut Self) -> Flow) {
        self.subshell(self.state(), |shell| {
            shell.machine.state.start_process();
            if let [name, rest @ ..] = arguments {
                shell.machine.state.set("0", Value::text(name), Reach::Own);
                shell.locals.arguments = Possible::sure(process_state::array(rest.iter().map(String::as_str)));
            }
            body(shell)
        });
    }

    fn state(&self) -> State {
        State { process: self.machine.state.clone(), locals: self.locals.clone() }
    }

    fn set_state(&mut self, state: State) {
        self.machine.state = state.process;
        self.locals = state.locals;
    }

    fn is_zsh(&self) -> bool {
        self.dialect == Dialect::Zsh
    }

    /// Whether it does something that bash always does, and zsh only under an option.
    fn is_like_bash(&self, option: ShellOption) -> bool {
        !self.is_zsh() || self.is_on(option)
    }

    /// Whether an option is surely on.
    fn is_on(&self, option: ShellOption) -> bool {
        self.locals.options.contains(option)
    }

    /// Runs `body` from `state` once for each combination of the choices that it meets, and joins the outcomes.
    fn each_way(&mut self, state: State, body: &mut dyn FnMut(&mut Self) -> Flow) -> Flow {
        let outer = self.state();
        let mut flow = Flow::default();
        self.each_choice(&mut |shell| {
            shell.set_state(state.clone());
            shell.machine.pick_folder();
            shell.machine.within.echoes_assignments = shell.is_on(ShellOption::Xtrace);
            flow = std::mem::take(&mut flow).or(body(shell));
        });
        self.set_state(outer);
        flow
    }
}
