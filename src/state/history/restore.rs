//! Carrying out a plan, as a transaction.
//!
//! Every source is checked first, and all that is to be replaced is saved. Only then does the disk change, and each path is
//! looked at again just before it does. The store knows of the restore by then, so one that is cut short can be finished
//! or taken back.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use tempfile::TempPath;

use super::checkpointer::{Checkpointer, Look};
use super::index::{Class, Entry};
use super::journal::{Cause, Event};
use super::overwrite::is_build_output;
use super::place::{Claim, LOCK_PATIENCE, Place};
use super::plan::{Plan, Step, Target, obstacle_above, stamp_behind_no_link};
use super::save::Need;
use super::settings::Settings;
use super::store::Store;
use super::underway::{Underway, draft_of};
use super::version::{Author, Content, Version, are_alike};
use super::{database, faults};
use crate::host::{Host, Ignored, Stamp, platform};
use crate::model::path::{Kind, RealPath};

const STOP: &str = "Stop the program that uses the database, and try again";
const CHANGED: &str = "it has changed just now. Run this again";

/// 2 January 1980, which every disk and archive can hold.
const LONG_AGO: platform::Time = (315_619_200, 0);

pub struct Restored {
    /// The id that takes this restore back, if it has replaced or removed anything.
    pub replaced: Option<String>,
    /// What could not be put back. The rest has been.
    pub failures: Vec<anyhow::Error>,
}

/// A step that has been checked.
struct Ready {
    /// What is there, as it has been saved.
    now: Option<Entry>,
    /// `None` removes it.
    target: Option<Version>,
    from: Option<RealPath>,
    is_build_output: bool,
    /// git ignores it, so it may be a build's output though nothing shows that.
    is_ignored: bool,
}

struct Restorer<'a> {
    store: &'a Store,
    cause: Cause,
    steps: &'a BTreeMap<RealPath, Ready>,
    /// The sources that others have changed, and that stay.
    kept: Vec<&'a RealPath>,
    progress: &'a mut dyn FnMut(u64),
    failures: Vec<anyhow::Error>,
}

impl Plan {
    pub fn carry_out(self, host: &Host, settings: Settings<'_>) -> Result<Restored> {
        host.forget();
        let lock = Place::to_write(host, Claim::User)?.lock(LOCK_PATIENCE)?;
        let (mut checkpointer, ()) = Checkpointer::run(host, lock, settings, |it| self.save_displaced(it))?;
        let mut failures = Vec::new();
        let mut steps = BTreeMap::new();
        let bytes = self.steps.values().filter_map(|step| step.target.version()).map(|it| it.stamp.size).sum();
        let mut checked = settings.meter("Checking", bytes);
        for (path, step) in &self.steps {
            match check(&checkpointer, path, step) {
                Ok(ready) => _ = steps.insert(path.clone(), ready),
                Err(cause) => failures.push(cause.context(format!("cannot restore {}", path.show()))),
            }
            checked(step.target.version().map_or(0, |version| version.stamp.size));
        }
        let id = self.announce(&mut checkpointer, &steps)?;

        let progress = &mut settings.meter("Restoring", bytes);
        let is_source = |path: &&RealPath| !steps.contains_key(*path) && !is_ignored(&checkpointer, path);
        let (store, kept) = (&checkpointer.store, self.kept.iter().filter(is_source).collect());
        let restorer = Restorer { store, cause: self.cause, steps: &steps, kept, progress, failures };
        let mut failures = restorer.put_all();
        host.forget();
        failures.extend(steps.iter().filter_map(|(path, step)| touch_behind_link(host, path, step).err()));
        for (root, loss) in &self.losses {
            host.forget();
            failures.extend(loss.restore(host, &checkpointer.store, root));
        }

        host.forget();
        checkpointer.restore.iter_mut().for_each(|restore| restore.is_finished = true);
        let trees = checkpointer.trees.roots(&checkpointer.store);
        let outcome = checkpointer.look(&Look { trees, is_forced: true, ..Look::default() });
        // Should that have failed, the next checkpoint records the same.
        let has_replaced = outcome.map_or(true, |outcome| {
            outcome
                .changed
                .iter()
                .any(|it| steps.contains_key(&it.path) && (it.before.is_some() || self.cause == Cause::Rewind))
        });
        let has_moved = steps.values().any(|step| step.from.is_some());
        Ok(Restored { replaced: (has_replaced || has_moved).then_some(id), failures })
    }

    fn save_displaced(&self, checkpointer: &mut Checkpointer<'_>) -> Result<()> {
        let entries = self.steps.iter().filter(|(_, step)| step.now.is_some()).map(|(path, _)| path.clone()).collect();
        checkpointer.look(&Look { entries, need: Need::Displaced, is_forced: true, ..Look::default() }).map(drop)
    }

    /// Commits that the restore is under way, and returns its id.
    fn announce(&self, checkpointer: &mut Checkpointer<'_>, steps: &BTreeMap<RealPath, Ready>) -> Result<String> {
        let place = checkpointer.store.place.clone();
        let event = Event::new(self.cause, &self.session, &self.command, place.key(&checkpointer.host.project));
        let id = event.id.clone();
        let vacated = steps.values().filter_map(|step| Some((place.key(step.from.as_ref()?), None)));
        let filled =
            steps.iter().map(|(path, step)| (place.key(path), step.target.as_ref().map(|it| it.content.clone())));
        checkpointer.restore = Some(Underway {
            event: checkpointer.store.add_event(event)?,
            id: id.clone(),
            command: self.command.clone(),
            targets: vacated.chain(filled).collect(),
            is_finished: false,
        });
        checkpointer.commit()?;
        Ok(id)
    }
}

fn check(checkpointer: &Checkpointer<'_>, path: &RealPath, step: &Step) -> Result<Ready> {
    let store = &checkpointer.store;
    // What has been moved away by the time of this step is not displaced by it.
    let now = if step.now.is_some() { checkpointer.index.entry(path)? } else { None };
    let is_unlisted_folder = now.is_none() && step.now.as_ref().is_some_and(Version::is_folder);
    let is_database = now.as_ref().is_some_and(|entry| matches!(entry.version.content, Content::Database(_)));
    let is_as_planned = is_unlisted_folder || are_alike(step.now.as_ref(), now.as_ref().map(|entry| &entry.version));
    ensure!(is_as_planned || !is_database, "it is being written. {STOP}");
    ensure!(is_as_planned, CHANGED);
    let is_unsaved = now.as_ref().is_some_and(|entry| matches!(entry.version.content, Content::Unsaved(_)));
    let (target, from) = match &step.target {
        Target::Nothing => (None, None),
        Target::Version(version) => {
            version.blob().map(|id| store.check_blob(id)).transpose()?;
            (Some(version.clone()), None)
        }
        Target::Merged { bytes, stamp } => {
            let content = Content::File(store.put_bytes(bytes)?);
            // It is newer than all that is restored as it was.
            (Some(Version { content, stamp: Stamp { modified: Stamp::now(), ..*stamp }, author: Author::User }), None)
        }
        Target::MovedBack { from, version } => (Some(version.clone()), Some(from.clone())),
    };
    ensure!(!is_unsaved, "what is there now could not be saved. Move it away first");
    let is_build_output = match &step.target {
        Target::Version(old) => {
            is_build_output(store, &checkpointer.index, path, old, step.now.as_ref().unwrap_or(old))
        }
        _ => false,
    };
    Ok(Ready { now, target, from, is_build_output, is_ignored: is_ignored(checkpointer, path) })
}

fn is_ignored(checkpointer: &Checkpointer<'_>, path: &RealPath) -> bool {
    match checkpointer.index.entry(path) {
        Ok(Some(entry)) => entry.class == Class::Ignored,
        _ => Ignored::new(checkpointer.host).covers(path, Kind::File),
    }
}

impl Restorer<'_> {
    /// Returns all that has gone wrong.
    fn put_all(mut self) -> Vec<anyhow::Error> {
        let steps = self.steps;
        let present = || {
            steps
                .iter()
                .filter(|(_, step)| step.from.is_none())
                .filter_map(|(path, step)| Some((path, step, step.target.as_ref()?)))
        };
        let folders = || present().filter(|(_, _, version)| version.is_folder());

        // A folder may forbid the changes inside it.
        let mut closed = Vec::new();
        for path in BTreeSet::from_iter(steps.keys().flat_map(|path| [path.parent(), path.clone()])) {
            let stamp = Stamp::of(&path)
                .ok()
                .flatten()
                .filter(|it| it.kind() == Kind::Folder && it.permissions() & 0o700 != 0o700);
            if let Some(stamp) = stamp.filter(|_| obstacle_above(&path).is_none())
                && platform::set_permissions(&path.to_os(), stamp.permissions() | 0o700).is_ok()
            {
                closed.push((path, stamp.permissions()));
            }
        }
        self.remove_all(Kind::File);
        // One thing may have been moved to where another was, which has to go back first.
        let mut moves = Vec::from_iter(steps.iter().filter_map(|(path, step)| Some((path, step, step.from.as_ref()?))));
        while !moves.is_empty() {
            let is_free = |path: &RealPath| moves.iter().all(|(_, _, from)| *from != path);
            let (path, step, from) = moves.remove(moves.iter().position(|(path, ..)| is_free(path)).unwrap_or(0));
            self.attempt("restore", path, |_| move_back(path, step, from));
        }
        self.remove_all(Kind::Folder);
        for (path, step, _) in folders() {
            self.attempt("restore", path, |_| put_folder(path, step));
        }
        self.put_files(present().filter(|(_, _, version)| !version.is_folder()).collect());
        for (path, permissions) in
            closed.iter().rev().filter(|(path, _)| steps.get(path).is_none_or(|it| it.target.is_none()))
        {
            let _ = platform::set_permissions(&path.to_os(), *permissions);
        }
        // Filling a folder changes its time, and its mode may forbid that, so folders are finished last.
        for (path, step, version) in folders().rev() {
            if stamp_behind_no_link(path).is_some_and(|stamp| stamp.kind() == Kind::Folder) {
                self.attempt("restore", path, |restorer| restorer.finish(step, version, &path.to_os()));
            }
        }
        self.failures
    }

    /// They get the present time in the order of their old ones, so that what was out of date then is so again. What may
    /// be a build's output comes before any source, and so before those that others have changed since it was built.
    fn put_files(&mut self, mut files: Vec<(&RealPath, &Ready, &Version)>) {
        files.sort_by_key(|(_, _, version)| version.stamp.modified);
        let (ignored, sources): (Vec<_>, Vec<_>) = files.into_iter().partition(|(_, step, _)| step.is_ignored);
        for (path, step, version) in &ignored {
            self.attempt("restore", path, |restorer| restorer.put_file(path, step, version));
        }
        let may_seem_current = |step: &Ready| !step.is_build_output && !self.keeps_old_time(step);
        if let Some((_, _, oldest)) = ignored.iter().find(|(_, step, _)| may_seem_current(step)) {
            self.touch_kept_since(oldest.stamp.modified);
        }
        for (path, step, version) in sources {
            self.attempt("restore", path, |restorer| restorer.put_file(path, step, version));
        }
    }

    fn touch_kept_since(&mut self, time: platform::Time) {
        let stamps = self.kept.iter().filter_map(|path| Some((stamp_behind_no_link(path)?, *path)));
        let mut later = Vec::from_iter(stamps.filter(|(it, _)| it.kind() == Kind::File && it.modified > time));
        later.sort_by_key(|(stamp, _)| stamp.modified);
        for (_, path) in later {
            self.attempt("touch", path, |_| Ok(platform::set_modified(&path.to_os(), Stamp::now())?));
        }
    }

    /// What `undo` brings back from nothing does.
    fn keeps_old_time(&self, step: &Ready) -> bool {
        self.cause == Cause::Undo && step.now.is_none()
    }

    /// Removes the folders that are to go, or else all else that is. A folder stays if something is left in it.
    fn remove_all(&mut self, kind: Kind) {
        for (path, step) in self.steps.iter().rev().filter(|(_, step)| step.target.is_none()) {
            let is_folder = stamp_behind_no_link(path).is_some_and(|stamp| stamp.kind() == Kind::Folder);
            if is_folder && kind == Kind::Folder {
                self.attempt("remove", path, |_| remove_folder(path));
            } else if !is_folder && kind == Kind::File {
                self.attempt("remove", path, |_| clear(path, step).and_then(|()| remove_file(path)));
            }
        }
    }

    fn attempt(&mut self, verb: &str, path: &RealPath, work: impl FnOnce(&mut Self) -> Result<()>) {
        let outcome = faults::point().and_then(|()| work(self));
        self.failures.extend(outcome.with_context(|| format!("cannot {verb} {}", path.show())).err());
    }

    /// A file or link is made beside its place and renamed, which replaces a link there and never follows it.
    fn put_file(&mut self, path: &RealPath, step: &Ready, version: &Version) -> Result<()> {
        make_way(path)?;
        if stamp_behind_no_link(path).is_some_and(|stamp| stamp.kind() == Kind::Folder) {
            fs::remove_dir(path.to_os()).map_err(|_| anyhow!("it is a folder now. Move it away first"))?;
        }
        let next = TempPath::try_from_path(draft_of(path).to_os())?;
        crate::host::copy::remove(&next)?;
        match (&version.content, version.blob()) {
            (Content::Link(target), _) => platform::make_link(&target.to_os(), &next)?,
            (_, Some(id)) => self.store.write_file(id, &next, self.progress)?,
            _ => bail!("it was not saved"),
        }
        faults::point()?;
        if matches!(version.content, Content::Database(_)) {
            ensure!(
                !platform::is_open_though_removed(&path.to_os()),
                "a program still has the removed file open, and would not see this one. {STOP}"
            );
            if database::may_be_in_use(path) {
                return database::write_through(path, &next, || look_again(path, step));
            } else if step.now.is_none() {
                database::clear_journals(path)?;
            }
        }
        self.finish(step, version, &next)?;
        clear(path, step)?;
        Ok(platform::replace(next, &path.to_os())?)
    }

    /// A file gets the present time, so that a build does not take its old output for current. For the same reason that
    /// output itself is made to look out of date.
    fn finish(&self, step: &Ready, version: &Version, path: &Path) -> Result<()> {
        if !matches!(version.content, Content::Link(_)) {
            platform::set_permissions(path, version.stamp.permissions())?;
        }
        if self.keeps_old_time(step) {
            platform::set_modified(path, version.stamp.modified)?;
        } else if !version.is_folder() {
            platform::set_modified(path, if step.is_build_output { LONG_AGO } else { Stamp::now() })?;
        }
        Ok(())
    }
}

/// A build goes by the time of the file behind a link, and would miss that the link leads elsewhere now.
fn touch_behind_link(host: &Host, path: &RealPath, step: &Ready) -> Result<()> {
    let is_link = step.target.as_ref().is_some_and(|version| matches!(version.content, Content::Link(_)));
    let file = (is_link && step.now.is_some()).then(|| host.real(path));
    match file.filter(|file| {
        file.is_within(&host.project) && stamp_behind_no_link(file).is_some_and(|it| it.kind() == Kind::File)
    }) {
        Some(file) => {
            platform::set_modified(&file.to_os(), Stamp::now()).with_context(|| format!("cannot touch {}", file.show()))
        }
        None => Ok(()),
    }
}

/// Fails unless the file at a path, if there is one, is just as it has been saved.
fn look_again(path: &RealPath, step: &Ready) -> Result<()> {
    let Some(stamp) = stamp_behind_no_link(path) else { return Ok(()) };
    // Removing another name of the same file changes only the time of its last change.
    let is_saved = step.now.as_ref().is_some_and(|saved| {
        let has_same_journal =
            !matches!(saved.version.content, Content::Database(_)) || saved.journal == database::journal_stamp(path);
        saved.version.stamp.is_of_same_file(&stamp) && has_same_journal
    });
    ensure!(is_saved, CHANGED);
    Ok(())
}

/// Gets a file ready to be replaced or removed.
fn clear(path: &RealPath, step: &Ready) -> Result<()> {
    look_again(path, step)?;
    if step.now.as_ref().is_some_and(|saved| matches!(saved.version.content, Content::Database(_))) {
        database::clear_journals(path)?;
    }
    Ok(())
}

fn move_back(path: &RealPath, step: &Ready, from: &RealPath) -> Result<()> {
    make_way(path)?;
    match stamp_behind_no_link(path) {
        Some(stamp) if stamp.kind() == Kind::Folder => {
            fs::remove_dir(path.to_os())
                .map_err(|_| anyhow!("it is now at {}, and a folder is in its place", from.show()))?;
        }
        Some(_) => clear(path, step).and_then(|()| remove_file(path))?,
        None => {}
    }
    faults::point()?;
    database::move_journals(from, path)?;
    Ok(fs::rename(from.to_os(), path.to_os())?)
}

/// Makes the folders above a path.
fn make_way(path: &RealPath) -> Result<()> {
    if let Some(above) = obstacle_above(path) {
        bail!("{} is no longer a folder. Move it away, and try again", above.show());
    }
    Ok(fs::create_dir_all(path.parent().to_os())?)
}

fn put_folder(path: &RealPath, step: &Ready) -> Result<()> {
    make_way(path)?;
    match stamp_behind_no_link(path) {
        Some(stamp) if stamp.kind() == Kind::Folder => return Ok(()),
        Some(_) => clear(path, step).and_then(|()| remove_file(path))?,
        None => {}
    }
    Ok(fs::create_dir(path.to_os())?)
}

fn remove_file(path: &RealPath) -> Result<()> {
    stamp_behind_no_link(path).map_or(Ok(()), |_| Ok(platform::remove_entry(&path.to_os())?))
}

fn remove_folder(path: &RealPath) -> Result<()> {
    match fs::remove_dir(path.to_os()) {
        Err(cause) if cause.kind() == io::ErrorKind::DirectoryNotEmpty => Ok(()),
        removed => Ok(removed?),
    }
}
