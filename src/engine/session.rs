//! When a session starts: briefing the model, and getting into the client's shell.

use std::fs;

use serde_json::json;

use super::exchange::{Answer, Exchange};
use super::{prompt, resent};
use crate::agent::{self, Agent, resend};
use crate::host::Host;
use crate::model::path::WrittenPath;
use crate::model::stored::Stored;
use crate::model::text;
use crate::policy::Policy;
use crate::state::{self, frame};
use crate::wiring::shell;

/// Nothing here may keep the session from starting. A policy that does not load refuses the first call.
pub fn start(exchange: &Exchange<'_>) -> Answer {
    let Exchange { client, event, id, host, .. } = exchange;
    let policy = exchange.policy_for_call();
    let mut output = json!({});
    if let Ok(policy) = &policy {
        if !client.protocol.is_briefed_at_prompt {
            output = (client.protocol.briefing)(&briefing(policy, host));
        } else if let Some(mark) = mark_of_briefing(exchange) {
            let _ = fs::remove_file(mark.to_os());
        }
        prompt::note_instructions(exchange, policy);
        if client.protocol.resends_files && resend::is_resumed(event) {
            resent::take_files_as_they_are(event, policy, host);
        }
    }
    let is_masking_off = policy.is_ok_and(|policy| !policy.masks_output());
    if !is_masking_off && let Ok(agent) = Agent::named(client.name) {
        let message = shell::enter(agent, id, host).unwrap_or_else(|cause| {
            Some(format!("drystone cannot mask commands while they run: {}", text::show(&format!("{cause:#}"), 500)))
        });
        match (message, output.as_str()) {
            (Some(message), Some(text)) => output = format!("{text}\nTell the user this now: {message}").into(),
            (Some(message), None) => output["systemMessage"] = message.into(),
            (None, _) => {}
        }
    }
    Answer::Brief(output)
}

/// The answer to a prompt that may be sent. Where no mark can be kept, each prompt has the briefing.
pub fn brief_at_prompt(exchange: &Exchange<'_>, policy: &Policy<'_>) -> Answer {
    let Exchange { client, host, .. } = exchange;
    if !client.protocol.is_briefed_at_prompt {
        return Answer::ALLOW;
    }
    if let Some(mark) = mark_of_briefing(exchange) {
        if host.kind(&mark).is_some() {
            return Answer::ALLOW;
        }
        state::remove_expired(host, Stored::Imports);
        let _ = state::write_private(&mark.parent().to_os(), mark.name(), &frame::encode(Stored::Imports, &()));
    }
    Answer::Brief((client.protocol.briefing)(&briefing(policy, host)))
}

/// It is kept with what else is known of a session's instructions.
fn mark_of_briefing(Exchange { id, host, .. }: &Exchange<'_>) -> Option<WrittenPath> {
    let session = id.session.as_ref().filter(|_| !state::is_probe(host))?;
    Some(host.stored(Stored::Imports).join(&format!("{}.briefed", &text::digest(session)[..16])))
}

/// What the model is told. Every reason names commands of drystone's, so it has to know how to run them.
fn briefing(policy: &Policy<'_>, host: &Host) -> String {
    let is_on_path = host.programs_named("drystone").next().is_some();
    match agent::own_binary() {
        Ok(binary) if !is_on_path => {
            format!("{}\nIf `drystone` is not found, run it as {}.", policy.briefing(), binary.show())
        }
        _ => policy.briefing(),
    }
}
