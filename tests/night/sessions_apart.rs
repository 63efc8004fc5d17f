//! Taking back one session's work, and keeping the user's and other sessions'.

use std::fs;
use std::time::{Duration, SystemTime};

use serde_json::json;

use super::{BINARY, World, run};

#[test]
fn three_writers_of_one_file_are_told_apart() {
    let world = World::committed();
    world.sh("seq 9 > shared");
    world.play_in("one", "sed -i s/2/one/ shared; echo one >> shared; touch by-one");
    world.sh("sed -i s/5/user/ shared; echo user >> shared; touch by-user");
    world.play_in("two", "sed -i s/8/two/ shared; touch by-two");
    world.play_in("one", "sed -i /user/d shared; rm by-user");
    let end = world.tree();

    let plan = world.drystone(&["rewind", "--session", "one", "--dry-run"]).succeeds().stdout;
    assert!(plan.contains("merge shared") && plan.contains("keep by-two") && world.tree() == end, "{plan}");
    for _ in 0..2 {
        world.drystone(&["rewind", "--session", "one", "--yes"]).succeeds();
        assert_eq!(world.sh("xargs < shared; ls by-*"), "1 2 3 4 user 6 7 two 9 user\nby-two\nby-user\n");
    }
    world.drystone(&["undo", "last"]).succeeds();
    assert_eq!(world.tree(), end);
    world.drystone(&["rewind", "--session", "one", "--all", "--yes"]).succeeds();
    assert_eq!(world.sh("xargs < shared; ls | grep -c by- || true"), "1 2 3 4 5 6 7 8 9\n0\n");
}

#[test]
fn a_file_that_cannot_be_merged_is_left_and_named_and_the_rest_goes_back() {
    let world = World::committed();
    world.play("echo agent > src/app.py; echo agent > README.md");
    world.write("src/app.py", "user\n");
    world.drystone(&["rewind", "--yes"]).fails_with("src/app.py is left as it is");
    assert_eq!([world.read("src/app.py"), world.read("README.md")], ["user\n", "demo\n"]);
}

#[test]
fn undo_keeps_a_later_edit_and_builds_notice() {
    let world = World::committed();
    world.sh("seq 9 > notes; touch -d 2020-01-01 notes README.md");
    world.play("sed -i 3d notes README.md; echo more >> README.md");
    world.sh("echo mine >> notes");
    world.drystone(&["undo", "last"]).succeeds();
    assert_eq!(world.sh("xargs < notes"), "1 2 3 4 5 6 7 8 9 mine\n");
    let changed = fs::metadata(world.path("README.md")).unwrap().modified().unwrap();
    assert!(changed > SystemTime::now() - Duration::from_secs(3600));
}

#[test]
fn a_change_during_a_call_that_never_ended_is_shown_and_asked_about() {
    let world = World::committed();
    world.judge("npm test");
    world.write("README.md", "mine\n");
    assert_eq!(world.listed()[0]["doubtful"], true);
    let declined = run(world.command(BINARY).args(["undo", "last"]), "n\n");
    assert!(declined.stderr.contains("-mine\n+demo"), "{declined:?}");
    declined.fails_with("nothing was changed");
    world.drystone(&["rewind", "--yes"]).fails_with("somebody else may have made this change");
    assert_eq!(world.read("README.md"), "mine\n");
    run(world.command(BINARY).args(["undo", "last"]), "y\n").succeeds();
    assert_eq!(world.read("README.md"), "demo\n");
}

#[test]
fn an_edit_during_another_sessions_build_is_the_editors() {
    let world = World::committed();
    let mut build = world.shell_call("make");
    build["session_id"] = json!("builder");
    world.around(&build, || {
        world.edit("README.md", "edited");
        world.write("built", "");
    });
    world.drystone(&["rewind", "--session", "builder", "--yes"]).succeeds();
    assert_eq!((world.read("README.md").as_str(), world.path("built").exists()), ("edited", false));
}

#[test]
fn what_the_user_writes_between_two_calls_is_not_discarded_unasked() {
    let world = World::committed();
    world.edit("src/app.py", "the agent's");
    assert_eq!(world.judge("git checkout src/app.py"), "allow");
    world.write("src/app.py", "the user's");
    assert_eq!(world.judge("git checkout src/app.py"), "ask");
}

#[test]
fn a_session_in_another_worktree_is_taken_back_unasked_only_by_name() {
    let mut world = World::committed();
    world.sh("git worktree add -q inner");
    let inner = world.path("inner");
    let main = std::mem::replace(&mut world.project, inner);
    world.play_in("inner", "touch junk");
    world.project = main;
    world.drystone(&["rewind", "--yes"]).fails_with("drystone rewind start --session inner");
    world.drystone(&["rewind", "--session", "inner", "--yes"]).succeeds();
    assert_eq!((world.path("inner/junk").exists(), world.path("inner/README.md").exists()), (false, true));
}

#[test]
fn an_edit_while_a_call_waits_for_a_yes_is_not_taken_back() {
    let world = World::committed();
    let mut event = world.shell_call("make");
    world.hook(&event).succeeds();
    world.write("README.md", "typed while the question was open");
    std::thread::sleep(Duration::from_millis(3200));
    world.write("built", "");
    event["duration_ms"] = json!(20);
    world.report_end(&event);
    world.drystone(&["rewind", "--yes"]).fails_with("README.md is left as it is");
    assert_eq!((world.read("README.md").starts_with("typed"), world.path("built").exists()), (true, false));
}

#[test]
fn what_a_background_job_may_have_done_is_neither_the_users_nor_another_sessions() {
    for input in [json!({"command": "make", "run_in_background": true}), json!({"command": "(make &); true"})] {
        let world = World::committed();
        world.around(&world.call("Bash", input), || world.write("early", ""));
        std::thread::sleep(Duration::from_millis(30));
        let mut other = world.shell_call("make");
        other["session_id"] = json!("other");
        world.around(&other, || world.write("late", ""));
        world.drystone(&["rewind", "--session", "other", "--yes"]).fails_with("late is left as it is");
        world.drystone(&["rewind", "--session", "night", "--yes"]).fails_with("late is left as it is");
        assert_eq!((world.path("early").exists(), world.path("late").exists()), (false, true));
    }
}

#[test]
fn a_deletion_after_a_call_that_never_ended_is_left_to_the_user() {
    let world = World::committed();
    world.judge("npm test");
    world.sh("rm README.md");
    world.drystone(&["rewind", "--yes"]).fails_with("README.md is left as it is");
    assert!(!world.path("README.md").exists());
}

#[test]
fn an_edit_is_taken_back_from_a_file_that_the_user_has_moved() {
    let world = World::committed();
    world.play("echo agent >> README.md; echo agent >> src/app.py; echo new > src/new.py");
    world.sh("mv README.md README.txt; mv src lib; sed 1s/one/mine/ lib/app.py > ../next; cat ../next > lib/app.py");
    world.drystone(&["rewind", "--yes"]).succeeds();
    assert_eq!([world.read("README.txt"), world.read("lib/app.py")], ["demo\n", "mine\ntwo\n"]);
    assert!(!world.path("lib/new.py").exists() && !world.path("src").exists());
}

#[test]
fn the_users_text_in_a_file_that_the_session_made_and_deleted_comes_back() {
    let world = World::committed();
    world.play("echo agent > notes");
    world.sh("echo mine >> notes");
    world.play("rm notes");
    world.drystone(&["rewind", "--yes"]).fails_with("notes is not as it was");
    assert_eq!(world.read("notes"), "agent\nmine\n");
}

#[test]
fn two_sessions_that_have_added_to_one_file_can_both_be_taken_back() {
    let world = World::committed();
    world.play_in("one", "echo one >> README.md");
    world.play_in("two", "echo two >> README.md");
    for session in ["one", "two"] {
        world.drystone(&["rewind", "--session", session, "--yes"]).succeeds();
    }
    assert_eq!(world.read("README.md"), "demo\n");
}

#[test]
fn a_builds_old_output_does_not_come_back_as_newer_than_the_users_edit() {
    let world = World::committed();
    world.sh("echo '*.o' >> .git/info/exclude; echo old > app.o; touch -d 2020-01-01 app.o");
    world.play_unseen("echo new > app.o");
    world.write("src/app.py", "mine");
    world.drystone(&["rewind", "--yes"]).succeeds();
    assert_eq!(world.sh("cat app.o; find src/app.py -newer app.o"), "old\nsrc/app.py\n");
}

#[test]
fn a_night_that_was_stashed_and_popped_can_still_be_taken_back() {
    let world = World::committed();
    let start = world.tree();
    world.play("echo agent >> README.md; echo new > new; rm src/app.py");
    world.sh("git stash -qu");
    world.summary();
    world.sh("git stash pop -q");
    world.drystone(&["rewind", "--yes"]).succeeds();
    assert_eq!(world.tree(), start);
}

#[test]
fn a_stash_that_the_session_has_popped_comes_back() {
    let world = World::committed();
    world.sh("echo mine >> README.md; git stash -q");
    world.play("git stash pop -q");
    world.drystone(&["rewind", "--yes"]).succeeds();
    assert!(world.read("README.md") == "demo\n" && world.sh("git stash show -p").contains("+mine"));
}

#[test]
fn a_file_that_was_moved_and_edited_is_followed_and_a_copy_is_not() {
    let world = World::committed();
    world.sh("seq 100 > old");
    world.play("sed -i s/^3$/agent/ old; echo licence > theirs");
    world.sh("sed s/^90$/mine/ old > new; rm old theirs; sleep 0.02; echo licence > mine");
    world.drystone(&["rewind", "--yes"]).succeeds();
    assert_eq!(world.sh("sed -n '3p;90p' new; cat mine"), "3\nmine\nlicence\n");
}

#[test]
fn a_file_behind_a_link_out_of_the_project_is_named_as_left_out() {
    let world = World::committed();
    world.sh("echo shared > ../settings; ln -s ../settings settings");
    world.play_unseen("true");
    assert_eq!(world.summary()["left_out"], json!(["settings"]));
}

#[test]
fn a_worktree_that_the_session_made_and_removed_stays_away() {
    let world = World::committed();
    let start = world.tree();
    world.play("git worktree add -q side -b side");
    world.play("cd side && echo more >> README.md && git commit -qam more");
    world.play("git merge -q side && git worktree remove side && git branch -d side");
    assert!(world.drystone(&["report"]).succeeds().stdout.contains("Files changed: 1 "));
    assert!(world.drystone(&["sessions"]).succeeds().stdout.contains("1 file changed"));
    world.drystone(&["rewind", "--yes"]).succeeds();
    assert_eq!((world.tree(), world.sh("git worktree list | wc -l").trim()), (start, "1"));
}

#[test]
fn an_edit_that_the_session_has_wiped_comes_back() {
    let world = World::committed();
    world.write("list", "a\nb\nc\nd\n");
    world.play_unseen("cp list ../list.bak; sed -i s/a/agent/ list");
    world.sh("sed -i s/d/mine/ list");
    world.play_unseen("cp ../list.bak list");
    world.drystone(&["rewind", "--yes"]).succeeds();
    assert_eq!(world.read("list"), "a\nb\nc\nmine\n");
}

#[test]
fn what_the_user_has_taken_back_and_then_done_again_is_theirs() {
    let world = World::committed();
    world.write("old", "text\n");
    world.play_unseen("rm old; touch made");
    world.write("old", "text\n");
    world.play_unseen("true");
    world.sh("rm old");
    world.drystone(&["rewind", "--yes"]).succeeds();
    assert!(!world.path("old").exists() && !world.path("made").exists());
}

#[test]
fn the_users_edit_of_a_file_that_the_session_moved_goes_back_with_it() {
    for last in ["true", "mv second first", "mv second third"] {
        let world = World::committed();
        world.write("first", "a\nb\nc\n");
        world.play_unseen("sed -i s/a/agent/ first");
        world.play_unseen("mv first second");
        world.sh("echo mine >> second");
        world.play_unseen(last);
        world.drystone(&["rewind", "--yes"]).succeeds();
        assert_eq!(world.read("first"), "a\nb\nc\nmine\n", "{last}");
        assert!(!world.path("second").exists() && !world.path("third").exists(), "{last}");
    }
}

#[test]
fn two_sessions_can_be_rewound_oldest_first_though_the_second_moved_the_file() {
    let world = World::committed();
    world.write("first", "a\nb\nc\n");
    let start = world.tree();
    world.play_in("one", "echo one >> first");
    world.play_in("two", "mv first second");
    for session in ["one", "two"] {
        world.drystone(&["rewind", "--yes", "--session", session]).succeeds();
    }
    assert!(world.tree() == start);
}

#[test]
fn a_write_through_a_hard_link_is_the_sessions() {
    let world = World::committed();
    world.write("notes", "mine\n");
    world.sh("ln notes other-name");
    world.play("echo agent >> other-name");
    world.drystone(&["rewind", "--yes"]).succeeds();
    assert_eq!([world.read("notes"), world.read("other-name")], ["mine\n"; 2]);
}

#[test]
fn a_new_worktree_at_the_same_path_is_not_rewound() {
    let mut world = World::committed();
    let main = world.project.clone();
    world.git(&["worktree", "add", "../tree", "-b", "one"]);
    world.project = world.home.join("tree");
    world.play_unseen("echo agent > made");
    world.project = main;
    world.sh("git worktree remove --force ../tree; sleep 0.1; git worktree add ../tree -b two");
    world.project = world.home.join("tree");
    world.write("made", "agent\n");
    world.drystone(&["rewind", "--yes"]).fails_with("another worktree");
    let session = world.summary()["session"].as_str().unwrap().to_owned();
    world.drystone(&["rewind", "--yes", "--session", &session]).succeeds();
    assert!(world.path("made").exists());
}

#[test]
fn what_the_session_has_stashed_is_its_own_when_the_user_pops_it() {
    let world = World::committed();
    let start = world.tree();
    world.play_unseen("echo agent >> src/app.py; echo new > made");
    world.play_unseen("git stash -uq");
    world.git(&["stash", "pop"]);
    assert_eq!(world.summary()["files"].as_array().unwrap().len(), 2);
    world.drystone(&["rewind", "--yes"]).succeeds();
    assert!(world.tree() == start);
}

#[test]
fn the_backup_of_a_file_that_cannot_be_put_back_stays() {
    let world = World::committed();
    world.write("settings", "mine\n");
    world.play_unseen("mv settings settings.bak; echo agent > settings");
    world.write("settings", "agent, and mended\n");
    world.drystone(&["rewind", "--yes"]).fails_with("backup");
    assert_eq!(world.read("settings.bak"), "mine\n");
}

#[test]
fn a_folder_that_was_moved_into_a_tools_is_not_said_to_be_removed() {
    let world = World::committed();
    world.sh("mkdir -p node_modules/x lib; echo mine > lib/p");
    world.play("mv lib node_modules/");
    let said = world.drystone(&["rewind", "--yes"]).stdout;
    assert!(said.contains("leave node_modules/lib") && world.read("lib/p") == "mine\n", "{said}");
}

#[test]
fn a_session_is_rewound_as_if_a_later_one_that_has_been_rewound_had_never_run() {
    for (first, second) in [("rm list", "echo new > list"), ("mv list two", "mv two three")] {
        let world = World::committed();
        world.write("list", "a\nb\nc\n");
        let start = world.tree();
        world.play_in("one", first);
        world.play_in("two", second);
        for session in ["two", "one"] {
            world.drystone(&["rewind", "--yes", "--session", session]).succeeds();
        }
        assert!(world.tree() == start, "{first}");
    }
}

#[test]
fn the_users_edit_follows_a_file_that_was_moved_over_another() {
    for command in ["mv new old", "mv old spare; mv new old; mv spare new"] {
        let world = World::committed();
        world.write("old", "1\n2\n3\n");
        world.write("new", "a\nb\nc\n");
        world.play_unseen(command);
        world.sh("echo mine >> old");
        world.drystone(&["rewind", "--yes"]).succeeds();
        assert_eq!([world.read("old"), world.read("new")], ["1\n2\n3\n", "a\nb\nc\nmine\n"], "{command}");
    }
}

#[test]
fn an_edit_is_taken_out_of_a_file_that_both_have_moved() {
    let world = World::committed();
    world.write("one", "a\nb\nc\n");
    world.play_unseen("sed -i s/a/agent/ one");
    world.sh("mv one two");
    world.play("mv two three");
    world.sh("echo mine >> three");
    world.drystone(&["rewind", "--yes"]).succeeds();
    assert_eq!(world.read("two"), "a\nb\nc\nmine\n");
    assert!(!world.path("one").exists() && !world.path("three").exists());
}

#[test]
fn a_worktree_that_the_user_has_just_added_is_saved_before_a_script_removes_it() {
    let world = World::committed();
    world.play_unseen("true");
    world.sh("git worktree add -q ../tree; echo mine > ../tree/notes");
    world.play_unseen("git worktree remove --force ../tree");
    world.drystone(&["undo", "last"]).succeeds();
    assert_eq!(world.read("../tree/notes"), "mine\n");
}

#[test]
fn a_worktree_that_the_session_has_made_in_the_project_is_named() {
    let world = World::committed();
    world.play_unseen("git worktree add -q .trees/one; echo agent > .trees/one/made");
    world.drystone(&["rewind", "--yes"]).fails_with(".trees/one");
}

#[test]
fn a_backup_that_the_session_has_put_back_is_the_file_itself() {
    let world = World::committed();
    world.write("list", "a\nb\nc\n");
    for command in ["echo agent >> list", "cp list list.bak; sed -i s/a/x/ list", "mv list.bak list"] {
        world.play_unseen(command);
    }
    world.sh("sed -i 1s/a/mine/ list");
    world.drystone(&["rewind", "--yes"]).succeeds();
    assert_eq!(world.read("list"), "mine\nb\nc\n");
}

#[test]
fn a_file_that_has_become_a_folder_waits_until_that_can_go() {
    let world = World::committed();
    world.write("config", "only copy\n");
    world.play_unseen("mv config t; mkdir config; mv t config/default");
    world.write("config/mine", "");
    world.drystone(&["rewind", "--yes"]).fails_with("it is a folder now");
    assert_eq!(world.read("config/default"), "only copy\n");
    world.sh("mv config/mine .");
    world.drystone(&["rewind", "--yes"]).succeeds();
    assert_eq!(world.read("config"), "only copy\n");
}

#[test]
fn a_file_that_is_edited_in_a_new_worktree_is_not_taken_for_a_new_one() {
    let world = World::committed();
    world.sh("echo one > list; git add list; git commit -qm list");
    world.play_in("one", "git worktree add -q ../tree && cd ../tree && echo two >> list");
    world.drystone(&["rewind", "--yes"]);
    assert!(world.read("../tree/list").starts_with("one\n"));
}

#[test]
fn an_edit_is_taken_back_after_a_rewind_has_moved_its_file() {
    let world = World::committed();
    world.sh("mkdir old; seq 30 > old/list");
    world.play_in("one", "mv old new");
    world.play_in("two", "sed -i s/^25$/two/ new/list");
    for session in ["one", "two"] {
        world.drystone(&["rewind", "--session", session, "--yes"]).succeeds();
    }
    assert_eq!(world.read("old/list"), world.sh("seq 30"));
}

#[test]
fn a_link_that_is_put_back_is_newer_than_what_was_built_from_it() {
    let world = World::committed();
    world.sh("echo old > a.h; touch -t 200101010000 a.h; ln -s a.h config.h");
    world.play_unseen("echo agent > c.h; ln -sf c.h config.h");
    world.sh("touch -t 200201010000 built");
    world.drystone(&["rewind", "--yes"]).succeeds();
    assert_eq!(world.sh("[ config.h -nt built ] && cat config.h"), "old\n");
}

/// Claude Code says for how long a call ran, and what seems older than that may be the user's.
#[test]
fn a_change_that_leaves_old_times_behind_is_the_calls() {
    let world = World::committed();
    world.sh("mkdir -p new/deep src/deep; echo old > src/deep/a; echo new > new/deep/a");
    let database = rusqlite::Connection::open(world.path("live.db")).unwrap();
    database.execute_batch("PRAGMA journal_mode = WAL; CREATE TABLE t(a); INSERT INTO t VALUES (1)").unwrap();
    world.sh("cp live.db app.db; cp live.db-wal app.db-wal; sleep 3.5");
    let command = "rm -r src && mv new src && rm app.db-wal";
    let mut event = world.shell_call(command);
    event["duration_ms"] = json!(10);
    world.around(&event, || drop(world.sh(command)));
    world.drystone(&["rewind", "start", "--yes"]).succeeds();
    assert_eq!(world.read("src/deep/a"), "old\n");
    let rows =
        rusqlite::Connection::open(world.path("app.db")).unwrap().query_row("SELECT a FROM t", [], |it| it.get(0));
    assert_eq!(rows, Ok(1));
}

#[test]
fn an_edit_that_is_rewound_under_the_users_new_name_counts_as_taken_back() {
    let world = World::committed();
    world.edit("src/app.py", "one\nagent\n");
    world.sh("mv src lib");
    world.drystone(&["rewind", "start", "--yes"]).succeeds();
    assert_eq!(world.read("lib/app.py"), "one\ntwo\n");
    assert!(world.drystone(&["report"]).succeeds().stdout.contains("have been taken back"));
}

#[test]
fn edits_on_both_sides_of_a_rename_go_after_the_rename_has_been_taken_back() {
    let world = World::committed();
    world.sh("seq 20 > a");
    world.play_in("editor", "sed -i 's/^10$/one/' a");
    world.play_in("mover", "mv a b");
    world.play_in("editor", "sed -i 's/^18$/two/' b");
    for session in ["mover", "editor"] {
        world.drystone(&["rewind", "start", "--yes", "--session", session]).succeeds();
    }
    assert_eq!(world.read("a"), world.sh("seq 20"));
}
