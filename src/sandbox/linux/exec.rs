//! Starting a program: asking the judge, masking its output, and making a new file runnable.

use std::io::{IsTerminal, Read};
use std::os::fd::AsFd;

use rustix::fs::{self, FileType};
use rustix::io::Errno;

use super::caller::Caller;
use super::landlock::READ;
use super::link::Pending;
use super::request::{Named, Request, Target};
use super::resolve::{Object, Slot, through};
use super::supervisor::{Answer, Call, Handled, Supervisor, deliver};
use super::sys::Held;
use crate::model::effect::Intent;
use crate::model::path::{self, Kind, LastLink};
use crate::model::text::{self, Text};
use crate::sandbox::judge::{Question, Reply, Start, Started};

/// The kernel reads no more of a script's first line.
const FIRST_LINE_BYTES: u64 = 256;

impl Supervisor<'_> {
    pub fn start(&mut self, call: &Call, target: &Target, argv: u64, variables: u64) -> Handled {
        let caller = &call.caller;
        // A search of `PATH` tries many that are not there.
        let program = caller.target(target)?;
        if self.hides_files {
            self.aliases.follow_new_links(&mut self.plan, &mut self.landlock);
        }
        let mut argv = caller.strings(argv)?;
        // What runs is the file, whatever it is called. Only a program with many names goes by the name.
        let file = Some(target.written()).filter(|file| !file.is_empty()).unwrap_or_else(|| program.real.to_text());
        let is_multicall = matches!(program.real.name(), "busybox" | "coreutils" | "toybox");
        let first = match argv.first() {
            Some(name) if is_multicall => Text::with_gaps(path::name(name)),
            _ if is_multicall || path::name(&file) != file.as_str() => file,
            _ => Text::with_gaps(path::join(".", &file)),
        };
        argv.splice(..argv.len().min(1), [first]);
        if let Some(reply) = self.borrowed.ruling(caller, &argv) {
            return self.finish_start(call, argv, reply);
        }
        let start = Start {
            file: program.real,
            argv,
            variables: caller.strings(variables)?,
            folder: caller.open_entry("cwd")?.real,
            inherited: (*self.lineage.of(caller)).clone(),
        };
        self.confirm(caller)?;
        Ok(Question::Start(start).into())
    }

    pub fn finish_start(&mut self, Call { caller, request, .. }: &Call, argv: Vec<Text>, reply: Reply) -> Handled {
        self.borrowed.keep_ruling(caller, argv.clone(), reply.clone());
        let (
            Request::Execute { program, variables, .. },
            Reply::Started(Started { mut inherited, is_to_be_masked, withheld }),
        ) = (request, reply.clone())
        else {
            return Ok(Answer::Stopped(if let Reply::No(reason) = reply { reason } else { String::new() }));
        };
        let without_rule = self.files_without_rule(caller, caller.target(program)?)?;
        if is_to_be_masked {
            inherited.is_masked |= self.mask_outputs(caller)?;
        }
        self.confirm(caller)?;
        if !withheld.is_empty() {
            caller.drop_variables(*variables, &withheld)?;
        }
        self.lineage.note(caller, inherited, argv);
        if without_rule.is_empty() { Ok(Answer::Kernel) } else { self.start_from_stage(caller, &without_rule) }
    }

    /// The program and its interpreter, as far as the plan allows them and Landlock would not.
    fn files_without_rule(&mut self, caller: &Caller, program: Object) -> Handled<Vec<Slot>> {
        let mut slots = Vec::new();
        let mut next = Some(program);
        while let Some(file) = next.take().filter(|it| slots.len() < 2 && !self.landlock.grants(&it.real, READ)) {
            let found = fs::fstat(&file.handle)?;
            let is_program = FileType::from_raw_mode(found.st_mode).is_file() && found.st_mode & 0o111 != 0;
            if !is_program || found.st_nlink == 0 {
                break;
            } else if let Some(objection) = self.plan.objection(Intent::Read, &file.real, Kind::File) {
                self.judge.ask(Pending { question: Question::log(&objection), files: Vec::new(), call: None });
                return Err(Answer::Stopped(crate::sandbox::refusal(&objection)));
            }
            let from_cwd = |path: &[u8]| Named { folder: libc::AT_FDCWD, path: path.to_vec() };
            next = interpreter_of(&file).and_then(|path| caller.object(&from_cwd(&path), LastLink::Follow).ok());
            if !self.landlock.has_rule(&found, READ) {
                slots.push(caller.slot(&from_cwd(&text::to_bytes(file.real.as_str())), LastLink::Keep)?);
            }
        }
        Ok(slots)
    }

    /// The caller is held until its files are back in place, so that it never sees itself anywhere else.
    fn start_from_stage(&mut self, caller: &Caller, files: &[Slot]) -> Handled {
        let staged = self.spares.stage(files).map_err(|cause| {
            let name = files[0].real.show();
            Answer::Stopped(format!(
                "drystone's sandbox cannot start {name}, which is newer than the sandbox: {cause}. It can in a new one."
            ))
        })?;
        // A thread that is not the first gets another number as the program starts.
        let held = if caller.process() == caller.thread { Held::new(caller.thread).ok() } else { None };
        self.borrowed.give_back(caller);
        deliver(&self.listener, *caller, Answer::Kernel);
        match &held {
            Some(held) => held.wait_for_end_of_call(),
            None => staged.wait_until_opened(),
        }
        drop(staged);
        drop(held);
        Ok(Answer::Sent)
    }

    /// Returns whether it had any outputs of its own.
    fn mask_outputs(&mut self, caller: &Caller) -> Handled<bool> {
        let failure = |cause: &dyn std::fmt::Display| {
            Answer::Stopped(format!("drystone's sandbox cannot mask this command's output: {cause}"))
        };
        let mut share = |number| match self.share(caller, number) {
            Err(Answer::Done(Err(Errno::BADF))) => Ok(None),
            Err(Answer::Done(Err(errno))) => Err(failure(&errno)),
            file => file.map(Some),
        };
        let (Some(output), Some(errors)) = (share(1)?, share(2)?) else { return Ok(false) };
        let input = if output.is_terminal() { share(0)? } else { None };
        let relays = self.outputs.take_over(self.listener.as_fd(), caller, input, [output, errors]);
        let relays = relays.map_err(|cause| failure(&cause))?;
        let has_own_output = !relays.is_empty();
        relays.into_iter().for_each(|relay| self.judge.ask(relay));
        Ok(has_own_output)
    }
}

fn interpreter_of(script: &Object) -> Option<Vec<u8>> {
    let mut start = Vec::new();
    std::fs::File::open(through(&script.handle)).ok()?.take(FIRST_LINE_BYTES).read_to_end(&mut start).ok()?;
    Some(start.strip_prefix(b"#!")?.trim_ascii_start().split(u8::is_ascii_whitespace).next()?.to_vec())
}
