//! Scanning a large text on every processor.

use std::ops::Range;

use crate::host::parallel;

/// A slice ends with the first line that goes past so many bytes.
const SLICE_BYTES: usize = 1 << 20;
/// How far a scanner gets to see beyond each end of its slice. A private key is the longest thing that spans lines.
const MARGIN_BYTES: usize = 32 << 10;
/// A scan of so many bytes takes about as long as a system call.
const BYTES_PER_CALL: usize = 256;

/// All that `scan` finds in a text, which it is given in whole lines. What lies across two slices is there twice.
pub fn find<T: Send>(text: &[u8], scan: impl Fn(&[u8]) -> Vec<(Range<usize>, T)> + Sync) -> Vec<(Range<usize>, T)> {
    let next_line = |at: usize| {
        let end = text.get(at..).and_then(|rest| memchr::memchr(b'\n', rest));
        end.map_or(text.len(), |end| at + end + 1)
    };
    let line_start = |at: usize| memchr::memrchr(b'\n', &text[..at]).map_or(0, |end| end + 1);
    let (mut slices, mut start) = (Vec::new(), 0);
    while start < text.len() {
        let end = next_line(start + SLICE_BYTES);
        slices.push(start..end);
        start = end;
    }
    let found = parallel::map(&slices, text.len() / BYTES_PER_CALL, |own| {
        let first = line_start(own.start.saturating_sub(MARGIN_BYTES));
        let found = scan(&text[first..next_line(own.end + MARGIN_BYTES)]).into_iter();
        let placed = found.map(|(range, what)| (first + range.start..first + range.end, what));
        Vec::from_iter(placed.filter(|(range, _)| range.start < own.end && own.start < range.end))
    });
    found.into_iter().flatten().collect()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    #[test]
    fn what_spans_lines_is_found_wherever_the_slices_end() {
        let text = "one\ntwo\n".repeat(super::SLICE_BYTES / 3);
        let scan =
            |text: &[u8]| Vec::from_iter(memchr::memmem::find_iter(text, "o\none\nt").map(|at| (at..at + 7, ())));
        let starts = |found: Vec<(std::ops::Range<usize>, ())>| BTreeSet::from_iter(found.iter().map(|it| it.0.start));
        assert_eq!(starts(super::find(text.as_bytes(), scan)), starts(scan(text.as_bytes())));
    }
}
