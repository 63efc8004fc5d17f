//! Turning what a look has found, or what the inbox says, into records with their suspects.

use std::collections::BTreeSet;

use anyhow::Result;

use super::blame::{Evidence, Suspect};
use super::blobs::BlobId;
use super::calls::{Noticed, OpenCall, Stage};
use super::checkpointer::Checkpointer;
use super::git_folder::GitFolders;
use super::inbox::{Note, Sighting};
use super::index::{Class, Entry};
use super::journal::{Cause, End, Event, EventNumber, Record, What, milliseconds};
use super::repositories::News;
use super::underway::Underway;
use super::version::{Author, Content, SessionTag, Version, are_alike};
use super::walk::{Findings, Touch};
use super::{database, git};
use crate::host::Stamp;
use crate::host::platform::Time;
use crate::model::path::RealPath;

/// A path that has changed, with what it held.
pub struct Changed {
    pub path: RealPath,
    pub before: Option<Version>,
}

struct Difference {
    path: RealPath,
    before: Option<Entry>,
    after: Option<Entry>,
    at: Time,
    suspects: Vec<Suspect>,
}

fn is_committed_file(version: &Version) -> bool {
    version.author == Author::Commit && version.blob().is_some()
}

/// When a database's journal was last written, or was removed with the rows in it. Neither need touch the database.
fn change_of_journal(path: &RealPath, before: Option<&Entry>, after: Option<&Entry>) -> Option<Time> {
    let after = after?;
    if after.journal.is_some() {
        return database::last_change_of_journal(path);
    }
    before.filter(|before| before.journal.is_some() && before.version.stamp == after.version.stamp)?;
    Some(Stamp::of(&path.parent()).ok()??.changed)
}

impl Checkpointer<'_> {
    pub(super) fn read_inbox(&mut self) -> Result<()> {
        for note in self.lock.take_notes(&self.store)? {
            match note {
                Note::Begin { key, event, reach, sightings } => {
                    self.take_in(sightings, None)?;
                    let (session, began) = (event.session.clone(), event.time);
                    let event = self.store.add_event(*event)?;
                    self.calls.begin(OpenCall {
                        event,
                        key,
                        session,
                        began,
                        reach,
                        stage: Stage::Running,
                        goes_on: false,
                        is_about_to_start: false,
                    });
                }
                Note::Cancel { key } => {
                    if let Some(call) = self.calls.with_key(&key) {
                        self.store.remove_event(call.event)?;
                    }
                    self.calls.settle(&key, |_| false);
                }
                Note::End { key, end } => {
                    if let Some(call) = self.calls.with_key(&key).filter(|call| call.stage == Stage::Running) {
                        (call.stage, call.goes_on) = (Stage::Ended(end.time), end.goes_on);
                        self.store.end_event(call.event, end)?;
                    }
                }
                Note::Settle { key, sightings } => {
                    let there =
                        Vec::from_iter(sightings.iter().filter(|it| it.file.is_some()).map(|it| it.path.clone()));
                    if self.calls.with_key(&key).is_some_and(|call| call.stage != Stage::Settled) {
                        self.take_in(sightings, Some(&key))?;
                        self.calls.settle(&key, |path| there.contains(path));
                    }
                }
            }
        }
        self.has_read_inbox = true;
        self.flush()
    }

    /// `ending` is the key of the call after which the sightings were made. Without it, they were made before one.
    fn take_in(&mut self, sightings: Vec<Sighting>, ending: Option<&String>) -> Result<()> {
        let mut findings = Findings::default();
        for Sighting { path, file, time } in sightings {
            let real = self.store.place.real(&path);
            let before = self.index.entry(&real)?;
            let watching = self.index.nearest_above(&real)?.filter(|(_, listing)| listing.rest.is_none());
            let class = match (&before, &watching) {
                (Some(entry), _) => entry.class,
                (None, Some((_, listing))) => super::admit::class(self.host, &real, listing.class),
                (None, None) => Class::Ignored,
            };
            let at = file.as_ref().map_or(time, |(stamp, _)| stamp.changed);
            let mut entry = None;
            if let Some((stamp, bytes)) = file {
                let version =
                    Version { content: Content::File(self.store.put_bytes(&bytes)?), stamp, author: Author::User };
                let is_fresh = stamp.was_fresh_at(time);
                entry = Some(Entry { name: real.name().to_owned(), version, class, is_fresh, journal: None });
            }
            if before.as_ref().is_some_and(|entry| entry.version.is_folder()) {
                self.index.remove_below(&real, |path, entry| findings.touch(&path, Some(entry), at))?;
            }
            self.index.set_entry(&real, entry)?;
            if before.is_some() || watching.is_some() || ending.is_some() {
                findings.touch(&real, before.as_ref(), at);
            }
        }
        // A sighting is never of a folder, so a `.git` is touched only by going with the folder above it.
        let lost = findings.touched.keys().filter(|path| path.name() == ".git").cloned().collect();
        self.record(findings, News { lost, ..News::default() }, &Vec::from_iter(ending.cloned())).map(drop)
    }

    /// The index is up to date, and `findings` has what it held.
    pub(super) fn record(&mut self, findings: Findings, news: News, ending: &[String]) -> Result<Vec<Changed>> {
        let differences = self.differences(findings, &news, ending)?;
        let mut takes_users_work = false;
        for Difference { before, .. } in differences.iter().filter(|it| !it.suspects.is_empty()) {
            let users = before.as_ref().filter(|it| it.version.author == Author::User && it.version.stamp.size > 0);
            if let Some((id, class)) = users.and_then(|entry| Some((entry.version.blob()?, entry.class))) {
                self.store.run("INSERT OR IGNORE INTO users_blobs VALUES (?)", [id.0])?;
                takes_users_work |= class != Class::Ignored;
            }
        }
        let in_old_commits = self.in_old_commits(&differences, &news);
        let mut look = None;
        let mut changed = Vec::new();
        for Difference { path, before, after, at, suspects } in differences {
            let before = before.map(|entry| entry.version);
            let mut after = after.map(|entry| entry.version);
            if let Some(version) = after.as_mut().filter(|version| version.author != Author::Commit) {
                version.author = self.author(before.as_ref(), version, self.calls.maker(&suspects, at))?;
                self.index.update_entry(&path, |entry| entry.version.author = version.author)?;
            }
            // A clone takes room once its original has changed.
            if let Some(version) = before.as_ref().filter(|it| it.blob().is_some_and(BlobId::is_of_whole_file)) {
                self.untidy_bytes += version.stamp.size;
            }
            let is_switch = news.switched.keys().any(|root| path.is_within(root))
                && (!before.as_ref().is_some_and(is_committed_file) || in_old_commits.contains(&path));
            let what = What::Path { before: before.clone(), after, is_switch };
            let record = Record { what, time: milliseconds(at), look: self.look_event(&mut look)?, suspects };
            self.store.add_record(&self.store.place.key(&path), &record)?;
            changed.push(Changed { path, before });
        }
        self.record_git(news, ending, takes_users_work, &mut look)?;
        Ok(changed)
    }

    /// The changed files that a commit which git has just left holds as they were.
    fn in_old_commits(&self, differences: &[Difference], news: &News) -> BTreeSet<RealPath> {
        let mut found = BTreeSet::new();
        for (root, commit) in &news.switched {
            let earlier = differences.iter().filter_map(|it| Some((&it.path, &it.before.as_ref()?.version)));
            let files = Vec::from_iter(earlier.filter(|(path, it)| path.is_within(root) && is_committed_file(it)));
            if let Some(repository) = git::repository_at(self.host, root).filter(|_| !files.is_empty()) {
                found.extend(git::copied_in(*commit, &repository, &self.store, &files));
            }
        }
        found
    }

    /// The touches that are real changes. The others keep their author.
    fn differences(&mut self, mut findings: Findings, news: &News, ending: &[String]) -> Result<Vec<Difference>> {
        let git_folders = GitFolders::after(&findings, &self.index, &news.lost)?;
        // The folder of a repository that has been replaced looks as it did, and is another all the same.
        for folder in &news.replaced {
            if let Some(entry) = self.index.entry(folder)? {
                findings.touch(folder, Some(&entry), entry.version.stamp.changed);
            }
        }
        let mut differences = Vec::new();
        for (path, Touch { before, at }) in findings.touched {
            let after = self.index.entry(&path)?;
            let (old, new) = (before.as_ref().map(|it| &it.version), after.as_ref().map(|it| &it.version));
            if are_alike(old, new) && !news.replaced.contains(&path) {
                if let Some(old) = old.filter(|_| new.is_some_and(|new| new.author != Author::Commit)) {
                    self.index.update_entry(&path, |entry| entry.version.author = old.author)?;
                }
                continue;
            }
            let above = path.ancestors().filter(|_| !findings.swapped.is_empty());
            let swaps = above.filter_map(|folder| findings.swapped.get(&folder).copied());
            let at = swaps.chain(change_of_journal(&path, before.as_ref(), after.as_ref())).fold(at, Time::max);
            let suspects = self.suspects(&path, new, at, ending);
            let is_in_git = before.iter().chain(&after).any(|entry| entry.class == Class::InGit);
            let difference = Difference { path, before, after, at, suspects };
            if !is_in_git || self.counts_in_git(&difference, &git_folders) {
                differences.push(difference);
            }
        }
        Ok(differences)
    }

    fn counts_in_git(&self, Difference { path, before, suspects, .. }: &Difference, folders: &GitFolders) -> bool {
        let is_new_inner_repository =
            path.name() == ".git" && before.is_none() && !self.trees.has(&self.store.place.key(&path.parent()));
        folders.counts(path, before.is_none())
            || is_new_inner_repository
            || suspects.iter().any(|suspect| suspect.evidence == Evidence::NamesExactly)
    }

    fn suspects(&self, path: &RealPath, now: Option<&Version>, at: Time, ending: &[String]) -> Vec<Suspect> {
        let key = self.store.place.key(path);
        match &self.restore {
            Some(restore) if restore.has_made(&key, now) => {
                vec![Suspect { event: restore.event, evidence: Evidence::NamesExactly }]
            }
            _ => {
                let noticed = Noticed { path: &key, tree: self.trees.holding(&key), at, is_deletion: now.is_none() };
                self.calls.suspects(&noticed, ending)
            }
        }
    }

    /// The user's work stays theirs when a call adds to it, moves it, or brings it back from a stash.
    fn author(&self, before: Option<&Version>, now: &Version, maker: Option<SessionTag>) -> Result<Author> {
        let Some(session) = maker.map(Author::Session) else { return Ok(Author::User) };
        let was_own = before.is_none_or(|it| it.is_folder() || [Author::Commit, session].contains(&it.author));
        let is_users = |id: BlobId| self.store.one("SELECT 1 FROM users_blobs WHERE hash = ?", [id.0], |_| Ok(()));
        Ok(if was_own && now.blob().map(is_users).transpose()?.flatten().is_none() { session } else { Author::User })
    }

    fn record_git(
        &mut self,
        news: News,
        ending: &[String],
        takes_users_work: bool,
        look: &mut Option<EventNumber>,
    ) -> Result<()> {
        let place = self.store.place.clone();
        for (root, name) in news.newly_staged {
            let author = self.index.version(&root.child(&name))?.map(|version| version.author);
            let staged = self.repositories.0.get_mut(&place.key(&root)).and_then(|state| state.staged.get_mut(&name));
            if let (Some(staged), Some(author @ Author::Session(_))) = (staged, author) {
                staged.author = author;
            }
        }
        for (root, change) in news.changes {
            let key = place.key(&root);
            let at = self.repositories.0.get(&key).map_or_else(Stamp::now, |state| state.last_change());
            let noticed = Noticed { path: &key, tree: self.trees.holding(&key), at, is_deletion: false };
            let suspects = match &self.restore {
                Some(restore) if restore.is_finished => {
                    vec![Suspect { event: restore.event, evidence: Evidence::NamesExactly }]
                }
                _ => self.calls.suspects(&noticed, ending),
            };
            if let (Some(maker), Some(state)) = (self.calls.maker(&suspects, at), self.repositories.0.get_mut(&key)) {
                let is_new = |commit| change.new_stashes.iter().any(|stash| stash.commit == commit);
                for stash in state.stashes.iter_mut().filter(|stash| is_new(stash.commit) && !takes_users_work) {
                    stash.author = Author::Session(maker);
                }
            }
            let record =
                Record { what: What::Git(change), time: milliseconds(at), look: self.look_event(look)?, suspects };
            self.store.add_record(&key, &record)?;
        }
        Ok(())
    }

    /// A look gets an event only if it has found something.
    fn look_event(&self, made: &mut Option<EventNumber>) -> Result<EventNumber> {
        if let Some(number) = *made {
            return Ok(number);
        }
        let event = Event::new(Cause::BetweenCalls, "", "(between calls)", self.store.place.key(&self.host.project));
        Ok(*made.insert(self.store.add_event(event)?))
    }

    /// Once what a restore has changed is recorded.
    pub(super) fn end_restore(&mut self) -> Result<()> {
        match self.restore.take() {
            Some(restore) if restore.is_finished => self.store.end_event(restore.event, End::now()),
            Some(Underway { id, command, targets, .. }) => {
                for path in targets.keys() {
                    // At most one is there.
                    let _ = std::fs::remove_file(super::underway::draft_of(&self.store.place.real(path)).to_os());
                }
                self.store.add_notice(&format!(
                    "`{command}` was cut short. To finish it, run that again. To take it back: drystone undo {id}"
                ))
            }
            None => Ok(()),
        }
    }
}
