//! Giving a session another controlling terminal. Where its process groups can stay, signals reach whom they did before.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::process::{Pid, Signal, WaitOptions, ioctl_tiocsctty, kill_process, setpgid, setsid, waitpid};
use rustix::termios::tcsetpgrp;

/// Whether the kernel lets a session's leader give up its terminal. That of macOS does not.
pub const CAN_CHANGE_TERMINAL: bool = cfg!(target_os = "linux");

/// This process must lead the session that `old` controls. Its group is then in the foreground of `new`.
pub fn change_controlling_terminal(old: BorrowedFd<'_>, new: BorrowedFd<'_>) -> io::Result<()> {
    empty_foreground(old)?;
    // SAFETY: this request takes no argument, and touches no memory of this process.
    if unsafe { libc::ioctl(old.as_raw_fd(), libc::TIOCNOTTY as _) } != 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(ioctl_tiocsctty(new)?)
}

/// Has a command lead a new session, which the terminal that is its input controls.
pub fn start_in_own_session(command: &mut Command) {
    let enter = || Ok(setsid().and_then(|_| ioctl_tiocsctty(rustix::stdio::stdin()))?);
    // SAFETY: it makes two system calls and allocates nothing, which is allowed after `fork`.
    unsafe { command.pre_exec(enter) };
}

/// The foreground group of a terminal that is given up gets `SIGHUP`. So this puts one there that has no members.
fn empty_foreground(terminal: BorrowedFd<'_>) -> io::Result<()> {
    // SAFETY: the child calls nothing but `pause`, which is allowed after `fork`.
    let child = match unsafe { libc::fork() } {
        0 => loop {
            // SAFETY: it takes no argument.
            unsafe { libc::pause() };
        },
        -1 => None,
        child => Pid::from_raw(child),
    };
    let child = child.ok_or_else(io::Error::last_os_error)?;
    let moved = setpgid(Some(child), Some(child)).and_then(|()| tcsetpgrp(terminal, child));
    kill_process(child, Signal::KILL)?;
    // It fails if `SIGCHLD` is ignored, but only once the child has gone.
    let _ = waitpid(Some(child), WaitOptions::empty());
    Ok(moved?)
}
