//! Before a call that will really run: count it, judge it, save the work, settle what needs asking, and tell of it.

use super::asking::{self, Ruling};
use super::guarding::Guarding;
use super::judge::{Judgement, judge_from};
use super::limits;
use super::notify::{self, News, Occasion};
use crate::mask;
use crate::model::call::Call;
use crate::model::effect::Effect;
use crate::model::hazard::Hazard;
use crate::model::path::RealPath;
use crate::model::rule::Rule;
use crate::model::terminal::Destinations;
use crate::model::verdict::Verdict;
use crate::policy::{Decision, Finding, Measure};
use crate::state::history::{Checkpoint, Footprint, Upcoming};
use crate::state::log::{self, Logged, Record};
use crate::state::{consent, halt};

const OUTSIDE_RULES: [Rule; 3] = [Rule::OutsideDelete, Rule::OutsideRead, Rule::OutsideWrite];

pub struct Guarded {
    pub judgement: Judgement,
    pub ruling: Ruling,
    /// The code under which it waits for the user.
    pub waiting: Option<String>,
    /// The call is in the history.
    pub is_saved: bool,
    /// Why the work could not be saved first.
    pub unsaved: Option<String>,
    /// What else the user should hear of the checkpoints.
    pub notices: Vec<String>,
    /// Where the call may leave its terminal, if it has one.
    pub destinations: Destinations,
}

/// The last word on a call that will run unless it is stopped here.
pub fn guard(call: &Call, guarding: &Guarding<'_>) -> Guarded {
    guard_wrapped(call, call, guarding)
}

/// The same for a call that its client runs as a part of a `whole` script. All of that is judged, but it differs from one
/// try to the next, and so the call itself is what is logged and approved.
pub fn guard_wrapped(call: &Call, whole: &Call, guarding: &Guarding<'_>) -> Guarded {
    let of_session = match halt::objection(guarding.host) {
        Some(halt) => Decision { findings: vec![halt], ..Decision::default() },
        None => limits::count(call, guarding),
    };
    let (mut judgement, destinations) = if of_session.verdict() == Verdict::Deny {
        (Judgement { steps: Vec::new(), decision: of_session }, Destinations::default())
    } else {
        let (mut judgement, destinations) = judge_with_consents(whole, guarding);
        judgement.decision.observed.splice(..0, of_session.observed);
        (judgement, destinations)
    };
    let secrets = if guarding.is_part() {
        Vec::new()
    } else {
        mask::call::take_note(guarding.host, guarding.policy, call, &judgement.steps)
    };
    let checkpoint = save_work(call, &secrets, &judgement, guarding);
    weigh_checkpoint(&checkpoint, &mut judgement, guarding);
    let (is_saved, unsaved, notices) = (checkpoint.is_taken(), checkpoint.failure.clone(), checkpoint.notices.clone());
    let (ruling, waiting) = asking::rule_on(call, &judgement, guarding);
    match ruling {
        Ruling::Run => drop(checkpoint),
        Ruling::Ask(_) => checkpoint.doubt(guarding.host),
        Ruling::Refuse(_) => checkpoint.cancel(guarding.host),
    }
    let guarded = Guarded { judgement, ruling, waiting, is_saved, unsaved, notices, destinations };
    record(call, &secrets, &guarded, guarding);
    tell_user(call, &secrets, &guarded, guarding);
    guarded
}

/// The policy's findings, less those that the user has settled already.
fn judge_with_consents(call: &Call, guarding: &Guarding<'_>) -> (Judgement, Destinations) {
    let Guarding { id, policy, host, .. } = guarding;
    let (mut judgement, destinations) = judge_from(call, guarding.terminal(), policy, guarding.seen());
    judgement.weigh_masks_and_commits(call, guarding.input(), policy, host);
    if !guarding.is_part() {
        judgement.weigh_spelled_secrets(call, guarding.input(), policy, host);
    }
    let decision = &mut judgement.decision;
    decision.findings.retain(|finding| guarding.counts(finding));

    let is_outside = |finding: &Finding| OUTSIDE_RULES.iter().any(|rule| finding.rule == *rule);
    if decision.findings.iter().any(is_outside) && policy.is_project_trusted() {
        let folders = guarding.added_folders();
        let is_inside =
            |path: &RealPath| path.is_resolved() && folders.iter().any(|it| path.is_within(it) && path != it);
        decision.waive(|finding| is_outside(finding) && finding.subject.path.as_ref().is_some_and(is_inside));
    }
    if decision.verdict() == Verdict::Ask
        && let Some(session) = &id.session
    {
        let consents = consent::given(host, session);
        decision.waive(|finding| consents.covers(finding));
    }
    (judgement, destinations)
}

fn save_work<'a>(
    call: &Call,
    secrets: &[String],
    Judgement { steps, decision }: &Judgement,
    guarding: &Guarding<'a>,
) -> Checkpoint<'a> {
    if decision.verdict() == Verdict::Deny || guarding.is_part() {
        return Checkpoint::default();
    }
    let Guarding { agent, id, policy, host, .. } = guarding;
    let seen = guarding.seen();
    let mut footprint = Footprint::of(steps, policy, seen);
    if guarding.is_guessed(call) {
        footprint.leave_open();
    }
    let is_weighed = decision.findings.iter().any(|it| it.subject.lost.is_some() || it.rule == Rule::DataDestroy);
    let ends_unseen = !guarding.tells_of_end();
    let upcoming = Upcoming { call, id, agent, steps, footprint, policy, secrets, seen, ends_unseen, is_weighed };
    Checkpoint::before(host, &upcoming)
}

/// The agent's own work, and the rows of a database, may go in silence once saved. What could not be saved may not.
fn weigh_checkpoint(checkpoint: &Checkpoint<'_>, judgement: &mut Judgement, guarding: &Guarding<'_>) {
    let Judgement { steps, decision } = judgement;
    let can_be_undone = |finding: &Finding| match (&finding.subject.lost, finding.step.map(|step| &steps[step].effect))
    {
        (Some(lost), _) => checkpoint.is_agents_own(lost, &guarding.id),
        (None, Some(Effect::Hazard(Hazard::DestroysData { file: Some(file), .. }))) => {
            finding.rule == Rule::DataDestroy && checkpoint.has_database(file)
        }
        _ => false,
    };
    // A policy that sets the rule's verdict means it whatever is saved.
    decision.waive(|finding| finding.source.is_none() && can_be_undone(finding));
    if let Some((rule, what)) = &checkpoint.objection {
        guarding.policy.add_objection(decision, *rule, what);
        decision.findings.retain(|finding| guarding.counts(finding));
    }
}

fn record(call: &Call, secrets: &[String], guarded: &Guarded, guarding: &Guarding<'_>) {
    let Guarding { agent, id, policy, host, .. } = guarding;
    let Judgement { steps, decision } = &guarded.judgement;
    if (guarding.is_routine() || guarding.has_passed_hook())
        && decision.findings.is_empty()
        && decision.observed.is_empty()
    {
        return;
    }
    let is_asked = decision.verdict() == Verdict::Ask;
    let record = Record {
        approved: is_asked && matches!(guarded.ruling, Ruling::Run),
        question: is_asked.then(|| id.key(call)),
        waiting: guarded.waiting.clone(),
        part: !guarding.is_whole_call(),
        saved: guarded.is_saved,
        unsaved: guarded.unsaved.clone(),
        ..Record::new(agent, host, decision).named(id).reaching(steps, policy)
    };
    log::append(host, record, Some(Logged { call, seen: guarding.seen(), secrets }));
}

fn tell_user(call: &Call, secrets: &[String], guarded: &Guarded, guarding: &Guarding<'_>) {
    let Guarding { agent, id, policy, host, .. } = guarding;
    let occasion = Occasion { agent, id, policy, host, call: Some(Logged { call, seen: guarding.seen(), secrets }) };
    if let Some(cause) = &guarded.unsaved {
        notify::send(&News::SaveFailed { cause }, &occasion);
    }
    let Some(finding) = guarded.judgement.decision.findings.first() else { return };
    if let Some(code) = &guarded.waiting {
        notify::send(&News::Waiting { code, finding }, &occasion);
    } else if Measure::ALL.iter().any(|measure| finding.rule == measure.rule()) {
        notify::send(&News::LimitReached(finding), &occasion);
    }
}
