//! The command line.
//!
//! A command exits 0 or 2, unless it ends as a program that it has started ends. A client lets the call run on any other
//! status, so an error or a panic is a 2 as well.

mod allow;
mod approve;
mod card;
mod check;
mod context;
mod diff;
mod doctor;
mod edits;
mod forget;
mod generate;
mod help;
mod hook;
mod init;
mod keep_from_git;
mod log;
#[cfg(unix)]
mod masked;
mod masking;
mod output;
mod progress;
mod prove;
mod replay;
mod report;
mod restoring;
mod rewind;
mod rules;
mod run;
mod session;
mod sessions;
#[cfg(unix)]
mod shim;
mod show;
mod stop;
mod target;
mod test;
mod undo;
mod uninstall;
mod wired;

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::process::ExitCode;
use std::{env, panic};

use anyhow::Result;
use clap::{FromArgMatches, Parser, Subcommand};

use crate::model::text;
use context::{JobPolicy, current_folder, host};
use output::{Outcome, paint, say, tell};

/// A guard for coding agents: it judges what a tool call would really do against your policy.
#[derive(Parser)]
#[command(
    name = "drystone",
    version,
    after_help = "\
Examples:
  drystone init --hide restricted/ --build make
  drystone check 'grep -r token .'

`drystone COMMAND --help` has the options of each command, with examples."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Wire this repository's agent to the hook, and write a policy if there is none
    Init(init::Init),
    /// Show what a command would do and whether it is allowed, without running it
    Check(check::Check),
    /// Print a secret file with its names, and only its harmless values
    Show(show::Show),
    /// Run the policy's own tests, and warn of entries that do nothing
    Test(test::Test),
    /// Let one refused call through, where the agent cannot ask you
    Approve(approve::Approve),
    /// Always allow, in this project, what a call was stopped for
    Allow(allow::Allow),
    /// List the recent sessions of this project and its worktrees
    Sessions(sessions::Sessions),
    /// Show one session: what changed, what was discarded, and what is waiting for you
    Report(report::Report),
    /// List what calls have destroyed, or give back what one of them did
    Undo(undo::Undo),
    /// Take back what one session has changed, and keep your own work and other sessions'
    Rewind(rewind::Rewind),
    /// Refuse every call in this project at once, until `resume`
    #[command(after_help = "Examples:\n  drystone stop\n  drystone stop --all")]
    Stop(stop::Halt),
    /// Lift a halt. It needs a terminal
    #[command(after_help = "Examples:\n  drystone resume\n  drystone resume --all")]
    Resume(stop::Halt),
    /// Show what agents asked for, and what became of it
    Log(log::Log),
    /// Say whether each agent is wired, what has been proved, and how to mend what is wrong
    Doctor(doctor::Doctor),
    /// Ask the wired hook for decoys in dozens of ways, or with --live, try your real agent
    Prove(prove::Prove),
    /// Run any agent or command with the kernel holding it to the policy
    Run(run::Run),
    /// Show what an agent can reach, what enforces that, its keys, and what can be undone
    Card(card::Card),
    /// Show what a policy would have stopped, from the log or from transcripts
    Replay(replay::Replay),
    /// Judge the event on standard input (agents call this)
    Hook(hook::Hook),
    /// List the built-in rules, or show one in full
    Rules(rules::Rules),
    /// Remove the wiring that init added, and keep the policy
    Uninstall(uninstall::Uninstall),
    /// Print the completion script for a shell
    #[command(after_help = "Example:\n  drystone completions fish > ~/.config/fish/completions/drystone.fish")]
    Completions {
        /// The shell that will read it
        shell: clap_complete::Shell,
    },
    /// Print the manual page
    #[command(after_help = "Example:\n  drystone manual > drystone.1 && man ./drystone.1")]
    Manual,
    /// Print the policy's JSON Schema, for editors
    #[command(after_help = "\
To use it, start the policy with the line: #:schema ./.drystone.schema.json

Example:
  drystone schema > .drystone.schema.json")]
    Schema,
}

pub fn main() -> ExitCode {
    panic::set_hook(Box::new(|panic| output::print_error(&format!("internal error: {panic}"))));
    crate::host::platform::survive_size_limit();
    match panic::catch_unwind(|| crate::host::with_enough_stack(run)) {
        Ok(Ok(Outcome::Pass)) => return ExitCode::SUCCESS,
        Ok(Err(error)) if !output::is_closed_pipe(&error) => output::print_error(&format!("{error:#}")),
        _ => {}
    }
    ExitCode::from(2)
}

fn run() -> Result<Outcome> {
    let argv: Vec<OsString> = env::args_os().collect();
    #[cfg(unix)]
    if let Some(outcome) = run_as_shell(&argv) {
        return outcome;
    }
    if let Some(outcome) = run_without_parser(&argv) {
        return outcome;
    }
    match help::grammar().try_get_matches_from(argv).and_then(|matches| Cli::from_arg_matches(&matches)) {
        Ok(cli) => cli.command.run(),
        Err(usage) => {
            usage.print()?;
            Ok(if usage.use_stderr() { Outcome::Stop } else { Outcome::Pass })
        }
    }
}

/// An agent may start drystone in place of its shell: through a link with a shell's name, or as a shell prefix.
#[cfg(unix)]
fn run_as_shell(argv: &[OsString]) -> Option<Result<Outcome>> {
    use crate::agent::{prefix, start_up};
    use crate::model::names::RELAY_OPTION;
    use crate::model::path::{self, WrittenPath};

    let (program, arguments) = argv.split_first()?;
    let program = text::clean(program);
    let name = path::name(&program);
    if shim::SHELLS.contains(&name) {
        return Some(shim::run_as(name, arguments));
    }
    match arguments {
        [option, shell @ ..] if option == start_up::OPTION => return Some(masked::run_from_script(&argv[0], shell)),
        [option] if option == RELAY_OPTION => return Some(crate::mask::relay_process::serve().map(|()| Outcome::Pass)),
        _ => {}
    }
    let [option, script] = arguments else { return None };
    // The launcher is text, and spells odd bytes as drystone's records do.
    let project = text::to_bytes(option.to_str()?.strip_prefix(prefix::OPTION)?);
    Some(run::as_prefix(&WrittenPath::clean(&*project), script))
}

/// The usual forms of `hook` and `run` skip the parser, which takes longer to build than a call takes to judge.
fn run_without_parser(argv: &[OsString]) -> Option<Result<Outcome>> {
    match argv.get(1..).unwrap_or_default() {
        [] if !io::stdin().is_terminal() => Some(hook::Hook::default().run()),
        [command] if command == "hook" => Some(hook::Hook::default().run()),
        [command, option, name] if command == "hook" && option == "--agent" => {
            let agent = Some(text::clean(name).into_string());
            Some(hook::Hook { agent, ..Default::default() }.run())
        }
        [option, key] if option == crate::model::names::SETTLE_OPTION => {
            Some(host().map(|host| crate::engine::settle(&host, &text::clean(key))).map(|()| Outcome::Pass))
        }
        // The wall's judge has taken the notice as this process started.
        [option, _] if option == crate::model::names::NOTICE_OPTION => Some(Ok(Outcome::Pass)),
        [command, dashes, program @ ..] if command == "run" && dashes == "--" && !program.is_empty() => {
            Some(run::Run::without_options(program).run())
        }
        _ => None,
    }
}

impl Command {
    fn run(self) -> Result<Outcome> {
        match self {
            Command::Allow(allow) => allow.run(),
            Command::Approve(approve) => approve.run(),
            Command::Card(card) => card.run(),
            Command::Check(check) => check.run(),
            Command::Completions { shell } => generate::completions(shell),
            Command::Doctor(doctor) => doctor.run(),
            Command::Hook(hook) => hook.run(),
            Command::Init(init) => init.run(),
            Command::Log(log) => log.run(),
            Command::Manual => generate::manual(),
            Command::Prove(prove) => prove.run(),
            Command::Replay(replay) => replay.run(),
            Command::Report(report) => report.run(),
            Command::Resume(halt) => halt.resume(),
            Command::Rewind(rewind) => rewind.run(),
            Command::Rules(rules) => rules.run(),
            Command::Run(run) => run.run(),
            Command::Schema => generate::schema(),
            Command::Sessions(sessions) => sessions.run(),
            Command::Show(show) => show.run(),
            Command::Stop(halt) => halt.stop(),
            Command::Test(test) => test.run(),
            Command::Undo(undo) => undo.run(),
            Command::Uninstall(uninstall) => uninstall.run(),
        }
    }
}
