//! Holding a session to `[limits]`. Where none is set, nothing is read or written.

use super::guarding::Guarding;
use crate::host::Host;
use crate::model::call::{Call, CallId};
use crate::model::text;
use crate::model::verdict::Verdict;
use crate::policy::{Decision, Finding, Policy, SessionLimit};
use crate::state::{self, tally};

/// Starts a session's clock. Without this, its first call does.
pub fn start_clock(id: &CallId, policy: &Policy<'_>, host: &Host) {
    if !policy.session_limits().is_empty() && !state::leaves_no_trace(host) {
        // A failure is left for the first call to tell.
        let _ = tally::begin(host, id);
    }
}

/// Counts a tool call, and returns what the limits say to it.
pub(super) fn count(call: &Call, guarding: &Guarding<'_>) -> Decision {
    let Guarding { id, policy, host, .. } = guarding;
    let (limits, mut decision) = (policy.session_limits(), Decision::default());
    if limits.is_empty() || !guarding.is_counted(call) || state::leaves_no_trace(host) {
        return decision;
    }
    let objections = match tally::count(host, id, call, &limits) {
        Ok(reached) => Vec::from_iter(reached.into_iter().map(|limit| (limit, limit.objection()))),
        Err(cause) => Vec::from_iter(limits.iter().map(|limit| (limit, cannot_hold(limit, &cause)))),
    };
    for (limit, objection) in objections {
        if limit.is_enforced { decision.findings.push(objection) } else { decision.observed.push(objection) }
    }
    decision
}

/// A session that cannot be counted would otherwise run without end.
fn cannot_hold(limit: &SessionLimit, cause: &anyhow::Error) -> Finding {
    let cause = text::show(&format!("{cause:#}"), 500);
    let message = format!("This session cannot be held to its limit of {limit}: {cause}.");
    let advice = format!("Sum up and stop. The user can mend that folder, or remove the limit in {}.", limit.location);
    Finding { advice: Some(advice), ..Finding::new(Verdict::Deny, limit.measure.rule(), message) }
}
