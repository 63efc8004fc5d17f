//! `drystone hook`: one event in, and the engine's answer out, as the client wants it.

use std::io;

use anyhow::Result;
use serde_json::{Value, json};

use super::{Outcome, say, tell};
use crate::agent::{Agent, Event, Protocol, Refusal, with_fields};
use crate::engine::{self, Answer, Client, Exchange};
use crate::host::Host;
use crate::model::names::{JSON_REASON_VARIABLE, SESSION_VARIABLE};
use crate::model::rule::Rule;
use crate::model::text;
use crate::model::verdict::Verdict;
use crate::policy::Finding;
use crate::state::log;

#[derive(clap::Args, Default)]
#[command(after_help = r#"Exits 0 to allow or ask, and 2 to deny, with the reason on standard error.

Example:
  echo '{"tool_name": "Bash", "tool_input": {"command": "cat .env"}}' | drystone hook"#)]
pub struct Hook {
    /// The client that sends the event [default: told from the event]
    #[arg(long, value_name = "NAME")]
    pub agent: Option<String>,
    #[command(flatten)]
    pub policy: super::JobPolicy,
}

impl Hook {
    pub fn run(&self) -> Result<Outcome> {
        let named = self.agent.as_deref().map(Agent::named).transpose()?;
        let event = Event::read(io::stdin().lock());
        let agent = named.or_else(|| Agent::of(event.as_ref().ok()?));
        let client = agent.map_or(Client::UNKNOWN, |agent| Client {
            name: agent.name,
            protocol: event.as_ref().map_or(&agent.protocol, |event| agent.protocol.for_event(event)),
        });
        let host = Host::current(&client.start_folder(&event.as_ref().map(Event::roots).unwrap_or_default()));
        #[cfg(unix)]
        let host = client.protocol.without_steering_by_project(host);
        let host = &host;
        let mut id = event.as_ref().map(Event::id).unwrap_or_default();
        // Under `drystone run`, it is the sandbox that saves the work, and one run is one session.
        id.session = host.var(SESSION_VARIABLE).filter(|_| host.is_in_sandbox()).cloned().or(id.session);
        let answer = event.and_then(|event| {
            engine::answer(Exchange { client, event, id: id.clone(), host, job: self.policy.file()? })
        });
        let cause = match answer {
            Ok(answer) => return Ok(give(answer, client.protocol)),
            Err(cause) => cause,
        };
        log::refusal(host, client.name, &id, &Finding::new(Verdict::Deny, Rule::HookError, format!("{cause:#}")));
        match explain(&format!("drystone: {}", text::show(&format!("{cause:#}"), 2000)), client.protocol) {
            Outcome::Pass => Ok(Outcome::Pass),
            Outcome::Stop => Err(cause),
        }
    }
}

/// Where an answer cannot be said, a refusal is the next best thing.
fn give(answer: Answer, protocol: &Protocol) -> Outcome {
    let as_output = |notice: Option<String>| Some(protocol.notice?(&notice?));
    match answer {
        Answer::Allow { notice } => {
            if let Some(output) = as_output(notice) {
                print(&output);
            }
            if protocol.consent.is_none_or(|output| say(output).is_ok()) { Outcome::Pass } else { Outcome::Stop }
        }
        Answer::Ask(reason) if protocol.ask.is_some_and(|ask| print(&ask(&reason))) => Outcome::Pass,
        Answer::Ask(reason) | Answer::Deny(reason) => deny(&reason, protocol),
        Answer::Replace { output, notice } => {
            let output = with_fields(output, as_output(notice).unwrap_or_default());
            if print(&output) {
                repeat_on_stderr(&output, protocol)
            } else {
                deny("drystone could not mask this result.", protocol)
            }
        }
        Answer::EndTurn(message) => {
            let output = (protocol.stop)(&message);
            if print(&output) {
                return repeat_on_stderr(&output, protocol);
            }
            tell(&message);
            Outcome::Stop
        }
        Answer::Brief(output) => {
            if let Some(text) = output.as_str() {
                let _ = say(text);
            } else if output != json!({}) {
                print(&output);
            }
            Outcome::Pass
        }
    }
}

/// Returns whether it has been printed.
fn print(output: &Value) -> bool {
    say(&output.to_string()).is_ok()
}

/// Says the output's text again where the client is sure to find it, if it has such a place.
fn repeat_on_stderr(output: &Value, protocol: &Protocol) -> Outcome {
    match protocol.field_on_stderr.and_then(|field| output[field].as_str()) {
        Some(text) => {
            tell(text);
            Outcome::Stop
        }
        None => Outcome::Pass,
    }
}

fn deny(reason: &str, protocol: &Protocol) -> Outcome {
    let outcome = explain(reason, protocol);
    tell(reason);
    outcome
}

/// Gives the reason to a client that does not take it from standard error, and returns how to end so that it blocks.
fn explain(reason: &str, protocol: &Protocol) -> Outcome {
    match protocol.refusal {
        Refusal::JsonAlone(output) if print(&output(reason)) => return Outcome::Pass,
        Refusal::Json(output) => _ = print(&output(reason)),
        Refusal::JsonOnRequest(output) if std::env::var_os(JSON_REASON_VARIABLE).is_some() => {
            _ = print(&output(reason))
        }
        _ => {}
    }
    Outcome::Stop
}
