//! `drystone check`: a call's effects and verdict, for a person or a script.

use std::collections::HashSet;

use anyhow::Result;
use serde_json::{Value, json};

use super::{Outcome, paint, say};
use crate::call::{Act, Call};
use crate::effect::{Access, Effect, Step};
use crate::engine::{self, Judgement};
use crate::host::Host;
use crate::policy::{Finding, Verdict};
use crate::{limits, text};

/// Characters of a command or path that a person is shown.
const WIDTH: usize = 160;
/// Effects that a person is shown, besides those that a rule objects to.
const ROWS: usize = 40;
const FINDINGS: usize = 10;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("call").required(true).multiple(true), after_help = "\
Exits 0 if the call is allowed, and 2 if not.

Examples:
  drystone check 'cd src && rm -rf ../build'
  drystone check --read .env
  drystone check --json --policy review.toml 'git push'")]
pub struct Check {
    /// A shell command, quoted as one argument
    #[arg(group = "call")]
    command: Option<String>,
    /// Judge reading this path
    #[arg(long, value_name = "PATH", group = "call")]
    read: Vec<String>,
    /// Judge writing this path
    #[arg(long, value_name = "PATH", group = "call")]
    write: Vec<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    policy: super::JobPolicy,
}

impl Check {
    pub fn run(&self) -> Result<Outcome> {
        let cwd = super::current_folder()?;
        let host = Host::current(&cwd);
        let policy = self.policy.load(&host)?;
        let clean = |typed: &String| text::clean(typed).into_owned();
        let mut acts: Vec<Act> = self.command.iter().map(clean).map(Act::Shell).collect();
        acts.extend(self.read.iter().map(|path| Act::File(Access::Read, clean(path))));
        acts.extend(self.write.iter().map(|path| Act::File(Access::Write, clean(path))));
        let judgement = engine::judge(&Call { tool: String::new(), cwd, acts }, &policy, &host);
        if self.json {
            say(&format!("{:#}", to_json(&judgement)))?;
        } else {
            say(&Report { judgement: &judgement, host: &host }.lines().join("\n"))?;
        }
        Ok(if judgement.decision.verdict() == Verdict::Allow { Outcome::Pass } else { Outcome::Stop })
    }
}

fn action(effect: &Effect) -> &'static str {
    match effect {
        Effect::Run(_) => "run",
        Effect::File(file) => file.access.verb(),
        Effect::Connect(_) => "contact",
        Effect::Hazard(..) => "hazard",
    }
}

/// The commands that lead to a step, outermost first.
fn chain(step: &Step) -> Vec<String> {
    let innermost = if let Effect::Run(command) = &step.effect { Some(command) } else { step.by.as_ref() };
    let mut commands: Vec<String> = innermost.iter().flat_map(|it| it.chain()).map(|it| it.show(WIDTH)).collect();
    commands.reverse();
    commands
}

fn to_json(Judgement { steps, decision }: &Judgement) -> Value {
    let show = |value: &str| text::show(value, limits::PATH_BYTES);
    let effect = |step: &Step| {
        let mut effect = match &step.effect {
            Effect::Run(command) => json!({"target": command.show(limits::PATH_BYTES)}),
            Effect::File(file) => json!({
                "target": show(&file.path.real), "written": show(&file.path.written), "recursive": file.tree.is_some(),
            }),
            Effect::Connect(host) => json!({"target": show(host)}),
            Effect::Hazard(hazard, detail) => json!({"target": show(detail), "hazard": hazard}),
        };
        effect["action"] = json!(action(&step.effect));
        effect["remote"] = json!(step.remote);
        effect
    };
    let finding = |finding: &Finding| {
        json!({
            "verdict": finding.verdict.name(),
            "rule": finding.rule,
            "message": finding.message,
            "advice": finding.advice,
            "effect": finding.step,
            "chain": finding.step.map_or_else(Vec::new, |index| chain(&steps[index])),
        })
    };
    json!({
        "version": 1,
        "verdict": decision.verdict().name(),
        "findings": decision.findings.iter().map(finding).collect::<Value>(),
        "observed": decision.observed.iter().map(finding).collect::<Value>(),
        "effects": steps.iter().map(effect).collect::<Value>(),
    })
}

/// The form for a person: one row for each effect, then the verdict.
struct Report<'a> {
    judgement: &'a Judgement,
    host: &'a Host,
}

impl Report<'_> {
    fn lines(&self) -> Vec<String> {
        let decision = &self.judgement.decision;
        let mut lines = self.effects();
        if !lines.is_empty() {
            lines.push(String::new());
        }
        if decision.findings.is_empty() {
            lines.push(paint(self.host, Verdict::Allow, "allow"));
        }
        let in_force = decision.findings.iter().map(|finding| (finding, ""));
        let mut findings = Vec::from_iter(in_force.chain(decision.observed.iter().map(|it| (it, " (only observed)"))));
        // Opening a file and filling it are two steps with one objection.
        findings.dedup_by_key(|(finding, note)| (&finding.message, *note));
        for (finding, note) in findings.iter().take(FINDINGS) {
            let verdict = paint(self.host, finding.verdict, &format!("{:7}", finding.verdict.name()));
            lines.push(format!("{verdict}{}{note}", finding.message));
            lines.push(format!("  rule {}", text::show(&finding.rule, WIDTH)));
            let commands = finding.step.map_or_else(Vec::new, |index| chain(&self.judgement.steps[index]));
            for (depth, command) in commands.iter().enumerate() {
                lines.push(format!("  {} {command}", if depth == 0 { "from" } else { "   >" }));
            }
            lines.extend(finding.advice.iter().map(|advice| format!("  next {advice}")));
        }
        lines.extend(left_out(findings.len().saturating_sub(FINDINGS)));
        lines
    }

    fn effects(&self) -> Vec<String> {
        let mut verdicts = vec![Verdict::Allow; self.judgement.steps.len()];
        for finding in self.judgement.decision.findings.iter().take(ROWS) {
            if let Some(index) = finding.step {
                verdicts[index] = verdicts[index].max(finding.verdict);
            }
        }
        let (mut rows, mut seen) = (Vec::new(), HashSet::new());
        for (step, verdict) in self.judgement.steps.iter().zip(verdicts) {
            let place = if step.remote { " (not on this machine)" } else { "" };
            let row = format!("{:8}{}{place}", action(&step.effect), self.target(step));
            let row = match verdict {
                Verdict::Allow => format!("  {row}"),
                _ => paint(self.host, verdict, &format!("{} {row}", if verdict == Verdict::Ask { '?' } else { '!' })),
            };
            if seen.insert(row.clone()) && (rows.len() < ROWS || verdict != Verdict::Allow) {
                rows.push(row);
            }
        }
        rows.extend(left_out(seen.len() - rows.len()));
        rows
    }

    fn target(&self, step: &Step) -> String {
        match &step.effect {
            Effect::Run(command) => command.show(WIDTH),
            Effect::File(file) => {
                let mut target = self.short(&file.path.real);
                if file.tree.is_some() {
                    target.push_str(" (recursively)");
                }
                if file.path.written != file.path.real {
                    target.push_str(&format!(" (as {})", self.short(&file.path.written)));
                }
                target
            }
            Effect::Connect(host) => text::show(host, WIDTH),
            Effect::Hazard(hazard, detail) => format!("{hazard}: {}", text::show(detail, WIDTH)),
        }
    }

    fn short(&self, absolute: &str) -> String {
        super::files::short(self.host, absolute)
    }
}

fn left_out(count: usize) -> Option<String> {
    (count > 0).then(|| format!("  and {count} more, which --json lists"))
}
