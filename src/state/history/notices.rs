//! What the user has to hear of: what is left out, and what the store has had to give up.

use std::collections::BTreeSet;

use anyhow::Result;

use super::checkpointer::Checkpointer;
use super::place::Key;
use super::store::{Fact, Store};
use super::version::Omission;
use crate::model::path::RealPath;
use crate::model::text;
use crate::state::log;

/// Its text may hold anything.
pub struct Notice {
    /// Milliseconds since 1970.
    pub time: u64,
    pub text: String,
}

impl Store {
    /// It is told at the next call that can tell it, and stays in the report.
    pub fn add_notice(&self, text: &str) -> Result<()> {
        self.run("INSERT INTO notices (time, text, is_told) VALUES (?, ?, 0)", (log::now(), text)).map(drop)
    }

    /// Oldest first.
    pub fn notices(&self) -> Result<Vec<Notice>> {
        let query = "SELECT time, text FROM notices ORDER BY number";
        self.all(query, [], |row| Ok(Notice { time: row.get(0)?, text: row.get(1)? }))
    }
}

impl Checkpointer<'_> {
    /// Notes what has come to be left out. All that is left out of the trees at `anew` is to be told again.
    pub(super) fn note_gaps(&mut self, anew: &[RealPath]) -> Result<()> {
        let place = &self.store.place;
        let mut gaps = self.index.changed_gaps()?;
        if gaps.is_empty() && anew.is_empty() {
            return Ok(());
        }
        let mut known: BTreeSet<Key> = self.store.fact(Fact::LeftOut)?;
        for root in anew {
            gaps.extend(super::links::left_out(self.host, &self.index, root)?);
            known.retain(|gap| !gap.is_within(&place.key(root)));
        }
        for gap in gaps.iter().filter(|(_, why)| **why != Omission::Pending).map(|(gap, _)| place.key(gap)) {
            if self.trees.holding(&gap).is_some() && known.insert(gap.clone()) {
                self.store.run("INSERT OR IGNORE INTO untold_gaps VALUES (?)", [gap])?;
            }
        }
        self.store.set_fact(Fact::LeftOut, &known)
    }

    /// What the user has not been told yet, in sentences that are not yet safe to print.
    pub fn take_untold(&mut self) -> Result<Vec<String>> {
        let store = &self.store;
        let mut untold: Vec<String> = store.all("SELECT text FROM notices WHERE NOT is_told", [], |row| row.get(0))?;
        let mut gaps: Vec<Key> = store.all("SELECT path FROM untold_gaps", [], |row| row.get(0))?;
        let is_saved_now =
            |gap: &Key| matches!(self.index.version(&store.place.real(gap)), Ok(Some(it)) if it.blob().is_some());
        gaps.retain(|gap| !is_saved_now(gap));
        if !gaps.is_empty() {
            let names = text::some_of(gaps.iter().map(|gap| self.host.short(&store.place.real(gap))));
            untold
                .push(format!("too large, unreadable or outside the project, and so not saved before calls: {names}"));
        }
        if !untold.is_empty() {
            store.run("UPDATE notices SET is_told = 1", [])?;
            store.run("DELETE FROM untold_gaps", [])?;
            self.commit()?;
        }
        Ok(untold)
    }
}
