//! Changing a file's size, mode, owner, times or attributes. Landlock covers few of these, so they are always made here.

use rustix::fs::{self, AtFlags, CWD, FileType, Mode, OFlags};
use rustix::io::Errno;

use super::caller::Caller;
use super::open::is_the_kernels;
use super::request::{Change, Target};
use super::resolve::{kind_of, through};
use super::supervisor::{Answer, Handled, Supervisor};
use crate::sandbox::plan::Operation;

impl Supervisor<'_> {
    pub fn alter(&mut self, caller: &Caller, file: &Target, change: &Change) -> Handled {
        let object = caller.target(file)?;
        let found = fs::fstat(&object.handle)?;
        let object = self.as_hidden(object, &found);
        // A pipe, a terminal or a file with no name is the caller's own. Times on /dev/null harm nothing.
        let is_own = found.st_nlink == 0 || !object.real.is_absolute() || object.real.as_str().starts_with("/dev/pts/");
        if !is_own && !self.exceptions.is_own_folder(&object.real) {
            if is_the_kernels(&object.real) && !matches!(change, Change::Times(_)) {
                return Err(Errno::PERM.into());
            }
            self.check(caller, Operation::Change, &object.real, kind_of(&found))?;
        }
        self.confirm(caller)?;
        let file = through(&object.handle);
        Ok(Answer::Done(match change {
            Change::Size(size) => match FileType::from_raw_mode(found.st_mode) {
                FileType::RegularFile | FileType::Directory => {
                    fs::ftruncate(fs::open(file, OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())?, *size as u64)
                }
                _ => Err(Errno::INVAL),
            },
            Change::Mode(mode) => fs::chmod(file, *mode),
            Change::Owner(user, group) => fs::chownat(&object.handle, "", *user, *group, AtFlags::EMPTY_PATH),
            Change::Times(times) => fs::utimensat(CWD, file, times, AtFlags::empty()),
            Change::SetAttribute { name, value, flags } => fs::setxattr(file, &name[..], value, *flags),
            Change::RemoveAttribute(name) => fs::removexattr(file, &name[..]),
        }))
    }
}
