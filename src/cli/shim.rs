//! `drystone run --no-kernel`: the agent finds drystone where it looks for a shell, and so each command is judged.

use std::ffi::OsString;
use std::os::unix::fs::symlink;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::{env, fs, process};

use anyhow::{Context, Result};

use super::{Outcome, tell};
use crate::agent::{self, Agent, prefix};
use crate::engine::{self, Door, Guarding, Pass, Ruling};
use crate::host::Host;
use crate::mask::relay_process::{Owner, Relays};
use crate::model::call::{Act, Call, CallId};
use crate::model::names::{
    AGENT_VARIABLE, COUNTED_VARIABLE, JUDGED_VARIABLE, MASKED_VARIABLE, POLICY_VARIABLE, PROJECT_VARIABLE,
    SESSION_VARIABLE, SHIM_NAME, WITHHELD_VARIABLE, ZSH_FOLDER_VARIABLE,
};
use crate::model::path::{self, WrittenPath};
use crate::model::stored::Stored;
use crate::model::text::{self, Text};
use crate::policy::Policy;
use crate::sandbox::Job;
use crate::state::{self, approval, policies};

pub const SHELLS: [&str; 3] = ["bash", "sh", "zsh"];

const START_UP_FILE: &str = "start-up.sh";
/// For an agent that starts bash by its full path. bash reads this before any command, and hands that to the shim.
const START_UP: &str = r#"if [ -n "${BASH_EXECUTION_STRING-}" ] && [ "${DRYSTONE_JUDGED-}" != "$$" ] && [ "${DRYSTONE_JUDGED-}" != "for-$PPID" ]; then
  shopt -q login_shell && exec "${BASH_SOURCE%/*}/bash" -lc "$BASH_EXECUTION_STRING" "$0" "$@"
  exec "${BASH_SOURCE%/*}/bash" -c "$BASH_EXECUTION_STRING" "$0" "$@"
fi
export DRYSTONE_JUDGED=$$
"#;

/// The same for zsh, which finds it through `ZDOTDIR`, and needs the user's value of that for its other files.
const ZSH_START_UP: &str = r#"_drystone_shims=$ZDOTDIR
if [ -n "${DRYSTONE_ZDOTDIR-}" ]; then ZDOTDIR=$DRYSTONE_ZDOTDIR; else unset ZDOTDIR; fi
if [ -n "${ZSH_EXECUTION_STRING-}" ] && [ "${DRYSTONE_JUDGED-}" != "$$" ] && [ "${DRYSTONE_JUDGED-}" != "for-$PPID" ]; then
  [[ -o login ]] && exec "$_drystone_shims/zsh" -lc "$ZSH_EXECUTION_STRING" "${ZSH_ARGZERO:-zsh}" "$@"
  exec "$_drystone_shims/zsh" -c "$ZSH_EXECUTION_STRING" "${ZSH_ARGZERO:-zsh}" "$@"
fi
unset _drystone_shims
if [ -r "${ZDOTDIR:-$HOME}/.zshenv" ]; then . "${ZDOTDIR:-$HOME}/.zshenv"; fi
"#;

/// Becomes the job, with the shims in place.
pub fn start(job: &Job, host: &Host) -> Result<Outcome> {
    let policy = policies::load_for_call(host, job.policy.as_ref())?;
    let argv: Vec<Text> = job.argv.iter().map(text::clean).collect();
    engine::begin_session(&job.id, &policy, host);
    if job.agent().is_none() && guard(argv.clone(), None, Door::Bare, job.id.clone(), host, &policy)? == Outcome::Stop {
        return Ok(Outcome::Stop);
    }
    if job.agent() == Some(prefix::AGENT) && prefix::wired(host).is_some() {
        // Each of its commands is judged already, and runs inside the wall, where no shim can.
        let mut command = Command::new(&job.argv[0]);
        job.withhold_keys(command.args(&job.argv[1..]), host, &policy);
        command.envs(job.policy.iter().map(|file| (POLICY_VARIABLE, file.to_text().to_os())));
        return Err(command.exec()).with_context(|| format!("cannot run {}", argv[0]));
    }
    let shims = install_shims(host)?;
    let usual_shell = host.var("SHELL").map(|shell| path::name(shell));
    let shell = shims.join(usual_shell.filter(|name| SHELLS.contains(name)).unwrap_or("bash"));
    let search_path = format!("{}:{}", shims.as_str(), host.var("PATH").map_or("/usr/bin:/bin", Text::as_str));
    let users_zsh_folder = host.var("ZDOTDIR").filter(|folder| folder.as_str() != shims.as_str());

    let mut command = Command::new(real_program(&argv[0], host));
    command
        .args(&job.argv[1..])
        .env("PATH", text::to_os(&search_path))
        .env("SHELL", &*shell.to_os())
        .env(prefix::SHELL_VARIABLE, &*shell.to_os())
        .env("BASH_ENV", &*shims.join(START_UP_FILE).to_os())
        // See `Variable::ShellLevel`.
        .env("SHLVL", host.var("SHLVL").map(Text::as_str).filter(|level| *level != "0").unwrap_or("1"))
        .env("ZDOTDIR", &*shims.to_os())
        .env(ZSH_FOLDER_VARIABLE, users_zsh_folder.map(Text::to_os).unwrap_or_default())
        .env(PROJECT_VARIABLE, &*host.project.to_os())
        .env(SESSION_VARIABLE, job.id.session.as_deref().unwrap_or_default())
        .env(JUDGED_VARIABLE, process::id().to_string())
        .env(AGENT_VARIABLE, job.agent().map_or("", |agent| agent.name));
    if !host.is_in_sandbox() {
        command.env_remove(MASKED_VARIABLE);
    }
    if let Some(file) = &job.policy {
        command.env(POLICY_VARIABLE, &*file.to_os());
    }
    job.withhold_keys(&mut command, host, &policy);
    Err(command.exec()).with_context(|| format!("cannot run {}", argv[0]))
}

/// drystone was started under the name of a shell.
pub fn run_as(shell: &str, arguments: &[OsString]) -> Result<Outcome> {
    let host = match env::var_os(PROJECT_VARIABLE) {
        Some(project) => Host::current(&WrittenPath::clean(&project)),
        None => super::host()?,
    };
    let argv = Vec::from_iter([text::clean(shell)].into_iter().chain(arguments.iter().map(text::clean)));
    let agent = host.var(AGENT_VARIABLE).and_then(|name| Agent::named(name).ok());
    let session = host.var(SESSION_VARIABLE);
    let mut command = Command::new(real_program(shell, &host));
    command.arg0(shell).args(arguments);
    if !agent.is_some_and(|agent| agent.is_own_script(&argv)) {
        let (id, policy) = (CallId { session: session.cloned(), call: None }, policies::load_for_call(&host, None)?);
        let is_part_of_call = session.is_some() && host.var(COUNTED_VARIABLE) == session;
        let of_model = agent::tool_call_in(&argv, agent).filter(|_| !is_part_of_call);
        let is_tool_call = of_model.is_some();
        let has_passed_hook = of_model.as_ref().is_some_and(|it| approval::accepted::<Pass>(&host, it).is_some());
        let door = match (is_tool_call, agent) {
            (true, _) => Door::Command,
            (false, Some(_)) => Door::Nested,
            (false, None) => Door::Bare,
        };
        if !has_passed_hook && guard(argv.clone(), of_model, door, id, &host, &policy)? == Outcome::Stop {
            return Ok(Outcome::Stop);
        }
        if is_tool_call {
            prepare_tool_call(&mut command, &host, &policy);
        }
    }

    let has_script = argv.iter().any(|word| word.starts_with('-') && !word.starts_with("--") && word.contains('c'));
    if has_script && host.var(MASKED_VARIABLE).is_none() && !agent.is_some_and(|agent| agent.keeps_output_of(&argv)) {
        let (project, session) = (host.project.written().clone(), session.map(Text::to_string).unwrap_or_default());
        let owner = Owner { project, agent: SHIM_NAME.to_owned(), session, policy: None };
        command.env(MASKED_VARIABLE, "1").env(JUDGED_VARIABLE, format!("for-{}", process::id()));
        return super::masked::run(Relays::new(agent::own_binary()?.to_os().as_os_str(), owner), command);
    }
    command.env(JUDGED_VARIABLE, process::id().to_string());
    Err(command.exec()).with_context(|| format!("cannot run {shell}"))
}

/// Marks a command of the model's as counted, and under `keys.only` keeps the agent's own login from it.
fn prepare_tool_call(command: &mut Command, host: &Host, policy: &Policy<'_>) {
    if let Some(session) = host.var(SESSION_VARIABLE) {
        command.env(COUNTED_VARIABLE, session.to_os());
    }
    if let Some(withheld) = host.var(WITHHELD_VARIABLE).filter(|_| policy.has_only_keys()) {
        for name in withheld.split_whitespace() {
            command.env_remove(text::to_os(name));
        }
    }
}

/// Makes the folder with the start-up files and a link to drystone for each shell, and returns it.
fn install_shims(host: &Host) -> Result<WrittenPath> {
    let folder = host.stored(Stored::Shims);
    let binary = agent::own_binary()?;
    state::write_private(&folder.to_os(), START_UP_FILE, START_UP.as_bytes())?;
    state::write_private(&folder.to_os(), ".zshenv", ZSH_START_UP.as_bytes())?;
    for shell in SHELLS {
        let link = folder.join(shell);
        if host.link(&link).as_ref() == Some(&binary) {
            continue;
        }
        // Another job may be using the link, so it is replaced in one step.
        let next = folder.join(&format!("{shell}.{}", process::id()));
        symlink(binary.to_os(), next.to_os())
            .and_then(|()| fs::rename(next.to_os(), link.to_os()))
            .with_context(|| format!("cannot create {}", link.show()))?;
    }
    Ok(folder)
}

/// The first program of that name on `PATH` that is no shim. A path, or a name that is not found, stays as it is.
fn real_program(name: &str, host: &Host) -> OsString {
    if path::name(name) == name {
        let own = agent::own_binary().ok().map(|own| host.real(&own));
        // Another copy of drystone may have made the link, and would start this one again.
        let is_shim = |file: &WrittenPath| {
            let has_start_up_file = || host.kind(&file.parent().join(START_UP_FILE)).is_some();
            Some(host.real(file)) == own || (file.parent().name() == Stored::Shims.folder() && has_start_up_file())
        };
        let search_path = host.var("PATH").map(Text::to_os).unwrap_or_default();
        for folder in env::split_paths(&search_path).chain(["/bin".into()]) {
            let file = WrittenPath::clean(&folder).join(name);
            if host.is_executable(&file) && !is_shim(&file) {
                return file.to_text().to_os();
            }
        }
    }
    text::to_os(name).into_owned()
}

/// Judges a program that is about to run, and prints the reason if it may not. `command` is the model's, if the program is
/// the shell for one.
fn guard(
    argv: Vec<Text>,
    command: Option<Text>,
    door: Door<'_>,
    id: CallId,
    host: &Host,
    policy: &Policy<'_>,
) -> Result<Outcome> {
    let cwd = super::current_folder()?;
    let call = command.map(|command| Call::of_command(command, &argv[0], cwd.clone()));
    let whole = Call { cwd, acts: vec![Act::Exec(argv)], ..Call::default() };
    let guarding = Guarding { agent: SHIM_NAME, id, policy, host, door };
    match engine::guard_wrapped(call.as_ref().unwrap_or(&whole), &whole, &guarding).ruling {
        Ruling::Run => Ok(Outcome::Pass),
        Ruling::Ask(reason) | Ruling::Refuse(reason) => {
            tell(&reason);
            Ok(Outcome::Stop)
        }
    }
}
