//! The shells and the catalog of programs, as the machine is handed them.

use super::machine::languages::{Languages, Program};
use super::machine::process::Process;
use super::machine::{Machine, Runner};
use super::program::{self, Catalog, Command};
use super::{powershell, shell};
use crate::model::effect::Invocation;

/// Unknown options of one command that are read both ways. Any further one is taken to have no value.
const MOST_UNKNOWN_OPTIONS: usize = 4;

pub struct AllLanguages<'c>(pub &'c Catalog);

impl Languages for AllLanguages<'_> {
    fn knows(&self, program: &str) -> bool {
        program::is_known(self.0, program)
    }

    fn describe(&self, argv: &[String]) -> Invocation {
        program::parse(self.0, argv)
    }

    /// An option that the catalog lacks may take the next word or not, and both are judged.
    fn read<'a>(&self, machine: &mut Machine<'_>, name: &str, argv: &'a [String]) -> Box<dyn Program + 'a> {
        let mut command = Command::new(self.0, name, argv);
        let mut values = Vec::new();
        let mut decided = 0;
        for _ in 0..MOST_UNKNOWN_OPTIONS {
            let Some(word) = command.doubtful_words().find(|word| *word > decided) else { break };
            decided = word;
            if machine.choose(2) == Some(1) {
                values.push(word);
                command = Command::with_values(self.0, name, argv, &values);
            }
        }
        Box::new(command)
    }

    fn imitate(&self, machine: &mut Machine<'_>, argv: &[String]) {
        Command::new(self.0, &argv[0], argv).run(machine);
    }

    fn run_shell(&self, machine: &mut Machine<'_>, text: &str, arguments: &[String]) {
        shell::run(machine, text, arguments);
    }

    fn run_powershell(&self, machine: &mut Machine<'_>, text: &str, arguments: &[String]) {
        powershell::run(machine, text, arguments);
    }
}

impl Program for Command<'_> {
    fn invocation(&self, machine: &mut Machine<'_>) -> Invocation {
        Invocation {
            uses_test_database: program::uses_test_database(self, machine),
            stages: program::stages(self, machine),
            ..Command::invocation(self)
        }
    }

    fn run(&self, machine: &mut Machine<'_>) {
        for goal in program::later_goals(self) {
            if !machine.spend(goal.argv.len()) {
                break;
            }
            machine.nested(|machine| machine.announce(goal));
        }
        if shell::ALSO_PROGRAMS.contains(&self.program.as_str()) {
            shell::run_as_program(machine, &[&[self.program.clone()][..], &self.argv[1..]].concat());
        } else {
            Command::run(self, machine);
        }
    }
}
