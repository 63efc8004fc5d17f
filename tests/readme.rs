//! The README's examples are what drystone really prints, but for ids and times.
#![cfg(target_os = "linux")]

mod common;

use common::World;
use regex::Regex;
use serde_json::{Value, json};

const README: &str = include_str!("../README.md");

/// Without what differs from run to run.
fn timeless(text: &str) -> String {
    let changing = Regex::new(r"\b[0-9a-f]{8}\b|\d{4}-\d\d-\d\d \d\d:\d\d:\d\d").unwrap();
    changing.replace_all(text, "*").into_owned()
}

/// The README must have `output`, whole, after the line `lead`.
#[track_caller]
fn assert_shown(world: &World, lead: &str, output: &str) {
    let output = output.replace(world.home.to_str().unwrap(), "~");
    let block = format!("{lead}\n{}\n```", output.trim_end());
    assert!(timeless(README).contains(&timeless(&block)), "the README should have:\n{block}");
}

fn shop() -> World {
    let world = World::new();
    world.write(".gitignore", ".env\n");
    world.write(".env", "DATABASE_URL=postgres://app:Zq8xW3vTk29LmN4p@localhost/shop\n");
    world.write("cart.py", "total = 1\n");
    world.git(&["add", "-A"]);
    world.git(&["commit", "-qm", "Start"]);
    world
}

fn call(world: &World, command: &str) -> Value {
    let mut event = world.bash(command);
    event["session_id"] = json!("5c1e09d2");
    event["tool_use_id"] = json!(command);
    event
}

fn result(world: &World, command: &str, output: &str) -> Value {
    let mut event = call(world, command);
    event["hook_event_name"] = json!("PostToolUse");
    event["tool_response"] = json!({"stdout": output, "stderr": "", "interrupted": false});
    event
}

#[test]
fn the_refusal() {
    let world = shop();
    let command = r#"python3 -c 'print(open(".env").read())'"#;
    let refused = world.hook(world.bash(command));
    assert_eq!(refused.verdict(), "deny");
    assert_shown(&world, &format!("agent$ {command}"), &refused.stderr);
}

#[test]
fn the_masked_secret() {
    let world = shop();
    let printed = "FAIL: cannot connect to postgres://app:Zq8xW3vTk29LmN4p@localhost/shop";
    let answer = world.hook(result(&world, "make test", printed)).json();
    let masked = answer["hookSpecificOutput"]["updatedToolOutput"]["stdout"].as_str().unwrap();
    assert_shown(&world, "agent$ make test", masked);
}

#[test]
fn the_rewind() {
    let world = shop();
    world.write("notes.md", "Never committed.\n");
    world.write("cart.py", "total = 1\n\n\ntax = 1\n");
    world.hook(call(&world, "make tidy")).succeeds();
    std::fs::remove_file(world.path("notes.md")).unwrap();
    world.write("cart.py", "total = 20\n\n\ntax = 1\n");
    world.write("test_cart.py", "assert True\n");
    world.hook(result(&world, "make tidy", "")).succeeds();
    world.write("cart.py", "total = 20\n\n\ntax = 30\n");
    world.write("README.md", "The user's own.\n");
    let rewound = world.drystone(&["rewind", "start", "--yes"]).succeeds();
    assert_shown(&world, "$ drystone rewind start --yes", &rewound.stdout);
    assert_eq!(world.read("cart.py"), "total = 1\n\n\ntax = 30\n");
}

#[test]
fn the_policy_and_the_table() {
    let world = shop();
    world.write("notes.md", "Never committed.\n");
    let cells = |line: &'static str| Vec::from_iter(line.trim_matches(['|', ' ']).split(" | "));
    let rows = Vec::from_iter(README.lines().map(cells).filter(|row| ["deny", "ask"].contains(&row[row.len() - 1])));
    assert!(rows.len() > 3);
    for row in rows {
        for command in row[1].split('`').skip(1).step_by(2) {
            assert_eq!(world.hook(world.bash(&command.replace(r"\|", "|"))).verdict(), row[2], "{command}");
        }
    }
    let policy = README.split_once("```toml\n").unwrap().1.split_once("```").unwrap().0;
    world.write(".drystone.toml", policy);
    for (command, verdict) in [("cat restricted/*", "deny"), ("touch migrations/a", "deny"), ("git push", "ask")] {
        assert_eq!(world.hook(world.bash(command)).verdict(), verdict, "{command}");
    }
}
