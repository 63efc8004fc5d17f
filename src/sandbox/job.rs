//! One start of the sandbox.

use std::ffi::OsString;
use std::process::Command;

use crate::agent::Agent;
use crate::engine::Grants;
use crate::host::Host;
use crate::model::call::CallId;
use crate::model::path::WrittenPath;
use crate::model::text::{self, Text};
use crate::policy::Policy;
use crate::state::history::{End, EndedCall, Waiting};
use crate::state::policies;

/// What to run, and how far to trust it.
pub struct Job {
    pub argv: Vec<OsString>,
    /// The file that `--policy` names.
    pub policy: Option<WrittenPath>,
    /// The hook has judged the command already, so what it starts is held only to the rules that always hold.
    pub is_judged: bool,
    pub approved: Grants,
    /// One `drystone run` is one session.
    pub id: CallId,
}

impl Job {
    pub fn unjudged(argv: Vec<OsString>, policy: Option<WrittenPath>) -> Job {
        let seed = format!("{:?} {}", std::time::SystemTime::now(), std::process::id());
        let session = Some(text::clean(&format!("run-{}", &text::digest(&seed)[..8])));
        Job { argv, policy, is_judged: false, approved: Grants::default(), id: CallId { session, call: None } }
    }

    pub(super) fn words(&self) -> Vec<Text> {
        self.argv.iter().map(text::clean).collect()
    }

    /// The agent that the job starts, if it is a known one.
    pub fn agent(&self) -> Option<&'static Agent> {
        if self.is_judged { None } else { Agent::started_by(&self.words()) }
    }

    /// Notes what the job's last commands have changed, so that the user's later edits are not taken for theirs.
    pub(super) fn end_session(&self, host: &Host) {
        if let Some(session) = &self.id.session {
            host.forget();
            let ended = EndedCall::of_session(host, session);
            policies::after_call(host, &ended.footprint);
            ended.note_changes(host, End::now(), Waiting::Nobody);
        }
    }

    /// Takes out of the job's environment the secret variables that it has no need of.
    pub fn withhold_keys(&self, command: &mut Command, host: &Host, policy: &Policy<'_>) {
        let classifier = policy.classifier();
        for (name, _) in host.vars().filter(|(name, value)| classifier.is_secret(name, value)) {
            let agent_needs_it = self.agent().is_some_and(|agent| agent.needs_key(name, &self.words(), host));
            if !agent_needs_it && !policy.passes_key(name) {
                command.env_remove(name.to_os());
            }
        }
    }
}
