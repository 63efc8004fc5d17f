//! What a replay found, for a person or a script. The names of the fields are those of the JSON output.

use std::cmp::Reverse;

use serde::Serialize;

use super::tally::Tally;
use crate::cli::paint;
use crate::engine;
use crate::host::Host;
use crate::model::call::{Act, Call};
use crate::model::effect::{Effect, Step};
use crate::model::limits;
use crate::model::path::WrittenPath;
use crate::model::text::{self, Text};
use crate::model::verdict::Verdict;
use crate::policy::{Audience, Finding, Judged, Lift, Policy};
use crate::secrets::redact::Redactor;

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
    /// The labels of the secrets and hidden files whose text the transcripts hold.
    secrets: Vec<String>,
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
    /// The changes to the policy that together would let the call pass.
    lifts: Vec<Lift>,
}

impl Report {
    pub fn new(tally: Tally, policy: &Policy<'_>, host: &Host) -> Report {
        let mut rules = Vec::new();
        for (rule, stopped) in tally.rules {
            let examples = stopped.examples.iter().map(|first| example(&first.call, &rule, policy, host)).collect();
            rules.push(Group { rule, denied: stopped.denied, asked: stopped.asked, examples });
        }
        rules.sort_by_key(|group| Reverse(group.denied + group.asked));
        Report {
            version: 1,
            calls: tally.calls,
            denied: tally.all.denied,
            asked: tally.all.asked,
            unreadable: tally.unreadable,
            other_projects: tally.other_projects,
            rules,
            secrets: Vec::new(),
        }
    }

    pub fn with_secrets(self, labels: impl IntoIterator<Item = String>) -> Report {
        Report { secrets: labels.into_iter().map(|label| text::show(&label, WIDTH)).collect(), ..self }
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
        if !self.secrets.is_empty() {
            lines.push(
                "The transcripts hold these secrets or hidden files. A model has seen them, so rotate what is secret:"
                    .to_owned(),
            );
            lines.extend(self.secrets.iter().map(|label| format!("  {label}")));
        }
        if unreadable > 0 {
            lines.push(format!("Left out as torn, malformed or too large: {unreadable}."));
        }
        if other_projects > 0 {
            lines.push(format!("Transcripts of other projects, left out: {other_projects}."));
        }
        lines
    }
}

pub fn advice(lift: &Lift, host: &Host) -> String {
    let short = |file| host.short(file);
    // A file's path and a line number, which is shortened as the path would be.
    let short_location = |at: &str| host.short(&WrittenPath::clean(at));
    match lift {
        Lift::Add { file, table, line } => format!("under [{table}] in {}, add {line}", short(file)),
        Lift::None => "there is no narrow exception. Any other would let worse calls through too".to_owned(),
        Lift::Remove { at } => format!("no exception does. Remove the entry at {}", short_location(at)),
        Lift::Fixed => "nothing in a project's or a job's policy does. The rule is fixed".to_owned(),
    }
}

fn example(call: &Call, rule: &str, policy: &Policy<'_>, host: &Host) -> Example {
    let engine::Judgement { steps, decision } = engine::judge(call, policy, host);
    let all_findings = decision.findings.iter().chain(&decision.observed);
    let findings: Vec<&Finding> = all_findings.filter(|finding| finding.rule.as_str() == rule).collect();
    let mut lifts = Vec::new();
    for finding in findings.iter().take(FINDINGS) {
        let lift = policy
            .lift(Judged { call, steps: &steps }, finding, Audience::Team, &|entry| is_free_of_secrets(entry, host));
        if !lifts.contains(&lift) {
            lifts.push(lift);
        }
    }
    let step = findings.iter().find_map(|finding| finding.step).map(|index| &steps[index]);
    // A secret is removed before the text is cut, while it can still be recognised.
    let known = crate::mask::call::take_note(host, policy, call, &[]);
    Example { call: text::show(&redact(&describe(call, step, host), host, &known), WIDTH), lifts }
}

pub fn is_free_of_secrets(pieces: &str, host: &Host) -> bool {
    redact(pieces, host, &[]) == pieces
}

/// Pieces of a call, less the secrets that the log would leave out of a command.
fn redact(pieces: &str, host: &Host, known: &[String]) -> Text {
    let act = crate::state::recorded_act::without_contents(&Act::Shell(Text::with_gaps(pieces)));
    match Redactor::new(host, None, limits::TEXT_BYTES)
        .knowing(known)
        .keeping_commands(crate::analysis::shell::count_commands)
        .act(&act)
    {
        Some(Act::Shell(redacted)) => redacted,
        _ => Text::default(),
    }
}

/// A short command as it was typed, and otherwise the part of the call that the rule is about.
fn describe(call: &Call, step: Option<&Step>, host: &Host) -> String {
    let about_step = step.and_then(|step| describe_step(&call.tool, step, host));
    match call.acts.first() {
        Some(Act::Shell(source)) if source.len() <= WIDTH => source.to_string(),
        Some(Act::Shell(source)) => about_step.unwrap_or_else(|| source.to_string()),
        _ => about_step.unwrap_or_else(|| call.tool.to_string()),
    }
}

fn describe_step(tool: &str, step: &Step, host: &Host) -> Option<String> {
    match (&step.effect, &step.by) {
        (Effect::File(file), _) => Some(format!("{tool}: {} {}", file.access.verb(), host.short(&file.path.real))),
        (Effect::Run(command), _) | (_, Some(command)) => {
            Some(shell_words::join(command.argv.iter().map(Text::as_str)))
        }
        (Effect::Connect(contact), None) => Some(format!("{tool}: contact {}", contact.host)),
        (Effect::Hazard(_), None) => None,
    }
}
