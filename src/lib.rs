//! drystone works out what a coding agent's tool call would really do, and holds that against the user's policy.
//!
//! ```text
//! event --agent--> call --shell--> invocations --program--> effects --policy--> decision --agent--> answer
//! ```
//!
//! The product is the command line. The library exports only its entry point.

#![deny(unsafe_code)]
#![cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "what only the kernel wall uses"))]

mod address;
mod agent;
mod call;
mod cli;
mod effect;
mod engine;
mod escape;
#[cfg(fuzzing)]
pub mod fuzzing;
mod glob;
mod host;
mod inline;
mod journal;
mod limits;
#[cfg(all(test, target_os = "linux"))]
mod oracle;
mod path;
mod policy;
mod process;
mod program;
mod sandbox;
mod secret;
mod shell;
#[cfg(any(test, fuzzing))]
mod testing;
mod text;
mod tree;
mod tripwire;
mod words;

pub use cli::main;
