//! `drystone uninstall`.

use anyhow::Result;

use super::target::Target;
use super::{Outcome, say};
use crate::agent::{Agent, Scope};
use crate::host::Host;
use crate::model::path::WrittenPath;
use crate::state::policies;
use crate::wiring::files::{self, Edit};
use crate::wiring::worktrees::other_worktrees;
use crate::wiring::{Settings, new_worktrees};

#[derive(clap::Args)]
#[command(after_help = "\
With no option it removes this clone's wiring for every agent, or the committed one if the clone has none of its own.

Examples:
  drystone uninstall
  drystone uninstall --user")]
pub struct Uninstall {
    #[command(flatten)]
    target: Target,
}

impl Uninstall {
    pub fn run(&self) -> Result<Outcome> {
        let host = super::host()?;
        let is_wired = |wiring, scope| Settings::read(&host, wiring, scope).is_ok_and(|settings| settings.is_wired());
        let _lock = files::lock(&host);
        if self.target.managed {
            let (machine, agents) = self.target.machine(&host)?;
            self.remove(&host, &machine.unwire(&agents, &host)?)?;
            say(
                "note: saved copies stay, and may hold secrets such as .env. Each account deletes its own: drystone undo --forget --all",
            )?;
            return Ok(Outcome::Pass);
        }
        let agents = self.target.agents(|_| true)?;
        let worktrees = other_worktrees(&host);
        let mut edits = Vec::new();
        let mut unwired = Vec::new();
        // Some agents have one file for both.
        let is_teams = |wiring| Settings::read(&host, wiring, Scope::Local).is_ok_and(|it| it.is_for_team());
        let has_own = agents.iter().any(|it| is_wired(&it.wiring, Scope::Local) && !is_teams(&it.wiring));
        for agent @ Agent { wiring, .. } in &agents {
            let mut scope = self.target.scope();
            if scope == Scope::Local && has_own && is_teams(wiring) {
                continue;
            } else if scope == Scope::Local && !has_own && is_wired(wiring, Scope::Shared) {
                scope = Scope::Shared;
            }
            let file = (wiring.file)(&host, scope);
            match Settings::read(&host, wiring, scope) {
                Ok(settings) => settings.unwire(agent, &mut edits)?,
                // A file that never had the hook is none of our business, whatever state it is in.
                Err(_) if files::read(&file)?.is_none_or(|text| !text.contains("drystone")) => {}
                Err(cause) => return Err(cause),
            }
            unwired.push(file);
            for there in worktrees.iter().filter(|_| scope != Scope::User) {
                // What a worktree has from its own commits is not for this one to change.
                if let Ok(settings) = Settings::read(there, wiring, Scope::Local)
                    && !is_as_committed(there, &settings.file)
                {
                    settings.unwire(agent, &mut edits)?;
                }
            }
        }
        edits.extend(new_worktrees::removal(&host, &unwired));
        if self.target.agent.is_empty() && self.target.scope() != Scope::User {
            super::keep_from_git::remove_exclusions(&host, &mut edits)?;
        }
        self.remove(&host, &edits)?;
        if !self.target.dry_run && self.target.agent.is_empty() {
            host.projects().iter().for_each(|root| policies::forget(&host, root));
        }
        // An agent's empty folder, above the removed one of its plugins, would pass for a sign that it is used.
        let removed = edits.iter().filter(|edit| edit.content.is_none() && unwired.contains(&edit.file));
        for folder in removed.filter(|_| !self.target.dry_run).map(|edit| edit.file.parent()) {
            // A plugin with a manifest is one level further down.
            let levels = if folder.name() == "drystone" { 2 } else { 1 };
            let above = [folder.parent(), folder.parent().parent()].into_iter().take(levels);
            for above in above.take_while(|above| *above != *host.project && *above != *host.home) {
                let _ = std::fs::remove_dir(above.to_os());
            }
        }
        for Agent { wiring, .. } in agents {
            for (scope, option) in [(Scope::Shared, " --shared"), (Scope::Local, ""), (Scope::User, " --user")] {
                let file = (wiring.file)(&host, scope);
                if !unwired.contains(&file) && is_wired(wiring, scope) {
                    let name = host.short(&file);
                    say(&format!("note: {name} still has the hook. To remove that: drystone uninstall{option}"))?;
                    unwired.push(file);
                }
            }
        }
        super::forget::what_stays(&host, self.target.scope() == Scope::User).iter().try_for_each(|note| say(note))?;
        Ok(Outcome::Pass)
    }

    fn remove(&self, host: &Host, edits: &[Edit]) -> Result<()> {
        say(match self.target.apply(host, edits)? {
            false => "There is no wiring to remove.",
            true if self.target.dry_run => "Nothing was changed.",
            true => "The policy is kept. Restart any agent that is running.",
        })
    }
}

fn is_as_committed(host: &Host, file: &WrittenPath) -> bool {
    let real = host.real(file);
    host.own_repository().is_some_and(|git| git.tracks(&real).is_yes() && git.matches_index(&real).is_yes())
}
