//! Commands that reach beyond the project's own processes and jobs.

use super::entry::{Mark, Role};
use super::{Command, act};
use crate::analysis::machine::process::Process;
use crate::model::effect::{Access, Effect, Invocation};
use crate::model::hazard::Hazard;
use crate::model::text::{self, Text};

/// Names under which many unrelated programs run, the agent and the user's editor among them.
const SHARED_NAMES: &[&str] = &[
    "bash",
    "bun",
    "code",
    "deno",
    "dotnet",
    "electron",
    "java",
    "node",
    "nodejs",
    "npm",
    "npx",
    "perl",
    "powershell",
    "pwsh",
    "python",
    "ruby",
    "sh",
    "ssh",
    "sshd",
    "tmux",
    "zsh",
];

/// Options that leave only a few of the processes of that name.
const NARROWING: [&str; 6] = ["--newest", "--parent", "--pgroup", "--pidfile", "--session", "--terminal"];

/// Whether a pattern for processes has one of the [`SHARED_NAMES`] or an agent's as a whole alternative, or fits any name.
fn is_shared(pattern: &str, process: &dyn Process) -> bool {
    pattern.split('|').any(|name| {
        let name = name.to_lowercase().replace(['[', ']', '(', ')', '^', '$', '\\'], "");
        let name = name
            .trim_end_matches(".exe")
            .trim_start_matches(".*")
            .trim_end_matches(|c: char| c.is_ascii_digit() || ".*".contains(c));
        SHARED_NAMES.contains(&name) || process.is_agent(name) || pattern.chars().all(|c| ".*".contains(c))
    })
}

fn earlier_commands(process: &dyn Process) -> impl DoubleEndedIterator<Item = &Invocation> {
    process.steps().iter().filter_map(|step| if let Effect::Run(run) = &step.effect { Some(&**run) } else { None })
}

/// The shared name by which the commands before `kill` have chosen its processes, as `pgrep node` does.
fn chosen_by(process: &dyn Process) -> Option<Text> {
    let mut earlier = earlier_commands(process).rev().skip(1).take(6);
    let mut filters = Vec::new();
    let lister = earlier.find(|run| {
        if run.program == "grep" && run.options.iter().all(|(name, _)| name != "-v") {
            filters.extend(run.words.first());
        }
        matches!(run.program.as_str(), "lsof" | "pgrep" | "pidof" | "ps")
    })?;
    if lister.program == "lsof"
        || lister.options.iter().any(|(name, _)| ["-P", "-n", "-g", "-s"].contains(&name.as_str()))
    {
        return None;
    }
    filters.extend(lister.words.first().filter(|_| lister.program != "ps"));
    filters.first().filter(|_| filters.iter().all(|word| is_shared(&word.text, process))).map(|word| word.text.clone())
}

pub fn kill(command: &Command<'_>, process: &mut dyn Process) {
    if process.is_remote() || command.has(Mark::Dry) || command.given_any(&NARROWING) || command.given("-0") {
        return;
    }
    let name = match command.program.as_str() {
        "kill" => chosen_by(process).filter(|_| command.operands().any(|target| !text::is_resolved(target))),
        "taskkill" => command.all("--im").find(|name| is_shared(name, process)).map(Text::with_gaps),
        _ if command.operands().next().is_none() => {
            command.value("-u").map(|user| Text::with_gaps(format!("all of {user}")))
        }
        _ => command.operands().find(|name| is_shared(name, process)).map(Text::with_gaps),
    };
    if let Some(name) = name {
        process.hazard(Hazard::KillsByName { name });
    }
}

/// Whether a line of a table starts with a time. What `crontab -l` has printed is a gap, and so has none.
fn is_job(line: &str) -> bool {
    line.trim_start_matches(text::is_gap).trim_start().starts_with(|c: char| c.is_ascii_digit() || "*@".contains(c))
}

/// A new table replaces the old one, unless the call has built it from that.
pub fn crontab(command: &Command<'_>, process: &mut dyn Process) {
    if command.given_any(&["-e", "-l", "-r"]) || command.has(Mark::Dry) {
        return act::run(command, process);
    }
    let table = match command.values(Role::Read).next() {
        None | Some("-") => process.stdin(),
        Some(file) => process.access(Access::Read, file, None),
    };
    let lists = |run: &Invocation| run.program == "crontab" && run.options.iter().any(|(name, _)| name == "-l");
    if text::is_known(&table) || !earlier_commands(process).any(lists) {
        process.hazard(Hazard::ReplacesCrontab);
    } else if table.split('\n').any(is_job) {
        process.hazard(Hazard::SchedulesJob);
    }
}
