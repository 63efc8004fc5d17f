//! All that the supervisor must not do itself: analysing commands, starting git, logging, masking and the proxy.
//!
//! The judge is a process of its own, outside the wall. The supervisor asks it one question at a time, and goes on
//! answering other calls meanwhile. So no parser reads an agent's text in the process that holds the wall, and nothing
//! slow holds up a file call.

mod asking;
mod git;
mod overlooking;
mod programs;
pub mod proxy;

use std::fs::File;
use std::os::fd::OwnedFd;
use std::thread::{self, JoinHandle};

use serde::{Deserialize, Serialize};

use super::plan::Plan;
use crate::engine::Grants;
use crate::mask::relay::{Relay, Setting};
use crate::model::call::CallId;
use crate::model::path::RealPath;
use crate::model::rule::RuleId;
use crate::model::verdict::Verdict;
use crate::policy::Finding;
use crate::state::{self, approval, log};
pub use asking::Stopped;
pub use programs::{Start, Started};

/// As much as the hook has.
const STACK_BYTES: usize = 8 << 20;

#[derive(Serialize, Deserialize)]
#[allow(clippy::large_enum_variant, reason = "a question is sent as soon as it is made")]
pub enum Question {
    /// May a process start this program?
    Start(Start),
    /// Does the repository's history have this file's content?
    IsInHistory(RealPath),
    /// Does git track this file, and take it for unchanged?
    IsUnchanged(RealPath),
    /// Has the user approved this? If not, they are given a code.
    IsApproved(Stopped),
    /// What is a git that overlooks hidden files to find in this file of its own?
    View { folder: RealPath, file: RealPath },
    /// Make such a git's new index fit to replace the old one.
    Unmark { folder: RealPath, new: RealPath, old: RealPath },
    /// Log that the supervisor has refused something. `told` is what it says to the program.
    Log { rule: String, message: String, told: String },
    /// Mask an output. A relay's source, destination and requests come with it.
    Relay,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Reply {
    Yes,
    /// With the reason, if there is one to tell.
    No(String),
    Started(Started),
    Granted(Grants),
    Content(Vec<u8>),
}

impl Question {
    pub fn log(refusal: &Finding) -> Question {
        Question::Log {
            rule: refusal.rule.to_string(),
            message: refusal.message.clone(),
            told: super::refusal(refusal),
        }
    }
}

impl From<bool> for Reply {
    fn from(is_so: bool) -> Reply {
        if is_so { Reply::Yes } else { Reply::No(String::new()) }
    }
}

pub struct Judge<'a> {
    plan: &'a Plan<'a>,
    relays: Vec<JoinHandle<std::io::Result<()>>>,
}

impl<'a> Judge<'a> {
    pub fn new(plan: &'a Plan<'a>) -> Judge<'a> {
        Judge { plan, relays: Vec::new() }
    }

    pub fn answer(&mut self, question: Question, files: Vec<OwnedFd>) -> Reply {
        let Plan { host, job, policy, .. } = self.plan;
        match question {
            Question::Start(start) => {
                programs::judge(self.plan, start).map_or_else(|reason| self.refuse(reason), Reply::Started)
            }
            Question::IsInHistory(file) => git::is_in_history(host, &file).into(),
            Question::IsUnchanged(file) => git::is_unchanged(host, &file).into(),
            Question::IsApproved(stopped) => {
                let answer = asking::ask(stopped.act(host), stopped.is_routine, job, policy, host);
                answer.map_or_else(|reason| self.refuse(reason), Reply::Granted)
            }
            Question::View { folder, file } => {
                overlooking::view(self.plan, &folder, &file).map_or(Reply::Yes, Reply::Content)
            }
            Question::Unmark { folder, new, old } => overlooking::unmark(self.plan, &folder, &new, &old).is_ok().into(),
            Question::Log { rule, message, told } => {
                let finding = Finding::new(Verdict::Deny, RuleId::Custom(rule), message);
                log::refusal(host, super::NAME, &job.id, &finding);
                self.refuse(told)
            }
            Question::Relay => self.start_relay(files).is_some().into(),
        }
    }

    fn refuse(&self, reason: String) -> Reply {
        let Plan { host, job, .. } = self.plan;
        let name = job.judged.as_deref().or_else(|| job.agent().and(job.id.session.as_deref()));
        if let Some(name) = name.filter(|_| !state::leaves_no_trace(host)) {
            approval::note_reason(host, name, &reason);
        }
        Reply::No(reason)
    }

    fn start_relay(&mut self, files: Vec<OwnedFd>) -> Option<()> {
        let Plan { host, job, .. } = self.plan;
        let [source, destination, requests] = <[OwnedFd; 3]>::try_from(files).ok()?.map(File::from);
        let setting = Setting {
            environment: host.environment.clone(),
            project: host.project.clone(),
            policy: job.policy.clone(),
            agent: super::NAME.to_owned(),
            // A mask with no call is known to be a relay's.
            id: CallId { call: None, ..job.id.clone() },
        };
        let relay = Relay { source, destination, requests };
        self.relays.retain(|thread| !thread.is_finished());
        self.relays.push(thread::Builder::new().stack_size(STACK_BYTES).spawn(move || relay.run(setting)).ok()?);
        Some(())
    }

    /// Waits until the last output has been passed on.
    pub fn finish(self) {
        self.relays.into_iter().for_each(|thread| drop(thread.join()));
    }
}
