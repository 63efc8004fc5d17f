//! Each program that is started goes through the hook's engine.
//!
//! A process can change its arguments after they have been read, and text fed to a running shell is never seen, so this
//! is a guardrail. The rules on files and sockets are the boundary.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs::File;
use std::os::fd::AsFd;
use std::rc::Rc;

use rustix::io::{Errno, Result};

use super::caller::{Caller, Named, Object, lossy, read_entry, through};
use super::plan::READ;
use super::supervisor::{Answer, At, Supervisor};
use crate::call::{Act, Call};
use crate::effect::Effect;
use crate::engine::{self, Gate, Ruling};
use crate::host::{Host, Kind};
use crate::journal::{halt, log};
use crate::path;
use crate::policy::{Finding, Verdict};
use crate::sandbox::{self, Job};
use crate::words;

/// What these start is their own business, beside `build.commands`.
const BUILD_TOOLS: &str = "make gmake ninja cmake ctest meson bazel cargo rustc go git cc gcc g++ c++ clang clang++ gfortran npm pnpm yarn \
    bun pip pip3 uv mvn gradle";
/// The insides of a compiler, which are not worth judging.
const TOOLCHAIN: &str = "cc1 cc1plus f951 as collect2 ld";
const SHELLS: &str = "sh bash dash zsh ksh fish";
/// The kernel holds these exactly, where a guess from arguments would trip a build.
const LEFT_TO_THE_KERNEL: [&str; 6] = ["paths.", "outside.", "secret.", "guard.files", "commands.default", "unknown"];
/// When the record of processes is this long, those that have ended are dropped.
const RECORD_LENGTH: usize = 4096;

/// How a process came to be, which it hands on to all that it starts.
#[derive(Clone, Default)]
pub struct Standing {
    /// It is a known agent itself, and nothing that the agent's shell started.
    pub is_guest: bool,
    pub in_build: bool,
    /// What the user has granted the command that it is part of, if they were asked.
    pub approved: Option<Rc<BTreeSet<String>>>,
    /// Commands that were judged with the script that runs them, pipes and all.
    foreseen: Rc<HashSet<Vec<String>>>,
}

struct Record {
    start_time: u64,
    standing: Standing,
    argv: Vec<String>,
}

/// Forks are not seen, so a process has the standing of the nearest one above it that started a program.
pub struct Lineage {
    records: HashMap<u32, Record>,
    /// For a process whose parents have all gone.
    orphan: Standing,
}

/// A process's parent and the time that it started, which tells it from a later one with the same number.
fn parent_and_start(process: u32) -> Option<(u32, u64)> {
    let stat = lossy(&read_entry(&format!("/proc/{process}/stat"))?);
    let mut fields = stat.rsplit_once(") ")?.1.split(' ');
    Some((fields.nth(1)?.parse().ok()?, fields.nth(17)?.parse().ok()?))
}

impl Lineage {
    pub fn new(command: u32, job: &Job) -> Lineage {
        let orphan = Standing {
            in_build: job.is_judged,
            approved: job.is_judged.then(|| Rc::new(job.approved.clone())),
            ..Standing::default()
        };
        let first = Standing { is_guest: job.guest().is_some(), ..orphan.clone() };
        let mut lineage = Lineage { records: HashMap::new(), orphan };
        lineage.note(command, first, Vec::new());
        lineage
    }

    fn note(&mut self, process: u32, standing: Standing, argv: Vec<String>) {
        if self.records.len() % RECORD_LENGTH == RECORD_LENGTH - 1 {
            self.records.retain(|process, _| parent_and_start(*process).is_some());
        }
        let start_time = parent_and_start(process).map_or(0, |(_, start_time)| start_time);
        self.records.insert(process, Record { start_time, standing, argv });
    }

    fn nearest(&self, mut process: u32) -> Option<&Record> {
        loop {
            let (parent, start_time) = parent_and_start(process)?;
            match self.records.get(&process).filter(|record| record.start_time == start_time) {
                None if parent != std::process::id() => process = parent,
                record => return record,
            }
        }
    }

    pub fn of(&self, caller: &Caller) -> Standing {
        self.nearest(caller.process()).map_or(&self.orphan, |record| &record.standing).clone()
    }

    /// The program and arguments that a process was started with. It may have rewritten its own copy since, as npm does.
    pub fn started(&self, caller: &Caller) -> Option<&[String]> {
        self.nearest(caller.process()).map(|record| &record.argv[..])
    }
}

impl Supervisor<'_> {
    pub fn execute(&mut self, caller: &Caller, (folder, path): At) -> Result<Answer> {
        let named = caller.named(folder, path)?;
        let program = if named.path.is_empty() && folder.is_some() {
            caller.descriptor(named.folder)
        } else {
            caller.object(&named, true)
        };
        let program = match program {
            // A search of `PATH` tries many. Any other failure could be a path that only the caller can follow.
            Err(errno @ (Errno::NOENT | Errno::NOTDIR | Errno::ACCESS | Errno::LOOP | Errno::NAMETOOLONG)) => {
                return Err(errno);
            }
            program => program?,
        };
        let mut argv = caller.strings(caller.arguments[path + 1])?;
        // What runs is the file, whatever it is called. Only a program with many names goes by the name.
        let file = if named.path.is_empty() { program.real.clone() } else { lossy(&named.path) };
        let is_multicall = matches!(path::name(&program.real), "busybox" | "coreutils" | "toybox");
        let first = argv.first().filter(|_| is_multicall).map_or(file, |name| path::name(name).to_owned());
        argv.splice(
            ..argv.len().min(1),
            [if first.contains('/') || is_multicall { first } else { format!("./{first}") }],
        );

        let process = caller.process();
        let (mut standing, parent) = match self.lineage.nearest(process) {
            Some(record) => {
                (record.standing.clone(), record.argv.first().map_or("", |file| path::name(file)).to_owned())
            }
            None => (self.lineage.orphan.clone(), String::new()),
        };
        let name = path::name(&argv[0]).to_owned();
        // An agent's own scripts, such as the one that copies the user's shell, are held like a build's.
        let mark = self
            .rules
            .job
            .guest()
            .and_then(|guest| guest.command_mark)
            .filter(|_| standing.is_guest && !parent.is_empty());
        standing.in_build |=
            words::has(SHELLS, &name) && mark.is_some_and(|mark| !argv.iter().any(|word| word.contains(mark)));
        let is_internal =
            standing.in_build && (words::has(TOOLCHAIN, &name) || (parent == "git" && name.starts_with("git")));
        let is_judged_job = parent.is_empty() && self.rules.job.is_judged;
        let is_foreseen =
            is_judged_job || standing.foreseen.contains(&[std::slice::from_ref(&name), &argv[1..]].concat());
        if (!(is_internal || is_foreseen) || halt::current(self.rules.host).is_some())
            && let Some(reason) = self.judge(caller, &argv, caller.arguments[path + 2], &mut standing)?
        {
            return Ok(Answer::Stopped(reason));
        }
        if !self.plan.grants(&program.real, READ)
            && let Some(reason) = self.make_runnable(caller, &program)
        {
            return Ok(Answer::Stopped(reason));
        }
        standing.is_guest &= parent.is_empty() || !words::has(SHELLS, &name);
        standing.in_build |=
            words::has(BUILD_TOOLS, &name) || self.rules.policy.build_programs().any(|tool| path::name(tool) == name);
        self.compiled.remove(&process);
        self.lineage.note(process, standing, argv);
        Ok(Answer::Kernel)
    }

    /// The reason to refuse a command, if there is one.
    fn judge(
        &mut self,
        caller: &Caller,
        argv: &[String],
        environment: u64,
        standing: &mut Standing,
    ) -> Result<Option<String>> {
        let variables = caller.strings(environment)?;
        let variables = variables
            .iter()
            .filter_map(|variable| variable.split_once('='))
            .map(|(name, value)| (name.to_owned(), value.to_owned()));
        // The policy keeps the launch's own view, so that a changed HOME or DRYSTONE_POLICY moves nothing.
        let host: Host = self.rules.host.seen_with(variables.collect::<BTreeMap<_, _>>());
        self.rules.host.forget();
        let call =
            Call { tool: String::new(), cwd: caller.open_entry("cwd")?.real, acts: vec![Act::Exec(argv.to_vec())] };
        let holds = |finding: &Finding| match finding.verdict {
            _ if standing.in_build && LEFT_TO_THE_KERNEL.iter().any(|start| finding.rule.starts_with(start)) => false,
            // The wall takes the place of the agent's own sandbox, which could not start inside it.
            _ if standing.is_guest && finding.rule == "agent.hooks-off" => false,
            Verdict::Ask => standing.approved.is_none() && (!standing.in_build || finding.rule == "commands.ask"),
            _ => true,
        };
        let gate = Gate::new(sandbox::NAME, self.rules.policy, self.rules.host);
        let gate = Gate { seen: &host, holds: &holds, is_routine: standing.in_build, ..gate };
        let (judgement, ruling) = engine::guard(&call, gate);
        if let Ruling::Refuse(reason) = ruling {
            return Ok(Some(reason));
        } else if judgement.decision.verdict() == Verdict::Ask {
            standing.approved = Some(Rc::new(sandbox::grants(&judgement)));
        }
        let runs =
            judgement.steps.iter().skip(1).filter_map(|step| {
                if let Effect::Run(command) = &step.effect { command.argv.split_first() } else { None }
            });
        let foreseen: HashSet<Vec<String>> =
            runs.map(|(name, rest)| [&[path::name(name).to_owned()], rest].concat()).collect();
        if !foreseen.is_empty() {
            standing.foreseen = Rc::new(foreseen);
        }
        Ok(None)
    }

    /// Gives a new program a Landlock rule. Returns why not, if it cannot have one.
    fn make_runnable(&mut self, caller: &Caller, program: &Object) -> Option<String> {
        let found = rustix::fs::fstat(&program.handle).ok()?;
        if let Some(objection) = self.rules.bars(false, &program.real, Kind::File) {
            log::refusal(self.rules.host, sandbox::NAME, &objection);
            return Some(crate::sandbox::refusal(&objection));
        } else if found.st_mode & libc::S_IFMT != libc::S_IFREG
            || found.st_mode & 0o111 == 0
            || found.st_nlink == 0
            || self.plan.has_rule(&found, READ)
        {
            return None;
        }
        let replace = || {
            let slot =
                caller.slot(&Named { folder: libc::AT_FDCWD, path: program.real.clone().into_bytes() }, false)?;
            if self.rules.bars(true, &slot.real, Kind::File).is_some() {
                return Err(std::io::Error::other("it may not be changed"));
            }
            self.spares.make_runnable(File::open(through(&program.handle))?, slot.parent.handle.as_fd(), &slot.name)
        };
        let name = crate::text::show(&program.real, 200);
        replace().err().map(|error| {
            format!(
                "drystone's sandbox cannot start {name}, which is newer than the sandbox: {error}. It can in a new one."
            )
        })
    }
}
