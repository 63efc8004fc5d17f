//! `[limits]`.

mod common;

use common::{Run, World};
use serde_json::{Value, json};

fn limited(policy: &str) -> World {
    let world = World::new();
    world.write(".drystone.toml", policy);
    world
}

fn in_session(world: &World, session: &str, mut event: Value) -> Run {
    event["session_id"] = session.into();
    world.hook(event)
}

fn verdicts(world: &World, session: &str, calls: usize) -> Vec<&'static str> {
    (0..calls).map(|_| in_session(world, session, world.bash("ls")).verdict()).collect()
}

#[test]
fn past_its_limit_a_session_is_told_to_stop_and_the_report_says_so() {
    let world = limited("[limits]\ncalls = 2\nminutes = 480\n");
    let start = json!({"hook_event_name": "SessionStart", "source": "startup"});
    assert!(in_session(&world, "night", start.clone()).stdout.contains("limited to 2 calls and 480 minutes"));
    assert_eq!(verdicts(&world, "night", 2), ["allow", "allow"]);
    // A session starts again when it is resumed or compacted.
    in_session(&world, "night", start).succeeds();
    let refused = in_session(&world, "night", world.event("Read", json!({"file_path": "README.md"})));
    for part in ["limit of 2 calls", ".drystone.toml:2", "(rule limits.calls)", "Sum up"] {
        assert!(refused.verdict() == "deny" && refused.stderr.contains(part), "{part} in {refused:?}");
    }
    assert!(world.drystone(&["report"]).succeeds().stdout.contains("stopped by its limit of calls"));
    assert_eq!(verdicts(&world, "day", 1), ["allow"]);

    world.write(".drystone.toml", "limits.calls = 3");
    assert_eq!(verdicts(&world, "night", 2), ["allow", "deny"]);
}

#[test]
fn a_turn_can_still_be_ended() {
    let world = limited("limits.calls = 1");
    assert_eq!(verdicts(&world, "night", 2), ["allow", "deny"]);
    for event in [
        json!({"hook_event_name": "Stop"}),
        json!({"hook_event_name": "UserPromptSubmit", "prompt": "Sum up"}),
        world.event("StructuredOutput", json!({"summary": "Half is done"})),
    ] {
        assert_eq!(in_session(&world, "night", event).verdict(), "allow");
    }
    assert_eq!(verdicts(&world, "night", 1), ["deny"]);
}

#[test]
fn all_the_events_of_a_call_count_once_and_a_refused_call_counts_too() {
    let world = limited("limits.calls = 2");
    let mut event = world.bash("ls");
    event["tool_use_id"] = "first".into();
    for moment in ["PreToolUse", "PreToolUse", "PostToolUse", "PostToolBatch"] {
        event["hook_event_name"] = moment.into();
        in_session(&world, "night", event.clone()).succeeds();
    }
    in_session(&world, "night", world.bash("cat .env")).fails_with("secret.read");
    in_session(&world, "night", world.bash("ls")).fails_with("limits.calls");
}

#[test]
fn parallel_calls_are_each_counted() {
    let world = limited("limits.calls = 10");
    let all = std::thread::scope(|scope| {
        let threads = Vec::from_iter((0..8).map(|_| scope.spawn(|| verdicts(&world, "night", 3))));
        Vec::from_iter(threads.into_iter().flat_map(|thread| thread.join().unwrap()))
    });
    assert_eq!(all.iter().filter(|verdict| **verdict == "allow").count(), 10);
}

#[test]
fn the_smallest_limit_holds_unless_it_is_only_observed() {
    let world = limited("limits.calls = 1_000");
    world.write("../.config/drystone/policy.toml", "limits.calls = 2");
    world.write(".drystone.local.toml", "limits.minutes = 0x10");
    assert_eq!(verdicts(&world, "night", 3), ["allow", "allow", "deny"]);
    let card = world.drystone(&["card", "--json"]).succeeds().json();
    assert_eq!(card["reach"]["session"], json!({"calls": 2, "minutes": 16}));
    assert!(world.drystone(&["card"]).stdout.contains("2 calls, 16 minutes"));

    let world = limited("mode = 'observe'\nlimits.calls = 1");
    assert_eq!(verdicts(&world, "night", 2), ["allow", "allow"]);
    assert!(world.read("../.local/state/drystone/log/current.jsonl").contains(r#""observed_rules":["limits.calls"]"#));
}

#[test]
fn nothing_is_counted_without_a_limit_or_for_a_probe() {
    let world = limited("");
    let tallies = world.path("../.local/state/drystone/tallies");
    assert_eq!(verdicts(&world, "night", 1), ["allow"]);
    world.write(".drystone.toml", "limits.calls = 1\n[[test]]\ncommand = 'ls'\nexpect = 'allow'");
    world.drystone(&["init", "--agent", "claude"]).succeeds();
    for command in [&["prove"][..], &["doctor"], &["card"], &["replay"], &["check", "ls"], &["test"]] {
        world.drystone(command).succeeds();
    }
    assert!(!tallies.exists());
    assert_eq!(verdicts(&world, "night", 2), ["allow", "deny"]);
    assert!(tallies.exists());
}

#[test]
fn a_session_that_cannot_be_counted_is_refused() {
    let world = limited("limits.calls = 5");
    world.write("../.local/state/drystone/tallies", "");
    assert_eq!(verdicts(&world, "night", 1), ["allow"]);
    std::fs::remove_dir_all(world.path("../.cache/drystone/tallies")).unwrap();
    world.write("../.cache/drystone/tallies", "");
    in_session(&world, "night", world.bash("ls")).fails_with("cannot be held to its limit of 5 calls");
}

#[test]
fn a_bad_value_is_an_error_with_its_place() {
    for value in ["0", "-1", "1.5", "'20'", "99999999999999999999"] {
        let world = limited(&format!("[limits]\nminutes = {value}"));
        world.drystone(&["test"]).fails_with(".drystone.toml:2: `minutes` must be a whole number");
    }
    limited("[limits]\ncall = 5").drystone(&["test"]).fails_with("Did you mean `calls`?");
}

#[cfg(unix)]
#[test]
fn the_shim_counts_each_command_once_and_no_hook() {
    let world = limited("limits.calls = 2");
    let hook = format!("{} hook --agent gemini || exit 2", common::BINARY);
    let agent = format!(
        "for n in 1 2 3; do echo '{{\"hook_event_name\": \"AfterAgent\"}}' | bash -c '{hook}' || echo unhooked\n\
         bash -c \"sh -c true; bash -c true; echo $n\"; done"
    );
    world.write("agent.sh", &agent);
    let run = world.drystone(&["run", "--no-kernel", "--", "bash", "agent.sh"]);
    assert!(run.stdout == "1\n2\n" && run.stderr.contains("limits.calls"), "{run:?}");
}
