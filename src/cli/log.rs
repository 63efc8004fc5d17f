//! `drystone log`: what agents asked for, and what became of it.

use std::io::{self, BufWriter, Write};
use std::time::Duration;

use anyhow::{Context, Result};
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ZonedDateTime};

use super::{Outcome, output, paint, session};
use crate::host::Host;
use crate::model::call::Act;
use crate::model::stored::Stored;
use crate::model::text;
use crate::pattern::glob;
use crate::state::log::{self, Record};

/// Characters of a call that one row shows.
const WIDTH: usize = 300;
const FOLLOW_PAUSE: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
#[command(after_help = "\
A TIME is a span before now (90m, 2h, 3d), or a local date with or without a time (2030-01-31, '2030-01-31 14:00').

Examples:
  drystone log --since 2h --verdict deny
  drystone log --all --follow --json")]
pub struct Log {
    /// Every project's records, and not only those of this one and its worktrees
    #[arg(long)]
    all: bool,
    /// Only this verdict, be it given or one that observe mode held back
    #[arg(long, value_parser = ["allow", "ask", "deny"])]
    verdict: Option<String>,
    /// Only records that name this rule. * is a wildcard
    #[arg(long, value_name = "ID")]
    rule: Option<String>,
    /// Only the records of the session whose id starts so
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// Only records from this time on
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    since: Option<u64>,
    /// Only records before this time
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    until: Option<u64>,
    /// Go on printing new records
    #[arg(short, long)]
    follow: bool,
    /// Print each record as one line of JSON
    #[arg(long)]
    json: bool,
}

impl Log {
    pub fn run(&self) -> Result<Outcome> {
        let host = super::host()?;
        crate::state::ensure_readable(&host, Stored::Log)?;
        match self.print(&host) {
            // As after `| head`.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(Outcome::Pass),
            result => result.map(|()| Outcome::Pass).context(output::CANNOT_PRINT),
        }
    }

    fn print(&self, host: &Host) -> io::Result<()> {
        let mut records = log::read(host);
        let mut out = BufWriter::new(io::stdout().lock());
        let mut is_empty = true;
        // The log must open even where the history does not.
        let known = crate::state::history::known_sessions(host).unwrap_or_default();
        loop {
            let (projects, is_of_project) = (host.projects(), session::is_of_project(host, &known));
            for record in records.by_ref() {
                let is_in_scope = self.all || projects.contains(&record.project) || is_of_project(&record);
                if is_in_scope && self.wants(&record) {
                    let line = if self.json {
                        text::ascii_json(&serde_json::to_string(&record)?)
                    } else {
                        self.row(host, &record)
                    };
                    writeln!(out, "{line}")?;
                    is_empty = false;
                }
            }
            out.flush()?;
            if !self.follow {
                break;
            }
            std::thread::sleep(FOLLOW_PAUSE);
            records.refresh();
        }
        if is_empty && !self.json {
            super::tell(if self.all { "No record matches." } else { "No record of this project matches. Try --all." });
        }
        Ok(())
    }

    fn wants(&self, record: &Record) -> bool {
        let mut verdicts = record.observed.into_iter().chain([record.verdict]);
        let mut rules = record.rules.iter().chain(&record.observed_rules);
        (self.since.unwrap_or(0)..self.until.unwrap_or(u64::MAX)).contains(&record.time)
            && self.session.as_ref().is_none_or(|wanted| record.session_name().starts_with(wanted))
            && self.verdict.as_ref().is_none_or(|wanted| verdicts.any(|verdict| verdict.name() == wanted))
            && self.rule.as_ref().is_none_or(|wanted| rules.any(|rule| glob::matches(wanted, rule)))
    }

    fn row(&self, host: &Host, record: &Record) -> String {
        let notes = notes(record);
        let project = if self.all { format!("{}  ", record.project.as_str()) } else { String::new() };
        let acts: Vec<String> = record.acts.iter().map(Act::describe).chain(record.message.clone()).collect();
        let what = if acts.is_empty() { record.tool.to_string() } else { acts.join(", ") };
        // The agent's own text comes last, where it cannot pass for a verdict or a rule.
        let facts = text::show(&format!("{:8} {project}{notes}", record.agent), usize::MAX);
        let verdict = paint(host, record.verdict, &format!("{:5}", record.verdict.name()));
        format!("{}  {verdict}  {facts}{}", local_time(record.time), text::show(&what, WIDTH))
    }
}

/// The rules that objected, what observe mode held back and whether the user approved, in brackets.
fn notes(record: &Record) -> String {
    let mut notes = record.rules.clone();
    if let Some(verdict) = record.observed {
        notes.push(format!("would {}: {}", verdict.name(), record.observed_rules.join(", ")));
    }
    if record.approved {
        notes.push("approved".to_owned());
    }
    if notes.is_empty() { String::new() } else { format!("[{}] ", notes.join(", ")) }
}

pub fn timestamp(milliseconds: u64) -> Timestamp {
    let time = i64::try_from(milliseconds).ok().and_then(|time| Timestamp::from_millisecond(time).ok());
    time.unwrap_or(Timestamp::MAX)
}

/// A record's time, for a person.
pub fn local_time(milliseconds: u64) -> String {
    timestamp(milliseconds).to_zoned_datetime(TimeZone::system()).strftime("%F %T").to_string()
}

/// A time as a person types it, in milliseconds since 1970.
fn parse_time(typed: &str) -> Result<u64> {
    let time = parse_timestamp(typed.trim())
        .context("give a span such as 2h or 3d, or a date such as 2030-01-31 or '2030-01-31 14:00'")?;
    Ok(time.as_millisecond().try_into().unwrap_or(0))
}

/// An exact instant, a span before now, or a date and time on the local clock.
fn parse_timestamp(typed: &str) -> Result<Timestamp> {
    if let Ok(instant) = typed.parse::<Timestamp>() {
        return Ok(instant);
    }
    if let Ok(span) = typed.parse::<Span>()
        && let Ok(earlier) = ZonedDateTime::now().checked_sub(span.abs())
    {
        return Ok(earlier.timestamp());
    }
    Ok(typed.parse::<DateTime>()?.to_zoned_datetime(TimeZone::system())?.timestamp())
}
