//! The budget: what goes when the history is full, and what stays.

use std::fs;
use std::io::Write;

use super::{STATE, World, noise, survey};

const MIB: u64 = 1 << 20;

#[test]
fn a_file_that_grows_costs_little_more_than_it_grew_by() {
    let world = World::committed();
    fs::write(world.path("dev.log"), noise(2 * MIB)).unwrap();
    for number in 0..20 {
        writeln!(fs::File::options().append(true).open(world.path("dev.log")).unwrap(), "line {number}").unwrap();
        world.play_unseen("true");
    }
    assert!(world.stored_bytes() < 4 * MIB, "{}", world.stored_bytes());
}

#[test]
fn versions_between_an_agents_edits_go_first_and_in_silence() {
    let world = World::committed();
    world.set_budget("8 MiB");
    let mine = noise(2 * MIB);
    fs::write(world.path("bundle"), &mine).unwrap();
    world.write("notes", "the only copy");
    let start = world.tree();
    world.play_unseen("rm notes");
    for _ in 0..10 {
        world.play_unseen("head -c 2M /dev/urandom > bundle");
    }
    assert!(world.stored_bytes() <= 8 * MIB, "{}", world.stored_bytes());
    assert_eq!(world.summary()["warnings"], serde_json::json!([]));
    world.drystone(&["rewind", "--yes"]).succeeds();
    assert!(world.tree() == start);
}

#[test]
fn an_only_copy_goes_last_the_large_before_the_small_and_the_user_is_told() {
    let world = World::committed();
    world.set_budget("8 MiB");
    world.write("notes", "the only copy");
    world.play_unseen("rm notes");
    for number in 0..6 {
        world.play_unseen(&format!("head -c 2M /dev/urandom > result-{number}"));
        world.play_unseen(&format!("rm result-{number}"));
    }
    assert!(world.stored_bytes() <= 8 * MIB, "{}", world.stored_bytes());
    assert!(world.summary()["warnings"].to_string().contains("have lost a saved version: result-0"));
    for name in ["notes", "result-5"] {
        world.drystone(&["undo", "last", name]).succeeds();
        assert!(world.path(name).exists());
    }
    world.drystone(&["undo", "last", "result-0"]).fails_with("no longer kept");
}

#[test]
fn data_never_crowds_out_a_source_file() {
    let world = World::committed();
    world.set_budget("4 MiB");
    world.sh("mkdir data; for n in $(seq 40); do head -c 100k /dev/urandom > data/$n; done");
    world.play_unseen("true");
    fs::write(world.path("src/new.py"), noise(200 << 10)).unwrap();
    world.play_unseen("rm src/new.py");
    world.drystone(&["undo", "last"]).succeeds();
    assert!(world.path("src/new.py").exists());
}

#[test]
fn the_budget_covers_all_projects_and_an_idle_ones_spare_copies_go_first() {
    let mut world = World::committed();
    world.set_budget("8 MiB");
    world.sh("head -c 5M /dev/urandom > large; echo mine > notes; git init -q ../other");
    world.play_unseen("rm notes");
    let first = std::mem::replace(&mut world.project, world.home.join("other"));
    world.sh("head -c 5M /dev/urandom > large");
    world.play_unseen("rm large");
    let all: usize = survey(&world.path(STATE).join("history")).values().map(|(_, _, content)| content.len()).sum();
    assert!(all as u64 <= 8 * MIB, "{all}");
    world.drystone(&["undo", "last"]).succeeds();
    world.project = first;
    world.drystone(&["undo", "last"]).succeeds();
    assert_eq!(world.read("notes"), "mine\n");
}

#[test]
fn a_restore_keeps_what_it_displaces_whatever_its_size() {
    let world = World::committed();
    world.set_budget("2 MiB");
    world.write("results", "small");
    let large = noise(5 * MIB);
    world.around(&world.shell_call("make"), || fs::write(world.path("results"), &large).unwrap());
    world.drystone(&["undo", "last"]).succeeds();
    assert_eq!(world.read("results"), "small");
    world.play_unseen("head -c 1M /dev/urandom > more");
    world.drystone(&["undo", "last", "results"]).succeeds();
    assert!(fs::read(world.path("results")).unwrap() == large);
}

#[test]
fn what_is_too_large_to_save_and_was_only_moved_is_moved_back() {
    let world = World::committed();
    world.set_budget("1 MiB");
    world.sh("mkdir data; head -c 2M /dev/urandom > data/raw; echo mine > data/notes; mkdir -p node_modules/a; touch node_modules/a/b");
    let start = world.tree();
    world.play_unseen("mv data moved; mv node_modules old-modules");
    world.drystone(&["rewind", "--yes"]).succeeds();
    assert!(world.tree() == start);
}

#[test]
fn a_budget_is_a_size_in_the_users_own_policy() {
    let world = World::committed();
    for size in ["20 GiB", "20gb", "1.5 GiB", "500\u{a0}MiB"] {
        world.set_budget(size);
        assert_eq!(world.judge("ls"), "allow", "{size}");
    }
    for size in ["20", "lots", "1 KiB"] {
        world.set_budget(size);
        world.hook(world.shell_call("ls")).fails_with("such as \"20 GiB\"");
    }
    world.set_budget("1 GiB");
    world.write(".drystone.toml", "undo.budget = '1 MiB'");
    world.hook(world.shell_call("ls")).fails_with("only in the user's or the system's policy");
}

#[test]
fn moving_what_is_too_large_to_save_into_a_tools_folder_is_asked_about() {
    let world = World::committed();
    world.set_budget("1 MiB");
    world.sh("head -c 2M /dev/urandom > raw; echo mine > notes; mkdir -p data node_modules/a");
    assert_eq!(world.judge("mv raw node_modules/"), "ask");
    assert_eq!(world.judge("mv raw data/"), "allow");
    assert_eq!(world.judge("mv notes node_modules/"), "allow");
}
