//! Seeing what is saved, and freeing it: `sessions`, `init`, the briefing, `doctor`, `card`, `uninstall` and `--forget`.

use std::fs;

use serde_json::{Value, json};

use super::{BINARY, STATE, World, noise, run};

fn sessions(world: &World) -> Vec<Value> {
    let listed = world.drystone(&["sessions", "--json"]).succeeds().json();
    assert_eq!(listed["version"], 1);
    listed["sessions"].as_array().unwrap().clone()
}

fn stores(world: &World) -> usize {
    fs::read_dir(world.path(STATE).join("history")).map_or(0, Iterator::count)
}

#[test]
fn sessions_lists_the_latest_first_and_those_in_worktrees_too() {
    let mut world = World::committed();
    assert!(world.drystone(&["sessions"]).succeeds().stdout.contains("No session"));
    world.sh("git worktree add -q ../side -b side");
    world.play("touch a b");
    run(world.command(BINARY).arg("hook").env("DRYSTONE_UNATTENDED", "1"), world.shell_call("npm publish").to_string());
    let main = std::mem::replace(&mut world.project, world.home.join("side"));
    world.play_in("aside", "touch c");
    world.project = main;

    let facts = |it: &Value| json!([it["id"], it["agents"], it["worktree"], it["calls"], it["files"], it["waiting"]]);
    let expected = [json!(["aside", ["claude"], "~/side", 1, 1, 0]), json!(["night", ["claude"], null, 2, 2, 1])];
    assert_eq!(Vec::from_iter(sessions(&world).iter().map(facts)), expected);
    assert!(world.drystone(&["sessions"]).succeeds().stdout.contains("2 calls, 2 files changed, 1 waiting\n"));
    world.sh("git worktree remove --force ../side");
    assert_eq!(Vec::from_iter(sessions(&world).iter().map(facts)), expected);
}

#[test]
fn sessions_follow_their_project_and_not_its_path() {
    let mut world = World::committed();
    world.sh("git init -q ../stranger");
    world.play_in("writes", "touch a");
    world.judge("cat .env");
    world.sh("cd ..; mv project renamed; mv stranger project");
    assert!(sessions(&world).is_empty() && world.summary()["session"].is_null());
    world.project = world.home.join("renamed");
    assert_eq!(sessions(&world).len(), 2);
}

#[test]
fn what_is_left_out_is_named_by_init_the_briefing_the_report_and_the_card() {
    let world = World::committed();
    world.set_budget("1 MiB");
    world.sparse("data/huge.bin", 1 << 40);
    for options in [["init", "--dry-run"], ["init", "--user"]] {
        assert!(!world.drystone(&options).succeeds().stdout.contains("huge.bin") && stores(&world) == 0);
    }
    let said = world.drystone(&["init"]).succeeds().stdout;
    assert!(said.contains("too large to save") && said.contains("data/huge.bin") && stores(&world) == 1, "{said}");

    let start = json!({"hook_event_name": "SessionStart", "session_id": "night", "cwd": world.project}).to_string();
    let brief = |agent: &str| run(world.command(BINARY).args(["hook", "--agent", agent]), &start).succeeds();
    let output = brief("claude").json();
    for text in [&output["systemMessage"], &output["hookSpecificOutput"]["additionalContext"]] {
        assert!(text.as_str().unwrap().contains("not saved before calls: data/huge.bin"), "{output}");
    }
    assert!(brief("codex").stdout.contains("data/huge.bin"));
    assert_eq!(world.summary()["left_out"], json!(["data/huge.bin"]));
    assert_eq!(world.drystone(&["card", "--json"]).json()["undo"]["left_out"], json!(["data/huge.bin"]));
}

#[test]
fn in_a_home_folder_the_briefing_says_that_nothing_is_saved() {
    let mut world = World::committed();
    let brief = |world: &World| {
        let start = json!({"hook_event_name": "SessionStart", "session_id": "night", "cwd": world.project});
        run(world.command(BINARY).args(["hook", "--agent", "claude"]), start.to_string()).succeeds().stdout
    };
    assert!(!brief(&world).contains("not saved"));
    world.project = world.home.clone();
    assert_eq!(brief(&world).matches("nothing is saved").count(), 2);
}

#[test]
fn doctor_shows_each_history_and_forget_frees_it() {
    let mut world = World::committed();
    world.set_budget("3 GiB");
    world.sh("git init -q ../gone; git init -q ../other");
    for name in ["gone", "other", "project"] {
        world.project = world.home.join(name);
        world.play("touch a");
    }
    world.sh("mv ../gone ../moved");
    let doctor = world.drystone(&["doctor"]).stdout;
    for part in ["budget of 3.0 GiB", "~/project: ", "~/other: ", "~/gone (the project is gone"] {
        assert!(doctor.contains(part), "{doctor}");
    }

    world.drystone(&["undo", "--forget"]).fails_with("add --yes");
    let plan = world.drystone(&["undo", "--forget", "--dry-run", "--yes"]).succeeds().stdout;
    assert!(plan.contains("~/project: ") && !plan.contains("~/other") && stores(&world) == 3);
    run(world.command(BINARY).args(["undo", "--forget"]), "y\n").succeeds();
    assert_eq!(stores(&world), 2);
    world.drystone(&["undo", "--forget", "--yes", "--project", "../typo"]).fails_with("nothing is saved of");
    world.drystone(&["undo", "--forget", "--yes", "--project", "../gone"]).succeeds();
    assert_eq!(stores(&world), 1);
    world.drystone(&["undo", "--forget", "--yes", "--all"]).succeeds();
    assert_eq!(stores(&world), 0);
}

#[test]
fn no_option_that_lets_an_agent_run_undo_goes_with_one_that_deletes() {
    let world = World::committed();
    world.play("touch a");
    assert_eq!(world.judge("drystone undo --forget --yes"), "deny");
    for options in ["--forget -y --diff", "--forget -y --json", "--forget -y --find a", "--all -y", "--project . -y"] {
        let words = Vec::from_iter(["undo"].into_iter().chain(options.split(' ')));
        world.drystone(&words).fails_with("Usage");
    }
    assert_eq!(stores(&world), 1);
}

#[test]
fn doctor_warns_of_a_damaged_history() {
    let mut world = World::committed();
    world.play("touch a");
    fs::write(world.store().join("store.sqlite"), noise(9000)).unwrap();
    let warning = |world: &World| {
        let checks = world.drystone(&["doctor", "--json"]).json()["checks"].as_array().unwrap().clone();
        let is_of_damage =
            |it: &Value| it["status"] == "warning" && it["message"].as_str().unwrap().contains("damaged");
        checks.into_iter().find(is_of_damage)
    };
    let project = std::mem::replace(&mut world.project, world.home.clone());
    assert!(warning(&world).is_some());

    // In the project itself, doctor's own checkpoint sets the store aside. The fix leaves the new one alone.
    world.project = project;
    let fix = warning(&world).unwrap()["fix"].as_str().unwrap().split_once("drystone ").unwrap().1.to_owned();
    world.sh(&format!("{} {fix} --yes", shell_words::quote(BINARY)));
    assert!(warning(&world).is_none() && stores(&world) == 1);
}

#[test]
fn uninstall_says_what_stays() {
    let world = World::committed();
    assert!(!world.drystone(&["uninstall"]).succeeds().stdout.contains("saved"));
    world.drystone(&["init"]).succeeds();
    let said = world.drystone(&["uninstall"]).succeeds().stdout;
    assert!(said.contains(".env") && said.ends_with("drystone undo --forget\n"), "{said}");
}
