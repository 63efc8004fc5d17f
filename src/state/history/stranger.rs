//! Telling when the user has put another project into a project's folder.

use std::fmt;

use anyhow::Result;

use super::blame::LONGEST_CALL_MILLISECONDS;
use super::calls::{OpenCall, Stage};
use super::checkpointer::Checkpointer;
use super::index::{Class, Entry};
use super::repositories::News;
use super::version::are_alike;
use super::walk::Findings;
use crate::state::log;

/// Two projects may have a licence in common. For each such file, at least so many must have gone.
const GONE_FOR_EACH_KEPT: usize = 4;

/// The error that a look ends with if the store is not of the project that is there now.
#[derive(Debug)]
pub struct Stranger;

impl fmt::Display for Stranger {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("another project is in this folder now")
    }
}

impl std::error::Error for Stranger {}

impl Checkpointer<'_> {
    /// Whether, with no call running, another repository has taken the project's place, and nearly all that git tracked
    /// has gone. What a call has done has to stay in the history, however much it is.
    pub(super) fn has_met_a_stranger(&self, findings: &Findings, news: &News) -> Result<bool> {
        let place = &self.store.place;
        let dot_git = place.main.child(".git");
        let may_have_done_it = |call: &OpenCall| {
            let is_recent = log::now() < call.began + LONGEST_CALL_MILLISECONDS;
            let is_open = match call.stage {
                Stage::Running => is_recent || call.reach.is_outer,
                Stage::Ended(_) => true,
                Stage::Settled => is_recent && call.goes_on,
            };
            let names_it = call.reach.paths.iter().any(|path| dot_git.is_within(&place.real(path)));
            is_open && (names_it || !call.reach.trees.is_empty())
        };
        if !news.replaced.contains(&dot_git) || self.restore.is_some() || self.calls.0.iter().any(may_have_done_it) {
            return Ok(false);
        }
        let is_tracked = |entry: &&Entry| entry.class == Class::Tracked && !entry.version.is_folder();
        let (mut kept, mut gone) = (0, 0);
        self.index.visit(&place.main, |folder, listing| {
            let files = listing.entries.iter().filter(is_tracked);
            kept += files.filter(|entry| !findings.touched.contains_key(&folder.child(&entry.name))).count();
        })?;
        for (path, touch) in &findings.touched {
            match touch.before.as_ref().filter(is_tracked) {
                Some(old) if are_alike(Some(&old.version), self.index.version(path)?.as_ref()) => kept += 1,
                Some(_) => gone += 1,
                None => {}
            }
        }
        Ok(gone > kept * GONE_FOR_EACH_KEPT)
    }
}
