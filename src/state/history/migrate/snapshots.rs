//! Reading the file that release 0.1.0 wrote before one call.
//!
//! It is named `NANOSECONDS-CAUSE-BYTES-ID`, and has a line of JSON, and then the content of each plain file in turn.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};

use percent_encoding::percent_decode_str;
use serde::Deserialize;

use crate::host::{Stamp, platform};
use crate::model::path::{RealPath, WrittenPath};
use crate::model::stored::Stored;

pub struct Snapshot {
    pub id: String,
    /// Milliseconds since 1970.
    pub time: u64,
    pub project: RealPath,
    pub command: String,
    pub items: Vec<Item>,
    /// It is as long as it says.
    pub is_whole: bool,
}

pub struct Item {
    pub path: RealPath,
    pub stamp: Stamp,
    pub link: Option<WrittenPath>,
    /// Where a file's content starts.
    pub offset: u64,
}

#[derive(Deserialize)]
struct Manifest {
    version: u8,
    project: RealPath,
    command: String,
    entries: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    /// It is percent-encoded, as a link's target is.
    path: String,
    content: Content,
    mode: u32,
    modified: platform::Time,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Content {
    Folder,
    Link(String),
    Bytes(u64),
}

/// `None` if it cannot be told what is in it.
pub fn read(file: &WrittenPath) -> Option<Snapshot> {
    let [nanoseconds, _, _, id] = Vec::from_iter(file.name().split('-'))[..] else { return None };
    let (open, mut line) = (File::open(file.to_os()).ok()?, String::new());
    BufReader::new(&open).read_line(&mut line).ok()?;
    let manifest =
        serde_json::from_str(&line).ok().filter(|it: &Manifest| it.version == Stored::Snapshots.version())?;
    let decode = |encoded: &str| WrittenPath::clean(&Vec::from_iter(percent_decode_str(encoded)));
    let (mut items, mut offset) = (Vec::new(), line.len() as u64);
    for Entry { path, content, mode, modified } in manifest.entries {
        let (kind, size, link) = match content {
            Content::Folder => (platform::FOLDER_TYPE, 0, None),
            Content::Link(target) => (platform::LINK_TYPE, 0, Some(decode(&target))),
            Content::Bytes(size) => (platform::FILE_TYPE, size, None),
        };
        let stamp = Stamp { mode: kind | mode, size, modified, ..Stamp::default() };
        items.push(Item { path: RealPath::assume(decode(&path)), stamp, link, offset });
        offset = offset.saturating_add(size);
    }
    Some(Snapshot {
        id: id.to_owned(),
        time: nanoseconds.parse::<u64>().ok()? / 1_000_000,
        project: manifest.project,
        command: manifest.command,
        items,
        is_whole: open.metadata().ok()?.len() == offset,
    })
}

/// `None` if the snapshot is cut short.
pub fn content(file: &WrittenPath, offset: u64, size: u64) -> Option<Vec<u8>> {
    let (mut open, mut content) = (File::open(file.to_os()).ok()?, Vec::new());
    open.seek(SeekFrom::Start(offset)).ok()?;
    (open.take(size).read_to_end(&mut content).ok()? as u64 == size).then_some(content)
}
