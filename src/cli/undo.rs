//! `drystone undo`: get back what one call destroyed.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::forget::Forget;
use super::log::{local_time, timestamp};
use super::{Outcome, output, restoring, say};
use crate::host::{Disk, Host};
use crate::model::path::{LastLink, RealPath, WrittenPath};
use crate::model::text;
use crate::state::history::{
    Blame, Cause, Change, Doings, Event, EventNumber, History, Later, Omission, Step, is_churn,
};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  drystone undo
  drystone undo last --diff
  drystone undo 3fa91c07 notes/plan.md
  drystone undo --find notes/plan.md
  drystone undo --forget")]
#[command(group = clap::ArgGroup::new("action").args(["id", "forget"]))]
pub struct Undo {
    /// The call to take back, or `last` [default: list the calls that destroyed something, newest first]
    id: Option<String>,
    /// Give back only these files or folders
    #[arg(value_name = "PATH")]
    paths: Vec<OsString>,
    /// List the saved versions of one file
    #[arg(long, value_name = "PATH", conflicts_with = "id")]
    find: Option<OsString>,
    /// Show how each file would change, and change nothing
    #[arg(long, requires = "id", conflicts_with = "json")]
    diff: bool,
    /// Say what would be restored or deleted, and change nothing
    #[arg(long, requires = "action")]
    dry_run: bool,
    /// Put the files back as they were, and take back their later edits too
    #[arg(long, requires = "id")]
    overwrite: bool,
    /// Do not ask about a change that may be somebody else's, or before --forget
    #[arg(short, long, requires = "action")]
    yes: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    forgetting: Forget,
}

/// An event, with what `undo` would take back of it.
struct Listed<'a> {
    number: EventNumber,
    event: &'a Event,
    doings: Doings<'a>,
    destroyed: Vec<Change>,
}

impl Undo {
    pub fn run(self) -> Result<Outcome> {
        let host = super::context::host_with_history()?;
        if self.forgetting.forget {
            return self.forgetting.run(&host, self.yes, self.dry_run);
        }
        let history = restoring::read_history(&host)?;
        if let Some(typed) = &self.find {
            self.list_versions(&host, &history, &locate(&host, typed)?)?;
            return Ok(Outcome::Pass);
        }
        let all = history.past.by_event().into_iter().rev().map(|(number, doings)| {
            let event = &history.past.events[&number];
            Listed { number, event, destroyed: doings.destroyed(event.cause), doings }
        });
        match &self.id {
            Some(id) => self.restore(&host, &history, all, id.trim()),
            None => self.list_calls(&host, &history, all.filter(Listed::is_shown).collect()).map(|()| Outcome::Pass),
        }
    }

    fn list_calls(&self, host: &Host, history: &History, listed: Vec<Listed<'_>>) -> Result<()> {
        for notice in &history.notices {
            output::print_error(&text::show(
                &format!("{}: {}", local_time(notice.time), notice.text),
                output::LINE_WIDTH,
            ));
        }
        if self.json {
            let calls: Vec<Value> = listed.iter().map(|call| call.to_json(host)).collect();
            output::say_json(&json!({"version": 1, "snapshots": calls}))
        } else if listed.is_empty() {
            say(if host.has_project() { "No call has destroyed anything here." } else { "Nothing is saved here." })
        } else {
            say(&Vec::from_iter(listed.iter().map(|call| call.row(host))).join("\n"))
        }
    }

    fn list_versions(&self, host: &Host, history: &History, path: &RealPath) -> Result<()> {
        let found = history.versions_of(path)?;
        let name = host.short(path);
        if self.json {
            let versions = found.iter().map(|saved| {
                let time = timestamp(saved.event.time).to_string();
                json!({"id": saved.id, "time": time, "command": saved.event.command, "bytes": saved.bytes})
            });
            return output::say_json(&json!({"version": 1, "path": name, "versions": Vec::from_iter(versions)}));
        }
        let Some(newest) = found.first() else { return say(&format!("No earlier version of {name} is saved.")) };
        for saved in &found {
            let (time, command) = (local_time(saved.event.time), text::show(&saved.event.command, 200));
            say(&format!("{}  {time}  {:>9} bytes  before {command}", saved.id, saved.bytes))?;
        }
        say(&format!("To get the newest back: drystone undo {} {}", newest.id, shell_words::quote(&name)))?;
        found.get(1).map_or(Ok(()), |_| say("For an older one as it was, add --overwrite."))
    }

    fn restore<'a>(
        &self,
        host: &Host,
        history: &'a History,
        mut all: impl Iterator<Item = Listed<'a>>,
        id: &str,
    ) -> Result<Outcome> {
        let paths: Vec<RealPath> = self.paths.iter().map(|typed| locate(host, typed)).collect::<Result<_>>()?;
        let has_paths = |call: &Listed<'_>| {
            paths.is_empty() || call.destroyed.iter().any(|it| paths.iter().any(|path| it.path.is_within(path)))
        };
        let call = match history.past.with_id(id) {
            _ if id == "last" => all.find(|call| call.is_shown() && has_paths(call)),
            Some((number, event)) => all.find(|call| call.number == number).or(Some(Listed {
                number,
                event,
                doings: Doings::default(),
                destroyed: Vec::new(),
            })),
            None => None,
        };
        let call = call.with_context(|| format!("this project has no snapshot `{id}`. See `drystone undo`"))?;
        let plan =
            history.plan_undo(call.number, &paths, if self.overwrite { Later::Overwrite } else { Later::KeepEdits })?;

        let steps = restoring::steps(host, &plan);
        if self.json && self.dry_run {
            output::say_json(&json!({"version": 1, "would_restore": call.to_json(host)}))?;
            return Ok(Outcome::Pass);
        } else if self.diff || self.dry_run {
            let diffs = if self.diff { restoring::diffs(host, history, &plan, false) } else { Vec::new() };
            let (left, end) = (restoring::left(host, &plan), vec!["Nothing was changed.".to_owned()]);
            say(&[vec![call.heading()], steps, left, diffs, end].concat().join("\n"))?;
            return Ok(Outcome::Pass);
        }
        // Whoever names a file and the call has chosen that change.
        if plan.needs_a_yes() && !self.yes && (paths.is_empty() || id == "last") {
            let shown = [vec![call.heading()], steps.clone(), restoring::diffs(host, history, &plan, true)].concat();
            output::tell(&shown.join("\n"));
            let question = "You or another session may have made these changes. Take them back?";
            let is_wanted = !self.json && output::confirm(question)?;
            ensure!(
                is_wanted,
                "nothing was changed. To go ahead, add --yes, or name the files: drystone undo {} PATH",
                call.event.id
            );
        }

        let is_of_file = |step: &Step| step.target.version().is_none_or(|version| !version.is_folder());
        let has_files = !plan.losses.is_empty() || plan.steps.values().any(is_of_file);
        let is_plain = has_files && paths.is_empty() && plan.kept.is_empty() && plan.left.is_empty();
        let has_steps = !plan.is_empty();
        let restored = restoring::carry_out(host, plan)?;
        if self.json {
            let failed = Vec::from_iter(restored.failures.iter().map(|cause| text::show(&format!("{cause:#}"), 1000)));
            let restored_call = call.to_json(host);
            output::say_json(
                &json!({"version": 1, "restored": restored_call, "replaced": restored.replaced, "failed": failed}),
            )?;
        } else {
            let verb = match (has_steps, restored.failures.is_empty()) {
                (true, true) if has_files => "Restored",
                (true, true) => "Put back only folders, and no file, of",
                (true, false) => "Could not restore all of",
                (false, true) => "Nothing is left to restore of",
                (false, false) => "Could not restore",
            };
            let what = if is_plain { call.row(host) } else { [vec![call.heading()], steps].concat().join("\n") };
            say(&format!("{verb} {what}"))?;
            restoring::way_back(&restored).iter().try_for_each(|line| say(line))?;
        }
        Ok(restoring::finish(&restored))
    }
}

/// A path that the user has typed. It need not exist, and a link at its end is the link itself.
fn locate(host: &Host, typed: &OsStr) -> Result<RealPath> {
    let path = WrittenPath::clean(typed).expand_home(&host.home);
    Ok(Disk::new(host).resolve(&super::current_folder()?, &path, LastLink::Keep).real)
}

impl Listed<'_> {
    /// What happened between calls is most often the user's own doing.
    fn is_shown(&self) -> bool {
        let has_lost = self.doings.git.iter().any(|git| !git.change.loss.is_empty());
        let counts = |change: &Change| {
            change.before.as_ref().is_none_or(|it| it.omission() != Some(Omission::Unwatched) || !it.is_folder())
        };
        self.event.cause != Cause::BetweenCalls && (has_lost || self.destroyed.iter().any(counts))
    }

    fn is_doubtful(&self) -> bool {
        self.destroyed.iter().any(|change| matches!(change.blame, Blame::Doubtful(_)))
    }

    /// The files and links that it destroyed, as seen from the project if they are in it.
    fn files(&self, host: &Host) -> Vec<String> {
        let dot_git = |change: &Change| change.path.ancestors().filter(|it| it.name() == ".git").last();
        let histories = BTreeSet::from_iter(self.destroyed.iter().filter(|it| is_churn(&it.path)).filter_map(dot_git));
        let files = self.destroyed.iter().filter(|change| change.is_of_file()).map(|change| {
            // A repository's history stands for all its files.
            let path = dot_git(change).filter(|it| histories.contains(it)).unwrap_or(change.path.clone());
            path.within(&host.project).unwrap_or(path.as_str()).to_owned()
        });
        let mut files = Vec::from_iter(files);
        files.dedup();
        files
    }

    fn to_json(&self, host: &Host) -> Value {
        let event = self.event;
        json!({
            "id": event.id,
            "time": timestamp(event.time).to_string(),
            "command": event.command,
            "files": self.files(host),
            "git": self.doings.lost_in_git(&host.project),
            "cause": <&str>::from(event.cause),
            "session": Some(&event.session).filter(|session| !session.is_empty()),
            "doubtful": self.is_doubtful(),
        })
    }

    fn heading(&self) -> String {
        format!("{}  {}  {}", self.event.id, local_time(self.event.time), text::show(&self.event.command, 200))
    }

    fn row(&self, host: &Host) -> String {
        let names = [self.files(host), self.doings.lost_in_git(&host.project)].concat();
        let names = text::some_of(names.iter().map(|name| text::show(name, 100)));
        let doubt = if self.is_doubtful() { "perhaps: " } else { "" };
        format!("{}\n          {doubt}{names}", self.heading()).trim_end().to_owned()
    }
}
