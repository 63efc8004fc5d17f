//! Finding known secrets, and parts of them, in text. They are known only by salted fingerprints, which may be stored.
//!
//! Each stretch of [`RUN`] bytes of a secret, in each of its usual encodings, has a fingerprint. A table of bits passes
//! over nearly every position of a text, so only a true find is hashed in earnest.

use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde::{Deserialize, Serialize};

use super::sieve::Sieve;
use super::value::SHORTEST;

/// So many bytes in a row give a secret away. A shorter one is found only whole.
pub const RUN: usize = 12;
/// Bytes of a secret's beginning that are worth holding back. Fewer are in any text, and tell nothing.
const TELLING_START: usize = 4;
/// Of a longer secret, only the start is sought in its encodings.
const LONGEST_ENCODED: usize = 1024;
/// Each byte of a text is tried, so the sieve is made so many times as wide as it need be.
const SIEVE_WIDTH: usize = 16;

/// What Python's `quote` leaves alone, and then what it does with `safe=""`, and JavaScript's `encodeURIComponent`.
const IN_PATH: &AsciiSet = &IN_QUERY.remove(b'/');
const IN_QUERY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const IN_COMPONENT: &AsciiSet = &IN_QUERY.remove(b'!').remove(b'*').remove(b'\'').remove(b'(').remove(b')');
/// How shells and SQL put an apostrophe between apostrophes.
const APOSTROPHES: [&str; 3] = [r"'\''", r#"'"'"'"#, "''"];
/// How HTML spells an apostrophe and a quote.
const ENTITIES: [[&str; 2]; 5] =
    [["&#x27;", "&quot;"], ["&#39;", "&quot;"], ["&#39;", "&#34;"], ["&#039;", "&quot;"], ["'", "\""]];

#[derive(Clone, Serialize, Deserialize)]
pub struct Known {
    salt: [u8; 32],
    /// Sorted, once it is [sealed](Known::seal).
    prints: Vec<Fingerprint>,
    /// Of the first few bytes of each secret.
    openings: Vec<u16>,
    /// Of the `start` of each fingerprint.
    #[serde(skip)]
    sieve: Sieve,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Fingerprint {
    /// A quick hash of its first eight bytes.
    #[serde(with = "postcard::fixint::le")]
    start: u32,
    length: u8,
    #[serde(with = "postcard::fixint::le")]
    digest: u32,
    /// The number of the secret.
    secret: u32,
}

impl Known {
    pub fn new(salt: [u8; 32]) -> Known {
        Known { salt, prints: Vec::new(), openings: Vec::new(), sieve: Sieve::default() }
    }

    /// What a whole secret is told from others by.
    pub fn identify(&self, secret: &str) -> u64 {
        u64::from_le_bytes(self.digest(secret.as_bytes()))
    }

    fn digest<const BYTES: usize>(&self, bytes: &[u8]) -> [u8; BYTES] {
        *blake3::keyed_hash(&self.salt, bytes).as_bytes().first_chunk().expect("a hash is longer")
    }

    fn quick(&self, start: [u8; 8]) -> u32 {
        let salt = u64::from_le_bytes(*self.salt.first_chunk().expect("a salt is longer"));
        ((u64::from_le_bytes(start) ^ salt).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> u32::BITS) as u32
    }

    fn opening(&self, text: &[u8]) -> Option<u16> {
        Some(u16::from_le_bytes(self.digest(text.get(..TELLING_START)?)))
    }

    pub fn add(&mut self, secret: &[u8], number: u32) {
        self.openings.extend(self.opening(secret));
        for (form, step) in forms(secret) {
            let form = Joined::new(&form).bytes;
            let length = form.len().min(RUN);
            let last = form.len() - length;
            for window in (0..last).step_by(step).chain([last]).map(|at| &form[at..at + length]) {
                let Some(start) = window.first_chunk() else { break };
                let (start, digest) = (self.quick(*start), u32::from_le_bytes(self.digest(window)));
                self.prints.push(Fingerprint { start, length: length as u8, digest, secret: number });
            }
        }
    }

    /// Gives each secret its new number, and forgets those that have none.
    pub fn renumber(&mut self, numbers: &[Option<u32>]) {
        self.prints.retain_mut(|print| numbers[print.secret as usize].map(|number| print.secret = number).is_some());
    }

    /// Gets it ready to be searched or stored, after secrets have been added or it has been read.
    pub fn seal(&mut self) {
        self.prints.sort();
        self.prints.dedup();
        self.openings.sort_unstable();
        self.openings.dedup();
        self.sieve = Sieve::of(self.prints.iter().map(|print| print.start), SIEVE_WIDTH * self.prints.len());
    }

    fn starting_like(&self, start: [u8; 8]) -> &[Fingerprint] {
        let start = self.quick(start);
        let rest = &self.prints[self.prints.partition_point(|print| print.start < start)..];
        &rest[..rest.iter().take_while(|print| print.start == start).count()]
    }

    /// Each unbroken stretch of a secret, with that secret's number. Line ends, backslashes and colours inside it make
    /// no difference.
    pub fn find(&self, text: &[u8]) -> Vec<(Range<usize>, u32)> {
        if self.prints.is_empty() {
            return Vec::new();
        }
        let joined = Joined::new(text);
        let mut found = Vec::new();
        // The stretches that may yet go on.
        let mut open: Vec<(Range<usize>, u32)> = Vec::new();
        let starts = joined.bytes.array_windows::<SHORTEST>().enumerate();
        for (at, start) in starts.filter(|(_, start)| self.sieve.may_have(self.quick(**start))) {
            for print in self.starting_like(*start) {
                let end = at + usize::from(print.length);
                if joined.bytes.get(at..end).is_none_or(|it| u32::from_le_bytes(self.digest(it)) != print.digest) {
                    continue;
                }
                found.extend(open.extract_if(.., |(range, _)| range.end <= at));
                match open.iter_mut().find(|(_, secret)| *secret == print.secret) {
                    Some((range, _)) => range.end = range.end.max(end),
                    None => open.push((at..end, print.secret)),
                }
            }
        }
        found.append(&mut open);
        found
            .into_iter()
            .map(|(range, secret)| (joined.place(range.start)..joined.place(range.end - 1) + 1, secret))
            .collect()
    }

    /// Where a secret may begin that the text ends in the middle of, and that is too short to be found yet.
    pub fn unfinished(&self, text: &[u8]) -> Option<usize> {
        let is_cut_short = |at: &usize| match text[*at..].first_chunk() {
            Some(start) => self.starting_like(*start).iter().any(|print| usize::from(print.length) > text.len() - at),
            None => self.opening(&text[*at..]).is_some_and(|opening| self.openings.binary_search(&opening).is_ok()),
        };
        (text.len().saturating_sub(RUN - 1)..text.len()).find(is_cut_short)
    }
}

/// Each spelling of a secret, and how far apart its fingerprints may be so that no [`RUN`] of the secret is missed.
fn forms(secret: &[u8]) -> Vec<(Vec<u8>, usize)> {
    let value = &secret[..secret.len().min(LONGEST_ENCODED)];
    let hexadecimal = |digits: &[u8; 16]| {
        value.iter().flat_map(|byte| [digits[usize::from(byte >> 4)], digits[usize::from(byte & 15)]]).collect()
    };
    let mut forms =
        vec![(secret.to_vec(), 1), (hexadecimal(b"0123456789abcdef"), 8), (hexadecimal(b"0123456789ABCDEF"), 8)];
    // Base64 spells a value in three ways, by where in the whole it starts. The digits at its edges hold other bytes too.
    for offset in 0..3 {
        let shifted = [&[0; 2][..offset], value].concat();
        let own_digits = (offset * 4).div_ceil(3)..shifted.len() * 4 / 3;
        let spelled = [STANDARD_NO_PAD, URL_SAFE_NO_PAD].map(|alphabet| alphabet.encode(&shifted));
        forms.extend(spelled.map(|digits| (digits.as_bytes()[own_digits.clone()].to_vec(), 3)));
    }
    if !value.iter().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(byte)) {
        let text = String::from_utf8_lossy(value);
        forms.extend(
            super::wide_forms(&text).into_iter().chain(escaped(&text).map(String::into_bytes)).map(|form| (form, 1)),
        );
    }
    forms.sort();
    forms.dedup();
    forms
}

/// A backslash before a character needs no form of its own.
fn escaped(text: &str) -> impl Iterator<Item = String> {
    let percent = [IN_PATH, IN_QUERY, IN_COMPONENT].map(|set| percent_encode(text.as_bytes(), set).to_string());
    let as_form_data = percent[1].replace("%20", "+");
    let in_page = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let in_pages = ENTITIES.map(|[apostrophe, quote]| in_page.replace('\'', apostrophe).replace('"', quote));
    // Go and .NET keep markup out of their JSON.
    let coded = |marks: &str, code: fn(u32) -> String| {
        String::from_iter(text.chars().map(|c| if marks.contains(c) { code(c.into()) } else { c.into() }))
    };
    let in_json = [
        crate::model::text::ascii_json(text),
        coded("&<>", |code| format!("\\u{code:04x}")),
        coded("&<>'+\"`", |code| format!("\\u{code:04X}")),
    ];
    // As Python shows bytes, and as YAML shows a character of Latin-1.
    let beyond_ascii = String::from_iter(text.chars().filter(|c| !c.is_ascii()));
    let in_codes = [
        text.as_bytes().escape_ascii().to_string(),
        coded(&beyond_ascii, |code| format!("\\x{code:02X}")),
        coded(&beyond_ascii, |code| format!("\\x{code:02x}")),
    ];
    let in_quotes = APOSTROPHES.map(|apostrophe| text.replace('\'', apostrophe));
    let in_csv = text.replace('"', "\"\"");
    percent
        .into_iter()
        .chain([as_form_data])
        .chain(in_pages)
        .chain(in_json)
        .chain(in_codes)
        .chain(in_quotes)
        .chain([in_csv])
}

/// A text without what may stand in the middle of a value: a line end and the blanks after it, the zero bytes of UTF-16,
/// backslashes and colours.
struct Joined {
    bytes: Vec<u8>,
    /// Each place in `bytes` at which something was left out, and how much has been left out up to there.
    gaps: Vec<(usize, usize)>,
}

impl Joined {
    fn new(text: &[u8]) -> Joined {
        let mut joined = Joined { bytes: Vec::with_capacity(text.len()), gaps: Vec::new() };
        let mut rest = text;
        while let Some(at) = next_gap(rest) {
            joined.bytes.extend_from_slice(&rest[..at]);
            let blanks = || rest[at + 1..].iter().take_while(|byte| matches!(byte, b' ' | b'\t')).count();
            let length = if rest[at] == b'\n' { 1 + blanks() } else { super::colour_code(&rest[at..]).unwrap_or(1) };
            rest = &rest[at + length..];
            joined.gaps.pop_if(|(place, _)| *place == joined.bytes.len());
            joined.gaps.push((joined.bytes.len(), text.len() - rest.len() - joined.bytes.len()));
        }
        joined.bytes.extend_from_slice(rest);
        joined
    }

    /// Where a byte stands in the whole text.
    fn place(&self, at: usize) -> usize {
        let before = &self.gaps[..self.gaps.partition_point(|(place, _)| *place <= at)];
        at + before.last().map_or(0, |(_, left_out)| *left_out)
    }
}

/// The first place at which something may be left out.
fn next_gap(text: &[u8]) -> Option<usize> {
    const STRIDE: usize = 16;
    let may_start_gap = |byte: &u8| (*byte < b' ') & (*byte != b'\t') | (*byte == b'\\');
    // With no early end, a whole stride is tested at once.
    let is_plain = |stride: &&[u8; STRIDE]| !stride.iter().fold(false, |any, byte| any | may_start_gap(byte));
    let plain = STRIDE * text.as_chunks().0.iter().take_while(is_plain).count();
    Some(plain + text[plain..].iter().position(|byte| matches!(byte, b'\n' | b'\r' | 0 | 0x1b | b'\\'))?)
}

#[cfg(test)]
mod tests {
    use base64::engine::general_purpose::STANDARD;
    use proptest::prelude::*;

    use super::*;

    fn knowing(secrets: &[&str]) -> Known {
        let mut known = Known::new([7; 32]);
        secrets.iter().zip(0..).for_each(|(secret, number)| known.add(secret.as_bytes(), number));
        known.seal();
        known
    }

    #[test]
    fn a_value_is_found_in_each_encoding() {
        let known = knowing(&["other value", "p@ss/w\"rd &é9'x"]);
        for form in [
            "p@ss/w\"rd &é9'x",
            "p%40ss/w%22rd%20%26%C3%A99%27x",
            "p%40ss%2Fw%22rd+%26%C3%A99%27x",
            r#"p@ss\/w\"rd \u0026é9'x"#,
            r#"p@ss/w\"rd &\u00e99'x"#,
            r#"p@ss/w\"rd\ \&é9\'x"#,
            r#"p@ss/w"rd &é9'\''x"#,
            "p@ss/w&quot;rd &amp;é9&#x27;x",
            "704073732f772272642026c3a9392778",
            "p@ss/\x1b[01;31m\x1b[Kw\"r\r\n    d &é9'x",
        ] {
            assert_eq!(known.find(format!("a\n{form}\nb").as_bytes()), [(2..2 + form.len(), 1)], "{form}");
        }
        assert_eq!([known.unfinished(b"key: p@ss/"), known.unfinished(b"key: other val")], [Some(5); 2]);
        assert_eq!([known.unfinished(b"key: p@"), known.unfinished(b"other value")], [None, None]);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(200))]

        #[test]
        fn a_value_is_found_anywhere_in_wrapped_base64(before in "[a-z]{0,70}", value in "[!-~]{8,40}", after in "[a-z]{0,5}") {
            let encoded = STANDARD.encode(format!("{before}{value}{after}"));
            let wrapped = Vec::from_iter(encoded.as_bytes().chunks(76)).join(&b'\n');
            prop_assert!(knowing(&[&value]).find(&wrapped).iter().any(|(range, _)| range.len() + 2 >= value.len() * 4 / 3));
        }

        #[test]
        fn any_twelve_characters_in_a_row_are_found(secret in "[!-Z^-~]{16,60}", start: prop::sample::Index, around: [u8; 2]) {
            let part = &secret.as_bytes()[start.index(secret.len() - RUN + 1)..][..RUN];
            let found = knowing(&[&secret]).find(&[&[around[0] | 0x80], part, &[around[1] | 0x80]].concat());
            prop_assert_eq!(found, [(1..1 + RUN, 0)]);
        }
    }
}
