//! Where a command runs, and under which policy.

use std::env;
use std::ffi::OsString;

use anyhow::{Context, Result};

use crate::host::{Environment, Host};
use crate::model::path::WrittenPath;
use crate::policy::Policy;
use crate::state::{history, policies};

pub fn current_folder() -> Result<WrittenPath> {
    let folder = env::current_dir().context("cannot find the current folder")?;
    Ok(WrittenPath::clean(&folder))
}

/// A path that the user has typed, from the root.
pub fn absolute(typed: &OsString) -> Result<WrittenPath> {
    let typed = WrittenPath::clean(typed);
    if typed.as_str().starts_with("~/") {
        return Ok(typed.expand_home(&Environment::current().home));
    }
    Ok(if typed.is_absolute() { typed } else { typed.absolute(&current_folder()?) })
}

/// The machine, and the project around the current folder.
pub fn host() -> Result<Host> {
    Ok(Host::current(&current_folder()?))
}

/// The same for the commands that show or restore history. After a `git init` further up, that is still under the project as
/// it was, until the new one has a history of its own.
pub fn host_with_history() -> Result<Host> {
    let host = host()?;
    if history::exists(&host) {
        return Ok(host);
    }
    let here = host.real(&current_folder()?);
    let inner = here.ancestors().take_while(|folder| *folder != host.project);
    let earlier = inner.map(|folder| host.with_project(folder)).find(history::exists);
    Ok(earlier.unwrap_or(host))
}

#[derive(clap::Args, Default)]
pub struct JobPolicy {
    /// One more policy file, for this job [default: $DRYSTONE_POLICY]
    #[arg(long, value_name = "FILE")]
    policy: Option<OsString>,
}

impl JobPolicy {
    /// The absolute path of the file that `--policy` names.
    pub fn file(&self) -> Result<Option<WrittenPath>> {
        self.policy.as_ref().map(absolute).transpose()
    }

    pub fn load<'h>(&self, host: &'h Host) -> Result<Policy<'h>> {
        policies::load(host, self.file()?.as_ref())
    }
}
