//! What is secret, and how to find it in text.
//!
//! [`classify`] decides whether a value is a secret, and [`store`] finds those in a file. In a text, a secret is found as a
//! [`known`] value, by the [`shape`] of a vendor's token, as the password of a [`login`], or because it is [`named`]. The
//! last never changes a tool's result, since a name such as `password` says nothing of source code. It [`redact`]s the log,
//! where too much costs little. Hidden text is known by its [`line`]s and its [`run`]s of words.

pub mod classify;
pub mod dotenv;
pub mod dump;
pub mod file;
pub mod known;
pub mod line;
pub mod login;
pub mod name;
mod named;
pub mod redact;
pub mod run;
pub mod settings;
pub mod shape;
pub mod sieve;
pub mod store;
pub mod tripwire;
pub mod value;

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};

use crate::model::text;

/// How every mask starts.
pub const MASK_START: &str = "[hidden:";

/// Characters of a mask's label.
const LABEL_LENGTH: usize = 200;

/// What stands in for a secret. The label keeps only characters that need no escaping, since a mask may land in JSON.
pub fn mask(label: &str) -> String {
    let plain = |c: char| if c.is_alphanumeric() || "_-./~ ".contains(c) { c } else { '_' };
    format!("{MASK_START}{}]", label.chars().take(LABEL_LENGTH).map(plain).collect::<String>())
}

/// The labels of what look like masks in a text.
pub fn mask_labels(text: &str) -> impl Iterator<Item = &str> {
    let starts = memchr::memmem::find_iter(text.as_bytes(), MASK_START).map(|at| at + MASK_START.len());
    starts.filter_map(|start| Some(text[start..].split(MASK_START).next()?.split_once(']')?.0))
}

/// A file's text as its loaders read it. With a byte-order mark it may be UTF-16, which PowerShell's `>` writes.
pub fn decoded(content: &str) -> Cow<'_, str> {
    let bytes = text::to_bytes(content);
    match Encoding::for_bom(&bytes) {
        Some((encoding, _)) if encoding != UTF_8 => {
            text::clean(encoding.decode(&bytes).0.as_bytes()).into_string().into()
        }
        _ => content.into(),
    }
}

/// What `cat` prints of a text in UTF-16, less the zero bytes, in both byte orders. A client may have replaced the bytes
/// that are not UTF-8. There are none for ASCII, which then reads as it does in UTF-8.
pub fn wide_forms(text: &str) -> Vec<Vec<u8>> {
    if text.is_ascii() {
        return Vec::new();
    }
    let orders = [u16::to_le_bytes, u16::to_be_bytes].map(|order| Vec::from_iter(text.encode_utf16().flat_map(order)));
    let replaced = orders.each_ref().map(|bytes| String::from_utf8_lossy(bytes).into_owned().into_bytes());
    orders.into_iter().chain(replaced).map(|bytes| bytes.into_iter().filter(|byte| *byte != 0).collect()).collect()
}

/// The length of the terminal's colour code at the start of `text`, if there is one.
fn colour_code(text: &[u8]) -> Option<usize> {
    let parameters = text.strip_prefix(b"\x1b[")?;
    let length = parameters.iter().take(32).position(|byte| !byte.is_ascii_digit() && *byte != b';')?;
    matches!(parameters[length], b'm' | b'K').then_some(length + 3)
}
