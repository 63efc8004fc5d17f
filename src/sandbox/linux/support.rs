//! Whether this machine can hold the wall, and the true cause where it cannot.

use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use rustix::io::Errno;
use rustix::process::{Pid, WaitOptions};

use super::sys::{self, Held};
use super::{borrow, filter, procfs};

/// It came with Linux 5.19, as did waits that a signal cannot cut short. Without those, a call could be made twice.
const LEAST_LANDLOCK: i64 = 2;
const YAMA_SETTING: &str = "/proc/sys/kernel/yama/ptrace_scope";

/// What the supervisor reads in a child, to see that it can.
static SAMPLE: u8 = 1;

/// The version of Landlock.
pub fn check_landlock() -> Result<i64, String> {
    match sys::landlock_version() {
        _ if filter::ARCHITECTURE == 0 => Err("the kernel wall needs an x86-64 or arm64 processor".to_owned()),
        Ok(version) if version >= LEAST_LANDLOCK => Ok(version),
        Ok(version) => Err(format!("this kernel has Landlock {version}, and the wall needs Linux 5.19 or later")),
        Err(Errno::OPNOTSUPP) => {
            Err("Landlock is off: add `landlock` to `lsm=` on the kernel's command line".to_owned())
        }
        Err(Errno::PERM) => {
            Err("an outer filter, such as a container's seccomp profile, withholds Landlock".to_owned())
        }
        Err(_) => Err("this kernel has no Landlock. The wall needs Linux 5.19 or later, with Landlock on".to_owned()),
    }
}

pub fn install_filter(program: &[libc::sock_filter]) -> Result<OwnedFd, String> {
    let installed = rustix::thread::set_no_new_privs(true).and_then(|()| sys::install_filter(program));
    installed.map_err(|errno| match errno {
        Errno::BUSY => "another seccomp supervisor watches this process already, and they do not nest. WSL 2 has one \
                        while `networkingMode=mirrored` is set in .wslconfig"
            .to_owned(),
        Errno::INVAL => "this kernel's seccomp is too old: the wall needs Linux 5.19 or later".to_owned(),
        errno => format!("the system-call filter cannot be installed: {errno}"),
    })
}

/// Tries to read the memory and take a descriptor of a child that was forked from this process, and waits.
pub fn check_reach(child: Pid) -> Result<(), String> {
    let thread = child.as_raw_pid() as u32;
    // Root passes Yama's second level only with a capability that the wall gives up.
    let scope = std::fs::read_to_string(YAMA_SETTING).ok().and_then(|scope| scope.trim().parse::<u8>().ok());
    if let Some(scope @ 2..) = scope {
        return Err(format!(
            "Yama's ptrace_scope is {scope}, so the supervisor cannot read a call's arguments. It needs 0 or 1"
        ));
    }
    if procfs::listed(std::process::id()) == 0 {
        return Err(
            "an outer sandbox has left /proc as it was, and the wall needs Linux 6.9 or later for that".to_owned()
        );
    }
    let outer = "an outer filter, such as a container's seccomp profile, withholds";
    // Any other error is that of a child that has ended, and has said why.
    if let Err(Errno::PERM | Errno::NOSYS) = sys::read_memory(thread, (&raw const SAMPLE) as u64, &mut [0]) {
        return Err(format!("{outer} process_vm_readv"));
    }
    match borrow::copy_descriptor(thread, 0) {
        Err(Errno::PERM | Errno::NOSYS)
            if !Held::CAN_BE_STEERED || Held::new(thread).is_err_and(|it| it != Errno::SRCH) =>
        {
            Err(format!(
                "{outer} pidfd_getfd, and ptrace cannot stand in for it here. Allow that call, or add CAP_SYS_PTRACE"
            ))
        }
        _ => Ok(()),
    }
}

/// What this kernel can enforce, or why it cannot. Each mechanism is really tried, on a child that does nothing.
#[allow(unsafe_code, reason = "only the caller knows that it has one thread")]
pub fn kernel() -> Result<String, String> {
    let version = check_landlock()?;
    let (mut parent_end, mut child_end) = UnixStream::pair().map_err(|cause| cause.to_string())?;
    let program = filter::program(&filter::Needs::default());
    // SAFETY: the commands that ask have joined every thread that they have started.
    let Some(child) = unsafe { sys::fork() }.map_err(|errno| format!("no process can be started: {errno}"))? else {
        drop(parent_end);
        let failure = install_filter(&program).err().unwrap_or_default();
        let _ = child_end.write_all(failure.as_bytes()).and_then(|()| child_end.shutdown(std::net::Shutdown::Write));
        let _ = child_end.read(&mut [0]);
        sys::exit_at_once()
    };
    drop(child_end);
    let mut failure = String::new();
    let _ = parent_end.read_to_string(&mut failure);
    let outcome = if failure.is_empty() { check_reach(child) } else { Err(failure) };
    drop(parent_end);
    let _ = rustix::process::waitpid(Some(child), WaitOptions::empty());
    outcome.map(|()| format!("files, programs, sockets and the network (Landlock {version})"))
}
