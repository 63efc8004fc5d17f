//! Running a shell command with its output masked, where the hook cannot replace the result afterwards.
//!
//! This process starts the shell and ends as that ends. Each of the shell's outputs goes through a relay, which is a
//! process of its own, so that a background job can go on writing. On a terminal, the shell's input goes
//! through this process.

use std::collections::BTreeMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{self, Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result};
use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, kill_process, kill_process_group, setrlimit};
use signal_hook::consts::{SIGALRM, SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};

use super::Outcome;
use crate::agent::Agent;
use crate::agent::start_up::{SPARE_DESCRIPTOR, inline};
use crate::host::platform;
use crate::mask::relay_process::{Owner, Relays};
use crate::mask::terminal::{Role, Terminal};
use crate::model::names::{FIRST_ZSH_FOLDER_VARIABLE, OWNER_VARIABLE, SCRIPT_VARIABLE, VARIABLES_VARIABLE};
use crate::model::text::{self, Text};
use crate::state::history;

/// What ends a command, and may be sent to this process alone.
const PASSED_ON: [i32; 2] = [SIGHUP, SIGTERM];
/// What is sent to the whole process group, and so reaches the shell without help, unless that has a session of its own.
const OUTLIVED: [i32; 5] = [SIGALRM, SIGINT, SIGQUIT, SIGUSR1, SIGUSR2];

/// drystone was started as `binary` by a script of `agent::start_up`.
pub fn run_from_script(binary: &OsStr, argv: &[OsString]) -> Result<Outcome> {
    let (shell, arguments) = argv.split_first().context("no shell is named")?;
    let last_option = arguments.iter().position(|word| word == "-c").context("the shell has no -c")?;
    let (options, rest) = arguments.split_at(last_option + 1);
    let relays = Relays::of_session(binary)?;
    let Owner { agent, session, .. } = relays.owner();
    // Otherwise there is no telling a call that still waits from one that runs inside the client's sandbox.
    if Agent::named(agent).is_ok_and(|agent| !agent.protocol.leaves_commands_running) {
        history::note_start(&relays.host(), session);
    }

    let mut variables =
        BTreeMap::from_iter(env::vars_os().map(|(name, value)| (text::clean(&name), text::clean(&value))));
    variables.remove(OWNER_VARIABLE);
    let mut is_second_start = false;
    let mut for_shell = |value: &Text| {
        let second = inline::for_second_start(value)?;
        is_second_start = true;
        Some(text::to_os(&second).into_owned())
    };
    let script = variables.remove(SCRIPT_VARIABLE).context("no script is given")?;
    let mut command = Command::new(shell);
    command.args(options).arg(for_shell(&script).unwrap_or_else(|| script.to_os())).args(rest);
    command.env_remove(SCRIPT_VARIABLE).env_remove(OWNER_VARIABLE);
    // The client may have handed the shell its text in a variable.
    variables.retain(|name, value| for_shell(value).map(|second| command.env(name.to_os(), second)).is_none());
    for (name, _) in variables.extract_if(.., |name, _| name.starts_with(inline::OWN_PREFIX)) {
        command.env_remove(name.to_os());
    }
    if !is_second_start {
        return run_as(Role::of_own_terminal(true), relays, command);
    }
    match variables.remove(FIRST_ZSH_FOLDER_VARIABLE) {
        Some(folder) => command.env("ZDOTDIR", folder.to_os()).env_remove(FIRST_ZSH_FOLDER_VARIABLE),
        None => command.env_remove("ZDOTDIR"),
    };
    let state = variables.remove(VARIABLES_VARIABLE).context("the shell's state is not given")?;
    run_second_start(relays, command, &state, &variables)
}

/// Returns only if the command cannot be started.
pub fn run(relays: Relays, command: Command) -> Result<Outcome> {
    run_as(Role::of_own_terminal(false), relays, command)
}

fn run_as(role: Option<Role>, mut relays: Relays, mut command: Command) -> Result<Outcome> {
    let ([output, errors], terminal) = connect(role, &mut relays, &mut command)?;
    command.stdout(output).stderr(errors);
    let (shell, signals) = start(command)?;
    finish(shell, signals, &relays, terminal)
}

/// The same for a shell that takes its outputs from the spare descriptors, once it has loaded the first one's `state`.
fn run_second_start(
    mut relays: Relays,
    mut command: Command,
    state: &str,
    variables: &BTreeMap<Text, Text>,
) -> Result<Outcome> {
    // Under a low limit, the last few will do.
    let limit = getrlimit(Resource::Nofile).current.and_then(|limit| i32::try_from(limit).ok());
    let lowest = limit.map_or(SPARE_DESCRIPTOR, |limit| SPARE_DESCRIPTOR.min(limit - 4));
    let [output, errors] = [(); 2].map(|()| rustix::io::fcntl_dupfd_cloexec(io::stdout().as_fd(), lowest));
    let mut spares: [OwnedFd; 2] = [output?, errors?];
    let (outputs, terminal) = connect(Role::of_own_terminal(true), &mut relays, &mut command)?;
    for (spare, end) in spares.iter_mut().zip(outputs) {
        rustix::io::dup2(end, spare)?;
    }
    let variables = variables.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    let resuming = inline::resuming(state, variables, spares.each_ref().map(AsRawFd::as_raw_fd));
    command.env(VARIABLES_VARIABLE, text::to_os(&resuming));
    command.stdout(Stdio::null()).stderr(Stdio::null());
    let (shell, signals) = start(command)?;
    drop(spares);
    finish(shell, signals, &relays, terminal)
}

/// Returns the command's output and errors. If it gets a whole terminal, that is its input too.
fn connect(role: Option<Role>, relays: &mut Relays, command: &mut Command) -> Result<([OwnedFd; 2], Option<Terminal>)> {
    let Some(role) = role else { return Ok((relays.before_own_outputs()?, None)) };
    let terminal = relays.before_own_terminal(role)?;
    if role == Role::Foreground {
        platform::start_in_own_session(command);
    }
    command.stdin(terminal.inner()?);
    Ok(([terminal.inner()?, terminal.inner()?], Some(terminal)))
}

/// This drops the command's ends of the pipes. A relay knows that all has been said when the last is closed.
fn start(mut command: Command) -> Result<(Child, Signals)> {
    platform::hand_on_ignored_signals(&mut command);
    let signals = Signals::catch()?;
    let shell = command.spawn().with_context(|| format!("cannot run {}", text::clean(command.get_program())))?;
    Ok((shell, signals))
}

fn finish(mut shell: Child, mut signals: Signals, relays: &Relays, mut terminal: Option<Terminal>) -> Result<Outcome> {
    let has_own_session = terminal.as_ref().is_some_and(|terminal| terminal.role() == Role::Foreground);
    let watchdog = has_own_session.then(|| start_watchdog(&shell)).transpose()?;
    if let Some(terminal) = &mut terminal {
        terminal.start_passing_input()?;
    }
    let status = signals.pass_on_until_end(&mut shell, has_own_session)?;
    if let Some(mut input) = watchdog.and_then(|watchdog| watchdog.stdin) {
        let _ = input.write_all(b"\n");
    }
    relays.settle();
    drop(terminal);
    if let Some(signal) = status.signal() {
        // The shell has left its own core file, if any was wanted.
        let _ = setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
        let _ = signal_hook::low_level::emulate_default_handler(signal);
    }
    process::exit(status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0)))
}

/// A client that kills this process's group means the shell's too. The watchdog sees to that, unless it gets a line.
fn start_watchdog(shell: &Child) -> Result<Child> {
    let mut watchdog = Command::new("/bin/sh");
    watchdog.args(["-c", &format!("read -r _ || kill -s KILL -- -{}", shell.id())]).env_clear().process_group(0);
    watchdog.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().context("cannot run /bin/sh")
}

/// The signals that this process gets. They come through a pipe, since a client's sandbox may let nothing be sent on a
/// socket, and the end of the shell would then never be heard of.
struct Signals {
    arrivals: io::PipeReader,
    flags: Vec<(i32, Arc<AtomicBool>)>,
}

impl Signals {
    fn catch() -> Result<Signals> {
        let (arrivals, writer) = io::pipe()?;
        let caught = || PASSED_ON.into_iter().chain(OUTLIVED);
        let flags = Vec::from_iter(caught().map(|signal| (signal, Arc::<AtomicBool>::default())));
        for (signal, has_come) in &flags {
            signal_hook::flag::register(*signal, Arc::clone(has_come))?;
        }
        for signal in caught().chain([SIGCHLD]) {
            signal_hook::low_level::pipe::register(signal, writer.try_clone()?)?;
        }
        Ok(Signals { arrivals, flags })
    }

    fn pass_on_until_end(&mut self, shell: &mut Child, has_own_session: bool) -> Result<ExitStatus> {
        loop {
            if let Some(status) = shell.try_wait()? {
                return Ok(status);
            }
            let arrived = self.flags.iter().filter(|(_, has_come)| has_come.swap(false, Ordering::SeqCst));
            for signal in arrived.filter_map(|(signal, _)| Signal::from_named_raw(*signal)) {
                if has_own_session {
                    let _ = kill_process_group(Pid::from_child(shell), signal);
                } else if PASSED_ON.contains(&signal.as_raw()) {
                    let _ = kill_process(Pid::from_child(shell), signal);
                }
            }
            self.arrivals.read_exact(&mut [0])?;
        }
    }
}
