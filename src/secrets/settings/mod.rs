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
const XML: &str = "config plist props pubxml publishsettings runsettings user xml";
const LINES: &str = "bat bru cfg cmd cnf conf credentials dsn edn hcl hocon http ini local mk neon netrc ovpn pkrvars rc rest secret \
    secrets service tfbackend tfvars token xcconfig";
const SHELL: &str = "bash env envrc fish renviron sh zsh";
const CODE: &str =
    "bicepparam cjs clj cs dart ex exs go gradle h hpp java jl js kt kts lua m mjs nix php pl ps1 py r rb sbt swift ts";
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
    /// A table with names in its first row, as keys are downloaded and passwords exported.
    Csv,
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
        let is_named_for_secrets = || {
            let as_written = file_name.rsplit_once('.').map_or(file_name, |(stem, _)| stem);
            super::name::hint(as_written) > super::name::Hint::Nothing || stem == "userlist"
        };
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
            _ if is_document(file_name) => return None,
            _ if lists(LINES, ending) || stem.is_empty() => Format::Lines,
            "txt" if is_named_for_secrets() => Format::Lines,
            "csv" if is_named_for_secrets() => Format::Csv,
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
            Format::Csv => table(text),
            Format::Lines => tree::json(text).or_else(|| xml::read(text)),
        };
        match parsed {
            // An old password is often left in a comment.
            Some(settings) => [settings, loose::commented_out(text)].concat(),
            None => {
                // In a `.env`, each word of a stray line may be a secret. Here it may be the head of a section.
                let mut assigned = dotenv::settings(text);
                assigned.retain(|setting| !setting.name.is_empty());
                [loose::quoted(text), loose::bare(text), loose::options(text), assigned].concat()
            }
        }
    }
}

/// As `README` and `PKG-INFO` are.
fn is_document(file_name: &str) -> bool {
    file_name.bytes().all(|byte| byte.is_ascii_uppercase() || b"-_".contains(&byte))
        && super::name::hint(file_name) <= super::name::Hint::Nothing
}

fn properties(text: &str) -> Option<Vec<Setting>> {
    let mut settings = loose::bare(text);
    let mut lines = java_properties::PropertiesIter::new_with_encoding(text.as_bytes(), encoding_rs::UTF_8);
    lines.read_into(|name, value| settings.push(Setting::new(&name, &value))).ok()?;
    Some(settings)
}

fn table(text: &str) -> Option<Vec<Setting>> {
    let mut reader = csv::ReaderBuilder::new().flexible(true).from_reader(text.as_bytes());
    let (names, mut settings) = (reader.headers().ok()?.clone(), Vec::new());
    for row in reader.records() {
        settings.extend(names.iter().zip(&row.ok()?).map(|(name, value)| Setting::new(name, value)));
    }
    Some(settings)
}

/// The variable and the default of `${NAME:-value}` or `${NAME:value}`, or of a template's `ENV['NAME'] || 'value'`.
pub fn default_in(value: &str) -> Option<Setting> {
    if value.starts_with("<%") || value.starts_with("{{") {
        let quoted = Vec::from_iter(value.split(['"', '\'']).skip(1).step_by(2));
        let [name, .., default] = quoted[..] else { return None };
        return ["||", "default", "fetch"].iter().any(|word| value.contains(word)).then(|| Setting::new(name, default));
    }
    // Of nested ones, the innermost.
    let inside = value.starts_with("${").then(|| value.rsplit_once("${"))??.1.trim_end_matches('}');
    let (name, operator) = inside.split_at(inside.find(|c: char| !c.is_alphanumeric() && !"_.".contains(c))?);
    let default = [":-", ":=", "-", "=", ":"].iter().find_map(|sign| operator.strip_prefix(sign))?;
    let is_message = operator.starts_with(":?") || operator.starts_with(":+");
    (!is_message && value.ends_with('}')).then(|| Setting::new(name, default.trim_matches(['"', '\''])))
}

/// The settings inside one value: JSON, a connection string, the query of a URL, options, or a `NAME=value` of a list.
pub fn inside(value: &str) -> Vec<Setting> {
    if let Some(settings) = value.starts_with(['{', '[']).then(|| tree::json(value)).flatten() {
        return settings;
    }
    if let Some((_, query)) =
        value.split_once('?').filter(|(address, query)| address.contains("://") && !query.contains(';'))
    {
        return pairs(query.split('#').next().unwrap_or(query), '&');
    }
    // An option's value ends where the next word of the command starts.
    let before_sign = value.split('=').next().unwrap_or_default();
    if before_sign.rsplit_once(' ').is_some_and(|(_, name)| name.starts_with('-')) && !value.contains([';', ',']) {
        return pairs(value, ' ');
    }
    let mut lists = [';', ',', ' '].into_iter().map(|separator| pairs(value, separator));
    let only_one = || pair(value).or_else(|| pair(value.split_once([';', ',', ' '])?.1));
    lists.find(|list| list.len() > 1).unwrap_or_else(|| Vec::from_iter(only_one()))
}

/// A value in quotes or braces may hold the separator.
fn pairs(mut text: &str, separator: char) -> Vec<Setting> {
    let mut found = Vec::new();
    while !text.is_empty() {
        let plain_end = text.find(separator).unwrap_or(text.len());
        let end_of_quoted = || {
            let start = text[..plain_end].find('=')? + 1;
            let close = [('"', '"'), ('\'', '\''), ('{', '}')]
                .into_iter()
                .find(|(open, _)| text[start..].starts_with(*open))?
                .1;
            let end = start + 2 + text[start + 1..].find(close)?;
            (end == text.len() || text[end..].starts_with(separator)).then_some(end)
        };
        let (item, rest) = text.split_at(end_of_quoted().unwrap_or(plain_end));
        found.extend(pair(item));
        text = rest.strip_prefix(separator).unwrap_or(rest);
    }
    found
}

fn pair(text: &str) -> Option<Setting> {
    let (name, value) = text.split_once('=')?;
    let (name, value) = (name.trim().trim_start_matches('-'), value.trim());
    let is_name = name.starts_with(char::is_alphabetic) && super::value::is_wordy(name) && !name.contains('/');
    let in_braces =
        value.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).filter(|inside| inside.contains(';'));
    let value = in_braces.unwrap_or(value.trim_matches(['"', '\'']));
    (is_name && !value.is_empty() && !value.starts_with('=')).then(|| Setting::new(name, value))
}
