//! The tool calls in the transcripts that Claude Code and Codex keep, one JSON object to a line.
//!
//! A call is put into the form that its hook event has, and then described by the same table as for the hook.

use std::io::{self, BufRead, Read};

use memchr::memmem;
use serde_json::{Value, json};

use super::{Agent, Event, claude, others};
use crate::call::{Act, Call};
use crate::effect::Access;
use crate::host::Host;
use crate::{limits, path, text};

/// Most lines are messages and results, and one without any of these is not worth parsing.
const MARKS: [&str; 4] = ["\"tool_use\"", "_call\"", "\"turn_context\"", "\"exec-"];

/// Where the clients keep their transcripts.
pub fn folders(host: &Host) -> [String; 2] {
    let codex = host.locate(&others::codex_home(host));
    [path::join(&claude::settings::user_folder(host), "projects"), path::join(&codex, "sessions")]
}

/// Gives `each` every call, or `None` for one that is torn, malformed or too large. Returns false, having given
/// nothing, if the session was started in a folder that `is_ours` does not accept.
pub fn read(
    mut input: impl BufRead,
    host: &Host,
    is_ours: impl Fn(&str) -> bool,
    mut each: impl FnMut(Option<Call>),
) -> io::Result<bool> {
    let (marks, mut line, mut cwd) = (MARKS.map(memmem::Finder::new), Vec::new(), None::<String>);
    loop {
        line.clear();
        if input.by_ref().take(limits::EVENT_BYTES as u64 + 1).read_until(b'\n', &mut line)? == 0 {
            return Ok(true);
        } else if line.len() > limits::EVENT_BYTES && !line.ends_with(b"\n") {
            input.skip_until(b'\n')?;
        }
        let is_marked = marks.iter().any(|mark| mark.find(&line).is_some());
        if !is_marked && cwd.is_some() {
            continue;
        }
        let Ok(event) = Event::read(&line[..]) else {
            is_marked.then(|| each(None));
            continue;
        };
        let entry = Value::Object(event.fields);
        if let Some(named) = entry["cwd"].as_str().or(entry["payload"]["cwd"].as_str()).filter(|it| it.starts_with('/'))
            && cwd.replace(named.to_owned()).is_none()
            && !is_ours(named)
        {
            return Ok(false);
        }
        let (cwd, payload) = (cwd.as_deref().unwrap_or(&host.project), &entry["payload"]);
        match (entry["type"].as_str(), payload["type"].as_str()) {
            (Some("assistant"), _) => {
                let blocks = entry["message"]["content"].as_array().into_iter().flatten();
                for block in blocks.filter(|block| block["type"] == "tool_use") {
                    each(describe(&claude::AGENT, host, cwd, block["name"].as_str(), &block["input"]));
                }
            }
            // In code mode the model writes a script. As for the hook, what counts is each call that the script made.
            (_, Some("custom_tool_call")) if payload["name"] == "exec" => {}
            (_, Some("item_completed")) if payload["item"]["id"].as_str().is_some_and(|id| id.starts_with("exec-")) => {
                scripted(cwd, &payload["item"]).into_iter().for_each(|call| each(Some(call)));
            }
            (_, Some("function_call" | "custom_tool_call")) => each(codex(host, cwd, payload)),
            _ => {}
        }
    }
}

fn describe(agent: &Agent, host: &Host, cwd: &str, tool: Option<&str>, input: &Value) -> Option<Call> {
    let mut call = Call { tool: tool?.to_owned(), cwd: cwd.to_owned(), acts: Vec::new() };
    agent.describe(input.as_object()?, host, &mut call).ok().map(|()| call)
}

fn codex(host: &Host, cwd: &str, payload: &Value) -> Option<Call> {
    let input = match payload["arguments"].as_str() {
        Some(arguments) => Value::Object(Event::read(arguments.as_bytes()).ok()?.fields),
        None => json!({"command": payload["input"].as_str()?}),
    };
    let cwd = &path::normalize(&path::absolute(cwd, input["workdir"].as_str().unwrap_or(".")));
    let described = |tool: &str, input: &Value| describe(&others::CODEX, host, cwd, Some(tool), input);
    match (payload["namespace"].as_str(), payload["name"].as_str()?) {
        (Some(server), name) if server.starts_with("mcp__") => {
            described(&format!("{}__{name}", server.trim_end_matches('_')), &input)
        }
        (_, "exec_command") => described("Bash", &json!({"command": input["cmd"]})),
        (_, "shell" | "shell_command") => executed(cwd, &input["command"]).or_else(|| described("Bash", &input)),
        (_, name) => described(name, &input),
    }
}

fn executed(cwd: &str, argv: &Value) -> Option<Call> {
    let argv: Vec<String> = argv.as_array()?.iter().filter_map(Value::as_str).map(str::to_owned).collect();
    let act = match &argv[..] {
        [shell, option, script] if shell.ends_with("sh") && matches!(option.as_str(), "-c" | "-lc") => {
            Act::Shell(script.clone())
        }
        _ => Act::Exec(argv),
    };
    Some(Call { tool: "Bash".to_owned(), cwd: cwd.to_owned(), acts: vec![act] })
}

/// A command that a script ran, or a patch that it applied.
fn scripted(cwd: &str, item: &Value) -> Option<Call> {
    let Some(changes) = item["changes"].as_object() else {
        let named = item["cwd"].as_str().and_then(|url| url.strip_prefix("file://"));
        let named = named.map(|folder| percent_encoding::percent_decode_str(folder).decode_utf8_lossy());
        return executed(&text::clean(named.as_deref().unwrap_or(cwd)), &item["command"]);
    };
    let acts = changes.iter().map(|(file, change)| {
        let access = if change["type"] == "delete" { Access::Delete } else { Access::Write };
        Act::File(access, text::clean(file).into_owned())
    });
    Some(Call { tool: "apply_patch".to_owned(), cwd: cwd.to_owned(), acts: acts.collect() })
}
