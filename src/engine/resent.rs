//! Keeping a client from sending a secret when it sends a changed file again. See `agent::resend`.

use serde_json::Value;

use crate::agent::Event;
use crate::agent::resend::{self, Watching};
use crate::host::Host;
use crate::mask::resent::{Exposure, Watched};
use crate::mask::{self, Masker};
use crate::model::call::Call;
use crate::model::path::{RealPath, WrittenPath};
use crate::model::rule::Rule;
use crate::model::text;
use crate::model::verdict::Verdict;
use crate::policy::{Finding, Policy};
use crate::secrets::file::secret_name;

pub enum Warning {
    /// The request must not be sent.
    Alarm(Finding),
    /// This output tells the model how to keep it from coming to that.
    Advice(Value),
}

/// The files that the client takes a call to read or write.
pub fn files_of(call: &Call, event: &Event, host: &Host) -> Vec<RealPath> {
    match resend::watching(call, event) {
        Some(Watching::Starts(file) | Watching::Stops(file)) => vec![real(file, call, host)],
        Some(Watching::MayStart(command)) => mask::files_named_in(host, &call.cwd, command),
        None => Vec::new(),
    }
}

fn real(file: &WrittenPath, call: &Call, host: &Host) -> RealPath {
    host.real(&file.expand_home(&host.home).absolute(&call.cwd))
}

/// The output that keeps the client from watching a file that a command prints, if it has secrets or is meant for them.
pub fn avoid_watching(call: &Call, event: &Event, policy: &Policy<'_>, host: &Host) -> Option<Value> {
    if !matches!(resend::watching(call, event), Some(Watching::MayStart(_))) || !policy.masks_output() {
        return None;
    }
    let named = files_of(call, event, host);
    let holds_something = || {
        let mut masker = Masker::new(host, policy, named.clone());
        named.iter().filter_map(|file| host.read(file)).any(|content| masker.mask(&text::to_bytes(&content)).is_some())
    };
    let is_at_risk =
        named.iter().any(|file| secret_name(file.name()).is_some()) || (!named.is_empty() && holds_something());
    if is_at_risk { resend::unwatched(event) } else { None }
}

/// Notes what a call that has succeeded does to the watching.
pub fn follow(call: &Call, event: &Event, masker: &mut Masker<'_>, host: &Host) {
    let Some((watching, watcher)) = resend::watching(call, event).zip(resend::watcher(event)) else { return };
    let files = files_of(call, event, host);
    if let Watching::Stops(_) = watching {
        if let Some(mut watched) = Watched::open(host, watcher) {
            files.iter().for_each(|file| watched.stop(file));
        }
    } else if let Some(mut watched) = Watched::create(host, watcher) {
        let inputs = Vec::from_iter(event.inputs());
        files.iter().for_each(|file| watched.start(file, &inputs, masker));
    }
}

pub fn take_files_as_they_are(event: &Event, policy: &Policy<'_>, host: &Host) {
    let Some(mut watched) = watched_in(event, host) else { return };
    let changed = watched.changed();
    if !changed.is_empty() {
        let mut masker = Masker::new(host, policy, Vec::new());
        changed.iter().for_each(|file| watched.start(file, &[], &mut masker));
    }
}

/// Looks at the watched files before a request is sent. Returns how that has to go, unless as usual.
pub fn before_sending(event: &Event, masker: &mut Masker<'_>, host: &Host) -> Option<Warning> {
    let mut watched = watched_in(event, host)?;
    if let Some(finding) = objection(&watched.exposures(masker), host) {
        return Some(Warning::Alarm(finding));
    }
    let unadvised = Vec::from_iter(watched.take_unadvised().iter().map(|file| host.short(file)));
    (!unadvised.is_empty()).then(|| Warning::Advice(resend::advice(&unadvised.join(", "))))
}

pub fn watched_in(event: &Event, host: &Host) -> Option<Watched> {
    Watched::open(host, resend::watcher(event)?)
}

pub fn objection(exposures: &[Exposure], host: &Host) -> Option<Finding> {
    let files = text::some_of(exposures.iter().map(|exposure| host.short(&exposure.file)));
    let labels = text::show(&text::some_of(exposures.iter().flat_map(|exposure| &exposure.labels)), 500);
    let message = format!("The client was about to send what has changed in {files}, and with it {labels}, unmasked.");
    (!exposures.is_empty()).then(|| Finding::new(Verdict::Deny, Rule::SecretRead, message))
}
