//! `drystone approve`: a person lets one refused call through.

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::{Outcome, output, say};
use crate::model::stored::Stored;
use crate::model::text;
use crate::state;
use crate::state::approval::{self, GRANT_MINUTES, Question};

/// Characters of a call in the list of those that wait.
const ROW_WIDTH: usize = 200;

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
        state::ensure_readable(&host, Stored::Approvals)?;
        let waiting = approval::waiting(&host);
        let Some(code) = self.code else {
            list(&waiting)?;
            return Ok(Outcome::Pass);
        };
        ensure!(output::is_interactive(), "only a person at a terminal can approve");
        let question = waiting.into_iter().find(|question| question.code().eq_ignore_ascii_case(code.trim()));
        let question = question.with_context(|| {
            format!("no call is waiting under `{code}`. It may have expired; `drystone approve` lists those that wait")
        })?;
        say(&present(&question))?;
        ensure!(output::confirm("\nLet this call through once?")?, "not approved");
        approval::grant(&host, question)?;
        say(&format!("Approved once. Tell the agent to repeat the call within {GRANT_MINUTES} minutes."))?;
        Ok(Outcome::Pass)
    }
}

fn list(waiting: &[Question]) -> Result<()> {
    if waiting.is_empty() {
        return say("No call is waiting.");
    }
    for question in waiting {
        let about = format!("{} in {}: {}", question.tool, question.cwd.as_str(), question.input);
        let about = about.trim_start();
        say(&format!("{}  {}", question.code(), text::show(about, ROW_WIDTH)))?;
    }
    Ok(())
}

/// The whole call. Its size and the objections come last, where a long input cannot push them off the screen.
fn present(question: &Question) -> String {
    let input = input_lines(&question.input);
    let characters: usize = input.iter().map(|line| line.chars().count()).sum();
    let fact = |label: &str, value: &str| format!("{label:9}{}", show_whole(value));
    let mut facts = vec![fact("Above", &format!("{} lines, {characters} characters", input.len()))];
    facts.extend((!question.tool.is_empty()).then(|| fact("Tool", &question.tool)));
    facts.extend([fact("Project", question.project.as_str()), fact("Folder", question.cwd.as_str())]);
    facts.extend(question.objections.iter().map(|objection| fact("Finding", objection)));
    format!("{}\n\n{}", input.join("\n"), facts.join("\n"))
}

fn input_lines(input: &Value) -> Vec<String> {
    let parts: Vec<(&str, &Value)> = match input {
        Value::Object(fields) => fields.iter().map(|(name, value)| (name.as_str(), value)).collect(),
        Value::Array(acts) => acts.iter().map(|act| ("call", act)).collect(),
        other => vec![("input", other)],
    };
    let mut lines = Vec::new();
    for (name, value) in parts {
        let content = match value {
            Value::String(text) => text.clone(),
            other => format!("{other:#}"),
        };
        lines.push(format!("\"{}\":", show_whole(name)));
        // The margin keeps the agent's text from passing for drystone's.
        lines.extend(content.split('\n').map(|line| format!("  | {}", show_whole(line))));
    }
    lines
}

fn show_whole(value: &str) -> String {
    text::show(value, usize::MAX)
}
