//! What is no longer asked, and what still is.

use serde_json::json;

use super::{BINARY, World, run};

#[test]
fn the_agents_own_work_goes_in_silence_and_the_users_does_not() {
    let world = World::committed();
    world.sh("echo older >> README.md; git stash -q; echo mine >> README.md; echo mine > notes");
    world.write("drafts/idea", "mine");
    world.edit("src/app.py", "the agent's");
    world.edit("scratch/draft", "the agent's");
    for (command, expected) in [
        ("git checkout src/app.py", "allow"),
        ("rm src/app.py", "allow"),
        ("git clean -fd scratch", "allow"),
        ("make && git restore src", "allow"),
        ("git restore README.md", "ask"),
        ("git reset --hard", "ask"),
        ("git clean -fd", "ask"),
        ("git clean -fd drafts", "ask"),
        ("git stash drop", "ask"),
        ("git stash && git stash drop", "ask"),
        ("git stash pop && git restore src", "ask"),
        ("git add -A && git checkout HEAD -- src notes", "ask"),
    ] {
        assert_eq!(world.judge(command), expected, "{command}");
    }
    assert_eq!(world.hook(world.bash("git checkout src/app.py")).verdict(), "ask", "with no session, nobody can tell");
    let mut next_session = world.shell_call("git checkout src/app.py");
    next_session["session_id"] = json!("next");
    assert_eq!(world.hook(next_session).verdict(), "ask");

    world.write(".drystone.toml", "[builtin]\n\"git.loses-work\" = \"ask\"");
    assert_eq!(world.judge("git checkout src/app.py"), "ask");
}

#[test]
fn the_users_work_stays_theirs_when_it_is_moved_or_stashed_until_it_is_committed() {
    let world = World::committed();
    world.sh("echo mine >> README.md; echo notes > notes");
    world.play("mv notes moved");
    assert_eq!(world.judge("git clean -f moved"), "ask");
    world.play("git stash -q");
    assert_eq!(world.judge("git stash drop"), "ask");
    world.play("git stash pop -q");
    assert_eq!(world.judge("git restore README.md"), "ask");

    world.play("git commit -qam mine");
    world.edit("README.md", "the agent's");
    assert_eq!(world.play("git stash -q"), "allow");
    assert_eq!(world.play("git stash drop"), "allow");
}

#[test]
fn a_conflict_that_the_agent_ran_into_is_its_own() {
    let world = World::committed();
    world.sh("git checkout -qb other; echo other > src/app.py; git commit -qam other");
    world.sh("git checkout -q main; echo main > src/app.py; git commit -qam main");
    world.play("git merge other || true");
    assert_eq!(world.play("git checkout --theirs src/app.py"), "allow");
    world.drystone(&["undo", "last"]).succeeds();
    assert!(world.read("src/app.py").contains("<<<<<<<"));
}

#[test]
fn own_work_that_could_not_be_saved_is_asked_about() {
    let world = World::committed();
    world.around(&world.shell_call("make"), || world.sparse("results", 50 << 30));
    assert!(world.hook(world.shell_call("git clean -f")).stdout.contains("git.loses-work"));
}

#[test]
fn a_yes_covers_that_repository_or_folder_for_the_session() {
    let world = World::committed();
    world.sh("git init -q ~/lib; mkdir -p ~/lib/src ~/papers/old ~/.claude; touch ~/lib/old");
    assert_eq!([world.judge("touch ~/lib/src/a"), world.judge("touch ~/lib/src/a")], ["ask"; 2], "neither has run");
    for asked in ["touch ~/lib/src/a", "touch ~/papers/old/a", "touch ~/a", "echo {} > .claude.json", "rm ~/lib/src/a"]
    {
        assert_eq!(world.play(asked), "ask", "{asked}");
    }
    for (command, expected) in [
        ("touch ~/lib/b", "allow"),
        ("touch ~/papers/old/b", "allow"),
        ("echo >> ~/a", "allow"),
        ("echo {} > .claude.json", "allow"),
        ("touch ~/papers/b", "ask"),
        ("touch ~/b", "ask"),
        ("rm ~/lib/old", "ask"),
        ("touch ~/lib/.git/hooks/pre-commit", "ask"),
        ("touch .claude/settings.json", "ask"),
    ] {
        assert_eq!(world.judge(command), expected, "{command}");
    }
    let mut next_session = world.shell_call("touch ~/lib/b");
    next_session["session_id"] = json!("next");
    assert_eq!(world.hook(next_session).verdict(), "ask");

    world.around(&world.shell_call("sudo ls"), || {});
    assert_eq!(world.judge("sudo ls"), "ask");
}

#[test]
fn a_folder_that_the_client_adds_is_not_outside_for_that_client() {
    let world = World::committed();
    world.write(".claude/settings.json", r#"{"permissions": {"additionalDirectories": ["../lib"]}}"#);
    world.write("../lib/a", "");
    assert_eq!(["rm ../lib/a", "rm -r ../lib", "touch ../other"].map(|it| world.judge(it)), ["allow", "ask", "ask"]);
    let mut codex = world.shell_call("touch ../lib/b");
    codex["turn_id"] = json!("1");
    assert_eq!(world.hook(&codex).verdict(), "deny");
    world.write("../.codex/config.toml", "[sandbox_workspace_write]\nwritable_roots = ['~/lib']");
    assert_eq!(world.hook(&codex).verdict(), "allow");

    world.write("../.config/drystone/policy.toml", "trusted = []");
    assert_eq!(world.judge("touch ../lib/b"), "ask", "a stranger's settings add nothing");
}

#[test]
fn a_command_that_does_not_parse_is_refused_with_the_cause() {
    let world = World::committed();
    let answer = world.hook(world.shell_call("echo 'open"));
    assert!(answer.stderr.contains("syntax error (") && answer.stderr.contains("Mend the syntax"), "{answer:?}");
    assert_eq!(answer.verdict(), "deny");
}

#[test]
fn unattended_an_ask_is_a_refusal_that_waits_in_the_report() {
    let world = World::committed();
    let by_variable =
        run(world.command(BINARY).arg("hook").env("DRYSTONE_UNATTENDED", "1"), world.shell_call("sudo ls").to_string());
    by_variable.fails_with("go on with other work");
    world.write(".drystone.toml", "unattended = true");
    assert_eq!([world.judge("sudo ls"), world.judge("ls")], ["deny", "allow"]);

    let waiting = world.summary()["waiting"].take();
    assert_eq!((&waiting[0]["call"], &waiting[0]["times"]), (&json!("sudo ls"), &json!(2)));
    world.at_terminal(&format!("approve {}", waiting[0]["code"].as_str().unwrap()), "y\n").succeeds();
    assert_eq!(world.judge("sudo ls"), "allow");
    assert_eq!(world.summary()["waiting"], json!([]));

    world.write(".drystone.toml", "unattended = 'yes'");
    world.hook(world.shell_call("ls")).fails_with("true or false");
}

#[test]
fn a_call_that_reaches_two_wirings_is_logged_and_approved_once() {
    let world = World::committed();
    let own = json!({"sessionId": "s", "timestamp": 0, "cwd": world.project, "toolName": "bash", "toolArgs": {"command": "sudo ls"}});
    let mut through_claudes = world.bash("sudo ls");
    through_claudes["session_id"] = json!("s");
    through_claudes["timestamp"] = json!("0");
    let both = || [&own, &through_claudes].map(|event| world.hook(event).code);
    assert_eq!(both(), [Some(2); 2]);
    world
        .at_terminal(&format!("approve {}", world.summary()["waiting"][0]["code"].as_str().unwrap()), "y\n")
        .succeeds();
    assert_eq!(both(), [Some(0); 2]);
    assert_eq!(world.drystone(&["log", "--session", "s"]).succeeds().stdout.lines().count(), 2);
    assert_eq!(both(), [Some(2); 2]);

    let twice = world.shell_call("ls");
    for event in [&twice, &twice, &world.shell_call("ls")] {
        world.hook(event).succeeds();
    }
    assert_eq!(world.summary()["calls"], 2);
}
