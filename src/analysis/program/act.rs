//! Plays out the roles of a command's arguments.

use super::entry::{Mark, Role};
use super::framework;
use super::{Command, copy, nested, network, output, package, search};
use crate::analysis::machine::process::Process;
use crate::analysis::machine::process::WriteMode;
use crate::host::Made;
use crate::model::effect::Access;
use crate::model::hazard::Hazard;
use crate::model::path;
use crate::model::path::Kind;
use crate::model::path::LastLink;
use crate::model::text::{self, NAME, UNKNOWN};
use crate::model::tree::Tree;
use crate::pattern::glob;

/// An unknown option with one of these in its name hands over a file to be used, not shown.
const USING_OPTIONS: [&str; 11] =
    ["authfile", "cert", "credential", "dotenv", "env", "identity", "key", "kubeconfig", "netrc", "secret", "ssh"];

/// An unknown option of one of these names, or of a longer one that starts so, may name a file to write.
const WRITING_OPTIONS: [&str; 10] =
    ["-o", "-O", "-w", "--dump", "--export", "--log", "--out", "--result", "--save", "--write"];

/// What a command has taken in so far, and where its output goes.
#[derive(Default)]
pub struct Flows {
    /// The content of what it reads. `None` until it reads anything, and then it falls back on its standard input.
    pub input: Option<String>,
    /// Absolute paths that get the output.
    pub outputs: Vec<String>,
    pub is_diverted: bool,
}

impl Flows {
    pub fn take_in(&mut self, content: &str) {
        self.input.get_or_insert_default().push_str(content);
    }

    pub fn divert(&mut self, process: &dyn Process, path: &str) {
        self.is_diverted = path != "-";
        self.outputs.extend(self.is_diverted.then(|| path::absolute(process.cwd().as_str(), path)));
    }
}

pub fn run(command: &Command<'_>, process: &mut dyn Process) {
    let mut flows = Flows::default();
    let start = process.cwd();
    let in_order = command.has(Mark::Bundled);
    if !in_order {
        command.values(Role::Chdir).for_each(|folder| process.chdir(folder));
    }
    let (mut previous, mut last_value) = ("", "");
    for argument in &command.arguments {
        let option = argument.option.as_deref().unwrap_or(previous);
        previous = if argument.value.is_none() { option } else { "" };
        let Some(value) = argument.value else { continue };
        let previous_word = std::mem::replace(&mut last_value, value);
        match argument.role {
            Role::Chdir if in_order => process.chdir(value),
            Role::Archive if value != "-" => {
                play(command, process, &mut flows, Role::Archive, &path::absolute(start.as_str(), value))
            }
            Role::Mention if is_for_key(option) || is_setting_for_key(value) => mention(process, Access::Use, value),
            Role::Mention if may_name_output(option) => {
                mention(process, Access::Mention, value);
                let file = process.locate(value, LastLink::Follow);
                if file.kind != Some(Kind::Folder) && file.real.is_known() && !process.is_remote() {
                    process.hazard(Hazard::MayWrite { file: file.real });
                }
            }
            Role::Text | Role::Url
                if !is_for_key(option) && !is_for_key(previous_word) && !is_setting_for_key(value) =>
            {
                hand_over(command, process, value)
            }
            // With something piped in, a search tool reads that instead of the folder.
            Role::Read
                if option.is_empty()
                    && argument.option.is_some()
                    && command.has(Mark::SkipsHidden)
                    && has_input(process) => {}
            role => play(command, process, &mut flows, role, value),
        }
    }
    if !command.has(Mark::Dry) {
        if command.has(Mark::Schedules) {
            process.hazard(Hazard::SchedulesJob);
        }
        if command.has(Mark::Extracts) && !command.has(Mark::Stdout) {
            process.access(Access::Append, command.values(Role::Into).last().unwrap_or("."), None);
        }
        copy::run(command, process);
        network::run(command, process, &mut flows);
    }
    let printed = match nested::run(command, process, &mut flows) {
        Some(printed) => printed,
        None => output::of(command, process, &flows),
    };
    if !command.has(Mark::Dry) {
        let mode = if command.has(Mark::Appends) { WriteMode::Append } else { WriteMode::Replace };
        flows.outputs.iter().for_each(|file| process.write(file, &printed, mode));
    }
    if !flows.is_diverted {
        process.print(&printed);
    }
    if !command.has(Mark::Dry) {
        framework::run(command, process);
        copy::mirror_elsewhere(command, process);
    }
}

fn is_for_key(option: &str) -> bool {
    let is_name_of_option = option.starts_with('-') || !option.contains('/');
    is_name_of_option && USING_OPTIONS.iter().any(|word| option.contains(word))
}

/// As `IdentityFile=PATH` is.
fn is_setting_for_key(value: &str) -> bool {
    value.split_once('=').is_some_and(|(name, _)| is_for_key(&name.to_lowercase()))
}

fn may_name_output(option: &str) -> bool {
    WRITING_OPTIONS.iter().any(|name| if name.starts_with("--") { option.starts_with(name) } else { option == *name })
}

/// Many programs open an argument that the catalog takes for mere text, if it is a path. That is heeded for a protected file
/// outside the project, such as a credential, which no name or prose points to by chance.
fn hand_over(command: &Command<'_>, process: &mut dyn Process, value: &str) {
    let only_shows_paths = command.has(Mark::Quiet)
        || ["basename", "dirname", "nothing", "realpath", "which"].contains(&command.entry.inherited(|it| it.prints));
    let is_followed_elsewhere = !command.entry.inherited(|entry| entry.handler).is_empty();
    let path = value.rsplit(['=', '@']).next().unwrap_or(value);
    if only_shows_paths || is_followed_elsewhere || !(path.starts_with('/') || path.starts_with("../")) {
        return;
    }
    let file = process.locate(path, LastLink::Follow);
    if file.kind == Some(Kind::File) && !file.real.is_within(&process.host().project) && process.is_sealed(&file.real) {
        process.access(Access::Mention, path, None);
    }
}

/// Whether anything is piped or redirected in.
pub fn has_input(process: &mut dyn Process) -> bool {
    !matches!(process.stdin().as_str(), "" | UNKNOWN)
}

/// Plays one role that is about a file.
pub fn play(command: &Command<'_>, process: &mut dyn Process, flows: &mut Flows, role: Role, value: &str) {
    let changes = !command.has(Mark::Dry);
    match role {
        Role::Query if is_file_to_filter(command, process, value) => play(command, process, flows, Role::Read, value),
        Role::Mention => mention(process, Access::Mention, value),
        Role::Task if changes => package::run_matching(process, value),
        Role::Read | Role::Digest | Role::Compile if value == "-" => flows.take_in(&process.stdin()),
        Role::List => drop(process.access(Access::List, value, None)),
        Role::Use => drop(process.access(Access::Use, value, None)),
        // A file of more arguments, which come back in error messages.
        Role::Compile if value.starts_with('@') => mention(process, Access::Mention, value),
        Role::Compile => drop(process.access(Access::Compile, value, None)),
        Role::Digest => flows.take_in(&reach(command, process, Access::Digest, value)),
        Role::Read => {
            let is_quiet = command.has(Mark::Quiet) || command.has(Mark::NamesOnly);
            flows.take_in(&reach(command, process, if is_quiet { Access::Digest } else { Access::Read }, value));
            if command.has(Mark::Consume) {
                play(command, process, flows, Role::Delete, value);
            }
        }
        Role::Names => {
            let content = if value == "-" { process.stdin() } else { process.access(Access::Read, value, None) };
            let role = match command.repeated_role() {
                Role::Names => Role::Mention,
                role => role,
            };
            for name in text::unmarked(&process.load(&content)).split(['\n', '\0']) {
                play(command, process, flows, role, name);
            }
        }
        Role::Archive if command.has(Mark::Create) => flows.divert(process, value),
        Role::Archive => flows.take_in(&process.access(Access::Read, value, None)),
        Role::Output if command.has(Mark::OutputsInto) && value != "-" => {
            flows.divert(process, &path::join(command.values(Role::Into).last().unwrap_or("."), value))
        }
        Role::Output => flows.divert(process, value),
        Role::Tee => flows.outputs.push(path::absolute(process.cwd().as_str(), value)),
        Role::Key => process.use_key(value),
        Role::Convert if command.has(Mark::Stdout) || value == "-" => play(command, process, flows, Role::Read, value),
        Role::Convert if changes => {
            reach(command, process, Access::Read, value);
            if !command.has(Mark::Keep) {
                reach(command, process, Access::Write, value);
            }
            // For a search's results, the folder that is searched says all that matters about the new names.
            let result = if text::is_resolved(value) { format!("{value}.{NAME}") } else { value.to_owned() };
            process.access(Access::Append, &result, None);
        }
        Role::Edit if changes && formats_many(command, process, value) => flows.take_in(""),
        Role::Edit if changes => {
            reach(command, process, Access::Digest, value);
            reach(command, process, Access::Edit, value);
            if let Some(suffix) = command.values(Role::Suffix).last().filter(|suffix| !suffix.is_empty()) {
                back_up(process, value, suffix);
            }
            flows.take_in("");
        }
        Role::Append if changes => drop(process.access(Access::Append, value, None)),
        Role::Write if changes && value != "-" => drop(process.access(Access::Write, value, None)),
        Role::Mkdir if changes && process.locate(value, LastLink::Follow).kind != Some(Kind::Folder) => {
            process.access(Access::Append, value, None);
            process.make(value, Made::Folder);
        }
        // Unlike `mkdir`, it sets the mode of a folder that is there already.
        Role::Mkdir if changes && command.program == "install" => drop(process.access(Access::Chmod, value, None)),
        Role::Chmod if changes => {
            drop(process.access(Access::Chmod, value, command.has(Mark::Recursive).then(Tree::all)))
        }
        Role::Delete if changes => {
            let is_folder = process.locate(value, LastLink::Keep).kind == Some(Kind::Folder);
            let is_empty = is_folder && command.has(Mark::EmptyFolders) && process.names(value).is_empty();
            if command.has(Mark::Recursive) {
                process.access(Access::Delete, value, Some(search::tree(command, value)));
            } else if !is_folder || is_empty {
                process.access(Access::Delete, value, None);
            }
        }
        _ => {}
    }
}

fn back_up(process: &mut dyn Process, file: &str, suffix: &str) {
    let original = process.locate(file, LastLink::Follow);
    if original.kind == Some(Kind::File) {
        let backup = [file, suffix].concat();
        process.access(Access::Append, &backup, None);
        process.make(&backup, Made::Copy(original.real));
    }
}

/// As in `yq FILE`. In `yq .env FILE` and `… | yq .env`, the `.env` is an expression.
fn is_file_to_filter(command: &Command<'_>, process: &mut dyn Process, operand: &str) -> bool {
    let is_expression = operand.starts_with('.') && (command.operands().count() > 1 || has_input(process));
    !is_expression && process.locate(operand, LastLink::Follow).kind == Some(Kind::File)
}

/// Rewrites what a formatter finds in a folder or by a wildcard. Returns whether the operand is either.
fn formats_many(command: &Command<'_>, process: &mut dyn Process, operand: &str) -> bool {
    if command.entry.inherited(|entry| entry.files).is_empty() {
        return false;
    }
    match process.locate(operand, LastLink::Follow).kind {
        Some(Kind::Folder) => {
            process.access(Access::Edit, operand, None);
            process.access(Access::Edit, operand, Some(search::formatted(command, operand, None)))
        }
        None if glob::has_wildcard(operand) => {
            process.access(Access::Edit, ".", Some(search::formatted(command, ".", Some(operand))))
        }
        _ => return false,
    };
    true
}

/// An access that goes down into a folder only if the command is recursive.
pub fn reach(command: &Command<'_>, process: &mut dyn Process, access: Access, path: &str) -> String {
    if command.has(Mark::Recursive) {
        process.access(access, path, Some(search::tree(command, path)))
    } else if process.locate(path, LastLink::Follow).kind == Some(Kind::Folder) {
        String::new()
    } else {
        process.access(access, path, Some(Tree::searched(search::shown(command))))
    }
}

/// An argument that may be a path, or hold one as `name=path` or `@path` does. Prose is none, unless that file is there.
pub fn mention(process: &mut dyn Process, access: Access, value: &str) {
    let inner = value.rsplit(['=', '@']).next().filter(|inner| inner.len() < value.len());
    for path in [Some(value.strip_prefix("file://").unwrap_or(value)), inner].into_iter().flatten() {
        let is_path =
            path.len() < 1024 && !path.contains("://") && path.chars().any(|c| c != '-' && !c.is_ascii_digit());
        if is_path && (!path.contains(char::is_whitespace) || process.locate(path, LastLink::Follow).kind.is_some()) {
            process.access(access, path, None);
        }
    }
}

/// Mentions the arguments of a script. One that follows an option such as `--env-file` is only used.
pub fn mention_all<'a>(process: &mut dyn Process, arguments: impl Iterator<Item = &'a str>) {
    let mut option = "";
    for argument in arguments {
        let is_used = option.starts_with('-') && option.contains("env") || argument.starts_with("--env");
        mention(process, if is_used { Access::Use } else { Access::Mention }, argument);
        option = argument;
    }
}
