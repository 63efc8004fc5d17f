//! All that is known of each client, as one [`Agent`] in a file of its own. Nothing here knows a rule.
//!
//! The other rooms name a client only in help texts and comments. Their code goes through [`AGENTS`], so a new record is
//! heard by the hook, wired by `init`, protected by the policy and let through the sandbox.

mod amp;
mod antigravity;
mod claude;
mod cline;
mod codex;
mod copilot;
mod cursor;
mod droid;
mod entry;
mod event;
mod gemini;
mod guess;
mod hermes;
mod instructions;
mod json;
mod kiro;
pub mod live;
mod mentions;
mod openclaw;
mod opencode;
pub mod patch;
mod pi;
mod powershell;
mod protocol;
mod qwen;
mod record;
#[cfg(test)]
mod recorded;
mod spellings;
pub mod start_up;
#[cfg(unix)]
mod steering;
mod switches;
#[cfg(test)]
mod tests;
mod tool;
pub mod transcript;
mod vscode;
mod windsurf;
mod wiring;

use std::io::Read;

use anyhow::{Context, Result};

pub use claude::{prefix, resend};
pub use entry::{Binary, own_binary};
pub use event::{Event, strings_in};
pub use instructions::{Invoked, Loaded};
pub use json::{Object, parse_settings};
pub use protocol::{Probe, Protocol, Refusal, Replacement, Request, Unmasked, add_context, with_fields};
pub use record::{Agent, Footprint, Movable, Unseen};
pub use wiring::{Denial, OwnRule, Scope, Wiring, with_comments};

use crate::model::call::Call;
use crate::model::path;
use crate::model::text::Text;
use record::Launch;

pub const AGENTS: &[Agent] = &[
    claude::AGENT,
    codex::AGENT,
    gemini::AGENT,
    copilot::AGENT,
    opencode::AGENT,
    cursor::AGENT,
    kiro::AGENT,
    windsurf::AGENT,
    antigravity::AGENT,
    qwen::AGENT,
    droid::AGENT,
    pi::AGENT,
    cline::AGENT,
    hermes::AGENT,
    openclaw::AGENT,
    amp::AGENT,
];

/// The one that `init` wires in a project with no sign of any.
pub const DEFAULT: &Agent = &claude::AGENT;

/// The files in a project, written as `.gitignore` is, that tell some agent what not to read.
pub const IGNORE_FILES: [&str; 7] =
    [".aiexclude", ".aiignore", ".clineignore", ".codeiumignore", ".cursorignore", ".geminiignore", ".rooignore"];

/// Those whose clients are known to take braces for plain text, as git does.
pub const IGNORE_FILES_WITHOUT_BRACES: [&str; 3] = [".clineignore", ".geminiignore", ".rooignore"];

/// What `--agent` takes, for a message.
pub fn names() -> String {
    Vec::from_iter(AGENTS.iter().map(|agent| agent.name)).join(", ")
}

pub fn footprints() -> impl Iterator<Item = &'static Footprint> + Clone {
    AGENTS.iter().map(|agent| &agent.footprint)
}

/// Whether a file, named from the root of a project, is one from which some client takes instructions, commands or skills.
pub fn holds_instructions(file: &str) -> bool {
    let signs = || AGENTS.iter().flat_map(|agent| agent.signs).copied();
    let name = crate::model::path::name(file);
    let is_prose = name.ends_with(".md") || name.ends_with(".mdc") || name.ends_with("rules");
    let is_below = |folder| crate::model::path::within(file, folder).is_some();
    is_prose
        && (matches!(name, "AGENTS.md" | "AGENTS.override.md" | "CLAUDE.local.md")
            || signs().any(|sign| sign == name || is_below(sign))
            || is_below(".github/instructions"))
}

/// The tools by which the models of some clients hand in their last answer.
const ENDING_TOOLS: [&str; 6] = [
    "StructuredOutput",
    "attempt_completion",
    "complete_task",
    "structured_output",
    "submit_and_exit",
    "task_complete",
];

/// Whether a call ends the model's turn.
pub fn ends_turn(call: &Call) -> bool {
    ENDING_TOOLS.contains(&call.tool.as_str())
}

/// Whether a variable tells some client, or its commands, where its folders, its project or its shell are.
pub fn names_a_place(variable: &str) -> bool {
    let is_of = |agent: &Agent| {
        agent.protocol.project_variable == Some(variable)
            || agent.footprint.movable.is_some_and(|folder| folder.variable == variable)
    };
    [prefix::VARIABLE, prefix::SHELL_VARIABLE, prefix::TEMP_VARIABLE].contains(&variable) || AGENTS.iter().any(is_of)
}

/// The text that a shell is started with, if it is not given a script's name.
#[cfg(unix)]
fn script_in(argv: &[Text]) -> Option<&Text> {
    let is_command_option = |word: &Text| word.starts_with('-') && !word.starts_with("--") && word.contains('c');
    argv[argv.iter().position(is_command_option)?..].iter().find(|word| !word.starts_with('-'))
}

/// Whether these are the arguments of drystone's hook, or of a shell that starts it.
#[cfg(unix)]
pub fn starts_hook(argv: &[Text]) -> bool {
    let command = script_in(argv).map_or_else(|| shell_words::join(argv.iter().map(Text::as_str)), Text::to_string);
    entry::is_ours(&serde_json::json!({"command": command}))
}

/// The command of a model's that a shell is started with, less what the client has wrapped it in. `agent` is the client that
/// starts the shell, if that is known.
#[cfg(unix)]
pub fn tool_call_in(argv: &[Text], agent: Option<&Agent>) -> Option<Text> {
    let script = script_in(argv).filter(|_| !starts_hook(argv) && !agent.is_some_and(|it| it.keeps_output_of(argv)))?;
    Some(agent.and_then(|agent| (agent.launch.unwrap)(script)).map_or_else(|| script.clone(), Text::with_gaps))
}

impl Agent {
    pub fn named(name: &str) -> Result<&'static Agent> {
        // VS Code runs Copilot CLI's hook files.
        let name = if name == "vscode" { copilot::AGENT.name } else { name };
        let found = AGENTS.iter().find(|agent| agent.name == name);
        found.with_context(|| format!("no agent is called {name:?}; the known ones are: {}", names()))
    }

    /// The client that sent `event`, if it is a known one.
    pub fn of(event: &Event) -> Option<&'static Agent> {
        AGENTS.iter().find(|agent| (agent.protocol.for_event(event).fits)(event))
    }

    /// The client that a command starts, directly or through `npx` and its kin.
    pub fn started_by(argv: &[Text]) -> Option<&'static Agent> {
        let mut words = argv.iter().filter(|word| !word.starts_with('-')).map(|word| path::name(word));
        let word = words.find(|word| !matches!(*word, "npx" | "bunx" | "node" | "pnpm" | "dlx"))?;
        Agent::of_program(word.split(['@', '.']).next()?)
    }

    pub fn of_program(program: &str) -> Option<&'static Agent> {
        AGENTS.iter().find(|agent| agent.launch.programs.contains(&program))
    }
}

impl Event {
    /// The event, with its fields under their usual names, whichever client has sent it.
    pub fn read(input: impl Read) -> Result<Event> {
        let mut event = Event::parse(input)?;
        AGENTS.iter().for_each(|agent| (agent.protocol.translate)(&mut event.fields));
        Ok(event)
    }
}
