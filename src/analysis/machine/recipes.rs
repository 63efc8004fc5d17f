//! Following the recipes of make, just and task on a copy of the machine, so that the rest of the call is analysed
//! exactly as if they had not been looked at.

use std::rc::Rc;

use super::choice::Possible;
use super::files::Source;
use super::process::Process;
use super::state::Unassigned;
use super::streams::Stream;
use super::{Machine, Runner};
use crate::model::effect::{Effect, Invocation, Step};
use crate::model::limits;
use crate::model::path::{LastLink, RealPath};
use crate::model::text::Text;

/// The work that is kept back for each part that is still to come. An ordinary command takes less.
const WORK_OF_PART: usize = 500;

/// What a machine plays.
#[derive(Clone, Copy, PartialEq)]
pub enum Subject {
    Call { work_for_recipes: usize },
    Recipes,
}

impl<'h> Machine<'h> {
    pub(super) fn follow_recipes(&mut self, file: &str, body: &mut dyn FnMut(&mut dyn Process)) {
        let Some(runner) = self.within.by.clone() else { return };
        match self.subject {
            // The sandbox meets each command of a recipe when it really starts.
            _ if self.disk.host.is_view_of_program() => {}
            Subject::Call { work_for_recipes: 0 } => {}
            Subject::Call { work_for_recipes } => {
                let mut copy = self.copy_for_recipes(work_for_recipes);
                copy.play_recipes(file, &runner, body);
                self.subject = Subject::Call { work_for_recipes: copy.work_left };
                let is_start = |step: &&mut Step| matches!(&step.effect, Effect::Run(run) if Rc::ptr_eq(run, &runner));
                if let Some(start) = self.steps.iter_mut().rfind(is_start) {
                    start.recipes.extend(copy.finish());
                }
            }
            Subject::Recipes => self.play_recipes(file, &runner, body),
        }
    }

    fn copy_for_recipes(&mut self, work: usize) -> Machine<'h> {
        let mut copy = Machine {
            subject: Subject::Recipes,
            work_left: work,
            depth: self.depth,
            long_scripts_left: 0,
            sources: self.sources.iter().map(|source| Source { step: None, ..source.clone() }).collect(),
            secrets: self.secrets.clone(),
            selections: self.selections.clone(),
            state: self.state.clone(),
            within: self.within.clone(),
            ..Machine::new(self.disk.host, self.languages, self.is_sealed, self.classifier, self.is_agent)
        };
        copy.disk.made = self.disk.made.clone();
        copy.descriptors.insert(0, Stream::holding(self.stream(0).text()));
        // A recipe's shell has variables from files that are not read, so one that nobody set is never taken as empty.
        copy.state.unassigned = Possible::sure(Unassigned::Unknown);
        copy.spend(WORK_OF_PART + self.sources.len() + 10 * self.disk.made.len());
        copy
    }

    fn play_recipes(&mut self, file: &str, runner: &Invocation, body: &mut dyn FnMut(&mut dyn Process)) {
        let file = Rc::new(self.locate(file, LastLink::Follow).real);
        let arguments = Vec::from_iter(runner.argv.iter().map(Text::to_string));
        self.call(file.as_str(), &arguments, |machine| {
            machine.within.script = Some(file.clone());
            body(machine);
        });
    }

    pub(super) fn run_part(&mut self, later: usize, body: &mut dyn FnMut(&mut dyn Process)) {
        let (state, work) = (self.state.clone(), self.work_left);
        let share = (work / (later + 1)).max(work.saturating_sub(later * WORK_OF_PART) / 4 * 3);
        self.work_left = share;
        self.each_choice(&mut |machine| {
            machine.state = state.clone();
            body(machine);
        });
        self.work_left += work - share;
        self.state = state;
    }

    /// The call's own text comes first, so half of the work is kept for that.
    pub(super) fn may_load_files(&self) -> bool {
        self.subject == Subject::Recipes || self.work_left > limits::WORK / 2
    }

    pub(super) fn is_too_long_for_recipe(&self, script: &RealPath) -> bool {
        self.subject == Subject::Recipes && self.disk.host.size(script) > Some(limits::RECIPE_SCRIPT_BYTES)
    }
}
