//! The checkpoints of release 0.2.0 come into the history whole.
//!
//! `release/0.2.0.tar.gz` is a home in which that release has worked, and `release/make-0.2.0.sh` tells what it did there.

#![cfg(unix)]

mod common;

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use common::{World, run};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

const CHECKPOINTS: &str = "../.local/state/drystone/checkpoints";

fn store_of(world: &World, root: &Path) -> PathBuf {
    let digest = Sha256::digest(root.to_str().unwrap());
    world.path(CHECKPOINTS).join(digest[..8].iter().map(|byte| format!("{byte:02x}")).collect::<String>())
}

fn unpacked() -> World {
    let mut world = World::new();
    let old_home = PathBuf::from(format!("/tmp/drystone-release/{:0100}", 0));
    let padding = old_home.as_os_str().len() - world.home.as_os_str().len() - 1;
    world.home.push("h".repeat(padding));
    world.project = world.home.join("project");
    fs::create_dir_all(&world.project).unwrap();
    let archive = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/release/0.2.0.tar.gz");
    run(world.command("tar").args(["-xpzf", archive, "-C", ".."]), "").succeeds();

    let mut files = ["../listed.json", "../side/.git", ".git/worktrees/side/gitdir"].map(|it| world.path(it)).to_vec();
    for tree in ["project", "side"] {
        let store = store_of(&world, &world.home.join(tree));
        fs::rename(store_of(&world, &old_home.join(tree)), &store).unwrap();
        files.extend(fs::read_dir(store).unwrap().map(|file| file.unwrap().path()).filter(|file| file.is_file()));
    }
    files.iter().for_each(|file| respell(file, old_home.to_str().unwrap(), world.home.to_str().unwrap()));
    world
}

/// Puts one path in the place of another that is as long, and mends the checksums of the records.
fn respell(file: &Path, old: &str, new: &str) {
    let (mut bytes, written) = (fs::read(file).unwrap(), fs::metadata(file).unwrap().modified().unwrap());
    for at in Vec::from_iter(memchr::memmem::find_iter(&bytes, old)) {
        bytes[at..][..new.len()].copy_from_slice(new.as_bytes());
    }
    let mut rest = &mut bytes[..];
    while rest.starts_with(b"drystone") {
        let length = u64::from_le_bytes(rest[13..21].try_into().unwrap()) as usize;
        let record;
        (record, rest) = rest.split_at_mut(21 + length);
        let checksum = crc32fast::hash(&record[12..]);
        record[8..12].copy_from_slice(&checksum.to_le_bytes());
    }
    fs::write(file, bytes).unwrap();
    File::open(file).unwrap().set_modified(written).unwrap();
}

/// What a listing of `undo` says of each call.
fn calls_in(listing: &Value) -> Vec<Value> {
    let facts =
        |call: &Value| json!(["id", "time", "command", "session", "cause", "files", "git"].map(|name| &call[name]));
    listing["snapshots"].as_array().unwrap().iter().map(facts).collect()
}

fn listed(world: &World) -> Value {
    world.drystone(&["undo", "--json"]).succeeds().json()
}

fn id_of(world: &World, command: &str) -> String {
    let listing = world.read_json("../listed.json");
    let call = listing["snapshots"].as_array().unwrap().iter().find(|call| call["command"] == command).unwrap();
    call["id"].as_str().unwrap().to_owned()
}

fn undo(world: &World, command: &str) {
    world.drystone(&["undo", &id_of(world, command)]).succeeds();
}

fn old_stores(world: &World) -> usize {
    fs::read_dir(world.path(CHECKPOINTS)).unwrap().count()
}

#[test]
fn every_call_is_listed_as_it_was_and_the_old_stores_go() {
    let world = unpacked();
    assert_eq!(calls_in(&listed(&world)), calls_in(&world.read_json("../listed.json")));
    assert_eq!(old_stores(&world), 0);
}

#[test]
fn files_come_back_byte_for_byte() {
    let world = unpacked();
    for command in ["rm -r drafts", "rm word.rot run.bat", "rm aside.txt", "rm ../papers/thesis.txt"] {
        undo(&world, command);
    }
    assert_eq!(world.read("drafts/latest"), "the only copy\n");
    assert_eq!(fs::metadata(world.path("drafts/plan.md")).unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!([world.read("word.rot"), world.read("run.bat")], ["committed word.rot\n", "one\r\ntwo\r\n"]);
    assert_eq!([world.read("../side/aside.txt"), world.read("../papers/thesis.txt")], ["aside\n", "thesis\n"]);

    // It was deleted after the last checkpoint.
    let found = world.drystone(&["undo", "--find", "later.txt", "--json"]).succeeds().json();
    world.drystone(&["undo", found["versions"][0]["id"].as_str().unwrap(), "later.txt"]).succeeds();
    assert_eq!(world.read("later.txt"), "later\n");
}

#[test]
fn what_git_has_pruned_comes_back() {
    let world = unpacked();
    for command in ["git branch -q -D idea", "git stash drop -q", "git reset -q b.txt"] {
        undo(&world, command);
    }
    let shown = ["idea:idea.txt", "stash:a.txt", ":b.txt"].map(|name| world.git(&["show", name]));
    assert_eq!(shown, ["idea\n", "stashed\n", "staged\n"]);
}

#[test]
fn a_file_that_git_has_only_in_part_is_named_and_not_replaced() {
    let world = unpacked();
    world.drystone(&["undo", &id_of(&world, "rm book.nb")]).fails_with("book.nb");
    assert!(!world.path("book.nb").exists());
}

#[test]
fn a_session_is_rewound_with_or_without_the_users_work() {
    for (more, keeps_users_work) in [(&[][..], true), (&["--all"], false)] {
        let world = unpacked();
        let rewind = world.drystone(&[&["rewind", "start", "--session", "second", "--yes"], more].concat());
        // The call that deleted this has never ended.
        assert_eq!(rewind.stderr.contains("thesis.txt is left as it is"), keeps_users_work, "{rewind:?}");
        let files = ["main.c", "old.c", "notes.txt"].map(|name| world.read(name));
        assert_eq!(files, ["committed main.c\n", "committed old.c\n", "notes\n"]);
        assert!(!world.path("new.txt").exists() && !world.path("drafts").exists());
        assert_eq!(world.path("mine.txt").exists(), keeps_users_work);
    }
}

#[test]
fn a_hook_runs_no_filter_and_leaves_that_to_a_command() {
    let world = unpacked();
    let witness = world.home.join("filter-has-run");
    world.git(&["config", "filter.rot.smudge", &format!("touch {}; tr a-z n-za-m", witness.display())]);
    assert_eq!(world.hook(world.bash("make")).verdict(), "allow");
    assert!(!witness.exists());
    assert_eq!(old_stores(&world), 1);

    assert_eq!(calls_in(&listed(&world)), calls_in(&world.read_json("../listed.json")));
    undo(&world, "rm word.rot run.bat");
    assert_eq!(world.read("word.rot"), "committed word.rot\n");
    assert_eq!(old_stores(&world), 0);
}

#[test]
fn a_damaged_store_gives_up_the_rest_and_stays() {
    let world = unpacked();
    let journal = store_of(&world, &world.project).join("journal");
    let mut bytes = fs::read(&journal).unwrap();
    let at = memchr::memmem::find(&bytes, b"echo new").unwrap();
    bytes[at] ^= 1;
    fs::write(&journal, bytes).unwrap();

    let calls = calls_in(&listed(&world));
    assert_eq!(calls, calls_in(&world.read_json("../listed.json")));
    assert_eq!(world.drystone(&["undo"]).stderr.matches("is damaged").count(), 1);
    assert_eq!(calls_in(&listed(&world)), calls);
    assert!(journal.exists());
    world.drystone(&["rewind", "start", "--session", "second", "--all", "--yes"]).fails_with("cannot be rewound");
    undo(&world, "rm -r drafts");
    assert_eq!(world.read("drafts/plan.md"), "the only copy\n");
}

#[test]
fn a_removed_worktree_keeps_its_history() {
    let world = unpacked();
    fs::remove_dir_all(world.path("../side")).unwrap();
    world.git(&["worktree", "prune"]);
    undo(&world, "rm aside.txt");
    assert_eq!(world.read("../side/aside.txt"), "aside\n");
}

#[test]
fn a_stranger_at_the_path_gets_none_of_it() {
    let world = unpacked();
    fs::rename(&world.project, world.home.join("elsewhere")).unwrap();
    world.write("main.c", "committed main.c\n");
    assert_eq!(listed(&world)["snapshots"], json!([]));
    assert_eq!(old_stores(&world), 2);
}

#[test]
fn the_stores_of_a_project_that_is_never_opened_again_can_be_seen_and_freed() {
    let mut world = unpacked();
    let gone = std::mem::replace(&mut world.project, world.home.join("papers"));
    fs::remove_dir_all(&gone).unwrap();
    assert!(world.drystone(&["undo", "--forget", "--all", "--dry-run"]).succeeds().stdout.contains("side"));
    world.drystone(&["undo", "--forget", "--project", gone.to_str().unwrap(), "--yes"]).succeeds();
    assert_eq!(old_stores(&world), 1);
    world.drystone(&["undo", "--forget", "--all", "--yes"]).succeeds();
    assert_eq!(old_stores(&world), 0);
}

#[test]
fn whoever_follows_the_changelog_keeps_policy_wiring_log_and_history() {
    let world = unpacked();
    let home = world.home.to_str().unwrap();
    let wiring: serde_json::Map<String, Value> =
        serde_json::from_str(include_str!("release/0.2.0-wiring.json")).unwrap();
    for (name, text) in &wiring {
        world.write(name, &text.as_str().unwrap().replace("{BINARY}", common::BINARY).replace("{HOME}", home));
    }
    respell(
        &world.path("../.local/state/drystone/log/current.jsonl"),
        &format!("/tmp/drystone-release/{:0100}", 0),
        home,
    );
    world.hook(world.bash("cat c.txt")).fails_with("paths.hidden");

    world.drystone(&["init"]).succeeds();
    assert_eq!(world.read(".drystone.toml"), wiring[".drystone.toml"].as_str().unwrap());
    world.hook(world.bash("cat c.txt")).fails_with("paths.hidden");
    let report = world.drystone(&["doctor"]).succeeds().stdout;
    assert_eq!(report.matches("is there, and answers").count(), 3, "{report}");
    assert_eq!(world.read_json(".claude/settings.local.json")["model"], "opus");
    assert!(world.drystone(&["log"]).succeeds().stdout.contains("git stash drop -q"));
    undo(&world, "rm -r drafts");
    assert_eq!(world.read("drafts/plan.md"), "the only copy\n");
}
