//! `drystone stop`: a record whose presence refuses every call.
//!
//! The folder of records exists only while something is halted, so an ordinary call pays for one failed `stat`. A record
//! counts whatever it holds: one that is damaged, or from a later version, must not let calls through.

use std::fs;
use std::io::ErrorKind;

use anyhow::{Context, Result, bail};
use serde_json::json;

use crate::host::Host;
use crate::model::path::RealPath;
use crate::model::rule::Rule;
use crate::model::stored::Stored;
use crate::model::text;
use crate::model::verdict::Verdict;
use crate::policy::Finding;

#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    /// The project and its worktrees.
    Project,
    Everywhere,
}

impl Reach {
    fn name(self, host: &Host) -> String {
        match self {
            Reach::Project => text::digest(super::family(host).as_str()),
            Reach::Everywhere => "all".to_owned(),
        }
    }

    /// What `stop` and `resume` take for this reach.
    pub fn option(self) -> &'static str {
        if self == Reach::Everywhere { " --all" } else { "" }
    }
}

enum Halt {
    Recorded(Reach),
    /// This folder cannot be read, and may hold any record.
    Possible(RealPath),
}

fn find(host: &Host) -> Option<Halt> {
    let folder = super::place(host, Stored::Halts);
    if fs::metadata(&folder).is_err_and(|cause| cause.kind() != ErrorKind::PermissionDenied) {
        return None;
    }
    let recorded = [Reach::Everywhere, Reach::Project].into_iter().find(|reach| folder.join(reach.name(host)).exists());
    let closed = || host.locked_out_of(&host.stored(Stored::Halts)).or_else(|| closed_by_another_user(host));
    recorded.map(Halt::Recorded).or_else(|| closed().map(Halt::Possible))
}

/// The folder on the way to the halts that another user has made in one of this user's, as `sudo drystone stop` does.
/// A home that is another account's is none, and nor is what a sandbox has mounted over a folder.
#[cfg(unix)]
fn closed_by_another_user(host: &Host) -> Option<RealPath> {
    use std::os::unix::fs::MetadataExt;
    let halts = host.real(&host.stored(Stored::Halts));
    let (nearest, found) = halts.ancestors().find_map(|it| fs::metadata(it.to_os()).ok().map(|found| (it, found)))?;
    let (user, parent) = (rustix::process::geteuid().as_raw(), fs::metadata(nearest.parent().to_os()).ok()?);
    let is_refused = fs::metadata(halts.to_os().join(Reach::Everywhere.name(host)))
        .is_err_and(|cause| cause.kind() == ErrorKind::PermissionDenied);
    let is_closed = is_refused && found.uid() != user && found.mode() & 0o001 == 0;
    let is_among_own = parent.uid() == user && parent.dev() == found.dev() && !host.home.is_within(&nearest);
    (is_closed && (nearest == halts || is_among_own)).then_some(nearest)
}

#[cfg(not(unix))]
fn closed_by_another_user(_: &Host) -> Option<RealPath> {
    None
}

/// The widest halt that holds for this project.
pub fn current(host: &Host) -> Option<Reach> {
    Some(match find(host)? {
        Halt::Recorded(reach) => reach,
        Halt::Possible(_) => Reach::Everywhere,
    })
}

/// The folder that halts every call because it cannot be read, if no halt is known to be recorded.
pub fn closed_folder(host: &Host) -> Option<RealPath> {
    match find(host)? {
        Halt::Recorded(_) => None,
        Halt::Possible(folder) => Some(folder),
    }
}

pub fn objection(host: &Host) -> Option<Finding> {
    let (message, remedy) = match find(host)? {
        Halt::Recorded(reach) => (
            format!("Every call is halted by `drystone stop{}`.", reach.option()),
            format!("`drystone resume{}`", reach.option()),
        ),
        Halt::Possible(folder) => (
            format!("Every call is halted: {} cannot be read, and may hold a `drystone stop`.", folder.show()),
            "`chmod u+rwx` on that folder, or `sudo chown -R \"$USER\"` if it is not theirs".to_owned(),
        ),
    };
    let advice = format!("End your turn. Only the user can lift this, with {remedy}.");
    Some(Finding { advice: Some(advice), ..Finding::new(Verdict::Deny, Rule::GuardStopped, message) })
}

pub fn impose(host: &Host, reach: Reach) -> Result<()> {
    let project = match reach {
        Reach::Project => Some(&host.project),
        Reach::Everywhere => None,
    };
    let record = json!({"version": Stored::Halts.version(), "time": super::log::now(), "project": project});
    super::write_private(&super::place(host, Stored::Halts), &reach.name(host), record.to_string().as_bytes())
}

/// Lifts the project's halt, or every halt there is. Returns whether there was one.
pub fn lift(host: &Host, reach: Reach) -> Result<bool> {
    let (folder, own) = (super::place(host, Stored::Halts), reach.name(host));
    if let Some(closed) = closed_by_another_user(host) {
        bail!("{} belongs to another user. Take it back with `sudo chown -R \"$USER\"` on it", closed.show());
    }
    super::ensure_readable(host, Stored::Halts)?;
    let mut lifted = false;
    for record in fs::read_dir(&folder).into_iter().flatten().flatten() {
        if reach == Reach::Everywhere || record.file_name() == *own {
            fs::remove_file(record.path()).with_context(|| format!("cannot remove {}", record.path().display()))?;
            lifted = true;
        }
    }
    // This fails, as it should, while another project is halted.
    let _ = fs::remove_dir(folder);
    Ok(lifted)
}
