//! What is in a folder that can be entered but not listed.
//!
//! A program can open only what it knows by name there. So the names are sought where a program would have got them.

use std::collections::BTreeSet;

use crate::host::Host;
use crate::model::path::{self, Kind, RealPath};
use crate::model::text::Text;
use crate::policy::Policy;

const LOADED_BY_NAME: [&str; 6] = [".env", ".env.development", ".env.local", ".env.production", ".env.test", ".envrc"];
/// How many of the project's files are searched for names, and how much of each.
const MOST_FILES: usize = 200;
const BYTES_OF_FILE: u64 = 64 << 10;

/// Where names may be found, beside the policy and git's index.
pub struct Leads<'a> {
    /// The files that the call names.
    pub named: &'a [RealPath],
    /// What the folder had when it was last looked at.
    pub earlier: Vec<String>,
    /// The folders whose files, such as scripts, may spell out a path into it. The likeliest come first.
    pub nearby: Vec<&'a RealPath>,
}

pub fn entries(host: &Host, policy: &Policy<'_>, folder: &RealPath, leads: Leads<'_>) -> Vec<(Text, Kind)> {
    let can_be_entered = std::fs::symlink_metadata(folder.to_os().join(".")).is_ok();
    if !can_be_entered {
        return Vec::new();
    }
    let patterns = policy.hidden_patterns();
    let indexed = host.repository(folder).and_then(|git| git.indexed_files().ok()).unwrap_or_default();
    let below = indexed.iter().chain(leads.named).filter_map(|file| path::components(file.within(folder)?).next());
    let files = leads
        .nearby
        .into_iter()
        .flat_map(|near| host.entries(near).filter(|(_, kind)| *kind == Kind::File).map(|(name, _)| near.child(&name)));
    let texts = Vec::from_iter(files.take(MOST_FILES).filter_map(|file| host.read_start(&file, BYTES_OF_FILE)));

    let mut names = BTreeSet::from(LOADED_BY_NAME);
    names.extend(patterns.iter().flat_map(|pattern| path::components(pattern)));
    names.extend(below.chain(leads.earlier.iter().map(String::as_str)));
    names.extend(texts.iter().flat_map(|text| words_beside(folder.name(), text)));
    let names = names.into_iter().filter(|name| !matches!(*name, "" | "." | ".."));
    names.filter_map(|name| Some((Text::with_gaps(name), host.kind(&folder.child(name))?))).collect()
}

/// What may be a file's name on the lines that have the folder's, as in `drop/a.key` or `join("drop", "my notes")`.
fn words_beside<'t>(folder: &str, text: &'t str) -> Vec<&'t str> {
    let lines = text.lines().filter(|line| line.contains(folder) && !line.contains('\0'));
    let quoted = lines.flat_map(|line| line.split(['/', '\\', '"', '\'', '`']));
    quoted.flat_map(|part| part.split(|c: char| c.is_whitespace() || ";|&<>(),=:".contains(c)).chain([part])).collect()
}
