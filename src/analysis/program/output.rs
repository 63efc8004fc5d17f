//! What a program prints, as far as a later part of the call could depend on it.

use strum::EnumString;

use super::act::Flows;
use super::entry::{Mark, Role};
use super::{Command, filter, search};
use crate::analysis::machine::process::Process;
use crate::host::Made;
use crate::model::effect::Access;
use crate::model::path;
use crate::model::path::Kind;
use crate::model::path::LastLink;
use crate::model::text::{self, Gap, NAME, UNKNOWN};
use crate::model::tree::{Test, Tree};
use crate::pattern::glob;

/// The values of an entry's `prints`. Without one, the output is unknown and the input counts as shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum Output {
    Nothing,
    /// A number, date, checksum or the like.
    Name,
    /// What it reads, unchanged.
    Input,
    /// Some of the lines that it reads.
    Lines,
    /// Something computed from what it reads.
    Derived,
    /// The same, and with [`Mark::Decode`] it is decoded text.
    Coded,
    /// A login token or password.
    Secret,
    Environment,
    /// What `ps` prints, which is environments too with the letter `e` in its dashless options, or `-E` on macOS.
    Processes,
    /// What it reads, with each `$NAME` filled in.
    Substituted,
    /// The names in the folders that it lists.
    Listing,
    /// Every path below them that its filters reach.
    Found,
    Basename,
    Dirname,
    Realpath,
    Which,
    /// The path of a new temp file, which it makes.
    Mktemp,
    Seq,
    /// One of the filters that [`filter`] works out.
    Cut,
    Grep,
    Rev,
    Sed,
    Tr,
}

pub fn of(command: &Command<'_>, process: &mut dyn Process, flows: &Flows) -> String {
    let output: Option<Output> = command.entry.inherited(|entry| entry.prints).parse().ok();
    let output =
        if command.has(Mark::Reveals) || asks_credential_helper(command) { Some(Output::Secret) } else { output };
    let input = |process: &mut dyn Process| flows.input.clone().unwrap_or_else(|| process.stdin());
    let each = |process: &mut dyn Process, line: fn(&mut dyn Process, &str) -> String| -> String {
        let operands = command.operands().map(|operand| process.single(operand)).collect::<Vec<_>>();
        operands.iter().map(|operand| line(process, operand) + "\n").collect()
    };
    let Some(output) = output else {
        let input = input(process);
        if !command.has(Mark::StdinKey) {
            process.expose_files(&input);
        }
        // A download stays one through any program, and so does a file's content. A secret variable is only being used.
        let is_kept = |c: &char| !matches!(Gap::of(*c), Some(Gap::Secret(_)));
        let origins = text::derived([String::from_iter(input.chars().filter(is_kept)).as_str()]);
        return origins + "\n";
    };
    match output {
        Output::Nothing => String::new(),
        Output::Name => format!("{NAME}\n"),
        Output::Secret if !command.has(Mark::Quiet) => secret(command, process),
        Output::Environment if command.operands().any(|operand| !operand.contains('=')) => {
            each(process, |process, name| process.var(name).unwrap_or_else(|| UNKNOWN.to_owned()))
        }
        Output::Environment => process.environment(),
        Output::Processes => {
            let shows = command.given("-E") || command.operands().next().is_some_and(|letters| letters.contains('e'));
            format!("{UNKNOWN}\n{}", if shows { process.environment() } else { String::new() })
        }
        Output::Substituted => {
            let template = input(process);
            let template = process.load_data(&template);
            process.substitute(&template, "")
        }
        Output::Mktemp => mktemp(command, process) + "\n",
        Output::Basename => {
            let suffix = command.value("-s").or(if command.given("-a") { None } else { command.operands().nth(1) });
            let names = each(process, |_, path| path::name(path).to_owned());
            let lines = names.lines().take(if suffix.is_some() && !command.given("-s") { 1 } else { usize::MAX });
            lines
                .map(|name| format!("{}\n", suffix.and_then(|suffix| name.strip_suffix(suffix)).unwrap_or(name)))
                .collect()
        }
        Output::Dirname => each(process, |_, path| {
            if text::is_resolved(path::name(path)) { path::parent(path) } else { UNKNOWN }.to_owned()
        }),
        Output::Realpath => {
            each(process, |process, path| process.locate(path, LastLink::Follow).real.as_str().to_owned())
        }
        Output::Listing | Output::Found | Output::Which | Output::Seq if !process.is_captured() => String::new(),
        Output::Which => each(process, which),
        Output::Seq => sequence(command).unwrap_or_else(|| format!("{NAME}\n")),
        Output::Listing if !command.given("-l") && !command.has(Mark::Recursive) => listing(command, process),
        Output::Listing => format!("{UNKNOWN}\n"),
        Output::Found => found(command, process, Role::List),
        Output::Grep if command.given("--files") => found(command, process, Role::List),
        Output::Grep if command.has(Mark::NamesOnly) => found(command, process, Role::Read),
        _ if command.has(Mark::Quiet) => format!("{NAME}\n"),
        // jq's own names for the whole environment.
        _ if command.program == "jq"
            && command.operands().next().is_some_and(|filter| matches!(filter, "env" | "$ENV")) =>
        {
            process.environment()
        }
        Output::Input => input(process),
        Output::Lines => Gap::SomeLines.text() + &input(process),
        _ => {
            let input = input(process);
            let input = if output == Output::Grep { input } else { process.disguised(&input) };
            filter::apply(output, command, process, &input).unwrap_or_else(|| {
                let quoted = [&input, &command.argv.join(" ")].map(|text| process.derived_from_files_in(text));
                text::derived([input.as_str(), &quoted.concat()]) + "\n"
            })
        }
    }
}

/// git's and docker's helpers all have `credential` in their names, and print the password when they are told to `get`.
fn asks_credential_helper(command: &Command<'_>) -> bool {
    let is_helper = |word: &String| {
        let name = path::name(word);
        name.starts_with("credential-") || name.contains("-credential")
    };
    let knows_its_words = command.entry.name.is_empty() || matches!(command.program.as_str(), "gh" | "git" | "glab");
    knows_its_words
        && command.argv.last().is_some_and(|last| last == "get")
        && command.argv.iter().take(3).any(is_helper)
}

/// An output with a secret in it. What stands around that is not known, so no filter can be shown to drop it.
pub fn secret(command: &Command<'_>, process: &mut dyn Process) -> String {
    process.secret(&format!("the output of {}", command.entry.name)) + UNKNOWN + "\n"
}

/// Where `PATH` has a program.
pub fn which(process: &mut dyn Process, name: &str) -> String {
    if name.contains('/') || !process.is_captured() {
        return name.to_owned();
    }
    let folders = process.var("PATH").unwrap_or_default();
    let mut files = path::in_list(&folders).take(64).map(|folder| path::join(folder, name));
    files
        .find(|file| process.locate(file, LastLink::Follow).kind == Some(Kind::File))
        .unwrap_or_else(|| path::join("/usr/bin", name))
}

fn mktemp(command: &Command<'_>, process: &mut dyn Process) -> String {
    let template = command.operands().next();
    let in_temp = template.is_none() || command.given("-t") || command.given("--tmpdir");
    let named = command.value("-p").or(command.value("--tmpdir")).map(str::to_owned);
    let folder = named.or_else(|| in_temp.then(|| process.var("TMPDIR").unwrap_or_else(|| "/tmp".to_owned())));
    // Two temp files are never the same file.
    let name = format!(
        "{}{NAME}{}",
        template.map_or("tmp.", |template| template.trim_end_matches('X')),
        process.steps().len()
    );
    let path = folder.map_or(name.clone(), |folder| path::join(&folder, &name));
    process.access(Access::Append, &path, None);
    process.make(&path, if command.given("-d") { Made::Folder } else { Made::File(String::new()) });
    path
}

fn sequence(command: &Command<'_>) -> Option<String> {
    let numbers: Vec<u16> = command.argv[1..].iter().map(|number| number.parse().ok()).collect::<Option<_>>()?;
    let (first, last) = match numbers[..] {
        [last] => (1, last),
        [first, last] => (first, last),
        _ => return None,
    };
    (last.saturating_sub(first) < 20).then(|| (first..=last).map(|number| format!("{number}\n")).collect())
}

fn listing(command: &Command<'_>, process: &mut dyn Process) -> String {
    let mut lines = String::new();
    for path in command.values(Role::List) {
        match process.locate(path, LastLink::Follow).kind {
            Some(Kind::Folder) if !command.given("-d") => {
                // As a wildcard would, so that `ls | xargs rm -r` is seen to empty the folder.
                let visible = process.glob(&path::join(&glob::escape(path), "*"));
                let names = if command.has(Mark::WithHidden) { process.names(path) } else { visible };
                lines.extend(names.iter().map(|name| format!("{}\n", path::name(name))));
            }
            Some(_) => lines += &format!("{path}\n"),
            None => lines += &format!("{UNKNOWN}\n"),
        }
    }
    lines
}

/// The files that a search finds at and below the operands of a role.
fn found(command: &Command<'_>, process: &mut dyn Process, role: Role) -> String {
    let contains =
        if role == Role::Read { search::shown(command).map(|search| Test::Contains(search.pattern)) } else { None };
    let mut lines = Gap::SomeLines.text();
    for path in command.values(role) {
        let tree = search::tree(command, path);
        let keep =
            Test::All([tree.keep.clone(), !Test::Is(Kind::Folder)].into_iter().chain(contains.clone()).collect());
        let descends =
            command.has(Mark::Recursive) && process.locate(path, LastLink::Follow).kind == Some(Kind::Folder);
        lines += &if descends { process.below(path, Tree { keep, search: None, ..tree }) } else { path.to_owned() };
        lines.push('\n');
    }
    lines
}
