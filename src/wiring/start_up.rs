//! The settings that have a client's shell read drystone's start-up file. See `agent::start_up`.

use anyhow::{Context, Result};
use toml_edit::{DocumentMut, Item, Table, TableLike};

use super::files::{self, Edit};
use super::passed_variables::{self, Passed};
use super::usual::Client;
use crate::agent::start_up::{self, StartUp, Variable, Variables};
use crate::agent::{Agent, Scope};
use crate::host::{Host, platform};
use crate::model::call::ShellLanguage;
use crate::model::path::{self, WrittenPath};

/// One file with such settings, as it is now.
pub struct Config {
    pub file: WrittenPath,
    text: String,
    document: DocumentMut,
    table: &'static [&'static str],
    /// The variables that belong in this file, with drystone's values.
    wanted: Vec<(Variable, String)>,
    /// Those that drystone has set there already, to whichever value.
    ours: Vec<Variable>,
    /// Whether other machines get this file too.
    is_committed: bool,
    /// What else has to be written for them to work.
    companions: Vec<(WrittenPath, String)>,
}

/// What keeps a variable from leading a shell to drystone's start-up file.
#[derive(Clone, Copy, PartialEq)]
pub enum Obstacle {
    /// It has another value, or none.
    NotSet,
    /// The settings list the variables that commands get, and leave it out.
    NotListed,
    /// Its value is made from this variable, which commands do not get.
    Needs(&'static str),
}

impl Config {
    /// `None` if the agent has no such settings.
    pub fn read(host: &Host, agent: &Agent, scope: Scope) -> Result<Option<Config>> {
        let Some(variables) = variables_of(agent) else { return Ok(None) };
        let file = (agent.wiring.file)(host, scope).parent().join(variables.file_name);
        let is_tracked = || host.own_repository().is_some_and(|git| git.tracks(&host.real(&file)).is_yes());
        let is_committed = scope == Scope::Shared || (scope == Scope::Local && is_tracked());
        let config = Config::at(host, agent, variables, file, &Variable::ALL, is_committed)?;
        Ok(Some(Config { companions: variables.files(&Variables::folder(agent, host), host).into(), ..config }))
    }

    /// The one for every account, in the folder of the file with the machine's hooks.
    pub fn beside(host: &Host, hooks: &WrittenPath, agent: &Agent) -> Result<Option<Config>> {
        let Some(variables) = variables_of(agent) else { return Ok(None) };
        let file = hooks.parent().join(variables.file_name);
        Config::at(host, agent, variables, file, &Variable::ALL, true).map(Some)
    }

    /// Those that the client loads here, each overriding the ones before it. One that cannot be read is left out.
    pub fn layers(host: &Host, agent: &Agent) -> Vec<Config> {
        let managed = agent.wiring.managed_file().map(|file| Config::beside(host, &WrittenPath::clean(file), agent));
        let own = [Scope::User, Scope::Shared].map(|scope| Config::read(host, agent, scope));
        managed.into_iter().chain(own).filter_map(|config| config.ok().flatten()).collect()
    }

    /// What the user's own settings need beside the project's: their list of variables has to let drystone's through,
    /// and zsh's variable goes there if no other file can have it.
    pub fn edits_for_user(host: &Host, agent: &Agent, lacks_zsh_folder: bool) -> Result<Vec<Edit>> {
        let Some(variables) = variables_of(agent) else { return Ok(Vec::new()) };
        let is_due = lacks_zsh_folder && (agent.protocol.shell)(host) == ShellLanguage::Zsh;
        let file = (agent.wiring.file)(host, Scope::User).parent().join(variables.file_name);
        if !is_due {
            // One that cannot be parsed keeps the client from starting, which says why.
            let config = Config::at(host, agent, variables, file, &[], false);
            return Ok(config.map(|config| config.set(agent.title)).unwrap_or_default());
        }
        let config = Config::at(host, agent, variables, file, &[Variable::ZshFolder], false)?;
        Ok(Config { companions: variables.files(&Variables::folder(agent, host), host).into(), ..config }
            .set(agent.title))
    }

    fn at(
        host: &Host,
        agent: &Agent,
        variables: &Variables,
        file: WrittenPath,
        wanted: &[Variable],
        is_committed: bool,
    ) -> Result<Config> {
        let text = files::read(&file)?.unwrap_or_default();
        let parsed = text.trim_start_matches('\u{feff}').parse();
        let document =
            parsed.with_context(|| format!("nothing was changed, because {} cannot be parsed", file.show()))?;
        let value = |variable: Variable| {
            if is_committed { variable.portable_value(agent) } else { Some(variable.value(agent, host)) }
        };
        let wanted = wanted.iter().filter_map(|&variable| Some((variable, value(variable)?))).collect();
        let table = variables.table;
        let config =
            Config { file, text, document, table, wanted, is_committed, ours: Vec::new(), companions: Vec::new() };
        let is_ours = |variable: &Variable| config.value(*variable).is_some_and(|value| variable.is_ours(value, agent));
        Ok(Config { ours: Variable::ALL.into_iter().filter(is_ours).collect(), ..config })
    }

    pub fn value(&self, variable: Variable) -> Option<&str> {
        self.value_of(variable.name())
    }

    fn value_of(&self, name: &str) -> Option<&str> {
        self.item(self.table)?.get(name)?.as_str()
    }

    fn item(&self, key: &[&str]) -> Option<&Item> {
        key.iter().try_fold(self.document.as_item(), |table, name| table.get(name))
    }

    /// The key of the table that says which variables commands get.
    fn policy_key(&self) -> &'static [&'static str] {
        &self.table[..self.table.len() - 1]
    }

    fn policy_in<'d>(&self, document: &'d mut DocumentMut) -> Option<&'d mut dyn TableLike> {
        let root: &mut dyn TableLike = document.as_table_mut();
        self.policy_key().iter().try_fold(root, |table, name| table.get_mut(name)?.as_table_like_mut())
    }

    /// Which variables commands get under `layers`.
    pub fn passed(layers: &[Config]) -> Passed {
        Passed::of(layers.iter().filter_map(|config| config.item(config.policy_key())?.as_table_like()))
    }

    /// The value that commands get for a variable that is not drystone's.
    pub fn passed_value<'v>(layers: &'v [Config], name: &str, host: &'v Host) -> Option<&'v str> {
        let passed = Config::passed(layers);
        let set = layers.iter().rev().find_map(|config| config.value_of(name)).filter(|_| passed.lets_through(name));
        set.or(host.var(name).map(|value| value.as_str()).filter(|_| passed.inherits(name)))
    }

    /// The value that the user has given a variable here.
    pub fn users_value(&self, variable: Variable) -> Option<&str> {
        self.value(variable).filter(|_| !self.ours.contains(&variable))
    }

    /// Why commands do not get a value for `variable` that works on this machine, if they do not.
    pub fn obstacle(layers: &[Config], variable: Variable, agent: &Agent, host: &Host) -> Option<Obstacle> {
        let Some(value) = layers.iter().rev().find_map(|config| config.value(variable)) else {
            return Some(Obstacle::NotSet);
        };
        if !Config::passed(layers).lets_through(variable.name()) {
            Some(Obstacle::NotListed)
        } else if value == variable.value(agent, host)
            || variable.folder_in(value, agent).is_some_and(|folder| is_users_own(&folder, host))
        {
            None
        } else if variable.portable_value(agent).is_some_and(|portable| portable == value) {
            let state = host.var("XDG_STATE_HOME").filter(|folder| !folder.is_empty());
            // drystone passes over a relative one, and the shell does not.
            if state.is_some_and(|folder| !path::is_absolute(folder)) {
                return Some(Obstacle::NotSet);
            }
            let needed = if state.is_some() { "XDG_STATE_HOME" } else { "HOME" };
            let is_passed = Config::passed_value(layers, needed, host) == host.var(needed).map(|value| value.as_str());
            (!is_passed).then_some(Obstacle::Needs(needed))
        } else {
            Some(Obstacle::NotSet)
        }
    }

    /// Where shells look for the session's file. The settings may name an earlier state folder, and the `client` may
    /// have started with another one than its hook.
    pub fn folders(layers: &[Config], agent: &Agent, host: &Host, client: &Client) -> Vec<WrittenPath> {
        let mut folders = vec![Variables::folder(agent, host)];
        for variable in [Variable::BashFile, Variable::ZshFolder] {
            let Some(value) = layers.iter().rev().find_map(|config| config.value(variable)) else { continue };
            let folder = if variable.portable_value(agent).is_some_and(|portable| portable == value) {
                let of_shell = |name: &str| {
                    let set = layers.iter().rev().find_map(|config| config.value_of(name));
                    set.or(client.var(name)).filter(|value| !value.is_empty()).map(WrittenPath::clean)
                };
                let base = of_shell("XDG_STATE_HOME").or_else(|| Some(of_shell("HOME")?.join(".local/state")));
                base.map(|base| Variables::folder_below(&base, agent))
            } else {
                variable.folder_in(value, agent)
            };
            folders.extend(folder.filter(|folder| !folders.contains(folder) && is_users_own(folder, host)));
        }
        folders
    }

    pub fn is_committed(&self) -> bool {
        self.is_committed
    }

    /// A value of the user's own stays as it is.
    pub fn set(&self, title: &str) -> Vec<Edit> {
        let own_file = |(file, text): &(WrittenPath, String)| Edit {
            file: file.clone(),
            content: Some(text.clone()),
            purpose: None,
        };
        let purpose = format!("{title}'s commands are masked while they run");
        let edit = self.with_wanted().map(|text| Edit::new(&self.file, Some(self.styled(&text)), purpose));
        self.companions.iter().map(own_file).chain(edit).collect()
    }

    pub fn unset(&self) -> Option<Edit> {
        let text = Some(self.without_ours()).filter(|text| !text.is_empty()).map(|text| self.styled(&text));
        (self.without_ours() != self.document.to_string())
            .then(|| Edit::new(&self.file, text, "commands are no longer masked"))
    }

    /// With the line ends of the file, and none at the end if it has none there.
    fn styled(&self, text: &str) -> String {
        let is_unended = !self.text.is_empty() && !self.text.ends_with('\n');
        files::styled_like(&self.text, if is_unended { text.trim_end() } else { text })
    }

    /// `None` if there is nothing to change.
    fn with_wanted(&self) -> Option<String> {
        let is_due = |(variable, value): &&(Variable, String)| {
            self.users_value(*variable).is_none() && self.value(*variable) != Some(value)
        };
        let due = Vec::from_iter(self.wanted.iter().filter(is_due));
        let has_own_path = self.is_committed() && self.ours.contains(&Variable::ZshFolder);
        let mut document = self.document.clone();
        let is_newly_listed = self.policy_in(&mut document).is_some_and(passed_variables::list_ours);
        if due.is_empty() && !has_own_path {
            return is_newly_listed.then(|| document.to_string());
        }
        let mut table: &mut dyn TableLike = document.as_table_mut();
        for name in self.table {
            let mut unwritten = Table::new();
            unwritten.set_implicit(true);
            table = table.entry(name).or_insert(Item::Table(unwritten)).as_table_like_mut()?;
        }
        for (variable, value) in due {
            table.insert(variable.name(), toml_edit::value(value));
        }
        if has_own_path {
            table.remove(Variable::ZshFolder.name());
        }
        Some(document.to_string())
    }

    fn without_ours(&self) -> String {
        let mut document = self.document.clone();
        if let Some(policy) = self.policy_in(&mut document) {
            passed_variables::unlist_ours(policy);
        }
        for variable in &self.ours {
            remove(document.as_table_mut(), &[self.table, &[variable.name()]].concat());
        }
        document.to_string()
    }
}

/// Whether drystone may keep start-up files there. Settings that came with a clone can name another machine's folder.
fn is_users_own(folder: &WrittenPath, host: &Host) -> bool {
    let is_there = || host.kind(folder).is_some() && !platform::refuses_writes(&folder.to_os());
    folder.is_absolute() && (folder.normalized().is_within(&host.environment.home) || is_there())
}

fn variables_of(agent: &Agent) -> Option<&'static Variables> {
    match agent.protocol.start_up {
        Some(StartUp::Variables(variables)) if start_up::IS_POSSIBLE => Some(variables),
        _ => None,
    }
}

/// Removes a key, and the tables that this empties.
fn remove(table: &mut dyn TableLike, key: &[&str]) {
    let [name, rest @ ..] = key else { return };
    if let Some(inner) = table.get_mut(name).and_then(Item::as_table_like_mut).filter(|_| !rest.is_empty()) {
        remove(inner, rest);
        if !inner.is_empty() {
            return;
        }
    }
    table.remove(name);
}
