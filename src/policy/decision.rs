//! What the policy says to a call, and the words in which the model hears it.

use super::entry::Origin;
use crate::model::hazard::LostWork;
use crate::model::path::RealPath;
use crate::model::rule::{Rule, RuleId};
use crate::model::text::Text;
use crate::model::verdict::Verdict;

/// How many findings one reason spells out.
const FINDINGS_SHOWN: usize = 3;

/// One rule's objection to one step.
#[derive(Clone, Debug)]
pub struct Finding {
    pub verdict: Verdict,
    pub rule: RuleId,
    /// The index of the step, unless it is about the call as a whole.
    pub step: Option<usize>,
    /// What the call would do and why that is stopped, in one sentence that is safe to print.
    pub message: String,
    /// A next step that passes.
    pub advice: Option<String>,
    /// The line that objects, unless it is a built-in default.
    pub source: Option<Source>,
    pub subject: Subject,
}

/// What exactly a built-in rule objects to, for those who may settle it.
#[derive(Clone, Debug, Default)]
pub struct Subject {
    /// For a recursive step, this is the file that it comes upon.
    pub path: Option<RealPath>,
    pub lost: Option<LostWork>,
    /// The host or the service that content would go to.
    pub receiver: Option<Text>,
}

impl Subject {
    pub fn at(path: &RealPath) -> Subject {
        Subject { path: Some(path.clone()), ..Subject::default() }
    }
}

/// A place in a policy file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Source {
    pub origin: Origin,
    /// A byte offset.
    pub at: usize,
}

impl Finding {
    pub fn new(verdict: Verdict, rule: impl Into<RuleId>, message: String) -> Finding {
        Finding {
            verdict,
            rule: rule.into(),
            step: None,
            message,
            advice: None,
            source: None,
            subject: Subject::default(),
        }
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
    /// Those that the user has settled already, or that are about the agent's own work.
    pub waived: Vec<Finding>,
}

impl Decision {
    pub fn verdict(&self) -> Verdict {
        self.findings.first().map_or(Verdict::Allow, |finding| finding.verdict)
    }

    pub fn waive(&mut self, is_settled: impl Fn(&Finding) -> bool) {
        self.waived.extend(self.findings.extract_if(.., |finding| is_settled(finding)));
    }

    /// The verdict if no file were in observe mode.
    pub fn intended(&self) -> Verdict {
        self.observed.iter().map(|finding| finding.verdict).fold(self.verdict(), Verdict::max)
    }

    /// The text for the model. Empty for an allow.
    pub fn reason(&self) -> String {
        let is_mendable = self.findings.iter().all(|finding| finding.rule == Rule::CodeUnparsed);
        let (opening, closing) = match self.verdict() {
            Verdict::Allow => return String::new(),
            Verdict::Ask => {
                ("needs the user's approval", "Whether it runs is the user's decision, not an obstacle to work around.")
            }
            Verdict::Deny if is_mendable => {
                ("denied this call", "It is the user's decision that every command is checked.")
            }
            Verdict::Deny => ("denied this call", "This is the user's decision, not an obstacle to work around."),
        };
        let mut shown: Vec<&Finding> = Vec::new();
        for finding in self.findings.iter().take_while(|finding| finding.verdict == self.verdict()) {
            if shown.len() < FINDINGS_SHOWN && shown.iter().all(|other| other.message != finding.message) {
                shown.push(finding);
            }
        }
        let objections: Vec<String> = shown.iter().map(ToString::to_string).collect();
        let mut reason = format!("drystone {opening}: {}\n", objections.join("\n"));
        reason += closing;
        if let Some(advice) = shown.iter().find_map(|finding| finding.advice.as_ref()) {
            reason += &format!("\nNext: {advice}");
        }
        reason
    }
}
