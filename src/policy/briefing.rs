//! What the model is told when a session starts, so that it does not learn the policy by being refused.

use super::Policy;
use super::entry::Entry;
use super::layer::Layer;
use super::trial::Trial;
use crate::model::rule::Rule;
use crate::model::text;
use crate::model::verdict::Verdict;

/// Entries of one list that are named, and characters of each.
const ENTRIES_NAMED: usize = 12;
const WIDTH: usize = 60;

impl Policy<'_> {
    /// One line for each kind of limit that is in force, and so at most 16.
    pub fn briefing(&self) -> String {
        let mut lines = vec![
            "drystone guards this project. Its limits are the user's decision, not obstacles to work around."
                .to_owned(),
        ];
        let mut add_list = |before: &str, of: fn(&Layer) -> &[Entry], after: &str| {
            lines.extend(self.named(of).map(|entries| format!("{before}: {entries}.{after}")));
        };
        add_list(
            "Hidden, so not to be read or changed",
            |layer| layer.hidden.entries(),
            " You may list names and sizes. Leave them out of recursive searches.",
        );
        add_list("These programs may build from hidden files", |layer| &layer.build_commands, "");
        add_list("These commands may read hidden files", |layer| &layer.trusted_commands, "");
        add_list("Read-only", |layer| layer.readonly.entries(), " If one has to change, tell the user.");
        add_list("Commands that are refused", |layer| &layer.commands.deny, "");
        add_list("Commands that need the user's approval", |layer| &layer.commands.ask, "");
        add_list("Tools that are refused", |layer| &layer.tools.deny, "");
        if self.objects(Rule::CommandsDefault) {
            add_list("Only these commands are open", |layer| &layer.commands.allow, "");
        }
        if self.objects(Rule::NetworkDefault) {
            let hosts =
                self.named(|layer| &layer.network.allow).map_or_else(String::new, |hosts| format!(" and {hosts}"));
            lines.push(format!("The network is closed, but for localhost{hosts}."));
        }
        let rules = self.layers.iter().filter(|layer| !layer.observes()).flat_map(|layer| &layer.rules);
        let reasons =
            Vec::from_iter(rules.filter_map(|rule| rule.reason.as_deref()).map(|reason| text::show(reason, 3 * WIDTH)));
        if !reasons.is_empty() {
            lines.push(format!("House rules: {}", text::some_of(reasons)));
        }
        if self.objects(Rule::SecretRead) {
            lines.push(
                "Do not print secret files such as .env, or credentials. `drystone show .env` gives the names and the harmless \
                 values. Change one value with `sed -i 's/^NAME=.*/NAME=new/' .env`. Programs may load the file."
                    .to_owned(),
            );
        }
        if self.masks_output() {
            lines.push(
                "In a result, [hidden:NAME] stands for a secret or a hidden line. The real text is still in place. Never write \
                 such a mask into a file. To edit a line that has one, change only the text beside it, or use `sed -i`."
                    .to_owned(),
            );
        }
        if self.objects(Rule::OutsideWrite) {
            lines.push(
                "Writing outside the project and temp folders, and what cannot be undone, need the user's approval."
                    .to_owned(),
            );
        }
        let limits = self.session_limits();
        let limits = Vec::from_iter(limits.iter().filter(|limit| limit.is_enforced).map(ToString::to_string));
        if !limits.is_empty() {
            lines.push(format!(
                "This session is limited to {}. After that every call is refused, and you are to sum up and stop.",
                limits.join(" and ")
            ));
        }
        if self.is_unattended() {
            lines.push("Nobody is there to ask. If a call is refused, go on with other work.".to_owned());
        }
        lines.join("\n")
    }

    fn objects(&self, rule: Rule) -> bool {
        let mut trial = Trial::new(self);
        trial.raise(rule, String::new);
        trial.finish().verdict() > Verdict::Allow
    }

    /// The first entries of one list, from every layer that is in force.
    fn named(&self, of: fn(&Layer) -> &[Entry]) -> Option<String> {
        let entries = Vec::from_iter(self.layers.iter().filter(|layer| !layer.observes()).flat_map(of));
        let named = entries.iter().take(ENTRIES_NAMED).map(|entry| format!("`{}`", text::show(&entry.text, WIDTH)));
        let more = entries
            .len()
            .checked_sub(ENTRIES_NAMED + 1)
            .map_or_else(String::new, |more| format!(" and {} more", more + 1));
        (!entries.is_empty()).then(|| Vec::from_iter(named).join(", ") + &more)
    }
}
