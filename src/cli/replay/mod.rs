//! `drystone replay`: what a policy would have stopped, of the calls in the log or in transcripts.
//!
//! This thread reads calls and deals them out in batches. Each judge has a host and a policy of its own, and keeps only
//! counts and its first few examples, so memory does not grow with the input.

mod report;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufReader, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};
use std::{mem, thread};

use anyhow::{Context, Result, anyhow};

use super::{Outcome, say};
use crate::agent::transcript;
use crate::call::{Act, Call};
use crate::host::Host;
use crate::policy::{Policy, Verdict};
use crate::{engine, journal, path};

/// For each rule.
const EXAMPLES: usize = 3;
const MOST_JUDGES: usize = 4;
/// A batch is dealt at this weight. A call weighs a kilobyte, and its shell text.
const BATCH_WEIGHT: usize = 64 << 10;
/// As much as the hook has.
const STACK_BYTES: usize = 8 << 20;
const PROGRESS_INTERVAL: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
#[command(after_help = "\
It changes nothing, and exits 0 whatever it finds. Calls are judged against the disk as it is now.

Examples:
  drystone replay
  drystone replay --transcripts --policy strict.toml
  drystone replay --json session.jsonl")]
pub struct Replay {
    /// Transcripts of Claude Code or Codex, or folders of them [default: drystone's log]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Find this project's transcripts in ~/.claude/projects and ~/.codex/sessions
    #[arg(long)]
    transcripts: bool,
    #[command(flatten)]
    policy: super::JobPolicy,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// Calls, each with its place in the input.
type Numbered = Vec<(usize, Call)>;

/// The calls that one rule stops, or that any does.
#[derive(Default)]
struct Stopped {
    denied: usize,
    asked: usize,
    examples: Numbered,
}

impl Stopped {
    fn count(&mut self, verdict: Verdict) {
        self.denied += usize::from(verdict == Verdict::Deny);
        self.asked += usize::from(verdict == Verdict::Ask);
    }

    fn offer(&mut self, number: usize, call: &Call) {
        if self.examples.len() < EXAMPLES && self.examples.iter().all(|(_, other)| other.acts != call.acts) {
            self.examples.push((number, call.clone()));
        }
    }

    /// Keeps the earliest examples, so that the report does not depend on the number of judges.
    fn merge(&mut self, other: Stopped) {
        (self.denied, self.asked) = (self.denied + other.denied, self.asked + other.asked);
        let mut examples = [mem::take(&mut self.examples), other.examples].concat();
        examples.sort_by_key(|(number, _)| *number);
        examples.iter().for_each(|(number, call)| self.offer(*number, call));
    }
}

#[derive(Default)]
struct Tally {
    calls: usize,
    unreadable: usize,
    /// Transcripts that belong to other projects.
    foreign: usize,
    all: Stopped,
    rules: BTreeMap<String, Stopped>,
}

impl Replay {
    pub fn run(&self) -> Result<Outcome> {
        let host = super::host()?;
        let job = self.policy.file()?;
        let policy = Policy::load(&host, job.as_deref())?;
        let tally = thread::scope(|scope| -> Result<Tally> {
            let (mut queues, mut judges) = (Vec::new(), Vec::new());
            for _ in 0..thread::available_parallelism().map_or(1, usize::from).min(MOST_JUDGES) {
                let ((queue, batches), project, job) = (mpsc::sync_channel(8), &host.project, job.as_deref());
                let thread = thread::Builder::new().stack_size(STACK_BYTES);
                judges.push(thread.spawn_scoped(scope, move || judge(project, job, batches))?);
                queues.push(queue);
            }
            let mut turns = queues.iter().cycle();
            // A judge that has gone says why when it is joined.
            let mut tally = self.deal(&host, |batch| _ = turns.next().map(|queue| queue.send(batch)))?;
            drop(queues);
            for judge in judges {
                let part = judge.join().map_err(|_| anyhow!("a call could not be judged"))??;
                tally.all.merge(part.all);
                part.rules.into_iter().for_each(|(rule, stopped)| tally.rules.entry(rule).or_default().merge(stopped));
            }
            Ok(tally)
        })?;
        let report = report::Report::new(tally, &policy, &host);
        say(&if self.json { serde_json::to_string_pretty(&report)? } else { report.lines(&host).join("\n") })?;
        Ok(Outcome::Pass)
    }

    /// Reads every call of this project's, and hands them on in batches.
    fn deal(&self, host: &Host, mut send: impl FnMut(Numbered)) -> Result<Tally> {
        let (mut tally, mut batch, mut weight) = (Tally::default(), Vec::new(), 0);
        let (is_watched, mut last_shown) = (io::stderr().is_terminal(), Instant::now());
        let show = |progress: &str| _ = is_watched.then(|| write!(io::stderr(), "\r\x1b[K{progress}"));
        let mut each = |call: Option<Call>| {
            let Some(call) = call else { return tally.unreadable += 1 };
            let sizes = call.acts.iter().map(|act| if let Act::Shell(text) = act { text.len() } else { 0 });
            (weight, tally.calls) = (weight + 1024 + sizes.sum::<usize>(), tally.calls + 1);
            batch.push((tally.calls, call));
            if weight >= BATCH_WEIGHT {
                send(mem::take(&mut batch));
                weight = 0;
                if last_shown.elapsed() > PROGRESS_INTERVAL {
                    show(&format!("Replaying: {} calls so far", tally.calls));
                    last_shown = Instant::now();
                }
            }
        };
        let roots = host.projects();
        let is_ours = |folder: &str| roots.iter().any(|root| path::within(&host.real(folder), root).is_some());
        let mut paths = self.paths.clone();
        if self.transcripts {
            paths.extend(transcript::folders(host).map(PathBuf::from).into_iter().filter(|folder| folder.is_dir()));
        } else if paths.is_empty() {
            let records = journal::log::read(host).filter(|it| it.message.is_none() && roots.contains(&it.project));
            records.for_each(|record| each(record.call()));
        }
        let outcome = paths.iter().try_for_each(|path| {
            each_file(path, &mut |file| {
                let is_read = transcript::read(BufReader::with_capacity(64 << 10, file), host, is_ours, &mut each)?;
                tally.foreign += usize::from(!is_read);
                Ok(())
            })
        });
        show("");
        send(batch);
        outcome.map(|()| tally)
    }
}

/// Opens a file, or each `.jsonl` file below a folder. No link in a folder is followed.
fn each_file(path: &Path, read: &mut dyn FnMut(File) -> io::Result<()>) -> Result<()> {
    let failure = || format!("cannot read {}", path.display());
    if !path.is_dir() {
        return File::open(path).and_then(read).with_context(failure);
    }
    let mut entries = fs::read_dir(path).and_then(Iterator::collect::<io::Result<Vec<_>>>).with_context(failure)?;
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries {
        let (kind, path) = (entry.file_type().with_context(failure)?, entry.path());
        if kind.is_dir() || (kind.is_file() && path.extension().is_some_and(|ending| ending == "jsonl")) {
            each_file(&path, read)?;
        }
    }
    Ok(())
}

fn judge(project: &str, job: Option<&str>, batches: Receiver<Numbered>) -> Result<Tally> {
    let (host, mut tally) = (Host::current(project), Tally::default());
    let policy = Policy::load(&host, job)?;
    for (number, call) in batches.into_iter().flatten() {
        let decision = engine::judge(&call, &policy, &host).decision;
        tally.all.count(decision.intended());
        let mut strictest = BTreeMap::new();
        for finding in decision.findings.into_iter().chain(decision.observed) {
            let verdict = strictest.entry(finding.rule).or_insert(Verdict::Allow);
            *verdict = finding.verdict.max(*verdict);
        }
        for (rule, verdict) in strictest {
            let stopped = tally.rules.entry(rule).or_default();
            stopped.count(verdict);
            stopped.offer(number, &call);
        }
        host.trim();
    }
    Ok(tally)
}
