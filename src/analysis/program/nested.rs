//! What a program runs in its turn: a command, shell text, or code in its own language.

use super::act::{self, Flows};
use super::entry::{Mark, Role};
use super::orm;
use super::{Command, sed, sql};
use crate::analysis::inline::{self, Language};
use crate::analysis::machine::process::{Elsewhere, Mount, Process};
use crate::model::call::ShellLanguage;
use crate::model::effect::{Access, REMOTE_HOME};
use crate::model::hazard::Hazard;
use crate::model::hazard::SocketUse;
use crate::model::path::LastLink;
use crate::model::path::WrittenPath;
use crate::model::text::Text;
use crate::model::text::{self, UNKNOWN};

/// The languages that are not [`inline`]'s.
pub const LANGUAGES: [&str; 5] = ["PowerShell", "sed", "shell", "sql", "zsh"];
/// The names of the [`Role::Setting`]s whose value is shell text.
const RUNNING_SETTINGS: [&str; 4] = ["exec", "knownhostscommand", "localcommand", "proxycommand"];

/// Returns the output, if running something is the command's whole job.
pub fn run(command: &Command<'_>, process: &mut dyn Process, flows: &mut Flows) -> Option<String> {
    if command.has(Mark::Dry) {
        return None;
    }
    let wrapped: Vec<String> = command
        .values(Role::Program)
        .filter(|name| !name.is_empty())
        .map(str::to_owned)
        .chain(command.wrapped())
        .collect();
    let runs_text = command.values(Role::Shell).chain(command.values(Role::Split)).next().is_some();
    let runs_input = command.has(Mark::StdinShell) && wrapped.is_empty() && !runs_text && act::has_input(process);
    if command.has(Mark::Socket) && (runs_text || !wrapped.is_empty()) {
        process.hazard(Hazard::SocketShell(SocketUse::Through(Text::with_gaps(&command.program))));
    }
    // Options such as `ssh -o ProxyCommand` run here, before the journey.
    let mut output = String::new();
    let settings = command.values(Role::Setting).filter_map(|setting| setting.split_once(['=', ' ']));
    let running = settings.filter(|(name, _)| RUNNING_SETTINGS.contains(&name.to_lowercase().as_str()));
    for text in command.values(Role::Shell).chain(running.map(|(_, text)| text)) {
        output += &process.sh(text);
    }
    type_keys(command, process);
    if command.has(Mark::Remote) && (runs_input || !wrapped.is_empty()) {
        travel(command, process);
    }
    set_environment(command, process);
    if runs_input {
        let text = process.stdin();
        process.set_stdin("");
        return Some(process.sh(&text));
    } else if command.values(Role::ShellWords).next().is_some() {
        return Some(process.sh(&wrapped.join(" ")));
    } else if let Some(start) = command.values(Role::Split).next() {
        let words = shell_words::split(&start.replace("\\_", " ")).unwrap_or_else(|_| vec![UNKNOWN.to_owned()]);
        return Some(process.exec(&[vec![command.program.clone()], words, wrapped].concat()));
    } else if !wrapped.is_empty() {
        let as_arguments = program_of_image(command).map(|program| process.exec(&[&[program], &wrapped[..]].concat()));
        return Some(as_arguments.unwrap_or_default() + &process.exec(&wrapped));
    }
    match command.entry.inherited(|entry| entry.language) {
        "" if runs_text && command.entry.inherited(|entry| entry.prints).is_empty() => Some(output + UNKNOWN + "\n"),
        "" => None,
        "shell" => Some(shell(command, process)),
        "zsh" => {
            process.set_shell_language(ShellLanguage::Zsh);
            Some(shell(command, process))
        }
        language => interpret(command, process, flows, language),
    }
}

/// What an image such as `hashicorp/terraform:1.9` or `amazon/aws-cli` may start, with the command as its arguments.
fn program_of_image(command: &Command<'_>) -> Option<String> {
    let (_, name) = command.values(Role::Image).next()?.rsplit_once('/')?;
    let name = name.split([':', '@']).next()?.trim_end_matches("-cli");
    command.values(Role::Program).next().is_none().then(|| name.to_owned())
}

/// The terminal may hold any program, so a line counts as a command only if it starts like one.
fn type_keys(command: &Command<'_>, process: &mut dyn Process) {
    let keys = command.values(Role::Keys).map(|key| if matches!(key, "Enter" | "C-m") { "\n" } else { key });
    for line in keys.collect::<Vec<_>>().join(" ").split_inclusive('\n').filter(|line| line.ends_with('\n')) {
        let first = shell_words::split(line).ok().and_then(|words| words.into_iter().next());
        if first.is_some_and(|first| first == "cd" || super::is_known(&command.catalog, &first)) {
            process.sh(line);
        }
    }
}

fn set_environment(command: &Command<'_>, process: &mut dyn Process) {
    if command.has(Mark::ClearEnv) {
        process.clear_environment();
    }
    command.values(Role::Unset).for_each(|name| process.set_var(name, None));
    for setting in command.values(Role::Env) {
        let (name, value) = setting.split_once('=').unwrap_or((setting, UNKNOWN));
        process.set_var(name, Some(value));
    }
}

/// Moves to the other machine or the container. What is mounted there is still this disk.
fn travel(command: &Command<'_>, process: &mut dyn Process) {
    let mounts = command.values(Role::Mount).filter_map(|mount| {
        let field = |names: &[&str]| {
            mount.split(',').find_map(|field| field.split_once('=').filter(|(name, _)| names.contains(name)))
        };
        let long = field(&["source", "src"])
            .zip(field(&["target", "dst", "destination"]))
            .map(|(here, there)| (here.1, there.1));
        let (here, there) = long.or_else(|| mount.split(':').next().zip(mount.split(':').nth(1)))?;
        // A bare name is a volume.
        here.starts_with(['/', '.'])
            .then(|| Mount { there: WrittenPath::with_gaps(there), here: process.locate(here, LastLink::Follow).real })
    });
    let mounts = mounts.collect();
    let cwd = command.values(Role::Workdir).last();
    // A container starts in a folder that only its image knows.
    let start = if command.values(Role::Url).next().is_some() {
        REMOTE_HOME.to_owned()
    } else {
        format!("/srv/{}", text::NAME)
    };
    process.travel(Elsewhere { mounts, cwd: WrittenPath::with_gaps(cwd.unwrap_or(&start)) });
}

fn arguments(first: &str, command: &Command<'_>) -> Vec<String> {
    std::iter::once(first).chain(command.values(Role::Argument)).map(str::to_owned).collect()
}

fn shell(command: &Command<'_>, process: &mut dyn Process) -> String {
    let short = [("-e", "errexit"), ("-x", "xtrace"), ("-v", "verbose")];
    let short = short.into_iter().filter(|(flag, _)| command.given(flag)).map(|(_, name)| name);
    let named =
        command.argv.windows(2).filter(|pair| matches!(pair[0].as_str(), "-o" | "-O")).map(|pair| pair[1].as_str());
    let long =
        command.argv[1..].iter().take_while(|word| word.starts_with('-')).filter_map(|word| word.strip_prefix("--"));
    process.set_shell_options(&Vec::from_iter(short.chain(named).chain(long)));
    if let Some(file) = process.var("BASH_ENV") {
        process.script(&file, &mut |process, text| drop(process.shell(text, &[])));
    }
    if let Some(text) = command.values(Role::Code).next() {
        let arguments = arguments(&command.program, command);
        return process.shell(text, &arguments[usize::from(arguments.len() > 1)..]);
    }
    let Some(file) = command.values(Role::Script).next().filter(|file| *file != "-") else {
        let text = process.stdin();
        return if text == UNKNOWN { text } else { process.shell(&text, &arguments(&command.program, command)) };
    };
    let mut output = None;
    process.script(file, &mut |process, text| {
        let printed = process.shell(text, &arguments(file, command));
        output = if text.is_empty() { None } else { Some(printed) };
    });
    output.unwrap_or_else(|| {
        command.values(Role::Argument).for_each(|argument| act::mention(process, Access::Mention, argument));
        format!("{UNKNOWN}\n")
    })
}

/// Runs the code of a command whose language is not the shell's: given inline, in a file, or else on its input.
fn interpret(command: &Command<'_>, process: &mut dyn Process, flows: &mut Flows, language: &str) -> Option<String> {
    let run = |process: &mut dyn Process, name: &str, code: &str| match (language, Language::named(language)) {
        (_, Some(language)) => inline::run(language, code, &arguments(name, command), process),
        ("sed", _) => sed::effects(code, process),
        ("sql", _) => sql::query(process, code),
        _ => process.hazard(Hazard::NotAnalysed { language: text::clean(language) }),
    };
    let pieces: Vec<&str> = command.values(Role::Code).collect();
    let files: Vec<&str> = command.values(Role::Script).filter(|file| *file != "-").collect();
    let reads_code = (pieces.is_empty() && files.is_empty()) || command.has(Mark::StdinCode);
    let mut input = process.stdin();
    if !pieces.is_empty() || (reads_code && input != UNKNOWN) {
        let text = if reads_code { std::mem::take(&mut input) + &pieces.join("\n") } else { pieces.join("\n") };
        // A downloaded dump is data for a database, however much it looks like code.
        let code = if language == "sql" { process.load(&text) } else { process.code(&text) };
        let option = if command.given("--print") { "-p" } else { "-c" };
        run(process, if pieces.is_empty() { "-" } else { option }, &code);
        if let Some(language) = Language::named(language) {
            orm::scan(language, &code, process);
        }
    }
    for file in files {
        process.script(file, &mut |process, code| run(process, file, code));
    }
    // Code can do more with an argument than the analysis follows.
    act::mention_all(process, command.values(Role::Argument));
    if flows.input.is_none() {
        flows.take_in(&input);
    }
    None
}
