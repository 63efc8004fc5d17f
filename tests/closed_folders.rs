//! A folder that cannot be read is not taken for an empty one.
#![cfg(target_os = "linux")]

mod common;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use common::{Run, World, run};

/// Runs drystone while `folder` has mode 000. Root is held to that by giving up its capabilities.
fn with_closed(world: &World, folder: &Path, args: &[&str], input: &str) -> Run {
    with_mode(0o000, world, folder, args, input)
}

fn with_mode(mode: u32, world: &World, folder: &Path, args: &[&str], input: &str) -> Run {
    let mut command = world.command("setpriv");
    if rustix::process::geteuid().is_root() {
        command.args(["--bounding-set=-all", "--inh-caps=-all"]);
    }
    fs::set_permissions(folder, fs::Permissions::from_mode(mode)).unwrap();
    let outcome = run(command.arg(env!("CARGO_BIN_EXE_drystone")).args(args), input);
    fs::set_permissions(folder, fs::Permissions::from_mode(0o700)).unwrap();
    outcome
}

fn verdict(world: &World, closed: &str, command: &str) -> &'static str {
    with_closed(world, &world.path(closed), &["hook", "--agent", "claude"], &world.bash(command).to_string()).verdict()
}

#[test]
fn a_halt_holds_when_it_cannot_be_read() {
    for folder in ["../.local/state/drystone", "../.local/state/drystone/halts"] {
        let world = World::new();
        world.drystone(&["stop"]).succeeds();
        assert_eq!(verdict(&world, folder, "ls"), "deny", "{folder}");
        // Only root can give a folder away, as `sudo drystone stop` leaves one.
        if rustix::process::geteuid().is_root() {
            std::os::unix::fs::chown(world.path(folder), Some(12345), None).unwrap();
            let event = world.bash("ls").to_string();
            with_mode(0o700, &world, &world.path(folder), &["hook", "--agent", "claude"], &event).fails_with("chown");
        }
    }
}

#[test]
fn a_stop_that_sudo_has_sent_to_roots_home_says_so() {
    let world = World::new();
    let mut stop = world.command(common::BINARY);
    stop.arg("stop").env("HOME", world.home.join("root")).env("SUDO_USER", "dev");
    run(&mut stop, "").fails_with("without sudo");
}

#[test]
fn only_a_call_that_gets_into_a_closed_folder_is_stopped() {
    let world = World::new();
    world.write("data/.env", "A=b\n");
    assert_eq!(verdict(&world, "data", "chmod -R u+rwx data && rm -r data"), "ask");
    assert_eq!(verdict(&world, "data", "chmod 755 data; cat data/.env"), "deny");
    world.write(".drystone.toml", "[paths]\nhidden = [\"*.secret\"]\n");
    for command in ["mv data d2", "chmod 755 data; grep -r x data", "chmod 755 data; cat data/*"] {
        assert_eq!(verdict(&world, "data", command), "ask", "{command}");
    }
    assert_eq!(verdict(&world, "data", "docker run -v ./data:/d image grep -r x /d"), "ask");
    assert_eq!(verdict(&world, "data", "docker run -v ./data:/var/lib/postgresql postgres"), "allow");
    world.write(".drystone.toml", "paths.hidden = ['*.secret', 'notes/**', '!notes/**/']");
    assert_eq!(verdict(&world, "data", "echo x >notes/new.txt"), "deny");
    for command in ["grep -r x data", "ls -R", "chmod 755 data"] {
        assert_eq!(verdict(&world, "data", command), "allow", "{command}");
    }
}

#[test]
fn unreadable_records_are_an_error() {
    let world = World::new();
    world.hook(world.bash("touch a"));
    world.hook(world.bash("sudo true"));
    for (folder, command) in [
        ("log", "log"),
        ("log/current.jsonl", "log"),
        ("log", "replay"),
        ("approvals", "approve"),
        ("log", "report"),
        ("history", "undo"),
        ("history", "report"),
    ] {
        let folder = world.home.join(".local/state/drystone").join(folder);
        with_closed(&world, &folder, &[command], "").fails_with(folder.to_str().unwrap());
    }
}

#[test]
fn what_a_program_can_open_by_name_in_an_unlisted_folder_is_masked() {
    let world = World::new();
    let (password, line) = ("Hn4Tq9xW3vTk29Lm", "return guarded_formula(n) + 7;");
    world.write(".gitignore", ".env\n");
    world.write(".drystone.toml", "paths.hidden = ['app/solver.c']");
    world.write("app/.env", &format!("DB_PASSWORD={password}\n"));
    world.write("app/solver.c", &format!("int solve(int n) {{\n    {line}\n}}\n"));
    let mut event = world.bash("make");
    event["hook_event_name"] = "PostToolUse".into();
    event["tool_response"] = serde_json::json!({"stdout": format!("{password}\n{line}\n"), "stderr": ""});
    let answer =
        with_mode(0o311, &world, &world.path("app"), &["hook", "--agent", "claude"], &event.to_string()).stdout;
    assert!(answer.contains("DB_PASSWORD") && !answer.contains(password) && !answer.contains(line), "{answer}");
}

#[test]
fn a_wildcard_may_stand_for_a_closed_folder() {
    let world = World::new();
    world.write("data/a.secret", "x\n");
    world.write(".drystone.toml", "paths.hidden = ['*.secret']");
    for command in ["chmod 755 data; cat */*", "chmod 755 *; cat */*/x", "install -d -m755 data; cat data/*"] {
        assert_eq!(verdict(&world, "data", command), "ask", "{command}");
    }
    assert_eq!(verdict(&world, "data", "chmod 755 data; cat */a.secret"), "deny");
    assert_eq!(verdict(&world, "data", "cat */*"), "allow");
}

#[test]
fn what_cannot_be_read_is_not_reported_as_missing() {
    let world = World::new();
    world.write("data/a.secret", "x\n");
    world.write(".drystone.toml", "paths.hidden = ['*.secret']");
    world.drystone(&["init", "--agent", "claude"]).succeeds();
    for (folder, command, said) in [
        ("data", "test", "data cannot be read"),
        ("data", "prove", "Not everything was probed in data"),
        ("data", "card", "data (not searched"),
        ("../.local/state/drystone", "doctor", "cannot be read and may hold a halt"),
    ] {
        let output = with_closed(&world, &world.path(folder), &[command], "").stdout;
        assert!(output.contains(said), "{output}");
    }
    assert_eq!(verdict(&world, "../.local/state/drystone/policies", "ls"), "deny");
    with_closed(&world, &world.path(".claude"), &["init"], "").fails_with(".claude");
}

#[test]
fn a_user_policy_behind_a_broken_link_is_not_a_missing_one() {
    let world = World::new();
    fs::create_dir_all(world.home.join(".config")).unwrap();
    std::os::unix::fs::symlink("../gone", world.home.join(".config/drystone")).unwrap();
    world.hook(world.bash("ls")).fails_with("leads nowhere");
}

#[test]
fn a_closed_work_tree_or_list_of_them_lifts_nothing() {
    let mut world = World::new();
    world.git(&["commit", "--allow-empty", "-m", "start"]);
    world.write(".drystone.toml", "paths.hidden = ['/data/']");
    world.git(&["worktree", "add", "../linked"]);
    assert_eq!(verdict(&world, ".git/worktrees", "cat ../linked/data/a"), "deny");
    world.project = world.home.join("linked");
    for closed in ["../project", "../project/.git/worktrees"] {
        assert_eq!(verdict(&world, closed, "cat data/a"), "deny", "{closed}");
        assert_eq!(verdict(&world, closed, "ls"), "allow", "{closed}");
    }
}

#[test]
fn a_folder_that_can_be_listed_and_not_entered_is_closed() {
    let world = World::new();
    world.write("data/in/a.secret", "x\n");
    world.write("app/.env", "API_KEY=CANARY\n");
    world.write(".drystone.toml", "paths.hidden = ['*.secret']");
    world.drystone(&["init", "--agent", "claude"]).succeeds();
    for (command, expected) in [("chmod 755 data; cat data/*/*", "ask"), ("cat data/*/*", "allow")] {
        let event = world.bash(command).to_string();
        let answer = with_mode(0o644, &world, &world.path("data"), &["hook", "--agent", "claude"], &event);
        assert_eq!(answer.verdict(), expected, "{command}");
    }
    for (command, said) in [("prove", "probed in app, which"), ("card", "app (not searched")] {
        let output = with_mode(0o644, &world, &world.path("app"), &[command], "").stdout;
        assert!(output.contains(said), "{output}");
    }
}
