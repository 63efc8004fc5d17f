//! From any event of a client's hook to its answer.

use anyhow::Result;

use super::asking::Ruling;
use super::before::{Guarded, guard};
use super::exchange::{Answer, Exchange};
use super::grants::{Grants, Pass};
use super::guarding::{Door, Guarding};
use super::terminal::TerminalCall;
use super::{after, prompt, resent, session};
use crate::agent::{Request, prefix};
use crate::host::platform;
use crate::model::call::{Act, Call};
use crate::model::names::SESSION_VARIABLE;
use crate::model::rule::Rule;
use crate::model::text;
use crate::model::verdict::Verdict;
use crate::policy::Finding;
use crate::state::approval;

/// Not every client tells of a session's start, and the binary can leave the page cache in the middle of one. This is a prime,
/// so that process ids come to a multiple of it at any pace.
const CALLS_FOR_ONE_SPEED_UP: u32 = 31;

/// An error has to end in a refusal.
pub fn answer(exchange: Exchange<'_>) -> Result<Answer> {
    Ok(match exchange.client.protocol.request(&exchange.event, exchange.host)? {
        Request::Call(call) => before_call(call, exchange)?,
        Request::Prompt(mentions) => prompt::screen(&mentions, &exchange)?,
        Request::SwitchOff(how) => refuse_switch_off(how, &exchange),
        Request::Result => after::call(exchange),
        Request::Sending => after::batch(exchange),
        Request::SessionStart => session::start(&exchange),
        Request::Nothing => Answer::ALLOW,
    })
}

fn before_call(mut call: Call, exchange: Exchange<'_>) -> Result<Answer> {
    let (client, host) = (exchange.client, exchange.host);
    if std::process::id().is_multiple_of(CALLS_FOR_ONE_SPEED_UP) && !host.is_in_sandbox() {
        platform::speed_up_later_starts();
    }
    let policy = exchange.policy_for_call()?;
    if let Some(refusal) = prompt::screen_imports_after(&call, &exchange, &policy) {
        return Ok(refusal);
    }
    let terminal = TerminalCall::of(&call, &exchange.event, client.protocol, host);
    if let Some(terminal) = &terminal {
        if let Some(folder) = terminal.position.folders.iter().find(|folder| folder.is_known()) {
            call.cwd = folder.clone();
        }
        if let Some(doubt) = terminal.doubt(&call, &policy, host) {
            exchange.log_refusal(&doubt);
            return Ok(Answer::Deny(doubt.message));
        }
    }
    let rewritten = if client.protocol.resends_files {
        resent::avoid_watching(&call, &exchange.event, &policy, host)
    } else {
        None
    };

    let walled_command = match call.acts.first() {
        Some(Act::Shell(command)) if prefix::is_on(host) || host.var(SESSION_VARIABLE).is_some() => {
            Some(command.clone())
        }
        _ => None,
    };
    // What the wall refused it the last time is now known to be a part of it, and so can be asked about.
    if let Some(command) = walled_command.as_ref().filter(|_| !policy.is_unattended()) {
        call.acts.extend(approval::refused_in(host, command));
    }

    let door = Door::Hook {
        protocol: client.protocol,
        roots: exchange.event.roots(),
        input: exchange.event.into_input(),
        terminal: terminal.as_ref().map(|terminal| &terminal.position),
    };
    let Guarded { judgement, ruling, unsaved, notices, destinations, .. } =
        guard(&call, &Guarding { agent: client.name, id: exchange.id.clone(), policy: &policy, host, door });

    let failure = unsaved.iter().map(|cause| format!("drystone could not save the work before this call: {cause}"));
    let lines = Vec::from_iter(failure.chain(notices.iter().map(|notice| format!("drystone: {notice}"))));
    let notice = (!lines.is_empty()).then(|| lines.join("\n"));
    let answer = match (ruling, rewritten) {
        (Ruling::Refuse(reason), _) => return Ok(Answer::Deny(reason)),
        (Ruling::Ask(reason), _) => Answer::Ask(notices.iter().fold(reason, |all, it| format!("{all}\nAlso: {it}"))),
        (Ruling::Run, Some(output)) => Answer::Replace { output, notice },
        (Ruling::Run, None) => Answer::Allow { notice },
    };
    if let Some(command) = walled_command {
        let grants = Grants::of(&judgement, &policy, host).with_consents(&exchange.id, host);
        // Should this fail, the sandbox refuses what needs a grant, and says why.
        let _ = approval::offer(host, &command, &Pass { id: exchange.id, grants });
    }
    if let Some(terminal) = terminal {
        terminal.begin(destinations)?;
    }
    Ok(answer)
}

fn refuse_switch_off(how: String, exchange: &Exchange<'_>) -> Answer {
    let reason = format!(
        "drystone refused a change of settings that would switch it off: {}.\nThe old settings stay in force for this \
         session. Undo the change, or have the user run `drystone init` or `drystone uninstall` and restart the agent.",
        text::show(&how, 500)
    );
    exchange.log_refusal(&Finding::new(Verdict::Deny, Rule::GuardFiles, how));
    Answer::Deny(reason)
}
