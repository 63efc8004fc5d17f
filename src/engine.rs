//! From a call to a decision.

use crate::call::Call;
use crate::effect::Step;
use crate::host::Host;
use crate::policy::{Decision, Policy};
use crate::shell;

/// What a call would do, and what the policy says to that.
pub struct Judgement {
    pub steps: Vec<Step>,
    pub decision: Decision,
}

pub fn judge(call: &Call, policy: &Policy<'_>, host: &Host) -> Judgement {
    let steps = shell::analyse(call, host, &|real| policy.seals(real));
    let decision = policy.decide(call, &steps);
    Judgement { steps, decision }
}
