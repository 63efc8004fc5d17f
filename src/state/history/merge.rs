//! Taking one edit out of a text while keeping a later one.

use similar::{MergeResolution, TextMerge};

/// Each of the three texts has at most so many bytes.
pub const MOST_BYTES: u64 = 16 << 20;

/// An edit has turned `before` into `after`, and later ones have turned that into `now`. Returns `now` without the first.
///
/// `None` if they touch the same lines, or any is not text.
pub fn take_back(before: &[u8], after: &[u8], now: &[u8]) -> Option<Vec<u8>> {
    if [before, after, now].iter().any(|text| text.contains(&0)) {
        return None;
    }
    let merge = TextMerge::from_lines(after, now, before);
    let mut lines: Vec<&[u8]> = Vec::new();
    for region in merge.regions() {
        let base = Vec::from_iter(region.base_range().filter_map(|line| merge.base_line(line)));
        let later = Vec::from_iter(region.ours_range().filter_map(|line| merge.ours_line(line)));
        let earlier = Vec::from_iter(region.theirs_range().filter_map(|line| merge.theirs_line(line)));
        lines.extend(match region.resolution() {
            MergeResolution::Theirs => earlier,
            MergeResolution::Conflict => side_by_side(&base, &later, &earlier)?,
            _ => later,
        });
    }
    // A line that was the last may lack its end.
    let are_apart = lines.iter().rev().skip(1).all(|line| line.ends_with(b"\n") || line.ends_with(b"\r"));
    are_apart.then(|| lines.concat())
}

/// Two changes that are next to each other count as a conflict, though each line has been changed by only one of them.
/// That is the usual case when two writers add to the end of one file.
fn side_by_side<'a>(base: &[&'a [u8]], one: &[&'a [u8]], other: &[&'a [u8]]) -> Option<Vec<&'a [u8]>> {
    if base.is_empty() {
        return None;
    }
    for (adds, changes) in [(one, other), (other, one)] {
        if let Some(start) = adds.windows(base.len()).position(|lines| lines == base) {
            let (above, below) = (&adds[..start], &adds[start + base.len()..]);
            // Both may have added the same lines, which must not stand there twice.
            let is_doubled =
                (!above.is_empty() && changes.starts_with(above)) || (!below.is_empty() && changes.ends_with(below));
            return (!is_doubled).then(|| [above, changes, below].concat());
        }
    }
    // One has changed only the upper lines, and the other only the lower ones.
    for (upper, lower) in [(one, other), (other, one)] {
        let above = base.iter().zip(lower).take_while(|(base, lower)| base == lower).count();
        if (1..base.len()).contains(&above) && upper.ends_with(&base[above..]) {
            return Some([&upper[..upper.len() - (base.len() - above)], &lower[above..]].concat());
        }
    }
    if base.len() != one.len() || base.len() != other.len() {
        return None;
    }
    let merged = base.iter().zip(one).zip(other).map(|((base, one), other)| match (one == base, other == base) {
        (true, _) => Some(*other),
        (_, true) => Some(*one),
        _ => (one == other).then_some(*one),
    });
    merged.collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_edits_of_the_same_line_conflict() {
        let lines = |letters: &str| letters.chars().flat_map(|letter| [letter as u8, b'\n']).collect::<Vec<u8>>();
        for (before, after, now, expected) in [
            ("abcde", "abde", "abdeU", Some("abcdeU")),
            ("ab", "abX", "abXU", Some("abU")),
            ("ab", "abX", "abUXV", Some("abUV")),
            ("abcd", "aXcd", "aXUd", Some("abUd")),
            ("abcd", "acd", "aUd", Some("abUd")),
            ("abc", "aXc", "abcU", Some("abcU")),
            ("abX", "abXY", "abY", Some("ab")),
            ("abc", "aXc", "aUc", None),
            ("abc", "ac", "aUc", None),
            ("abcd", "acd", "abd", None),
        ] {
            assert_eq!(super::take_back(&lines(before), &lines(after), &lines(now)), expected.map(lines), "{now}");
        }
        assert_eq!(super::take_back(b"a", b"b\n", b"b\nc\n"), None);
        assert_eq!(super::take_back(b"\0\na\n\nb\n", b"\0\nX\n\nb\n", b"\0\nX\n\nU\n"), None);
    }
}
