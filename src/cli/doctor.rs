//! `drystone doctor`: what leaves an agent unguarded, what is worth knowing, and how to mend each.

use std::collections::HashMap;
use std::sync::atomic::AtomicBool;

use anyhow::{Result, ensure};

use super::prove::WiredHook;
use super::{Outcome, files, init, paint, say};
use crate::agent::{AGENTS, Agent, Probe, Scope, prefix};
use crate::host::{Host, POLICY_NAME};
use crate::journal::{halt, log};
use crate::policy::{Policy, Verdict};
use crate::words::some_of;
use crate::{path, sandbox, text};

#[derive(clap::Args)]
#[command(after_help = "\
Exits 2 if a problem leaves an agent unguarded, and 0 if there are only warnings.

Example:
  drystone doctor")]
pub struct Doctor {}

impl Doctor {
    pub fn run(&self) -> Result<Outcome> {
        let host = super::host()?;
        let mut report = Report { host: &host, lines: vec!["Policy".to_owned()], problems: 0 };
        let policy = Policy::load(&host, None);
        match &policy {
            Ok(policy) => report.policy(policy),
            Err(cause) => report.problem(&format!("{cause:#}"), "mend that file. Until then, every call is refused"),
        }
        let halt = halt::current(&host);
        if let Some(option) = halt.map(halt::Reach::option) {
            let what = format!("`drystone stop{option}` has halted every call");
            report.warning(&what, &format!("run `drystone resume{option}` when it is safe"));
        }
        let projects = host.projects();
        let calls = log::read(&host).filter(|record| record.message.is_none() && projects.contains(&record.project));
        let last_calls: HashMap<String, u64> = calls.map(|record| (record.agent, record.time)).collect();
        let agents = AGENTS.iter().map(|agent| (agent, WiredHook::find(agent, &host)));
        let agents: Vec<_> = agents.filter(|(agent, hook)| hook.is_some() || agent.is_used(&host)).collect();
        if agents.is_empty() {
            report.lines.push("\nAgents".to_owned());
            report.problem("no agent is wired to the hook here", "run `drystone init`");
        }
        for (agent, hook) in &agents {
            report.lines.push(format!("\n{}", agent.title));
            report.wiring(agent, hook.as_ref(), policy.as_ref().ok().filter(|_| halt.is_none()));
            report.last_call(last_calls.get(agent.name));
            report.gaps(agent);
        }
        report.lines.push("\nSandbox".to_owned());
        report.sandbox();
        let closing = match report.problems {
            0 => "No problem found. To see the hook refuse, run `drystone prove`.".to_owned(),
            1 => "1 problem needs mending.".to_owned(),
            count => format!("{count} problems need mending."),
        };
        say(&format!("{}\n\n{closing}", report.lines.join("\n")))?;
        Ok(if report.problems == 0 { Outcome::Pass } else { Outcome::Stop })
    }
}

struct Report<'a> {
    host: &'a Host,
    lines: Vec<String>,
    problems: usize,
}

impl Report<'_> {
    fn policy(&mut self, policy: &Policy<'_>) {
        let host = self.host;
        self.ok("it loads");
        for file in policy.observing_files().map(|file| files::short(host, file)) {
            let what = format!("{file} is in observe mode, which stops only what the fixed rules forbid");
            self.warning(&what, "remove its `mode` line when you have seen enough");
        }
        for file in policy.untrusted_files().map(|file| files::short(host, file)) {
            self.warning(
                &format!("this project is not trusted, so {file} can only tighten"),
                "read it, then run `drystone init`",
            );
        }
        let index = host.repository(&host.project).and_then(|git| git.ask(&host.project, &["ls-files", "-z"]));
        let tracked = index.as_deref().unwrap_or_default().split_terminator('\0');
        let hidden: Vec<&str> = tracked.filter(|file| policy.hides(&path::join(&host.project, file))).collect();
        if !hidden.is_empty() {
            self.warning(
                &format!("git tracks hidden files, so the history and every clone have them too: {}", some_of(&hidden)),
                "`git rm --cached` them and add them to .gitignore. Old commits still hold them",
            );
        }
    }

    fn wiring(&mut self, agent: &Agent, hook: Option<&WiredHook<'_>>, policy: Option<&Policy<'_>>) {
        let rewire = format!("run `drystone init --agent {}`", agent.name);
        let Some(hook) = hook else {
            let cause = agent.wiring.as_ref().and_then(|wiring| (wiring.fault)(self.host));
            return self.problem(&format!("it is used here, but not wired: {}", cause.unwrap_or_default()), &rewire);
        };
        self.ok("it is wired");
        // With a broken policy or a halt, even a sound binary refuses everything.
        match policy.map(|policy| answers(hook, policy)) {
            Some(Ok(())) => self.ok("the binary that its settings name is there, and answers"),
            Some(Err(cause)) => {
                return self.problem(&format!("{cause:#}"), &format!("install drystone again, then {rewire}"));
            }
            None => {}
        }
        match &hook.fault {
            Some(fault) => {
                self.problem(&format!("it will not call the hook: {fault}"), &format!("undo that, or {rewire}"))
            }
            None => self.ok("no setting switches the hook off"),
        }
        if let Some(step) = agent.trust {
            self.warning("it may skip a hook that you have not trusted", step);
        }
    }

    fn last_call(&mut self, time: Option<&u64>) {
        match time {
            _ if !log::is_on(self.host) => self.warning("its calls are not logged", &format!("unset {}", log::SWITCH)),
            Some(time) => self.ok(&format!("it last called the hook here at {}", super::log::local_time(*time))),
            None => self.warning("the log has no call from it in this project", "start it, and have it run a command"),
        }
    }

    fn sandbox(&mut self) {
        let (kernel, prefix) = (sandbox::kernel(), prefix::wired(self.host));
        match (&kernel, &prefix) {
            (Ok(powers), _) => self.ok(&format!("this kernel can enforce {powers}")),
            (Err(cause), None) => {
                self.warning(cause, "`drystone run --no-kernel` still judges an agent's shell commands")
            }
            (Err(cause), Some(_)) => self.problem(cause, "run `drystone uninstall`, then `drystone init`"),
        }
        match prefix {
            Some(launcher) if self.host.is_executable(&launcher) => {
                self.ok("Claude Code's shell commands run inside it")
            }
            Some(launcher) => {
                self.problem(&format!("{launcher} is gone, so no command can run"), "run `drystone init --sandbox`")
            }
            None if kernel.is_ok() => self.warning(
                "only the hook holds the policy, and it cannot see into a build or a compiled program",
                "run `drystone init --sandbox` for Claude Code, or start an agent with `drystone run --`",
            ),
            None => {}
        }
    }

    fn gaps(&mut self, agent: &Agent) {
        for (scope, option) in [(Scope::Local, ""), (Scope::User, " --user")] {
            // Settings or a policy that cannot be read have been reported already.
            let missing = agent.wiring.as_ref().and_then(|wiring| init::unimported(self.host, wiring, scope).ok());
            if let Some(missing) = missing.filter(|missing| !missing.is_empty()) {
                let what = format!("some of its deny rules are not yet imported: {}", some_of(&missing));
                self.warning(&what, &format!("run `drystone init --agent {}{option}`", agent.name));
            }
        }
        for (what, fix) in agent.unseen {
            self.warning(&format!("no hook event: {what}"), fix);
        }
    }

    fn ok(&mut self, what: &str) {
        self.add(Verdict::Allow, "ok", what, None);
    }

    fn warning(&mut self, what: &str, fix: &str) {
        self.add(Verdict::Ask, "warning", what, Some(fix));
    }

    fn problem(&mut self, what: &str, fix: &str) {
        self.problems += 1;
        self.add(Verdict::Deny, "problem", what, Some(fix));
    }

    fn add(&mut self, colour: Verdict, label: &str, what: &str, fix: Option<&str>) {
        self.lines.push(format!("  {} {}", paint(self.host, colour, &format!("{label:8}")), text::show(what, 1000)));
        self.lines.extend(fix.map(|fix| format!("           fix: {fix}")));
    }
}

/// Fails unless the hook passes an ordinary call and refuses a change to its policy, which no project can allow.
fn answers(hook: &WiredHook<'_>, policy: &Policy<'_>) -> Result<()> {
    let never = AtomicBool::new(false);
    hook.check_runs(policy, &never)?;
    let (verdict, said) = hook.send(&Probe::Write(POLICY_NAME.to_owned()), &never)?;
    ensure!(verdict != Verdict::Allow, "the hook does not refuse a change to the policy. {}", said.trim());
    Ok(())
}
