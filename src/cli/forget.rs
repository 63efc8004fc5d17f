//! `drystone undo --forget`: delete saved history, to free its room or to be rid of the secrets in it.

use std::ffi::OsString;

use anyhow::{Result, ensure};
use bytesize::ByteSize;

use super::{Outcome, context, output, say};
use crate::host::Host;
use crate::model::{limits, text};
use crate::state::history::{self, Usage};

#[derive(clap::Args)]
#[group(skip)]
pub struct Forget {
    /// Delete all that is saved of this project and its worktrees, so that nothing can be undone
    #[arg(long, conflicts_with_all = ["id", "find", "diff", "overwrite", "json"])]
    pub forget: bool,
    /// With --forget: that of another project, which may be gone, as `doctor` names it
    #[arg(long, value_name = "FOLDER", requires = "forget", conflicts_with_all = ["id", "find", "diff", "json"])]
    project: Option<OsString>,
    /// With --forget: that of every project
    #[arg(long, requires = "forget", conflicts_with_all = ["project", "id", "find", "diff", "json"])]
    all: bool,
}

impl Forget {
    pub fn run(&self, host: &Host, is_agreed: bool, is_dry_run: bool) -> Result<Outcome> {
        let mut doomed = history::usage(host);
        if let Some(typed) = &self.project {
            let folder = host.real(&context::absolute(typed)?);
            doomed.retain(|usage| usage.project == folder || host.real(usage.folder()) == folder);
            ensure!(!doomed.is_empty(), "nothing is saved of {}. `drystone doctor` lists the projects", folder.show());
        } else if !self.all {
            doomed.retain(|usage| usage.is_own);
        }
        if doomed.is_empty() {
            say(if self.all { "Nothing is saved." } else { "Nothing is saved of this project." })?;
            return Ok(Outcome::Pass);
        }
        say("This deletes every saved version for good, so that `undo` and `rewind` can give back nothing in:")?;
        doomed.iter().try_for_each(|usage| say(&format!("  {}", describe(host, usage))))?;
        if is_dry_run {
            say("Nothing was changed.")?;
            return Ok(Outcome::Pass);
        }
        let is_wanted = is_agreed || output::confirm("Delete it?")?;
        ensure!(is_wanted, "nothing was changed. To go ahead without asking, add --yes");

        let mut outcome = Outcome::Pass;
        let mut freed = 0;
        for usage in &doomed {
            match history::forget(usage) {
                Ok(()) => freed += usage.bytes,
                Err(cause) => {
                    output::print_error(&format!("{}: {cause:#}", usage.project.show()));
                    outcome = Outcome::Stop;
                }
            }
        }
        say(&format!("Freed {}.", ByteSize(freed)))?;
        Ok(outcome)
    }
}

/// A project, and what its history takes.
pub fn describe(host: &Host, usage: &Usage) -> String {
    let name = match usage.project.within(&host.home) {
        Some(inside) => text::show(&format!("~/{inside}"), limits::PATH_BYTES),
        None => usage.project.show(),
    };
    let remark = match (usage.is_set_aside(), usage.is_orphan) {
        (true, _) => " (set aside, as damaged or as another project's)",
        (_, true) => " (the project is gone, or has moved)",
        _ => "",
    };
    format!("{name}{remark}: {}", ByteSize(usage.bytes))
}

/// What `uninstall` says of the history, if there is any. `is_everywhere` is for wiring that served every project.
pub fn what_stays(host: &Host, is_everywhere: bool) -> Option<String> {
    let mut stores = history::usage(host);
    stores.retain(|usage| is_everywhere || usage.is_own);
    let (bytes, folder) = (ByteSize(stores.iter().map(|usage| usage.bytes).sum()), stores.first()?.folder().parent());
    Some(format!(
        "note: {bytes} of saved copies stay in {}, and may hold secrets such as .env. To delete them: drystone undo --forget{}",
        host.short(&folder),
        if is_everywhere { " --all" } else { "" }
    ))
}
