//! Taking a checkpoint: looking at the disk, saving what is new, and recording the difference.

use std::collections::BTreeSet;
use std::rc::Rc;

use anyhow::Result;

use super::admit::Admission;
use super::budget::Budget;
use super::calls::OpenCalls;
use super::index::Index;
use super::place::{Key, Lock};
use super::record::Changed;
use super::repositories::Repositories;
use super::save::{Backlog, Need, Saver};
use super::settings::Settings;
use super::store::{self, Fact, Store};
use super::stranger::Stranger;
use super::survey::Survey;
use super::trees::Trees;
use super::underway::Underway;
use super::walk::{Arrival, Findings, Trust, Walk};
use crate::host::{Host, Stamp};
use crate::model::path::{Kind, RealPath};

/// A project's store, locked and open. After an error it must be dropped, which takes back all that is not committed.
pub struct Checkpointer<'h> {
    pub host: &'h Host,
    pub settings: Settings<'h>,
    pub store: Rc<Store>,
    pub index: Index,
    pub calls: OpenCalls,
    pub trees: Trees,
    pub repositories: Repositories,
    pub restore: Option<Underway>,
    /// Bytes that the store has grown by since it was last tidied, apart from this process's own chunks.
    pub untidy_bytes: u64,
    pub(super) has_read_inbox: bool,
    pub lock: Lock,
}

/// Where to look.
#[derive(Default)]
pub struct Look {
    /// The roots of the work trees that are gone through whole.
    pub trees: Vec<RealPath>,
    /// In those, what was left out gets another chance.
    pub is_thorough: bool,
    /// Each with all that is below it.
    pub paths: Vec<RealPath>,
    /// The same, but they are about to be destroyed, so their times are not trusted.
    pub doomed: Vec<RealPath>,
    /// These alone are read, wherever they are.
    pub entries: Vec<RealPath>,
    pub need: Need,
    /// The inbox is read, and all is committed, even if nothing has changed.
    pub is_forced: bool,
    /// The keys of the calls that have ended this moment.
    pub ending: Vec<String>,
}

#[derive(Default)]
pub struct Outcome {
    pub changed: Vec<Changed>,
    pub backlog: Backlog,
    /// How many entries the trees have.
    pub entries: usize,
}

impl Look {
    fn is_only_of_trees(&self) -> bool {
        !self.is_thorough
            && !self.is_forced
            && self.paths.is_empty()
            && self.doomed.is_empty()
            && self.entries.is_empty()
    }
}

impl<'h> Checkpointer<'h> {
    /// Opens the store, does some work in it, and hands it on.
    ///
    /// A store that turns out to be damaged would stop every later call, so it is set aside and a new one is begun. So
    /// is one of a project that has made way for another.
    pub fn run<T>(
        host: &'h Host,
        lock: Lock,
        settings: Settings<'h>,
        mut work: impl FnMut(&mut Checkpointer<'h>) -> Result<T>,
    ) -> Result<(Checkpointer<'h>, T)> {
        let place = lock.place.clone();
        let mut attempt = |lock: Lock, notice: Option<String>| {
            let mut checkpointer = Checkpointer::open(host, lock, settings)?;
            if let Some(notice) = notice {
                checkpointer.store.add_notice(&notice)?;
                checkpointer.commit()?;
            }
            work(&mut checkpointer).map(|done| (checkpointer, done))
        };
        match attempt(lock, None) {
            Err(cause) if store::is_damage(&cause) || cause.is::<Stranger>() => {
                let aside = place.lock(super::place::LOCK_PATIENCE).and_then(|_held| place.set_aside())?;
                let why = if cause.is::<Stranger>() { "is of another project in this folder" } else { "was damaged" };
                let notice = format!("the earlier history {why}, and has been moved to {}", aside.show());
                attempt(place.lock(super::place::LOCK_PATIENCE)?, Some(notice))
            }
            outcome => outcome,
        }
    }

    fn open(host: &'h Host, lock: Lock, settings: Settings<'h>) -> Result<Checkpointer<'h>> {
        let store = Rc::new(Store::open_to_write(&lock.place)?);
        Ok(Checkpointer {
            host,
            settings,
            index: Index::new(store.clone()),
            calls: store.fact(Fact::Running)?,
            trees: Trees::read(&store)?,
            repositories: Repositories::read(&store)?,
            restore: store.fact(Fact::Restore)?,
            untidy_bytes: store.fact(Fact::Added)?,
            has_read_inbox: false,
            store,
            lock,
        })
    }

    /// Takes a checkpoint, and commits it. If it is only of trees in which nothing has changed, nothing is written.
    ///
    /// Otherwise it also looks wherever the calls that have ended might have changed something, and so settles them.
    pub fn look(&mut self, look: &Look) -> Result<Outcome> {
        self.follow_trees(self.trees.moves(self.host, &self.store))?;
        if (look.is_thorough || look.is_forced) && self.restore.is_none() {
            self.follow_trees(self.trees.replaced(self.host, &self.store)?)?;
        }
        let mut survey = Survey::default();
        let mut trees = Vec::new();
        let mut new_trees = self.survey(&look.trees, &mut trees, &mut survey)?;
        let gone = if look.trees.is_empty() { Vec::new() } else { self.trees.gone(&self.store) };
        self.survey(&gone, &mut trees, &mut survey)?;
        let is_unchanged = || survey.changed.is_empty() && self.repositories.changed(&self.store, &trees).is_empty();
        if look.is_only_of_trees() && new_trees.is_empty() && !self.lock.is_inbox_full() && is_unchanged() {
            return Ok(Outcome { entries: survey.entries, ..Outcome::default() });
        }

        self.read_inbox()?;
        let place = self.store.place.clone();
        // A call that might change anything may have removed a whole work tree, wherever it works.
        for call in self.calls.0.iter_mut().filter(|call| !call.reach.trees.is_empty()) {
            call.reach.trees.extend(gone.iter().map(|root| place.key(root)));
        }
        let ended = Vec::from_iter(self.calls.ended().cloned());
        let their_trees = Vec::from_iter(ended.iter().flat_map(|call| &call.reach.trees).map(|it| place.real(it)));
        new_trees.extend(self.survey(&their_trees, &mut trees, &mut survey)?);
        if !trees.is_empty() {
            self.store.set_fact(Fact::Untracked, &survey.untracked)?;
        }
        let restored = self.restore.iter().flat_map(|restore| restore.targets.keys());
        let made = ended.iter().flat_map(|call| &call.reach.paths).chain(restored).map(|path| place.real(path));

        let mut repositories = self.repositories.changed(&self.store, &trees);
        let findings = self.walk(look, &survey, &new_trees, &Vec::from_iter(made), &repositories)?;
        repositories.extend(
            findings.repositories.iter().filter(|it| !self.repositories.0.contains_key(&place.key(it))).cloned(),
        );
        repositories.extend(findings.touched.keys().filter(|path| path.name() == ".git").map(RealPath::parent));
        if self.restore.is_some() {
            // Files are as committed again, though git's own have not changed.
            repositories.extend(self.repositories.0.keys().map(|root| place.real(root)));
        }
        let earlier = self.repositories.update(self.host, &self.store, &mut self.index, repositories)?;
        let (host, store, settings) = (self.host, &*self.store, &self.settings);
        let (need, restore) = (look.need, self.restore.as_ref());
        let backlog = Saver { host, store, index: &mut self.index, settings, need, restore }.save(&findings)?;
        let news = self.repositories.news_since(host, store, earlier)?;
        if self.has_met_a_stranger(&findings, &news)? {
            return Err(Stranger.into());
        }
        let changed = self.record(findings, news, &look.ending)?;

        self.end_restore()?;
        for call in ended {
            self.calls.settle(&call.key, |path| matches!(Stamp::of(&place.real(path)), Ok(Some(_))));
        }
        for root in trees.iter().filter(|root| matches!(Stamp::of(root), Ok(None))) {
            self.trees.remove(&place.key(root));
        }
        self.note_gaps(if look.is_thorough { &trees } else { &[] })?;
        self.commit()?;
        // Tidying would take the chunks of a file that is half saved, or the versions that a restore is about to use.
        if backlog == Backlog::Nothing && look.need != Need::Displaced {
            // A store that cannot be tidied is only larger than it need be.
            let _ = self.tidy(look.is_thorough);
        }
        Ok(Outcome { changed, backlog, entries: survey.entries })
    }

    /// Adds to `done` those of `roots` that it lacks, and returns those of them that have never been listed.
    fn survey(&mut self, roots: &[RealPath], done: &mut Vec<RealPath>, survey: &mut Survey) -> Result<Vec<RealPath>> {
        let mut new = Vec::new();
        for root in BTreeSet::from_iter(roots) {
            if done.contains(root) {
                continue;
            } else if self.trees.has(&self.store.place.key(root)) {
                // The rows of a tree that lies in another are among that one's.
                if !done.iter().any(|outer| root.is_within(outer) && !new.contains(outer)) {
                    survey.add(&self.store, root)?;
                }
            } else if Stamp::of(root)?.is_some_and(|stamp| stamp.kind() == Kind::Folder) {
                self.trees.add(&self.store, root);
                new.push(root.clone());
            }
            done.push(root.clone());
        }
        Ok(new)
    }

    /// `made` are the paths at which whatever is new has just been made.
    fn walk(
        &mut self,
        look: &Look,
        survey: &Survey,
        new_trees: &[RealPath],
        made: &[RealPath],
        repositories: &BTreeSet<RealPath>,
    ) -> Result<Findings> {
        let roots = [self.host.projects(), self.trees.roots(&self.store)].concat();
        let roots = Vec::from_iter(roots.into_iter().filter(|root| *root != self.host.home));
        let admission = Admission::new(self.host, roots, self.store.fact(Fact::Untracked)?);
        let mut git_folders = BTreeSet::from_iter(repositories.iter().map(|root| root.child(".git")));
        for own in repositories.iter().filter_map(|root| self.repositories.own_folder(&self.store, root)) {
            git_folders.extend(self.index.listing(&own)?.map(|_| own));
        }
        let mut walk = Walk { index: &mut self.index, admission, findings: Findings::default() };
        let trust = if look.is_thorough { Trust::StampsOfSaved } else { Trust::Stamps };
        let with_gaps = if look.is_thorough { &survey.with_gaps[..] } else { &[] };
        BTreeSet::from_iter(survey.changed.iter().chain(with_gaps)).iter().try_for_each(|it| walk.folder(it, trust))?;
        new_trees.iter().try_for_each(|root| walk.new_tree(root))?;
        git_folders.iter().try_for_each(|folder| walk.path(folder, trust, Arrival::Listed))?;
        let named =
            made.iter().map(|path| (path, Arrival::Made)).chain(look.paths.iter().map(|it| (it, Arrival::Listed)));
        for (path, arrival) in named {
            // All that is listed below it has just been surveyed.
            if look.trees.iter().any(|root| path.is_within(root)) && !path.has_components(".git") {
                walk.entry(path, Trust::Stamps, arrival)?;
            } else {
                walk.path(path, Trust::Stamps, arrival)?;
            }
        }
        look.doomed.iter().try_for_each(|path| walk.path(path, Trust::Nothing, Arrival::Listed))?;
        look.entries.iter().try_for_each(|path| walk.entry(path, Trust::Nothing, Arrival::Listed))?;
        Ok(walk.findings)
    }

    /// Has the history of each old root speak of the new one.
    fn follow_trees(&mut self, moves: Vec<(Key, Key)>) -> Result<()> {
        for (old, new) in moves {
            self.read_inbox()?;
            self.trees.follow(&self.store, &old, &new)?;
            if let Some(state) = self.repositories.0.remove(&old) {
                self.repositories.0.insert(new, state);
            }
            self.commit()?;
        }
        Ok(())
    }

    /// Writes all that is held in memory, without committing it.
    pub(super) fn flush(&mut self) -> Result<()> {
        self.index.flush()?;
        self.trees.write(&self.store)?;
        self.repositories.write(&self.store)?;
        self.store.set_fact(Fact::Running, &self.calls)?;
        self.store.set_fact(Fact::Restore, &self.restore)?;
        self.store.set_fact(Fact::Added, &(self.untidy_bytes + self.store.added.get()))
    }

    pub fn commit(&mut self) -> Result<()> {
        self.flush()?;
        self.store.commit()?;
        if std::mem::take(&mut self.has_read_inbox) {
            self.lock.empty_inbox();
        }
        self.lock.place.update_about(|_| {})
    }

    fn tidy(&mut self, is_new_session: bool) -> Result<()> {
        let budget = Budget::new(self.host, &self.store.place, &self.settings);
        let has_expired = is_new_session && super::expiry::expire(self.host, &self.store)?;
        if has_expired || budget.is_due(self.untidy_bytes + self.store.added.get()) {
            budget.enforce(&self.store)?;
            self.untidy_bytes = 0;
            self.store.added.set(0);
            self.store.committed.set(0);
            self.commit()?;
        }
        if is_new_session {
            self.note_sample()?;
        }
        Ok(())
    }

    /// Notes some files near the top of the project, by which a copy of it can be known.
    fn note_sample(&self) -> Result<()> {
        const FILES: usize = 32;
        let place = &self.store.place;
        let mut folders = std::collections::VecDeque::from([place.main.clone()]);
        let mut sample = Vec::new();
        while let Some(folder) = folders.pop_front().filter(|_| sample.len() < FILES) {
            let Some(listing) = self.index.listing(&folder)? else { continue };
            for entry in listing.entries.iter().filter(|entry| entry.name != ".git").take(FILES) {
                match entry.version.stamp.kind() {
                    Kind::Folder => folders.push_back(folder.child(&entry.name)),
                    Kind::File => sample.push((place.key(&folder.child(&entry.name)), entry.version.stamp)),
                    _ => {}
                }
            }
        }
        place.update_about(|about| about.sample = sample)
    }
}
