//! What a path held at one moment.

use std::fs;

use serde::{Deserialize, Serialize};

use super::blobs::BlobId;
use crate::host::Stamp;
use crate::model::path::{Kind, RealPath, WrittenPath};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Version {
    pub content: Content,
    pub stamp: Stamp,
    pub author: Author,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Content {
    /// With the reason why some of what is in it is not listed.
    Folder(Option<Omission>),
    Link(WrittenPath),
    File(BlobId),
    /// An SQLite file with its journal folded in.
    Database(BlobId),
    Unsaved(Omission),
}

/// Why something is not saved.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Omission {
    /// A tool has filled the folder, and can fill it again.
    Regenerable,
    TooLarge,
    Unreadable,
    /// It has not been read yet.
    Pending,
    /// Nobody has looked, as in a folder outside the project.
    Unwatched,
}

/// Whose work is in a file, beyond what a commit has.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Author {
    /// git had it as it is.
    Commit,
    /// Only this session's.
    Session(SessionTag),
    /// Some of it may be the user's, or another session's.
    User,
}

/// A session's name, in a few bytes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SessionTag([u8; 8]);

impl SessionTag {
    pub fn of(session: &str) -> SessionTag {
        let mut tag = [0; 8];
        blake3::Hasher::new().update(session.as_bytes()).finalize_xof().fill(&mut tag);
        SessionTag(tag)
    }
}

impl Omission {
    /// Whether the user has to be told, since work may be lost by it.
    pub fn is_a_gap(self) -> bool {
        matches!(self, Omission::TooLarge | Omission::Unreadable | Omission::Pending)
    }
}

impl Version {
    /// All that can be said of what is at a path without opening it.
    pub fn unread(real: &RealPath, stamp: Stamp) -> Version {
        let content = match stamp.kind() {
            Kind::Folder => Content::Folder(None),
            Kind::Link => match fs::read_link(real.to_os()) {
                Ok(target) => Content::Link(WrittenPath::clean(&target)),
                Err(_) => Content::Unsaved(Omission::Unreadable),
            },
            _ => Content::Unsaved(Omission::Pending),
        };
        Version { content, stamp, author: Author::User }
    }

    pub fn is_folder(&self) -> bool {
        matches!(self.content, Content::Folder(_))
    }

    pub fn blob(&self) -> Option<BlobId> {
        match self.content {
            Content::File(id) | Content::Database(id) => Some(id),
            _ => None,
        }
    }

    /// Why it, or a part of what is in it, is not saved.
    pub fn omission(&self) -> Option<Omission> {
        match self.content {
            Content::Folder(omission) => omission,
            Content::Unsaved(omission) => Some(omission),
            _ => None,
        }
    }

    /// Whether nothing but its stamp says what a file holds.
    pub fn is_unread(&self) -> bool {
        matches!(self.content, Content::Unsaved(_)) || self.blob().is_some_and(BlobId::is_of_whole_file)
    }

    /// Where the content is not known, it must not have been touched.
    pub fn has_content_of(&self, other: &Version) -> bool {
        match (&self.content, &other.content) {
            (Content::Folder(Some(omission)), Content::Folder(_)) if omission.is_a_gap() => {
                self.stamp.inode == other.stamp.inode
            }
            (Content::Folder(_), Content::Folder(_)) => true,
            _ if self.is_unread() || other.is_unread() => {
                self.stamp.is_of_same_file(&other.stamp) || self.blob().is_some_and(|id| other.blob() == Some(id))
            }
            (own, others) => own == others,
        }
    }
}

/// Whether both have the same content and mode, or neither is there.
pub fn are_alike(one: Option<&Version>, other: Option<&Version>) -> bool {
    match (one, other) {
        (Some(one), Some(other)) => one.has_content_of(other) && one.stamp.mode == other.stamp.mode,
        (one, other) => one.is_none() && other.is_none(),
    }
}
