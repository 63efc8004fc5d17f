//! `[except]`: an exception that is exactly as wide as one call.
//!
//! The lists `allow`, `readable` and `writable` take patterns, and lift every rule about what they match. An entry here
//! lifts one rule, for one command word for word, for one path, or for both together.

use super::builtin;
use super::entry::{Entry, Origin};
use super::layer::{Exception, Layer};
use super::{Policy, command};
use crate::model::contact::Contact;
use crate::model::effect::{Effect, Invocation, Step};
use crate::model::hazard::{Fetched, Hazard};
use crate::model::path::{RealPath, WrittenPath};
use crate::model::rule::Rule;
use crate::model::text::Text;
use crate::model::verdict::Verdict;

impl Policy<'_> {
    /// Each of the project's own files that loosens anything, as it is on the disk, with every entry that does.
    pub fn exceptions_of_project(&self) -> Vec<(&WrittenPath, Vec<String>)> {
        let is_replaced = |layer: &Layer| {
            layer.origin != Origin::TighteningOnly
                && self.layers.iter().any(|other| other.origin == Origin::TighteningOnly && other.file == layer.file)
        };
        let own = self.layers.iter().filter(|layer| (Origin::Project..=Origin::TighteningOnly).contains(&layer.origin));
        let listed = own.filter(|layer| !is_replaced(layer)).map(|layer| (&layer.file, loosenings(layer)));
        listed.filter(|(_, entries)| !entries.is_empty()).collect()
    }
}

/// The `allow` list of tools is not among them, since that lifts only its own file's default.
fn loosenings(layer: &Layer) -> Vec<String> {
    let mut found = Vec::new();
    if layer.observes() {
        found.push("mode = \"observe\": only the fixed rules stop anything".to_owned());
    }
    for setting in &layer.settings {
        let rule = builtin::by_id(setting.rule);
        if setting.verdict < rule.verdict && !rule.fixed {
            let [now, usual] = [setting.verdict, rule.verdict].map(Verdict::name);
            found.push(format!("{} = \"{now}\", in place of \"{usual}\"", rule.id));
        }
    }
    let allowed: &[Entry] = if layer.tightens(Rule::CommandsDefault) { &[] } else { &layer.commands.allow };
    for (key, entries) in [
        ("paths.readable", layer.readable.entries()),
        ("paths.writable", layer.writable.entries()),
        ("commands.allow", allowed),
        ("network.allow", &layer.network.allow),
        ("keys.pass", &layer.passed_keys),
        ("keys.only", layer.only_keys.as_deref().unwrap_or_default()),
        ("secrets.plain", &layer.plain_names),
        ("build.commands", &layer.build_commands),
        ("build.readers", &layer.build_readers),
        ("build.trusted_commands", &layer.trusted_commands),
    ] {
        found.extend(entries.iter().map(|entry| format!("{key} {}", entry.text)));
    }
    for Exception { rule, command, path, detail } in &layer.exceptions {
        let parts = [command.as_ref().map(shell_words::join), path.clone(), detail.clone()];
        found.push(format!("except {rule} for {}", Vec::from_iter(parts.into_iter().flatten()).join(", ")));
    }
    found
}

/// The command that a step runs, or that has its effect.
pub fn command_of(step: &Step) -> Option<&Invocation> {
    match &step.effect {
        Effect::Run(command) => Some(command),
        _ => step.by.as_deref(),
    }
}

/// Whether a step goes down into a folder.
pub fn is_recursive(step: &Step) -> bool {
    matches!(&step.effect, Effect::File(file) if file.tree.as_ref().is_some_and(|tree| tree.descends()))
}

/// For a step that runs downloaded text, the steps that may have downloaded it. Otherwise `None`.
pub fn downloads<'s>(step: &Step, steps: &'s [Step]) -> Option<Vec<&'s Step>> {
    let is_download =
        matches!(step.effect, Effect::Hazard(Hazard::RunsFetched(Fetched::Downloaded) | Hazard::RunsSaved));
    is_download.then(|| steps.iter().filter(|step| matches!(step.effect, Effect::Connect(_))).collect())
}

impl Exception {
    /// Its path from the root, if it is read from the work tree at `root`.
    pub fn place(&self, policy: &Policy<'_>, root: &RealPath) -> Option<WrittenPath> {
        Some(WrittenPath::with_gaps(self.path.as_deref()?).expand_home(&policy.host.home).absolute(root).normalized())
    }

    fn covers(&self, policy: &Policy<'_>, step: &Step, path: Option<&RealPath>) -> bool {
        let names_command = match &self.command {
            Some(words) => command_of(step).is_some_and(|command| command.argv.iter().map(Text::as_str).eq(words)),
            None => !is_recursive(step),
        };
        let is_path =
            |place: WrittenPath| path.is_some_and(|path| **path == place || *path == policy.host.real(&place));
        let mut places = policy.places.roots().iter().filter_map(|root| self.place(policy, root));
        let is_detail = |detail: &String| matches!(&step.effect, Effect::Hazard(hazard) if hazard.detail() == *detail);
        names_command && (self.path.is_none() || places.any(is_path)) && self.detail.as_ref().is_none_or(is_detail)
    }
}

impl Layer {
    /// Whether `[commands] allow` has the command.
    pub fn lists(&self, policy: &Policy<'_>, invocation: &Invocation) -> bool {
        self.commands.allow.iter().any(|entry| command::covers(policy, &entry.text, invocation))
    }

    /// Whether it lifts the built-in rules about a command. An allow-list only admits.
    pub fn excuses(&self, policy: &Policy<'_>, invocation: &Invocation) -> bool {
        !self.tightens(Rule::CommandsDefault) && self.lists(policy, invocation)
    }

    /// Whether it has an exact exception to a rule for one of a call's `steps`. `path` is what the rule objects to.
    pub fn excepts(
        &self,
        policy: &Policy<'_>,
        rule: Rule,
        (step, steps): (&Step, &[Step]),
        path: Option<&RealPath>,
    ) -> bool {
        let covers = |step: &Step| self.exceptions.iter().any(|it| it.rule == rule && it.covers(policy, step, path));
        match downloads(step, steps).filter(|_| matches!(rule, Rule::CodeFetched | Rule::CodeSaved)) {
            // It is the source of the text that the user trusts, and not the shell that gets it.
            Some(downloads) => {
                !downloads.is_empty() && downloads.iter().all(|it| covers(it) || self.allows_address(policy, it))
            }
            None => covers(step),
        }
    }

    /// Whether an entry of `[commands] allow` spells out each address of a download. A bare `curl` trusts no text.
    fn allows_address(&self, policy: &Policy<'_>, download: &Step) -> bool {
        let (Effect::Connect(Contact { host, .. }), Some(by)) = (&download.effect, &download.by) else { return false };
        let addresses: Vec<&Text> = by.argv.iter().filter(|word| word.to_lowercase().contains(host.as_str())).collect();
        let spells_out = |pattern: &str| {
            let words = shell_words::split(pattern).unwrap_or_default();
            addresses.iter().all(|address| words.iter().any(|word| **address == word.as_str()))
        };
        let mut entries = self.commands.allow.iter().filter(|entry| spells_out(&entry.text));
        !addresses.is_empty()
            && !self.tightens(Rule::CommandsDefault)
            && entries.any(|it| command::covers(policy, &it.text, by))
    }
}
