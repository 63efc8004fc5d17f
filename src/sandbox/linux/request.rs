//! System calls, decoded. This is the only place that knows which argument of which call is what.
//!
//! All that a call has in the caller's memory is copied here, once, so that nothing can change after it has been judged.

use libc::c_long;
use rustix::fs::{self, AtFlags, Gid, Mode, OFlags, RenameFlags, Uid, XattrFlags};
use rustix::io::{Errno, Result};

use super::caller::Caller;
use crate::model::effect::Access;
use crate::model::limits;
use crate::model::path::LastLink;
use crate::model::text::Text;

const LARGEST_ATTRIBUTE: usize = 64 << 10;
const LONGEST_ATTRIBUTE_NAME: usize = 256;
const LONGEST_ADDRESS: usize = 128;

pub enum Request {
    Open {
        path: Named,
        flags: OFlags,
        mode: Mode,
    },
    Make {
        path: Named,
        entry: NewEntry,
    },
    Remove {
        path: Named,
        flags: AtFlags,
    },
    Rename {
        from: Named,
        to: Named,
        flags: RenameFlags,
    },
    Link {
        from: Target,
        to: Named,
    },
    /// A change to a file that stays where it is.
    Alter {
        file: Target,
        change: Change,
    },
    /// `variables` is an address. They are read only if the program exists.
    Execute {
        program: Target,
        argv: u64,
        variables: u64,
    },
    Connect {
        socket: i32,
        address: Vec<u8>,
    },
    Bind {
        socket: i32,
        address: Vec<u8>,
    },
    /// A pair of datagram sockets, with the flags of their type, and the address for their numbers.
    SocketPair {
        flags: i32,
        numbers: u64,
    },
    /// It maps a file as code.
    LoadCode {
        descriptor: i32,
    },
    /// It traces another process, or reads or writes its memory.
    Inspect {
        thread: u32,
    },
}

/// A path, and the descriptor of the folder that it is read from.
pub struct Named {
    pub folder: i32,
    pub path: Vec<u8>,
}

/// How a call names something that exists.
pub enum Target {
    Path(Named, LastLink),
    Descriptor(i32),
}

pub enum NewEntry {
    Folder(Mode),
    Node { kind_and_mode: u32, device: u64 },
    Symlink(Vec<u8>),
}

pub enum Change {
    Size(i64),
    Mode(Mode),
    Owner(Option<Uid>, Option<Gid>),
    Times(fs::Timestamps),
    SetAttribute { name: Vec<u8>, value: Vec<u8>, flags: XattrFlags },
    RemoveAttribute(Vec<u8>),
}

/// Where a call has a path: the argument with the folder's descriptor, if any, and the one with the path.
type At = (Option<usize>, usize);
const FIRST: At = (None, 0);
const FIRST_AT: At = (Some(0), 1);

/// How a call's arguments are laid out. Further ones follow the path.
#[derive(Clone, Copy)]
pub enum Shape {
    Open(At),
    /// `creat`
    #[cfg_attr(not(target_arch = "x86_64"), allow(dead_code, reason = "only x86-64 has this call"))]
    Create,
    MakeFolder(At),
    MakeNode(At),
    Symlink(At),
    /// With the flags that it has, or `None` if they are an argument.
    Remove(At, Option<i32>),
    Rename(At, At, Flags),
    Link(At, At, Flags),
    /// By path, or else by descriptor.
    Alter(Aspect, Option<(At, LastLink)>),
    Execute(At),
    Connect,
    Bind,
    SocketPair,
    LoadCode,
    /// With the argument that has the other process.
    Inspect(usize),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Flags {
    None,
    Last,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Aspect {
    Size,
    Mode,
    Owner,
    Times,
    SetAttribute,
    RemoveAttribute,
}

#[rustfmt::skip]
pub const SHAPES: &[(c_long, Shape)] = &[
    (libc::SYS_openat, Shape::Open(FIRST_AT)),
    (libc::SYS_mmap, Shape::LoadCode),
    (libc::SYS_execve, Shape::Execute(FIRST)),
    (libc::SYS_execveat, Shape::Execute(FIRST_AT)),
    (libc::SYS_connect, Shape::Connect),
    (libc::SYS_bind, Shape::Bind),
    (libc::SYS_socketpair, Shape::SocketPair),
    (libc::SYS_ptrace, Shape::Inspect(1)),
    (libc::SYS_process_vm_readv, Shape::Inspect(0)),
    (libc::SYS_process_vm_writev, Shape::Inspect(0)),
    (libc::SYS_mkdirat, Shape::MakeFolder(FIRST_AT)),
    (libc::SYS_mknodat, Shape::MakeNode(FIRST_AT)),
    (libc::SYS_symlinkat, Shape::Symlink((Some(1), 2))),
    (libc::SYS_unlinkat, Shape::Remove(FIRST_AT, None)),
    (if cfg!(target_arch = "x86_64") { 264 } else { 38 }, Shape::Rename(FIRST_AT, (Some(2), 3), Flags::None)), // renameat
    (libc::SYS_renameat2, Shape::Rename(FIRST_AT, (Some(2), 3), Flags::Last)),
    (libc::SYS_linkat, Shape::Link(FIRST_AT, (Some(2), 3), Flags::Last)),
    (libc::SYS_truncate, Shape::Alter(Aspect::Size, Some((FIRST, LastLink::Follow)))),
    (libc::SYS_fchmod, Shape::Alter(Aspect::Mode, None)),
    (libc::SYS_fchmodat, Shape::Alter(Aspect::Mode, Some((FIRST_AT, LastLink::Follow)))),
    (libc::SYS_fchown, Shape::Alter(Aspect::Owner, None)),
    (libc::SYS_fchownat, Shape::Alter(Aspect::Owner, Some((FIRST_AT, LastLink::Follow)))),
    (libc::SYS_utimensat, Shape::Alter(Aspect::Times, Some((FIRST_AT, LastLink::Follow)))),
    (libc::SYS_setxattr, Shape::Alter(Aspect::SetAttribute, Some((FIRST, LastLink::Follow)))),
    (libc::SYS_lsetxattr, Shape::Alter(Aspect::SetAttribute, Some((FIRST, LastLink::Keep)))),
    (libc::SYS_fsetxattr, Shape::Alter(Aspect::SetAttribute, None)),
    (libc::SYS_removexattr, Shape::Alter(Aspect::RemoveAttribute, Some((FIRST, LastLink::Follow)))),
    (libc::SYS_lremovexattr, Shape::Alter(Aspect::RemoveAttribute, Some((FIRST, LastLink::Keep)))),
    (libc::SYS_fremovexattr, Shape::Alter(Aspect::RemoveAttribute, None)),
    #[cfg(target_arch = "x86_64")] (libc::SYS_open, Shape::Open(FIRST)),
    #[cfg(target_arch = "x86_64")] (libc::SYS_creat, Shape::Create),
    #[cfg(target_arch = "x86_64")] (libc::SYS_mkdir, Shape::MakeFolder(FIRST)),
    #[cfg(target_arch = "x86_64")] (libc::SYS_mknod, Shape::MakeNode(FIRST)),
    #[cfg(target_arch = "x86_64")] (libc::SYS_symlink, Shape::Symlink((None, 1))),
    #[cfg(target_arch = "x86_64")] (libc::SYS_unlink, Shape::Remove(FIRST, Some(0))),
    #[cfg(target_arch = "x86_64")] (libc::SYS_rmdir, Shape::Remove(FIRST, Some(libc::AT_REMOVEDIR))),
    #[cfg(target_arch = "x86_64")] (libc::SYS_rename, Shape::Rename(FIRST, (None, 1), Flags::None)),
    #[cfg(target_arch = "x86_64")] (libc::SYS_link, Shape::Link(FIRST, (None, 1), Flags::None)),
    #[cfg(target_arch = "x86_64")] (libc::SYS_chmod, Shape::Alter(Aspect::Mode, Some((FIRST, LastLink::Follow)))),
    #[cfg(target_arch = "x86_64")] (libc::SYS_chown, Shape::Alter(Aspect::Owner, Some((FIRST, LastLink::Follow)))),
    #[cfg(target_arch = "x86_64")] (libc::SYS_lchown, Shape::Alter(Aspect::Owner, Some((FIRST, LastLink::Keep)))),
];

fn mode(argument: u64) -> Mode {
    Mode::from_raw_mode(argument as u32 & 0o7777)
}

impl Shape {
    pub fn of(number: c_long) -> Option<Shape> {
        SHAPES.iter().find(|(known, _)| *known == number).map(|(_, shape)| *shape)
    }

    /// Whether the kernel may be left to make such a call unseen.
    pub fn is_held_by_landlock(self) -> bool {
        use Shape::{Create, MakeFolder, MakeNode, Open, Remove, Symlink};
        matches!(self, Open(_) | Create | MakeFolder(_) | MakeNode(_) | Symlink(_) | Remove(..))
    }

    /// Whether it is an open that truncates without asking to write. Landlock's second version does not stop that.
    pub fn truncates_unasked(self, caller: &Caller) -> bool {
        let Shape::Open((_, path)) = self else { return false };
        let flags = caller.arguments[path + 1] as i32;
        flags & libc::O_TRUNC != 0 && !matches!(flags & libc::O_ACCMODE, libc::O_WRONLY | libc::O_RDWR)
    }

    pub fn decode(self, caller: &Caller) -> Result<Request> {
        let arguments = &caller.arguments;
        let after = |(_, path): At, offset: usize| arguments[path + offset];
        let last_flags = |at: At, flags: Flags| if flags == Flags::Last { after(at, 1) as i32 } else { 0 };
        let make = |at: At, entry: NewEntry| Ok(Request::Make { path: named(caller, at)?, entry });
        match self {
            Shape::Open(at) => {
                let flags = OFlags::from_bits_retain(after(at, 1) as u32);
                Ok(Request::Open { path: named(caller, at)?, flags, mode: mode(after(at, 2)) })
            }
            Shape::Create => {
                let flags = OFlags::CREATE | OFlags::WRONLY | OFlags::TRUNC;
                Ok(Request::Open { path: named(caller, FIRST)?, flags, mode: mode(after(FIRST, 1)) })
            }
            Shape::MakeFolder(at) => make(at, NewEntry::Folder(mode(after(at, 1)))),
            Shape::MakeNode(at) => {
                make(at, NewEntry::Node { kind_and_mode: after(at, 1) as u32, device: after(at, 2) })
            }
            Shape::Symlink(at) => make(at, NewEntry::Symlink(caller.string(arguments[0], limits::PATH_BYTES)?)),
            Shape::Remove(at, flags) => {
                let flags = only(flags.unwrap_or(after(at, 1) as i32), libc::AT_REMOVEDIR)?;
                Ok(Request::Remove { path: named(caller, at)?, flags: AtFlags::from_bits_retain(flags as u32) })
            }
            Shape::Rename(from, to, flags) => {
                let flags = RenameFlags::from_bits_retain(last_flags(to, flags) as u32);
                let is_mixed = flags.contains(RenameFlags::EXCHANGE) && flags != RenameFlags::EXCHANGE;
                if is_mixed
                    || flags.bits() > (RenameFlags::NOREPLACE | RenameFlags::EXCHANGE | RenameFlags::WHITEOUT).bits()
                {
                    return Err(Errno::INVAL);
                }
                Ok(Request::Rename { from: named(caller, from)?, to: named(caller, to)?, flags })
            }
            Shape::Link(from, to, flags) => {
                let flags = only(last_flags(to, flags), libc::AT_SYMLINK_FOLLOW | libc::AT_EMPTY_PATH)?;
                Ok(Request::Link { from: target(caller, from, LastLink::Keep, flags)?, to: named(caller, to)? })
            }
            Shape::Alter(aspect, place) => alter(caller, aspect, place),
            Shape::Execute(at) => {
                let flags = if at == FIRST { 0 } else { after(at, 3) as i32 & libc::AT_EMPTY_PATH };
                let program = target(caller, at, LastLink::Follow, flags)?;
                Ok(Request::Execute { program, argv: after(at, 1), variables: after(at, 2) })
            }
            Shape::Connect => Ok(Request::Connect { socket: arguments[0] as i32, address: address(caller)? }),
            Shape::Bind => Ok(Request::Bind { socket: arguments[0] as i32, address: address(caller)? }),
            Shape::SocketPair => Ok(Request::SocketPair { flags: arguments[1] as i32 & !0xf, numbers: arguments[3] }),
            Shape::LoadCode => Ok(Request::LoadCode { descriptor: arguments[4] as i32 }),
            Shape::Inspect(index) => Ok(Request::Inspect { thread: arguments[index] as u32 }),
        }
    }
}

impl Request {
    /// Whether it makes something that must be new and is for its owner alone, as a temporary file or folder is.
    pub fn is_temporary(&self) -> bool {
        let is_private = |mode: &Mode| !mode.intersects(Mode::RWXG | Mode::RWXO);
        match self {
            Request::Open { flags, mode, .. } => flags.contains(OFlags::CREATE | OFlags::EXCL) && is_private(mode),
            Request::Make { entry: NewEntry::Folder(mode), .. } => is_private(mode),
            _ => false,
        }
    }

    /// What it does to files or to the network. `None` for what only concerns processes.
    pub fn access(&self) -> Option<Access> {
        match self {
            Request::Execute { .. }
            | Request::SocketPair { .. }
            | Request::LoadCode { .. }
            | Request::Inspect { .. } => None,
            Request::Open { flags, .. } if !flags.intersects(OFlags::ACCMODE | OFlags::CREATE | OFlags::TRUNC) => {
                Some(Access::Read)
            }
            Request::Remove { .. } => Some(Access::Delete),
            _ => Some(Access::Write),
        }
    }
}

impl Target {
    /// The path as it was written. Empty for a descriptor.
    pub fn written(&self) -> Text {
        match self {
            Target::Path(named, _) => crate::model::text::clean(&named.path),
            Target::Descriptor(_) => Text::default(),
        }
    }
}

fn only(flags: i32, known: i32) -> Result<i32> {
    if flags & !known == 0 { Ok(flags) } else { Err(Errno::INVAL) }
}

fn named(caller: &Caller, (folder, path): At) -> Result<Named> {
    let folder = folder.map_or(libc::AT_FDCWD, |index| caller.arguments[index] as i32);
    Ok(Named { folder, path: caller.string(caller.arguments[path], limits::PATH_BYTES)? })
}

/// `usual` is what the call does with a last link unless its `flags` say otherwise.
fn target(caller: &Caller, at: At, usual: LastLink, flags: i32) -> Result<Target> {
    let named = named(caller, at)?;
    Ok(if named.path.is_empty() && flags & libc::AT_EMPTY_PATH != 0 {
        Target::Descriptor(named.folder)
    } else if flags & libc::AT_SYMLINK_NOFOLLOW != 0 {
        Target::Path(named, LastLink::Keep)
    } else {
        Target::Path(named, if flags & libc::AT_SYMLINK_FOLLOW != 0 { LastLink::Follow } else { usual })
    })
}

fn address(caller: &Caller) -> Result<Vec<u8>> {
    match caller.arguments[2] as u32 as usize {
        length @ ..=LONGEST_ADDRESS => caller.bytes(caller.arguments[1], length),
        _ => Err(Errno::INVAL),
    }
}

fn alter(caller: &Caller, aspect: Aspect, place: Option<(At, LastLink)>) -> Result<Request> {
    let rest = &caller.arguments[place.map_or(0, |((_, path), _)| path) + 1..];
    let flags = match aspect {
        Aspect::Owner if place.is_some_and(|(at, _)| at == FIRST_AT) => rest[2] as i32,
        Aspect::Times => rest[1] as i32,
        _ => 0,
    };
    let flags = only(flags, libc::AT_SYMLINK_NOFOLLOW | libc::AT_EMPTY_PATH)?;
    // `futimens` is `utimensat` with no path.
    let file = match place.filter(|((_, path), _)| aspect != Aspect::Times || caller.arguments[*path] != 0) {
        Some((at, last_link)) => target(caller, at, last_link, flags)?,
        None if caller.is_open_for_use(caller.arguments[0] as i32) => Target::Descriptor(caller.arguments[0] as i32),
        None => return Err(Errno::BADF),
    };
    let id = |raw: u64| Some(raw as u32).filter(|id| *id != u32::MAX);
    let name = || match caller.string(rest[0], LONGEST_ATTRIBUTE_NAME) {
        Err(Errno::NAMETOOLONG) => Err(Errno::RANGE),
        name => name,
    };
    let change = match aspect {
        Aspect::Size if (rest[0] as i64) < 0 => return Err(Errno::INVAL),
        Aspect::Size => Change::Size(rest[0] as i64),
        Aspect::Mode => Change::Mode(mode(rest[0])),
        Aspect::Owner => Change::Owner(id(rest[0]).map(Uid::from_raw), id(rest[1]).map(Gid::from_raw)),
        Aspect::Times => Change::Times(times(caller, rest[0])?),
        Aspect::SetAttribute if rest[2] as usize > LARGEST_ATTRIBUTE => return Err(Errno::TOOBIG),
        Aspect::SetAttribute => Change::SetAttribute {
            name: name()?,
            value: caller.bytes(rest[1], rest[2] as usize)?,
            flags: XattrFlags::from_bits_retain(rest[3] as u32),
        },
        Aspect::RemoveAttribute => Change::RemoveAttribute(name()?),
    };
    Ok(Request::Alter { file, change })
}

/// The two times at an address, or now.
fn times(caller: &Caller, address: u64) -> Result<fs::Timestamps> {
    let bytes = if address == 0 {
        [0, fs::UTIME_NOW, 0, fs::UTIME_NOW].map(i64::to_ne_bytes).concat()
    } else {
        caller.bytes(address, 32)?
    };
    let number = |index: usize| i64::from_ne_bytes(bytes.as_chunks().0[index]);
    let time = |index: usize| fs::Timespec { tv_sec: number(index), tv_nsec: number(index + 1) };
    Ok(fs::Timestamps { last_access: time(0), last_modification: time(2) })
}
