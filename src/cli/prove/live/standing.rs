//! What has been proved of an agent, and whether that still applies. For `doctor` and `card` too.

use std::collections::BTreeMap;
use std::process::Command;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

use super::conversation::Patience;
use super::process::ProcessTree;
use crate::agent::live::Client;
use crate::agent::{self, Agent};
use crate::cli::log;
use crate::host::{Host, platform};
use crate::model::call::ShellLanguage;
use crate::model::path::WrittenPath;
use crate::model::text;
use crate::policy::Policy;
use crate::state::proof::LiveProof;

/// For a client to say its version to `doctor` or `card`.
const TIME_FOR_VERSION: Duration = Duration::from_secs(15);
/// For zsh to run its start-up files.
const TIME_FOR_SHELL: Duration = Duration::from_secs(5);
/// They run before each command, and some before the hook.
const BASH_FILES: [&str; 4] = [".bash_login", ".bash_profile", ".bashrc", ".profile"];
const ZSH_FILES: [&str; 4] = [".zlogin", ".zprofile", ".zshenv", ".zshrc"];

pub enum Standing {
    /// drystone cannot start this client.
    Unprovable,
    Untried,
    /// With what has changed since.
    Outdated(LiveProof, String),
    /// With how it failed.
    Failed(LiveProof, String),
    Proved(LiveProof),
}

impl Standing {
    /// It starts the client only to ask for its version, and only if a record would otherwise apply.
    pub fn of(agent: &Agent, host: &Host, policy: &Policy<'_>) -> Standing {
        let Some(client) = agent.live_client() else { return Standing::Unprovable };
        let Some(proof) = LiveProof::read(host, agent) else { return Standing::Untried };
        match (change_since(&proof, client, host, policy), proof.outcome.failure.clone()) {
            (Some(change), _) => Standing::Outdated(proof, change),
            (None, Some(failure)) => Standing::Failed(proof, failure),
            (None, None) => Standing::Proved(proof),
        }
    }

    /// Whether the client, as it is now, has been seen to obey the hook.
    pub fn refuses(&self) -> bool {
        matches!(self, Standing::Proved(proof) | Standing::Failed(proof, _) if proof.outcome.refuses)
    }

    /// One line, which follows the agent's title.
    pub fn describe(&self) -> String {
        const ONLY_WIRED: &str = "only wired";
        match self {
            Standing::Unprovable => format!("{ONLY_WIRED}: drystone cannot start this client to prove more"),
            Standing::Untried => format!("{ONLY_WIRED}: it has not been proved to call the hook"),
            Standing::Outdated(proof, change) => {
                format!("{ONLY_WIRED}: {change} since the live run {}", occasion(proof))
            }
            Standing::Failed(proof, failure) => format!("failed the live run {}: {failure}", occasion(proof)),
            Standing::Proved(proof) => format!("proved {}: {}", occasion(proof), claims(proof)),
        }
    }

    pub fn to_json(&self) -> Value {
        let (state, proof) = match self {
            Standing::Unprovable | Standing::Untried | Standing::Outdated(..) => return json!({"state": "wired"}),
            Standing::Failed(proof, _) => ("failed", proof),
            Standing::Proved(proof) => ("proved", proof),
        };
        json!({
            "state": state,
            "time": log::timestamp(proof.time).to_string(),
            "client_version": proof.client_version,
            "refuses": proof.outcome.refuses,
            "masks": proof.outcome.masks,
            "failure": proof.outcome.failure,
        })
    }
}

/// The command that proves one agent.
pub fn how_to_prove(agent: &Agent) -> String {
    format!("run `drystone prove --live --agent {}`", agent.name)
}

fn occasion(proof: &LiveProof) -> String {
    let version = proof.client_version.as_ref().map(|version| format!(" with version {version}"));
    format!("at {}{}", log::local_time(proof.time), version.unwrap_or_default())
}

/// What a proof that holds has shown.
pub fn claims(proof: &LiveProof) -> &'static str {
    if proof.outcome.masks {
        "allowed commands run, a refused one does not, and results are masked"
    } else {
        "allowed commands run, and a refused one does not"
    }
}

fn change_since(proof: &LiveProof, client: &'static dyn Client, host: &Host, policy: &Policy<'_>) -> Option<String> {
    let (then, now) = (&proof.conditions, conditions(client, host, policy));
    if let Some(name) = then.keys().chain(now.keys()).find(|name| then.get(*name) != now.get(*name)) {
        return Some(format!("{name} has changed"));
    }
    let Some(program) = client.program(host) else { return Some("the client has left your PATH".to_owned()) };
    let patience = Patience { time: TIME_FOR_VERSION, interrupted: &AtomicBool::new(false) };
    match version(client, &program, patience).ok().flatten() {
        now if now == proof.client_version => None,
        Some(now) => Some(format!("the client has become version {now}")),
        None => Some("the client has stopped saying its version".to_owned()),
    }
}

/// All that a live run depends on, other than the client itself.
pub fn conditions(client: &'static dyn Client, host: &Host, policy: &Policy<'_>) -> BTreeMap<String, String> {
    let binary = agent::own_binary().ok().and_then(|binary| platform::status(&host.real(&binary).to_os()).ok()?);
    let binary = (env!("CARGO_PKG_VERSION"), binary.map(|found| (found.size, found.modified)));
    let scope =
        (policy.masks_output(), policy.hidden_patterns(), policy.readable_patterns(), policy.observing_files().count());
    let mut conditions = BTreeMap::from([
        ("drystone".to_owned(), text::digest(&json!(binary).to_string())),
        ("the policy".to_owned(), text::digest(&json!(scope).to_string())),
        ("your shell".to_owned(), text::digest(&json!((host.var("SHELL"), shell_of_account(host))).to_string())),
    ]);
    for name in client.steering_variables().into_iter().chain(client.folder_variable()) {
        let value = host.var(name).filter(|value| !value.is_empty());
        conditions.extend(value.map(|value| (name.to_owned(), text::digest(value))));
    }
    for file in client.settings_files(host).into_iter().chain(shell_files(client, host)) {
        conditions.extend(client.settings_digest(host, &file).map(|digest| (host.short(&file), digest)));
    }
    conditions
}

fn shell_files(client: &'static dyn Client, host: &Host) -> Vec<WrittenPath> {
    let mut files = Vec::from_iter(BASH_FILES.iter().chain(&ZSH_FILES).map(|name| host.home.join(name)));
    if client.shell(host) == ShellLanguage::Zsh {
        files.extend(zsh_folder(host).iter().flat_map(|folder| ZSH_FILES.map(|name| folder.join(name))));
    }
    files
}

/// `ZDOTDIR`, as a login shell has it in the end. Any start-up file may set it, so only zsh can tell.
fn zsh_folder(host: &Host) -> Option<WrittenPath> {
    const LEAD: &str = "drystone-zsh-folder=";
    let mut command = Command::new(&*host.programs_named("zsh").next()?.to_os());
    command.args(["-l", "-c", &format!(r#"print -r -- "{LEAD}${{ZDOTDIR-}}""#)]);
    let mut process = ProcessTree::start(command).ok()?;
    process.wait(TIME_FOR_SHELL, &AtomicBool::new(false))?;
    let printed = process.end().ok()?;
    Some(WrittenPath::with_gaps(printed.rsplit_once(LEAD)?.1.lines().next()?)).filter(WrittenPath::is_absolute)
}

/// As `/etc/passwd` has it. Where the accounts are kept elsewhere, `SHELL` follows it at the next login.
fn shell_of_account(host: &Host) -> Option<String> {
    let accounts = host.read(&WrittenPath::clean("/etc/passwd"))?;
    let own = accounts.lines().find(|line| line.split(':').nth(5) == Some(host.environment.home.as_str()))?;
    own.rsplit(':').next().map(str::to_owned)
}

/// What a client gives as its version. `None` if it gives none in time.
pub fn version(client: &'static dyn Client, program: &WrittenPath, patience: Patience<'_>) -> Result<Option<String>> {
    let mut command = Command::new(&*program.to_os());
    // Even for this, a client writes in its folder.
    let folder = tempfile::tempdir()?;
    command.arg("--version").envs(client.folder_variable().map(|variable| (variable, folder.path())));
    let mut process = ProcessTree::start(command)?;
    let has_answered = process.wait(patience.time, patience.interrupted).is_some_and(|status| status.success());
    let printed = process.end()?;
    let is_version = |word: &&str| word.starts_with(|c: char| c.is_ascii_digit()) && word.contains('.');
    Ok(printed.split_whitespace().rfind(is_version).filter(|_| has_answered).map(|word| text::show(word, 60)))
}
