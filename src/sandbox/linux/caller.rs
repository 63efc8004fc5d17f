//! The thread that waits in a call: its memory, and what `/proc` says of it.

use std::hash::{DefaultHasher, Hash, Hasher};

use rustix::fs::{self, Mode, OFlags};
use rustix::io::{Errno, Result};

use super::{procfs, sys};
use crate::model::text::Text;
use crate::model::{limits, text};

const PAGE: u64 = 4096;
/// The kernel's own limit on one argument of a program.
const LONGEST_ARGUMENT: usize = 128 << 10;

#[derive(Clone, Copy)]
pub struct Caller {
    pub thread: u32,
    pub id: u64,
    pub arguments: [u64; 6],
}

/// One run of one program. A fork shares it, and starting a program makes another.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Image(u64);

/// The start of one of a thread's files in `/proc`, in one read.
fn read_entry(thread: u32, name: &str) -> Option<Vec<u8>> {
    let mut bytes = vec![0; 2048];
    let file = fs::open(procfs::entry(thread, name), OFlags::CLOEXEC, Mode::empty()).ok()?;
    let length = rustix::io::read(file, &mut bytes).ok()?;
    bytes.truncate(length);
    Some(bytes)
}

/// A number in a file of `/proc` that has a line for each field.
fn field(content: &[u8], name: &str, radix: u32) -> Option<u64> {
    let value = content.split(|byte| *byte == b'\n').skip(1).find_map(|line| line.strip_prefix(name.as_bytes()))?;
    u64::from_str_radix(str::from_utf8(value).ok()?.trim(), radix).ok()
}

/// A number in a thread's `status`.
pub fn status(thread: u32, name: &str, radix: u32) -> Option<u64> {
    field(&read_entry(thread, "status")?, name, radix)
}

pub fn process_of(thread: u32) -> u32 {
    status(thread, "Tgid:", 10).map_or(thread, |process| procfs::own(process as u32))
}

/// A process's parent and the time that it started, which tells it from a later one with the same number.
pub fn parent_and_start(process: u32) -> Option<(u32, u64)> {
    let stat = text::clean(&read_entry(process, "stat")?);
    let mut fields = stat.rsplit_once(") ")?.1.split(' ');
    Some((procfs::own(fields.nth(1)?.parse().ok()?), fields.nth(17)?.parse().ok()?))
}

/// The device number of its controlling terminal.
pub fn terminal_of(process: u32) -> Option<u64> {
    let stat = text::clean(&read_entry(process, "stat")?);
    stat.rsplit_once(") ")?.1.split(' ').nth(4)?.parse().ok().filter(|device| *device != 0)
}

/// It goes by the program's file and the random addresses that the kernel gave it, which the filter keeps from changing.
pub fn image_of(thread: u32) -> Option<Image> {
    let file = fs::stat(procfs::entry(thread, "exe")).ok()?;
    let mut hasher = DefaultHasher::new();
    (file.st_dev, file.st_ino, read_entry(thread, "auxv")?).hash(&mut hasher);
    Some(Image(hasher.finish()))
}

impl Caller {
    pub fn bytes(&self, address: u64, length: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        if length > 0 && sys::read_memory(self.thread, address, &mut bytes)? < length {
            Err(Errno::FAULT)
        } else {
            Ok(bytes)
        }
    }

    /// A string that ends within `most` bytes.
    pub fn string(&self, mut address: u64, most: usize) -> Result<Vec<u8>> {
        let mut string = Vec::new();
        while string.len() < most {
            // Most are short, and a read that crosses into a missing page fails as a whole.
            let length = (PAGE - address % PAGE).min(if string.is_empty() { 256 } else { PAGE });
            let piece = self.bytes(address, length as usize)?;
            let end = piece.iter().position(|byte| *byte == 0);
            string.extend_from_slice(&piece[..end.unwrap_or(piece.len())]);
            if end.is_some() {
                break;
            }
            address = address.wrapping_add(length);
        }
        if string.len() < most { Ok(string) } else { Err(Errno::NAMETOOLONG) }
    }

    /// A list of strings, as `execve` takes them.
    pub fn strings(&self, mut address: u64) -> Result<Vec<Text>> {
        let mut strings = Vec::new();
        let mut size = 0;
        while address != 0 {
            let pointers = self.bytes(address, ((PAGE - address % PAGE) as usize).clamp(8, 512) / 8 * 8)?;
            for pointer in pointers.as_chunks().0.iter().map(|bytes| u64::from_ne_bytes(*bytes)) {
                if pointer == 0 {
                    return Ok(strings);
                }
                let string = self
                    .string(pointer, LONGEST_ARGUMENT)
                    .map_err(|errno| if errno == Errno::NAMETOOLONG { Errno::TOOBIG } else { errno })?;
                size += string.len() + 8;
                strings.push(text::clean(&string));
            }
            if size > 4 * limits::TEXT_BYTES {
                return Err(Errno::TOOBIG);
            }
            address += pointers.len() as u64;
        }
        Ok(strings)
    }

    /// Takes some variables out of the list at an address, which it has made for a program that it is about to start.
    pub fn drop_variables(&self, address: u64, names: &[Text]) -> Result<()> {
        let variables = self.strings(address)?;
        let pointers = self.bytes(address, variables.len() * size_of::<u64>())?;
        let stays = |variable: &Text| !names.iter().any(|name| variable.split('=').next() == Some(name.as_str()));
        let kept = pointers.as_chunks::<8>().0.iter().zip(&variables).filter(|(_, variable)| stays(variable));
        let kept = Vec::from_iter(kept.map(|(pointer, _)| *pointer).chain([[0; 8]]));
        if kept.len() > variables.len() { Ok(()) } else { sys::write_memory(self.thread, address, kept.as_flattened()) }
    }

    /// The path of one of its entries in `/proc`.
    pub fn entry(&self, name: &str) -> String {
        procfs::entry(self.thread, name)
    }

    pub fn process(&self) -> u32 {
        process_of(self.thread)
    }

    /// Whether it has this descriptor, and for more than naming a place.
    pub fn is_open_for_use(&self, number: i32) -> bool {
        let flags = read_entry(self.thread, &format!("fdinfo/{number}")).and_then(|info| field(&info, "flags:", 8));
        flags.is_some_and(|flags| flags & libc::O_PATH as u64 == 0)
    }

    /// Takes on its umask, for what is made next, and returns that.
    pub fn adopt_umask(&self) -> Mode {
        let mask = Mode::from_raw_mode(status(self.thread, "Umask:", 8).unwrap_or(0o022) as u32);
        rustix::process::umask(mask);
        mask
    }

    /// Whether a signal waits for this very thread. One that is sent to a process goes to its first thread.
    pub fn has_signal(&self) -> bool {
        let Ok(status) = std::fs::read(self.entry("status")) else { return false };
        let [own, shared, blocked] =
            ["SigPnd:", "ShdPnd:", "SigBlk:"].map(|name| field(&status, name, 16).unwrap_or(0));
        let is_first = field(&status, "Tgid:", 10) == Some(procfs::listed(self.thread).into());
        (own | if is_first { shared } else { 0 }) & !blocked != 0
    }

    /// Its arguments or its environment, from `/proc`.
    pub fn list(&self, name: &str) -> Vec<Text> {
        let bytes = std::fs::read(self.entry(name)).unwrap_or_default();
        bytes.strip_suffix(&[0]).unwrap_or(&bytes).split(|byte| *byte == 0).map(text::clean).collect()
    }
}
