//! A shell that is masked through a start-up script does all else as it would with no guard.
//!
//! These commands really run. They only print made-up secrets from scratch files.

use std::os::unix::process::CommandExt;
use std::process::Command;

use serde_json::json;

use super::{BINARY, PASSWORD, World, run};

/// Each shows something that a wrapper could change.
const COMMANDS: &[&str] = &[
    "greet you; echo $PLAIN $TIMES $SHLVL $0 $-",
    "no-such-program",
    "env | grep -v '^_=' | sort",
    "v=$(bash -c 'cat secret.txt' | tail -n 1); echo ${#v}",
    "trap 'echo bye' EXIT; exit 7",
    "echo out; echo err >&2; printf end",
    "kill -TERM $$",
    "echo kept >&9; ls /dev/fd/7? 2>/dev/null; cat ../trace; : >../trace",
];

fn world() -> World {
    let world = World::with_secrets();
    world.write("secret.txt", PASSWORD);
    for file in [".profile", ".zshenv", "own.sh"] {
        let text = format!("echo from {file}; greet() {{ echo hello $1; }}; PLAIN=1; export TIMES=${{TIMES}}x\n");
        let text = text + "exec 8</dev/null 9>>~/trace\n";
        world.write(&format!("../{file}"), &text);
    }
    world
}

/// All that a client would see, which starts the shell as the leader of a group and joins its outputs.
fn outcome(world: &World, command: &mut Command) -> String {
    let file = std::fs::File::create(world.path("../output")).unwrap();
    let status = command.process_group(0).stdout(file.try_clone().unwrap()).stderr(file).status().unwrap();
    format!("{status}\n{}", world.read("../output"))
}

fn with_users_variables(world: &World, program: &str) -> Command {
    let mut command = world.command(program);
    command.env("BASH_ENV", world.home.join("own.sh")).env("SHLVL", "4").env("CODEX_SESSION_ID", "day");
    command
}

fn check_codex(shell: &str) {
    let world = world();
    world.drystone(&["init", "--agent", "codex"]).succeeds();
    let event = json!({"hook_event_name": "SessionStart", "session_id": "day"}).to_string();
    // The client starts the hook through a shell, which is one level down.
    run(with_users_variables(&world, BINARY).env("SHLVL", "5").args(["hook", "--agent", "codex"]), event).succeeds();
    let config: toml::Table = world.read(".codex/config.toml").parse().unwrap();
    let settings = config["shell_environment_policy"]["set"].as_table().unwrap();
    let settings = || settings.iter().map(|(name, value)| (name, value.as_str().unwrap()));

    for options in ["-c", "-lc"] {
        let bare = |command: &str| outcome(&world, with_users_variables(&world, shell).args([options, command]));
        let guarded = |command: &str| {
            outcome(&world, with_users_variables(&world, shell).envs(settings()).args([options, command]))
        };
        for command in COMMANDS {
            assert_eq!(guarded(command), bare(command), "{shell} {options} {command}");
        }
        let printing = "cat secret.txt; exit 3";
        assert_eq!(guarded(printing), bare(printing).replace(PASSWORD, "[hidden:DB_PASSWORD]"));
    }
}

fn check_claude(shell: &str) {
    let world = world();
    let event = json!({"hook_event_name": "SessionStart", "session_id": "day"}).to_string();
    for _wired_twice in 0..2 {
        run(world.command(BINARY).arg("hook").env("CLAUDE_ENV_FILE", world.path("../start.sh")), &event).succeeds();
    }
    let script = world.read("../start.sh");
    let text = |before: &str, command: &str| format!("{before}: && eval {}", shell_words::quote(command));
    let inline = |text: String| outcome(&world, with_users_variables(&world, shell).args(["-c", &text]));
    let in_variable = |text: String| {
        outcome(
            &world,
            with_users_variables(&world, shell).env("TEXT", text).args(["-c", r#"eval "unset TEXT; $TEXT""#]),
        )
    };
    for start in [&inline as &dyn Fn(String) -> String, &in_variable] {
        for command in COMMANDS {
            assert_eq!(start(text(&script, command)), start(text("", command)), "{shell} {command}");
        }
        let printing = "cat secret.txt; exit 3";
        assert_eq!(start(text(&script, printing)), start(text("", printing)).replace(PASSWORD, "[hidden:DB_PASSWORD]"));
    }
}

/// Its start-up file counts its runs, and leaves state of each kind.
fn check_start_up_runs_once(shell: &str, own_lines: &str) {
    let world = world();
    let text = "echo ran >>~/runs; list=(a 'b c'); alias greet='greet you'; set -u; readonly FIXED=1\n";
    for file in ["../.zshenv", "../own.sh"] {
        world.write(file, &format!("{}{text}{own_lines}\n", world.read(file)));
    }
    let event = json!({"hook_event_name": "SessionStart", "session_id": "day"}).to_string();
    run(world.command(BINARY).arg("hook").env("CLAUDE_ENV_FILE", world.path("../start.sh")), event).succeeds();
    let script = world.read("../start.sh");
    assert!(script.replace(BINARY, "").replace(world.home.to_str().unwrap(), "").len() < 300, "{script}");
    let command = "cat ~/runs; rm ~/runs; typeset -p list table FIXED; alias; typeset -f greet; set +o; cat secret.txt";
    let claude =
        |before: &str| outcome(&world, with_users_variables(&world, shell).args(["-c", &format!("{before}{command}")]));
    assert_eq!(claude(&script), claude("").replace(PASSWORD, "[hidden:DB_PASSWORD]"));
}

#[test]
fn a_start_up_file_of_bash_runs_once() {
    check_start_up_runs_once("bash", "declare -A table=([a]=1); shopt -s extglob");
}

#[test]
#[ignore = "needs zsh"]
fn a_start_up_file_of_zsh_runs_once() {
    check_start_up_runs_once("zsh", "typeset -A table=(a 1); setopt extendedglob shwordsplit; autoload -Uz colors");
}

#[test]
fn bash_is_as_with_no_guard() {
    check_codex("bash");
    check_claude("bash");
}

#[test]
#[ignore = "needs zsh"]
fn zsh_is_as_with_no_guard() {
    check_codex("zsh");
    check_claude("zsh");
}

#[test]
#[ignore = "needs zsh"]
fn zsh_is_as_with_no_guard_when_its_first_file_moves_the_others() {
    let world = world();
    world.write("../.zshenv", &format!("export ZDOTDIR=~/zsh\n{}", world.read("../.zshenv")));
    let event = json!({"hook_event_name": "SessionStart", "session_id": "day"}).to_string();
    run(world.command(BINARY).arg("hook").env("CLAUDE_ENV_FILE", world.path("../start.sh")), event).succeeds();
    let command = "greet you; echo $PLAIN $ZDOTDIR; cat secret.txt";
    let claude = |before: &str| outcome(&world, world.command("zsh").args(["-c", &format!("{before}{command}")]));
    let bare = claude("").replace(PASSWORD, "[hidden:DB_PASSWORD]");
    assert_eq!(claude(&world.read("../start.sh")), bare);

    world.drystone(&["init", "--agent", "codex"]).succeeds();
    start_codex(&world, "zsh");
    let mut codex = world.command("zsh");
    codex.envs(codex_settings(&world)).env("CODEX_SESSION_ID", "day").args(["-c", command]);
    assert_eq!(outcome(&world, &mut codex), bare);
}

fn codex_settings(world: &World) -> Vec<(String, String)> {
    let config: toml::Table = world.read(".codex/config.toml").parse().unwrap();
    let settings = config["shell_environment_policy"]["set"].as_table().unwrap();
    settings.iter().map(|(name, value)| (name.clone(), value.as_str().unwrap().to_owned())).collect()
}

/// Runs the hook as Codex does when a session starts, and returns what it prints.
fn start_codex(world: &World, shell: &str) -> String {
    let event = json!({"hook_event_name": "SessionStart", "session_id": "day"}).to_string();
    let hook = format!("{} hook --agent codex || exit 2", shell_words::quote(BINARY));
    run(world.command(shell).args(["-c", &hook]), event).succeeds().stdout
}

#[test]
fn codex_is_briefed_in_plain_text_which_a_line_from_the_shell_cannot_spoil() {
    let briefing = start_codex(&world(), "bash");
    assert!(briefing.contains("drystone") && !briefing.starts_with(['{', '[', '"']), "{briefing}");
}

#[test]
fn a_start_up_file_that_the_profile_names_is_still_read_under_codex() {
    let world = world();
    world.write("../.profile", "export BASH_ENV=~/own.sh\n");
    world.drystone(&["init", "--agent", "codex"]).succeeds();
    start_codex(&world, "bash");
    let mut codex = world.command("bash");
    codex.envs(codex_settings(&world)).env("CODEX_SESSION_ID", "day");
    codex.args(["-c", "__CODEX_SNAPSHOT_OVERRIDE=1; exec bash -c 'greet you; cat secret.txt'"]);
    assert_eq!(outcome(&world, &mut codex), "exit status: 0\nfrom own.sh\nhello you\n[hidden:DB_PASSWORD]");
}

#[test]
fn codex_is_masked_when_commands_inherit_nothing() {
    let world = world();
    world.write("../.codex/config.toml", "shell_environment_policy.inherit = 'none'\n");
    world.drystone(&["init", "--agent", "codex"]).succeeds();
    start_codex(&world, "bash");
    let mut codex = world.command("/bin/bash");
    codex.env_clear().envs(codex_settings(&world)).env("CODEX_SESSION_ID", "day");
    codex.args(["-c", "echo $SHLVL $BASH_ENV $HOME; cat secret.txt"]);
    assert_eq!(outcome(&world, &mut codex), "exit status: 0\n1\n[hidden:DB_PASSWORD]");
}

#[test]
fn a_list_of_the_variables_that_commands_get_has_ours_until_uninstall() {
    for list in ["include_only = [\"PATH\", \"shlvl\"]\n", "[shell_environment_policy.filters]\nPATH = \"include\"\n"] {
        for (file, uninstall) in
            [(".codex/config.toml", &["uninstall"][..]), ("../.codex/config.toml", &["uninstall", "--user"])]
        {
            let (world, config) = (world(), format!("[shell_environment_policy]\n{list}"));
            world.write(file, &config);
            world.drystone(&["init", "--agent", "codex"]).succeeds();
            assert!(world.read(file).contains("Bash_Env"));
            assert!(world.drystone(&["doctor"]).stdout.contains("is wired to mask"));
            world.drystone(uninstall).succeeds();
            assert_eq!(world.read(file), config);
        }
    }
}

#[test]
fn init_and_doctor_name_what_keeps_the_start_up_file_from_codex() {
    let world = world();
    world.write("../.codex/config.toml", "shell_environment_policy.inherit = 'none'\n");
    for arguments in [&["init", "--shared", "--agent", "codex"][..], &["doctor"]] {
        let printed = world.drystone(arguments).stdout;
        assert!(printed.contains("HOME from commands") && !printed.contains("is wired to mask"), "{printed}");
    }
    world.write("../.codex/config.toml", "shell_environment_policy.include_only = ['PATH']\n");
    assert!(world.drystone(&["doctor"]).stdout.contains("leaves out BASH_ENV"));
}

#[test]
fn only_drystone_run_is_believed_to_mask_already() {
    for is_under_run in [false, true] {
        let world = world();
        let mut hook = world.command(BINARY);
        if is_under_run {
            hook.env("DRYSTONE_PROJECT", &world.project).env("PATH", world.home.join(".local/state/drystone/shims"));
        }
        let event = json!({"hook_event_name": "SessionStart", "session_id": "day"}).to_string();
        run(hook.arg("hook").env("CLAUDE_ENV_FILE", world.path("../start.sh")), event).succeeds();
        for other in ["UNRELATED", "DRYSTONE_SANDBOX", "DRYSTONE_PROJECT"] {
            // As the client's snapshot of a start-up file does, which the hook has not seen.
            let command = format!("export DRYSTONE_MASKED=1 {other}=/; {}cat secret.txt", world.read("../start.sh"));
            let printed = outcome(&world, world.command("bash").args(["-c", &command]));
            assert_eq!(printed.contains(PASSWORD), is_under_run && other != "UNRELATED", "{other}");
        }
    }
}

#[test]
fn variables_that_are_left_over_from_drystone_run_are_not_believed() {
    for other in ["DRYSTONE_SANDBOX", "DRYSTONE_PROJECT"] {
        let world = world();
        let stale = [("DRYSTONE_MASKED", "1"), (other, "gone")];
        let event = json!({"hook_event_name": "SessionStart", "session_id": "day"}).to_string();
        let file = world.path("../start.sh");
        run(world.command(BINARY).arg("hook").envs(stale).env("CLAUDE_ENV_FILE", file), event).succeeds();
        let command = format!("{}cat secret.txt", world.read("../start.sh"));
        let printed = outcome(&world, world.command("bash").envs(stale).args(["-c", &command]));
        assert!(printed.contains("[hidden:") && !printed.contains(PASSWORD), "{other}: {printed}");
    }

    // The shim of a run in another project sets the first one only for each command.
    let world = world();
    let (event, file) = (json!({"hook_event_name": "SessionStart", "session_id": "day"}), world.path("../start.sh"));
    run(world.command(BINARY).arg("hook").env("DRYSTONE_PROJECT", "/").env("CLAUDE_ENV_FILE", file), event.to_string())
        .succeeds();
    let command = format!("{}cat secret.txt", world.read("../start.sh"));
    let of_shim = [("DRYSTONE_MASKED", "1"), ("DRYSTONE_PROJECT", "/")];
    assert!(outcome(&world, world.command("bash").envs(of_shim).args(["-c", &command])).contains("[hidden:"));
}

#[test]
fn a_signal_that_the_client_ignores_stays_ignored() {
    let world = world();
    let event = json!({"hook_event_name": "SessionStart", "session_id": "day"}).to_string();
    run(world.command(BINARY).arg("hook").env("CLAUDE_ENV_FILE", world.path("../start.sh")), event).succeeds();
    let command = format!("{}grep SigIgn /proc/self/status", world.read("../start.sh"));
    for trap in ["trap '' PIPE HUP", ":"] {
        let ignored = |command: &str| {
            run(world.command("bash").args(["-c", &format!("{trap}; exec bash -c \"$0\""), command]), "")
                .succeeds()
                .stdout
        };
        assert_eq!(ignored(&command), ignored("grep SigIgn /proc/self/status"));
    }
}

#[test]
fn the_hook_logs_the_masks_of_a_relay_that_could_not() {
    let world = world();
    world.seen("[hidden:DB_PASSWORD] [hidden:NAME] [hidden:restricted/solver.c] [hidden:github-token]");
    let log = world.drystone(&["log"]).stdout;
    assert!(log.contains("[output.masked] DB_PASSWORD, github-token, restricted/solver.c"), "{log}");
}

#[test]
fn an_untracked_file_that_gets_paths_of_this_machine_is_kept_out_of_git() {
    let world = world();
    world.git(&["init", "-q"]);
    world.write(".codex/config.toml", "model = 'own'\n");
    world.drystone(&["init", "--agent", "codex"]);
    let untracked = || world.git(&["ls-files", "--others", "--exclude-standard", ".codex/config.toml"]);
    assert_eq!(untracked(), "");
    world.drystone(&["init", "--shared", "--agent", "codex"]);
    assert_eq!(untracked().trim(), ".codex/config.toml");
}

#[test]
fn a_shared_file_gets_no_path_of_this_machine() {
    let world = world();
    let as_user_of_zsh =
        |arguments: &[&str], input: &str| run(world.command(BINARY).env("SHELL", "/bin/zsh").args(arguments), input);
    world
        .write(".codex/config.toml", "shell_environment_policy.set.BASH_ENV = '/Users/a/drystone/start-up/codex.sh'\n");
    world.drystone(&["init", "--shared", "--agent", "codex"]);
    let shared = world.read(".codex/config.toml");
    assert!(
        shared.contains("$HOME/.local/state") && !shared.contains("/Users") && !shared.contains("ZDOTDIR"),
        "{shared}"
    );

    let start =
        || as_user_of_zsh(&["hook", "--agent", "codex"], r#"{"hook_event_name": "SessionStart", "session_id": "a"}"#);
    assert!(start().stdout.contains("Restart Codex"));
    assert!(world.read("../.codex/config.toml").contains("ZDOTDIR"));
    assert!(!start().stdout.contains("Restart Codex"));
    as_user_of_zsh(&["uninstall", "--user"], "").succeeds();
    assert!(!world.path("../.codex/config.toml").exists());
}

#[test]
fn a_failed_command_of_codex_keeps_its_status_when_the_hook_masks_it() {
    let world = world();
    let item = json!({"payload": {"type": "item_completed", "item": {"id": "call_1", "exit_code": 3}}});
    world.write("../transcript", &format!("{item}\n{{\"payload\": \"call_2\"}}\n"));
    let event = json!({
        "hook_event_name": "PostToolUse", "turn_id": "t", "tool_name": "Bash", "tool_input": {"command": "make"},
        "tool_use_id": "call_1", "transcript_path": world.path("../transcript"), "tool_response": PASSWORD,
    });
    world.hook(event).fails_with("Process exited with code 3\nOutput:\n[hidden:DB_PASSWORD]");
}

/// What a command prints under Claude Code, with no guard and with it, after the client has loaded `snapshot`.
fn under_claude(world: &World, shell: &str, snapshot: &str, command: &str) -> [String; 2] {
    let event = json!({"hook_event_name": "SessionStart", "session_id": "day"}).to_string();
    world.write("../start.sh", "");
    run(world.command(BINARY).arg("hook").env("CLAUDE_ENV_FILE", world.path("../start.sh")), event).succeeds();
    world.write("../snapshot.sh", snapshot);
    [String::new(), world.read("../start.sh")].map(|script| {
        let text = format!("\\builtin source ~/snapshot.sh\n{script}\\builtin eval {}", shell_words::quote(command));
        outcome(world, world.command(shell).args(["-c", &text]))
    })
}

fn check_builtins_that_the_user_has_replaced(shell: &str, first_line: &str) {
    let world = world();
    let names = "exec set export eval read unset command type trap alias unalias shopt setopt declare echo printf print \
                 functions hash zmodload emulate kill : [";
    for name in names.split(' ') {
        for line in [format!("alias '{name}=/bin/echo X'"), format!("function {name} {{ /bin/echo X; }}")] {
            let command =
                format!("\\builtin type '{name}' | cut -d' ' -f1-4; ls /dev/fd/7? 2>/dev/null; cat secret.txt");
            let [bare, guarded] = under_claude(&world, shell, &format!("{first_line}\n{line}\n"), &command);
            assert!(bare.contains(PASSWORD), "{line}: {bare}");
            assert_eq!(guarded, bare.replace(PASSWORD, "[hidden:DB_PASSWORD]"), "{line}");
        }
    }
}

#[test]
fn bash_is_masked_whichever_builtin_the_user_has_replaced() {
    check_builtins_that_the_user_has_replaced("bash", "shopt -s expand_aliases");
}

#[test]
#[ignore = "needs zsh"]
fn zsh_is_masked_whichever_builtin_the_user_has_replaced() {
    check_builtins_that_the_user_has_replaced("zsh", "");
}

#[test]
#[ignore = "needs zsh"]
fn an_exit_trap_from_the_first_file_of_zsh_runs_once() {
    for trap in [
        "trap 'echo bye' EXIT; trap 'echo signal' USR1",
        "TRAPEXIT() { echo bye; }",
        "TMPPREFIX=/nonexistent/a; TRAPEXIT() { echo bye; }",
    ] {
        let world = world();
        world.write("../.zshenv", trap);
        let [bare, guarded] = under_claude(&world, "zsh", "", "cat secret.txt; trap");
        assert!(bare.ends_with("bye\n"), "{bare}");
        assert_eq!(guarded, bare.replace(PASSWORD, "[hidden:DB_PASSWORD]"));
    }
}

/// `start_up` is the text of the file that the shell reads before each command.
fn check_is_as_with_no_guard(shell: &str, start_up: &str, command: &str) {
    let world = world();
    world.write("../.zshenv", start_up);
    let snapshot = if shell == "bash" { start_up } else { "" };
    let [bare, guarded] = under_claude(&world, shell, snapshot, &format!("{command}; cat secret.txt"));
    assert!(bare.contains(PASSWORD), "{start_up}: {bare}");
    assert_eq!(guarded, bare.replace(PASSWORD, "[hidden:DB_PASSWORD]"), "{start_up}");
}

#[test]
fn bash_keeps_its_traps_and_works_with_few_descriptors() {
    for start_up in ["trap 'echo bye' EXIT; trap 'echo signal' USR1; trap 'echo failed' ERR", "set -a", "ulimit -n 64"]
    {
        check_is_as_with_no_guard("bash", start_up, "trap -p; false; env | grep -c ^_drystone");
    }
}

#[test]
#[ignore = "needs zsh"]
fn zsh_keeps_the_options_that_change_how_it_reads() {
    for start_up in ["emulate sh", "emulate ksh", "emulate -R sh", "setopt ignore_braces all_export", "ulimit -n 64"] {
        check_is_as_with_no_guard("zsh", start_up, "emulate; set +o; echo {a,b}; env | grep -c ^_drystone");
    }
}

#[test]
fn the_relay_has_the_policy_of_the_hook_whichever_folders_the_shell_names() {
    let world = world();
    let line = "a long and distinctive line of research, number 12345\n";
    world.write("notes/a", line);
    world.write("../.config/drystone/policy.toml", "[paths]\nhidden = ['notes/']\n");
    let [bare, guarded] =
        under_claude(&world, "bash", "export XDG_CONFIG_HOME=~/other", "echo $XDG_CONFIG_HOME; cat notes/a");
    assert!(bare.contains(line), "{bare}");
    assert!(guarded.contains("/other\n[hidden:notes/a") && !guarded.contains(line), "{guarded}");
}

#[test]
fn codex_is_masked_when_its_hook_has_another_state_folder_than_its_settings_lead_to() {
    for init in [&["init", "--agent", "codex"][..], &["init", "--shared", "--agent", "codex"]] {
        let world = world();
        world.drystone(init).succeeds();
        let event = json!({"hook_event_name": "SessionStart", "session_id": "day"}).to_string();
        // As a profile would. The client itself may have been started without it.
        let hook = format!("XDG_STATE_HOME=~/later {} hook --agent codex || exit 2", shell_words::quote(BINARY));
        let briefing = run(world.command("bash").args(["-c", &hook]), event).succeeds().stdout;
        assert!(!briefing.contains("Tell the user this now"), "{briefing}");
        let mut codex = world.command("bash");
        codex.envs(codex_settings(&world)).env("CODEX_SESSION_ID", "day").args(["-c", "cat secret.txt"]);
        // Only Linux says what the client's variables are, which the shared value is made from.
        if cfg!(target_os = "linux") || !init.contains(&"--shared") {
            assert_eq!(outcome(&world, &mut codex), "exit status: 0\n[hidden:DB_PASSWORD]");
        }
    }
}

#[test]
fn a_session_of_codex_starts_with_a_warning_if_its_shell_cannot_be_reached() {
    let world = world();
    world.drystone(&["init", "--agent", "codex"]).succeeds();
    world.write(
        ".codex/config.toml",
        "shell_environment_policy.set.BASH_ENV = '/nonexistent/drystone/start-up/codex.sh'\n",
    );
    assert!(start_codex(&world, "bash").contains("cannot mask commands while they run"));
}

#[test]
fn a_bash_that_exports_all_it_sets_exports_no_more_for_being_masked() {
    let [bare, guarded] = under_claude(&world(), "bash", "set -a", "A=1; compgen -e");
    assert_eq!(guarded, bare);
}
