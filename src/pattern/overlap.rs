//! Whether some path fits two patterns at once.

use super::glob;
use crate::model::tree::PathPattern;

/// Whether one entry can fit both. Two classes such as `[ab]` are taken to share a character.
pub fn paths(one: &PathPattern, other: &PathPattern) -> bool {
    sequences(&one.parts, &other.parts, |part| part == "**", |one, other| names(one, other))
}

fn names(one: &str, other: &str) -> bool {
    let characters = |one: &&str, other: &&str| match (glob::has_wildcard(one), glob::has_wildcard(other)) {
        (true, true) => true,
        (true, false) => glob::matches(one, &glob::unescape(other)),
        (false, _) => glob::matches(other, &glob::unescape(one)),
    };
    sequences(&elements(one), &elements(other), |element| *element == "*", characters)
}

fn elements(mut pattern: &str) -> Vec<&str> {
    let mut all = Vec::new();
    while let Some(element) = glob::first_element(pattern) {
        all.push(element);
        pattern = &pattern[element.len()..];
    }
    all
}

/// `reached[i][j]` says whether the first `i` items of one and the first `j` of the other can stand for the same.
fn sequences<T>(one: &[T], other: &[T], is_star: impl Fn(&T) -> bool, meet: impl Fn(&T, &T) -> bool) -> bool {
    let mut reached = vec![vec![false; other.len() + 2]; one.len() + 2];
    reached[0][0] = true;
    for i in 0..=one.len() {
        for j in 0..=other.len() {
            if !reached[i][j] {
                continue;
            }
            if one.get(i).is_some_and(&is_star) || other.get(j).is_some_and(&is_star) {
                // The star ends here, or takes in the other's item.
                reached[i + 1][j] = true;
                reached[i][j + 1] = true;
            } else if one.get(i).zip(other.get(j)).is_some_and(|(one, other)| meet(one, other)) {
                reached[i + 1][j + 1] = true;
            }
        }
    }
    reached[one.len()][other.len()]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_overlap_if_one_path_fits_both() {
        for (one, other, expected) in [
            ("data/*", "*.md", true),
            ("data/**", "data/**/*.md", true),
            ("notes*", "*.md", true),
            ("a[bc]", "?c", true),
            ("*.pem", "*.md", false),
            ("data/", "data/*.md", false),
            ("/data/*", "src/*", false),
            ("a[bc]", "ad", false),
        ] {
            let (one, other) = (PathPattern::new(one), PathPattern::new(other));
            assert_eq!([paths(&one, &other), paths(&other, &one)], [expected; 2], "{:?}", one.parts);
        }
    }
}
