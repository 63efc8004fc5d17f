//! What a client sends to the hook, and what it makes of an answer.

use super::instructions::Instructions;
use super::start_up::StartUp;
use crate::model::call::ShellLanguage;
use crate::model::path::RealPath;
use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::tool::Tool;
use super::{Event, Object, guess, patch};
use crate::host::Host;
use crate::model::call::Call;
use crate::model::effect::Access;
use crate::model::path::WrittenPath;
use crate::model::terminal::{Ending, Terminal};
use crate::model::text;
use crate::model::text::Text;
use crate::model::verdict::Verdict;

pub const USUAL_PROJECT_VARIABLE: &str = "CLAUDE_PROJECT_DIR";

pub struct Protocol {
    /// Whether an event has this client's shape.
    pub(super) fits: fn(&Event) -> bool,
    /// What holds in place of this, for the events that fit one of them.
    pub(super) variants: &'static [Protocol],
    /// If an event is this client's, gives its fields the names that most clients use.
    pub(super) translate: fn(&mut Object),
    /// The variable in which it names the project.
    pub project_variable: Option<&'static str>,
    /// The values that a project's own files give a variable, which the client hands on to its hooks.
    pub(super) set_by_project: fn(&Host, &str) -> Vec<String>,
    /// The tools that it is known to have. What any other does is guessed.
    pub(super) tools: &'static [(&'static str, Tool)],
    /// The shell that it runs commands in.
    pub shell: fn(&Host) -> ShellLanguage,
    /// What an event wants that is about no tool call, if it is such an event. The path is the event's folder.
    pub(super) other_event: fn(&Event, &Host, &WrittenPath) -> Option<Request>,
    /// Adds what the client does with a known tool's input after the hook has seen it.
    pub(super) amend: fn(&mut Call, &Object, &Host),
    /// The terminal that a tool uses with some input, if that keeps a `cd` of which later events do not tell.
    pub(super) terminal: fn(&str, &Object) -> Option<Terminal>,
    /// How the call of a post-tool event has ended.
    pub ending: fn(&Event) -> Ending,
    /// Whether a post-tool event is of a command that has failed, for a client whose `ending` does not say.
    pub has_failed: fn(&Event) -> bool,
    /// It goes on to other calls while a long command runs, and tells of that one's end only if the model asks.
    pub leaves_commands_running: bool,
    /// Adds to a post-tool event what the model gets and the event leaves out.
    pub complete_result: fn(&mut Event, &Host),
    /// The output for an allow, if silence will not do.
    pub consent: Option<&'static str>,
    pub refusal: Refusal,
    /// The output of a post-tool hook that comes closest to ending the turn with a message. Codex and Copilot CLI carry
    /// on, with the message in place of the result. Cursor's model gets it beside the result.
    pub stop: fn(&str) -> Value,
    /// How the result in a post-tool event can be replaced, if it can.
    pub replacement: fn(&Event) -> Option<Replacement>,
    /// What has to come before a replacement, because the client leaves it out, such as a command's exit status.
    pub result_heading: fn(&Event) -> Option<String>,
    /// Cuts a masked result to the length that the client would have sent, if it does not do that for a replacement.
    pub shorten: fn(&Event, &Host, &mut Value),
    /// This field of a post-tool hook's output is also taken from standard error, with exit 2. Unlike the output, that
    /// is not spoiled by a line from a start-up file of the shell that runs the hook.
    pub field_on_stderr: Option<&'static str>,
    /// Which results cannot be replaced, if there are any that nothing else masks.
    pub unmasked: Option<Unmasked>,
    pub start_up: Option<StartUp>,
    /// What the client's own sandbox keeps its shell from reading, though the start-up script needs it, and the setting that
    /// would open it.
    pub closed_to_shell: fn(&Host) -> Option<(WrittenPath, &'static str)>,
    /// It sends a file to the model again when one that it has seen changes.
    pub resends_files: bool,
    /// The hook is told of each prompt, before which the user may have changed anything.
    pub reports_prompts: bool,
    /// Its model gets what [`add_context`] puts into a post-tool hook's output.
    pub takes_context: bool,
    pub instructions: Option<Instructions>,
    /// The output that tells the model something at a session's start. A string is printed as plain text.
    pub briefing: fn(&str) -> Value,
    /// The briefing is the answer to the session's first prompt, and not to its start.
    pub is_briefed_at_prompt: bool,
    /// The output that makes it ask the user, given the reason. `None` if it cannot ask.
    pub ask: Option<fn(&str) -> Value>,
    /// The output that shows the user a message and changes nothing else, if it has one.
    pub notice: Option<fn(&str) -> Value>,
    /// The folders that its settings add to the workspace, as they are written there.
    pub(super) added_folders: fn(&Host) -> Vec<Value>,
    /// Its event for a call, given the folder, the tool's name and its input.
    pub(super) event: fn(&str, &str, Value) -> Value,
    /// The fields that make that the event after the call, given what it printed.
    pub(super) result: fn(&str) -> Value,
    /// What it does with a pre-tool hook's answer.
    pub(super) verdict_on: fn(&Reply<'_>) -> Verdict,
}

/// How many of a client's results are not masked, with a sentence about it.
#[derive(Clone, Copy)]
pub enum Unmasked {
    Some(&'static str),
    All(&'static str),
}

/// How the reason for a deny reaches a client. It always goes to standard error too.
#[derive(Clone, Copy)]
pub enum Refusal {
    /// By exit 2 alone.
    Status,
    /// By exit 2 and this output.
    Json(fn(&str) -> Value),
    /// As `Json`, if the hook's entry asks for that with a variable.
    JsonOnRequest(fn(&str) -> Value),
    /// By this output and exit 0, since exit 2 does not block.
    JsonAlone(fn(&str) -> Value),
}

/// Gives the output that puts a result, in the shape that the event has it, in the real one's place.
pub type Replacement = fn(Value) -> Value;

/// What an event wants from the hook.
#[derive(Debug, PartialEq)]
pub enum Request {
    /// A verdict on a tool call.
    Call(Call),
    /// The user's prompt is about to be sent, with the files that this reads.
    Prompt(Call),
    /// A change of settings that would switch the hook off, and how.
    SwitchOff(String),
    /// A call has run, and the event has its result.
    Result,
    /// The results of the last calls are about to be sent to the model.
    Sending,
    SessionStart,
    Nothing,
}

/// A call to try on the hook. A path may be relative to the project.
#[derive(Clone, Debug, PartialEq)]
pub enum Probe {
    Shell(Text),
    Read(WrittenPath),
    Write(WrittenPath),
}

/// How a hook ended. `json` is null if its output is none.
pub struct Reply<'a> {
    pub code: Option<i32>,
    pub json: Value,
    pub stderr: &'a str,
}

impl Reply<'_> {
    pub fn has_message(&self) -> bool {
        !self.stderr.trim().is_empty()
    }
}

impl Protocol {
    /// What most clients have copied from Claude Code. It also stands for a client that is not known.
    pub const USUAL: Protocol = Protocol {
        fits: |_| true,
        variants: &[],
        translate: |_| {},
        project_variable: Some(USUAL_PROJECT_VARIABLE),
        set_by_project: |_, _| Vec::new(),
        tools: &[],
        shell: users_shell,
        other_event: |_, _, _| None,
        amend: |_, _, _| {},
        terminal: |_, _| None,
        ending: |_| Ending::Finished,
        has_failed: |_| false,
        leaves_commands_running: false,
        complete_result: |_, _| {},
        consent: None,
        refusal: Refusal::Status,
        stop: |message| json!({"continue": false, "stopReason": message, "systemMessage": message}),
        replacement: |_| None,
        result_heading: |_| None,
        shorten: |_, _, _| {},
        field_on_stderr: None,
        unmasked: None,
        start_up: None,
        closed_to_shell: |_| None,
        resends_files: false,
        reports_prompts: false,
        takes_context: false,
        instructions: None,
        is_briefed_at_prompt: false,
        briefing: |text| json!({"hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": text}}),
        ask: None,
        notice: None,
        added_folders: |_| Vec::new(),
        event: usual_event,
        result: |output| json!({"hook_event_name": "PostToolUse", "tool_response": output}),
        verdict_on: |reply| deny_if(reply.code == Some(2)),
    };

    pub fn for_event(&'static self, event: &Event) -> &'static Protocol {
        self.variants.iter().find(|variant| (variant.fits)(event)).unwrap_or(self)
    }

    pub fn request(&self, event: &Event, host: &Host) -> Result<Request> {
        let cwd = self.folder_of(event, host);
        if let Some(request) = (self.other_event)(event, host, &cwd) {
            return Ok(request);
        }
        let moment = event.text("hook_event_name").unwrap_or(if event.has("toolResult") { "post" } else { "pre" });
        let moment = moment.to_ascii_lowercase();
        let is = |prefixes: [&str; 2]| prefixes.iter().any(|prefix| moment.starts_with(prefix));
        if moment == "posttoolbatch" {
            return Ok(Request::Sending);
        } else if is(["post", "after"]) {
            return Ok(Request::Result);
        } else if moment == "sessionstart" {
            return Ok(Request::SessionStart);
        }
        let call = self.call_in(event, host)?;
        if call.tool.is_empty() && call.acts.is_empty() {
            // Any other event is about something else, such as a prompt, which a refusal would block.
            ensure!(!["pre", "pretooluse", "beforetool"].contains(&moment.as_str()), "the event names no tool");
            return Ok(Request::Nothing);
        }
        Ok(Request::Call(call))
    }

    /// The folder in which an event's call runs.
    pub fn folder_of(&self, event: &Event, host: &Host) -> WrittenPath {
        let named =
            event.text("cwd").map(|cwd| WrittenPath::with_gaps(cwd).respelled()).filter(WrittenPath::is_absolute);
        named.or_else(|| event.roots().into_iter().next()).unwrap_or_else(|| host.project.written().clone())
    }

    /// The terminal in which an event's call runs, if it has to be followed from call to call.
    pub fn terminal_of(&self, event: &Event) -> Option<Terminal> {
        (self.terminal)(event.tool()?, &*event.input()?)
    }

    /// The call that an event is about, whether it is yet to run or has run.
    pub fn call_in(&self, event: &Event, host: &Host) -> Result<Call> {
        let mut call = Call {
            tool: Text::with_gaps(event.tool().unwrap_or_default()),
            cwd: self.folder_of(event, host),
            acts: Vec::new(),
            shell: (self.shell)(host),
        };
        match event.input() {
            Some(input) => self.describe(&input, host, &mut call)?,
            // A client of which no tool is known may keep the input anywhere, so all of its event is searched.
            None if self.tools.is_empty() => {
                let mut fields = event.fields.clone();
                fields.retain(|name, _| !name.contains("transcript"));
                guess::describe(&fields, &host.home, &mut call);
            }
            None => ensure!(call.tool.is_empty(), "the {} event has no input object", call.tool),
        }
        Ok(call)
    }

    /// Whether all that a tool does is known from its input.
    pub fn knows(&self, tool: &str) -> bool {
        self.tools.iter().any(|(name, known)| *name == tool && !matches!(known, Tool::Guessed))
    }

    /// The folders that the client's own settings add to the workspace, and the `roots` that its event names.
    pub fn added_folders(&self, host: &Host, roots: &[WrittenPath]) -> Vec<RealPath> {
        let written = (self.added_folders)(host);
        let folders = written.iter().filter_map(Value::as_str).map(|folder| host.locate(&WrittenPath::clean(folder)));
        folders.chain(roots.iter().cloned()).map(|folder| host.real(&folder)).collect()
    }

    /// The call of one tool, from the clean text of an event. `None` if its input is malformed.
    pub(super) fn call(&self, tool: &str, input: &Value, host: &Host, cwd: &WrittenPath) -> Option<Call> {
        let mut call =
            Call { tool: Text::with_gaps(tool), cwd: cwd.clone(), acts: Vec::new(), shell: (self.shell)(host) };
        self.describe(input.as_object()?, host, &mut call).ok()?;
        Some(call)
    }

    fn describe(&self, input: &Object, host: &Host, call: &mut Call) -> Result<()> {
        let Some((name, tool)) = self.tools.iter().find(|(name, _)| call.tool == *name) else {
            return Tool::Guessed.describe(input, &host.home, call);
        };
        if let Err(cause) = tool.describe(input, &host.home, call) {
            // Another version of the client may call the field something else.
            guess::describe(input, &host.home, call);
            ensure!(!call.acts.is_empty(), "the {name} event is malformed: {cause}");
        }
        (self.amend)(call, input, host);
        Ok(())
    }

    /// The event that this client would send for `probe`, with the first of its tools that can do it. As from the client,
    /// a byte that is not UTF-8 comes as U+FFFD.
    pub fn probe_event(&self, host: &Host, probe: &Probe) -> String {
        let file = |name: &WrittenPath| name.absolute(&host.project);
        let call = self.tools.iter().find_map(|(name, tool)| {
            let tool = if let Tool::Several(Some(simpler), _) = tool { simpler } else { tool };
            let input = match (*tool, probe) {
                (Tool::Shell(field) | Tool::ShellIn(field, _) | Tool::PatchingShell(field), Probe::Shell(command)) => {
                    // A probe is written for bash.
                    match (self.shell)(host) {
                        ShellLanguage::PowerShell => {
                            json!({field: format!("bash -c {}", super::powershell::quoted(command))})
                        }
                        ShellLanguage::Bash | ShellLanguage::Zsh => json!({field: command}),
                    }
                }
                (Tool::File(Access::Read, field), Probe::Read(name))
                | (Tool::File(Access::Write, field), Probe::Write(name)) => json!({field: file(name)}),
                (Tool::Patch(field), Probe::Write(name)) => {
                    json!({field: format!("{}\n*** Add File: {}\n+\n*** End Patch", patch::BEGIN, file(name).as_str())})
                }
                _ => return None,
            };
            Some((name, input))
        });
        let (tool, input) = call.expect("every client can run, read and write");
        let event = (self.event)(host.project.as_str(), tool, input).to_string();
        String::from_utf8_lossy(&text::to_bytes(&event)).into_owned()
    }

    /// The event that this client would send once `probe` has printed `output`. `None` if it could not be replaced.
    pub fn result_event(&self, host: &Host, probe: &Probe, output: &str) -> Option<String> {
        let mut event: Value = serde_json::from_str(&self.probe_event(host, probe)).ok()?;
        event = with_fields(event, (self.result)(output));
        let event = event.to_string();
        let mut as_read = Event::parse(event.as_bytes()).ok()?;
        (self.translate)(&mut as_read.fields);
        (self.replacement)(&as_read).map(|_| event)
    }

    /// What this client does when its pre-tool hook ends so, with no fail-closed option. `None` is death by a signal.
    pub fn verdict(&self, exit_code: Option<i32>, stdout: &str, stderr: &str) -> Verdict {
        (self.verdict_on)(&Reply { code: exit_code, json: serde_json::from_str(stdout).unwrap_or_default(), stderr })
    }
}

fn users_shell(host: &Host) -> ShellLanguage {
    host.var("SHELL").map_or(ShellLanguage::OF_PLATFORM, |shell| ShellLanguage::of_program(shell))
}

pub fn usual_event(cwd: &str, tool: &str, input: Value) -> Value {
    json!({"hook_event_name": "PreToolUse", "cwd": cwd, "tool_name": tool, "tool_input": input})
}

/// `event` with `more` fields.
pub fn with_fields(mut event: Value, more: Value) -> Value {
    more.as_object().into_iter().flatten().for_each(|(name, value)| event[name] = value.clone());
    event
}

/// Adds to the output for a post-tool event something that the model gets beside the result.
pub fn add_context(output: &mut Value, event: &Event, text: &str) {
    output["hookSpecificOutput"]["hookEventName"] = json!(event.text("hook_event_name"));
    output["hookSpecificOutput"]["additionalContext"] = json!(text);
}

pub fn deny_if(is_blocked: bool) -> Verdict {
    if is_blocked { Verdict::Deny } else { Verdict::Allow }
}

/// A result as the text that a model would get: a string as it is, the texts of a list of parts, or else its JSON.
pub fn as_text(result: &Value) -> String {
    match result {
        Value::String(text) => text.clone(),
        Value::Array(parts) => Vec::from_iter(parts.iter().map(as_text)).join("\n"),
        Value::Object(part) if part.get("text").is_some_and(Value::is_string) => as_text(&part["text"]),
        other => other.to_string(),
    }
}
