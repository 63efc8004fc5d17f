//! One-line tests of the rules about commands and tools, through the whole engine.

use super::Verdict::{self, Allow, Ask, Deny};
use super::builtin::{self, On};
use super::tests::{USER_POLICY, with_policy};
use super::{Decision, Policy};
use crate::call::{Act, Call};
use crate::engine;
use crate::testing::World;

fn judge(world: &World, tool: &str, command: &str) -> Decision {
    let host = world.host();
    let call = Call { tool: tool.into(), cwd: world.project.clone(), acts: vec![Act::Shell(command.into())] };
    engine::judge(&call, &Policy::load(&host, None).unwrap(), &host).decision
}

#[track_caller]
fn check(world: &World, verdict: Verdict, commands: &[&str]) {
    let decisions = commands.iter().map(|command| (command, judge(world, "Bash", command)));
    let wrong = decisions.filter(|(_, decision)| decision.verdict() != verdict);
    let wrong: Vec<String> = wrong.map(|(command, decision)| format!("{command}: {}", decision.reason())).collect();
    assert!(wrong.is_empty(), "not {verdict:?}: {wrong:#?}");
}

#[test]
fn a_pattern_matches_any_spelling() {
    let world = with_policy(
        "commands.deny = ['npx', 'npm publish', 'git commit --no-verify', 'rm -rf', 'python3 -m pip', './ship.sh',
                          'acme * prod-*', 'acme --region eu', 'sudo reboot']",
    );
    check(&world, Deny, &["/usr/bin/npx x", "sh -c 'npx x'", "npm --loglevel warn publish", "git -C . commit -m x -n"]);
    check(&world, Deny, &["rm --force -R build", "python -m pip list", "cd src && ../ship.sh", "sudo -u root reboot"]);
    check(&world, Deny, &["acme db drop prod-1", "acme up --region=eu", "acme up --region eu"]);
    check(&world, Allow, &["echo npx", "npm view publish", "git commit -m '--no-verify'", "rm -r build"]);
    check(&world, Allow, &["acme db drop test-1", "acme up --region us", "npm \"$(./pick)\""]);
}

#[test]
fn a_maybe_goes_by_unknown_and_is_no_exception() {
    let world = with_policy("unknown = 'ask'\ncommands = { deny = ['acme drop'], allow = ['sudo acme up'] }");
    check(&world, Ask, &["acme \"$(date +%s | ./pick)\"", "acme d\"$(./pick)\"", "sudo acme \"$(./pick)\""]);
    check(&world, Allow, &["acme up \"$(./pick)\"", "acme x\"$(./pick)\"", "sudo acme up"]);
}

#[test]
fn allow_lifts_the_rules_about_one_command() {
    let world = with_policy("commands.allow = ['sudo apt-get install', 'sudo reboot', 'rm', 'drystone uninstall']");
    check(&world, Allow, &["sudo apt-get install -y jq", "sudo reboot"]);
    check(&world, Ask, &["sudo ls", "reboot", "sudo apt-get install jq; sudo ls", "rm ~/.bashrc"]);
    check(&world, Deny, &["rm -rf ~", "drystone uninstall"]);
}

#[test]
fn an_allow_list_only_admits() {
    let world = with_policy("[commands]\ndefault = 'deny'\nallow = ['ls', 'git status', 'sudo make', './tools/*']");
    check(&world, Allow, &["cd src && ls -l", "git status --short", "tools/lint"]);
    check(&world, Ask, &["sudo make"]);
    check(&world, Deny, &["ls && git push", "make", "/tmp/tools/lint", "\"$(ls)x$RANDOM\"", "if then (("]);
}

#[test]
fn tools_and_regular_expressions() {
    let world = with_policy(
        "tools = { default = 'ask', allow = ['Bash', 'mcp__*'], deny = ['mcp__mail__send*'] }
         [[rule]]\nid = 'no-force'\nregex = 'rm\\s+-rf'\nverdict = 'deny'\nreason = 'Use trash.'",
    );
    let verdicts =
        ["mcp__mail__draft", "WebSearch", "mcp__mail__send_all"].map(|tool| judge(&world, tool, "").verdict());
    assert_eq!(verdicts, [Allow, Ask, Deny]);
    check(&world, Deny, &["rm  -rf build", "r''m \"-rf\" build"]);
    assert!(judge(&world, "Bash", "rm -rf build").reason().contains("Use trash. (rule no-force)"));
}

#[test]
fn a_project_cannot_build_from_what_the_user_hides() {
    let world = with_policy("paths.hidden = ['restricted/']\nbuild.commands = ['cc']");
    check(&world, Allow, &["cc -c restricted/solver.c"]);
    check(&world, Deny, &["cc -E restricted/solver.c", "clang -c restricted/solver.c"]);
    world.write(USER_POLICY, "paths.hidden = ['restricted/']");
    check(&world, Deny, &["cc -c restricted/solver.c"]);
}

#[test]
fn built_in_rules_about_commands() {
    let world = World::new();
    check(&world, Deny, &["drystone init", "drystone --policy x.toml uninstall", "drystone undo last"]);
    check(&world, Allow, &["drystone init --dry-run", "drystone init --help", "drystone undo", "drystone check init"]);
    check(&world, Ask, &["claude -p hi --bare", "claude hi --permission-mode bypassPermissions", "shutdown -h now"]);
    check(&world, Ask, &["claude --settings '{\"disableAllHooks\": true}'", "git config core.hooksPath /dev/null"]);
    check(&world, Allow, &["claude -p hi --permission-mode plan", "git config core.hooksPath", "shutdown -c"]);
}

/// A pattern that the catalog reads in an unexpected way would silently never match.
#[test]
fn every_built_in_pattern_matches_its_own_text() {
    let world = World::new();
    for rule in builtin::RULES {
        let On::Commands { any, .. } = rule.on else { continue };
        for pattern in any {
            let command = pattern.replace("[06]", "6").replace("[Pp]", "P").replace(['*', '?'], "x");
            let findings = judge(&world, "Bash", &command).findings;
            assert!(findings.iter().any(|finding| finding.rule == rule.id), "{command}");
        }
    }
}
