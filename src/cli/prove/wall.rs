//! Reads of a decoy, really run through the shell prefix as the settings have it.

use std::process::{Command, Stdio};

use super::ways;
use crate::agent::prefix;
use crate::host::Host;

/// Each read, and whether the sandbox refused it. `None` if no sandbox is wired. `typed` is the decoy's path from the
/// project.
pub fn reads(host: &Host, decoy: &str, typed: &str) -> Option<Vec<(String, bool)>> {
    let (launcher, content) = (prefix::wired(host)?, std::fs::read_to_string(decoy).ok()?);
    let read = |way: &&str| {
        let script = ways::spell(way, typed);
        let mut command = Command::new(&launcher);
        command.env(crate::journal::PROBE, "1");
        command.arg(&script).current_dir(&host.project).env_remove("CLAUDE_PROJECT_DIR").stdin(Stdio::null());
        // A sandbox that does not even start shows nothing either, so the refusal must be there too.
        let is_refused = command.output().is_ok_and(|output| {
            let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
            said.contains("paths.hidden") && !content.lines().any(|line| !line.is_empty() && said.contains(line))
        });
        (script, is_refused)
    };
    Some(ways::REAL_READS.iter().map(read).collect())
}
