//! How much room and time a checkpoint has, and who hears of its progress.

use std::time::{Duration, Instant};

use crate::policy::Policy;

/// Is told what is being done, and how many bytes of how many are done.
pub type Progress<'a> = &'a dyn Fn(&str, u64, u64);

#[derive(Clone, Copy, Default)]
pub struct Settings<'a> {
    /// `undo.budget`, if the user has set it.
    pub budget: Option<u64>,
    /// No file is read after this. What is left stays pending, and the next checkpoint goes on with it.
    pub deadline: Option<Instant>,
    /// The same for the files that git has too, which are less worth waiting for.
    pub deadline_for_committed: Option<Instant>,
    pub progress: Option<Progress<'a>>,
}

impl<'a> Settings<'a> {
    /// For a process that a client waits for.
    pub fn within(time: Duration, budget: Option<u64>) -> Settings<'a> {
        let now = Instant::now();
        Settings { budget, deadline: Some(now + time), deadline_for_committed: Some(now + time / 2), progress: None }
    }

    /// For a person, who waits as long as it takes.
    pub fn patient(policy: Option<&Policy<'_>>, progress: Progress<'a>) -> Settings<'a> {
        Settings { budget: policy.and_then(Policy::undo_budget), progress: Some(progress), ..Settings::default() }
    }

    /// What takes the bytes of some work as they are done.
    pub(super) fn meter(&self, doing: &'static str, total: u64) -> impl FnMut(u64) + use<'a> {
        let (progress, mut done) = (self.progress, 0);
        move |bytes| {
            done += bytes;
            if let Some(progress) = progress {
                progress(doing, done.min(total), total);
            }
        }
    }
}
