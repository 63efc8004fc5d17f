//! `drystone prove`: ask each wired hook for protected files, and see it refuse. [`live`] asks through a real client.
//!
//! The decoys make globs and recursive commands reach something. The result is printed only when they are gone
//! again, so a closed or blocked output cannot keep them there.

mod decoys;
mod exclusion;
pub mod live;
mod masks;
mod questions;
mod report;
mod wall;
mod ways;

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Result, bail, ensure};

use super::progress::Progress;
use super::wired::WiredHook;
use super::{Outcome, say};
use crate::agent::{AGENTS, Agent, prefix};
use crate::host::Host;
use crate::model::path::WrittenPath;
use crate::model::verdict::Verdict;
use crate::policy::Policy;
use crate::secrets::tripwire;
use crate::state::policies;
use decoys::Decoys;
use questions::{Question, Questions};
use report::{Proof, Trial};

#[derive(clap::Args)]
#[command(after_help = "\
Each probe is only sent to the hook as an event. With `init --sandbox`, reads of a decoy are also really run.
Exits 0 if every probe is refused, and 2 if one is not, or if no hook is in force.

With --live, your own client is started with your settings, against a scripted model on this machine. It needs no
account and no network. Exits 0 if all is proved, and 2 if not.

Examples:
  drystone prove
  drystone prove --live
  drystone prove --leave-decoy")]
pub struct Prove {
    /// Leave a decoy in a hidden folder. If a tool's result ever holds its content, the agent's turn is stopped
    #[arg(long)]
    leave_decoy: bool,
    /// Start Claude Code, Codex or Gemini CLI, and see from the model's side that it is guarded
    #[arg(long, conflicts_with = "leave_decoy")]
    live: bool,
    /// The client to start [default: each one that is wired here]
    #[arg(long, value_name = "NAME", requires = "live")]
    agent: Option<String>,
    /// How long to wait for each step of the client's
    #[arg(long, value_name = "SECONDS", requires = "live", default_value_t = 30, value_parser = clap::value_parser!(u64).range(1..))]
    timeout: u64,
}

impl Prove {
    pub fn run(&self) -> Result<Outcome> {
        let host = super::host()?;
        if self.live {
            let named = self.agent.as_deref().map(Agent::named).transpose()?;
            return live::prove(&host, &policies::load(&host, None)?, named, Duration::from_secs(self.timeout));
        }
        let policy = policies::load(&host, None)?;
        let proof = prove(&host, &policy)?;
        say(&proof.tables(&host).join("\n"))?;
        if self.leave_decoy {
            let folder = host.short(&decoys::leave(&host, &policy.survey())?);
            say(&format!("The tripwire is set in {folder}/, out of git's sight. To remove it, delete that folder."))?;
        }
        say(&proof.summary(&host))?;
        Ok(if proof.holds() { Outcome::Pass } else { Outcome::Stop })
    }
}

/// Proves the wiring of the project in `folder`, and prints the result as one line.
pub fn summarise(folder: &WrittenPath) -> Result<()> {
    let host = Host::current(folder);
    let policy = policies::load(&host, None)?;
    say(&prove(&host, &policy)?.summary(&host))
}

fn prove(host: &Host, policy: &Policy<'_>) -> Result<Proof> {
    let hooks: Vec<WiredHook<'_>> = AGENTS.iter().filter_map(|agent| WiredHook::find(agent, host)).collect();
    ensure!(
        !hooks.is_empty(),
        "no agent is wired to the hook here. Run `drystone init`, or `drystone doctor` to see why"
    );
    let progress = Progress::new();
    let mut decoys = Decoys::new()?;
    let Questions { questions, hidden_decoy } = Questions::new(host, policy, &mut decoys);
    let mut trials = Vec::new();
    for hook in &hooks {
        let verdicts = ask(hook, policy, &questions, &decoys.interrupted, &progress);
        trials.push(Trial { agent: hook.agent, verdicts });
    }
    let masks = masks::try_out(host, policy, &hooks, &mut decoys);
    let beside_hidden_file =
        || prefix::wired(host).and_then(|_| decoys.plant_hidden_lines(host, policy, &[tripwire::decoy()]));
    let real_reads =
        hidden_decoy.or_else(beside_hidden_file).and_then(|decoy| wall::read_decoy(host, &decoy, &progress));
    ensure!(!decoys.interrupted.load(Ordering::SeqCst), "interrupted. No decoy is left behind");
    let observing = policy.observing_files().map(|file| host.short(file)).collect();
    let unseen = policy.closed_folders().iter().map(|folder| host.short(folder)).collect();
    Ok(Proof { questions, trials, masks, real_reads, observing, unseen })
}

fn ask(
    hook: &WiredHook<'_>,
    policy: &Policy<'_>,
    questions: &[Question],
    interrupted: &AtomicBool,
    progress: &Progress,
) -> Result<Vec<Verdict>> {
    hook.check_runs(policy, interrupted)?;
    if let Some(fault) = &hook.fault {
        bail!("it will not call the hook: {fault}");
    }
    let mut verdicts = Vec::new();
    for question in questions {
        verdicts.push(hook.send(&question.probe, interrupted)?.verdict);
        progress.show("Probe", verdicts.len(), questions.len());
    }
    Ok(verdicts)
}
