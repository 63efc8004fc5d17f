//! `drystone init`, `drystone uninstall` and the guard on the wiring.

#![cfg(unix)]

mod common;

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use common::{BINARY, World, run};
use serde_json::{Value, json};

const LOCAL: &str = ".claude/settings.local.json";
const SHARED: &str = ".claude/settings.json";

#[track_caller]
fn assert_verdicts(world: &World, verdict: &str, commands: &[&str]) {
    for command in commands {
        let answer = world.hook(world.bash(command));
        assert_eq!(answer.verdict(), verdict, "{command}: {}\n{}", answer.stderr, world.read(".drystone.toml"));
    }
}

/// A project in which `init` has imported these deny rules, and what it said.
fn importing(deny: &[&str]) -> (World, String) {
    let world = World::new();
    world.write(SHARED, &json!({"permissions": {"deny": deny}}).to_string());
    let said = world.drystone(&["init"]).succeeds().stdout;
    (world, said)
}

/// The wired command, as a client that ignores `args` and `onFailure` runs it.
fn as_an_old_client(world: &World, file: &str, path: &str, command: &str) -> common::Run {
    let settings = world.read_json(file);
    let wired = settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"].as_str().unwrap();
    run(world.command("/bin/sh").args(["-c", wired]).env("PATH", path), world.bash(command).to_string())
}

#[test]
fn init_guards_a_clone_and_uninstall_leaves_only_the_policy() {
    let world = World::new();
    let exclude = world.read(".git/info/exclude");
    world.drystone(&["init", "--hide", "restricted/", "--dry-run"]).succeeds();
    assert!(!world.path(".drystone.toml").exists() && !world.path(".claude").exists());

    world.drystone(&["init", "--hide", "restricted/"]).succeeds();
    assert_eq!(as_an_old_client(&world, LOCAL, "", "cat restricted/decoy.txt").verdict(), "deny");
    assert!(!world.git(&["status", "--porcelain"]).contains(".claude"));
    let files = || [LOCAL, ".drystone.toml", ".git/info/exclude"].map(|file| world.read(file));
    let first = files();
    world.drystone(&["init", "--hide", "restricted/"]).succeeds();
    assert_eq!(files(), first);

    world.drystone(&["uninstall"]).succeeds();
    assert!(!world.path(".claude").exists());
    assert_eq!([world.read(".drystone.toml"), world.read(".git/info/exclude")], [first[1].clone(), exclude]);
}

#[test]
fn settings_keep_their_content_order_mode_and_link() {
    let world = World::new();
    let original = "{\r\n\t\"z\": 1.50, \"hooks\": {\"Stop\": []},\r\n\t\"a\": \"\\u00e9\"}";
    world.write("../kept.json", original);
    fs::set_permissions(world.path("../kept.json"), fs::Permissions::from_mode(0o640)).unwrap();
    fs::create_dir(world.path(".claude")).unwrap();
    symlink("../../kept.json", world.path(LOCAL)).unwrap();
    world.drystone(&["init"]).succeeds();
    assert_eq!(world.read_json(LOCAL).as_object().unwrap().keys().collect::<Vec<_>>(), ["z", "hooks", "a"]);
    assert!(world.path(LOCAL).is_symlink() && world.read(LOCAL).starts_with("{\r\n\t\"z\""));
    assert_eq!(fs::metadata(world.path(LOCAL)).unwrap().permissions().mode() & 0o777, 0o640);
    world.drystone(&["uninstall"]).succeeds();
    assert_eq!(world.read(LOCAL), original);
}

#[test]
fn uninstall_keeps_what_was_added_since() {
    let world = World::new();
    world.drystone(&["init"]).succeeds();
    let mut settings = world.read_json(LOCAL);
    let theirs = json!({"type": "command", "command": "drystone check ls"});
    settings["hooks"]["PreToolUse"][0]["hooks"].as_array_mut().unwrap().push(theirs.clone());
    world.write(LOCAL, &settings.to_string());
    world.drystone(&["uninstall"]).succeeds();
    assert_eq!(world.read_json(LOCAL), json!({"hooks": {"PreToolUse": [{"matcher": "*", "hooks": [theirs]}]}}));
}

#[test]
fn a_file_that_cannot_be_parsed_stops_everything() {
    for (file, text) in [(LOCAL, "{ // a comment\n}"), (LOCAL, r#"{"hooks": []}"#), (".drystone.toml", "[paths")] {
        let world = World::new();
        world.write(file, text);
        world.drystone(&["init"]).fails_with(file);
        assert_eq!(world.read(file), text);
        assert_ne!(world.path(LOCAL).exists(), world.path(".drystone.toml").exists());
    }
}

#[test]
fn init_fails_if_the_client_would_not_call_the_hook() {
    let world = World::new();
    world.write(SHARED, r#"{"disableAllHooks": true}"#);
    world.drystone(&["init"]).fails_with("disableAllHooks");
}

#[test]
fn a_policy_keeps_its_comments() {
    let world = World::new();
    world.write(".drystone.toml", "# ours\n[paths]\nhidden = [\n  'a', # why\n]\n");
    world.drystone(&["init", "--hide", "b", "--build", "make"]).succeeds();
    let expected = "# ours\n[paths]\nhidden = [\n  'a', # why\n  \"b\",\n]\n\n[build]\ncommands = [\"make\"]\n";
    assert_eq!(world.read(".drystone.toml"), expected);
}

#[test]
fn deny_rules_are_imported_unless_built_in() {
    let world = World::new();
    let deny = ["Read(./restricted/**)", "Read(./.env)", "Edit(README.md)", "Bash(git push:*)", "Bash(make all)"];
    world.write(SHARED, &json!({"permissions": {"deny": deny}}).to_string());
    world.drystone(&["init"]).succeeds();
    for (command, verdict) in [
        ("sh -c 'cat restricted/decoy.txt'", "deny"),
        ("echo > README.md", "deny"),
        ("git -C . push origin", "deny"),
        ("make all", "deny"),
        ("make all check", "allow"),
        ("cat README.md; . ./.env", "allow"),
    ] {
        assert_eq!(world.hook(world.bash(command)).verdict(), verdict, "{command}");
    }
}

#[test]
fn rules_are_imported_as_their_authors_meant_them() {
    let world = World::new();
    let deny = [
        "Read(build/**)",
        "Write(docs/**)",
        "Bash(git push --force-with-lease *stable*)",
        "Bash(*git tag*)",
        "Bash(npm:*)",
        "Skill(x)",
    ];
    world.write(SHARED, &json!({"permissions": {"deny": deny, "ask": ["Bash(git rebase:*)"]}}).to_string());
    world.write(".cursorignore", "# private\r\nrestricted/\r\nnode_modules/\r\n");
    let said = world.drystone(&["init"]).succeeds().stdout;
    for left_out in ["Read(build/**) is not", "Skill(x) is not", "node_modules/ in .cursorignore is not"] {
        assert!(said.contains(left_out), "{said}");
    }
    for (command, verdict) in [
        ("cc -o build/a a.c", "allow"),
        ("echo > docs/a.md", "deny"),
        ("git push --force-with-lease origin stable", "deny"),
        ("git -C . tag v1", "deny"),
        ("echo git tag", "allow"),
        ("npm ci", "deny"),
        ("docker compose exec web npm ci", "allow"),
        ("git rebase main", "ask"),
        ("cat restricted/decoy.txt", "deny"),
    ] {
        assert_eq!(world.hook(world.bash(command)).verdict(), verdict, "{command}");
    }
    assert!(world.drystone(&["rules", "imported-2"]).succeeds().stdout.contains("Bash(npm:*)"));
}

#[test]
fn a_longer_timeout_that_the_user_has_set_is_kept() {
    let world = World::new();
    world.drystone(&["init"]).succeeds();
    let longer = world.read(LOCAL).replacen("\"timeout\": 30", "\"timeout\": 90", 1);
    world.write(LOCAL, &longer);
    world.drystone(&["init"]).succeeds();
    assert_eq!(world.read(LOCAL).matches("\"timeout\": 90").count(), 1);
}

#[test]
fn a_wildcard_that_a_built_in_rule_covers_is_not_imported() {
    let world = World::new();
    world.write(SHARED, r#"{"permissions": {"deny": ["Read(./.env.*)", "Read(**/.env)"]}}"#);
    world.drystone(&["init"]).succeeds();
    assert!(world.read(".drystone.toml").contains("hidden = []"));
}

#[test]
fn an_awkward_path_works_and_fails_closed() {
    let world = World::new();
    let binary = world.home.join("it's a \"$dir\"/drystone");
    fs::create_dir(binary.parent().unwrap()).unwrap();
    // Copied by another process: a file that this one has open for writing cannot be run.
    run(world.command("cp").arg(BINARY).arg(&binary), "").succeeds();
    run(world.command(&binary).arg("init"), "").succeeds();
    assert_eq!(as_an_old_client(&world, LOCAL, "", "ls").verdict(), "allow");
    fs::remove_file(&binary).unwrap();
    assert_eq!(as_an_old_client(&world, LOCAL, "", "ls").code, Some(2));
    world.drystone(&["uninstall"]).succeeds();
    assert!(!world.path(LOCAL).exists());
}

#[test]
fn shared_wiring_tells_a_teammate_how_to_install() {
    let world = World::new();
    world.drystone(&["init", "--shared"]).succeeds();
    assert_eq!(as_an_old_client(&world, SHARED, BINARY.trim_end_matches("drystone"), "ls").verdict(), "allow");
    as_an_old_client(&world, SHARED, "/nonexistent", "ls").fails_with("install.sh");
    world.drystone(&["uninstall"]).succeeds();
    assert!(!world.path(SHARED).exists());
}

#[test]
fn with_user_wiring_a_project_is_trusted_only_after_init() {
    let world = World::new();
    world.write(".drystone.toml", "[paths]\nreadable = ['.env']");
    world.drystone(&["init", "--user"]).succeeds();
    assert_eq!(as_an_old_client(&world, "../.claude/settings.json", "", "cat .env").verdict(), "deny");
    world.drystone(&["init"]).succeeds();
    assert_eq!(world.hook(world.bash("cat .env")).verdict(), "allow");
    world.drystone(&["uninstall", "--user"]).succeeds();
    assert!(!world.home.join(".claude").exists() && world.path(LOCAL).exists());
}

#[test]
fn a_linked_worktree_keeps_its_wiring_out_of_git() {
    let world = World::new();
    world.git(&["commit", "--allow-empty", "-m", "start"]);
    world.git(&["worktree", "add", "../linked"]);
    run(world.command(BINARY).arg("init").current_dir(world.home.join("linked")), "").succeeds();
    world.drystone(&["init"]).succeeds();
    world.drystone(&["uninstall"]).succeeds();
    assert_eq!(world.git(&["-C", "../linked", "status", "--porcelain"]), "?? .drystone.toml\n");
}

#[test]
fn only_a_change_that_switches_the_hook_off_is_refused() {
    let world = World::new();
    world.drystone(&["init"]).succeeds();
    let wired = world.read_json(LOCAL);
    let change = |file: &str, text: &str| {
        world.write(LOCAL, &wired.to_string());
        world.write(SHARED, "{}");
        world.write(file, text);
        world.hook(json!({"hook_event_name": "ConfigChange", "file_path": world.path(file)})).verdict()
    };
    let entry = "/hooks/PreToolUse/0/hooks/0";
    for (place, key, value, verdict) in [
        ("", "permissions", json!({"allow": ["Bash(ls)"]}), "allow"),
        ("", "env", json!({"DEBUG": "1", "HOME": world.home}), "allow"),
        ("", "disableAllHooks", json!(false), "allow"),
        (entry, "timeout", json!(60), "allow"),
        ("", "disableAllHooks", json!(true), "deny"),
        ("", "env", json!({"DRYSTONE_POLICY": "/dev/null"}), "deny"),
        ("/hooks", "Stop", json!([5]), "allow"),
        ("/hooks", "PermissionRequest", json!([{"hooks": [{"type": "command"}]}]), "deny"),
        ("", "statusLine", json!({}), "deny"),
        ("", "model", json!(5), "deny"),
        ("/hooks", "ConfigChange", json!([]), "deny"),
        ("/hooks/PreToolUse/0", "matcher", json!("Read"), "deny"),
        (entry, "command", json!("/elsewhere/drystone"), "deny"),
        (entry, "async", json!(true), "deny"),
        (entry, "timeout", json!(0.001), "deny"),
    ] {
        let mut settings: Value = wired.clone();
        settings.pointer_mut(place).unwrap()[key] = value;
        assert_eq!(change(LOCAL, &settings.to_string()), verdict, "{settings}");
    }
    assert_eq!([change(LOCAL, "{"), change(LOCAL, "{}")], ["deny", "deny"]);
    assert_eq!([change(SHARED, "{"), change(SHARED, r#"{"disableAllHooks": true}"#)], ["allow", "deny"]);
}

#[test]
fn inits_at_the_same_time_lose_no_pattern() {
    let world = World::new();
    let start = |index| world.command(common::BINARY).args(["init", "--hide", &format!("d{index}/")]).spawn().unwrap();
    for init in Vec::from_iter((0..8).map(start)) {
        assert!(init.wait_with_output().unwrap().status.success());
    }
    let policy = world.read(".drystone.toml");
    assert!((0..8).all(|index| policy.contains(&format!("\"d{index}/\""))), "{policy}");
}

#[test]
fn an_imported_command_is_stopped_and_its_neighbours_are_not() {
    let cases: &[(&str, &[&str], &[&str])] = &[
        (
            "git checkout -- *",
            &["git checkout -- a", "git -C . checkout -- a"],
            &["git checkout -b a", "git checkout a"],
        ),
        ("npm run lint --:*", &["npm run lint -- --fix"], &["npm run lint"]),
        ("uname:*", &["uname -a", "ls; /bin/uname"], &["sleep 1", "df", "unamed"]),
        ("aws s3 mv *", &["aws s3 mv s3://a/b s3://a/c"], &["aws s3 cp s3://a/b s3://a/c"]),
        ("npm install *", &["npm i left-pad"], &["npm ci"]),
        ("git -C *", &["git -C src status"], &["git commit -C HEAD"]),
        ("git add -i *", &["git add -i"], &["git add -p"]),
        (
            "git add .:*",
            &["git add .", "git -C src add -Av ./", "git add -- . a"],
            &["git -C src add -p .", "git add -n .", "git add --dry-run .", "git add .gitignore"],
        ),
        ("git * stable", &["git merge stable", "ls && git merge stable"], &["git status && echo stable"]),
        ("git commit -m *wip*", &["git commit -m 'a wip b'"], &["git commit -m done"]),
        ("git commit -m \"wip\"", &["ls && git commit -m 'wip'"], &["git commit -m wiper"]),
        ("acme -f *", &["acme -f x"], &["acme -diff x"]),
        ("acme --env=prod*", &["acme up --env=production"], &["acme up --env=test"]),
        ("acme*", &["acme", "acmectl up"], &["echo acme"]),
        ("touch ./*", &["touch ./a"], &["touch /tmp/a"]),
        ("cat ~/notes*", &["cd /; cat ~/notes/a"], &["cat notes"]),
        ("touch ~/*", &["touch ~/a"], &["touch \"$PWD/a\""]),
        (r"ls \*", &["ls *"], &["ls a"]),
        ("ls * | wc *", &["ls a | wc -l"], &["ls a", "wc -l a"]),
        ("make\u{a0}deploy *", &["make deploy"], &["make"]),
    ];
    for (rule, stopped, passed) in cases {
        let (world, _) = importing(&[&format!("Bash({rule})")]);
        assert_verdicts(&world, "deny", stopped);
        assert_verdicts(&world, "allow", passed);
    }
}

#[test]
fn a_rule_that_the_policy_would_widen_is_named_and_left_out() {
    let rules = [
        "Bash(python:*)",
        "Bash(sh:*)",
        "Bash(run_in_background:true)",
        "Bash(git tag \u{2013}d *)",
        "WebFetch(domain:github.com)",
        "WebFetch(domain:shop.*)",
        "mcp__mail(to:x)",
        "Read(~/**)",
        "Read(~/.npm/**)",
        "Read(~/.cargo/**)",
    ];
    let (world, said) = importing(&rules);
    for rule in rules {
        assert!(said.contains(&format!("{rule} is not imported")), "{rule}: {said}");
    }
    assert_eq!(world.read(".drystone.toml"), include_str!("../src/cli/init/template.toml"));
}

#[test]
fn an_imported_exception_opens_only_what_its_own_file_closed() {
    let (world, _) = importing(&["Read(*.csv)", "Read(!sample.csv)", "Read(./restricted/**)", "Edit(.env)"]);
    world.write(".cursorignore", "*.txt\n!restricted/decoy.txt\n");
    let said = world.drystone(&["init"]).succeeds().stdout;
    assert!(said.contains("!restricted/decoy.txt in .cursorignore is not imported"), "{said}");
    assert_verdicts(&world, "deny", &["cat a.csv", "cat restricted/decoy.txt", "echo A=1 >> .env"]);
    assert_verdicts(&world, "allow", &["cat sample.csv"]);
}

#[test]
fn an_exception_with_wildcards_is_imported_beside_what_it_cannot_open() {
    let (world, _) = importing(&["Read(*.csv)"]);
    for file in ["data/sub/a.md", "data/sub/a.csv", "data/sub/a.txt", "plans/board/a.md"] {
        world.write(file, "text");
    }
    world.write(".cursorignore", "data/**\n!data/**/\n!data/**/*.md\nplans/**\n!plans/**/\nplans/board/\n");
    world.drystone(&["init"]).succeeds();
    assert_verdicts(&world, "allow", &["cat data/sub/a.md"]);

    world.write(".cursorignore", &(world.read(".cursorignore") + "!plans/**/*.md\n"));
    let said = world.drystone(&["init"]).succeeds().stdout;
    assert!(said.contains("!plans/**/*.md in .cursorignore is not imported"), "{said}");
    assert_verdicts(&world, "deny", &["cat data/sub/a.csv", "cat data/sub/a.txt", "cat plans/board/a.md"]);
}

#[test]
fn a_tools_folder_is_not_hidden_and_a_secret_one_is() {
    let world = World::new();
    let tools = [".dart_tool", ".frobnicator", "py311", "build-arm64", "third", "logs"];
    let secret = [".secrets", ".notes", "data", "research", "build/signing-keys", "out"];
    [&tools[..], &secret].concat().iter().for_each(|folder| world.write(&format!("{folder}/a"), "a"));
    world.write("py311/pyvenv.cfg", "");
    world.write(".gitignore", ".frobnicator/\n.secrets/\n.notes/\ndata/\nthird/\n");
    let listed = ".dart_tool/\n.frobnicator/\npy311/\nbuild-arm64/\nlogs/\n.secrets/\n.notes/\ndata/\nbuild/signing-keys/\n\
        \n# Dependencies\nthird/\nresearch/\n\n# Confidential results\nout/\n";
    world.write(".cursorignore", listed);
    let said = world.drystone(&["init"]).succeeds().stdout;
    for folder in tools {
        assert_verdicts(&world, "allow", &[&format!("cat {folder}/a")]);
        assert!(said.contains(&format!("drystone init --hide {folder}/")), "{said}");
    }
    secret.iter().for_each(|folder| assert_verdicts(&world, "deny", &[&format!("cat {folder}/a")]));
    world.drystone(&["init", "--hide", "logs/"]).succeeds();
    assert!(!world.drystone(&["init"]).succeeds().stdout.contains("logs/"));
}

#[test]
fn a_folder_that_only_gathers_what_a_program_writes_is_not_hidden() {
    let world = World::new();
    for folder in ["framework/cache", "framework/sessions", "framework/views", "app", "logs"] {
        world.write(&format!("storage/{folder}/.gitignore"), "*\n!.gitignore\n");
    }
    world.write("storage/framework/.gitignore", "routes.php\ndown\n");
    world.write("survey/.gitignore", "*\n!.gitignore\n");
    let tools = ["storage/framework/routes.php", "storage/framework/views/a", "var/cache/a", "var/log/a"];
    let own = ["storage/app/a", "survey/a", "data/cache/a", "data/raw/a", "study/cache/a", "study/tmp/a", "study/a"];
    tools.iter().chain(&own).for_each(|file| world.write(file, "a"));
    world.write(
        ".cursorignore",
        "storage/framework/\nstorage/framework/views/*\nstorage/app/\n/var/\nsurvey/\ndata/\nstudy/\n",
    );
    world.drystone(&["init"]).succeeds();
    tools.iter().for_each(|file| assert_verdicts(&world, "allow", &[&format!("cat {file}")]));
    own.iter().for_each(|file| assert_verdicts(&world, "deny", &[&format!("cat {file}")]));
}

#[test]
fn a_tools_folder_is_known_in_any_spelling() {
    let world = World::new();
    let listed = "[Bb]in/\n**/[Oo]bj/**\n/[Ll]ibrary/\nrenv/library/\nlua_modules/\nDist/\n[Ss]ecrets/\n";
    world.write(".gitignore", listed);
    world.write(".cursorignore", &format!("{listed}packages/\n*.{{o,a}}\n"));
    let (tools, own) = (["bin", "Obj", "Library", "renv/library", "lua_modules", "Dist"], ["Secrets", "packages"]);
    tools.iter().chain(&own).for_each(|folder| world.write(&format!("{folder}/a"), "a"));
    let printed = world.drystone(&["init"]).succeeds().stdout;
    tools.iter().for_each(|folder| assert_verdicts(&world, "allow", &[&format!("cat {folder}/a")]));
    own.iter().for_each(|folder| assert_verdicts(&world, "deny", &[&format!("cat {folder}/a")]));
    assert_verdicts(&world, "allow", &["cc -c a.c -o a.o"]);
    assert!(printed.contains("--hide '*.{o,a}'"), "{printed}");
}

#[test]
fn every_exception_of_a_policy_that_was_there_is_shown() {
    let world = World::new();
    let policy = "mode = 'observe'\noutside.write = 'allow'\nkeys.pass = ['PAY_KEY']\ncommands.allow = ['sudo']\n\
        paths = { readable = ['.env'], writable = ['~/'], readonly = ['docs/'] }\nbuild.trusted_commands = ['pytest']\n\
        builtin = { 'code.fetched' = 'allow', 'git.force-push' = 'deny' }\n";
    world.write(".drystone.toml", policy);
    world.write(".drystone.local.toml", "except.'secret.read' = [{ command = 'cp .env b' }]");
    for args in [&["init", "--dry-run"][..], &["init"]] {
        let said = world.drystone(args).succeeds().stdout;
        let shown = Vec::from_iter(said.lines().filter(|line| line.starts_with("  ! "))).join("\n");
        for entry in
            ["observe", "outside.write", "PAY_KEY", "sudo", ".env", "~/", "pytest", "code.fetched", "cp .env b"]
        {
            assert!(shown.contains(entry), "{entry}: {said}");
        }
        assert_eq!(shown.lines().count(), 9, "{said}");
    }
    let said = World::new().drystone(&["init"]).succeeds().stdout;
    assert!(said.contains("is wired here") && !said.contains("guarded") && !said.contains("exceptions"), "{said}");
}

#[test]
fn comments_outlast_init_and_uninstall() {
    let original = "// ours\n{\n    /* why */\n    \"ui\": { \"theme\": \"a//b\" } // dark\n}\n";
    let managed = ["--managed", "--root", "../image"];
    for (file, scope) in [(".gemini/settings.json", &[][..]), ("../image/etc/gemini-cli/settings.json", &managed)] {
        let world = World::new();
        world.write(file, original);
        world.drystone(&[&["init", "--agent", "gemini"], scope].concat()).succeeds();
        let wired = world.read(file);
        assert!(
            wired.starts_with(&original.replace(" // dark\n}\n", ", // dark\n    \"hooks\": {\n        \"")),
            "{wired}"
        );
        world.write(file, &format!("// since\n{wired}"));
        world.drystone(&[&["uninstall", "--agent", "gemini"], scope].concat()).succeeds();
        assert_eq!(world.read(file), format!("// since\n{original}"));
    }
}

#[test]
fn a_file_that_its_client_would_drop_is_not_called_wired() {
    for (agent, file, text, cause) in [
        ("claude", LOCAL, "{\n// ours\n}", "comments, from line 2"),
        ("codex", ".codex/hooks.json", "{ /* ours */ }", "comments"),
        ("gemini", ".gemini/settings.json", "// ours\n{\"ui\": {},}", "trailing comma at line 2"),
    ] {
        let world = World::new();
        world.write(file, text);
        world.drystone(&["init", "--agent", agent]).fails_with(cause);
        assert_eq!(world.read(file), text);
    }
    let (world, file) = (World::new(), ".codex/hooks.json");
    world.write(file, "\u{feff}{}");
    world.drystone(&["init", "--agent", "codex"]).succeeds();
    assert!(world.read(file).starts_with('{'));
    world.write(file, &format!("// ours\n{}", world.read(file)));
    assert_eq!(world.drystone(&["doctor"]).code, Some(2));
    world.drystone(&["uninstall"]).succeeds();
    assert!(world.read(file).starts_with("// ours") && !world.read(file).contains("drystone"));
}

#[test]
fn new_files_are_laid_out_as_the_project_formats_them() {
    let world = World::new();
    world.write(".prettierrc", "useTabs: true\n");
    let [one, other] = ["a", "b"].map(|letter| letter.repeat(40));
    world.drystone(&["init", "--hide", &one, "--hide", &other]).succeeds();
    assert!(world.read(LOCAL).contains("\n\t\t\t\t\t\t\"args\": [\"hook\"]\n"));
    assert!(world.read(".drystone.toml").contains(&format!("hidden = [\n  \"{one}\",\n  \"{other}\",\n]\n")));
}

#[test]
fn an_object_that_fits_is_on_one_line_if_prettier_collapses_it() {
    let world = World::new();
    world.write("package.json", r#"{"prettier": "./style.json"}"#);
    world.write("style.json", r#"{"objectWrap": "collapse", "printWidth": 400}"#);
    world.drystone(&["init"]).succeeds();
    assert!(world.read(LOCAL).contains(r#""hooks": [{ "type": "command", "#), "{}", world.read(LOCAL));
}

#[test]
fn a_new_worktree_is_wired_and_can_be_removed_as_ever() {
    let world = World::new();
    world.git(&["commit", "--allow-empty", "-m", "start"]);
    let hook = world.path(".git/hooks/post-index-change");
    world.drystone(&["init"]).succeeds();
    assert!(!hook.exists(), "Claude Code needs none");
    world.drystone(&["init", "--agent", "codex", "--agent", "gemini"]).succeeds();

    for folder in ["../linked", "trees/inner"] {
        assert_eq!(world.git(&["worktree", "add", "-q", folder]), "");
        for file in [".codex/hooks.json", ".gemini/settings.json"] {
            assert_eq!(world.read(&format!("{folder}/{file}")), world.read(file));
        }
        assert!(!world.drystone(&["doctor"]).succeeds().stdout.contains("not guarded"));
        assert_eq!(world.git(&["-C", folder, "status", "--porcelain"]), "");
        assert_verdicts(&world, "allow", &[&format!("git worktree remove {folder}")]);
        world.git(&["worktree", "remove", folder]);
    }
    world.drystone(&["uninstall", "--agent", "codex"]).succeeds();
    assert!(hook.exists());
    world.drystone(&["uninstall"]).succeeds();
    assert!(!hook.exists());
}

#[test]
fn what_keeps_new_worktrees_unwired_is_left_alone_and_named() {
    let init = |world: &World| world.drystone(&["init", "--agent", "gemini"]).succeeds().stdout;
    let world = World::new();
    world.write(".git/hooks/post-index-change", "theirs");
    assert!(init(&world).contains("post-index-change is taken"));
    world.drystone(&["uninstall"]).succeeds();
    assert_eq!(world.read(".git/hooks/post-index-change"), "theirs");
    world.git(&["config", "core.hooksPath", ".husky"]);
    assert!(init(&world).contains("core.hooksPath is set"));

    let world = World::new();
    world.write(".gemini/settings.json", "{}");
    world.git(&["add", ".gemini"]);
    world.git(&["commit", "-m", "start"]);
    world.drystone(&["init", "--agent", "codex"]).succeeds();
    assert!(init(&world).contains("new worktree, because git tracks .gemini/settings.json"));
    world.git(&["worktree", "add", "../linked"]);
    assert_eq!(world.git(&["-C", "../linked", "status", "--porcelain"]), "");
}

#[test]
fn a_pasted_look_alike_works_or_is_refused_with_the_cause() {
    let world = World::new();
    for (policy, cause) in [
        ("commands.deny = ['npm\u{a0}install']", "special space (U+00A0)"),
        ("commands.ask = ['git push \u{2013}force']", "typographic dash"),
        ("build.commands = ['make \u{201c}all\u{201d}']", "curly quotes"),
        ("build.readers = ['cc\u{200b}']", "invisible character"),
        ("tools.deny = ['Web\u{ad}Search']", "invisible character"),
        ("network.deny = ['a\u{2011}b.test']", "typographic dash"),
        ("git.protected = ['\u{feff}main']", "invisible character"),
        ("keys.pass = ['A\u{2060}B']", "invisible character"),
        ("paths.hidden = ['\u{201c}data/\u{201d}']", "curly quotes"),
        ("rule = [{ regex = 'npm\u{202f}i', verdict = 'deny' }]", "special space"),
    ] {
        world.write(".drystone.toml", policy);
        world.hook(world.bash("ls")).fails_with(cause);
    }
    world.write(
        ".drystone.toml",
        "except.'secret.read' = [{ command = 'cat\u{a0}.env' }]\ncommands.deny = ['ls \"a\u{a0}b\"']",
    );
    world.drystone(&["init", "--build", "make\u{a0}all"]).fails_with("special space");
    world.drystone(&["init", "--hide", "a/\u{a0}--build\u{a0}make"]).fails_with("special space");
    world.drystone(&["init", "--hide", "my\u{a0}notes/", "--hide", "lab\u{2011}data/\u{200b}"]).succeeds();
    assert_verdicts(&world, "deny", &["cat 'my notes/a'", "cat my\u{a0}notes/a", "cat lab-data/a", "ls a\u{a0}b"]);
    assert_verdicts(&world, "allow", &["cat .env"]);
}
