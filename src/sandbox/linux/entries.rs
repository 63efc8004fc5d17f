//! Making, removing, renaming and linking the entries of folders.
//!
//! Landlock cannot tell a socket or a protected name from any other, so renames and links are always made here.

use std::os::fd::AsFd;

use rustix::fs::{self, AtFlags, CWD, FileType, Mode, RenameFlags};
use rustix::io::Errno;

use super::caller::Caller;
use super::landlock::{READ, WRITE};
use super::request::{Named, NewEntry, Target};
use super::resolve::{Slot, kind_of, through};
use super::supervisor::{Answer, Handled, Supervisor};
use crate::model::effect::Intent;
use crate::model::path::{Kind, LastLink, RealPath};
use crate::model::rule::Rule;
use crate::policy::Finding;
use crate::sandbox::judge::Question;
use crate::sandbox::plan::Operation;

impl Supervisor<'_> {
    /// Refuses to put something else in the place of a folder that has, or would have, something protected inside.
    fn check_below(&self, folder: &RealPath) -> Handled<()> {
        match self.plan.objection_below(folder) {
            // An approval of what is inside would not lift this.
            Some(objection) => Err(Finding { subject: Default::default(), ..objection }.into()),
            None => Ok(()),
        }
    }

    pub fn make(&mut self, caller: &Caller, named: &Named, entry: &NewEntry) -> Handled {
        let slot = caller.slot(named, LastLink::Keep)?;
        let kind = if matches!(entry, NewEntry::Folder(_)) { Kind::Folder } else { Kind::File };
        if slot.found()?.is_some() {
            return Err(Errno::EXIST.into());
        }
        self.note_copy(caller, &slot.real);
        self.check(caller, Operation::Make, &slot.real, kind)?;
        if matches!(entry, NewEntry::Symlink(_)) {
            self.check_below(&slot.real)?;
        } else if kind == Kind::Folder {
            self.note_new_folder(&slot.real);
        }
        if self.landlock.grants(&slot.parent.real, WRITE) {
            return Ok(Answer::Kernel);
        }
        let (parent, name, mask) = (slot.parent.handle.as_fd(), &slot.name[..], caller.adopt_umask());
        self.confirm(caller)?;
        Ok(Answer::Done(match entry {
            NewEntry::Folder(mode) => {
                let spares_mode = mode.difference(mask | Mode::SUID | Mode::SGID);
                let is_made = self.wants_spare(&slot) && self.spares.make_folder(parent, name, spares_mode);
                if is_made { Ok(()) } else { fs::mkdirat(parent, name, *mode) }
            }
            NewEntry::Symlink(target) => fs::symlinkat(&target[..], parent, name),
            NewEntry::Node { kind_and_mode, device } => {
                let is_plain = kind_and_mode & libc::S_IFMT == 0;
                let form = if is_plain { FileType::RegularFile } else { FileType::from_raw_mode(*kind_and_mode) };
                fs::mknodat(parent, name, form, Mode::from_raw_mode(*kind_and_mode), *device)
            }
        }))
    }

    /// Whether a new folder is an ordinary one that Landlock would know nothing of, and inherits nothing from its parent.
    fn wants_spare(&self, slot: &Slot) -> bool {
        let parent = through(&slot.parent.handle);
        !self.landlock.grants(&slot.parent.real, READ)
            && self.plan.objection_below(&slot.real).is_none()
            && self.plan.objection(Intent::Change, &slot.real, Kind::Folder).is_none()
            && fs::stat(&parent).is_ok_and(|found| found.st_mode & libc::S_ISGID == 0)
            && fs::getxattr(&parent, "system.posix_acl_default", &mut [0u8; 0]).is_err()
    }

    pub fn remove(&mut self, caller: &Caller, named: &Named, flags: AtFlags) -> Handled {
        let slot = caller.slot(named, LastLink::Keep)?;
        let found = slot.found()?.ok_or(Errno::NOENT)?;
        let (parent, name) = (slot.parent.handle.as_fd(), &slot.name[..]);
        if slot.is_dots() {
            return Ok(Answer::Done(fs::unlinkat(parent, name, flags)));
        }
        if !(self.hides_files && self.plan.is_left_by_build(&slot.real, kind_of(&found))) {
            self.check(caller, Operation::Remove, &slot.real, kind_of(&found))?;
        }
        self.exceptions.forget(&slot.real);
        if FileType::from_raw_mode(found.st_mode) == FileType::Socket {
            self.bound.forget(self.plan.host, &slot.real);
        }
        if self.landlock.grants(&slot.parent.real, WRITE) {
            return Ok(Answer::Kernel);
        }
        self.confirm(caller)?;
        let is_reusable = flags == AtFlags::REMOVEDIR && self.landlock.is_spare(&found);
        let is_gone = is_reusable && self.spares.take_folder(parent, name, &slot.real);
        Ok(Answer::Done(if is_gone { Ok(()) } else { fs::unlinkat(parent, name, flags) }))
    }

    pub fn rename(&mut self, caller: &Caller, from: &Named, to: &Named, flags: RenameFlags) -> Handled {
        let (from, to) = (caller.slot(from, LastLink::Keep)?, caller.slot(to, LastLink::Keep)?);
        let mut sockets = Vec::new();
        if !from.is_dots() && !to.is_dots() && !self.follows_worktree(caller, &from.real, &to.real) {
            let (moved, replaced) = (from.found()?.ok_or(Errno::NOENT)?, to.found()?);
            sockets = self.check_move(caller, &from, &moved, &to)?;
            match replaced {
                Some(replaced) if flags.contains(RenameFlags::EXCHANGE) => {
                    self.check_move(caller, &to, &replaced, &from)?;
                }
                Some(replaced) => self.check(caller, Operation::Change, &to.real, kind_of(&replaced))?,
                None => {}
            }
        }
        if to.real.name() == "index" && self.overlooks_hidden(caller) && !self.exceptions.is_settled(&from.real) {
            let folder = caller.open_entry("cwd")?.real;
            return Err(Question::Unmark { folder, new: from.real, old: to.real }.into());
        }
        self.confirm(caller)?;
        fs::renameat_with(&from.parent.handle, &from.name[..], &to.parent.handle, &to.name[..], flags)?;
        self.exceptions.forget(&from.real);
        self.follow_sockets(&sockets, &from.real, &to.real);
        Ok(Answer::Done(Ok(())))
    }

    /// Returns the sockets that go along.
    fn check_move(&mut self, caller: &Caller, from: &Slot, moved: &fs::Stat, to: &Slot) -> Handled<Vec<RealPath>> {
        let kind = kind_of(moved);
        for slot in [from, to] {
            self.check(caller, Operation::Change, &slot.real, kind)?;
            self.check_below(&slot.real)?;
        }
        // Under another name it may no longer be what the policy hides.
        let is_hidden = |slot: &Slot| {
            self.plan.objection(Intent::Read, &slot.real, kind).is_some_and(|it| it.rule == Rule::PathsHidden)
        };
        if !(is_hidden(from) && is_hidden(to)) {
            self.check(caller, Operation::Read, &from.real, kind)?;
        }
        self.check_sockets_in(&from.real, moved)
    }

    pub fn link(&mut self, caller: &Caller, from: &Target, to: &Named) -> Handled {
        let (source, slot) = (caller.target(from)?, caller.slot(to, LastLink::Keep)?);
        let found = fs::fstat(&source.handle)?;
        if slot.found()?.is_some() {
            return Err(Errno::EXIST.into());
        } else if let Some(objection) = self.plan.objection(Intent::Read, &source.real, Kind::File) {
            return Err(objection.into());
        }
        self.check(caller, Operation::Make, &slot.real, Kind::File)?;
        let mut sockets = Vec::new();
        if kind_of(&found) == Kind::File {
            sockets = self.check_sockets_in(&source.real, &found)?;
            // The new name would be a way to change it. Programs answer this error by copying.
            self.check(caller, Operation::Change, &source.real, Kind::File).map_err(|_| Errno::XDEV)?;
        }
        if FileType::from_raw_mode(found.st_mode).is_symlink() {
            self.check_below(&slot.real)?;
        }
        self.confirm(caller)?;
        fs::linkat(CWD, through(&source.handle), &slot.parent.handle, &slot.name[..], AtFlags::SYMLINK_FOLLOW)?;
        self.follow_sockets(&sockets, &source.real, &slot.real);
        Ok(Answer::Done(Ok(())))
    }
}
