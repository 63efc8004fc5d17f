//! The secrets that are known for a project, as fingerprints, and the files that they came from.
//!
//! It is kept in the state folder, so a file is read again only when it has changed, and a secret that has been rotated or
//! deleted stays known.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, RandomState};

use serde::{Deserialize, Serialize};

use crate::host::{Host, Stamp};
use crate::model::path::{Kind, RealPath};
use crate::model::{limits, text};
use crate::secrets::classify::{Certainty, Classifier, Place};
use crate::secrets::file::secret_file;
use crate::secrets::known::Known;
use crate::secrets::store::{self, Stored};
use crate::secrets::{shape, value};

const RECORD: &str = "secrets";
/// Bytes of a secret of which a part is always masked too.
const PARTS_COUNT_FROM: usize = 16;
/// For how long a secret stays known after the last file has lost it.
const REMEMBERED_SECONDS: i64 = 365 * 24 * 60 * 60;

#[derive(Serialize, Deserialize)]
pub struct Register {
    classifier: Classifier,
    pub known: Known,
    /// By their numbers in `known`.
    pub entries: Vec<Entry>,
    /// Of settings files, only those that hold a secret.
    pub sources: BTreeMap<RealPath, (Source, Option<Stamp>)>,
    /// The number of each entry, by its id. It is filled when it is first needed.
    #[serde(skip)]
    numbers: HashMap<u64, usize>,
    #[serde(skip)]
    has_changed: bool,
}

/// What kind of file secrets are read from.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Source {
    /// Such as `.env`. Behind a link, the name that makes it one is the link's.
    SecretFile {
        name: String,
    },
    /// `secrets.files` lists it.
    Listed,
    Settings,
    CredentialStore,
    /// A file of the user's outside any project, or the environment.
    Users,
}

#[derive(Serialize, Deserialize)]
pub struct Entry {
    id: u64,
    pub certainty: Certainty,
    /// A find of fewer bytes does not count.
    pub least_bytes: usize,
    /// The agent has made it up and written it into a file of settings, as it does for a test.
    pub is_agents_own: bool,
    pub origins: Vec<Origin>,
}

#[derive(Serialize, Deserialize)]
pub struct Origin {
    pub file: RealPath,
    pub source: Source,
    /// Empty if it has none but that of its file.
    pub name: String,
    /// When the file was found not to have it any more, in seconds since 1970.
    lost: Option<i64>,
}

impl Register {
    /// The stored one, or else an empty one.
    pub fn read(host: &Host, classifier: Classifier) -> Register {
        let mut register = super::read_record(host, RECORD).unwrap_or_else(|| {
            let salt = blake3::hash(&[0, 1].map(|part| RandomState::new().hash_one(part).to_le_bytes()).concat());
            let (entries, sources, numbers) = Default::default();
            let known = Known::new(salt.into());
            Register { classifier: classifier.clone(), known, entries, sources, numbers, has_changed: true }
        });
        if register.classifier != classifier {
            register.sources.values_mut().for_each(|(_, stamp)| *stamp = None);
            (register.classifier, register.has_changed) = (classifier, true);
        }
        register
    }

    pub fn classifier(&self) -> &Classifier {
        &self.classifier
    }

    /// Whether `other` knows every secret that this one knows.
    pub fn is_within(&self, other: &Register) -> bool {
        let ids = std::collections::HashSet::<_>::from_iter(other.entries.iter().map(|entry| entry.id));
        self.entries.iter().all(|entry| ids.contains(&entry.id))
    }

    /// Brings it up to date with these files and with those that it has. Returns the settings files that hold no secret.
    ///
    /// A new secret of a settings file is the agent's own if it stands in what the agent has `written`.
    pub fn update(&mut self, host: &Host, files: Vec<(RealPath, Source)>, written: &[&str]) -> Vec<(RealPath, Stamp)> {
        let earlier = Vec::from_iter(self.sources.iter().map(|(file, (source, _))| (file.clone(), source.clone())));
        let mut changed: BTreeMap<RealPath, (Source, Option<Stamp>, Vec<Stored>)> = BTreeMap::new();
        let mut allowance = limits::MASKED_SETTINGS_BYTES;
        let mut seen = std::collections::BTreeSet::new();
        for (file, source) in files.into_iter().chain(earlier).filter(|(file, _)| seen.insert(file.clone())) {
            let stamp = Stamp::of(&file).ok().flatten().filter(|stamp| stamp.kind() == Kind::File);
            let size = stamp.map_or(0, |stamp| stamp.size.min(limits::MASKED_FILE_BYTES));
            let is_as_known = match self.sources.get(&file) {
                Some((known, then)) => *known == source && stamp.is_some() && *then == stamp,
                None => stamp.is_none(),
            };
            if !is_as_known && size <= allowance {
                allowance -= size;
                let found = self.secrets_in(host, &file, &source);
                changed.insert(file, (source, stamp, found));
            }
        }
        self.take_in(changed, written)
    }

    fn take_in(
        &mut self,
        changed: BTreeMap<RealPath, (Source, Option<Stamp>, Vec<Stored>)>,
        written: &[&str],
    ) -> Vec<(RealPath, Stamp)> {
        let now = Stamp::now();
        for origin in self.entries.iter_mut().flat_map(|entry| &mut entry.origins) {
            if changed.contains_key(&origin.file) {
                origin.lost.get_or_insert(now.0);
            }
        }
        let mut barren = Vec::new();
        for (file, (source, stamp, found)) in changed {
            // A later change might not show in a stamp that is so new.
            let settled = stamp.filter(|stamp| !stamp.was_fresh_at(now));
            if stamp.is_none() || (source == Source::Settings && found.is_empty()) {
                self.has_changed |= self.sources.remove(&file).is_some();
                barren.extend(settled.map(|stamp| (file, stamp)));
                continue;
            }
            for stored in found {
                let is_agents_own =
                    source == Source::Settings && written.iter().any(|it| it.contains(&stored.secret.text));
                self.add(stored, &file, &source, is_agents_own);
            }
            self.sources.insert(file, (source, settled));
            self.has_changed = true;
        }
        barren
    }

    pub fn secrets_in(&self, host: &Host, file: &RealPath, source: &Source) -> Vec<Stored> {
        let (name, place) = match source {
            Source::SecretFile { name } if secret_file(host, name, file, Some(Kind::File)).is_none() => {
                return Vec::new();
            }
            Source::SecretFile { name } => (name.as_str(), Place::SecretFile),
            Source::Listed => (file.name(), Place::SecretFile),
            // The one word of a file such as `.vault-token` is its secret, and the ids in a cloud's profile are none.
            Source::CredentialStore if host.size(file).is_some_and(|size| size < 256) => {
                (file.name(), Place::SecretFile)
            }
            Source::Settings | Source::CredentialStore | Source::Users => (file.name(), Place::Elsewhere),
        };
        let content = host.read_start(file, limits::MASKED_FILE_BYTES).unwrap_or_default();
        let is_binary = content.chars().take(512).any(|c| c.is_ascii_control() && !"\0\t\n\r\x0c\x1b".contains(c));
        if is_binary && *source == Source::Settings {
            return Vec::new();
        }
        let mut found = store::secrets_in(name, &content, place, &self.classifier);
        found.retain(|stored| stored.secret.certainty > Certainty::Weak);
        found
    }

    pub fn add(&mut self, stored: Stored, file: &RealPath, source: &Source, is_agents_own: bool) {
        let Stored { name, secret, counts_only_whole } = stored;
        if self.numbers.len() < self.entries.len() {
            self.numbers = self.entries.iter().enumerate().map(|(number, entry)| (entry.id, number)).collect();
        }
        let id = self.known.identify(&secret.text);
        let is_full = *source == Source::Settings && self.entries.len() >= limits::MASKED_SECRETS;
        if !self.numbers.contains_key(&id) && !is_full {
            let telling = text::to_bytes(&secret.text[shape::public_start(&secret.text)..]);
            self.known.add(&telling, self.entries.len() as u32);
            self.numbers.insert(id, self.entries.len());
            // A part of a short password that somebody has made up is mostly just a word.
            let is_short_word = telling.len() < PARTS_COUNT_FROM && value::has_long_word(&secret.text);
            let least_bytes = if counts_only_whole || is_short_word { telling.len() } else { 0 };
            self.entries.push(Entry {
                id,
                certainty: secret.certainty,
                least_bytes,
                is_agents_own,
                origins: Vec::new(),
            });
        }
        let Some(entry) = self.numbers.get(&id).map(|number| &mut self.entries[*number]) else { return };
        entry.certainty = entry.certainty.max(secret.certainty);
        entry.is_agents_own &= *source == Source::Settings;
        entry.origins.retain(|origin| origin.file != *file || origin.name != name);
        let origin = Origin { file: file.clone(), source: source.clone(), name, lost: None };
        // The first one that still has it gives the mask its label.
        let place = entry.origins.iter().position(|it| it.lost.is_some()).unwrap_or(entry.origins.len());
        if place < limits::MASKED_ORIGINS {
            entry.origins.insert(place, origin);
            entry.origins.truncate(limits::MASKED_ORIGINS);
        }
    }

    /// Adds a secret that a file had in one of git's commits.
    pub fn add_former(&mut self, stored: Stored, file: &RealPath) {
        let id = self.known.identify(&stored.secret.text);
        if stored.secret.certainty >= Certainty::Likely && self.entries.iter().all(|entry| entry.id != id) {
            self.add(stored, file, &Source::SecretFile { name: file.name().to_owned() }, false);
            self.has_changed = true;
        }
    }

    /// Stores it, if it has changed.
    pub fn write(&mut self, host: &Host) {
        if !std::mem::take(&mut self.has_changed) {
            return;
        }
        let now = Stamp::now().0;
        let stays = |entry: &Entry| {
            let is_remembered = |lost: i64| entry.certainty >= Certainty::Likely && now - lost < REMEMBERED_SECONDS;
            entry
                .origins
                .iter()
                .any(|origin| origin.lost.is_none_or(|lost| is_remembered(lost) && !entry.is_agents_own))
        };
        let mut next = 0..;
        let numbers = Vec::from_iter(self.entries.iter().map(|entry| stays(entry).then(|| next.next())?));
        self.entries.retain(stays);
        self.numbers.clear();
        self.known.renumber(&numbers);
        self.known.seal();
        super::write_record(host, RECORD, self);
    }
}
