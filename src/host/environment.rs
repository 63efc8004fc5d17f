//! The variables that drystone was started with, and the user's folders.

use std::collections::BTreeMap;

use crate::model::path::WrittenPath;
use crate::model::text::{self, Text};

/// Stands for the home of an account that has none.
const NO_HOME: &str = "/nonexistent";
const HOME_VARIABLE: &str = if cfg!(windows) { "USERPROFILE" } else { "HOME" };
const CONFIG_VARIABLE: &str = if cfg!(windows) { "APPDATA" } else { "XDG_CONFIG_HOME" };
const STATE_VARIABLE: &str = if cfg!(windows) { "LOCALAPPDATA" } else { "XDG_STATE_HOME" };

#[derive(Clone)]
pub struct Environment {
    pub variables: BTreeMap<Text, Text>,
    pub home: WrittenPath,
    /// drystone's folder among the user's settings.
    pub config: WrittenPath,
    /// drystone's folder for what it keeps between calls.
    pub state: WrittenPath,
}

impl Environment {
    /// The variables that say where the user's folders are, and so which policy and which state drystone uses.
    pub const FOLDER_VARIABLES: &[&str] = &["HOME", HOME_VARIABLE, CONFIG_VARIABLE, STATE_VARIABLE];
    /// Those that move only drystone's own folders.
    pub const MOVING_VARIABLES: &[&str] = &[CONFIG_VARIABLE, STATE_VARIABLE];

    /// This process's own. Every Unix has the same folders, which the XDG variables move.
    #[cfg(unix)]
    pub fn current() -> Environment {
        Environment::of(std::env::vars_os().map(|(name, value)| (text::clean(&name), text::clean(&value))).collect())
    }

    /// That of a process of this account with these variables.
    #[cfg(unix)]
    pub fn of(variables: BTreeMap<Text, Text>) -> Environment {
        let named = variables.get(HOME_VARIABLE).filter(|home| !home.is_empty()).map(|home| home.clone().into());
        let from_system = || Some(WrittenPath::clean(&std::env::home_dir()?));
        let home = named.or_else(from_system).unwrap_or_else(|| WrittenPath::clean(NO_HOME));
        let usual = Environment::at_home(home, variables);
        let moved_by = |name: &str| {
            let folder = WrittenPath::from(usual.variables.get(name)?.clone());
            folder.is_absolute().then(|| folder.join("drystone"))
        };
        let config = moved_by(CONFIG_VARIABLE).unwrap_or_else(|| usual.config.clone()).normalized();
        let state = moved_by(STATE_VARIABLE).unwrap_or_else(|| usual.state.clone()).normalized();
        let mut environment = Environment { config, state, ..usual };
        environment.relocate();
        environment
    }

    /// Names are kept in upper case, since Windows ignores their case. The folders are where the variables say, as
    /// they are for the clients.
    #[cfg(windows)]
    pub fn current() -> Environment {
        let named =
            std::env::vars_os().map(|(name, value)| (text::clean(&name.to_ascii_uppercase()), text::clean(&value)));
        let mut variables = BTreeMap::from_iter(named);
        let folder = |name: &str| {
            let folder = WrittenPath::from(variables.get(name)?.clone()).respelled();
            folder.is_absolute().then(|| folder.normalized())
        };
        let from_system = || Some(WrittenPath::clean(&std::env::home_dir()?));
        let home = folder(HOME_VARIABLE).or_else(from_system).unwrap_or_else(|| WrittenPath::clean(NO_HOME));
        let config = folder(CONFIG_VARIABLE).unwrap_or_else(|| home.join("AppData/Roaming")).join("drystone");
        let state = folder(STATE_VARIABLE).unwrap_or_else(|| home.join("AppData/Local")).join("drystone");
        // Git Bash sets this for its commands, though the hook may be started without it.
        variables.entry(text::clean("HOME")).or_insert_with(|| home.to_text());
        Environment { variables, home, config, state }
    }

    /// One that is made up, with the folders in their usual places below `home`.
    pub fn at_home(home: WrittenPath, variables: BTreeMap<Text, Text>) -> Environment {
        Environment {
            variables,
            config: home.join(".config/drystone"),
            state: home.join(".local/state/drystone"),
            home,
        }
    }

    /// What a hook uses whose client's sandbox closes the state folder to writing. Gemini CLI's leaves `~/.cache` open,
    /// whatever the XDG variables say.
    pub fn spare_folder(&self) -> WrittenPath {
        self.home.join(".cache/drystone")
    }

    /// Where releases up to 0.2.0 kept everything on macOS. What is found there is moved, and so it is drystone's own too.
    pub fn former_folder(&self) -> WrittenPath {
        self.home.join("Library/Application Support/drystone")
    }
}
