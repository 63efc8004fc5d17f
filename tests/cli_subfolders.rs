//! Commands that are run below the project's root.
#![cfg(unix)]

mod common;

use common::{BINARY, Run, World, run};

fn drystone_in(world: &World, folder: &str, args: &[&str]) -> Run {
    run(world.command(BINARY).current_dir(world.path(folder)).args(args), "")
}

#[test]
fn a_path_to_hide_starts_where_it_is_typed() {
    for (typed, written) in [
        ("./keys/", "/svc/keys/"),
        ("data/raw/", "/svc/data/raw/"),
        ("data/*/a", "/svc/data/*/a"),
        (".", "/svc"),
        ("../restricted/", "/restricted/"),
        ("../../papers/", "../papers/"),
        ("svc/keys/", "svc/keys/"),
        ("/restricted/", "/restricted/"),
        ("keys/", "keys/"),
    ] {
        let world = World::new();
        ["svc/keys/a", "svc/data/raw/a", "../papers/a"].iter().for_each(|file| world.write(file, "text\n"));
        let said = drystone_in(&world, "svc", &["init", "--agent", "claude", "--hide", typed]).succeeds().stdout;
        assert!(world.read(".drystone.toml").contains(&format!("[\"{written}\"]")), "{typed}: {said}");
        assert!(!said.contains("matches nothing"), "{said}");
    }
}

#[test]
fn a_pattern_that_matches_nothing_gets_a_note() {
    let said = World::new().drystone(&["init", "--agent", "claude", "--hide", "restircted/"]).succeeds().stdout;
    assert!(said.contains("restircted/ matches nothing on the disk"), "{said}");
}

#[test]
fn doctor_says_that_a_policy_in_a_subfolder_is_not_read() {
    let world = World::new();
    world.write("svc/.drystone.toml", "paths.hidden = ['keys/']");
    world.write("svc/src/a", "text\n");
    assert!(drystone_in(&world, "svc/src", &["doctor"]).stdout.contains("svc/.drystone.toml is not read"));
}

#[test]
fn check_in_a_submodule_goes_by_the_project_around_it() {
    let world = World::new();
    world.write(".drystone.toml", "paths.hidden = ['/restricted/']");
    world.git(&["init", "../lib"]);
    world.git(&["-C", "../lib", "commit", "--allow-empty", "-m", "start"]);
    world.git(&["-c", "protocol.file.allow=always", "submodule", "add", "../lib", "lib"]);
    let said = drystone_in(&world, "lib", &["check", "cat ../restricted/decoy.txt"]).stdout;
    assert!(said.contains("paths.hidden"), "{said}");
}

#[test]
fn an_agent_that_is_started_in_a_submodule_finds_hidden_what_the_project_hides() {
    let world = World::new();
    world.write(".drystone.toml", "paths.hidden = ['/lib/core/', '*.dat', '/main.c']\ncommands.deny = ['ls']");
    ["lib/core/a.c", "lib/deep/b.dat", "lib/main.c"]
        .iter()
        .for_each(|file| world.write(file, "a line of some length\n"));
    world.git(&["init", "lib"]);
    for (command, verdict) in
        [("cat core/a.c", "deny"), ("cat deep/b.dat", "deny"), ("cat main.c", "allow"), ("ls", "allow")]
    {
        let mut event = world.bash(command);
        event["cwd"] = world.path("lib").to_str().into();
        let mut hook = world.command(BINARY);
        hook.current_dir(world.path("lib")).env("CLAUDE_PROJECT_DIR", world.path("lib")).arg("hook");
        assert_eq!(run(&mut hook, event.to_string()).verdict(), verdict, "{command}");
    }
}
