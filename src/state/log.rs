//! The log: one JSON line for each decision. `docs/commands.md` has the format.
//!
//! A line is one `write` to a file that is open for appending, so hooks need no lock. A full file is renamed to a name
//! that no other has, and whoever still has it open adds to it there, so rotation loses nothing. No failure here is
//! reported: the log must never change a verdict.

use crate::model::call::CallId;
use crate::model::call::ShellLanguage;
use crate::model::contact::Contact;
use crate::model::effect::{Effect, Step};
use crate::model::rule::Rule;
use crate::model::stored::Stored;
use crate::policy::Policy;
use std::collections::VecDeque;
use std::fs::{self, File, Metadata};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::Context;
use serde::{Deserialize, Serialize};

use super::recorded_act;
use crate::analysis::shell::count_commands;
use crate::host::platform::{self, Identity, Purpose};
use crate::host::{Host, ProjectId};
use crate::model::call::{Act, Call};
use crate::model::limits;
use crate::model::names::LOG_VARIABLE;
use crate::model::path::{RealPath, WrittenPath};
use crate::model::text::Text;
use crate::model::verdict::Verdict;
use crate::policy::{Decision, Finding};
use crate::secrets::redact::Redactor;

/// Rotated files are named by their time, so this one sorts last.
const CURRENT: &str = "current.jsonl";
/// How a record starts. Quotes are escaped inside a JSON string, so this is found nowhere else.
const OPENING: &[u8] = b"{\"version\":";
/// Rules that one record names.
const RULES: usize = 10;
/// Hosts, and pushes, that one record names.
const REACHED: usize = 20;
/// Masks that one record names, and bytes of each label.
const LABELS: usize = 20;
const LABEL_BYTES: usize = 300;
/// The two records of a call that reaches two wirings are at most so far apart, in milliseconds and in records.
pub(super) const TWIN_MILLISECONDS: u64 = 10_000;
const TWIN_RECORDS: usize = 8;
/// Masks of relays that a reader keeps in mind.
const RELAYED_LABELS: usize = 500;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub version: u8,
    /// Milliseconds since 1970.
    pub time: u64,
    pub agent: String,
    pub project: RealPath,
    /// It tells the project from another at the same path. Releases up to 0.2.0 wrote none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub project_id: Option<String>,
    pub cwd: WrittenPath,
    pub tool: Text,
    pub acts: Vec<Act>,
    #[serde(default, skip_serializing_if = "ShellLanguage::is_bash")]
    pub shell: ShellLanguage,
    pub verdict: Verdict,
    /// Those that objected, strictest first.
    pub rules: Vec<String>,
    /// What `mode = "observe"` kept from being the verdict, and by which rules.
    pub observed: Option<Verdict>,
    pub observed_rules: Vec<String>,
    /// `drystone approve` let it through.
    pub approved: bool,
    /// Part of the call did not fit in the line.
    pub cut: bool,
    /// What happened, if it was no call: an error, or a refusal by the sandbox.
    pub message: Option<String>,
    /// The client's names for the session and the call.
    #[serde(default)]
    pub session: Option<Text>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call_id: Option<Text>,
    /// For an ask, the key under which a yes is noted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub question: Option<String>,
    /// For an ask that was refused, the code under which it waits for the user.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waiting: Option<String>,
    /// It is of something that the sandbox has seen during a call, and no call of its own.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub part: bool,
    /// The work was saved first, since the call might change it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub saved: bool,
    /// Why the work could not be saved first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unsaved: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hosts: Vec<Text>,
    /// The commands in it that push or publish.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sent: Vec<String>,
    /// The labels of what was masked in a result, and of what could not be.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub masked: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub leaked: Vec<String>,
}

impl Record {
    /// A record of a decision. [`append`] adds the call.
    pub fn new(agent: &str, host: &Host, decision: &Decision) -> Record {
        Record {
            version: Stored::Log.version(),
            time: now(),
            agent: agent.to_owned(),
            project: host.project.clone(),
            project_id: Some(ProjectId::of(&host.project).as_str().to_owned()),
            cwd: WrittenPath::default(),
            tool: Text::default(),
            acts: Vec::new(),
            shell: ShellLanguage::Bash,
            verdict: decision.verdict(),
            rules: rules(&decision.findings),
            observed: decision.observed.first().map(|finding| finding.verdict),
            observed_rules: rules(&decision.observed),
            approved: false,
            cut: false,
            message: None,
            session: None,
            call_id: None,
            question: None,
            waiting: None,
            part: false,
            saved: false,
            unsaved: None,
            hosts: Vec::new(),
            sent: Vec::new(),
            masked: Vec::new(),
            leaked: Vec::new(),
        }
    }

    pub fn named(self, id: &CallId) -> Record {
        Record { session: id.session.clone(), call_id: id.call.clone(), ..self }
    }

    /// The same with the hosts that the call contacts, and what it pushes or publishes.
    pub fn reaching(mut self, steps: &[Step], policy: &Policy<'_>) -> Record {
        for step in steps {
            match &step.effect {
                Effect::Connect(Contact { host, .. }) if self.hosts.len() < REACHED && !self.hosts.contains(host) => {
                    self.hosts.push(host.clone())
                }
                Effect::Run(command) if self.sent.len() < REACHED && !command.builtin && policy.sends(command) => {
                    // The options are left out, since a token may be among them.
                    let words = command.words.iter().take(REACHED).map(|word| word.text.as_str());
                    self.sent.push(Vec::from_iter([command.program.as_str()].into_iter().chain(words)).join(" "));
                }
                _ => {}
            }
        }
        self
    }

    pub fn is_of_whole_call(&self) -> bool {
        self.message.is_none() && !self.part
    }

    pub fn session_name(&self) -> String {
        CallId { session: self.session.clone(), call: None }.session_or_day(self.time)
    }

    /// Whether both are of one call, which has reached the hook through two wirings. Copilot CLI runs Claude Code's
    /// settings beside its own, and gives the tool another name there.
    fn is_twin_of(&self, other: &Record) -> bool {
        let is_same_call = if self.call_id.is_some() { self.call_id == other.call_id } else { self.tool != other.tool };
        self.session.is_some()
            && is_same_call
            && self.time.abs_diff(other.time) <= TWIN_MILLISECONDS
            && (&self.session, &self.acts, &self.message) == (&other.session, &other.acts, &other.message)
            && (self.verdict, self.approved) == (other.verdict, other.approved)
    }

    /// The call, less its secrets and file contents. `None` if the record is of no call, or holds only part of it.
    pub fn call(&self) -> Option<Call> {
        if self.message.is_some() || self.cut {
            return None;
        }
        Some(Call { tool: self.tool.clone(), cwd: self.cwd.clone(), acts: self.acts.clone(), shell: self.shell })
    }
}

fn rules(findings: &[Finding]) -> Vec<String> {
    let mut rules = Vec::new();
    for finding in findings {
        let id = finding.rule.to_string();
        if rules.len() < RULES && !rules.contains(&id) {
            rules.push(id);
        }
    }
    rules
}

pub fn now() -> u64 {
    super::since_epoch().as_millis() as u64
}

pub fn is_on(host: &Host) -> bool {
    host.var(LOG_VARIABLE).is_none_or(|value| *value != "off")
}

/// Logs a refusal that is of no call.
pub fn refusal(host: &Host, agent: &str, id: &CallId, finding: &Finding) {
    let decision =
        Decision { findings: vec![Finding { verdict: Verdict::Deny, ..finding.clone() }], ..Decision::default() };
    append(
        host,
        Record { message: Some(finding.message.clone()), ..Record::new(agent, host, &decision).named(id) },
        None,
    );
}

/// Logs what was masked in a result.
pub fn masked<'l>(host: &Host, agent: &str, id: &CallId, labels: impl IntoIterator<Item = &'l String>) {
    for (masked, record) in about_labels(host, agent, id, Rule::OutputMasked, labels) {
        append(host, Record { masked, ..record }, None);
    }
}

/// Logs what a result held that could not be masked.
pub fn leaked<'l>(host: &Host, agent: &str, id: &CallId, labels: impl IntoIterator<Item = &'l String>) {
    for (leaked, record) in about_labels(host, agent, id, Rule::OutputLeaked, labels) {
        append(host, Record { leaked, ..record }, None);
    }
}

/// The labels in groups, each with the record that is to hold it. The call itself was let through.
fn about_labels<'l>(
    host: &Host,
    agent: &str,
    id: &CallId,
    rule: Rule,
    labels: impl IntoIterator<Item = &'l String>,
) -> Vec<(Vec<String>, Record)> {
    let labels =
        Vec::from_iter(labels.into_iter().map(|label| label[..label.floor_char_boundary(LABEL_BYTES)].to_owned()));
    let record = |group: &[String]| Record {
        rules: vec![rule.to_string()],
        message: Some(group.join(", ")),
        ..Record::new(agent, host, &Decision::default()).named(id)
    };
    labels.chunks(LABELS).map(|group| (group.to_vec(), record(group))).collect()
}

/// A call that is to be logged.
#[derive(Clone, Copy)]
pub struct Logged<'a> {
    pub call: &'a Call,
    /// The machine with the call's own variables.
    pub seen: &'a Host,
    /// The known secrets that stand in it.
    pub secrets: &'a [String],
}

/// Logs a record with its call, if it has one.
pub fn append(host: &Host, mut record: Record, logged: Option<Logged<'_>>) {
    if !is_on(host) || super::leaves_no_trace(host) {
        return;
    }
    let message = record.message.take();
    let (hosts, sent) = (std::mem::take(&mut record.hosts), std::mem::take(&mut record.sent));
    // JSON can spell one byte with six, so a text full of control characters needs the second try.
    for room in [limits::LOG_LINE_BYTES * 3 / 4, limits::LOG_LINE_BYTES / 16] {
        let redactor = |room| {
            let known = logged.map_or(&[][..], |it| it.secrets);
            Redactor::new(host, logged.map(|it| it.seen), room).knowing(known).keeping_commands(count_commands)
        };
        let (mut redactor, whole) = (redactor(room), || redactor(usize::MAX));
        if let Some(Logged { call, .. }) = logged {
            record.tool = Text::with_gaps(redactor.fit(&call.tool));
            record.cwd = WrittenPath::with_gaps(redactor.fit(call.cwd.as_str()));
            record.shell = call.shell;
            record.acts = Vec::new();
            for act in call.acts.iter().map(recorded_act::without_contents) {
                // The tool's name and the folder need some room too.
                let shortened = recorded_act::shortened(&act, room * 7 / 8, |text| whole().script(text));
                redactor.has_cut |= shortened.is_some();
                let Some(act) = redactor.act(&shortened.unwrap_or(act)) else { break };
                record.acts.push(act);
            }
        }
        record.message = message.as_deref().map(|message| redactor.text(message));
        record.cut = redactor.has_cut;
        record.hosts = hosts.iter().map(|name| Text::with_gaps(redactor.text(name))).collect();
        record.sent = sent.iter().map(|command| redactor.text(command)).collect();
        let mut line = Vec::with_capacity(1024);
        if serde_json::to_writer(&mut line, &record).is_ok() && line.len() < limits::LOG_LINE_BYTES {
            line.push(b'\n');
            let _ = write(&super::place_to_write(host, Stored::Log), &line);
            return;
        }
    }
}

/// Opens a regular file. It follows no link and waits for no FIFO.
fn open(file: &Path, purpose: Purpose) -> io::Result<(File, Metadata)> {
    let file = platform::open_directly(file, purpose)?;
    let found = file.metadata()?;
    if found.is_file() { Ok((file, found)) } else { Err(io::ErrorKind::InvalidInput.into()) }
}

fn write(folder: &Path, line: &[u8]) -> io::Result<()> {
    let current = folder.join(CURRENT);
    let (mut file, found) = open(&current, Purpose::Append).or_else(|_| {
        super::make_private_folder(folder).map_err(io::Error::other)?;
        open(&current, Purpose::Append)
    })?;
    let identity = platform::identity(&file, &found)?;
    let is_full = found.len() >= limits::LOG_FILE_BYTES;
    // A second name would make it somebody else's file. One that could not be rotated must not grow without end.
    if identity.links <= 1 && found.len() < 2 * limits::LOG_FILE_BYTES {
        // Writing the rest after a short write could land inside another hook's line.
        let _ = file.write(line);
    }
    if is_full && platform::status(&current)?.is_some_and(|now| now.inode == identity.inode) {
        fs::rename(current, folder.join(format!("{:015}-{}-{}.jsonl", now(), std::process::id(), identity.inode)))?;
        prune(folder);
    }
    Ok(())
}

/// Removes the oldest files. It goes by size and not by count, since two hooks that rotate at once leave a small file.
fn prune(folder: &Path) {
    let mut total = limits::LOG_FILE_BYTES;
    for file in rotated(folder).iter().rev() {
        total += fs::symlink_metadata(file).map_or(0, |found| found.len());
        if total > limits::LOG_BYTES {
            let _ = fs::remove_file(file);
        }
    }
}

/// Oldest first.
fn rotated(folder: &Path) -> Vec<PathBuf> {
    let files = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let is_rotated = |file: &PathBuf| file.extension().is_some_and(|it| it == "jsonl") && !file.ends_with(CURRENT);
    let mut files: Vec<PathBuf> = files.filter(is_rotated).collect();
    files.sort();
    files
}

/// Fails if the user may not read one of the log's files, whose records [`read`] would leave out.
pub(super) fn ensure_files_readable(folder: &Path) -> anyhow::Result<()> {
    for file in rotated(folder).into_iter().chain([folder.join(CURRENT)]) {
        if let Err(cause) = open(&file, Purpose::Read)
            && cause.kind() == io::ErrorKind::PermissionDenied
        {
            return Err(cause).with_context(|| format!("cannot read {}", file.display()));
        }
    }
    Ok(())
}

/// Every project's records, oldest first, in flat memory. Torn lines, those of other versions and twins are skipped.
pub fn read(host: &Host) -> Reader {
    let folders = [super::place(host, Stored::Log), super::spare_place(host, Stored::Log)];
    let sources = folders.map(|folder| Source { folder, parts: Vec::new(), at: 0, recent: VecDeque::new() });
    let mut reader = Reader { sources, ahead: [None, None], relayed: VecDeque::new() };
    reader.refresh();
    reader
}

/// The logs of the state folder and of the spare one, as one.
pub struct Reader {
    sources: [Source; 2],
    /// The next record of each, if it has been read already.
    ahead: [Option<Record>; 2],
    /// What relays have lately masked and no hook has reported yet, each with its session.
    relayed: VecDeque<(Option<Text>, String)>,
}

impl Reader {
    /// After the last record, makes the reader go on with those that have been added since.
    pub fn refresh(&mut self) {
        self.sources.iter_mut().for_each(Source::refresh);
    }

    fn oldest(&mut self) -> Option<Record> {
        for (source, ahead) in self.sources.iter_mut().zip(&mut self.ahead) {
            *ahead = ahead.take().or_else(|| source.next());
        }
        self.ahead.iter_mut().min_by_key(|ahead| ahead.as_ref().map_or(u64::MAX, |record| record.time))?.take()
    }

    /// A relay logs what it masks, and knows no call. The hook logs the same masks when it sees them in the call's
    /// result, since it cannot tell whether the relay could write the log.
    fn without_repeated_masks(&mut self, mut record: Record) -> Option<Record> {
        if record.masked.is_empty() {
            return Some(record);
        }
        if record.call_id.is_none() {
            for label in &record.masked {
                self.relayed.truncate(RELAYED_LABELS);
                self.relayed.push_front((record.session.clone(), label.clone()));
            }
            return Some(record);
        }
        record.masked.retain(|label| {
            let earlier = self.relayed.iter().position(|(session, it)| *session == record.session && it == label);
            earlier.and_then(|at| self.relayed.remove(at)).is_none()
        });
        record.message = Some(record.masked.join(", "));
        (!record.masked.is_empty()).then_some(record)
    }
}

impl Iterator for Reader {
    type Item = Record;

    fn next(&mut self) -> Option<Record> {
        loop {
            let record = self.oldest()?;
            if let Some(record) = self.without_repeated_masks(record) {
                return Some(record);
            }
        }
    }
}

/// The log in one folder.
struct Source {
    folder: PathBuf,
    parts: Vec<Part>,
    /// The part that is being read.
    at: usize,
    /// The latest records that could have a twin.
    recent: VecDeque<Record>,
}

/// One file of the log. It stays open, so it is the same file under whatever name.
struct Part {
    inode: u64,
    file: BufReader<File>,
    /// A line whose end may not have been written yet.
    line: Vec<u8>,
}

impl Source {
    fn refresh(&mut self) {
        let identity = |file: &File| platform::identity(file, &file.metadata()?);
        self.parts.retain(|part| identity(part.file.get_ref()).is_ok_and(|it| it.links > 0));
        // It is opened first, so that a rotation at this moment shows it twice and not never.
        let current = open(&self.folder.join(CURRENT), Purpose::Read);
        let older = rotated(&self.folder).into_iter().map(|file| open(&file, Purpose::Read));
        for (file, found) in older.chain([current]).flatten() {
            if let Ok(Identity { inode, .. }) = platform::identity(&file, &found)
                && self.parts.iter().all(|part| part.inode != inode)
            {
                self.parts.push(Part { inode, file: BufReader::new(file), line: Vec::new() });
            }
        }
        self.at = 0;
    }
}

impl Iterator for Source {
    type Item = Record;

    fn next(&mut self) -> Option<Record> {
        loop {
            let Part { file, line, .. } = self.parts.get_mut(self.at)?;
            if file.take(limits::LOG_LINE_BYTES as u64).read_until(b'\n', line).unwrap_or(0) == 0 {
                self.at += 1;
                continue;
            }
            // A torn record has no line end, so the next one follows it on the same line.
            line.drain(..line.len().saturating_sub(limits::LOG_LINE_BYTES));
            if line.ends_with(b"\n") {
                let start = memchr::memmem::rfind(line, OPENING).unwrap_or(0);
                let record = serde_json::from_slice::<Record>(&line[start..]);
                line.clear();
                let is_new = |record: &Record| self.recent.iter().all(|earlier| !record.is_twin_of(earlier));
                if let Some(record) =
                    record.ok().filter(|record| record.version == Stored::Log.version() && is_new(record))
                {
                    if record.session.is_some() {
                        self.recent.truncate(TWIN_RECORDS);
                        self.recent.push_front(record.clone());
                    }
                    return Some(record);
                }
            }
        }
    }
}
