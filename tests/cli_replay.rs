//! `drystone replay`, on transcripts that the real clients wrote and on made-up ones. No command in them is ever run.

mod common;

use common::World;
use serde_json::{Value, json};

const RECORDED: [(&str, &str, u64); 3] = [
    (include_str!("transcripts/claude.jsonl"), "../.claude/projects/-project/session.jsonl", 3),
    (include_str!("transcripts/codex.jsonl"), "../.codex/sessions/2026/01/02/rollout-1.jsonl", 3),
    (include_str!("transcripts/codex.code-mode.jsonl"), "../.codex/sessions/2026/01/02/rollout-2.jsonl", 2),
];

fn line(world: &World, tool: &str, input: Value) -> String {
    let content = json!([{"type": "tool_use", "name": tool, "input": input}]);
    format!("{}\n", json!({"type": "assistant", "cwd": world.project, "message": {"content": content}}))
}

fn bash(world: &World, command: &str) -> String {
    line(world, "Bash", json!({"command": command}))
}

fn replay(world: &World, transcript: &str) -> Value {
    world.write("../session.jsonl", transcript);
    world.drystone(&["replay", "--json", "../session.jsonl"]).succeeds().json()
}

fn group<'r>(report: &'r Value, rule: &str) -> Option<&'r Value> {
    report["rules"].as_array().unwrap().iter().find(|group| group["rule"] == rule)
}

#[test]
fn real_transcripts_give_each_call_once_in_its_own_folder() {
    let world = World::new();
    world.write("sub/file", "");
    world.write("../job.toml", "mode = 'observe'\n[paths]\nhidden = ['/README.md']\nreadonly = ['n*.txt']\n");
    for (index, (text, file, calls)) in RECORDED.into_iter().enumerate() {
        world.write(file, &text.replace("{project}", world.project.to_str().unwrap()));
        world.write(&format!("{file}.{index}.jsonl"), &text.replace("{project}", "/srv/other"));
        let report = world.drystone(&["replay", "--json", "--policy", "../job.toml", file]).succeeds().json();
        assert_eq!((&report["calls"], &report["unreadable"]), (&json!(calls), &json!(0)), "{file}");
        for rule in ["paths.hidden", "paths.readonly"] {
            assert_eq!(group(&report, rule).unwrap()["denied"], 1, "{file}");
        }
    }
    replay(&world, &bash(&world, "rm README.md"));
    let report = world.drystone(&["replay", "--json", "--transcripts"]).succeeds().json();
    assert_eq!((&report["calls"], &report["other_projects"]), (&json!(8), &json!(3)));
    assert!(!world.path("../.local").exists(), "a replay keeps no state");
}

#[test]
fn the_line_given_lifts_the_rule() {
    let world = World::new();
    for (policy, command, rule, expected) in [
        ("", "cat .env", "secret.read", r#""secret.read" = [{ command = "cat .env", path = "./.env" }]"#),
        ("", "touch ~/'a [b]'", "outside.write", r#""outside.write" = [{ path = "~/a [b]" }]"#),
        ("", "touch /srv/file", "outside.write", r#""outside.write" = [{ path = "//srv/file" }]"#),
        (
            "",
            "sudo apt-get install jq",
            "machine.sudo",
            r#""machine.sudo" = [{ command = "sudo apt-get install jq" }]"#,
        ),
        ("commands.default = 'deny'", "make all", "commands.default", r#"allow = ["make"]"#),
        ("network.default = 'ask'", "curl https://example.com/a", "network.default", r#"allow = ["example.com"]"#),
        ("tools.default = 'ask'", "ls", "tools.default", r#"allow = ["Bash"]"#),
    ] {
        world.write(".drystone.toml", policy);
        let report = replay(&world, &bash(&world, command));
        let lift = &group(&report, rule).expect(command)["examples"][0]["lifts"][0];
        assert_eq!(lift["line"], expected, "{report}");
        world.write(".drystone.toml", &format!("{policy}\n{}.{expected}", lift["table"].as_str().unwrap()));
        assert_eq!(group(&replay(&world, &bash(&world, command)), rule), None, "{command}");
    }
}

#[test]
fn it_names_the_file_that_counts_or_says_that_none_does() {
    let world = World::new();
    world.write("../.config/drystone/policy.toml", "trusted = []\n[commands]\ndeny = ['npx']\n");
    world.write(".drystone.toml", "");
    replay(
        &world,
        &["npx x", "cat ~/.ssh/id_rsa", "cat .env", "git push -f"].map(|command| bash(&world, command)).concat(),
    );
    let said = world.drystone(&["replay", "../session.jsonl"]).succeeds().stdout;
    for expected in [
        "Remove the entry at ~/.config/drystone/policy.toml:3",
        "The rule is fixed",
        "under [except] in ~/.config/drystone/policy.toml, add \"secret.read\"",
        "there is no narrow exception",
        "Calls: 4. Denied: 3.",
    ] {
        assert!(said.contains(expected), "{said}");
    }
}

#[test]
fn counts_are_whole_and_examples_are_the_first_despite_bad_lines() {
    let world = World::new();
    let whole = bash(&world, "ls");
    let mut transcript = format!("not json\n{}\n\"tool_use\"{}\n", &whole[..whole.len() - 9], "x".repeat(65 << 20));
    transcript.extend((0..500).map(|number| bash(&world, &format!("sudo touch {}", number / 100)) + &whole));
    let report = replay(&world, &transcript);
    assert_eq!([&report["calls"], &report["asked"], &report["unreadable"]], [1000, 500, 2]);
    let examples = group(&report, "machine.sudo").unwrap()["examples"].as_array().unwrap();
    let calls: Vec<&Value> = examples.iter().map(|example| &example["call"]).collect();
    assert_eq!(calls, ["sudo touch 0", "sudo touch 1", "sudo touch 2"]);
    world.drystone(&["replay", "missing.jsonl"]).fails_with("cannot read missing.jsonl");
}

#[test]
fn examples_hold_no_secret_and_no_escape() {
    let world = World::new();
    let token = format!("ghp_{}", "CANARY1".repeat(6));
    let commands = [
        format!("sudo login {token} '\x1b[2J'"),
        format!("sudo API_TOKEN=CANARY99 deploy; {}", "true; ".repeat(40)),
        "sudo curl https://dev:CANARY99@example.com".to_owned(),
    ];
    let write = line(&world, "Write", json!({"file_path": world.path(".env"), "content": "CANARY"}));
    let report = replay(&world, &(commands.map(|command| bash(&world, &command)).concat() + &write));
    assert_eq!(report["asked"], 4);
    let said = world.drystone(&["replay", "../session.jsonl"]).succeeds().stdout + &report.to_string();
    assert!(!said.contains("CANARY") && !said.contains('\x1b'), "{said}");
}

#[test]
fn the_log_is_replayed_under_a_new_policy_and_does_not_grow() {
    let world = World::new();
    for command in ["npx eslint", "ls"] {
        assert_eq!(world.hook(world.bash(command)).verdict(), "allow");
    }
    world.write("../job.toml", "commands.deny = ['npx']");
    for _ in 0..2 {
        let report = world.drystone(&["replay", "--json", "--policy", "../job.toml"]).succeeds().json();
        assert_eq!([&report["calls"], &report["denied"]], [2, 1]);
        assert_eq!(report["rules"][0]["examples"][0]["call"], "npx eslint");
    }
}
