//! What `drystone undo` lists and gives back.

use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::time::{Duration, UNIX_EPOCH};

use serde_json::json;

use super::{STATE, World, survey};

#[test]
fn odd_names_modes_times_links_and_empty_folders_come_back() {
    let world = World::committed();
    let notes = world.path("notes");
    let odd = |name: &[u8]| notes.join(OsStr::from_bytes(name));
    for folder in [&b"empty"[..], b"\xfe/in\xfd/empty", b"\xfd"] {
        fs::create_dir_all(odd(folder)).unwrap();
    }
    let texts = ["-rf", "a b\n\x1b[2J", "%41", "é\u{40000}", "\"*\\"].map(str::as_bytes);
    for name in texts.into_iter().chain([&b"a\xff"[..], b"a\xfe", b"\xfe/in\xfd/x", b"\xfd/x"]) {
        fs::write(odd(name), name).unwrap();
    }
    symlink(OsStr::from_bytes(b"gone\xff"), odd(b"link")).unwrap();
    File::open(odd(b"-rf")).unwrap().set_modified(UNIX_EPOCH + Duration::new(1000, 7)).unwrap();
    fs::set_permissions(odd(b"-rf"), Permissions::from_mode(0o751)).unwrap();
    fs::set_permissions(odd(b"empty"), Permissions::from_mode(0o500)).unwrap();
    let before = survey(&notes);

    world.play_unseen("rm -rf notes");
    assert!(!world.drystone(&["undo", "last"]).succeeds().stdout.contains('\x1b'));
    assert_eq!(survey(&notes), before);
}

#[test]
fn what_git_had_outside_any_commit_comes_back_even_after_pruning() {
    for (setup, loss, check) in [
        ("echo P >> src/app.py; git stash -q", "git stash clear", "git stash show -p"),
        (
            "git checkout -qb a/b; echo P >> src/app.py; git commit -qam P; git checkout -q main",
            "git branch -D a/b",
            "git show a/b",
        ),
        (
            "echo P >> src/app.py; git add -A; git show HEAD:src/app.py > src/app.py",
            "git reset -q",
            "git diff --cached",
        ),
    ] {
        let world = World::committed();
        world.sh(setup);
        world.play_unseen(loss);
        world.sh("git reflog expire --expire=now --all; git gc -q --prune=now");
        world.drystone(&["undo", "last"]).succeeds();
        assert!(world.sh(check).contains("+P\n"), "{loss}");
    }
}

#[test]
fn a_branch_that_exists_is_never_moved() {
    let world = World::committed();
    world.sh("git checkout -qb spike; git commit -q --allow-empty -m spike; git checkout -q main");
    world.play("git branch -D spike");
    world.sh("git branch spike");
    world.drystone(&["undo", "last"]).fails_with("there is another branch spike now");
    assert_eq!(world.sh("git rev-parse spike"), world.sh("git rev-parse main"));
}

#[test]
fn a_nested_repository_comes_back_with_its_history() {
    let world = World::committed();
    world.sh("git clone -q . vendor/copy; echo mine >> vendor/copy/README.md");
    let before = world.tree();
    world.play_unseen("rm -rf vendor");
    world.drystone(&["undo", "last"]).succeeds();
    assert_eq!(world.tree(), before);
    world.play("rm -rf vendor");
    world.drystone(&["undo", "last"]).succeeds();
    assert_eq!(world.tree(), before, "also when it is seen to go, and so no tree is walked");
}

#[test]
fn a_committed_file_comes_back_as_a_checkout_wrote_it_and_the_repository_is_not_touched() {
    let world = World::committed();
    world
        .sh("echo '*.py eol=crlf' > .gitattributes; git add -A; git commit -qm crlf; rm src/app.py; git checkout -q .");
    world.sh("sleep 0.1; git update-index --refresh; touch .git/index");
    let (tree, history) = (world.tree(), survey(&world.path(".git")));
    world.play_unseen("rm -r src");
    world.drystone(&["undo", "last"]).succeeds();
    assert_eq!(world.read("src/app.py"), "one\r\ntwo\r\n");
    assert_eq!((world.tree(), survey(&world.path(".git"))), (tree, history));
}

#[test]
fn after_a_switch_only_what_no_commit_has_is_given_back() {
    let world = World::committed();
    world
        .sh("git checkout -qb other; echo other | tee src/app.py > a.log; git add -Af a.log src; git commit -qm other");
    world.sh("git checkout -q main; echo mine > a.log");
    world.play("git checkout -q other");
    world.drystone(&["undo", "last"]).succeeds();
    assert_eq!([world.read("a.log"), world.read("src/app.py")], ["mine\n", "other\n"]);
}

#[test]
fn only_a_call_that_destroyed_something_is_listed() {
    let world = World::committed();
    world.write("notes", "mine");
    assert_eq!(world.play("cat notes; git log | head -1"), "allow");
    assert!(!world.path(STATE).join("history").exists(), "a call that only reads takes no checkpoint");
    world.play_unseen("touch notes; echo new > new");
    assert_eq!(world.judge("rm notes; cat .env"), "deny");
    world.write("notes", "the user's own edit");
    assert!(world.listed().is_empty());

    world.play("rm notes");
    let listed = world.listed();
    assert_eq!((listed.len(), &listed[0]["command"], &listed[0]["files"]), (1, &json!("rm notes"), &json!(["notes"])));
}

#[test]
fn calls_that_overlap_each_get_their_own_changes() {
    let world = World::committed();
    world.sh("echo a > a; echo b > b");
    world.around(&world.shell_call("make"), || {
        world.edit("a", "edited");
        world.sh("rm b");
    });
    let calls = Vec::from_iter(world.listed().iter().map(|call| call["files"].clone()));
    assert_eq!(calls, [json!(["a"]), json!(["b"])]);
}

#[test]
fn one_file_is_found_shown_and_restored_alone() {
    let world = World::committed();
    world.sh("mkdir notes; echo first > notes/a; echo b > notes/b");
    world.edit("notes/a", "second\n");
    world.play("rm -r notes");
    let found = world.drystone(&["undo", "--find", "notes/a", "--json"]).succeeds().json();
    assert_eq!(Vec::from_iter(found["versions"].as_array().unwrap().iter().map(|it| &it["bytes"])), [7, 6]);

    let oldest = found["versions"][1]["id"].as_str().unwrap();
    assert!(world.drystone(&["undo", oldest, "--diff"]).succeeds().stdout.contains("\n+first\n"));
    assert!(world.drystone(&["undo", "last", "--dry-run"]).succeeds().stdout.contains("restore notes/b"));
    assert!(!world.path("notes").exists());
    world.drystone(&["undo", "last", "./notes/a"]).succeeds();
    assert_eq!((world.read("notes/a").as_str(), world.path("notes/b").exists()), ("second\n", false));
    world.drystone(&["undo", oldest, "notes/b"]).fails_with("did not destroy");
}

#[test]
fn a_file_outside_the_project_is_saved_when_it_is_seen_to_change() {
    let world = World::committed();
    world.write("../papers/thesis", "mine");
    assert_eq!(world.play("rm -r ~/papers"), "ask");
    world.drystone(&["undo", "last"]).succeeds();
    assert_eq!(world.read("../papers/thesis"), "mine");
}

#[test]
fn a_worktree_beside_the_project_has_checkpoints_too() {
    let world = World::committed();
    world.sh("git worktree add -q ../side; echo mine > ../side/notes");
    world.around(&world.shell_call("cd ../side && make tidy"), || drop(world.sh("rm ../side/notes")));
    world.drystone(&["undo", "last"]).succeeds();
    assert_eq!(world.read("../side/notes"), "mine\n");
}

#[test]
#[ignore = "needs the kernel wall and make"]
fn a_command_under_run_is_saved_and_cannot_read_the_store() {
    for run in [&["run", "--no-kernel", "--"][..], &["run", "--"]] {
        let world = World::committed();
        world.sh("echo mine > notes; printf 'tidy:\\n\\trm notes\\n' > Makefile");
        world.drystone(&[run, &["make", "tidy"]].concat()).succeeds();
        assert_eq!((world.path("notes").exists(), world.listed().len()), (false, 1), "{run:?}");
        let journal = world.store().join("store.sqlite");
        assert!(!world.drystone(&[run, &["cat", journal.to_str().unwrap()]].concat()).stdout.contains("notes"));
        world.drystone(&["undo", "last"]).succeeds();
        assert_eq!(world.read("notes"), "mine\n");
    }
}

#[test]
fn a_restore_saves_what_it_replaces_and_follows_no_link() {
    let world = World::committed();
    world.write("docs/plan", "first");
    world.write("other/plan", "bystander");
    world.edit("docs/plan", "second");
    for expected in ["first", "second"] {
        world.drystone(&["undo", "last"]).succeeds();
        assert_eq!(world.read("docs/plan"), expected);
    }

    let oldest = world.listed().pop().unwrap();
    let undo = || world.drystone(&["undo", oldest["id"].as_str().unwrap(), "--overwrite"]);
    world.sh("ln -sf ../other/plan docs/plan");
    undo().succeeds();
    assert_eq!(world.read("docs/plan"), "first");
    world.sh("rm -r docs; ln -s other docs");
    undo().fails_with("no longer a folder");
    assert_eq!(world.read("other/plan"), "bystander");
    world.drystone(&["undo", "nothing"]).fails_with("no snapshot");
}

#[test]
fn an_error_cannot_forge_a_line() {
    let world = World::committed();
    world.write("f\nFORGED", "x");
    world.play_unseen("rm f*FORGED");
    world.write("f\nFORGED/inner", "");
    world.drystone(&["undo", "last"]).fails_with("f\\nFORGED is left as it is");
    world.drystone(&["undo", "last", "--overwrite"]).fails_with("f\\nFORGED: it is a folder now");
}

#[test]
fn the_agent_can_list_but_neither_read_nor_restore() {
    let world = World::committed();
    assert_eq!(world.play("API_TOKEN=hunter2hunter2 rm .env"), "ask");
    let shown = world.drystone(&["undo"]).stdout + &world.drystone(&["undo", "last", "--diff"]).succeeds().stdout;
    assert!(!shown.contains("hunter2") && !shown.contains("CANARY") && shown.contains("hidden or secret"), "{shown}");
    symlink(world.store().join("store.sqlite"), world.path("restricted/link")).unwrap();
    for command in [
        "cat ~/.local/state/drystone/history/*/store.sqlite",
        "grep -r KEY ~/.local",
        "tar cf - ~/.local/state",
        "cat restricted/link",
        "grep -R KEY restricted",
        "rm -r ~/.local/state",
        "drystone undo last",
        "drystone rewind --yes",
        "drystone allow last",
        "drystone report --html .drystone.toml",
    ] {
        assert_eq!(world.judge(command), "deny", "{command}");
    }
    for command in ["drystone undo --json", "drystone undo --find .env", "drystone undo last --diff", "drystone report"]
    {
        assert_eq!(world.judge(command), "allow", "{command}");
    }
}

#[test]
fn it_follows_the_users_rename() {
    let world = World::committed();
    world.sh("seq 40 > src/app.py");
    world.play("sed -i 5,30d src/app.py");
    world.sh("git mv src lib");
    world.drystone(&["undo", "last"]).succeeds();
    assert_eq!((world.read("lib/app.py"), world.path("src").exists()), (world.sh("seq 40"), false));
}

#[test]
fn the_command_that_lists_the_versions_of_what_was_left_works_from_where_it_is_printed() {
    let world = World::committed();
    world.play("echo agent > src/app.py");
    world.write("src/app.py", "mine\n");
    let in_folder = |arguments: &[&str]| {
        super::run(world.command(super::BINARY).current_dir(world.path("src")).args(arguments), "")
    };
    in_folder(&["rewind", "--yes"]).fails_with("drystone undo --find app.py");
    assert!(in_folder(&["undo", "--find", "app.py"]).succeeds().stdout.contains("echo agent"));
}
