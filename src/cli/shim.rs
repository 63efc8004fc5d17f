//! `drystone run --no-kernel`: the agent finds drystone where it looks for a shell, and so each command is judged.

use std::ffi::OsString;
use std::os::unix::fs::symlink;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::{fs, process};

use anyhow::{Context, Result};

use super::{Outcome, tell};
use crate::call::{Act, Call};
use crate::engine::{Gate, Ruling};
use crate::host::Host;
use crate::journal;
use crate::policy::Policy;
use crate::sandbox::Job;
use crate::{agent, engine, path, text};

pub const SHELLS: [&str; 3] = ["bash", "sh", "zsh"];
/// The project's root, as found where `run` was started.
const PROJECT: &str = "DRYSTONE_PROJECT";
/// The process whose command has been judged, so that the two ways in do not both judge it.
const JUDGED: &str = "DRYSTONE_JUDGED";
/// If set, a script without this text is the agent's own, and no command of its model's.
const COMMAND_MARK: &str = "DRYSTONE_COMMAND_MARK";
/// Makes the shim judge a command and not run it.
const ONLY_JUDGE: &str = "--drystone-judge";
/// For an agent that starts bash by its full path. bash reads this before any command.
const START_UP: &str = r#"if [ -n "${BASH_EXECUTION_STRING-}" ] && [ "${DRYSTONE_JUDGED-}" != "$$" ]; then
  "${BASH_SOURCE%/*}/bash" --drystone-judge -c "$BASH_EXECUTION_STRING" "$0" "$@" </dev/null || exit 2
  export DRYSTONE_JUDGED=$$
fi
"#;

fn folder(host: &Host) -> String {
    path::join(&host.state_folder(), "shims")
}

/// The first program of that name on `PATH` that is no shim.
fn real_program(name: &str, host: &Host) -> String {
    let (own, folders) = (agent::own_binary().ok(), host.var("PATH").unwrap_or_default().split(':').chain(["/bin"]));
    let mut files = folders.filter(|_| !name.contains('/')).map(|folder| path::join(folder, name));
    files.find(|file| host.is_executable(file) && Some(host.real(file)) != own).unwrap_or_else(|| name.to_owned())
}

fn words(arguments: &[OsString]) -> Vec<String> {
    arguments.iter().map(|word| text::clean(&word.to_string_lossy()).into_owned()).collect()
}

/// Whether a command may run. If not, the reason has been printed.
fn admits(argv: Vec<String>, host: &Host, policy: &Policy<'_>) -> Result<bool> {
    let call = Call { tool: String::new(), cwd: super::current_folder()?, acts: vec![Act::Exec(argv)] };
    let (_, Ruling::Refuse(reason)) = engine::guard(&call, Gate::new("shim", policy, host)) else { return Ok(true) };
    tell(&reason);
    Ok(false)
}

/// Becomes the job, with the shims in place.
pub fn start(job: &Job, host: &Host) -> Result<Outcome> {
    let (policy, folder, binary) = (Policy::load(host, job.policy.as_deref())?, folder(host), agent::own_binary()?);
    if job.guest().is_none() && !admits(words(&job.argv), host, &policy)? {
        return Ok(Outcome::Stop);
    }
    journal::write_private(folder.as_ref(), "start-up.sh", START_UP.as_bytes())?;
    for link in
        SHELLS.map(|shell| path::join(&folder, shell)).iter().filter(|link| host.link(link).as_ref() != Some(&binary))
    {
        let next = format!("{link}.{}", process::id());
        symlink(&binary, &next)
            .and_then(|()| fs::rename(&next, link))
            .with_context(|| format!("cannot create {link}"))?;
    }
    let shell = host.var("SHELL").map(path::name).filter(|name| SHELLS.contains(name)).unwrap_or("bash");
    let mut command =
        Command::new(job.argv[0].to_str().map_or(job.argv[0].clone(), |name| real_program(name, host).into()));
    command.args(&job.argv[1..]).env(PROJECT, &host.project).env(JUDGED, process::id().to_string());
    command.env("PATH", format!("{folder}:{}", host.var("PATH").unwrap_or("/usr/bin:/bin")));
    command.envs(["SHELL", "CLAUDE_CODE_SHELL"].map(|name| (name, path::join(&folder, shell))));
    command
        .env("BASH_ENV", path::join(&folder, "start-up.sh"))
        .envs(job.policy.iter().map(|file| ("DRYSTONE_POLICY", file)));
    command.env(COMMAND_MARK, job.guest().and_then(|guest| guest.command_mark).unwrap_or_default());
    job.withheld_keys(host, &policy).into_iter().for_each(|name| _ = command.env_remove(name));
    Err(command.exec()).with_context(|| format!("cannot run {}", job.argv[0].to_string_lossy()))
}

/// drystone was started under the name of a shell.
pub fn stand_in(shell: &str, arguments: &[OsString]) -> Result<Outcome> {
    let host = Host::current(&std::env::var(PROJECT).or_else(|_| super::current_folder())?);
    let only_judges = arguments.first().is_some_and(|first| first == ONLY_JUDGE);
    let argv = [vec![shell.to_owned()], words(&arguments[usize::from(only_judges)..])].concat();
    let is_command = argv.iter().any(|word| word.contains(host.var(COMMAND_MARK).unwrap_or_default()));
    if is_command && !admits(argv, &host, &Policy::load(&host, None)?)? {
        return Ok(Outcome::Stop);
    } else if only_judges {
        return Ok(Outcome::Pass);
    }
    let mut command = Command::new(real_program(shell, &host));
    Err(command.arg0(shell).args(arguments).env(JUDGED, process::id().to_string()).exec())
        .with_context(|| format!("cannot run {shell}"))
}
