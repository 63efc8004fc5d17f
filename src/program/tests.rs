//! Holds the catalog to its notation, and runs every entry's examples.

use std::collections::BTreeSet;

use super::entry::{Entry, Mark, OptionSpec, Role};
use super::output::Output;
use crate::testing::World;

/// Each entry's name, with its examples as a command and the effects that it must have.
pub fn examples() -> Vec<(String, Vec<(String, String)>)> {
    let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src/program/catalog")).unwrap();
    let tables =
        files.flat_map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap().parse::<toml::Table>().unwrap());
    let split = |example: &toml::Value| {
        let (command, effects) = example.as_str().unwrap().rsplit_once("=>").unwrap();
        (command.trim().to_owned(), effects.trim().to_owned())
    };
    tables
        .map(|(name, entry)| {
            (name, entry.get("examples").map_or(Vec::new(), |all| all.as_array().unwrap().iter().map(split).collect()))
        })
        .collect()
}

/// The files that examples may name: `a`, `b`, `d/x` and the folder `empty`.
pub fn example_world() -> World {
    let world = World::new();
    ["a", "b", "d/x"].iter().for_each(|name| world.write(name, "x"));
    std::fs::create_dir(world.path("empty")).unwrap();
    world
}

#[test]
fn every_example_has_the_effects_that_it_states() {
    let (world, mut wrong) = (example_world(), Vec::new());
    for (name, examples) in examples() {
        assert!(!examples.is_empty(), "{name} has no example");
        for (command, expected) in examples {
            let expected: BTreeSet<String> =
                expected.split(", ").filter(|effect| !effect.is_empty()).map(str::to_owned).collect();
            let found = world.effects(&command);
            if found != expected {
                wrong.push(format!("{command} => {}", Vec::from_iter(found).join(", ")));
            }
        }
    }
    assert!(wrong.is_empty(), "these have other effects than they state:\n{}", wrong.join("\n"));
}

#[test]
fn every_entry_is_written_in_the_notation() {
    for entry in Entry::all() {
        let specs: Vec<OptionSpec> = entry.options.split_whitespace().map(OptionSpec::new).collect();
        let forms = entry.operands.split(';').flat_map(|form| form.rsplit(':').next().unwrap().split_whitespace());
        let values = specs.iter().filter_map(|spec| spec.values).flat_map(|values| values.split(','));
        for role in forms.chain(values).map(|word| word.split(['*', '=']).next().unwrap()) {
            assert!(role.is_empty() || role.parse::<Role>().is_ok(), "{}: role {role}", entry.name);
        }
        for mark in specs.iter().flat_map(|spec| spec.marks.split(':')).chain(entry.marks.split(' ')) {
            assert!(mark.is_empty() || mark.parse::<Mark>().is_ok(), "{}: mark {mark}", entry.name);
        }
        assert!(entry.prints.is_empty() || entry.prints.parse::<Output>().is_ok(), "{}: prints", entry.name);
        assert!(entry.like.is_empty() || Entry::find(entry.like).is_some(), "{}: like", entry.name);
        assert!(
            entry.handler.is_empty() || super::HANDLERS.iter().any(|(name, _)| *name == entry.handler),
            "{}",
            entry.name
        );
        assert!(
            entry.name.rsplit_once(' ').is_none_or(|(parent, _)| Entry::find(parent).is_some()),
            "{}: parent",
            entry.name
        );
    }
}
