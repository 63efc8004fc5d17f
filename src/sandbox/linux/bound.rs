//! The Unix sockets that were bound inside the wall, by this command or by an earlier one in the project.
//!
//! A server that one call starts is in another sandbox than the next call, so each socket has a record in the state folder.

use std::collections::HashMap;
use std::time::SystemTime;

use rustix::fs::{self, AtFlags, CWD, StatxFlags};

use super::lineage::SHORTEST_TO_PRUNE;
use crate::host::Host;
use crate::model::path::RealPath;
use crate::model::stored::Stored;
use crate::model::text;
use crate::state::{self, frame};

/// The kernel makes a socket's file within so many seconds of the supervisor's yes.
const SECONDS_TO_BIND: u64 = 2;

/// Each has a number by which it is told from a later one of the same name: the time by which a file was made, or else the
/// socket's inode.
#[derive(Default)]
pub struct Bound {
    paths: HashMap<RealPath, u64>,
    abstract_names: HashMap<Vec<u8>, u64>,
    prune_at: usize,
}

fn record_name(host: &Host, socket: &str) -> String {
    text::digest(&format!("{}\0{socket}", host.project.as_str()))[..32].to_owned()
}

/// Without the record, only this sandbox can reach the socket.
fn write_record(host: &Host, socket: &str, number: u64) {
    let (folder, content) = (host.stored(Stored::Sockets), frame::encode(Stored::Sockets, &number));
    let _ = state::write_private(&folder.to_os(), &record_name(host, socket), &content);
}

fn read_record(host: &Host, socket: &str) -> Option<u64> {
    let stored = std::fs::read(host.stored(Stored::Sockets).join(&record_name(host, socket)).to_os()).ok()?;
    Some(frame::decode(Stored::Sockets, &stored).ok()?.0)
}

/// The inode of the open socket that has an abstract name.
fn inode_of(name: &[u8], listed: &[u8]) -> Option<u64> {
    // The list has `@` for each zero byte.
    let shown = Vec::from_iter([b' '].into_iter().chain(name.iter().map(|it| if *it == 0 { b'@' } else { *it })));
    let lines = listed.split(|byte| *byte == b'\n').filter_map(|line| str::from_utf8(line.strip_suffix(&*shown)?).ok());
    // Its connections have its name too, and are newer.
    lines.filter_map(|fields| fields.split_whitespace().nth(6)?.parse().ok()).filter(|inode| *inode > 0).min()
}

fn open_sockets() -> Vec<u8> {
    std::fs::read("/proc/net/unix").unwrap_or_default()
}

impl Bound {
    /// A socket is about to be made there, or has just been moved there.
    pub fn add_path(&mut self, host: &Host, real: RealPath) {
        self.prune(host);
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        write_record(host, real.as_str(), now + SECONDS_TO_BIND);
        self.paths.insert(real, now + SECONDS_TO_BIND);
    }

    pub fn add_abstract(&mut self, host: &Host, name: Vec<u8>, inode: u64) {
        self.prune(host);
        write_record(host, &text::clean(&name), inode);
        self.abstract_names.insert(name, inode);
    }

    pub fn has_path(&self, host: &Host, real: &RealPath) -> bool {
        let made_by = self.paths.get(real).copied().max(read_record(host, real.as_str()));
        let found = fs::statx(CWD, &*real.to_os(), AtFlags::SYMLINK_NOFOLLOW, StatxFlags::BTIME | StatxFlags::MTIME);
        found.ok().zip(made_by).is_some_and(|(found, made_by)| {
            let has_birth = StatxFlags::from_bits_retain(found.stx_mask).contains(StatxFlags::BTIME);
            (if has_birth { found.stx_btime } else { found.stx_mtime }).tv_sec <= made_by.cast_signed()
        })
    }

    pub fn has_abstract(&self, host: &Host, name: &[u8]) -> bool {
        let known = [self.abstract_names.get(name).copied(), read_record(host, &text::clean(name))];
        known != [None, None] && inode_of(name, &open_sockets()).is_none_or(|inode| known.contains(&Some(inode)))
    }

    pub fn forget(&mut self, host: &Host, real: &RealPath) {
        self.paths.remove(real);
        let _ = std::fs::remove_file(host.stored(Stored::Sockets).join(&record_name(host, real.as_str())).to_os());
    }

    fn prune(&mut self, host: &Host) {
        if self.paths.len() + self.abstract_names.len() < self.prune_at {
            return;
        }
        state::remove_expired(host, Stored::Sockets);
        self.paths.retain(|path, _| path.to_os().exists());
        let listed = open_sockets();
        self.abstract_names.retain(|name, _| inode_of(name, &listed).is_some());
        self.prune_at = SHORTEST_TO_PRUNE.max(2 * (self.paths.len() + self.abstract_names.len()));
    }
}
