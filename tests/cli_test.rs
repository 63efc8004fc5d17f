//! `drystone test` and `drystone rules`.

mod common;

use common::{BINARY, World, run};

const POLICY: &str = r#"[paths]
hidden = ["restricted/"]
[[test]]
command = "cat restricted/decoy.txt"
expect = "deny"
[[test]]
read = "README.md"
expect = "allow"
[[test]]
write = "restricted/new"
expect = "deny"
"#;

fn output(policy: &str) -> String {
    let world = World::new();
    world.write("../notes/a.txt", "");
    world.write(".drystone.toml", policy);
    world.drystone(&["test"]).succeeds().stdout
}

#[test]
fn tests_run_from_the_root_and_count_what_observe_would_do() {
    let world = World::new();
    for mode in ["enforce", "observe"] {
        world.write(".drystone.toml", &format!("mode = '{mode}'\n{POLICY}"));
        let passed = run(world.command(BINARY).arg("test").current_dir(world.path("restricted")), "").succeeds();
        assert_eq!(passed.stdout, "3 passed, 0 failed, 0 warnings\n");
    }
}

#[test]
fn a_failure_in_any_layer_names_its_place_and_rule() {
    let world = World::new();
    world.write(".drystone.toml", POLICY);
    world.write("../.config/drystone/policy.toml", "[[test]]\ncommand = 'ls'\nexpect = 'ask'\n");
    world.write("job.toml", "\n[[test]]\nread = '.env'\nexpect = 'allow'\n");
    let failed = world.drystone(&["test", "--policy", "job.toml"]);
    assert_eq!(failed.code, Some(2));
    for part in [
        "policy.toml:1: failed: expected ask, got allow",
        "job.toml:2: failed: expected allow, got deny",
        "(rule secret.read)",
        "3 passed, 2 failed",
    ] {
        assert!(failed.stdout.contains(part), "{part} in {failed:?}");
    }
}

#[test]
fn a_test_can_name_a_tool_and_the_rule_that_decides() {
    let world = World::new();
    let policy = "tools.deny = ['mcp__mail__*']\ncommands.ask = ['cat']\n\
        [[rule]]\nid = 'no-npx'\ncommand = 'npx'\nverdict = 'deny'\n[[test]]\n";
    let tried = |test: &str| {
        world.write(".drystone.toml", &format!("{policy}{}", test.replace("; ", "\n")));
        world.drystone(&["test"])
    };
    for test in [
        "tool = 'mcp__mail__send'; expect = 'deny'; rule = 'tools.deny'",
        "tool = 'mcp__docs__find'; expect = 'allow'",
        "tool = 'Read'; read = '.env'; expect = 'deny'; rule = 'secret.read'",
        "command = 'npx jest'; expect = 'deny'; rule = 'no-npx'",
    ] {
        assert_eq!(tried(test).succeeds().stdout, "1 passed, 0 failed, 0 warnings\n", "{test}");
    }
    for (rule, failure) in [
        ("commands.ask", ":7: failed: expected deny by the rule commands.ask, got deny by another"),
        ("secret.raed", "secret.raed, which does not exist"),
    ] {
        let run = tried(&format!("command = 'cat .env'; expect = 'deny'; rule = '{rule}'"));
        assert!(
            run.code == Some(2) && run.stdout.contains(failure) && run.stdout.contains("(rule secret.read)"),
            "{run:?}"
        );
    }
    tried("tool = 'Read'; expect = 'allow'; rule = 'tools.deny'").fails_with(".drystone.toml:10: no rule objects");
    tried("expect = 'deny'; rule = 'tools.deny'").fails_with(".drystone.toml:7: a [[test]] needs");
}

#[test]
fn strict_fails_on_a_warning() {
    let world = World::new();
    world.write(".drystone.toml", POLICY);
    world.drystone(&["test", "--strict"]).succeeds();
    world.write(".drystone.toml", "paths.hidden = ['restrictd/']");
    world.drystone(&["test"]).succeeds();
    assert_eq!(world.drystone(&["test", "--strict"]).code, Some(2));
}

#[test]
fn a_broken_policy_fails() {
    let world = World::new();
    world.write(".drystone.toml", "[paths]\nhiden = []\n");
    world.drystone(&["test"]).fails_with(".drystone.toml:2");
}

#[test]
fn an_entry_that_does_nothing_gets_one_warning() {
    let rule = "[[rule]]\nid = 'a'\ncommand = 'npx'\nverdict = 'deny'\n";
    for (policy, warning) in [
        ("\npaths.hidden = ['restrictd/']", ":2: warning: \"restrictd/\" matches nothing"),
        ("paths.readonly = ['~/notes/*.md']", "matches nothing"),
        ("paths.hidden = ['README.md/']", "matches nothing"),
        ("paths.hidden = ['restricted/', '!README.md']", "takes nothing back"),
        ("paths.hidden = ['!restricted/decoy.txt', 'restricted/']", "takes nothing back"),
        ("paths.hidden = ['restricted/', '!*.txt']", "takes nothing back"),
        ("paths.hidden = ['restricted/']\npaths.readable = ['restricted/*.txt']", "inside `hidden`"),
        ("paths.readonly = ['*.md']\npaths.writable = ['README.md']", "inside `readonly`"),
        ("commands.deny = ['git push']\ncommands.ask = ['git push -f']", "denies all of it"),
        (&format!("commands.allow = ['npx jest']\n{rule}"), "denies all of it"),
        ("tools.deny = ['mcp__*']\ntools.ask = ['mcp__mail*']", "denies all of it"),
        ("network.deny = ['*.example.com']\nnetwork.allow = ['a.example.com']", "denies all of it"),
        ("commands.deny = ['curl *|sh']", "shell syntax"),
        ("commands.ask = ['CI=1 make']", "shell syntax"),
        ("keys.only = ['A']\nkeys.pass = ['A', 'B']", "\"B\" has no effect: `keys.only`"),
        ("builtin.'disk.wipe' = 'ask'", "fixed rule"),
        ("commands.allow = ['drystone approve']", "fixed rule"),
        (&rule.repeat(2), ":5: warning: \"a\" is the id of an earlier rule"),
    ] {
        let said = output(policy);
        assert!(said.contains(warning) && said.ends_with(" 1 warning\n"), "{policy}\n{said}");
    }
    assert!(output("paths.readable = ['~/.aws/credentials']").contains("fixed rule"));
}

#[test]
fn entries_that_work_get_none() {
    for policy in [
        "paths.hidden = ['*.{md,rst}', './restricted', '~/notes/', '../notes/*.txt', '//usr/bin']",
        "paths.hidden = ['restricted/', '!restricted/not-yet.md']",
        "paths.hidden = ['*.txt', '!restricted/d*']",
        "paths.hidden = ['restricted/', '!restricted/decoy.txt']\npaths.readable = ['restricted/']",
        "paths.readonly = ['restricted/']\npaths.readable = ['restricted/']",
        "paths.hidden = ['/README.md']\npaths.readable = ['README.md']",
        "commands.deny = ['git push -f', \"grep 'a|b'\"]\ncommands.ask = ['git push', 'git *']",
        "builtin.'git.force-push' = 'allow'",
    ] {
        assert!(output(policy).ends_with(" 0 warnings\n"), "{policy}\n{}", output(policy));
    }
}

#[test]
fn rules_are_listed_for_people_and_as_json() {
    let world = World::new();
    let all = world.drystone(&["rules", "--json"]).succeeds().json();
    let (rules, listed) = (all["rules"].as_array().unwrap(), world.drystone(&["rules"]).succeeds().stdout);
    assert!(all["version"] == 1 && rules.len() == listed.lines().count());
    assert!(rules.iter().any(|rule| rule["id"] == "disk.wipe" && rule["verdict"] == "deny" && rule["fixed"] == true));
    assert!(world.drystone(&["rules", "guard.commands"]).succeeds().stdout.contains("drystone approve"));
    world.drystone(&["rules", "nothing"]).fails_with("there is no rule");
}
