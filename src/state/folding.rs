//! Which notices have been sent, so that the user hears of each thing once, and is not flooded.
//!
//! A mark is an empty file, with the version in its name. Only one process can make it, and that works on a disk that has
//! no room for content, which is when saves fail.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use crate::host::{Host, platform};
use crate::model::call::CallId;
use crate::model::stored::Stored;
use crate::model::text;

/// A session sends at most so many notices of one kind in so many minutes.
const BURST: usize = 5;
pub const BURST_MINUTES: u64 = 10;

#[derive(Debug, PartialEq)]
pub enum Turn {
    Send,
    /// The next ones of its kind will be folded for a while.
    SendAsLast,
    Fold,
}

/// Makes the folder while the disk has room for one.
pub fn prepare(host: &Host) -> Result<()> {
    super::in_either_place(host, Stored::Notices, super::make_private_folder)
}

/// What is to become of a notice of this `kind` about this `subject`. Where no mark can be kept, it is sent.
pub fn claim(host: &Host, id: &CallId, kind: &str, subject: &str) -> Turn {
    super::remove_expired(host, Stored::Notices);
    let stem = format!("{}-{}-{kind}", Stored::Notices.version(), super::session_key(host, id));
    let turn = super::in_either_place(host, Stored::Notices, |folder| claim_in(folder, &stem, subject));
    turn.unwrap_or(Turn::Send)
}

fn claim_in(folder: &Path, stem: &str, subject: &str) -> Result<Turn> {
    super::make_private_folder(folder)?;
    let of_subject = folder.join(format!("{stem}-{}", &text::digest(subject)[..16]));
    if !take(&of_subject, Stored::Notices.lifetime())? {
        return Ok(Turn::Fold);
    }
    for place in 1..=BURST {
        if take(&folder.join(format!("{stem}-{place}")), Duration::from_secs(BURST_MINUTES * 60))? {
            return Ok(if place == BURST { Turn::SendAsLast } else { Turn::Send });
        }
    }
    // The user has not heard of it, so it may be sent if it comes up again.
    fs::remove_file(of_subject)?;
    Ok(Turn::Fold)
}

/// Makes a mark, unless there is one that is younger than `lifetime`. Returns whether it did.
fn take(mark: &Path, lifetime: Duration) -> Result<bool> {
    let made = fs::symlink_metadata(mark).and_then(|found| found.modified());
    if made.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > lifetime)) {
        // Another process may have been quicker.
        let _ = fs::remove_file(mark);
    }
    match platform::private_file().write(true).create_new(true).open(mark) {
        Ok(_) => Ok(true),
        Err(cause) if cause.kind() == ErrorKind::AlreadyExists => Ok(false),
        Err(cause) => Err(cause.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::Turn::{Fold, Send, SendAsLast};
    use super::*;

    #[test]
    fn repeats_and_floods_are_folded_and_what_was_held_back_comes_later() {
        let folder = tempfile::tempdir().unwrap();
        let claim = |subject| claim_in(folder.path(), "kind", subject).unwrap();
        assert_eq!(["a", "a", "b", "c", "d", "e", "f"].map(claim), [Send, Fold, Send, Send, Send, SendAsLast, Fold]);
        assert_eq!(claim_in(folder.path(), "other-kind", "f").unwrap(), Send);

        let earlier = std::time::SystemTime::now() - Duration::from_secs(BURST_MINUTES * 60 + 1);
        for mark in fs::read_dir(folder.path()).unwrap() {
            fs::File::options().write(true).open(mark.unwrap().path()).unwrap().set_modified(earlier).unwrap();
        }
        assert_eq!(["a", "f"].map(claim), [Fold, Send]);
    }
}
