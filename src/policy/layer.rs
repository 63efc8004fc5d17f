//! What one policy file says, and how far it is trusted.

use super::builtin::Builtin;
use super::decision::Source;
use super::entry::{Entry, Origin};
use super::expression::Expression;
use super::path_list::PathList;
use super::session_limits::Measure;
use crate::host::Notifier;
use crate::model::call::Act;
use crate::model::path::WrittenPath;
use crate::model::rule::Rule;
use crate::model::text::{self, Text};
use crate::model::verdict::Verdict;

#[derive(Default)]
pub struct Lists {
    pub allow: Vec<Entry>,
    pub ask: Vec<Entry>,
    pub deny: Vec<Entry>,
}

impl Lists {
    /// The lists that object, each with its verdict and the rule id given for it.
    pub fn objecting(&self, deny: Rule, ask: Rule) -> [(Verdict, Rule, &[Entry]); 2] {
        [(Verdict::Deny, deny, &self.deny), (Verdict::Ask, ask, &self.ask)]
    }
}

/// A `[[rule]]`.
pub struct CustomRule {
    pub id: String,
    pub matcher: Matcher,
    pub verdict: Verdict,
    pub reason: Option<String>,
    /// It leaves alone what runs in a container or on another machine.
    pub is_local: bool,
    pub at: usize,
}

pub enum Matcher {
    /// `choices` are what its braces stand for.
    Command {
        written: String,
        choices: Vec<String>,
    },
    Regex(Expression),
}

/// The verdict that a file gives to a row of the built-in table.
pub struct Setting {
    pub rule: Rule,
    pub verdict: Verdict,
    pub at: usize,
}

/// A key of `[limits]`.
pub struct LimitSetting {
    pub measure: Measure,
    pub most: u64,
    pub at: usize,
}

/// An entry of `[except]`. Each part that is given must match.
pub struct Exception {
    pub rule: Rule,
    pub command: Option<Vec<String>>,
    /// From the project, from `~/` or from `//`, with no wildcards.
    pub path: Option<String>,
    /// What exactly the hazard is, such as the statement that a database client gets on its input.
    pub detail: Option<String>,
}

/// A `[[test]]`.
pub struct Test {
    pub act: Option<Act>,
    pub tool: Option<Text>,
    pub expect: Verdict,
    /// The id of a rule that must give that verdict.
    pub rule: Option<String>,
    pub at: usize,
}

#[derive(Default)]
pub struct Layer {
    pub origin: Origin,
    pub file: WrittenPath,
    pub source: String,
    /// Its exceptions count against built-in rules. Without this, it can only tighten.
    pub trusted: bool,
    /// `mode`, if it is given.
    pub observe: Option<bool>,
    pub unattended: bool,
    /// `output.mask`, if it is given.
    pub mask: Option<bool>,
    /// `undo.budget` in bytes, if it is given.
    pub undo_budget: Option<u64>,
    /// The `trusted` key, if it is given.
    pub trusted_projects: Option<Vec<Entry>>,
    pub settings: Vec<Setting>,
    pub hidden: PathList,
    pub readonly: PathList,
    pub readable: PathList,
    pub writable: PathList,
    pub build_commands: Vec<Entry>,
    pub build_readers: Vec<Entry>,
    pub trusted_commands: Vec<Entry>,
    pub commands: Lists,
    pub tools: Lists,
    pub network: Lists,
    pub plain_names: Vec<Entry>,
    pub secret_names: Vec<Entry>,
    pub secret_files: PathList,
    pub passed_keys: Vec<Entry>,
    /// `keys.only`, if it is given. An empty list lets nothing through.
    pub only_keys: Option<Vec<Entry>>,
    pub limits: Vec<LimitSetting>,
    pub notifier: Option<Notifier>,
    pub protected_branches: Vec<Entry>,
    pub exceptions: Vec<Exception>,
    pub rules: Vec<CustomRule>,
    pub tests: Vec<Test>,
}

impl Layer {
    /// Whether the machine's owner or user wrote it, and not whoever wrote the repository or the job.
    pub fn is_the_users(&self) -> bool {
        self.origin <= Origin::User
    }

    pub fn is_of_other_tree(&self) -> bool {
        matches!(self.origin, Origin::OtherTree(_) | Origin::OtherRepository(_))
    }

    pub fn observes(&self) -> bool {
        self.observe == Some(true)
    }

    pub fn may_lift(&self, rule: &Builtin) -> bool {
        if rule.fixed { self.is_the_users() } else { self.trusted }
    }

    /// Whether its `[build]` can open what `hider` hides: it is that layer, or a trusted one above it.
    pub fn may_open(&self, hider: &Layer) -> bool {
        self.origin == hider.origin || (self.origin < hider.origin && self.trusted)
    }

    pub fn setting(&self, rule: Rule) -> Option<&Setting> {
        self.settings.iter().find(|setting| setting.rule == rule)
    }

    /// Whether it has a rule ask or deny.
    pub fn tightens(&self, rule: Rule) -> bool {
        self.setting(rule).is_some_and(|setting| setting.verdict > Verdict::Allow)
    }

    pub fn source_at(&self, at: usize) -> Source {
        Source { origin: self.origin, at }
    }

    /// `FILE:LINE` for a byte offset.
    pub fn cite(&self, at: usize) -> String {
        cite(&self.file, self.source.as_bytes(), at)
    }
}

pub fn cite(file: &WrittenPath, source: &[u8], at: usize) -> String {
    format!("{}:{}", file.show(), text::line_at(source, at))
}
