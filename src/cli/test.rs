//! `drystone test`: the policy's own tests, and warnings about entries that do nothing.

use anyhow::Result;

use super::{Outcome, say};
use crate::engine;
use crate::host::Host;
use crate::model::text;
use crate::policy::{self, Policy, TestCase};

/// Characters of a rule's id that are shown.
const WIDTH: usize = 100;

#[derive(clap::Args)]
#[command(after_help = "\
Exits 2 if a test fails or the policy is broken. Warnings alone exit 0, unless --strict is given.

Examples:
  drystone test
  drystone test --strict --policy nightly.toml")]
pub struct Test {
    #[command(flatten)]
    policy: super::JobPolicy,
    /// Fail on a warning too
    #[arg(long)]
    strict: bool,
}

impl Test {
    pub fn run(self) -> Result<Outcome> {
        let host = super::host()?;
        let policy = self.policy.load(&host)?;
        let warnings = [policy.warnings(), crate::sandbox::idle_readers(&host, &policy)].concat();
        for warning in &warnings {
            say(warning)?;
        }
        let mut passed = 0;
        let mut failed = 0;
        for test in policy.tests() {
            match failure(&test, &policy, &host) {
                None => passed += 1,
                Some(failure) => {
                    failed += 1;
                    say(&format!("{}: failed: {failure}", test.location))?;
                }
            }
        }
        if passed + failed == 0 {
            say("The policy has no [[test]] entries.")?;
        }
        let plural = if warnings.len() == 1 { "" } else { "s" };
        say(&format!("{passed} passed, {failed} failed, {} warning{plural}", warnings.len()))?;
        let fails_on_warnings = self.strict && !warnings.is_empty();
        Ok(if failed > 0 || fails_on_warnings { Outcome::Stop } else { Outcome::Pass })
    }
}

/// How the decision differs from what a test expects, if it does.
fn failure(test: &TestCase<'_>, policy: &Policy<'_>, host: &Host) -> Option<String> {
    let decision = engine::judge_with_secrets(&test.call, policy, host).decision;
    // A policy is tried out in observe mode, so what it would do counts.
    let got = decision.intended();
    let deciding = Vec::from_iter(decision.findings.iter().chain(&decision.observed).filter(|it| it.verdict == got));
    let why = deciding.first().map_or("No rule objects.".into(), ToString::to_string);
    if got != test.expect {
        return Some(format!("expected {}, got {}\n  {why}", test.expect.name(), got.name()));
    }
    let rule = test.rule.filter(|rule| deciding.iter().all(|finding| finding.rule.as_str() != *rule))?;
    let exists = policy::explain(rule).is_some() || !policy.custom_rules(rule).is_empty();
    let (rule, remark) = (text::show(rule, WIDTH), if exists { "" } else { ", which does not exist" });
    Some(format!("expected {0} by the rule {rule}{remark}, got {0} by another\n  {why}", got.name()))
}
