//! From a call to the policy's decision. Nothing is saved, asked or logged.

use crate::agent::Agent;
use crate::analysis::{self, Context};
use crate::host::Host;
use crate::model::call::Call;
use crate::model::effect::Step;
use crate::model::terminal::{Destinations, Position};
use crate::policy::{Decision, Policy};

/// What a call would do, and what the policy says to that.
pub struct Judgement {
    pub steps: Vec<Step>,
    pub decision: Decision,
}

pub fn judge(call: &Call, policy: &Policy<'_>, host: &Host) -> Judgement {
    judge_from(call, None, policy, host).0
}

/// The same for a call that may run in a `terminal` that is open already, and where it would leave that.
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
