//! `drystone run`: any agent or command, inside the wall.

use crate::model::call::CallId;
use std::ffi::{OsStr, OsString};
use std::process::Command;

use anyhow::{Context, Result, anyhow, ensure};

use super::Outcome;
use crate::agent::prefix;
use crate::agent::start_up::inline;
use crate::engine::Pass;
use crate::host::Host;
use crate::model::path::{self, WrittenPath};
use crate::model::text;
use crate::sandbox::{self, Job};
use crate::state::{approval, halt, log};

/// What to do where `run` cannot work.
pub const ON_WINDOWS: &str = "The hook guards an agent without it. For a wall, run the agent and drystone in WSL 2";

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
    pub fn without_options(command: &[OsString]) -> Run {
        Run { policy: Default::default(), no_kernel: false, command: command.to_vec() }
    }

    pub fn run(&self) -> Result<Outcome> {
        ensure!(!cfg!(windows), "there is no wall on Windows, so nothing was started. {ON_WINDOWS}");
        let host = super::host()?;
        let job = Job::unjudged(self.command.clone(), self.policy.file()?);
        if let Some(agent) = job.agent().filter(|agent| agent.wiring.commands(&host).is_empty()) {
            super::tell(&format!(
                "note: {} has no hook here, so what its own file tools read is not masked. For that, run: drystone init \
                 --agent {}",
                agent.title, agent.name
            ));
        }
        #[cfg(unix)]
        if self.no_kernel {
            return super::shim::start(&job, &host);
        }
        start(&job, &host)
    }
}

/// The advice for someone whose commands run outside the sandbox.
pub fn how_to_start_sandbox() -> String {
    format!("run `drystone init --sandbox` for {}, or start an agent with `drystone run --`", prefix::AGENT.title)
}

/// Stands in for the client's shell, in the project that `init --sandbox` recorded.
pub fn as_prefix(project: &WrittenPath, script: &OsStr) -> Result<Outcome> {
    let host = Host::current(project);
    #[cfg(unix)]
    let host = prefix::AGENT.protocol.without_steering_by_project(host);
    let script_text = text::clean(script);
    if !prefix::is_command(&script_text, &host) {
        return become_program(&["/bin/sh".into(), "-c".into(), script.to_owned()]);
    }
    let shell = shell_for(&script_text, &host);
    if host.is_in_sandbox() {
        // The client itself runs under `drystone run`, whose wall judges the command.
        return become_program(&[shell, "-c".into(), script.to_owned()]);
    }
    refuse_if_halted(&host)?;
    let command = prefix::command(&script_text).unwrap_or_default();
    let Pass { id, grants } = approval::accepted(&host, &command).unwrap_or_default();
    if grants.lifts_sandbox() {
        return become_program(&[shell, "-c".into(), script.to_owned()]);
    }
    let argv = vec![shell, "-c".into(), text::to_os(&inline::without_script(&script_text)).into_owned()];
    start(&Job { argv, policy: None, judged: Some(command), approved: grants, id }, &host)
}

/// The shell that the client would have run.
fn shell_for(script: &str, host: &Host) -> OsString {
    let name = prefix::shell_of(script);
    for variable in [prefix::SHELL_VARIABLE, "SHELL"] {
        if let Some(shell) = host.var(variable)
            && path::name(shell) == name
        {
            return shell.to_os();
        }
    }
    name.into()
}

/// For a command that may never meet the supervisor.
fn refuse_if_halted(host: &Host) -> Result<()> {
    let Some(halt) = halt::objection(host) else { return Ok(()) };
    log::refusal(host, sandbox::NAME, &CallId::default(), &halt);
    Err(anyhow!("{halt}"))
}

/// Returns only if the program cannot be started.
fn become_program(argv: &[OsString]) -> Result<Outcome> {
    let mut command = Command::new(&argv[0]);
    command.args(&argv[1..]);
    #[cfg(unix)]
    let error = std::os::unix::process::CommandExt::exec(&mut command);
    #[cfg(windows)]
    let error = std::io::Error::from(std::io::ErrorKind::Unsupported);
    Err(error).with_context(|| format!("cannot run {}", text::clean(&argv[0])))
}

/// Becomes the job, inside the wall. Walls do not nest, so one that is up already must do.
fn start(job: &Job, host: &Host) -> Result<Outcome> {
    if host.is_in_sandbox() {
        ensure!(job.policy.is_none(), "this runs in drystone's sandbox already, which cannot take another policy");
        return become_program(&job.argv);
    }

    match sandbox::run(job, host)? {}
}
