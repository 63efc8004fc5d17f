//! Writing to the terminal, or to whatever stands in for it.

use std::io::{self, IsTerminal, Write};

use anyhow::{Context, Result};

use crate::host::Host;
use crate::model::text;
use crate::model::verdict::Verdict;

/// The context of every error in writing to standard output.
pub const CANNOT_PRINT: &str = "cannot write the output";
/// Characters of a line that may quote text from anywhere.
pub const LINE_WIDTH: usize = 1000;
const ERROR_LINES: usize = 20;

/// How a command that did its job ends.
#[derive(Clone, Copy, PartialEq)]
pub enum Outcome {
    Pass,
    Stop,
}

/// Prints a line. Unlike `println!`, it does not panic on a closed pipe.
pub fn say(line: &str) -> Result<()> {
    let mut out = io::stdout().lock();
    writeln!(out, "{line}").and_then(|()| out.flush()).context(CANNOT_PRINT)
}

/// Writes to standard error. If that is closed, the exit status still says enough.
pub fn tell(message: &str) {
    let _ = io::stderr().write_all(format!("{}\n", message.trim_end()).as_bytes());
}

/// Prints an error, which may quote text from anywhere.
pub fn print_error(message: &str) {
    let lines: Vec<String> = message.lines().take(ERROR_LINES).map(|line| text::show(line, LINE_WIDTH)).collect();
    tell(&format!("drystone: {}", lines.join("\n")));
}

/// Whether whoever read the output has stopped, as after `| head`, which needs no message.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref() == Some(&CANNOT_PRINT)
        && error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// Puts a question, and returns whether the answer is yes.
pub fn confirm(question: &str) -> Result<bool> {
    say(&format!("{question} [y/N]"))?;
    let answer = io::stdin().lines().next().transpose().context("cannot read the answer")?.unwrap_or_default();
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

/// Prints JSON for a script, which a person may read too.
pub fn say_json(value: &impl serde::Serialize) -> Result<()> {
    say(&text::ascii_json(&serde_json::to_string_pretty(value)?))
}

/// A number with its noun, as in "1 call" and "2 calls".
pub fn counted(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Whether both input and output are a terminal. An agent's commands have neither.
pub fn is_interactive() -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal()
}

/// `words` in the colour of a verdict, if the output is a terminal that wants colour.
pub fn paint(host: &Host, verdict: Verdict, words: &str) -> String {
    const RED: u8 = 31;
    const GREEN: u8 = 32;
    const YELLOW: u8 = 33;
    let is_declined = host.var("NO_COLOR").is_some_and(|value| !value.is_empty());
    let is_dumb = host.var("TERM").is_some_and(|terminal| *terminal == "dumb");
    if is_declined || is_dumb || !io::stdout().is_terminal() {
        return words.to_owned();
    }
    let colour = match verdict {
        Verdict::Allow => GREEN,
        Verdict::Ask => YELLOW,
        Verdict::Deny => RED,
    };
    format!("\x1b[1;{colour}m{words}\x1b[0m")
}
