//! Showing how far some long work has come.

use std::cell::Cell;
use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

/// Work that is done sooner shows nothing.
const QUIET: Duration = Duration::from_millis(700);

/// On a terminal it is one line that changes, and is wiped at the end. Elsewhere there is a line now and then.
pub struct Progress {
    next: Cell<Instant>,
    is_on_terminal: bool,
    is_shown: Cell<bool>,
}

impl Progress {
    pub fn new() -> Progress {
        let is_on_terminal = io::stderr().is_terminal();
        Progress { next: Cell::new(Instant::now() + QUIET), is_on_terminal, is_shown: Cell::new(false) }
    }

    pub fn show<T: Display + PartialOrd>(&self, doing: &str, done: T, total: T) {
        let now = Instant::now();
        let is_last = done == total && self.is_shown.get();
        if now < self.next.get() && !is_last {
            return;
        }
        self.next.set(now + Duration::from_millis(if self.is_on_terminal { 100 } else { 3000 }));
        self.is_shown.set(done < total);
        let line = format!("{doing} {done} of {total}");
        let _ = match (self.is_on_terminal, done < total) {
            (true, true) => write!(io::stderr(), "\r\x1b[K{line}"),
            (true, false) => write!(io::stderr(), "\r\x1b[K"),
            (false, _) => writeln!(io::stderr(), "{line}"),
        };
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.is_on_terminal && self.is_shown.get() {
            let _ = write!(io::stderr(), "\r\x1b[K");
        }
    }
}
