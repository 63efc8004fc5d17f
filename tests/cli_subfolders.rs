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

/// A project with the submodule `vendor/lib`, in which `core/` is hidden by the policy file at `policy`.
fn with_submodule(policy: &str, pattern: &str) -> World {
    let world = World::new();
    world.git(&["init", "../lib"]);
    world.git(&["-C", "../lib", "commit", "--allow-empty", "-m", "start"]);
    world.git(&["-c", "protocol.file.allow=always", "submodule", "add", "../lib", "vendor/lib"]);
    world.write("vendor/lib/core/a.c", "double flux = limiter(slope_left, slope_right) * 4711;\n");
    world.write("vendor/lib/open.c", "int open;\n");
    world.write(policy, &format!("paths.hidden = ['{pattern}']"));
    world.git(&["-C", "vendor/lib", "add", "."]);
    world.git(&["-C", "vendor/lib", "commit", "-m", "code"]);
    world
}

#[test]
fn what_is_hidden_in_a_submodule_is_out_of_reach_by_either_policy() {
    for (policy, pattern) in [(".drystone.toml", "/vendor/lib/core/"), ("vendor/lib/.drystone.toml", "/core/")] {
        let world = with_submodule(policy, pattern);
        for (command, verdict) in [
            ("cat vendor/lib/core/a.c", "deny"),
            ("git submodule foreach 'cat core/a.c'", "deny"),
            ("git submodule foreach --recursive cat core/a.c", "deny"),
            ("git submodule foreach 'cat $toplevel/$sm_path/core/a.c'", "deny"),
            ("git submodule foreach 'cat open.c'", "allow"),
            ("git submodule foreach git status", "allow"),
            ("git grep --recurse-submodules limiter -- vendor", "deny"),
            ("git grep limiter -- vendor", "allow"),
            ("git -C vendor/lib worktree add ../../tmp-copy", "deny"),
        ] {
            let answer = run(world.command(BINARY).arg("hook"), world.bash(command).to_string());
            assert_eq!(answer.verdict(), verdict, "{command} with {policy}");
        }
    }
}

#[test]
fn the_log_follows_a_project_that_is_renamed() {
    let world = World::new();
    run(world.command(BINARY).arg("hook"), world.bash("touch before-the-move").to_string());
    std::fs::rename(world.path(""), world.path("../renamed")).unwrap();
    let renamed = world.path("").parent().unwrap().join("renamed");
    let said = run(world.command(BINARY).current_dir(renamed).arg("log"), "").stdout;
    assert!(said.contains("before-the-move"), "{said}");
}
