//! `keys.only`, `[limits]` and `[notify]`, inside the wall.

use super::{BINARY, Session, World, common, walled};

const VARIABLES: [(&str, &str); 4] = [
    ("GEMINI_API_KEY", "CANARY-login-7731"),
    ("INVOICE_TOKEN", "CANARY-invoice-7731"),
    ("LANG", "C"),
    ("SHOP", "owner:7731"),
];
const PRINT_NAMES: &str = "echo ${GEMINI_API_KEY:+login} ${INVOICE_TOKEN:+invoice} ${LANG:+lang} ${SHOP:+shop}";

/// A stand-in for Gemini CLI, which runs each command and each hook through a shell.
fn run_agent(world: &World, options: &[&str], script: &str) -> common::Run {
    world.write("gemini", &format!("#!/bin/bash\n{script}\n"));
    world.bare("chmod +x gemini").succeeds();
    common::run(world.command(BINARY).arg("run").args(options).args(["--", "./gemini"]).envs(VARIABLES), "")
}

#[test]
#[ignore = "needs the kernel wall"]
fn commands_get_only_the_listed_keys_and_the_agent_its_login_too() {
    let world = walled("[keys]\nonly = ['INVOICE_TOKEN']\n[builtin]\n'secret.variable' = 'allow'\n");
    for options in [&[][..], &["--no-kernel"]] {
        let run = run_agent(&world, options, &format!("{PRINT_NAMES}; bash -c '{PRINT_NAMES}'; true"));
        assert_eq!(run.succeeds().stdout, "login invoice lang\ninvoice lang\n");
    }
    let mut session = Session::new(world);
    session.variables = VARIABLES.map(|(name, value)| (name, value.to_owned())).to_vec();
    assert_eq!(session.output(PRINT_NAMES), "invoice lang\n");
}

#[test]
#[ignore = "needs the kernel wall and make"]
fn a_command_is_one_call_whatever_it_starts() {
    let command = "sh -c /bin/true; bash -c /bin/true; echo ran";
    let world = walled("[limits]\ncalls = 2\n");
    world.receive_notices("");
    let run = run_agent(&world, &[], &format!("for n in 1 2 3 4; do bash -c '{command}'; done"));
    assert!(run.stdout == "ran\nran\n" && run.stderr.contains("limits.calls"), "{run:?}");
    assert_eq!(world.notices(1)[0]["rule"], "limits.calls");

    let session = Session::new(world);
    assert_eq!([session.output(command), session.output(command)], ["ran\n", "ran\n"]);
    session.call(command).1.fails_with("limits.calls");
}

#[test]
#[ignore = "needs the kernel wall and make"]
fn a_call_that_the_kernel_has_stopped_is_told_of() {
    let world = walled("");
    world.receive_notices("read -r _ < ~/release");
    world.bare("mkfifo ~/release").succeeds();
    let refusal = world.unseen("touch ~/Documents/new").stderr;
    let notice = world.notices(1).remove(0);
    assert!(notice["rule"] == "outside.write" && refusal.contains(notice["code"].as_str().unwrap()), "{notice}");
    std::fs::write(world.path("../release"), "\n").unwrap();
}

#[test]
#[ignore = "needs the kernel wall"]
fn the_notifier_of_a_hook_inside_the_wall_runs_outside_and_a_command_cannot_use_it() {
    let world = walled("[commands]\nask = ['touch']\n");
    world.receive_notices("");
    world.write("event.json", &world.bash("touch a").to_string());
    let forged = r#"{"version": 1, "event": "limit", "message": "forged", "time": 0, "project": "", "agent": ""}"#;
    world.write("forged.json", forged);
    let script = format!(
        "bash -c '{BINARY} --notice \"$(cat forged.json)\"'\n\
         DRYSTONE_UNATTENDED=1 bash -c '{BINARY} hook || exit 2' < event.json"
    );
    run_agent(&world, &[], &script).fails_with("commands.ask");
    assert_eq!(Vec::from_iter(world.notices(1).iter().map(|notice| &notice["call"])), ["touch a"]);
}
