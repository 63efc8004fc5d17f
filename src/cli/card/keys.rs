//! The secrets within an agent's reach, by name only.

use serde_json::json;

use super::enforcement::Enforcement;
use super::section::Section;
use crate::agent::AGENTS;
use crate::cli::run;
use crate::host::Host;
use crate::model::text::{Text, some_of};
use crate::policy::{self, Policy, SecretPlace};

pub fn section(host: &Host, policy: &Policy<'_>, enforcement: &Enforcement) -> Section {
    let mut section = Section::new("Keys");
    add_variables(&mut section, host, policy, enforcement);
    add_job_variables(&mut section, host, policy, enforcement);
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
        section.row(
            "passed variables",
            &format!("{} (listed under [keys], or a login to this machine)", some_of(&passed)),
        );
    }
    section.facts["variables"] = json!({"exposed": exposed, "withheld": withheld, "passed": passed});
}

/// Every variable that gets into the sandbox, since a secret need not look like one.
fn add_job_variables(section: &mut Section, host: &Host, policy: &Policy<'_>, enforcement: &Enforcement) {
    let withheld = policy.withheld_variables();
    let given = host.vars().map(|(name, _)| name).filter(|name| !withheld.contains(name)).map(Text::as_str);
    let (to_run, others): (Vec<&str>, Vec<&str>) = given.partition(|name| policy::is_needed_to_run(name));
    let is_login = |name: &&str| AGENTS.iter().any(|agent| agent.is_used(host) && agent.needs_key(name, &[], host));
    let logins = Vec::from_iter(withheld.iter().map(|name| name.as_str()).filter(is_login));
    section.whole_list("a sandboxed job gets", &others);
    section.whole_list("and, in order to run", &to_run);
    if !logins.is_empty() {
        section.whole_list("only its agent gets", &logins);
    }
    if policy.has_only_keys() && !enforcement.is_sandboxed {
        section.gap("`keys.only` holds only in the sandbox", &run::how_to_start_sandbox());
    }
    section.facts["job"] =
        json!({"only": policy.has_only_keys(), "variables": others, "to_run": to_run, "agent": logins});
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
