//! `drystone card`: what an agent can reach, what enforces that, which keys it holds, and what can be undone.

mod enforcement;
mod keys;
mod reach;
mod section;
mod session;
mod undo;

use anyhow::Result;
use serde_json::json;

use super::{Outcome, say};
use crate::model::names::POLICY_VARIABLE;
use crate::policy::Limit;
use enforcement::Enforcement;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  drystone card
  drystone card --policy nightly.toml --markdown")]
pub struct Card {
    #[command(flatten)]
    policy: super::JobPolicy,
    /// Print Markdown
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Card {
    pub fn run(&self) -> Result<Outcome> {
        let host = super::host()?;
        let job = self.policy.file()?;
        let policy = self.policy.load(&host)?;
        let limits = policy.limits();
        let mut enforcement = Enforcement::find(&host, &policy, &limits);
        if let Some(job) = &job
            && host.var(POLICY_VARIABLE) != Some(&job.to_text())
        {
            let fix = format!("start the agent with {POLICY_VARIABLE} set to it, or with `drystone run --policy`");
            enforcement.section.gap("the job's policy holds only for an agent that is given it", &fix);
        }
        let keys = keys::section(&host, &policy, &enforcement);
        let undo = undo::section(&host, &enforcement);
        let mut reach = reach::section(&host, &limits);
        session::add_limits(&mut reach, &policy, &enforcement);
        session::add_notifiers(&mut enforcement.section, &host, &policy);
        let sections = [reach, enforcement.section, keys, undo];

        let output = if self.json {
            let mut card = json!({"version": 1, "project": host.project, "policy": job});
            for section in &sections {
                card[section.title.to_lowercase()] = section.to_json();
            }
            crate::model::text::ascii_json(&format!("{card:#}"))
        } else if self.markdown {
            sections.map(|section| section.to_markdown()).join("\n\n")
        } else {
            sections.map(|section| section.to_plain_text(&host)).join("\n\n")
        };
        say(&output)?;
        Ok(Outcome::Pass)
    }
}

/// A limit's name as a key of the JSON output.
fn json_key(limit: &Limit) -> String {
    limit.kind.name().replace([' ', '-'], "_")
}
