//! `drystone rewind`: take back what one session has changed.

use anyhow::{Context, Result, bail, ensure};

use super::log::local_time;
use super::{Outcome, output, restoring, say, session};
use crate::host::Host;
use crate::model::text;
use crate::state::history::{Cause, Event, Past};

/// Of each kind of line, so many are shown before the question. `--dry-run` shows all.
const LINES_SHOWN: usize = 40;

#[derive(clap::Args)]
#[command(after_help = "\
The session's new files are removed. Commits, branches and the index stay as they are. `drystone undo last` takes a rewind back.

Examples:
  drystone rewind start
  drystone rewind start --session 91df1efb --dry-run
  drystone rewind 3fa91c07 --all")]
pub struct Rewind {
    /// Take back this call and the rest of its session, or all from the session's `start`
    #[arg(default_value = "start")]
    id: String,
    /// The session's id, or how that starts [default: the one that `report` shows]
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// Put the whole working tree back as it was then, with your own changes and other sessions' taken back too
    #[arg(long)]
    all: bool,
    /// Do not ask first
    #[arg(short, long)]
    yes: bool,
    /// Show how each file would change, and change nothing
    #[arg(long)]
    diff: bool,
    /// Say what would be done, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl Rewind {
    pub fn run(self) -> Result<Outcome> {
        let host = super::context::host_with_history()?;
        let history = restoring::read_history(&host)?;
        let from = self.first_event(&host, &history.past)?;
        let (session, time) = (text::show(&from.session, 200), local_time(from.time));
        let (moment, mut command) = match self.id.trim() {
            "start" => (
                format!("{time}, when session {session} began"),
                format!("drystone rewind start --session {}", shell_words::quote(&from.session)),
            ),
            _ => (format!("{time}, before {}", text::show(&from.command, 200)), format!("drystone rewind {}", from.id)),
        };
        // Unasked, a default must not reach into a worktree in which another agent may be at work.
        if self.yes
            && self.session.is_none()
            && self.id.trim() == "start"
            && history.home_of(from).as_ref() != Some(&host.project)
        {
            bail!("the latest session, {session}, worked in another worktree. To take it back: {command}");
        }
        let (plan, aim) = if self.all {
            command.push_str(" --all");
            (history.plan_rewind_of_all(from, command)?, format!("put the whole working tree back as at {moment}"))
        } else {
            ensure!(!from.session.is_empty(), "{} is of no session. To put the whole tree back, add --all", from.id);
            (history.plan_rewind(from, command)?, format!("take back what session {session} has changed since {time}"))
        };
        if plan.is_empty() && plan.left.is_empty() && plan.tools_folders.is_empty() {
            let nothing = format!("Nothing is left of what session {session} has changed since {time}.");
            say(&if self.all { format!("The working tree is already as at {moment}.") } else { nothing })?;
            return Ok(Outcome::Pass);
        }

        let only_shows = self.diff || self.dry_run;
        let cut = |mut lines: Vec<String>| {
            if lines.len() > LINES_SHOWN && !only_shows {
                let more = lines.split_off(LINES_SHOWN).len();
                lines.push(format!("  and {more} more, which --dry-run lists"));
            }
            lines
        };
        let mut lines = vec![format!("To {aim}:")];
        lines.extend(cut(restoring::steps(&host, &plan)));
        lines.extend(cut(restoring::left(&host, &plan)));
        let kept = cut(restoring::kept(&host, &plan));
        lines.extend((!kept.is_empty()).then(|| "Your own changes and other sessions' stay:".to_owned()));
        lines.extend(kept);
        if self.diff {
            lines.extend(restoring::diffs(&host, &history, &plan, false));
        }
        say(&lines.join("\n"))?;
        if only_shows {
            say("Nothing was changed.")?;
            return Ok(Outcome::Pass);
        }
        let is_wanted = plan.is_empty() || self.yes || output::confirm("Rewind?")?;
        ensure!(is_wanted, "nothing was changed. To go ahead without asking, add --yes");

        let has_steps = !plan.is_empty();
        let restored = restoring::carry_out(&host, plan)?;
        say(match (has_steps, restored.failures.is_empty()) {
            (false, _) => "Nothing was changed.",
            (true, true) => "Rewound.",
            (true, false) => "Rewound, but not in whole.",
        })?;
        restoring::way_back(&restored).iter().try_for_each(|line| say(line))?;
        Ok(restoring::finish(&restored))
    }

    /// The first event that is to be taken back.
    fn first_event<'p>(&self, host: &Host, past: &'p Past) -> Result<&'p Event> {
        let (id, wanted) = (self.id.trim(), self.session.as_deref().map(str::trim));
        let choose = || session::choose(&session::records(host, past), past, wanted);
        if id != "start" {
            let (_, event) = past
                .with_id(id)
                .with_context(|| format!("this project has no checkpoint `{id}`. See `drystone undo`"))?;
            ensure!(wanted.is_none() || choose()?.as_ref() == Some(&event.session), "{id} is of another session");
            return Ok(event);
        }
        let name = choose()?.context("no session is recorded in this project")?;
        let first = past.events.values().find(|event| event.cause == Cause::Call && event.session == name);
        first.with_context(|| {
            let name = text::show(&name, 200);
            format!(
                "no checkpoint was taken in session {name}. To name another with --session, see `drystone sessions`"
            )
        })
    }
}
