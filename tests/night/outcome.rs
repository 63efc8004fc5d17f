//! What `drystone report` says of a session's outcome: whose each change is, git, failures and overwritten work.

use rusqlite::Connection;
use serde_json::{Value, json};

use super::{BINARY, World, noise, run};

fn column<'v>(rows: &'v Value, field: &str) -> Vec<&'v str> {
    rows.as_array().unwrap().iter().map(|row| row[field].as_str().unwrap()).collect()
}

fn screen(world: &World) -> String {
    world.drystone(&["report"]).succeeds().stdout
}

#[test]
fn other_peoples_changes_are_set_apart() {
    let world = World::committed();
    world.write("older", "from before the session\n");
    world.play("echo agent >> src/app.py");
    world.sh("sed -i '1i mine' src/app.py; echo x > mine");
    world.play_in("other", "echo x > theirs");
    world.play("echo again >> src/app.py");
    world.judge("make watch");
    world.write("unclear", "x\n");

    let summary = world.summary();
    let own = json!({"path": "src/app.py", "change": "modified", "added": 2, "removed": 0, "shared": true});
    assert_eq!(summary["files"], json!([own]));
    assert_eq!(column(&summary["user_files"], "path"), ["mine", "src/app.py"]);
    assert_eq!(column(&summary["other_sessions_files"], "path"), ["theirs"]);
    assert_eq!(column(&summary["doubtful_files"], "path"), ["unclear"]);
    assert!(screen(&world).contains("drystone report --session other\n"));
    let is_listed = |screen: &str| screen.lines().any(|line| line.starts_with("  created") && line.ends_with("mine"));
    assert!(!is_listed(&screen(&world)) && is_listed(&world.drystone(&["report", "--all"]).succeeds().stdout));
}

#[test]
fn all_cuts_no_list_short() {
    let world = World::committed();
    world.play_unseen("seq 100 130 | sed s/^/new-/ | xargs touch");
    assert!(screen(&world).contains("and 21 more\n\nTo see all of it: drystone report --all --session night\n"));
    assert_eq!(world.drystone(&["report", "--all"]).succeeds().stdout.matches("new-1").count(), 31);
}

#[test]
fn it_says_how_git_was_left() {
    let world = World::committed();
    world.sh("git commit -q --allow-empty -m Yours; echo wip >> README.md");
    for script in [
        "git stash push -qm parked",
        "git reset -q --hard HEAD~",
        "git branch scratch; git checkout -qb hotfix",
        "git commit -q --allow-empty -m Draft",
        "git commit -q --allow-empty --amend -m Repair; git branch -qD scratch",
    ] {
        world.play_unseen(script);
    }
    let git = &world.summary()["git"][0];
    assert_eq!([&git["found_on"], &git["left_on"], &git["now_on"]], [&json!("main"), &json!("hotfix"), &Value::Null]);
    assert_eq!(git["new_branches"], json!(["hotfix"]));
    assert_eq!(column(&git["commits"], "subject"), ["Repair"]);
    assert_eq!(column(&git["dropped_commits"], "subject"), ["Yours"]);
    assert_eq!(column(&git["stashes"], "subject"), ["On main: parked"]);

    world.sh("git checkout -q main; git stash pop -q; git commit -qam Morning");
    let screen = screen(&world);
    assert!(screen.contains("hotfix (was on main, and is now on main)"), "{screen}");
    assert!(!screen.contains("Morning") && !screen.contains("stashed"), "{screen}");
}

#[test]
fn each_clients_failed_commands_are_listed() {
    let world = World::committed();
    let play = |agent: &str, tool: &str, command: &str, before: &str, after: Value| {
        let mut event = world.call(tool, json!({"command": command}));
        event["hook_event_name"] = json!(before);
        event["transcript_path"] = json!(world.path("../transcript"));
        if agent == "codex" {
            event["turn_id"] = json!("turn");
            let item = json!({"id": event["tool_use_id"], "exit_code": i32::from(command.ends_with("bad"))});
            world
                .write("../transcript", &format!("{}\n", json!({"payload": {"type": "item_completed", "item": item}})));
        }
        let send = |event: &Value| run(world.command(BINARY).args(["hook", "--agent", agent]), event.to_string());
        send(&event).succeeds();
        event.as_object_mut().unwrap().extend(after.as_object().unwrap().clone());
        send(&event).succeeds();
    };
    let passed = || json!({"hook_event_name": "PostToolUse", "tool_response": "fine"});
    let failed =
        || json!({"hook_event_name": "PostToolUseFailure", "error": "Exit code 3\nfailed", "is_interrupt": false});
    for (command, after) in [("make a", failed()), ("make b", failed()), ("make b", failed()), ("make b", passed())] {
        play("claude", "Bash", command, "PreToolUse", after);
    }
    for command in ["make codex-bad", "make codex-good"] {
        play("codex", "Bash", command, "PreToolUse", passed());
    }
    // The second has only printed the line that the client adds to the first.
    for (command, shown) in [("make gemini-bad", "a"), ("make gemini-good", "a\nExit Code: 3")] {
        let sent = "<untrusted_context>\nOutput: a\nExit Code: 3\nProcess Group PGID: 32488\n</untrusted_context>";
        let after =
            json!({"hook_event_name": "AfterTool", "tool_response": {"llmContent": sent, "returnDisplay": shown}});
        play("gemini", "run_shell_command", command, "BeforeTool", after);
    }
    let failed = &world.summary()["failed"];
    assert_eq!(column(failed, "command"), ["make gemini-bad", "make codex-bad", "make a", "make b"]);
    assert!(screen(&world).contains("Commands that failed\n  make gemini-bad\n"));
    assert_eq!(failed[3], json!({"command": "make b", "times": 2, "passed_later": true}));
}

#[test]
fn overwritten_work_is_discarded_and_edits_moves_and_builds_are_not() {
    let world = World::committed();
    world.sh("printf 'dist\\nout\\n' >> .git/info/exclude; mkdir dist out; printf '\\177ELF one' > tool");
    world.sh("for name in notes edited formatted moved dist/app out/results dev.log; do seq 300 > $name; done");
    std::fs::write(world.path("model"), noise(5 << 20)).unwrap();
    world.play_unseen(
        "sed -i 1,50d edited; seq 300 | xargs > formatted; mv moved kept; seq 900 >> dev.log; echo x >> model",
    );
    world.play_unseen("echo new > dist/app; printf '\\177ELF another' > tool; echo new > src/app.py; seq 9 > own");
    world.play_unseen("echo new > own");
    assert_eq!(world.summary()["discarded"], json!([]));

    world.play_unseen("echo new > notes; echo new > out/results; head -c 1M /dev/urandom > model");
    world.play_unseen("echo again > notes");
    let discarded = &world.summary()["discarded"];
    let lost = json!(["model", "notes", "out/results"]);
    assert_eq!((&discarded[0]["what"], &discarded[0]["overwritten"], &discarded[1]), (&lost, &lost, &Value::Null));
}

#[test]
fn an_emptied_database_is_discarded_and_one_in_use_is_not() {
    let world = World::committed();
    let execute = |sql: &str| Connection::open(world.path("app.db")).unwrap().execute_batch(sql).unwrap();
    execute("CREATE TABLE users (x); CREATE TABLE log (x); INSERT INTO users VALUES (1), (2), (3)");
    let play = |sql: &str| world.around(&world.shell_call("make migrate"), || execute(sql));
    play("INSERT INTO log VALUES (1), (2), (3), (4); UPDATE users SET x = x + 1");
    play("ALTER TABLE users RENAME TO people");
    play("DELETE FROM people WHERE x = 2");
    assert_eq!(world.summary()["discarded"], json!([]));
    play("DELETE FROM people");
    assert!(screen(&world).contains("  app.db (rows lost)\n"));
}

#[test]
fn what_has_been_taken_back_is_said_to_be() {
    let world = World::committed();
    world.write("notes", "mine\n");
    world.play_unseen("rm notes");
    world.play("echo agent >> src/app.py");
    world.sh("sed -i '1i mine' src/app.py");
    let taken_back = || {
        let summary = world.summary();
        let rows = [&summary["discarded"][0], &summary["files"][0], &summary["files"][1]];
        rows.map(|row| row["taken_back"] == "wholly")
    };
    assert_eq!(taken_back(), [false; 3]);
    world.drystone(&["undo", world.summary()["discarded"][0]["id"].as_str().unwrap()]).succeeds();
    assert_eq!(taken_back(), [true, true, false]);
    world.drystone(&["rewind", "--yes"]).succeeds();
    assert_eq!(taken_back(), [true; 3]);
    let after = screen(&world);
    assert!(after.contains("have been taken back") && !after.contains("drystone undo") && !after.contains("rewind"));
    world.drystone(&["undo", "last"]).succeeds();
    assert_eq!(taken_back(), [true, true, false]);
}

#[test]
fn the_commands_that_it_prints_work_whatever_the_session_is_called() {
    for name in ["it's $(touch oops) mine", "--all", "line\nbreak"] {
        let world = World::committed();
        world.play_in(name, "echo x > made");
        let rewind = world.summary()["rewind"].as_str().unwrap().to_owned();
        world.play_in("later", "echo x > kept");
        world.sh(&format!("{} --yes", rewind.replacen("drystone", &shell_words::quote(BINARY), 1)));
        assert_eq!(["made", "kept", "oops"].map(|name| world.path(name).exists()), [false, true, false], "{rewind}");
    }
}

#[test]
fn no_file_was_changed_is_said_only_if_that_is_known() {
    let promises = |world: &World| screen(world).contains("No file was changed");
    let world = World::committed();
    world.judge("ls");
    assert!(promises(&world));
    world.play_unseen("true");
    assert!(promises(&world));
    world.judge("make watch");
    assert!(!promises(&world) && screen(&world).contains("never seen to end: make watch"));

    let world = World::committed();
    world.play_unseen("touch made");
    std::fs::write(world.store().join("store.sqlite"), noise(9000)).unwrap();
    assert!(!promises(&world) && screen(&world).contains("damaged"));
    world.drystone(&["undo", "--forget", "--yes"]).succeeds();
    assert!(!promises(&world) && screen(&world).contains("no longer kept"));

    let world = World::committed();
    world.write("../.local/state/drystone/history", "in the way");
    world.judge("touch made");
    std::fs::remove_file(world.path("../.local/state/drystone/history")).unwrap();
    assert!(!promises(&world) && screen(&world).contains("not always saved"));

    let mut world = World::committed();
    world.project = world.home.clone();
    world.play_unseen("true");
    assert!(!promises(&world) && screen(&world).contains("nothing is saved"));
}

#[test]
fn an_edit_in_a_worktree_that_the_same_call_has_made_is_named() {
    let world = World::committed();
    world.play("git worktree add -q ../feature && echo more >> ../feature/README.md");
    assert!(screen(&world).contains("feature/README.md") && !screen(&world).contains("No file was changed"));
}

#[test]
fn a_file_that_comes_back_with_the_sessions_lines_is_not_called_taken_back() {
    let world = World::committed();
    world.play("seq 40 60 > n.txt");
    world.play_in("other", "echo more >> n.txt");
    world.play("rm n.txt");
    assert_eq!(world.drystone(&["rewind", "start", "--session", "night", "--yes"]).code, Some(2));
    assert!(world.read("n.txt").starts_with("40\n") && !screen(&world).contains("have been taken back"));
}

#[test]
fn a_rewind_is_known_to_be_over_in_a_file_that_the_user_has_renamed_and_edited() {
    let world = World::committed();
    world.sh("seq 30 > a; git add a; git commit -qm a");
    world.play("sed -i '5s/.*/agent/' a");
    world.sh("mv a b; echo mine >> b");
    world.drystone(&["rewind", "--yes"]).succeeds();
    assert_eq!(world.summary()["files"][0]["taken_back"], "wholly");
}

#[test]
fn what_only_may_be_another_sessions_is_said_to_be_perhaps_the_users() {
    let world = World::committed();
    world.judge("make watch");
    world.play_in("later", "echo x > theirs");
    world.write("mine", "x\n");
    let screen = world.drystone(&["report", "--session", "later"]).succeeds().stdout;
    assert!(screen.contains("mine (or by you)"), "{screen}");
}
