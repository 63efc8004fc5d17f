//! Text that may be only partly known.
//!
//! Every value in the analysis is a plain `String`. A stretch that cannot be known is one character from an
//! unassigned Unicode plane, a [`Gap`], which also says where that stretch came from. So "this was downloaded" or
//! "this is a secret" travels through quoting, variables, pipes, files and nested languages with no bookkeeping.
//! Text from outside goes through [`clean`] first, so nobody can forge a gap.

use std::borrow::Cow;

/// One unknown stretch of a value. The numbers index tables that the running analysis keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gap {
    /// Anything at all.
    Unknown,
    /// Something made up and harmless, such as a process id, a date or the tail of a temp name. Never empty, no slash.
    Name,
    /// Text that came over the network.
    Downloaded,
    /// The output of a decoder, such as `base64 -d`.
    Decoded,
    /// Downloaded or decoded text that has been through a file.
    Saved,
    /// No text: it marks an output of which only some lines, in any order, really appear.
    SomeLines,
    /// The value of a secret variable.
    Secret(u16),
    /// The whole content of a file that the call reads.
    Content(u16),
    /// Something computed from such a file.
    Derived(u16),
    /// After `FOLDER/`: any path below it that a search such as `find` selects.
    Below(u16),
}

const FIRST_PLANE: u32 = 4;
/// [`Gap::Unknown`] as text.
pub const UNKNOWN: &str = "\u{40000}";
/// [`Gap::Name`] as text.
pub const NAME: &str = "\u{40001}";

impl Gap {
    pub fn char(self) -> char {
        let (plane, index) = match self {
            Gap::Unknown => (0, 0),
            Gap::Name => (0, 1),
            Gap::Downloaded => (0, 2),
            Gap::Decoded => (0, 3),
            Gap::SomeLines => (0, 4),
            Gap::Saved => (0, 5),
            Gap::Secret(index) => (1, index),
            Gap::Content(index) => (2, index),
            Gap::Derived(index) => (3, index),
            Gap::Below(index) => (4, index),
        };
        char::from_u32((FIRST_PLANE + plane) << 16 | u32::from(index)).expect("planes 4 to 8 hold valid characters")
    }

    pub fn text(self) -> String {
        self.char().to_string()
    }

    pub fn of(c: char) -> Option<Gap> {
        let index = c as u16;
        Some(match ((u32::from(c) >> 16).checked_sub(FIRST_PLANE)?, index) {
            (0, 1) => Gap::Name,
            (0, 2) => Gap::Downloaded,
            (0, 3) => Gap::Decoded,
            (0, 4) => Gap::SomeLines,
            (0, 5) => Gap::Saved,
            (0, _) => Gap::Unknown,
            (1, _) => Gap::Secret(index),
            (2, _) => Gap::Content(index),
            (3, _) => Gap::Derived(index),
            (4, _) => Gap::Below(index),
            _ => return None,
        })
    }
}

pub fn is_gap(c: char) -> bool {
    Gap::of(c).is_some()
}

/// The gaps in `text`, in order.
pub fn gaps(text: &str) -> impl Iterator<Item = Gap> {
    (if text.is_ascii() { "" } else { text }).chars().filter_map(Gap::of)
}

/// Whether all of `text` is known.
pub fn is_known(text: &str) -> bool {
    gaps(text).next().is_none()
}

/// Whether `text` is known but for made-up names, so that as a path it says which folder it is in.
pub fn is_resolved(text: &str) -> bool {
    gaps(text).all(|gap| gap == Gap::Name)
}

/// An unknown value computed from `inputs`: it keeps their origins and nothing else.
pub fn derived<'a>(inputs: impl IntoIterator<Item = &'a str>) -> String {
    let mut origins: Vec<char> = (inputs.into_iter().flat_map(gaps))
        .filter_map(|gap| match gap {
            Gap::Content(index) => Some(Gap::Derived(index).char()),
            Gap::Downloaded | Gap::Decoded | Gap::Saved | Gap::Secret(_) | Gap::Derived(_) => Some(gap.char()),
            Gap::Unknown | Gap::Name | Gap::SomeLines | Gap::Below(_) => None,
        })
        .collect();
    origins.sort_unstable();
    origins.dedup();
    if origins.is_empty() { UNKNOWN.to_owned() } else { origins.into_iter().collect() }
}

/// `text` without its [`Gap::SomeLines`] marks.
pub fn unmarked(text: &str) -> String {
    if text.is_ascii() { text.to_owned() } else { text.replace(Gap::SomeLines.char(), "") }
}

/// Text from outside, with any character that would read as a gap replaced.
pub fn clean(text: &str) -> Cow<'_, str> {
    if is_known(text) { Cow::Borrowed(text) } else { Cow::Owned(text.replace(is_gap, "\u{fffd}")) }
}

/// A value as a person should see it: on one line, at most `width` characters, gaps named, and nothing in it that a
/// terminal would act on.
pub fn show(text: &str, width: usize) -> String {
    let mut shown = String::new();
    for (count, c) in text.chars().enumerate() {
        if count == width {
            shown.push('…');
            break;
        }
        match Gap::of(c) {
            Some(Gap::Unknown) => shown.push_str("<unknown>"),
            Some(Gap::Name) => shown.push_str("<name>"),
            Some(Gap::Downloaded | Gap::Saved) => shown.push_str("<download>"),
            Some(Gap::Decoded) => shown.push_str("<decoded>"),
            Some(Gap::Secret(_)) => shown.push_str("<secret>"),
            Some(Gap::Content(_) | Gap::Derived(_)) => shown.push_str("<file content>"),
            Some(Gap::Below(_)) => shown.push_str("**"),
            Some(Gap::SomeLines) => {}
            None if c.is_control() || is_invisible(c) => shown.extend(c.escape_default()),
            None => shown.push(c),
        }
    }
    shown
}

/// The number of the line that holds a byte offset.
pub fn line_at(source: &[u8], offset: usize) -> usize {
    1 + source.iter().take(offset).filter(|byte| **byte == b'\n').count()
}

/// Characters that reorder or hide the text around them.
fn is_invisible(c: char) -> bool {
    matches!(c, '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gap_survives_being_text() {
        for gap in [Gap::Unknown, Gap::Name, Gap::SomeLines, Gap::Secret(0), Gap::Content(u16::MAX), Gap::Below(7)] {
            assert_eq!(Gap::of(gap.char()), Some(gap));
        }
        assert_eq!((Gap::Unknown.text().as_str(), Gap::Name.text().as_str()), (UNKNOWN, NAME));
    }

    #[test]
    fn outside_text_cannot_forge_a_gap() {
        assert_eq!(clean(&format!("é😀{}", Gap::Secret(1).char())), "é😀\u{fffd}");
    }

    #[test]
    fn a_derived_value_keeps_only_origins() {
        let input = format!("a{}{NAME}", Gap::Content(3).char());
        assert_eq!(derived([input.as_str()]), Gap::Derived(3).text());
        assert_eq!(derived(["plain"]), UNKNOWN);
    }

    #[test]
    fn shown_text_cannot_drive_a_terminal() {
        assert_eq!(show("a\x1b[2J\n\u{202e}b", 40), "a\\u{1b}[2J\\n\\u{202e}b");
        assert_eq!(show("abcdef", 3), "abc…");
    }
}
