//! The tool calls in Codex's transcript.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::time::Duration;

use serde_json::{Value, json};

use super::AGENT;
use crate::agent::Event;
use crate::host::Host;
use crate::model::call::ShellLanguage;
use crate::model::call::{Act, Call};
use crate::model::effect::Access;
use crate::model::path::WrittenPath;
use crate::model::text::{self, Text};
use crate::pattern::address::percent_decoded;

/// How much of the transcript's end is searched for a command that has just ended, how often, and at what intervals.
const TAIL_BYTES: [u64; 2] = [64 << 10, 8 << 20];
const ATTEMPTS: usize = 20;
const PAUSE: Duration = Duration::from_millis(10);

/// How the command of a post-tool event has failed, in the client's own words. The event does not say, and the client
/// writes its transcript in the background.
pub fn failure(event: &Event) -> Option<String> {
    let path = WrittenPath::with_gaps(event.text("transcript_path").filter(|_| event.tool() == Some("Bash"))?);
    let (mut transcript, call) = (File::open(path.to_os()).ok()?, event.text("tool_use_id")?);
    for _ in 0..ATTEMPTS {
        match TAIL_BYTES.into_iter().find_map(|bytes| exit_code(&mut transcript, call, bytes)) {
            Some(0) => return None,
            Some(code) => return Some(format!("Process exited with code {code}\nOutput:\n")),
            None => std::thread::sleep(PAUSE),
        }
    }
    None
}

fn exit_code(transcript: &mut File, call: &str, bytes: u64) -> Option<i64> {
    let mut tail = Vec::new();
    transcript.seek(SeekFrom::Start(transcript.metadata().ok()?.len().saturating_sub(bytes))).ok()?;
    transcript.take(bytes).read_to_end(&mut tail).ok()?;
    let lines = tail.rsplit(|byte| *byte == b'\n').filter(|line| memchr::memmem::find(line, call.as_bytes()).is_some());
    let mut entries = lines.filter_map(|line| serde_json::from_slice::<Value>(line).ok());
    entries.find(|entry| entry["payload"]["item"]["id"] == call)?["payload"]["item"]["exit_code"].as_i64()
}

pub fn calls(entry: &Value, host: &Host, cwd: &WrittenPath) -> Vec<Option<Call>> {
    let payload = &entry["payload"];
    let is_scripted = payload["item"]["id"].as_str().is_some_and(|id| id.starts_with("exec-"));
    match payload["type"].as_str() {
        // In code mode the model writes a script. As for the hook, what counts is each call that the script made.
        Some("custom_tool_call") if payload["name"] == "exec" => Vec::new(),
        Some("item_completed") if is_scripted => scripted(cwd, &payload["item"]).into_iter().map(Some).collect(),
        Some("function_call" | "custom_tool_call") => vec![direct(host, cwd, payload)],
        _ => Vec::new(),
    }
}

fn direct(host: &Host, cwd: &WrittenPath, payload: &Value) -> Option<Call> {
    let input = match payload["arguments"].as_str() {
        Some(arguments) => Value::Object(Event::read(&*text::to_bytes(arguments)).ok()?.fields),
        None => json!({"command": payload["input"].as_str()?}),
    };
    let cwd = WrittenPath::with_gaps(input["workdir"].as_str().unwrap_or(".")).absolute(cwd).normalized();
    let described = |tool: &str, input: &Value| AGENT.protocol.call(tool, input, host, &cwd);
    match (payload["namespace"].as_str(), payload["name"].as_str()?) {
        (Some(server), name) if server.starts_with("mcp__") => {
            described(&format!("{}__{name}", server.trim_end_matches('_')), &input)
        }
        (_, "exec_command") => described("Bash", &json!({"command": input["cmd"]})),
        (_, "shell" | "shell_command") => executed(&cwd, &input["command"]).or_else(|| described("Bash", &input)),
        (_, name) => described(name, &input),
    }
}

fn executed(cwd: &WrittenPath, argv: &Value) -> Option<Call> {
    let argv: Vec<Text> = argv.as_array()?.iter().filter_map(Value::as_str).map(Text::with_gaps).collect();
    let shell = argv.first().map_or(ShellLanguage::Bash, |program| ShellLanguage::of_program(program));
    let act = match &argv[..] {
        [shell, option, script] if shell.ends_with("sh") && matches!(option.as_str(), "-c" | "-lc") => {
            Act::Shell(script.clone())
        }
        _ => Act::Exec(argv),
    };
    Some(Call { tool: text::clean("Bash"), cwd: cwd.clone(), acts: vec![act], shell })
}

/// A command that a script ran, or a patch that it applied.
fn scripted(cwd: &WrittenPath, item: &Value) -> Option<Call> {
    let Some(changes) = item["changes"].as_object() else {
        let named = item["cwd"].as_str().and_then(|url| url.strip_prefix("file://"));
        let named = named.map(|folder| WrittenPath::with_gaps(percent_decoded(folder)));
        return executed(named.as_ref().unwrap_or(cwd), &item["command"]);
    };
    let acts = changes.iter().map(|(file, change)| {
        let access = if change["type"] == "delete" { Access::Delete } else { Access::Write };
        Act::File(access, WrittenPath::clean(file))
    });
    Some(Call { tool: text::clean("apply_patch"), cwd: cwd.clone(), acts: acts.collect(), ..Call::default() })
}
