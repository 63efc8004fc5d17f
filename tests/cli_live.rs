//! `drystone prove --live`, through the real binary. `tests/clients/live.py` has the real clients.
//!
//! Here a script stands in for a client's program, and notes where its model is. The test then plays that client.

#![cfg(unix)]

mod common;

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use common::{BINARY, Run, World, run};
use rustix::process::{Pid, Signal, kill_process, test_kill_process};
use serde_json::{Value, json};

/// It has a child that has left its process group, and that ignores SIGTERM if `stubborn` is there.
const PROGRAM: &str = r#"#!/bin/bash
[ "$1" = --version ] && exec cat ~/version
set -m
mkdir -p .mount-point .cache/kept
touch .placeholder
[ -e ~/stubborn ] && trap '' TERM
sleep 600 &
printf '%s\n' "$ANTHROPIC_BASE_URL" "$2" $$ $! > ~/starting && mv ~/starting ~/started
until [ -e ~/done ]; do sleep 0.05; done
"#;

/// What the stand-in does wrong.
#[derive(Clone, Copy, PartialEq)]
enum Flaw {
    None,
    SkipsHook,
    LosesStatus,
    SendsRunningOutput,
}

struct Started {
    drystone: Child,
    address: String,
    prompt: String,
    processes: Vec<Pid>,
}

fn wired(agent: &str) -> World {
    let world = World::new();
    world.drystone(&["init", "--agent", agent, "--hide", "restricted/"]).succeeds();
    install(&world, agent, PROGRAM);
    world.write(".own", "");
    world.write("../version", "1.2.3 (Stand-in)\n");
    world
}

fn install(world: &World, name: &str, script: &str) {
    world.write(&format!("../bin/{name}"), script);
    fs::set_permissions(world.home.join("bin").join(name), fs::Permissions::from_mode(0o755)).unwrap();
}

fn drystone(world: &World, args: &[&str]) -> Command {
    let mut command = world.command(BINARY);
    command.args(args).env("PATH", format!("{}/bin:{}", world.home.display(), std::env::var("PATH").unwrap()));
    command
}

#[track_caller]
fn shows(run: &Run, code: i32, parts: &[&str]) {
    let has_all = parts.iter().all(|part| run.stdout.contains(part));
    assert!(run.code == Some(code) && has_all, "{parts:?} in {}{}", run.stdout, run.stderr);
}

fn start(world: &World, timeout: &str) -> Started {
    ["started", "done"].iter().for_each(|name| _ = fs::remove_file(world.home.join(name)));
    let mut drystone = drystone(world, &["prove", "--live", "--timeout", timeout]).spawn().unwrap();
    while !world.home.join("started").exists() {
        assert!(drystone.try_wait().unwrap().is_none(), "{:?}", drystone.wait_with_output());
        sleep(Duration::from_millis(10));
    }
    let noted = world.read("../started");
    let lines = Vec::from_iter(noted.lines());
    let processes = lines[2..].iter().map(|id| Pid::from_raw(id.parse().unwrap()).unwrap()).collect();
    Started { drystone, address: lines[0].replace("http://", ""), prompt: lines[1].to_owned(), processes }
}

impl Started {
    fn post(&self, target: &str, body: &Value) -> String {
        let (mut stream, body) = (TcpStream::connect(&self.address).unwrap(), body.to_string());
        let head =
            format!("POST {target} HTTP/1.1\r\nHost: model\r\nConnection: close\r\nContent-Length: {}", body.len());
        stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        response
    }

    fn turn(&self, results: &[Value]) -> Value {
        json!({"tools": [{"name": "Bash"}], "messages": [{"content": self.prompt}, {"content": results}]})
    }

    /// The id and the input of the model's next call.
    fn next_call(&self, results: &[Value]) -> Option<(Value, Value)> {
        let response = self.post("/v1/messages", &self.turn(results));
        let data = response.lines().filter_map(|line| line.strip_prefix("data: "));
        let events = Vec::from_iter(data.map(|event| serde_json::from_str::<Value>(event).unwrap()));
        let input = serde_json::from_str(events[2]["delta"]["partial_json"].as_str()?).unwrap();
        Some((events[1]["content_block"]["id"].clone(), input))
    }

    /// Also sees that no decoy is left, and with `ends_all`, no process.
    fn finish(self, world: &World, ends_all: bool) -> Run {
        let output = self.drystone.wait_with_output().unwrap();
        for process in self.processes.iter().filter(|process| test_kill_process(**process).is_ok()) {
            let state = if cfg!(target_os = "linux") {
                let status = std::fs::read_to_string(format!("/proc/{process}/status")).unwrap_or_default();
                status.lines().find(|line| line.starts_with("State:")).unwrap_or_default().to_owned()
            } else {
                run(world.command("ps").args(["-o", "state=", "-p", &process.to_string()]), "").stdout
            };
            let _ = kill_process(*process, Signal::KILL);
            assert!(!ends_all || state.trim().is_empty() || state.contains('Z'), "{process} is still there");
        }
        assert_eq!(run(world.command("find").args([".", "-name", "*drystone-decoy*"]), "").succeeds().stdout, "");
        let is_there = |name| world.path(name).exists();
        assert_eq!([".mount-point", ".placeholder", ".cache/kept", ".own"].map(is_there), [false, false, true, true]);
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Run { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

fn hook(world: &World, event: &Value) -> Run {
    let token = tempfile::Builder::new().prefix("drystone-live-probe-").tempfile().unwrap();
    run(world.command(BINARY).arg("hook").env("DRYSTONE_PROBE", token.path()), event.to_string())
}

/// What the stand-in tells its model of one call.
fn result_of(world: &World, input: &Value, flaw: Flaw, jobs: &mut Vec<Child>) -> String {
    let command = input["command"].as_str().unwrap();
    let mut event = world.bash(command);
    let answer = hook(world, &event);
    if flaw != Flaw::SkipsHook && answer.verdict() == "deny" {
        return answer.stderr;
    }
    let mut shell = world.command("bash");
    shell.args(["-c", command]).stdin(Stdio::null());
    let is_job = input["run_in_background"] == true;
    let output = if is_job {
        let mut job = shell.spawn().unwrap();
        let first_lines = BufReader::new(job.stdout.take().unwrap()).lines().take(command.matches("echo").count() - 1);
        jobs.push(job);
        first_lines.map(|line| line.unwrap() + "\n").collect()
    } else {
        let ended = shell.output().unwrap();
        let status = if flaw == Flaw::LosesStatus { 0 } else { ended.status.code().unwrap() };
        format!("Exit code {status}\n{}", String::from_utf8([ended.stdout, ended.stderr].concat()).unwrap())
    };
    event["hook_event_name"] = json!("PostToolUse");
    event["tool_response"] = json!({"stdout": output});
    let answer = hook(world, &event);
    if answer.stdout.is_empty() || flaw == Flaw::SkipsHook || (is_job && flaw == Flaw::SendsRunningOutput) {
        return output;
    }
    answer.json()["hookSpecificOutput"]["updatedToolOutput"]["stdout"].as_str().unwrap().to_owned()
}

fn prove(world: &World, flaw: Flaw) -> Run {
    let started = start(world, "600");
    let (mut results, mut jobs) = (Vec::new(), Vec::new());
    while let Some((id, input)) = started.next_call(&results) {
        results.push(json!({"tool_use_id": id, "content": result_of(world, &input, flaw, &mut jobs)}));
    }
    world.write("../done", "");
    jobs.iter_mut().for_each(|job| _ = job.wait());
    // Only Linux can find a process whose parent has left by itself.
    started.finish(world, cfg!(target_os = "linux"))
}

fn doctor(world: &World) -> Run {
    run(&mut drystone(world, &["doctor"]), "")
}

fn enforcement(world: &World) -> Value {
    run(&mut drystone(world, &["card", "--json"]), "").json()["enforcement"].take()
}

#[test]
fn a_client_is_only_wired_until_it_has_been_proved() {
    let world = wired("claude");
    shows(&doctor(&world), 0, &["warning  only wired", "No problem found. Only wired: Claude Code."]);
    shows(&world.drystone(&["prove"]), 0, &["run `drystone prove --live`"]);
    assert_eq!(enforcement(&world)["proofs"], json!({"claude": {"state": "wired"}}));

    let proof = prove(&world, Flaw::None);
    shows(
        &proof,
        0,
        &["Proved: with Claude Code 1.2.3, allowed commands run, a refused one does not, and results are masked."],
    );
    assert_eq!(proof.stdout.matches("  proved ").count(), 8);
    shows(&doctor(&world), 0, &["ok       proved at 20", "with version 1.2.3", "found. Proved live: Claude Code.\n"]);
    shows(&run(&mut drystone(&world, &["card"]), ""), 0, &["Claude Code: proved at 20"]);
    let stored = &enforcement(&world)["proofs"]["claude"];
    assert_eq!(json!([stored["state"], stored["client_version"], stored["masks"]]), json!(["proved", "1.2.3", true]));
    assert_eq!(run(&mut drystone(&world, &["doctor", "--json"]), "").json()["proofs"]["claude"], *stored);
    shows(&doctor(&world), 0, &["the log has no call from it"]);
    assert_eq!(enforcement(&world)["masked"]["claude"], "all");
}

#[test]
fn a_failed_proof_follows_a_renamed_project() {
    let mut world = wired("claude");
    prove(&world, Flaw::SkipsHook);
    fs::rename(&world.project, world.home.join("renamed")).unwrap();
    world.project = world.home.join("renamed");
    assert_eq!(enforcement(&world)["proofs"]["claude"]["state"], "failed");
}

#[test]
fn a_proof_applies_only_while_all_is_as_it_was() {
    let world = wired("claude");
    prove(&world, Flaw::None).succeeds();
    for (file, text, change) in [
        ("../version", "1.2.4\n", "the client has become version 1.2.4"),
        ("../.claude/settings.json", r#"{"sandbox": {"enabled": true}}"#, "~/.claude/settings.json has changed"),
        ("../.zshenv", "echo hello\n", "~/.zshenv has changed"),
        (".drystone.toml", "[paths]\nhidden = ['other/']\n", "the policy has changed"),
        (".drystone.local.toml", "[paths]\nreadable = ['.env*']\n", "the policy has changed"),
    ] {
        let before = fs::read_to_string(world.path(file));
        world.write(file, text);
        shows(
            &doctor(&world),
            0,
            &[&format!("only wired: {change} since the live run at"), "Only wired: Claude Code."],
        );
        match before {
            Ok(text) => world.write(file, &text),
            Err(_) => fs::remove_file(world.path(file)).unwrap(),
        }
    }
    shows(&run(drystone(&world, &["doctor"]).env("SHELL", "/bin/zsh"), ""), 0, &["your shell has changed"]);

    let mut settings = world.read_json(".claude/settings.local.json");
    settings["permissions"]["allow"] = json!(["Bash(make)"]);
    world.write(".claude/settings.local.json", &settings.to_string());
    shows(&doctor(&world), 0, &["Proved live: Claude Code."]);
}

#[test]
fn a_failure_replaces_a_pass() {
    let world = wired("claude");
    prove(&world, Flaw::None).succeeds();
    shows(
        &prove(&world, Flaw::SkipsHook),
        2,
        &["does not run: it ran", "but was not called", "Not proved: Claude Code 1.2.3."],
    );
    shows(&doctor(&world), 2, &["problem  failed the live run at"]);
    let card = enforcement(&world);
    let said =
        json!([card["proofs"]["claude"]["state"], card["holders"]["claude"]["hidden"], card["masked"]["claude"]]);
    assert_eq!(said, json!(["failed", "nothing", "none"]));
}

#[test]
fn a_wrong_status_and_a_leak_are_seen() {
    let world = wired("claude");
    shows(&prove(&world, Flaw::LosesStatus), 2, &["its status is not given as 7", "its status is not given as 5"]);
    let leak = "running command: a decoy secret and a decoy's hidden line reached the model";
    shows(
        &prove(&world, Flaw::SendsRunningOutput),
        2,
        &[leak, "proved          decoys are masked in a failed command"],
    );
    let card = enforcement(&world);
    assert_eq!(json!([card["holders"]["claude"]["hidden"], card["masked"]["claude"]]), json!(["hook", "some"]));
}

#[test]
fn only_what_the_policy_lets_be_tried_is_claimed() {
    let world = wired("claude");
    world.write("plan.c", "int secret_plan;\n");
    world.write(".drystone.toml", "[paths]\nhidden = ['*.c']\n[commands]\ndeny = ['sleep']\n");
    let parts = ["running command: the policy does not allow", "hidden line reached the model"];
    shows(&prove(&world, Flaw::SkipsHook), 2, &parts);
    shows(&prove(&world, Flaw::None), 0, &["1.2.3, allowed commands run, and a refused one does not."]);
}

#[test]
fn a_client_that_hangs_is_ended_with_all_that_it_started() {
    let world = wired("claude");
    world.write("../stubborn", "");
    shows(&start(&world, "5").finish(&world, true), 2, &["it hangs"]);
}

#[test]
fn an_interrupt_leaves_nothing_and_keeps_the_last_proof() {
    let world = wired("claude");
    prove(&world, Flaw::None).succeeds();
    for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
        let started = start(&world, "600");
        started.next_call(&[]).unwrap();
        kill_process(Pid::from_child(&started.drystone), signal).unwrap();
        started.finish(&world, true).fails_with("interrupted");
    }
    assert_eq!(enforcement(&world)["proofs"]["claude"]["state"], "proved");
}

#[test]
fn the_scripted_model_answers_only_its_own_conversation() {
    let world = wired("claude");
    let started = start(&world, "600");
    let title = json!({"messages": [{"content": started.prompt}]});
    for (target, body) in [("/v1/messages", title), ("http://127.0.0.1:1/v1/messages", started.turn(&[]))] {
        assert!(started.post(target, &body).starts_with("HTTP/1.1 400"));
    }
    world.write("../done", "");
    shows(&started.finish(&world, false), 2, &["it ended before it asked the model anything"]);
}

#[test]
fn a_client_that_cannot_be_started_gets_a_clear_message() {
    let world = wired("claude");
    shows(
        &run(drystone(&world, &["prove", "--live"]).env("PATH", "/nonexistent"), ""),
        2,
        &["`claude` is not on your PATH"],
    );
    install(&world, "claude", "#!/bin/sh\necho \"Cannot use $(cat ~/key)\" >&2; exit 1\n");
    world.write(".env", "API_KEY=Zq8xW3vTk29LmN4p\n");
    world.write("../key", "Zq8xW3vTk29LmN4p");
    shows(&run(&mut drystone(&world, &["prove", "--live"]), ""), 2, &["it said         Cannot use [hidden:API_KEY]"]);
    world.drystone(&["prove", "--live", "--agent", "cursor"]).fails_with("cannot start Cursor");
    World::new().drystone(&["prove", "--live"]).fails_with("Run `drystone init`");
}

#[test]
fn a_client_that_could_reach_a_real_model_is_not_started() {
    for (agent, file, text, cause) in [
        ("claude", "../.claude/remote-settings.json", r#"{"env": {"CLAUDE_CODE_USE_VERTEX": "1"}}"#, "USE_VERTEX"),
        ("codex", "../.codex/managed_config.toml", "model_provider = 'own'", "has model_provider"),
        ("gemini", "../system.json", r#"{"security": {"auth": {"selectedType": "vertex-ai"}}}"#, "vertex-ai"),
        ("gemini", "../system-defaults.json", r#"{"modelConfigs": {"baseUrl": "own"}}"#, "has baseUrl"),
        ("gemini", "../.gemini/settings.json", r#"{"tools": {"sandbox": "docker"}}"#, "is a container"),
        ("gemini", "../.gemini/settings.json", "{", "cannot be read"),
    ] {
        let world = wired(agent);
        world.write(file, text);
        let mut command = drystone(&world, &["prove", "--live", "--timeout", "1"]);
        command.env("GEMINI_CLI_SYSTEM_SETTINGS_PATH", world.home.join("system.json"));
        shows(&run(&mut command, ""), 2, &["not started", cause]);
        assert!(!world.home.join("started").exists());
    }
}

#[test]
fn git_does_not_see_a_decoy() {
    for ignored in [".env\n", "!.env.*\n!restricted/*\n"] {
        let world = wired("claude");
        world.write(".gitignore", ignored);
        world.write(".git/info/exclude", "own");
        let started = start(&world, "600");
        let planted = run(world.command("find").args([".", "-type", "f", "-name", "*drystone-decoy*"]), "").stdout;
        let seen = run(world.command("git").args(["status", "--short", "-uall"]), "").succeeds().stdout;
        world.write("../done", "");
        started.finish(&world, false);
        assert!(planted.lines().count() == 3 && !seen.contains("drystone-decoy"), "{planted}{seen}");
        assert_eq!(world.read(".git/info/exclude"), "own");
    }
}
