//! Standing between a command and the place where its output was to go.
//!
//! A relay lasts for as long as anything can write to it, which a background job may do after the command has ended. So
//! whoever reports the command's end first has the relay [settle](Control::settle).

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::{pty, termios};

use super::stream::{Release, Stream};
use super::{Changes, Masker};
use crate::agent::Agent;
use crate::host::{Environment, Host};
use crate::model::call::CallId;
use crate::model::path::{RealPath, WrittenPath};
use crate::model::text;
use crate::state::{history, log, policies};

/// How long an unfinished line is held back. A terminal shows prompts, and a program may be waiting for them.
const PATIENCE: Duration = Duration::from_millis(500);
const PATIENCE_ON_TERMINAL: Duration = Duration::from_millis(50);
/// How long what is known of the disk is trusted. A command may make a secret file, and then print it.
const FRESHNESS: Duration = Duration::from_secs(1);
const PIECE_BYTES: usize = 64 << 10;
/// What a relay passes on to settle. No pipe holds more, so anything further is a background job's.
const BYTES_TO_SETTLE: usize = 1 << 20;

/// What a relay needs to load the policy in a thread or a process of its own.
#[derive(Clone)]
pub struct Setting {
    pub environment: Environment,
    pub project: RealPath,
    pub policy: Option<WrittenPath>,
    /// For the log.
    pub agent: String,
    pub id: CallId,
}

impl Setting {
    /// Whether the hook has found that no running command of the project changes anything.
    fn only_reads(&self, host: &Host) -> bool {
        let has_hook = Agent::named(&self.agent).is_ok_and(|agent| agent.protocol.reports_prompts);
        has_hook && history::open_calls(host).is_empty()
    }
}

pub struct Relay {
    pub source: File,
    pub destination: File,
    /// Each byte that comes here is sent back once all the output before it has been passed on.
    pub requests: File,
}

/// The other end of a relay's `requests`.
pub struct Control(File);

impl Control {
    /// Waits until all that has been written so far has been passed on, or the relay has ended.
    pub fn settle(&self) {
        let _ = (&self.0).write_all(&[0]).and_then(|()| (&self.0).read_exact(&mut [0]));
    }
}

/// A relay that is yet to be [run](Relay::run), and its other ends.
pub struct Opened {
    pub relay: Relay,
    pub control: Control,
    /// What the command gets in the destination's place.
    pub input: OwnedFd,
}

/// What tells one open file from another, so that output and errors which go to one place keep their order.
pub fn identity(file: BorrowedFd<'_>) -> Option<(u64, u64)> {
    #[allow(clippy::unnecessary_cast, reason = "the fields' types differ between platforms")]
    rustix::fs::fstat(file).ok().map(|found| (found.st_dev as u64, found.st_ino as u64))
}

pub fn open(destination: OwnedFd) -> io::Result<Opened> {
    let (source, input) = if destination.is_terminal() {
        open_terminal_like(destination.as_fd())?
    } else {
        let (reader, writer) = io::pipe()?;
        make_room_like(destination.as_fd(), writer.as_fd());
        (reader.into(), writer.into())
    };
    // As files they are read and written by the plainest calls, which an agent's own sandbox leaves open.
    let [control, requests] = <[UnixStream; 2]>::from(UnixStream::pair()?).map(|end| File::from(OwnedFd::from(end)));
    Ok(Opened {
        relay: Relay { source: source.into(), destination: destination.into(), requests },
        control: Control(control),
        input,
    })
}

/// A file takes any amount at once, and programs count on that: Node drops at its exit what a pipe has not taken yet. So
/// a pipe that stands in for a file gets as much room as the system allows.
#[cfg(target_os = "linux")]
fn make_room_like(destination: BorrowedFd<'_>, pipe: BorrowedFd<'_>) {
    if rustix::fs::fstat(destination).is_ok_and(|found| rustix::fs::FileType::from_raw_mode(found.st_mode).is_file()) {
        let _ = rustix::pipe::fcntl_setpipe_size(pipe, BYTES_TO_SETTLE);
    }
}

#[cfg(not(target_os = "linux"))]
fn make_room_like(_: BorrowedFd<'_>, _: BorrowedFd<'_>) {}

/// Both ends of a terminal that changes no byte, so that a program which had one still behaves as on one.
fn open_terminal_like(model: BorrowedFd<'_>) -> io::Result<(OwnedFd, OwnedFd)> {
    let outer = pty::openpt(pty::OpenptFlags::RDWR | pty::OpenptFlags::NOCTTY)?;
    rustix::io::fcntl_setfd(&outer, rustix::io::FdFlags::CLOEXEC)?;
    pty::grantpt(&outer)?;
    pty::unlockpt(&outer)?;
    let inner = rustix::fs::open(
        pty::ptsname(&outer, Vec::new())?,
        OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC,
        Mode::empty(),
    )?;
    let mut settings = termios::tcgetattr(&inner)?;
    settings.make_raw();
    termios::tcsetattr(&inner, termios::OptionalActions::Now, &settings)?;
    termios::tcsetwinsize(&inner, termios::tcgetwinsize(model)?)?;
    Ok((outer, inner))
}

impl Relay {
    /// Passes the output on until there is no more, or nobody reads it.
    pub fn run(self, setting: Setting) -> io::Result<()> {
        // Many commands print nothing, and are spared the loading of the policy.
        if !self.wait_for_output()? {
            return Ok(());
        }
        let host = Host::new(setting.environment.clone(), &setting.project);
        let policy = match policies::load(&host, setting.policy.as_ref()) {
            Ok(policy) => policy,
            Err(cause) => {
                let message = format!("drystone withholds this output: {}\n", text::show(&format!("{cause:#}"), 1000));
                write_all(&self.destination, message.as_bytes())?;
                return self.pass_on(&mut |stream, _| {
                    *stream = Stream::default();
                    Vec::new()
                });
            }
        };
        if !policy.masks_output() {
            return self.pass_on(&mut |stream, _| std::mem::take(stream).into_bytes());
        }
        let mut masker: Option<(Masker<'_>, Instant)> = None;
        self.pass_on(&mut |stream, release| {
            let (masker, made) = masker.get_or_insert_with(|| {
                let changes = if setting.only_reads(&host) { Changes::OnlyNamed } else { Changes::Any };
                (Masker::for_call(&host, &policy, Vec::new(), changes, &[]), Instant::now())
            });
            if made.elapsed() > FRESHNESS {
                masker.refresh();
                *made = Instant::now();
            }
            let before = masker.labels.clone();
            let masked = stream.take(masker, release);
            log::masked(&host, &setting.agent, &setting.id, masker.labels.difference(&before));
            masked
        })
    }

    /// Returns whether there is any.
    fn wait_for_output(&self) -> io::Result<bool> {
        let mut requests = Some(&self.requests);
        loop {
            match self.wait(requests, None)? {
                [true, _] => return Ok(self.source.is_terminal() || rustix::io::ioctl_fionread(&self.source)? > 0),
                [false, true] => requests = self.answer_request(),
                [false, false] => {}
            }
        }
    }

    /// Waits until the source or `requests` can be read or has ended, or until a time. Returns which of them.
    ///
    /// It fails if the destination is a terminal that has hung up. The command learns of that by the relay's end.
    fn wait(&self, requests: Option<&File>, until: Option<Instant>) -> io::Result<[bool; 2]> {
        let terminal = self.source.is_terminal().then(|| PollFd::new(&self.destination, PollFlags::empty()));
        let first = usize::from(terminal.is_some());
        let readable = [Some(&self.source), requests].into_iter().flatten();
        let mut watched = Vec::from_iter(terminal.into_iter().chain(readable.map(|it| PollFd::new(it, PollFlags::IN))));
        let timeout = until.and_then(|until| Timespec::try_from(until.saturating_duration_since(Instant::now())).ok());
        match poll(&mut watched, timeout.as_ref()) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(errno) => return Err(errno.into()),
        }
        let (terminal, readable) = watched.split_at(first);
        if terminal.iter().any(|file| file.revents().contains(PollFlags::HUP)) {
            return Err(Errno::IO.into());
        }
        Ok([0, 1].map(|index| readable.get(index).is_some_and(|file| !file.revents().is_empty())))
    }

    /// Returns where the next request will come, unless the other end has gone.
    fn answer_request(&self) -> Option<&File> {
        let mut requests = &self.requests;
        requests.read_exact(&mut [0]).and_then(|()| requests.write_all(&[0])).is_ok().then_some(requests)
    }

    fn pass_on(self, take: &mut dyn FnMut(&mut Stream, Release) -> Vec<u8>) -> io::Result<()> {
        let patience = if self.destination.is_terminal() { PATIENCE_ON_TERMINAL } else { PATIENCE };
        let mut stream = Stream::default();
        let mut send = |stream: &mut Stream, release| {
            if stream.is_empty() { Ok(()) } else { write_all(&self.destination, &take(stream, release)) }
        };
        let mut requests = Some(&self.requests);
        // When the unfinished line is due, if there is one.
        let mut due: Option<Instant> = None;
        let mut piece = vec![0; PIECE_BYTES];
        let mut bytes_while_asked = 0;
        loop {
            let [has_output, is_asked] = self.wait(requests, due)?;
            if has_output && bytes_while_asked < BYTES_TO_SETTLE {
                // A terminal ends with an error.
                let Ok(length @ 1..) = (&self.source).read(&mut piece) else { return send(&mut stream, Release::All) };
                stream.push(&piece[..length]);
                send(&mut stream, Release::WholeLines)?;
                if piece[..length].contains(&b'\n') {
                    due = None;
                }
                due = due.or_else(|| (!stream.is_empty()).then(|| Instant::now() + patience));
                bytes_while_asked += if is_asked { length } else { 0 };
            } else if is_asked {
                send(&mut stream, Release::AllThatIsSafe)?;
                requests = self.answer_request();
                bytes_while_asked = 0;
            }
            if due.take_if(|due| *due <= Instant::now()).is_some() {
                send(&mut stream, Release::AllThatIsSafe)?;
            }
        }
    }
}

/// The destination is shared with the agent, which may have set it not to wait.
fn write_all(mut destination: &File, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match destination.write(bytes) {
            Ok(written) => bytes = &bytes[written..],
            Err(cause) if matches!(cause.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted) => {
                let _ = poll(&mut [PollFd::new(&destination, PollFlags::OUT)], None);
            }
            Err(cause) => return Err(cause),
        }
    }
    Ok(())
}
