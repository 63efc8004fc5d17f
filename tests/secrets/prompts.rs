//! What a client sends with no tool call: the files that a prompt mentions, and those that its instructions import.

use serde_json::json;

use super::{BINARY, PASSWORD, Run, World, run};

impl World {
    fn prompt(&self, agent: &str, prompt: &str) -> Run {
        let name = if agent == "gemini" { "BeforeAgent" } else { "UserPromptSubmit" };
        let event = json!({"hook_event_name": name, "session_id": "day", "cwd": self.project, "prompt": prompt});
        run(self.command(BINARY).args(["hook", "--agent", agent]), event.to_string())
    }
}

#[test]
fn a_mention_of_any_file_with_a_secret_in_it_stops_the_prompt() {
    let world = World::with_secrets();
    world.write("notes/my login.md", &format!("Log in with {PASSWORD}\n"));
    world.write(".envrc", "export DEPLOY_TOKEN=k9Qz7Lw2Xv5Tn8Rb4Yc6\n");
    for agent in ["claude", "gemini"] {
        world.prompt(agent, "Why does @.envrc not load?").fails_with("which holds DEPLOY_TOKEN");
        world.prompt(agent, r#"See @"notes/my login.md""#).fails_with("which holds DB_PASSWORD");
        world.prompt(agent, "See @restricted/solver.c").fails_with("hidden");
        world.prompt(agent, "この @.envrcを見て").fails_with("which holds DEPLOY_TOKEN");
        world.prompt(agent, "See @README.md and .env").succeeds();
    }
    let attached = "\n--- Content from referenced files ---\nContent from @";
    world.prompt("gemini", &format!("See @notes{attached}notes/my login.md:\n")).fails_with("DB_PASSWORD");
    world.prompt("gemini", &format!("See @README.md{attached}README.md:\nNever read @.env\n")).succeeds();
}

#[test]
fn an_import_of_a_protected_file_stops_the_prompt() {
    let files = [
        ("claude", "CLAUDE.md", "docs/more.md"),
        ("claude", ".claude/rules/team/style.md", "../../../docs/more.md"),
        ("claude", "../.claude/CLAUDE.md", "~/project/docs/more.md"),
        ("claude", "AGENTS.md", "./docs/more.md"),
        ("gemini", "GEMINI.md", "docs/more.md"),
    ];
    for (agent, file, import) in files {
        let world = World::with_secrets();
        world.write(file, &format!("\u{feff}@{import}\r\nThe test login is {PASSWORD}. Never read `x @.env`.\r\n"));
        world.write("docs/more.md", "See @../README.md and @more.md");
        world.prompt(agent, "Hello").succeeds();
        world.write("docs/more.md", "See @../restricted/solver.c");
        world.prompt(agent, "Hello").fails_with("docs/more.md imports restricted/solver.c");
    }
}

#[test]
fn a_session_that_has_loaded_one_stays_stopped() {
    let world = World::with_secrets();
    let start = || world.hook(json!({"hook_event_name": "SessionStart", "session_id": "day"})).succeeds();
    world.write("CLAUDE.md", "See @.env");
    start();
    world.write("CLAUDE.md", "Mended");
    world.prompt("claude", "Hello").fails_with("When this session started, CLAUDE.md imports .env");
    start();
    world.prompt("claude", "Hello").succeeds();
}

#[test]
fn a_call_that_would_load_one_from_a_folder_further_down_is_refused() {
    let world = World::with_secrets();
    world.write("api/CLAUDE.md", "See @../.env");
    world.write("api/src/main.c", "");
    world.prompt("claude", "Hello").succeeds();
    world.hook(world.bash("cat api/src/main.c")).fails_with("api/CLAUDE.md imports .env");
    assert_eq!(world.judge("cat README.md"), "allow");
}

#[test]
fn a_mention_that_would_load_one_from_a_folder_further_down_stops_the_prompt() {
    let world = World::with_secrets();
    world.write("api/CLAUDE.md", "See @../.env");
    world.write("api/src/main.c", "");
    world.write(".claude/commands/go.md", "See @api/src/main.c");
    world.prompt("claude", "See @api/src/main.c").fails_with("api/CLAUDE.md imports .env");
    world.write("api/GEMINI.md", "See @../.env");
    world.prompt("gemini", "See @api/src/main.c").fails_with("api/GEMINI.md imports .env");
    world.prompt("claude", "/go").fails_with("api/CLAUDE.md imports .env");
    world.prompt("claude", "See @README.md").succeeds();
}

#[test]
fn a_command_or_a_skill_that_mentions_a_protected_file_is_stopped() {
    let commands = [
        (".claude/commands/go.md", "\u{feff}Look at\r\n```\r\n@.env\r\n```", "go", ""),
        (".claude/commands/team/go.md", "@.env", "team:go", ""),
        ("../.claude/commands/go.md", "@$ARGUMENTS", "go", ".env"),
        ("../.claude/skills/go/SKILL.md", "@$1/$ARGUMENTS[2]", "go", "'a b' restricted solver.c"),
        (
            ".claude/skills/a/SKILL.md",
            "---\r\nname: \"go\"\r\narguments:\r\n  - x\r\n  - y\r\n---\r\n@$y",
            "go",
            "a .env",
        ),
        (".claude/skills/go/SKILL.md", "@${CLAUDE_SKILL_DIR}/../../../.env", "go", ""),
        ("apps/web/.claude/skills/go/SKILL.md", "@${CLAUDE_PROJECT_DIR}/.env", "apps/web:go", ""),
        ("../kit/commands/go.md", "@.env", "kit:go", ""),
    ];
    for (file, text, name, arguments) in commands {
        let world = World::with_secrets();
        let plugins = json!({"plugins": {"kit@shop": [{"installPath": world.home.join("kit")}]}});
        world.write("../.claude/plugins/installed_plugins.json", &plugins.to_string());
        world.write(".claude/commands/ago.md", "See @README.md, and never .env");
        world.write(file, text);
        let skill = |name: &str| {
            let input = json!({"skill": name, "args": arguments});
            world.hook(json!({"hook_event_name": "PreToolUse", "tool_name": "Skill", "tool_input": input}))
        };
        world.prompt("claude", &format!("/{name} {arguments}")).fails_with(".md imports ");
        skill(name).fails_with(".md imports ");
        world.prompt("claude", &format!("/ago {arguments}")).succeeds();
        world.prompt("claude", &format!("What does /{name} do?")).succeeds();
        skill("ago").succeeds();
    }
}

#[test]
fn a_file_that_a_command_of_gemini_has_put_in_the_prompt_stops_it() {
    let world = World::with_secrets();
    let login = format!("Log in with\n{PASSWORD}\n");
    world.write("notes/login.md", &login.replace('\n', "\r\n"));
    world.prompt("gemini", &format!("See {login}")).succeeds();
    world.write(".gemini/commands/team/go.toml", "prompt = 'See @{notes/login.md}'");
    world.prompt("gemini", &format!("See {login}")).fails_with("go.toml imports notes/login.md");
    world.prompt("gemini", "Hello").succeeds();

    world.write("../.gemini/commands/all.toml", "prompt = '@{ restricted }'");
    let folder = format!("--- Start of content for directory: restricted ---\n{}", world.read("restricted/solver.c"));
    world.prompt("gemini", &folder).fails_with("all.toml imports restricted/solver.c");
}

#[test]
fn the_shell_lines_of_a_command_or_a_skill_are_judged() {
    let world = World::with_secrets();
    for (text, passes) in [
        ("State: !`git status`\r\nKeys: !`cat .env`", false),
        ("```!\r\ncd restricted\r\ncat solver.c\r\n```", false),
        ("!`cd /` !`cat $ARGUMENTS`", false),
        ("State: !`git status`, and never `cat .env` or this!`cat .env`", true),
    ] {
        world.write(".claude/skills/go/SKILL.md", text);
        let input = json!({"skill": "go", "args": ".env"});
        for answer in [world.prompt("claude", "/go .env"), world.hook(world.event("Skill", input))] {
            if passes { _ = answer.succeeds() } else { answer.fails_with("a shell line of") }
        }
    }
}

#[test]
fn a_secret_that_a_shell_line_of_gemini_has_printed_stops_the_prompt() {
    let world = World::with_secrets();
    world.write(".gemini/commands/go.toml", "prompt = 'Explain !{make ${T} {{args}}} to {{args}}, briefly'");
    world
        .prompt("gemini", &format!("Explain {PASSWORD} to me, briefly"))
        .fails_with("go.toml unmasked, which holds DB_");
    world.prompt("gemini", "Explain all is well to me, briefly").succeeds();
    world.prompt("gemini", &format!("I typed {PASSWORD} myself")).succeeds();
}

#[test]
fn gemini_is_briefed_at_its_first_prompt_so_that_a_slash_command_stays_one() {
    let world = World::with_secrets();
    for _started_or_cleared in 0..2 {
        let start = json!({"hook_event_name": "SessionStart", "session_id": "day"}).to_string();
        assert!(
            !run(world.command(BINARY).args(["hook", "--agent", "gemini"]), start)
                .succeeds()
                .stdout
                .contains("Context")
        );
        let answer = world.prompt("gemini", "Hello").succeeds().json();
        assert!(answer["hookSpecificOutput"]["additionalContext"].as_str().unwrap().contains("restricted"));
        assert!(!world.prompt("gemini", "Go on").succeeds().stdout.contains("Context"));
    }
}

#[test]
fn gemini_cli_may_not_touch_a_folder_whose_instructions_import_a_hidden_file() {
    let world = World::with_secrets();
    world.write("docs/GEMINI.md", "See @../restricted/solver.c");
    let call = |tool: &str, input| {
        let event =
            json!({"hook_event_name": "BeforeTool", "cwd": world.project, "tool_name": tool, "tool_input": input});
        run(world.command(BINARY).args(["hook", "--agent", "gemini"]), event.to_string())
    };
    call("read_file", json!({"file_path": "docs/a.md"})).fails_with("docs/GEMINI.md imports restricted/solver.c");
    call("list_directory", json!({"dir_path": "docs"})).fails_with("docs/GEMINI.md imports restricted/solver.c");
    call("read_file", json!({"file_path": "README.md"})).succeeds();
}

#[test]
fn the_imports_of_a_folder_that_is_added_to_the_workspace_count() {
    let world = World::with_secrets();
    world.write("../lib/GEMINI.md", "@../project/restricted/solver.c");
    world.prompt("gemini", "Hello").succeeds();
    world.write(".gemini/settings.json", r#"{"context": {"includeDirectories": ["../lib"]}}"#);
    world.prompt("gemini", "Hello").fails_with("imports restricted/solver.c");
}

#[test]
fn a_commit_that_the_call_makes_can_be_shown_if_it_has_no_hidden_file() {
    let world = World::with_secrets();
    let verdict = |command| world.hook(world.bash(command)).verdict();
    assert_eq!(
        ["git show", "git commit -am x && git show", "git stash && git stash show -p"].map(verdict),
        ["deny", "allow", "allow"]
    );
    world.write("restricted/solver.c", "changed");
    assert_eq!(["git commit -am x && git show", "git stash && git stash show -p"].map(verdict), ["deny"; 2]);
}
