//! Which values the hook masks in a result, and how each client is told.

use serde_json::{Value, json};

use super::{BINARY, HIDDEN_LINE, PASSWORD, World, run, seen, token};

#[test]
fn a_value_is_masked_wherever_the_machine_has_it() {
    let world = World::with_secrets();
    for (number, (file, content, label)) in [
        ("services/api/.env.local", "DATABASE_URL=postgres://app:VALUE@db/shop", "DATABASE_URL"),
        ("../.aws/credentials", "[default]\naws_secret_access_key = VALUE", "aws_secret_access_key"),
        ("../.vault-token", "VALUE", "~/.vault-token"),
        ("../.zshrc", "export DEPLOY_TOKEN=\"VALUE\"", "DEPLOY_TOKEN"),
        (".mcp.json", r#"{"mcpServers": {"a": {"env": {"SEARCH_KEY": "VALUE"}}}}"#, "SEARCH_KEY"),
        ("../.codex/auth.json", r#"{"tokens": {"refresh_token": "VALUE"}}"#, "refresh_token"),
    ]
    .into_iter()
    .enumerate()
    {
        let value = format!("m4de-{number}-up-{number}-Value");
        assert_eq!(world.seen(&value), value);
        world.write(file, &content.replace("VALUE", &value));
        assert_eq!(world.seen(&format!("got {value}.")), format!("got [hidden:{label}]."));
    }
    let event = world.result("make", "got m4de-up-Key").to_string();
    let answer = run(world.command(BINARY).arg("hook").env("MY_API_KEY", "m4de-up-Key"), event);
    assert_eq!(seen(answer, ""), "got [hidden:MY_API_KEY]");
}

#[test]
fn all_else_passes_byte_for_byte() {
    let world = World::with_secrets();
    world.write(".env.local", "PGPASSWORD=postgres\nJWT_SECRET=dev-secret-0001\nHOST=db.internal.example.com\n");
    world.write(".env.example", "JWT_SECRET=dev-secret-0001\n");
    world.write("tests/fixture.txt", &token());
    world.commit();
    let text = format!(
        "assert password == 'hunter2' and api_key = \"a1b2c3d4e5f6\"\r\npostgres dev-secret-0001 db.internal.example.com\n\
         3f786850e387550fdab836ed7e6dc881de23001b {} \u{40000}\u{202e}\0",
        token()
    );
    assert_eq!(world.hook(world.result("make", &text)).succeeds().stdout, "");
    assert_eq!(world.seen(&format!("{text} {PASSWORD}")), format!("{text} [hidden:DB_PASSWORD]"));
}

#[test]
fn a_token_is_masked_until_a_commit_has_it() {
    let world = World::with_secrets();
    world.write("README.md", &token());
    world.git(&["add", "-A"]);
    assert_eq!(world.seen(&token()), "[hidden:github-token]");
    world.write("README.md", "");
    world.write("restricted/key.txt", &format!("x {} y", token()));
    world.commit();
    assert_eq!(world.seen(&token()), "[hidden:github-token]");
}

#[test]
fn each_client_gets_the_masked_result_in_its_own_form() {
    let world = World::with_secrets();
    let (text, masked) = (format!("a {PASSWORD}"), "a [hidden:DB_PASSWORD]");
    let after = |name: &str, tool: &str, field: &str, result: Value| json!({"hook_event_name": name, "tool_name": tool, "tool_input": {}, field: result});
    for (agent, event, pointer) in [
        (
            "claude",
            after("PostToolUse", "mcp__db__query", "tool_response", json!([{"type": "text", "text": text}])),
            "/hookSpecificOutput/updatedToolOutput/0/text",
        ),
        ("codex", after("PostToolUse", "Bash", "tool_response", json!(text)), "/reason"),
        (
            "gemini",
            after("AfterTool", "read_file", "tool_response", json!({"llmContent": [{"text": text}]})),
            "/reason",
        ),
        (
            "copilot",
            json!({"toolName": "bash", "toolArgs": {}, "toolResult": {"textResultForLlm": text}}),
            "/modifiedResult/textResultForLlm",
        ),
        (
            "opencode",
            json!({"hook_event_name": "after", "input": {"tool": "bash"}, "output": {"output": text}}),
            "/output/output",
        ),
        (
            "cursor",
            after("postToolUse", "MCP:query", "tool_output", json!(json!({"rows": text}).to_string())),
            "/updated_mcp_tool_output/rows",
        ),
    ] {
        let answer = run(world.command(BINARY).args(["hook", "--agent", agent]), event.to_string());
        let by_status = (agent == "codex").then(|| format!("{masked}\n"));
        assert_eq!((answer.code == Some(2)).then(|| answer.stderr.clone()), by_status);
        assert_eq!(answer.json().pointer(pointer), Some(&json!(masked)), "{answer:?}");
        assert!(!answer.stdout.contains(PASSWORD));
    }
}

#[test]
fn what_cannot_be_replaced_ends_the_turn_unless_the_model_wrote_it() {
    let world = World::with_secrets();
    let batch = |command: &str| {
        let call = json!({"tool_name": "Bash", "tool_input": {"command": command}, "tool_response": format!("Exit code 1\n{PASSWORD}")});
        world.hook(json!({"hook_event_name": "PostToolBatch", "session_id": "day", "tool_calls": [call]})).succeeds()
    };
    assert_eq!(batch(&format!("login {PASSWORD}")).stdout, "");
    let answer = batch("make");
    assert!(
        answer.json()["continue"] == false
            && answer.stdout.contains("DB_PASSWORD")
            && !answer.stdout.contains(PASSWORD)
    );
}

#[test]
fn only_the_user_switches_masking_off_or_opens_a_file() {
    let world = World::with_secrets();
    world.write(".drystone.toml", "output.mask = false");
    assert_eq!(world.seen(PASSWORD), "[hidden:DB_PASSWORD]");
    assert!(world.drystone(&["test"]).stdout.contains("counts only in the user's"));
    world.write("../.config/drystone/policy.toml", "[output]\nmask = false");
    assert_eq!(world.seen(PASSWORD), PASSWORD);

    world.write("../.config/drystone/policy.toml", "");
    world.write(".drystone.toml", "paths.readable = ['.env']");
    assert_eq!(world.seen(PASSWORD), PASSWORD);
}

#[test]
fn odd_files_and_results_get_a_safe_answer() {
    let world = World::with_secrets();
    std::fs::write(world.path(".env.local"), b"\xff\xfeA_KEY=\"m4de-up-Value\nB").unwrap();
    run(world.command("mkfifo").arg(".env.pipe"), "").succeeds();
    assert_eq!(world.seen("\0\u{1}m4de-up-Value\u{fffd}"), "\0\u{1}[hidden:.env.local]\u{fffd}");

    let long = "an ordinary line of output\n".repeat(200_000);
    assert!(world.seen(&format!("{long}{PASSWORD}")) == format!("{long}[hidden:DB_PASSWORD]"));

    world.write(".drystone.toml", "not a policy");
    assert!(world.seen(PASSWORD).starts_with("drystone could not check this result"));
}

#[test]
fn a_long_result_of_gemini_is_cut_as_the_client_would_and_kept_whole_in_a_file() {
    let world = World::with_secrets();
    let output = format!("first\n{}{PASSWORD}\nlast", "é line\n".repeat(20_000));
    let sent = |tool: &str| {
        let event = json!({
            "hook_event_name": "AfterTool", "tool_name": tool, "tool_input": {"command": "make"},
            "transcript_path": world.path("../.gemini/tmp/p/chats/a.jsonl"), "tool_response": {"llmContent": output},
        });
        let answer: serde_json::Value = serde_json::from_str(&world.hook(event).succeeds().stdout).unwrap();
        answer["reason"].as_str().unwrap().to_owned()
    };
    let masked = output.replace(PASSWORD, "[hidden:DB_PASSWORD]");
    let short = sent("run_shell_command");
    assert!((40_000..40_500).contains(&short.chars().count()));
    assert!(short.contains("\nfirst\n") && short.ends_with("[hidden:DB_PASSWORD]\nlast"));
    let file = short.lines().next().unwrap().split_once(" is in ").unwrap().1;
    assert_eq!(std::fs::read_to_string(file).unwrap(), masked);

    assert_eq!(sent("read_file"), masked);
    world.write(".gemini/settings.json", r#"{"tools": {"truncateToolOutputThreshold": 1000}}"#);
    assert!((1000..1500).contains(&sent("run_shell_command").chars().count()));
    world.write(".gemini/settings.json", r#"{"tools": {"truncateToolOutputThreshold": 0}}"#);
    assert_eq!(sent("run_shell_command"), masked);
}

#[test]
fn a_read_is_masked_by_what_the_last_prompt_or_command_found_and_by_its_own_folder() {
    let world = World::with_secrets();
    let event = |name: &str| json!({"hook_event_name": name, "session_id": "day", "cwd": world.project});
    let prompt = || world.hook(event("UserPromptSubmit")).succeeds();
    let is_masked = |file: &str, value: &str| {
        world.write(file, value);
        let mut read = event("PostToolUse");
        read["tool_name"] = json!("Read");
        read["tool_input"] = json!({"file_path": world.path(file)});
        read["tool_response"] = json!({"file": {"content": value}});
        world.hook(read).succeeds().stdout.contains("[hidden:")
    };
    let add = |folder: &str, number: u8| {
        let value = format!("q8Zr3kVn7Tw1Lx9B{number}d4Hs6");
        world.write(&format!("{folder}/.env"), &format!("API_TOKEN={value}\n"));
        value
    };
    prompt();
    assert!(is_masked("src/notes.log", PASSWORD) && is_masked("src/notes.log", HIDDEN_LINE));

    let by_user = add("far/away", 1);
    assert!(!is_masked("src/notes.log", &by_user), "the read has walked the tree");
    prompt();
    assert!(is_masked("src/notes.log", &by_user));

    let by_command = add("made", 2);
    assert_eq!(world.seen(&by_command), "[hidden:API_TOKEN]");
    assert!(is_masked("src/notes.log", &by_command));

    let beside = add("near", 3);
    assert!(is_masked("near/notes.log", &beside) && is_masked("src/notes.log", &beside));

    let line = "a new and distinctive hidden line, number 12345";
    assert!(is_masked("restricted/new.c", line) && is_masked("src/notes.log", line));
}

#[test]
fn a_dump_of_bytes_is_masked_in_the_lines_that_hold_a_secret() {
    let world = World::with_secrets();
    let bytes = format!("nothing to hide.{PASSWORD}").into_bytes();
    let line = |(number, bytes): (usize, &[u8])| {
        format!("{:08x}: {}\n", number * 16, String::from_iter(bytes.iter().map(|byte| format!("{byte:02x}"))))
    };
    let lines = Vec::from_iter(bytes.chunks(16).enumerate().map(line));
    let seen = world.seen(&lines.concat());
    assert!(seen.starts_with(&lines[0]) && seen.contains("[hidden:DB_PASSWORD]"), "{seen}");
    assert!(!seen.contains(&lines[1][10..30]), "{seen}");
}

#[test]
fn what_the_agent_has_made_up_for_a_file_is_left_alone_until_it_turns_out_to_be_real() {
    let world = World::with_secrets();
    let fixture = format!("URL = 'postgresql://app:testpass123@localhost/test'\nKEY = '{}'\n", token());
    let command = format!("cat > test_db.py <<'END'\n{fixture}END");
    world.seen_after(&command, "");
    assert!(!world.seen(&fixture).contains("testpass123"), "it is in no file");

    world.write("test_db.py", &fixture);
    world.seen_after(&command, "");
    assert_eq!(world.seen(&fixture), fixture);
    assert_eq!(world.judge("git add -A && git commit -m x"), "ask");

    world.write(".env.local", &format!("GITHUB_TOKEN={}\n", token()));
    assert!(world.seen(&fixture).ends_with("KEY = '[hidden:GITHUB_TOKEN]'\n"));
}
