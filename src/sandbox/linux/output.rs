//! Masking what the agent's commands print.
//!
//! As a command starts, its outputs are swapped for relays, which run in threads of the judge. So they are masked by
//! somebody who may read the hidden files, whatever the agent and its hooks do. A command that an agent starts on a
//! terminal gets a whole [`Terminal`] in its place, which it also finds at `/dev/tty`. A compiler's error
//! output is swapped as it gets a hidden file, since a build may send that to a log.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::process::Command;
use std::sync::Mutex;
use std::sync::mpsc::{self, Sender};
use std::thread;

use rustix::fs::{FileType, Mode, OFlags};
use rustix::process::Pid;

use super::caller::{self, Caller};
use super::link::Pending;
use super::resolve::through;
use super::sys::{self, Gift};
use crate::mask::relay::{self, Control, Opened, Relay};
use crate::mask::terminal::{self, Role, Terminal};
use crate::sandbox::Job;
use crate::sandbox::judge::Question;

/// The relays of one job. The supervisor makes them, and its thread that reaps has them settle.
pub struct Outputs {
    /// What the job itself writes to. A command that only inherits one of these is no tool call.
    own: Vec<(u64, u64)>,
    /// The inputs of the relays that have been made since.
    relayed: Mutex<HashSet<(u64, u64)>>,
    /// The processes whose end is not to be known before their relays have settled.
    held: Mutex<HashMap<Pid, Held>>,
    /// What stands in for each terminal that has a relay, by that terminal's device number.
    stand_ins: Mutex<HashMap<u64, StandIn>>,
}

struct StandIn {
    /// It only names the inner terminal, and so does not keep its relay from ending.
    handle: OwnedFd,
    /// What is typed gets there.
    has_input: bool,
}

struct Held {
    controls: Vec<Control>,
    /// Takes the statuses with which it stops, if it is traced.
    tracer: Option<Sender<i32>>,
    /// It is given back when the process has ended.
    terminal: Option<Terminal>,
}

impl Outputs {
    /// Gives the job relays for its own outputs, unless it is an agent or they are a person's terminal.
    pub fn new(job: &Job, command: &mut Command) -> io::Result<(Outputs, Vec<Pending>, Vec<Control>)> {
        let (mut relays, mut controls) = (Vec::new(), Vec::new());
        let mut ends = [io::stdout().as_fd().try_clone_to_owned()?, io::stderr().as_fd().try_clone_to_owned()?];
        replace_each(
            &mut ends,
            |end| job.agent().is_none() && kind(end) != Some(FileType::CharacterDevice),
            &mut relays,
            &mut controls,
        )?;
        let own = ends.iter().filter_map(|end| relay::identity(end.as_fd())).collect();
        let [output, errors] = ends;
        command.stdout(output).stderr(errors);
        let (relayed, held, stand_ins) = Default::default();
        Ok((Outputs { own, relayed, held, stand_ins }, relays, controls))
    }

    /// `controls` are those of the job's own relays.
    pub fn hold_job(&self, job: Pid, controls: Vec<Control>) {
        lock(&self.held).insert(job, Held { controls, tracer: None, terminal: None });
    }

    /// Swaps the outputs of a process that is starting a command, and returns the relays for the judge to run.
    pub fn take_over(
        &self,
        listener: BorrowedFd<'_>,
        caller: &Caller,
        input: Option<OwnedFd>,
        mut ends: [OwnedFd; 2],
    ) -> io::Result<Vec<Pending>> {
        let goes_to_file = ends.iter().any(|end| kind(end) == Some(FileType::RegularFile));
        let is_captured = |end: &OwnedFd| {
            let is_discarded = kind(end) == Some(FileType::CharacterDevice) && !end.is_terminal();
            !is_discarded && relay::identity(end.as_fd()).is_some_and(|identity| !self.own.contains(&identity))
        };
        let devices = ends.each_ref().map(terminal_device);
        let process = Pid::from_raw(caller.thread as i32).ok_or(io::ErrorKind::NotFound)?;
        // Where others of its group have the terminal too, what is typed may be for them.
        let leads_group = rustix::process::getpgid(Some(process)) == Ok(process);
        let outer =
            input.filter(|it| leads_group && terminal::is_one_terminal([it, &ends[0], &ends[1]].map(AsFd::as_fd)));
        let (mut relays, mut controls) = (Vec::new(), Vec::new());
        replace_each(&mut ends, is_captured, &mut relays, &mut controls)?;
        if relays.is_empty() {
            return Ok(relays);
        }
        for (number, end) in (1..).zip(&ends) {
            self.replace_output(listener, caller, number, end)?;
        }
        if goes_to_file || outer.is_some() {
            self.hold(process, controls)?;
        }
        let mut has_input = false;
        if let Some((outer, held)) = outer.zip(lock(&self.held).get_mut(&process))
            && held.terminal.is_none()
        {
            let keyboard = File::from(relays[0].files[0].try_clone()?);
            let terminal = Terminal::take_over(Role::Streams, outer, ends[0].try_clone()?, keyboard)?;
            held.terminal.insert(terminal).start_passing_input()?;
            sys::give(listener, caller.id, ends[0].as_fd(), Gift::InPlaceOf(0), 0)?;
            has_input = true;
        }
        for (device, end) in devices.into_iter().zip(&ends) {
            if let Some(device) = device.filter(|_| terminal_device(end) != device) {
                let handle = rustix::fs::open(through(end), OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
                lock(&self.stand_ins).insert(device, StandIn { handle, has_input });
            }
        }
        Ok(relays)
    }

    /// Swaps the error output of a running process, unless that is masked already or is a terminal.
    pub fn take_over_errors(
        &self,
        listener: BorrowedFd<'_>,
        caller: &Caller,
        errors: OwnedFd,
    ) -> io::Result<Option<Pending>> {
        let is_masked = |identity| self.own.contains(&identity) || lock(&self.relayed).contains(&identity);
        if kind(&errors) == Some(FileType::CharacterDevice) || relay::identity(errors.as_fd()).is_some_and(is_masked) {
            return Ok(None);
        }
        let Opened { relay, control, input } = relay::open(errors)?;
        self.replace_output(listener, caller, 2, &input)?;
        // Whatever its parent then writes to the same place has to come later.
        self.hold(Pid::from_raw(caller.process() as i32).ok_or(io::ErrorKind::NotFound)?, vec![control])?;
        Ok(Some(for_judge(relay)))
    }

    fn replace_output(&self, listener: BorrowedFd<'_>, caller: &Caller, number: u32, end: &OwnedFd) -> io::Result<()> {
        sys::give(listener, caller.id, end.as_fd(), Gift::InPlaceOf(number), 0)?;
        lock(&self.relayed).extend(relay::identity(end.as_fd()));
        Ok(())
    }

    /// What the caller gets for `/dev/tty`, if its terminal has a relay that is still running.
    pub fn open_terminal(&self, caller: &Caller, flags: OFlags) -> Option<OwnedFd> {
        let stand_ins = lock(&self.stand_ins);
        let stand_in = stand_ins.get(&caller::terminal_of(caller.thread)?)?;
        if !stand_in.has_input && flags & OFlags::ACCMODE != OFlags::WRONLY {
            return None;
        }
        let own_flags = (flags & (OFlags::ACCMODE | OFlags::NONBLOCK)) | OFlags::NOCTTY | OFlags::CLOEXEC;
        rustix::fs::open(through(&stand_in.handle), own_flags, Mode::empty()).ok()
    }

    /// An agent reads a pipe to its end, but it reads a file as soon as the command has ended. A parent hears of a traced
    /// child's end only after the tracer has, so the process is traced, and otherwise left alone.
    fn hold(&self, process: Pid, controls: Vec<Control>) -> io::Result<()> {
        if let Some(held) = lock(&self.held).get_mut(&process) {
            held.controls.splice(..0, controls);
            return Ok(());
        }
        let (tracer, stops) = mpsc::channel();
        let (attached, attachment) = mpsc::channel();
        lock(&self.held).insert(process, Held { controls, tracer: Some(tracer), terminal: None });
        thread::Builder::new().spawn(move || {
            let _ = attached.send(sys::trace(process).is_ok());
            stops.into_iter().for_each(|status| sys::resume(process, status));
        })?;
        if attachment.recv() != Ok(true) {
            lock(&self.held).remove(&process);
        }
        Ok(())
    }

    /// A child has ended, and is yet to be reaped. What is returned must live until it has been.
    pub fn settle(&self, process: Pid) -> Option<Sender<i32>> {
        let held = lock(&self.held).remove(&process)?;
        held.controls.iter().for_each(Control::settle);
        held.tracer
    }

    /// A child has stopped. If that is only because it is traced, it goes on.
    pub fn pass_on_stop(&self, process: Pid, status: i32) {
        if let Some(Held { tracer: Some(tracer), .. }) = lock(&self.held).get(&process) {
            let _ = tracer.send(status);
        }
    }
}

fn terminal_device(end: &OwnedFd) -> Option<u64> {
    rustix::fs::fstat(end).ok().filter(|_| end.is_terminal()).map(|found| found.st_rdev)
}

fn kind(end: &OwnedFd) -> Option<FileType> {
    rustix::fs::fstat(end).ok().map(|found| FileType::from_raw_mode(found.st_mode))
}

/// Puts a relay's input in place of each output that `is_wanted`. Two that go to one place share a relay.
fn replace_each(
    ends: &mut [OwnedFd; 2],
    is_wanted: impl Fn(&OwnedFd) -> bool,
    relays: &mut Vec<Pending>,
    controls: &mut Vec<Control>,
) -> io::Result<()> {
    let go_to_one_place = relay::identity(ends[0].as_fd()) == relay::identity(ends[1].as_fd());
    for end in ends.iter_mut().take(if go_to_one_place { 1 } else { 2 }).filter(|end| is_wanted(end)) {
        let Opened { relay, control, input } = relay::open(end.try_clone()?)?;
        *end = input;
        relays.push(for_judge(relay));
        controls.push(control);
    }
    if go_to_one_place && !relays.is_empty() {
        ends[1] = ends[0].try_clone()?;
    }
    Ok(())
}

fn for_judge(Relay { source, destination, requests }: Relay) -> Pending {
    Pending { question: Question::Relay, files: [source, destination, requests].map(OwnedFd::from).into(), call: None }
}

fn lock<T>(shared: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
