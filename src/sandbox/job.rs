//! One start of the sandbox.

use std::ffi::OsString;
use std::process::Command;

use crate::agent::Agent;
use crate::engine::Grants;
use crate::host::Host;
use crate::model::call::CallId;
use crate::model::names::WITHHELD_VARIABLE;
use crate::model::path::WrittenPath;
use crate::model::text::{self, Text};
use crate::policy::Policy;
use crate::state::history::{End, EndedCall, Waiting};
use crate::state::policies;

/// What to run, and how far to trust it.
#[derive(Clone)]
pub struct Job {
    pub argv: Vec<OsString>,
    /// The file that `--policy` names.
    pub policy: Option<WrittenPath>,
    /// The command as the hook has judged it already. What that starts is held only to the rules that always hold.
    pub judged: Option<String>,
    pub approved: Grants,
    /// The client's, if the hook has judged it. Otherwise one `drystone run` is one session.
    pub id: CallId,
}

impl Job {
    pub fn unjudged(argv: Vec<OsString>, policy: Option<WrittenPath>) -> Job {
        let seed = format!("{:?} {}", std::time::SystemTime::now(), std::process::id());
        let session = Some(text::clean(&format!("run-{}", &text::digest(&seed)[..8])));
        Job { argv, policy, judged: None, approved: Grants::default(), id: CallId { session, call: None } }
    }

    pub fn is_judged(&self) -> bool {
        self.judged.is_some()
    }

    pub(super) fn words(&self) -> Vec<Text> {
        self.argv.iter().map(text::clean).collect()
    }

    /// The agent that the job starts, if it is a known one.
    pub fn agent(&self) -> Option<&'static Agent> {
        if self.is_judged() { None } else { Agent::started_by(&self.words()) }
    }

    /// Notes what the job's last commands have changed, so that the user's later edits are not taken for theirs.
    pub(super) fn end_session(&self, host: &Host) {
        if let Some(session) = self.id.session.as_ref().filter(|_| !self.is_judged()) {
            host.forget();
            let ended = EndedCall::of_session(host, session);
            policies::after_call(host, &ended.footprint);
            ended.note_changes(host, End::now(), Waiting::Nobody);
        }
    }

    /// Takes out of the job's environment the variables that the policy withholds, but for its agent's login.
    pub fn withhold_keys(&self, command: &mut Command, host: &Host, policy: &Policy<'_>) {
        let withheld = policy.withheld_variables();
        for name in withheld.iter().filter(|name| !self.needs_key(name, host)) {
            command.env_remove(name.to_os());
        }
        if !self.is_judged() {
            let names = Vec::from_iter(withheld.into_iter().map(Text::as_str));
            command.env(WITHHELD_VARIABLE, text::to_os(&names.join(" ")));
        }
    }

    /// Whether the agent that it starts logs in with a variable.
    pub(super) fn needs_key(&self, name: &str, host: &Host) -> bool {
        self.agent().is_some_and(|agent| agent.needs_key(name, &self.words(), host))
    }
}
