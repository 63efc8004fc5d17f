//! GNU make.

mod expand;
mod functions;
mod goals;
mod read;
mod rules;
mod syntax;
mod variables;

use std::collections::BTreeSet;

use super::files;
use super::plan::{self, Plan};
use crate::analysis::machine::process::Process;
use crate::analysis::program::Command;
use crate::model::text;
use expand::Expansion;
use rules::Rules;
use syntax::Assignment;
use variables::{Origin, Variables};

const NAMES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];

/// One run of make.
struct Make<'a> {
    process: &'a mut dyn Process,
    plan: &'a mut Plan,
    request: &'a Request<'a>,
    variables: Variables,
    rules: Rules,
    expansion: Expansion,
    /// Open conditionals whose outcome is not known. Both of their branches are read.
    doubts: usize,
    /// Open includes and calls of `eval`.
    depth: usize,
    /// Files that `-include` has not found. A rule may yet make one.
    missing: BTreeSet<String>,
}

/// What the command line asks for.
struct Request<'a> {
    command: &'a Command<'a>,
    folder: String,
    goals: Vec<&'a str>,
    /// `NAME=value`, also from the command line of a make that runs this one.
    assignments: Vec<String>,
    /// Only the lines that start with `+` or name `$(MAKE)` are run.
    is_dry: bool,
}

pub fn follow(command: &Command<'_>, process: &mut dyn Process) {
    if command.given_any(&["--help", "--version"]) {
        return;
    }
    let folder = command.all("-C").fold(process.cwd().as_str().to_owned(), |from, to| files::resolve(&from, to));
    let mut makefiles = Vec::from_iter(command.all("-f").map(str::to_owned));
    if makefiles.is_empty() {
        let found = NAMES.into_iter().find(|name| files::is_file(process, &files::resolve(&folder, name)));
        makefiles.extend(found.map(str::to_owned));
    }
    let Some(first) = makefiles.first() else { return };
    plan::follow(process, &files::resolve(&folder, first), &|process, plan| {
        process.chdir(&folder);
        let request = Request::new(command, process);
        let mut make = Make::new(process, plan, &request);
        command.all("--eval").for_each(|text| make.read(text));
        makefiles.iter().for_each(|file| make.read_makefile(file));
        make.plan_goals();
    });
}

impl<'a> Request<'a> {
    fn new(command: &'a Command<'a>, process: &mut dyn Process) -> Request<'a> {
        let inherited = shell_words::split(&process.var("MAKEFLAGS").unwrap_or_default()).unwrap_or_default();
        let inherits_dry = inherited.first().is_some_and(|flags| {
            !flags.starts_with("--") && !flags.contains(['=', '/']) && flags.contains(['n', 'q', 't'])
        });
        let (assignments, mut goals): (Vec<&str>, Vec<&str>) = command.operands().partition(|word| word.contains('='));
        if command.given_any(&["-j", "-l"]) {
            goals.retain(|word| !word.chars().all(|c| c.is_ascii_digit() || text::is_gap(c)));
        }
        let inherited = inherited.into_iter().filter(|word| word.contains('=') && !word.starts_with('-'));
        Request {
            command,
            folder: process.cwd().as_str().to_owned(),
            goals,
            assignments: inherited.chain(assignments.into_iter().map(str::to_owned)).collect(),
            is_dry: inherits_dry || command.given_any(&["-n", "-q", "-t"]),
        }
    }

    /// The value of `MAKEFLAGS`, by which a make that this one runs gets the same variables and stays dry.
    fn flags(&self) -> String {
        let options = if self.is_dry { "-n" } else { "--" };
        shell_words::join([options].into_iter().chain(self.assignments.iter().map(String::as_str)))
    }
}

impl<'a> Make<'a> {
    fn new(process: &'a mut dyn Process, plan: &'a mut Plan, request: &'a Request<'a>) -> Make<'a> {
        let mut make = Make {
            process,
            plan,
            request,
            variables: Variables::default(),
            rules: Rules::default(),
            expansion: Expansion::default(),
            doubts: 0,
            depth: 0,
            missing: BTreeSet::new(),
        };
        make.variables.set_own("CURDIR", &request.folder);
        make.variables.set_own("MAKECMDGOALS", &request.goals.join(" "));
        make.variables.set_own("MAKEFILE_LIST", "");
        for assignment in request.assignments.iter().filter_map(|text| Assignment::parse(text)) {
            let definition = make.definition(&assignment, Origin::CommandLine);
            make.define(&definition);
        }
        make
    }
}
