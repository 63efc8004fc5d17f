//! Whether a caller may touch a path: the plan's objection, and the callers for whom it does not hold.

use std::collections::{HashMap, HashSet};
use std::io::{Seek, Write};
use std::os::fd::AsFd;

use rustix::fs::{self, FileType, MemfdFlags, OFlags};
use rustix::io::Errno;

use super::caller::Caller;
use super::lineage::Origin;
use super::supervisor::{Answer, Handled, Supervisor};
use crate::engine::Grants;
use crate::model::effect::Intent;
use crate::model::path::{Kind, RealPath};
use crate::model::rule::{Rule, RuleId};
use crate::model::text;
use crate::model::verdict::Verdict;
use crate::policy::{Finding, SETTINGS_RULES};
use crate::sandbox::inherited::GitJob;
use crate::sandbox::judge::{Question, Reply};
use crate::sandbox::plan::readers::{Opening, Process};
use crate::sandbox::plan::{Operation, covers, tools};

/// What has been opened since the launch.
#[derive(Default)]
pub struct Exceptions {
    /// What the user has approved for the whole job.
    approved: Grants,
    /// The files that a process has made where others may not, and that are now anybody's to use.
    temporary: HashSet<RealPath>,
    /// The folders that it has made there, whose mode and times it may set.
    own_folders: HashSet<RealPath>,
    /// The last file, if nothing spoke against changing it. Unpacking sets its times, owner and mode next.
    last_changed: Option<RealPath>,
    /// The judge's word on protected files. Each is used once, since git may then change the file.
    is_gits: HashMap<(RealPath, Intent), bool>,
    /// git's own files that the judge has just seen to.
    settled: HashSet<RealPath>,
}

impl Exceptions {
    pub fn learn(&mut self, question: Question, reply: Reply) {
        let is_so = matches!(reply, Reply::Yes);
        match (question, reply) {
            (Question::IsApproved(stopped), Reply::Granted(grants)) => {
                self.approved.add_all(grants);
                self.approved.add(&stopped.rule, &stopped.file);
            }
            (Question::IsInHistory(file), _) => drop(self.is_gits.insert((file, Intent::Read), is_so)),
            (Question::IsUnchanged(file), _) => drop(self.is_gits.insert((file, Intent::Change), is_so)),
            (Question::View { file, .. } | Question::Unmark { new: file, .. }, _) => drop(self.settled.insert(file)),
            _ => {}
        }
    }

    /// It says so only once.
    pub fn is_settled(&mut self, file: &RealPath) -> bool {
        self.settled.remove(file)
    }

    pub fn is_own_folder(&self, real: &RealPath) -> bool {
        self.own_folders.contains(real)
    }

    /// A name is about to be free again.
    pub fn forget(&mut self, real: &RealPath) {
        self.own_folders.remove(real);
        self.temporary.remove(real);
    }
}

impl Supervisor<'_> {
    pub fn check(&mut self, caller: &Caller, operation: Operation, real: &RealPath, kind: Kind) -> Handled<()> {
        let changes_file = operation != Operation::Read && kind == Kind::File;
        if changes_file && self.exceptions.last_changed.as_ref() == Some(real) {
            return Ok(());
        }
        let objections = self.plan.objections(operation.intent(), real, kind);
        self.exceptions.last_changed = (changes_file && objections.is_empty()).then(|| real.clone());
        if objections.is_empty() || self.exceptions.temporary.contains(real) {
            return Ok(());
        }
        if operation != Operation::Read
            && let Some(objection) = self.plan.objection_to_replacing(real)
        {
            return Err(objection.into());
        } else if operation == Operation::Remove && self.plan.is_in_copy(real) {
            // All that is protected there has just come from a commit.
            return Ok(());
        }
        let origin = self.lineage.origin(caller).clone();
        let grants = [&origin.inherited.grants, &self.exceptions.approved];
        let stands = |objection: &Finding| !grants.iter().any(|grants| grants.lifts(objection, real));
        let mut standing = objections.into_iter().filter(stands);
        let Some(mut objection) = standing.next() else { return Ok(()) };
        let is_alone = standing.next().is_none();
        if objection.rule == Rule::OutsideWrite && operation == Operation::Make {
            let mut granted = grants.into_iter().flat_map(|grants| grants.places(Rule::OutsideWrite.id()));
            if kind == Kind::Folder {
                let is_harmless = is_alone && objection.verdict == Verdict::Ask && self.plan.is_folder_of_tool(real);
                if is_harmless || granted.any(|place| place.is_within(real)) || self.plan.leads_to_writable(real) {
                    self.exceptions.own_folders.insert(real.clone());
                    return Ok(());
                }
            } else if self.plan.is_draft(real, granted) {
                self.exceptions.temporary.insert(real.clone());
                return Ok(());
            }
        }
        objection.subject.path = Some(real.clone());
        let Some(process) = self.process(caller, &origin) else { return Err(objection.into()) };
        let opening = match origin.inherited.git {
            Some(job) if process.is(&self.plan, &["git"]) && self.plan.is_gits_to_check_out(real, &objection) => {
                self.open_to_git(job, operation, real, kind)?
            }
            _ => self.open_to_others(&process, operation, real, kind, &objection),
        };
        match opening {
            // gfortran tries a second look even at a clean source, so that is not worth a word.
            Opening::Once if !self.memory.is_first_look(caller, real) => Err(Errno::ACCESS.into()),
            Opening::Open | Opening::Once if operation == Operation::Read => {
                if self.plan.policy.masks_output() && process.is_called(&self.plan, tools::QUOTING_COMPILERS) {
                    self.mask_errors(caller)?;
                }
                self.memory.note_holder(caller)
            }
            Opening::Open | Opening::Once => Ok(()),
            Opening::Temporary => {
                self.exceptions.temporary.insert(real.clone());
                Ok(())
            }
            Opening::StandIn(text) => Err(in_memory(&text::to_bytes(&text), real)),
            Opening::Closed(None) => Err(objection.into()),
            Opening::Closed(Some(why)) => {
                Err(Finding { message: format!("{} {why}", objection.message), ..objection }.into())
            }
        }
    }

    /// Has the caller's error output masked from here on, wherever it goes.
    fn mask_errors(&mut self, caller: &Caller) -> Handled<()> {
        let errors = match self.share(caller, 2) {
            Err(Answer::Done(Err(Errno::BADF))) => return Ok(()),
            errors => errors?,
        };
        let relay = self.outputs.take_over_errors(self.listener.as_fd(), caller, errors).map_err(|_| Errno::ACCESS)?;
        relay.into_iter().for_each(|relay| self.judge.ask(relay));
        Ok(())
    }

    /// `None` if it runs a file that has no name.
    pub fn process<'o>(&self, caller: &Caller, origin: &'o Origin) -> Option<Process<'o>> {
        let program = caller.open_entry("exe").ok()?;
        let is_nameless = program.real.as_str().starts_with("/memfd:");
        (!is_nameless).then(|| Process {
            file: program.real,
            arguments: caller.list("cmdline").into_iter().skip(1).collect(),
            variables: caller.list("environ"),
            started: &origin.argv,
            tampering: self.memory.tampering(caller.thread),
            inherited: &origin.inherited,
        })
    }

    fn open_to_others(
        &mut self,
        process: &Process<'_>,
        operation: Operation,
        real: &RealPath,
        kind: Kind,
        objection: &Finding,
    ) -> Opening {
        let plan = &mut self.plan;
        let RuleId::Drystone(rule) = objection.rule else { return Opening::Closed(None) };
        let is_open = match rule {
            Rule::SecretCredentials | Rule::AgentSettings if plan.agents_places.iter().any(|it| covers(it, real)) => {
                process.inherited.is_agent
            }
            Rule::SecretCredentials => return plan.open_to_owner(process, operation.intent(), real),
            Rule::OutsideRead => plan.is_own_setting(process, real),
            Rule::GitSettings => process.is(plan, &["git"]),
            // The hook, called by an agent inside the wall, keeps its log. The agent may see that, and may halt itself.
            Rule::GuardFiles if covers(plan.host.state_folder(), real) => {
                crate::agent::own_binary().is_ok_and(|own| own == *process.file)
                    && process.tampering.is_none()
                    && match process.arguments.first().map_or("hook", |job| job.as_str()) {
                        "hook" => !process.inherited.is_in_tool_call,
                        job => ["log", "stop"].contains(&job),
                    }
            }
            Rule::PathsHidden => {
                let opening = plan.open_to_reader(process, operation, real, kind);
                if matches!(opening, Opening::Open) && (operation, kind) == (Operation::Make, Kind::Folder) {
                    plan.note_if_mirror(real);
                }
                return opening;
            }
            _ => false,
        };
        if is_open { Opening::Open } else { Opening::Closed(None) }
    }

    /// The settings in a folder that the job makes outside the project are only copies, as when it unpacks a project there.
    pub fn note_new_folder(&mut self, folder: &RealPath) {
        let approved = &mut self.exceptions.approved;
        let is_noted = || approved.places(Rule::GuardFiles.id()).any(|place| folder.is_within(place));
        let is_for_settings = || folder.name().starts_with('.') || self.plan.policy.overlaps_settings(folder);
        if self.plan.policy.is_outside(folder) && !is_noted() && !is_for_settings() {
            SETTINGS_RULES.iter().for_each(|rule| approved.add(rule.id(), folder));
        }
    }

    /// Whether the caller is a git that is shown no change in a hidden file.
    pub fn overlooks_hidden(&self, caller: &Caller) -> bool {
        self.lineage.of(caller).overlooks_hidden && caller.open_entry("exe").is_ok_and(|it| it.real.name() == "git")
    }

    /// Whether git takes a worktree to a free place, where the policy then holds as it did.
    pub fn follows_worktree(&mut self, caller: &Caller, from: &RealPath, to: &RealPath) -> bool {
        if !self.lineage.has_copying_git {
            return false;
        }
        let plan = &self.plan;
        let origin = self.lineage.origin(caller).clone();
        let is_moved = origin.inherited.git == Some(GitJob::Copies)
            && (plan.policy.is_linked_worktree(from) || plan.copies.contains(from))
            && self.process(caller, &origin).is_some_and(|process| process.is(plan, &["git"]))
            && plan.host.kind(to).is_none()
            && !plan.policy.overlaps_settings(to)
            && plan
                .objections(Intent::Change, to, Kind::Folder)
                .iter()
                .all(|it| it.rule == Rule::OutsideWrite && it.verdict == Verdict::Ask);
        if is_moved {
            self.plan.copies.insert(to.clone());
            self.exceptions.approved.add(Rule::OutsideWrite.id(), to);
        }
        is_moved
    }

    /// A git that makes a work tree has that as its folder by the time that it fills it.
    pub fn note_copy(&mut self, caller: &Caller, real: &RealPath) {
        let is_copying = self.lineage.has_copying_git && self.lineage.of(caller).git == Some(GitJob::Copies);
        if !is_copying || self.plan.is_in_copy(real) {
            return;
        }
        let Ok(root) = caller.open_entry("cwd").map(|folder| folder.real) else { return };
        let is_new = !self.plan.policy.work_trees().contains(&root) && root.child(".git").to_os().exists();
        if is_new && real.is_within(&root) && self.check(caller, Operation::Change, &root, Kind::Folder).is_ok() {
            self.plan.add_copy(root);
        }
    }

    fn open_to_git(&mut self, job: GitJob, operation: Operation, real: &RealPath, kind: Kind) -> Handled<Opening> {
        let is_plain = || {
            let form = fs::lstat(&*real.to_os()).map(|found| FileType::from_raw_mode(found.st_mode));
            matches!(form, Ok(FileType::RegularFile | FileType::Symlink))
        };
        let question = match operation {
            Operation::Read if is_plain() => Question::IsInHistory(real.clone()),
            _ if job < GitJob::ChecksOut => return Ok(Opening::Closed(None)),
            Operation::Make => {
                // It may be in a tree that Landlock has been told to allow.
                self.landlock.except(real);
                self.plan.landmarks.insert(real.clone());
                return Ok(Opening::Open);
            }
            // Only an empty folder can be removed.
            Operation::Remove if kind == Kind::Folder => return Ok(Opening::Open),
            Operation::Remove if is_plain() => Question::IsUnchanged(real.clone()),
            _ => return Ok(Opening::Closed(None)),
        };
        match self.exceptions.is_gits.remove(&(real.clone(), operation.intent())) {
            None => Err(question.into()),
            Some(true) => Ok(Opening::Open),
            // git then takes the file for changed, which it is.
            Some(false) if job == GitJob::Compares => Err(Errno::ACCESS.into()),
            Some(false) => Ok(Opening::Closed(Some(
                "It has content that no commit has, which only the user may record.".to_owned(),
            ))),
        }
    }
}

/// Other content in a file's place, with that file's time.
pub fn in_memory(content: &[u8], real: &RealPath) -> Answer {
    let make = || {
        let mut file = std::fs::File::from(fs::memfd_create("source", MemfdFlags::CLOEXEC)?);
        file.write_all(content).and_then(|()| file.rewind())?;
        file.set_modified(std::fs::metadata(real.to_os())?.modified()?)?;
        std::io::Result::Ok(Answer::File(file.into(), OFlags::CLOEXEC))
    };
    make().unwrap_or(Errno::ACCESS.into())
}
