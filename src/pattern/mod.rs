//! Small languages that several rooms read: wildcards, braces, addresses, backslash escapes and the names of requests.

pub mod address;
pub mod braces;
pub mod deletion;
pub mod escape;
pub mod extended;
pub mod glob;
pub mod overlap;
pub mod pasted;
#[cfg(all(test, unix))]
mod reference_tests;
pub mod url_glob;
