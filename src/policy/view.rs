//! A secret file as an agent may see it: its names, and only those values that are plainly harmless.

use std::ops::Range;

use super::Policy;
use super::committed::CommittedLines;
use crate::model::path::RealPath;
use crate::model::text::{self, Text};
use crate::model::tree::Search;
use crate::secrets::dotenv::{self, Content, DotenvLine, Setting};
use crate::secrets::{mask, shape};

/// Characters of a line of the view.
const WIDTH: usize = 300;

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

impl Policy<'_> {
    /// `None` if the file cannot be read, is too large, or is no list of settings. `name` is the one that makes it secret.
    pub fn view(&self, name: &str, real: &RealPath) -> Option<View> {
        let content = self.host.read(real).filter(|_| dotenv::is_name(name))?;
        let content = Text::with_gaps(crate::secrets::decoded(&content));
        let entries = dotenv::parse(&content);
        let doubtful = entries.iter().filter_map(|entry| match &entry.content {
            Content::Setting(setting) if !setting.is_plain() => Some(setting.name),
            _ => None,
        });
        let committed = self.committed_lines(&Vec::from_iter(doubtful));
        let is_public = dotenv::is_for_tests(name)
            && self.host.repository(real).is_some_and(|git| git.is_committed(real).is_yes())
            && shape::find(content.as_bytes()).is_empty();
        let lines = entries.iter().map(|entry| Line {
            range: entry.start..entry.start + entry.text.len(),
            masked: if is_public { None } else { masked(entry, &committed) },
        });
        Some(View { lines: lines.collect(), content })
    }
}

fn masked(entry: &DotenvLine<'_>, committed: &CommittedLines) -> Option<String> {
    match &entry.content {
        Content::Comment(comment) if dotenv::is_plain_comment(comment) => None,
        Content::Comment(_) => Some(format!("# {}", mask("comment"))),
        Content::Unknown => Some(mask("line")),
        Content::Setting(setting) if !setting.is_plain() && !committed.have_setting(setting.name, setting.value) => {
            Some(format!("{}{}", setting.head, masked_value(setting)))
        }
        Content::Setting(setting) if dotenv::is_plain_comment(setting.comment) => None,
        Content::Setting(setting) => Some(format!("{}{} # {}", setting.head, setting.value, mask("comment"))),
    }
}

/// The address of a local database keeps all but its login.
fn masked_value(Setting { name, value, .. }: &Setting<'_>) -> String {
    let address = value.split_once("://").and_then(|(scheme, rest)| Some((scheme, rest.rsplit_once('@')?.1)));
    match address.filter(|(scheme, place)| dotenv::is_local_address(&format!("{scheme}://{place}"))) {
        Some((scheme, place)) => format!("{scheme}://{}@{place}", mask(name)),
        None => mask(name),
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
