//! make's functions of text alone.

use super::syntax::stem;
use crate::analysis::program::recipe::joined;
use crate::model::text::{self, UNKNOWN};

/// How many arguments a function takes.
pub fn arity(name: &str) -> usize {
    match name {
        "patsubst" | "subst" | "wordlist" => 3,
        "addprefix" | "addsuffix" | "filter" | "filter-out" | "findstring" | "join" | "word" => 2,
        _ => 1,
    }
}

/// The units of work that a function takes.
pub fn cost(name: &str, arguments: &[&str]) -> usize {
    let bytes: usize = arguments.iter().map(|argument| argument.len()).sum();
    let passes = if name.starts_with("filter") { 1 + words(arguments[0]).count() / 4 } else { 1 };
    passes * bytes / 32
}

/// The value of a function. It is unknown if the function is, or if a gap in an argument could change what is around it.
pub fn apply(name: &str, arguments: &[&str]) -> String {
    let is_known = arguments.iter().all(|argument| text::is_known(argument));
    match (name, arguments) {
        ("strip", [list]) => spaced(words(list)),
        ("addprefix", [start, list]) => spaced(words(list).map(|word| [start, word].concat())),
        ("addsuffix", [end, list]) => spaced(words(list).map(|word| [word, end].concat())),
        _ if !is_known => UNKNOWN.to_owned(),
        ("subst", ["", to, text]) => [*text, *to].concat(),
        ("subst", [from, to, text]) => joined(text.split(from), to),
        ("patsubst", [from, to, list]) => spaced(words(list).map(|word| substituted(from, to, word))),
        ("findstring", [part, text]) => if text.contains(part) { part } else { "" }.to_owned(),
        ("filter" | "filter-out", [patterns, list]) => {
            let fits = |word: &str| words(patterns).any(|pattern| stem(pattern, word).is_some());
            spaced(words(list).filter(|word| fits(word) == (name == "filter")))
        }
        ("sort", [list]) => spaced(std::collections::BTreeSet::from_iter(words(list))),
        ("words", [list]) => words(list).count().to_string(),
        ("firstword", [list]) => spaced(words(list).next()),
        ("lastword", [list]) => spaced(words(list).next_back()),
        ("word", [place, list]) => word_list(place, place, list),
        ("wordlist", [first, last, list]) => word_list(first, last, list),
        ("dir", [list]) => spaced(words(list).map(|word| word.rfind('/').map_or("./", |slash| &word[..=slash]))),
        ("notdir", [list]) => spaced(words(list).map(|word| word.rsplit('/').next().unwrap_or(word))),
        ("basename", [list]) => spaced(words(list).map(|word| &word[..suffix_start(word).unwrap_or(word.len())])),
        ("suffix", [list]) => spaced(words(list).filter_map(|word| Some(&word[suffix_start(word)?..]))),
        ("join", [starts, ends]) => {
            let (mut starts, mut ends) = (words(starts), words(ends));
            spaced(std::iter::from_fn(|| match (starts.next(), ends.next()) {
                (None, None) => None,
                (start, end) => Some([start.unwrap_or_default(), end.unwrap_or_default()].concat()),
            }))
        }
        _ => UNKNOWN.to_owned(),
    }
}

fn words(list: &str) -> std::str::SplitAsciiWhitespace<'_> {
    list.split_ascii_whitespace()
}

fn spaced<S: AsRef<str>>(words: impl IntoIterator<Item = S>) -> String {
    joined(words, " ")
}

fn substituted(from: &str, to: &str, word: &str) -> String {
    match stem(from, word) {
        Some(stem) if from.contains('%') => to.replacen('%', stem, 1),
        Some(_) => to.to_owned(),
        None => word.to_owned(),
    }
}

fn word_list(first: &str, last: &str, list: &str) -> String {
    match (first.trim().parse::<usize>(), last.trim().parse()) {
        (Ok(first @ 1..), Ok(last)) => spaced(words(list).take(last).skip(first - 1)),
        _ => UNKNOWN.to_owned(),
    }
}

fn suffix_start(word: &str) -> Option<usize> {
    word.rfind(['.', '/']).filter(|at| word[*at..].starts_with('.'))
}
