//! The names and values in a settings file of any common format.
//!
//! A format that has a well-kept parser is read with that. All others, and any file that does not parse, are read
//! [`loose`]ly, by what stands before each value.

mod loose;
mod tree;
mod xml;

use super::dotenv;
use super::name::lists;

/// Each list has the endings of files' names, with white space between them.
const JSON: &str = "json json5 jsonc tfstate";
const YAML: &str = "yaml yml";
const XML: &str = "config plist pubxml publishsettings xml";
const LINES: &str = "cfg cnf conf credentials dsn edn hcl hocon ini local neon netrc ovpn pkrvars rc secret secrets \
    tfbackend tfvars token xcconfig";
const SHELL: &str = "bash env envrc fish renviron sh zsh";
const CODE: &str = "cjs ex exs gradle jl js kts lua mjs nix php pl ps1 py r rb ts";
/// What people add to the name of a copy.
const COPIES: &str = "back backup bak dev local old orig prod production save staging";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Dotenv,
    /// A script that sets variables.
    Shell,
    Json,
    Yaml,
    Toml,
    Xml,
    Properties,
    /// Lines of names and values, as in INI and HCL.
    Lines,
    /// A program, in which only a quoted text is a value.
    Code,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Setting {
    /// The name of the table that holds it, if there is one.
    pub group: String,
    pub name: String,
    pub value: String,
}

impl Setting {
    pub fn new(name: &str, value: &str) -> Setting {
        Setting { group: String::new(), name: name.to_owned(), value: value.to_owned() }
    }
}

impl Format {
    /// `None` for a file whose name says that it holds something else.
    pub fn of(file_name: &str) -> Option<Format> {
        let name = file_name.to_ascii_lowercase();
        let (stem, ending) = name.trim_end_matches('~').rsplit_once('.').unwrap_or(("", &name));
        Some(match ending {
            _ if lists(SHELL, ending) && ending != "env" => Format::Shell,
            _ if lists(JSON, ending) => Format::Json,
            _ if lists(YAML, ending) => Format::Yaml,
            _ if lists(CODE, ending) => Format::Code,
            _ if dotenv::is_name(&name) => Format::Dotenv,
            "toml" => Format::Toml,
            "properties" => Format::Properties,
            _ if lists(XML, ending) && !stem.is_empty() => Format::Xml,
            _ if lists(COPIES, ending) && !stem.is_empty() => return Format::of(stem),
            _ if lists(LINES, ending) || stem.is_empty() => Format::Lines,
            "txt" if super::name::hint(stem) > super::name::Hint::Nothing => Format::Lines,
            _ => return None,
        })
    }

    /// `text` has no byte-order mark.
    pub fn read(self, text: &str) -> Vec<Setting> {
        let parsed = match self {
            Format::Dotenv => return dotenv::settings(text),
            Format::Shell => return [dotenv::settings(text), loose::options(text)].concat(),
            Format::Code => return loose::quoted(text),
            Format::Json => tree::json(text),
            Format::Yaml => tree::yaml(text),
            Format::Toml => tree::toml(text),
            Format::Xml => xml::read(text),
            Format::Properties => properties(text),
            Format::Lines => tree::json(text).or_else(|| xml::read(text)),
        };
        match parsed {
            // An old password is often left in a comment.
            Some(settings) => [settings, loose::commented_out(text)].concat(),
            None => [loose::quoted(text), loose::bare(text), loose::options(text), dotenv::settings(text)].concat(),
        }
    }
}

fn properties(text: &str) -> Option<Vec<Setting>> {
    let mut settings = loose::bare(text);
    let mut lines = java_properties::PropertiesIter::new_with_encoding(text.as_bytes(), encoding_rs::UTF_8);
    lines.read_into(|name, value| settings.push(Setting::new(&name, &value))).ok()?;
    Some(settings)
}

/// The settings inside one value: JSON, a connection string, the query of a URL, or a `NAME=value` of a list.
pub fn inside(value: &str) -> Vec<Setting> {
    if let Some(settings) = value.starts_with(['{', '[']).then(|| tree::json(value)).flatten() {
        return settings;
    }
    let pair = |pair: &str| {
        let (name, value) = pair.split_once('=')?;
        let is_name =
            name.trim().starts_with(char::is_alphabetic) && super::value::is_wordy(name) && !name.contains('/');
        let value = value.trim().trim_matches(['"', '\'']);
        (is_name && !value.is_empty() && !value.starts_with('=')).then(|| Setting::new(name.trim(), value))
    };
    let separator = [';', ','].into_iter().find(|mark| value.split(*mark).filter_map(pair).count() > 1);
    match (value.split_once('?').filter(|(address, _)| address.contains("://")), separator) {
        (Some((_, query)), _) if !query.contains(';') => query.split('&').filter_map(pair).collect(),
        // The first may be the name of a variable that has all the rest for its value.
        (_, Some(separator)) => value.split(separator).filter_map(pair).collect(),
        _ if value.split(' ').filter_map(pair).count() > 1 => value.split(' ').filter_map(pair).collect(),
        _ => pair(value).or_else(|| pair(value.split_once([';', ','])?.1)).into_iter().collect(),
    }
}
