//! The help texts, completions, manual page and schema.

mod common;

use common::World;
use serde_json::Value;

fn commands(world: &World) -> Vec<String> {
    let help = world.drystone(&["--help"]).succeeds().stdout;
    let rows = help.lines().take_while(|line| *line != "Options:").filter(|line| line.starts_with("  "));
    rows.filter_map(|row| row.split_whitespace().next()).map(str::to_owned).collect()
}

#[test]
fn a_reader_that_has_left_gets_no_complaint() {
    let world = World::new();
    for args in [&["rules"][..], &["check", "ls"], &["schema"]] {
        let output = world.command(common::BINARY).args(args).stdout(common::closed_pipe()).output().unwrap();
        assert_eq!((output.status.code(), &output.stderr[..]), (Some(2), &b""[..]), "{args:?}");
    }
}

#[test]
fn every_command_has_an_example_a_completion_and_a_place_in_the_manual_and_the_docs() {
    let world = World::new();
    let manual = world.drystone(&["manual"]).succeeds().stdout;
    let completions = world.drystone(&["completions", "fish"]).succeeds().stdout;
    let commands = commands(&world);
    assert!(commands.contains(&"schema".to_owned()));
    for name in commands {
        let help = world.drystone(&[&name, "--help"]).succeeds().stdout;
        assert!(
            help.split_once("Example").is_some_and(|(_, rest)| rest.contains(&format!("drystone {name}"))),
            "{name}"
        );
        assert!(manual.contains(&format!(".SH \"drystone {name}\"")), "{name}");
        assert!(completions.contains(&format!("-a \"{name}\"")), "{name}");
        assert!(include_str!("../docs/commands.md").contains(&format!("| [`{name}`]")), "{name}");
    }
}

fn keys(table: &Value) -> Vec<&str> {
    let mut keys = Vec::from_iter(table["properties"].as_object().unwrap().keys().map(String::as_str));
    keys.sort_unstable();
    keys
}

#[test]
fn the_schema_has_the_keys_that_the_loader_takes() {
    let world = World::new();
    let schema = world.drystone(&["schema"]).succeeds().json();
    let load = |policy: &str| {
        world.write("../.config/drystone/policy.toml", policy);
        world.drystone(&["check", "true"])
    };
    let mut tables = vec![(String::new(), &schema)];
    for (name, table) in schema["properties"].as_object().unwrap() {
        match table["type"].as_str() {
            Some("object") => tables.push((format!("[{name}]"), table)),
            Some("array") => tables.push((format!("[[{name}]]"), &table["items"])),
            _ => {}
        }
    }
    let rules = world.drystone(&["rules", "--json"]).json();
    for (header, table) in tables {
        // The loader names its keys when it meets one that is like none of them.
        let refusal = load(&format!("{header}\nzzz = 1")).stderr;
        let mut known = match refusal.split_once("The keys are ") {
            Some((_, list)) => Vec::from_iter(list.trim().split(", ")),
            None => Vec::from_iter(rules["rules"].as_array().unwrap().iter().map(|rule| rule["id"].as_str().unwrap())),
        };
        if header == "[except]" {
            known.extend(["outside.delete", "outside.read", "outside.write"]);
            known.retain(|id| load(&format!("{header}\n\"{id}\" = []")).stderr.is_empty());
        }
        known.sort_unstable();
        assert_eq!(keys(table), known, "{header}");

        for key in keys(table).into_iter().filter(|_| table["required"].is_null()) {
            let field = &table["properties"][key];
            let values = match field["allOf"][0]["$ref"].as_str() {
                Some("#/definitions/list") => vec!["[]".to_owned()],
                Some(_) => vec![schema["definitions"]["verdict"]["enum"][0].to_string()],
                None => field["enum"].as_array().into_iter().flatten().map(Value::to_string).collect(),
            };
            for value in values {
                load(&format!("{header}\n\"{key}\" = {value}")).succeeds();
            }
        }
    }
}
