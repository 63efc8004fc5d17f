//! Starting git so that nothing of the repository's own runs, no host is contacted, and the hook still answers.

use std::cell::Cell;
use std::io::{Seek, Write};
use std::process::{Child, Command, Stdio};
use std::rc::Rc;
use std::time::{Duration, Instant};

use super::Repository;
use super::config::Setting;
use crate::host::Host;
use crate::host::platform::{Output, Piece};
use crate::model::answer::CannotSay;
use crate::model::limits;
use crate::model::path::WrittenPath;
use crate::model::text::{self, Text};
use crate::pattern::glob;

/// The first git that has `--config-env`, which is how the repository's programs are switched off. An older one fails on
/// that option before it has run anything, and so "cannot say".
pub const OLDEST_VERSION: (u32, u32) = (2, 31);

/// git waits for ever on a FIFO in place of any of its files, so here alone there are limits of time. One that has neither
/// printed nor computed anything for so long is given up.
const STALL: Duration = Duration::from_secs(1);
/// For all the questions of one call together. Clients wait longer than this for the hook.
const TIME_ALLOWED: Duration = Duration::from_secs(10);

/// The user's variables that git gets. They can say no more than a config file can. The others would point it at another
/// repository, have it write traces, or name a program.
const PASSED_VARIABLES: &[&str] = &[
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_ATTR_NOSYSTEM",
    "GIT_AUTHOR_*",
    "GIT_COMMITTER_*",
    "GIT_CONFIG_*",
    "GIT_DISCOVERY_ACROSS_FILESYSTEM",
    "GIT_NO_REPLACE_OBJECTS",
];

/// Before git 2.36, `false` would be taken for the name of a monitor. Every version takes nothing for none.
const SAFE_SETTINGS: [(&str, &str); 4] = [
    ("core.fsmonitor", ""),
    ("core.hooksPath", "/dev/null"),
    ("core.quotePath", "false"),
    ("log.showSignature", "false"),
];

#[derive(Clone)]
pub enum Reply {
    Output(Rc<Text>),
    /// Exit status 1, which is how git answers a yes-or-no question. Its errors have others.
    No,
    CannotSay,
}

/// How much of git one call has used.
#[derive(Default)]
pub struct Allowance {
    processes: Cell<usize>,
    time: Cell<Duration>,
}

impl Allowance {
    pub fn is_spent(&self) -> bool {
        self.processes.get() >= limits::GIT_PROCESSES || self.time.get() >= TIME_ALLOWED
    }

    pub fn renew(&self) {
        self.processes.take();
        self.time.take();
    }
}

impl Host {
    /// The first git on `PATH`, and never one that the folder `untrusted` itself supplies.
    fn git_program(&self, untrusted: &WrittenPath) -> Option<WrittenPath> {
        self.own_view().programs_named("git").find(|git| !git.is_within(untrusted))
    }

    /// The first two numbers of git's version. `None` if there is no git.
    pub fn git_version(&self) -> Option<(u32, u32)> {
        let output = Command::new(&*self.git_program(&self.project)?.to_os()).arg("--version").output().ok()?;
        let printed = text::clean(&output.stdout);
        let mut numbers = printed.strip_prefix("git version ")?.split('.').map(|number| number.trim().parse().ok());
        Some((numbers.next()??, numbers.next()??))
    }
}

pub fn run(repository: &Repository<'_>, folder: &WrittenPath, args: &[&str]) -> Reply {
    let allowance = &repository.host.git.allowance;
    if allowance.is_spent() {
        return Reply::CannotSay;
    }
    let Some(mut git) = command(repository, folder, args) else { return Reply::CannotSay };
    let unchanged =
        if matches!(args, ["status" | "diff", ..]) { repository.unchanged_behind_filters() } else { Rc::default() };
    let index = if unchanged.is_empty() { None } else { repository.index() };
    let index = index.and_then(|index| index.copy_assuming_unchanged(&unchanged));
    git.envs(index.iter().map(|copy| ("GIT_INDEX_FILE", copy.as_os_str())));
    allowance.processes.update(|count| count + 1);
    let started = Instant::now();
    let ending = finish(git, b"", TIME_ALLOWED.saturating_sub(allowance.time.get()));
    // After a git that was given up, the next question would wait as long.
    allowance.time.update(|time| if ending.is_some() { time + started.elapsed() } else { TIME_ALLOWED });
    match ending {
        Some((Some(0), output)) => Reply::Output(Rc::new(text::clean(&output))),
        Some((Some(1), _)) => Reply::No,
        _ => Reply::CannotSay,
    }
}

/// What git prints. Status 1 is how it says that there is nothing to list.
pub fn output(repository: &Repository<'_>, args: &[&str], input: &[u8]) -> Result<Vec<u8>, CannotSay> {
    let allowance = &repository.host.git.allowance;
    let git = command(repository, &repository.root, args).filter(|_| allowance.time.get() < TIME_ALLOWED);
    match finish(git.ok_or(CannotSay)?, input, TIME_ALLOWED) {
        Some((Some(0 | 1), output)) => Ok(output),
        Some(_) => Err(CannotSay),
        None => {
            allowance.time.set(TIME_ALLOWED);
            Err(CannotSay)
        }
    }
}

/// Runs a filter of the user's own in the empty repository `apart`. `files` has a path on each line, and so has the output an id.
pub fn run_filter(
    repository: &Repository<'_>,
    apart: &WrittenPath,
    filter: &[&Setting],
    files: &[u8],
) -> Option<Vec<u8>> {
    let (host, allowance) = (repository.host, &repository.host.git.allowance);
    let settings = filter.iter().map(|setting| (setting.key.as_str(), setting.value.as_str()));
    let mut git = with_settings(repository, settings)?;
    let is_elsewhere = |folder: &WrittenPath| {
        [&repository.root, &host.project]
            .iter()
            .all(|tree| !folder.is_within(tree) && !host.real(folder).is_within(tree))
    };
    let folders = Vec::from_iter(host.own_view().program_folders().into_iter().filter(is_elsewhere));
    git.env("PATH", std::env::join_paths(folders.iter().map(|folder| folder.to_os().into_owned())).ok()?);
    git.arg("-C").arg(&*apart.to_os()).args(["hash-object", "--stdin-paths"]);
    let started = Instant::now();
    // Half of the time is left for the question that this serves.
    let ending = finish(git, files, TIME_ALLOWED.saturating_sub(allowance.time.get()) / 2);
    allowance.time.update(|time| time + started.elapsed());
    ending.map(|(_, output)| output)
}

/// A person is waiting for this, so it has no limit of time.
pub fn change(repository: &Repository<'_>, args: &[&str], input: &[u8]) -> Result<(), Text> {
    let mut git = command(repository, &repository.root, args).ok_or_else(|| text::clean("there is no git"))?;
    match as_input(input).and_then(|input| git.stdin(input).output()) {
        Ok(output) if output.status.success() => Ok(()),
        Ok(output) => Err(text::clean(&output.stderr)),
        Err(cause) => Err(text::clean(&cause.to_string())),
    }
}

/// A file and not a pipe, so that neither side can wait for the other.
fn as_input(bytes: &[u8]) -> std::io::Result<Stdio> {
    if bytes.is_empty() {
        return Ok(Stdio::null());
    }
    let mut file = tempfile::tempfile()?;
    file.write_all(bytes)?;
    file.rewind()?;
    Ok(file.into())
}

/// git's exit status and output. `None` if it could not be started, or had to be given up.
fn finish(mut git: Command, input: &[u8], time: Duration) -> Option<(Option<i32>, Vec<u8>)> {
    let mut child = git.stdin(as_input(input).ok()?).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()?;
    let output = output_of(&mut child, Instant::now() + time);
    if output.is_none() {
        let _ = child.kill();
    }
    let status = child.wait().ok()?;
    Some((status.code(), output?))
}

/// A git that runs nothing of the repository's.
pub fn command(repository: &Repository<'_>, folder: &WrittenPath, args: &[&str]) -> Option<Command> {
    // Comparing a file with the index runs its clean filter, which no switch turns off but its own name.
    let compares = matches!(args, ["status" | "diff" | "diff-files", ..]);
    let programs = if compares { repository.program_settings().ok()? } else { Vec::new() };
    let switched_off =
        programs.iter().map(|it| (it.key.as_str(), if it.key.ends_with(".required") { "false" } else { "" }));
    let mut git = with_settings(repository, switched_off)?;
    // If the repository is damaged, git must not answer for one around it.
    git.env("GIT_CEILING_DIRECTORIES", &*repository.root.parent().to_os());
    let mut args = args.to_vec();
    if args.first() == Some(&"diff") {
        // Looking into a submodule would run the filters that it has of its own.
        args.insert(1, "--ignore-submodules=dirty");
    }
    git.arg("-C").arg(&*folder.to_os()).args(args.iter().map(|arg| text::to_os(arg)));
    Some(git)
}

/// These settings outrank those of any file or variable.
fn with_settings<'s>(
    repository: &Repository<'_>,
    settings: impl Iterator<Item = (&'s str, &'s str)>,
) -> Option<Command> {
    let host = repository.host.own_view();
    let mut git = Command::new(&*host.git_program(&repository.root)?.to_os());
    let variables =
        host.vars().filter(|(name, _)| !name.starts_with("GIT_") || glob::matches_any(PASSED_VARIABLES, name));
    git.env_clear().envs(variables.map(|(name, value)| (name.to_os(), value.to_os())));
    // With no protocol allowed, a partial clone fetches nothing, also where git is too old to be told not to.
    git.envs([("GIT_OPTIONAL_LOCKS", "0"), ("GIT_NO_LAZY_FETCH", "1"), ("GIT_ALLOW_PROTOCOL", ""), ("LC_ALL", "C")]);
    for (number, (key, value)) in SAFE_SETTINGS.into_iter().chain(settings).enumerate() {
        // Unlike `-c`, this takes a key with `=` in it, as a filter's name may have.
        let variable = format!("GIT_DRYSTONE_SETTING_{number}");
        git.arg(text::to_os(&format!("--config-env={key}={variable}"))).env(variable, text::to_os(value));
    }
    Some(git)
}

/// All that `child` prints. `None` if it stalls, passes the deadline or prints more than could be saved.
fn output_of(child: &mut Child, deadline: Instant) -> Option<Vec<u8>> {
    let mut pipe = Output::new(child.stdout.take()?);
    let mut output = Vec::new();
    let mut state_seen = None;
    while Instant::now() < deadline && output.len() as u64 <= limits::GIT_OUTPUT_BYTES {
        match pipe.read(&mut output, STALL).ok()? {
            Piece::Silence => {
                let state = state_asleep(child);
                if state.is_some() && state == state_seen {
                    return None;
                }
                state_seen = state;
            }
            Piece::More => {}
            Piece::End => return Some(output),
        }
    }
    None
}

/// The state of a process that sleeps, with its processor time and page faults. One that waits for a busy processor or disk
/// has not stalled. Only Linux tells, so elsewhere git is given all the time that is allowed.
fn state_asleep(child: &Child) -> Option<String> {
    let state = std::fs::read_to_string(format!("/proc/{}/stat", child.id())).ok()?;
    state.rsplit_once(") ")?.1.starts_with('S').then_some(state)
}
