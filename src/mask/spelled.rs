//! A known secret that a call spells out, and would send or write to a file that git tracks.

use serde_json::Value;

use super::inventory::Inventory;
use super::sources;
use super::values::{Sought, Values};
use super::write_back::written_by;
use crate::host::Host;
use crate::model::call::{Act, Call};
use crate::model::effect::{Effect, Step};
use crate::model::path::RealPath;
use crate::model::text;
use crate::pattern::address;
use crate::policy::Policy;
use crate::secrets::value;
use crate::state;

/// What the call would do, in words, if it would do either.
pub fn objection(call: &Call, input: &Value, steps: &[Step], host: &Host, policy: &Policy<'_>) -> Option<String> {
    let receiver =
        steps.iter().find_map(receiver_of).or_else(|| searches_the_web(call).then(|| "a search engine".to_owned()));
    let written = Vec::from_iter(steps.iter().filter_map(written_by).filter(|file| file.is_within(&host.project)));
    let messages = Vec::from_iter(steps.iter().filter_map(message_of));
    if (receiver.is_none() && written.is_empty() && messages.is_empty()) || state::is_probe(host) {
        return None;
    }
    let words = words_of(call, input);
    let could_be_one =
        |word: &str| !value::is_weak(word) && !word.bytes().all(|it| it.is_ascii_lowercase() || it == b'_');
    if !words.split(|c: char| c.is_whitespace() || "\"'`".contains(c)).any(could_be_one) {
        return None;
    }

    let inventory = Inventory::recall(host, policy, &[]).unwrap_or_else(|| Inventory::take(host, policy, &[]));
    let mut values = Values::new(host, policy, sources::register(host, policy, &inventory, &[], &[]));
    let bytes = text::to_bytes(&words);
    values.known_in(&bytes).next()?;
    values.find(&bytes, Sought::Sure).into_iter().filter(|span| span.is_named).find_map(|span| {
        let label = text::show(&span.label, 200);
        let secret = text::clean(&bytes[span.range]);
        let gains_it = |file: &&&RealPath| {
            host.repository(file).is_some_and(|git| git.has_in_index(file))
                && host.read(file).is_none_or(|content| !content.contains(secret.as_str()))
        };
        match (&receiver, written.iter().find(gains_it)) {
            (Some(receiver), _) => Some(format!("send the value of {label} to {receiver}")),
            (None, None) if messages.iter().any(|message| message.contains(secret.as_str())) => {
                Some(format!("write the value of {label} into git's history"))
            }
            (None, file) => Some(format!("write the value of {label} into {}", host.short(file?))),
        }
    })
}

fn words_of(call: &Call, input: &Value) -> String {
    let commands = Vec::from_iter(call.acts.iter().filter(|act| matches!(act, Act::Shell(_) | Act::Exec(_))));
    if commands.is_empty() {
        crate::agent::strings_in(input).join("\n")
    } else {
        Vec::from_iter(commands.into_iter().map(Act::describe)).join("\n")
    }
}

/// git sends commits, which are looked at when they are made. The forges' tools send their arguments.
fn receiver_of(step: &Step) -> Option<String> {
    let is_gits = step.by.as_ref().is_some_and(|by| by.program == "git");
    match &step.effect {
        Effect::Connect(contact) if !is_gits && !address::is_loopback(&contact.host) => {
            Some(text::show(&contact.host, 200))
        }
        Effect::Run(command) if matches!(command.program.as_str(), "gh" | "glab") => {
            let keeps_it_secret =
                command.words.first().is_some_and(|it| matches!(it.text.as_str(), "auth" | "secret" | "variable"));
            (!keeps_it_secret).then(|| "the forge".to_owned())
        }
        _ => None,
    }
}

/// The arguments of a command that stores a message in git.
fn message_of(step: &Step) -> Option<String> {
    let Effect::Run(command) = &step.effect else { return None };
    let stores_message = command.program == "git"
        && command.words.first().is_some_and(|it| matches!(it.text.as_str(), "commit" | "merge" | "notes" | "tag"));
    stores_message.then(|| Vec::from_iter(command.argv.iter().map(|word| word.as_str())).join(" "))
}

fn searches_the_web(call: &Call) -> bool {
    call.acts.is_empty() && call.tool.to_lowercase().replace('_', "").contains("websearch")
}
