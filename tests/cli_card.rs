//! `drystone card`.

mod common;

use common::{BINARY, World, run};
use serde_json::{Value, json};

fn card(world: &World, options: &[&str]) -> String {
    let variables = [("GITHUB_TOKEN", "CANARY-1"), ("INVOICE_TOKEN", "CANARY-2")];
    run(world.command(BINARY).arg("card").args(options).envs(variables), "").succeeds().stdout
}

fn facts(world: &World) -> Value {
    serde_json::from_str(&card(world, &["--json"])).unwrap()
}

#[test]
fn the_holder_follows_the_wiring_and_the_mode() {
    let world = World::new();
    let policy = "paths.hidden = ['restricted/']\n";
    world.write(".drystone.toml", policy);
    assert_eq!(facts(&world)["enforcement"]["holders"]["any"]["hidden"], "nothing");
    assert!(card(&world, &[]).contains("fix: run `drystone init`"));

    world.drystone(&["init", "--agent", "claude"]).succeeds();
    let holders = facts(&world)["enforcement"]["holders"].take();
    assert_eq!([&holders["claude"]["hidden"], &holders["claude"]["network"]], ["hook", "nothing"]);

    // Only a kernel that can hold the wall has this row.
    if holders.get("run").is_some() {
        assert_eq!(holders["run"]["hidden"], "kernel");
        world.drystone(&["init", "--agent", "claude", "--sandbox"]).succeeds();
        let walled = facts(&world);
        let (shell, tools) =
            (&walled["enforcement"]["holders"]["claude_shell"], &walled["enforcement"]["holders"]["claude"]);
        assert_eq!([&shell["hidden"], &shell["secrets"], &tools["hidden"]], ["kernel", "hook", "hook"]);
        assert_eq!(walled["keys"]["variables"]["withheld"], json!(["GITHUB_TOKEN", "INVOICE_TOKEN"]));
    }

    world.write(".drystone.toml", &format!("mode = 'observe'\n{policy}"));
    let held = facts(&world)["enforcement"]["holders"]["claude"].take();
    assert_eq!([&held["hidden"], &held["outside_writes"], &held["credential_stores"]], ["nothing", "nothing", "hook"]);
}

#[test]
fn keys_are_named_and_never_shown() {
    let world = World::new();
    world.write("../.ssh/id_ed25519", "CANARY");
    world.write("api/.env.test", "KEY=CANARY");
    world.write(".env.example", "");
    world.write(".drystone.toml", "keys.pass = ['INVOICE_TOKEN']\npaths.readable = ['.env.test']");
    let keys = facts(&world)["keys"].take();
    assert_eq!(keys["variables"], json!({"exposed": ["GITHUB_TOKEN"], "withheld": [], "passed": ["INVOICE_TOKEN"]}));
    assert_eq!(keys["credential_stores"], json!({"found": ["~/.ssh"], "readable": []}));
    assert_eq!(keys["secret_files"], json!({"found": [".env", "api/.env.test"], "readable": ["api/.env.test"]}));
    for options in [&[][..], &["--markdown"], &["--json"]] {
        let said = card(&world, options);
        assert!(said.contains("GITHUB") && !said.contains("CANARY"), "{said}");
    }
}

#[test]
fn a_job_gets_the_variables_that_every_layer_lists() {
    let world = World::new();
    let gets = |project: &str, user: &str| {
        world.write(".drystone.toml", project);
        world.write("../.config/drystone/policy.toml", user);
        let mut card = world.command(BINARY);
        card.args(["card", "--json"])
            .env("GITHUB_TOKEN", "CANARY-1")
            .env("INVOICE_TOKEN", "CANARY-2")
            .env("REGION", "eu");
        let job = run(&mut card, "").succeeds().json()["keys"]["job"].take();
        assert!(job["to_run"].as_array().unwrap().contains(&json!("PATH")));
        let is_own = |name: &&str| ["GITHUB_TOKEN", "INVOICE_TOKEN", "REGION"].contains(name);
        let names = job["variables"].as_array().unwrap().iter().filter_map(Value::as_str);
        Vec::from_iter(names.filter(is_own)).join(" ")
    };
    assert_eq!(gets("keys.pass = ['INVOICE_TOKEN']", ""), "INVOICE_TOKEN REGION");
    assert_eq!(gets("keys.only = ['INVOICE_*']", "keys.pass = ['GITHUB_TOKEN']"), "INVOICE_TOKEN");
    assert_eq!(gets("keys.only = ['*_TOKEN']", "keys.only = ['GITHUB_TOKEN', 'REGION']"), "GITHUB_TOKEN");
    assert_eq!(gets("keys.only = ['INVOICE_TOKEN', 'REGION']", "trusted = []"), "REGION");
    assert_eq!(gets("keys.only = []", ""), "");
}

#[test]
fn the_text_leaves_out_no_variable_that_a_job_gets() {
    let world = World::new();
    let names = Vec::from_iter((10..40).map(|number| format!("SETTING_{number}")));
    let said = run(world.command(BINARY).arg("card").envs(names.iter().map(|name| (name, "1"))), "").succeeds().stdout;
    assert!(names.iter().all(|name| said.contains(name)), "{said}");
}

#[test]
fn a_jobs_policy_shows_and_its_text_stays_text() {
    let world = World::new();
    world.write("job.toml", "paths.hidden = ['<b>*x*']\nnetwork.default = 'deny'");
    world.write("\x1b[2J\n.env", "");
    let said = card(&world, &["--policy", "job.toml", "--markdown"]);
    assert!(said.contains(r"- hidden: \<b\>\*x\*") && said.contains("- network: deny"), "{said}");
    assert!(said.contains("DRYSTONE_POLICY") && !said.contains("any host"), "{said}");
    assert!(!(said + &card(&world, &[])).contains('\x1b'));
    world.drystone(&["card", "--policy", "missing.toml"]).fails_with("no such file");
}

#[test]
fn undo_counts_snapshots() {
    let world = World::new();
    assert_eq!(facts(&world)["undo"]["saves"], false);
    world.drystone(&["init", "--agent", "claude"]).succeeds();
    assert_eq!(world.hook(world.bash("rm README.md")).verdict(), "allow");
    std::fs::remove_file(world.path("README.md")).unwrap();
    let undo = facts(&world)["undo"].take();
    assert_eq!((&undo["saves"], &undo["snapshots"]), (&json!(true), &json!(1)));
}

#[test]
fn undo_knows_the_repository_and_shows_no_remotes_address() {
    let world = World::new();
    assert!(card(&world, &[]).contains("the history is on this disk alone"));
    world.git(&["remote", "add", "origin", "https://dev:CANARY@example.com/repo"]);
    let card = facts(&world);
    assert_eq!((&card["version"], &card["undo"]["remotes"]), (&json!(1), &json!(["origin"])));
    assert!(!card.to_string().contains("CANARY"));
}
