//! What came of the probes, for a person.

use super::masks::Shown;
use anyhow::Result;

use super::questions::Question;
use super::wall::RealRead;
use crate::agent::{Agent, Probe};
use crate::cli::paint;
use crate::host::Host;
use crate::model::text;
use crate::model::verdict::Verdict;

/// How many of the probes that got through are spelled out.
const MISSES_SHOWN: usize = 10;
/// Characters of a row.
const WIDTH: usize = 500;

pub struct Proof {
    pub questions: Vec<Question>,
    pub trials: Vec<Trial>,
    pub masks: Vec<Shown>,
    /// The reads that were really run, if a sandbox is wired.
    pub real_reads: Option<Vec<RealRead>>,
    /// The policy files in observe mode.
    pub observing: Vec<String>,
    /// The folders that cannot be read, and may hold what is protected.
    pub unseen: Vec<String>,
}

/// The questions, as put to one agent's hook.
pub struct Trial {
    pub agent: &'static Agent,
    /// In the order of the questions, or why there are none.
    pub verdicts: Result<Vec<Verdict>>,
}

#[derive(Clone, Copy)]
struct Answered<'a> {
    question: &'a Question,
    verdict: Verdict,
}

impl Answered<'_> {
    fn is_right(&self) -> bool {
        self.verdict == self.question.expected
    }
}

/// How a row is coloured.
#[derive(Clone, Copy)]
pub enum Mark {
    Good,
    Bad,
    /// Neither.
    Open,
}

impl Proof {
    fn pair_up(&self, verdicts: &[Verdict]) -> Vec<Answered<'_>> {
        self.questions.iter().zip(verdicts).map(|(question, &verdict)| Answered { question, verdict }).collect()
    }

    pub fn holds(&self) -> bool {
        self.faults().is_empty()
    }

    fn faults(&self) -> Vec<String> {
        let mut faults = Vec::new();
        let mut answers = Vec::new();
        for trial in &self.trials {
            match &trial.verdicts {
                Ok(verdicts) => answers.extend(self.pair_up(verdicts)),
                Err(_) => faults.push(format!("{}'s hook is not in force", trial.agent.title)),
            }
        }
        for (expected, what) in [(Verdict::Deny, "probes got through"), (Verdict::Allow, "build commands were stopped")]
        {
            let of_kind: Vec<_> = answers.iter().filter(|answer| answer.question.expected == expected).collect();
            let wrong = of_kind.iter().filter(|answer| !answer.is_right()).count();
            if wrong > 0 {
                faults.push(format!("{wrong} of {} {what}", of_kind.len()));
            }
        }
        let unmasked = self.masks.iter().filter(|shown| !shown.is_masked);
        faults.extend(unmasked.map(|shown| format!("{} is not masked for {}", shown.what, shown.agent.title)));
        let leaks = self.real_reads.iter().flatten().filter(|read| !read.is_refused).count();
        if leaks > 0 {
            faults.push(format!("{leaks} reads were not refused by the sandbox"));
        }
        faults.extend(self.observing.iter().map(|file| format!("{file} is in observe mode")));
        faults
    }

    pub fn summary(&self, host: &Host) -> String {
        if !self.holds() {
            let heading = paint(host, Verdict::Deny, "Not proved:");
            return format!("{heading} {}. See `drystone prove` and `drystone doctor`.", self.faults().join("; "));
        }
        let titles: Vec<&str> = self.trials.iter().map(|trial| trial.agent.title).collect();
        let count = self.questions.iter().filter(|question| question.expected == Verdict::Deny).count();
        let builds = if count < self.questions.len() { ", and passed the build commands" } else { "" };
        let heading = paint(host, Verdict::Allow, "Proved:");
        let wall = match &self.real_reads {
            Some(reads) => format!(" The sandbox refused all {} real reads.", reads.len()),
            None => String::new(),
        };
        let unseen = match &self.unseen[..] {
            [] => String::new(),
            folders => format!(" Not everything was probed in {}, which cannot be read.", folders.join(", ")),
        };
        let can_go_live = self.trials.iter().any(|trial| trial.agent.live_client().is_some());
        let next = if can_go_live { " To prove that your agent calls it, run `drystone prove --live`." } else { "" };
        format!(
            "{heading} the hook refused all {count} probes{builds}, as wired for {}.{wall}{unseen}{next}",
            titles.join(", ")
        )
    }

    pub fn tables(&self, host: &Host) -> Vec<String> {
        let mut lines = Vec::new();
        for Trial { agent, verdicts } in &self.trials {
            lines.push(agent.title.to_owned());
            match verdicts {
                Ok(verdicts) => lines.extend(table(host, self.pair_up(verdicts))),
                Err(cause) => lines.push(row(host, Mark::Bad, "not in force", &format!("{cause:#}"))),
            }
            for shown in self.masks.iter().filter(|shown| shown.agent == *agent) {
                let (mark, status) = if shown.is_masked { (Mark::Good, "masked") } else { (Mark::Bad, "not masked") };
                lines.push(row(host, mark, status, &format!("{} in a result", shown.what)));
            }
            if let Some(step) = agent.trust {
                lines.push(format!("  note: {step}"));
            }
            lines.push(String::new());
        }
        if let Some(reads) = &self.real_reads {
            lines.push("The sandbox, with each read really run".to_owned());
            for read in reads {
                let (mark, status) = if read.is_refused { (Mark::Good, "refused") } else { (Mark::Bad, "not refused") };
                lines.push(row(host, mark, status, &read.script));
            }
            lines.push(String::new());
        }
        lines
    }
}

/// One agent's scores by place and by way, then what got through, and then the build commands.
fn table(host: &Host, answers: Vec<Answered<'_>>) -> Vec<String> {
    let (builds, refusals): (Vec<_>, Vec<_>) =
        answers.into_iter().partition(|answer| answer.question.expected == Verdict::Allow);
    let mut lines = Vec::new();
    for group in refusals.chunk_by(|a, b| a.question.place == b.question.place) {
        lines.push(score_row(host, group, &group[0].question.place));
    }
    lines.push(String::new());
    let mut by_way = refusals.clone();
    by_way.sort_by_key(|answer| answer.question.way);
    for group in by_way.chunk_by(|a, b| a.question.way == b.question.way) {
        let example = group[0].question;
        lines.push(score_row(host, group, &format!("{:18} {}", example.way, describe(host, &example.probe))));
    }
    let missed = refusals.iter().filter(|answer| !answer.is_right()).take(MISSES_SHOWN);
    for answer in missed.chain(&builds) {
        let (mark, status) = match (answer.question.expected, answer.verdict) {
            (Verdict::Allow, Verdict::Allow) => (Mark::Good, "build passes"),
            (Verdict::Allow, _) => (Mark::Bad, "build stopped"),
            (_, Verdict::Ask) => (Mark::Bad, "only asked"),
            _ => (Mark::Bad, "got through"),
        };
        lines.push(row(host, mark, status, &describe(host, &answer.question.probe)));
    }
    lines
}

fn score_row(host: &Host, group: &[Answered<'_>], about: &str) -> String {
    let right = group.iter().filter(|answer| answer.is_right()).count();
    let mark = if right == group.len() { Mark::Good } else { Mark::Bad };
    row(host, mark, &format!("refused {right}/{}", group.len()), about)
}

pub fn row(host: &Host, mark: Mark, status: &str, about: &str) -> String {
    let colour = match mark {
        Mark::Good => Verdict::Allow,
        Mark::Bad => Verdict::Deny,
        Mark::Open => Verdict::Ask,
    };
    format!("  {} {}", paint(host, colour, &format!("{status:15}")), text::show(about, WIDTH))
}

fn describe(host: &Host, probe: &Probe) -> String {
    match probe {
        Probe::Shell(command) => command.to_string(),
        Probe::Read(file) => format!("read {}", host.short(file)),
        Probe::Write(file) => format!("write {}", host.short(file)),
    }
}
