//! What the hook lets a command do inside the wall, beyond what the policy leaves open to every command.

use std::collections::BTreeSet;

use super::judge::Judgement;
use crate::host::Host;
use crate::model::call::CallId;
use crate::model::effect::{Access, Effect, Step};
use crate::model::path::RealPath;
use crate::model::rule::{Rule, RuleId};
use crate::model::text::Text;
use crate::policy::{Finding, Policy, SETTINGS_RULES};
use crate::state::consent;

#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
pub struct Grants {
    /// Each has the id of the rule that is lifted at and below it.
    places: BTreeSet<(String, RealPath)>,
    hosts: BTreeSet<Text>,
    is_unconfined: bool,
}

/// What the hook leaves for the wall, for a command that is about to run.
#[derive(Default, serde::Serialize, serde::Deserialize)]
pub struct Pass {
    pub id: CallId,
    pub grants: Grants,
}

/// The rule by which the wall would refuse what a finding is about.
fn rule_in_wall(finding: &Finding) -> Option<Rule> {
    match finding.rule {
        RuleId::Drystone(Rule::OutsideDelete) => Some(Rule::OutsideWrite),
        RuleId::Drystone(rule @ (Rule::AgentSettings | Rule::GitSettings | Rule::OutsideRead | Rule::OutsideWrite)) => {
            Some(rule)
        }
        _ => None,
    }
}

impl Grants {
    /// For a call that runs: so whatever it was asked about has had a yes.
    pub fn of(Judgement { steps, decision }: &Judgement, policy: &Policy<'_>, host: &Host) -> Grants {
        let mut grants = Grants::default();
        // A yes of earlier in the session, or an exception, holds inside the wall too.
        for finding in decision.findings.iter().chain(&decision.waived) {
            match (rule_in_wall(finding), &finding.subject.path) {
                (Some(Rule::OutsideWrite), Some(path)) => grants.add_outside(path, policy, host),
                (Some(rule), Some(path)) => grants.add(rule.id(), path),
                _ => {}
            }
            if let Some(Effect::Connect(contact)) = finding.step.map(|index| &steps[index].effect) {
                grants.hosts.insert(contact.host.clone());
            }
        }
        for finding in &decision.findings {
            grants.is_unconfined |= finding.rule == Rule::MachineSudo;
            if let Some(place) = consent::place_of(finding, host) {
                grants.add(finding.rule.as_str(), &place);
            }
        }
        for root in policy.new_worktrees(steps) {
            grants.add_outside(root, policy, host);
        }
        // The hook has looked through such a folder, so the settings in it may go with it.
        let may_go = |root: &&RealPath| policy.is_linked_worktree(root) || !policy.overlaps_settings(root);
        for root in steps.iter().filter_map(removed_folder).filter(may_go) {
            SETTINGS_RULES.iter().for_each(|rule| grants.add(rule.id(), root));
        }
        grants
    }

    /// The same with all that the user has said yes to in a session.
    pub fn with_consents(mut self, id: &CallId, host: &Host) -> Grants {
        for consent in id.session.iter().flat_map(|session| consent::given(host, session).places) {
            self.add(&consent.rule, &consent.place);
        }
        self
    }

    /// The settings in a folder that the call itself makes are only copies.
    fn add_outside(&mut self, path: &RealPath, policy: &Policy<'_>, host: &Host) {
        self.add(Rule::OutsideWrite.id(), path);
        if host.kind(path).is_none() && !policy.overlaps_settings(path) {
            SETTINGS_RULES.iter().for_each(|rule| self.add(rule.id(), path));
        }
    }

    pub fn add(&mut self, rule: &str, place: &RealPath) {
        self.places.insert((rule.to_owned(), place.clone()));
    }

    pub fn add_all(&mut self, more: Grants) {
        self.places.extend(more.places);
        self.hosts.extend(more.hosts);
    }

    /// Whether it is for a command that could not work inside the wall at all.
    pub fn lifts_sandbox(&self) -> bool {
        self.is_unconfined
    }

    /// The places that are open in spite of a rule.
    pub fn places(&self, rule: &str) -> impl Iterator<Item = &RealPath> {
        self.places.iter().filter(move |(lifted, _)| lifted == rule).map(|(_, place)| place)
    }

    #[cfg(any(target_os = "macos", test))]
    pub fn paths(&self) -> impl Iterator<Item = &RealPath> {
        self.places.iter().map(|(_, place)| place)
    }

    pub fn lifts(&self, objection: &Finding, real: &RealPath) -> bool {
        self.places(objection.rule.as_str()).any(|place| real.is_within(place))
    }

    pub fn has_host(&self, name: &str) -> bool {
        self.hosts.contains(name)
    }
}

fn removed_folder(step: &Step) -> Option<&RealPath> {
    let Effect::File(file) = &step.effect else { return None };
    let takes_all = file.access == Access::Delete && file.tree.as_ref().is_some_and(|tree| tree.is_everything());
    takes_all.then_some(&file.path.real)
}
