//! The bytes that `xxd`, `hexdump -C` and `od -c` spell out, in which a secret is then found as in any text.

use std::ops::Range;

use memchr::memmem;

/// Every line starts with its offset, and all but those far into a large file with this.
const OFFSET_START: &str = "000";
const OFFSET_DIGITS: Range<usize> = 6..9;
/// How `od -c` spells each byte: to the right in a column of this width.
const COLUMN: usize = 4;

/// What the dumps in a text stand for.
#[derive(Default)]
pub struct Dumped {
    pub bytes: Vec<u8>,
    /// For each line, where its bytes start, and where it stands in the text without its offset.
    lines: Vec<(usize, Range<usize>)>,
}

impl Dumped {
    pub fn of(text: &[u8]) -> Dumped {
        let mut dumped = Dumped::default();
        let later_starts = memmem::find_iter(text, &format!("\n{OFFSET_START}")).map(|at| at + 1).collect::<Vec<_>>();
        for start in text.starts_with(OFFSET_START.as_bytes()).then_some(0).into_iter().chain(later_starts) {
            let end = memchr::memchr(b'\n', &text[start..]).map_or(text.len(), |length| start + length);
            let digits = text[start..end].iter().take_while(|byte| byte.is_ascii_hexdigit()).count();
            let rest = &text[start + digits..end];
            if let Some(bytes) =
                OFFSET_DIGITS.contains(&digits).then(|| in_columns(rest).or_else(|| in_pairs(rest))).flatten()
            {
                dumped.lines.push((dumped.bytes.len(), start + digits + 1..end));
                dumped.bytes.extend(bytes);
            }
        }
        dumped
    }

    /// The lines of the text that spell any of these bytes.
    pub fn lines_with(&self, bytes: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let first = self.lines.partition_point(|(start, _)| *start <= bytes.start).saturating_sub(1);
        self.lines[first..].iter().take_while(move |(start, _)| *start < bytes.end).map(|(_, line)| line.clone())
    }
}

/// A byte that is spelled with several characters is no part of a secret that can be typed.
fn in_columns(line: &[u8]) -> Option<Vec<u8>> {
    let (columns, rest) = line.as_chunks::<COLUMN>();
    let is_plain = |column: &[u8; COLUMN]| column.starts_with(b"   ");
    (rest.is_empty() && columns.iter().all(|it| it[0] == b' ') && columns.iter().any(is_plain))
        .then(|| columns.iter().map(|column| if is_plain(column) { column[COLUMN - 1] } else { b' ' }).collect())
}

/// The digits end where the line has its bytes as text.
fn in_pairs(line: &[u8]) -> Option<Vec<u8>> {
    let line = str::from_utf8(line).ok()?;
    let digits = match line.strip_prefix(": ") {
        Some(of_xxd) => of_xxd.split("  ").next()?,
        None => line.split('|').next()?,
    };
    let pairs = digits.split_ascii_whitespace().flat_map(|group| group.as_bytes().chunks(2));
    let bytes: Option<Vec<u8>> = pairs.map(|pair| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok()).collect();
    bytes.filter(|bytes| !bytes.is_empty())
}

#[cfg(test)]
mod tests {
    use super::Dumped;

    #[test]
    fn each_kind_of_dump_gives_its_bytes() {
        for text in [
            "00000000: 7077 3d61  pw=a\n00000004: 62         b\n",
            "$ hexdump\n00000000  70 77  3d 61  |pw=a|\n00000004  62  |b|\n00000005\n",
            "0000000   p   w   =   a\n0000004   b\n0000005\n",
        ] {
            let dumped = Dumped::of(text.as_bytes());
            assert_eq!(dumped.bytes, b"pw=ab", "{text}");
            assert_eq!([0..1, 3..5, 4..5].map(|bytes| dumped.lines_with(bytes).count()), [1, 2, 1]);
        }
        assert_eq!(Dumped::of(b"000123 items were sold\n0001 b\n").bytes, b"");
    }
}
