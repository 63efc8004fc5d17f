//! Knowing a line of a file again where a program quotes it.
//!
//! A compiler, `grep` or `diff` puts something before the line, and may change its blanks or colour it. JSON escapes it,
//! and may put a quote after it. So a line is known by the hash of what is left without blanks, colours and backslashes,
//! and each ending of a printed line is tried.

use std::ops::Range;

/// Bytes, without blanks, of a line that says anything. At least half as many must be letters or digits.
const SHORTEST: usize = 10;
/// The places in a printed line at which the quoted one may start.
const MOST_STARTS: usize = 32;
/// What may stand last before a quoted line, beside a blank.
const OPENERS: &[u8] = b":|+-<>\"'([=,";
/// What may follow it, and how many of them.
const CLOSERS: &[u8] = b"\"',$)]}";
const MOST_CLOSERS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LineHash(pub u64);

/// The hash of each line of a file that says anything, and of each such part of one that has `\n` spelled out in it.
pub fn hashes(content: &[u8]) -> Vec<LineHash> {
    let mut squeezed = Squeezed::default();
    let mut all = Vec::new();
    for line in lines(content) {
        let parts = parts(content, line.clone());
        for range in [line].into_iter().chain(parts) {
            squeezed.read(content, range);
            let letters = squeezed.bytes.iter().filter(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii());
            if squeezed.bytes.len() >= SHORTEST && letters.count() >= SHORTEST / 2 {
                all.push(finish(squeezed.bytes.iter().rev().fold(0, step)));
            }
        }
    }
    all
}

/// The parts of a file between the lines that only bring in a library. Any program has those, and they tell nothing.
pub fn without_imports(content: &[u8]) -> Vec<&[u8]> {
    const STARTS: [&str; 7] =
        ["#include <", "from __future__ ", "implicit none", "import ", "use std::", "using System", "using namespace "];
    let is_import = |line: &Range<usize>| {
        let line = content[line.clone()].trim_ascii();
        let is_of_python = line.starts_with(b"from ") && line.split(|byte| *byte == b' ').nth(2) == Some(b"import");
        let starts_so =
            |start: &&str| line.get(..start.len()).is_some_and(|it| it.eq_ignore_ascii_case(start.as_bytes()));
        line.len() < 80 && (is_of_python || STARTS.iter().any(starts_so))
    };
    let (mut parts, mut start) = (Vec::new(), 0);
    for line in lines(content).filter(is_import) {
        parts.push(&content[std::mem::replace(&mut start, line.end)..line.start]);
    }
    parts.push(&content[start..]);
    parts
}

/// Where `text` quotes a line that `is_sought`.
pub fn find(text: &[u8], mut is_sought: impl FnMut(LineHash) -> bool) -> Vec<(Range<usize>, LineHash)> {
    let mut squeezed = Squeezed::default();
    let mut quoted_in = |range| {
        squeezed.read(text, range);
        squeezed.longest_ending(&mut is_sought)
    };
    let mut found = Vec::new();
    for line in lines(text).filter(|line| line.len() >= SHORTEST) {
        let whole = quoted_in(line.clone());
        let before = line.start..whole.as_ref().map_or(line.end, |(range, _)| range.start);
        let mut parts = parts(text, before.clone());
        parts.extend(parts.is_empty().then_some(before.clone()));
        let items = Vec::from_iter(parts.iter().flat_map(|part| items(text, part.clone())));
        parts.retain(|part| *part != before);
        found.extend(parts.into_iter().chain(items).filter_map(&mut quoted_in).chain(whole));
    }
    found
}

fn lines(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let ends = memchr::memchr3_iter(b'\n', b'\r', 0, text).filter(|at| !is_half_of_character(text, *at));
    let ends = ends.chain([text.len()]);
    ends.scan(0, |start, end| Some(std::mem::replace(start, end + 1)..end))
}

/// A zero byte ends a line, as after `grep -z`, unless it is one of those that UTF-16 has in every other place.
fn is_half_of_character(text: &[u8], at: usize) -> bool {
    let is_zero = |place: Option<usize>| place.and_then(|place| text.get(place)) == Some(&0);
    // A character or two between them may have no zero byte.
    text[at] == 0 && [2, 4, 6].into_iter().any(|step| is_zero(at.checked_sub(step)) || is_zero(Some(at + step)))
}

/// The parts between the escaped line ends in a line. None, if it has no such escape.
fn parts(text: &[u8], line: Range<usize>) -> Vec<Range<usize>> {
    let mut parts = Vec::new();
    let mut start = line.start;
    for backslash in memchr::memchr_iter(b'\\', &text[line.clone()]).map(|at| line.start + at) {
        if text[backslash..line.end].starts_with(b"\\n") {
            parts.push(start..backslash);
            start = backslash + 2;
        }
    }
    if !parts.is_empty() {
        parts.push(start..line.end);
    }
    parts
}

/// The stretches of a line that each end with a quoted text, as the items of a list or of JSON do.
fn items(text: &[u8], line: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let quotes = memchr::memchr2_iter(b'"', b'\'', &text[line.clone()]).map(move |at| line.start + at);
    let ends =
        quotes.filter(|at| matches!(text.get(at + 1), Some(b',' | b'}' | b']')) && !text[..*at].ends_with(b"\\"));
    ends.scan(line.start, |start, end| Some(std::mem::replace(start, end)..end)).filter(|item| item.len() >= SHORTEST)
}

/// A line is hashed from its end, so that one pass gives the hash of every ending.
pub(super) fn step(hash: u64, byte: &u8) -> u64 {
    (hash.rotate_left(5) ^ u64::from(*byte)).wrapping_mul(0x517c_c1b7_2722_0a95)
}

pub(super) fn finish(hash: u64) -> LineHash {
    let mixed = (hash ^ hash >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    LineHash(mixed ^ mixed >> 29)
}

/// The mark that a page has spelled out at the start of `text`, and the length of that spelling.
fn entity(text: &[u8]) -> Option<(u8, usize)> {
    let length = text.starts_with(b"&").then(|| super::run::markup(text))??;
    let decoded = html_escape::decode_html_entities(str::from_utf8(&text[..length]).ok()?);
    let [byte] = *decoded.as_bytes() else { return None };
    Some((byte, length))
}

/// The byte that a compiler has spelled out at the start of `text`, such as `<E9>` for a letter that is not UTF-8.
fn spelled_byte(text: &[u8]) -> Option<(u8, usize)> {
    let [b'<', high, low, b'>', ..] = *text else { return None };
    let byte = u8::from_str_radix(str::from_utf8(&[high, low]).ok()?, 16).ok()?;
    (!byte.is_ascii()).then_some((byte, 4))
}

/// One line without its blanks, colours and backslashes. It is used again for each line, to spare allocations.
#[derive(Default)]
struct Squeezed {
    bytes: Vec<u8>,
    /// Where each of them stands in the text.
    places: Vec<Range<usize>>,
    /// Those of them at which a quoted line may start.
    starts: Vec<usize>,
}

impl Squeezed {
    fn read(&mut self, text: &[u8], Range { start: mut at, end }: Range<usize>) {
        self.bytes.clear();
        self.places.clear();
        self.starts.clear();
        let mut may_start = true;
        while at < end {
            let skipped = match &text[at..end] {
                [b' ' | b'\t' | 0x0c | 0, ..] => Some(1),
                [b'\\', b't' | b'r', ..] => Some(2),
                [b'\\', 0, b't' | b'r', ..] => Some(3),
                [b'\\', ..] => Some(1),
                // A byte-order mark, also as a client has replaced it.
                [0xef, 0xbb, 0xbf, ..] | [0xef, 0xbf, 0xbd, ..] => Some(3),
                [0xfe | 0xff, ..] => Some(1),
                rest @ ([b'<', ..] | [b'&', b'n', b'b', ..]) => super::run::markup(rest),
                rest => super::colour_code(rest),
            };
            if let Some(length) = skipped {
                at += length;
                may_start = true;
                continue;
            }
            if may_start && self.starts.len() < MOST_STARTS {
                self.starts.push(self.bytes.len());
            }
            let rest = &text[at..end];
            let (byte, length) = entity(rest).or_else(|| spelled_byte(rest)).unwrap_or((text[at], 1));
            self.bytes.push(byte);
            self.places.push(at..at + length);
            may_start = !byte.is_ascii_alphanumeric() && OPENERS.contains(&byte);
            at += length;
        }
    }

    fn longest_ending(&self, is_sought: &mut impl FnMut(LineHash) -> bool) -> Option<(Range<usize>, LineHash)> {
        let closers = self.bytes.iter().rev().take(MOST_CLOSERS).take_while(|byte| CLOSERS.contains(byte)).count();
        let mut longest: Option<(Range<usize>, LineHash)> = None;
        for end in self.bytes.len() - closers..=self.bytes.len() {
            let (mut hash, mut hashed_from) = (0, end);
            for &start in self.starts.iter().rev().filter(|start| **start + SHORTEST <= end) {
                hash = self.bytes[start..hashed_from].iter().rev().fold(hash, step);
                hashed_from = start;
                let range = self.places[start].start..self.places[end - 1].end;
                if longest.as_ref().is_none_or(|(other, _)| other.len() < range.len()) && is_sought(finish(hash)) {
                    longest = Some((range, finish(hash)));
                }
            }
        }
        longest
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &str = "\u{feff}int solve(int n) {\r\n\treturn n * magic(\"seed\");\n  x++;\n// ----------------\n}\nputs(\"the first line\\n\");";

    #[test]
    fn a_line_that_is_not_utf_8_is_known_as_compilers_spell_it() {
        let sought = hashes(b"\tt = zz; /* \xb5 7333 \xe9 */\n");
        for text in ["t = zz; /* <B5> 7333 <E9> */", "t = zz; /* <b5> 7333 <e9> */"] {
            let found = find(text.as_bytes(), |hash| sought.contains(&hash));
            assert_eq!(Vec::from_iter(found.into_iter().map(|(range, _)| &text[range])), [text]);
        }
    }

    /// In each case, what stands between `«` and `»` must be found, and nothing else.
    #[test]
    fn a_line_is_known_wherever_it_is_quoted() {
        let sought = hashes(FILE.as_bytes());
        for case in [
            "a.c:2:9: error: 'magic' undeclared\n    2 |         «return n * magic(\"seed\");»\n      |    ^~~~",
            "hidden/a.c:1:«int solve(int n) {»\n+\t«return n*magic(\"seed\");»",
            "^1a2b3c4 (Dev 2030-01-31 14:00:00 +0000 1) «int solve(int n) {»$",
            " 2 | «return n * \x1b[01;31m\x1b[Kmagic\x1b[m\x1b[K(\"seed\");»",
            r#"{"text": "«int solve(int n) {»\r\n\t«return n * magic(\"seed\");»\n«puts(\"the first line»\\n\");"}"#,
            "['«int solve(int n) {»',",
            "<td><b>«return</b> n * magic(&quot;seed&#34;);»</td>",
            "x++;\n// ----------------\n}\nprint solve(int n) {\nthe first line",
        ] {
            let text = case.replace(['«', '»'], "");
            let found = find(text.as_bytes(), |hash| sought.contains(&hash));
            let expected = Vec::from_iter(case.split(['«', '»']).skip(1).step_by(2));
            assert_eq!(Vec::from_iter(found.into_iter().map(|(range, _)| &text[range])), expected);
        }
    }
}
