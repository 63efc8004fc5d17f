//! `drystone doctor`, through the real binary.

mod common;

use common::{BINARY, World};
use serde_json::json;

const SETTINGS: &str = ".claude/settings.local.json";

fn wired() -> World {
    let world = World::new();
    world.drystone(&["init", "--hide", "restricted/"]).succeeds();
    world
}

/// Runs it, and returns the output. Every finding must come with a fix.
#[track_caller]
fn doctor(world: &World, code: i32, finding: &str) -> String {
    let run = world.drystone(&["doctor"]);
    assert!(run.code == Some(code) && run.stdout.contains(finding), "{}{}", run.stdout, run.stderr);
    let count = |part: &str| run.stdout.matches(part).count();
    assert_eq!(count("  problem ") + count("  warning "), count("  fix: "));
    assert_eq!(count("\x1b"), 0);
    run.stdout
}

#[test]
fn a_wired_project_has_no_problem() {
    let report = doctor(&wired(), 0, "No problem found");
    assert!(report.contains("no hook event") && !report.contains("git tracks") && !report.contains("imported"));
}

#[test]
fn an_agent_that_is_not_wired_is_a_problem() {
    let world = World::new();
    doctor(&world, 2, "no agent is wired");
    world.write(".claude/settings.json", "{}");
    doctor(&world, 2, "drystone init --agent claude");
}

#[test]
fn an_off_switch_a_lost_binary_and_a_broken_policy_are_problems() {
    let world = wired();
    let settings = world.read(SETTINGS);
    world.write(".claude/settings.json", &json!({"disableAllHooks": true}).to_string());
    doctor(&world, 2, "sets disableAllHooks");
    world.write(".claude/settings.json", "{}");

    world.write(SETTINGS, &settings.replace(BINARY, "/nonexistent/drystone"));
    doctor(&world, 2, "/nonexistent/drystone");
    world.write(SETTINGS, &settings);

    world.write(".drystone.toml", "[paths]\nhiden = []\n");
    doctor(&world, 2, ".drystone.toml:2");
}

#[test]
fn a_variable_that_switches_hooks_off_is_a_problem() {
    let world = wired();
    for name in ["CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE", "CLAUDE_CODE_RESTRICTED"] {
        let with = |value| common::run(world.command(BINARY).arg("doctor").env(name, value), "");
        let on = with("True");
        assert!(on.code == Some(2) && on.stdout.contains(&format!("{name} is set")), "{}", on.stdout);
        with("0").succeeds();
    }
    world.write(".claude/settings.json", &json!({"env": {"CLAUDE_CODE_SIMPLE": "1"}}).to_string());
    doctor(&world, 2, "sets CLAUDE_CODE_SIMPLE");
}

#[test]
fn warnings_do_not_fail() {
    let world = wired();
    world.git(&["add", "-f", "restricted", "README.md"]);
    doctor(&world, 0, "too: restricted/decoy.txt\n");

    world.write(".claude/settings.json", &json!({"permissions": {"deny": ["Bash(npx *)"]}}).to_string());
    doctor(&world, 0, "not yet imported: rule imported-1 for Bash(npx *)");
    world.drystone(&["init"]).succeeds();
    assert!(!doctor(&world, 0, "").contains("imported"));

    world.write(".drystone.toml", "mode = 'observe'\n");
    doctor(&world, 0, "observe mode");
    world.write("../.config/drystone/policy.toml", "trusted = []\n");
    doctor(&world, 0, "not trusted");
}

#[test]
fn git_is_ok_only_if_it_answers_for_this_repository() {
    let world = wired();
    doctor(&world, 0, "can be asked safely");
    world.write(".git/config", "[core]\nrepositoryformatversion = 99\n");
    assert!(!doctor(&world, 0, "git does not answer for this repository").contains("can be asked"));
}
