//! A simulated machine: files, descriptors, environment and processes, for any language.
//!
//! Nothing happens on it. Each effect is recorded as a [`Step`], and files that the call makes are only remembered.
//! Where a value may be one of several, the command that needs it is run once for each: see [`choice`].
//!
//! A shell drives the machine directly, and keeps its own state beside it. The models of programs and of embedded code
//! see it as a [`Process`](process::Process). It knows none of them: it is handed its [`languages`].

mod as_process;
pub mod choice;
mod files;
pub mod languages;
mod launch;
mod network;
pub mod process;
mod recipes;
mod runner;
pub mod state;
pub mod streams;
mod variables;
mod wildcards;

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use crate::host::{Disk, Host};
use crate::model::effect::{Access, Effect, Invocation, Step};
use crate::model::hazard::{Excess, Hazard};
use crate::model::limits;
use crate::model::path::{RealPath, WrittenPath};
use crate::secrets::classify::Classifier;
use choice::Choices;
use files::{Selection, Source};
use languages::{Inheritance, Languages};
use process::{Elsewhere, Process};
use recipes::Subject;
use runner::ActiveCall;
pub use runner::Runner;
use state::State;
use streams::Stream;
use variables::Secret;
pub use variables::{Listed, name_length};
pub use wildcards::Globbing;

pub struct Machine<'h> {
    pub disk: Disk<'h>,
    is_sealed: &'h dyn Fn(&RealPath) -> bool,
    classifier: &'h Classifier,
    is_agent: fn(&str) -> bool,
    pub languages: &'h dyn Languages,
    steps: Vec<Step>,

    subject: Subject,
    work_left: usize,
    /// Work that look-ups have done, to be taken off at the next chance.
    debt: Cell<usize>,
    depth: usize,
    /// How many more scripts on the disk may turn out too long to follow, before the call itself counts as too large.
    long_scripts_left: usize,
    /// The script that is running has turned out so.
    has_cut_script: bool,
    /// The files that only scripts on the disk have written. Their text is only what could be foreseen of it.
    generated: BTreeSet<RealPath>,

    /// The files whose text has become words or variables, where no gap stands for it any more, with their place in `sources`.
    spelled_out: BTreeMap<String, u16>,

    /// The tables that gaps point into.
    sources: Vec<Source>,
    secrets: Vec<Secret>,
    selections: Vec<Selection>,
    /// The paths that a search finds, once they have been needed one by one. `None` if they are too many.
    results: BTreeMap<String, Option<Rc<[String]>>>,
    /// Real folders that a bare `*` has listed.
    swept: BTreeSet<RealPath>,
    /// Links, with their targets, that a doubtful branch replaced and that may so still be there.
    earlier_links: Vec<(RealPath, WrittenPath)>,

    /// The running process's folder and variables.
    pub state: State,
    pub descriptors: BTreeMap<u32, Stream>,
    pub within: Within,
    choices: Choices,
    calls: Vec<ActiveCall>,
}

/// What surrounds the running command. It is put back when a nested part ends.
#[derive(Clone, Default)]
pub struct Within {
    by: Option<Rc<Invocation>>,
    pub script: Option<Rc<RealPath>>,
    place: Option<Rc<Elsewhere>>,
    /// Branches that may or may not be taken.
    pub doubts: usize,
    /// Pipelines and background jobs.
    pub forks: usize,
    /// A loop whose rounds cannot be counted.
    pub repeats: bool,
    /// Each value that is assigned is shown, as under `set -x`.
    pub echoes_assignments: bool,
    /// What a shell that is started here gets beside its variables.
    pub for_shell: Inheritance,
}

impl<'h> Machine<'h> {
    /// `is_sealed` tells the files whose content must stay out of every value, and `is_agent` the names of agents' programs.
    pub fn new(
        host: &'h Host,
        languages: &'h dyn Languages,
        is_sealed: &'h dyn Fn(&RealPath) -> bool,
        classifier: &'h Classifier,
        is_agent: fn(&str) -> bool,
    ) -> Machine<'h> {
        Machine {
            disk: Disk::new(host),
            is_sealed,
            classifier,
            is_agent,
            languages,
            steps: Vec::new(),
            subject: Subject::Call { work_for_recipes: limits::RECIPE_WORK },
            work_left: limits::WORK,
            debt: Cell::new(0),
            depth: 0,
            long_scripts_left: limits::LONG_SCRIPTS,
            has_cut_script: false,
            generated: BTreeSet::new(),
            spelled_out: BTreeMap::new(),
            sources: Vec::new(),
            secrets: Vec::new(),
            selections: Vec::new(),
            results: BTreeMap::new(),
            swept: BTreeSet::new(),
            earlier_links: Vec::new(),
            state: State::default(),
            descriptors: BTreeMap::new(),
            within: Within::default(),
            choices: Choices::default(),
            calls: Vec::new(),
        }
    }

    fn record(&mut self, effect: Effect) {
        let Within { by, script, place, .. } = &self.within;
        self.steps.push(Step {
            effect,
            by: by.clone(),
            script: script.clone(),
            remote: place.is_some(),
            recipes: Vec::new(),
        });
    }

    /// Records that a command runs. What follows, up to the end of the enclosing [`Runner::nested`], is its doing.
    pub fn announce(&mut self, invocation: Invocation) {
        let invocation = Rc::new(Invocation {
            parent: self.within.by.take(),
            folder: self.state.folder.values()[0].clone(),
            ..invocation
        });
        self.within.by = Some(invocation.clone());
        self.record(Effect::Run(invocation));
    }

    /// Refuses the call, and stops all further work on it. If a script that was on the disk is merely long, as
    /// `./configure` is, only that script is given up.
    pub fn give_up(&mut self, what: Excess) {
        if self.work_left == 0 {
            return;
        }
        self.work_left = 0;
        let is_long_script = self.within.script.is_some() && matches!(what, Excess::Work | Excess::ShellSyntax);
        if is_long_script && self.long_scripts_left > 0 {
            self.long_scripts_left -= 1;
            self.has_cut_script = true;
        } else {
            self.hazard(Hazard::TooLarge(what));
        }
    }

    /// Whether a value of this many bytes is within the limits.
    pub fn afford(&mut self, bytes: usize) -> bool {
        if bytes > limits::TEXT_BYTES {
            self.give_up(Excess::Value);
        }
        self.spend(1 + bytes / 64)
    }

    /// All that has been done on it.
    pub fn finish(mut self) -> Vec<Step> {
        self.note_sweeps();
        // A file that only ever served as a key was read, and never shown.
        for source in self.sources.iter().filter(|source| source.used && !source.exposed) {
            if let Some(Effect::File(file)) = source.step.map(|step| &mut self.steps[step].effect) {
                file.access = Access::Digest;
            }
        }
        self.steps
    }
}
