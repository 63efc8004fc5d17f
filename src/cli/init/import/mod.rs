//! Carrying a client's own rules over into the policy, where they hold however a command is spelled.
//!
//! The policy is stricter than a client: what it hides, no program may write either. So a rule is taken over only where
//! that is what its author meant.

mod commands;
mod exceptions;
mod tool_files;

use anyhow::Result;
use toml_edit::DocumentMut;

use super::policy::{self, Addition};
use crate::agent::{Denial, IGNORE_FILES, IGNORE_FILES_WITHOUT_BRACES, OwnRule, Scope, Wiring};
use crate::engine;
use crate::host::Host;
use crate::model::call::{Act, Call};
use crate::model::effect::Access;
use crate::model::path::{RealPath, WrittenPath};
use crate::model::rule::Rule;
use crate::model::text;
use crate::model::verdict::Verdict;
use crate::pattern::{address, braces, glob};
use crate::policy::{Decision, Policy, is_name_of_generated_folder};
use crate::wiring::{Settings, files};

/// Stands for what a wildcard matches, when a rule is tried on the built-in ones. It must mean nothing to them.
const SAMPLE: &str = "x";

/// People deny fetching pages from these to have the agent use git, `gh` or a package manager.
const HOSTS_OF_TOOLS: &[&str] = &[
    "api.github.com",
    "bitbucket.org",
    "crates.io",
    "files.pythonhosted.org",
    "github.com",
    "gitlab.com",
    "proxy.golang.org",
    "pypi.org",
    "raw.githubusercontent.com",
    "registry.npmjs.org",
    "rubygems.org",
];

#[derive(Default)]
pub struct Imported {
    pub entries: Vec<Addition>,
    /// One for each rule that is left out, with the reason.
    pub notes: Vec<String>,
}

/// A rule, and the comment that it stands under.
struct Listed {
    rule: OwnRule,
    heading: String,
}

/// The entries that `init` would add to the policy of `scope` for a client's own deny rules.
pub fn unimported(host: &Host, wiring: &Wiring, scope: Scope) -> Result<Vec<String>> {
    let text = files::read(&policy::file_of(host, scope))?.unwrap_or_default();
    let mut policy: DocumentMut = text.trim_start_matches('\u{feff}').parse()?;
    let mut imported = Imported::default();
    imported.add_own_rules(host, wiring, scope)?;
    imported.entries.iter().filter_map(|entry| entry.add_to(&mut policy).transpose()).collect()
}

/// As one word for a shell, which would also expand braces.
fn quoted(pattern: &str) -> String {
    let word = shell_words::quote(pattern);
    if word == pattern && pattern.contains('{') { format!("'{pattern}'") } else { word.into_owned() }
}

/// A line of an ignore file as a pattern of the policy, where `~`, `$HOME`, `..` and `//` would lead out of the project.
fn inside_project(line: &str) -> Result<String, &'static str> {
    let (negation, pattern) = line.split_at(usize::from(line.starts_with('!')));
    let first = pattern.split('/').next().unwrap_or_default();
    if first == ".." || pattern.starts_with("//") {
        Err("an ignore file cannot name what is outside the project")
    } else if first == "~" || first.starts_with('$') {
        Ok(format!("{negation}\\{pattern}"))
    } else {
        Ok(line.to_owned())
    }
}

/// A line of an ignore file in `folder`, as the project's own would have to spell it.
fn from_project(folder: &str, line: &str) -> String {
    if folder.is_empty() {
        return line.to_owned();
    }
    let (negation, pattern) = line.split_at(usize::from(line.starts_with('!')));
    let depth = if pattern.trim_end_matches('/').contains('/') { "" } else { "**/" };
    format!("{negation}/{}/{depth}{}", braces::escape(&glob::escape(folder)), pattern.trim_start_matches('/'))
}

impl Imported {
    /// Takes the rules in the settings of a client that `scope` takes over.
    pub fn add_own_rules(&mut self, host: &Host, wiring: &Wiring, scope: Scope) -> Result<()> {
        let sources: &[Scope] = if scope == Scope::User { &[Scope::User] } else { &[Scope::Shared, Scope::Local] };
        for &source in sources {
            let rules = (wiring.own_rules)(&Settings::read(host, wiring, source)?.content, host, source);
            self.add(host, rules.into_iter().map(|rule| Listed { rule, heading: String::new() }).collect())?;
        }
        Ok(())
    }

    /// Takes the lines of the project's ignore files for agents, those in subfolders too.
    pub fn add_ignore_files(&mut self, host: &Host) -> Result<()> {
        let is_own = |folder: &RealPath| {
            *folder == host.project
                || !(folder.name() == ".git" || is_name_of_generated_folder(folder.name()) || host.is_work_tree(folder))
        };
        let mut files = host.find(&host.project, is_own, |file, _| IGNORE_FILES.contains(&file.name())).paths;
        // As in git, a line of a deeper file has the last word.
        files.sort_by_key(|file| file.components().count());
        files.iter().try_for_each(|file| self.add_ignore_file(host, file))
    }

    fn add_ignore_file(&mut self, host: &Host, file: &RealPath) -> Result<()> {
        let (name, parent) = (host.short(file), file.parent());
        let folder = parent.within(&host.project).unwrap_or_default();
        let Some(content) = host.read(&host.real(file)) else {
            self.notes.push(format!("{name} is not imported: it cannot be read"));
            return Ok(());
        };
        let (mut rules, mut heading) = (Vec::new(), "");
        for line in content.trim_start_matches('\u{feff}').lines().map(str::trim) {
            if line.is_empty() || line.starts_with('#') {
                heading = line;
                continue;
            }
            let written = format!("{line} in {name}");
            let has_plain_braces = IGNORE_FILES_WITHOUT_BRACES.contains(&file.name());
            let pattern = if has_plain_braces { braces::escape(line) } else { line.into() };
            if pattern != line && line.contains(',') {
                self.notes.push(format!(
                    "the braces of {written} are plain text, as they are to its client. To hide each choice: \
                     drystone init --hide {}",
                    quoted(&from_project(folder, line))
                ));
            }
            let meaning = inside_project(&pattern).map(|pattern| Denial::Read(from_project(folder, &pattern)));
            rules.push(Listed { rule: OwnRule { written, verdict: Verdict::Deny, meaning }, heading: heading.into() });
        }
        self.add(host, rules)
    }

    /// Takes the rules of one file.
    fn add(&mut self, host: &Host, rules: Vec<Listed>) -> Result<()> {
        if rules.is_empty() {
            return Ok(());
        }
        let bare = policy::bare_host(host);
        let built_in = Policy::read(&bare, None)?;
        let present = Policy::read(host, None)?.hidden_patterns();
        let mut others =
            Vec::from_iter(present.into_iter().map(|pattern| Addition::Listed("paths", "hidden", pattern)));
        others.extend(self.entries.clone());
        let mut source = Source { host, bare: &bare, built_in: &built_in, others, entries: Vec::new() };
        for listed in rules {
            let checked = source.entries_for(&listed).and_then(|entries| match policy::validate(host, &entries) {
                Ok(()) => Ok(entries),
                Err(cause) => Err(format!("{cause:#}")),
            });
            match checked {
                Ok(entries) => entries.into_iter().for_each(|entry| source.add(entry)),
                Err(reason) => self.notes.push(format!("{} is not imported: {reason}", listed.rule.written)),
            }
        }
        self.entries.extend(source.entries);
        Ok(())
    }
}

/// One file of rules, as it is being imported.
struct Source<'a> {
    host: &'a Host,
    /// The machine with no policy on it, and what holds there.
    bare: &'a Host,
    built_in: &'a Policy<'a>,
    /// What the policy has from elsewhere.
    others: Vec<Addition>,
    entries: Vec<Addition>,
}

impl Source<'_> {
    /// The error is why there are none.
    fn entries_for(&self, Listed { rule, heading }: &Listed) -> Result<Vec<Addition>, String> {
        let meaning = rule.meaning.as_ref().map_err(|reason| *reason)?;
        let listed = |table, list, item: &String| Ok(vec![Addition::Listed(table, list, item.clone())]);
        match meaning {
            // A built-in rule knows its exceptions, such as `--env-file .env`, which an entry would take away.
            Denial::Read(pattern) if self.is_built_in(meaning) => Err(format!(
                "a built-in rule closes the secrets there, and leaves what is harmless. To close all of it: drystone init --hide {}",
                quoted(pattern)
            )),
            _ if self.is_built_in(meaning) => Err("a built-in rule covers it".to_owned()),
            Denial::Command(command) => commands::entries(command, rule, self.built_in.catalog()),
            _ if rule.verdict == Verdict::Ask => Err("the client goes on asking about that itself".to_owned()),
            Denial::Read(pattern) => self.path_entry("hidden", pattern, heading).map(|entry| vec![entry]),
            Denial::Write(pattern) => self.path_entry("readonly", pattern, heading).map(|entry| vec![entry]),
            Denial::Tool(name) => listed("tools", "deny", name),
            Denial::Host(name) if address::is_loopback(name) => Err("the policy always allows loopback".to_owned()),
            Denial::Host(name) if HOSTS_OF_TOOLS.iter().any(|host| glob::matches(name, host)) => Err(
                "the policy would keep git and package managers from that host too. To do so, add it to network.deny"
                    .to_owned(),
            ),
            Denial::Host(name) => listed("network", "deny", name),
        }
    }

    /// Of two equal lines the later one counts, as in git, and a policy's list holds each only once.
    fn add(&mut self, entry: Addition) {
        if matches!(entry, Addition::Listed("paths", ..)) {
            self.entries.retain(|earlier| *earlier != entry);
        }
        let place = exceptions::place_among(&self.entries, &entry).unwrap_or(self.entries.len());
        self.entries.insert(place, entry);
    }

    fn path_entry(&self, list: &'static str, pattern: &str, heading: &str) -> Result<Addition, String> {
        let entry = Addition::Listed("paths", list, pattern.to_owned());
        if self.others.contains(&entry) {
            Ok(entry)
        } else if let Some(taken_back) = pattern.strip_prefix('!') {
            let place = exceptions::place_among(&self.entries, &entry)
                .ok_or("it takes nothing back from the lines that are imported")?;
            // A later line that the policy already has would come to stand before this one.
            let own = &self.entries[..place];
            let others = Vec::from_iter(self.others.iter().filter(|other| !own.contains(other)).cloned());
            if exceptions::opens_any(&others, &entry) || self.is_protected_elsewhere(&others, taken_back) {
                Err("it would open what another entry of the policy protects".to_owned())
            } else {
                Ok(entry)
            }
        } else if self.host.project.is_within(&tool_files::place_of(self.host, pattern)) {
            Err("it would close the whole project".to_owned())
        } else if tool_files::belongs_to_a_tool(self.host, self.built_in, pattern, heading) {
            let how = match list {
                "hidden" => format!("hide it all the same: drystone init --hide {}", quoted(pattern)),
                _ => "protect it all the same, add it to paths.readonly".to_owned(),
            };
            Err(format!("tools write there, and the policy would stop them too. To {how}"))
        } else {
            Ok(entry)
        }
    }

    /// The policy also knows that two patterns name one place from different starts, such as home and the project.
    fn is_protected_elsewhere(&self, entries: &[Addition], pattern: &str) -> bool {
        policy::holding(self.bare, entries).is_ok_and(|policy| {
            let decision = self.judge(example_file(Access::Write, pattern), &policy);
            decision.findings.iter().any(|it| it.rule == Rule::PathsHidden || it.rule == Rule::PathsReadonly)
        })
    }

    fn is_built_in(&self, denial: &Denial) -> bool {
        let Some(act) = example(denial) else { return false };
        // Reading a secret file passes while it holds nothing secret, and is covered all the same.
        if let Act::File(Access::Read, file) = &act
            && self.built_in.is_sealed(&self.bare.real(&self.bare.locate(file)))
        {
            return true;
        }
        self.judge(act, self.built_in).verdict() == Verdict::Deny
    }

    fn judge(&self, act: Act, policy: &Policy<'_>) -> Decision {
        let call = Call { cwd: self.bare.project.written().clone(), acts: vec![act], ..Call::default() };
        engine::judge(&call, policy, self.bare).decision
    }
}

/// One thing that the rule denies, with nothing special in place of its wildcards.
fn example(denial: &Denial) -> Option<Act> {
    match denial {
        Denial::Read(pattern) | Denial::Write(pattern) if pattern.starts_with('!') => None,
        Denial::Read(pattern) => Some(example_file(Access::Read, pattern)),
        Denial::Write(pattern) => Some(example_file(Access::Write, pattern)),
        Denial::Command(command) => Some(Act::Shell(text::clean(&command.replace('*', SAMPLE)))),
        Denial::Host(_) | Denial::Tool(_) => None,
    }
}

fn example_file(access: Access, pattern: &str) -> Act {
    let path = pattern.strip_prefix('/').unwrap_or(pattern).replace("**", "*");
    // `.env*` is about `.env` and its variants.
    let path = if path.ends_with(".env*") { path.trim_end_matches('*').to_owned() } else { path }.replace('*', SAMPLE);
    let inside = if path.ends_with('/') { SAMPLE } else { "" };
    Act::File(access, WrittenPath::clean(&(path + inside)))
}

#[cfg(test)]
mod tests;
