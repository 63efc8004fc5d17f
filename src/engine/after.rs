//! After a call has run: mask what it printed, and only then note what it changed.

use std::collections::BTreeSet;
use std::panic::{self, AssertUnwindSafe};

use anyhow::{Result, anyhow};
use serde_json::Value;

use super::exchange::{Answer, Exchange};
use super::judge::judge;
use super::notify::News;
use super::resent::{self, Warning};
use super::settle;
use super::terminal::TerminalCall;
use crate::agent::{Replacement, add_context, prefix, resend, strings_in};
use crate::analysis::program;
use crate::analysis::shell::starts_a_job;
use crate::host::Stamp;
use crate::host::platform::Time;
use crate::mask::{self, Changes, Masker};
use crate::model::call::{Act, Call};
use crate::model::effect::{Access, Effect, Step};
use crate::model::path::Kind;
use crate::model::rule::Rule;
use crate::model::terminal::Ending;
use crate::model::text;
use crate::model::verdict::Verdict;
use crate::policy::{Finding, Policy};
use crate::secrets::tripwire;
use crate::state::history::{End, EndedCall, Footprint};
use crate::state::{approval, consent, log, policies};

/// What is to become of the results in an event.
enum Fate {
    Unchanged,
    /// This output puts the masked result in place.
    Replaced(Value),
    /// They hold these, and cannot be replaced.
    Leaked(BTreeSet<String>),
    /// They hold nothing, but the client may add a file to them that does.
    Endangered(Warning),
}

/// For one call that has just ended.
pub fn call(mut exchange: Exchange<'_>) -> Answer {
    let (protocol, host) = (exchange.client.protocol, exchange.host);
    let ending = (protocol.ending)(&exchange.event);
    let time = Stamp::now();
    (protocol.complete_result)(&mut exchange.event, host);
    let call = protocol.call_in(&exchange.event, host).unwrap_or_default();
    let is_tripped = exchange.event.texts().any(tripwire::is_tripped);

    let lost_reasons = reasons_not_in_result(&call, &exchange);

    // The result is masked by the policy that held before the call. Seeing to that waits for no lock.
    let key = exchange.id.key(&call);
    let ended = EndedCall::with_key(host, &key);
    let end = end_of(&call, &exchange, &ended.footprint, ending, time);
    let held = catching_panic(|| Ok(policies::after_call(host, &ended.footprint))).unwrap_or_default();
    let fate = check(&call, &ended.footprint, &mut exchange);

    let mut notes = Vec::from_iter(held.iter().map(|file| {
        let name = host.short(file);
        format!("A call has changed {name}. Its earlier text stays in force until you edit it or run `drystone init`.")
    }));
    let noted = catching_panic(|| {
        note_end(&call, &key, ending, &exchange);
        Ok(settle::after_call(host, &key, ended, end))
    });
    notes.extend(noted.unwrap_or_default());
    let notice = (!notes.is_empty()).then(|| format!("drystone: {}", notes.join(" ")));

    if is_tripped {
        exchange.log_refusal(&Finding::new(Verdict::Deny, Rule::HookTripwire, tripwire::ALARM.to_owned()));
        exchange.notify(&News::Tripped);
        return Answer::EndTurn(tripwire::ALARM.to_owned());
    }
    let mut output = match fate {
        Fate::Unchanged | Fate::Endangered(_) => Value::Null,
        Fate::Replaced(output) => output,
        Fate::Leaked(labels) => return raise_alarm(&labels, &exchange),
    };
    if !lost_reasons.is_empty() {
        add_context(&mut output, &exchange.event, &lost_reasons.join("\n"));
    }
    if output.is_null() { Answer::Allow { notice } } else { Answer::Replace { output, notice } }
}

/// The first few of the wall's refusals of a command, if its own output has lost them all, as `2>/dev/null` or `| tail` do.
fn reasons_not_in_result(call: &Call, Exchange { client, event, id, host, .. }: &Exchange<'_>) -> Vec<String> {
    const MOST_REASONS: usize = 3;
    let job = match (call.acts.first().filter(|_| client.protocol.takes_context), &id.session) {
        (Some(Act::Shell(_)), Some(session)) if host.is_in_sandbox() => session.as_str(),
        (Some(Act::Shell(command)), _) if prefix::is_on(host) => resend::without_comment(command),
        _ => return Vec::new(),
    };
    let mut reasons = approval::reasons_for(host, job);
    let is_shown = |reason: &String| event.texts().any(|text| text.contains(reason.as_str()));
    reasons.truncate(if reasons.iter().any(is_shown) { 0 } else { MOST_REASONS });
    reasons
}

/// How a call has ended. Some clients make that hard to find out, and of a call that only read nothing is noted.
fn end_of(call: &Call, exchange: &Exchange<'_>, footprint: &Footprint, ending: Ending, time: Time) -> End {
    let event = &exchange.event;
    let plain = End { time, has_failed: ending == Ending::Failed, duration: event.duration(), goes_on: false };
    if footprint.is_empty() {
        return plain;
    }
    let leaves_a_job = |act: &Act| matches!(act, Act::Shell(command) if starts_a_job(command));
    let found_out = catching_panic(|| {
        let has_failed = plain.has_failed || (exchange.client.protocol.has_failed)(event);
        Ok(End { has_failed, goes_on: event.is_of_background_command() || call.acts.iter().any(leaves_a_job), ..plain })
    });
    found_out.unwrap_or(End { goes_on: true, ..plain })
}

/// For the results that are about to be sent. They can no longer be replaced, but the turn can be ended.
pub fn batch(mut exchange: Exchange<'_>) -> Answer {
    if exchange.event.texts().any(tripwire::is_tripped) {
        exchange.notify(&News::Tripped);
        return Answer::EndTurn(tripwire::ALARM.to_owned());
    }
    match check(&Call::default(), &Footprint::default(), &mut exchange) {
        Fate::Leaked(labels) => raise_alarm(&labels, &exchange),
        Fate::Endangered(Warning::Alarm(finding)) => {
            exchange.log_refusal(&finding);
            Answer::EndTurn(format!(
                "drystone ended the turn: {finding}\nNothing has been sent. Your next prompt is stopped once, which makes \
                 the client drop that change. Then you can go on."
            ))
        }
        Fate::Endangered(Warning::Advice(output)) => Answer::Replace { output, notice: None },
        Fate::Unchanged | Fate::Replaced(_) => Answer::ALLOW,
    }
}

/// A panic would end the hook with no answer, and the client would send the result as it is.
fn catching_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(anyhow!("an internal error")))
}

/// Takes the result out of the event. One that cannot be checked is withheld, as far as the client lets that be done.
fn check(call: &Call, footprint: &Footprint, exchange: &mut Exchange<'_>) -> Fate {
    let mut result = exchange.event.take_result();
    let replacement = (exchange.client.protocol.replacement)(&exchange.event);
    let cause = match catching_panic(|| mask(call, footprint, &mut result, replacement, exchange)) {
        Ok(fate) => return fate,
        Err(cause) => format!("{cause:#}"),
    };
    let message = format!("drystone could not check this result, and withholds it: {}", text::show(&cause, 1000));
    exchange.log_refusal(&Finding::new(Verdict::Deny, Rule::HookError, cause));
    withhold(&mut result, &message);
    replacement.map_or(Fate::Unchanged, |replace| Fate::Replaced(replace(result)))
}

fn mask(
    call: &Call,
    footprint: &Footprint,
    result: &mut Value,
    replacement: Option<Replacement>,
    exchange: &Exchange<'_>,
) -> Result<Fate> {
    let Exchange { client, event, id, host, .. } = exchange;
    let protocol = client.protocol;
    let policy = exchange.policy()?;
    if !policy.masks_output() {
        return Ok(Fate::Unchanged);
    }
    let folder = protocol.folder_of(event, host);
    let written = Vec::from_iter(event.inputs());
    let mut named = Vec::from_iter(written.iter().flat_map(|words| mask::files_named_in(host, &folder, words)));
    named.extend(footprint.paths.iter().filter(|path| host.kind(path) == Some(Kind::File)).cloned());
    let changes = if protocol.reports_prompts && !footprint.is_open_ended && is_seen_through(call, exchange, &policy) {
        Changes::OnlyNamed
    } else {
        Changes::Any
    };
    // A script may have shown git's history.
    let has_diff = |text: &&str| memchr::memmem::find(text.as_bytes(), b"diff --git ").is_some();
    if changes == Changes::Any && strings_in(result).iter().any(has_diff) {
        mask::take_stock(host, &policy);
    }
    let mut masker = Masker::for_call(host, &policy, named, changes, &written);
    // Inside a client's own sandbox, a relay cannot write the log.
    if protocol.start_up.is_some() && matches!(call.acts.first(), Some(Act::Shell(_))) {
        let masks = strings_in(result).into_iter().flat_map(|text| masker.earlier_masks(text));
        log::masked(host, client.name, id, &BTreeSet::from_iter(masks));
    }
    let Some(replace) = replacement else {
        // What the model has put into the call itself, it knows already.
        let is_its_own =
            |found: &[u8]| event.inputs().any(|input| memchr::memmem::find(input.as_bytes(), found).is_some());
        let labels = masker.labels_in(&text::to_bytes(&strings_in(result).join("\n")), is_its_own);
        if !labels.is_empty() {
            return Ok(Fate::Leaked(labels));
        }
        let is_last_look = protocol.resends_files && call.tool.is_empty();
        let warning = if is_last_look { resent::before_sending(event, &mut masker, host) } else { None };
        return Ok(warning.map_or(Fate::Unchanged, Fate::Endangered));
    };
    if protocol.resends_files {
        resent::follow(call, event, &mut masker, host);
    }
    masker.mask_json(result);
    log::masked(host, client.name, id, &masker.labels);
    if masker.labels.is_empty() {
        return Ok(Fate::Unchanged);
    }
    if let Some((heading, output)) = (protocol.result_heading)(event).zip(result.as_str()) {
        *result = Value::from(heading + output);
    }
    (protocol.shorten)(event, host, result);
    Ok(Fate::Replaced(replace(result.take())))
}

/// Whether a call can have shown or changed only files that it names. Each call of a batch has had its own event before.
fn is_seen_through(call: &Call, Exchange { client, event, host, .. }: &Exchange<'_>, policy: &Policy<'_>) -> bool {
    let protocol = client.protocol;
    if call.tool.is_empty() {
        return protocol.resends_files && event.tool().is_none();
    }
    let is_on_file = |act: &Act| matches!(act, Act::File(Access::Read | Access::Edit | Access::Write, _));
    let is_plain = |step: &Step| match &step.effect {
        Effect::Run(command) => program::hides_no_change(command),
        Effect::File(file) => {
            file.path.real.is_known() && file.path.kind != Some(Kind::Folder) && !file.access.changes()
        }
        _ => false,
    };
    let only_reads_files = || judge(call, policy, host).steps.iter().all(is_plain);
    !call.acts.is_empty() && protocol.knows(&call.tool) && (call.acts.iter().all(is_on_file) || only_reads_files())
}

fn raise_alarm(labels: &BTreeSet<String>, exchange: &Exchange<'_>) -> Answer {
    log::leaked(exchange.host, exchange.client.name, &exchange.id, labels);
    exchange.notify(&News::Leaked(labels));
    Answer::EndTurn(format!(
        "drystone could not mask a result that holds {}. It is in this session's transcript, so rotate what is secret, and \
         start a new session.",
        text::show(&text::some_of(labels), 500)
    ))
}

/// Puts a message in place of each text. The short ones are left, since they say what kind of result it is.
fn withhold(result: &mut Value, message: &str) {
    match result {
        Value::String(text) if text.len() >= crate::secrets::value::SHORTEST => message.clone_into(text),
        Value::Array(items) => items.iter_mut().for_each(|item| withhold(item, message)),
        Value::Object(fields) => fields.values_mut().for_each(|field| withhold(field, message)),
        _ => {}
    }
}

/// Notes that a call has run.
fn note_end(call: &Call, key: &str, ending: Ending, exchange: &Exchange<'_>) {
    let Exchange { client, event, id, host, .. } = exchange;
    if call.tool.is_empty() {
        return;
    }
    if let Some(terminal) = TerminalCall::of(call, event, client.protocol, host) {
        terminal.end(ending);
    }
    if let Some(session) = &id.session {
        consent::confirm(host, session, key);
    }
}
