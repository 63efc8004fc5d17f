//! From a decision to a ruling: what needs asking goes to the client's prompt, or waits for `drystone approve`.

use super::guarding::{Door, Guarding};
use super::judge::Judgement;
use crate::model::call::Call;
use crate::model::rule::Rule;
use crate::model::text;
use crate::model::verdict::Verdict;
use crate::policy::{Decision, Judged, Policy};
use crate::state::approval::{self, Question, Settled};
use crate::state::consent;

/// What becomes of a call, with the text for the user or the model.
pub enum Ruling {
    /// It is allowed, or the user has approved it.
    Run,
    Ask(String),
    Refuse(String),
}

/// The ruling, and the code under which the call waits for the user, if it does.
pub fn rule_on(
    call: &Call,
    Judgement { steps, decision }: &Judgement,
    guarding: &Guarding<'_>,
) -> (Ruling, Option<String>) {
    if decision.verdict() == Verdict::Allow {
        return (Ruling::Run, None);
    }
    let Guarding { id, policy, host, .. } = guarding;
    let question = Question::new(host, call, guarding.input().clone(), decision);
    let code = question.code();
    let mut reason = decision.reason();
    let is_kept = approval::keep_for_allow(host, &code, call).is_ok();
    if decision.verdict() == Verdict::Deny {
        return (Ruling::Refuse(reason + &view_of_refused(decision, policy).unwrap_or_default()), None);
    }
    if is_kept && decision.findings.iter().all(|finding| policy.may_lift(Judged { call, steps }, finding)) {
        reason += &format!("\nTo allow this always, the user can run `drystone allow {code}`.");
    }

    let key = id.key(call);
    let is_unattended = policy.is_unattended();
    if !is_unattended && guarding.can_ask() {
        if let Some(session) = &id.session {
            consent::ask(host, session, &key, &decision.findings);
        }
        return (Ruling::Ask(reason), None);
    }
    let settled = match guarding.door {
        Door::Stopped { is_asked_on_repeat: false } => approval::settle_in_job(host, call, id, question),
        _ => approval::settle(host, call, id, question),
    };
    match settled {
        Settled::Approved => {
            if let Some(session) = &id.session {
                consent::ask(host, session, &key, &decision.findings);
                consent::confirm(host, session, &key);
            }
            (Ruling::Run, None)
        }
        Settled::Waiting(kept) => {
            let next = match guarding.door {
                _ if is_unattended => approval::go_on(&code, &kept),
                Door::Stopped { is_asked_on_repeat: true } if kept.is_ok() => approval::repeat(&code),
                _ => approval::have_approved(&code, &kept),
            };
            (Ruling::Refuse(format!("{reason}\n{next}")), Some(code))
        }
    }
}

/// What the agent may see of the secret file that it was refused, which is most often all that it wanted.
fn view_of_refused(decision: &Decision, policy: &Policy<'_>) -> Option<String> {
    const MOST_LINES: usize = 60;
    let file = decision.findings.first()?.subject.path.as_ref()?;
    if decision.findings.iter().any(|finding| finding.rule != Rule::SecretRead) {
        return None;
    }
    let mut lines = policy.view(file.name(), file)?.lines();
    if lines.len() > MOST_LINES {
        lines.splice(MOST_LINES.., ["…".to_owned()]);
    }
    Some(format!("\nThis is {} without its secrets:\n{}", text::show(file.name(), 200), lines.join("\n")))
}
