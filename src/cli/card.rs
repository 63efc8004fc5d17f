//! `drystone card`: what an agent can reach, what enforces that, which keys it holds, and what can be undone.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;

use anyhow::Result;
use serde_json::{Value, json};

use super::prove::WiredHook;
use super::{Outcome, files, paint, say};
use crate::agent::{AGENTS, prefix};
use crate::host::Host;
use crate::policy::{Limit, Policy, Verdict};
use crate::words::some_of;
use crate::{journal, limits, sandbox, secret, text};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  drystone card
  drystone card --policy nightly.toml --markdown")]
pub struct Card {
    #[command(flatten)]
    policy: super::JobPolicy,
    /// Print Markdown
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// One of the card's four lines.
#[derive(Default)]
struct Part {
    /// A label and its text, for a person. A row with no label goes on from the one before.
    rows: Vec<(String, String)>,
    /// The same in full, for a script.
    facts: Value,
    /// What is open, and how to close it. Only the first may quote text from outside.
    gaps: Vec<(String, String)>,
}

impl Part {
    fn row(&mut self, label: &str, words: &str) {
        self.rows.push((label.to_owned(), text::show(if words.is_empty() { "none" } else { words }, 1000)));
    }

    fn gap(&mut self, what: &str, fix: &str) {
        self.gaps.push((text::show(what, 1000), fix.to_owned()));
    }
}

impl Card {
    pub fn run(&self) -> Result<Outcome> {
        let host = super::host()?;
        let job = self.policy.file()?;
        let policy = Policy::load(&host, job.as_deref())?;
        let limits = policy.limits();
        let (mut enforcement, is_judged, is_walled) = enforcement(&host, &policy, &limits);
        if job.is_some() && job.as_deref() != host.var("DRYSTONE_POLICY") {
            let fix = "start the agent with DRYSTONE_POLICY set to it, or with `drystone run --policy`";
            enforcement.gap("the job's policy holds only for an agent that is given it", fix);
        }
        let parts = [
            ("Reach", reach(&host, &limits)),
            ("Enforcement", enforcement),
            ("Keys", keys(&host, &policy, is_walled)),
            ("Undo", undo(&host, is_judged)),
        ];
        let mut card = json!({"version": 1, "project": host.project, "policy": job});
        let mut lines = Vec::new();
        for (title, Part { rows, mut facts, gaps }) in parts {
            facts["gaps"] = gaps.iter().map(|(what, fix)| json!({"gap": what, "fix": fix})).collect();
            card[title.to_lowercase()] = facts;
            if self.markdown {
                lines.push(format!("\n## {title}\n"));
                for (label, words) in &rows {
                    match lines.last_mut().filter(|_| label.is_empty()) {
                        Some(line) => *line += &format!("; {}", as_markdown(words)),
                        None => lines.push(format!("- {label}: {}", as_markdown(words))),
                    }
                }
                lines.extend(gaps.iter().map(|(what, fix)| format!("- **Gap:** {}. Fix: {fix}", as_markdown(what))));
            } else {
                let mark = paint(&host, Verdict::Ask, "gap");
                lines.push(format!("\n{title}"));
                lines.extend(rows.iter().map(|(label, words)| format!("  {label:21}{words}")));
                lines.extend(gaps.iter().map(|(what, fix)| format!("  {mark} {what}\n      fix: {fix}")));
            }
        }
        say(if self.json { format!("{card:#}") } else { lines.join("\n") }.trim_start())?;
        Ok(Outcome::Pass)
    }
}

fn as_markdown(words: &str) -> String {
    let escape = |c: char| "\\`*_[]<>&|~$@".contains(c).then_some('\\');
    words.chars().flat_map(|c| escape(c).into_iter().chain([c])).collect()
}

/// A limit's name as a key of the JSON output.
fn key(limit: &Limit) -> String {
    limit.name.replace([' ', '-'], "_")
}

fn reach(host: &Host, limits: &[Limit]) -> Part {
    let mut part = Part::default();
    part.row("project", &host.project);
    for limit in limits {
        let terms = limit.terms.iter().map(|(word, entries)| format!("{word} {}", some_of(entries)).trim().to_owned());
        part.row(limit.name, &terms.collect::<Vec<_>>().join("; "));
        let terms: Value =
            limit.terms.iter().map(|(word, entries)| json!({"term": word, "entries": entries})).collect();
        part.facts["limits"][key(limit)] = json!({"in_force": limit.in_force, "terms": terms});
        match limit.name {
            _ if limit.in_force => {}
            "outside reads" => part.gap("files outside the project can be read", "set [outside] `read = \"ask\"`"),
            "outside writes" => part.gap("files outside the project can be changed", "set [outside] `write = \"ask\"`"),
            "network" => part.gap("any host can be reached", "set [network] `default = \"ask\"`, with an `allow` list"),
            _ => {}
        }
    }
    part
}

/// Also says whether any agent's calls are judged, and whether every agent's commands run inside the wall.
fn enforcement(host: &Host, policy: &Policy<'_>, limits: &[Limit]) -> (Part, bool, bool) {
    let (mut part, kernel) = (Part::default(), sandbox::kernel());
    // Each way in which work is done: its name, its label, and whether the hook and the kernel see it.
    let (mut ways, mut unwalled) = (Vec::new(), Vec::new());
    for agent in AGENTS {
        let hook = WiredHook::find(agent, host);
        if hook.is_none() && !agent.is_used(host) {
            continue;
        }
        let works =
            |hook: WiredHook<'_>| hook.fault.is_none() && hook.check_runs(policy, &AtomicBool::default()).is_ok();
        let is_hooked = hook.is_some_and(works);
        if !is_hooked {
            let fix = format!("run `drystone init --agent {}`; `drystone doctor` has the cause", agent.name);
            part.gap(&format!("{} does not call a working hook", agent.title), &fix);
        } else if let Some(step) = agent.trust {
            part.gap(&format!("{} may skip a hook that you have not trusted", agent.title), step);
        }
        if agent.name == "claude" && kernel.is_ok() && prefix::wired(host).is_some_and(|it| host.is_executable(&it)) {
            ways.push(("claude_shell", "Claude Code's shell", is_hooked, true));
            ways.push((agent.name, "Claude Code's tools", is_hooked, false));
        } else {
            ways.push((agent.name, agent.title, is_hooked, false));
            unwalled.push(agent.title);
        }
    }
    let is_judged = ways.iter().any(|(_, _, is_hooked, _)| *is_hooked);
    let is_walled = unwalled.is_empty() && !ways.is_empty();
    if ways.is_empty() {
        ways.push(("any", "any agent", false, false));
        part.gap("no agent is wired here", "run `drystone init`");
    }
    match &kernel {
        Err(cause) => part.gap(cause, "run the agent in a container or a virtual machine"),
        Ok(_) if unwalled.is_empty() => {}
        Ok(_) => part.gap(
            &format!("no kernel wall holds what builds and compiled programs do for {}", unwalled.join(", ")),
            "run `drystone init --sandbox` for Claude Code, or start an agent with `drystone run --`",
        ),
    }
    ways.extend(kernel.is_ok().then_some(("run", "under drystone run", true, true)));
    for (name, label, is_hooked, is_walled) in ways {
        let mut held: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        for limit in limits {
            let holder = match () {
                () if !limit.in_force => "nothing",
                () if is_walled && limit.suits_kernel => "kernel",
                // The wall judges each command as the hook would, but never sees a tool's name.
                () if is_hooked && (name, limit.name) != ("run", "tools") => "hook",
                () => "nothing",
            };
            held.entry(holder).or_default().push(limit.name);
            part.facts["holders"][name][key(limit)] = json!(holder);
        }
        let holders = ["kernel", "hook", "nothing"].into_iter().filter_map(|it| Some((it, held.get(it)?)));
        for (index, (holder, names)) in holders.enumerate() {
            part.row(if index == 0 { label } else { "" }, &format!("{holder}: {}", names.join(", ")));
        }
    }
    for file in policy.observing_files().map(|file| files::short(host, file)) {
        part.gap(&format!("{file} is in observe mode, where only the fixed rules hold"), "remove its `mode` line");
    }
    (part, is_judged, is_walled)
}

fn keys(host: &Host, policy: &Policy<'_>, is_walled: bool) -> Part {
    let mut part = Part::default();
    let variables = host.vars().filter(|(name, value)| secret::is_secret(name, value)).map(|(name, _)| name);
    let (passed, others): (Vec<&str>, Vec<&str>) = variables.partition(|name| policy.passes_key(name));
    let note = if is_walled { "withheld by the sandbox" } else { "every command gets them" };
    part.row("variables", &if others.is_empty() { String::new() } else { format!("{} ({note})", some_of(&others)) });
    if !passed.is_empty() {
        part.row("passed variables", &format!("{} (let through by [keys] pass)", some_of(&passed)));
    }
    if !others.is_empty() && !is_walled {
        let fix = "unset them, or use the sandbox, which withholds all but `[keys] pass`";
        part.gap("programs that the agent starts inherit secret variables", fix);
    }
    let (withheld, exposed) = if is_walled { (others, Vec::new()) } else { (Vec::new(), others) };
    part.facts["variables"] = json!({"exposed": exposed, "withheld": withheld, "passed": passed});
    for (label, found) in [("credential stores", policy.credential_stores()), ("secret files", policy.secret_files())] {
        let names: Vec<String> = found.iter().map(|(file, _)| files::short(host, file)).collect();
        let open: Vec<&String> = names.iter().zip(&found).filter(|(_, found)| !found.1).map(|(name, _)| name).collect();
        part.row(label, &some_of(&names));
        if !open.is_empty() {
            let fix = "remove the `readable` entry, `[builtin]` line or observe mode that opens it";
            part.gap(&format!("the policy lets the agent read {}", some_of(&open)), fix);
        }
        part.facts[label.replace(' ', "_")] = json!({"found": names, "readable": open});
    }
    part
}

fn undo(host: &Host, is_judged: bool) -> Part {
    let mut part = Part::default();
    let git = host.repository(&host.project);
    let remotes = git.as_ref().and_then(|git| git.ask(&host.project, &["remote"]));
    let remotes: Vec<&str> = remotes.as_deref().unwrap_or_default().lines().collect();
    let (snapshots, megabytes) = (journal::snapshot::list(host).len(), limits::SNAPSHOT_BYTES >> 20);
    let saved = format!("what a judged call destroys that git cannot give back, up to {megabytes} MiB a call");
    part.row("saved", if is_judged { &saved } else { "nothing" });
    part.row("snapshots", &format!("{snapshots}, each kept for up to {} days", limits::SNAPSHOT_DAYS));
    if !is_judged {
        part.gap("nothing is saved until an agent calls the hook", "run `drystone init`");
    }
    part.row("git", if git.is_some() { "a repository" } else { "" });
    part.row("remotes", &some_of(&remotes));
    part.facts = json!({"saves": is_judged, "snapshots": snapshots, "repository": git.is_some(), "remotes": remotes});
    if git.is_none() {
        part.gap("there is no history to go back to", "run `git init`, and commit");
    } else if remotes.is_empty() {
        part.gap("the history is on this disk alone", "run `git remote add`, and push");
    }
    part
}
