//! The wall on Linux. Four processes take part:
//!
//! - the [`front`], which the user started;
//! - the [`supervisor`], outside the wall, which stays for as long as any process is inside;
//! - the [judge](super::judge), which does for the supervisor whatever is slow or needs a parser;
//! - the command.
//!
//! Landlock is the boundary, and it can only allow whole trees that exist. The supervisor gives back what the plan allows
//! and Landlock cannot say: new files beside protected ones, and hidden files for a compiler. It does so by making the
//! call itself, so a process that changes its arguments after the check gains nothing.

mod access;
mod address;
mod aliases;
mod alter;
mod borrow;
mod bound;
mod caller;
mod entries;
mod exec;
mod filter;
mod front;
#[cfg(fuzzing)]
pub mod fuzzing;
mod inbox;
mod landlock;
mod lineage;
mod link;
mod memory;
mod open;
mod output;
mod procfs;
mod reaper;
mod request;
mod resolve;
mod sockets;
mod spares;
mod supervisor;
mod support;
#[allow(unsafe_code, reason = "the system calls that no library wraps")]
mod sys;

use std::convert::Infallible;
use std::io::{Read, Write};
use std::net::TcpListener;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{self, Command};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use rustix::thread::{self, CapabilitySet};

use super::judge::{Judge, proxy};
use super::plan::Plan;
use super::{Job, WITHOUT_KERNEL};
use crate::engine;
use crate::host::{Host, platform};
use crate::model::names::{MASKED_VARIABLE, SANDBOX_VARIABLE, SESSION_VARIABLE};
use crate::model::text;
use crate::state::policies;
use landlock::Landlock;
use lineage::Lineage;
use link::Link;
use output::Outputs;
use spares::SpareFiles;
use supervisor::Supervisor;
pub use support::kernel;

fn unsupported(cause: String) -> anyhow::Error {
    anyhow!("{cause}. {WITHOUT_KERNEL}")
}

/// Runs the job inside the wall, and ends this process as the job ends. Only the supervisor returns, with an error.
#[allow(unsafe_code, reason = "only the caller knows that it has one thread, and owns no inherited descriptor")]
pub fn run(job: &Job, host: &Host) -> Result<Infallible> {
    support::check_landlock().map_err(unsupported)?;
    let (to_supervisor, to_front) = UnixStream::pair()?;
    let mask = sys::block_signals();
    // First of all, while this process has little to copy.
    // SAFETY: no thread has been started.
    if let Some(supervisor) = unsafe { sys::fork() }? {
        drop(to_front);
        return front::run(supervisor, to_supervisor, &mask, job, host);
    }
    drop(to_supervisor);
    let policy = policies::load_for_call(host, job.policy.as_ref())?;
    let plan = Plan::new(job, host, &policy)?;
    if !job.is_judged() {
        engine::begin_session(&job.id, &policy, host);
    }
    if job.agent().is_some() {
        platform::speed_up_later_starts();
    }
    drop_privileges()?;
    let proxy = policy.restricts_network().then(|| TcpListener::bind("127.0.0.1:0"));
    let proxy = proxy.transpose().context("cannot start the proxy")?;
    let proxy_address = proxy.as_ref().map(TcpListener::local_addr).transpose()?;

    let (to_judge, from_supervisor) = UnixStream::pair()?;
    // SAFETY: any thread that has helped to make the plan has been joined.
    if unsafe { sys::fork() }?.is_none() {
        drop((to_front, to_judge));
        become_judge(&plan, &from_supervisor, proxy);
    }
    drop((from_supervisor, proxy));

    let mut command = Command::new(&job.argv[0]);
    command.args(&job.argv[1..]).env(SANDBOX_VARIABLE, &*host.project.to_os()).env(MASKED_VARIABLE, "1");
    if let Some(session) = job.id.session.as_ref().filter(|_| !job.is_judged()) {
        command.env(SESSION_VARIABLE, session.to_os());
    }
    job.withhold_keys(&mut command, host, &policy);
    command.envs(proxy_address.into_iter().flat_map(proxy::variables));
    let (outputs, relays, controls) = Outputs::new(job, &mut command).context("cannot prepare to mask the output")?;
    let mut judge = Link::new(to_judge);
    let mut landlock = Landlock::new(&plan)?;
    let needs = filter::Needs {
        hides_files: landlock.splits_reads || !policy.hidden_patterns().is_empty(),
        restricts_network: proxy_address.is_some(),
    };

    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    let (outside, inside) = UnixStream::pair()?;
    // SAFETY: the supervisor's threads start later.
    let Some(child) = unsafe { sys::fork() }? else {
        drop((outside, to_front));
        sys::restore_signals(&mask);
        return enter(&mut landlock, &needs, &inside, &mut command);
    };
    drop((inside, command));
    sys::hear_of_children();
    // Meanwhile the kernel compiles the command's filter.
    relays.into_iter().for_each(|relay| judge.ask(relay));
    landlock.make_rules()?;
    support::check_reach(child).map_err(unsupported)?;
    let spares = SpareFiles::new(
        &mut landlock,
        host,
        if job.agent().is_some() { spares::FOR_A_SESSION } else { spares::FOR_A_COMMAND },
    )?;
    let listener = link::receive::<()>(&outside).ok().and_then(|(_, mut files)| files.pop()).map(Arc::new);
    (&to_front).write_all(&child.as_raw_pid().to_ne_bytes())?;
    // If the command has failed already, its status says so.
    let _ = (&outside).write_all(&[0]);
    sys::kill_with_parent(child);
    // SAFETY: the relays have copies of their own of the standard streams.
    unsafe { sys::detach() };
    sys::allow_waking();

    outputs.hold_job(child, controls);
    let outputs = Arc::new(outputs);
    let (reaped, watched) = (outputs.clone(), listener.as_ref().map(Arc::downgrade).unwrap_or_default());
    let reaper = std::thread::spawn(move || reaper::run(child, to_front, &reaped, &watched));
    let spares = match listener {
        Some(listener) => {
            let lineage = Lineage::new(child.as_raw_pid() as u32, job);
            let mut supervisor = Supervisor::new(listener, plan, landlock, judge, outputs, spares, lineage);
            supervisor.proxy = proxy_address;
            supervisor.serve()
        }
        None => {
            judge.finish();
            spares
        }
    };
    spares.remove();
    let _ = reaper.join();
    process::exit(0)
}

#[allow(unsafe_code, reason = "only the caller knows that it owns no inherited descriptor")]
fn become_judge(plan: &Plan<'_>, supervisor: &UnixStream, proxy: Option<TcpListener>) -> ! {
    // SAFETY: the judge uses only what drystone has opened.
    unsafe { sys::detach() };
    sys::hear_of_children();
    if let Some(proxy) = proxy {
        proxy::start(proxy, plan.job, plan.host);
    }
    link::answer_questions(supervisor, Judge::new(plan));
    process::exit(0)
}

/// Root keeps what it needs to treat files as usual, and nothing that could get it past the wall.
fn drop_privileges() -> Result<()> {
    let kept = CapabilitySet::CHOWN
        | CapabilitySet::DAC_OVERRIDE
        | CapabilitySet::FOWNER
        | CapabilitySet::KILL
        | CapabilitySet::NET_BIND_SERVICE;
    let mut sets = thread::capabilities(None)?;
    (sets.effective, sets.permitted, sets.inheritable) =
        (sets.effective & kept, sets.permitted & kept, CapabilitySet::empty());
    thread::set_capabilities(None, sets).context("cannot drop capabilities")
}

/// Builds the wall around this process, hands the supervisor its end of it, and becomes the command.
fn enter(
    landlock: &mut Landlock,
    needs: &filter::Needs,
    mut supervisor: &UnixStream,
    command: &mut Command,
) -> Result<Infallible> {
    let listener = support::install_filter(&filter::program(needs)).map_err(unsupported)?;
    let sent = link::send(supervisor, &(), &[listener]);
    // The supervisor says when the rules are whole. If it ends instead, it has said why.
    if sent.is_err() || supervisor.read_exact(&mut [0]).is_err() {
        process::exit(2);
    }
    landlock.enforce()?;
    let error = command.exec();
    let name = text::show(&text::clean(command.get_program()), 200);
    let _ = writeln!(std::io::stderr(), "drystone: cannot run {name}: {error}");
    process::exit(if error.kind() == std::io::ErrorKind::NotFound { 127 } else { 126 })
}
