//! Holds what a call would do against the layers of policy and the built-in rules.
//!
//! Each step is judged alone, every objection becomes a [`Finding`], and the strictest one wins. Nothing here takes one
//! back, so the order of layers, entries and steps cannot matter. An objection has one of two sources:
//!
//! - An entry of a `hidden`, `readonly`, `deny` or `ask` list, or a `[[rule]]`. No exception lifts it.
//! - A row of the [`builtin`] table. `unknown`, `[outside]` and the `default` keys are rows too, so there is one
//!   account of who may lift what: [`trial::Trial::raise`].

mod briefing;
mod builtin;
mod command;
#[cfg(test)]
mod command_tests;
mod committed;
mod decision;
mod deploys;
mod entry;
mod except;
mod expression;
mod files;
#[cfg(test)]
mod git_tests;
mod keys;
mod layer;
mod lift;
mod lint;
mod load;
mod network;
mod outline;
mod path_list;
mod places;
mod reach;
mod reader;
#[cfg(test)]
mod recipe_tests;
mod recipes;
mod secret_files;
#[cfg(test)]
mod sending_tests;
mod services;
mod session_limits;
mod sources;
mod survey;
mod tables;
#[cfg(test)]
mod tests;
mod trial;
mod view;
mod wall;

use crate::model::effect::Invocation;
use crate::model::names::UNATTENDED_VARIABLE;
pub use builtin::{Description, descriptions, exceptable_rules, explain};
pub use committed::CommittedLines;
pub use decision::{Decision, Finding};
pub use keys::is_needed_to_run;
pub use lift::{Audience, Judged, Lift};
pub use load::RecordState;
pub use outline::{Limit, LimitKind, SecretPlace};
pub use places::{SYSTEM_POLICY, build_tree_around, is_installed, is_name_of_generated_folder, is_system_tree};
pub use session_limits::{Measure, SessionLimit};
pub use survey::{DECOY_NAME, Protected, Protection};
pub use view::View;
#[cfg(unix)]
pub use wall::LinkedPlace;
pub use wall::SETTINGS_RULES;

use crate::analysis::program::Catalog;
use crate::host::{Family, Host, Notifier};
use crate::model::call::Call;
use crate::model::effect::{Access, Step};
use crate::model::path::{Located, RealPath, WrittenPath};
use crate::model::rule::Rule;
use crate::model::verdict::Verdict;
use layer::Layer;
use places::Places;
use trial::Trial;

pub struct Policy<'h> {
    host: &'h Host,
    catalog: Catalog,
    /// The files that exist, from the system's to the job's.
    layers: Vec<Layer>,
    /// Of each work tree whose files could be read.
    records: Vec<(RealPath, RecordState)>,
    places: Places<'h>,
}

/// A `[[test]]`.
pub struct TestCase<'p> {
    /// `FILE:LINE`, safe to print.
    pub location: String,
    pub call: Call,
    pub expect: Verdict,
    /// The id of a rule that must give that verdict.
    pub rule: Option<&'p str>,
}

/// Whether a path is in neither the project, nor a temp folder, nor a cache.
pub fn is_outside(host: &Host, real: &RealPath) -> bool {
    Places::new(host).zone(real) == places::Zone::Outside
}

impl<'h> Policy<'h> {
    /// Reads every layer. `job` is the absolute path that `--policy` names; without it, `DRYSTONE_POLICY` names one.
    ///
    /// A file that has changed is taken as it is. The policy in force comes from `state::policies`, which first settles who
    /// has changed it. This alone is for trying a policy out, and for `init`, which accepts the files.
    pub fn read(host: &'h Host, job: Option<&WrittenPath>) -> anyhow::Result<Policy<'h>> {
        let catalog = Catalog::load(host)?;
        let places = Places::new(host);
        let (layers, records) = load::all_layers(&places, job)?;
        Ok(Policy { host, catalog, layers, records, places })
    }

    /// Whether a text would load as a project's policy.
    pub fn is_valid(host: &Host, text: &str) -> bool {
        reader::read(host, text, &mut Layer::default()).is_ok()
    }

    /// The work trees whose records are in this state or a worse one.
    pub fn trees_to_review(&self, least: RecordState) -> Vec<&RealPath> {
        self.records.iter().filter(|(_, state)| *state >= least).map(|(root, _)| root).collect()
    }

    pub fn family(&self) -> &Family {
        self.places.family()
    }

    /// All but those of other work trees, which bring only their objections.
    fn own_layers(&self) -> impl Iterator<Item = &Layer> {
        self.layers.iter().filter(|layer| !layer.is_of_other_tree())
    }

    /// Whether the project's own files may do more than tighten.
    pub fn is_project_trusted(&self) -> bool {
        load::is_project_trusted(&self.places, &self.layers)
    }

    /// Whether nobody is there to be asked.
    pub fn is_unattended(&self) -> bool {
        self.own_layers().any(|layer| layer.unattended)
            || self.host.var(UNATTENDED_VARIABLE).is_some_and(|value| matches!(value.as_str(), "1" | "true"))
    }

    /// The project, and then the other worktrees of its repository.
    pub fn work_trees(&self) -> &[RealPath] {
        self.places.roots()
    }

    /// Whether a command pushes or publishes something.
    pub fn sends(&self, command: &Invocation) -> bool {
        let fits_any = |patterns: &[&str]| {
            let mut candidates = command::candidates(patterns, command);
            candidates
                .any(|pattern| command::fit(self, &pattern, command, command::Purpose::Objection) == command::Fit::Yes)
        };
        (fits_any(services::PUSHES) || fits_any(services::PUBLISH.any))
            && !services::is_dry_run(command)
            && !fits_any(services::DRY_PUSHES)
            && !fits_any(services::PUBLISH.unless)
    }

    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    pub fn decide(&self, call: &Call, steps: &[Step]) -> Decision {
        let mut trial = Trial::new(self);
        trial.steps = steps;
        trial.call(call);
        for (index, step) in steps.iter().enumerate() {
            trial.judge(index, step);
            trial.judge_recipes(index, step);
        }
        trial.finish()
    }

    /// Adds the objection of a built-in rule that only acting on a decision can bring to light.
    pub fn add_objection(&self, decision: &mut Decision, rule: Rule, what: &str) {
        let mut trial = Trial::new(self);
        trial.decision = std::mem::take(decision);
        trial.raise(rule, || what.to_owned());
        *decision = trial.finish();
    }

    /// What each `[[rule]]` of this id is: its verdict, and its place and reason.
    pub fn custom_rules(&self, id: &str) -> Vec<(Verdict, String)> {
        let rules = self.layers.iter().flat_map(|layer| layer.rules.iter().map(move |rule| (layer, rule)));
        let describe = |(layer, rule): (&Layer, &layer::CustomRule)| {
            (
                rule.verdict,
                format!("A [[rule]] in {}. {}", layer.cite(rule.at), rule.reason.as_deref().unwrap_or_default()),
            )
        };
        rules.filter(|(_, rule)| rule.id == id).map(describe).collect()
    }

    /// The tests of every layer.
    pub fn tests(&self) -> impl Iterator<Item = TestCase<'_>> {
        self.own_layers().flat_map(|layer| {
            layer.tests.iter().map(|test| TestCase {
                location: layer.cite(test.at),
                call: Call {
                    tool: test.tool.clone().unwrap_or_default(),
                    cwd: self.host.project.written().clone(),
                    acts: Vec::from_iter(test.act.clone()),
                    ..Call::default()
                },
                expect: test.expect,
                rule: test.rule.as_deref(),
            })
        })
    }

    /// Whether the content of a file must stay out of the analysis, and so out of every message.
    pub fn is_sealed(&self, real: &RealPath) -> bool {
        self.decide_on_reading(real).intended() != Verdict::Allow
    }

    /// What protects the content of a file, with no command around it.
    fn decide_on_reading(&self, real: &RealPath) -> Decision {
        let mut trial = Trial::new(self);
        trial.guard(Access::Read, &Located::at(real.clone(), self.host.kind(real)), None);
        trial.finish()
    }

    /// Whether a file is part of the system or of a dependency.
    pub fn is_dependency(&self, file: &RealPath) -> bool {
        places::is_installed(file) || self.places.in_dependencies(file) || self.places.is_package_cache(file)
    }

    pub fn is_package_cache(&self, file: &RealPath) -> bool {
        self.places.is_package_cache(file)
    }

    pub fn is_in_store(&self, file: &RealPath) -> bool {
        self.places.credential_store(file, crate::model::effect::Intent::Read).is_some()
    }

    /// The bytes that all projects' histories may take, if the user or the system says.
    pub fn undo_budget(&self) -> Option<u64> {
        self.layers.iter().filter_map(|layer| layer.undo_budget).min()
    }

    /// The system's and the user's. Each gets every notice.
    pub fn notifiers(&self) -> impl Iterator<Item = &Notifier> {
        self.layers.iter().filter_map(|layer| layer.notifier.as_ref())
    }

    /// Whether a path is outside the project, in a temp folder or a cache.
    pub fn is_scratch(&self, real: &RealPath) -> bool {
        self.places.zone(real) == places::Zone::Scratch
    }

    /// Whether, going by its name, what is in a folder was made by a tool or for the moment.
    pub fn is_disposable(&self, folder: &RealPath) -> bool {
        self.places.is_disposable(folder)
    }
}
