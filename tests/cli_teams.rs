//! What a team relies on: `requires`, shared and managed wiring, and `doctor` in a script. No command here is ever run.
#![cfg(target_os = "linux")]

mod common;

use std::fs;
use std::os::unix::fs::PermissionsExt;

use common::{BINARY, Run, World, run};

const SHARED: &str = ".claude/settings.json";
const OWN_VERSION: &str = env!("CARGO_PKG_VERSION");

/// Runs Claude Code's pre-tool command from a settings file, with nothing but `folder` on the `PATH`.
fn as_wired(world: &World, file: &str, folder: &str, command: &str) -> Run {
    let settings = world.read_json(file);
    let hook = settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"].as_str().unwrap();
    run(world.command("/bin/sh").args(["-c", hook]).env("PATH", folder), world.bash(command).to_string())
}

fn json_reason(answer: &Run) -> String {
    assert_eq!(answer.code, Some(2), "{answer:?}");
    answer.json()["reason"].as_str().unwrap().to_owned()
}

#[test]
fn a_policy_can_require_a_release() {
    let world = World::new();
    for enough in ["0.1", "0.2", "v0.2.0", ">=0.2", OWN_VERSION] {
        world.write(".drystone.toml", &format!("requires = '{enough}'"));
        assert_eq!(world.hook(world.bash("ls")).verdict(), "allow", "{enough}");
    }
    for (policy, cause) in [
        ("requires = '0.100'", "requires drystone 0.100 or later"),
        ("new_key = 1\nrequires = '99'", "requires drystone 99 or later"),
        ("requires = 0.2", "a version in quotes"),
        ("requires = 'latest'", "a version in quotes"),
    ] {
        world.write(".drystone.toml", policy);
        world.hook(world.bash("ls")).fails_with(cause);
    }
}

#[test]
fn a_teammate_is_told_the_teams_own_command_and_it_is_not_run() {
    let world = World::new();
    let install = r#"echo "it's" $(echo x > ran) `echo x > ran` \n; exit 2; }; %s"#;
    world.drystone(&["init", "--shared", "--install", install]).succeeds();
    world.drystone(&["init", "--shared"]).succeeds();
    let answer = as_wired(&world, SHARED, "/nonexistent", "ls");
    assert!(answer.stderr.trim_end().ends_with(install) && json_reason(&answer).ends_with(install), "{answer:?}");
    assert!(!world.path("ran").exists());
    world.drystone(&["init", "--shared", "--install", "one\ntwo"]).fails_with("one line");
}

#[test]
fn a_refusal_through_shared_wiring_has_its_reason_as_json() {
    let world = World::new();
    world.drystone(&["init", "--shared"]).succeeds();
    let answer = as_wired(&world, SHARED, BINARY.trim_end_matches("drystone"), "cat .env");
    assert!(json_reason(&answer).starts_with("drystone denied this call"), "{answer:?}");
}

#[test]
fn sharing_the_wiring_points_out_the_clones_own() {
    let world = World::new();
    let spare = "no longer need the hook in .claude/settings.local.json";
    assert!(!world.drystone(&["init"]).succeeds().stdout.contains(spare));
    assert!(world.drystone(&["init", "--shared"]).succeeds().stdout.contains(spare));
    world.drystone(&["uninstall", "--agent", "claude"]).succeeds();
    assert!(world.path(SHARED).exists() && !world.path(".claude/settings.local.json").exists());
}

#[test]
fn a_binary_that_will_not_last_is_pointed_out() {
    let world = World::new();
    for (folder, is_warned) in [("../.npm/_npx/1/bin", true), ("../tools/v20.1.0/bin", true), ("../.local/bin", false)]
    {
        run(world.command("install").args(["-D", BINARY, &format!("{folder}/drystone")]), "").succeeds();
        let said = run(world.command(world.path(folder).join("drystone")).arg("init"), "").succeeds().stdout;
        assert_eq!(said.contains("will take away"), is_warned, "{folder}: {said}");
    }
}

#[test]
fn managed_wiring_goes_below_the_root_and_comes_out_again() {
    let world = World::new();
    let theirs = "../image/etc/gemini-cli/settings.json";
    world.write(theirs, "{\n  \"ui\": 1\n}\n");
    let managed = |more: &[&str]| world.drystone(&[more, &["--managed", "--root", "../image"]].concat());

    managed(&["init", "--dry-run"]).succeeds();
    assert!(!world.path("../image/etc/drystone").exists());
    let narrow = format!("umask 077; exec {} init --managed --root ../image --hide data/", shell_words::quote(BINARY));
    run(world.command("sh").args(["-c", &narrow]), "").succeeds();

    let claude = "../image/etc/claude-code/managed-settings.d/drystone.json";
    let others = ["codex/hooks.json", "cursor/hooks.json", "github-copilot/policy.d/drystone.json"];
    let files = Vec::from_iter(others.map(|name| format!("../image/etc/{name}")).into_iter().chain([claude.into()]));
    for file in &files {
        assert!(world.read(file).contains(BINARY), "{file}");
        assert_eq!(fs::metadata(world.path(file)).unwrap().permissions().mode() & 0o777, 0o644, "{file}");
    }
    assert!(world.read(theirs).contains(BINARY));
    assert!(world.read("../image/etc/drystone/policy.toml").contains("data/"));
    assert!(!world.path(".drystone.toml").exists() && !world.path(".claude").exists());
    assert!(managed(&["init", "--dry-run"]).succeeds().stdout.contains("nothing to change"));

    managed(&["uninstall"]).succeeds();
    assert!(files.iter().all(|file| !world.path(file).exists()));
    assert_eq!(world.read(theirs), "{\n  \"ui\": 1\n}\n");
    assert!(world.path("../image/etc/drystone/policy.toml").exists());
    managed(&["init", "--agent", "opencode"]).fails_with("no managed settings");
}

#[test]
fn doctor_gives_a_script_its_findings() {
    let world = World::new();
    let unwired = world.drystone(&["doctor", "--json"]);
    assert_eq!((unwired.code, &unwired.json()["problems"]), (Some(2), &1.into()));
    let checks = unwired.json()["checks"].as_array().unwrap().clone();
    let problem = checks.iter().find(|check| check["status"] == "problem").unwrap();
    assert!(problem["section"] == "Agents" && problem["fix"].as_str().unwrap().contains("drystone init"));

    world.drystone(&["init"]).succeeds();
    let wired = world.drystone(&["doctor", "--json"]).succeeds().json();
    assert_eq!(
        (&wired["version"], &wired["problems"], &wired["drystone"]),
        (&1.into(), &0.into(), &OWN_VERSION.into())
    );
}

#[test]
fn doctor_is_content_with_someone_who_only_uses_run() {
    let world = World::new();
    world.write(".claude/settings.json", "{}");
    assert_eq!(world.drystone(&["doctor"]).code, Some(2));
    world.drystone(&["run", "--no-kernel", "--", "bash", "-c", "echo hello > note"]).succeeds();
    assert!(world.drystone(&["doctor"]).succeeds().stdout.contains("only when started with `drystone run`"));
}

#[test]
fn a_plain_uninstall_leaves_the_teams_wiring_while_the_clone_has_its_own() {
    let world = World::new();
    world.drystone(&["init", "--shared", "--agent", "codex", "--agent", "gemini"]).succeeds();
    world.drystone(&["init", "--agent", "claude"]).succeeds();
    world.drystone(&["uninstall"]).succeeds();
    assert!(
        world.read(".codex/hooks.json").contains("drystone")
            && world.read(".gemini/settings.json").contains("drystone")
    );
    assert!(!world.path(".claude/settings.local.json").exists());
}
