//! The packages that a project's manifest depends on.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::model::path;
use crate::pattern::glob;

type Reader = fn(&str) -> Option<Vec<String>>;

const MANIFESTS: [(&[&str], Reader); 8] = [
    (&["composer.json", "package.json"], |text| Some(in_tables(&serde_json::from_str(text).ok()?, false))),
    (&["Pipfile"], |text| {
        let tables: Value = toml::from_str(text).ok()?;
        Some([in_tables(&tables["packages"], true), in_tables(&tables["dev-packages"], true)].concat())
    }),
    (&["Cargo.toml", "pixi.toml", "pyproject.toml"], |text| Some(in_tables(&toml::from_str(text).ok()?, false))),
    (&["setup.cfg"], |text| Some(in_setup_settings(text))),
    (&["setup.py"], |text| Some(in_setup_script(text))),
    (&["*requirements*.in", "*requirements*.txt"], |text| Some(text.lines().filter_map(requirement).collect())),
    (&["go.mod"], |text| Some(text.lines().filter_map(go_module).collect())),
    (&["Gemfile"], |text| Some(text.lines().filter_map(gem).collect())),
];

/// The files in a folder called `requirements` have any names.
fn reader_of(file: &str) -> Option<Reader> {
    let is_in_folder = path::name(path::parent(file)) == "requirements";
    let name = format!("{}{}", if is_in_folder { "requirements-" } else { "" }, path::name(file));
    MANIFESTS.iter().find(|(names, _)| glob::matches_any(names, &name)).map(|(_, reader)| *reader)
}

pub fn is_manifest(file: &str) -> bool {
    reader_of(file).is_some()
}

/// The packages that only the later text of a file has.
pub fn added(file: &str, before: &str, after: &str) -> BTreeSet<String> {
    let packages =
        |text: &str| reader_of(file).and_then(|read| read(text.trim_start_matches('\u{feff}'))).unwrap_or_default();
    let known = BTreeSet::from_iter(packages(before));
    packages(after).into_iter().filter(|package| !known.contains(package)).collect()
}

/// The quoted items of each list that is given to a name such as `install_requires`.
fn in_setup_script(text: &str) -> Vec<String> {
    static LIST: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?i)require\w*\s*=\s*\[((?:"[^"]*"|'[^']*'|[^\]"'])*)"#).expect("the form is valid")
    });
    let lists = LIST.captures_iter(text).filter_map(|found| found.get(1));
    lists.flat_map(|list| list.as_str().split(['"', '\'']).skip(1).step_by(2)).filter_map(requirement).collect()
}

/// The indented lines below a name such as `install_requires`.
fn in_setup_settings(text: &str) -> Vec<String> {
    static LIST: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?m)^(?:install|setup|tests)_requires? *=(.*(?:\n[ \t].*)*)").expect("the form is valid")
    });
    let lists = LIST.captures_iter(text).filter_map(|found| found.get(1));
    lists.flat_map(|list| list.as_str().lines()).filter_map(requirement).collect()
}

/// A table of dependencies has them as its keys, and a list as its items. Python's groups are tables of lists.
fn in_tables(value: &Value, holds_packages: bool) -> Vec<String> {
    match value {
        Value::Array(items) if holds_packages => {
            items.iter().filter_map(Value::as_str).filter_map(requirement).collect()
        }
        Value::Object(table) => Vec::from_iter(table.iter().flat_map(|(key, inner)| match inner {
            Value::Array(_) if holds_packages => in_tables(inner, true),
            _ if holds_packages => vec![key.clone()],
            _ => in_tables(inner, is_for_packages(key)),
        })),
        _ => Vec::new(),
    }
}

fn is_for_packages(key: &str) -> bool {
    key.to_lowercase().ends_with("dependencies") || matches!(key, "dependency-groups" | "require" | "require-dev")
}

fn requirement(line: &str) -> Option<String> {
    let line = line.trim_start().trim_start_matches("-e ");
    if let Some(address) = line.split_whitespace().next().filter(|first| first.contains("://")) {
        return Some(path::name(address).split(['#', '@']).next()?.trim_end_matches(".git").to_lowercase());
    }
    let name = line.split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c)).next()?;
    name.starts_with(char::is_alphanumeric).then(|| name.to_lowercase())
}

fn go_module(line: &str) -> Option<String> {
    let mut words = line.split_whitespace().skip_while(|word| *word == "require");
    let (module, version) = (words.next()?, words.next()?);
    (module.contains('.') && version.starts_with('v') && !line.contains("// indirect")).then(|| module.to_owned())
}

fn gem(line: &str) -> Option<String> {
    Some(line.trim_start().strip_prefix("gem ")?.split(['"', '\'']).nth(1)?.to_owned())
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_new_names_count() {
        for (name, before, after) in [
            (
                "package.json",
                r#"{"dependencies": {"a": "1"}}"#,
                r#"{"dependencies": {"a": "2"}, "devDependencies": {"b": "1"}}"#,
            ),
            (
                "Cargo.toml",
                "[dependencies]\na = '1'",
                "[target.x.dependencies]\na = '1'\nb = { version = '1', features = ['c'] }",
            ),
            (
                "pyproject.toml",
                "project.dependencies = ['a']",
                "project.dependencies = ['A>=2']\ndependency-groups.dev = ['b[c]']",
            ),
            ("requirements-dev.txt", "a==1", "\u{feff}a==2\r\n# c\r\n-r d.txt\r\nb>=1\r\n"),
            (
                "requirements/dev.txt",
                "git+https://a.test/a.git",
                "git+https://a.test/a\n-e git+https://a.test/b.git@v1",
            ),
            ("Pipfile", "[packages]\na = '*'", "[packages]\na = '*'\nb = '*'"),
            ("setup.py", "setup(install_requires=['a[x]'])", "setup(name='c', install_requires=['a[x]', \"b>=1\"])"),
            ("setup.cfg", "install_requires = a", "install_requires =\r\n  a\r\n  b>=1\r\nname = c"),
            ("Gemfile", "gem 'a'", "gem 'a', '2'\n  gem \"b\""),
        ] {
            assert_eq!(Vec::from_iter(super::added(name, before, after)), ["b"], "{name}");
        }
        let modules =
            super::added("go.mod", "", "go 1.22\nrequire a.test/b v1\nrequire (\n\ta.test/c v1 // indirect\n)");
        assert_eq!(Vec::from_iter(modules), ["a.test/b"]);
    }
}
