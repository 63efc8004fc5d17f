//! Where the supervisor's calls come from.
//!
//! At first it takes them straight from the kernel. A job that opens many files, such as a parallel build, gets a thread
//! for each processor in front of it. Those answer plain reads on the caller's own processor, and pass on the rest.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::thread;

use libc::c_long;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

use super::caller::Caller;
use super::plan::Plan;
use super::{files, sys};

/// After this many calls the threads are worth starting.
const BUSY: usize = 300;
const MOST_THREADS: usize = 8;

pub struct Inbox {
    listener: Arc<OwnedFd>,
    plan: Arc<Plan>,
    count: usize,
    passed_on: Option<Receiver<(c_long, Caller)>>,
}

/// The next call and its number. `None` once nothing is left inside the wall.
fn receive(listener: BorrowedFd<'_>) -> Option<(c_long, Caller)> {
    let is_deserted = || {
        let mut polled = [PollFd::new(&listener, PollFlags::IN)];
        poll(&mut polled, Some(&Timespec::default())).is_ok() && polled[0].revents().contains(PollFlags::HUP)
    };
    loop {
        match sys::receive(listener) {
            Ok(call) => {
                return Some((
                    call.data.nr.into(),
                    Caller { thread: call.pid, id: call.id, arguments: call.data.args },
                ));
            }
            Err(Errno::INTR) => {}
            Err(Errno::NOENT) if !is_deserted() => {}
            Err(_) => return None,
        }
    }
}

impl Inbox {
    pub fn new(listener: Arc<OwnedFd>, plan: Arc<Plan>) -> Inbox {
        sys::prefer_direct_wake_up(listener.as_fd());
        Inbox { listener, plan, count: 0, passed_on: None }
    }

    fn start_threads(&mut self) {
        let (sender, passed_on) = mpsc::channel();
        for _ in 0..thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS) {
            let (listener, plan, sender) = (self.listener.clone(), self.plan.clone(), sender.clone());
            let sort = move || {
                while let Some((number, caller)) = receive(listener.as_fd()) {
                    if number == libc::SYS_openat && files::is_plain_read(&plan, &caller) {
                        sys::respond(listener.as_fd(), caller.id, None);
                    } else if sender.send((number, caller)).is_err() {
                        return;
                    }
                }
            };
            if thread::Builder::new().spawn(sort).is_err() {
                break;
            }
        }
        self.passed_on = Some(passed_on);
    }
}

impl Iterator for Inbox {
    type Item = (c_long, Caller);

    fn next(&mut self) -> Option<Self::Item> {
        self.count += 1;
        if self.count == BUSY && self.plan.splits_reads {
            self.start_threads();
        }
        self.passed_on.as_ref().and_then(|calls| calls.recv().ok()).or_else(|| receive(self.listener.as_fd()))
    }
}
