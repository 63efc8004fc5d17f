//! Keeping protected content apart from code that the agent can write.
//!
//! A process that has loaded such code, or that another has reached into, is not believed to be a reader. One that has
//! been given protected content cannot be reached into. All others may be debugged as usual.

use std::collections::{HashMap, HashSet};

use rustix::fs;
use rustix::io::Errno;
use rustix::process::{Pid, Resource, Rlimit};

use super::caller::{self, Caller, Image};
use super::lineage::SHORTEST_TO_PRUNE;
use super::procfs;
use super::request::Target;
use super::supervisor::{Answer, Handled, Supervisor};
use crate::model::path::RealPath;
use crate::model::rule::Rule;
use crate::sandbox::plan::finding;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Mark {
    /// It goes with a fork, and ends with the start of another program.
    Image(Image),
    /// By number and start time. It outlasts the start of another program.
    Process(u32, u64),
}

#[derive(Default)]
struct Notes {
    /// How other code has got in, as the end of a sentence.
    tampering: Option<String>,
    holds_content: bool,
    /// The files that it gets only once.
    has_had: HashSet<RealPath>,
}

#[derive(Default)]
pub struct Memory {
    notes: HashMap<Mark, Notes>,
    prune_at: usize,
    /// The libraries that have been found to be fixed.
    libraries: HashSet<RealPath>,
}

fn image_mark(thread: u32) -> Option<Mark> {
    caller::image_of(thread).map(Mark::Image)
}

fn process_mark(thread: u32) -> Option<Mark> {
    let process = caller::process_of(thread);
    caller::parent_and_start(process).map(|(_, start_time)| Mark::Process(process, start_time))
}

impl Memory {
    fn on(&mut self, mark: Mark) -> &mut Notes {
        if self.notes.len() >= self.prune_at.max(SHORTEST_TO_PRUNE) {
            let numbers = |folder: String| {
                let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
                entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).map(procfs::own)
            };
            // A process whose first thread has ended shows its image only in the others.
            let image =
                |process| image_mark(process).or_else(|| numbers(procfs::entry(process, "task")).find_map(image_mark));
            let marks = numbers("/proc".to_owned()).flat_map(|process| [image(process), process_mark(process)]);
            let living: HashSet<Mark> = marks.flatten().collect();
            self.notes.retain(|mark, _| living.contains(mark));
            self.prune_at = 2 * self.notes.len();
        }
        self.notes.entry(mark).or_default()
    }

    pub fn tampering(&self, thread: u32) -> Option<String> {
        let marks = [image_mark(thread), process_mark(thread)];
        marks.iter().flatten().find_map(|mark| self.notes.get(mark)?.tampering.clone())
    }

    /// The caller is about to get protected content. A core dump would put that in the open.
    pub fn note_holder(&mut self, caller: &Caller) -> Handled<()> {
        let notes = self.on(image_mark(caller.thread).ok_or(Errno::ACCESS)?);
        if !std::mem::replace(&mut notes.holds_content, true)
            && let Some(process) = Pid::from_raw(caller.thread as i32)
        {
            let _ =
                rustix::process::prlimit(Some(process), Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
        }
        Ok(())
    }

    /// Whether this is the first time that the caller's process gets a file.
    pub fn is_first_look(&mut self, caller: &Caller, real: &RealPath) -> bool {
        process_mark(caller.thread).is_some_and(|mark| self.on(mark).has_had.insert(real.clone()))
    }
}

impl Supervisor<'_> {
    pub fn load_code(&mut self, caller: &Caller, descriptor: i32) -> Handled {
        let library = caller.target(&Target::Descriptor(descriptor))?;
        let has_a_name = fs::fstat(&library.handle)?.st_nlink > 0;
        if has_a_name && (self.memory.libraries.contains(&library.real) || self.plan.is_fixed_library(&library.real)) {
            self.memory.libraries.insert(library.real);
        } else {
            let how = || format!("it has loaded {}, which the sandbox can change", library.real.show());
            self.memory.on(image_mark(caller.thread).ok_or(Errno::ACCESS)?).tampering.get_or_insert_with(how);
        }
        Ok(Answer::Kernel)
    }

    pub fn inspect(&mut self, caller: &Caller, thread: u32) -> Handled {
        let namespace = |entry: String| fs::readlink(entry, Vec::new()).ok();
        // In a namespace of its own, the number is that of some other process.
        if namespace(caller.entry("ns/pid")) != namespace("/proc/self/ns/pid".to_owned()) {
            return Err(Errno::PERM.into());
        }
        self.reach_into(caller, thread).map(|()| Answer::Kernel)
    }

    /// Whether the caller may read or steer a thread, as far as what that holds goes.
    pub fn reach_into(&mut self, caller: &Caller, thread: u32) -> Handled<()> {
        let Some(image) = image_mark(thread) else { return Ok(()) };
        let is_itself = image_mark(caller.thread) == Some(image) && self.memory.tampering(caller.thread).is_none();
        if is_itself || self.lineage.of(caller).trusted_as.is_some() {
            return Ok(());
        } else if self.memory.notes.get(&image).is_some_and(|notes| notes.holds_content) {
            let message = "It would reach into a process that has been given a hidden file or a credential.";
            return Err(finding(Rule::PathsHidden, message.to_owned()).into());
        }
        for mark in [Some(image), process_mark(thread)].into_iter().flatten() {
            self.memory.on(mark).tampering.get_or_insert_with(|| "another process has traced it".to_owned());
        }
        Ok(())
    }
}
