//! Saying a client's rule about a command in the policy's terms.
//!
//! A client compares text, in which `*` stands for anything. A command pattern also knows the other spellings of a
//! command, so it is used wherever it takes in no other command. A regular expression says the rest, as written.

use super::super::policy::{Addition, Matching};
use crate::agent::OwnRule;
use crate::analysis::program::{self, Catalog, Command};
use crate::pattern::pasted::{self, LookAlike};

/// People deny these on their machine to have the agent run them in the project's container.
const TOOLCHAINS: &[&str] =
    &["bun", "bundle", "cargo", "composer", "go", "node", "npm", "npx", "php", "pip", "pnpm", "python", "yarn"];

/// People deny all use of these to have the agent start them through `uv run` or its kin.
const STARTED_BY_RUNNERS: &[&str] = &["mypy", "pytest", "python", "ruff"];

/// People deny all use of these to have the agent take its own tools. Hardly a script runs without them.
const PLUMBING: &[&str] = &[
    "awk", "cat", "cd", "cut", "echo", "egrep", "find", "grep", "head", "ls", "printf", "pushd", "sed", "sleep",
    "sort", "tail", "tee", "tr", "wc", "xargs",
];

/// The catalog may have different commands under one name, such as `sleep` and `uname`, where they do the same to
/// files. For these programs, another name is always the same command.
const WITH_TRUE_SYNONYMS: &[&str] = &[
    "bash",
    "bun",
    "bundle",
    "cargo",
    "docker",
    "fly",
    "git",
    "mkfs",
    "mongosh",
    "mysql",
    "nc",
    "node",
    "npm",
    "pnpm",
    "python",
    "rails",
    "redis-cli",
    "sqlite3",
    "terraform",
    "yarn",
    "zsh",
];

/// The error is why there are none.
pub fn entries(command: &str, rule: &OwnRule, catalog: &Catalog) -> Result<Vec<Addition>, String> {
    // What a dash stands for is in doubt, and is left to the policy's own check.
    let has_dash = command.contains(|c| LookAlike::of(c) == Some(LookAlike::Dash));
    let command = &pasted::retyped(command).filter(|_| !has_dash).unwrap_or_else(|| command.to_owned());
    // `*git push*` means that command wherever it stands, which is how the policy takes any command.
    let bare = command.trim_start_matches(['*', ' ']);
    let program = bare.split([' ', '*']).next().unwrap_or_default();
    let command = if program::is_known(catalog, program) { bare } else { command };
    let family = program.trim_end_matches(|c: char| c.is_numeric() || c == '.');
    let is_every_use = matches!(&bare[program.len()..], "*" | " *");
    if is_every_use && ["bash", "sh", "zsh"].contains(&program) {
        return Err(format!(
            "the policy would stop each script that {program} runs too, such as ./configure. To do so, add it to [commands] yourself"
        ));
    } else if is_every_use && PLUMBING.contains(&program) {
        return Err(format!(
            "the policy would stop each script that uses {program} too, such as ./configure. To do so, add it to [commands] yourself"
        ));
    } else if is_every_use && STARTED_BY_RUNNERS.contains(&family) {
        return Err(format!("the policy would stop `uv run {program}` too. To do so, add it to [commands] yourself"));
    }
    let is_local = TOOLCHAINS.contains(&family) && !command.contains("publish");
    let own_rule =
        |matching| Addition::Rule { matching, is_local, verdict: rule.verdict, origin: rule.written.clone() };
    let as_written = own_rule(Matching::Regex(regex(command)));
    let Some(words) = pattern(command).filter(|words| is_exact(words, catalog)) else { return Ok(vec![as_written]) };
    if let Some(regex) = without_trials(&words, catalog) {
        return Ok(vec![own_rule(Matching::Regex(regex))]);
    }
    let as_pattern = match is_local {
        true => own_rule(Matching::Command(words.join(" "))),
        false => Addition::Listed("commands", rule.verdict.name(), words.join(" ")),
    };
    Ok(if is_all_said(command) { vec![as_pattern] } else { vec![as_pattern, as_written] })
}

/// The words of a command pattern for a rule, if there is one. A pattern lets any arguments follow, and it is about one
/// program, so an exact command or a pipeline has none. A client's `*` runs across words, and a pattern's does not.
fn pattern(command: &str) -> Option<Vec<String>> {
    let is_plain = |c: char| c.is_alphanumeric() || " *+,-./:@_=~".contains(c);
    if !command.ends_with('*') || command.starts_with('*') || !command.chars().all(is_plain) {
        return None;
    }
    let written: Vec<&str> = command.strip_suffix(" *").unwrap_or(command).split_whitespace().collect();
    let mut words = Vec::new();
    for (index, word) in written.iter().copied().enumerate() {
        let (bare, is_last) = (word.trim_matches('*'), index + 1 == written.len());
        match word {
            // To a pattern, `./*` is any word at all, and `~/*` takes in the whole path of the project's own files.
            _ if ["./*", "~*", "~/*"].iter().any(|start| word.starts_with(start)) => return None,
            _ if index == 0 && (word.contains('=') || (word.contains('*') && !is_last)) => return None,
            _ if bare.starts_with('-') && (bare.contains('*') || (bare != word && matches!(bare, "-" | "--"))) => {
                return None;
            }
            _ if bare.starts_with('-') && !bare.contains('=') => words.push(bare),
            _ if index == 0 || word == "*" || bare.starts_with('-') => words.push(word),
            _ => {
                words.extend(word.starts_with('*').then_some("*"));
                words.push(word);
                words.extend((word.ends_with('*') && !is_last).then_some("*"));
            }
        }
    }
    words.dedup_by(|one, other| *one == "*" && *other == "*");
    Some(words.into_iter().map(str::to_owned).collect())
}

/// Whether a pattern takes in only other spellings of the command that it names.
fn is_exact(words: &[String], catalog: &Catalog) -> bool {
    let command = Command::new(catalog, &words[0], words);
    let mut options = command.arguments.iter().filter_map(|argument| argument.option.as_deref()).peekable();
    let has_options = options.peek().is_some();
    // The letters of `-force` would be taken for five options.
    let has_unknown_letters = !program::is_known(catalog, &words[0])
        && words.iter().any(|word| word.starts_with('-') && !word.starts_with("--"));
    // The `-C` of `git -C` is not that of `git commit -C`.
    let could_be_a_subcommands = has_options && command.invocation().words.is_empty() && command.has_subcommands();
    let joins_options = options.any(|spellings| spellings.matches("--").count() > 1);
    let joins_commands = command.has_other_names() && !WITH_TRUE_SYNONYMS.contains(&command.program.as_str());
    !(has_unknown_letters || could_be_a_subcommands || joins_options || joins_commands)
}

/// `git add .` is not `git add -p .` or `git add -n .`, but a pattern lets any option stand before an operand. So for
/// the operands of a command that can pick changes, this is an expression that lets only its other options stand there.
fn without_trials(words: &[String], catalog: &Catalog) -> Option<String> {
    let command = Command::new(catalog, &words[0], words);
    let options = command.entry.inherited(|entry| entry.options);
    let (name, operands) = words.split_at_checked(command.entry.name.split(' ').count())?;
    let is_plain = words.iter().all(|word| !word.starts_with('-') && !word.contains('*'));
    if !is_plain || operands.is_empty() || !options.contains("-p|--patch") {
        return None;
    }
    let others =
        options.split_whitespace().filter(|option| !option.contains("--patch") && !option.contains("--dry-run"));
    let spellings = others.flat_map(|option| option.split(['=', ':']).take(1).flat_map(|names| names.split('|')));
    let (long, short): (Vec<&str>, Vec<&str>) = spellings.partition(|spelling| spelling.starts_with("--"));
    let gap = format!("( (-[{}]+|--|{}))* ", short.concat().replace('-', ""), long.join("|"));
    let operands = Vec::from_iter(operands.iter().map(|operand| regex::escape(operand))).join(&gap);
    Some(format!(r"^(\S*/)?{}{gap}{operands}/?( |$)", name.join(r"( -[Cc] \S+| --\S+)* ")))
}

/// Whether the pattern covers all that the text does. It does not where a `*` could stand for an option's value or for
/// the rest of its name, as in `--force*`, or for the slash of `./`.
fn is_all_said(command: &str) -> bool {
    let Some(fixed) = command.strip_suffix('*').filter(|fixed| !fixed.contains('*')) else { return false };
    let last = fixed.rsplit(' ').next().unwrap_or_default();
    let is_part_of_name = last.starts_with("--") && !last.contains('=');
    !is_part_of_name && last != "."
}

/// It is tried on the text of the whole call, and on each command in it once the quotes are gone.
fn regex(command: &str) -> String {
    let is_compound = command.contains(['|', ';', '&']);
    // A wildcard stays within one command, unless the rule itself is about several.
    let wildcard = if is_compound { ".*" } else { r"[^;&|\n]*" };
    let (start, rest) = match command.trim_start_matches('*') {
        rest if rest.len() < command.len() => ("", rest),
        rest if rest.split(' ').next().is_some_and(|program| program.contains('/')) => ("^", rest),
        rest => (r"^(\S*/)?", rest),
    };
    let (rest, end) = match rest.strip_suffix('*').filter(|fixed| !fixed.ends_with('\\')) {
        Some(fixed) => fixed.strip_suffix(' ').map_or((fixed, ""), |words| (words, "( |$)")),
        None => (rest, "$"),
    };
    let mut middle = String::new();
    let mut chars = rest.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '*' => middle += wildcard,
            '"' | '\'' => middle += r#"["']?"#,
            '-' | '~' | '&' | '#' => middle.push(c),
            _ => {
                let escaped = if c == '\\' { chars.next_if(|next| matches!(next, '*' | '\\')) } else { None };
                middle += &regex::escape(&escaped.unwrap_or(c).to_string());
            }
        }
    }
    format!("{start}{middle}{end}")
}
