//! `open`. It is left to the kernel if Landlock allows it, refused if the plan bars it, and otherwise made here on the
//! caller's behalf.

use rustix::fs::{self, FileType, Mode, OFlags};
use rustix::io::Errno;

use super::caller::{self, Caller};
use super::landlock::{READ, WRITE};
use super::procfs;
use super::request::Named;
use super::resolve::{Object, kind_of, through};
use super::supervisor::{Answer, Handled, Supervisor};
use crate::model::path::{self, Kind, LastLink, RealPath, WrittenPath};
use crate::model::rule::Rule;
use crate::model::text;
use crate::sandbox::judge::Question;
use crate::sandbox::plan::{Operation, finding};

/// Most opens are of these, and Landlock answers them rightly unless a link leads out, so they are not even resolved.
const SYSTEM: [&str; 7] =
    ["/usr/include", "/usr/lib", "/usr/share", "/usr/local/include", "/usr/local/lib", "/lib/", "/etc/ld.so"];
/// How often a file may come and go while it is being opened.
const MOST_TRIES: usize = 100;

/// Files of the kernel mean something else to each process, so the supervisor never opens one for another.
pub fn is_the_kernels(real: &RealPath) -> bool {
    let is_in_kernels_tree =
        matches!(real.components().next(), Some("proc" | "sys" | "dev")) && real.components().count() > 1;
    let is_in_memory = !real.is_absolute() || real.as_str().starts_with("/memfd:");
    is_in_memory || (is_in_kernels_tree && !real.as_str().starts_with("/dev/shm/"))
}

impl Supervisor<'_> {
    pub fn open(&mut self, caller: &Caller, named: &Named, flags: OFlags, mode: Mode) -> Handled {
        if flags.contains(OFlags::PATH) || self.is_plain(caller, named, flags) {
            return Ok(Answer::Kernel);
        } else if flags.contains(OFlags::CREATE | OFlags::DIRECTORY)
            || (flags.contains(OFlags::TMPFILE) && !flags.intersects(OFlags::ACCMODE))
        {
            return Err(Errno::INVAL.into());
        }
        let is_exclusive = flags.contains(OFlags::CREATE | OFlags::EXCL);
        let last_link =
            if flags.contains(OFlags::NOFOLLOW) || is_exclusive { LastLink::Keep } else { LastLink::Follow };
        if flags.contains(OFlags::CREATE) && named.path.ends_with(b"/") {
            return Err(caller.slot(named, LastLink::Keep).err().unwrap_or(Errno::ISDIR).into());
        }
        for _ in 0..MOST_TRIES {
            match caller.object(named, last_link) {
                Ok(_) if is_exclusive => break,
                Ok(object) => return self.open_existing(caller, object, flags, mode),
                Err(Errno::NOENT) if flags.contains(OFlags::CREATE) => {
                    match self.create(caller, named, last_link, flags, mode) {
                        // Whatever has appeared there since has not been judged, so it is looked at afresh.
                        Err(Answer::Done(Err(Errno::EXIST))) => {}
                        answer => return answer,
                    }
                }
                Err(errno) => return Err(errno.into()),
            }
        }
        Err(Errno::EXIST.into())
    }

    /// Whether it can be left to Landlock at a glance: it reads the system, or is one step of a walk in a granted tree.
    fn is_plain(&self, caller: &Caller, Named { folder, path }: &Named, flags: OFlags) -> bool {
        let is_system = |path: &[u8]| SYSTEM.iter().any(|start| path.starts_with(start.as_bytes()));
        if flags.intersects(OFlags::ACCMODE | OFlags::TRUNC | OFlags::CREATE) || self.landlock.has_exceptions() {
            return false;
        } else if *folder < 0 || !flags.contains(OFlags::NOFOLLOW) || path.contains(&b'/') {
            return is_system(path);
        }
        fs::readlink(caller.entry(&format!("fd/{folder}")), Vec::new()).is_ok_and(|real| {
            let folder = RealPath::assume(WrittenPath::clean(real.as_bytes()));
            let may_be_hidden = || {
                let file = folder.child(&text::clean(path));
                self.plan.hides(&file) || fs::lstat(&*file.to_os()).is_ok_and(|found| found.st_nlink > 1)
            };
            is_system(real.as_bytes())
                || (self.landlock.grants(&folder, READ) && !(self.hides_files && may_be_hidden()))
        })
    }

    /// A file under its hidden name, if it has one.
    pub fn as_hidden(&mut self, object: Object, found: &fs::Stat) -> Object {
        let hidden = self.hides_files.then(|| self.aliases.hidden_name(&self.plan, &object.real, found)).flatten();
        Object { real: hidden.unwrap_or(object.real), ..object }
    }

    fn create(&mut self, caller: &Caller, named: &Named, last_link: LastLink, flags: OFlags, mode: Mode) -> Handled {
        let slot = caller.slot(named, last_link)?;
        self.note_copy(caller, &slot.real);
        self.check(caller, Operation::Make, &slot.real, Kind::File)?;
        let needed = if flags.contains(OFlags::WRONLY) { WRITE } else { READ | WRITE };
        let is_granted = self.landlock.grants(&slot.parent.real, needed) && !truncates_unasked(flags);
        if is_granted || is_the_kernels(&slot.real) {
            return Ok(Answer::Kernel);
        }
        caller.adopt_umask();
        self.confirm(caller)?;
        let file = fs::openat(&slot.parent.handle, &slot.name[..], flags | OFlags::EXCL | OFlags::CLOEXEC, mode)?;
        Ok(Answer::File(file, flags))
    }

    fn open_existing(&mut self, caller: &Caller, object: Object, flags: OFlags, mode: Mode) -> Handled {
        let changes = flags.intersects(OFlags::ACCMODE | OFlags::TRUNC);
        let reads = flags & OFlags::ACCMODE != OFlags::WRONLY;
        if path::process_entry(object.real.as_str()).is_some_and(|entry| path::name(entry) == "mem") {
            return self.open_memory(caller, object, flags);
        } else if object.real.as_str() == "/dev/tty"
            && let Some(terminal) = self.outputs.open_terminal(caller, flags)
        {
            return Ok(Answer::File(terminal, flags));
        } else if is_the_kernels(&object.real) {
            return Ok(Answer::Kernel);
        }
        // git follows no link to an ignore file whose lines it is to heed. To commit that file, it opens it plainly.
        let is_for_its_lines = object.real.name() == ".gitignore" && flags.contains(OFlags::NOFOLLOW);
        let is_gits =
            !changes && self.hides_files && (is_for_its_lines || ["index", "exclude"].contains(&object.real.name()));
        if is_gits && self.overlooks_hidden(caller) && !self.exceptions.is_settled(&object.real) {
            return Err(Question::View { folder: caller.open_entry("cwd")?.real, file: object.real }.into());
        }
        let found = fs::fstat(&object.handle)?;
        let object = self.as_hidden(object, &found);
        let has_come_to_be_hidden = || self.hides_files && self.plan.hides(&object.real);
        if !changes && self.landlock.grants_within(&object.real, READ) && !has_come_to_be_hidden() {
            return Ok(Answer::Kernel);
        } else if changes && is_linked_program(&found) && self.plan.is_in_cache(&object.real) {
            let message = format!("It would write {}, and so each installed copy of that program.", object.real.show());
            return Err(finding(Rule::OutsideWrite, message).into());
        }
        let (form, is_nameless) = (FileType::from_raw_mode(found.st_mode), flags.contains(OFlags::TMPFILE));
        match form {
            _ if flags.contains(OFlags::DIRECTORY) && form != FileType::Directory => return Err(Errno::NOTDIR.into()),
            FileType::Symlink => return Err(Errno::LOOP.into()),
            FileType::Directory if changes && !is_nameless => return Err(Errno::ISDIR.into()),
            FileType::Directory if !is_nameless => return Ok(Answer::Kernel),
            // What the user redirected the output to has a rule of its own.
            _ if !reads && self.landlock.is_output(&found) => return Ok(Answer::Kernel),
            _ => {}
        }
        if changes {
            self.check(caller, Operation::Change, &object.real, kind_of(&found))?;
        }
        if reads {
            self.check(caller, Operation::Read, &object.real, kind_of(&found))?;
        }
        let needed = if reads { READ | WRITE } else { WRITE };
        if changes && !truncates_unasked(flags) && self.landlock.grants_within(&object.real, needed) {
            return Ok(Answer::Kernel);
        } else if is_nameless {
            caller.adopt_umask();
        }
        self.confirm(caller)?;
        let reopen = move || reopen(&object, flags, mode);
        Ok(if form == FileType::Fifo { Answer::Slow(Box::new(reopen)) } else { reopen() })
    }

    /// Landlock lets nothing in `/proc` be written, and a debugger writes there.
    fn open_memory(&mut self, caller: &Caller, memory: Object, flags: OFlags) -> Handled {
        let thread = procfs::own(memory.real.parent().name().parse().map_err(|_| Errno::ACCESS)?);
        self.reach_into(caller, thread)?;
        let tracer =
            caller::status(thread, "TracerPid:", 10).map(|tracer| caller::process_of(procfs::own(tracer as u32)));
        if tracer != Some(caller.process()) && caller::process_of(thread) != caller.process() {
            return Ok(Answer::Kernel);
        }
        self.confirm(caller)?;
        Ok(reopen(&memory, flags, Mode::empty()))
    }
}

fn is_linked_program(found: &fs::Stat) -> bool {
    FileType::from_raw_mode(found.st_mode).is_file() && found.st_nlink > 1 && found.st_mode & 0o111 != 0
}

fn truncates_unasked(flags: OFlags) -> bool {
    flags.contains(OFlags::TRUNC) && ![OFlags::WRONLY, OFlags::RDWR].contains(&(flags & OFlags::ACCMODE))
}

fn reopen(object: &Object, flags: OFlags, mode: Mode) -> Answer {
    let own_flags = flags.difference(OFlags::CREATE | OFlags::NOFOLLOW) | OFlags::CLOEXEC | OFlags::NOCTTY;
    fs::open(through(&object.handle), own_flags, mode).map_or_else(Answer::from, |file| Answer::File(file, flags))
}
