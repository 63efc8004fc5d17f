//! `drystone report`: one session on one screen.

mod calls;
mod dependencies;
mod discards;
mod files;
mod gather;
mod git;
mod notable;
mod page;
mod screen;
mod summary;
mod wording;

use std::ffi::OsString;
use std::fs;

use anyhow::{Context, Result};

use super::{Outcome, output, say};
use crate::model::path::WrittenPath;
use crate::model::stored::Stored;
pub use files::{is_shown, stretches};

#[derive(clap::Args)]
#[command(after_help = "\
It shows no hidden or secret content, so an agent may run it.

Examples:
  drystone report
  drystone report --all
  drystone report --session 91df1efb --html night.html")]
pub struct Report {
    /// The session's id, or how that starts [default: the latest in this project]
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// Cut no list short, and list your own changes and other sessions' in full
    #[arg(long)]
    all: bool,
    /// Print JSON, with no list cut short
    #[arg(long, conflicts_with = "html")]
    json: bool,
    /// Write one self-contained page, with a timeline and the diffs
    #[arg(long, value_name = "FILE")]
    html: Option<OsString>,
}

impl Report {
    pub fn run(self) -> Result<Outcome> {
        let host = super::context::host_with_history()?;
        crate::state::ensure_readable(&host, Stored::Log)?;
        crate::state::ensure_readable(&host, Stored::History)?;
        let diffs = match (&self.html, self.all) {
            (None, _) => 0,
            (Some(_), false) => page::DIFFS,
            (Some(_), true) => usize::MAX,
        };
        let summary = gather::summary(&host, self.session.as_deref().map(str::trim), diffs)?;
        match &self.html {
            Some(file) => {
                let name = WrittenPath::clean(file).show();
                fs::write(file, page::render(&summary, self.all)).with_context(|| format!("cannot write {name}"))?;
                say(&format!("Wrote {name}"))?;
            }
            None if self.json => output::say_json(&summary)?,
            None => say(&screen::lines(&summary, self.all).join("\n"))?,
        }
        Ok(Outcome::Pass)
    }
}
