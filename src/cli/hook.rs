//! `drystone hook`: one event in, one answer out.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;

use anyhow::Result;

use super::{Outcome, say, tell};
use crate::agent::{self, Agent, Event, Request, prefix};
use crate::call::Act;
use crate::engine::{Gate, Ruling};
use crate::host::Host;
use crate::journal::approval;
use crate::journal::log::{self, Record};
use crate::policy::{Finding, Verdict};
use crate::{engine, sandbox, text, tripwire};

#[derive(clap::Args, Default)]
#[command(after_help = r#"Exits 0 to allow or ask, and 2 to deny, with the reason on standard error.

Example:
  echo '{"tool_name": "Bash", "tool_input": {"command": "cat .env"}}' | drystone hook"#)]
pub struct Hook {
    /// The client that sends the event [default: told from the event]
    #[arg(long, value_name = "NAME")]
    pub agent: Option<String>,
    #[command(flatten)]
    pub policy: super::JobPolicy,
}

impl Hook {
    pub fn run(&self) -> Result<Outcome> {
        let named = self.agent.as_deref().map(Agent::named).transpose()?;
        let event = Event::read(io::stdin().lock());
        let agent = named.or(event.as_ref().ok().map(Agent::of));
        let sender = agent.unwrap_or(&agent::UNKNOWN);
        let workspace = event.as_ref().ok().and_then(Event::workspace);
        let host = Host::current(&workspace.map_or_else(|| start_folder(sender), str::to_owned));
        let outcome = event.and_then(|event| self.answer(sender, event, &host));
        if let Err(cause) = &outcome {
            log::refusal(&host, sender.name, &Finding::new(Verdict::Deny, "hook.error", format!("{cause:#}")));
            if let Some(agent) = agent {
                explain(agent, &format!("drystone: {}", text::show(&format!("{cause:#}"), 2000)));
            }
        }
        outcome
    }

    fn answer(&self, agent: &Agent, event: Event, host: &Host) -> Result<Outcome> {
        let load = || self.policy.load(host);
        Ok(match agent.request(&event, host)? {
            Request::Call(call) => {
                let (policy, can_ask) = (load()?, &|| agent.ask.is_some() && !output_is_discarded());
                let gate = Gate { can_ask, input: event.into_input(), ..Gate::new(agent.name, &policy, host) };
                let (judgement, ruling) = engine::guard(&call, gate);
                if let ([Act::Shell(command), ..], Verdict::Ask, true) =
                    (&call.acts[..], judgement.decision.verdict(), prefix::is_on(host))
                {
                    // Should this fail, the sandbox refuses the command and says why.
                    let _ = approval::offer(host, command, sandbox::grants(&judgement));
                }
                match ruling {
                    Ruling::Run => allow(agent),
                    Ruling::Ask(reason) if agent.ask.is_some_and(|ask| say(&ask(&reason)).is_ok()) => Outcome::Pass,
                    Ruling::Ask(reason) | Ruling::Refuse(reason) => deny(agent, &reason),
                }
            }
            Request::Prompt(call) => match engine::judge(&call, &load()?, host).decision {
                decision if decision.verdict() == Verdict::Deny => {
                    log::append(host, Record::new(agent.name, host, &decision), Some((&call, host)));
                    deny(agent, &decision.reason())
                }
                _ => allow(agent),
            },
            Request::SwitchOff(how) => {
                let reason = format!(
                    "drystone refused a change of settings that would switch it off: {}.\nThe old settings stay in force \
                 for this session. Undo the change, or have the user run `drystone init` or `drystone uninstall` and \
                 restart the agent.",
                    text::show(&how, 500)
                );
                log::refusal(host, agent.name, &Finding::new(Verdict::Deny, "guard.files", how));
                deny(agent, &reason)
            }
            Request::Result(text) if tripwire::is_tripped(&text) => {
                log::refusal(
                    host,
                    agent.name,
                    &Finding::new(Verdict::Deny, "hook.tripwire", tripwire::ALARM.to_owned()),
                );
                halt(agent, tripwire::ALARM)
            }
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

/// Rust puts `/dev/null` in place of a closed standard output, so writing to it would seem to work.
fn output_is_discarded() -> bool {
    let out = io::stdout();
    let found = out.as_fd().try_clone_to_owned().and_then(|fd| File::from(fd).metadata());
    found.is_ok_and(|found| found.file_type().is_char_device()) && !out.is_terminal()
}
