//! What must hold in every history. Each exception is named where it is made.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;

use super::actions::{BUDGET, DATABASE, Restore};
use super::disk::{self, Disk};
use super::model::{Content, Deed, File, Model, Tree, Whose, is_below, lines, names, paths_of};
use super::product::{Answer, Product, Report};
use crate::host::platform::Time;
use crate::state::history::{History, Plan};

/// The store is tidied after it has grown, and it has tables besides content.
const BEYOND_THE_BUDGET: u64 = 1 << 20;

/// Each counts only when there was something to get wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::EnumIter)]
pub enum Law {
    SavingChangesNothing,
    FailedSaveAsks,
    LostTextIsOnOffer,
    LostLargeFileIsOnOffer,
    LostDatabaseIsOnOffer,
    OfferComesBack,
    OnlyCopyGoesWithNotice,
    StoreIsBounded,
    OnlyThePlanIsDone,
    WhatIsLeftIsNamed,
    LateWriteStays,
    CutRestoreIsFinished,
    CutRestoreIsTakenBack,
    RestoreIsUndone,
    UndoGivesBack,
    RewindTakesBack,
    RewindMerges,
    RewindOfAllTakesBack,
    OthersFilesStay,
    OthersLinesStay,
    OrderOutlivesASetback,
    DatabaseIsOfOneCommit,
    ServerSeesTheRestore,
    BuildsNotice,
}

#[derive(Default)]
pub struct Tally(RefCell<BTreeMap<Law, usize>>);

impl Tally {
    pub fn of(&self, law: Law) -> usize {
        self.0.borrow().get(&law).copied().unwrap_or(0)
    }

    fn count(&self, law: Law) {
        *self.0.borrow_mut().entry(law).or_default() += 1;
    }
}

pub struct Judge<'a> {
    pub model: &'a Model,
    pub disk: &'a Disk,
    pub tally: &'a Tally,
    /// The budget is small enough to be reached.
    pub is_tight: bool,
}

impl Judge<'_> {
    #[track_caller]
    fn same<T: PartialEq + std::fmt::Debug>(&self, law: Law, path: &str, found: T, expected: T) {
        assert!(found == expected, "{law:?}: {path} has {found:?}, and should have {expected:?}");
        self.tally.count(law);
    }

    pub fn saving_changes_nothing(&self) {
        self.same(Law::SavingChangesNothing, "the project", &self.disk.tree(), &self.model.tree);
    }

    /// Else a product that always failed and asked would owe nothing.
    pub fn only_trouble_fails_a_save(&self, answer: &Answer, is_cut: bool) {
        assert!(is_cut || !answer.has_failed, "a save has failed for no reason");
        assert!(is_cut || !answer.asks || self.model.tree.values().any(File::is_large), "it asks for no reason");
        if answer.has_failed && answer.asks {
            self.tally.count(Law::FailedSaveAsks);
        }
    }

    /// What a restore has displaced is kept whatever its size.
    pub fn store_is_bounded(&self) {
        let large_bytes = |deed: &Deed| match &deed.before.as_ref()?.content {
            Content::Large(bytes) => Some(bytes.len() as u64),
            _ => None,
        };
        let sum =
            |is_restore| self.model.deeds.iter().filter(move |it| it.is_restore == is_restore).filter_map(large_bytes);
        if self.is_tight && sum(false).sum::<u64>() > BUDGET / 2 {
            let (taken, most) = (self.disk.stored_bytes(), BUDGET + BEYOND_THE_BUDGET + sum(true).sum::<u64>());
            assert!(taken <= most, "StoreIsBounded: it takes {taken} bytes");
            self.tally.count(Law::StoreIsBounded);
        }
    }

    /// Returns the debts that are on offer.
    pub fn nothing_is_lost(&self, product: &Product, history: &History) -> Vec<(String, Content, Plan)> {
        let mut offered = Vec::new();
        for path in BTreeSet::from_iter(self.model.debts.iter().map(|debt| &debt.path)) {
            let offers = product.offers(history, path);
            offers.iter().for_each(|(content, _)| self.is_of_one_commit(content));
            let debts = Vec::from_iter(self.model.debts.iter().filter(|debt| debt.path == *path));
            for debt in &debts {
                let is_offered = |offers: &[(Content, Plan)]| offers.iter().any(|(it, _)| *it == debt.content);
                // What has been moved is not lost while its new path has it, or has it on offer.
                let is_elsewhere = || {
                    let has_it = |file: &File| file.content == debt.content;
                    let mut arrivals = self.model.deeds.iter().filter(|it| it.after.as_ref().is_some_and(has_it));
                    self.model.tree.values().any(has_it)
                        || (matches!(debt.content, Content::Large(_))
                            && arrivals.any(|it| is_offered(&product.offers(history, &it.path))))
                };
                let is_given_up = || {
                    let had_it = |deed: &&Deed| deed.after.as_ref().is_some_and(|it| it.content == debt.content);
                    let mut notices = history.notices.iter().filter(|notice| notice.text.contains("undo.budget"));
                    notices.any(|it| self.model.deeds.iter().filter(had_it).any(|deed| names(&it.text, &deed.path)))
                };
                if is_offered(&offers) {
                    self.tally.count(match debt.content {
                        Content::Large(_) => Law::LostLargeFileIsOnOffer,
                        Content::Rows(_) => Law::LostDatabaseIsOnOffer,
                        Content::Lines(_) | Content::Link(_) => Law::LostTextIsOnOffer,
                    });
                } else if is_elsewhere() || (self.is_tight && self.model.is_between_edits(debt)) {
                    // When the store is full, the versions between an agent's own edits go first, and unannounced.
                } else {
                    assert!(self.is_tight && is_given_up(), "NothingIsLost: {path} had {:?}", debt.content);
                    self.tally.count(Law::OnlyCopyGoesWithNotice);
                }
            }
            let owed = offers.into_iter().filter(|(content, _)| debts.iter().any(|debt| debt.content == *content));
            offered.extend(owed.map(|(content, plan)| (path.clone(), content, plan)));
        }
        offered
    }

    pub fn is_fetched(&self, path: &str, content: &Content, after: &Tree, report: &Report) {
        if !self.is_excused(path, None, after, report) {
            self.same(Law::OfferComesBack, path, after.get(path).map(|file| &file.content), Some(content));
        }
    }

    /// A restore may leave a path if it says so, and one of these is the reason.
    fn is_excused(&self, path: &str, wanted: Option<&File>, after: &Tree, report: &Report) -> bool {
        let says = |reason: &str| report.complaints.iter().any(|complaint| complaint.contains(reason));
        let is_in_the_way = after.keys().any(|other| is_below(other, path) || is_below(path, other))
            || (self.disk.project.join(path).is_dir() && says("is a folder now"));
        let is_large = wanted.into_iter().chain(after.get(path)).any(File::is_large);
        let has_no_room = self.is_tight && (is_large || says("no longer kept"));
        let is_in_use = path == DATABASE && wanted.is_none() && says("in use");
        // It has what a file had that is left as well.
        let is_left_with_it = |deed: &Deed| {
            let had_it = deed.before.as_ref().zip(after.get(path)).is_some_and(|(old, now)| old.content == now.content);
            had_it && deed.path != path && report.names(&deed.path)
        };
        let is_backup = wanted.is_none() && says("is the backup") && self.model.deeds.iter().any(is_left_with_it);
        let is_excused = report.names(path) && (is_in_the_way || has_no_room || is_in_use || is_backup);
        if is_excused {
            self.tally.count(Law::WhatIsLeftIsNamed);
        }
        is_excused
    }

    #[track_caller]
    fn is_back(&self, law: Law, path: &str, wanted: Option<&File>, after: &Tree, report: &Report) {
        if after.get(path) == wanted || !self.is_excused(path, wanted, after, report) {
            self.same(law, path, after.get(path), wanted);
        }
    }

    pub fn only_the_plan_is_done(&self, before: &Tree, after: &Tree, report: &Report) {
        for path in paths_of(before, after).into_iter().filter(|path| before.get(*path) != after.get(*path)) {
            assert!(report.planned.contains(path), "OnlyThePlanIsDone: {path} has changed");
            self.tally.count(Law::OnlyThePlanIsDone);
        }
    }

    /// Only what `undo` brings back from nothing, and what is merely moved back, may have its old time.
    pub fn builds_notice(&self, before: &Tree, after: &Tree, began: Time, is_rewind: bool) {
        for (path, file) in after.iter().filter(|(_, file)| lines(Some(file)).is_some()) {
            if before.get(path).map_or(is_rewind, |earlier| earlier.content != file.content) {
                let found = self.disk.project.join(path).metadata().unwrap();
                let time = (found.mtime(), found.mtime_nsec() as u32);
                assert!((began..=crate::host::Stamp::now()).contains(&time), "BuildsNotice: {path} has another time");
                self.tally.count(Law::BuildsNotice);
            }
        }
    }

    /// Its integrity has been checked when it was read.
    fn is_of_one_commit(&self, content: &Content) {
        if let Content::Rows(rows) = content {
            assert!(self.disk.commits.borrow().contains(rows), "DatabaseIsOfOneCommit: it has {rows:?}");
            self.tally.count(Law::DatabaseIsOfOneCommit);
        }
    }

    pub fn databases_are_whole(&self, before: &Tree, after: &Tree) {
        let now = after.get(DATABASE).map(|file| &file.content);
        if before.get(DATABASE) != after.get(DATABASE) {
            now.iter().for_each(|content| self.is_of_one_commit(content));
            if let Some(rows) = self.disk.served_rows() {
                self.same(Law::ServerSeesTheRestore, DATABASE, Some(&Content::Rows(rows)), now);
            }
        }
    }

    /// What the user has written while a restore ran is on the disk.
    pub fn late_write_stays(&self, path: &str, after: &Tree) {
        let number = self.disk.serial.get();
        let has_it = |file: &File| match &file.content {
            Content::Lines(lines) => lines.contains(&disk::line(number)),
            Content::Large(bytes) => bytes.ends_with(disk::line(number).as_bytes()),
            Content::Rows(rows) => rows.contains(&number),
            Content::Link(_) => false,
        };
        assert!(after.values().any(has_it), "LateWriteStays: {path} has {:?}", after.get(path));
        self.tally.count(Law::LateWriteStays);
    }

    /// A restore that has been run again is judged like any other.
    pub fn count_finished(&self, before: &Tree, after: &Tree) {
        if before != after {
            self.tally.count(Law::CutRestoreIsFinished);
        }
    }

    /// An `undo` removes nothing that another `undo` has brought back.
    pub fn is_taken_back(&self, what: Restore, before: &Tree, report: &Report, was_cut: bool) {
        let law = if was_cut { Law::CutRestoreIsTakenBack } else { Law::RestoreIsUndone };
        let after = &self.model.tree;
        for path in paths_of(before, after) {
            let may_stay = matches!(what, Restore::Undo(_)) && !before.contains_key(path);
            if !may_stay && (before.get(path) != after.get(path) || report.planned.contains(path)) {
                self.is_back(law, path, before.get(path), after, report);
            }
        }
    }

    /// `first` is the first call that drystone has on record of those that are taken back.
    pub fn takes_back(&self, what: Restore, first: Option<usize>, after: &Tree, report: &Report) {
        let model = self.model;
        for path in BTreeSet::from_iter(model.deeds.iter().map(|deed| &deed.path)) {
            let deeds = Vec::from_iter(model.deeds_at(path));
            match what {
                Restore::Undo(number) => {
                    let last = deeds[deeds.len() - 1];
                    let is_its =
                        last.call == Some(number) && model.whose(last, model.calls[number].session) == Whose::Its;
                    // Of two calls of a session that ran at once, nobody can say which made a change.
                    let is_alone = || model.is_alone(number);
                    // If git has gone on to another commit, what the old one has comes back only when it is named.
                    let has_committed = model.commits.iter().any(|commit| model.calls[number].spans(*commit));
                    let is_stripped = |line: &String| path.ends_with(".nb") && line.ends_with(['0', '5']);
                    let git_lacks_it = lines(last.before.as_ref()).is_some_and(|lines| lines.iter().any(is_stripped));
                    if is_its && last.before.is_some() && is_alone() && (!has_committed || git_lacks_it) {
                        self.is_back(Law::UndoGivesBack, path, last.before.as_ref(), after, report);
                    }
                }
                Restore::Rewind(session) => self.rewinds(session, path, &deeds, after, report),
                Restore::RewindAll(_) => {
                    let Some(call) = first.map(|number| &model.calls[number]) else { continue };
                    // A commit during the first hook may count as before the call or as after.
                    let is_unsure = |deed: &Deed| deed.at == call.began + 1 && deed.call.is_none() && path == DATABASE;
                    if let Some(deed) = deeds.iter().find(|deed| deed.at > call.began).filter(|it| !is_unsure(it)) {
                        self.is_back(Law::RewindOfAllTakesBack, path, deed.before.as_ref(), after, report);
                    }
                }
            }
        }
    }

    fn rewinds(&self, session: &str, path: &str, deeds: &[&Deed], after: &Tree, report: &Report) {
        let whose = |deed: &Deed| self.model.whose(deed, session);
        let Some(first) = deeds.iter().position(|deed| whose(deed) != Whose::Anothers) else { return };
        if self.model.has_inherited(path, session, self.model.now + 1) && deeds.iter().any(|it| whose(it) != Whose::Its)
        {
            return;
        }
        let deeds = &deeds[first..];
        let is_edit = |deed: &&Deed| lines(deed.before.as_ref()).is_some() && lines(deed.after.as_ref()).is_some();
        if self.model.is_edited_elsewhere(path, session) {
            // It comes back with those edits, which `keeps_others_work` sees to.
        } else if deeds.iter().all(|deed| whose(deed) == Whose::Its) {
            self.is_back(Law::RewindTakesBack, path, deeds[0].before.as_ref(), after, report);
            if self.model.setbacks.iter().any(|setback| *setback > deeds[0].at) {
                self.tally.count(Law::OrderOutlivesASetback);
            }
        } else if deeds.iter().all(|deed| whose(deed) != Whose::Unclear && is_edit(deed))
            && !self.model.is_displaced(path, session)
        {
            let set = |file: Option<&File>| BTreeSet::from_iter(lines(file).unwrap_or_default().iter().cloned());
            let mut expected = set(self.model.tree.get(path));
            for run in
                deeds.chunk_by(|one, next| whose(one) == whose(next)).rev().filter(|it| whose(it[0]) == Whose::Its)
            {
                let (earlier, later) = (set(run[0].before.as_ref()), set(run[run.len() - 1].after.as_ref()));
                expected = &(&expected - &(&later - &earlier)) | &(&earlier - &later);
            }
            // Edits of the same lines cannot be merged.
            if report.names(path) && after.get(path) == self.model.tree.get(path) {
                self.tally.count(Law::WhatIsLeftIsNamed);
            } else {
                let mut found = lines(after.get(path)).unwrap_or_default().to_vec();
                found.sort();
                self.same(Law::RewindMerges, path, found, Vec::from_iter(expected));
            }
        }
    }

    pub fn keeps_others_work(&self, what: Restore, after: &Tree) {
        let (model, before) = (self.model, &self.model.tree);
        let session = match what {
            Restore::Undo(number) => model.calls[number].session,
            Restore::Rewind(session) => session,
            Restore::RewindAll(_) => return,
        };
        let is_anothers = |deed: &Deed| model.whose(deed, session) == Whose::Anothers;
        for path in paths_of(before, after) {
            let now = before.get(path);
            if model.has_inherited(path, session, model.now + 1) {
                // A restore follows the move, and takes out the session's lines. The move itself may count as its own.
                if model.deeds_at(path).any(|deed| model.whose(deed, session) == Whose::Unclear) {
                    continue;
                }
                let is_theirs =
                    |line: &&String| model.deeds.iter().filter(|deed| deed.has_added(line)).all(is_anothers);
                let theirs = Vec::from_iter(lines(now).unwrap_or_default().iter().filter(is_theirs));
                self.same(Law::OthersLinesStay, path, &lines_kept(&theirs, path, before, after), &theirs);
            } else if model.deeds_at(path).all(is_anothers) {
                // An undo gives back a file that its call may have deleted unseen, which takes nothing from anybody.
                if now.is_some() || !matches!(what, Restore::Undo(_)) {
                    self.same(Law::OthersFilesStay, path, after.get(path), now);
                }
            } else if let Some(present) = lines(now) {
                // A line of the session's stays its own when somebody else brings it back.
                let is_theirs = |line: &&String| {
                    let mut adders = model.deeds_at(path).filter(|deed| deed.has_added(line));
                    adders.next().is_some_and(is_anothers) && adders.next_back().is_none_or(is_anothers)
                };
                let theirs = Vec::from_iter(present.iter().filter(is_theirs));
                if !theirs.is_empty() && after.get(path) != now {
                    self.same(Law::OthersLinesStay, path, &lines_kept(&theirs, path, before, after), &theirs);
                }
            } else if now.is_some() && model.deeds_at(path).rfind(|it| it.has_new_content()).is_some_and(is_anothers) {
                let content = |file: Option<&File>| file.map(|file| file.content.clone());
                self.same(Law::OthersFilesStay, path, content(after.get(path)), content(now));
            }
        }
    }
}

/// Those of a file's `wanted` lines that it still has, or all, if it has gone back to an earlier name with them.
fn lines_kept<'l>(wanted: &[&'l String], path: &str, before: &Tree, after: &'l Tree) -> Vec<&'l String> {
    let kept_at =
        |path: &str| Vec::from_iter(lines(after.get(path)).unwrap_or_default().iter().filter(|it| wanted.contains(it)));
    let mut restored =
        after.iter().filter(|(other, file)| before.get(*other) != Some(file)).map(|(other, _)| kept_at(other));
    restored.find(|kept| kept == wanted).unwrap_or_else(|| kept_at(path))
}
