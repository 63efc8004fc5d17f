//! Giving a command a whole terminal in place of the one that it was to have.
//!
//! Programs take it that their input, their output and `/dev/tty` are one terminal. So the command gets the *inner*
//! one, which a [relay](super::relay) reads, for all of them. That one echoes, edits lines and ends them, while the
//! *outer* one only carries bytes.

use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::termios::{self, LocalModes, OptionalActions, OutputModes, SpecialCodeIndex, Termios, Winsize};

use super::relay;
use crate::host::platform;

/// How often the terminals are compared. Nothing tells this process of a change in size or modes.
const GLANCE: Duration = Duration::from_millis(20);
/// No terminal holds a longer line.
const LINE_BYTES: usize = 4 << 10;
const SIGNAL_KEYS: [SpecialCodeIndex; 3] = [SpecialCodeIndex::VINTR, SpecialCodeIndex::VQUIT, SpecialCodeIndex::VSUSP];

/// What the outer terminal is to this process.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// It controls the session that this process leads. The inner terminal takes that over.
    Controlling,
    /// It controls a session that this process cannot take to another terminal. The command gets a session of its own.
    Foreground,
    /// It is only a file, as in a sandbox. Its Ctrl-C is for processes outside, and must still reach them.
    Streams,
}

impl Role {
    /// `None` unless the three standard streams are one terminal, which no other job of the session needs. A job in the
    /// foreground can have that if it `is_for_command`, and so is no person's, who may type ahead for the next program.
    pub fn of_own_terminal(is_for_command: bool) -> Option<Role> {
        let input = io::stdin();
        if !is_one_terminal([input.as_fd(), io::stdout().as_fd(), io::stderr().as_fd()]) {
            return None;
        }
        let Ok(leader) = termios::tcgetsid(&input) else { return Some(Role::Streams) };
        let is_leader = leader == rustix::process::getpid();
        let is_in_foreground = termios::tcgetpgrp(&input) == Ok(rustix::process::getpgrp());
        if is_leader && platform::CAN_CHANGE_TERMINAL {
            Some(Role::Controlling)
        } else {
            (is_in_foreground && (is_leader || is_for_command)).then_some(Role::Foreground)
        }
    }

    /// Whether the keys that send signals are for the outer terminal's processes.
    fn shares_signals(self) -> bool {
        match self {
            Role::Controlling => false,
            Role::Foreground => rustix::process::getpgrp() != rustix::process::getpid(),
            Role::Streams => true,
        }
    }
}

pub fn is_one_terminal([input, output, errors]: [BorrowedFd<'_>; 3]) -> bool {
    input.is_terminal() && [output, errors].into_iter().all(|other| relay::identity(other) == relay::identity(input))
}

/// The two terminals. When this is dropped, the outer one gets the modes that the command has left.
pub struct Terminal {
    ends: Arc<Ends>,
    /// What is written here is typed at the inner terminal.
    keyboard: Option<File>,
}

struct Ends {
    role: Role,
    outer: File,
    inner: File,
    is_given_back: Mutex<bool>,
}

impl Terminal {
    /// `keyboard` is the other end of `inner`.
    pub fn take_over(role: Role, outer: OwnedFd, inner: OwnedFd, mut keyboard: File) -> io::Result<Terminal> {
        let outer = File::from(outer);
        let modes = termios::tcgetattr(&outer)?;
        set_modes(&inner, &modes)?;
        let ends = Arc::new(Ends { role, outer, inner: inner.into(), is_given_back: Mutex::new(false) });
        let mut terminal = Terminal { ends, keyboard: None };
        terminal.ends.move_typed_ahead(&modes, &mut keyboard)?;
        if role == Role::Controlling {
            platform::change_controlling_terminal(terminal.ends.outer.as_fd(), terminal.ends.inner.as_fd())?;
        }
        terminal.keyboard = Some(keyboard);
        Ok(terminal)
    }

    pub fn role(&self) -> Role {
        self.ends.role
    }

    /// What the command gets for a standard stream.
    pub fn inner(&self) -> io::Result<OwnedFd> {
        self.ends.inner.try_clone().map(OwnedFd::from)
    }

    /// Call this once the command has started, so that it is there for the first Ctrl-C.
    pub fn start_passing_input(&mut self) -> io::Result<()> {
        if let Some(keyboard) = self.keyboard.take() {
            let (ends, size) = (Arc::clone(&self.ends), termios::tcgetwinsize(&keyboard)?);
            thread::Builder::new().spawn(move || ends.pass_input(keyboard, size))?;
        }
        Ok(())
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let Ends { outer, inner, is_given_back, .. } = &*self.ends;
        *is_given_back.lock().unwrap_or_else(PoisonError::into_inner) = true;
        if let Ok(mut modes) = termios::tcgetattr(inner) {
            let _ = set_modes(outer, &modes);
            // A background job's lines are now ended by the outer terminal.
            modes.output_modes -= OutputModes::OPOST;
            let _ = set_modes(inner, &modes);
        }
    }
}

impl Ends {
    /// Makes the outer terminal raw. What it has taken in so far, it has also echoed, so the inner one must not.
    fn move_typed_ahead(&self, modes: &Termios, keyboard: &mut File) -> io::Result<()> {
        let mut typed = Vec::new();
        let mut piece = [0; LINE_BYTES];
        // Ctrl-D shows only as a read that ends with no line break, and only until the terminal is raw.
        while modes.local_modes.contains(LocalModes::ICANON) && typed.len() < LINE_BYTES && self.is_typed_at()? {
            let length = (&self.outer).read(&mut piece)?;
            typed.extend(&piece[..length]);
            if !piece[..length].ends_with(b"\n") {
                typed.push(modes.special_codes[SpecialCodeIndex::VEOF]);
            }
        }
        set_modes(&self.outer, &self.outer_modes(modes))?;
        if self.is_typed_at()? {
            let length = (&self.outer).read(&mut piece[typed.len().min(LINE_BYTES)..])?;
            typed.extend(&piece[..length]);
        }
        let mut silent = modes.clone();
        silent.local_modes -= LocalModes::ECHO | LocalModes::ECHONL;
        set_modes(&self.inner, &silent)?;
        keyboard.write_all(&typed)?;
        // Linux takes input in later, unless it is asked for it.
        has_input(&self.inner, Duration::ZERO)?;
        set_modes(&self.inner, modes)
    }

    fn is_typed_at(&self) -> io::Result<bool> {
        has_input(&self.outer, Duration::ZERO)
    }

    fn outer_modes(&self, inner: &Termios) -> Termios {
        let mut modes = inner.clone();
        modes.make_raw();
        if self.role.shares_signals() {
            modes.local_modes |= inner.local_modes & LocalModes::ISIG;
        }
        modes
    }

    /// Ends when the outer terminal hangs up. So does the relay, and with both gone, the inner terminal hangs up too.
    fn pass_input(&self, mut keyboard: File, mut size: Winsize) -> io::Result<()> {
        let mut piece = [0; LINE_BYTES];
        loop {
            let is_typed_at = has_input(&self.outer, GLANCE)?;
            {
                let is_given_back = self.is_given_back.lock().unwrap_or_else(PoisonError::into_inner);
                if *is_given_back {
                    return Ok(());
                }
                self.follow_size(&mut size)?;
                self.follow_signal_keys()?;
            }
            if is_typed_at {
                match (&self.outer).read(&mut piece) {
                    Ok(0) => return Ok(()),
                    Ok(length) => keyboard.write_all(&piece[..length])?,
                    Err(cause) if matches!(cause.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
                    Err(cause) => return Err(cause),
                }
            }
        }
    }

    /// Only a change is passed on, so a size that the command has set stays.
    fn follow_size(&self, last: &mut Winsize) -> io::Result<()> {
        let size = termios::tcgetwinsize(&self.outer)?;
        if std::mem::replace(last, size) != size {
            termios::tcsetwinsize(&self.inner, size)?;
        }
        Ok(())
    }

    fn follow_signal_keys(&self) -> io::Result<()> {
        if self.role.shares_signals() {
            let keys = |modes: &Termios| {
                (modes.local_modes & LocalModes::ISIG, SIGNAL_KEYS.map(|key| modes.special_codes[key]))
            };
            let wanted = self.outer_modes(&termios::tcgetattr(&self.inner)?);
            if keys(&wanted) != keys(&termios::tcgetattr(&self.outer)?) {
                set_modes(&self.outer, &wanted)?;
            }
        }
        Ok(())
    }
}

fn set_modes(terminal: impl AsFd, modes: &Termios) -> io::Result<()> {
    Ok(termios::tcsetattr(terminal, OptionalActions::Now, modes)?)
}

/// A hang-up counts as input.
fn has_input(terminal: &File, patience: Duration) -> io::Result<bool> {
    let patience = Timespec::try_from(patience).map_err(io::Error::other)?;
    Ok(rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(terminal, PollFlags::IN)], Some(&patience)))? > 0)
}
