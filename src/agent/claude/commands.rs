//! The files that Claude Code's custom commands and skills mention, and their shell lines. It attaches and runs them once
//! the hook has answered.

use regex::{Captures, Regex};

use super::{guard, prefix, settings};
use crate::agent::instructions::{Invoked, Loaded, files_below};
use crate::agent::{Event, mentions, switches};
use crate::host::{Host, Ignored};
use crate::model::path::{self, Kind, RealPath, WrittenPath};
use crate::model::tree::IgnoreFiles;

const SKILL_FILE: &str = "SKILL.md";

/// What the commands would attach and run that a prompt starts with, or the one that a `Skill` call names.
pub fn invoked(event: &Event, host: &Host) -> Invoked {
    let mut invoked = Invoked::default();
    let Some((names, arguments)) = invocation(event) else { return invoked };
    let cwd = super::AGENT.protocol.folder_of(event, host);
    for command in all(host, &cwd).iter().filter(|command| names.iter().any(|name| command.is_called(name))) {
        let text = command.filled_in(&arguments, host);
        let files = mentions::in_prompt(&text).filter_map(|name| mentions::file(name, host, &cwd));
        invoked
            .attached
            .extend(files.map(|file| Loaded { file: file.absolute(&cwd), imported_by: Some(command.file.clone()) }));
        invoked.shell_lines.extend(shell_lines(&text));
    }
    invoked
}

/// A block whose fence is followed by `!`, and a span of code that starts a word with `!`.
fn shell_lines(text: &str) -> Vec<String> {
    let marked = Regex::new(r"(?s)```!(.*?)```|(?:^|\s)!`([^`]+)`").expect("it is a valid expression");
    marked.captures_iter(text).map(|found| found.extract::<1>().1[0].trim().replace("\r\n", "\n")).collect()
}

/// The names of the commands, and their arguments.
fn invocation(event: &Event) -> Option<(Vec<String>, String)> {
    if event.tool() == Some("Skill") {
        let input = event.input()?;
        let text = |field: &str| Some(input.get(field)?.as_str()?.trim());
        let name = text("skill")?.trim_start_matches('/');
        return Some((vec![name.to_owned()], text("args").unwrap_or_default().to_owned()));
    }
    let prompt = event.text("prompt")?.trim().strip_prefix('/')?;
    let (first, arguments) = prompt.split_once(char::is_whitespace).unwrap_or((prompt, ""));
    let further = arguments.split_whitespace().map_while(|word| word.strip_prefix('/'));
    Some(([first].into_iter().chain(further).map(str::to_owned).collect(), arguments.trim().to_owned()))
}

struct Command {
    /// The folder that holds its `commands` or `skills`.
    home: WrittenPath,
    file: WrittenPath,
    /// As its path gives it, with a colon after each namespace.
    name: String,
    text: String,
}

impl Command {
    /// A namespace may be left out, and that of a plugin or a subfolder is not part of `self.name`.
    fn is_called(&self, called: &str) -> bool {
        let with_colon = |name: &str| format!(":{}", name.to_lowercase());
        let called = with_colon(called);
        let own = [self.name.as_str()].into_iter().chain(self.field("name"));
        own.map(with_colon).any(|own| own.ends_with(&called) || called.ends_with(&own))
    }

    /// The words of a field of its front matter, which may be a list.
    fn field(&self, key: &str) -> Vec<&str> {
        let front = self.text.strip_prefix("---").and_then(|rest| rest.split("\n---").next()).unwrap_or_default();
        let Some((_, rest)) = front.split_once(&format!("\n{key}:")) else { return Vec::new() };
        let lines = rest.lines().enumerate().take_while(|(number, line)| *number == 0 || line.starts_with([' ', '-']));
        let words = lines.flat_map(|(_, line)| line.split([' ', '\t', '\r', ',', '[', ']', '"', '\'']));
        words.filter(|word| !matches!(*word, "" | "-")).collect()
    }

    fn filled_in(&self, arguments: &str, host: &Host) -> String {
        let words =
            shell_words::split(arguments).unwrap_or_else(|_| arguments.split_whitespace().map(str::to_owned).collect());
        let names = self.field("arguments");
        let (folder, project) = (self.file.parent(), start_folder(host));
        let placeholder = Regex::new(r"\$(?:ARGUMENTS\[([0-9]+)\]|([0-9]+)|\{([A-Z_]+)\}|([A-Za-z0-9_]+))")
            .expect("it is a valid expression");
        let filled = placeholder.replace_all(&self.text, |found: &Captures<'_>| {
            let value = match found.extract::<1>().1[0] {
                "ARGUMENTS" => Some(arguments),
                "CLAUDE_SKILL_DIR" => Some(folder.as_str()),
                "CLAUDE_PROJECT_DIR" => Some(project.as_str()),
                "CLAUDE_PLUGIN_ROOT" => Some(self.home.as_str()),
                key => {
                    let position = key.parse().ok().or_else(|| names.iter().position(|name| *name == key));
                    position.map(|position| words.get(position).map_or("", String::as_str))
                }
            };
            value.unwrap_or(&found[0]).to_owned()
        });
        filled.into_owned()
    }
}

fn start_folder(host: &Host) -> WrittenPath {
    host.folder_var(prefix::PROJECT_VARIABLE).unwrap_or_else(|| host.project.written().clone())
}

fn all(host: &Host, cwd: &WrittenPath) -> Vec<Command> {
    let mut commands = Vec::new();
    for home in homes(host, cwd) {
        for (top, is_for_skills) in [(home.join("commands"), false), (home.join("skills"), true)] {
            for file in files_below(host, top.clone()) {
                let Some(inside) = file.within(&top) else { continue };
                let as_skill = file.name().eq_ignore_ascii_case(SKILL_FILE).then(|| inside.rsplit_once('/')).flatten();
                let as_command = inside.strip_suffix(".md").filter(|_| !is_for_skills);
                let Some(name) = as_skill.map(|(folder, _)| folder).or(as_command) else { continue };
                let name = Vec::from_iter(path::components(name)).join(":");
                let text = host.read(&host.real(&file)).unwrap_or_default().trim_start_matches('\u{feff}').to_owned();
                commands.push(Command { home: home.clone(), file, name, text });
            }
        }
    }
    commands
}

/// The folders that may hold `commands` and `skills`.
fn homes(host: &Host, cwd: &WrittenPath) -> Vec<WrittenPath> {
    let user = settings::user_folder(host);
    let mut folders = vec![WrittenPath::clean(settings::MANAGED.here()).parent().parent()];
    for start in [&start_folder(host), cwd] {
        folders.extend(host.real(start).ancestors().map(|folder| folder.written().clone()));
    }
    let added = guard::added_folders(host);
    folders.extend(added.iter().filter_map(|folder| Some(host.locate(&WrittenPath::clean(folder.as_str()?)))));
    folders.extend(subfolders_with_own_skills(host));

    let plugins = switches::setting(host, &user.join("plugins/installed_plugins.json"), "plugins").unwrap_or_default();
    let installs = plugins.as_object().into_iter().flatten().filter_map(|(_, installs)| installs.as_array()).flatten();
    let plugins = installs.filter_map(|install| install["installPath"].as_str()).map(WrittenPath::clean);
    let mut homes = Vec::from_iter(folders.iter().map(|folder| folder.join(".claude")).chain(plugins).chain([user]));
    homes.sort();
    homes.dedup();
    homes
}

/// The client takes up a subfolder's skills once it has worked there, unless git ignores that folder.
fn subfolders_with_own_skills(host: &Host) -> Vec<WrittenPath> {
    if !host.has_project() {
        return Vec::new();
    }
    let ignored = Ignored::new(host);
    let enters = |folder: &RealPath| {
        *folder == host.project
            || !(matches!(folder.name(), ".claude" | ".git") || ignored.names(IgnoreFiles::Git, folder, Kind::Folder))
    };
    let found = host.find(&host.project, enters, |entry, _| entry.name() == ".claude");
    found.paths.iter().map(|own| own.parent().written().clone()).collect()
}
