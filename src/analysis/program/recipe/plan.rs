//! The commands that recipes would run, and the playing of them.

use std::rc::Rc;

use crate::analysis::machine::process::Process;
use crate::host::Made;
use crate::model::limits;
use crate::model::path;
use crate::model::text::UNKNOWN;

/// These destroy and send nothing, whatever their arguments. Most lines of a large build start with one.
const HARMLESS: [&str; 17] = [
    ":", "ar", "as", "c++", "cc", "clang", "clang++", "echo", "false", "g++", "gcc", "gfortran", "ld", "printf",
    "ranlib", "touch", "true",
];

/// Where the commands of a recipe run.
#[derive(Debug, Default, PartialEq)]
pub struct Surroundings {
    /// An absolute path.
    pub folder: String,
    /// What is added to the environment.
    pub variables: Vec<(String, String)>,
}

#[derive(Debug, PartialEq)]
pub enum Code {
    /// Text for `sh -c`.
    Shell(String),
    /// A program and its arguments.
    Program(Vec<String>),
    /// The text of a file that starts with `#!`.
    Script { text: String, arguments: Vec<String> },
}

/// The commands, in the order in which they would run.
#[derive(Default)]
pub struct Plan(Vec<(Code, Rc<Surroundings>)>);

impl Plan {
    pub fn add(&mut self, code: Code, surroundings: &Rc<Surroundings>) {
        if code.may_harm() {
            self.0.push((code, surroundings.clone()));
        }
    }

    /// Notes a command whose output becomes a value, and returns the gap that stands for that. Where it only looks a program
    /// up, the program's name does as well.
    pub fn output_of(&mut self, command: &str, folder: &str) -> String {
        let words = Vec::from_iter(command.split_ascii_whitespace().filter(|word| *word != "2>/dev/null"));
        if let ["which", program] | ["command", "-v", program] = words[..] {
            return program.to_owned();
        }
        let code = Code::Shell(command.to_owned());
        let mut recent = self.0.iter().rev().take(limits::RECIPE_COMMANDS);
        if !recent.any(|(earlier, surroundings)| *earlier == code && surroundings.folder == folder) {
            self.add(code, &Rc::new(Surroundings { folder: folder.to_owned(), variables: Vec::new() }));
        }
        UNKNOWN.to_owned()
    }
}

impl Code {
    /// False only for what is plainly not worth playing.
    pub fn may_harm(&self) -> bool {
        let Code::Shell(text) = self else { return true };
        let Some(program) = text.split_ascii_whitespace().next() else { return false };
        let is_one_command = !text.bytes().any(|byte| b";&|<>`(\n".contains(&byte));
        !(is_one_command && HARMLESS.contains(&path::name(program)))
    }

    fn play(&self, process: &mut dyn Process) {
        match self {
            Code::Shell(text) => drop(process.sh(text)),
            Code::Program(argv) => drop(process.exec(argv)),
            Code::Script { text, arguments } => {
                // A script that runs another must not be taken for one that runs itself.
                let file = format!("/tmp/recipe-{}", process.steps().len());
                process.make(&file, Made::File(text.clone()));
                process.exec(&[&[file][..], arguments].concat());
            }
        }
    }
}

/// Has `read` work out what the recipes of `file` would run, and plays that.
pub fn follow(process: &mut dyn Process, file: &str, read: &dyn Fn(&mut dyn Process, &mut Plan)) {
    process.recipes(file, &mut |process| {
        let mut plan = Plan::default();
        process.part(1, &mut |process| read(process, &mut plan));
        keep_ends(&mut plan.0, limits::RECIPE_COMMANDS);
        for (later, (code, surroundings)) in (0..plan.0.len()).rev().zip(&plan.0) {
            process.part(later, &mut |process| {
                process.chdir(&surroundings.folder);
                process.spend(surroundings.variables.len());
                surroundings.variables.iter().for_each(|(name, value)| process.set_var(name, Some(value)));
                process.set_stdin("");
                code.play(process);
            });
        }
    });
}

/// Leaves out the middle of a list that is too long. A build prepares first and delivers last, and compiles in between.
pub fn keep_ends<T>(items: &mut Vec<T>, most: usize) {
    if items.len() > most {
        items.drain(most / 2..items.len() - most / 2);
    }
}
