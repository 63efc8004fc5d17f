//! From a call to a decision. [`judge`] only looks. [`guard`] is for a call that will really run.

use serde_json::Value;

use crate::call::Call;
use crate::effect::Step;
use crate::host::Host;
use crate::journal::log::{self, Record};
use crate::journal::{approval, halt, snapshot};
use crate::policy::{Decision, Finding, Policy, Verdict};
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

/// Where a call is held up: in the hook, the shim or the sandbox.
pub struct Gate<'a> {
    /// Who calls, for the log.
    pub agent: &'a str,
    pub policy: &'a Policy<'a>,
    /// The machine as drystone was started on it, which says where the state is kept.
    pub host: &'a Host,
    /// The machine with the call's own variables.
    pub seen: &'a Host,
    /// Whether a finding counts here.
    pub holds: &'a dyn Fn(&Finding) -> bool,
    /// Whether the client will put a question to the user. If not, `drystone approve` settles it.
    pub can_ask: &'a dyn Fn() -> bool,
    /// The tool's whole input, or null if the call's acts say it all.
    pub input: Value,
    /// It is one of the many steps of a build, which are logged only if a rule objects.
    pub is_routine: bool,
}

impl<'a> Gate<'a> {
    /// A gate at which every finding counts and nobody can be asked.
    pub fn new(agent: &'a str, policy: &'a Policy<'a>, host: &'a Host) -> Gate<'a> {
        let (holds, can_ask) = (&|_: &Finding| true, &|| false);
        Gate { agent, policy, host, seen: host, holds, can_ask, input: Value::Null, is_routine: false }
    }
}

/// What becomes of a call, with the text for the user or the model.
pub enum Ruling {
    /// It is allowed, or the user has approved it.
    Run,
    Ask(String),
    Refuse(String),
}

/// The last word on a call that will run unless it is stopped here.
pub fn guard(call: &Call, gate: Gate<'_>) -> (Judgement, Ruling) {
    let host = gate.host;
    let judgement = if let Some(halt) = halt::objection(host) {
        Judgement { steps: Vec::new(), decision: Decision { findings: vec![halt], observed: Vec::new() } }
    } else {
        let mut judgement = judge(call, gate.policy, gate.seen);
        judgement.decision.findings.retain(gate.holds);
        if judgement.decision.verdict() != Verdict::Deny
            && !gate.is_routine
            && let Some((rule, what)) = snapshot::save(call, &judgement.steps, gate.policy, host, gate.seen)
        {
            gate.policy.object(&mut judgement.decision, rule, &what);
            judgement.decision.findings.retain(gate.holds);
        }
        judgement
    };
    let decision = &judgement.decision;
    let ruling = if decision.verdict() == Verdict::Ask && (gate.can_ask)() {
        Ruling::Ask(decision.reason())
    } else {
        approval::refusal(host, call, gate.input, decision).map_or(Ruling::Run, Ruling::Refuse)
    };
    let is_plain = decision.findings.is_empty() && decision.observed.is_empty();
    if !(gate.is_routine && is_plain) {
        let approved = decision.verdict() == Verdict::Ask && matches!(ruling, Ruling::Run);
        log::append(host, Record { approved, ..Record::new(gate.agent, host, decision) }, Some((call, gate.seen)));
    }
    (judgement, ruling)
}
