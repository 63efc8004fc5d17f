//! Tables of names, written as one string with spaces between. Unlike a slice, that has no pointer for each entry, and so
//! touches fewer pages.

use crate::glob;

/// How many items of a long list a message names.
const NAMED: usize = 5;

pub fn has(table: &str, word: &str) -> bool {
    table.contains(word) && table.split_ascii_whitespace().any(|entry| entry == word)
}

/// Whether any entry, taken as a wildcard pattern, matches `word`.
pub fn matches(table: &str, word: &str) -> bool {
    table.split_ascii_whitespace().any(|pattern| glob::matches(pattern, word))
}

/// The first few items, and how many more there are.
pub fn some_of(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut items = items.into_iter();
    let named: Vec<String> = items.by_ref().take(NAMED).map(|item| item.as_ref().to_owned()).collect();
    match items.count() {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_entry_counts() {
        assert_eq!(["cc", "c", "", "cc g++"].map(|word| has("cc\n  g++", word)), [true, false, false, false]);
        assert_eq!(["gcc-12", "gcc"].map(|word| matches("cc gcc-*", word)), [true, false]);
    }

    #[test]
    fn a_long_list_is_cut() {
        assert_eq!(some_of(["a", "b"]), "a, b");
        assert_eq!(some_of("a b c d e f g".split(' ')), "a, b, c, d, e and 2 more");
    }
}
