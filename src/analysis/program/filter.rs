//! Text filters, worked out on what is known of their input. They decide whether a secret in a listing gets through,
//! and which names reach `xargs`.

use base64::Engine;

use super::entry::{Mark, Role};
use super::output::Output;
use super::{Command, search, sed};
use crate::analysis::machine::process::Process;
use crate::model::answer::Answer;
use crate::model::text::{self, Gap};
use crate::pattern::escape::Octal;

use crate::model::tree::{Test, Tree};
use crate::pattern::escape;

/// Whether text is all there to be seen, though some of it may be a secret or a made-up name.
fn is_spelled_out(text: &str) -> bool {
    text::gaps(text).all(|gap| matches!(gap, Gap::Name | Gap::Secret(_) | Gap::SomeLines | Gap::Below(_)))
}

/// `None` if the result cannot be told.
pub fn apply(output: Output, command: &Command<'_>, process: &mut dyn Process, input: &str) -> Option<String> {
    if output == Output::Coded && command.has(Mark::Decode) {
        return Some(decoded(input));
    } else if output == Output::Coded {
        process.encode(input);
        return None;
    }
    if shows_only_names(output, command) && process.holds_settings(input) {
        process.use_key(input);
        return Some(format!("{}\n", text::NAME));
    }
    let has_secret = text::gaps(input).any(|gap| matches!(gap, Gap::Secret(_)));
    if !(process.is_captured() || has_secret) || !process.spend(input.len() / 16) {
        return None;
    }
    let marker = if input.contains(Gap::SomeLines.char()) { Gap::SomeLines.text() } else { String::new() };
    let input = text::unmarked(input);
    let by_line = |edit: &dyn Fn(&str) -> Option<String>| -> Option<String> {
        let edited = |line| Some(if is_spelled_out(line) { edit(line)? } else { text::derived([line]) } + "\n");
        input.lines().map(edited).collect()
    };
    let filtered = match output {
        Output::Grep => grep(command, process, &input),
        Output::Rev => by_line(&|line| Some(line.chars().rev().collect())),
        Output::Tr => translate(command, &input),
        Output::Cut => {
            let (separator, fields) = fields(command)?;
            by_line(&|line| {
                let all: Vec<&str> = separator
                    .map_or_else(|| line.split_whitespace().collect(), |separator| line.split(separator).collect());
                Some(all.get(fields.0 - 1..fields.1.min(all.len())).unwrap_or_default().join(separator.unwrap_or(" ")))
            })
        }
        Output::Sed => {
            let edit = sed::substitution(command)?;
            by_line(&|line| Some(edit(line)))
        }
        _ => None,
    };
    Some(marker + &filtered?)
}

/// Whether it cuts each `NAME=value` line at the `=`, which is how people look at a `.env` without seeing it.
fn shows_only_names(output: Output, command: &Command<'_>) -> bool {
    let codes: Vec<&str> = command.values(Role::Code).collect();
    match (output, &codes[..]) {
        (Output::Cut, _) => fields(command) == Some((Some("="), (1, 1))),
        (Output::Grep, _) => {
            let patterns = Vec::from_iter(command.values(Role::Pattern));
            command.given("-o") && matches!(patterns[..], [pattern] if finds_only_names(pattern))
        }
        (Output::Sed, [code]) => {
            let is_extended = command.given_any(&["-E", "-r"]);
            let rest = code.strip_prefix("s/=.*/").or_else(|| code.strip_prefix("s/=.+/").filter(|_| is_extended));
            rest.is_some_and(|rest| !rest.contains(['&', '\\', ';', '\n']))
        }
        _ => false,
    }
}

/// Whether an expression such as `^[A-Z_]+` or `^[^=]*` cannot get past the `=` of a line.
fn finds_only_names(pattern: &str) -> bool {
    let Some((class, rest)) = pattern.strip_prefix("^[").and_then(|rest| rest.split_once(']')) else { return false };
    let others = ["A-Z", "a-z", "0-9", "_"].iter().fold(class.to_owned(), |class, part| class.replace(part, ""));
    matches!(others.as_str(), "" | "^=" | "^=#" | "^#=") && matches!(rest.trim_end_matches('='), "*" | "+" | "\\+")
}

/// Decoded text. Where it is Base64 that is known, the text itself is the other thing that it may be taken as.
fn decoded(input: &str) -> String {
    let bytes = base64::engine::general_purpose::STANDARD.decode(input.split_whitespace().collect::<String>());
    let known = bytes.map(|bytes| text::clean(&bytes).into_string());
    let rest = known.unwrap_or_else(|_| text::derived([input]).replace(text::UNKNOWN, ""));
    format!("{}{}\n{rest}", Gap::SomeLines.char(), Gap::Decoded.char())
}

fn grep(command: &Command<'_>, process: &mut dyn Process, input: &str) -> Option<String> {
    let search = search::pattern(command)?;
    if command.given("-o") && is_spelled_out(input) {
        let regex = search.regex()?;
        let is_secret_found = |line: &str| {
            !text::is_known(line) && regex.find_iter(&process.unmasked(line)).count() > regex.find_iter(line).count()
        };
        let parts = input.lines().flat_map(|line| {
            if is_secret_found(line) { vec![line] } else { regex.find_iter(line).map(|found| found.as_str()).collect() }
        });
        return Some(parts.map(|part| format!("{part}\n")).collect());
    }
    if command.has(Mark::Context) || command.given("-n") {
        return None;
    }
    let is_inverted = command.has(Mark::Invert);
    let mut kept = String::new();
    for line in input.split_terminator(['\n', '\0']) {
        match line.char_indices().next_back().and_then(|(at, last)| Some((at, Gap::of(last)?))) {
            Some((at, Gap::Below(index))) => {
                let fits = Test::PathHas(search.clone());
                kept += &narrowed(process, &line[..at], index, if is_inverted { !fits } else { fits });
            }
            _ if !is_spelled_out(line) => kept.extend([Gap::SomeLines.text().as_str(), line]),
            _ if search.finds(&process.unmasked(line)) != Answer::from(is_inverted) => kept += line,
            _ => continue,
        }
        kept.push('\n');
    }
    Some(kept)
}

/// A search's results, less those whose path does not fit.
fn narrowed(process: &mut dyn Process, folder: &str, index: u16, test: Test) -> String {
    let tree = process.tree(index);
    process.spend(usize::from(index));
    let mut tests = if let Test::All(tests) = &tree.keep { tests.clone() } else { vec![tree.keep.clone()] };
    tests.push(test);
    process.below(folder, Tree { keep: Test::All(tests), ..tree })
}

/// The separator, if it is not blanks, and the first and last field of `cut -f` or `awk '{ print $N }'`.
fn fields<'a>(command: &Command<'a>) -> Option<(Option<&'a str>, (usize, usize))> {
    let (separator, list) = match command.values(Role::Code).next() {
        Some(code) => (
            command.value("-F"),
            code.trim().strip_prefix('{')?.strip_suffix('}')?.trim().strip_prefix("print")?.trim().strip_prefix('$')?,
        ),
        None if command.given("--complement") => return None,
        None => (command.value("-d").or(Some("\t")), command.value("-f")?),
    };
    let (first, last) = list.split_once('-').unwrap_or((list, list));
    let bounds =
        (first.parse().ok().filter(|first| *first > 0)?, if last.is_empty() { usize::MAX } else { last.parse().ok()? });
    separator.is_none_or(|separator| separator.chars().count() == 1).then_some((separator, bounds))
}

fn translate(command: &Command<'_>, input: &str) -> Option<String> {
    let mut sets = command.operands().map(|set| {
        let set = set.replace("[:lower:]", "a-z").replace("[:upper:]", "A-Z").replace("[:space:]", " \t\r\n");
        let (written, mut members) =
            (escape::decode(&set, Octal::Plain).chars().take(256).collect::<Vec<_>>(), Vec::new());
        let mut rest = &written[..];
        while let [first, after @ ..] = rest {
            let (last, after) = if let ['-', last, after @ ..] = after { (last, after) } else { (first, after) };
            members.extend((*first..=*last).take(256));
            rest = after;
        }
        (text::is_known(&set) && !set.contains("[:") && !command.given("-c")).then_some(members)
    });
    let (from, to) = (sets.next()??, sets.next().unwrap_or(Some(Vec::new()))?);
    let replace = |c: char| match from.iter().position(|member| *member == c) {
        Some(_) if command.given("-d") => None,
        Some(index) => to.get(index).or(to.last()).copied().or(Some(c)),
        None => {
            Some(Gap::of(c).map_or(c, |gap| if let Gap::Content(index) = gap { Gap::Derived(index).char() } else { c }))
        }
    };
    (input.len() * from.len() < 1 << 22).then(|| input.chars().filter_map(replace).collect())
}
