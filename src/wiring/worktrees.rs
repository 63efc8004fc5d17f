//! Keeping the wiring in place beyond one checkout: in the clone's other worktrees, and on a branch that lacks it.

use anyhow::Result;

use super::files::{self, Edit};
use super::settings::{Commands, Settings};
use crate::agent::{self, AGENTS, Agent, Scope};
use crate::host::Host;
use crate::state::history::{Changed, Store};

/// The machine as an agent would see it that is started in each of the project's other worktrees.
pub fn other_worktrees(host: &Host) -> Vec<Host> {
    let mut environment = host.environment.clone();
    environment.variables.remove(agent::prefix::PROJECT_VARIABLE);
    let roots =
        host.projects().into_iter().filter(|root| *root != host.project && host.kind(&root.child(".git")).is_some());
    roots.map(|root| Host::new(environment.clone(), &root)).collect()
}

/// Adds the edits that wire an agent in another worktree, as it is being wired with `scope` in this one.
pub fn wire_worktree(
    there: &Host,
    agent: &Agent,
    scope: Scope,
    commands: Commands,
    edits: &mut Vec<Edit>,
) -> Result<()> {
    let wiring = &agent.wiring;
    let is_committed =
        Settings::read(there, wiring, Scope::Shared).is_ok_and(|it| wiring.shared_binary(&it.content).is_some());
    if is_committed && commands == Commands::AsBefore {
        return Ok(());
    }
    // Its branch has no shared wiring, so it gets wiring of its own, unless the client has only one file for both.
    let mut settings = Settings::read(there, wiring, Scope::Local)?;
    if scope == Scope::Shared && settings.file == (wiring.file)(there, Scope::Shared) {
        settings.scope = Scope::Shared;
    }
    settings.wire(&settings.binary(None)?, commands, agent, edits)
}

/// Gives this clone wiring of its own for each agent whose wiring a call has taken away, and returns their titles.
pub fn restore_wiring(host: &Host, changes: &[Changed], store: &Store) -> Result<Vec<&'static str>> {
    let mut restored = Vec::new();
    let settings_files: Vec<&Changed> = changes.iter().filter(|change| change.path.as_str().contains("/.")).collect();
    for agent in AGENTS.iter().filter(|_| !settings_files.is_empty()) {
        let wiring = &agent.wiring;
        let files = [Scope::Local, Scope::Shared].map(|scope| (wiring.file)(host, scope));
        let had_hook = |change: &Changed| {
            let bytes = store.read(change.before.as_ref()?).ok()?;
            Some(wiring.unwire(&mut wiring.parse(std::str::from_utf8(&bytes).ok()?).ok()?))
        };
        let was_wired =
            settings_files.iter().any(|change| files.contains(&change.path) && had_hook(change) == Some(true));
        if !was_wired {
            continue;
        }
        host.forget();
        if wiring.commands(host).is_empty() {
            let _lock = files::lock(host);
            let mut edits = Vec::new();
            let settings = Settings::read(host, wiring, Scope::Local)?;
            settings.wire(&settings.binary(None)?, Commands::AsBefore, agent, &mut edits)?;
            edits.iter().try_for_each(|edit| edit.make(host))?;
            restored.push(agent.title);
        }
    }
    Ok(restored)
}
