//! The files that have changed, and whose doing that is.

use std::collections::{BTreeMap, HashSet};

use super::notable::{self, Edit};
use super::summary::{File, Summary, TakenBack};
use crate::cli::diff::Differ;
use crate::cli::progress::Progress;
use crate::host::Host;
use crate::model::path::RealPath;
use crate::state::history::{Blame, Change, Event, History, Past, Position, Version, are_alike};
use crate::state::policies;

/// A disk's clock may lag by so many milliseconds.
const TICK: u64 = 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Maker {
    Session,
    /// The session, or somebody else.
    Doubtful,
    User,
    OtherSession,
    Restore,
}

/// An unbroken run of one maker's changes to a path.
pub struct Stretch<'a> {
    before: Option<&'a Version>,
    after: Option<&'a Version>,
}

/// All that one maker has done to one file.
struct Part<'a> {
    maker: Maker,
    first: &'a Change,
    stretches: Vec<Stretch<'a>>,
    taken_back: Option<TakenBack>,
    is_shared: bool,
}

impl Maker {
    pub fn of(blame: &Blame, past: &Past, session: &str) -> Maker {
        match blame {
            Blame::Nobody => Maker::User,
            _ if past.is_restore(blame) => Maker::Restore,
            _ if !past.involves(blame, session) => Maker::OtherSession,
            Blame::Sure(_) => Maker::Session,
            Blame::Doubtful(_) => Maker::Doubtful,
        }
    }

    pub fn may_be_session(self) -> bool {
        matches!(self, Maker::Session | Maker::Doubtful)
    }
}

/// A folder goes without saying unless its mode has changed, and so does what git makes by itself.
pub fn is_shown(change: &Change) -> bool {
    let is_of_mode =
        change.before.as_ref().zip(change.after.as_ref()).is_some_and(|(old, new)| old.stamp.mode != new.stamp.mode);
    (change.is_of_file() || is_of_mode) && !change.is_gits_own()
}

/// What some changes of one path come to, without whatever happened between them.
pub fn stretches<'a>(changes: &[&'a Change]) -> Vec<Stretch<'a>> {
    let runs = changes.chunk_by(|one, next| are_alike(one.after.as_ref(), next.before.as_ref()));
    let all = runs.map(|run| {
        let (before, after) = (run[0].before.as_ref(), run[run.len() - 1].after.as_ref());
        let stays_a_folder = before.is_some_and(Version::is_folder) && after.is_some_and(Version::is_folder);
        let counts = |version: &&Version| stays_a_folder || !version.is_folder() || version.omission().is_some();
        Stretch { before: before.filter(counts), after: after.filter(counts) }
    });
    all.filter(|stretch| !are_alike(stretch.before, stretch.after)).collect()
}

/// `first` is the session's first call. The first `diffs` files get their lines, and the rest only their counts.
pub fn add(
    summary: &mut Summary,
    host: &Host,
    history: &History,
    first: &Event,
    taken: &HashSet<Position>,
    diffs: usize,
) {
    let mut parts = parts(&history.past, first, taken);
    let is_passing = history.is_passing(&first.session);
    parts.retain(|part| !is_passing(&part.first.path));
    parts.sort_by_key(|part| part.maker as u8);
    let policy = policies::load(host, None).ok();
    let mut differ = Differ::new(host, policy.as_ref(), history.store.as_deref());
    let (progress, total, mut done) = (Progress::new(), parts.iter().map(Part::bytes).sum(), 0);
    for (number, part) in parts.iter().enumerate() {
        let file = part.file(host, &mut differ, number < diffs);
        match part.maker {
            Maker::Session => summary.files.push(file),
            Maker::Doubtful => summary.doubtful_files.push(file),
            Maker::User => summary.user_files.push(file),
            Maker::OtherSession | Maker::Restore => summary.other_sessions_files.push(file),
        }
        done += part.bytes();
        progress.show("Comparing", done, total);
    }
    summary.worth_a_look = notable::find(&edits(&parts, host, &differ));
    summary.files.extend(histories(host, &history.past, &first.session, Maker::Session, taken));
    summary.doubtful_files.extend(histories(host, &history.past, &first.session, Maker::Doubtful, taken));
}

/// The texts of the session's standing changes that may be worth a look.
fn edits(parts: &[Part<'_>], host: &Host, differ: &Differ<'_>) -> Vec<Edit> {
    let roots = host.projects();
    let edit = |part: &Part<'_>| {
        let file = &part.first.path;
        let path = roots.iter().filter_map(|root| file.within(root)).min_by_key(|inside| inside.len())?;
        if !notable::concerns(path) {
            return None;
        }
        let before = differ.open_text(file, part.stretches.first()?.before)?;
        let after = differ.open_text(file, part.stretches.last()?.after)?;
        Some(Edit { path: path.to_owned(), shown: host.short(file), before, after })
    };
    let standing =
        parts.iter().filter(|part| part.maker.may_be_session() && part.taken_back != Some(TakenBack::Wholly));
    standing.filter_map(edit).collect()
}

/// The `.git` folders that have lost commits. Each stands as one file.
fn histories(host: &Host, past: &Past, session: &str, maker: Maker, taken: &HashSet<Position>) -> Vec<File> {
    let own = || past.changes.iter().filter(|change| Maker::of(&change.blame, past, session) == maker);
    let mut are_taken_back: BTreeMap<RealPath, Vec<bool>> = BTreeMap::new();
    for (folder, change) in own().filter_map(|change| Some((change.history_lost()?, change))) {
        are_taken_back.entry(folder).or_default().push(taken.contains(&change.position));
    }
    let file = |(folder, are_taken_back): (RealPath, Vec<bool>)| {
        let is_gone = own().rfind(|change| change.path == folder).is_some_and(|change| change.after.is_none());
        File {
            path: host.short(&folder),
            change: if is_gone { "deleted" } else { "modified" },
            added: None,
            removed: None,
            taken_back: TakenBack::of(are_taken_back.into_iter()),
            shared: false,
            may_be_yours: false,
            diff: Vec::new(),
        }
    };
    are_taken_back.into_iter().map(file).collect()
}

fn parts<'a>(past: &'a Past, first: &Event, taken: &HashSet<Position>) -> Vec<Part<'a>> {
    let maker_of = |change: &Change| Maker::of(&change.blame, past, &first.session);
    // An edit walks no tree, so what the user wrote before the session may have been noticed only during it.
    let is_older = |change: &Change| {
        change.position <= first.position
            || (change.blame == Blame::Nobody && change.after.is_some() && change.time + TICK < first.time)
    };
    let stands = |change: &Change| !taken.contains(&change.position);
    let mut parts = Vec::new();
    for mut changes in past.by_path().into_values() {
        changes.retain(|it| is_shown(it) && (maker_of(it).may_be_session() || (!is_older(it) && stands(it))));
        for maker in [Maker::Session, Maker::Doubtful, Maker::User, Maker::OtherSession] {
            let mut own = Vec::from_iter(changes.iter().copied().filter(|change| maker_of(change) == maker));
            let taken_back = TakenBack::of(own.iter().map(|change| !stands(change)));
            own.retain(|change| stands(change) || taken_back == Some(TakenBack::Wholly));
            let stretches = stretches(&own);
            if !stretches.is_empty() {
                let is_shared = changes.iter().any(|change| ![maker, Maker::Restore].contains(&maker_of(change)));
                parts.push(Part { maker, first: own[0], stretches, taken_back, is_shared });
            }
        }
    }
    parts
}

impl Part<'_> {
    fn bytes(&self) -> u64 {
        let versions = self.stretches.iter().flat_map(|stretch| stretch.before.into_iter().chain(stretch.after));
        versions.map(|version| version.stamp.size).sum()
    }

    fn file(&self, host: &Host, differ: &mut Differ<'_>, wants_lines: bool) -> File {
        let path = &self.first.path;
        let (mut counts, mut diff) = (Some((0, 0)), Vec::new());
        for &Stretch { before, after } in &self.stretches {
            // A remote's address in git's settings may hold a token.
            let more = if wants_lines && !self.first.is_in_git_folder() {
                let found = differ.between(path, before, after);
                diff.extend(found.lines);
                found.counts
            } else {
                differ.counts(before, after)
            };
            counts = counts.zip(more).map(|(so_far, more)| (so_far.0 + more.0, so_far.1 + more.1));
        }
        let change = match (self.stretches[0].before, self.stretches[self.stretches.len() - 1].after) {
            (_, None) => "deleted",
            (None, _) => "created",
            _ => "modified",
        };
        let (added, removed) = counts.unzip();
        File {
            path: host.short(path),
            change,
            added,
            removed,
            taken_back: self.taken_back,
            shared: self.is_shared,
            may_be_yours: self.maker == Maker::OtherSession && self.first.blame.is_doubtful(),
            diff,
        }
    }
}
