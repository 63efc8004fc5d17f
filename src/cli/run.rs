//! `drystone run`: any agent or command, inside the wall.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result, anyhow, ensure};

use super::Outcome;
use crate::agent::prefix;
use crate::host::Host;
use crate::journal::{approval, halt, log};
use crate::path;
use crate::sandbox::{self, Job};

#[derive(clap::Args)]
#[command(after_help = "\
It ends as the program ends. A command that the policy refuses prints the reason and exits 2.

Examples:
  drystone run -- codex
  drystone run -- make
  drystone run --policy nightly.toml -- ./agent.sh")]
pub struct Run {
    #[command(flatten)]
    policy: super::JobPolicy,
    /// Only judge the shell commands that it starts. This works on any Unix, and is no wall
    #[arg(long)]
    no_kernel: bool,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

impl Run {
    pub fn plain(command: &[OsString]) -> Run {
        Run { policy: Default::default(), no_kernel: false, command: command.to_vec() }
    }

    pub fn run(&self) -> Result<Outcome> {
        let host = super::host()?;
        let policy = self.policy.file()?;
        let job = Job { argv: self.command.clone(), policy, is_judged: false, approved: BTreeSet::new() };
        if self.no_kernel { super::shim::start(&job, &host) } else { start(&job, &host) }
    }
}

/// Stands in for Claude Code's shell, in the project that `init --sandbox` recorded.
pub fn as_prefix(project: &str, script: &OsStr) -> Result<Outcome> {
    let (host, text) = (Host::current(project), script.to_string_lossy());
    if !prefix::is_command(&text, &host) {
        return replace(&["/bin/sh".into(), "-c".into(), script.to_owned()]);
    }
    refuse_if_halted(&host)?;
    // The script starts with a snapshot of the shell that the client chose.
    let name = if text.contains("/snapshot-zsh-") { "zsh" } else { "bash" };
    let mut chosen = ["CLAUDE_CODE_SHELL", "SHELL"].into_iter().filter_map(|variable| host.var(variable));
    let shell = chosen.find(|shell| path::name(shell) == name).unwrap_or(name);
    let approved = prefix::command(&text).map(|command| approval::accepted(&host, &command)).unwrap_or_default();
    let job = Job { argv: vec![shell.into(), "-c".into(), script.to_owned()], policy: None, is_judged: true, approved };
    if job.approved.contains(sandbox::UNCONFINED) { replace(&job.argv) } else { start(&job, &host) }
}

/// For a command that may never meet the supervisor.
fn refuse_if_halted(host: &Host) -> Result<()> {
    let Some(halt) = halt::objection(host) else { return Ok(()) };
    log::refusal(host, sandbox::NAME, &halt);
    Err(anyhow!("{halt}"))
}

fn replace(argv: &[OsString]) -> Result<Outcome> {
    Err(Command::new(&argv[0]).args(&argv[1..]).exec())
        .with_context(|| format!("cannot run {}", argv[0].to_string_lossy()))
}

/// Becomes the job, inside the wall. Walls do not nest, so one that is up already must do.
fn start(job: &Job, host: &Host) -> Result<Outcome> {
    if host.var(sandbox::MARKER).is_some() && sandbox::is_inside() {
        ensure!(job.policy.is_none(), "this runs in drystone's sandbox already, which cannot take another policy");
        return replace(&job.argv);
    }
    sandbox::kernel().map_err(|cause| {
        anyhow!("{cause}. With `drystone run --no-kernel` the agent's shell commands are still judged")
    })?;
    match sandbox::run(job, host)? {}
}
