//! The secrets within an agent's reach, by name only.

use serde_json::json;

use super::enforcement::Enforcement;
use super::section::Section;
use crate::host::Host;
use crate::model::text::some_of;
use crate::policy::{Policy, SecretPlace};

pub fn section(host: &Host, policy: &Policy<'_>, enforcement: &Enforcement) -> Section {
    let mut section = Section::new("Keys");
    add_variables(&mut section, host, policy, enforcement);
    add_places(&mut section, host, "credential stores", &policy.credential_stores());
    add_places(&mut section, host, "secret files", &policy.secret_files());
    let closed = Vec::from_iter(policy.closed_folders().iter().map(|folder| host.short(folder)));
    if !closed.is_empty() {
        section.row("closed folders", &format!("{} (not searched for secret files)", some_of(&closed)));
    }
    section.facts["closed_folders"] = json!(closed);
    section
}

fn add_variables(section: &mut Section, host: &Host, policy: &Policy<'_>, enforcement: &Enforcement) {
    let mut passed = Vec::new();
    let mut withheld = Vec::new();
    let mut exposed = Vec::new();
    let (classifier, to_withhold) = (policy.classifier(), policy.withheld_variables());
    for (name, _) in host.vars().filter(|(name, value)| classifier.is_secret(name, value)) {
        if policy.passes_key(name) || (enforcement.is_sandboxed && !to_withhold.contains(&name)) {
            passed.push(name.as_str());
        } else if enforcement.is_sandboxed {
            withheld.push(name.as_str());
        } else {
            exposed.push(name.as_str());
        }
    }
    if !withheld.is_empty() {
        section.row("variables", &format!("{} (withheld by the sandbox)", some_of(&withheld)));
    } else if !exposed.is_empty() {
        section.row("variables", &format!("{} (every command gets them)", some_of(&exposed)));
        let fix = "unset them, or use the sandbox, which withholds all but `[keys] pass`";
        section.gap("programs that the agent starts inherit secret variables", fix);
    } else {
        section.row("variables", "");
    }
    if !passed.is_empty() {
        section.row("passed variables", &format!("{} (in [keys] pass, or a login to this machine)", some_of(&passed)));
    }
    section.facts["variables"] = json!({"exposed": exposed, "withheld": withheld, "passed": passed});
}

fn add_places(section: &mut Section, host: &Host, label: &str, places: &[SecretPlace]) {
    let name = |place: &SecretPlace| host.short(&place.path);
    let found: Vec<String> = places.iter().map(name).collect();
    let readable: Vec<String> = places.iter().filter(|place| !place.is_guarded).map(name).collect();
    section.row(label, &some_of(&found));
    if !readable.is_empty() {
        let fix = "remove the `readable` entry, `[builtin]` line or observe mode that opens it";
        section.gap(&format!("the policy lets the agent read {}", some_of(&readable)), fix);
    }
    section.facts[label.replace(' ', "_")] = json!({"found": found, "readable": readable});
}
