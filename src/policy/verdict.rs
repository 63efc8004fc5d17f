//! Who may lift what, and the judging of everything that is not a path: tools, commands, hosts and hazards.

use std::cmp::Reverse;
use std::net::IpAddr;

use super::builtin::{self, Builtin, On};
use super::command::{self, Fit, Purpose};
use super::layer::{Entry, Layer, Matcher, Origin, Rule};
use super::{Decision, Finding, Policy, Verdict, services};
use crate::call::{Act, Call};
use crate::effect::{Hazard, Invocation, Step};
use crate::{glob, text};

/// Characters of a path or a command that a message shows.
pub const WIDTH: usize = 200;

/// A recursive step can meet one rule at every file. Past this many, only a stricter finding is kept.
const FINDINGS_PER_STEP: usize = 100;

/// The findings on one call, as they are gathered.
pub struct Trial<'a> {
    pub policy: &'a Policy<'a>,
    pub decision: Decision,
    step: Option<(usize, &'a Step)>,
    /// How many objections this step has met, suspended ones included.
    pub objections: usize,
    /// This step is denied already, so looking further could not change the verdict.
    pub denied: bool,
}

impl<'a> Trial<'a> {
    pub fn new(policy: &'a Policy<'a>) -> Trial<'a> {
        Trial { policy, decision: Decision::default(), step: None, objections: 0, denied: false }
    }

    pub fn turn_to(&mut self, index: usize, step: &'a Step) {
        (self.step, self.objections, self.denied) = (Some((index, step)), 0, false);
    }

    pub fn finish(mut self) -> Decision {
        self.decision.findings.sort_by_key(|finding| Reverse(finding.verdict));
        self.decision.observed.sort_by_key(|finding| Reverse(finding.verdict));
        self.decision
    }

    /// A built-in rule objects that the call would do `what`. `excepts` says whether a layer has an exception for it.
    ///
    /// A layer that gives the rule a verdict owns that verdict: only its own exceptions lift it. The rule's default
    /// stands unless a layer with the right to do so replaces it or has an exception.
    pub fn raise(&mut self, id: &str, excepts: impl Fn(&Layer) -> bool, what: impl Fn() -> String) {
        let (rule, layers) = (builtin::by_id(id), &self.policy.layers);
        let message = |source: String| format!("It would {}. {}{source}.", what(), rule.summary);
        for layer in layers {
            if let Some((verdict, at)) = layer.verdict_of(id).filter(|set| set.0 > Verdict::Allow && !excepts(layer)) {
                let message = message(format!(", by {}", layer.cite(at)));
                self.record(
                    verdict,
                    id,
                    message,
                    rule.advice,
                    layer.observes() && !rule.fixed,
                    Some((layer.origin, at)),
                );
            }
        }
        let lifts = |layer: &Layer| layer.may_lift(rule) && (layer.verdict_of(id).is_some() || excepts(layer));
        if rule.verdict > Verdict::Allow && !layers.iter().any(lifts) {
            self.record(rule.verdict, id, message(String::new()), rule.advice, !rule.fixed && self.observes(), None);
        }
    }

    /// An entry of one of a layer's own lists objects that the call would do `what`.
    pub fn object(&mut self, layer: &Layer, verdict: Verdict, list: &str, entry: &Entry, what: &str) {
        let (pattern, source) = (text::show(&entry.text, WIDTH), layer.cite(entry.at));
        let message = format!("It would {what}, which matches \"{pattern}\" in {source}.");
        self.record(
            verdict,
            list,
            message,
            builtin::advice_for_list(list),
            layer.observes(),
            Some((layer.origin, entry.at)),
        );
    }

    fn record(
        &mut self,
        verdict: Verdict,
        rule: &str,
        message: String,
        advice: &str,
        suspended: bool,
        source: Option<(Origin, usize)>,
    ) {
        let denies = verdict == Verdict::Deny && !suspended;
        let raises_verdict = !suspended && self.decision.findings.last().is_none_or(|last| last.verdict < verdict);
        (self.objections, self.denied) = (self.objections + 1, self.denied || denies);
        if self.objections > FINDINGS_PER_STEP && !raises_verdict {
            return;
        }
        let advice = (!advice.is_empty()).then(|| advice.to_owned());
        let finding =
            Finding { verdict, rule: rule.to_owned(), step: self.step.map(|step| step.0), message, advice, source };
        if suspended { &mut self.decision.observed } else { &mut self.decision.findings }.push(finding);
    }

    /// Whether built-in rules are suspended. A project cannot undo the user's explicit `mode = "enforce"`.
    pub fn observes(&self) -> bool {
        let mut layers = self.policy.layers.iter().filter(|layer| layer.trusted);
        let deciding = layers.find(|layer| layer.observes() || (layer.is_the_users() && layer.observe.is_some()));
        deciding.is_some_and(Layer::observes)
    }

    /// Whether a rule can object at all, for those whose test has a cost.
    pub fn is_active(&self, id: &str) -> bool {
        let tightens = |layer: &Layer| layer.verdict_of(id).is_some_and(|(verdict, _)| verdict > Verdict::Allow);
        builtin::by_id(id).verdict > Verdict::Allow || self.policy.layers.iter().any(tightens)
    }

    /// The command that has this step's effect.
    pub fn actor(&self) -> Option<&'a Invocation> {
        self.step?.1.by.as_deref()
    }

    fn script(&self) -> Option<&'a str> {
        self.step?.1.script.as_deref()
    }

    pub fn in_script(&self) -> bool {
        self.script().is_some()
    }

    /// Whether the step comes from a script that is exactly as committed. It starts git, so ask last.
    pub fn in_committed_script(&self) -> bool {
        self.script().is_some_and(|file| self.policy.host.repository(file).is_some_and(|git| git.is_committed(file)))
    }

    /// The call as a whole: its tool, and its raw text.
    pub fn call(&mut self, call: &Call) {
        let names = |entry: &&Entry| glob::matches(&entry.text, &call.tool);
        let what = || format!("use the tool {}", text::show(&call.tool, WIDTH));
        for layer in &self.policy.layers {
            for (verdict, list, entries) in layer.tools.objecting("tools.deny", "tools.ask") {
                if let Some(entry) = entries.iter().find(names).filter(|_| !call.tool.is_empty()) {
                    self.object(layer, verdict, list, entry, &what());
                }
            }
        }
        if !call.tool.is_empty() {
            self.raise("tools.default", |layer| layer.tools.allow.iter().any(|entry| names(&entry)), what);
        }
        for act in &call.acts {
            if let Act::Shell(source) = act {
                self.search(|| source.clone());
            }
        }
    }

    pub fn run(&mut self, invocation: &Invocation) {
        let host = self.policy.host;
        let what = || format!("run `{}`", invocation.show(WIDTH));
        let mut in_doubt = false;
        let mut fits = |pattern: &str| {
            let fit = command::fit(host, pattern, invocation, Purpose::Objection);
            in_doubt |= fit == Fit::Maybe;
            fit == Fit::Yes
        };
        for layer in &self.policy.layers {
            for (verdict, list, entries) in layer.commands.objecting("commands.deny", "commands.ask") {
                if let Some(entry) = entries.iter().find(|entry| fits(&entry.text)) {
                    self.object(layer, verdict, list, entry, &what());
                }
            }
            for rule in &layer.rules {
                if matches!(&rule.matcher, Matcher::Command(pattern) if fits(pattern)) {
                    self.apply(layer, rule, &what());
                }
            }
        }
        self.search(|| invocation.argv.join(" "));
        let excepts = |pattern: String| command::fit(host, &pattern, invocation, Purpose::Exception) == Fit::Yes;
        for rule in builtin::RULES.iter().filter(|_| !invocation.builtin) {
            let (any, unless, service) = match rule.on {
                On::Commands { any, unless } => (any, unless, None),
                On::Service(service) => (service.any, service.unless, Some(service)),
                _ => continue,
            };
            if (service.is_some_and(|service| (service.test)(invocation))
                || command::candidates(any, invocation).any(|pattern| fits(&pattern)))
                && !invocation.options.iter().any(|(name, _)| name == "--help")
                && !(service.is_some() && services::rehearses(invocation))
                && !command::candidates(unless, invocation).any(excepts)
            {
                self.raise(rule.id, |layer| layer.excuses(host, invocation), what);
            }
        }
        if in_doubt && !self.in_script() {
            self.raise("unknown", |_| false, what);
        }
        if !invocation.builtin {
            self.admit(Some(invocation), what);
        }
    }

    /// Holds a command against the allow-lists. What a committed script runs is admitted with the script, as what a
    /// Makefile runs is with `make`.
    fn admit(&mut self, invocation: Option<&Invocation>, what: impl Fn() -> String) {
        let host = self.policy.host;
        if self.is_active("commands.default") && !self.in_committed_script() {
            self.raise("commands.default", |layer| invocation.is_some_and(|it| layer.lists(host, it)), what);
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
                        self.record(
                            Verdict::Deny,
                            &rule.id,
                            message,
                            "Ask the user to mend it.",
                            false,
                            Some((layer.origin, rule.at)),
                        );
                    }
                }
            }
        }
    }

    fn apply(&mut self, layer: &Layer, rule: &Rule, what: &str) {
        let reason = rule.reason.as_ref().map_or(".".to_owned(), |reason| format!(": {}", text::show(reason, 1000)));
        let message = format!("It would {what}, against the rule in {}{reason}", layer.cite(rule.at));
        self.record(
            rule.verdict,
            &text::show(&rule.id, WIDTH),
            message,
            "",
            layer.observes(),
            Some((layer.origin, rule.at)),
        );
    }

    pub fn connect(&mut self, name: &str) {
        let name = name.trim_end_matches('.');
        let is_known = text::is_known(name);
        let is_local = |address: IpAddr| address.to_canonical().is_loopback() || address.is_unspecified();
        let is_loopback = name == "localhost" || name.ends_with(".localhost") || name.parse().is_ok_and(is_local);
        if (is_known && is_loopback) || (!is_known && self.in_script()) {
            return;
        }
        let names = |entry: &&Entry| glob::matches(&entry.text, name);
        let what = || format!("connect to {}", text::show(name, WIDTH));
        for layer in &self.policy.layers {
            match layer.network.deny.iter().find(names) {
                Some(entry) => self.object(layer, Verdict::Deny, "network.deny", entry, &what()),
                None if !is_known && !layer.network.deny.is_empty() => self.raise("unknown", |_| false, what),
                None => {}
            }
        }
        self.raise("network.default", |layer| is_known && layer.network.allow.iter().any(|entry| names(&entry)), what);
    }

    pub fn hazard(&mut self, hazard: Hazard, detail: &str) {
        let passes = match hazard {
            Hazard::Unresolved | Hazard::Unparsed => self.in_script(),
            Hazard::RevealsSecret => self.in_committed_script(),
            _ => false,
        };
        if passes {
            return;
        }
        let (host, actor) = (self.policy.host, self.actor());
        let (rule, act): (&Builtin, &str) = builtin::for_hazard(hazard);
        let what = || {
            let detail =
                if detail.is_empty() { String::new() } else { format!(" ({})", text::show(detail, 2 * WIDTH)) };
            let actor = actor.map_or(String::new(), |actor| format!(", in `{}`", actor.show(WIDTH)));
            format!("{act}{detail}{actor}")
        };
        // What lies past a limit was never seen, so an exception for the command that led there does not cover it.
        let excusable = actor.filter(|_| hazard != Hazard::TooLarge);
        self.raise(rule.id, |layer| excusable.is_some_and(|actor| layer.excuses(host, actor)), what);
        match hazard {
            Hazard::Unparsed | Hazard::TooLarge => self.admit(None, what),
            Hazard::Unresolved | Hazard::NotAnalysed => self.admit(actor, what),
            _ => {}
        }
    }
}
