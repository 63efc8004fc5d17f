//! When a session starts: briefing the model, and getting into the client's shell.

use std::fs;
use std::time::Duration;

use serde_json::{Value, json};

use super::exchange::{Answer, Exchange};
use super::{limits, prompt, resent};
use crate::agent::{self, Agent, prefix, resend};
use crate::host::{Host, platform};
use crate::model::call::CallId;
use crate::model::names::WITHHELD_VARIABLE;
use crate::model::path::WrittenPath;
use crate::model::stored::Stored;
use crate::model::text::{self, Text};
use crate::policy::Policy;
use crate::state::history::{self, Settings};
use crate::state::{self, folding, frame, log};
use crate::wiring::shell;

/// How long a session's start waits for files to be saved.
const PATIENCE: Duration = Duration::from_secs(1);

/// Nothing here may keep the session from starting. A policy that does not load refuses the first call.
pub fn start(exchange: &Exchange<'_>) -> Answer {
    let Exchange { client, event, id, host, .. } = exchange;
    if !host.is_in_sandbox() {
        platform::speed_up_later_starts();
    }
    let policy = exchange.policy_for_call();
    let mut output = json!({});
    if let Ok(policy) = &policy {
        begin(id, policy, host);
        if !client.protocol.is_briefed_at_prompt {
            output = brief(exchange, policy);
        } else if let Some(mark) = mark_of_briefing(exchange) {
            let _ = fs::remove_file(mark.to_os());
        }
        prompt::note_instructions(exchange, policy);
        if client.protocol.resends_files && resend::is_resumed(event) {
            resent::take_files_as_they_are(event, policy, host);
        }
    }
    if prefix::is_on(host) && !state::is_probe(host) {
        // Without it, a refusal inside the client's own sandbox says that it cannot be kept.
        let _ = state::make_spare_folder(host);
    }
    let is_masking_off = policy.is_ok_and(|policy| !policy.masks_output());
    if !is_masking_off && let Ok(agent) = Agent::named(client.name) {
        let message = shell::enter(agent, id, host).unwrap_or_else(|cause| {
            Some(format!("drystone cannot mask commands while they run: {}", text::show(&format!("{cause:#}"), 500)))
        });
        match (message, output.as_str()) {
            (Some(message), Some(text)) => output = format!("{text}\nTell the user this now: {message}").into(),
            (Some(message), None) => tell_user(&mut output, &message),
            (None, _) => {}
        }
    }
    Answer::Brief(output)
}

/// For any session, whether a client tells of its start or `drystone run` begins it.
pub fn begin(id: &CallId, policy: &Policy<'_>, host: &Host) {
    limits::start_clock(id, policy, host);
    if policy.notifiers().next().is_some() && !state::leaves_no_trace(host) {
        // The first notice tries again.
        let _ = folding::prepare(host);
    }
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
    Answer::Brief(brief(exchange, policy))
}

/// The output with the briefing. What is not saved is told to the user too, where the client shows a message.
fn brief(exchange: &Exchange<'_>, policy: &Policy<'_>) -> Value {
    let (protocol, briefing) = (exchange.client.protocol, briefing(policy, exchange.host));
    let Some(unsaved) = what_is_not_saved(exchange, policy) else { return (protocol.briefing)(&briefing) };
    let mut output = (protocol.briefing)(&format!("{briefing}\nWhat is not saved cannot be undone: {unsaved}."));
    if output.is_object() && (protocol.notice.is_some() || protocol.is_briefed_at_prompt) {
        tell_user(&mut output, &format!("drystone: {unsaved}."));
    }
    output
}

/// Begins the session's first checkpoint, and its first call goes on from there. A failure is left for that call to tell.
fn what_is_not_saved(Exchange { id, host, .. }: &Exchange<'_>, policy: &Policy<'_>) -> Option<String> {
    if !host.has_project() {
        return Some(history::NO_PROJECT.to_owned());
    }
    let settings = Settings::within(PATIENCE, policy.undo_budget());
    let left_out = history::prepare(host, &id.session_or_day(log::now()), settings).ok()?;
    let names = text::some_of(left_out.keys().map(|path| text::show(&host.short(path), 200)));
    (!names.is_empty())
        .then(|| format!("too large, unreadable or outside the project, and so not saved before calls: {names}"))
}

fn tell_user(output: &mut Value, message: &str) {
    let earlier = output["systemMessage"].as_str().map_or_else(String::new, |earlier| format!("{earlier}\n"));
    output["systemMessage"] = (earlier + message).into();
}

/// It is kept with what else is known of a session's instructions.
fn mark_of_briefing(Exchange { id, host, .. }: &Exchange<'_>) -> Option<WrittenPath> {
    let session = id.session.as_ref().filter(|_| !state::is_probe(host))?;
    Some(host.stored(Stored::Imports).join(&format!("{}.briefed", &text::digest(session)[..16])))
}

/// What the model is told. Every reason names commands of drystone's, so it has to know how to run them.
fn briefing(policy: &Policy<'_>, host: &Host) -> String {
    let mut lines = vec![policy.briefing()];
    let withheld = match host.var(WITHHELD_VARIABLE) {
        _ if prefix::is_on(host) => Vec::from_iter(policy.withheld_variables().into_iter().map(Text::as_str)),
        Some(names) => names.split_whitespace().collect(),
        None => Vec::new(),
    };
    if !withheld.is_empty() {
        let names = text::show(&withheld.join(", "), 1000);
        let key = if policy.has_only_keys() { "keys.only" } else { "keys.pass" };
        lines.push(format!("Commands do not get these variables: {names}. The user can list one under `{key}`."));
    }
    let is_on_path = host.programs_named("drystone").next().is_some();
    if let Some(binary) = agent::own_binary().ok().filter(|_| !is_on_path) {
        lines.push(format!("If `drystone` is not found, run it as {}.", binary.show()));
    }
    lines.join("\n")
}
