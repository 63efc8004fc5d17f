//! `drystone check`: a call's effects and verdict, for a person or a script.

use std::collections::HashSet;
use std::ffi::OsString;

use anyhow::Result;
use serde_json::{Value, json};

use super::{Outcome, paint, say, tell};
use crate::engine::{self, Judgement};
use crate::host::Host;
use crate::model::call::ShellLanguage;
use crate::model::call::{Act, Call};
use crate::model::effect::{Access, Effect, Step};
use crate::model::limits;
use crate::model::path::WrittenPath;
use crate::model::text::{self, Text};
use crate::model::verdict::Verdict;
use crate::policy::Finding;
use crate::state::halt;

/// Characters of a command or path that a person is shown.
const WIDTH: usize = 160;
/// Effects that a person is shown, besides those that a rule objects to.
const ROWS: usize = 40;
/// Findings that a person is shown.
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
    command: Option<OsString>,
    /// Judge reading this path
    #[arg(long, value_name = "PATH", group = "call")]
    read: Vec<OsString>,
    /// Judge writing this path
    #[arg(long, value_name = "PATH", group = "call")]
    write: Vec<OsString>,
    /// The shell that would run the command
    #[arg(long, value_enum, default_value_t)]
    shell: ShellLanguage,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    policy: super::JobPolicy,
}

impl Check {
    pub fn run(&self) -> Result<Outcome> {
        let cwd = super::current_folder()?;
        let mut host = Host::current(&cwd);
        // An agent gets into a submodule that has no policy from the project around it.
        while let Some(outer) = host.superproject(&host.project).filter(|_| host.kind(&host.project_policy()).is_none())
        {
            let around = Host::current(&outer);
            // A repository of dotfiles in home is no project.
            if !around.has_project() {
                break;
            }
            tell(&format!("note: this is a submodule, so the call is judged for an agent started in {}", outer.show()));
            host = around;
        }
        let policy = self.policy.load(&host)?;
        let call = Call { tool: Text::default(), cwd, acts: self.acts(), shell: self.shell };
        let judgement = engine::judge_with_secrets(&call, &policy, &host);
        if self.json {
            super::output::say_json(&to_json(&judgement))?;
        } else {
            say(&Report { judgement: &judgement, host: &host }.lines().join("\n"))?;
        }
        if let Some(folder) = halt::closed_folder(&host) {
            tell(&format!(
                "note: whatever the policy says, every call is refused while {} cannot be read",
                folder.show()
            ));
        } else if let Some(option) = halt::current(&host).map(halt::Reach::option) {
            tell(&format!("note: whatever the policy says, every call is refused until `drystone resume{option}`"));
        }
        Ok(if judgement.decision.verdict() == Verdict::Allow { Outcome::Pass } else { Outcome::Stop })
    }

    fn acts(&self) -> Vec<Act> {
        let command = self.command.iter().map(|command| Act::Shell(text::clean(command)));
        let reads = self.read.iter().map(|file| Act::File(Access::Read, WrittenPath::clean(file)));
        let writes = self.write.iter().map(|file| Act::File(Access::Write, WrittenPath::clean(file)));
        command.chain(reads).chain(writes).collect()
    }
}

fn action(effect: &Effect) -> &'static str {
    match effect {
        Effect::Run(_) => "run",
        Effect::File(file) => file.access.verb(),
        Effect::Connect(_) => "contact",
        Effect::Hazard(_) => "hazard",
    }
}

/// The commands that lead to a finding, outermost first.
fn chain(finding: &Finding, steps: &[Step]) -> Vec<String> {
    let Some(index) = finding.step else { return Vec::new() };
    let innermost = match &steps[index] {
        Step { effect: Effect::Run(command), .. } | Step { by: Some(command), .. } => command,
        _ => return Vec::new(),
    };
    let mut commands: Vec<String> = innermost.chain().map(|command| command.show(WIDTH)).collect();
    commands.reverse();
    commands
}

fn to_json(Judgement { steps, decision }: &Judgement) -> Value {
    let list = |findings: &[Finding]| -> Value { findings.iter().map(|found| finding_json(found, steps)).collect() };
    json!({
        "version": 1,
        "verdict": decision.verdict().name(),
        "findings": list(&decision.findings),
        "observed": list(&decision.observed),
        "effects": steps.iter().map(effect_json).collect::<Value>(),
    })
}

fn finding_json(finding: &Finding, steps: &[Step]) -> Value {
    json!({
        "verdict": finding.verdict.name(),
        "rule": finding.rule.as_str(),
        "message": finding.message,
        "advice": finding.advice,
        "effect": finding.step,
        "chain": chain(finding, steps),
    })
}

fn effect_json(step: &Step) -> Value {
    let mut effect = match &step.effect {
        Effect::Run(command) => json!({"target": command.show(limits::PATH_BYTES)}),
        Effect::File(file) => json!({
            "target": file.path.real.show(),
            "written": file.path.written.show(),
            "recursive": file.tree.is_some(),
        }),
        Effect::Connect(contact) => json!({"target": text::show(&contact.host, limits::PATH_BYTES)}),
        Effect::Hazard(hazard) => json!({
            "target": text::show(&hazard.detail(), limits::PATH_BYTES),
            "hazard": hazard.kind().to_string(),
        }),
    };
    effect["action"] = json!(action(&step.effect));
    effect["remote"] = json!(step.remote);
    effect
}

/// The form for a person: one row for each effect, then the verdict.
struct Report<'a> {
    judgement: &'a Judgement,
    host: &'a Host,
}

impl Report<'_> {
    fn lines(&self) -> Vec<String> {
        let decision = &self.judgement.decision;
        let mut lines = self.effect_rows();
        if !lines.is_empty() {
            lines.push(String::new());
        }
        if decision.findings.is_empty() {
            lines.push(paint(self.host, Verdict::Allow, "allow"));
        }
        let in_force = decision.findings.iter().map(|finding| (finding, ""));
        let observed = decision.observed.iter().map(|finding| (finding, " (only observed)"));
        let mut findings: Vec<(&Finding, &str)> = in_force.chain(observed).collect();
        // Opening a file and filling it are two steps with one objection.
        findings.dedup_by_key(|(finding, note)| (&finding.message, *note));
        for (finding, note) in findings.iter().take(FINDINGS) {
            lines.extend(self.finding_rows(finding, note));
        }
        if findings.len() > FINDINGS {
            lines.push(left_out(findings.len() - FINDINGS));
        }
        lines
    }

    fn finding_rows(&self, finding: &Finding, note: &str) -> Vec<String> {
        let verdict = paint(self.host, finding.verdict, &format!("{:7}", finding.verdict.name()));
        let mut rows = vec![
            format!("{verdict}{}{note}", finding.message),
            format!("  rule {}", text::show(finding.rule.as_str(), WIDTH)),
        ];
        for (depth, command) in chain(finding, &self.judgement.steps).iter().enumerate() {
            let lead = if depth == 0 { "from" } else { "   >" };
            rows.push(format!("  {lead} {command}"));
        }
        if let Some(advice) = &finding.advice {
            rows.push(format!("  next {advice}"));
        }
        rows
    }

    /// The strictest verdict on each step.
    fn step_verdicts(&self) -> Vec<Verdict> {
        let mut verdicts = vec![Verdict::Allow; self.judgement.steps.len()];
        for finding in self.judgement.decision.findings.iter().take(ROWS) {
            if let Some(index) = finding.step {
                verdicts[index] = verdicts[index].max(finding.verdict);
            }
        }
        verdicts
    }

    fn effect_rows(&self) -> Vec<String> {
        let mut rows = Vec::new();
        let mut seen = HashSet::new();
        for (step, verdict) in self.judgement.steps.iter().zip(self.step_verdicts()) {
            let place = if step.remote { " (not on this machine)" } else { "" };
            let effect = format!("{:8}{}{place}", action(&step.effect), self.target(step));
            let row = match verdict {
                Verdict::Allow => format!("  {effect}"),
                Verdict::Ask => paint(self.host, verdict, &format!("? {effect}")),
                Verdict::Deny => paint(self.host, verdict, &format!("! {effect}")),
            };
            let is_new = seen.insert(row.clone());
            if is_new && (rows.len() < ROWS || verdict != Verdict::Allow) {
                rows.push(row);
            }
        }
        if seen.len() > rows.len() {
            rows.push(left_out(seen.len() - rows.len()));
        }
        rows
    }

    fn target(&self, step: &Step) -> String {
        match &step.effect {
            Effect::Run(command) => command.show(WIDTH),
            Effect::File(file) => {
                let mut target = self.host.short(&file.path.real);
                if file.tree.is_some() {
                    target.push_str(" (recursively)");
                }
                if file.path.written != *file.path.real {
                    target.push_str(&format!(" (as {})", self.host.short(&file.path.written)));
                }
                target
            }
            Effect::Connect(contact) => text::show(&contact.host, WIDTH),
            Effect::Hazard(hazard) => format!("{}: {}", hazard.kind(), text::show(&hazard.detail(), WIDTH)),
        }
    }
}

fn left_out(count: usize) -> String {
    format!("  and {count} more, which --json lists")
}
