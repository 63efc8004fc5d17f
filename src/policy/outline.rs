//! The policy at a glance: its limits, and the credentials that they do or do not cover.

use super::layer::{Entry, Layer};
use super::places;
use super::verdict::Trial;
use super::{Policy, Verdict};
use crate::host::Kind;
use crate::path;
use crate::tree::{Interest, Tree};

pub struct Limit {
    pub name: &'static str,
    /// What the policy says, as a word and the entries that it is about. The word may stand alone, or be empty.
    pub terms: Vec<(String, Vec<String>)>,
    /// Something of it objects, and is not merely observed.
    pub in_force: bool,
    /// The kernel's wall can hold it. It cannot tell what a command means, and programs need the project's secrets.
    pub suits_kernel: bool,
}

/// The word for a list, whether it objects or excepts, and where a layer has it.
type List = (&'static str, bool, fn(&Layer) -> &[Entry]);

impl Policy<'_> {
    pub fn limits(&self) -> Vec<Limit> {
        let (readable, writable): (List, List) =
            (("except", false, |it| it.readable.entries()), ("except", false, |it| it.writable.entries()));
        let writes = self.limit("outside writes", "outside.write", &[writable], true);
        // The wall takes a delete for a write.
        let deletes = self.limit("outside deletes", "outside.delete", &[writable], writes.in_force);
        let hidden: [List; 2] =
            [("", true, |it| it.hidden.entries()), ("open to builds by", false, |it| &it.build_commands)];
        let commands: [List; 3] = [
            ("deny", true, |it| &it.commands.deny),
            ("ask", true, |it| &it.commands.ask),
            ("allow", false, |it| &it.commands.allow),
        ];
        let mut commands = self.limit("commands", "commands.default", &commands, false);
        for layer in self.layers.iter().filter(|layer| !layer.rules.is_empty()) {
            commands.add("rules", layer.rules.iter().map(|rule| rule.id.clone()).collect(), true, layer.observes());
        }
        commands.add("built-in rules", Vec::new(), true, Trial::new(self).observes());
        let tools: [List; 3] = [
            ("deny", true, |it| &it.tools.deny),
            ("ask", true, |it| &it.tools.ask),
            ("allow", false, |it| &it.tools.allow),
        ];
        let hosts: [List; 2] = [("deny", true, |it| &it.network.deny), ("allow", false, |it| &it.network.allow)];
        vec![
            self.limit("hidden", "", &hidden, true),
            self.limit("read-only", "", &[("", true, |it| it.readonly.entries())], true),
            self.limit("outside reads", "outside.read", &[readable], true),
            writes,
            deletes,
            commands,
            self.limit("tools", "tools.default", &tools, false),
            self.limit("network", "network.default", &hosts, self.restricts_network()),
            self.limit("secrets", "secret.read", &[], false),
            self.limit("credential stores", "secret.credentials", &[], true),
        ]
    }

    /// `rule` is the built-in rule that decides where no list speaks, if there is one.
    fn limit(&self, name: &'static str, rule: &str, lists: &[List], suits_kernel: bool) -> Limit {
        let mut limit = Limit { name, terms: Vec::new(), in_force: false, suits_kernel };
        if !rule.is_empty() {
            let mut trial = Trial::new(self);
            trial.raise(rule, |_| false, String::new);
            let decision = trial.finish();
            let is_observed = decision.findings.is_empty() && !decision.observed.is_empty();
            let verdict = if is_observed { decision.intended() } else { decision.verdict() };
            limit.add(&format!("{verdict:?}").to_lowercase(), Vec::new(), verdict > Verdict::Allow, is_observed);
        }
        for (word, objects, of) in lists {
            for layer in self.layers.iter().filter(|layer| !of(layer).is_empty()) {
                let entries = of(layer).iter().map(|entry| entry.text.clone()).collect();
                limit.add(word, entries, *objects, *objects && layer.observes());
            }
        }
        limit
    }

    /// The credential stores that exist, each with whether the policy keeps an agent from reading it.
    pub fn credential_stores(&self) -> Vec<(String, bool)> {
        let found = self.places.credential_stores().filter(|store| self.host.kind(store).is_some());
        self.guarded(found.collect())
    }

    /// The same for the project's secret files.
    pub fn secret_files(&self) -> Vec<(String, bool)> {
        let (host, mut secrets) = (self.host, Secrets { policy: self, found: Vec::new() });
        if host.has_project() {
            Tree::all().walk(host, &host.project, &mut secrets);
        }
        self.guarded(secrets.found)
    }

    fn guarded(&self, mut files: Vec<String>) -> Vec<(String, bool)> {
        files.sort_unstable();
        files.dedup();
        let is_guarded = |file: &str| {
            let mut trial = Trial::new(self);
            trial.guard(crate::effect::Access::Read, &path::Located::at(file.to_owned(), self.host.kind(file)), None);
            trial.finish().verdict() > Verdict::Allow
        };
        files.into_iter().map(|file| (file.clone(), is_guarded(&file))).collect()
    }
}

impl Limit {
    fn add(&mut self, word: &str, entries: Vec<String>, objects: bool, is_observed: bool) {
        self.in_force |= objects && !is_observed;
        let word = if is_observed { format!("{word} (only observed)") } else { word.to_owned() };
        self.terms.push((word.trim_start().to_owned(), entries));
    }
}

struct Secrets<'a> {
    policy: &'a Policy<'a>,
    found: Vec<String>,
}

impl Interest for Secrets<'_> {
    fn enter(&mut self, folder: &str) -> bool {
        path::name(folder) != ".git" && !self.policy.places.in_dependencies(folder)
    }

    fn wants(&mut self, real: &str, _: Kind) -> bool {
        places::secret_name(path::name(real)).is_some()
    }

    fn reached(&mut self, real: &str, kind: Kind) -> bool {
        self.found.extend(self.policy.places.secret(real, real, Some(kind)).map(|_| real.to_owned()));
        true
    }
}
