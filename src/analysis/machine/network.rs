//! Contacts with hosts, and the files whose content goes to them.

use std::rc::Rc;

use super::Machine;
use super::process::Process;
use crate::model::contact::{Contact, Receiver};
use crate::model::effect::{Access, Effect, FileEffect};
use crate::model::hazard::Hazard;
use crate::model::path::RealPath;
use crate::model::text::{self, Gap, Text};
use crate::pattern::address::Address;

/// Of so many files, so many lines are kept to know them by.
const MOST_SPELLED_OUT: usize = 32;
const LINES_KEPT: usize = 20;

/// Whether what is sent has one of a file's lines. A number or a short word, such as a version, could be from anywhere.
fn quotes(sent: &str, file: &str) -> bool {
    let is_telling = |line: &&str| line.chars().filter(|c| c.is_alphabetic()).count() >= 4;
    file.lines().map(str::trim).filter(is_telling).any(|line| sent.contains(line))
}

impl Machine<'_> {
    pub(super) fn contact(&mut self, address: &str) -> String {
        let (name, port, login, rest) = match Address::parse(address) {
            Address::File(path) => return self.access(Access::Read, &path, None),
            Address::Host { name, port, login, rest } => (name, port, login, rest),
        };
        self.use_key(login);
        self.expose(rest);
        self.expose_files(&name);
        let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
        let contact = Contact { host: Text::with_gaps(name), port, path: Text::with_gaps(path) };
        self.record(Effect::Connect(contact.clone()));
        // What a file gives to the path says what to fetch, as a version does, unless it has been encoded to fit there.
        let is_encoded = |gap: &Gap| matches!(gap, Gap::Derived(index) if self.sources[usize::from(*index)].encoded);
        let encoded = String::from_iter(text::gaps(path).filter(is_encoded).map(Gap::char));
        self.upload_to(&(encoded + query), Receiver::Host(contact));
        Gap::Downloaded.text()
    }

    pub(super) fn last_contact(&self) -> Option<&Contact> {
        self.steps.iter().rev().find_map(|step| match &step.effect {
            Effect::Connect(contact) => Some(contact),
            _ => None,
        })
    }

    pub(super) fn load_and_remember(&mut self, text: &str) -> String {
        let loaded = self.load(text);
        for gap in text::gaps(text) {
            if let Gap::Content(index) = gap
                && self.spelled_out.len() < MOST_SPELLED_OUT
            {
                let lines = Vec::from_iter(text::unmarked(&loaded).lines().take(LINES_KEPT)).join("\n");
                self.spelled_out.entry(lines).or_insert(index);
            }
        }
        loaded
    }

    /// A gap for each file that `text` has content of, as a gap or spelled out.
    pub(super) fn files_in(&self, text: &str) -> String {
        String::from_iter(self.sources_in(text).map(|index| Gap::Derived(index).char()))
    }

    fn sources_in(&self, text: &str) -> impl Iterator<Item = u16> {
        let as_gaps = text::gaps(text).filter_map(|gap| match gap {
            Gap::Content(index) | Gap::Derived(index) => Some(index),
            _ => None,
        });
        as_gaps.chain(self.spelled_out.iter().filter(|(lines, _)| quotes(text, lines)).map(|(_, index)| *index))
    }

    pub(super) fn note_upload(&mut self, content: &str, receiver: Receiver) {
        let sent = self.sources_in(content).map(|index| &self.sources[usize::from(index)].real);
        let mut files = Vec::from_iter(sent.flat_map(|real| self.ingredients(real)));
        files.dedup();
        if !files.is_empty() {
            self.hazard(Hazard::Uploads { files, receiver });
        }
    }

    /// A file, and what it is made of. One that is not on the disk yet has been made by an earlier command that names it or
    /// its new folder, from the other files that this command names.
    fn ingredients(&self, real: &RealPath) -> Vec<RealPath> {
        let mut ingredients = vec![real.clone()];
        let is_new = |place: &RealPath| self.disk.host.kind(place).is_none();
        if !is_new(real) {
            return ingredients;
        }
        self.debt.set(self.debt.get() + self.steps.len() / 16);
        let named = Vec::from_iter(self.steps.iter().filter_map(|step| Some((step.by.as_ref()?, step.local_file()?))));
        let may_make = |file: &FileEffect| {
            (file.access == Access::Mention || file.access.changes())
                && real.is_within(&file.path.real)
                && is_new(&file.path.real)
        };
        let makers = Vec::from_iter(named.iter().filter(|(_, file)| may_make(file)).map(|(by, _)| Rc::as_ptr(by)));
        let is_taken_in =
            |file: &FileEffect| matches!(file.access, Access::Mention | Access::Read) && !is_new(&file.path.real);
        let taken_in = named.iter().filter(|(by, file)| makers.contains(&Rc::as_ptr(by)) && is_taken_in(file));
        ingredients.extend(taken_in.map(|(_, file)| file.path.real.clone()));
        ingredients
    }
}
