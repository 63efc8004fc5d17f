//! Finding in a text the secrets that this machine has, and those that anyone would know for one.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use super::register::{Entry, Origin, Register, Source};
use super::{Span, label_of, slices, typed};
use crate::host::Host;
use crate::model::path::RealPath;
use crate::model::text;
use crate::policy::{CommittedLines, Policy};
use crate::secrets::classify::{Certainty, Place};
use crate::secrets::dump::Dumped;
use crate::secrets::settings::Setting;
use crate::secrets::store::Stored;
use crate::secrets::{login, shape, value};

/// Of the different texts that are found in one result, so many are looked for in the commit. The rest are masked.
const MOST_ASKED: usize = 2000;

pub struct Values<'a> {
    host: &'a Host,
    policy: &'a Policy<'a>,
    register: Register,
    /// Whether what has been found may be shown after all.
    is_public: HashMap<(Vec<u8>, Finder), bool>,
}

/// How a text has been found.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Finder {
    /// With its number in the register.
    Known(usize),
    /// With its kind.
    Shape(&'static str),
}

/// Which secrets are sought.
#[derive(Clone, Copy, PartialEq)]
pub enum Sought {
    All,
    /// Not those that only their shape or their place gives away.
    Known,
    /// Not those that may be just a word, or a local database's password.
    Sure,
}

impl<'a> Values<'a> {
    /// The secret variables are added, and are not stored.
    pub fn new(host: &'a Host, policy: &'a Policy<'a>, mut register: Register) -> Values<'a> {
        for (name, value) in host.vars().filter(|(_, value)| value.len() >= value::SHORTEST) {
            for secret in register.classifier().weigh(&Setting::new(name, value), Place::Elsewhere).secrets {
                if secret.certainty > Certainty::Weak {
                    let stored = Stored { name: name.to_string(), secret, counts_only_whole: false };
                    register.add(stored, &RealPath::root(), &Source::Users, false);
                }
            }
        }
        register.known.seal();
        Values { host, policy, register, is_public: HashMap::new() }
    }

    /// Takes over what `earlier` has learned from git, if the secrets are the same. Without a state folder to write in,
    /// it is also the only one that knows a secret which has gone since.
    pub fn keep(&mut self, earlier: Values<'a>) {
        if self.register.is_within(&earlier.register) {
            *self = earlier;
        }
    }

    /// Whether a mask with this label stands for a known secret.
    pub fn has_label(&self, label: &str) -> bool {
        let mut origins = self.register.entries.iter().flat_map(|entry| &entry.origins);
        origins.any(|origin| crate::secrets::mask(&self.label(origin)) == crate::secrets::mask(label))
    }

    fn label(&self, origin: &Origin) -> String {
        if origin.name.is_empty() { label_of(self.host, &origin.file) } else { origin.name.clone() }
    }

    pub fn unfinished(&self, text: &[u8]) -> Option<usize> {
        self.register.known.unfinished(text)
    }

    /// Where the known secrets stand, whether or not they are public.
    pub fn known_in(&self, text: &[u8]) -> impl Iterator<Item = (Range<usize>, usize)> {
        let known = &self.register.known;
        let found = slices::find(text, |it| known.find(it)).into_iter().map(|(range, number)| (range, number as usize));
        found.filter(|(range, number)| {
            let entry = &self.register.entries[*number];
            range.len() >= entry.least_bytes && !entry.is_agents_own
        })
    }

    pub fn find(&mut self, text: &[u8], sought: Sought) -> Vec<Span> {
        let is_sought =
            |number: usize| sought != Sought::Sure || self.register.entries[number].certainty >= Certainty::Likely;
        let known = self.known_in(text).filter(|(_, number)| is_sought(*number));
        let mut found = Vec::from_iter(known.map(|(range, number)| (range, Finder::Known(number))));
        let known = BTreeSet::from_iter(found.iter().map(|(range, _)| (range.start, range.end)));
        if sought != Sought::Known {
            found.extend(slices::find(text, shape::find).into_iter().map(|(range, kind)| (range, Finder::Shape(kind))));
        }
        if sought == Sought::All {
            let as_login = |range| (range, Finder::Shape(login::KIND));
            let logins = slices::find(text, |it| login::find(it).into_iter().map(as_login).collect());
            found.extend(logins.into_iter().filter(|(range, _)| !known.contains(&(range.start, range.end))));
        }
        let is_by_shape = |finder: &Finder| matches!(finder, Finder::Shape(_));
        if sought == Sought::All && found.iter().any(|(_, finder)| is_by_shape(finder)) {
            let typed = BTreeSet::from_iter(typed::fingerprints(self.host));
            let is_typed = |bytes: &[u8]| typed.contains(&self.register.known.identify(&text::clean(bytes)));
            found.retain(|(range, finder)| !(is_by_shape(finder) && is_typed(&text[range.clone()])));
        }
        let key = |(range, finder): &(Range<usize>, Finder)| (text[range.clone()].to_vec(), *finder);
        self.settle(found.iter().map(key).filter(|key| !self.is_public.contains_key(key)).collect());
        found.retain(|find| !self.is_public[&key(find)]);
        let span = |(range, finder)| match finder {
            Finder::Known(number) => {
                Span { range, label: self.label(&self.register.entries[number].origins[0]), is_named: true }
            }
            Finder::Shape(kind) => Span { range, label: kind.to_owned(), is_named: false },
        };
        found.into_iter().map(span).collect()
    }

    /// The lines of a dump of bytes that spell a secret.
    pub fn find_in_dumps(&mut self, text: &[u8]) -> Vec<Span> {
        let dumped = Dumped::of(text);
        let lines_of = |Span { range, label, is_named }| {
            dumped.lines_with(range).map(move |range| Span { range, label: String::clone(&label), is_named })
        };
        if dumped.bytes.is_empty() {
            return Vec::new();
        }
        self.find(&dumped.bytes, Sought::Known).into_iter().flat_map(lines_of).collect()
    }

    /// Finds out which of these are public, with one question to git.
    fn settle(&mut self, finds: std::collections::HashSet<(Vec<u8>, Finder)>) {
        let may_be_committed = |finder: &Finder| match finder {
            Finder::Known(number) => !is_users_own(&self.register.entries[*number]),
            Finder::Shape(_) => true,
        };
        let asked = finds
            .iter()
            .filter(|(bytes, finder)| may_be_committed(finder) && !bytes.contains(&b'\n') && !bytes.contains(&0));
        let asked = BTreeSet::from_iter(asked.take(MOST_ASKED).map(|(bytes, _)| text::clean(bytes)));
        let committed = self.policy.committed_lines(&Vec::from_iter(asked.iter().map(|text| text.as_str())));
        for (bytes, finder) in finds {
            let found = text::clean(&bytes);
            let is_public = match finder {
                Finder::Known(number) => self.is_shown(&self.register.entries[number], &found, &committed),
                Finder::Shape(_) => committed.show(&found, Certainty::Likely),
            };
            self.is_public.insert((bytes, finder), is_public);
        }
    }

    fn is_shown(&self, entry: &Entry, found: &str, committed: &CommittedLines) -> bool {
        let is_opened = |origin: &Origin| match &origin.source {
            _ if self.register.classifier().is_listed_as_plain(&origin.name) => true,
            Source::SecretFile { name } => name == origin.file.name() && self.policy.is_open(&origin.file),
            Source::CredentialStore => self.policy.is_in_store(&origin.file) && !self.policy.is_sealed(&origin.file),
            Source::Settings => {
                origin.file.is_within(&self.host.project) && self.policy.lists_as_readable(&origin.file)
            }
            Source::Listed | Source::Users => false,
        };
        let is_projects_name =
            || found == self.host.project.name() || self.host.kind(&self.host.project.join(found)).is_some();
        entry.origins.iter().any(is_opened)
            || (!is_users_own(entry) && committed.show(found, entry.certainty))
            || (entry.certainty == Certainty::Doubtful && is_projects_name())
    }
}

/// Such a key stays secret even if it has been committed as an example.
fn is_users_own(entry: &Entry) -> bool {
    let is_of_home = |origin: &Origin| matches!(origin.source, Source::CredentialStore | Source::Users);
    entry.origins.iter().any(|origin| origin.source == Source::Listed)
        || (entry.certainty > Certainty::Doubtful && entry.origins.iter().all(is_of_home))
}
