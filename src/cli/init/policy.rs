//! Adding to a policy file without disturbing its comments and layout.

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::{Context, Result, anyhow, ensure};
use toml_edit::{Array, ArrayOfTables, DocumentMut, Item, Table, Value, value};

use crate::agent::Scope;
use crate::host::{Environment, Host};
use crate::model::path::{RealPath, WrittenPath};
use crate::model::verdict::Verdict;
use crate::model::{path, text};
use crate::pattern::{braces, glob};
use crate::policy::Policy;
use crate::state::policies;
use crate::wiring::Style;
use crate::wiring::files::{self, Edit};

const TEMPLATE: &str = include_str!("template.toml");

/// Something that a policy should hold.
#[derive(Clone, Debug, PartialEq)]
pub enum Addition {
    /// An item of a list, after the names of the table and the list.
    Listed(&'static str, &'static str, String),
    /// A `[[rule]]`, and the client's rule that it stands for.
    Rule { matching: Matching, is_local: bool, verdict: Verdict, origin: String },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Matching {
    Command(String),
    Regex(String),
}

impl Addition {
    /// The shell turns `--hide ~/x` or `--hide $PWD/x` into an absolute path, which a policy would read as starting
    /// at the project. So it would a relative one that is typed in another `folder`.
    pub fn hidden(host: &Host, folder: &RealPath, typed: &str) -> Addition {
        let pattern = match (path::within(typed, host.project.as_str()), path::within(typed, host.home.as_str())) {
            (Some(inside), _) if host.project != host.home => format!("/{inside}"),
            (_, Some(inside)) => format!("~/{inside}"),
            _ if names_outside(host, typed) => format!("/{typed}"),
            _ => from_folder(host, folder, typed).unwrap_or_else(|| typed.to_owned()),
        };
        Addition::Listed("paths", "hidden", pattern)
    }

    /// Adds it, unless it is there. Returns how to tell the user, if it was added.
    pub fn add_to(&self, policy: &mut DocumentMut) -> Result<Option<String>> {
        match self {
            Addition::Listed(table, list, item) => {
                ensure!(!item.trim().is_empty(), "an entry of {table}.{list} cannot be empty");
                let fields = policy.entry(table).or_insert_with(toml_edit::table).as_table_like_mut();
                let items = fields.and_then(|fields| fields.entry(list).or_insert(value(Array::new())).as_array_mut());
                let items = items.with_context(|| format!("{table}.{list} is not a list"))?;
                Ok(append(items, item).then(|| format!("{table}.{list} {item}")))
            }
            Addition::Rule { matching, is_local, verdict, origin } => {
                let (key, pattern) = match matching {
                    Matching::Command(pattern) => ("command", pattern.as_str()),
                    Matching::Regex(pattern) => ("regex", pattern.as_str()),
                };
                let rules = policy.entry("rule").or_insert(Item::ArrayOfTables(ArrayOfTables::new()));
                let rules = rules.as_array_of_tables_mut().context("write each rule as a [[rule]] table")?;
                let has =
                    |key: &str, text: &str| rules.iter().any(|rule| rule.get(key).and_then(Item::as_str) == Some(text));
                if has(key, pattern) {
                    return Ok(None);
                }
                let id = (1..).map(|number| format!("imported-{number}")).find(|id| !has("id", id)).unwrap_or_default();
                let reason = format!("The agent's settings have {origin} under `{}`.", verdict.name());
                let mut rule = Table::from_iter([
                    ("id", id.as_str()),
                    (key, pattern),
                    ("verdict", verdict.name()),
                    ("reason", &reason),
                ]);
                if *is_local {
                    rule.insert("local", value(true));
                }
                rules.push(rule);
                Ok(Some(format!("rule {id} for {origin}")))
            }
        }
    }
}

/// The pattern for a relative path that is typed in a subfolder. `None` for one that matches at any depth, has a start of its
/// own, or names something only when read from the project.
fn from_folder(host: &Host, folder: &RealPath, typed: &str) -> Option<String> {
    let below = folder.within(&host.project).filter(|below| !below.is_empty())?;
    let (negation, pattern) = typed.split_at(usize::from(typed.starts_with('!')));
    let has_dots = [".", ".."].iter().any(|dots| path::within(pattern, dots).is_some());
    let floats = pattern.starts_with("**/") || !pattern.trim_end_matches('/').contains('/');
    let has_start = pattern.starts_with(['/', '~', '$']) || path::is_absolute(pattern);
    let literal = &pattern
        [..pattern.find(['*', '?', '[', '{']).map_or(pattern.len(), |at| pattern[..at].rfind('/').unwrap_or(0))];
    let exists_in = |start: &RealPath| host.kind(&host.real(&start.join(literal))).is_some();
    if !has_dots && (floats || has_start || (exists_in(&host.project) && !exists_in(folder))) {
        return None;
    }
    let below = braces::escape(&glob::escape(below));
    let mut names = Vec::new();
    for name in below.split('/').chain(pattern.split('/')).filter(|name| !matches!(*name, "" | ".")) {
        if name != ".." || names.pop_if(|last| *last != "..").is_none() {
            names.push(name);
        }
    }
    let start = if names.first() == Some(&"..") { "" } else { "/" };
    let end = if pattern.ends_with('/') && !names.is_empty() { "/" } else { "" };
    Some(format!("{negation}{start}{}{end}", names.join("/")))
}

/// Whether `typed` is an absolute path that exists, and names nothing when read from the project.
fn names_outside(host: &Host, typed: &str) -> bool {
    let exists = |absolute: &str| host.kind(&host.real(&WrittenPath::clean(absolute))).is_some();
    typed.starts_with('/')
        && !typed.starts_with("//")
        && exists(typed)
        && !exists(&format!("{}{typed}", host.project.as_str()))
}

/// Adds an item in the list's own layout, unless it is there. Returns whether it was added.
fn append(items: &mut Array, item: &str) -> bool {
    if items.iter().any(|present| present.as_str() == Some(item)) {
        return false;
    }
    let before_last = items.iter().last().and_then(|last| last.decor().prefix()?.as_str());
    match before_last.and_then(|prefix| prefix.rsplit_once('\n')).map(|(_, indent)| indent.to_owned()) {
        Some(indent) if items.trailing_comma() => {
            // A comment after the last item stays beside that item.
            let comment = items.trailing().as_str().unwrap_or_default().trim_end().to_owned();
            items.push_formatted(Value::from(item).decorated(format!("{comment}\n{indent}"), ""));
            items.set_trailing("\n");
        }
        _ => items.push(item),
    }
    true
}

/// A host whose project does not exist and whose user has no policy, for asking what holds without either.
pub fn bare_host(host: &Host) -> Host {
    let variables = BTreeMap::from([(text::clean("HOME"), host.home.to_text())]);
    let environment = Environment::at_home(host.home.written().clone(), variables);
    let nowhere = WrittenPath::clean("/nonexistent");
    Host::new(Environment { config: nowhere.clone(), ..environment }, &nowhere.join("project"))
}

/// Fails if a policy with `entries` would not load: it would refuse every call.
pub fn validate(host: &Host, entries: &[Addition]) -> Result<()> {
    if entries.is_empty() {
        return Ok(());
    }
    holding(&bare_host(host), entries).map(drop)
}

/// The policy of a [`bare_host`], with only `entries` in it.
pub fn holding<'h>(bare: &'h Host, entries: &[Addition]) -> Result<Policy<'h>> {
    let mut policy = DocumentMut::new();
    entries.iter().try_for_each(|entry| entry.add_to(&mut policy).map(drop))?;
    let mut file = tempfile::NamedTempFile::new()?;
    file.write_all(policy.to_string().as_bytes())?;
    let path = WrittenPath::clean(file.path());
    // A fault starts with its place, which in this file would mean nothing to the user.
    Policy::read(bare, Some(&path)).map_err(|fault| {
        let message = format!("{fault:#}");
        let placed = message.strip_prefix(&path.show()).and_then(|rest| rest.split_once(": "));
        anyhow!("{}", placed.map_or(message.as_str(), |(_, cause)| cause))
    })
}

pub fn file_of(host: &Host, scope: Scope) -> WrittenPath {
    match scope {
        Scope::User => host.user_policy(),
        _ => host.project_policy(),
    }
}

/// The changes that put `entries` into the policy of `scope`, and that settle which projects are trusted.
pub fn edits(host: &Host, scope: Scope, entries: &[Addition]) -> Result<Vec<Edit>> {
    let user_file = file_of(host, Scope::User);
    let file = file_of(host, scope);
    let mut edits = Vec::new();
    // A new file would end the rules that are in force, and git would refuse to switch back over it.
    let is_on_another_branch = scope != Scope::User && policies::is_only_on_another_branch(host, &file);
    let template = (!is_on_another_branch).then_some(TEMPLATE);
    edits.extend(edit(&file, &Style::of(host, &file), template, |policy| {
        let mut added = Vec::new();
        if scope == Scope::User && !policy.contains_key("trusted") {
            policy.insert("trusted", value(Array::new()));
            if let Some(mut key) = policy.key_mut("trusted") {
                key.leaf_decor_mut().set_prefix("# A project that is not listed here can only tighten the rules.\n");
            }
            added.push("trusted = []".to_owned());
        }
        for entry in entries {
            added.extend(entry.add_to(policy)?);
        }
        Ok(added)
    })?);
    if scope != Scope::User {
        // Running `init` in a project is consent to its policy.
        edits.extend(edit(&user_file, &Style::default(), None, |policy| {
            let trusted = policy.get_mut("trusted").and_then(Item::as_array_mut);
            let added = trusted.is_some_and(|trusted| append(trusted, host.project.as_str()));
            Ok(added.then(|| format!("trusted {}", host.project.as_str())).into_iter().collect())
        })?);
    }
    Ok(edits)
}

/// The change that puts `entries` into a policy file.
pub fn adding(file: &WrittenPath, entries: &[Addition]) -> Result<Option<Edit>> {
    edit(file, &Style::default(), Some(TEMPLATE), |policy| {
        entries.iter().filter_map(|entry| entry.add_to(policy).transpose()).collect()
    })
}

/// Lets `change` add to a file, which starts as `template` if it is missing. `change` returns what it added.
fn edit(
    file: &WrittenPath,
    style: &Style,
    template: Option<&str>,
    change: impl FnOnce(&mut DocumentMut) -> Result<Vec<String>>,
) -> Result<Option<Edit>> {
    let old = files::read(file)?;
    let Some(start) = old.as_deref().or(template) else { return Ok(None) };
    let unchanged = || format!("nothing was changed, because of {}", file.show());
    let mut policy: DocumentMut = start.trim_start_matches('\u{feff}').parse().with_context(unchanged)?;
    let added = change(&mut policy).with_context(unchanged)?;
    if old.is_some() && added.is_empty() {
        return Ok(None);
    }
    spread_long_lists(&mut policy, start, style);
    let text = if old.is_some() {
        files::styled_like(start, &policy.to_string())
    } else {
        style.with_line_ends(&policy.to_string())
    };
    let purpose: String = added.iter().map(|entry| format!("\n  + {}", text::show(entry, 200))).collect();
    Ok(Some(Edit::new(file, Some(text), format!("the policy{purpose}"))))
}

/// Gives each item a line of its own in the lists that have outgrown their line since `old`, as a formatter would.
fn spread_long_lists(policy: &mut DocumentMut, old: &str, style: &Style) {
    let text = policy.to_string();
    let is_outgrown = |line: &&str| line.chars().count() > style.width && !old.contains(line);
    let outgrown = Vec::from_iter(text.lines().filter(is_outgrown));
    let tables = policy.iter_mut().filter_map(|(_, item)| item.as_table_mut());
    for items in tables.flat_map(|table| table.iter_mut()).filter_map(|(_, item)| item.as_array_mut()) {
        if outgrown.iter().any(|line| line.ends_with(&items.to_string())) {
            items.iter_mut().for_each(|item| item.decor_mut().set_prefix(format!("\n{}", style.indent)));
            items.set_trailing_comma(true);
            items.set_trailing("\n");
        }
    }
}
