//! What a session's calls have deleted, reset or overwritten, and no commit has.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::files::is_shown;
use super::summary::{Discard, Moment, Summary, TakenBack, show};
use crate::cli::progress::Progress;
use crate::host::Host;
use crate::host::git::ObjectId;
use crate::model::path::RealPath;
use crate::model::text;
use crate::state::history::{
    Author, Cause, Change, Content, Doings, Event, History, Omission, Overwrite, OverwriteFinder, Past, Position,
    SessionTag, Version,
};

struct Search<'a> {
    host: &'a Host,
    history: &'a History,
    past: &'a Past,
    by_path: BTreeMap<&'a RealPath, Vec<&'a Change>>,
    /// The session's stashes whose files have all come back, so that nothing is lost with them.
    applied: BTreeSet<ObjectId>,
    taken: &'a HashSet<Position>,
    overwrites: OverwriteFinder,
    session: Author,
    /// What the session has put in place of what it overwrote. That is its own, though the label is still the user's.
    replacements: HashMap<RealPath, Content>,
    progress: Progress,
    /// Bytes that the session's calls have replaced, and how many of them have been looked at.
    total: u64,
    done: u64,
}

pub fn add(summary: &mut Summary, host: &Host, history: &History, session: &str, taken: &HashSet<Position>) {
    let Some(store) = history.store.clone() else { return };
    let past = &history.past;
    let mut all = past.by_event();
    all.retain(|number, _| past.events[number].session == session);
    let mut search = Search {
        host,
        history,
        past,
        by_path: past.by_path(),
        applied: BTreeSet::new(),
        taken,
        overwrites: OverwriteFinder::new(store, session),
        session: Author::Session(SessionTag::of(session)),
        replacements: HashMap::new(),
        progress: Progress::new(),
        total: all.values().flat_map(|doings| &doings.changes).map(|change| bytes(change)).sum(),
        done: 0,
    };
    for (number, doings) in &all {
        let event = &past.events[number];
        let changed = doings.changes.iter().filter(|change| is_shown(change));
        let what = text::some_of(BTreeSet::from_iter(changed.map(|change| host.short(&change.path))));
        if !what.is_empty() {
            let outcome = if event.is_restore() { "restored" } else { "changed" };
            let note = format!("{}, by {}", event.id, show(&event.command));
            summary.timeline.push(Moment { time: event.time, outcome, what, note });
        }
        if event.cause == Cause::Call {
            search.add_call(summary, event, doings);
        }
    }
}

fn bytes(change: &Change) -> u64 {
    change.before.as_ref().map_or(0, |version| version.stamp.size)
}

impl Search<'_> {
    fn add_call(&mut self, summary: &mut Summary, call: &Event, doings: &Doings<'_>) {
        let mut discard = Discard {
            id: call.id.clone(),
            command: show(&call.command),
            what: Vec::new(),
            overwritten: BTreeSet::new(),
            emptied: BTreeSet::new(),
            thinned: BTreeSet::new(),
            restore: format!("drystone undo {}", call.id),
            taken_back: None,
            doubtful: false,
            own_work: true,
        };
        // A move keeps the time of the last write. Where the content is not known, it keeps the inode too.
        let mark =
            |version: &Version| (version.blob().ok_or(version.stamp.inode), version.stamp.modified, version.stamp.size);
        let arrived = HashSet::<_>::from_iter(doings.changes.iter().filter_map(|it| it.after.as_ref().map(mark)));
        let (mut are_taken_back, mut unsaved) = (Vec::new(), Vec::new());
        let mut destroyed = doings.destroyed(call.cause);
        // What is in a `.git` folder is not recorded where it arrives.
        let is_moved_history = |it: &&Change| {
            it.path.name() == ".git"
                && it.after.is_none()
                && it.before.as_ref().is_some_and(|it| arrived.contains(&mark(it)))
        };
        let moved = Vec::from_iter(destroyed.iter().filter(is_moved_history).map(|it| it.path.clone()));
        destroyed.retain(|change| !moved.iter().any(|folder| change.path.is_within(folder)));
        let stashes = Vec::from_iter(doings.git.iter().flat_map(|git| &git.change.new_stashes).map(|it| it.commit));
        let mut has_stashed = false;
        for change in destroyed.iter().filter(|change| is_shown(change) && change.path.name() != ".git") {
            self.done += bytes(change);
            self.progress.show("Looking through", self.done.min(self.total), self.total);
            let Some(before) = change.before.as_ref().filter(|before| !arrived.contains(&mark(before))) else {
                continue;
            };
            let is_own = before.author == self.session || self.replacements.get(&change.path) == Some(&before.content);
            let overwrite = self.overwrite(change, is_own);
            if overwrite.is_none() && !change.is_discard() {
                continue;
            }
            if self.has_come_back(change, before) {
                has_stashed = true;
                continue;
            }
            let name = self.host.short(&change.path);
            if before.omission().is_some() {
                unsaved.push(name);
                continue;
            }
            discard.overwritten.extend(overwrite.map(|_| name.clone()));
            discard.emptied.extend((overwrite == Some(Overwrite::Emptied)).then(|| name.clone()));
            discard.thinned.extend((overwrite == Some(Overwrite::Thinned)).then(|| name.clone()));
            discard.what.push(name);
            discard.doubtful |= change.blame.is_doubtful();
            discard.own_work &= is_own;
            are_taken_back.push(self.taken.contains(&change.position));
        }
        if !unsaved.is_empty() {
            summary.warn(&format!("gone, and too large to have been saved: {}", text::some_of(unsaved)));
        }
        let is_a_tools = |it: &&&Change| it.before.as_ref().and_then(Version::omission) == Some(Omission::Regenerable);
        let removed = doings.changes.iter().filter(is_a_tools).filter(|it| self.host.kind(&it.path).is_none());
        let removed = text::some_of(removed.map(|change| self.host.short(&change.path) + "/"));
        if !removed.is_empty() {
            summary.warn(&format!("removed, and not saved, since a tool made it: {removed}"));
        }
        if has_stashed && discard.what.is_empty() {
            self.applied.extend(stashes);
        }
        for (folder, change) in BTreeMap::from_iter(destroyed.iter().filter_map(|it| Some((it.history_lost()?, it)))) {
            discard.what.insert(0, format!("commits in {}", self.host.short(&folder)));
            discard.doubtful |= change.blame.is_doubtful();
            discard.own_work = false;
            are_taken_back.push(self.taken.contains(&change.position));
        }
        for git in &doings.git {
            let mut loss = git.change.loss.clone();
            loss.stashes.retain(|stash| !self.applied.contains(&stash.commit));
            if loss.is_empty() {
                continue;
            }
            discard.what.extend(loss.describe(&git.root, &self.host.project).iter().map(|what| show(what)));
            discard.doubtful |= git.blame.is_doubtful();
            discard.own_work = false;
            are_taken_back.push(self.taken.contains(&git.position));
        }
        if !discard.what.is_empty() {
            summary.discarded.push(Discard { taken_back: TakenBack::of(are_taken_back.into_iter()), ..discard });
        }
    }

    /// Whether something other than a restore has since put back what a change took, as `git stash pop` does.
    fn has_come_back(&self, change: &Change, before: &Version) -> bool {
        let all = self.by_path.get(&change.path).into_iter().flatten();
        let mut later = all.filter(|it| it.position > change.position && !self.past.is_restore(&it.blame));
        let is_at_a_pop =
            |it: &Change| self.past.git.iter().any(|git| git.look == it.look && git.change.may_swap_files());
        later.any(|it| {
            let is_merged_in = |after| is_at_a_pop(it) && self.history.is_undone_in(change, after);
            it.after.as_ref().is_some_and(|after| after.has_content_of(before) || is_merged_in(after))
        })
    }

    fn overwrite(&mut self, change: &Change, is_own: bool) -> Option<Overwrite> {
        let after = change.after.as_ref().filter(|_| !change.is_discard())?;
        let overwrite = self.overwrites.of(change).filter(|how| *how == Overwrite::Emptied || !is_own);
        if overwrite.is_some() || self.replacements.contains_key(&change.path) && is_own {
            self.replacements.insert(change.path.clone(), after.content.clone());
        }
        overwrite
    }
}
