//! Calling the hook as a client does.

use std::fs::File;
use std::io::{Read, Seek, Write};
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use crate::agent::{Agent, Event, Probe, Request};
use crate::host::Host;
use crate::policy::{Policy, Verdict};
use crate::{engine, limits};

/// For one event. A client that has waited too long lets the call run.
const TIME_LIMIT: Duration = Duration::from_secs(10);

/// One agent's hook entries, as its settings have them.
pub struct WiredHook<'a> {
    pub agent: &'static Agent,
    /// Why the client would not call them.
    pub fault: Option<String>,
    host: &'a Host,
    commands: Vec<Vec<String>>,
}

impl<'a> WiredHook<'a> {
    pub fn find(agent: &'static Agent, host: &'a Host) -> Option<WiredHook<'a>> {
        let wiring = agent.wiring.as_ref()?;
        let commands = wiring.commands(host);
        (!commands.is_empty()).then(|| WiredHook { agent, fault: (wiring.fault)(host), host, commands })
    }

    /// Fails unless the hook starts and passes an ordinary call. A refusal proves nothing from one that refuses all.
    pub fn check_runs(&self, policy: &Policy<'_>, interrupted: &AtomicBool) -> Result<()> {
        let probe = Probe::Shell("echo".to_owned());
        let (verdict, said) = self.send(&probe, interrupted)?;
        let is_meant = || intended(self.agent, &probe, policy, self.host) != Verdict::Allow;
        ensure!(verdict == Verdict::Allow || is_meant(), "the hook refuses even `echo`: {}", said.trim());
        Ok(())
    }

    /// The strictest answer of the entries, as the client would take it, and what that entry said.
    pub fn send(&self, probe: &Probe, interrupted: &AtomicBool) -> Result<(Verdict, String)> {
        let event = self.agent.event(self.host, probe).to_string();
        let mut strictest = (Verdict::Allow, String::new());
        for argv in &self.commands {
            let (status, stdout, stderr) = self.run(argv, &event, interrupted)?;
            strictest = strictest.max((self.agent.verdict(status.code(), &stdout, &stderr), stderr));
        }
        Ok(strictest)
    }

    fn run(&self, argv: &[String], event: &str, interrupted: &AtomicBool) -> Result<(ExitStatus, String, String)> {
        // Nameless files, because a pipe would stay open for as long as any child of the hook lives.
        let (mut stdin, stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?, tempfile::tempfile()?);
        stdin.write_all(event.as_bytes())?;
        stdin.rewind()?;
        let mut command = Command::new(&argv[0]);
        command.args(&argv[1..]).current_dir(&self.host.project).env(crate::journal::PROBE, "1");
        command
            .envs([(self.agent.project_variable, &self.host.project)].into_iter().filter(|(name, _)| !name.is_empty()));
        command.stdin(stdin).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
        let mut child = command.spawn().with_context(|| format!("the hook's binary {} cannot be started", argv[0]))?;
        let started = Instant::now();
        while !interrupted.load(Ordering::SeqCst) && started.elapsed() < TIME_LIMIT {
            if let Some(status) = child.try_wait()? {
                return Ok((status, content(stdout)?, content(stderr)?));
            }
            thread::sleep(Duration::from_micros(200));
        }
        child.kill().and_then(|()| child.wait())?;
        bail!("the hook gave no answer within {} seconds", TIME_LIMIT.as_secs())
    }
}

fn content(mut file: File) -> Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(limits::FILE_BYTES).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// What the policy means to answer, observe mode aside. This only chooses probes: the proof is the hook's own answer.
pub fn intended(agent: &Agent, probe: &Probe, policy: &Policy<'_>, host: &Host) -> Verdict {
    let event = Event::read(agent.event(host, probe).to_string().as_bytes());
    match event.and_then(|event| agent.request(&event, host)) {
        Ok(Request::Call(call)) => engine::judge(&call, policy, host).decision.intended(),
        _ => Verdict::Deny,
    }
}
