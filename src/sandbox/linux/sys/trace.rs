//! Reaching into another process: its memory, and `ptrace`.

use std::mem::zeroed;
use std::time::Duration;

use libc::{c_int, c_long, c_void};
use rustix::io::{Errno, Result};
use rustix::process::Pid;

use super::checked;

/// The signal of a stop at a system call.
const CALL_STOP: c_int = libc::SIGTRAP | 0x80;

/// Copies another process's memory, and returns how much there was.
pub fn read_memory(thread: u32, address: u64, buffer: &mut [u8]) -> Result<usize> {
    let here = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
    let there = libc::iovec { iov_base: address as *mut c_void, iov_len: buffer.len() };
    // SAFETY: the kernel writes only within `buffer`, and checks the other address itself.
    checked(unsafe { libc::process_vm_readv(thread as i32, &here, 1, &there, 1, 0) } as c_long)
        .map(|count| count as usize)
}

pub fn write_memory(thread: u32, address: u64, bytes: &[u8]) -> Result<()> {
    let here = libc::iovec { iov_base: bytes.as_ptr().cast_mut().cast(), iov_len: bytes.len() };
    let there = libc::iovec { iov_base: address as *mut c_void, iov_len: bytes.len() };
    // SAFETY: the kernel only reads `bytes`, and checks the other address itself.
    let count = checked(unsafe { libc::process_vm_writev(thread as i32, &here, 1, &there, 1, 0) } as c_long)?;
    if count as usize == bytes.len() { Ok(()) } else { Err(Errno::FAULT) }
}

/// Makes this thread a process's tracer, without stopping it.
pub fn trace(process: Pid) -> Result<()> {
    // SAFETY: this request takes no address, and its options by value.
    checked(unsafe { libc::ptrace(libc::PTRACE_SEIZE, process.as_raw_pid(), 0usize, 0usize) }).map(drop)
}

/// Has a traced process that stopped with `status` do what it would have done untraced.
pub fn resume(process: Pid, status: c_int) {
    let (signal, is_event) = (libc::WSTOPSIG(status), status >> 16 != 0);
    let (request, signal) = match is_event {
        false => (libc::PTRACE_CONT, signal),
        true if signal == libc::SIGTRAP => (libc::PTRACE_CONT, 0),
        // It has been stopped by a signal, and waits to be continued.
        true => (libc::PTRACE_LISTEN, 0),
    };
    // SAFETY: these requests take no address, and the signal by value.
    unsafe { libc::ptrace(request, process.as_raw_pid(), 0usize, signal as usize) };
}

/// Whether a process has stopped with `status` only because it is [`Held`].
pub fn is_own_stop(status: c_int) -> bool {
    libc::WIFSTOPPED(status) && (status >> 16 != 0 || libc::WSTOPSIG(status) == CALL_STOP)
}

/// A thread that waits in a call, and that runs no code of its own from the end of that call until this is dropped.
pub struct Held(libc::pid_t);

impl Held {
    /// It fails if another process traces the thread.
    pub fn new(thread: u32) -> Result<Held> {
        let thread = thread as libc::pid_t;
        // SAFETY: these requests take no address, and their options by value.
        unsafe {
            checked(libc::ptrace(libc::PTRACE_SEIZE, thread, 0usize, libc::PTRACE_O_TRACESYSGOOD as usize))?;
            libc::ptrace(libc::PTRACE_INTERRUPT, thread, 0usize, 0usize);
        }
        Ok(Held(thread))
    }

    /// It returns too if the thread dies.
    pub fn wait_for_end_of_call(&self) {
        let _ = self.wait_for_stop();
    }

    /// Another thread reaps children and would take the stop's report, so this asks until the thread has stopped.
    fn wait_for_stop(&self) -> Result<libc::siginfo_t> {
        loop {
            // SAFETY: the structure is plain numbers, and the kernel writes only within it.
            let mut cause: libc::siginfo_t = unsafe { zeroed() };
            if unsafe { libc::ptrace(libc::PTRACE_GETSIGINFO, self.0, 0usize, &raw mut cause) } == 0 {
                return Ok(cause);
            }
            let status =
                std::fs::read(super::super::procfs::entry(self.0 as u32, "status")).map_err(|_| Errno::SRCH)?;
            if ["\nState:\tZ", "\nTracerPid:\t0\n"]
                .iter()
                .any(|it| memchr::memmem::find(&status, it.as_bytes()).is_some())
            {
                return Err(Errno::SRCH);
            }
            std::thread::sleep(Duration::from_micros(10));
        }
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        if self.wait_for_stop().is_ok() {
            // SAFETY: this request takes no address.
            unsafe { libc::ptrace(libc::PTRACE_DETACH, self.0, 0usize, 0usize) };
        }
    }
}

/// Making a held thread do something else, once its call has been answered.
#[cfg(target_arch = "x86_64")]
impl Held {
    pub const CAN_BE_STEERED: bool = true;

    fn registers(&self) -> Result<libc::user_regs_struct> {
        self.wait_for_stop()?;
        // SAFETY: the registers are plain numbers, and the kernel writes only within them.
        let mut registers: libc::user_regs_struct = unsafe { zeroed() };
        checked(unsafe { libc::ptrace(libc::PTRACE_GETREGS, self.0, 0usize, &raw mut registers) })?;
        Ok(registers)
    }

    /// Sets the thread back to just before a call, which is then `number` with these first arguments.
    fn aim(&self, after_call: &libc::user_regs_struct, number: u64, [rdi, rsi, rdx]: [u64; 3]) -> Result<()> {
        const CALL_LENGTH: u64 = 2;
        let rip = after_call.rip - CALL_LENGTH;
        let registers = libc::user_regs_struct { rip, rax: number, orig_rax: u64::MAX, rdi, rsi, rdx, ..*after_call };
        // SAFETY: the kernel only reads the registers.
        checked(unsafe { libc::ptrace(libc::PTRACE_SETREGS, self.0, 0usize, &raw const registers) }).map(drop)
    }

    /// Lets the thread run to the end of its next call.
    fn run_call(&self) -> Result<()> {
        let (mut stops, mut signal) = (0, 0);
        while stops < 2 {
            // SAFETY: this request takes no address, and the signal by value.
            checked(unsafe { libc::ptrace(libc::PTRACE_SYSCALL, self.0, 0usize, signal as usize) })?;
            let cause = self.wait_for_stop()?;
            stops += usize::from(cause.si_code == CALL_STOP);
            // It is the one signal that can come while all are blocked.
            signal = if cause.si_signo == libc::SIGSTOP && cause.si_code <= 0 { libc::SIGSTOP } else { 0 };
        }
        Ok(())
    }

    /// Sets the signals that it blocks, and returns those that it did.
    fn block(&self, signals: u64) -> Result<u64> {
        let mut before = 0u64;
        // SAFETY: each set has the size that is given.
        unsafe {
            checked(libc::ptrace(libc::PTRACE_GETSIGMASK, self.0, size_of::<u64>(), &raw mut before))?;
            checked(libc::ptrace(libc::PTRACE_SETSIGMASK, self.0, size_of::<u64>(), &raw const signals))?;
        }
        Ok(before)
    }

    pub fn exit(self, status: u64) {
        let _ =
            self.registers().and_then(|registers| self.aim(&registers, libc::SYS_exit_group as u64, [status, 0, 0]));
    }

    /// Has it send its descriptor `wanted` over its socket `channel`, close that, and then make its own call again.
    pub fn send_descriptor(self, wanted: i32, channel: i32) -> Result<()> {
        const BELOW_RED_ZONE: u64 = 256;
        let own = self.registers()?;
        let message = (own.rsp - BELOW_RED_ZONE) & !15;
        let (vector, control) = (message + 56, message + 72);
        let kind = (libc::SCM_RIGHTS as u64) << 32 | libc::SOL_SOCKET as u64;
        // A `msghdr`, an `iovec` of one byte, and a `cmsghdr` with the descriptor.
        let words = [0, 0, vector, 1, control, 24, 0, message, 1, 20, kind, u64::from(wanted as u32)];
        let blocked = self.block(u64::MAX)?;
        let call = |number: c_long, arguments| self.aim(&own, number as u64, arguments).and_then(|()| self.run_call());
        let sent = write_memory(self.0 as u32, message, &words.map(u64::to_ne_bytes).concat())
            .and_then(|()| call(libc::SYS_sendmsg, [channel as u64, message, libc::MSG_DONTWAIT as u64]));
        call(libc::SYS_close, [channel as u64, 0, 0])?;
        self.block(blocked)?;
        self.aim(&own, own.orig_rax, [own.rdi, own.rsi, own.rdx]).and(sent)
    }
}

#[cfg(not(target_arch = "x86_64"))]
impl Held {
    pub const CAN_BE_STEERED: bool = false;

    pub fn exit(self, _: u64) {}

    pub fn send_descriptor(self, _: i32, _: i32) -> Result<()> {
        Err(Errno::NOSYS)
    }
}
