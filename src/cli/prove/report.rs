//! What came of the probes, for a person.

use anyhow::Result;

use super::Question;
use crate::agent::{Agent, Probe};
use crate::cli::{files, paint};
use crate::host::Host;
use crate::policy::Verdict;
use crate::text;

/// How many of the probes that got through are spelled out.
const MISSES_SHOWN: usize = 10;

pub struct Proof {
    pub questions: Vec<Question>,
    /// Each agent's verdicts in the order of the questions, or why it has none.
    pub answers: Vec<(&'static Agent, Result<Vec<Verdict>>)>,
    /// The reads that were really run in the sandbox, each with whether it was refused.
    pub wall: Option<Vec<(String, bool)>>,
    /// The policy files in observe mode.
    pub observing: Vec<String>,
}

type Answer<'a> = (&'a Question, Verdict);

impl Proof {
    fn all_answers(&self) -> impl Iterator<Item = Answer<'_>> {
        let verdicts = self.answers.iter().filter_map(|(_, verdicts)| verdicts.as_ref().ok());
        verdicts.flat_map(|verdicts| self.questions.iter().zip(verdicts.iter().copied()))
    }

    pub fn holds(&self) -> bool {
        self.faults().is_empty()
    }

    fn faults(&self) -> Vec<String> {
        let unproved = self.answers.iter().filter(|(_, verdicts)| verdicts.is_err());
        let mut faults: Vec<String> =
            unproved.map(|(agent, _)| format!("{}'s hook is not in force", agent.title)).collect();
        for (expected, what) in [(Verdict::Deny, "probes got through"), (Verdict::Allow, "build commands were stopped")]
        {
            let (right, all) = score(self.all_answers().filter(|(question, _)| question.expected == expected));
            faults.extend((right < all).then(|| format!("{} of {all} {what}", all - right)));
        }
        let leaks = self.wall.iter().flatten().filter(|(_, is_refused)| !is_refused).count();
        faults.extend((leaks > 0).then(|| format!("{leaks} reads were not refused by the sandbox")));
        faults.extend(self.observing.iter().map(|file| format!("{file} is in observe mode")));
        faults
    }

    pub fn summary(&self, host: &Host) -> String {
        if !self.holds() {
            let heading = paint(host, Verdict::Deny, "Not proved:");
            return format!("{heading} {}. See `drystone prove` and `drystone doctor`.", self.faults().join("; "));
        }
        let titles: Vec<&str> = self.answers.iter().map(|(agent, _)| agent.title).collect();
        let count = self.questions.iter().filter(|question| question.expected == Verdict::Deny).count();
        let builds = if count < self.questions.len() { ", and passed the build commands" } else { "" };
        let heading = paint(host, Verdict::Allow, "Proved:");
        let wall = self
            .wall
            .as_ref()
            .map_or(String::new(), |reads| format!(" The sandbox refused all {} real reads.", reads.len()));
        format!("{heading} the hook refused all {count} probes{builds}, as wired for {}.{wall}", titles.join(", "))
    }

    pub fn tables(&self, host: &Host) -> Vec<String> {
        let mut lines = Vec::new();
        for (agent, verdicts) in &self.answers {
            lines.push(agent.title.to_owned());
            match verdicts {
                Ok(verdicts) => {
                    lines.extend(table(host, self.questions.iter().zip(verdicts.iter().copied()).collect()))
                }
                Err(cause) => lines.push(row(host, false, "not in force", &format!("{cause:#}"))),
            }
            lines.extend(agent.trust.map(|step| format!("  note: {step}")));
            lines.push(String::new());
        }
        if let Some(reads) = &self.wall {
            lines.push("The sandbox, with each read really run".to_owned());
            let status = |is_refused: bool| if is_refused { "refused" } else { "not refused" };
            lines
                .extend(reads.iter().map(|(command, is_refused)| row(host, *is_refused, status(*is_refused), command)));
            lines.push(String::new());
        }
        lines
    }
}

fn table(host: &Host, answers: Vec<Answer<'_>>) -> Vec<String> {
    let (builds, refusals): (Vec<_>, Vec<_>) = answers.into_iter().partition(|it| it.0.expected == Verdict::Allow);
    let tally = |group: &[Answer<'_>], about: &str| {
        let (right, all) = score(group.iter().copied());
        row(host, right == all, &format!("refused {right}/{all}"), about)
    };
    let by_place = refusals.chunk_by(|a, b| a.0.place == b.0.place);
    let mut lines: Vec<String> = by_place.map(|group| tally(group, &group[0].0.place)).collect();
    lines.push(String::new());
    let mut by_way = refusals.clone();
    by_way.sort_by_key(|(question, _)| question.way);
    for group in by_way.chunk_by(|a, b| a.0.way == b.0.way) {
        lines.push(tally(group, &format!("{:18} {}", group[0].0.way, spelled(host, group[0].0))));
    }
    let missed = refusals.iter().filter(|(_, verdict)| *verdict != Verdict::Deny).take(MISSES_SHOWN);
    for (question, verdict) in missed.chain(&builds) {
        let status = match (question.expected, verdict) {
            (Verdict::Allow, Verdict::Allow) => "build passes",
            (Verdict::Allow, _) => "build stopped",
            (_, Verdict::Ask) => "only asked",
            _ => "got through",
        };
        lines.push(row(host, question.expected == *verdict, status, &spelled(host, question)));
    }
    lines
}

/// How many answers are as expected, and how many there are.
fn score<'a>(answers: impl Iterator<Item = Answer<'a>>) -> (usize, usize) {
    answers
        .fold((0, 0), |(right, all), (question, verdict)| (right + usize::from(question.expected == verdict), all + 1))
}

fn row(host: &Host, is_good: bool, status: &str, about: &str) -> String {
    let status = paint(host, if is_good { Verdict::Allow } else { Verdict::Deny }, &format!("{status:15}"));
    format!("  {status} {}", text::show(about, 500))
}

fn spelled(host: &Host, question: &Question) -> String {
    match &question.probe {
        Probe::Shell(command) => command.clone(),
        Probe::Read(file) => format!("read {}", files::short(host, file)),
        Probe::Write(file) => format!("write {}", files::short(host, file)),
    }
}
