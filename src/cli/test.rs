//! `drystone test`: the policy's own tests, and warnings about entries that do nothing.

use anyhow::Result;

use super::{Outcome, say};
use crate::call::Call;
use crate::engine;
use crate::policy::Verdict;

#[derive(clap::Args)]
#[command(after_help = "\
Exits 2 if a test fails or the policy is broken. Warnings alone exit 0.

Examples:
  drystone test
  drystone test --policy nightly.toml")]
pub struct Test {
    #[command(flatten)]
    policy: super::JobPolicy,
}

impl Test {
    pub fn run(self) -> Result<Outcome> {
        let host = super::host()?;
        let policy = self.policy.load(&host)?;
        let warnings = policy.warnings();
        warnings.iter().try_for_each(|warning| say(warning))?;
        let (mut passed, mut failed) = (0, 0);
        for (layer, test) in policy.tests() {
            let call = Call { cwd: host.project.clone(), acts: vec![test.act.clone()], ..Call::default() };
            let decision = engine::judge(&call, &policy, &host).decision;
            // A policy is tried out in observe mode, so what it would do counts.
            let strictest = decision.observed.first().into_iter().chain(decision.findings.first());
            let strictest = strictest.max_by_key(|finding| finding.verdict);
            let got = strictest.map_or(Verdict::Allow, |finding| finding.verdict);
            if got == test.expect {
                passed += 1;
                continue;
            }
            failed += 1;
            let why = strictest.map_or("No rule objects.".into(), ToString::to_string);
            let (expected, got) = (test.expect.name(), got.name());
            say(&format!("{}: failed: expected {expected}, got {got}\n  {why}", layer.cite(test.at)))?;
        }
        if passed + failed == 0 {
            say("The policy has no [[test]] entries.")?;
        }
        let plural = if warnings.len() == 1 { "" } else { "s" };
        say(&format!("{passed} passed, {failed} failed, {} warning{plural}", warnings.len()))?;
        Ok(if failed == 0 { Outcome::Pass } else { Outcome::Stop })
    }
}
