//! Where secrets are learned from, for how long they are known, and keeping them out of commits.

use serde_json::json;

use super::{HIDDEN_LINE, PASSWORD, World};

const KEY: &str = "k9Qz7Lw2Xv5Tn8Rb4Yc6Hs1J";

impl World {
    /// Plays a harmless command, and returns what the model gets.
    #[track_caller]
    fn played(&self, command: &str) -> String {
        assert_eq!(self.judge(command), "allow");
        self.seen_after(command, &super::run(self.command("bash").args(["-c", command]), "").stdout)
    }
}

#[test]
fn any_untracked_file_of_settings_is_masked_and_can_be_read() {
    for (file, content) in [
        ("infra/prod.tfvars", "db_password = \"@\""),
        ("config/app.yml", "mail:\n  api_key: @"),
        (".envs/.production/.django", "DJANGO_SECRET_KEY=@"),
        ("build/deploy/prod.env", "API_TOKEN=@"),
        ("../.m2/settings.xml", "<server><password>@</password></server>"),
        (".git/config", "[remote \"origin\"]\nurl = https://me:@@git.example.com/shop"),
    ] {
        let world = World::with_secrets();
        world.write(file, &content.replacen('@', KEY, 1));
        let seen = world.seen(&format!("refused {}...", &KEY[5..17]));
        assert!(seen.starts_with("refused [hidden:"), "{file}: {seen}");
    }
}

#[test]
fn an_option_in_a_recipe_takes_only_its_own_value_for_a_secret() {
    let world = World::with_secrets();
    world.write(
        "job.mk",
        "all:\n\tclang -O2 -Rpass=unroll -c source/solver.c\n\tload -v --password=Tr0ub4dor3x data/input.csv\n",
    );
    let result = world.played("cat job.mk");
    assert!(result.contains("-Rpass=unroll -c source/solver.c") && result.contains(" data/input.csv"), "{result}");
    assert!(!result.contains("Tr0ub4dor3x"), "{result}");
}

#[test]
fn show_works_on_any_settings_and_says_why() {
    let world = World::with_secrets();
    world.write("db.yml", &format!("host: db.internal\npassword: abc123\napi_key: {KEY}\n"));
    let shown = world.drystone(&["show", "db.yml"]).succeeds().stdout;
    assert_eq!(shown, "host: db.internal\npassword: [hidden:password]\napi_key: [hidden:api_key]\n");
    let why = world.drystone(&["show", "--why", "db.yml"]).succeeds().stdout;
    assert!(
        why.starts_with(
            "host: harmless: neither its name nor its value looks like a secret's\npassword: secret: its name"
        ),
        "{why}"
    );
}

#[test]
fn a_secret_stays_one_when_it_is_rotated_or_committed_and_is_never_stored() {
    let world = World::with_secrets();
    assert_eq!(world.seen(PASSWORD), "[hidden:DB_PASSWORD]");
    world.write("deploy.yml", &format!("password: {PASSWORD}\n"));
    world.commit();
    std::fs::remove_file(world.path(".env")).unwrap();
    assert_eq!(world.seen(PASSWORD), "[hidden:DB_PASSWORD]");
    for record in std::fs::read_dir(world.path("../.local/state/drystone/masks")).unwrap() {
        assert!(!String::from_utf8_lossy(&std::fs::read(record.unwrap().path()).unwrap()).contains(&PASSWORD[..8]));
    }
}

#[test]
fn what_a_secret_file_or_a_hidden_one_held_in_a_commit_is_masked() {
    let world = World::with_secrets();
    world.write("old.env", &format!("API_KEY={KEY}\n"));
    world.commit();
    world.git(&["rm", "-q", "old.env"]);
    world.write("restricted/solver.c", "int other_formula;\n");
    world.commit();
    world.judge("git log -3");
    assert_eq!(world.seen(&format!("{KEY}\n-  {HIDDEN_LINE}")), "[hidden:API_KEY]\n-  [hidden:restricted/solver.c]");
}

#[test]
fn what_the_agent_makes_up_for_a_test_is_not_masked() {
    let world = World::with_secrets();
    let content = format!("api_key: {KEY}\n");
    world.write("stub.yml", &content);
    let mut event = world.event("Write", json!({"file_path": world.path("stub.yml"), "content": content}));
    (event["hook_event_name"], event["tool_response"]) = (json!("PostToolUse"), json!({}));
    world.hook(event).succeeds();
    assert_eq!(world.played("cat stub.yml"), content);
    assert_eq!(world.judge("git add -A && git commit -m stub"), "allow");
}

#[test]
fn the_user_has_the_last_word() {
    let world = World::with_secrets();
    world.write(".drystone.toml", "[secrets]\nplain = ['DB_PASS*']\nnames = ['SHOP']\nfiles = ['/notes/logins']");
    world.write(".env.local", "SHOP=corner-shop-of-mine\n");
    world.write("notes/logins", KEY);
    world.commit();
    let seen = world.seen(&format!("{PASSWORD} corner-shop-of-mine {KEY}"));
    assert_eq!(seen, format!("{PASSWORD} [hidden:SHOP] [hidden:notes/logins]"));
}

#[test]
fn a_commit_that_would_take_in_a_secret_is_asked_about() {
    let world = World::with_secrets();
    world.write("made.txt", &format!("key {PASSWORD}\n"));
    world.write("README.md", "changed\n");
    for (command, verdict) in [
        ("git add -A && git commit -m x", "ask"),
        ("cd restricted/.. && git add made.txt && git commit -m x", "ask"),
        ("git add README.md && git commit -m x", "allow"),
        ("git commit -am x", "allow"),
        ("cp made.txt README.md && git commit -am x", "ask"),
        (". ./.env; echo \"key: $DB_PASSWORD\" >> README.md", "ask"),
        (". ./.env; echo \"key: $DB_PASSWORD\" > new.yml; git add new.yml; git commit -m x", "ask"),
        (". ./.env; echo \"KEY=$DB_PASSWORD\" > .env.local; git add README.md; git commit -m x", "allow"),
    ] {
        assert_eq!(world.judge(command), verdict, "{command}");
    }
    world.git(&["add", "made.txt"]);
    assert!(world.hook(world.bash("git commit -m x")).stdout.contains("commit made.txt, which holds DB_PASSWORD"));
}

#[test]
fn what_earlier_commands_of_the_call_do_counts_for_its_commit() {
    let world = World::with_secrets();
    world.git(&["branch", "same"]);
    let bare = "git branch bare $(git -c user.name=u -c user.email=u@x commit-tree -m x $(git mktree </dev/null))";
    super::run(world.command("sh").args(["-c", bare]), "").succeeds();
    world.write("api/.env", &format!("KEY={PASSWORD}\n"));
    world.write("README.md", PASSWORD);
    world.git(&["stash", "-q"]);
    for (before, verdict) in [
        ("sed -i.bak 's/^PORT=.*/PORT=1/' .env", "ask"),
        ("sed -i.bak 's/^PORT=.*/PORT=1/' .env && rm .env.bak", "allow"),
        ("cp .env .env.local", "allow"),
        ("cp .env .env.local && git add -f .env.local", "ask"),
        ("cd api && git init", "ask"),
        ("git init", "allow"),
        ("sed -i /env/d .gitignore", "ask"),
        ("git rm .gitignore", "ask"),
        ("git switch --orphan pages", "ask"),
        ("git checkout bare", "ask"),
        ("git checkout same", "allow"),
        ("git checkout -b new", "allow"),
        ("git stash pop", "ask"),
    ] {
        assert_eq!(world.judge(&format!("{before} && git add -A && git commit -m x")), verdict, "{before}");
    }

    world.write(".gitignore", "");
    for (command, verdict) in [
        ("git stage .", "ask"),
        ("mv api service && git add service", "ask"),
        ("echo .env >> .gitignore && git add -A && git commit -m x", "allow"),
    ] {
        assert_eq!(world.judge(command), verdict, "{command}");
    }
    world.git(&["add", ".env"]);
    assert_eq!(world.judge("git rm --cached .env && git commit -m x"), "allow");
}

#[test]
fn zip_leaves_out_only_what_fits_as_a_whole_path() {
    let world = World::with_secrets();
    world.write("src/api/.env", &format!("KEY={PASSWORD}\n"));
    for (filter, verdict) in [(".env", "deny"), (".env*", "deny"), ("*.env", "allow"), ("src/api/*", "allow")] {
        assert_eq!(world.judge(&format!("zip -r out.zip src -x '{filter}'")), verdict, "{filter}");
    }
}

#[test]
fn an_untracked_hidden_file_is_kept_out_of_git() {
    let world = World::with_secrets();
    world.write("restricted/new/a.c", "int a;\n");
    assert_eq!(world.judge("git add -A"), "ask");
    world.drystone(&["init", "--agent", "claude"]).succeeds();
    assert_eq!(world.judge("git add -A"), "allow");
    assert!(world.read(".git/info/exclude").contains("\n/restricted/new\n"));
}

#[test]
fn hidden_text_is_masked_behind_a_link_and_in_a_list_but_not_in_the_agents_own_diff() {
    let world = World::with_secrets();
    world.write("../data/rows.csv", "patient 17,stage four\n");
    std::os::unix::fs::symlink(world.path("../data"), world.path("restricted/data")).unwrap();
    assert_eq!(world.seen("patient 17,stage four"), "[hidden:~/data/rows.csv]");
    assert!(!world.seen(&format!("[\"    {HIDDEN_LINE}\", \"next\"] (line 3)")).contains("formula"));

    world.write("src/own.c", "int solve(int n) {\n    return own_way(n);\n}\n");
    world.commit();
    world.write("src/own.c", "int main(void) {}\n");
    assert!(world.played("git diff src/own.c").contains("-int solve(int n) {"));
}

#[test]
fn a_generated_file_with_a_part_of_a_hidden_one_neither_opens_it_nor_is_committed_unasked() {
    let world = World::with_secrets();
    let lines = |range: std::ops::Range<u32>| {
        String::from_iter(range.map(|n| format!("weight_{n} = factor_{n} * {n}7 + offset_{n};\n")))
    };
    world.write("restricted/weights.c", &lines(0..100));
    world.commit();
    world.write("all.c", &(lines(0..30) + &lines(200..300)));
    assert_eq!(world.seen_after("cat all.c", &lines(5..6)), "[hidden:restricted/weights.c]\n");
    assert_eq!(world.judge("git add -A && git commit -m x"), "ask");
    world.git(&["add", "-A"]);
    assert_eq!(world.judge("git commit -m x"), "ask");
}

#[test]
fn a_secret_file_above_the_project_is_a_source_and_an_odd_folder_is_no_password() {
    let world = World::with_secrets();
    world.write("../.env", "SHARED_KEY=Vb6nQ1xT8rKe4Wd7\n");
    assert_eq!(world.seen("--key Vb6nQ1xT8rKe4Wd7"), "--key [hidden:SHARED_KEY]");

    let folder = "/home/dev/bob's app (copy)";
    let mut hook = world.command(super::BINARY);
    let answer = super::run(hook.arg("hook").env("PWD", folder), world.result("pwd", folder).to_string());
    assert_eq!(super::seen(answer, folder), folder);
}

#[test]
fn the_policys_own_names_hold_for_what_a_command_would_print() {
    let world = World::with_secrets();
    world.write(".drystone.toml", "secrets.names = ['SHOP_ID']\nsecrets.plain = ['DEMO_TOKEN']\n");
    let verdict = |name: &str| {
        let mut hook = world.command(super::BINARY);
        super::run(hook.arg("hook").env(name, "Vb6nQ1xT8rKe4Wd7"), world.bash(&format!("echo ${name}")).to_string())
            .verdict()
    };
    assert_eq!([verdict("SHOP_ID"), verdict("DEMO_TOKEN")], ["ask", "allow"]);
}

#[test]
fn a_secret_file_in_a_linked_folder_is_masked() {
    let world = World::with_secrets();
    world.write("../api/.env", "API_TOKEN=Hk4nV9sQw72XpL5tGm8B\n");
    std::os::unix::fs::symlink("../api", world.path("api")).unwrap();
    assert_eq!(world.seen("Hk4nV9sQw72XpL5tGm8B"), "[hidden:API_TOKEN]");
}
