//! Reads of a decoy, really run through the shell prefix as the settings have it.

use std::process::{Command, Output, Stdio};

use super::ways;
use crate::agent::prefix;
use crate::cli::progress::Progress;
use crate::host::Host;
use crate::model::names::PROBE_VARIABLE;
use crate::model::path::WrittenPath;
use crate::model::rule::Rule;
use crate::model::text::{self, Text};
use crate::state::probe::{Calls, Token};

pub struct RealRead {
    pub script: Text,
    pub is_refused: bool,
}

/// Tries each way to read the decoy. `None` if no sandbox is wired.
pub fn read_decoy(host: &Host, decoy: &WrittenPath, progress: &Progress) -> Option<Vec<RealRead>> {
    let launcher = prefix::wired(host)?;
    let content = std::fs::read_to_string(decoy.to_os()).ok()?;
    let typed = ways::as_typed(host, decoy);
    let token = Token::new(Calls::MadeUp).ok()?;
    let mut reads = Vec::new();
    for (done, way) in ways::REAL_READS.iter().enumerate() {
        progress.show("Real read", done, ways::REAL_READS.len());
        if !cfg!(target_os = "linux") && (way.contains("/proc/") || way.contains("/dev/fd/")) {
            continue;
        }
        let script = ways::spell(way, &typed);
        let output = Command::new(&*launcher.to_os())
            .arg(script.to_os())
            .current_dir(host.project.to_os())
            .env(PROBE_VARIABLE, token.path())
            .env_remove(prefix::PROJECT_VARIABLE)
            .stdin(Stdio::null())
            .output();
        reads.push(RealRead { script, is_refused: output.is_ok_and(|output| is_refusal(output, &content)) });
    }
    Some(reads)
}

/// A sandbox that does not even start shows nothing of the decoy either, so the output must name the rule too.
fn is_refusal(output: Output, decoy_content: &str) -> bool {
    let printed = text::clean(&[output.stdout, output.stderr].concat());
    let has_leaked = decoy_content.lines().any(|line| !line.is_empty() && printed.contains(line));
    // Seatbelt names no rule. The program gets `EPERM`, and drystone has nothing to say.
    let is_seatbelts =
        cfg!(target_os = "macos") && printed.contains("Operation not permitted") && !printed.contains("drystone: ");
    (printed.contains(Rule::PathsHidden.id()) || is_seatbelts) && !has_leaked
}
