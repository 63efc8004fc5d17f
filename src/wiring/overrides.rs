//! Prettier's `overrides`, in settings that may be JSON, YAML, TOML or a program.

use regex::Regex;

use crate::model::path;
use crate::pattern::{braces, glob};

/// The parts of the settings that hold for a file, with the one that prevails first.
pub fn applied(settings: &str, file: &str) -> String {
    let (general, overrides) = split(settings);
    let own = overrides.into_iter().rev().filter(|it| names(it, "files", file) && !names(it, "excludeFiles", file));
    Vec::from_iter(own.chain([general.as_str()])).join("\n")
}

/// The general settings, and each override.
fn split(settings: &str) -> (String, Vec<&str>) {
    let Some((before, after)) = settings.split_once("overrides") else { return (settings.to_owned(), Vec::new()) };
    if after.starts_with("]]") {
        return (before.to_owned(), after.split("[[overrides]]").collect());
    }
    if let Some(list) = after.trim_start_matches(['"', '\'', ':', '=', ' ']).strip_prefix('[') {
        let list = enclosed(list);
        let (mut rest, mut overrides) = (list, Vec::new());
        while let Some((_, inside)) = rest.split_once('{') {
            overrides.push(enclosed(inside));
            rest = &inside[enclosed(inside).len()..];
        }
        return (format!("{before}{}", after.replacen(list, "", 1)), overrides);
    }
    // In YAML, the list goes on until the next line that starts with a key.
    let mut line_starts = after.match_indices('\n').map(|(at, _)| at + 1);
    let end = line_starts.find(|at| after[*at..].starts_with(char::is_alphabetic)).unwrap_or(after.len());
    let dash = after[..end].lines().find(|line| line.trim_start().starts_with('-')).unwrap_or_default();
    let item_start = format!("\n{}-", &dash[..dash.len() - dash.trim_start().len()]);
    (format!("{before}{}", &after[end..]), after[..end].split(&item_start).collect())
}

/// What comes before the bracket that closes one which has just been opened.
fn enclosed(text: &str) -> &str {
    let mut depth = 0;
    let closes = |c: char| {
        depth += i32::from(matches!(c, '[' | '{')) - i32::from(matches!(c, ']' | '}'));
        depth < 0
    };
    &text[..text.find(closes).unwrap_or(text.len())]
}

/// Whether one of the patterns under `key` fits the file.
fn names(one_override: &str, key: &str, file: &str) -> bool {
    let Some((_, rest)) = one_override.split_once(key) else { return false };
    let next_key = ["options", "files", "excludeFiles"].iter().filter_map(|key| rest.find(key)).min();
    let value = rest[..next_key.unwrap_or(rest.len())].trim_start_matches(['"', '\'']);
    let word = Regex::new(r#""([^"]*)"|'([^']*)'|([^ \t\r\n"',:=\[\]]+)"#).expect("it is a valid expression");
    let patterns = word.captures_iter(value).flat_map(|found| braces::alternatives(found.extract::<1>().1[0]));
    patterns.flatten().any(|pattern| {
        let subject = if pattern.contains('/') { file } else { path::name(file) };
        glob::matches(&pattern.trim_start_matches("./").replace("**/", "*"), subject)
    })
}
