//! The command line.
//!
//! Every command exits 0 or 2. A client lets the call run on any other status, so an error or a panic is a 2 as well.

mod approve;
mod card;
mod check;
mod doctor;
mod files;
mod generate;
mod hook;
mod init;
mod log;
mod prove;
mod replay;
mod rules;
mod run;
mod shim;
mod stop;
mod test;
mod undo;

use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;
use std::{env, panic};

use anyhow::{Context, Result};
use clap::{Parser, Subcommand};

use crate::agent::prefix;
use crate::host::Host;
use crate::policy::{Policy, Verdict};
use crate::{path, text};

/// A guard for coding agents: it judges what a tool call would really do against your policy.
#[derive(Parser)]
#[command(
    name = "drystone",
    version,
    after_help = "\
Examples:
  drystone init --hide restricted/ --build make
  drystone check 'grep -r token .'"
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
    /// Run the policy's own tests, and warn of entries that do nothing
    Test(test::Test),
    /// Let one refused call through, where the agent cannot ask you
    Approve(approve::Approve),
    /// List the snapshots of what calls have destroyed, or restore one
    Undo(undo::Undo),
    /// Refuse every call in this project at once, until `resume`
    #[command(after_help = "Examples:\n  drystone stop\n  drystone stop --all")]
    Stop(stop::Halt),
    /// Lift a halt. It needs a terminal
    #[command(after_help = "Examples:\n  drystone resume\n  drystone resume --all")]
    Resume(stop::Halt),
    /// Show what agents asked for, and what became of it
    Log(log::Log),
    /// Say whether each agent is guarded, and how to mend what is wrong
    Doctor(doctor::Doctor),
    /// Ask the wired hook for decoys in dozens of ways, and show that it refuses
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
    Uninstall(init::Uninstall),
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

const CANNOT_PRINT: &str = "cannot write the output";

/// How a command that did its job ends.
#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    Pass,
    Stop,
}

pub fn main() -> ExitCode {
    panic::set_hook(Box::new(|panic| complain(&format!("internal error: {panic}"))));
    match panic::catch_unwind(run) {
        Ok(Ok(Outcome::Pass)) => return ExitCode::SUCCESS,
        Ok(Err(error)) if !is_unread(&error) => complain(&format!("{error:#}")),
        _ => {}
    }
    ExitCode::from(2)
}

/// Whether whoever read the output has stopped, as after `| head`, which needs no message.
fn is_unread(error: &anyhow::Error) -> bool {
    error.downcast_ref() == Some(&CANNOT_PRINT)
        && error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

fn run() -> Result<Outcome> {
    let args: Vec<OsString> = env::args_os().collect();
    let name = args.first().and_then(|first| first.to_str()).map_or("", path::name);
    if shim::SHELLS.contains(&name) {
        return shim::stand_in(name, &args[1..]);
    } else if let [_, option, script] = &args[..]
        && let Some(project) = option.to_str().and_then(|option| option.strip_prefix(prefix::OPTION))
    {
        return run::as_prefix(project, script);
    }
    // The usual forms of `hook` and `run` skip the parser, which takes longer to build than a call takes to judge.
    match args.get(1..).unwrap_or_default() {
        [] if !io::stdin().is_terminal() => return hook::Hook::default().run(),
        [command, dashes, program @ ..] if command == "run" && dashes == "--" && !program.is_empty() => {
            return run::Run::plain(program).run();
        }
        [command] if command == "hook" => return hook::Hook::default().run(),
        [command, option, name] if command == "hook" && option == "--agent" => {
            return hook::Hook { agent: Some(name.to_string_lossy().into_owned()), ..Default::default() }.run();
        }
        _ => {}
    }
    match Cli::try_parse_from(args).map(|cli| cli.command) {
        Ok(Command::Approve(approve)) => approve.run(),
        Ok(Command::Card(card)) => card.run(),
        Ok(Command::Check(check)) => check.run(),
        Ok(Command::Completions { shell }) => generate::completions(shell),
        Ok(Command::Manual) => generate::manual(),
        Ok(Command::Schema) => generate::schema(),
        Ok(Command::Doctor(doctor)) => doctor.run(),
        Ok(Command::Hook(hook)) => hook.run(),
        Ok(Command::Init(init)) => init.run(),
        Ok(Command::Log(log)) => log.run(),
        Ok(Command::Resume(halt)) => halt.resume(),
        Ok(Command::Stop(halt)) => halt.stop(),
        Ok(Command::Prove(prove)) => prove.run(),
        Ok(Command::Replay(replay)) => replay.run(),
        Ok(Command::Rules(rules)) => rules.run(),
        Ok(Command::Test(test)) => test.run(),
        Ok(Command::Run(run)) => run.run(),
        Ok(Command::Undo(undo)) => undo.run(),
        Ok(Command::Uninstall(uninstall)) => uninstall.run(),
        Err(usage) => {
            usage.print()?;
            Ok(if usage.use_stderr() { Outcome::Stop } else { Outcome::Pass })
        }
    }
}

/// Prints a line. Unlike `println!`, it does not panic on a closed pipe.
fn say(line: &str) -> Result<()> {
    let mut out = io::stdout().lock();
    writeln!(out, "{line}").and_then(|()| out.flush()).context(CANNOT_PRINT)
}

/// `words` in the colour of a verdict, if the output is a terminal that wants colour.
fn paint(host: &Host, verdict: Verdict, words: &str) -> String {
    let colour = match verdict {
        Verdict::Allow => 32,
        Verdict::Ask => 33,
        Verdict::Deny => 31,
    };
    let is_wanted = host.var("NO_COLOR").is_none_or(str::is_empty) && host.var("TERM") != Some("dumb");
    if is_wanted && io::stdout().is_terminal() { format!("\x1b[1;{colour}m{words}\x1b[0m") } else { words.to_owned() }
}

/// Prints an error, which may quote text from anywhere.
fn complain(message: &str) {
    let lines: Vec<String> = message.lines().take(20).map(|line| text::show(line, 1000)).collect();
    tell(&format!("drystone: {}", lines.join("\n")));
}

/// Writes to standard error. If that is closed, the exit status still says enough.
fn tell(message: &str) {
    let _ = io::stderr().write_all(format!("{}\n", message.trim_end()).as_bytes());
}

fn current_folder() -> Result<String> {
    let folder = env::current_dir().context("cannot find the current folder")?;
    Ok(text::clean(&folder.to_string_lossy()).into_owned())
}

/// The machine, and the project around the current folder.
fn host() -> Result<Host> {
    Ok(Host::current(&current_folder()?))
}

#[derive(clap::Args, Default)]
struct JobPolicy {
    /// One more policy file, for this job [default: $DRYSTONE_POLICY]
    #[arg(long, value_name = "FILE")]
    policy: Option<String>,
}

impl JobPolicy {
    /// The absolute path of the file that `--policy` names.
    fn file(&self) -> Result<Option<String>> {
        let absolute = self.policy.as_ref().map(std::path::absolute).transpose();
        Ok(absolute.context("cannot find the --policy file")?.map(|file| file.to_string_lossy().into_owned()))
    }

    fn load<'h>(&self, host: &'h Host) -> Result<Policy<'h>> {
        Policy::load(host, self.file()?.as_deref())
    }
}
