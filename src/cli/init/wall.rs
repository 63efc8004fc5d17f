//! Whether `init` switches the sandbox on, and what it says of that.

use anyhow::{Result, anyhow, ensure};

use crate::agent::{Agent, Scope, prefix};
use crate::host::Host;
use crate::sandbox;

#[derive(PartialEq)]
pub enum Wall {
    On,
    AsBefore,
    /// Hidden paths call for it, and this keeps it off.
    Off(String),
}

impl Wall {
    pub fn demanded(agents: &[&Agent]) -> Result<Wall> {
        sandbox::kernel().map_err(|cause| anyhow!("nothing was changed, because {cause}"))?;
        let title = prefix::AGENT.title;
        ensure!(
            agents.contains(&prefix::AGENT),
            "only {title} has a shell prefix. Start other agents with `drystone run --`"
        );
        Ok(Wall::On)
    }

    pub fn declined(host: &Host) -> Wall {
        match prefix::wired(host) {
            Some(_) => Wall::AsBefore,
            None => Wall::Off("`drystone init --sandbox` or `drystone run --` closes that".to_owned()),
        }
    }

    /// The hook alone cannot keep a file hidden, so the wall goes up wherever it can.
    pub fn for_hidden_paths(host: &Host, agents: &[&Agent], scope: Scope) -> Wall {
        let cause = match sandbox::kernel() {
            Err(cause) => format!("{cause}, so there can be no sandbox here"),
            Ok(_) if !agents.contains(&prefix::AGENT) => {
                "start the agent with `drystone run --` to close that".to_owned()
            }
            Ok(_) if prefix::wired(host).is_some() => return Wall::AsBefore,
            Ok(_) if prefix::is_taken(host) => {
                format!("{} has a value of yours, so start the agent with `drystone run --`", prefix::VARIABLE)
            }
            Ok(_) if scope != Scope::Local => {
                "to close that, each person runs `drystone init --sandbox` in their own clone".to_owned()
            }
            Ok(_) if !cfg!(target_os = "linux") => {
                "to close that, list your compilers under `build.readers` and run `drystone init --sandbox`".to_owned()
            }
            Ok(_) => return Wall::On,
        };
        Wall::Off(cause)
    }

    pub fn notes(&self, agents: &[&Agent], has_build_commands: bool) -> Vec<String> {
        let title = prefix::AGENT.title;
        match self {
            Wall::AsBefore => Vec::new(),
            Wall::Off(cause) => vec![format!(
                "only the hook holds the hidden paths, and a Makefile or a compiled program can read past it: {cause}"
            )],
            Wall::On => {
                let others = agents.iter().filter(|agent| **agent != prefix::AGENT);
                let mut notes =
                    vec![format!("{title}'s shell commands now run in the sandbox. Restart it if it is running")];
                notes.extend(others.map(|agent| {
                    format!(
                        "in {}, only the hook holds the policy, unless you start it with `drystone run --`",
                        agent.title
                    )
                }));
                if !has_build_commands {
                    notes.push(
                        "to let a build compile hidden files, add its program: drystone init --build make".to_owned(),
                    );
                }
                notes
            }
        }
    }
}
