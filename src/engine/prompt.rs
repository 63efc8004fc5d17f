//! What a client sends with no tool call: the files that a prompt or a custom command mentions, and those that its
//! instructions import. Nothing can mask these, so the prompt is stopped. A custom command's shell lines are judged here too.

use std::fs;

use anyhow::Result;

use super::asking::Ruling;
use super::before::guard;
use super::exchange::{Answer, Exchange};
use super::guarding::{Door, Guarding};
use super::judge::judge;
use super::{resent, session};
use crate::agent::{Invoked, Loaded};
use crate::host::Host;
use crate::mask::{self, Masker};
use crate::model::call::{Act, Call, CallId};
use crate::model::effect::Access;
use crate::model::path::{RealPath, WrittenPath};
use crate::model::rule::Rule;
use crate::model::stored::Stored;
use crate::model::text::{self, Text};
use crate::model::verdict::Verdict;
use crate::policy::{Finding, Policy};
use crate::state::{self, frame};

const WITHOUT_MENTION: &str = "Leave the mention out. If you ask the agent to read a file, what it gets is masked.";
const WITHOUT_IMPORT: &str = "Only the user can mend that, by taking that import or mention out of the file.";
const WITHOUT_EITHER: &str =
    "Take that mention or import out of the file. If the agent reads a file itself, what it gets is masked.";
const WITHOUT_SHELL_LINE: &str =
    "Take that shell line out of the command. If the agent runs it, what it prints is masked.";
const IN_NEW_SESSION: &str = "Remove the import or put it in backticks, and then start a new session.";
const ONCE_MORE: &str = "Stopping the prompt has made the client drop that change, so you can now send it again.";

/// A prompt that attaches nothing goes through even if the policy is broken, so that the user can ask about that.
pub fn screen(mentions: &Call, exchange: &Exchange<'_>) -> Result<Answer> {
    let Exchange { event, id, host, .. } = exchange;
    let stop = |finding: &Finding, next: &str| Ok(exchange.refuse("stopped this prompt", finding, next));
    let instructions = instructions(exchange);
    let Invoked { attached, shell_lines, has_run } = invoked(exchange);
    let brought = brought_by(attached, files_in(mentions).iter().map(|file| host.real(file)).collect(), exchange);
    let imports_nothing = instructions.iter().chain(&brought).all(|it| it.imported_by.is_none());
    let policy = match exchange.policy_for_call() {
        Err(_) if mentions.acts.is_empty() && imports_nothing && shell_lines.is_empty() && has_run.is_none() => {
            return Ok(Answer::ALLOW);
        }
        loaded => loaded?,
    };
    mask::take_stock(host, &policy);
    let mut screen = Screen::new(&policy, host);
    if let Some(finding) = screen.loaded(&instructions).or_else(|| loaded_earlier(host, id)) {
        return stop(&finding, IN_NEW_SESSION);
    }
    if let Some(finding) = screen.mentioned(mentions) {
        return stop(&finding, WITHOUT_MENTION);
    }
    if let Some(finding) = screen.loaded(&brought) {
        return stop(&finding, WITHOUT_EITHER);
    }
    if let Some(finding) = has_run.and_then(|command| screen.printed(&command, event.text("prompt")?)) {
        return stop(&finding, WITHOUT_SHELL_LINE);
    }
    // The client has gathered the changes before it calls the hook, and does not gather them twice.
    if let Some(mut watched) = resent::watched_in(event, host).filter(|watched| !watched.changed().is_empty())
        && policy.masks_output()
    {
        let exposures = watched.exposures(screen.masker());
        exposures.iter().for_each(|exposure| watched.stop(&exposure.file));
        if let Some(finding) = resent::objection(&exposures, host) {
            return stop(&finding, ONCE_MORE);
        }
    }
    if let Some(refusal) = guard_shell_lines(shell_lines, exchange, &policy) {
        return Ok(refusal);
    }
    Ok(session::brief_at_prompt(exchange, &policy))
}

/// The refusal of a call after which the client would load instructions or a skill's files that may not be sent, or run a
/// skill's shell lines that may not be run.
pub fn screen_imports_after(call: &Call, exchange: &Exchange<'_>, policy: &Policy<'_>) -> Option<Answer> {
    let Exchange { client, event, host, .. } = exchange;
    client.protocol.instructions.as_ref()?;
    let Invoked { attached, shell_lines, .. } = invoked(exchange);
    let touched = if client.protocol.resends_files {
        resent::files_of(call, event, host)
    } else {
        files_in(call).iter().map(|file| host.real(file)).collect()
    };
    let loaded = brought_by(attached, touched, exchange);
    match Screen::new(policy, host).loaded(&loaded) {
        Some(finding) => Some(exchange.refuse("denied this call", &finding, WITHOUT_IMPORT)),
        None => guard_shell_lines(shell_lines, exchange, policy),
    }
}

fn invoked(Exchange { client, event, host, .. }: &Exchange<'_>) -> Invoked {
    client.protocol.instructions.as_ref().map(|it| (it.of_commands)(event, host)).unwrap_or_default()
}

/// They are one call, so that one approval does for all. A prompt's hook cannot ask, so `drystone approve` gives that.
fn guard_shell_lines(lines: Vec<String>, exchange: &Exchange<'_>, policy: &Policy<'_>) -> Option<Answer> {
    if lines.is_empty() {
        return None;
    }
    let Exchange { client, event, id, host, .. } = exchange;
    let acts = lines.into_iter().map(|line| Act::Shell(Text::with_gaps(line))).collect();
    let call = Call { cwd: client.protocol.folder_of(event, host), acts, ..Call::default() };
    let id = CallId { session: id.session.clone(), call: None };
    match guard(&call, &Guarding { agent: client.name, id, policy, host, door: Door::Bare }).ruling {
        Ruling::Run => None,
        Ruling::Ask(reason) | Ruling::Refuse(reason) => {
            Some(Answer::Deny(format!("{reason}\nThat is a shell line of the custom command or skill.")))
        }
    }
}

/// What a custom command has `loaded`, and what the instructions import that come with those files and with
/// the `touched` ones.
fn brought_by(mut loaded: Vec<Loaded>, mut touched: Vec<RealPath>, exchange: &Exchange<'_>) -> Vec<Loaded> {
    let Exchange { client, host, .. } = exchange;
    let Some(instructions) = &client.protocol.instructions else { return Vec::new() };
    touched.extend(loaded.iter().map(|it| host.real(&it.file)));
    loaded.extend(instructions.after_touching(host, &touched).into_iter().filter(|it| it.imported_by.is_some()));
    loaded
}

fn files_in(call: &Call) -> Vec<WrittenPath> {
    let files = call.acts.iter().filter_map(|act| match act {
        Act::File(_, file) => Some(file.absolute(&call.cwd)),
        _ => None,
    });
    files.collect()
}

/// Notes whether the instructions that a session has just loaded may be sent. The client keeps them as they are now,
/// even if the files are mended before the first prompt.
pub fn note_instructions(exchange: &Exchange<'_>, policy: &Policy<'_>) {
    let host = exchange.host;
    let Some(record) = record_of(host, &exchange.id).filter(|_| !state::is_probe(host)) else { return };
    match Screen::new(policy, host).loaded(&instructions(exchange)) {
        Some(Finding { message, .. }) => {
            state::remove_expired(host, Stored::Imports);
            let _ = state::write_private(
                &record.parent().to_os(),
                record.name(),
                &frame::encode(Stored::Imports, &message),
            );
        }
        None => _ = fs::remove_file(record.to_os()),
    }
}

fn instructions(Exchange { client, host, .. }: &Exchange<'_>) -> Vec<Loaded> {
    client.protocol.instructions.as_ref().map(|it| it.at_start(host, &client.start_folder(&[]))).unwrap_or_default()
}

/// Looks for the first of several files that may not be sent.
struct Screen<'a> {
    policy: &'a Policy<'a>,
    host: &'a Host,
    /// It is made when a file's content first matters.
    masker: Option<Masker<'a>>,
}

impl<'a> Screen<'a> {
    fn new(policy: &'a Policy<'a>, host: &'a Host) -> Screen<'a> {
        Screen { policy, host, masker: None }
    }

    /// The user has been asked already, so only a deny counts.
    fn mentioned(&mut self, call: &Call) -> Option<Finding> {
        files_in(call).iter().find_map(|file| self.refusal(file, |_| true).or_else(|| self.content(file)))
    }

    /// Instructions are written for the model, so they may be outside the project, and may themselves hold a test login.
    fn loaded(&mut self, instructions: &[Loaded]) -> Option<Finding> {
        instructions.iter().find_map(|Loaded { file, imported_by }| {
            let refusal = self.refusal(file, |finding| finding.rule != Rule::OutsideRead);
            let Some(importer) = imported_by else { return refusal };
            let finding = refusal.or_else(|| self.content(file))?;
            let [importer, file] = [importer, file].map(|file| self.host.short(file));
            Some(Finding { message: format!("{importer} imports {file}. {}", finding.message), ..finding })
        })
    }

    fn refusal(&self, file: &WrittenPath, counts: impl Fn(&Finding) -> bool) -> Option<Finding> {
        let acts = vec![Act::File(Access::Read, file.clone())];
        let call = Call { cwd: self.host.project.written().clone(), acts, ..Call::default() };
        let findings = judge(&call, self.policy, self.host).decision.findings;
        findings.into_iter().find(|finding| finding.verdict == Verdict::Deny && counts(finding))
    }

    fn masker(&mut self) -> &mut Masker<'a> {
        self.masker.get_or_insert_with(|| Masker::new(self.host, self.policy, Vec::new()))
    }

    fn content(&mut self, file: &WrittenPath) -> Option<Finding> {
        let content = self.host.read(&self.host.real(file))?;
        self.unmasked(&self.host.short(file), &content)
    }

    /// For a prompt that holds the output of a custom command's shell lines.
    fn printed(&mut self, command: &WrittenPath, prompt: &str) -> Option<Finding> {
        self.unmasked(&format!("the output of {}", self.host.short(command)), prompt)
    }

    fn unmasked(&mut self, what: &str, content: &str) -> Option<Finding> {
        if !self.policy.masks_output() {
            return None;
        }
        let labels = self.masker().labels_in(&text::to_bytes(content), |_| false);
        let message =
            format!("It would send {what} unmasked, which holds {}.", text::show(&text::some_of(&labels), 500));
        (!labels.is_empty()).then(|| Finding::new(Verdict::Deny, Rule::SecretRead, message))
    }
}

fn loaded_earlier(host: &Host, id: &CallId) -> Option<Finding> {
    let (message, _) = frame::decode::<String>(Stored::Imports, &fs::read(record_of(host, id)?.to_os()).ok()?).ok()?;
    Some(Finding::new(Verdict::Deny, Rule::SecretRead, format!("When this session started, {message}")))
}

fn record_of(host: &Host, id: &CallId) -> Option<WrittenPath> {
    Some(host.stored(Stored::Imports).join(&text::digest(id.session.as_ref()?)[..16]))
}
