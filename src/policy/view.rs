//! A `.env` as an agent may see it: all but its secrets.

use std::ops::Range;

use super::Policy;
use super::committed::CommittedLines;
use crate::model::path::RealPath;
use crate::model::text::{self, Text};
use crate::model::tree::Search;
use crate::secrets::classify::{Certainty, Classifier, Place, Reason, Secret};
use crate::secrets::dotenv::{self, Content, DotenvLine};
use crate::secrets::name::{self, Hint};
use crate::secrets::{mask, shape, value};

/// Characters of a line of the view.
const WIDTH: usize = 300;
/// Words of a comment that is taken for a heading.
const LONGEST_HEADING: usize = 4;

pub struct View {
    content: Text,
    lines: Vec<Line>,
}

struct Line {
    /// Where it stands in the file. A value in quotes may go over several lines.
    range: Range<usize>,
    /// What the agent sees in its place. `None` if it is harmless as it is.
    masked: Option<String>,
}

/// A secret in one of the ways to read a line.
struct Found {
    name: String,
    secret: Secret,
    reason: Reason,
}

impl Policy<'_> {
    /// `None` if the file cannot be read, is too large, or is no list of settings. `name` is the one that makes it secret.
    pub fn view(&self, name: &str, real: &RealPath) -> Option<View> {
        let content = self.host.read(real).filter(|_| dotenv::is_name(name))?;
        let content = Text::with_gaps(crate::secrets::decoded(&content));
        let (entries, classifier) = (dotenv::parse(&content), self.classifier());
        let mut found = Vec::from_iter(entries.iter().map(|entry| secrets_in(entry, &classifier)));
        let has_any = found.iter().any(|secrets| !secrets.is_empty());
        let secrets = found
            .iter()
            .flatten()
            .map(|it| if it.secret.certainty == Certainty::Weak { &it.name } else { &it.secret.text });
        let remarks = entries.iter().map(remark).filter(|remark| has_any && !is_heading(remark));
        let wanted =
            secrets.map(String::as_str).chain(remarks).filter(|text| !text.is_empty() && !text.contains(['\n', '\0']));
        let committed = self.committed_lines(&Vec::from_iter(wanted));
        for secrets in &mut found {
            secrets.retain(|found| !committed.make_public(&found.name, &found.secret));
        }
        // Beside real secrets, a remark may be an old password. Otherwise it is only a remark.
        let committed = found.iter().any(|secrets| !secrets.is_empty()).then_some(&committed);
        let lines = entries.iter().zip(&found).map(|(entry, secrets)| Line {
            range: entry.start..entry.start + entry.text.len(),
            masked: masked(entry, secrets, committed),
        });
        Some(View { lines: lines.collect(), content })
    }
}

fn secrets_in(entry: &DotenvLine<'_>, classifier: &Classifier) -> Vec<Found> {
    let mut found = Vec::new();
    for setting in entry.readings() {
        let weighing = classifier.weigh(&setting, Place::SecretFile);
        let reason = weighing.reason;
        found.extend(weighing.secrets.into_iter().map(|secret| Found { name: setting.name.clone(), secret, reason }));
    }
    // A line that is one odd word may be a part of a key.
    let word = entry.text.trim();
    let is_odd =
        !word.contains(' ') && !word.starts_with('[') && !value::is_wordy(word) && !value::is_placeholder(word);
    if entry.content == Content::Unknown && is_odd || !shape::key_lines(word.as_bytes()).is_empty() {
        let secret = Secret { text: word.to_owned(), certainty: Certainty::Plain };
        found.push(Found { name: String::new(), secret, reason: Reason::Random });
    }
    found
}

fn remark<'t>(entry: &DotenvLine<'t>) -> &'t str {
    match &entry.content {
        Content::Comment(comment) => comment.trim(),
        Content::Setting(setting) => setting.comment.trim(),
        Content::Unknown => entry.text.trim(),
    }
}

/// Whether a comment is a few words, with nothing in it that could be a password.
fn is_heading(comment: &str) -> bool {
    let words =
        Vec::from_iter(comment.split([' ', '\t', '#', '-', '=', '*', ',', '.', '(', ')']).filter(|it| !it.is_empty()));
    let is_word = |word: &&str| word.len() < 16 && word.trim_end_matches(':').chars().all(char::is_alphabetic);
    let announces = |word: &&str| word.ends_with(':') || name::hint(word) >= Hint::Key;
    words.len() <= LONGEST_HEADING && words.iter().all(is_word) && !words.iter().rev().skip(1).any(announces)
}

/// `committed` is given if remarks are masked, unless it has them.
fn masked(entry: &DotenvLine<'_>, secrets: &[Found], committed: Option<&CommittedLines>) -> Option<String> {
    let remark = remark(entry);
    let is_remark_masked = secrets.iter().any(|found| found.name.is_empty())
        || committed.is_some_and(|committed| !is_heading(remark) && !committed.show(remark, Certainty::Likely));
    match &entry.content {
        _ if secrets.is_empty() && !is_remark_masked => None,
        Content::Comment(_) => Some(format!("# {}", mask("comment"))),
        Content::Unknown => Some(mask("line")),
        Content::Setting(setting) if secrets.is_empty() => {
            Some(format!("{}{} # {}", setting.head, setting.value, mask("comment")))
        }
        Content::Setting(setting) => {
            // An address keeps all but its password.
            let part = |found: &Found| format!(":{}@", found.secret.text);
            let is_login = |found: &Found| found.reason == Reason::Part && setting.value.contains(&part(found));
            let value = match secrets.iter().all(is_login) {
                true => setting.value.replace(&part(&secrets[0]), &format!(":{}@", mask(setting.name))),
                false => mask(setting.name),
            };
            let has_more = secrets.iter().any(|found| value.contains(&part(found)));
            Some(format!("{}{}", setting.head, if has_more { mask(setting.name) } else { value }))
        }
    }
}

impl View {
    /// Each line, safe to print.
    pub fn lines(&self) -> Vec<String> {
        let shown =
            |line: &Line| text::show(line.masked.as_deref().unwrap_or(&self.content[line.range.clone()]), WIDTH);
        self.lines.iter().map(shown).collect()
    }

    pub fn is_harmless(&self) -> bool {
        self.lines.iter().all(|line| line.masked.is_none())
    }

    /// Whether a search would print only harmless lines.
    pub fn is_harmless_for(&self, search: &Search) -> bool {
        let Some(regex) = search.pattern.regex().filter(|_| !search.shows_more) else { return self.is_harmless() };
        regex.find_iter(&self.content).all(|found| {
            // A line's end belongs to it.
            let first = self.lines.partition_point(|line| line.range.start <= found.start()).saturating_sub(1);
            let mut met = self.lines[first..].iter().take_while(|line| line.range.start <= found.end());
            met.all(|line| line.masked.is_none())
        })
    }
}
