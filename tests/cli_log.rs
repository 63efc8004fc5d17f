//! The log, as the hook writes it and `drystone log` shows it.

#![cfg(unix)]

mod common;

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Stdio;

use common::{BINARY, World, run};
use serde_json::{Value, json};

const FOLDER: &str = "../.local/state/drystone/log";
const FILE: &str = "../.local/state/drystone/log/current.jsonl";
const FILE_BYTES: u64 = 8 << 20;

fn records(world: &World, options: &[&str]) -> Vec<Value> {
    let shown = world.drystone(&[&["log", "--json"], options].concat()).succeeds().stdout;
    shown.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn commands(world: &World, options: &[&str]) -> Vec<String> {
    records(world, options).iter().map(|record| record["acts"][0]["shell"].as_str().unwrap().to_owned()).collect()
}

/// Makes a file this long with a hole, which reads as a torn line.
fn fill(world: &World, name: &str, bytes: u64) {
    fs::OpenOptions::new().append(true).create(true).open(world.path(name)).unwrap().set_len(bytes).unwrap();
}

/// Starts 64 hooks, and only then gives each its event.
fn stampede(world: &World) {
    // macOS allows a process only 256 descriptors.
    let start =
        |_| world.command(BINARY).arg("hook").stdout(Stdio::inherit()).stderr(Stdio::inherit()).spawn().unwrap();
    let mut hooks: Vec<_> = (0..64).map(start).collect();
    for (index, hook) in hooks.iter_mut().enumerate() {
        let event = world.bash(&format!("echo {index} {}", "x".repeat(9000)));
        hook.stdin.as_mut().unwrap().write_all(event.to_string().as_bytes()).unwrap();
    }
    hooks.iter_mut().for_each(|hook| drop(hook.stdin.take()));
    assert!(hooks.iter_mut().all(|hook| hook.wait().unwrap().success()));
    let mut seen: Vec<u32> =
        commands(world, &[]).iter().map(|it| it.split(' ').nth(1).unwrap().parse().unwrap()).collect();
    seen.sort_unstable();
    assert_eq!(seen, (0..64).collect::<Vec<_>>());
}

#[test]
fn sixty_four_hooks_at_once_give_sixty_four_whole_lines() {
    let world = World::new();
    stampede(&world);
    assert_eq!(
        world.read(FILE).lines().map(|line| serde_json::from_str::<Value>(line).is_ok()).collect::<Vec<_>>(),
        [true; 64]
    );
    assert_eq!(fs::metadata(world.path(FILE)).unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn rotation_loses_no_line_and_bounds_the_log() {
    let world = World::new();
    world.write(FILE, "");
    fill(&world, FILE, FILE_BYTES - 100_000);
    (0..7).for_each(|index| fill(&world, &format!("{FOLDER}/00{index}.jsonl"), FILE_BYTES));
    stampede(&world);
    let sizes = fs::read_dir(world.path(FOLDER)).unwrap().map(|file| file.unwrap().metadata().unwrap().len());
    assert!(sizes.sum::<u64>() <= 64 << 20);
    assert!(
        !world.path(&format!("{FOLDER}/000.jsonl")).exists() && world.path(&format!("{FOLDER}/006.jsonl")).exists()
    );
}

#[test]
fn a_torn_line_neither_stops_the_reader_nor_swallows_the_next() {
    let world = World::new();
    world.hook(world.bash("echo 1"));
    let whole = world.read(FILE);
    let later = whole.replace("\"version\":1", "\"version\":2");
    world.write(FILE, &format!("{whole}junk\n{later}{}", &whole[..40]));
    world.hook(world.bash("echo 2"));
    assert_eq!(commands(&world, &[]), ["echo 1", "echo 2"]);
}

#[test]
fn follows_across_rotation() {
    let world = World::new();
    world.hook(world.bash("echo 1"));
    let mut follower = world.command(BINARY).args(["log", "--follow"]).spawn().unwrap();
    let (sender, lines) = std::sync::mpsc::channel();
    let output = BufReader::new(follower.stdout.take().unwrap());
    std::thread::spawn(move || output.lines().try_for_each(|line| sender.send(line.unwrap())));
    let next = || lines.recv_timeout(std::time::Duration::from_secs(60)).unwrap_or_default();
    let first = next();
    fill(&world, FILE, FILE_BYTES);
    world.hook(world.bash("echo 2"));
    world.hook(world.bash("echo 3"));
    let shown = [first, next(), next()];
    follower.kill().and_then(|()| follower.wait()).unwrap();
    assert!(shown.iter().zip(1..).all(|(line, index)| line.ends_with(&format!("echo {index}"))), "{shown:?}");
    assert_eq!(fs::read_dir(world.path(FOLDER)).unwrap().count(), 2);
}

#[test]
fn filters_by_project_verdict_rule_and_time() {
    let world = World::new();
    for command in ["ls", "cat .env", "sudo ls"] {
        world.hook(world.bash(command));
    }
    run(world.command(BINARY).arg("hook").current_dir(&world.home), world.bash("pwd").to_string());
    world.write(".drystone.toml", "mode = 'observe'");
    world.hook(world.bash("sudo id"));
    assert_eq!(commands(&world, &["--all", "--verdict", "allow"]), ["ls", "pwd", "sudo id"]);
    assert_eq!(commands(&world, &["--verdict", "ask"]), ["sudo ls", "sudo id"]);
    assert_eq!(commands(&world, &["--rule", "secret.*", "--since", "2h"]), ["cat .env"]);
    assert_eq!(commands(&world, &["--since", "2001-02-03", "--until", "2999-01-01 10:00"]).len(), 4);
    assert!(commands(&world, &["--until", "1d"]).is_empty());
    assert!(commands(&world, &["--since", "2999-01-01T00:00:00Z"]).is_empty());
    assert!(world.drystone(&["log"]).stdout.ends_with("[would ask: machine.sudo] sudo id\n"));
    world.drystone(&["log", "--since", "soon"]).fails_with("such as 2h");
    assert_eq!(world.hook(world.bash("drystone log --rule x")).verdict(), "allow");
}

#[test]
fn holds_no_secret_and_no_content_and_shows_text_safely() {
    let world = World::new();
    world.hook(world.event("Write", json!({"file_path": "a", "content": "CANARY"})));
    world.hook(world.bash("cat > a <<E\nCANARY\nE"));
    run(world.command(BINARY).arg("hook").env("A_TOKEN", "CANARY"), world.bash("echo CANARY").to_string());
    world.hook(world.bash("echo '\x1b[2J\u{9b}\u{202e}'"));
    assert_eq!(records(&world, &[])[0]["acts"], json!([{"file": ["write", "a"]}]));
    assert!(records(&world, &[]).len() == 4 && !world.read(FILE).contains("CANARY"));
    assert!(world.drystone(&["log"]).stdout.contains("\\u{1b}[2J\\u{9b}\\u{202e}"));
    assert!(world.drystone(&["log", "--json"]).stdout.contains("\\u001b[2J\\u009b\\u202e"));
}

#[test]
fn a_long_call_is_cut_to_fit() {
    let world = World::new();
    for word in ["word ", "\u{1}\u{1}\u{1} "] {
        world.hook(world.bash(&format!("echo '{}'", word.repeat(50_000))));
    }
    assert!(world.read(FILE).lines().all(|line| line.len() < 64 << 10));
    assert_eq!(records(&world, &[]).iter().map(|record| &record["cut"]).collect::<Vec<_>>(), [true, true]);
}

#[test]
fn a_log_that_cannot_be_written_changes_no_verdict() {
    let world = World::new();
    let answers = |setup: &str| {
        for (command, verdict) in [("ls", "allow"), ("cat .env", "deny")] {
            let script = format!("{setup}; exec \"$0\" hook");
            let answer = run(world.command("sh").args(["-c", &script, BINARY]), world.bash(command).to_string());
            assert_eq!(answer.verdict(), verdict, "{setup}");
        }
        assert!(records(&world, &[]).is_empty(), "{setup}");
    };
    answers("export DRYSTONE_LOG=off");
    answers("export XDG_STATE_HOME=\"$PWD/README.md\"");
    answers("ulimit -f 0");
    answers(&format!("rm {FILE}; mkfifo {FILE}"));
    fs::remove_file(world.path(FILE)).unwrap();
    symlink(world.path("README.md"), world.path(FILE)).unwrap();
    answers(":");
    answers(&format!("rm {FILE}; ln README.md {FILE}"));
    assert_eq!(world.read("README.md"), "demo\n");
}

#[test]
fn errors_and_real_calls_are_logged_and_probes_are_not() {
    let world = World::new();
    world.drystone(&["init", "--agent", "claude"]).succeeds();
    world.drystone(&["prove"]).succeeds();
    assert!(world.drystone(&["doctor"]).stdout.contains("no call from it"));
    assert!(records(&world, &[]).is_empty());
    run(world.command(BINARY).args(["hook", "--agent", "claude"]), world.bash("ls").to_string());
    assert!(world.drystone(&["doctor"]).stdout.contains("it last called"));
    world.hook("{");
    assert_eq!(records(&world, &["--rule", "hook.error"]).len(), 1);
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs the kernel wall"]
fn the_sandbox_logs_its_refusals() {
    let world = World::new();
    world.drystone(&["run", "--", "cat", ".env"]).fails_with("secret.");
    run(world.command(BINARY).args(["run", "--", "sh"]), "echo > .drystone.toml");
    let refused = records(&world, &["--verdict", "deny"]);
    assert_eq!((&refused[0]["agent"], &refused[0]["acts"][0]["exec"][1]), (&json!("sandbox"), &json!(".env")));
    assert!(refused[1]["message"].as_str().unwrap().contains(".drystone.toml"));
    assert!(world.drystone(&["run", "--", BINARY, "log"]).succeeds().stdout.contains(".env"));
}

#[test]
fn commands_after_a_long_program_are_kept() {
    let world = World::new();
    world.hook(world.bash(&format!("python3 - <<E\n{}E\necho after", "print(\"one\")\n".repeat(8000))));
    let record = &records(&world, &[])[0];
    assert!(record["acts"][0]["shell"].as_str().unwrap().ends_with("\nE\necho after"));
    assert_eq!(record["cut"], true);
}

#[test]
fn what_a_relay_has_masked_is_shown_once() {
    let world = World::new();
    world.hook(world.bash("ls"));
    let masking = |call: Option<&str>, labels: &[&str]| {
        let mut record = records(&world, &[]).remove(0);
        record["session"] = "s".into();
        record["call_id"] = json!(call);
        record["masked"] = json!(labels);
        record["message"] = labels.join(", ").into();
        format!("{record}\n")
    };
    let lines = [masking(None, &["A"]), masking(Some("1"), &["A", "B"]), masking(Some("2"), &["A"])];
    world.write(FILE, &lines.concat());
    let shown = Vec::from_iter(records(&world, &[]).iter().map(|record| record["masked"].clone()));
    assert_eq!(shown, [json!(["A"]), json!(["B"]), json!(["A"])]);
}
