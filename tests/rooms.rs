//! Holds the order of the rooms: each uses only those above it. `src/README.md` says what they are for.

use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{TokenStream, TokenTree};

const ROOMS: [&str; 13] = [
    "model", "pattern", "host", "secrets", "analysis", "agent", "policy", "state", "mask", "wiring", "engine",
    "sandbox", "cli",
];
/// These drive the whole program, for tests and fuzzing, and are in no room.
const HARNESSES: [&str; 5] = ["fuzzing", "lib", "main", "oracle", "testing"];

fn source_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

fn rust_files(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| rust_files(&entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(path.extension().is_some_and(|ending| ending == "rs").then(|| path.to_owned())),
    }
}

/// The first name of each path that starts at the crate's root, in code that is `depth` modules below that root.
/// A module called `tests` is passed over: a test may use the whole program.
fn rooms_used(code: TokenStream, depth: usize) -> Vec<String> {
    let tokens: Vec<TokenTree> =
        code.into_iter().filter(|token| !matches!(token, TokenTree::Punct(it) if it.as_char() == ':')).collect();
    let is = |index: usize, word: &str| matches!(tokens.get(index), Some(TokenTree::Ident(name)) if name == word);
    let mut used = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        let starts_at_root = (index >= 1 && is(index - 1, "crate"))
            || (index >= depth && (1..=depth).all(|back| is(index - back, "super")));
        match token {
            TokenTree::Ident(name) if starts_at_root => used.push(name.to_string()),
            TokenTree::Group(list) if starts_at_root => {
                let items = list.stream().to_string();
                used.extend(
                    items
                        .split(',')
                        .filter_map(|item| Some(item.split_whitespace().next()?.split(':').next()?.to_owned())),
                );
            }
            TokenTree::Group(_) if index >= 2 && is(index - 2, "mod") && is(index - 1, "tests") => {}
            TokenTree::Group(group) => used.extend(rooms_used(group.stream(), depth)),
            _ => {}
        }
    }
    used
}

#[test]
fn every_way_to_name_a_room_is_seen() {
    let code = "use crate::{host::Host, cli}; fn f() { super::super::state::g(); super::h(); } mod tests { use crate::engine; }";
    assert_eq!(rooms_used(code.parse().unwrap(), 2), ["host", "cli", "state"]);
}

#[test]
fn each_room_uses_only_those_above_it() {
    let mut wrong = Vec::new();
    for file in rust_files(&source_folder()) {
        let module = file.strip_prefix(source_folder()).unwrap().with_extension("");
        let names: Vec<&str> = module.iter().map(|name| name.to_str().unwrap()).filter(|name| *name != "mod").collect();
        let own_name = names[names.len() - 1];
        if HARNESSES.contains(&names[0]) || own_name.ends_with("tests") {
            continue;
        }
        let place =
            ROOMS.iter().position(|room| *room == names[0]).unwrap_or_else(|| panic!("{names:?} is in no room"));
        let used = rooms_used(fs::read_to_string(&file).unwrap().parse().unwrap(), names.len());
        let below = used.iter().filter(|room| ROOMS[place + 1..].contains(&room.as_str()));
        wrong.extend(below.map(|room| format!("{} uses {room}", module.display())));
    }
    assert_eq!(wrong, [""; 0]);
}

/// The words in the code's names and strings. Comments and attributes, which have the help texts, are left out, and so are tests.
fn words_in(code: TokenStream) -> Vec<String> {
    let tokens = Vec::from_iter(code);
    let mut words = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        let follows = |text: &str| index >= 1 && tokens[index - 1].to_string() == text;
        match token {
            TokenTree::Group(_)
                if follows("#") || follows("!") && index >= 2 && tokens[index - 2].to_string() == "#" => {}
            TokenTree::Group(_) if follows("tests") => {}
            TokenTree::Group(group) => words.extend(words_in(group.stream())),
            other => words.extend(other.to_string().split(|c: char| !c.is_alphabetic()).map(str::to_lowercase)),
        }
    }
    words
}

#[test]
fn only_the_agents_room_names_a_client() {
    const CLIENTS: [&str; 9] =
        ["antigravity", "claude", "claudecode", "codex", "copilot", "gemini", "kiro", "opencode", "windsurf"];
    let mut wrong = Vec::new();
    for file in rust_files(&source_folder()) {
        let module = file.strip_prefix(source_folder()).unwrap().with_extension("");
        let is_exempt = HARNESSES.iter().chain(&["agent"]).any(|name| module.starts_with(name));
        if !is_exempt && !module.to_str().unwrap().ends_with("tests") {
            let words = words_in(fs::read_to_string(&file).unwrap().parse().unwrap());
            let named = words.iter().filter(|word| CLIENTS.contains(&word.as_str()));
            wrong.extend(named.map(|client| format!("{} names {client}", module.display())));
        }
    }
    assert_eq!(wrong, [""; 0]);
}

#[test]
fn at_most_five_files_are_loose() {
    let loose = rust_files(&source_folder()).into_iter().filter(|file| file.parent() == Some(&source_folder()));
    assert!(loose.count() <= 5);
}
