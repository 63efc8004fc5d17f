//! What each process inside the wall has inherited.
//!
//! Forks are not seen, so a process has the inherited of the nearest one above it that started a program.

use std::collections::HashMap;
use std::rc::Rc;

use super::caller::{self, Caller, Image};
use crate::model::text::Text;
use crate::sandbox::Job;
use crate::sandbox::inherited::{GitJob, InheritedRights};

/// A table of processes is cleared of those that have ended when it is this long, or twice as long as it then was.
pub const SHORTEST_TO_PRUNE: usize = 256;

#[derive(Clone)]
pub struct Origin {
    pub inherited: Rc<InheritedRights>,
    /// The command line that was started.
    pub argv: Rc<[Text]>,
}

struct KnownProcess {
    start_time: u64,
    origin: Origin,
    /// What the process was when it asked to start the program. It still is that, if the start has failed.
    before: Option<(Image, Origin)>,
}

pub struct Lineage {
    records: HashMap<u32, KnownProcess>,
    orphan: Origin,
    prune_at: usize,
    /// A git that makes a work tree has been started. Until then, no process need be looked up to rule that out.
    pub has_copying_git: bool,
}

impl Lineage {
    pub fn new(command: u32, job: &Job) -> Lineage {
        let origin = |inherited| Origin { inherited: Rc::new(inherited), argv: Rc::new([]) };
        let start_time = caller::parent_and_start(command).map_or(0, |(_, start_time)| start_time);
        let first = KnownProcess { start_time, origin: origin(InheritedRights::of_job(job)), before: None };
        Lineage {
            records: [(command, first)].into(),
            orphan: origin(InheritedRights::of_orphan(job)),
            prune_at: SHORTEST_TO_PRUNE,
            has_copying_git: false,
        }
    }

    /// The caller is about to start a program.
    pub fn note(&mut self, caller: &Caller, inherited: InheritedRights, argv: Vec<Text>) {
        let start_of = |process| caller::parent_and_start(process).map(|(_, start_time)| start_time);
        if self.records.len() >= self.prune_at {
            self.records.retain(|process, record| start_of(*process) == Some(record.start_time));
            self.prune_at = SHORTEST_TO_PRUNE.max(2 * self.records.len());
        }
        self.has_copying_git |= inherited.git == Some(GitJob::Copies);
        let process = caller.process();
        let before = caller::image_of(caller.thread).map(|image| (image, self.origin(caller).clone()));
        let origin = Origin { inherited: Rc::new(inherited), argv: argv.into() };
        self.records.insert(process, KnownProcess { start_time: start_of(process).unwrap_or(0), origin, before });
    }

    fn nearest(&self, mut process: u32) -> Option<&KnownProcess> {
        loop {
            let (parent, start_time) = caller::parent_and_start(process)?;
            match self.records.get(&process).filter(|record| record.start_time == start_time) {
                None if parent != std::process::id() => process = parent,
                record => return record,
            }
        }
    }

    pub fn origin(&self, caller: &Caller) -> &Origin {
        match self.nearest(caller.process()) {
            Some(KnownProcess { before: Some((image, before)), .. })
                if caller::image_of(caller.thread) == Some(*image) =>
            {
                before
            }
            Some(record) => &record.origin,
            None => &self.orphan,
        }
    }

    pub fn of(&self, caller: &Caller) -> Rc<InheritedRights> {
        self.origin(caller).inherited.clone()
    }
}
