//! One event of a client's hook, and the answers that it can get.

use std::env;

use anyhow::Result;
use serde_json::Value;

use super::notify::{self, News, Occasion};
use crate::agent::{Event, Protocol};
use crate::host::Host;
use crate::model::call::CallId;
use crate::model::path::WrittenPath;
use crate::policy::{Finding, Policy};
use crate::state::{log, policies};

pub struct Exchange<'h> {
    pub client: Client,
    pub event: Event,
    pub id: CallId,
    pub host: &'h Host,
    /// One more policy file, for this job.
    pub job: Option<WrittenPath>,
}

/// The client that has sent an event.
#[derive(Clone, Copy)]
pub struct Client {
    pub name: &'static str,
    pub protocol: &'static Protocol,
}

/// A `notice` is for the user, where the client has a way to show one.
pub enum Answer {
    Allow {
        notice: Option<String>,
    },
    Ask(String),
    Deny(String),
    /// The client goes on with this `output` in place of a call's input or its result.
    Replace {
        output: Value,
        notice: Option<String>,
    },
    /// For after a call that has run.
    EndTurn(String),
    /// The output for a session's start, which may be an empty object.
    Brief(Value),
}

impl Answer {
    pub const ALLOW: Answer = Answer::Allow { notice: None };
}

impl Client {
    pub const UNKNOWN: Client = Client { name: "unknown", protocol: &Protocol::USUAL };

    /// Where the search for the project starts. Never the event's folder, which the model chooses.
    /// Of a workspace's several `roots`, it is the one whose own hook this is, or else the first.
    pub fn start_folder(self, roots: &[WrittenPath]) -> WrittenPath {
        let variable = |name: &str| Some(WrittenPath::clean(&env::var_os(name)?)).filter(WrittenPath::is_absolute);
        let named = self.protocol.project_variable.and_then(variable);
        let started_in =
            || env::current_dir().ok().map(|folder| WrittenPath::clean(&folder)).or_else(|| variable("PWD"));
        if let Some(first) = roots.first() {
            let own = started_in().and_then(|folder| roots.iter().find(|root| folder.is_within(root)));
            return own.unwrap_or(first).clone();
        }
        // With no project, everything is outside it.
        named.or_else(started_in).unwrap_or_else(|| WrittenPath::clean("/nonexistent"))
    }
}

impl<'h> Exchange<'h> {
    pub(super) fn policy(&self) -> Result<Policy<'h>> {
        policies::load(self.host, self.job.as_ref())
    }

    pub(super) fn policy_for_call(&self) -> Result<Policy<'h>> {
        policies::load_for_call(self.host, self.job.as_ref())
    }

    pub(super) fn log_refusal(&self, finding: &Finding) {
        log::refusal(self.host, self.client.name, &self.id, finding);
    }

    /// For news that is of no call which is about to run. A policy that does not load names no notifier.
    pub(super) fn notify(&self, news: &News<'_>) {
        if let Ok(policy) = &self.policy() {
            notify::send(
                news,
                &Occasion { agent: self.client.name, id: &self.id, policy, host: self.host, call: None },
            );
        }
    }

    /// Denies for a finding that is about no step of a call. `next` says what can be done about it.
    pub(super) fn refuse(&self, what: &str, finding: &Finding, next: &str) -> Answer {
        self.log_refusal(finding);
        Answer::Deny(format!("drystone {what}: {finding}\n{next}"))
    }
}
