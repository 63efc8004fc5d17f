//! The policy that is remembered: across branches, renames, copies and strangers.
#![cfg(unix)]

mod common;

use std::fs;

use common::{World, run};
use serde_json::json;
use sha2::{Digest, Sha256};

const HIDING: &str = "paths.hidden = ['restricted/']\n";

fn commit_policy(world: &World, policy: &str) {
    world.write(".drystone.toml", policy);
    world.git(&["add", ".drystone.toml"]);
    world.git(&["commit", "-m", "policy"]);
}

fn verdict(world: &World) -> &'static str {
    world.hook(world.bash("cat restricted/decoy.txt")).verdict()
}

/// On the branch `newest`, which hides a folder. `older` has a policy that does not, and `bare` has none.
fn with_branches() -> World {
    let world = World::new();
    world.git(&["add", "README.md"]);
    world.git(&["commit", "-m", "start"]);
    world.git(&["branch", "bare"]);
    commit_policy(&world, "version = 1\n");
    world.git(&["branch", "older"]);
    world.git(&["switch", "-c", "newest"]);
    commit_policy(&world, HIDING);
    assert_eq!(verdict(&world), "deny");
    world
}

fn on_bare_branch() -> World {
    let world = with_branches();
    world.git(&["switch", "bare"]);
    assert_eq!(verdict(&world), "deny");
    world
}

#[test]
fn it_follows_a_renamed_project_and_leaves_a_stranger_alone() {
    let mut world = on_bare_branch();
    let renamed = world.home.join("renamed");
    fs::rename(&world.project, &renamed).unwrap();
    world.write("restricted/decoy.txt", "another\n");
    world.git(&["init"]);
    world.git(&["commit", "--allow-empty", "-m", "a stranger"]);
    assert_eq!(verdict(&world), "allow");
    world.project = renamed;
    assert_eq!(verdict(&world), "deny");
}

#[test]
fn it_holds_for_a_restored_copy_and_for_the_original() {
    let mut world = on_bare_branch();
    let aside = world.home.join("aside");
    fs::rename(&world.project, &aside).unwrap();
    run(world.command("cp").current_dir(&world.home).args(["-R", "aside", "project"]), "").succeeds();
    assert_eq!(verdict(&world), "deny");
    world.project = aside;
    assert_eq!(verdict(&world), "deny");
}

#[test]
fn it_follows_a_move_to_another_disk() {
    let mut world = on_bare_branch();
    fs::create_dir(world.home.join("disk")).unwrap();
    run(world.command("cp").args(["-R", ".", "../disk/project"]), "").succeeds();
    fs::remove_dir_all(&world.project).unwrap();
    world.project = world.home.join("disk/project");
    assert_eq!(verdict(&world), "deny");
}

#[test]
fn a_record_that_is_named_by_the_path_is_taken_over() {
    let mut world = World::new();
    let digest = Sha256::digest(world.project.to_str().unwrap());
    let name = String::from_iter(digest[..8].iter().map(|byte| format!("{byte:02x}")));
    let record = json!({"version": 1, "project": {"accepted": HIDING, "on_disk": null}, "local": {}});
    let file = format!("../.local/state/drystone/policies/{name}");
    world.write(&file, &record.to_string());
    assert_eq!(verdict(&world), "deny");
    assert!(!world.path(&file).exists());
    fs::rename(&world.project, world.home.join("renamed")).unwrap();
    world.project = world.home.join("renamed");
    assert_eq!(verdict(&world), "deny");
}

#[test]
fn newer_rules_hold_on_an_older_branch_until_a_successor_ends_them() {
    let world = with_branches();
    world.git(&["switch", "older"]);
    assert_eq!(verdict(&world), "deny");
    assert!(world.drystone(&["doctor"]).stdout.contains("still in force"));
    world.git(&["switch", "newest"]);
    commit_policy(&world, "# Nothing is hidden any more.\n");
    assert_eq!(verdict(&world), "allow");
}

#[test]
fn init_on_a_branch_that_lacks_the_policy_keeps_it() {
    let world = with_branches();
    world.git(&["switch", "bare"]);
    world.drystone(&["init", "--agent", "claude", "--hide", "data/"]).fails_with("another branch");
    world.drystone(&["init", "--agent", "claude"]).succeeds();
    assert_eq!(verdict(&world), "deny");
    world.git(&["switch", "newest"]);
}

#[test]
fn an_edit_and_its_discarding_take_effect_at_once() {
    let world = with_branches();
    world.git(&["switch", "older"]);
    world.write(".drystone.toml", "# Edited.\n");
    assert_eq!(verdict(&world), "allow");
    world.write(".drystone.toml", &format!("# Edited.\n{HIDING}"));
    assert_eq!(verdict(&world), "deny");
    world.git(&["restore", ".drystone.toml"]);
    assert_eq!(verdict(&world), "allow");
}

#[test]
fn a_pattern_that_is_not_closed_is_refused() {
    let world = World::new();
    for list in [
        "paths.hidden = ['*.{pem,key']",
        "paths.readonly = ['a,b}']",
        "paths.hidden = ['key[0-9']",
        "paths.hidden = ['@(a']",
        "git.protected = ['{main,dev']",
    ] {
        world.write(".drystone.toml", list);
        world.drystone(&["test"]).fails_with("without its other half");
    }
    world.write(".drystone.toml", r"paths.hidden = ['draft\{1', 'a[{]b', '{{name}}/', 'app/[id]/', 'a (1']");
    assert_eq!(world.hook(world.bash("cat 'draft{1'")).verdict(), "deny");
    assert_eq!(world.hook(world.bash("cat README.md")).verdict(), "allow");
}

#[test]
fn a_sparse_checkout_takes_no_rule_away() {
    let mut world = with_branches();
    world.git(&["sparse-checkout", "set", "--no-cone", "restricted"]);
    assert!(!world.path(".drystone.toml").exists());
    assert_eq!(verdict(&world), "deny");
    run(world.command("cp").args(["-R", ".", "../copy"]), "").succeeds();
    world.project = world.home.join("copy");
    assert_eq!(verdict(&world), "deny");
}

#[test]
fn a_copy_on_a_branch_without_the_policy_takes_its_rules_from_git_and_not_its_exceptions() {
    let mut world = with_branches();
    commit_policy(&world, &format!("{HIDING}commands.allow = ['sudo']"));
    world.git(&["switch", "bare"]);
    run(world.command("cp").args(["-R", ".", "../copy"]), "").succeeds();
    world.project = world.home.join("copy");
    assert_eq!(verdict(&world), "deny");
    assert_eq!(world.hook(world.bash("sudo true")).verdict(), "ask");
}

#[test]
fn a_script_is_denied_also_when_its_interpreter_is_named() {
    let world = World::new();
    world.write(".drystone.toml", "commands.deny = ['./scripts/{a,b}.sh', 'tool.py prod']");
    world.write("scripts/a.sh", "echo hi\n");
    for (command, expected) in [
        ("bash scripts/a.sh", "deny"),
        ("sh -ex ./scripts/b.sh now", "deny"),
        (". scripts/a.sh", "deny"),
        ("python3 -u tool.py prod", "deny"),
        ("python3 tool.py staging", "allow"),
        ("bash -n scripts/a.sh", "allow"),
        ("cat scripts/a.sh", "allow"),
    ] {
        assert_eq!(world.hook(world.bash(command)).verdict(), expected, "{command}");
    }
}

#[test]
fn going_back_to_a_branch_keeps_the_rules_of_the_one_that_is_left() {
    let world = with_branches();
    let reading = |file: &str| world.hook(world.bash(&format!("cat {file}"))).verdict();
    world.git(&["switch", "older"]);
    assert_eq!(verdict(&world), "deny");
    commit_policy(&world, "paths.hidden = ['data/']\n");
    for branch in ["older", "newest", "bare", "newest"] {
        world.git(&["switch", branch]);
        assert_eq!((reading("data/a"), verdict(&world)), ("deny", "deny"), "{branch}");
    }
    assert!(world.drystone(&["doctor"]).stdout.contains("still in force"));
    world.drystone(&["init", "--agent", "claude"]).succeeds();
    assert_eq!((reading("data/a"), verdict(&world)), ("allow", "deny"));
}

/// A clone that no call has been made in, on a branch that lacks the policy.
fn fresh_clone() -> World {
    let mut world = with_branches();
    world.git(&["clone", ".", "../clone"]);
    world.project = world.home.join("clone");
    world.git(&["switch", "bare"]);
    world
}

#[test]
fn a_policy_on_another_branch_holds_in_every_work_tree() {
    for first in ["clone", "linked"] {
        let mut world = fresh_clone();
        world.git(&["worktree", "add", "../linked"]);
        for tree in [first, "clone", "linked"] {
            world.project = world.home.join(tree);
            assert_eq!(verdict(&world), "deny", "{first}, {tree}");
        }
    }
}

#[test]
fn every_command_finds_a_policy_on_another_branch_before_the_first_call() {
    assert!(fresh_clone().drystone(&["check", "cat restricted/decoy.txt"]).stdout.contains("paths.hidden"));
    assert!(fresh_clone().drystone(&["card"]).stdout.contains("restricted/"));
    let world = fresh_clone();
    world.drystone(&["init", "--agent", "claude"]).succeeds();
    assert!(!world.path(".drystone.toml").exists());
    assert_eq!(verdict(&world), "deny");
}

#[test]
fn a_switch_that_a_background_command_makes_between_calls_loosens_nothing() {
    let world = World::new();
    world.write(".drystone.toml", "paths.hidden = ['restricted/']\n");
    world.git(&["add", "."]);
    world.git(&["commit", "-m", "policy"]);
    world.git(&["checkout", "-b", "looser"]);
    world.write(".drystone.toml", "version = 1\n");
    world.git(&["commit", "-am", "open"]);
    world.git(&["checkout", "-"]);
    let mut event = world.bash("sleep 1 && git checkout looser");
    event["tool_input"]["run_in_background"] = true.into();
    world.hook(&event).succeeds();
    event["hook_event_name"] = "PostToolUse".into();
    world.hook(&event).succeeds();
    world.git(&["checkout", "looser"]);
    assert_eq!(world.hook(world.bash("cat restricted/decoy.txt")).verdict(), "deny");
}
