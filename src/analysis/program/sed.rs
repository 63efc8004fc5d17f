//! The commands of a `sed` script that reach beyond the text: `r`, `w` and `e`.

use super::entry::{Mark, Role};
use super::{Command, search};
use crate::analysis::machine::process::Process;
use crate::model::effect::Access;
use crate::model::effect::Invocation;
use crate::model::hazard::Hazard;
use crate::model::hazard::Unresolved;
use crate::model::text;
use crate::model::tree::LazyRegex;

/// Splits at the first `delimiter` that no backslash precedes.
pub fn until(text: &str, delimiter: char) -> (&str, &str) {
    let mut is_escaped = false;
    let end = text.find(|c| {
        let ends = c == delimiter && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        ends
    });
    end.map_or((text, ""), |end| (&text[..end], &text[end + delimiter.len_utf8()..]))
}

/// Reads `/a/b/` with any delimiter: the two parts, and what follows.
fn two_parts(text: &str) -> Option<(&str, &str, &str)> {
    let delimiter = text.chars().next()?;
    let (pattern, rest) = until(&text[delimiter.len_utf8()..], delimiter);
    let (replacement, rest) = until(rest, delimiter);
    Some((pattern, replacement, rest))
}

pub fn effects(script: &str, process: &mut dyn Process) {
    let mut rest = script;
    while let Some(letter) = rest.chars().next() {
        let after = &rest[letter.len_utf8()..];
        let line = || after.split_once('\n').map_or((after.trim(), ""), |(line, next)| (line.trim(), next));
        rest = match letter {
            '/' => until(after, '/').1,
            '\\' => after.chars().next().map_or("", |delimiter| until(&after[delimiter.len_utf8()..], delimiter).1),
            's' | 'y' => {
                let flags = two_parts(after).map_or("", |(.., flags)| flags);
                let next = flags.trim_start_matches(|c: char| c.is_ascii_digit() || "gpiImMe".contains(c));
                if flags[..flags.len() - next.len()].contains('e') {
                    process.hazard(Hazard::Unresolved(Unresolved::SedCommand));
                }
                next
            }
            'a' | 'i' | 'c' | '#' => until(after, '\n').1,
            ':' | 'b' | 't' | 'T' => after.trim_start_matches(|c| !";\n}".contains(c)),
            'r' | 'R' | 'w' | 'W' | 'e' => {
                let (argument, next) = line();
                let printed = match letter {
                    'r' | 'R' => process.access(Access::Read, argument, None),
                    'e' if argument.is_empty() => {
                        let input = process.stdin();
                        process.shell(&input, &[])
                    }
                    'e' => process.shell(argument, &[]),
                    _ => process.access(Access::Write, argument, None),
                };
                process.print(&printed);
                next
            }
            _ => after,
        };
    }
}

/// The edit that a script of one plain `s` command makes to a line.
pub fn substitution(command: &Command<'_>) -> Option<impl Fn(&str) -> String + use<>> {
    let [script] = command.values(Role::Code).collect::<Vec<_>>()[..] else { return None };
    let (pattern, replacement, flags) = two_parts(script.trim().strip_prefix('s')?)?;
    if command.given("-n") || replacement.len() >= 256 || !text::is_known(script) {
        return None;
    }
    // To `replacen`, no limit is 0.
    let count = match flags {
        "" => 1,
        "g" => 0,
        _ => return None,
    };
    let pattern = if command.has(Mark::Extended) { pattern.to_owned() } else { search::extended(pattern) };
    let regex = LazyRegex::new(pattern).regex()?.clone();
    let (mut chars, mut template) = (replacement.chars(), String::new());
    while let Some(c) = chars.next() {
        match (c, if c == '\\' { chars.next() } else { None }) {
            ('&', _) => template += "${0}",
            (_, Some(digit @ '0'..='9')) => template += &format!("${{{digit}}}"),
            (_, Some('n')) => template.push('\n'),
            ('$', _) | (_, Some('$')) => template += "$$",
            (c, escaped) => template.push(escaped.unwrap_or(c)),
        }
    }
    Some(
        move |line: &str| {
            if line.len() < 4096 { regex.replacen(line, count, &template).into_owned() } else { text::derived([line]) }
        },
    )
}

/// Whether a `sed` or `perl` only substitutes for or deletes text that it spells out, as `s/^PORT=.*/PORT=80/` does. Such an edit
/// changes single values, where `s/=.*/=/` changes them all.
pub fn substitutes_named_text(command: &Invocation) -> bool {
    let is_given = |name: &str| command.options.iter().any(|(option, _)| option == name);
    let given = command.options.iter().filter(|(name, _)| name == "-e").filter_map(|(_, script)| script.as_deref());
    let mut scripts: Vec<&str> = given.collect();
    if scripts.is_empty() {
        scripts.extend(command.words.iter().map(|word| word.text.as_str()).find(|word| !word.is_empty()));
    }
    matches!(command.program.as_str(), "sed" | "perl")
        && !is_given("-f")
        && !command.argv.iter().skip(1).any(|word| {
            word.starts_with('-')
                && !word.contains(['=', '.', '/'])
                && word.contains(['n', 'z'])
                && *word != "--in-place"
        })
        && !scripts.is_empty()
        && scripts.into_iter().all(only_substitutes_named_text)
}

/// The same, or a `grep -v` for such text.
pub fn drops_or_changes_named_lines(command: &Invocation) -> bool {
    let inverts = command.program == "grep" && command.options.iter().any(|(name, _)| name == "-v");
    substitutes_named_text(command) || (inverts && command.words.first().is_some_and(|word| names_text(&word.text)))
}

fn names_text(pattern: &str) -> bool {
    let start = pattern.trim_start_matches(|c| r"^#\(?* ".contains(c));
    start.chars().take_while(|c| c.is_ascii_alphanumeric() || *c == '_').count() >= 2 && !pattern.contains('|')
}

fn only_substitutes_named_text(script: &str) -> bool {
    let mut rest = script.trim();
    while !rest.is_empty() {
        let (address, command) = rest.strip_prefix('/').map_or(("", rest), |after| until(after, '/'));
        if let Some(more) = command.trim_start().strip_prefix('d').filter(|_| names_text(address)) {
            rest = more.trim_start_matches([';', ' ', '\n']);
            continue;
        }
        let Some((pattern, _, flags)) = command.trim_start().strip_prefix('s').and_then(two_parts) else {
            return false;
        };
        if !names_text(address) && !names_text(pattern) {
            return false;
        }
        rest = flags.trim_start_matches(['g', 'i', 'I']).trim_start_matches([';', ' ', '\n']);
    }
    true
}
