//! Turning the old stores' entries into events and records.

use std::collections::HashMap;

use anyhow::Result;

use super::Marks;
use super::checkpoints::{self as old, Checkpoints, OpenCall};
use super::contents::{Source, Wanted};
use super::find::Found;
use super::since;
use super::snapshots::Snapshot;
use crate::host::Stamp;
use crate::model::path::{Kind, RealPath};
use crate::state::history::blame::{Evidence, LONGEST_CALL_MILLISECONDS, Suspect};
use crate::state::history::checkpointer::Checkpointer;
use crate::state::history::git::{self, GitChange, GitState, Staged, Stash};
use crate::state::history::git_loss::GitLoss;
use crate::state::history::journal::{Cause, End, Event, Record, What, milliseconds};
use crate::state::history::place::Key;
use crate::state::history::store::Store;
use crate::state::history::version::{Author, Content, Omission, Version};
use crate::state::log;

const BETWEEN_CALLS: &str = "(between calls)";

/// What one checkpoint has put down to one event.
pub struct Deed {
    mark: String,
    /// Its place among the deeds of other stores. Within one store it never falls, whatever the clock did.
    order: u64,
    event: Event,
    home: RealPath,
    changes: Vec<(RealPath, What, Evidence)>,
}

/// Spells what one old store has as the new one does.
struct Translator<'a> {
    found: &'a Found,
    wanted: &'a mut Wanted,
}

impl Deed {
    fn new(mark: String, id: &str, cause: Cause, command: &str, time: u64, home: &RealPath) -> Deed {
        let end = End { time: ((time / 1000) as i64, (time % 1000) as u32 * 1_000_000), ..End::now() };
        let event = Event::new(cause, "", command, Key(String::new()));
        let event = Event { id: id.to_owned(), time, end: (cause != Cause::BetweenCalls).then_some(end), ..event };
        Deed { mark, order: time, event, home: home.clone(), changes: Vec::new() }
    }

    /// With no changes yet.
    fn of_entry(mark: String, entry: &old::Entry, home: &RealPath) -> Deed {
        let (cause, session) = match entry.cause {
            // A session is rewound to its first call, and that may have changed nothing.
            old::Cause::SessionStart | old::Cause::Call => (Cause::Call, entry.session.as_str()),
            old::Cause::Undo => (Cause::Undo, ""),
            old::Cause::Rewind => (Cause::Rewind, ""),
            old::Cause::BetweenCalls | old::Cause::Damage => (Cause::BetweenCalls, ""),
        };
        let mut deed = Deed::new(mark, &entry.id, cause, &entry.command, entry.time, home);
        (deed.event.session, deed.event.is_before_gap) = (session.to_owned(), entry.is_thinned);
        deed
    }
}

/// Adds the deeds that are not among `marks` yet. It does not commit.
pub fn add(store: &Store, mut deeds: Vec<Deed>, marks: &mut Marks) -> Result<()> {
    deeds.sort_by_key(|deed| deed.order);
    let mut numbers: HashMap<String, _> = store.events()?.into_iter().map(|(number, it)| (it.id, number)).collect();
    for Deed { event, home, changes, .. } in deeds.into_iter().filter(|deed| marks.insert(deed.mark.clone())) {
        let event = Event { home: store.place.key(&home), ..event };
        let (time, is_nobodys) = (event.time, event.cause == Cause::BetweenCalls);
        let (number, look) = match numbers.get(&event.id) {
            Some(_) if changes.is_empty() => continue,
            // Each later version of a file that one call has replaced is known by a look of its own.
            Some(number) => {
                let look = Event::new(Cause::BetweenCalls, "", BETWEEN_CALLS, event.home);
                (*number, store.add_event(Event { time, is_before_gap: true, ..look })?)
            }
            None => {
                let number = store.add_event(event.clone())?;
                numbers.insert(event.id, number);
                (number, number)
            }
        };
        for (path, what, evidence) in changes {
            let suspects = Vec::from_iter((!is_nobodys).then_some(Suspect { event: number, evidence }));
            store.add_record(&store.place.key(&path), &Record { what, time, look, suspects })?;
        }
    }
    Ok(())
}

pub fn of_snapshot(snapshot: &Snapshot, found: &Found, wanted: &mut Wanted) -> Deed {
    let mark = found.store.path.name().to_owned();
    let mut deed = Deed::new(mark, &snapshot.id, Cause::Call, &snapshot.command, snapshot.time, &found.root);
    deed.event.is_before_gap = true;
    // Release 0.1.0 did not look at what came of a call.
    let unknown =
        Version { content: Content::Unsaved(Omission::Unwatched), stamp: Stamp::default(), author: Author::User };
    for item in &snapshot.items {
        let source = Source::Snapshot { offset: item.offset, size: item.stamp.size };
        let content = match &item.link {
            Some(target) => Content::Link(target.clone()),
            None if item.stamp.kind() == Kind::Folder => Content::Folder(None),
            None => Content::File(wanted.stand_in(found, source)),
        };
        let before = Version { content, stamp: item.stamp, author: Author::User };
        let after = (!before.is_folder()).then(|| unknown.clone());
        let what = What::Path { before: Some(before), after, is_switch: false };
        deed.changes.push((item.path.clone(), what, Evidence::NamesExactly));
    }
    deed
}

/// `mark` stands for the store as it is now.
pub fn of_checkpoints(
    checkpointer: &Checkpointer<'_>,
    old: &Checkpoints,
    found: &Found,
    mark: &str,
    wanted: &mut Wanted,
) -> Result<Vec<Deed>> {
    let mut translator = Translator { found, wanted };
    let mut deeds: Vec<Deed> = Vec::new();
    let mut counts: HashMap<&str, usize> = HashMap::new();
    let mut before_damage = 0;
    for entry in &old.entries {
        if entry.cause == old::Cause::Damage {
            before_damage = deeds.len();
            continue;
        }
        let count = counts.entry(&entry.id).and_modify(|count| *count += 1).or_default();
        deeds.push(translator.entry(format!("{} {count}", entry.id), entry));
    }
    deeds[..before_damage].iter_mut().for_each(|deed| deed.event.is_before_gap = true);
    deeds.extend(translator.since(checkpointer, old, mark)?);
    let mut latest = 0;
    for deed in &mut deeds {
        latest = deed.order.max(latest);
        deed.order = latest;
    }
    Ok(deeds)
}

impl Translator<'_> {
    fn entry(&mut self, mark: String, entry: &old::Entry) -> Deed {
        let mut deed = Deed::of_entry(mark, entry, &self.found.root);
        for change in &entry.changes {
            let path = self.found.now(&change.path);
            let [before, after] = [&change.before, &change.after].map(|it| Some(self.version(&path, it.as_ref()?)));
            deed.changes.push((path, What::Path { before, after, is_switch: entry.is_switch }, Evidence::WorksHere));
        }
        for old::GitLoss { root, held, pack } in &entry.losses {
            let pack = pack.map(|id| self.wanted.stand_in(self.found, Source::Saved(id)));
            let loss = GitLoss { pack, ..self.held(root, held) };
            deed.changes.push((self.found.now(root), self.lost(loss), Evidence::WorksHere));
        }
        deed
    }

    /// The calls that are still open, and all that has changed since the last checkpoint.
    fn since(&mut self, checkpointer: &Checkpointer<'_>, old: &Checkpoints, mark: &str) -> Result<Vec<Deed>> {
        let (Checkpointer { host, store, .. }, found) = (checkpointer, self.found);
        let of_call = |call: &OpenCall| Deed::of_entry(format!("{mark} {}", call.entry.id), &call.entry, &found.root);
        let mut deeds = Vec::from_iter(old.open.iter().map(of_call));
        let id = Event::new(Cause::BetweenCalls, "", mark, Key(String::new())).id;
        deeds.push(Deed::new(
            format!("{mark} since"),
            &id,
            Cause::BetweenCalls,
            BETWEEN_CALLS,
            log::now(),
            &found.root,
        ));
        let nobody = old.open.len();
        let open_ended = old.open.iter().rposition(|call| call.is_open_ended && !call.is_doubtful);

        for (path, since::Difference { before, now }) in since::differences(host, old, found) {
            let names = |call: &OpenCall| {
                let mut named = call.paths.iter().chain(call.seen.iter().map(|(seen, _)| seen));
                named.any(|named| path.is_within(&found.now(named)))
            };
            // Nothing says when a file was deleted.
            let is_in_time = |call: &usize| {
                now.is_none_or(|now| milliseconds(now.changed) < old.open[*call].entry.time + LONGEST_CALL_MILLISECONDS)
            };
            let (maker, evidence) = match old.open.iter().rposition(names) {
                Some(call) if is_in_time(&call) && !old.open[call].is_doubtful => (call, Evidence::Names),
                named => (named.or(open_ended.filter(is_in_time)).unwrap_or(nobody), Evidence::Lingers),
            };
            let before = before.map(|before| self.version(&path, &before));
            let after = now.map(|stamp| Version::unread(&path, stamp));
            deeds[maker].changes.push((path, What::Path { before, after, is_switch: false }, evidence));
        }

        let maker = old.open.iter().rposition(|call| call.runs_git).or(open_ended).unwrap_or(nobody);
        for state in old.listing.iter().flat_map(|listing| &listing.repositories) {
            let root = found.now(&state.root);
            let now = GitState::default().read_again(host, &store.place, &root).filter(|now| now.is_known);
            let (Some(now), Some(repository)) = (now, git::repository_at(host, &root)) else { continue };
            let (held, mut then) = (self.held(&state.root, &state.held), GitState::default());
            (then.branches, then.stashes, then.staged) = (held.refs, held.stashes, held.staged);
            let loss = GitLoss::between(&then, &now, &repository, store)?;
            if !loss.is_empty() {
                deeds[maker].changes.push((root, self.lost(loss), Evidence::Lingers));
            }
        }

        // An earlier reading may have found other differences, and left their content for later.
        let mut nodes = Vec::from_iter(old.listing.iter().map(|listing| (found.root.clone(), &listing.top)));
        while let Some((path, node)) = nodes.pop() {
            self.version(&path, &node.version);
            nodes.extend(node.children.iter().map(|child| (path.child(&child.name), child)));
        }
        for (path, version) in old.open.iter().flat_map(|call| &call.seen) {
            self.version(&found.now(path), version);
        }
        for (_, id) in old.listing.iter().flat_map(|it| &it.repositories).flat_map(|git| git.held.staged.values()) {
            self.wanted.stand_in(found, Source::Saved(*id));
        }
        deeds.pop_if(|nobodys| nobodys.changes.is_empty());
        Ok(deeds)
    }

    fn version(&mut self, path: &RealPath, old::Version { content, stamp }: &old::Version) -> Version {
        let (stamp, mut author) = (*stamp, Author::User);
        let content = match content {
            old::Content::Folder => Content::Folder(None),
            old::Content::Link(target) => Content::Link(target.clone()),
            old::Content::Saved(id) => Content::File(self.wanted.stand_in(self.found, Source::Saved(*id))),
            old::Content::Committed(id) => {
                author = Author::Commit;
                Content::File(
                    self.wanted.stand_in(self.found, Source::Committed { id: *id, path: path.clone(), stamp }),
                )
            }
            old::Content::Unsaved if stamp.kind() == Kind::Folder => Content::Folder(Some(Omission::TooLarge)),
            old::Content::Unsaved => Content::Unsaved(Omission::TooLarge),
        };
        Version { content, stamp, author }
    }

    fn held(&self, root: &RealPath, held: &old::Held) -> GitLoss {
        let author = Author::User;
        let stashes = held.stashes.iter().cloned().map(|(commit, message)| Stash { commit, message, author });
        let staged = held.staged.iter().filter_map(|(file, (mode, id))| {
            Some((file.within(root)?.to_owned(), Staged { mode: mode.clone(), id: *id, author }))
        });
        let refs = held.branches.clone();
        GitLoss { refs, stashes: stashes.collect(), staged: staged.collect(), ..GitLoss::default() }
    }

    /// Release 0.2.0 kept staged content as far as it had room.
    fn lost(&mut self, loss: GitLoss) -> What {
        let ids = loss.staged.values().map(|staged| staged.id);
        let kept = ids.filter(|id| old::object_file(&self.found.store.path, *id).exists());
        let loose = kept.map(|id| self.wanted.stand_in(self.found, Source::Saved(id))).collect();
        What::Git(GitChange { loss: GitLoss { loose, ..loss }, ..GitChange::default() })
    }
}
