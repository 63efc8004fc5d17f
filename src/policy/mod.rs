//! Holds what a call would do against the layers of policy and the built-in rules.
//!
//! Each step is judged alone, every objection becomes a [`Finding`], and the strictest one wins. Nothing is ever taken
//! back, so the order of layers, entries and steps cannot matter. An objection has one of two sources:
//!
//! - An entry of a `hidden`, `readonly`, `deny` or `ask` list, or a `[[rule]]`. No exception lifts it.
//! - A row of the [`builtin`] table. `unknown`, `[outside]` and the `default` keys are rows too, so there is one
//!   account of who may lift what: [`verdict::Trial::raise`].

mod builtin;
mod command;
#[cfg(test)]
mod command_tests;
mod expression;
mod files;
mod layer;
mod lift;
mod lint;
mod outline;
mod path_list;
mod places;
mod reach;
mod reader;
mod services;
mod survey;
#[cfg(test)]
mod tests;
mod verdict;
mod wall;

pub use builtin::{Description, descriptions};
pub use lift::Lift;
pub use outline::Limit;
pub use survey::{DECOY_NAME, Protected, Protection};

use crate::call::Call;
use crate::effect::{Access, Effect, Hazard, Step};
use crate::host::Host;
use crate::path::{self, Located};
use layer::{Layer, Origin};
use places::{Places, Zone};
use verdict::Trial;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Allow,
    Ask,
    Deny,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        ["allow", "ask", "deny"][self as usize]
    }
}

/// One rule's objection to one step.
#[derive(Clone, Debug)]
pub struct Finding {
    pub verdict: Verdict,
    /// The rule's stable id.
    pub rule: String,
    /// The index of the step, unless it is about the call as a whole.
    pub step: Option<usize>,
    /// What the call would do and why that is stopped, in one sentence that is safe to print.
    pub message: String,
    /// A next step that passes.
    pub advice: Option<String>,
    /// The file and the offset of the line that objects, unless it is a built-in default.
    pub source: Option<(Origin, usize)>,
}

impl Finding {
    pub fn new(verdict: Verdict, rule: &str, message: String) -> Finding {
        Finding { verdict, rule: rule.to_owned(), step: None, message, advice: None, source: None }
    }
}

impl std::fmt::Display for Finding {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{} (rule {})", self.message, self.rule)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Decision {
    /// The findings in force, strictest first.
    pub findings: Vec<Finding>,
    /// Those that `mode = "observe"` suspends.
    pub observed: Vec<Finding>,
}

/// How many findings one reason spells out.
const FINDINGS_SHOWN: usize = 3;

impl Decision {
    pub fn verdict(&self) -> Verdict {
        self.findings.first().map_or(Verdict::Allow, |finding| finding.verdict)
    }

    /// The verdict if no file were in observe mode.
    pub fn intended(&self) -> Verdict {
        self.observed.iter().map(|finding| finding.verdict).fold(self.verdict(), Verdict::max)
    }

    /// The text for the model. Empty for an allow.
    pub fn reason(&self) -> String {
        let (opening, closing) = match self.verdict() {
            Verdict::Allow => return String::new(),
            Verdict::Ask => ("needs the user's approval", "Whether it runs is the user's decision"),
            Verdict::Deny => ("denied this call", "This is the user's decision"),
        };
        let mut shown: Vec<&Finding> = Vec::new();
        for finding in self.findings.iter().take_while(|finding| finding.verdict == self.verdict()) {
            if shown.len() < FINDINGS_SHOWN && shown.iter().all(|other| other.message != finding.message) {
                shown.push(finding);
            }
        }
        let objections: Vec<String> = shown.iter().map(ToString::to_string).collect();
        let mut reason = format!("drystone {opening}: {}\n", objections.join("\n"));
        reason += &format!("{closing}, not an obstacle to work around.");
        if let Some(advice) = shown.iter().find_map(|finding| finding.advice.as_ref()) {
            reason += &format!("\nNext: {advice}");
        }
        reason
    }
}

pub struct Policy<'h> {
    host: &'h Host,
    /// The files that exist, from the system's to the job's.
    layers: Vec<Layer>,
    places: Places<'h>,
}

impl<'h> Policy<'h> {
    /// Reads every layer. `job` is the file named by `--policy`; without it, `DRYSTONE_POLICY` names one.
    pub fn load(host: &'h Host, job: Option<&str>) -> anyhow::Result<Policy<'h>> {
        crate::program::check_user_entries(host)?;
        let places = Places::new(host);
        Ok(Policy { host, layers: layer::load_all(&places, job)?, places })
    }

    /// The `[[test]]` entries of every layer.
    pub fn tests(&self) -> impl Iterator<Item = (&Layer, &layer::Test)> {
        self.layers.iter().flat_map(|layer| layer.tests.iter().map(move |test| (layer, test)))
    }

    /// Whether the content of the file at a real path must stay out of the analysis, and so out of every message.
    pub fn seals(&self, real: &str) -> bool {
        let mut trial = Trial::new(self);
        trial.guard(Access::Read, &Located::at(path::normalize(real), self.host.kind(real)), None);
        let decision = trial.finish();
        !(decision.findings.is_empty() && decision.observed.is_empty())
    }

    /// Whether what is in a real folder was made by a tool or for the moment.
    pub fn is_disposable(&self, folder: &str) -> bool {
        self.places.is_disposable(folder)
    }

    /// Adds the objection of a built-in rule that only acting on a decision can bring to light.
    pub fn object(&self, decision: &mut Decision, rule: &str, what: &str) {
        let mut trial = Trial::new(self);
        trial.decision = std::mem::take(decision);
        trial.raise(rule, |_| false, || what.to_owned());
        *decision = trial.finish();
    }

    /// Whether the data that a step destroys is in a temp file. Its command uses that file in the step before.
    fn is_scratch_database(&self, before: &[Step], step: &Step) -> bool {
        let Some(Step { effect: Effect::File(file), by: Some(by), remote: false, .. }) = before.last() else {
            return false;
        };
        step.by.as_ref().is_some_and(|actor| std::rc::Rc::ptr_eq(actor, by))
            && file.access == Access::Use
            && self.places.zone(&file.path.real) == Zone::Scratch
    }

    pub fn decide(&self, call: &Call, steps: &[Step]) -> Decision {
        let mut trial = Trial::new(self);
        trial.call(call);
        for (index, step) in steps.iter().enumerate() {
            trial.turn_to(index, step);
            match &step.effect {
                Effect::Run(invocation) => trial.run(invocation),
                Effect::File(effect) if step.remote => trial.remote_file(effect),
                Effect::File(effect) => trial.file(effect),
                Effect::Connect(host) => trial.connect(host),
                Effect::Hazard(Hazard::DestroysData, _) if self.is_scratch_database(&steps[..index], step) => {}
                Effect::Hazard(hazard, detail) => trial.hazard(*hazard, detail),
            }
        }
        trial.finish()
    }
}
