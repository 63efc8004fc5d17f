//! Asking the user where the client cannot.
//!
//! [`settle`] stores the refused call under a short code. A person reads it and [`grant`]s it, which leaves a record
//! named by the call's whole digest. When the call comes back it is judged afresh, and [`settle`] looks for that name.
//! The digest covers the objections too, so consent never stretches to something that the person was not shown.
//!
//! A hook inside a client's sandbox leaves its questions in the spare folder. A grant counts only in the state folder,
//! where nothing in that sandbox can make one.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::host::Host;
use crate::model::call::ShellLanguage;
use crate::model::call::{Act, Call, CallId};
use crate::model::path::{RealPath, WrittenPath};
use crate::model::stored::Stored;
use crate::model::text::Text;

use crate::model::{limits, text};
use crate::policy::Decision;

const CODE_LENGTH: usize = 8;
const LONGEST_SECONDS: u64 = Stored::Approvals.lifetime().as_secs();
pub const GRANT_MINUTES: u64 = 5;

/// Records of one kind, which count for a while.
struct Shelf {
    folder: &'static str,
    seconds: u64,
}

const WAITING: Shelf = Shelf { folder: "waiting", seconds: LONGEST_SECONDS };
/// Approvals that have just been used, for the second event of a call that reaches two wirings.
const USED: Shelf = Shelf { folder: "used", seconds: 10 };
/// Every call that was asked about or denied, for `drystone allow`.
const STOPPED: Shelf = Shelf { folder: "stopped", seconds: LONGEST_SECONDS };
const GRANTED: Shelf = Shelf { folder: "granted", seconds: GRANT_MINUTES * 60 };
/// In the spare folder, it has a mark for each grant that was used by a hook that could not remove it.
const SPENT: Shelf = Shelf { folder: "spent", seconds: GRANT_MINUTES * 60 };
const ASKED: Shelf = Shelf { folder: "asked", seconds: 60 * 60 };
/// What the wall has refused each command, and the policy would ask about.
const REFUSED: Shelf = Shelf { folder: "refused", seconds: 60 * 60 };
/// The words of all that the wall has refused each command.
const TOLD: Shelf = Shelf { folder: "told", seconds: 60 * 60 };
/// The approvals that the wall has used in each session.
const USED_BY_WALL: Shelf = Shelf { folder: "used-by-wall", seconds: GRANT_MINUTES * 60 };
/// Of one command's refusals, so many are kept.
const MOST_REFUSALS: usize = 20;

/// What a model rewords when it repeats a command. For another tool, such as one that files a ticket, they are content.
const REMARKS: &[&str] = &["description", "explanation", "justification", "timeout", "timeout_ms"];

/// All that a person is shown, and so all that they consent to.
#[derive(Clone, Serialize, Deserialize)]
pub struct Question {
    pub project: RealPath,
    pub cwd: WrittenPath,
    pub tool: Text,
    pub input: Value,
    pub objections: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "ShellLanguage::is_bash")]
    pub shell: ShellLanguage,
}

#[derive(Serialize, Deserialize)]
struct Dated<Q> {
    version: u8,
    /// Seconds since 1970.
    time: u64,
    question: Q,
}

impl Question {
    pub fn new(host: &Host, call: &Call, mut input: Value, decision: &Decision) -> Question {
        let runs_command = call.acts.iter().any(|act| matches!(act, Act::Shell(_) | Act::Exec(_)));
        match &mut input {
            Value::Object(fields) if runs_command => fields.retain(|name, _| !REMARKS.contains(&name.as_str())),
            Value::Null => input = call.acts.iter().map(Act::describe).collect(),
            _ => {}
        }
        input.sort_all_objects();
        let objections = decision.findings.iter().map(ToString::to_string).collect();
        Question {
            project: host.project.clone(),
            cwd: call.cwd.clone(),
            tool: call.tool.clone(),
            input,
            objections,
            shell: call.shell,
        }
    }

    fn digest(&self) -> String {
        text::digest(&json!(self).to_string())
    }

    pub fn code(&self) -> String {
        self.digest()[..CODE_LENGTH].to_owned()
    }
}

pub enum Settled {
    /// The user's approval has been used up.
    Approved,
    /// The call is left for the user, unless it could not be stored.
    Waiting(Result<()>),
}

/// Settles a call that needs asking, where the client does not ask.
pub fn settle(host: &Host, call: &Call, id: &CallId, question: Question) -> Settled {
    // The two events of one call may come at the same moment.
    let _lock =
        fs::File::open(super::place(host, Stored::Approvals).join(GRANTED.folder)).inspect(|folder| _ = folder.lock());
    let twin = Question { tool: Text::default(), input: json!([id.session, call.acts]), ..question.clone() };
    let own = Question { tool: call.tool.clone(), input: json!(id.call), ..twin.clone() };
    if use_grant(host, &question) {
        if id.session.is_some() {
            // Should this fail, a second wiring asks again.
            let _ = USED.put(host, &twin.digest(), own);
        }
        return Settled::Approved;
    }
    let is_same_call =
        |first: Question| if id.call.is_some() { first.input == own.input } else { first.tool != own.tool };
    if USED.take(host, &twin.digest()).is_some_and(is_same_call) {
        return Settled::Approved;
    }
    Settled::Waiting(WAITING.put(host, &question.code(), question))
}

/// Settles what the wall has stopped in the middle of a job. A job that is stopped a second time has to be run again from its
/// start, so it gets back the approvals that it has used until then.
pub fn settle_in_job(host: &Host, call: &Call, id: &CallId, question: Question) -> Settled {
    let job = id.session.as_deref().unwrap_or_default();
    let settled = settle(host, call, id, question.clone());
    match settled {
        Settled::Approved => USED_BY_WALL.add_to_list(host, job, question, |one, other| one.digest() == other.digest()),
        // One that cannot be given back is asked for again.
        Settled::Waiting(_) => USED_BY_WALL.take_list(host, job).into_iter().for_each(|used| _ = grant(host, used)),
    }
    settled
}

/// Whether there is a grant for this very question. It is used up.
fn use_grant(host: &Host, question: &Question) -> bool {
    let grant = super::place(host, Stored::Approvals).join(GRANTED.folder).join(question.digest());
    let Ok(time) = fs::metadata(&grant).and_then(|found| found.modified()) else { return false };
    let mark = text::digest(&format!("{} {time:?}", question.digest()));
    if super::spare_place(host, Stored::Approvals).join(SPENT.folder).join(&mark).exists() {
        false
    } else if host.folder_to_write() == *host.state_folder() {
        GRANTED.take::<Question>(host, &question.digest()).is_some()
    } else {
        GRANTED.read::<Question>(&grant).is_some_and(|question| SPENT.put(host, &mark, question).is_ok())
    }
}

/// What the model is told of a call that waits, while the user is there.
pub fn have_approved(code: &str, kept: &Result<()>) -> String {
    let next = match kept {
        Ok(()) => format!(
            "Have the user run `drystone approve {code}` in a terminal of their own, then repeat exactly the same call."
        ),
        Err(cause) => not_kept(cause),
    };
    format!("The user cannot be asked from here, so the call is refused. {next}")
}

/// The same for what the wall has refused a command that a hook sees.
pub fn repeat(code: &str) -> String {
    format!(
        "The sandbox has refused it for now. Repeat exactly the same command, and the user is asked. They can also run \
         `drystone approve {code}` first."
    )
}

/// The same in unattended mode.
pub fn go_on(code: &str, kept: &Result<()>) -> String {
    let later = match kept {
        Ok(()) => format!("They will find it in `drystone report`, and can run `drystone approve {code}` then."),
        Err(cause) => not_kept(cause),
    };
    format!(
        "This session is unattended, so the call is refused. Do not wait for the user: go on with other work. {later}"
    )
}

fn not_kept(cause: &anyhow::Error) -> String {
    format!("Nor can it be kept for their approval: {}.", text::show(&format!("{cause:#}"), 500))
}

/// Keeps a call that was stopped, so that `drystone allow` can judge it again.
pub fn keep_for_allow(host: &Host, code: &str, call: &Call) -> Result<()> {
    ensure!(!super::leaves_no_trace(host), "the call is made up");
    let Call { tool, cwd, acts, shell } = call.clone();
    STOPPED.put(
        host,
        code,
        Question { project: host.project.clone(), cwd, tool, input: json!(acts), objections: BTreeSet::new(), shell },
    )
}

/// The call that is kept under a code, and its project. `last` is the newest of this project and its worktrees.
pub fn stopped(host: &Host, code: &str) -> Option<(RealPath, Call)> {
    let projects = host.projects();
    STOPPED.everywhere(host).iter().find_map(|file| {
        let Question { project, cwd, tool, input, shell, .. } = STOPPED.read(&file.path())?;
        let is_meant =
            if code == "last" { projects.contains(&project) } else { file.file_name().eq_ignore_ascii_case(code) };
        is_meant.then_some((project, Call { tool, cwd, acts: serde_json::from_value(input).ok()?, shell }))
    })
}

/// Something that the wall has refused, and the code under which that waits for the user.
#[derive(Serialize, Deserialize)]
struct Refusal {
    act: Act,
    code: String,
}

fn name_of_command(host: &Host, command: &str) -> String {
    text::digest(&json!([host.project, command.trim()]).to_string())
}

/// Leaves something for the wall. If the command then runs, the user has said yes to whatever they were asked.
pub fn offer(host: &Host, command: &str, pass: &impl Serialize) -> Result<()> {
    ASKED.put(host, &name_of_command(host, command), pass)
}

/// What was [`offer`]ed for a command that is now running. It is used up, unless a client's sandbox prevents that.
pub fn accepted<T: DeserializeOwned>(host: &Host, command: &str) -> Option<T> {
    let [offer, _] = ASKED.folders(host).map(|folder| folder.join(name_of_command(host, command)));
    ASKED.take_file(&offer).or_else(|| ASKED.read(&offer))
}

/// Notes that the wall has refused a part of a command. If this fails, only the code is a way on.
pub fn note_refusal(host: &Host, command: &str, act: Act, code: String) {
    REFUSED.add_to_list(host, command, Refusal { act, code }, |one, other| one.act == other.act);
}

/// What the wall refused when a command last ran, less what the user has approved since. It is given only once.
pub fn refused_in(host: &Host, command: &str) -> Vec<Act> {
    let refusals = REFUSED.take_list(host, command).into_iter();
    let still_waits = |it: &Refusal| WAITING.folders(host).iter().any(|folder| folder.join(&it.code).exists());
    refusals.filter(still_waits).map(|refusal| refusal.act).collect()
}

/// Keeps the reason that the wall has given to a part of a command, whose error output may be cut or discarded. `job` is
/// that command, or the session if a whole agent runs inside.
pub fn note_reason(host: &Host, job: &str, reason: &str) {
    TOLD.add_to_list(host, job, reason.to_owned(), String::eq);
}

/// The reasons that a job has had since this was last asked.
pub fn reasons_for(host: &Host, job: &str) -> Vec<String> {
    TOLD.take_list(host, job)
}

/// The questions that wait for an answer, newest first.
pub fn waiting(host: &Host) -> Vec<Question> {
    WAITING.everywhere(host).iter().filter_map(|file| WAITING.read(&file.path())).collect()
}

pub fn grant(host: &Host, question: Question) -> Result<()> {
    ensure!(host.folder_to_write() == *host.state_folder(), "cannot write in {}", host.state_folder().show());
    let asked = WAITING.folders(host).map(|folder| folder.join(question.code()));
    GRANTED.put(host, &question.digest(), question)?;
    for file in asked {
        // If it stays, it expires.
        let _ = fs::remove_file(file);
    }
    Ok(())
}

impl Shelf {
    fn folders(&self, host: &Host) -> [PathBuf; 2] {
        [
            super::place(host, Stored::Approvals).join(self.folder),
            super::spare_place(host, Stored::Approvals).join(self.folder),
        ]
    }

    fn everywhere(&self, host: &Host) -> Vec<fs::DirEntry> {
        newest_first(&self.folders(host))
    }

    /// Adds to the list that is kept for a command, unless that is full or has the item. A failure only leaves it out.
    fn add_to_list<T: Serialize + DeserializeOwned>(
        &self,
        host: &Host,
        command: &str,
        item: T,
        are_same: fn(&T, &T) -> bool,
    ) {
        let name = name_of_command(host, command);
        let mut list: Vec<T> = self.take(host, &name).unwrap_or_default();
        if list.len() < MOST_REFUSALS && !list.iter().any(|earlier| are_same(earlier, &item)) {
            list.push(item);
        }
        let _ = self.put(host, &name, list);
    }

    /// Removes that list, from the spare folder too, and returns it.
    fn take_list<T: DeserializeOwned>(&self, host: &Host, command: &str) -> Vec<T> {
        let records = self.folders(host).map(|folder| folder.join(name_of_command(host, command)));
        records.iter().filter_map(|record| self.take_file::<Vec<T>>(record)).flatten().collect()
    }

    /// Removes a record, and returns it if it still counts.
    fn take<Q: DeserializeOwned>(&self, host: &Host, name: &str) -> Option<Q> {
        self.take_file(&super::place_to_write(host, Stored::Approvals).join(self.folder).join(name))
    }

    fn take_file<Q: DeserializeOwned>(&self, stored: &Path) -> Option<Q> {
        // Of all the processes that try, only one can move it.
        let taken = stored.with_extension(std::process::id().to_string());
        fs::rename(stored, &taken).ok()?;
        let record = self.read(&taken);
        fs::remove_file(taken).ok().and(record)
    }

    /// Stores a record, and clears out those that are too old or too many.
    fn put(&self, host: &Host, name: &str, question: impl Serialize) -> Result<()> {
        let record = serde_json::to_vec(&Dated { version: Stored::Approvals.version(), time: now(), question })?;
        let limit = limits::APPROVAL_BYTES;
        ensure!(record.len() <= limit, "it is larger than {} MiB, too much for a person to read", limit >> 20);
        let folder = super::place_to_write(host, Stored::Approvals).join(self.folder);
        for (index, file) in newest_first(std::slice::from_ref(&folder)).iter().enumerate() {
            let is_old =
                modified(file).is_some_and(|time| time.elapsed().is_ok_and(|age| age.as_secs() > self.seconds));
            if is_old || index + 1 >= limits::APPROVALS {
                // Another hook may have been quicker.
                let _ = fs::remove_file(file.path());
            }
        }
        super::write_private(&folder, name, &record)
    }

    /// A record counts only if it is whole, of this version, and neither expired nor from the future.
    fn read<Q: DeserializeOwned>(&self, file: &Path) -> Option<Q> {
        fs::metadata(file).ok().filter(|found| found.is_file() && found.len() <= limits::APPROVAL_BYTES as u64)?;
        let record: Dated<Q> = serde_json::from_slice(&fs::read(file).ok()?).ok()?;
        (record.version == Stored::Approvals.version() && now().checked_sub(record.time)? <= self.seconds)
            .then_some(record.question)
    }
}

fn newest_first(folders: &[PathBuf]) -> Vec<fs::DirEntry> {
    let mut files: Vec<fs::DirEntry> = folders.iter().flat_map(fs::read_dir).flatten().flatten().collect();
    files.sort_by_cached_key(|file| Reverse(modified(file)));
    files
}

fn modified(file: &fs::DirEntry) -> Option<SystemTime> {
    file.metadata().ok()?.modified().ok()
}

fn now() -> u64 {
    super::since_epoch().as_secs()
}
