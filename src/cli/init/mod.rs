//! `drystone init` and `drystone uninstall`.

mod import;
mod policy;
mod wiring;

use anyhow::{Context, Result, bail, ensure};

use super::{Outcome, files, say};
use crate::agent::{self, AGENTS, Agent, Scope, Wiring};
use crate::host::Host;
use crate::policy::Policy;
use crate::{path, text};
use policy::Entry;
use wiring::Settings;

/// Which wiring a command is about.
#[derive(clap::Args)]
struct Target {
    /// The agent
    #[arg(long, value_name = "NAME", default_value = AGENTS[0].name)]
    agent: String,
    /// The committed settings, for the whole team. Each clone finds drystone on its PATH
    #[arg(long, conflicts_with = "user")]
    shared: bool,
    /// Your own settings, for every repository
    #[arg(long)]
    user: bool,
    /// Say what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl Target {
    fn scope(&self) -> Scope {
        match (self.shared, self.user) {
            (true, _) => Scope::Shared,
            (_, true) => Scope::User,
            _ => Scope::Local,
        }
    }

    fn agent(&self) -> Result<(&'static Agent, &'static Wiring)> {
        let agent = Agent::named(&self.agent)?;
        Ok((agent, agent.wiring.as_ref().with_context(|| format!("{} cannot be wired", agent.title))?))
    }
}

#[derive(clap::Args)]
#[command(after_help = "\
It is safe to repeat, and keeps all else that the policy and the settings hold.

Examples:
  drystone init
  drystone init --hide restricted/ --build make --build cc
  drystone init --shared --dry-run")]
pub struct Init {
    /// Hide these files from the agent. The pattern is as in .gitignore, from the project's root
    #[arg(long, value_name = "PATTERN")]
    hide: Vec<String>,
    /// Let this program build from hidden files
    #[arg(long, value_name = "PROGRAM")]
    build: Vec<String>,
    #[command(flatten)]
    target: Target,
}

impl Init {
    pub fn run(&self) -> Result<Outcome> {
        let (agent, wiring) = self.target.agent()?;
        let scope = self.target.scope();
        let host = Host::current(&super::current_folder()?);
        ensure!(
            scope == Scope::User || (host.project != host.home && host.project != "/"),
            "{} is no project. Run this in a repository, or add --user to guard all of them",
            host.project
        );
        Policy::load(&host, None).context("nothing was changed, because the policy needs mending first")?;

        let mut entries: Vec<Entry> = self.hide.iter().map(|pattern| Entry::hidden(&host, pattern)).collect();
        entries.extend(self.build.iter().map(|program| Entry::Listed("build", "commands", program.clone())));
        policy::validate(&host, &entries).context("nothing was changed, because of --hide or --build")?;
        let (imported, mut notes) = import::deny_rules(&host, wiring, scope)?;
        entries.extend(imported);

        let mut edits = policy::edits(&host, scope, &entries)?;
        let settings = Settings::read(&host, wiring, scope)?;
        let binary = (scope != Scope::Shared).then(agent::own_binary).transpose()?;
        edits.extend(settings.wire(binary.as_deref(), agent.title)?);
        notes.extend(caveat(&host, scope, &settings.file));

        let changed = files::apply(&host, &edits, self.target.dry_run)?;
        notes.iter().try_for_each(|note| say(&format!("note: {}", text::show(note, 500))))?;
        if self.target.dry_run {
            say(if changed { "Nothing was changed." } else { "There is nothing to change." })?;
        } else if let Some(fault) = (wiring.fault)(&Host::current(&host.project)) {
            bail!("the hook is wired, but {} will not call it yet: {fault}", agent.title);
        } else {
            let place = if scope == Scope::User { "in every repository" } else { "here" };
            say(&format!("{} is guarded {place}. Try: drystone check 'cat .env'", agent.title))?;
        }
        Ok(Outcome::Pass)
    }
}

/// What the user should know about this wiring.
fn caveat(host: &Host, scope: Scope, file: &str) -> Option<String> {
    let mut folders = host.var("PATH").unwrap_or_default().split(':');
    match scope {
        Scope::Local => host.repository(&host.project)?.tracks(file).then(|| {
            format!(
                "git tracks {}, which now holds a path of this machine. Consider --shared",
                files::short(host, file)
            )
        }),
        Scope::Shared if !folders.any(|folder| host.is_executable(&path::join(folder, "drystone"))) => {
            Some("drystone is not on your PATH, so every call will be refused until it is".to_owned())
        }
        Scope::Shared => Some("the committed settings apply only to an agent started at the project's root".to_owned()),
        Scope::User => {
            Some("a project's policy can only tighten yours, until you run `drystone init` there".to_owned())
        }
    }
}

#[derive(clap::Args)]
#[command(after_help = "\
With no option it removes this clone's wiring, or the committed one if the clone has none of its own.

Examples:
  drystone uninstall
  drystone uninstall --user")]
pub struct Uninstall {
    #[command(flatten)]
    target: Target,
}

impl Uninstall {
    pub fn run(&self) -> Result<Outcome> {
        let (agent, wiring) = self.target.agent()?;
        let host = Host::current(&super::current_folder()?);
        let is_wired = |scope| Settings::read(&host, wiring, scope).is_ok_and(|settings| settings.is_wired());
        let mut settings = Settings::read(&host, wiring, self.target.scope())?;
        if self.target.scope() == Scope::Local && !settings.is_wired() && is_wired(Scope::Shared) {
            settings = Settings::read(&host, wiring, Scope::Shared)?;
        }
        let closing = match files::apply(&host, &settings.unwire()?, self.target.dry_run)? {
            false => format!("{} holds no wiring to remove.", files::short(&host, &settings.file)),
            true if self.target.dry_run => "Nothing was changed.".to_owned(),
            true => format!("The policy is kept. Restart {} if it is running.", agent.title),
        };
        say(&closing)?;
        for (scope, option) in [(Scope::Local, ""), (Scope::Shared, " --shared"), (Scope::User, " --user")] {
            if scope != settings.scope && is_wired(scope) {
                let file = files::short(&host, &(wiring.file)(&host, scope));
                say(&format!("note: {file} still has the hook. To remove that: drystone uninstall{option}"))?;
            }
        }
        Ok(Outcome::Pass)
    }
}
