//! Starting the job under `sandbox-exec`. This process stays outside the wall, runs the proxy, and ends as the job ends.

use std::convert::Infallible;
use std::io::{self, IsTerminal, Write};
use std::net::TcpListener;
use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{self, Command, ExitStatus};

use anyhow::{Context, Result, anyhow, bail};
use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;

use super::decoy;
use super::rules::{PathRule, Place, Rules, Who};
use crate::engine::Grants;
use crate::host::Host;
use crate::mask::relay_process::{Owner, Relays};
use crate::model::names::{MASKED_VARIABLE, SANDBOX_VARIABLE};
use crate::model::path::{RealPath, WrittenPath};
use crate::model::text::Text;
use crate::sandbox::inherited::InheritedRights;
use crate::sandbox::judge::{Judge, Question, Reply, Start, proxy};
use crate::sandbox::plan::Plan;
use crate::sandbox::{Job, NAME, WITHOUT_KERNEL};
use crate::state::policies;

/// By its whole path, since `PATH` may lead to a folder that the agent can write.
pub const SANDBOX_EXEC: &str = "/usr/bin/sandbox-exec";

/// What this kernel can enforce, or why it cannot. It is really tried, on a decoy.
pub fn kernel() -> Result<String, String> {
    let everything = || vec![PathRule { place: Place::tree(RealPath::root()), who: Who::Anybody }];
    let rules = Rules { reads: everything(), changes: everything(), ..Rules::default() };
    match decoy::proven_profile(Path::new(SANDBOX_EXEC), rules) {
        Ok(_) => Ok("files, sockets and the network (Seatbelt)".to_owned()),
        Err(cause) => Err(format!("{cause:#}")),
    }
}

/// Runs the job inside the wall, and ends this process as the job ends.
pub fn run(job: &Job, host: &Host) -> Result<Infallible> {
    let policy = policies::load_for_call(host, job.policy.as_ref())?;
    let plan = Plan::new(job, host, &policy)?;
    let rules = Rules::new(&plan, &judge_start(&plan)?);
    let profile = decoy::proven_profile(Path::new(SANDBOX_EXEC), rules)
        .map_err(|cause| anyhow!("{cause:#}. {WITHOUT_KERNEL}"))?;

    let mut command = Command::new(SANDBOX_EXEC);
    command.args(["-p", &profile, "--"]).args(&job.argv).env(SANDBOX_VARIABLE, &*host.project.to_os());
    job.withhold_keys(&mut command, host, &policy);
    let relays = mask_outputs(job, host, &mut command).context("cannot prepare to mask the output")?;
    if policy.restricts_network() {
        let listener = TcpListener::bind("127.0.0.1:0").context("cannot start the proxy")?;
        command.envs(proxy::variables(listener.local_addr()?));
        proxy::start(listener, job, host);
    }

    let status = wait_for(command)?;
    relays.settle();
    job.end_session(host);
    if let Some(signal) = status.signal() {
        let _ = signal_hook::low_level::emulate_default_handler(signal);
    }
    process::exit(status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0)))
}

/// Judges the job's own command line, and returns what the user has granted it. Seatbelt does not tell of later programs.
fn judge_start(plan: &Plan<'_>) -> Result<Grants> {
    let Plan { job, host, .. } = plan;
    let folder = host.real(&WrittenPath::clean(&std::env::current_dir()?));
    let mut argv = job.words();
    let named = WrittenPath::from(argv[0].clone());
    let folders = if argv[0].contains('/') { vec![folder.written().clone()] } else { host.program_folders() };
    let mut places = folders.iter().map(|it| named.absolute(it).absolute(&folder));
    let Some(program) = places.find(|place| host.is_executable(place)) else {
        give_up(&format!("drystone: cannot run {}: there is no such program", named.show()), 127)
    };
    argv[0] = program.to_text();
    let variables = host.vars().map(|(name, value)| Text::with_gaps(format!("{}={}", name.as_str(), value.as_str())));
    let inherited = InheritedRights::of_job(job);
    let start = Start { file: host.real(&program), argv, variables: variables.collect(), folder, inherited };
    match Judge::new(plan).answer(Question::Start(start), Vec::new()) {
        Reply::Started(started) => Ok(started.inherited.grants),
        Reply::No(reason) => give_up(&reason, 2),
        _ => bail!("the judge did not rule on {}", named.show()),
    }
}

fn give_up(message: &str, status: i32) -> ! {
    let _ = writeln!(io::stderr(), "{message}");
    process::exit(status)
}

/// Gives the job relays for its outputs, unless it is an agent or they are a person's terminal.
fn mask_outputs(job: &Job, host: &Host, command: &mut Command) -> Result<Relays> {
    let (project, session) = (host.project.written().clone(), job.id.session.as_deref().unwrap_or_default().to_owned());
    let owner = Owner { project, agent: NAME.to_owned(), session, policy: job.policy.clone() };
    let mut relays = Relays::new(crate::agent::own_binary()?.to_os().as_os_str(), owner);
    if job.agent().is_none() {
        let [output, errors] = relays.before_own_outputs_unless(OwnedFd::is_terminal)?;
        command.stdout(output).stderr(errors);
    }
    if !relays.is_empty() {
        command.env(MASKED_VARIABLE, "1");
    }
    Ok(relays)
}

fn wait_for(mut command: Command) -> Result<ExitStatus> {
    let mut signals = Signals::new([SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM])?;
    let mut child = command.spawn().with_context(|| format!("cannot run {SANDBOX_EXEC}"))?;
    // A relay knows that all has been said when the last end of its pipe is closed.
    drop(command);
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        // A terminal sends its own signals to the job too.
        let to_pass_on = signals.wait().filter(|signal| matches!(*signal, SIGHUP | SIGTERM));
        for signal in to_pass_on.filter_map(Signal::from_named_raw) {
            let _ = kill_process(Pid::from_child(&child), signal);
        }
    }
}
