//! The kernel's wall: the same policy, held for what no analysis can see. `docs/sandbox.md` has the whole design.
//!
//! Landlock is the boundary, and it can only allow whole trees that exist. One supervisor outside the wall gives back
//! what the policy allows and Landlock cannot say: new files beside protected ones, and hidden files for a compiler.
//! It does so by making the call itself, so a process that changes its arguments after the check gains nothing.

mod agents;
#[cfg(target_os = "linux")]
mod linux;

use std::collections::BTreeSet;
use std::ffi::OsString;

pub use agents::Guest;
#[cfg(all(fuzzing, target_os = "linux"))]
pub use linux::fuzzing;
#[cfg(target_os = "linux")]
pub use linux::{kernel, run};

use crate::effect::Effect;
use crate::engine::Judgement;
use crate::host::Host;
use crate::policy::{Finding, Policy};
use crate::secret;

/// Set inside the wall.
pub const MARKER: &str = "DRYSTONE_SANDBOX";

/// Stands in the log where an agent's name would.
pub const NAME: &str = "sandbox";

/// Among the [`grants`], for a command that could not work inside the wall at all.
pub const UNCONFINED: &str = "*";

/// What the user lets a call do by approving it: the real paths and the hosts that it asks about.
pub fn grants(Judgement { steps, decision }: &Judgement) -> BTreeSet<String> {
    let granted = decision.findings.iter().filter_map(|finding| match &steps[finding.step?].effect {
        Effect::File(file) => Some(file.path.real.clone()),
        Effect::Connect(host) => Some(host.clone()),
        _ => (finding.rule == "machine.sudo").then(|| UNCONFINED.to_owned()),
    });
    granted.collect()
}

/// What a process is told when the wall stops it.
fn refusal(objection: &Finding) -> String {
    format!("drystone's sandbox refused: {objection}")
}

/// What to run, and how far to trust it.
pub struct Job {
    pub argv: Vec<OsString>,
    /// The file that `--policy` names.
    pub policy: Option<String>,
    /// The hook has judged the command already, so what it starts is held only to the rules that always hold.
    pub is_judged: bool,
    /// See [`grants`].
    pub approved: BTreeSet<String>,
}

impl Job {
    /// The agent that the job starts, if it is a known one.
    pub fn guest(&self) -> Option<&'static Guest> {
        Guest::of(&self.argv).filter(|_| !self.is_judged)
    }

    /// The names of the variables that the job must not get.
    pub fn withheld_keys<'h>(&self, host: &'h Host, policy: &Policy<'_>) -> Vec<&'h str> {
        let is_needed = |name: &str| {
            policy.passes_key(name) || self.guest().is_some_and(|guest| guest.needs_key(name, &self.argv, host))
        };
        host.vars()
            .filter(|(name, value)| secret::is_secret(name, value) && !is_needed(name))
            .map(|(name, _)| name)
            .collect()
    }
}

/// Whether a system-call filter holds this process, so that [`MARKER`] can be believed.
pub fn is_inside() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    status.contains("\nNoNewPrivs:\t1") && status.contains("\nSeccomp:\t2")
}

/// What this kernel can enforce, or why it cannot.
#[cfg(not(target_os = "linux"))]
pub fn kernel() -> Result<String, String> {
    Err("the kernel wall needs Linux".to_owned())
}

#[cfg(not(target_os = "linux"))]
pub fn run(_: &Job, _: &Host) -> anyhow::Result<std::convert::Infallible> {
    anyhow::bail!("the kernel wall needs Linux")
}
