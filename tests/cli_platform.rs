//! What macOS does differently, tried on every Unix: its former folder, its names for files, and starting by a link.
#![cfg(unix)]

mod common;

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use common::{BINARY, World, run};

const OLD: &str = "../Library/Application Support/drystone";
const CONFIG: &str = "../.config/drystone";
const STATE: &str = "../.local/state/drystone";
const POLICY: &str = "commands.deny = ['npx']\n";

/// A home as 0.2.0 left it on a Mac: a policy, a launcher, and a call that has destroyed `notes`.
fn from_a_mac() -> World {
    let world = World::new();
    world.write("notes", "the only copy");
    let mut event = world.bash("rm notes");
    world.hook(&event).succeeds();
    fs::remove_file(world.path("notes")).unwrap();
    event["hook_event_name"] = "PostToolUse".into();
    world.hook(&event).succeeds();
    fs::create_dir_all(world.path(OLD).parent().unwrap()).unwrap();
    fs::rename(world.path(STATE), world.path(OLD)).unwrap();
    world.write(&format!("{OLD}/policy.toml"), POLICY);
    world.write(&format!("{OLD}/programs.toml"), "version = 1\n");
    world.write(&format!("{OLD}/prefixes/1a"), "#!/bin/sh\necho launched\n");
    fs::set_permissions(world.path(OLD).join("prefixes/1a"), fs::Permissions::from_mode(0o700)).unwrap();
    world
}

#[track_caller]
fn assert_all_is_there(world: &World) {
    world.hook(world.bash("npx x")).fails_with("commands.deny");
    assert!(world.drystone(&["log"]).succeeds().stdout.contains("rm notes"));
    world.drystone(&["undo", "last"]).succeeds();
    assert_eq!(world.read("notes"), "the only copy");
    assert_eq!(run(world.command("sh").arg(world.path(OLD).join("prefixes/1a")), "").stdout, "launched\n");
}

fn names_in(world: &World, folder: &str) -> Vec<String> {
    let entries = fs::read_dir(world.path(folder)).unwrap();
    let mut names = Vec::from_iter(entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()));
    names.sort();
    names
}

#[test]
fn hooks_at_the_same_moment_move_the_former_folder_once() {
    let world = from_a_mac();
    std::thread::scope(|scope| {
        (0..8).for_each(|_| drop(scope.spawn(|| world.hook(world.bash("npx x")).fails_with("commands.deny"))));
    });
    assert_eq!(names_in(&world, CONFIG), ["policy.toml", "programs.toml"]);
    assert_eq!(names_in(&world, OLD), ["MOVED.txt", "prefixes", "shims", "start-up"]);
    assert_eq!(fs::metadata(world.path(STATE).join("prefixes/1a")).unwrap().permissions().mode() & 0o777, 0o700);
    assert_all_is_there(&world);

    world.write(&format!("{STATE}/start-up/codex.sh"), "new");
    assert_eq!(world.read(&format!("{OLD}/start-up/codex.sh")), "new");
    world.write(&format!("{OLD}/policy.toml"), "commands.deny = ['ls']");
    assert_eq!(world.hook(world.bash("ls")).verdict(), "allow");
}

#[test]
fn a_move_that_was_cut_short_is_finished() {
    let world = from_a_mac();
    world.write(&format!("{CONFIG}/policy.toml"), POLICY);
    world.write(&format!("{STATE}/prefixes/.unfinished"), "#!");
    symlink("nowhere", world.path(OLD).join("prefixes/.unfinished")).unwrap();
    fs::rename(world.path(OLD).join("log"), world.path(STATE).join("log")).unwrap();
    assert_all_is_there(&world);
    assert_eq!(names_in(&world, CONFIG), ["policy.toml", "programs.toml"]);
    assert_eq!(names_in(&world, &format!("{STATE}/prefixes")), ["1a"]);
}

#[test]
fn what_is_in_both_places_is_kept_and_holds() {
    let world = from_a_mac();
    world.write(&format!("{CONFIG}/policy.toml"), "commands.deny = ['yarn']");
    world.write(&format!("{STATE}/log/current.jsonl"), "\n");
    assert_all_is_there(&world);
    world.hook(world.bash("yarn")).fails_with("commands.deny");
    assert_eq!(world.read(&format!("{CONFIG}/policy.old.toml")), POLICY);
}

#[test]
fn a_policy_among_the_users_dotfiles_stays_there() {
    for (linked, policy) in [("/policy.toml", "../dotfiles"), ("", "../dotfiles/policy.toml")] {
        let world = from_a_mac();
        let place = world.path(&format!("{OLD}{linked}"));
        fs::rename(&place, world.path("../dotfiles")).unwrap();
        symlink(world.path("../dotfiles"), place).unwrap();
        assert_all_is_there(&world);
        world.write(policy, "commands.deny = ['yarn']");
        world.hook(world.bash("yarn")).fails_with("commands.deny");
    }
}

#[test]
fn a_former_folder_that_cannot_be_moved_stays_in_use() {
    let world = from_a_mac();
    fs::remove_dir_all(world.path("../.local")).unwrap();
    world.write("../.local", "a file in the way");
    assert_all_is_there(&world);
}

#[test]
fn the_xdg_variables_move_both_folders() {
    let world = from_a_mac();
    let mut hook = world.command(BINARY);
    hook.arg("hook").env("XDG_CONFIG_HOME", world.home.join("c")).env("XDG_STATE_HOME", world.home.join("s"));
    run(&mut hook, world.bash("npx x").to_string()).fails_with("commands.deny");
    assert_eq!(world.read("../c/drystone/policy.toml"), POLICY);
    assert!(world.read("../s/drystone/log/current.jsonl").contains("rm notes") && !world.path(STATE).exists());
}

#[test]
fn a_shim_starts_the_real_shell_and_never_another_shim() {
    let world = World::new();
    world.write("../other/shims/start-up.sh", "");
    world.write("../other/shims/bash", "#!/bin/sh\necho another shim\n");
    fs::set_permissions(world.path("../other/shims/bash"), fs::Permissions::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", world.path("../other/shims").display(), std::env::var("PATH").unwrap());
    let mut job = world.command(BINARY);
    job.env("PATH", path).args(["run", "--no-kernel", "--", "sh", "-c", "bash -c 'echo hello'"]);
    assert_eq!(run(&mut job, "").succeeds().stdout, "hello\n");
}

/// A shell script in mounts of its own, with the binary as `$0`.
#[cfg(target_os = "linux")]
fn with_own_mounts(world: &World, script: &str, input: &str) -> common::Run {
    run(world.command("unshare").args(["-rm", "sh", "-ec", script, BINARY]), input)
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs unshare and user namespaces"]
fn the_binary_is_known_by_its_real_path_where_the_system_tells_only_a_link() {
    let world = World::new();
    let script = r#"ln -s "$0" ../link; mount -t tmpfs none /proc; mkdir /proc/self; ln -s "$HOME/link" /proc/self/exe
        exec "$0" run --no-kernel -- true"#;
    with_own_mounts(&world, script, "").succeeds();
    assert_eq!(fs::read_link(world.path(STATE).join("shims/bash")).unwrap(), fs::canonicalize(BINARY).unwrap());
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs unshare and user namespaces"]
fn the_former_folder_is_moved_to_another_disk() {
    let world = from_a_mac();
    let script = r#"mount -t tmpfs none ~/.local; "$0" undo last; cp -a ~/.local ~/copy"#;
    with_own_mounts(&world, script, "").succeeds();
    assert_eq!(world.read("notes"), "the only copy");
    assert!(world.read("../copy/state/drystone/log/current.jsonl").contains("rm notes"));
    assert_eq!(names_in(&world, OLD), ["MOVED.txt", "prefixes", "shims", "start-up"]);
}

/// The hook as under Gemini CLI's Seatbelt profile, where of home only the project and `~/.cache` can be written.
#[cfg(target_os = "linux")]
fn confined_hook(world: &World, event: &serde_json::Value) -> common::Run {
    let script = r#"mkdir -p ~/.local ~/.cache; mount --bind -o ro ~/.local ~/.local; exec "$0" hook --agent gemini"#;
    with_own_mounts(world, script, &event.to_string())
}

#[cfg(target_os = "linux")]
fn gemini_call(world: &World, moment: &str, command: &str) -> serde_json::Value {
    let mut event = world.event("run_shell_command", serde_json::json!({"command": command}));
    event["hook_event_name"] = moment.into();
    event["session_id"] = "day".into();
    event
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs unshare and user namespaces"]
fn a_hook_that_may_not_write_the_state_folder_goes_on_with_the_same_history() {
    let world = from_a_mac();
    world.drystone(&["log"]).succeeds();
    world.write("draft", "mine");
    assert_eq!(confined_hook(&world, &gemini_call(&world, "BeforeTool", "rm draft")).verdict(), "allow");
    fs::remove_file(world.path("draft")).unwrap();
    confined_hook(&world, &gemini_call(&world, "AfterTool", "rm draft")).succeeds();

    let calls = world.drystone(&["undo", "--json"]).succeeds().json()["snapshots"].take();
    for call in calls.as_array().unwrap() {
        world.drystone(&["undo", call["id"].as_str().unwrap()]).succeeds();
    }
    assert_eq!([world.read("draft"), world.read("notes")], ["mine", "the only copy"]);
    for command in ["rm -rf ~/.cache/drystone", "grep -r mine ~/.cache/drystone/history"] {
        world.hook(world.bash(command)).fails_with("rule guard.");
    }
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs unshare and user namespaces"]
fn such_a_hook_is_logged_and_takes_each_approval_once_but_none_from_its_own_folder() {
    let world = World::new();
    world.hook(world.bash("echo first"));
    let call = gemini_call(&world, "BeforeTool", "sudo ls");
    let code = || {
        let refusal = confined_hook(&world, &call);
        let said = refusal.stdout + &refusal.stderr;
        said.split_once("drystone approve ").expect(&said).1[..8].to_owned()
    };
    for _ in 0..2 {
        world.at_terminal(&format!("approve {}", code()), "y\n").succeeds();
        assert_eq!(confined_hook(&world, &call).verdict(), "allow");
    }
    world.at_terminal(&format!("approve {}", code()), "y\n").succeeds();
    fs::rename(world.path(STATE).join("approvals/granted"), world.path("../.cache/drystone/approvals/granted"))
        .unwrap();
    code();

    world.hook(world.bash("echo last"));
    let log = world.drystone(&["log"]).succeeds().stdout;
    let lines = Vec::from_iter(log.lines());
    assert!(lines[0].ends_with("echo first") && lines[1].ends_with("sudo ls") && log.ends_with("echo last\n"), "{log}");
}
