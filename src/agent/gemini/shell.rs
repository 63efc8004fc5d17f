//! How Gemini CLI runs a shell command, and how that has ended.

use crate::agent::{Event, strings_in};

/// The lines that it puts after a command's output if that has failed, and those that may follow them.
const FAILURES: [&str; 2] = ["Exit Code: ", "Signal: "];
const AFTERWORDS: [&str; 3] = ["Background PIDs: ", "Process Group PGID: ", "</untrusted_context>"];

/// No field has the status. A command may print such a line itself, but then the user is shown that line too.
pub fn has_failed(event: &Event) -> bool {
    let Some(result) = event.fields.get("tool_response").filter(|_| event.tool() == Some("run_shell_command")) else {
        return false;
    };
    let (sent, shown) = (result["llmContent"].as_str().unwrap_or_default(), strings_in(&result["returnDisplay"]));
    let starts_so = |line: &str, starts: &[&str]| starts.iter().any(|start| line.starts_with(start));
    let is_its_own = |line: &str| {
        let times_shown: usize = shown.iter().map(|text| text.matches(line).count()).sum();
        // In debug mode the user is shown what the model gets.
        sent.matches(line).count() > times_shown || shown.iter().any(|text| text.contains(AFTERWORDS[1]))
    };
    let last = sent.lines().rfind(|line| !starts_so(line, &AFTERWORDS));
    result["error"].is_object() || last.is_some_and(|line| starts_so(line, &FAILURES) && is_its_own(line))
}

/// The command runs in a subshell, which leaves the ids of its background jobs in a new file each time.
pub fn unwrap(script: &str) -> Option<String> {
    let (_, rest) = script.split_once("\n  trap 'jobs -p > \"$_bgpids_file\"' EXIT\n")?;
    Some(rest.strip_suffix("\n)\n__code=$?\nexit $__code")?.to_owned())
}
