//! Brace expansion: `{a,b}` and `{1..5}`, nested to any depth, for the shell, search tools and the policy alike.

use super::glob;
use crate::model::limits;

/// The most characters and parts, over all the words, that one word may grow to.
const MOST_ATOMS: usize = limits::TEXT_BYTES / 2;

/// The most unquoted characters in a word that has braces.
const LONGEST_WORD: usize = 1 << 15;

#[derive(Clone, Copy)]
pub enum Atom<T> {
    Char(char),
    /// Something in which no brace or comma counts, such as quoted text.
    Opaque(T),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Notation {
    /// A group needs a comma, or is a range. Other braces are text.
    Shell,
    /// Any pair of braces is a group, and there are no ranges.
    Glob,
    /// Any pair of braces is a group, unless it is a range.
    Policy,
}

/// The words that `atoms` stand for. `None` if they are too many.
pub fn expand<T: Copy>(atoms: &[Atom<T>], notation: Notation) -> Option<Vec<Vec<Atom<T>>>> {
    if atoms.len() > LONGEST_WORD { None } else { product(atoms, notation, 0) }
}

/// The patterns that `*.{c,h}` stands for, as search tools read it. `None` if they are too many.
pub fn alternatives(pattern: &str) -> Option<Vec<String>> {
    alternatives_in(Notation::Glob, pattern)
}

pub fn alternatives_in(notation: Notation, pattern: &str) -> Option<Vec<String>> {
    if !pattern.contains('{') {
        return Some(vec![pattern.to_owned()]);
    }
    let (mut atoms, mut rest) = (Vec::new(), pattern);
    while let Some(element) = glob::first_element(rest).filter(|_| atoms.len() <= LONGEST_WORD) {
        atoms.push(element.parse().map_or(Atom::Opaque(element), Atom::Char));
        rest = &rest[element.len()..];
    }
    Some(expand(&atoms, notation)?.iter().map(|word| text(word)).collect())
}

/// `pattern` with its braces as plain text.
pub fn escape(pattern: &str) -> String {
    let (mut escaped, mut rest) = (String::new(), pattern);
    while let Some(element) = glob::first_element(rest) {
        if matches!(element, "{" | "}") {
            escaped.push('\\');
        }
        escaped += element;
        rest = &rest[element.len()..];
    }
    escaped
}

pub(super) fn text(atoms: &[Atom<&str>]) -> String {
    let mut text = String::new();
    for atom in atoms {
        match atom {
            Atom::Char(c) => text.push(*c),
            Atom::Opaque(element) => text += element,
        }
    }
    text
}

fn size<T>(words: &[Vec<Atom<T>>]) -> usize {
    words.iter().map(|word| word.len() + 4).sum()
}

fn product<T: Copy>(atoms: &[Atom<T>], notation: Notation, depth: usize) -> Option<Vec<Vec<Atom<T>>>> {
    if depth > limits::NESTING {
        return None;
    }
    let (mut words, mut done, mut work) = (vec![Vec::new()], 0, 0usize);
    for bounds in groups(atoms) {
        let (open, close) = (bounds[0], bounds[bounds.len() - 1]);
        if open < done {
            continue;
        }
        let mut options = Vec::new();
        if notation != Notation::Glob
            && let Some((count, item)) = sequence(&atoms[open + 1..close])
        {
            let count = Some(count).filter(|count| *count <= MOST_ATOMS as i64 / 8)?;
            options.extend((0..count).map(|index| item(index).chars().map(Atom::Char).collect()));
        } else if bounds.len() > 2 || notation != Notation::Shell {
            for piece in bounds.windows(2) {
                let more = product(&atoms[piece[0] + 1..piece[1]], notation, depth + 1)?;
                work += size(&more);
                if work > MOST_ATOMS {
                    return None;
                }
                options.extend(more);
            }
        } else {
            continue;
        }
        let between = &atoms[done..open];
        work += (size(&words) + words.len() * between.len()) * options.len() + size(&options) * words.len();
        if work > MOST_ATOMS {
            return None;
        }
        words = words.iter().flat_map(|word| options.iter().map(|option| [word, between, option].concat())).collect();
        done = close + 1;
    }
    let tail = Some(&atoms[done..]).filter(|tail| words.len() == 1 || tail.len() * words.len() <= MOST_ATOMS)?;
    words.iter_mut().for_each(|word| word.extend(tail));
    Some(words)
}

/// For each pair of braces, from the left: the places of its opening, its own commas and its closing.
fn groups<T>(atoms: &[Atom<T>]) -> Vec<Vec<usize>> {
    let (mut open, mut closed): (Vec<Vec<usize>>, Vec<Vec<usize>>) = (Vec::new(), Vec::new());
    for (at, atom) in atoms.iter().enumerate() {
        match (atom, open.last_mut()) {
            (Atom::Char('{'), _) => open.push(vec![at]),
            (Atom::Char(','), Some(bounds)) => bounds.push(at),
            (Atom::Char('}'), Some(bounds)) => {
                bounds.push(at);
                closed.extend(open.pop());
            }
            _ => {}
        }
    }
    closed.sort_unstable();
    closed
}

/// Reads `1..9`, `01..10..2` or `a..f`: how many items it has, and a way to make each.
fn sequence<T>(atoms: &[Atom<T>]) -> Option<(i64, impl Fn(i64) -> String + use<T>)> {
    let chars = Some(atoms).filter(|atoms| atoms.len() < 64)?.iter();
    let text: String =
        chars.map(|atom| if let Atom::Char(c) = atom { Some(*c) } else { None }).collect::<Option<_>>()?;
    let (from, rest) = text.split_once("..")?;
    let (to, step) = rest.split_once("..").unwrap_or((rest, "1"));
    let letter = |end: &str| {
        Some(end).filter(|end| end.len() == 1 && end.as_bytes()[0].is_ascii_alphabetic()).map(|end| end.as_bytes()[0])
    };
    let letters = letter(from).zip(letter(to)).map(|(first, last)| (i64::from(first), i64::from(last)));
    let (first, last) = letters.or_else(|| from.parse().ok().zip(to.parse().ok()))?;
    let distance = last.saturating_sub(first).saturating_abs();
    let step = step.parse::<i64>().ok()?.checked_abs()?.max(1);
    let is_padded = [from, to].iter().any(|end| end.len() > 1 && end.starts_with('0'));
    let width = if is_padded { from.len().max(to.len()) } else { 0 };
    Some(((distance / step).saturating_add(1), move |index: i64| {
        let value = if last < first { first - index * step } else { first + index * step };
        if letters.is_some() { char::from(value as u8).to_string() } else { format!("{value:0width$}") }
    }))
}
