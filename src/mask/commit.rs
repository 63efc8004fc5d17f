//! The secrets and the hidden text that a `git commit` would take in, whichever file they have got into.

use std::collections::BTreeSet;

use super::Masker;
use super::values::Sought;
use crate::host::git::Repository;
use crate::host::{Host, Ignored};
use crate::model::effect::{Access, Effect, FileEffect, Invocation, Step};
use crate::model::hazard::Hazard;
use crate::model::path::{Kind, RealPath, WrittenPath};
use crate::model::{limits, text};
use crate::policy::Policy;

/// So many lines of hidden text may be there by chance.
const FEW_LINES: usize = 3;
const PLAIN_DIFF: [&str; 7] =
    ["diff", "-U0", "--no-color", "--no-ext-diff", "--no-textconv", "--no-prefix", "--no-relative"];

/// What the call would do, in words, if it would commit a secret.
pub fn objection(steps: &[Step], host: &Host, policy: &Policy<'_>) -> Option<String> {
    let commands = Vec::from_iter(steps.iter().filter(|step| !step.remote).filter_map(|step| match &step.effect {
        Effect::Run(command) if command.program == "git" => Some(&**command),
        _ => None,
    }));
    let last = commands.iter().rposition(|command| is(command, "commit") && !has(command, &["--dry-run"]))?;
    let git = host.repository(&folder_of(commands[last], host))?;
    let mut texts = added_lines(&git, &git.root, &["--cached"]);
    let removed =
        Vec::from_iter(commands[..last].iter().filter(|command| is(command, "rm")).flat_map(|it| files_of(it, host)));
    texts.retain(|(file, _)| !removed.iter().any(|place| file.is_within(place)));
    for command in commands[..=last].iter().filter(|command| is(command, "add") || is(command, "commit")) {
        let paths = Vec::from_iter(command.words.iter().skip(1).map(|word| word.text.as_str()));
        // What is not known may be any path.
        let takes_all = has(command, &["-a", "-A", "-p", "-u"]) && paths.is_empty()
            || !paths.iter().all(|path| text::is_known(path));
        let paths = if takes_all { vec![":/"] } else { paths };
        if paths.is_empty() {
            continue;
        }
        let folder = folder_of(command, host);
        texts.extend(added_lines(&git, &folder, &[&["--"], &paths[..]].concat()));
        if is(command, "add") && !has(command, &["-u"]) {
            // Whether git takes a secret file is for the analysis to say, which knows what the call has it ignore.
            let new = new_files(host, &git, &folder, &paths, has(command, &["-f"]));
            texts.extend(new.into_iter().filter(|(file, _)| !policy.is_sealed(file)));
        }
    }
    if commands.iter().any(|command| is(command, "add") || has(command, &["-a"])) {
        let ignored = Ignored::new(host);
        let is_taken = |file: &RealPath| file.is_within(&host.project) && !ignored.covers(file, Kind::File);
        if let Some((names, file)) = steps.iter().filter_map(stored_secret).find(|(_, file)| is_taken(file)) {
            return Some(format!("commit {}, which holds {}", host.short(file), text::show(&names, 200)));
        }
        texts.extend(copies(steps, host, is_taken));
        if commands[..last].iter().any(|command| is(command, "stash") && applies_stash(command)) {
            texts.extend(added_lines(&git, &git.root, &["stash^", "stash", "--"]));
        }
    }
    texts.retain(|(file, _)| !policy.hides(file) && !policy.is_dependency(file));
    let mut masker = (!texts.is_empty()).then(|| Masker::new(host, policy, Vec::new()))?;
    texts.iter().find_map(|(file, content)| {
        let content = text::to_bytes(content);
        let mut spans = masker.values.find(&content, Sought::Sure);
        spans.extend(
            Some(super::merged(masker.find_hidden(&content)))
                .filter(|lines| lines.len() > FEW_LINES)
                .unwrap_or_default(),
        );
        let labels = BTreeSet::from_iter(spans.into_iter().map(|span| span.label));
        let what = text::show(&text::some_of(&labels), 200);
        (!labels.is_empty()).then(|| format!("commit {}, which holds {what}", host.short(file)))
    })
}

/// The names of the secret variables that a step writes to a file, and that file.
fn stored_secret(step: &Step) -> Option<(String, &RealPath)> {
    match &step.effect {
        Effect::Hazard(hazard @ Hazard::StoresSecret { file, .. }) => Some((hazard.detail(), file)),
        _ => None,
    }
}

/// The files that the call itself writes before it commits, each with the text of a file that it has just read.
fn copies(steps: &[Step], host: &Host, is_taken: impl Fn(&RealPath) -> bool) -> Vec<(RealPath, String)> {
    let files = Vec::from_iter(steps.iter().filter_map(Step::local_file));
    let copy = |pair: &[&FileEffect]| {
        let source = pair.iter().find(|file| matches!(file.access, Access::Read | Access::Move))?;
        let target = pair
            .iter()
            .find(|file| matches!(file.access, Access::Write | Access::Append) && is_taken(&file.path.real))?;
        Some((target.path.real.clone(), host.read(&source.path.real)?.into_string()))
    };
    files.windows(2).filter_map(copy).collect()
}

fn is(command: &Invocation, name: &str) -> bool {
    command.words.first().is_some_and(|word| word.text == name)
}

fn applies_stash(command: &Invocation) -> bool {
    command.words.get(1).is_some_and(|word| word.text == "apply" || word.text == "pop")
}

fn files_of(command: &Invocation, host: &Host) -> Vec<RealPath> {
    let folder = folder_of(command, host);
    command
        .words
        .iter()
        .skip(1)
        .map(|word| host.real(&WrittenPath::from(word.text.clone()).absolute(&folder)))
        .collect()
}

fn has(command: &Invocation, options: &[&str]) -> bool {
    command.options.iter().any(|(name, _)| options.contains(&name.as_str()))
}

fn folder_of(command: &Invocation, host: &Host) -> RealPath {
    let mut words =
        command.argv.iter().map(|word| word.as_str()).take_while(|word| !matches!(*word, "add" | "commit" | "rm"));
    let given = words.find(|word| *word == "-C").and_then(|_| words.next()).unwrap_or(".");
    host.real(&WrittenPath::with_gaps(given).absolute(&command.folder))
}

/// For each file, the lines that `git diff` with these arguments adds.
fn added_lines(git: &Repository<'_>, folder: &RealPath, arguments: &[&str]) -> Vec<(RealPath, String)> {
    let patch = git.ask(folder, &[&PLAIN_DIFF[..], arguments].concat()).unwrap_or_default();
    let mut files: Vec<(RealPath, String)> = Vec::new();
    for line in patch.split_inclusive('\n') {
        match (line.strip_prefix("+++ "), line.strip_prefix('+'), files.last_mut()) {
            (Some(name), ..) => files.push((git.root.child(name.trim().trim_matches(['"', '/'])), String::new())),
            (_, Some(added), Some((_, content))) => *content += added,
            _ => {}
        }
    }
    files
}

fn new_files(
    host: &Host,
    git: &Repository<'_>,
    folder: &RealPath,
    paths: &[&str],
    is_forced: bool,
) -> Vec<(RealPath, String)> {
    let mut args = vec!["ls-files", "-z", "--others", "--full-name"];
    args.extend((!is_forced).then_some("--exclude-standard").into_iter().chain(["--"]).chain(paths.iter().copied()));
    let mut allowance = limits::MASKED_SETTINGS_BYTES as usize;
    let read = |name: &str| {
        let file = git.root.child(name);
        let content = host.read(&file).filter(|content| content.len() <= allowance)?;
        allowance -= content.len();
        Some((file, content.into_string()))
    };
    git.ask(folder, &args).unwrap_or_default().split_terminator('\0').filter_map(read).collect()
}
