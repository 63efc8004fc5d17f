//! Telling whether a file has changed, without reading it.

use std::ffi::OsStr;
use std::io;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use super::clock;
use super::platform::{self, Folder, Status, Time};
use crate::model::path::{Kind, WrittenPath};

/// A file system's clock moves in ticks of at most this length, or else in whole seconds.
pub const TICK: Duration = Duration::from_millis(20);

/// What the file system says of a path. Only a write through a memory map can leave all of it as it was.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stamp {
    /// The type and the permissions.
    pub mode: u32,
    pub size: u64,
    pub inode: u64,
    pub modified: Time,
    /// When the content or the mode last changed. No program can set this.
    pub changed: Time,
}

impl From<Status> for Stamp {
    fn from(Status { mode, size, inode, modified, changed }: Status) -> Stamp {
        Stamp { mode, size, inode, modified, changed: clock::shown(changed) }
    }
}

impl Stamp {
    /// `None` if nothing is there. A link is not followed.
    pub fn of(path: &WrittenPath) -> io::Result<Option<Stamp>> {
        Ok(platform::status(&path.to_os())?.map(Stamp::from))
    }

    /// The same for a name in a folder that is open, which spares the kernel the walk down to it.
    pub fn at(folder: &Folder, name: &OsStr) -> io::Result<Option<Stamp>> {
        Ok(folder.status(name)?.map(Stamp::from))
    }

    /// The present, as a file's time would have it.
    pub fn now() -> Time {
        let since = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        clock::shown((since.as_secs() as i64, since.subsec_nanos()))
    }

    pub fn kind(&self) -> Kind {
        match self.mode & platform::TYPE_BITS {
            platform::FILE_TYPE => Kind::File,
            platform::FOLDER_TYPE => Kind::Folder,
            platform::LINK_TYPE => Kind::Link,
            _ => Kind::Other,
        }
    }

    pub fn permissions(&self) -> u32 {
        self.mode & 0o7777
    }

    /// Whether a write from now on could still get the same time.
    pub fn is_fresh(&self) -> bool {
        self.was_fresh_at(Stamp::now())
    }

    pub fn was_fresh_at(&self, time: Time) -> bool {
        let since_1970 =
            |(seconds, nanoseconds): Time| Duration::new(seconds.try_into().unwrap_or_default(), nanoseconds);
        let tick = if self.changed.1 == 0 { Duration::from_secs(2) } else { TICK };
        since_1970(time).abs_diff(since_1970(self.changed)) < tick
    }

    /// Whether both are of one file that has not been written in between, though it may have been moved.
    pub fn is_of_same_file(&self, other: &Stamp) -> bool {
        (self.kind(), self.inode, self.size, self.modified) == (other.kind(), other.inode, other.size, other.modified)
    }
}
