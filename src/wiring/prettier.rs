//! Finding Prettier's settings for a file: the nearest ones, and those that they name or build on.

use regex::Regex;
use serde_json::Value;

use super::overrides;
use crate::agent;
use crate::host::Host;
use crate::model::path::{Kind, WrittenPath};
use crate::pattern::glob;

const FILES: [&str; 2] = [".prettierrc*", "prettier.config.*"];

/// How far one file of settings is followed to another.
const LONGEST_CHAIN: usize = 4;

/// The parts of the settings that hold for a file, with the one that prevails first.
pub fn settings_for(host: &Host, file: &WrittenPath) -> String {
    let folders = host.real(&file.parent());
    let found = folders.ancestors().find_map(|folder| Some((settings_in(host, &folder)?, folder)));
    let Some((text, folder)) = found else { return String::new() };
    let relative = file.within(&folder).unwrap_or(file.name());
    let texts = with_named(host, &folder, text, LONGEST_CHAIN);
    Vec::from_iter(texts.iter().map(|text| overrides::applied(text, relative))).join("\n")
}

fn read(host: &Host, file: &WrittenPath) -> Option<String> {
    Some(host.read(&host.real(file))?.trim_start_matches('\u{feff}').to_owned())
}

fn package_field(host: &Host, folder: &WrittenPath, name: &str) -> Option<Value> {
    agent::with_comments(&read(host, &folder.join("package.json"))?)?.remove(name)
}

fn settings_in(host: &Host, folder: &WrittenPath) -> Option<String> {
    if let Some(in_package) = package_field(host, folder, "prettier") {
        return Some(in_package.to_string());
    }
    let name = host.entries(folder).map(|(name, _)| name).filter(|name| glob::matches_any(&FILES, name)).min()?;
    read(host, &folder.join(&name))
}

/// `text`, followed by the settings that it imports, or whose name is all that it holds.
fn with_named(host: &Host, folder: &WrittenPath, text: String, steps: usize) -> Vec<String> {
    let naming = Regex::new(r#"(?-u:\A\s*["']?([\w@./-]+)["']?\s*\z|(?:\bfrom|\brequire\()\s*["']([\w@./-]+)["'])"#)
        .expect("it is a valid expression");
    let names = naming.captures_iter(&text).map(|found| found.extract::<1>().1[0]);
    // Prettier and its plugins are code, in which the names of options mean nothing for this project.
    let names = names.filter(|name| steps > 0 && *name != "prettier" && !name.contains("plugin"));
    let named = names
        .filter_map(|name| module(host, folder, name))
        .flat_map(|file| with_named(host, &file.parent(), read(host, &file).unwrap_or_default(), steps - 1));
    let named = Vec::from_iter(named);
    [vec![text], named].concat()
}

/// The file that Node finds under a name.
fn module(host: &Host, folder: &WrittenPath, name: &str) -> Option<WrittenPath> {
    let start = host.real(folder);
    let installed = start.ancestors().map(|above| above.join("node_modules").join(name));
    std::iter::once(start.join(name)).chain(installed).find_map(|place| {
        let entry = package_field(host, &place, "exports").or_else(|| package_field(host, &place, "main"));
        let main = entry.as_ref().and_then(entry_point).map_or(place.clone(), |entry| place.join(entry));
        let endings = ["", ".js", ".json", "/index.js", "/index.json"];
        let mut files = endings.iter().map(|ending| WrittenPath::with_gaps(format!("{}{ending}", main.as_str())));
        files.find(|file| host.kind(&host.real(file)) == Some(Kind::File))
    })
}

fn entry_point(exports: &Value) -> Option<&str> {
    exports
        .as_str()
        .or_else(|| [".", "import", "require", "default"].iter().find_map(|key| entry_point(exports.get(key)?)))
}
