//! Who may lift what, and the judging of everything that is not a path: tools, commands, hosts and hazards.

use super::decision::Subject;
use std::cmp::Reverse;

use super::builtin::{self, On};
use super::command::{self, Fit, Purpose};
use super::entry::Entry;
use super::layer::{CustomRule, Layer, Matcher};
use super::places::Zone;
use super::{Decision, Finding, Policy, recipes, services};
use crate::agent;
use crate::model::call::{Act, Call};
use crate::model::effect::{Effect, FileEffect, Invocation, Step};
use crate::model::hazard::{Hazard, HazardKind};
use crate::model::path::RealPath;
use crate::model::rule::Rule;
use crate::model::rule::RuleId;
use crate::model::text;
use crate::model::verdict::Verdict;
use crate::pattern::glob;

/// Characters of a path or a command that a message shows.
pub const WIDTH: usize = 200;

/// A recursive step can meet one rule at every file. Past this many, only a stricter finding is kept.
const FINDINGS_PER_STEP: usize = 100;

/// Whether a finding is in force, or suspended by `mode = "observe"`.
#[derive(Clone, Copy, PartialEq)]
enum Force {
    Enforced,
    Observed,
}

impl Force {
    fn of(layer: &Layer) -> Force {
        if layer.observes() { Force::Observed } else { Force::Enforced }
    }
}

/// The findings on one call, as they are gathered.
pub struct Trial<'a> {
    pub policy: &'a Policy<'a>,
    pub decision: Decision,
    /// All the call's steps, and the one that is being judged.
    pub steps: &'a [Step],
    step: Option<(usize, &'a Step)>,
    /// While the steps of a recipe are judged, the step that starts make, just or task.
    pub runner: Option<&'a Step>,
    /// How many objections this step has met, suspended ones included.
    pub objections: usize,
    /// This step is denied already, so looking further could not change the verdict.
    pub denied: bool,
}

impl<'a> Trial<'a> {
    pub fn new(policy: &'a Policy<'a>) -> Trial<'a> {
        Trial {
            policy,
            decision: Decision::default(),
            steps: &[],
            step: None,
            runner: None,
            objections: 0,
            denied: false,
        }
    }

    pub fn turn_to(&mut self, index: usize, step: &'a Step) {
        self.step = Some((index, step));
        self.objections = 0;
        self.denied = false;
    }

    /// Raises every objection to one step.
    pub fn judge(&mut self, index: usize, step: &'a Step) {
        self.turn_to(index, step);
        match &step.effect {
            Effect::Run(invocation) => self.run(invocation),
            Effect::File(effect) if step.remote => self.remote_file(effect),
            Effect::File(effect) => self.file(effect),
            Effect::Connect(contact) => self.connect(contact),
            Effect::Hazard(hazard) => self.hazard(hazard),
        }
    }

    pub fn finish(mut self) -> Decision {
        self.decision.findings.sort_by_key(|finding| Reverse(finding.verdict));
        self.decision.observed.sort_by_key(|finding| Reverse(finding.verdict));
        self.decision
    }

    /// A built-in rule objects that the call would do `what`.
    pub fn raise(&mut self, id: Rule, what: impl Fn() -> String) {
        self.raise_unless(id, |_| false, what);
    }

    /// The same for a rule that has exceptions. `excepts` says whether a layer has one for this step.
    pub fn raise_unless(&mut self, id: Rule, excepts: impl Fn(&Layer) -> bool, what: impl Fn() -> String) {
        self.raise_about(Subject::default(), id, excepts, what);
    }

    /// The same for a rule that objects to a path, or to a loss of work.
    ///
    /// A layer that gives the rule a verdict owns that verdict: only its own exceptions lift it. The rule's default
    /// stands unless a layer with the right to do so replaces it or has an exception.
    pub fn raise_about(
        &mut self,
        subject: Subject,
        id: Rule,
        is_listed: impl Fn(&Layer) -> bool,
        what: impl Fn() -> String,
    ) {
        let rule = builtin::by_id(id);
        let (policy, step, runner, steps) = (self.policy, self.step(), self.runner, self.steps);
        let layers = &policy.layers;
        let is_exact = |layer: &Layer| {
            step.into_iter().chain(runner).any(|step| layer.excepts(policy, id, (step, steps), subject.path.as_ref()))
        };
        let excepts = |layer: &Layer| is_listed(layer) || is_exact(layer);
        let finding = |verdict, cited: String| Finding {
            advice: non_empty(rule.advice),
            subject: subject.clone(),
            ..Finding::new(verdict, id, format!("It would {}. {}{cited}.", what(), rule.summary))
        };
        for layer in layers {
            if let Some(setting) = layer.setting(id)
                && setting.verdict > Verdict::Allow
                && !excepts(layer)
            {
                let source = Some(layer.source_at(setting.at));
                let finding =
                    Finding { source, ..finding(setting.verdict, format!(", by {}", layer.cite(setting.at))) };
                self.record(finding, if rule.fixed { Force::Enforced } else { Force::of(layer) });
            }
        }
        let lifts = |layer: &Layer| layer.may_lift(rule) && (layer.setting(id).is_some() || excepts(layer));
        if rule.verdict > Verdict::Allow && !layers.iter().any(lifts) {
            let force = if !rule.fixed && self.observes() { Force::Observed } else { Force::Enforced };
            self.record(finding(rule.verdict, String::new()), force);
        } else if layers.iter().any(|layer| layer.may_lift(rule) && is_exact(layer)) {
            // The sandbox must let through what the exception is for.
            self.decision.waived.push(finding(rule.verdict, String::new()));
        }
    }

    /// An entry of one of a layer's own lists objects that the call would do `what`.
    pub fn object(&mut self, layer: &Layer, verdict: Verdict, list: Rule, entry: &Entry, what: &str) {
        let pattern = text::show(&entry.text, WIDTH);
        let message = format!("It would {what}, which matches \"{pattern}\" in {}.", layer.cite(entry.at));
        let finding = Finding {
            advice: non_empty(builtin::advice_for_list(list)),
            source: Some(layer.source_at(entry.at)),
            ..Finding::new(verdict, list, message)
        };
        self.record(finding, Force::of(layer));
    }

    fn record(&mut self, mut finding: Finding, force: Force) {
        if self.runner.is_some() && !recipes::may_object(&finding.rule) {
            return;
        }
        let is_enforced = force == Force::Enforced;
        let raises_verdict =
            is_enforced && self.decision.findings.last().is_none_or(|last| last.verdict < finding.verdict);
        self.objections += 1;
        self.denied |= is_enforced && finding.verdict == Verdict::Deny;
        if self.objections > FINDINGS_PER_STEP && !raises_verdict {
            return;
        }
        if let Some(runner) = self.runner {
            finding.message += &recipes::attribution(runner);
        }
        finding.step = self.step.map(|(index, _)| index);
        match force {
            Force::Enforced => self.decision.findings.push(finding),
            Force::Observed => self.decision.observed.push(finding),
        }
    }

    /// Whether built-in rules are suspended. A project cannot undo the user's explicit `mode = "enforce"`.
    pub fn observes(&self) -> bool {
        let mut layers = self.policy.layers.iter().filter(|layer| layer.trusted);
        let deciding = layers.find(|layer| layer.observes() || (layer.is_the_users() && layer.observe.is_some()));
        deciding.is_some_and(Layer::observes)
    }

    /// Whether a rule can object at all, for those whose test has a cost.
    pub fn is_active(&self, id: Rule) -> bool {
        if self.runner.is_some() && !builtin::by_id(id).irreversible {
            return false;
        }
        builtin::by_id(id).verdict > Verdict::Allow || self.policy.layers.iter().any(|layer| layer.tightens(id))
    }

    /// What the rules would say if the step had this effect on a file.
    pub(super) fn suppose(&self, effect: &FileEffect) -> Decision {
        let mut trial = Trial { steps: self.steps, step: self.step, ..Trial::new(self.policy) };
        trial.file(effect);
        trial.finish()
    }

    /// The step that is being judged. There is none when the policy is asked about a path alone.
    pub fn step(&self) -> Option<&'a Step> {
        self.step.map(|(_, step)| step)
    }

    /// The command that has this step's effect.
    pub fn actor(&self) -> Option<&'a Invocation> {
        self.step?.1.by.as_deref()
    }

    fn script(&self) -> Option<&'a RealPath> {
        self.step?.1.script.as_deref()
    }

    pub fn in_script(&self) -> bool {
        self.script().is_some()
    }

    /// Whether the step comes from a script that is exactly as committed. It starts git, so ask last.
    pub fn in_committed_script(&self) -> bool {
        self.script()
            .is_some_and(|file| self.policy.host.repository(file).is_some_and(|git| git.is_committed(file).is_yes()))
    }

    /// The call as a whole: its tool, and its raw text.
    pub fn call(&mut self, call: &Call) {
        let names = |entry: &&Entry| glob::matches(&entry.text, &call.tool);
        let what = || format!("use the tool {}", text::show(&call.tool, WIDTH));
        if !call.tool.is_empty() {
            for layer in &self.policy.layers {
                for (verdict, list, entries) in layer.tools.objecting(Rule::ToolsDeny, Rule::ToolsAsk) {
                    if let Some(entry) = entries.iter().find(names) {
                        self.object(layer, verdict, list, entry, &what());
                    }
                }
            }
            self.raise_unless(Rule::ToolsDefault, |layer| layer.tools.allow.iter().any(|entry| names(&entry)), what);
        }
        for act in &call.acts {
            if let Act::Shell(source) = act {
                self.search(|| source.to_string());
            }
        }
    }

    pub fn run(&mut self, invocation: &Invocation) {
        let policy = self.policy;
        let what = || format!("run `{}`", invocation.show(WIDTH));
        let mut in_doubt = false;
        let mut fits = |pattern: &str| {
            let fit = command::fit(policy, pattern, invocation, Purpose::Objection);
            in_doubt |= fit == Fit::Maybe;
            fit == Fit::Yes
        };
        for layer in &self.policy.layers {
            for (verdict, list, entries) in layer.commands.objecting(Rule::CommandsDeny, Rule::CommandsAsk) {
                if let Some(entry) = entries.iter().find(|entry| fits(&entry.text)) {
                    self.object(layer, verdict, list, entry, &what());
                }
            }
            for rule in &layer.rules {
                if let Matcher::Command { written, choices } = &rule.matcher
                    && (fits(written) || choices.iter().any(|choice| fits(choice)))
                {
                    self.apply(layer, rule, &what());
                }
            }
        }
        self.search(|| invocation.argv.join(" "));
        let excepts = |pattern: String| command::fit(policy, &pattern, invocation, Purpose::Exception) == Fit::Yes;
        let rules = if invocation.builtin { &[] } else { builtin::RULES };
        let is_in_recipe = self.runner.is_some();
        for rule in rules.iter().filter(|rule| rule.irreversible || !is_in_recipe) {
            let mut fits_any =
                |patterns: &[&str]| command::candidates(patterns, invocation).any(|pattern| fits(&pattern));
            let is_excepted = |patterns: &[&str]| command::candidates(patterns, invocation).any(excepts);
            let applies = match rule.on {
                On::Commands { any, unless } => fits_any(any) && !is_excepted(unless),
                On::Service(service) => {
                    ((service.test)(invocation) || fits_any(service.any))
                        && !services::is_dry_run(invocation)
                        && !(invocation.uses_test_database && matches!(rule.id, Rule::DataDrop | Rule::DataReset))
                        && !is_excepted(service.unless)
                }
                On::OffSwitch => agent::footprints().any(|footprint| fits_any(footprint.off_switches)),
                On::Hazard(..) | On::Path | On::Setting => false,
            };
            if applies && !invocation.options.iter().any(|(name, _)| name == "--help") {
                self.raise_unless(rule.id, |layer| layer.excuses(policy, invocation), what);
            }
        }
        if in_doubt && !self.in_script() {
            self.raise(Rule::Unknown, what);
        }
        if !invocation.builtin {
            self.admit(Some(invocation), what);
        }
    }

    /// Holds a command against the allow-lists. What a committed script runs is admitted with the script, as what a
    /// Makefile runs is with `make`.
    fn admit(&mut self, invocation: Option<&Invocation>, what: impl Fn() -> String) {
        let policy = self.policy;
        if self.is_active(Rule::CommandsDefault) && !self.in_committed_script() {
            self.raise_unless(
                Rule::CommandsDefault,
                |layer| invocation.is_some_and(|it| layer.lists(policy, it)),
                what,
            );
        }
    }

    /// Tries each `regex` rule on a text, which is built only if there is such a rule.
    fn search(&mut self, build: impl Fn() -> String) {
        let mut subject = None;
        for layer in &self.policy.layers {
            for rule in &layer.rules {
                let Matcher::Regex(expression) = &rule.matcher else { continue };
                let subject: &String = subject.get_or_insert_with(&build);
                match expression.finds(subject) {
                    Ok(false) => {}
                    Ok(true) => self.apply(layer, rule, &format!("run `{}`", text::show(subject, WIDTH))),
                    Err(error) => {
                        let message = format!("The regex in {} cannot be used: {error}.", layer.cite(rule.at));
                        let advice = non_empty("Ask the user to mend it.");
                        self.record(
                            Finding { verdict: Verdict::Deny, advice, ..custom_finding(layer, rule, message) },
                            Force::Enforced,
                        );
                    }
                }
            }
        }
    }

    fn apply(&mut self, layer: &Layer, rule: &CustomRule, what: &str) {
        if rule.is_local && self.step().is_some_and(|step| step.remote) {
            return;
        }
        let reason = rule.reason.as_ref().map_or(".".to_owned(), |reason| format!(": {}", text::show(reason, 1000)));
        let message = format!("It would {what}, against the rule in {}{reason}", layer.cite(rule.at));
        self.record(custom_finding(layer, rule, message), Force::of(layer));
    }

    fn change_branch(&mut self, branch: &str) {
        for layer in &self.policy.layers {
            let may_name = |entry: &&Entry| command::word_fit(&entry.text, branch) > Fit::No;
            if let Some(entry) = layer.protected_branches.iter().find(may_name) {
                self.object(
                    layer,
                    Verdict::Ask,
                    Rule::GitProtected,
                    entry,
                    &format!("push to the branch {}", text::show(branch, WIDTH)),
                );
            }
        }
    }

    fn stage_secret(&mut self, file: &RealPath) {
        let is_harmless = || self.policy.view(file.name(), file).is_some_and(|view| view.is_harmless());
        if self.policy.hides(file) || (!self.policy.places.in_dependencies(file) && !is_harmless()) {
            let subject = Subject::at(file);
            self.raise_about(
                subject,
                Rule::SecretCommit,
                |_| false,
                || format!("add {} to the next commit", text::show(file.as_str(), WIDTH)),
            );
        }
    }

    fn store_secret(&mut self, names: &str, file: &RealPath) {
        let host = self.policy.host;
        if !self.in_committed_script() && host.repository(file).is_some_and(|git| git.has_in_index(file)) {
            let what = || format!("write the value of {} into {}", text::show(names, WIDTH), host.short(file));
            self.raise(Rule::SecretSpelled, what);
        }
    }

    pub fn hazard(&mut self, hazard: &Hazard) {
        let policy = self.policy;
        let passes = match hazard {
            Hazard::ChangesBranch { branch } => return self.change_branch(branch),
            Hazard::StagesSecret { file } => return self.stage_secret(file),
            Hazard::StoresSecret { file, .. } => return self.store_secret(&hazard.detail(), file),
            Hazard::Uploads { files, receiver } => return self.upload(files, receiver),
            Hazard::Serves { folder } => return self.serve(folder),
            Hazard::MayWrite { file } => return self.may_write(file),
            Hazard::DestroysData { .. } if self.actor().is_some_and(|actor| actor.uses_test_database) => true,
            Hazard::Unresolved(_) | Hazard::Unparsed { .. } => self.in_script(),
            Hazard::RevealsSecret { .. } => !self.is_active(Rule::SecretVariable) || self.in_committed_script(),
            Hazard::DestroysData { file: Some(file), .. } => policy.places.zone(file) == Zone::Scratch,
            _ => false,
        };
        if passes {
            return;
        }
        let actor = self.actor();
        let (rule, act) = builtin::for_hazard(hazard.kind());
        let what = || {
            let detail = hazard.detail();
            let detail =
                if detail.is_empty() { String::new() } else { format!(" ({})", text::show(&detail, 2 * WIDTH)) };
            let actor = actor.map_or(String::new(), |actor| format!(", in `{}`", actor.show(WIDTH)));
            format!("{act}{detail}{actor}")
        };
        // What lies past a limit was never seen, so an exception for the command that led there does not cover it.
        let excusable = if hazard.kind() == HazardKind::TooLarge { None } else { actor };
        let lost = if let Hazard::LosesWork(lost) = hazard { Some(lost.clone()) } else { None };
        let is_excused = |layer: &Layer| excusable.is_some_and(|actor| layer.excuses(policy, actor));
        self.raise_about(Subject { lost, ..Subject::default() }, rule.id, is_excused, what);
        match hazard.kind() {
            HazardKind::Unparsed | HazardKind::TooLarge => self.admit(None, what),
            HazardKind::Unresolved | HazardKind::NotAnalysed => self.admit(actor, what),
            _ => {}
        }
    }
}

fn custom_finding(layer: &Layer, rule: &CustomRule, message: String) -> Finding {
    let id = RuleId::Custom(text::show(&rule.id, WIDTH));
    Finding { source: Some(layer.source_at(rule.at)), ..Finding::new(rule.verdict, id, message) }
}

fn non_empty(advice: &str) -> Option<String> {
    (!advice.is_empty()).then(|| advice.to_owned())
}
