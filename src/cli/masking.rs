//! How far each agent's results are masked, for `doctor` and `card`.

use crate::agent::start_up::{self, StartUp, Variable};
use crate::agent::{Agent, Unmasked};
use crate::host::Host;
use crate::policy::Policy;
use crate::wiring::{self, Obstacle};

const IN_WSL: &str = "run the agent and drystone in WSL 2";

/// The names are part of the JSON output.
#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Extent {
    All,
    Some,
    None,
}

pub struct Masking {
    pub extent: Extent,
    /// What is not masked, and how to mend that.
    pub gap: Option<(String, String)>,
}

/// For an agent that calls a working hook.
pub fn of(agent: &Agent, host: &Host, policy: &Policy<'_>) -> Masking {
    let gap = |extent, what: &str, fix: &str| Masking {
        extent,
        gap: Some((format!("{}: {what}", agent.title), fix.to_owned())),
    };
    if !policy.masks_output() {
        return gap(Extent::None, "results are not masked", "remove `mask = false` from your own policy");
    } else if let Some(unmasked) = agent.protocol.unmasked {
        let fix =
            if cfg!(windows) { IN_WSL } else { "start it with `drystone run --`, which masks what its commands print" };
        return match unmasked {
            Unmasked::Some(what) => gap(Extent::Some, what, fix),
            Unmasked::All(what) => gap(Extent::None, what, fix),
        };
    }
    match agent.protocol.start_up {
        Some(_) if !start_up::IS_POSSIBLE => gap(
            Extent::Some,
            "on Windows, what a command prints is masked only where the hook can replace its result",
            IN_WSL,
        ),
        Some(_) if let Some((what, fix)) = shut_out(agent, host) => gap(Extent::Some, &what, &fix),
        _ => Masking { extent: Extent::All, gap: None },
    }
}

/// What the agent's settings do to keep the user's shell from reading drystone's start-up file, and how to mend that.
pub fn shut_out(agent: &Agent, host: &Host) -> Option<(String, String)> {
    if let Some((place, setting)) = (agent.protocol.closed_to_shell)(host).filter(|_| start_up::IS_POSSIBLE) {
        let what = format!("its sandbox closes {}, so failed and running commands are not masked", place.show());
        return Some((what, format!("add that path to `{setting}` in its settings")));
    }
    let Some(StartUp::Variables(variables)) = agent.protocol.start_up.filter(|_| start_up::IS_POSSIBLE) else {
        return None;
    };
    let needed = Variable::needed_by((agent.protocol.shell)(host));
    let layers = wiring::Config::layers(host, agent);
    let (name, obstacle) = needed
        .iter()
        .find_map(|&variable| Some((variable.name(), wiring::Config::obstacle(&layers, variable, agent, host)?)))?;
    let (file, policy, table) = (variables.file_name, variables.table[0], variables.table.join("."));
    let rewire = format!("run `drystone init --agent {}`", agent.name);
    let (cause, fix) = match obstacle {
        Obstacle::NotSet => (
            format!("{name} does not have drystone's value"),
            format!("remove any `{table}.{name}` of your own from {file}, and {rewire}"),
        ),
        Obstacle::NotListed => (
            format!("`{policy}` lists the variables that commands get, and leaves out {name}"),
            format!("add {name} to that list in {file}, or {rewire}"),
        ),
        Obstacle::Needs(other) => (
            format!("`{policy}` keeps {other} from commands, and {name} needs it"),
            format!("give `{table}.{other}` its value in your own {file}, and add it to any `include_only` there"),
        ),
    };
    Some((format!("what a command prints while it is still running is not masked, because {cause}"), fix))
}
