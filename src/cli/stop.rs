//! `drystone stop` and `drystone resume`.

use std::io::{self, IsTerminal};

use anyhow::{Result, ensure};

use super::{Outcome, say};
use crate::host::Host;
use crate::journal::halt::{self, Reach};
use crate::text;

#[derive(clap::Args)]
pub struct Halt {
    /// Every project, and not only this one and its worktrees
    #[arg(long)]
    all: bool,
}

impl Halt {
    pub fn stop(&self) -> Result<Outcome> {
        let (host, reach, place) = self.target()?;
        halt::impose(&host, reach)?;
        say(&format!("Every call {place} is now refused. To lift this, run `drystone resume{}`.", reach.option()))?;
        Ok(Outcome::Pass)
    }

    pub fn resume(&self) -> Result<Outcome> {
        ensure!(io::stdin().is_terminal() && io::stdout().is_terminal(), "only a person at a terminal can resume");
        let (host, reach, place) = self.target()?;
        let was_halted = halt::lift(&host, reach)?;
        ensure!(halt::current(&host).is_none(), "every project is still halted. Run `drystone resume --all`");
        say(&if was_halted { format!("Calls {place} can run again.") } else { format!("Nothing {place} is halted.") })?;
        Ok(Outcome::Pass)
    }

    fn target(&self) -> Result<(Host, Reach, String)> {
        if self.all {
            // This must work even where the current folder has been deleted.
            return Ok((Host::current("/"), Reach::Everywhere, "in any project".to_owned()));
        }
        let host = super::host()?;
        let place = format!("in {}", text::show(&host.project, 1000));
        Ok((host, Reach::Project, place))
    }
}
