//! Calls the real code as the hooks and the commands do. Each time it starts afresh, like a new process.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::rc::Rc;

use anyhow::{Context, Result};

use super::actions::{DATABASE, Git, NewCall, Restore, Trouble, Work};
use super::disk::Disk;
use super::model::Content;
use crate::analysis;
use crate::host::{Environment, Host};
use crate::model::call::{Act, Call, CallId};
use crate::model::effect::Access;
use crate::model::path::{RealPath, WrittenPath};
use crate::model::rule::Rule;
use crate::model::text;
use crate::policy::Policy;
use crate::state::history::faults::{Fault, Killed, PLANNED};
use crate::state::history::{
    self, Cause, Checkpoint, End, EndedCall, Event, Footprint, History, Later, Plan, Settings, Upcoming, Waiting,
};

pub struct Product {
    disk: Rc<Disk>,
    budget: Option<u64>,
}

/// What the hook before a call has said.
#[derive(Debug)]
pub struct Answer {
    pub asks: bool,
    pub has_failed: bool,
    pub notices: Vec<String>,
}

/// A call as a client sends it.
pub struct Request {
    call: Call,
    id: CallId,
    /// Its text says what it does, and so names the paths.
    pub is_plain: bool,
    pub is_open_ended: bool,
}

/// What a restore has said.
#[derive(Debug, Default)]
pub struct Report {
    /// The paths that its plan lists.
    pub planned: BTreeSet<String>,
    /// What it has left or failed to do, each with the path.
    pub complaints: Vec<String>,
    /// The id that takes it back.
    pub way_back: Option<String>,
}

impl Report {
    pub fn names(&self, path: &str) -> bool {
        let is_it = |word: &str| word == path || super::model::is_below(path, word);
        self.complaints.iter().any(|complaint| complaint.split([' ', ':']).any(is_it))
    }
}

impl Product {
    pub fn new(disk: Rc<Disk>) -> Product {
        let product = Product { disk, budget: None };
        Product { budget: Policy::read(&product.host(), None).unwrap().undo_budget(), ..product }
    }

    fn host(&self) -> Host {
        let home = WrittenPath::clean(&self.disk.home);
        let path = text::clean(&std::env::var_os("PATH").unwrap());
        let variables = BTreeMap::from([(text::clean("HOME"), home.to_text()), (text::clean("PATH"), path)]);
        Host::new(Environment::at_home(home, variables), &WrittenPath::clean(&self.disk.project))
    }

    fn settings(&self) -> Settings<'static> {
        Settings { budget: self.budget, ..Settings::default() }
    }

    fn real(&self, path: &str) -> RealPath {
        RealPath::assume(WrittenPath::clean(&self.disk.project.join(path)))
    }

    fn short(&self, text: &str) -> String {
        text.replace(&format!("{}/", self.disk.project.display()), "")
    }

    /// Returns the result unless it was killed, and whether it got as far as the trouble.
    pub fn with<T>(&self, trouble: &Trouble, work: impl FnOnce() -> T) -> (Option<T>, bool) {
        let disk = self.disk.clone();
        PLANNED.set(match trouble.clone() {
            Trouble::None => return (Some(work()), false),
            Trouble::Kill(step) => Some((Fault::Kill, step)),
            Trouble::FullDisk(step) => Some((Fault::FullDisk, step)),
            Trouble::Meanwhile(step, path) => {
                Some((Fault::Meanwhile(Box::new(move || disk.work(&Work::Append(path)))), step))
            }
        });
        let result = catch_unwind(AssertUnwindSafe(work));
        let has_struck = PLANNED.take().is_none_or(|(_, steps)| steps == 0);
        match result {
            Err(panic) if !panic.is::<Killed>() => resume_unwind(panic),
            result => (result.ok(), has_struck),
        }
    }

    /// These commands are only judged. [`Disk::work`] has their effect.
    pub fn request(&self, number: usize, new: &NewCall) -> Request {
        let shell = |command: &str| Act::Shell(text::clean(command));
        let is_link = |path: &&str| self.disk.project.join(path).is_symlink();
        let plain = match &new.work[0] {
            _ if !new.is_plain => None,
            Work::Remove(path) => Some(shell(&format!("rm -rf {path}"))),
            // With a folder there, `mv` would move into that.
            Work::Move(from, to) if !self.disk.project.join(to).is_dir() => Some(shell(&format!("mv {from} {to}"))),
            work if work.paths().iter().any(is_link) => None,
            Work::Write(path) | Work::WriteLarge(path, _) => {
                Some(Act::File(Access::Write, self.real(path).written().clone()))
            }
            Work::ChangeLine(path, _) | Work::DeleteLine(path, _) => {
                Some(Act::File(Access::Edit, self.real(path).written().clone()))
            }
            Work::Append(path) => Some(shell(&format!("echo more >> {path}"))),
            Work::FlipMode(path) => Some(shell(&format!("chmod u+x {path}"))),
            Work::Database(_) => Some(shell(&format!("sqlite3 {DATABASE} 'delete from rows'"))),
            Work::Git(Git::Discard) => Some(shell("git checkout -- .")),
            Work::Move(..) | Work::Link(_) | Work::Git(_) => None,
        };
        let (is_plain, acts) = (plain.is_some(), vec![plain.unwrap_or_else(|| shell("make tidy"))]);
        let call = Call { cwd: WrittenPath::clean(&self.disk.project), acts, ..Call::default() };
        let id = CallId { session: Some(text::clean(new.session)), call: Some(text::clean(&number.to_string())) };
        Request { call, id, is_plain, is_open_ended: true }
    }

    /// The call's number stands in for the agent's name, so that its event can be found.
    pub fn before(&self, request: &mut Request) -> Answer {
        let (host, call, id) = (&self.host(), &request.call, &request.id);
        let policy = &Policy::read(host, None).unwrap();
        let is_sealed = &|real: &RealPath| policy.is_sealed(real);
        let context = analysis::Context {
            host,
            catalog: policy.catalog(),
            is_sealed,
            classifier: &Default::default(),
            is_agent: |_| false,
        };
        let steps = &analysis::analyse(call, &context);
        let findings = policy.decide(call, steps).findings;
        let is_weighed = findings.iter().any(|it| it.subject.lost.is_some() || it.rule == Rule::DataDestroy);
        let footprint = Footprint::of(steps, policy, host);
        request.is_open_ended = footprint.is_open_ended;
        let agent = id.call.as_deref().unwrap();
        let upcoming = Upcoming {
            call,
            id,
            agent,
            steps,
            footprint,
            policy,
            secrets: &[],
            seen: host,
            ends_unseen: false,
            is_weighed,
        };
        let checkpoint = Checkpoint::before(host, &upcoming);
        let answer = Answer {
            asks: checkpoint.objection.is_some(),
            has_failed: checkpoint.failure.is_some(),
            notices: checkpoint.notices.clone(),
        };
        if answer.asks {
            checkpoint.doubt(host);
        }
        answer
    }

    pub fn after(&self, request: &Request) {
        let (key, end) = (request.id.key(&request.call), End::now());
        let host = self.host();
        if EndedCall::with_key(&host, &key).note_changes(&host, end, Waiting::Client).is_unfinished {
            let host = self.host();
            EndedCall::left_unfinished(&host, &key).note_changes(&host, end, Waiting::Nobody);
        }
    }

    pub fn history(&self) -> History {
        History::read(&self.host(), self.settings()).unwrap()
    }

    /// With the number of the first call that it takes back. It fails if there is nothing to take back.
    pub fn plan(&self, history: &History, what: Restore) -> Result<(Plan, usize)> {
        let is_first = |event: &Event| match what {
            Restore::Undo(call) => event.agent == call.to_string(),
            Restore::Rewind(session) | Restore::RewindAll(session) => event.session == session,
        };
        let mut calls = history.past.events.iter().filter(|(_, event)| event.cause == Cause::Call);
        let (number, event) = calls.find(|(_, event)| is_first(event)).context("no such call is recorded")?;
        let plan = match what {
            Restore::Undo(_) => history.plan_undo(*number, &[], Later::KeepEdits)?,
            Restore::Rewind(_) => history.plan_rewind(event, "rewind".to_owned()).unwrap(),
            Restore::RewindAll(_) => history.plan_rewind_of_all(event, "rewind --all".to_owned()).unwrap(),
        };
        Ok((plan, event.agent.parse()?))
    }

    pub fn carry_out(&self, plan: Plan) -> Report {
        let sources = plan.steps.values().filter_map(|step| match &step.target {
            history::Target::MovedBack { from, .. } => Some(from),
            _ => None,
        });
        let mut report = Report {
            planned: plan.steps.keys().chain(sources).map(|path| self.short(path.as_str())).collect(),
            complaints: plan.left.iter().map(|(path, why)| self.short(&format!("{}: {why}", path.as_str()))).collect(),
            way_back: None,
        };
        if !plan.is_empty() {
            let failures = match plan.carry_out(&self.host(), self.settings()) {
                Ok(restored) => {
                    report.way_back = restored.replaced;
                    restored.failures
                }
                Err(cause) => vec![cause],
            };
            report.complaints.extend(failures.iter().map(|failure| self.short(&format!("{failure:#}"))));
        }
        report
    }

    /// What `undo --find` offers of a path, each with the plan that gives it back.
    pub fn offers(&self, history: &History, path: &str) -> Vec<(Content, Plan)> {
        let real = self.real(path);
        let offer = |id: &str| {
            let number = history.past.with_id(id)?.0;
            let plan = history.plan_undo(number, std::slice::from_ref(&real), Later::Overwrite).ok()?;
            let version = plan.steps.get(&real)?.target.version()?;
            let bytes = history.store.as_ref()?.read(version).ok()?;
            let content = match version.content {
                history::Content::Link(_) => Content::Link(String::from_utf8(bytes).unwrap()),
                history::Content::Folder(_) => return None,
                _ => self.disk.content(path, bytes),
            };
            Some((content, plan))
        };
        history.versions_of(&real).unwrap().iter().filter_map(|saved| offer(saved.id)).collect()
    }
}
