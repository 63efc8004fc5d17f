//! A small file for each call that has had a checkpoint and has not ended.
//!
//! It tells the hook after the call where to look, even if the project has gone. For a call that only read there is none,
//! and so nothing more is opened.

use std::fs;
use std::io::Write;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::blame::LONGEST_CALL_MILLISECONDS;
use super::footprint::Footprint;
use super::journal::End;
use super::place::Place;
use crate::host::{Host, copy, platform};
use crate::model::path::RealPath;
use crate::model::stored::Stored;
use crate::state::{self, frame, log};

#[derive(Clone, Serialize, Deserialize)]
pub struct Ticket {
    pub key: String,
    pub session: String,
    /// Milliseconds since 1970.
    pub time: u64,
    pub place: Place,
    /// The root of the work tree in which it began.
    pub home: RealPath,
    pub footprint: Footprint,
    /// The work trees in which it might change anything, and how many entries they have.
    pub trees: Vec<RealPath>,
    pub entries: usize,
    pub budget: Option<u64>,
    pub is_outer: bool,
    /// The user has been asked about it, and may have said no.
    pub is_asked_about: bool,
    /// It is a command, and no shell has been seen to start since.
    pub awaits_shell: bool,
    /// It has ended, and another process is to look at what it changed.
    pub end: Option<End>,
}

impl Ticket {
    pub fn with_key(host: &Host, key: &str) -> Option<Ticket> {
        let bytes = fs::read(state::place_to_write(host, Stored::Running).join(key)).ok()?;
        Some(frame::decode(Stored::Running, &bytes).ok()?.0)
    }

    /// Those of every project's calls that have not ended, oldest first.
    pub fn all(host: &Host) -> Vec<Ticket> {
        let names = copy::names_in(&state::place_to_write(host, Stored::Running)).unwrap_or_default();
        let mut tickets = Vec::from_iter(names.iter().filter_map(|name| Ticket::with_key(host, name.to_str()?)));
        tickets.retain(|ticket| ticket.end.is_none());
        tickets.sort_by_key(|ticket| ticket.time);
        tickets
    }

    /// One that stays for a git command that the call has left running, and that may yet switch the policy.
    pub fn of_its_job(&self) -> Ticket {
        let footprint = Footprint { runs_git: true, ..Footprint::default() };
        Ticket { key: format!("{}-job", self.key), footprint, awaits_shell: false, ..self.clone() }
    }

    pub fn may_be_running(&self) -> bool {
        !self.is_asked_about && (self.is_outer || log::now().saturating_sub(self.time) < LONGEST_CALL_MILLISECONDS)
    }

    /// One that is cut short counts as none, and its call then as one that has never ended.
    pub fn write(&self, host: &Host) -> Result<()> {
        super::faults::point()?;
        let folder = state::place_to_write(host, Stored::Running);
        let create = || platform::private_file().write(true).create(true).open(folder.join(&self.key));
        let file = create().or_else(|_| platform::make_private_folder(&folder).and_then(|()| create()));
        let written = file.and_then(|mut file| file.write_all(&frame::encode(Stored::Running, self)));
        written.with_context(|| format!("cannot write in {}", folder.display()))
    }

    pub fn remove(&self, host: &Host) {
        let _ = fs::remove_file(state::place_to_write(host, Stored::Running).join(&self.key));
    }
}

/// What the calls that may still be running in the project might change.
pub fn open_calls(host: &Host) -> Vec<Footprint> {
    let is_here = |ticket: &Ticket| ticket.home == host.project || ticket.trees.contains(&host.project);
    Ticket::all(host).into_iter().filter(|it| it.may_be_running() && is_here(it)).map(|it| it.footprint).collect()
}
