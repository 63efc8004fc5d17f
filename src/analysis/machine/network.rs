//! Contacts with hosts, and the files whose content goes to them.

use super::Machine;
use super::process::Process;
use crate::model::contact::{Contact, Receiver};
use crate::model::effect::{Access, Effect};
use crate::model::hazard::Hazard;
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
        // What a file gives to the path says what to fetch, as a version does.
        self.upload_to(query, Receiver::Host(contact));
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
        for gap in text::gaps(text).take(MOST_SPELLED_OUT.saturating_sub(self.spelled_out.len())) {
            if let Gap::Content(index) = gap {
                let lines = Vec::from_iter(text::unmarked(&loaded).lines().take(LINES_KEPT)).join("\n");
                self.spelled_out.insert(index, lines);
            }
        }
        loaded
    }

    pub(super) fn gaps_for_quoted(&self, text: &str) -> String {
        let quoted = self.spelled_out.iter().filter(|(_, lines)| quotes(text, lines));
        quoted.map(|(index, _)| Gap::Derived(*index).char()).collect()
    }

    pub(super) fn note_upload(&mut self, content: &str, receiver: Receiver) {
        let source = |gap| match gap {
            Gap::Content(index) | Gap::Derived(index) => Some(self.sources[usize::from(index)].real.clone()),
            _ => None,
        };
        let quoted = self.gaps_for_quoted(content);
        let mut files = Vec::from_iter(text::gaps(content).chain(text::gaps(&quoted)).filter_map(source));
        files.dedup();
        if !files.is_empty() {
            self.hazard(Hazard::Uploads { files, receiver });
        }
    }
}
