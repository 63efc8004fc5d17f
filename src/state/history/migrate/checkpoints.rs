//! Reading the folder that release 0.2.0 kept for one work tree.
//!
//! Its `ledger` says how much of the `journal` counts, and which of two listings. Content is in `objects`, compressed,
//! under the name that git would give it. The fields of these types are in the order in which they are stored.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::PathBuf;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::host::Stamp;
use crate::host::git::ObjectId;
use crate::model::path::{RealPath, WrittenPath};
use crate::model::stored::Stored;
use crate::model::text::Text;
use crate::state::frame;

pub const LEDGER: &str = "ledger";
pub const JOURNAL: &str = "journal";
const LISTINGS: [&str; 2] = ["listing-a", "listing-b"];

pub struct Checkpoints {
    /// Oldest first. One with [`Cause::Damage`] stands for each stretch that cannot be read.
    pub entries: Vec<Entry>,
    /// The calls that no event has ended, oldest first.
    pub open: Vec<OpenCall>,
    /// The work tree at the last checkpoint.
    pub listing: Option<Listing>,
}

#[derive(Deserialize)]
struct Ledger {
    listings: u64,
    journal_length: Option<u64>,
    _session: String,
    open: Vec<OpenCall>,
}

#[derive(Deserialize)]
pub struct OpenCall {
    _key: String,
    pub entry: Entry,
    /// Those that it is seen to change.
    pub paths: Vec<RealPath>,
    pub is_open_ended: bool,
    pub runs_git: bool,
    /// The user was asked about it, and may have said no.
    pub is_doubtful: bool,
    /// What it is seen to destroy and the listing does not cover.
    pub seen: Vec<(RealPath, Version)>,
}

#[derive(Default, Deserialize)]
pub struct Entry {
    /// A call that outlasted other calls' checkpoints has several entries.
    pub id: String,
    pub time: u64,
    pub session: String,
    pub cause: Cause,
    pub command: String,
    pub changes: Vec<Change>,
    pub losses: Vec<GitLoss>,
    pub is_switch: bool,
    /// Some of the changes from here on have been joined to earlier ones.
    pub is_thinned: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
pub enum Cause {
    SessionStart,
    Call,
    Undo,
    Rewind,
    BetweenCalls,
    #[default]
    Damage,
}

#[derive(Deserialize)]
pub struct Change {
    pub path: RealPath,
    pub before: Option<Version>,
    pub after: Option<Version>,
}

#[derive(Clone, Deserialize)]
pub struct Version {
    pub content: Content,
    pub stamp: Stamp,
}

#[derive(Clone, PartialEq, Deserialize)]
pub enum Content {
    Folder,
    Link(WrittenPath),
    Saved(ObjectId),
    /// git would have taken the file for this blob, so it was not copied.
    Committed(ObjectId),
    /// A file or a whole folder.
    Unsaved,
}

#[derive(Deserialize)]
pub struct GitLoss {
    pub root: RealPath,
    pub held: Held,
    pub pack: Option<ObjectId>,
}

/// What a repository has, or has lost.
#[derive(Deserialize)]
pub struct Held {
    pub branches: BTreeMap<Text, ObjectId>,
    /// The commit and the message of each.
    pub stashes: Vec<(ObjectId, Text)>,
    /// The mode and the content of each file.
    pub staged: BTreeMap<RealPath, (String, ObjectId)>,
}

#[derive(Deserialize)]
pub struct Listing {
    _root: RealPath,
    pub top: Node,
    pub repositories: Vec<GitState>,
}

/// How a listing begins.
#[derive(Deserialize)]
pub struct Head {
    pub root: RealPath,
    _name: String,
    pub top: Version,
}

#[derive(Deserialize)]
pub struct Node {
    pub name: String,
    pub version: Version,
    /// Its stamp may not show the next write.
    pub is_fresh: bool,
    pub class: Class,
    /// Why a folder has more in it than its children.
    pub omission: Option<Omission>,
    /// Sorted by name.
    pub children: Vec<Node>,
}

#[derive(PartialEq, Deserialize)]
pub enum Class {
    Tracked,
    Untracked,
    Ignored,
    /// It is, or is in, the `.git` folder of a nested repository.
    InGit,
}

#[derive(PartialEq, Deserialize)]
pub enum Omission {
    Regenerable,
    TooLarge,
    Unreadable,
}

#[derive(Deserialize)]
pub struct GitState {
    pub root: RealPath,
    /// Some of git's own files.
    pub watched: Vec<(RealPath, Option<Stamp>)>,
    _is_known: bool,
    _head: Option<ObjectId>,
    pub held: Held,
}

impl Checkpoints {
    pub fn is_damaged(&self) -> bool {
        self.entries.iter().any(|entry| entry.cause == Cause::Damage)
    }
}

/// As much as can be read.
pub fn read(folder: &WrittenPath) -> Checkpoints {
    let ledger: Option<Ledger> = record(folder, LEDGER);
    let mut entries = journal(folder, ledger.as_ref().and_then(|ledger| ledger.journal_length));
    let listing = listing(folder);
    let is_sound = ledger.as_ref().is_some_and(|ledger| ledger.listings == 0 || listing.is_some());
    entries.extend((!is_sound).then(Entry::default));
    Checkpoints { entries, open: ledger.map(|ledger| ledger.open).unwrap_or_default(), listing }
}

/// The one that counts. If the ledger cannot say which that is, the one that was written last.
pub fn listing(folder: &WrittenPath) -> Option<Listing> {
    let written = |name: &&str| fs::metadata(folder.join(name).to_os()).and_then(|it| it.modified()).ok();
    let name = match record::<Ledger>(folder, LEDGER) {
        Some(Ledger { listings: 0, .. }) => return None,
        Some(ledger) => LISTINGS[(ledger.listings % 2) as usize],
        None => LISTINGS.into_iter().max_by_key(written)?,
    };
    record(folder, name)
}

/// Of the newer listing, which may have megabytes. So its checksum is not tested.
pub fn head(folder: &WrittenPath) -> Option<Head> {
    const FRAME_BYTES: usize = 21;
    const HEAD_BYTES: u64 = 16 << 10;
    let heads = LISTINGS.iter().filter_map(|name| {
        let mut start = Vec::new();
        File::open(folder.join(name).to_os()).ok()?.take(HEAD_BYTES).read_to_end(&mut start).ok()?;
        postcard::from_bytes::<Head>(start.get(FRAME_BYTES..)?).ok()
    });
    let is_its_own = |head: &Head| folder.name().starts_with(crate::host::ProjectId::of_path(&head.root).as_str());
    heads.filter(is_its_own).max_by_key(|head| head.top.stamp.changed)
}

fn record<T: DeserializeOwned>(folder: &WrittenPath, name: &str) -> Option<T> {
    Some(frame::decode(Stored::Checkpoints, &fs::read(folder.join(name).to_os()).ok()?).ok()?.0)
}

/// More than `length` is what a killed process has left. Less is damage.
fn journal(folder: &WrittenPath, length: Option<u64>) -> Vec<Entry> {
    let mut bytes = match fs::read(folder.join(JOURNAL).to_os()) {
        Ok(bytes) => bytes,
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Vec::new(),
        Err(_) => return vec![Entry::default()],
    };
    let length = length.map_or(bytes.len(), |length| length as usize);
    bytes.truncate(length);
    let (mut entries, mut rest) = (Vec::new(), &bytes[..]);
    while !rest.is_empty() {
        let entry;
        (entry, rest) =
            frame::decode(Stored::Checkpoints, rest).unwrap_or_else(|_| (Entry::default(), frame::skip_damage(rest)));
        entries.push(entry);
    }
    entries.extend((bytes.len() < length).then(Entry::default));
    entries
}

pub fn object_file(folder: &WrittenPath, id: ObjectId) -> PathBuf {
    folder.to_os().join("objects").join(id.to_string())
}

/// `None` if it is missing or damaged.
pub fn object(folder: &WrittenPath, id: ObjectId) -> Option<Vec<u8>> {
    let mut content = Vec::new();
    lz4_flex::frame::FrameDecoder::new(File::open(object_file(folder, id)).ok()?).read_to_end(&mut content).ok()?;
    id.names(&content).then_some(content)
}
