//! From a call to the policy's decision. No work is saved, and nothing is asked or logged.

use serde_json::Value;

use crate::agent::Agent;
use crate::analysis::{self, Context};
use crate::host::Host;
use crate::mask::{self, write_back};
use crate::model::call::Call;
use crate::model::effect::Step;
use crate::model::rule::Rule;
use crate::model::terminal::{Destinations, Position};
use crate::model::verdict::Verdict;
use crate::policy::{Decision, Policy};

/// What a call would do, and what the policy says to that.
pub struct Judgement {
    pub steps: Vec<Step>,
    pub decision: Decision,
}

impl Judgement {
    /// `input` is the tool's whole input, or null if the call's acts say it all.
    pub(super) fn weigh_masks_and_commits(&mut self, call: &Call, input: &Value, policy: &Policy<'_>, host: &Host) {
        let Judgement { steps, decision } = self;
        if let Some(file) = write_back::target(call, input, steps, host, policy) {
            policy.add_objection(decision, Rule::SecretMask, &format!("write a mask into {}", file.show()));
        }
        let is_asked_already = decision.findings.iter().any(|finding| finding.rule == Rule::SecretCommit);
        if decision.verdict() != Verdict::Deny
            && !is_asked_already
            && let Some(what) = mask::commit::objection(steps, host, policy)
        {
            policy.add_objection(decision, Rule::SecretCommit, &what);
        }
    }

    pub(super) fn weigh_spelled_secrets(&mut self, call: &Call, input: &Value, policy: &Policy<'_>, host: &Host) {
        if self.decision.verdict() != Verdict::Deny
            && let Some(what) = mask::spelled::objection(call, input, &self.steps, host, policy)
        {
            policy.add_objection(&mut self.decision, Rule::SecretSpelled, &what);
        }
    }
}

pub fn judge(call: &Call, policy: &Policy<'_>, host: &Host) -> Judgement {
    judge_from(call, None, policy, host).0
}

/// The same with the rules about the text of secrets, which have to learn this machine's secrets first.
pub fn judge_with_secrets(call: &Call, policy: &Policy<'_>, host: &Host) -> Judgement {
    let mut judgement = judge(call, policy, host);
    judgement.weigh_masks_and_commits(call, &Value::Null, policy, host);
    judgement.weigh_spelled_secrets(call, &Value::Null, policy, host);
    judgement
}

/// [`judge`] for a call that may run in a `terminal` that is open already, and where it would leave that.
pub fn judge_from(
    call: &Call,
    terminal: Option<&Position>,
    policy: &Policy<'_>,
    host: &Host,
) -> (Judgement, Destinations) {
    let context = Context {
        host,
        catalog: policy.catalog(),
        is_sealed: &|real| policy.is_sealed(real),
        classifier: &policy.classifier(),
        is_agent: |name| Agent::of_program(name).is_some(),
    };
    let (steps, destinations) = analysis::analyse_from(call, terminal, &context);
    let decision = policy.decide(call, &steps);
    (Judgement { steps, decision }, destinations)
}
