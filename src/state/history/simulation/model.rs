//! What has really happened, and who did it. This knows nothing of how drystone keeps or blames.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::rc::Rc;

/// The files and links, by their paths from the project.
pub type Tree = BTreeMap<String, File>;
/// Counts what happens, whatever the clock says.
pub type Moment = usize;

#[derive(Clone, Debug, PartialEq)]
pub struct File {
    pub content: Content,
    pub mode: u32,
}

#[derive(Clone, PartialEq)]
pub enum Content {
    /// A text, which these give byte for byte.
    Lines(Rc<[String]>),
    Large(Rc<Vec<u8>>),
    Link(String),
    /// The committed rows of a database that has passed its integrity check.
    Rows(Vec<u64>),
}

/// One change of one path.
pub struct Deed {
    pub at: Moment,
    pub path: String,
    pub before: Option<File>,
    pub after: Option<File>,
    /// The call that made it. Otherwise the user did, by hand or by a restore.
    pub call: Option<usize>,
    pub is_restore: bool,
}

pub struct Call {
    pub session: &'static str,
    /// The paths that its text names, and whether the text leaves open what else it changes.
    pub named: Vec<String>,
    pub is_open_ended: bool,
    pub began: Moment,
    pub ended: Option<Moment>,
    /// It will end at some later action.
    pub is_running: bool,
    /// One of its hooks was killed, or found the disk full.
    pub is_troubled: bool,
    /// The user was told that something could not be saved, and said yes.
    pub was_asked_about: bool,
    /// What the project had all through the hook before it.
    pub found: Tree,
}

/// How closely a call's text points to a path.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Aim {
    Elsewhere,
    Anywhere,
    Above,
    Exactly,
}

/// What an onlooker who sees only the calls' texts, beginnings and ends can tell of a deed and a session.
#[derive(Clone, Copy, PartialEq)]
pub enum Whose {
    Its,
    Anothers,
    Unclear,
}

/// Content that has left a path, and that the user must be able to get back.
pub struct Debt {
    pub path: String,
    pub content: Content,
    pub at: Moment,
}

#[derive(Default)]
pub struct Model {
    pub now: Moment,
    pub tree: Tree,
    pub calls: Vec<Call>,
    pub deeds: Vec<Deed>,
    pub debts: Vec<Debt>,
    /// All that the hooks have told the user.
    pub told: Vec<String>,
    /// The moments at which the clock went back.
    pub setbacks: Vec<Moment>,
    /// Those at which somebody made a commit in git.
    pub commits: Vec<Moment>,
}

impl File {
    pub fn is_large(&self) -> bool {
        matches!(self.content, Content::Large(_))
    }
}

/// None, unless it is a text.
pub fn lines(file: Option<&File>) -> Option<&[String]> {
    if let Content::Lines(lines) = &file?.content { Some(lines) } else { None }
}

pub fn is_below(path: &str, folder: &str) -> bool {
    path.strip_prefix(folder).is_some_and(|rest| rest.starts_with('/'))
}

pub fn paths_of<'a>(one: &'a Tree, other: &'a Tree) -> BTreeSet<&'a String> {
    one.keys().chain(other.keys()).collect()
}

/// Whether a notice names a path, or counts it among more files than it can name.
pub fn names(notice: &str, path: &str) -> bool {
    notice.split([' ', ',']).any(|word| word == path) || notice.ends_with(" more")
}

impl Content {
    fn starts_with(&self, other: &Content) -> bool {
        match (self, other) {
            (Content::Lines(lines), Content::Lines(start)) => lines.starts_with(start),
            (Content::Large(bytes), Content::Large(start)) => bytes.starts_with(start),
            _ => self == other,
        }
    }
}

impl fmt::Debug for Content {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Content::Lines(lines) => write!(out, "{:?}", lines.concat().replace('\n', " ")),
            Content::Large(bytes) => write!(out, "{} bytes from {:02x?}", bytes.len(), &bytes[..2]),
            Content::Link(target) => write!(out, "a link to {target}"),
            Content::Rows(rows) => write!(out, "rows {rows:?}"),
        }
    }
}

impl Deed {
    pub fn has_new_content(&self) -> bool {
        self.before.as_ref().map(|file| &file.content) != self.after.as_ref().map(|file| &file.content)
    }

    pub fn has_added(&self, line: &String) -> bool {
        let has = |file: &Option<File>| lines(file.as_ref()).is_some_and(|lines| lines.contains(line));
        has(&self.after) && !has(&self.before)
    }
}

impl Call {
    fn aim(&self, path: &str) -> Aim {
        if self.named.iter().any(|named| named == path) {
            Aim::Exactly
        } else if self.named.iter().any(|named| is_below(path, named)) {
            Aim::Above
        } else if self.is_open_ended {
            Aim::Anywhere
        } else if self.named.iter().any(|named| is_below(named, path)) {
            Aim::Exactly
        } else {
            Aim::Elsewhere
        }
    }

    /// Whether drystone has seen it both begin and end.
    pub fn is_witnessed(&self) -> bool {
        self.ended.is_some() && !self.is_troubled
    }

    pub fn spans(&self, moment: Moment) -> bool {
        self.began <= moment && self.ended.is_some_and(|ended| moment <= ended)
    }
}

impl Model {
    pub fn tick(&mut self) -> Moment {
        self.now += 1;
        self.now
    }

    pub fn running(&self) -> Vec<usize> {
        (0..self.calls.len()).filter(|number| self.calls[*number].is_running).collect()
    }

    pub fn deeds_at(&self, path: &str) -> impl DoubleEndedIterator<Item = &Deed> {
        self.deeds.iter().filter(move |deed| deed.path == path)
    }

    /// Notes that the user or a call has made the tree so. `stirred` is a database whose bytes may have changed.
    pub fn note_work(&mut self, tree: Tree, call: Option<usize>, stirred: Option<&str>) {
        for deed in self.differences(tree, stirred) {
            let deed = Deed { call, ..deed };
            self.debts.extend(call.and_then(|number| self.debt_of_call(&self.calls[number], &deed)));
            self.deeds.push(deed);
        }
    }

    /// A restore owes all that it displaces, unless it has only moved a large file.
    pub fn note_restore(&mut self, tree: Tree, stirred: Option<&str>) {
        for deed in self.differences(tree, stirred) {
            let is_moved =
                |it: &Content| matches!(it, Content::Large(_)) && self.tree.values().any(|file| file.content == *it);
            let debt = |content| Debt { path: deed.path.clone(), content, at: deed.at };
            self.debts.extend(displaced(&deed).filter(|content| !is_moved(content)).map(debt));
            self.deeds.push(Deed { is_restore: true, ..deed });
        }
    }

    fn differences(&mut self, tree: Tree, stirred: Option<&str>) -> Vec<Deed> {
        let (at, earlier) = (self.tick(), std::mem::replace(&mut self.tree, tree));
        let deeds = paths_of(&earlier, &self.tree).into_iter().map(|path| {
            let (before, after) = (earlier.get(path).cloned(), self.tree.get(path).cloned());
            Deed { at, path: path.clone(), before, after, call: None, is_restore: false }
        });
        deeds.filter(|deed| deed.before != deed.after || stirred == Some(&deed.path)).collect()
    }

    /// A call owes what it destroys, unless the user was warned, or that was written since the last hook could look.
    fn debt_of_call(&self, call: &Call, deed: &Deed) -> Option<Debt> {
        let (path, content) = (&deed.path, displaced(deed)?);
        let last = self.deeds_at(path).next_back();
        let writer = last.and_then(|last| Some(&self.calls[last.call?]));
        let could_be_seen = call.found.get(path).is_some_and(|found| found.content == content)
            || (writer.is_some_and(Call::is_witnessed) && !matches!(content, Content::Large(_)));
        let is_told = self.told.iter().any(|notice| notice.contains("saved") && names(notice, path));
        let is_warned = call.was_asked_about || (is_told && matches!(content, Content::Large(_)));
        // If the save has failed, a call that only moves a file or adds to it goes on, since it destroys nothing.
        let goes_on = call.is_troubled && self.tree.values().any(|file| file.content.starts_with(&content));
        (could_be_seen && !is_warned && !goes_on).then(|| Debt { path: path.clone(), content, at: deed.at })
    }

    /// Whether, for all that an onlooker can tell, one session has both written it and replaced it.
    pub fn is_between_edits(&self, debt: &Debt) -> bool {
        let deeds = Vec::from_iter(self.deeds_at(&debt.path).filter(|deed| deed.at <= debt.at));
        let [.., writing, replacing] = deeds[..] else { return false };
        let may_be_by =
            |deed: &Deed, call: &Call| !deed.is_restore && self.whose(deed, call.session) != Whose::Anothers;
        replacing.after.is_some()
            && self.calls.iter().any(|call| may_be_by(writing, call) && may_be_by(replacing, call))
    }

    /// The removals of the files that may have been moved to where this deed has put one.
    fn sources_of<'m>(&'m self, arrival: &'m Deed) -> impl Iterator<Item = &'m Deed> {
        let has_its_lines =
            |old: &[String]| lines(arrival.after.as_ref()).is_some_and(|new| old.iter().any(|it| new.contains(it)));
        self.deeds.iter().filter(move |deed| {
            let is_same = deed.before == arrival.after || lines(deed.before.as_ref()).is_some_and(has_its_lines);
            deed.at == arrival.at && deed.after.is_none() && is_same
        })
    }

    /// Whether a file that the session may have changed has been moved to this path, perhaps in several steps.
    pub fn has_inherited(&self, path: &str, session: &str, until: Moment) -> bool {
        let arrivals = self.deeds_at(path).filter(|deed| deed.at < until && deed.after.is_some());
        arrivals.flat_map(|arrival| self.sources_of(arrival)).any(|source| {
            let mut earlier = self.deeds_at(&source.path).filter(|deed| deed.at < source.at);
            earlier.any(|deed| self.whose(deed, session) != Whose::Anothers)
                || self.has_inherited(&source.path, session, source.at)
        })
    }

    /// Whether the session may have moved another file onto this path. Later edits are then that file's, and go back with it.
    pub fn is_displaced(&self, path: &str, session: &str) -> bool {
        let mut replacements = self.deeds_at(path).filter(|deed| deed.before.is_some() && deed.after.is_some());
        replacements.any(|it| self.whose(it, session) != Whose::Anothers && self.sources_of(it).next().is_some())
    }

    /// Whether somebody else may have changed a file since the session moved it away from this path.
    pub fn is_edited_elsewhere(&self, path: &str, session: &str) -> bool {
        let mut names = vec![(path, 0)];
        for gone in self.deeds.iter().filter(|deed| deed.after.is_none()) {
            if names.iter().any(|(name, _)| *name == gone.path) && self.whose(gone, session) != Whose::Anothers {
                let is_arrival = |it: &&Deed| {
                    it.call == gone.call && (it.before.is_none() || self.sources_of(it).any(|it| it.path == gone.path))
                };
                names.extend(self.deeds.iter().filter(is_arrival).map(|it| (it.path.as_str(), it.at)));
            }
        }
        let is_others_edit = |deed: &Deed| deed.before.is_some() && self.whose(deed, session) != Whose::Its;
        names[1..].iter().any(|(name, since)| self.deeds_at(name).any(|it| it.at >= *since && is_others_edit(it)))
    }

    pub fn whose(&self, deed: &Deed, session: &str) -> Whose {
        let (path, maker) = (deed.path.as_str(), deed.call.map(|number| &self.calls[number]));
        if deed.is_restore {
            return Whose::Unclear;
        } else if let Some(call) = maker.filter(|call| call.session == session) {
            return if self.is_plainly_by(deed, call) { Whose::Its } else { Whose::Unclear };
        }
        // What changes during one of its calls may be taken for that call's, unless another is as likely.
        let alibi = maker.filter(|call| call.is_witnessed()).map_or(Aim::Elsewhere, |call| call.aim(path));
        let may_be_blamed = |call: &Call| call.session == session && call.spans(deed.at) && call.aim(path) > alibi;
        if self.calls.iter().any(may_be_blamed) { Whose::Unclear } else { Whose::Anothers }
    }

    /// Whether nobody else wrote the path while the call ran, and no other session's call was as likely to.
    fn is_plainly_by(&self, deed: &Deed, call: &Call) -> bool {
        let path = deed.path.as_str();
        let is_rival = |other: &Call| {
            let is_over = other.is_witnessed() && other.ended < Some(call.began);
            let overlaps = Some(other.began) < call.ended && !is_over;
            other.session != call.session && overlaps && other.aim(path) >= call.aim(path)
        };
        let is_alone = self.deeds_at(path).all(|other| other.call == deed.call || !call.spans(other.at));
        call.is_witnessed() && is_alone && !self.calls.iter().any(is_rival)
    }

    /// Whether no other call has ended while this one ran, or the other way round.
    pub fn is_alone(&self, number: usize) -> bool {
        let call = &self.calls[number];
        let overlaps = |other: &&Call| other.spans(call.began) || call.spans(other.began);
        self.calls.iter().filter(overlaps).count() == 1
    }
}

fn displaced(deed: &Deed) -> Option<Content> {
    deed.before.as_ref().filter(|_| deed.has_new_content()).map(|file| file.content.clone())
}
