//! Knowing hidden text again by runs of its words and numbers, whatever a formatter, a page or a compiler puts between them.

use std::collections::VecDeque;
use std::ops::Range;

use super::line::{LineHash, finish, step};

/// A run has so many words with so many bytes among them, or else the second pair, which is for formulas. Shorter ones
/// are in any program.
const SIZES: [(usize, usize); 2] = [(5, 14), (8, 10)];
const MOST_WORDS: usize = SIZES[1].0;
/// Bytes that may stand between two of its words, not counting markup.
const WIDEST_GAP: usize = 200;
/// The tags with which pages colour and number source code.
const TAGS: [&[u8]; 14] =
    [b"a", b"b", b"br", b"code", b"div", b"em", b"font", b"i", b"p", b"pre", b"span", b"strong", b"td", b"tr"];
/// Bytes of a tag, an entity, or what a tool puts before a line.
const LONGEST_MARKUP: usize = 300;

/// Calls `visit` with the place and the hash of each run of a text.
pub fn each(text: &[u8], mut visit: impl FnMut(Range<usize>, LineHash)) {
    let mut last: VecDeque<(Range<usize>, u64)> = VecDeque::with_capacity(MOST_WORDS + 1);
    let (mut at, mut gap) = (gutter(text), 0);
    while at < text.len() {
        let length = text[at..].iter().take_while(|byte| is_in_word(**byte)).count();
        if length == 0 {
            at += markup(&text[at..]).unwrap_or(1);
            gap += 1;
            continue;
        }
        if std::mem::take(&mut gap) > WIDEST_GAP {
            last.clear();
        }
        // Formatters change the case of numbers, and Fortran's of any word.
        let hash = text[at..at + length].iter().map(u8::to_ascii_lowercase).fold(0, |hash, byte| step(hash, &byte));
        last.push_back((at..at + length, hash));
        at += length;
        if last.len() > MOST_WORDS {
            last.pop_front();
        }
        let mut runs = SIZES.iter().filter_map(|(words, bytes)| Some((last.len().checked_sub(*words)?, *bytes)));
        if let Some((first, _)) =
            runs.find(|(first, bytes)| last.range(first..).map(|(word, _)| word.len()).sum::<usize>() >= *bytes)
        {
            visit(last[first].0.start..at, finish(last.range(first..).fold(1, |all, (_, hash)| finish(all).0 ^ hash)));
        }
    }
}

/// The runs that a hidden file is known by. One inside a quoted text is left out, since the program may print that.
pub fn hashes(content: &[u8]) -> Vec<LineHash> {
    let mut all = Vec::new();
    each(content, |run, hash| {
        let is_quote = |byte: &&u8| matches!(byte, b'"' | b'\'');
        let before = content[..run.start].iter().rev().take(LONGEST_MARKUP).take_while(|byte| **byte != b'\n');
        let is_in_quotes = before.filter(is_quote).count() % 2 == 1;
        if !is_in_quotes || content[run].iter().any(|byte| is_quote(&byte) || *byte == b'\n') {
            all.push(hash);
        }
    });
    all
}

/// The part of a run on each of its lines, from a word to a word.
pub fn by_line(text: &[u8], run: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let first = run.start;
    let ends = memchr::memchr_iter(b'\n', &text[run.clone()]).map(move |at| first + at).chain([run.end]);
    ends.scan(first, |start, end| Some(std::mem::replace(start, end + 1)..end)).filter_map(move |line| {
        let start = line.start + if line.start == first { 0 } else { gutter(&text[line.start..]).min(line.len()) };
        let words = &text[start..line.end];
        Some(
            start + words.iter().position(|byte| is_in_word(*byte))?
                ..start + words.iter().rposition(|byte| is_in_word(*byte))? + 1,
        )
    })
}

fn is_in_word(byte: u8) -> bool {
    // These start the lines and arrows with which tools draw, and the byte-order mark.
    byte.is_ascii_alphanumeric() || byte == b'_' || (!byte.is_ascii() && !matches!(byte, 0xe2 | 0xef))
}

/// The length of what stands at the start of `text` and is no word of the source, though it has letters or digits.
pub(super) fn markup(text: &[u8]) -> Option<usize> {
    let near = &text[..text.len().min(LONGEST_MARKUP)];
    match text {
        [b'\n', rest @ ..] => Some(1 + gutter(rest)),
        [b'\\', b'n', rest @ ..] => Some(2 + gutter(rest)),
        [b'\\', b't' | b'r', ..] => Some(2),
        [b'\\', b'u', b'0', b'0', ..] => Some(6),
        [0xe2 | 0xef, ..] => Some(3),
        [0x1b, ..] => super::colour_code(text),
        [b'&', rest @ ..] => {
            let name = rest.iter().take(8).take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'#').count();
            let is_entity = matches!(&rest[..name], b"amp" | b"apos" | b"gt" | b"lt" | b"nbsp" | b"quot" | [b'#', ..]);
            (is_entity && rest.get(name) == Some(&b';')).then_some(name + 2)
        }
        [b'<', rest @ ..] => {
            let rest = rest.strip_prefix(b"/").unwrap_or(rest);
            let name = &rest[..rest.iter().take(8).take_while(|byte| byte.is_ascii_lowercase()).count()];
            let tag = &near[..=memchr::memchr(b'>', near).filter(|_| TAGS.contains(&name))?];
            // `a<b && c>d` is no tag.
            let is_whole = matches!(rest[name.len()..], [b'>' | b'/', ..])
                || tag.windows(2).any(|pair| matches!(pair, b"=\"" | b"='" | b"=\\"));
            is_whole.then_some(tag.len())
        }
        _ => None,
    }
}

/// The length of the line number that a compiler or a search has put before a line, with the file's name if it has one.
fn gutter(line: &[u8]) -> usize {
    let near = &line[..line.len().min(LONGEST_MARKUP)];
    let blanks = near.iter().take_while(|byte| **byte == b' ').count();
    let word = &near[blanks..][..near[blanks..].iter().take_while(|byte| byte.is_ascii_graphic()).count()];
    let digits = word.iter().take_while(|byte| byte.is_ascii_digit()).count();
    if digits > 0 {
        let is_number = matches!(
            near[blanks + digits..],
            [b'\t' | b':' | 0xe2, ..] | [b' ', b' ' | b'|' | b'+' | b'-' | b'~' | 0xe2, ..]
        );
        return if is_number { blanks + digits } else { 0 };
    }
    let Some(colon) = memchr::memchr(b':', word).filter(|_| blanks == 0) else { return 0 };
    let digits = word[colon + 1..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    if digits > 0 && word.get(colon + 1 + digits) == Some(&b':') { colon + 1 + digits } else { 0 }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &str = "COEFFS = {'k1': 1.4412, 'sigma': 0.73125}\nprint('the solver has converged after all')\n";

    #[test]
    fn a_run_is_known_whatever_stands_between_its_words() {
        let sought = hashes(FILE.as_bytes());
        let is_shown = |text: &str, word: &str| {
            let mut is_found = false;
            let at = text.find(word).unwrap();
            each(text.as_bytes(), |run, hash| is_found |= run.contains(&at) && sought.contains(&hash));
            !is_found
        };
        for text in [
            "+COEFFS = {\n+    \"k1\": 1.4412,\n+    \"sigma\": 0.73125,\n+}",
            "11 | COEFFS = {\n12 |     \"k1\": 1.4412,\n13 |     \"sigma\": 0.73125,",
            "a.py:1:COEFFS = {'k1': 1.4412,\na.py:2:'sigma': 0.73125}",
            "<td><span class=\"n\">COEFFS</span> = {&#x27;k1&#x27;: <b>1.4412</b>, &quot;sigma&quot;: 0.73125}</td>",
            r#"{"text":"COEFFS = {\"k1\": 1.4412,\n\"sigma\": 0.73125}","line":1}"#,
        ] {
            assert!(!is_shown(text, "73125") && !is_shown(text, "COEFFS"), "{text}");
        }
        assert!(is_shown("the solver has converged after all", "converged") && is_shown("sigma is 0.73125", "73125"));
    }
}
