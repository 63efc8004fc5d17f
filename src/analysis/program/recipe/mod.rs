//! Programs that run the recipes of a project: make, just and task.
//!
//! Each reader turns its file and its command line into a [`plan::Plan`]: the commands that would be run, with a gap for all
//! that cannot be worked out. [`plan::follow`] plays those on the machine. To the rest of the call the program remains
//! one that may do anything, so what a reader misses is no worse than if there were no reader.

mod files;
mod just;
mod make;
mod plan;
mod task;

use super::{Command, act};
use crate::analysis::machine::process::Process;
use crate::model::limits;
use crate::model::text::UNKNOWN;

pub fn make(command: &Command<'_>, process: &mut dyn Process) {
    make::follow(command, process);
    act::run(command, process);
}

pub fn just(command: &Command<'_>, process: &mut dyn Process) {
    just::follow(command, process);
    act::run(command, process);
}

pub fn task(command: &Command<'_>, process: &mut dyn Process) {
    task::follow(command, process);
    act::run(command, process);
}

/// Pays for a computed value. One that cannot be afforded is unknown as a whole, since a part of a path is another path.
fn afforded(process: &mut dyn Process, value: String) -> String {
    let is_affordable = process.spend(1 + value.len() / 64) && value.len() <= limits::RECIPE_VALUE_BYTES;
    if is_affordable { value } else { UNKNOWN.to_owned() }
}

/// The pieces as one value. It is unknown as soon as it grows too long, and no further piece is then worked out.
fn joined<S: AsRef<str>>(pieces: impl IntoIterator<Item = S>, separator: &str) -> String {
    let mut value = String::new();
    for (index, piece) in pieces.into_iter().enumerate() {
        value += if index == 0 { "" } else { separator };
        value += piece.as_ref();
        if value.len() > limits::RECIPE_VALUE_BYTES {
            return UNKNOWN.to_owned();
        }
    }
    value
}
