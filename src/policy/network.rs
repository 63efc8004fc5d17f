//! The judging of contacts with hosts, and of the content that goes to them.

use std::rc::Rc;

use super::decision::Subject;
use super::entry::Entry;
use super::layer::Layer;
use super::places::Zone;
use super::trial::{Trial, WIDTH};
use crate::model::contact::{Contact, Receiver};
use crate::model::effect::{Access, FileEffect};
use crate::model::path::{Located, RealPath};
use crate::model::rule::Rule;
use crate::model::text;
use crate::model::tree::Tree;
use crate::model::verdict::Verdict;
use crate::pattern::address::{self, Address};
use crate::pattern::glob;

/// The rules that keep the content of a file from being read.
const SEALING_RULES: [Rule; 3] = [Rule::PathsHidden, Rule::SecretCredentials, Rule::SecretRead];

/// Whether an entry of `allow` or `deny` names a contact. This machine has many names, so any of them stands for all, and no
/// wildcard for one.
fn names(entry: &Entry, contact: &Contact) -> bool {
    let (pattern, port) = address::split_port(&entry.text);
    let host = contact.host.trim_end_matches('.');
    let names_host = if address::is_loopback(host) {
        address::is_loopback(pattern) || (pattern == "*" && port.is_some())
    } else {
        glob::matches(pattern, host)
    };
    names_host && port.is_none_or(|port| port.parse().ok() == contact.port)
}

fn lists(layer: &Layer, contact: &Contact) -> bool {
    text::is_known(&contact.host) && layer.network.allow.iter().any(|entry| names(entry, contact))
}

impl Trial<'_> {
    pub fn connect(&mut self, contact: &Contact) {
        let is_known = text::is_known(&contact.host);
        if !is_known && self.in_script() {
            return;
        }
        let what = || format!("connect to {}", text::show(&contact.host, WIDTH));
        for layer in &self.policy.layers {
            match layer.network.deny.iter().find(|entry| names(entry, contact)) {
                Some(entry) => self.object(layer, Verdict::Deny, Rule::NetworkDeny, entry, &what()),
                None if !is_known && !layer.network.deny.is_empty() => self.raise(Rule::Unknown, what),
                None => {}
            }
        }
        if !address::is_loopback(&contact.host) {
            self.raise_unless(Rule::NetworkDefault, |layer| lists(layer, contact), what);
        }
    }

    pub(super) fn upload(&mut self, files: &[RealPath], receiver: &Receiver) {
        let (policy, actor) = (self.policy, self.actor());
        let is_users = |file: &&RealPath| match policy.places.zone(file) {
            Zone::Project => true,
            Zone::Scratch => false,
            Zone::Outside => file.is_within(&policy.host.home),
        };
        let files = Vec::from_iter(files.iter().filter(is_users));
        let (contact, to) = match receiver {
            Receiver::Host(contact) => (Some(contact), format!("to {}", text::show(&contact.host, WIDTH))),
            Receiver::Behind(command) => (None, format!("through `{command}`")),
        };
        if files.is_empty() || contact.is_some_and(|contact| self.is_no_stranger(contact)) {
            return;
        }
        let is_excepted = |layer: &Layer| {
            contact.is_some_and(|contact| lists(layer, contact))
                || actor.is_some_and(|actor| layer.excuses(policy, actor))
        };
        let what = || format!("send content of {} {to}", text::some_of(files.iter().map(|file| file.show())));
        let subject = Subject { receiver: Some(receiver.name().clone()), ..Subject::default() };
        self.raise_about(subject, Rule::NetworkUpload, is_excepted, what);
    }

    fn is_no_stranger(&self, contact: &Contact) -> bool {
        // A stored script that takes its host from a variable has it from the user.
        let is_users_choice = !text::is_known(&contact.host) && self.in_script();
        let remotes = || self.policy.host.own_repository().map(|git| git.remote_addresses()).unwrap_or_default();
        address::is_loopback(&contact.host) || is_users_choice || remotes().iter().any(|it| is_part_of(contact, it))
    }

    pub(super) fn serve(&mut self, folder: &RealPath) {
        let (policy, actor) = (self.policy, self.actor());
        let path = Located::at(folder.clone(), policy.host.kind(folder));
        let reading =
            self.suppose(&FileEffect { access: Access::Read, path, tree: Some(Rc::new(Tree::all())), search: None });
        let mut findings = reading.findings.iter().chain(&reading.observed);
        let Some(sealed) = findings.find(|it| SEALING_RULES.iter().any(|rule| it.rule == *rule)) else { return };
        let inside = sealed.subject.path.as_ref().map_or("hidden files".to_owned(), |file| policy.host.short(file));
        let what = || format!("serve {}, which holds {inside}, to other machines", folder.show());
        self.raise_unless(Rule::NetworkServe, |layer| actor.is_some_and(|actor| layer.excuses(policy, actor)), what);
    }
}

/// Whether an address is that of a remote, or of its forge's API for that repository. The forge as a whole takes gists and
/// repositories from anybody.
fn is_part_of(contact: &Contact, remote: &str) -> bool {
    let remote = address::of_git(remote);
    let Address::Host { name, rest, .. } = Address::parse(&remote) else { return false };
    let is_on_forge = *contact.host == *name || contact.host.ends_with(&format!(".{name}"));
    let plain = |path: &str| {
        let path = address::percent_decoded(path).to_lowercase();
        format!("/{}/", path.trim_matches('/').trim_end_matches(".git").trim_end_matches(".wiki"))
    };
    let path = plain(&contact.path);
    is_on_forge && (path.contains(&plain(rest)) || path.ends_with("/graphql/"))
}
