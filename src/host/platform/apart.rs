//! Starting a program that nobody waits for.
//!
//! A client waits until every copy of its hook's pipes is closed. So the program must hold nothing of this process's but
//! the three streams that its command names.

use std::io;
use std::process::Command;

/// The program has a session of its own, and is no child of this process, which so has nothing to reap.
#[cfg(unix)]
pub fn start_apart(mut command: Command) -> io::Result<()> {
    use std::ffi::c_int;
    use std::os::unix::process::CommandExt;

    let listing = std::fs::read_dir(if cfg!(target_os = "linux") { "/proc/self/fd" } else { "/dev/fd" });
    let numbers = listing.into_iter().flatten().flatten().filter_map(|open| open.file_name().to_str()?.parse().ok());
    let others: Vec<c_int> = numbers.filter(|number| *number > libc::STDERR_FILENO).collect();
    // SAFETY: the closure runs between `fork` and `exec`, where it only reads the list and makes system calls. A signal set
    // is plain bits.
    unsafe {
        command.pre_exec(move || {
            others.iter().for_each(|number| _ = libc::fcntl(*number, libc::F_SETFD, libc::FD_CLOEXEC));
            let mut none = std::mem::zeroed();
            libc::sigemptyset(&mut none);
            libc::sigprocmask(libc::SIG_SETMASK, &none, std::ptr::null_mut());
            libc::setsid();
            match libc::fork() {
                -1 => Err(io::Error::last_os_error()),
                0 => Ok(()),
                _ => libc::_exit(0),
            }
        });
    }
    // This is the process in between, which has ended. The wait fails only if `SIGCHLD` is ignored, when none is needed.
    let _ = command.spawn()?.wait();
    Ok(())
}

#[cfg(windows)]
pub fn start_apart(mut command: Command) -> io::Result<()> {
    use std::os::windows::io::AsRawHandle;
    use windows_sys::Win32::Foundation::{HANDLE_FLAG_INHERIT, SetHandleInformation};

    for stream in [io::stdin().as_raw_handle(), io::stdout().as_raw_handle(), io::stderr().as_raw_handle()] {
        // SAFETY: the call only clears a flag, and fails for a handle that is not open. A child that is meant to have the
        // stream still gets a copy of it.
        unsafe { SetHandleInformation(stream, HANDLE_FLAG_INHERIT, 0) };
    }
    super::detach(&mut command);
    command.spawn().map(drop)
}
