//! What a replay found, for a person or a script. The names of the fields are those of the JSON output.

use std::cmp::Reverse;

use serde::Serialize;

use super::Tally;
use crate::call::{Act, Call};
use crate::cli::{files, paint};
use crate::effect::{Effect, Step};
use crate::host::Host;
use crate::journal::redact::Redactor;
use crate::policy::{Lift, Policy, Verdict};
use crate::{engine, limits, text};

/// Characters of an example.
const WIDTH: usize = 160;
/// The findings of one rule on one call for which a lift is sought.
const FINDINGS: usize = 10;

#[derive(Serialize)]
pub struct Report {
    version: u8,
    calls: usize,
    denied: usize,
    asked: usize,
    unreadable: usize,
    other_projects: usize,
    rules: Vec<Group>,
}

#[derive(Serialize)]
struct Group {
    rule: String,
    denied: usize,
    asked: usize,
    examples: Vec<Example>,
}

#[derive(Serialize)]
struct Example {
    call: String,
    /// It takes all of them.
    lifts: Vec<Lift>,
}

impl Report {
    pub fn new(Tally { calls, unreadable, foreign, all, rules }: Tally, policy: &Policy<'_>, host: &Host) -> Report {
        let groups = rules.into_iter().map(|(rule, stopped)| {
            let examples = stopped.examples.iter().map(|(_, call)| example(call, &rule, policy, host)).collect();
            Group { rule, denied: stopped.denied, asked: stopped.asked, examples }
        });
        let mut rules: Vec<Group> = groups.collect();
        rules.sort_by_key(|group| Reverse(group.denied + group.asked));
        Report { version: 1, calls, denied: all.denied, asked: all.asked, unreadable, other_projects: foreign, rules }
    }

    pub fn lines(&self, host: &Host) -> Vec<String> {
        let mut lines = Vec::new();
        for Group { rule, denied, asked, examples } in &self.rules {
            let verdict = if *denied > 0 { Verdict::Deny } else { Verdict::Ask };
            lines.push(format!("{}: {denied} denied, {asked} asked", paint(host, verdict, rule)));
            for Example { call, lifts } in examples {
                lines.push(format!("  {call}"));
                lines.extend(lifts.iter().map(|lift| format!("    lift: {}", advice(lift, host))));
            }
            lines.push(String::new());
        }
        let Report { calls, denied, asked, unreadable, other_projects, .. } = *self;
        lines.push(match calls {
            0 => "No call of this project's was found. Name transcripts, or find them with --transcripts.".to_owned(),
            _ => format!("Calls: {calls}. Denied: {denied}. Asked: {asked}. Allowed: {}.", calls - denied - asked),
        });
        lines.extend((unreadable > 0).then(|| format!("Left out as torn, malformed or too large: {unreadable}.")));
        lines.extend(
            (other_projects > 0).then(|| format!("Transcripts of other projects, left out: {other_projects}.")),
        );
        lines
    }
}

fn advice(lift: &Lift, host: &Host) -> String {
    let short = |file: &str| files::short(host, file);
    match lift {
        Lift::Add { file, table, line } if table.is_empty() => format!("at the top of {}, add {line}", short(file)),
        Lift::Add { file, table, line } => format!("under [{table}] in {}, add {line}", short(file)),
        Lift::Replace { at, line } => format!("change {} to {line}", short(at)),
        Lift::Remove { at } => format!("no exception does. Remove the entry at {}", short(at)),
        Lift::Fixed => "nothing in a project's or a job's policy does. The rule is fixed".to_owned(),
    }
}

fn example(call: &Call, rule: &str, policy: &Policy<'_>, host: &Host) -> Example {
    let engine::Judgement { steps, decision } = engine::judge(call, policy, host);
    let findings = decision.findings.iter().chain(&decision.observed).filter(|finding| finding.rule == rule);
    let redact = |words: &str| match Redactor::new(host, None, limits::TEXT_BYTES).act(&Act::Shell(words.to_owned())) {
        Some(Act::Shell(redacted)) => redacted,
        _ => String::new(),
    };
    let mut lifts = Vec::new();
    for finding in findings.clone().take(FINDINGS) {
        let lift = policy.lift(call, &steps, finding, |entry| redact(entry) == entry);
        lifts.extend((!lifts.contains(&lift)).then_some(lift));
    }
    let step = findings.filter_map(|finding| finding.step).next().map(|index| &steps[index]);
    // A secret is removed before the text is cut, while it can still be recognised.
    Example { call: text::show(&redact(&describe(call, step, host)), WIDTH), lifts }
}

/// A short command as it was typed, and otherwise the part of the call that the rule is about.
fn describe(call: &Call, step: Option<&Step>, host: &Host) -> String {
    match (call.acts.first(), step.map(|step| (&step.effect, &step.by))) {
        (Some(Act::Shell(source)), step) if source.len() <= WIDTH || step.is_none() => source.clone(),
        (_, Some((Effect::File(file), _))) => {
            format!("{}: {} {}", call.tool, file.access.verb(), files::short(host, &file.path.real))
        }
        (_, Some((Effect::Run(command), _) | (_, Some(command)))) => shell_words::join(&command.argv),
        (_, Some((Effect::Connect(name), _))) => format!("{}: contact {name}", call.tool),
        (Some(Act::Shell(source)), _) => source.clone(),
        _ => call.tool.clone(),
    }
}
