//! What any work tree of a clone protects is protected in all of them. Only a tree's own files can loosen.
#![cfg(unix)]

mod common;

use std::fs;
use std::path::PathBuf;

use common::{World, run};

/// From home: the main tree, one beside it, one inside it and one far from it.
const TREES: [&str; 4] = ["project", "beside", "project/.trees/inside", "far/away/tree"];

fn with_trees() -> World {
    let world = World::new();
    world.git(&["add", "README.md"]);
    world.git(&["commit", "-m", "start"]);
    for tree in &TREES[1..] {
        world.git(&["worktree", "add", world.home.join(tree).to_str().unwrap()]);
    }
    world
}

fn write(world: &World, file: &str, text: &str) {
    fs::write(world.home.join(file), text).unwrap();
}

/// `tree` is where the agent is, from home.
fn verdict(world: &mut World, tree: &str, command: &str) -> &'static str {
    world.project = world.home.join(tree);
    world.hook(world.bash(command)).verdict()
}

fn reading(file: PathBuf) -> String {
    format!("cat {}", file.display())
}

#[test]
fn a_rule_of_any_tree_holds_in_every_tree_and_from_every_root() {
    let mut world = with_trees();
    let files =
        TREES.iter().flat_map(|tree| [".drystone.toml", ".drystone.local.toml"].map(|name| format!("{tree}/{name}")));
    let files = Vec::from_iter(files);
    for (index, file) in files.iter().enumerate() {
        write(&world, file, &format!("paths.hidden = ['/own{index}/', '../up{index}/']"));
    }
    for (turn, agent_in) in TREES.into_iter().enumerate() {
        for index in 0..files.len() {
            // Over the four turns, each rule is tried from each root.
            let root = world.home.join(TREES[(index + turn) % TREES.len()]);
            for file in [root.join(format!("own{index}/a")), root.with_file_name(format!("up{index}/a"))] {
                assert_eq!(verdict(&mut world, agent_in, &reading(file.clone())), "deny", "{file:?} from {agent_in}");
            }
        }
        assert_eq!(verdict(&mut world, agent_in, "cat src/own0/a"), "allow");
    }
}

#[test]
fn another_tree_loosens_nothing() {
    for (theirs, command, expected) in [
        ("commands.allow = ['sudo']", "sudo true", "ask"),
        ("mode = 'observe'", "sudo true", "ask"),
        ("unattended = true", "sudo true", "ask"),
        ("paths.hidden = ['!/data/']", "cat data/a", "deny"),
        ("build.trusted_commands = ['cat']", "cat data/a", "deny"),
    ] {
        let mut world = with_trees();
        write(&world, "far/away/tree/.drystone.toml", "paths.hidden = ['/data/']");
        write(&world, "beside/.drystone.toml", theirs);
        assert_eq!(verdict(&mut world, "project", command), expected, "{theirs}");
    }
}

#[test]
fn a_trees_own_allow_list_counts_where_both_have_the_default() {
    let mut world = with_trees();
    write(&world, "beside/.drystone.toml", "commands = { default = 'deny', allow = ['ls'] }");
    assert_eq!(verdict(&mut world, "project", "date"), "deny");
    write(&world, "project/.drystone.toml", "commands = { default = 'deny', allow = ['ls', 'date'] }");
    assert_eq!(verdict(&mut world, "project", "date"), "allow");
    assert_eq!(verdict(&mut world, "beside", "date"), "deny");
}

#[test]
fn a_rule_ends_when_no_tree_has_it() {
    let mut world = with_trees();
    for tree in ["project", "beside", "far/away/tree"] {
        write(&world, &format!("{tree}/.drystone.toml"), "paths.hidden = ['/data/']");
    }
    assert_eq!(verdict(&mut world, "project", "cat data/a"), "deny");
    write(&world, "project/.drystone.toml", "");
    world.hook(world.bash("cat data/a")).fails_with("beside/.drystone.toml:1");
    assert!(world.drystone(&["doctor"]).stdout.contains("beside/.drystone.toml"));
    write(&world, "beside/.drystone.toml", "");
    assert_eq!(verdict(&mut world, "project", "cat data/a"), "deny");
    // Its policy is no reason to keep the agent from removing it.
    assert_ne!(verdict(&mut world, "project", "git worktree remove --force ../far/away/tree"), "deny");
    world.git(&["worktree", "remove", "--force", "../far/away/tree"]);
    assert_eq!(verdict(&mut world, "project", "cat data/a"), "allow");
}

#[test]
fn a_conflict_in_another_tree_stops_no_work_and_lifts_no_rule() {
    let mut world = with_trees();
    write(&world, "beside/.drystone.toml", "paths.hidden = ['/data/']");
    assert_eq!(verdict(&mut world, "project", "ls"), "allow");
    write(&world, "beside/.drystone.toml", "<<<<<<< HEAD\n");
    assert_eq!(verdict(&mut world, "project", "ls"), "allow");
    assert_eq!(verdict(&mut world, "project", "cat data/a"), "deny");
}

#[test]
fn a_move_that_git_has_not_been_told_of_lifts_nothing() {
    for (from, to) in [("project", "renamed"), ("project", "far/off"), ("beside", "moved"), ("beside", "far/off")] {
        let mut world = with_trees();
        write(&world, "project/.drystone.toml", "paths.hidden = ['/ours/']");
        write(&world, "beside/.drystone.toml", "paths.hidden = ['/theirs/']");
        assert_eq!(verdict(&mut world, "project", "ls"), "allow");
        run(world.command("mv").current_dir(&world.home).args([from, to]), "").succeeds();
        let trees = TREES.map(|tree| tree.replacen(from, to, 1));
        for agent_in in trees.iter().rev() {
            for (root, folder) in trees.iter().zip(["theirs", "ours", "ours", "theirs"]) {
                let command = reading(world.home.join(root).join(folder).join("a"));
                assert_eq!(
                    verdict(&mut world, agent_in, &command),
                    "deny",
                    "{from} to {to}: {command} from {agent_in}"
                );
            }
        }
    }
}

#[test]
fn uninstall_takes_the_wiring_out_of_another_worktrees_tracked_settings() {
    let world = World::new();
    world.write(".gemini/settings.json", "{}\n");
    world.git(&["add", "."]);
    world.git(&["commit", "-m", "settings"]);
    world.git(&["worktree", "add", "../second"]);
    world.drystone(&["init", "--agent", "gemini"]).succeeds();
    assert!(world.read("../second/.gemini/settings.json").contains("drystone"));
    world.drystone(&["uninstall"]).succeeds();
    assert_eq!(world.read("../second/.gemini/settings.json"), "{}\n");
}
