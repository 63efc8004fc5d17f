//! Finding known values in text, as they are and in the usual encodings.
//!
//! An automaton would take longer to build than a result takes to scan. So each form is filed under its first eight
//! bytes, and a table of bits passes over nearly every position of the text.

use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};

use super::value::{LONGEST, SHORTEST};

const FILTER_BITS: usize = 1 << 16;
/// Bytes of a value's beginning that are worth holding back. Fewer are in any text, and tell nothing.
const TELLING_START: usize = 4;

/// What Python's `quote` leaves alone, and then what it does with `safe=""`, and JavaScript's `encodeURIComponent`.
const IN_PATH: &AsciiSet = &IN_QUERY.remove(b'/');
const IN_QUERY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const IN_COMPONENT: &AsciiSet = &IN_QUERY.remove(b'!').remove(b'*').remove(b'\'').remove(b'(').remove(b')');

pub struct Known {
    /// Sorted by their bytes.
    forms: Vec<Form>,
    filter: Vec<u64>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Form {
    bytes: Vec<u8>,
    /// Which of the values it is a form of.
    value: usize,
}

impl Known {
    pub fn new<'v>(values: impl Iterator<Item = &'v [u8]>) -> Known {
        let mut forms = Vec::new();
        for (value, bytes) in values.enumerate() {
            let encoded = bytes.chunks(LONGEST).flat_map(encodings).filter(|form| form.len() >= SHORTEST);
            forms.extend(encoded.map(|bytes| Form { bytes, value }));
        }
        forms.sort_unstable();
        forms.dedup_by(|later, first| later.bytes == first.bytes);
        let mut filter = vec![0; FILTER_BITS / 64];
        for form in &forms {
            let bit = filter_bit(&form.bytes);
            filter[bit / 64] |= 1 << (bit % 64);
        }
        Known { forms, filter }
    }

    /// Where each value stands, and which one it is. Line ends and colours inside it make no difference.
    pub fn find(&self, text: &[u8]) -> Vec<(Range<usize>, usize)> {
        if self.forms.is_empty() {
            return Vec::new();
        }
        let joined = Joined::new(text);
        let mut found: Vec<(Range<usize>, usize)> = Vec::new();
        for (at, start) in joined.bytes.windows(SHORTEST).enumerate() {
            let bit = filter_bit(start);
            if self.filter[bit / 64] & (1 << (bit % 64)) == 0 {
                continue;
            }
            // Of two that start alike, the longer sorts later.
            if let Some(form) =
                self.starting_with(start).iter().rfind(|form| joined.bytes[at..].starts_with(&form.bytes))
            {
                found.push((joined.place(at)..joined.place(at + form.bytes.len() - 1) + 1, form.value));
            }
        }
        found
    }

    /// Where a value may begin that the text ends in the middle of.
    pub fn unfinished(&self, text: &[u8]) -> Option<usize> {
        let longest = self.forms.iter().map(|form| form.bytes.len()).max()?;
        let mut starts = text.len().saturating_sub(longest)..(text.len() + 1).saturating_sub(TELLING_START);
        starts.find(|at| self.starting_with(&text[*at..]).iter().any(|form| form.bytes.len() > text.len() - at))
    }

    fn starting_with(&self, start: &[u8]) -> &[Form] {
        let rest = &self.forms[self.forms.partition_point(|form| form.bytes.as_slice() < start)..];
        &rest[..rest.partition_point(|form| form.bytes.starts_with(start))]
    }
}

fn filter_bit(bytes: &[u8]) -> usize {
    let start = u64::from_le_bytes(*bytes.first_chunk().expect("no form is shorter than eight bytes"));
    (start.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - FILTER_BITS.ilog2())) as usize
}

fn encodings(value: &[u8]) -> Vec<Vec<u8>> {
    let hexadecimal = |digits: &[u8; 16]| {
        value.iter().flat_map(|byte| [digits[usize::from(byte >> 4)], digits[usize::from(byte & 15)]]).collect()
    };
    let mut forms = vec![value.to_vec(), hexadecimal(b"0123456789abcdef"), hexadecimal(b"0123456789ABCDEF")];
    // Base64 spells a value in three ways, by where in the whole it starts. The digits at its edges hold other bytes too.
    for offset in 0..3 {
        let shifted = [&[0; 2][..offset], value].concat();
        let own_digits = (offset * 4).div_ceil(3)..shifted.len() * 4 / 3;
        forms.extend(
            [STANDARD_NO_PAD, URL_SAFE_NO_PAD]
                .map(|alphabet| alphabet.encode(&shifted).as_bytes()[own_digits.clone()].to_vec()),
        );
    }
    if value.iter().all(u8::is_ascii_alphanumeric) {
        return forms;
    }
    forms.extend(super::wide_forms(&String::from_utf8_lossy(value)));
    let percent = [IN_PATH, IN_QUERY, IN_COMPONENT].map(|set| percent_encode(value, set).to_string());
    let as_form_data = percent[1].replace("%20", "+");
    let quoted = serde_json::Value::from(String::from_utf8_lossy(value)).to_string();
    let json = &quoted[1..quoted.len() - 1];
    let json_forms = [json.to_owned(), json.replace('/', "\\/"), crate::model::text::ascii_json(json)];
    forms.extend(percent.into_iter().chain([as_form_data]).chain(json_forms).map(String::into_bytes));
    forms
}

/// A text without what may stand in the middle of a value: the line ends of wrapped base64, the zero bytes of UTF-16,
/// and colours.
struct Joined {
    bytes: Vec<u8>,
    /// Each place in `bytes` at which something was left out, and how much has been left out up to there.
    gaps: Vec<(usize, usize)>,
}

impl Joined {
    fn new(text: &[u8]) -> Joined {
        let mut joined = Joined { bytes: Vec::with_capacity(text.len()), gaps: Vec::new() };
        let mut rest = text;
        while let Some(at) = rest.iter().position(|byte| matches!(byte, b'\n' | b'\r' | 0 | 0x1b)) {
            joined.bytes.extend_from_slice(&rest[..at]);
            rest = &rest[at + super::colour_code(&rest[at..]).unwrap_or(1)..];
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

#[cfg(test)]
mod tests {
    use base64::engine::general_purpose::STANDARD;
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_value_is_found_in_each_encoding() {
        let known = Known::new([&b"other value"[..], "p@ss/w\"rd é9".as_bytes()].into_iter());
        for form in [
            "p@ss/w\"rd é9",
            "p%40ss/w%22rd%20%C3%A99",
            "p%40ss%2Fw%22rd+%C3%A99",
            r#"p@ss\/w\"rd é9"#,
            r#"p@ss/w\"rd \u00e99"#,
            "704073732f7722726420c3a939",
            "p@ss/\x1b[01;31m\x1b[Kw\"rd\r\n é9",
        ] {
            assert_eq!(known.find(format!("a\n{form}\nb").as_bytes()), [(2..2 + form.len(), 1)], "{form}");
        }
        assert_eq!(known.unfinished(b"key: p@ss/"), Some(5));
        assert_eq!([known.unfinished(b"key: p@"), known.unfinished(b"other value")], [None, None]);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(200))]

        #[test]
        fn a_value_is_found_anywhere_in_wrapped_base64(before in "[a-z]{0,70}", value in "[!-~]{8,40}", after in "[a-z]{0,5}") {
            let encoded = STANDARD.encode(format!("{before}{value}{after}"));
            let wrapped = Vec::from_iter(encoded.as_bytes().chunks(76)).join(&b'\n');
            let found = Known::new([value.as_bytes()].into_iter()).find(&wrapped);
            prop_assert!(found.iter().any(|(range, _)| range.len() + 2 >= value.len() * 4 / 3));
        }
    }
}
