//! Works out what a call would do, without running any of it.
//!
//! Each act of the call is played on a [`Machine`]. [`shell`], [`powershell`] and [`cmd`] read shell text,
//! [`program`] knows what programs do with their arguments, and [`inline`] reads the code that is handed to an interpreter.

pub mod cmd;
pub mod inline;
mod languages;
pub mod machine;
pub mod powershell;
pub mod program;
pub mod shell;

use crate::host::Host;
use crate::model::call::ShellLanguage;
use crate::model::call::{Act, Call, ToolHazard};
use crate::model::effect::Step;
use crate::model::hazard::Hazard;
use crate::model::path::{RealPath, WrittenPath};
use crate::model::terminal::{Destinations, Position};
use crate::model::text::Text;
use crate::secrets::classify::Classifier;
use machine::choice::Possible;
use machine::process::Process;
use machine::state::State;
use machine::{Machine, Runner};

/// All that the analysis may know besides the call.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub host: &'a Host,
    pub catalog: &'a program::Catalog,
    /// Whether the content of a file must stay out of every value, and so out of every message.
    pub is_sealed: &'a dyn Fn(&RealPath) -> bool,
    /// Tells the secret variables.
    pub classifier: &'a Classifier,
    /// Tells the names under which agents run.
    pub is_agent: fn(&str) -> bool,
}

/// Everything that `call` would do.
#[cfg(any(test, fuzzing))]
pub fn analyse(call: &Call, context: &Context<'_>) -> Vec<Step> {
    analyse_from(call, None, context).0
}

/// Everything that `call` would do. If it runs in a `terminal` that is open already, also where it would leave that.
pub fn analyse_from(call: &Call, terminal: Option<&Position>, context: &Context<'_>) -> (Vec<Step>, Destinations) {
    let languages = languages::AllLanguages(context.catalog);
    let mut machine = Machine::new(context.host, &languages, context.is_sealed, context.classifier, context.is_agent);
    let mut destinations = Destinations::default();
    for act in &call.acts {
        machine.each_choice(&mut |machine| {
            machine.state = State::in_folder(call.cwd.absolute(&context.host.project));
            match (act, terminal) {
                (Act::Shell(text), Some(from)) => destinations = play_in_terminal(text, call.shell, from, machine),
                _ => play(act, call.shell, context.catalog, machine),
            }
        });
    }
    (machine.finish(), destinations)
}

fn play_in_terminal(text: &str, language: ShellLanguage, from: &Position, machine: &mut Machine<'_>) -> Destinations {
    let folders = from.folders.iter().cloned().map(Possible::sure);
    machine.state.folder = folders.reduce(|all, one| all.or(&one)).unwrap_or_default();
    match language {
        ShellLanguage::Bash => shell::run_in_terminal(machine, text, "bash", from),
        ShellLanguage::PowerShell => powershell::run_in_terminal(machine, text, from),
        ShellLanguage::Zsh => {
            machine.set_shell_language(language);
            shell::run_in_terminal(machine, text, "zsh", from)
        }
    }
}

fn play(act: &Act, language: ShellLanguage, catalog: &program::Catalog, machine: &mut Machine<'_>) {
    let home = &machine.disk.host.home;
    let located = |path: &WrittenPath| path.expand_home(home).to_text();
    match act {
        Act::Shell(text) => match language {
            ShellLanguage::Bash => shell::run(machine, text, &["bash".to_owned()]),
            ShellLanguage::PowerShell => powershell::run(machine, text, &[]),
            ShellLanguage::Zsh => {
                machine.set_shell_language(language);
                shell::run(machine, text, &["zsh".to_owned()]);
            }
        },
        Act::Exec(argv) => machine.launch(argv.iter().map(Text::to_string).collect()),
        Act::File(access, path) => program::tool_access(machine, *access, &located(path)),
        Act::Search(search) => program::tool_search(machine, catalog, &located(&search.path), search),
        Act::Fetch(url) => drop(machine.connect(url)),
        Act::Query(statements) => program::query(machine, statements),
        Act::Hazard(ToolHazard::NotAnalysed, name) => machine.hazard(Hazard::NotAnalysed { language: name.clone() }),
        Act::Hazard(ToolHazard::DeletesResource, name) => {
            machine.hazard(Hazard::DeletesResource { request: name.clone() })
        }
        Act::Hazard(ToolHazard::LeavesSandbox, name) => machine.hazard(Hazard::LeavesSandbox { option: name.clone() }),
    }
}
