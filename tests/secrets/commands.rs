//! Masking a command's output while it runs: through a client's start-up file, and under `drystone run`.
//!
//! These commands really run. They only print made-up secrets from scratch files.

use std::os::unix::process::ExitStatusExt;

use serde_json::json;

use super::{BINARY, PASSWORD, World, run};

/// It prints the password in two writes, and then on standard error, in a way that the analysis cannot see.
const MAKEFILE: &str = "SAY = sed -n 's/DB_PASSWORD=//p' .env\nall:\n\t@$(SAY) | head -c 9; sleep 0.7; $(SAY) | tail -c +10; $(SAY) >&2; exit 1\n";
const MASKED: &str = "[hidden:DB_PASSWORD]\n";

fn world() -> World {
    let world = World::with_secrets();
    world.write("Makefile", MAKEFILE);
    world
}

/// The text that Claude Code puts before each command, once a session has started.
fn start_up_script(world: &World) -> String {
    let event = json!({"hook_event_name": "SessionStart", "session_id": "day"}).to_string();
    run(world.command(BINARY).arg("hook").env("CLAUDE_ENV_FILE", world.path("../start.sh")), event).succeeds();
    world.read("../start.sh")
}

#[test]
#[ignore = "needs make"]
fn a_shell_with_the_start_up_script_masks_and_otherwise_behaves_as_before() {
    let world = world();
    let script = start_up_script(&world);
    let shell = |command: &str, input: &str| {
        run(world.command("bash").args(["-c", &format!("{script}{command}"), "name", "first"]), input)
    };

    let failed = shell("make", "");
    assert!(failed.code == Some(2) && failed.stdout == MASKED && failed.stderr.starts_with(MASKED), "{failed:?}");
    assert!(world.drystone(&["log", "--session", "day"]).stdout.contains("[output.masked] DB_PASSWORD"));
    assert_eq!(shell("printf '%s %s ' $0 $1; cat", "typed").succeeds().stdout, "name first typed");
    assert_eq!(shell("sed -n 's/DB_PASSWORD=//p' .env > copy; (sleep 0.3; cat copy) &", "").succeeds().stdout, MASKED);
    assert_eq!(world.read("copy"), format!("{PASSWORD}\n"), "only what the model sees is masked");
    let killed = world.command("bash").args(["-c", &format!("{script}kill -TERM $$")]).output().unwrap();
    assert_eq!(killed.status.signal(), Some(15));
}

#[test]
fn a_file_has_all_the_output_as_soon_as_the_command_has_ended() {
    let world = world();
    let command = format!("{}seq 100000; sleep 5 & printf last", start_up_script(&world));
    let file = std::fs::File::create(world.path("../output")).unwrap();
    world.command("bash").args(["-c", &command]).stdout(file.try_clone().unwrap()).stderr(file).status().unwrap();
    assert!(world.read("../output").ends_with("\n100000\nlast"));
}

#[test]
fn a_program_that_had_a_terminal_still_has_one() {
    let world = world();
    let command = format!("{}[ -t 1 ] && sed -n 's/DB_PASSWORD=//p' .env", start_up_script(&world));
    let shown = super::common::at_terminal(world.command("bash").args(["-c", &command]), "").succeeds();
    assert_eq!(shown.stdout.replace('\r', ""), MASKED);
}

#[test]
#[ignore = "needs the kernel wall, make and python3"]
fn run_masks_a_job_and_the_commands_of_an_unknown_agent() {
    let world = world();
    let agent = "import subprocess, tempfile\n\
                 piped = subprocess.run('make', shell=True, capture_output=True, text=True).stdout\n\
                 file = tempfile.TemporaryFile('w+')\n\
                 subprocess.run(['sh', '-c', 'make 2>/dev/null; printf last'], stdout=file)\n\
                 file.seek(0)\n\
                 open('seen', 'w').write(piped + file.read())";
    world.write("agent.py", agent);
    let job = world.drystone(&["run", "--", "make"]);
    assert!(job.code == Some(2) && job.stdout == MASKED && job.stderr.starts_with(MASKED), "{job:?}");
    world.drystone(&["run", "--", "python3", "agent.py"]).succeeds();
    assert_eq!(world.read("seen"), format!("{MASKED}{MASKED}last"));

    let through_shim = world.drystone(&[
        "run",
        "--no-kernel",
        "--",
        "python3",
        "-c",
        "import subprocess; subprocess.run(['bash', '-c', 'make'])",
    ]);
    assert_eq!(through_shim.stdout, MASKED);
}

#[test]
fn a_shell_that_ends_at_an_error_runs_the_command_and_still_does_so() {
    let world = world();
    let command = format!("set -euo pipefail; {}echo ran; false; echo went on", start_up_script(&world));
    let outcome = run(world.command("bash").args(["-c", &command]), "");
    assert!(outcome.code == Some(1) && outcome.stdout == "ran\n" && outcome.stderr.is_empty(), "{outcome:?}");
}

#[test]
fn an_edit_that_is_made_while_a_command_waits_for_a_yes_is_saved() {
    let world = world();
    let script = start_up_script(&world);
    world.write("notes", "first\n");
    let mut event = world.bash("rm notes");
    (event["session_id"], event["tool_use_id"]) = (json!("day"), json!("one"));
    world.hook(&event).succeeds();
    world.write("notes", "first\nsecond\n");
    std::thread::sleep(std::time::Duration::from_secs(2));
    run(world.command("bash").args(["-c", &format!("{script}rm notes")]), "").succeeds();
    (event["hook_event_name"], event["tool_response"]) = (json!("PostToolUse"), json!({"stdout": ""}));
    world.hook(&event).succeeds();
    world.drystone(&["undo", "last"]).succeeds();
    assert_eq!(world.read("notes"), "first\nsecond\n");
}
