//! What Gemini CLI puts before its model with no tool call: its instructions, and the files that a prompt or a
//! custom command mentions.

use serde_json::Value;

use super::{HOME, settings_files};
use crate::agent::instructions::{Instructions, Invoked, Loaded, after_marks, files_below, folders_given};
use crate::agent::{Event, Request, mentions, switches};
use crate::host::Host;
use crate::model::path::WrittenPath;

/// The hook gets a prompt with the files already in it, after this line.
const ATTACHED: &str = "--- Content from referenced files ---";
/// A custom command puts this before the files of a folder.
const FOLDER_ATTACHED: &str = "--- Start of content for directory: ";
/// How many of a file's first lines show that it is in a prompt. The client cuts a long file short.
const TELLING_LINES: usize = 10;

pub const INSTRUCTIONS: Instructions = Instructions {
    everywhere: |host| in_folder(host, &HOME.folder(host)),
    in_folder: |host, folder| {
        let is_above_project = host.project.is_within(folder) && *folder != *host.project;
        if is_above_project { Vec::new() } else { in_folder(host, folder) }
    },
    added_folders: |host| folders_given("--include-directories", (super::AGENT.protocol.added_folders)(host)),
    imports,
    of_commands,
};

fn in_folder(host: &Host, folder: &WrittenPath) -> Vec<WrittenPath> {
    let chosen = settings_files(host).into_iter().filter_map(|file| switches::setting(host, &file, "context.fileName"));
    let names = Value::from_iter(chosen.chain([Value::from("GEMINI.md")]));
    crate::agent::strings_in(&names).into_iter().map(|name| folder.join(name)).collect()
}

/// It leaves out what stands between two like runs of backticks, and nothing else.
fn imports(mut text: &str) -> Vec<String> {
    let mut prose = String::new();
    while let Some(start) = text.find('`') {
        let (before, code) = text.split_at(start);
        let run = code.len() - code.trim_start_matches('`').len();
        let closing = |length: usize| Some(2 * length + code[length..].find(&code[..length])?);
        prose.extend([before, "`"]);
        text = &code[(1..=run).rev().find_map(closing).unwrap_or(1)..];
    }
    prose += text;
    after_marks(&prose).filter_map(|rest| rest.split(char::is_whitespace).next()).map(str::to_owned).collect()
}

/// A mention may be a folder, or a part of a name, so the files that the client has found for it count too.
pub fn attachments(prompt: &str, host: &Host, cwd: &WrittenPath) -> Request {
    let (typed, attached) = prompt.split_once(ATTACHED).unwrap_or((prompt, ""));
    let found = attached.lines().filter_map(|line| line.strip_prefix("Content from @")?.strip_suffix(':'));
    mentions::reading(mentions::in_prompt(typed).chain(found), host, cwd)
}

/// The hook gets a custom command's prompt with each `@{path}` already replaced, and is told no name. So a file counts
/// if some command names it and the prompt has its text. Each `!{command}` has run, and been replaced too.
fn of_commands(event: &Event, host: &Host) -> Invoked {
    let mut invoked = Invoked::default();
    let Some(prompt) = event.text("prompt") else { return invoked };
    let is_in_prompt = |file: &WrittenPath| {
        let text = host.read(&host.real(file)).unwrap_or_default();
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim).filter(|line| !line.is_empty());
        let mut lines = lines.take(TELLING_LINES).peekable();
        lines.peek().is_some() && lines.all(|line| prompt.contains(line))
    };
    for command in command_files(host) {
        let template = switches::setting(host, &command, "prompt").unwrap_or_default();
        let template = template.as_str().unwrap_or_default();
        if template.contains("!{") && fixed_parts(template).iter().all(|part| prompt.contains(part.trim())) {
            invoked.has_run = Some(command.clone());
        }
        let names = template.split("@{").skip(1).filter_map(|rest| rest.split('}').next());
        for place in names.map(|name| host.locate(&WrittenPath::with_gaps(name.trim())).normalized()) {
            let is_folder_attached = prompt.contains(FOLDER_ATTACHED);
            let below = if is_folder_attached { files_below(host, place.clone()) } else { Vec::new() };
            let files = below.into_iter().chain([place]).filter(is_in_prompt);
            invoked.attached.extend(files.map(|file| Loaded { file, imported_by: Some(command.clone()) }));
        }
    }
    invoked
}

/// The text of a command's prompt that stands outside braces, less the marks before those.
fn fixed_parts(template: &str) -> Vec<&str> {
    let mut depth = 0_usize;
    let mut parts = Vec::new();
    for part in template.split_inclusive(['{', '}']) {
        if depth == 0 {
            parts.push(part.trim_end_matches(['{', '!', '@']));
        }
        depth = if part.ends_with('{') { depth + 1 } else { depth.saturating_sub(1) };
    }
    parts
}

/// Those of the user, of the project and of extensions.
fn command_files(host: &Host) -> Vec<WrittenPath> {
    let extensions = HOME.folder(host).join("extensions");
    let mut homes = vec![HOME.folder(host), host.project.join(".gemini")];
    homes.extend(host.entries(&host.real(&extensions)).map(|(name, _)| extensions.join(&name)));
    let files = homes.iter().flat_map(|home| files_below(host, home.join("commands")));
    files.filter(|file| file.name().ends_with(".toml")).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn imports_are_found_where_the_client_finds_them() {
        let text = "@a ` @code`\r\n```\n@block ` \n```\n(@enclosed) <!-- @b -->\n    @c.md. ` @d";
        assert_eq!(super::imports(text), ["a", "b", "c.md.", "d"]);
    }
}
