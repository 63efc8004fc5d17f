//! The wall on macOS, which is Seatbelt. `docs/platforms.md` says what it holds.
//!
//! Seatbelt takes one profile at the launch, and asks nobody afterwards. So [`rules`] asks the plan about every place in
//! advance, [`profile`] writes the answers in Seatbelt's language, and [`decoy`] tries that very profile before the job gets
//! it. These three are tested on any Unix.

mod decoy;
#[cfg(target_os = "macos")]
mod launch;
mod profile;
mod rules;
#[cfg(test)]
mod tests;

#[cfg(target_os = "macos")]
pub use launch::{kernel, run};
