//! `drystone init`.

mod first_checkpoint;
mod import;
mod notes;
mod policy;
mod wall;

use anyhow::{Context, Result, ensure};

use super::target::Target;
use super::{Outcome, say};
use crate::agent::{self, Agent, Scope, prefix};
use crate::host::{Host, platform};
use crate::model::text;
use crate::pattern::pasted;
use crate::policy::{Policy, SYSTEM_POLICY};
use crate::state::policies;
use crate::wiring::worktrees::{other_worktrees, wire_worktree};
use crate::wiring::{Commands, Settings, files, new_worktrees};
use import::Imported;
pub use import::unimported;
use policy::Addition;
use wall::Wall;

#[derive(clap::Args)]
#[command(after_help = "\
Without --agent it wires each agent that has files here, or else Claude Code.
It is safe to repeat, and keeps all else that the policy and the settings hold.

Examples:
  drystone init
  drystone init --hide restricted/ --build make --build cc
  drystone init --sandbox
  drystone init --agent codex --agent gemini
  drystone init --shared --install 'uv tool install /opt/wheels/drystone-*.whl'
  sudo drystone init --managed --dry-run")]
pub struct Init {
    /// Hide these files from the agent. The pattern is as in .gitignore, and a path starts at the current folder
    #[arg(long, value_name = "PATTERN")]
    hide: Vec<String>,
    /// Let this program build from hidden files
    #[arg(long, value_name = "PROGRAM")]
    build: Vec<String>,
    /// Have the kernel hold each of Claude Code's shell commands to the policy too (Linux and macOS). --hide does so on Linux
    #[arg(long, conflicts_with_all = ["shared", "user", "managed"])]
    sandbox: bool,
    /// With --hide: leave the sandbox off
    #[arg(long, conflicts_with = "sandbox")]
    no_sandbox: bool,
    /// With --shared: the command that a teammate who lacks drystone is told to run
    #[arg(long, value_name = "COMMAND", requires = "shared", value_parser = one_line)]
    install: Option<String>,
    /// For git's hook: wire the worktree that has just been made, as the clone's others are wired
    #[arg(long, hide = true, exclusive = true)]
    new_worktree: bool,
    #[command(flatten)]
    target: Target,
}

impl Init {
    pub fn run(&self) -> Result<Outcome> {
        let scope = self.target.scope();
        let host = super::host()?;
        if self.new_worktree {
            return new_worktrees::wire(&host).map(|()| Outcome::Pass);
        }
        let lock = files::lock(&host);
        // What was looked up before the lock may have changed since.
        host.forget();
        if self.target.managed {
            return self.wire_machine(&host);
        }
        ensure!(
            scope == Scope::User || host.has_project(),
            "{} is no project. Run this in a repository, or add --user to guard all of them",
            host.project.show()
        );
        let worktrees = if scope == Scope::User { Vec::new() } else { other_worktrees(&host) };
        let found = Policy::read(&host, None).context("nothing was changed, because the policy needs mending first")?;
        let exceptions = if scope == Scope::User { Vec::new() } else { notes::exceptions_in(&found, &host) };
        if scope != Scope::User {
            // In a fresh clone, this finds a policy that is only on another branch.
            policies::load(&host, None)?;
        }

        let typed = self.entries(&host)?;
        ensure!(
            typed.is_empty()
                || scope == Scope::User
                || !policies::is_only_on_another_branch(&host, &host.project_policy()),
            "nothing was changed, because the policy to add to is on another branch or in a stash. Go to that branch, merge it, or \
             apply the stash"
        );
        let mut imported = Imported::default();
        let mut agents = self.target.agents(|agent| match scope {
            Scope::User => agent.wiring.is_installed(&host),
            _ => agent.is_used(&host) || (self.sandbox && agent == prefix::AGENT),
        })?;
        if agents.is_empty() {
            agents.push(agent::DEFAULT);
        }
        let mut wirings = Vec::new();
        let mut notes = if scope == Scope::User { Vec::new() } else { notes::about_unmatched(&found, &typed) };
        let wall = if self.sandbox {
            Wall::demanded(&agents)?
        } else if self.hide.is_empty() {
            Wall::AsBefore
        } else if self.no_sandbox {
            Wall::declined(&host)
        } else {
            Wall::for_hidden_paths(&host, &agents, scope)
        };
        notes.extend(wall.notes(&agents, !self.build.is_empty() || found.build_programs().next().is_some()));
        for &agent in &agents {
            let wiring = &agent.wiring;
            let mut settings = Settings::read(&host, wiring, scope)?;
            imported.add_own_rules(&host, wiring, scope)?;
            // Where a clone has no file of its own, a path of this machine must not replace the team's wiring.
            if settings.file == (wiring.file)(&host, Scope::Shared) && wiring.shared_binary(&settings.content).is_some()
            {
                settings.scope = Scope::Shared;
            }
            let binary = settings.binary(self.install.as_deref())?;
            let commands =
                if wall == Wall::On && agent == prefix::AGENT { Commands::InSandbox } else { Commands::AsBefore };
            settings.wire(&binary, commands, agent, &mut wirings)?;
            for there in &worktrees {
                wire_worktree(there, agent, settings.scope, commands, &mut wirings)?;
            }
            if settings.scope == Scope::Local {
                notes.extend(new_worktrees::prepare(&host, agent, &settings.file, &mut wirings)?);
            }
            notes.extend(notes::about_scope(&host, settings.scope, &settings.file));
            notes.extend(notes::about_binary(&host, &binary));
            notes.extend(notes::also_wired_locally(&host, agent, &settings));
        }
        if scope != Scope::User {
            imported.add_ignore_files(&host)?;
        }
        if scope != Scope::User {
            notes.extend(notes::about_held_policies(&host));
        }
        notes.splice(0..0, imported.notes);
        let mut seen = std::collections::HashSet::new();
        notes.retain(|note| seen.insert(note.clone()));
        // What was typed comes last, where no imported `!` line can take it back.
        let mut edits = policy::edits(&host, scope, &[imported.entries, typed].concat())?;
        edits.extend(wirings);

        let changed = self.target.apply(&host, &edits)?;
        if !self.target.dry_run && scope != Scope::User {
            policies::accept(&host);
            host.forget();
            notes.extend(super::keep_from_git::exclude_hidden(&host)?);
        }
        drop(lock);
        notes.iter().try_for_each(|note| say(&format!("note: {}", text::show(note, 500))))?;
        exceptions.iter().try_for_each(|line| say(line))?;
        if self.target.dry_run {
            say(if changed { "Nothing was changed." } else { "There is nothing to change." })?;
            return Ok(Outcome::Pass);
        }
        host.forget();
        if scope != Scope::User {
            first_checkpoint::take(&host)?;
        }
        let mut faults = Vec::new();
        let place = if scope == Scope::User { "in every repository" } else { "here" };
        for agent @ Agent { title, trust, wiring, .. } in agents {
            if let Some((what, fix)) = super::masking::shut_out(agent, &host) {
                say(&format!("note: in {title}, {what}. To mend that, {fix}"))?;
            }
            match (wiring.fault(&host), trust) {
                (Some(fault), _) => {
                    faults.push(format!("the hook is wired, but {title} will not call it yet: {fault}"))
                }
                (None, Some(step)) => say(&format!("{title} is wired {place}. One step is left to you: {step}."))?,
                (None, None) => say(&format!("{title} is wired {place}. Try: drystone check 'cat ~/.ssh/id_rsa'"))?,
            }
        }
        ensure!(faults.is_empty(), "{}", faults.join("\n"));
        super::prove::summarise(&host.project)?;
        Ok(Outcome::Pass)
    }

    fn wire_machine(&self, host: &Host) -> Result<Outcome> {
        let entries = self.entries(host)?;
        let (machine, agents) = self.target.machine(host)?;
        let binary = machine.binary(host)?;
        let mut edits = Vec::from_iter(policy::adding(&machine.place(SYSTEM_POLICY), &entries)?);
        edits.extend(machine.wire(&agents, host)?);
        platform::let_everyone_read_new_files();
        say(&match (self.target.dry_run, self.target.apply(host, &edits)?) {
            (true, true) => "Nothing was changed.".to_owned(),
            (true, false) => "There is nothing to change.".to_owned(),
            (false, _) => format!(
                "The hooks run {}, which every account must be able to start. To check, run `drystone doctor` in a project.",
                text::show(&binary, 500)
            ),
        })?;
        Ok(Outcome::Pass)
    }

    /// What `--hide` and `--build` add to the policy.
    fn entries(&self, host: &Host) -> Result<Vec<Addition>> {
        for pattern in &self.hide {
            // The shell does not split words at a no-break space, so the options after one have come along.
            if let Some(what) = pattern.chars().find_map(pasted::describe) {
                let has_options = pasted::retyped(pattern).is_some_and(|retyped| retyped.contains(" --"));
                ensure!(!has_options, "nothing was changed, because the pattern of --hide has {what}");
            }
        }
        // The user's and the machine's patterns are for every project.
        let is_for_project = !self.target.managed && self.target.scope() != Scope::User;
        let folder = if is_for_project { host.real(&super::current_folder()?) } else { host.project.clone() };
        let mut entries = Vec::from_iter(self.hide.iter().map(|pattern| Addition::hidden(host, &folder, pattern)));
        entries.extend(self.build.iter().map(|program| Addition::Listed("build", "commands", program.clone())));
        policy::validate(host, &entries).context("nothing was changed, because of --hide or --build")?;
        Ok(entries)
    }
}

fn one_line(typed: &str) -> Result<String> {
    ensure!(!typed.trim().is_empty() && !typed.contains(char::is_control), "it must be one line of text");
    Ok(typed.trim().to_owned())
}
