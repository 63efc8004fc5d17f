//! What an agent may do with `.env`.

use serde_json::json;

use super::{PASSWORD, World, token};

#[test]
fn show_and_a_refusal_give_the_names_and_the_harmless_values() {
    let world = World::with_secrets();
    world.write(".env.example", "REGION=eu-west\n");
    world.commit();
    let more = "REGION=eu-west\nURL='postgres://app:pw@localhost:5433/shop'\nWORD=hunter # was x1y2\n# OLD_TOKEN=abc\n# password: tiger\n???\n";
    world.write(".env", &(world.read(".env") + more));
    let view = "# Database\nPORT=3000\nDB_PASSWORD=[hidden:DB_PASSWORD]\nDEBUG=true\nREGION=eu-west\n\
                URL=postgres://app:[hidden:URL]@localhost:5433/shop\nWORD=hunter # [hidden:comment]\n# OLD_TOKEN=[hidden:OLD_TOKEN]\n\
                # [hidden:comment]\n[hidden:line]\n";
    assert_eq!(world.drystone(&["show", ".env"]).succeeds().stdout, view);
    assert_eq!(world.judge("drystone show .env"), "allow");
    let refusal = world.hook(world.bash("cat .env"));
    assert!(refusal.verdict() == "deny" && refusal.stderr.ends_with(view), "{refusal:?}");
}

#[test]
fn show_opens_nothing_else() {
    let world = World::with_secrets();
    world.write("restricted/.env", "PORT=1\n");
    world.write("../.aws/prod.env", "PORT=1\n");
    world.write("id_rsa", "Abc=\n");
    world.drystone(&["show", "restricted/.env"]).fails_with("paths.hidden");
    world.drystone(&["show", "../.aws/prod.env"]).fails_with("secret.credentials");
    world.drystone(&["show", "id_rsa"]).fails_with("it is a key");
    world.drystone(&["show", "README.md"]).fails_with("not a file of settings");
    world.drystone(&["show", ".env.local"]).fails_with("there is no file");
    assert!(!world.hook(world.bash("cat restricted/.env")).stderr.contains("PORT"));
}

#[test]
fn what_prints_or_loses_nothing_secret_passes() {
    let world = World::with_secrets();
    world.write(".env.test", "SESSION_SECRET=only-for-tests-01\n");
    world.write(".env.ci", &format!("TOKEN={}\n", token()));
    world.write(".env.production", "SESSION_SECRET=m4de-up-Value\n");
    world.commit();
    world.write(".env.local", "PORT=3001\n");
    world.git(&["worktree", "add", "-q", "../linked"]);
    for (expected, commands) in [
        (
            "allow",
            &[
                "grep PORT .env",
                "grep -E '^(PORT|DEBUG)=' .env",
                "grep -rn PORT . --exclude-dir=restricted",
                "grep MISSING .env",
            ][..],
        ),
        (
            "deny",
            &[
                "grep DB_ .env",
                "grep -v PORT .env",
                "grep -A1 PORT .env",
                "grep -1 PORT .env",
                "grep -z PORT .env",
                "grep = .env",
                "grep ^ .env",
            ],
        ),
        ("allow", &["cat .env.test .env.ci", "cat .env.local", "cat .env.staging"]),
        (
            "deny",
            &["cat .env.production", "git show HEAD~3:.env.staging", "git log -p .env.local", "cat $SOMEWHERE/x/.env"],
        ),
        (
            "allow",
            &[
                "sed -i 's/^PORT=.*/PORT=80/' .env",
                "sed -i -e 's/3000/80/;/^DEBUG/s/=.*/=no/' .env",
                "perl -pi -e 's/^PORT=.*/PORT=80/' .env",
            ],
        ),
        ("allow", &["sed -i '/^DEBUG=/d' .env", "cp .env .env.local", "mv .env .env.local", "echo A=1 > .env.local"]),
        (
            "allow",
            &["grep -oE '^[A-Z_]+' .env", "grep -o '^[^=]*' .env", "sed -E 's/=.+/=x/' .env", "yq e .env README.md"],
        ),
        ("deny", &["grep -o '^[ -z]*' .env", "grep -E '^[A-Z_]+' .env", "sed 's/=.+/=x/' .env", "yq .env"]),
        ("allow", &["cp README.md .env.new && cat .env.new"]),
        ("deny", &["mv .env plain.txt", "mv .env /tmp/kept", "mv .env .env.other"]),
        ("allow", &["grep -v '^DEBUG=' .env > next && mv next .env", "cat .env > .env.local"]),
        (
            "deny",
            &["grep -v '^DEBUG=' .env > next && cat next && mv next .env", "cat .env > notes", "grep -v X .env > next"],
        ),
        (
            "deny",
            &["cp .env .env.other", "cp .env docs/.env.local && cat docs/.env.local", "make > .env.new; cat .env.new"],
        ),
        ("ask", &["sed -i 's/=.*/=/' .env", "sed -i d .env", "sed -ni 's/PORT/P/' .env", "echo A=1 > .env", "rm .env"]),
        (
            "allow",
            &["cp .env ../linked/", "cp .env ../linked/.env", "git worktree add .trees/a && cp .env .trees/a/.env"],
        ),
        ("deny", &["cp .env ../linked/settings", "cp .env ../.env", "cp .env ../linked/ && cat ../linked/.env"]),
    ] {
        for command in commands {
            assert_eq!(world.judge(command), expected, "{command}");
        }
    }
    let edit = |old: &str| json!({"file_path": world.path(".env"), "old_string": old, "new_string": "PORT=80"});
    assert_eq!(
        [edit("PORT=3000"), edit("")].map(|input| world.hook(world.event("Edit", input)).verdict()),
        ["allow", "ask"]
    );
    let search = |more: &str| json!({"pattern": "PORT", "path": ".env", "output_mode": "content", more: 2});
    assert_eq!(
        [search("head_limit"), search("-C")].map(|input| world.hook(world.event("Grep", input)).verdict()),
        ["allow", "deny"]
    );

    world.write(".env.test", "SESSION_SECRET=m4de-up-Other\n");
    assert_eq!(world.judge("cat .env.test"), "deny");
}

#[test]
fn a_changed_value_can_be_undone() {
    let world = World::with_secrets();
    let before = world.read(".env");
    assert_eq!(world.judge("sed -i 's/^DB_PASSWORD=.*/DB_PASSWORD=new/' .env"), "allow");
    world.write(".env", "DB_PASSWORD=new\n");
    world.drystone(&["undo", "last", "--yes"]).succeeds();
    assert_eq!(world.read(".env"), before);
}

#[test]
fn a_mask_is_never_written_over_the_real_value() {
    let world = World::with_secrets();
    world.write("config.yml", &format!("password: {PASSWORD}\nport: 1\n"));
    let masked = "password: [hidden:DB_PASSWORD]\nport: 2\n";
    let write = |name: &str, content: &str| {
        world.hook(world.event("Write", json!({"file_path": world.path(name), "content": content})))
    };
    write("config.yml", masked).fails_with("secret.mask");
    write(".env", "WORD=[hidden:WORD]").fails_with("secret.mask");
    for command in [
        &format!("cat > config.yml <<'E'\n{masked}E"),
        "sed -i 's/^password.*/password: [hidden:DB_PASSWORD]/' config.yml",
        "echo 'A=[hidden:A]' >> .env",
        "drystone show .env > .env.test",
        "drystone show config.yml | sed s/1/2/ > next.yml && mv next.yml config.yml",
    ] {
        world.hook(world.bash(command)).fails_with("secret.mask");
    }
    world.hook(world.bash("drystone show .env | grep PORT; echo seen > notes")).succeeds();
    write("new.py", masked).fails_with("secret.mask");
    assert_eq!(
        [write("README.md", "It shows [hidden:SOME_NAME]."), write("config.yml", "port: 2")]
            .map(|answer| answer.verdict()),
        ["allow"; 2]
    );
}

#[test]
fn a_line_that_powershell_has_added_in_utf_16_is_read() {
    let world = World::with_secrets();
    let added = String::from_iter("API_KEY=k9Qz7Lw2Xv5Tn8Rb\r\n".chars().flat_map(|c| [c, '\0']));
    world.write(".env", &(world.read(".env") + &added));
    assert_eq!(world.seen(&format!("{PASSWORD} k9Qz7Lw2Xv5Tn8Rb")), "[hidden:DB_PASSWORD] [hidden:API_KEY]");
}

#[test]
fn staging_is_judged_by_what_git_will_ignore_by_then() {
    let world = World::with_secrets();
    world.write(".gitignore", ".env\n/api/.env.prod\n");
    world.write("api/.env.prod", "TOKEN=m4de-up-Value\n");
    world.write("api/main.py", "");
    world.commit();
    for (command, expected) in [
        ("echo dist > .gitignore && git add -A", "ask"),
        ("mv api server && git add -A", "ask"),
        ("echo dist >> .gitignore && git add -A", "allow"),
        ("printf '.env*\\n' > .gitignore && git add -A", "allow"),
    ] {
        assert_eq!(world.judge(command), expected, "{command}");
    }
}
