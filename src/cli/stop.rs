//! `drystone stop` and `drystone resume`.

use anyhow::{Result, bail, ensure};

use super::{Outcome, output, say};
use crate::host::Host;
use crate::model::path::RealPath;
use crate::model::text;
use crate::state::halt::{self, Reach};

#[derive(clap::Args)]
pub struct Halt {
    /// Every project, and not only this one and its worktrees
    #[arg(long)]
    all: bool,
}

impl Halt {
    pub fn stop(&self) -> Result<Outcome> {
        let host = self.host()?;
        halt::impose(&host, self.reach())?;
        if let Some(user) = host.var("SUDO_USER").filter(|user| user.as_str() != "root" && is_roots_home(&host)) {
            bail!(
                "only agents that run as root are halted. For those of {}, run this without sudo",
                text::show(user, 100)
            );
        }
        let place = self.place(&host);
        let option = self.reach().option();
        say(&format!("Every call {place} is now refused. To lift this, run `drystone resume{option}`."))?;
        Ok(Outcome::Pass)
    }

    pub fn resume(&self) -> Result<Outcome> {
        ensure!(output::is_interactive(), "only a person at a terminal can resume");
        let host = self.host()?;
        let was_halted = halt::lift(&host, self.reach())?;
        ensure!(halt::current(&host).is_none(), "every project is still halted. Run `drystone resume --all`");
        let place = self.place(&host);
        if was_halted {
            say(&format!("Calls {place} can run again."))?;
        } else {
            say(&format!("Nothing {place} is halted."))?;
        }
        Ok(Outcome::Pass)
    }

    /// `--all` must work even where the current folder has been deleted.
    fn host(&self) -> Result<Host> {
        if self.all { Ok(Host::current(&RealPath::root())) } else { super::host() }
    }

    fn reach(&self) -> Reach {
        if self.all { Reach::Everywhere } else { Reach::Project }
    }

    fn place(&self, host: &Host) -> String {
        if self.all { "in any project".to_owned() } else { format!("in {}", host.project.show()) }
    }
}

/// Most systems' `sudo` changes the home, and with it the state folder.
fn is_roots_home(host: &Host) -> bool {
    host.home.name() == "root"
}
