//! Wiring the worktrees that are made after `init`, for the clients that look for their settings in the worktree alone.
//!
//! A hook of git's does it. That is `post-index-change`, which git also runs when it fills a new worktree. The more usual
//! `post-checkout` is no choice: Git LFS has it, or else fails to install itself when it finds another one there.

use anyhow::Result;

use super::files::Edit;
use super::settings::{Commands, Settings, nameable};
use super::worktrees::other_worktrees;
use crate::agent::{self, AGENTS, Agent, Scope};
use crate::host::{Host, Ignored, Stamp, TICK};
use crate::model::path::{Kind, WrittenPath};
use crate::model::tree::IgnoreFiles;
use crate::state::history::milliseconds;

const HEAD: &str = "#!/bin/sh\n# Added by drystone init, to wire the agents in each new worktree.\n";

fn hook_file(host: &Host) -> Option<WrittenPath> {
    Some(host.own_repository()?.common_folder().join("hooks/post-index-change"))
}

/// git keeps a worktree locked while it makes it.
fn hook_text(binary: &str) -> String {
    let is_new = r#"[ "$1" = 1 ] && [ -f "${GIT_DIR-}/locked" ]"#;
    format!("{HEAD}{is_new} && {} init --new-worktree >/dev/null 2>&1\nexit 0\n", shell_words::quote(binary))
}

/// Whether the hook's file is drystone's, or `None` if there is no such file.
fn is_ours(host: &Host, file: &WrittenPath) -> Option<bool> {
    host.kind(file)?;
    Some(host.read(&host.real(file)).is_some_and(|text| text.starts_with(HEAD)))
}

/// Whether a new worktree would lack this clone's own wiring for an agent.
fn is_left_out(host: &Host, agent: &Agent) -> bool {
    let has_main = host.own_repository().is_some_and(|git| git.common_folder().name() == ".git");
    !(agent.wiring.reads_main_worktree && has_main)
}

fn has_own_wiring(host: &Host, agent: &Agent) -> bool {
    Settings::read(host, &agent.wiring, Scope::Local)
        .is_ok_and(|settings| settings.is_wired() && agent.wiring.shared_binary(&settings.content).is_none())
}

/// Adds git's hook for an agent that is getting wiring of the clone's own in `file`. Returns a note if that cannot work.
pub fn prepare(host: &Host, agent: &Agent, file: &WrittenPath, edits: &mut Vec<Edit>) -> Result<Option<String>> {
    let Some(hook) = hook_file(host).filter(|_| is_left_out(host, agent)) else { return Ok(None) };
    let obstacle = if host.own_repository().is_some_and(|git| git.tracks(&host.real(file)).is_yes()) {
        format!("git tracks {}", host.short(file))
    } else if !host.git_settings(&host.project, "core.hooksPath").is_empty() {
        "core.hooksPath is set".to_owned()
    } else if is_ours(host, &hook) == Some(false) {
        format!("{} is taken", host.short(&hook))
    } else {
        if edits.iter().all(|edit| edit.file != hook) {
            let text = hook_text(&nameable(&agent::own_binary()?)?);
            edits.push(Edit::new(&hook, Some(text), "wires each new worktree"));
        }
        return Ok(None);
    };
    Ok(Some(format!(
        "{} will not be wired in a new worktree, because {obstacle}. Run `drystone init` after you add one, or wire it \
         with --shared or --user",
        agent.title
    )))
}

/// The removal of git's hook, if no agent needs it once the files `unwired` have lost their wiring.
pub fn removal(host: &Host, unwired: &[WrittenPath]) -> Option<Edit> {
    let hook = hook_file(host).filter(|hook| is_ours(host, hook) == Some(true))?;
    let needs_it = |agent: &Agent| {
        is_left_out(host, agent)
            && has_own_wiring(host, agent)
            && !unwired.contains(&(agent.wiring.file)(host, Scope::Local))
    };
    (!AGENTS.iter().any(needs_it)).then(|| Edit::new(&hook, None, "new worktrees are no longer wired"))
}

/// For after a call, in which git may have run no hook: a client may switch hooks off for its commands. `time` is in
/// milliseconds since 1970.
pub fn wire_those_made_since(host: &Host, time: u64) -> Result<()> {
    let list = host.own_repository().and_then(|git| Stamp::of(&git.common_folder().child("worktrees")).ok()?);
    if list.is_none_or(|list| milliseconds(list.modified) + (TICK.as_millis() as u64) < time) {
        return Ok(());
    }
    host.forget();
    other_worktrees(host).iter().try_for_each(wire)
}

/// Wires the worktree that git has just made. It only adds files that git ignores, so the worktree stays clean, and
/// `git worktree remove` takes it as it would otherwise.
pub fn wire(host: &Host) -> Result<()> {
    // The sandbox would refuse the wiring, and say so in git's output.
    if host.is_in_sandbox() {
        return Ok(());
    }
    let others = other_worktrees(host);
    for agent in AGENTS.iter().filter(|agent| is_left_out(host, agent)) {
        if !others.iter().any(|there| has_own_wiring(there, agent)) {
            continue;
        }
        let Ok(settings) = Settings::read(host, &agent.wiring, Scope::Local) else { continue };
        let is_free = |file: &WrittenPath| {
            host.kind(file).is_none() && Ignored::new(host).names(IgnoreFiles::Git, &host.real(file), Kind::File)
        };
        if is_free(&settings.file) && agent.wiring.fault(host).is_some() {
            let mut edits = Vec::new();
            settings.wire(&settings.binary(None)?, Commands::AsBefore, agent, &mut edits)?;
            edits.retain(|edit| edit.purpose.is_none() || is_free(&edit.file));
            edits.iter().try_for_each(|edit| edit.make(host))?;
        }
    }
    Ok(())
}
