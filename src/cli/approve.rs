//! `drystone approve`: a person lets one refused call through.

use std::io::{self, IsTerminal};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::{Outcome, say};
use crate::journal::approval::{self, GRANT_MINUTES, Question};
use crate::text;

#[derive(clap::Args)]
#[command(after_help = "\
Run it in a terminal of your own. It shows the call, and asks you.

Examples:
  drystone approve
  drystone approve CODE")]
pub struct Approve {
    /// The code in the refusal [default: list the calls that are waiting]
    code: Option<String>,
}

impl Approve {
    pub fn run(self) -> Result<Outcome> {
        let host = super::host()?;
        let waiting = approval::waiting(&host);
        let Some(code) = self.code else {
            let row = |question: &Question| {
                let about = format!("{} in {}: {}", question.tool, question.cwd, question.input);
                format!("{}  {}", question.code(), text::show(&about, 200))
            };
            let rows: Vec<String> = waiting.iter().map(row).collect();
            say(&if rows.is_empty() { "No call is waiting.".to_owned() } else { rows.join("\n") })?;
            return Ok(Outcome::Pass);
        };
        ensure!(io::stdin().is_terminal() && io::stdout().is_terminal(), "only a person at a terminal can approve");
        let question = waiting.into_iter().find(|question| question.code().eq_ignore_ascii_case(code.trim()));
        let question = question.with_context(|| {
            format!("no call is waiting under `{code}`. It may have expired; `drystone approve` lists those that wait")
        })?;
        say(&present(&question))?;
        let answer = io::stdin().lines().next().transpose().context("cannot read the answer")?.unwrap_or_default();
        ensure!(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"), "not approved");
        approval::grant(&host, question)?;
        say(&format!("Approved once. Tell the agent to repeat the call within {GRANT_MINUTES} minutes."))?;
        Ok(Outcome::Pass)
    }
}

/// The whole call. Its size and the objections come last, where a long input cannot push them off the screen.
fn present(question: &Question) -> String {
    let whole = |text: &str| text::show(text, usize::MAX);
    let parts: Vec<(&str, &Value)> = match &question.input {
        Value::Object(fields) => fields.iter().map(|(name, value)| (name.as_str(), value)).collect(),
        Value::Array(acts) => acts.iter().map(|act| ("call", act)).collect(),
        other => vec![("input", other)],
    };
    let mut lines = Vec::new();
    for (name, value) in parts {
        let content = value.as_str().map_or_else(|| format!("{value:#}"), str::to_owned);
        lines.push(format!("\"{}\":", whole(name)));
        // The margin keeps the agent's text from passing for drystone's.
        lines.extend(content.split('\n').map(|line| format!("  | {}", whole(line))));
    }
    let size = format!("{} lines, {} characters", lines.len(), lines.iter().flat_map(|it| it.chars()).count());
    let facts = [("Above", &size), ("Tool", &question.tool), ("Project", &question.project), ("Folder", &question.cwd)];
    let facts = facts.into_iter().chain(question.objections.iter().map(|objection| ("Finding", objection)));
    let facts: Vec<String> = facts.map(|(label, fact)| format!("{label:9}{}", whole(fact))).collect();
    format!("{}\n\n{}\n\nLet this call through once? [y/N]", lines.join("\n"), facts.join("\n"))
}
