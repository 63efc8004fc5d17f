//! Entries of a policy that are valid but do nothing.
//!
//! One pattern is held against another by taking its text as a sample command or path, wildcards and all, and asking
//! the matcher that the hook uses. So a warning cannot disagree with a verdict about what a pattern means.

use std::collections::BTreeSet;

use super::Policy;
use super::builtin::{self, On};
use super::command::{self, Fit, Purpose};
use super::entry::Entry;
use super::keys;
use super::layer::{Layer, Matcher};
use super::path_list::{PathList, Patterns, samples};
use super::places::Places;
use super::trial::WIDTH;
use crate::analysis::program;
use crate::host::Visitor;
use crate::host::WalkEnd;
use crate::model::effect::Intent;
use crate::model::path::Kind;
use crate::model::path::RealPath;
use crate::model::path::WrittenPath;
use crate::model::tree::Tree;
use crate::model::verdict::Verdict;
use crate::model::{limits, text};
use crate::pattern::glob;

const FIXED: &str = "cannot lift a fixed rule. Only the user's or the system's policy can";

/// Takes an entry, and what is wrong with it.
type Warn<'w> = &'w mut dyn FnMut(&Entry, &str);

impl Policy<'_> {
    /// Lines that are safe to print, in the order of the files.
    pub fn warnings(&self) -> Vec<String> {
        // Entries are compared in pairs, so the work grows with the square of the size.
        if let Some(large) = self.layers.iter().find(|layer| layer.source.len() > limits::LINT_BYTES) {
            return vec![format!("{}: warning: too large to search for entries that do nothing", large.cite(0))];
        }
        let (mut all, mut ids) = (Vec::new(), BTreeSet::new());
        for layer in self.own_layers() {
            let mut found = BTreeSet::new();
            let mut warn = |entry: &Entry, problem: &str| {
                found.insert((entry.at, format!("\"{}\" {problem}", text::show(&entry.text, WIDTH))));
            };
            for rule in layer.rules.iter().filter(|rule| rule.id != "rule" && !ids.insert(&rule.id)) {
                warn(&Entry { text: rule.id.clone(), at: rule.at }, "is the id of an earlier rule too");
            }
            if layer.mask == Some(false) && !layer.is_the_users() {
                let entry = Entry { text: "mask = false".to_owned(), at: layer.source.find("mask").unwrap_or(0) };
                warn(&entry, "counts only in the user's or the system's policy");
            }
            for setting in &layer.settings {
                if setting.verdict < Verdict::Deny && builtin::by_id(setting.rule).fixed && !layer.is_the_users() {
                    warn(&Entry { text: setting.rule.to_string(), at: setting.at }, FIXED);
                }
            }
            self.lint_keys(layer, &mut warn);
            self.lint_names(layer, &mut warn);
            self.lint_exceptions(layer, &mut warn);
            self.lint_paths(layer, &mut warn);
            all.extend(found.iter().map(|(at, problem)| format!("{}: warning: {problem}", layer.cite(*at))));
        }
        all
    }

    /// Whether it is certain that nothing on the disk matches a pattern for paths.
    pub fn matches_nothing(&self, pattern: &str) -> bool {
        let entry = &Entry { text: pattern.to_owned(), at: 0 };
        let probe = Probe { entry, inside: PathList::new(vec![entry.clone()]), outside: PathList::default() };
        let mut search = Search { places: &self.places, probes: vec![probe], walked: Vec::new(), closed: Vec::new() };
        !pattern.starts_with('!')
            && search.run() == WalkEnd::Complete
            && !search.probes.is_empty()
            && search.closed.is_empty()
    }

    /// The layers whose objections hold wherever `layer` does.
    fn over<'a>(&'a self, layer: &'a Layer) -> impl Iterator<Item = &'a Layer> {
        self.layers.iter().filter(|it| it.origin == layer.origin || (it.origin < layer.origin && !it.observes()))
    }

    fn includes(&self, wide: &str, narrow: &str) -> bool {
        let sample = program::parse(&self.catalog, &shell_words::split(narrow).unwrap_or_default());
        command::fit(self, wide, &sample, Purpose::Objection) == Fit::Yes
    }

    /// The user's lists are meant for every job, and a job that takes fewer variables does as it should.
    fn lint_keys(&self, layer: &Layer, warn: Warn<'_>) {
        let listed = layer.passed_keys.iter().chain(layer.only_keys.iter().flatten());
        for entry in listed.filter(|entry| !entry.text.contains(['*', '?', '[', '{'])) {
            if let Some(other) = self.over(layer).find(|other| keys::leaves_out(other, &entry.text)) {
                warn(entry, &format!("has no effect: `keys.only` in {} leaves it out", other.file.show()));
            }
        }
    }

    /// Commands, tools and hosts.
    fn lint_names(&self, layer: &Layer, warn: Warn<'_>) {
        let mut shadow = |weak: &[Entry], denied: fn(&Layer) -> Vec<Entry>, includes: &dyn Fn(&str, &str) -> bool| {
            for other in self.over(layer) {
                for deny in denied(other) {
                    for entry in weak.iter().filter(|entry| includes(&deny.text, &entry.text)) {
                        warn(entry, &format!("has no effect: {} denies all of it", other.cite(deny.at)));
                    }
                }
            }
        };
        let weak = [commands(layer, Verdict::Ask), layer.commands.allow.clone()].concat();
        shadow(&weak, |it| commands(it, Verdict::Deny), &|wide, narrow| self.includes(wide, narrow));
        shadow(&[&*layer.tools.ask, &layer.tools.allow].concat(), |it| it.tools.deny.clone(), &glob::matches);
        shadow(&layer.network.allow, |it| it.network.deny.clone(), &glob::matches);

        for entry in
            [weak, commands(layer, Verdict::Deny), layer.build_commands.clone(), layer.trusted_commands.clone()]
                .concat()
        {
            let unquoted = entry.text.split(['\'', '"', '\\']).next().unwrap_or_default();
            let assigns = unquoted.split(' ').next().is_some_and(|first| first.contains('='));
            if assigns || unquoted.contains(['|', '&', ';', '<', '>', '`', '$']) {
                warn(&entry, "holds shell syntax, which is gone before patterns are tried. Use a `regex` rule");
            }
        }
        for rule in builtin::RULES.iter().filter(|rule| rule.fixed && !layer.is_the_users()) {
            let On::Commands { any, .. } = rule.on else { continue };
            let lifts = |entry: &&Entry| any.iter().any(|pattern| self.includes(pattern, &entry.text));
            layer.commands.allow.iter().filter(lifts).for_each(|entry| warn(entry, FIXED));
        }
    }

    fn lint_exceptions(&self, layer: &Layer, warn: Warn<'_>) {
        let places = &self.places;
        for (list, intent) in [(&layer.readable, Intent::Read), (&layer.writable, Intent::Change)] {
            for entry in list.entries().iter().filter(|entry| !entry.text.starts_with('!')) {
                let (paths, alone) = (samples(places.host, &entry.text), PathList::new(vec![entry.clone()]));
                if !layer.is_the_users() && places.credential_store(&paths[0], intent).is_some() {
                    warn(entry, FIXED);
                }
                let reopens = |line: &Entry| line.text.starts_with('!') && covers(places, &alone, line);
                for other in self.over(layer) {
                    let readonly = (intent == Intent::Change).then_some(("readonly", &other.readonly));
                    for (name, list) in std::iter::once(("hidden", &other.hidden)).chain(readonly) {
                        if covers(places, list, entry) && !list.entries().iter().any(reopens) {
                            warn(entry, &format!("has no effect inside `{name}`. Take it back there, with a ! line"));
                        }
                    }
                }
            }
        }
    }

    fn lint_paths(&self, layer: &Layer, warn: Warn<'_>) {
        let places = &self.places;
        let mut search = Search { places, probes: Vec::new(), walked: Vec::new(), closed: Vec::new() };
        for entries in [&layer.hidden, &layer.readonly, &layer.readable, &layer.writable].map(PathList::entries) {
            for (index, entry) in entries.iter().enumerate() {
                let list = |part: &[Entry]| PathList::new(part.to_vec());
                if entry.text.starts_with('!') {
                    let probe = Probe { entry, inside: list(&entries[..index]), outside: list(&entries[..=index]) };
                    let mut paths = entries[..=index].iter().rev().flat_map(|entry| samples(places.host, &entry.text));
                    search
                        .probes
                        .extend((!paths.any(|path| probe.finds(places, &path, Kind::Folder))).then_some(probe));
                // The user's patterns for projects are meant for all of them, and need not match in this one.
                } else if !layer.is_the_users() || entry.text.starts_with(['~', '$']) || entry.text.starts_with("//") {
                    search.probes.push(Probe { entry, inside: list(&entries[index..=index]), outside: list(&[]) });
                }
            }
        }
        if search.run() == WalkEnd::TooLarge {
            return;
        }
        for Probe { entry, inside, .. } in search.probes {
            match search.closed.iter().find(|folder| inside.may_cover_below(places, folder, Patterns::All)) {
                Some(folder) => warn(entry, &format!("cannot be checked, since {} cannot be read", folder.show())),
                None if entry.text.starts_with('!') => warn(entry, "takes nothing back from earlier lines"),
                None => warn(entry, "matches nothing on the disk"),
            }
        }
    }
}

/// A layer's command patterns that ask or deny, from its lists and its rules.
fn commands(layer: &Layer, verdict: Verdict) -> Vec<Entry> {
    let ruled = layer.rules.iter().filter_map(|rule| match &rule.matcher {
        Matcher::Command { written, .. } if rule.verdict == verdict => {
            Some(Entry { text: written.clone(), at: rule.at })
        }
        _ => None,
    });
    let listed = if verdict == Verdict::Deny { &layer.commands.deny } else { &layer.commands.ask };
    listed.iter().cloned().chain(ruled).collect()
}

fn covers(places: &Places<'_>, list: &PathList, entry: &Entry) -> bool {
    samples(places.host, &entry.text).iter().all(|path| list.hit(places, path, Kind::Folder).is_some())
}

/// An entry does something if there is a path that is `inside` one list and `outside` another.
struct Probe<'a> {
    entry: &'a Entry,
    inside: PathList,
    outside: PathList,
}

impl Probe<'_> {
    fn finds(&self, places: &Places<'_>, path: &WrittenPath, kind: Kind) -> bool {
        self.inside.hit(places, path, kind).is_some() && self.outside.hit(places, path, kind).is_none()
    }
}

/// One walk for all the probes. Each is dropped when its path turns up.
struct Search<'a> {
    places: &'a Places<'a>,
    probes: Vec<Probe<'a>>,
    walked: Vec<RealPath>,
    closed: Vec<RealPath>,
}

impl Search<'_> {
    fn run(&mut self) -> WalkEnd {
        let host = self.places.host;
        // The nearer folders first: one above them may not be listable.
        for root in [host.project.clone(), host.home.clone(), RealPath::root()] {
            if host.walk(&Tree::all(), &root, self) == WalkEnd::TooLarge {
                return WalkEnd::TooLarge;
            }
            self.walked.push(root);
        }
        WalkEnd::Complete
    }
}

impl Visitor for Search<'_> {
    fn enter(&mut self, folder: &RealPath) -> bool {
        !self.walked.contains(folder)
            && self.probes.iter().any(|it| it.inside.may_cover_below(self.places, folder, Patterns::All))
    }

    fn unreadable(&mut self, folder: &RealPath, _: std::io::Error) {
        self.closed.push(folder.clone());
    }

    fn wants(&mut self, _: &RealPath, _: Kind) -> bool {
        true
    }

    fn reached(&mut self, real: &RealPath, kind: Kind) -> bool {
        let kind = if kind == Kind::File { kind } else { Kind::Folder };
        self.probes.retain(|probe| !probe.finds(self.places, real, kind));
        !self.probes.is_empty()
    }
}
