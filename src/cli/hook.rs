//! `drystone hook`: one event in, one answer out.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;

use anyhow::Result;

use super::{Outcome, say, tell};
use crate::agent::{Agent, Event, Request, prefix};
use crate::call::{Act, Call};
use crate::host::Host;
use crate::journal::approval;
use crate::policy::{Policy, Verdict};
use crate::{engine, sandbox, text, tripwire};

#[derive(clap::Args, Default)]
#[command(after_help = r#"Exits 0 to allow or ask, and 2 to deny, with the reason on standard error.

Example:
  echo '{"tool_name": "Bash", "tool_input": {"command": "cat .env"}}' | drystone hook"#)]
pub struct Hook {
    /// The client that sends the event [default: told from the event]
    #[arg(long, value_name = "NAME")]
    pub agent: Option<String>,
    /// One more policy file, for this job [default: $DRYSTONE_POLICY]
    #[arg(long, value_name = "FILE")]
    pub policy: Option<String>,
}

impl Hook {
    pub fn run(&self) -> Result<Outcome> {
        let named = self.agent.as_deref().map(Agent::named).transpose()?;
        let event = Event::read(io::stdin().lock());
        let agent = named.or(event.as_ref().ok().map(Agent::of));
        let outcome = event.and_then(|event| self.answer(agent.unwrap_or_else(|| Agent::of(&event)), event));
        if let (Err(cause), Some(agent)) = (&outcome, agent) {
            explain(agent, &format!("drystone: {}", text::show(&format!("{cause:#}"), 2000)));
        }
        outcome
    }

    fn answer(&self, agent: &Agent, event: Event) -> Result<Outcome> {
        let host = Host::current(&event.workspace().map_or_else(|| start_folder(agent), str::to_owned));
        let request = agent.request(&event, &host)?;
        let input = event.into_input();
        let decide = |call: &Call| {
            let policy = Policy::load(&host, super::job_policy(self.policy.as_deref())?.as_deref())?;
            anyhow::Ok(engine::judge(call, &policy, &host))
        };
        Ok(match request {
            Request::Call(call) => {
                let judgement = decide(&call)?;
                let decision = &judgement.decision;
                if let ([Act::Shell(command), ..], Verdict::Ask, true) =
                    (&call.acts[..], decision.verdict(), prefix::is_on(&host))
                {
                    // Should this fail, the sandbox refuses the command and says why.
                    let _ = approval::offer(&host, command, sandbox::grants(&judgement));
                }
                match decision.verdict() {
                    Verdict::Allow => allow(agent),
                    Verdict::Ask => ask(agent, &decision.reason(), || approval::settle(&host, &call, input, decision)),
                    Verdict::Deny => deny(agent, &decision.reason()),
                }
            }
            Request::Prompt(call) => match decide(&call)?.decision {
                decision if decision.verdict() == Verdict::Deny => deny(agent, &decision.reason()),
                _ => allow(agent),
            },
            Request::SwitchOff(how) => deny(
                agent,
                &format!(
                    "drystone refused a change of settings that would switch it off: {}.\nThe old settings stay in force \
                 for this session. Undo the change, or have the user run `drystone init` or `drystone uninstall` and \
                 restart the agent.",
                    text::show(&how, 500)
                ),
            ),
            Request::Result(text) if tripwire::is_tripped(&text) => halt(agent, tripwire::ALARM),
            Request::Result(_) | Request::Nothing => allow(agent),
        })
    }
}

/// Where the search for the project starts. Never the event's folder, which the model chooses.
fn start_folder(agent: &Agent) -> String {
    let variable = |name: &str| {
        let folder = text::clean(&std::env::var_os(name)?.to_string_lossy()).into_owned();
        folder.starts_with('/').then_some(folder)
    };
    let started_in = || super::current_folder().ok().or_else(|| variable("PWD"));
    // With no project, everything is outside it.
    variable(agent.project_variable).or_else(started_in).unwrap_or_else(|| "/nonexistent".to_owned())
}

fn allow(agent: &Agent) -> Outcome {
    if agent.consent.is_none_or(|output| say(output).is_ok()) { Outcome::Pass } else { Outcome::Stop }
}

fn deny(agent: &Agent, reason: &str) -> Outcome {
    explain(agent, reason);
    tell(reason);
    Outcome::Stop
}

/// Gives the reason to a client that does not take it from standard error. Should that fail, exit 2 still blocks.
fn explain(agent: &Agent, reason: &str) {
    if let Some(refusal) = agent.refusal {
        let _ = say(&refusal(reason).to_string());
    }
}

/// Ends the agent's turn, after a call that has run.
fn halt(agent: &Agent, message: &str) -> Outcome {
    let (output, code) = agent.halt(message);
    if say(&output).is_ok() && code == 0 {
        return Outcome::Pass;
    }
    tell(message);
    Outcome::Stop
}

/// A question that cannot be put to the user is a refusal, until `drystone approve` has settled it.
fn ask(agent: &Agent, reason: &str, settle: impl FnOnce() -> Result<(), String>) -> Outcome {
    match agent.ask {
        Some(question) if !output_is_discarded() && say(&question(reason)).is_ok() => Outcome::Pass,
        _ => settle().map_or_else(|next| deny(agent, &format!("{}\n{next}", reason.trim_end())), |()| allow(agent)),
    }
}

/// Rust puts `/dev/null` in place of a closed standard output, so writing to it would seem to work.
fn output_is_discarded() -> bool {
    let out = io::stdout();
    let found = out.as_fd().try_clone_to_owned().and_then(|fd| File::from(fd).metadata());
    found.is_ok_and(|found| found.file_type().is_char_device()) && !out.is_terminal()
}
