//! Where a `!` line goes in a policy's list, so that it takes back what its author meant and no more.
//!
//! In git, such a line undoes only the lines that name the same entry. In a policy, one with a folder in it also reaches
//! into the folders that earlier lines cover. That is meant if it spells out a path. If it has wildcards, it is put
//! before the lines that it has nothing to do with.

use super::super::policy::Addition;
use crate::model::tree::PathPattern;
use crate::pattern::braces::{self, Notation};
use crate::pattern::{glob, overlap};

/// An entry of a list under `[paths]`.
struct Line<'a> {
    list: &'a str,
    is_exception: bool,
    /// One for each choice of its braces.
    patterns: Vec<PathPattern>,
}

impl Line<'_> {
    fn of(entry: &Addition) -> Option<Line<'_>> {
        let Addition::Listed("paths", list, text) = entry else { return None };
        let body = text.strip_prefix('!').unwrap_or(text);
        let anchored = if body.starts_with("./") { &body[1..] } else { body };
        let choices = braces::alternatives_in(Notation::Policy, anchored).unwrap_or_default();
        let patterns = choices.iter().map(|choice| PathPattern::new(choice)).collect();
        Some(Line { list, is_exception: body.len() < text.len(), patterns })
    }

    fn spells_out_a_path(&self) -> bool {
        self.patterns.iter().flat_map(|pattern| &pattern.parts).all(|part| !glob::has_wildcard(part))
    }

    fn has_folder(&self) -> bool {
        self.patterns.iter().any(|pattern| pattern.parts.first().is_some_and(|first| first != "**"))
    }

    /// Whether this exception can name an entry that `earlier` names, or with `looks_inside` one below that.
    fn undoes(&self, earlier: &Addition, looks_inside: bool) -> bool {
        let Some(earlier) = Line::of(earlier).filter(|it| it.list == self.list && !it.is_exception) else {
            return false;
        };
        earlier.patterns.into_iter().any(|mut covered| {
            // `*.pem` is about files, which have no inside and are no folders.
            let is_files = !covered.folders_only && covered.parts.last().is_some_and(|name| name.starts_with("*."));
            covered.parts.extend((looks_inside && !is_files).then(|| "**".to_owned()));
            self.patterns.iter().any(|own| !(own.folders_only && is_files) && overlap::paths(own, &covered))
        })
    }
}

/// The index at which an exception belongs among the earlier lines of its file. `None` if it undoes none of them, or is
/// no exception.
pub fn place_among(earlier: &[Addition], entry: &Addition) -> Option<usize> {
    let line = Line::of(entry).filter(|line| line.is_exception)?;
    let last = earlier.iter().rposition(|other| line.undoes(other, line.spells_out_a_path()))?;
    Some(last + 1)
}

/// Whether an exception that follows `others` in a policy could take something back from them.
pub fn opens_any(others: &[Addition], exception: &Addition) -> bool {
    Line::of(exception).is_some_and(|line| others.iter().any(|other| line.undoes(other, line.has_folder())))
}
