//! Getting at the very same open file as one of a caller's descriptors.
//!
//! `pidfd_getfd` does that, but Docker's default profile withholds it. There the caller is made to send the descriptor
//! over a socket, and then to make its call again. Meanwhile the copy is kept here.

use std::io::IsTerminal;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs;
use rustix::io::{Errno, Result};
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags};

use super::caller::{self, Caller};
use super::link;
use super::supervisor::{Answer, Handled, Supervisor};
use super::sys::{self, Gift, Held};
use crate::model::text::Text;
use crate::sandbox::judge::Reply;

/// How long a copy is kept for a caller that does not come back. It may be what keeps a pipe open.
const KEPT_FOR: Duration = Duration::from_secs(2);
/// A pipe that is ready for writing takes so much without waiting.
const LONGEST_LINE: usize = 4095;

/// What is kept for callers that are about to make their call again.
#[derive(Default)]
pub struct Borrowed(Vec<Loan>);

struct Loan {
    thread: u32,
    since: Instant,
    kept: Kept,
}

enum Kept {
    File(i32, OwnedFd),
    /// The judge's word on a command, which must not be asked for twice: an approval holds only once.
    Ruling(Vec<Text>, Box<Reply>),
}

impl Borrowed {
    fn keep(&mut self, caller: &Caller, kept: Kept) {
        self.0.push(Loan { thread: caller.thread, since: Instant::now(), kept });
    }

    fn of(&self, caller: &Caller) -> impl Iterator<Item = &Kept> {
        self.0.iter().filter(|loan| loan.thread == caller.thread).map(|loan| &loan.kept)
    }

    pub fn keep_ruling(&mut self, caller: &Caller, argv: Vec<Text>, reply: Reply) {
        self.keep(caller, Kept::Ruling(argv, Box::new(reply)));
    }

    pub fn ruling(&self, caller: &Caller, argv: &[Text]) -> Option<Reply> {
        self.of(caller).find_map(|kept| match kept {
            Kept::Ruling(judged, reply) if judged == argv => Some(Reply::clone(reply)),
            _ => None,
        })
    }

    /// The call has its answer.
    pub fn give_back(&mut self, caller: &Caller) {
        self.0.retain(|loan| loan.thread != caller.thread);
    }

    /// Drops what is too old. Returns when to look again, if anything is left.
    pub fn expire(&mut self) -> Option<Duration> {
        self.0.retain(|loan| loan.since.elapsed() < KEPT_FOR);
        (!self.0.is_empty()).then_some(KEPT_FOR)
    }
}

pub fn copy_descriptor(thread: u32, number: i32) -> Result<OwnedFd> {
    let open = |id: u32| rustix::process::pidfd_open(Pid::from_raw(id as i32).ok_or(Errno::SRCH)?, PidfdFlags::empty());
    let process = open(thread).or_else(|_| open(caller::process_of(thread)))?;
    rustix::process::pidfd_getfd(process, number, PidfdGetfdFlags::empty())
}

impl Supervisor<'_> {
    /// Its error may be that the call has been [sent](Answer::Sent) back, to come again.
    pub fn share(&mut self, caller: &Caller, number: i32) -> Handled<OwnedFd> {
        let file = match copy_descriptor(caller.thread, number) {
            Err(Errno::PERM | Errno::NOSYS) if Held::CAN_BE_STEERED => self.borrow(caller, number)?,
            file => file?,
        };
        self.confirm(caller)?;
        Ok(file)
    }

    fn borrow(&mut self, caller: &Caller, number: i32) -> Handled<OwnedFd> {
        let wanted = fs::stat(caller.entry(&format!("fd/{number}"))).map_err(|_| Errno::BADF)?;
        let is_it =
            |file: &OwnedFd| fs::fstat(file).is_ok_and(|it| (it.st_dev, it.st_ino) == (wanted.st_dev, wanted.st_ino));
        for kept in self.borrowed.of(caller) {
            if let Kept::File(had_as, file) = kept
                && *had_as == number
                && is_it(file)
            {
                return Ok(rustix::io::fcntl_dupfd_cloexec(file, 0)?);
            }
        }
        let (own_end, callers_end) = UnixStream::pair().map_err(|_| Errno::NFILE)?;
        rustix::io::ioctl_fionbio(&own_end, true)?;
        let listener = self.listener.as_fd();
        if caller::status(caller.thread, "TracerPid:", 10) != Some(0) {
            return Err(Errno::PERM.into());
        }
        let channel = sys::give(listener, caller.id, callers_end.as_fd(), Gift::Beside, libc::O_CLOEXEC)?;
        let held = Held::new(caller.thread)?;
        sys::respond(listener, caller.id, Some(Err(Errno::PERM)));
        if held.send_descriptor(number, channel).is_ok()
            && let Ok((_, files)) = link::receive_files(&own_end, &mut [0])
        {
            files.into_iter().for_each(|file| self.borrowed.keep(caller, Kept::File(number, file)));
        }
        Err(Answer::Sent)
    }

    /// Writes a line to a caller's standard error, unless that would have to wait. An agent's own screen is left alone.
    pub fn tell(&mut self, caller: &Caller, line: &str) -> Handled<()> {
        let errors = match self.share(caller, 2) {
            Ok(errors) => errors,
            Err(Answer::Sent) => return Err(Answer::Sent),
            Err(_) => return Ok(()),
        };
        let inherited = self.lineage.of(caller);
        let is_agents_screen = inherited.is_agent && !inherited.is_first && errors.is_terminal();
        if !is_agents_screen && poll(&mut [PollFd::new(&errors, PollFlags::OUT)], Some(&Timespec::default())) == Ok(1) {
            let _ =
                rustix::io::write(&errors, format!("{}\n", &line[..line.floor_char_boundary(LONGEST_LINE)]).as_bytes());
        }
        Ok(())
    }
}
