//! `[notify]`.

#![cfg(unix)]

mod common;

use common::{BINARY, Run, World, run};
use serde_json::{Value, json};

const UNATTENDED: &str = "unattended = true\ncommands.ask = ['touch']\n";
const SECRET: &str = "Zq8xW3vTk29LmN4p";

fn night(more: &str) -> World {
    let world = World::new();
    world.write(".drystone.toml", &format!("{UNATTENDED}{more}"));
    world.receive_notices("");
    world
}

fn send(world: &World, mut event: Value) -> Run {
    event["session_id"] = "night".into();
    world.hook(event)
}

fn events(notices: &[Value]) -> Vec<&str> {
    notices.iter().map(|notice| notice["event"].as_str().unwrap()).collect()
}

#[test]
fn a_waiting_call_and_a_limit_are_each_told_once() {
    let world = night("limits.calls = 4");
    let refusal = send(&world, world.bash("touch a")).stderr;
    for command in ["touch a", "cat .env", "ls", "ls", "touch b"] {
        send(&world, world.bash(command));
    }
    let mut notices = world.notices(2);
    assert_eq!(events(&notices), ["waiting", "limit"]);
    assert!(
        notices[1]["message"].as_str().unwrap().contains("limit of 4 calls") && notices[1]["rule"] == "limits.calls"
    );

    let code = &refusal.split("drystone approve ").nth(1).unwrap()[..8];
    assert!(notices[0]["time"].take().is_u64());
    let expected = json!({
        "version": 1, "event": "waiting", "message": format!("A call in project waits for `drystone approve {code}`: touch a"),
        "time": null, "project": world.project, "agent": "claude", "session": "night", "rule": "commands.ask",
        "call": "touch a", "code": code,
    });
    assert_eq!(notices[0], expected);
}

#[test]
fn a_notice_has_no_secret_and_the_agents_text_stays_text() {
    let world = night("");
    world.write(".env", &format!("API_KEY={SECRET}\nDB_PASSWORD=correct-horse-9\n"));
    let long = "é ".repeat(5000);
    send(&world, world.bash(&format!("touch {SECRET} a/correct-horse-9 '$(mkdir made)' '\x1b[2J'\necho {long}")));
    let notice = world.notices(1)[0].to_string();
    assert!(!notice.contains(SECRET) && !notice.contains("correct-horse") && !notice.contains("u001b"), "{notice}");
    assert!(notice.contains("$(mkdir made)") && notice.len() < 1000, "{notice}");
    assert!(!world.path("made").exists() && !world.path("../made").exists());
}

#[test]
fn a_secret_that_gets_through_is_told_by_name() {
    let world = night("");
    world.write(".env", &format!("API_KEY={SECRET}\n"));
    let mut event = world.bash("make");
    (event["hook_event_name"], event["error"]) = ("PostToolUseFailure".into(), format!("bad key {SECRET}").into());
    assert_eq!(send(&world, event).json()["continue"], false);
    let notices = world.notices(1);
    let said = notices[0].to_string();
    assert!(events(&notices) == ["leak"] && said.contains("API_KEY") && !said.contains(SECRET), "{said}");
}

#[test]
fn saves_that_fail_are_told_once() {
    let world = night("limits.calls = 2");
    world.write("../.local/state/drystone/history", "");
    for name in ["a", "b", "c"] {
        send(&world, world.event("Write", json!({"file_path": world.path(name), "content": ""})));
    }
    assert_eq!(events(&world.notices(2)), ["unsaved", "limit"]);
}

#[test]
fn a_notifier_that_hangs_holds_neither_the_hook_nor_its_pipes() {
    let world = night("");
    run(world.command("mkfifo").arg("../release"), "").succeeds();
    world.receive_notices("echo noise; echo noise >&2; read -r _ < ~/release");
    // The hook's output is read to its end, and it has a second copy of that pipe.
    let hook =
        run(world.command("sh").args(["-c", "exec \"$0\" hook 7>&1", BINARY]), world.bash("touch a").to_string());
    assert!(hook.verdict() == "deny" && !hook.stderr.contains("noise"), "{hook:?}");
    assert_eq!(events(&world.notices(1)), ["waiting"]);
    std::fs::write(world.path("../release"), "\n").unwrap();
}

#[test]
fn a_missing_notifier_changes_no_answer_and_doctor_names_it() {
    let world = night("");
    let usual = send(&world, world.bash("touch a")).stderr;
    assert!(world.drystone(&["doctor"]).stdout.contains("the notifier ~/receiver is there"));
    world.write("../.config/drystone/policy.toml", "notify.command = ['tell-me']");
    assert_eq!(world.hook(world.bash("touch a")).stderr, usual);

    // The agent could have written this one.
    world.write("bin/tell-me", "#!/bin/sh\n");
    run(world.command("chmod").args(["+x", "bin/tell-me"]), "").succeeds();
    let path = format!("{}:/usr/bin:/bin", world.path("bin").display());
    let doctor = run(world.command(BINARY).arg("doctor").env("PATH", path), "");
    assert!(doctor.stdout.contains("the notifier tell-me cannot be found"), "{doctor:?}");
}

#[test]
fn probes_send_nothing() {
    let world = night("[builtin]\n'secret.read' = 'ask'\n[[test]]\ncommand = 'touch a'\nexpect = 'ask'");
    world.drystone(&["init", "--agent", "claude"]).succeeds();
    for command in [&["prove"][..], &["doctor"], &["card"], &["replay"], &["check", "touch a"], &["test"]] {
        world.drystone(command);
    }
    assert!(!world.path("../.local/state/drystone/notices").exists());
}

#[test]
fn under_the_shim_the_notifier_is_not_taken_for_a_command() {
    let world = night("limits.calls = 1");
    world.write(
        "../.config/drystone/policy.toml",
        r#"notify.command = ['sh', '-c', 'bash -c "$0" x "$1"', '~/receiver notices "$1"']"#,
    );
    world.write("agent.sh", "bash -c true; bash -c true");
    world.drystone(&["run", "--no-kernel", "--", "bash", "agent.sh"]).fails_with("limits.calls");
    assert_eq!(events(&world.notices(1)), ["limit"]);
}

#[test]
fn only_the_user_can_name_a_notifier_and_only_a_whole_one() {
    let world = World::new();
    world.write("job.toml", "[notify]\ncommand = ['true']");
    world.drystone(&["test", "--policy", "job.toml"]).fails_with("job.toml:2: `notify.command` runs a program");
    for (value, error) in [
        ("[]", "in a list"),
        ("'notify-send'", "in a list"),
        ("['notify-send drystone']", "its own quotes"),
        ("['./tell.sh']", "whole path"),
        ("['true', 1]", "text in quotes"),
    ] {
        world.write("../.config/drystone/policy.toml", &format!("[notify]\ncommand = {value}"));
        let run = world.drystone(&["test"]);
        assert!(run.stderr.contains("policy.toml:2: "), "{run:?}");
        run.fails_with(error);
    }
}
