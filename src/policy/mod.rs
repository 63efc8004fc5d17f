//! Layers, patterns and built-in rules.

use crate::call::Call;
use crate::effect::Step;
use crate::host::Host;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Allow,
    Ask,
    Deny,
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
}

#[derive(Clone, Debug, Default)]
pub struct Decision {
    /// The findings in force, strictest first.
    pub findings: Vec<Finding>,
    /// Those that `mode = "observe"` suspends.
    pub observed: Vec<Finding>,
}

impl Decision {
    pub fn verdict(&self) -> Verdict {
        self.findings.first().map_or(Verdict::Allow, |finding| finding.verdict)
    }

    /// The text for the model. Empty for an allow.
    pub fn reason(&self) -> String {
        todo!()
    }
}

pub struct Policy<'h> {
    host: &'h Host,
}

impl<'h> Policy<'h> {
    /// Reads every layer. `job` is the file named by `--policy`; without it, `DRYSTONE_POLICY` names one.
    pub fn load(_host: &'h Host, _job: Option<&str>) -> anyhow::Result<Policy<'h>> {
        todo!()
    }

    /// Whether the content of the file at a real path must stay out of the analysis, and so out of every message.
    pub fn seals(&self, _real: &str) -> bool {
        todo!()
    }

    pub fn decide(&self, _call: &Call, _steps: &[Step]) -> Decision {
        todo!()
    }
}
