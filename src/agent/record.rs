//! What is known of one client.

use serde_json::Value;

use super::protocol::Protocol;
use super::wiring::Wiring;
use crate::host::Host;
use crate::model::call::Call;
use crate::model::path::{RealPath, WrittenPath};
use crate::model::text::Text;
use crate::pattern::glob;

pub struct Agent {
    /// What `--agent` takes.
    pub name: &'static str,
    pub title: &'static str,
    /// Files or folders in a project that show that it is used there.
    pub(super) signs: &'static [&'static str],
    /// What the user must do before it runs the hook.
    pub trust: Option<&'static str>,
    pub unseen: &'static [Unseen],
    pub protocol: Protocol,
    pub wiring: Wiring,
    pub footprint: Footprint,
    pub launch: Launch,
    pub(super) transcripts: Option<Transcripts>,
}

/// What is known of one client's transcripts.
pub struct Transcripts {
    pub folder: fn(&Host) -> WrittenPath,
    /// Most lines are messages and results, and one without any of these is not worth parsing.
    pub marks: &'static [&'static str],
    /// The calls in one line, given the session's folder. `None` stands for one that is malformed.
    pub calls: fn(&Value, &Host, &WrittenPath) -> Vec<Option<Call>>,
}

/// Something that reaches its model with no hook event.
pub struct Unseen {
    pub what: &'static str,
    pub fix: &'static str,
}

/// What the built-in rules protect of a client. A `*` in a path stands for part of one component.
pub struct Footprint {
    /// The files and folders that steer it, from a project or from home.
    pub settings: &'static [&'static str],
    /// The same for the whole machine, as absolute paths.
    pub managed_settings: &'static [&'static str],
    /// The same on Windows, from the root of a drive.
    pub managed_on_windows: &'static [&'static str],
    /// Where it keeps its tokens, from home.
    pub logins: &'static [&'static str],
    /// The files that set up its MCP servers, with their keys. From the project, or from `~/`.
    pub server_settings: &'static [&'static str],
    /// Where its model writes plans and notes, from home.
    pub notes: &'static [&'static str],
    pub movable: Option<Movable>,
    /// The commands that start it without its hooks, as `[commands]` patterns.
    pub off_switches: &'static [&'static str],
}

impl Footprint {
    pub(super) const NONE: Footprint = Footprint {
        settings: &[],
        managed_settings: &[],
        managed_on_windows: &[],
        logins: &[],
        server_settings: &[],
        notes: &[],
        movable: None,
        off_switches: &[],
    };
}

/// A folder of home that a variable moves elsewhere.
#[derive(Clone, Copy)]
pub struct Movable {
    pub(super) variable: &'static str,
    pub usual: &'static str,
    /// The variable names a stand-in for home, and not the folder itself.
    pub(super) names_home: bool,
}

impl Movable {
    pub(super) const fn folder_in(variable: &'static str, usual: &'static str) -> Movable {
        Movable { variable, usual, names_home: false }
    }

    /// Where it is, if the variable is set.
    pub fn moved(self, host: &Host) -> Option<WrittenPath> {
        let named = host.folder_var(self.variable)?;
        Some(if self.names_home { named.join(self.usual) } else { named })
    }

    pub(super) fn folder(self, host: &Host) -> WrittenPath {
        self.moved(host).unwrap_or_else(|| host.home.join(self.usual))
    }
}

/// What a client needs in order to run inside the sandbox with no set-up.
pub struct Launch {
    /// The names under which it is started.
    pub(super) programs: &'static [&'static str],
    /// The folders and files that it writes for itself, from home. One may end in `*`.
    pub(super) own_places: &'static [&'static str],
    /// Patterns for the variables that it logs in with, and for those of its settings that must outlast `keys.only`.
    pub(super) keys: &'static [&'static str],
    /// Whether its arguments or settings name one more such variable.
    pub(super) names_key: fn(&str, &[Text], &Host) -> bool,
    /// Patterns for the hosts that it cannot work without.
    pub(super) hosts: &'static [&'static str],
    /// What tells the scripts for its model's commands from those that it runs for itself, if anything does.
    pub(super) command_mark: Option<&'static str>,
    /// Whether a script is one with which it records the user's shell.
    pub(super) records_shell: fn(&str) -> bool,
    /// The model's command, if a script is one in which it has wrapped that.
    pub(super) unwrap: fn(&str) -> Option<String>,
}

impl Launch {
    pub(super) const USUAL: Launch = Launch {
        programs: &[],
        own_places: &[],
        keys: &[],
        names_key: |_, _, _| false,
        hosts: &[],
        command_mark: None,
        records_shell: |_| false,
        unwrap: |_| None,
    };
}

impl PartialEq for Agent {
    fn eq(&self, other: &Agent) -> bool {
        self.name == other.name
    }
}

impl Agent {
    /// Whether the project has files of this client's.
    pub fn is_used(&self, host: &Host) -> bool {
        self.signs.iter().any(|sign| host.kind(&host.project.join(sign)).is_some())
    }

    /// What it writes for itself. One may end in `*`.
    pub fn own_places(&self, host: &Host) -> Vec<RealPath> {
        let usual = self.launch.own_places.iter().map(|place| host.home.join(place));
        let moved = self.footprint.movable.and_then(|movable| movable.moved(host));
        usual.chain(moved).map(|place| host.real(&place)).collect()
    }

    /// Whether it logs in with a variable, when it is started with `argv`.
    pub fn needs_key(&self, variable: &str, argv: &[Text], host: &Host) -> bool {
        glob::matches_any(self.launch.keys, variable) || (self.launch.names_key)(variable, argv, host)
    }

    /// Whether a shell that it starts with these arguments has none of its model's commands to run.
    pub fn is_own_script(&self, argv: &[Text]) -> bool {
        self.launch.command_mark.is_some_and(|mark| !argv.iter().any(|word| word.contains(mark)))
    }

    /// Whether what such a shell prints is the client's own data, such as a copy of the user's variables.
    pub fn keeps_output_of(&self, argv: &[Text]) -> bool {
        self.is_own_script(argv) || argv.iter().any(|word| (self.launch.records_shell)(word))
    }

    pub fn needs_host(&self, name: &str) -> bool {
        glob::matches_any(self.launch.hosts, name)
    }
}
