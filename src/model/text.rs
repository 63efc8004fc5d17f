//! Text that may be only partly known, and the one door through which outside text comes in.
//!
//! A stretch that cannot be known is one character from an unassigned Unicode plane, a [`Gap`], which also says where
//! that stretch came from. So "this was downloaded" or "this is a secret" travels through quoting, variables, pipes,
//! files and nested languages with no bookkeeping.
//!
//! Nobody must be able to forge a gap. So what comes from an event, the disk, the environment or git is [`Outside`], and
//! [`clean`] is the only way from there to a [`Text`], which is what calls, paths and the host hold. Cleaning loses
//! nothing: a byte that is not UTF-8, or that would spell a gap, becomes a character of one more unassigned plane, and
//! [`to_bytes`] gives it back.
//!
//! A `Text` reads as a `str`. The analysis, which can get its input nowhere else, cuts and joins such pieces as plain
//! strings, and hands the results on with [`Text::with_gaps`].

use std::borrow::{Borrow, Cow};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

/// Bytes as they come from outside. They cannot be read until they have been through [`clean`].
#[derive(Clone, Copy)]
pub struct Outside<'a>(&'a [u8]);

/// The standard library's kinds of text are all outside text. A [`Text`] is not, so it cannot be cleaned twice.
macro_rules! outside_text {
    ($($source:ty => $bytes:expr;)*) => {$(
        impl<'a> From<&'a $source> for Outside<'a> {
            fn from(source: &'a $source) -> Outside<'a> {
                let bytes: fn(&'a $source) -> &'a [u8] = $bytes;
                Outside(bytes(source))
            }
        }
    )*};
}

outside_text! {
    [u8] => |bytes| bytes;
    Vec<u8> => |bytes| bytes;
    str => |text| text.as_bytes();
    String => |text| text.as_bytes();
    OsStr => |text| text.as_encoded_bytes();
    OsString => |text| text.as_encoded_bytes();
    Path => |path| path.as_os_str().as_encoded_bytes();
    PathBuf => |path| path.as_os_str().as_encoded_bytes();
}

/// Text in which every gap is a true one.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
pub struct Text(String);

impl Text {
    /// Text that is put together from pieces of other `Text`s, gaps and literals. Never call this on outside text.
    pub fn with_gaps(pieces: impl Into<String>) -> Text {
        Text(pieces.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn into_string(self) -> String {
        self.0
    }

    /// The outside text that it was cleaned from, to hand to the system.
    pub fn to_os(&self) -> OsString {
        to_os(&self.0).into_owned()
    }
}

/// For drystone's own records, which hold text that is clean already. Events are cleaned, not deserialized into this.
impl<'de> serde::Deserialize<'de> for Text {
    fn deserialize<D: serde::Deserializer<'de>>(record: D) -> Result<Text, D::Error> {
        Ok(clean(&*to_bytes(&String::deserialize(record)?)))
    }
}

impl std::ops::Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for Text {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl std::fmt::Debug for Text {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(out)
    }
}

/// The text as it is, to build more text from. What a person or a model reads goes through [`show`].
impl std::fmt::Display for Text {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(out)
    }
}

impl PartialEq<str> for Text {
    fn eq(&self, other: &str) -> bool {
        self.0 == other
    }
}

impl PartialEq<&str> for Text {
    fn eq(&self, other: &&str) -> bool {
        self.0 == *other
    }
}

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
/// The first of 256 characters that each stand for one byte. They are known text, and no gaps.
const FIRST_BYTE: u32 = 0x9_0000;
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

/// Outside text as a [`Text`] without gaps.
pub fn clean<'a>(outside: impl Into<Outside<'a>>) -> Text {
    let Outside(bytes) = outside.into();
    if let Some(ascii) = str::from_utf8(bytes).ok().filter(|text| text.is_ascii()) {
        return Text(ascii.to_owned());
    }
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        if chunk.valid().is_ascii() {
            text.push_str(chunk.valid());
        } else {
            for c in chunk.valid().chars() {
                if is_gap(c) || byte_of(c).is_some() {
                    text.extend(c.to_string().bytes().map(char_for));
                } else {
                    text.push(c);
                }
            }
        }
        text.extend(chunk.invalid().iter().copied().map(char_for));
    }
    Text(text)
}

fn char_for(byte: u8) -> char {
    char::from_u32(FIRST_BYTE + u32::from(byte)).expect("plane 9 holds valid characters")
}

fn byte_of(c: char) -> Option<u8> {
    u8::try_from(u32::from(c).checked_sub(FIRST_BYTE)?).ok()
}

/// Whether it holds bytes that are not text.
pub fn has_raw_bytes(text: &str) -> bool {
    !text.is_ascii() && text.contains(|c| byte_of(c).is_some())
}

/// The bytes that [`clean`] made `text` from.
pub fn to_bytes(text: &str) -> Cow<'_, [u8]> {
    if !has_raw_bytes(text) {
        return Cow::Borrowed(text.as_bytes());
    }
    let mut bytes = Vec::with_capacity(text.len());
    for c in text.chars() {
        match byte_of(c) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
    Cow::Owned(bytes)
}

/// The same as a string of the system.
pub fn to_os(text: &str) -> Cow<'_, OsStr> {
    match to_bytes(text) {
        Cow::Borrowed(_) => Cow::Borrowed(OsStr::new(text)),
        #[cfg(unix)]
        Cow::Owned(bytes) => Cow::Owned(std::os::unix::ffi::OsStringExt::from_vec(bytes)),
        // A name on Windows is not made of bytes.
        #[cfg(windows)]
        Cow::Owned(bytes) => Cow::Owned(String::from_utf8_lossy(&bytes).into_owned().into()),
    }
}

/// `text` with single bytes read as characters where they now stand side by side, as after `$'\xc3'$'\xa9'`.
pub fn with_bytes_joined(text: &str) -> Cow<'_, str> {
    if !has_raw_bytes(text) {
        return Cow::Borrowed(text);
    }
    let mut joined = String::with_capacity(text.len());
    for piece in text.split_inclusive(is_gap) {
        let known = piece.trim_end_matches(is_gap);
        joined += &clean(&*to_bytes(known));
        joined += &piece[known.len()..];
    }
    Cow::Owned(joined)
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
            None => match byte_of(c) {
                Some(byte) => shown.extend(byte.escape_ascii().map(char::from)),
                None if c.is_control() || is_invisible(c) => shown.extend(c.escape_default()),
                None => shown.push(c),
            },
        }
    }
    shown
}

/// The same JSON in ASCII, since a terminal would act on some characters that JSON lets stand.
pub fn ascii_json(json: &str) -> String {
    let mut ascii = String::new();
    for unit in json.encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte @ ..0x7f) => ascii.push(byte.into()),
            _ => ascii += &format!("\\u{unit:04x}"),
        }
    }
    ascii
}

/// The SHA-256 of its bytes, in hexadecimal. It names what is stored for that text.
pub fn digest(text: &str) -> String {
    Sha256::digest(to_bytes(text)).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// How many items of a long list a message names.
const NAMED: usize = 5;

/// The first few items, and how many more there are.
pub fn some_of(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut items = items.into_iter();
    let named: Vec<String> = items.by_ref().take(NAMED).map(|item| item.as_ref().to_owned()).collect();
    match items.count() {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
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
    use proptest::prelude::*;

    const PIECES: &[&[u8]] =
        &[b"a", b"\xe9", b"\xc3", b"\xa9", b"\xf1\x80", b"\x80\x80", UNKNOWN.as_bytes(), "\u{900e9}".as_bytes()];

    #[test]
    fn a_gap_survives_being_text() {
        for gap in [Gap::Unknown, Gap::Name, Gap::SomeLines, Gap::Secret(0), Gap::Content(u16::MAX), Gap::Below(7)] {
            assert_eq!(Gap::of(gap.char()), Some(gap));
        }
        assert_eq!((Gap::Unknown.text().as_str(), Gap::Name.text().as_str()), (UNKNOWN, NAME));
    }

    #[test]
    fn outside_text_cannot_forge_a_gap() {
        let forged = format!("é😀{}", Gap::Secret(1).char());
        assert!(is_known(&clean(&forged)) && clean(&forged).starts_with("é😀"));
        assert!(is_known(&serde_json::from_value::<Text>(forged.into()).unwrap()));
    }

    #[test]
    fn bytes_that_meet_are_one_character_again() {
        let halves = format!("{}{}{NAME}", clean(&b"\xc3"[..]), clean(&b"\xa9"[..]));
        assert_eq!(with_bytes_joined(&halves), format!("é{NAME}"));
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(500))]
        #[test]
        fn cleaning_loses_no_byte(pieces in prop::collection::vec(prop::sample::select(PIECES), 0..8)) {
            let bytes = pieces.concat();
            let text = clean(&bytes);
            prop_assert!(is_known(&text));
            prop_assert_eq!(&*to_bytes(&text), &bytes[..]);
            prop_assert_eq!(serde_json::from_value::<Text>(serde_json::json!(text)).unwrap(), text);
        }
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
        assert_eq!(show(&clean(&b"caf\xe9"[..]), 40), "caf\\xe9");
        assert_eq!(show("abcdef", 3), "abc…");
    }

    #[test]
    fn a_long_list_is_cut() {
        assert_eq!(some_of(["a", "b"]), "a, b");
        assert_eq!(some_of("a b c d e f g".split(' ')), "a, b, c, d, e and 2 more");
    }
}
