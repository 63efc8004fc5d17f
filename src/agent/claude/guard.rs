//! Whether the settings on the disk would leave the hook in force.
//!
//! The client takes up changed settings at once, unless a `ConfigChange` hook refuses. That event does not say what
//! the file held before, and the hook keeps no state. So the question is never what changed, but whether all the
//! layers together, as they now are, still call this hook in the same environment.

use anyhow::{Context, Result};
use serde_json::Value;

use super::{WIRING, prefix, schema, settings};
use crate::agent::{Binary, Object, Scope, wiring};
use crate::host::{Environment, Host, Remembered};
use crate::model::names;
use crate::model::path::WrittenPath;
use crate::model::text::Text;

const PLUGIN: &str = "drystone@drystone";

/// The client's and the system's variables that decide whether and how the hook is started.
const STARTING: [&str; 4] = [prefix::VARIABLE, prefix::PROJECT_VARIABLE, "CLAUDE_CONFIG_DIR", "LD_PRELOAD"];

/// With this variable the client calls no hook.
const NO_HOOKS: &str = "CLAUDE_CODE_SIMPLE";
/// Unlike the others, this one has no effect from the `env` of settings.
const RESTRICTED: &str = "CLAUDE_CODE_RESTRICTED";
/// With all but the first it calls only those of managed settings.
pub const OFF_VARIABLES: [&str; 3] = [NO_HOOKS, RESTRICTED, "CLAUDE_CODE_SAFE_MODE"];

/// Why the client would not call the hook. It names a file that the client drops, which a missing entry would not.
pub fn fault(host: &Host) -> Option<String> {
    let layers = Layers::read(host, None).with_plugin(host);
    layers.disabled(host).or_else(|| layers.unwired(host))
}

/// The settings that the client would load.
pub fn loaded(host: &Host) -> Vec<Object> {
    Layers::read(host, None).with_plugin(host).loaded.into_iter().map(|(_, content)| content).collect()
}

/// The folders of `permissions.additionalDirectories`.
pub fn added_folders(host: &Host) -> Vec<Value> {
    let lists =
        loaded(host).into_iter().filter_map(|it| it.get("permissions")?["additionalDirectories"].as_array().cloned());
    lists.flatten().collect()
}

/// The value that the project's shared settings give one of drystone's own variables. The client ignores the XDG ones there.
pub fn set_by_project(host: &Host, name: &str) -> Vec<String> {
    let start = host.folder_var(prefix::PROJECT_VARIABLE).unwrap_or_else(|| host.project.written().clone());
    let is_projects = names::OWN_VARIABLES.contains(&name) && host.has_project();
    let content = is_projects.then(|| load(host, &settings::project_file(&start, Scope::Shared)).ok()).flatten();
    Vec::from_iter(content.and_then(|it| Some(it.get("env")?.get(name)?.as_str()?.to_owned())))
}

/// The first place that masking needs in the shell, and that `sandbox.filesystem.denyRead` closes.
pub fn closed_to_shell(host: &Host) -> Option<(WrittenPath, &'static str)> {
    let layers = Layers::read(host, None);
    layers.find(|content| content.get("sandbox")?.get("enabled")).filter(|(_, is_on)| **is_on == true)?;
    let lists = |key: &str, place: &WrittenPath| {
        let lists =
            layers.loaded.iter().filter_map(|(_, content)| content.get("sandbox")?["filesystem"][key].as_array());
        let mut entries = lists.flatten().filter_map(Value::as_str);
        entries.any(|entry| place.is_within(&host.locate(&WrittenPath::clean(entry.trim_end_matches('*')))))
    };
    let scripts = settings::user_folder(host).join("session-env");
    let mut needed = [scripts, host.state_folder().clone()].into_iter().chain(crate::agent::own_binary().ok());
    let closed = needed.find(|place| lists("denyRead", place) && !lists("allowRead", place))?;
    Some((closed, "sandbox.filesystem.allowRead"))
}

/// How the settings, after a change to the file `changed`, would switch the hook off.
pub fn change(host: &Host, changed: Option<&WrittenPath>) -> Option<String> {
    let layers = Layers::read(host, changed);
    // `init` always leaves a policy. Without one, or in a plugin, the hook was not wired through these files.
    let policies = [host.project_policy(), host.user_policy()];
    // A switch to an older branch may have taken the policy away together with the wiring.
    let had_policy = || Remembered::read(host, &host.project).is_some_and(|known| known.project.accepted.is_some());
    let has_policy = policies.iter().any(|file| host.kind(file).is_some()) || had_policy();
    let was_wired = host.var("CLAUDE_PLUGIN_ROOT").is_none() && has_policy;
    let has_prefix = layers.find(|content| content.get("env")?.get(prefix::VARIABLE)).is_some();
    let unconfined = (prefix::is_on(host) && !has_prefix).then(|| "the sandbox's shell prefix is gone".to_owned());
    layers
        .disabled(host)
        .or_else(|| layers.redirected(host))
        .or(unconfined)
        .or_else(|| if was_wired { layers.unwired(host) } else { None })
}

struct Layers {
    /// Each file that the client would load, with its content. A later one overrides an earlier one.
    loaded: Vec<(WrittenPath, Object)>,
    /// Why it would drop the others.
    dropped: Vec<String>,
}

impl Layers {
    fn read(host: &Host, changed: Option<&WrittenPath>) -> Layers {
        let mut files = vec![settings::file(host, Scope::User)];
        // Started below the git root, the client loads only the local file from the root.
        let start = host.folder_var(prefix::PROJECT_VARIABLE).unwrap_or_else(|| host.project.written().clone());
        files.push(settings::project_file(&start, Scope::Shared));
        // In a linked worktree, it loads the local file of the main one too.
        let history = host.own_repository().map(|git| git.common_folder()).filter(|folder| folder.name() == ".git");
        files.extend(history.map(|folder| settings::project_file(&folder.parent(), Scope::Local)));
        files.extend([host.project.written(), &start].map(|folder| settings::project_file(folder, Scope::Local)));
        let is_new = |changed: &&WrittenPath| files.iter().all(|file| host.real(file) != host.real(changed));
        files.extend(changed.filter(is_new).cloned());
        files.extend(managed_files(host));
        files.dedup();
        let mut layers = Layers { loaded: Vec::new(), dropped: Vec::new() };
        for file in files.into_iter().filter(|file| host.kind(&host.real(file)).is_some()) {
            match load(host, &file) {
                Ok(content) => layers.loaded.push((file, content)),
                Err(cause) => {
                    layers.dropped.push(format!("Claude Code would ignore all of {}: {cause:#}", file.show()))
                }
            }
        }
        layers
    }

    /// The value in force of a setting, and the file that it comes from.
    fn find<'l>(&'l self, setting: impl Fn(&'l Object) -> Option<&'l Value>) -> Option<(String, &'l Value)> {
        self.loaded.iter().rev().find_map(|(file, content)| Some((file.show(), setting(content)?)))
    }

    /// Only managed settings can switch off the hooks of managed settings.
    fn disabled(&self, host: &Host) -> Option<String> {
        let managed = managed_files(host);
        let of_machine = self.loaded.iter().filter(|(file, _)| managed.contains(file));
        let is_managed = WIRING.unwired(host, of_machine.map(|(_, content)| content)).is_none();
        let mut heeded = self.loaded.iter().filter(|(file, _)| !is_managed || managed.contains(file));
        let mut variables = OFF_VARIABLES.into_iter().filter(|name| !is_managed || *name == NO_HOOKS);
        if let Some(cause) = variables.find_map(|name| self.switched_on(name, host)) {
            return Some(cause);
        }
        let (file, content) = heeded.rfind(|(_, content)| content.contains_key("disableAllHooks"))?;
        (content["disableAllHooks"] == true).then(|| format!("{} sets disableAllHooks", file.show()))
    }

    /// Says where a variable is switched on, if it is.
    fn switched_on(&self, name: &str, host: &Host) -> Option<String> {
        let is_on =
            |value: &str| ["1", "true", "yes", "on"].contains(&value.trim_matches(['"', ' ']).to_lowercase().as_str());
        match self.find(|content| content.get("env")?.get(name)) {
            Some((file, value)) if name != RESTRICTED && is_on(&value.to_string()) => {
                Some(format!("{file} sets {name}"))
            }
            _ => is_on(host.var(name)?).then(|| format!("{name} is set in the environment")),
        }
    }

    fn redirected(&self, host: &Host) -> Option<String> {
        let mut hooks = self.loaded.iter().flat_map(|(_, content)| wiring::entries(content, settings::EVENTS[0]));
        let by_path = hooks.all(|hook| !WIRING.runs_this_binary(hook, host));
        let steering = STARTING.iter().chain(names::OWN_VARIABLES).chain(Environment::FOLDER_VARIABLES);
        steering.chain(by_path.then_some(&"PATH")).find_map(|name| {
            let (file, value) = self.find(|content| content.get("env")?.get(name))?;
            (value != host.var(name).map_or("", Text::as_str)).then(|| format!("{file} sets {name} for the hook"))
        })
    }

    fn unwired(&self, host: &Host) -> Option<String> {
        let missing = WIRING.unwired(host, self.loaded.iter().map(|(_, content)| content))?;
        Some(self.dropped.last().cloned().unwrap_or(missing))
    }

    /// Adds the plugin's hooks, if it is installed and enabled.
    fn with_plugin(mut self, host: &Host) -> Layers {
        let list = settings::user_folder(host).join("plugins/installed_plugins.json");
        let is_enabled = self.find(|content| content.get("enabledPlugins")?.get(PLUGIN)).is_some_and(|it| it.1 == true);
        if is_enabled && load(host, &list).is_ok_and(|it| it.get("plugins").is_some_and(|all| all[PLUGIN].is_array())) {
            let mut content = Object::new();
            self.loaded.extend(WIRING.wire(&mut content, &Binary::ON_PATH).ok().map(|()| (list, content)));
        }
        self
    }
}

/// The machine's settings, in the order in which the client loads them.
fn managed_files(host: &Host) -> Vec<WrittenPath> {
    let folder = WrittenPath::clean(settings::MANAGED.here()).parent();
    let mut parts = Vec::from_iter(host.entries(&folder).map(|(name, _)| folder.join(&name)));
    parts.retain(|part| part.name().ends_with(".json") && !part.name().starts_with('.'));
    parts.sort();
    [vec![folder.parent().join("managed-settings.json")], parts].concat()
}

fn load(host: &Host, file: &WrittenPath) -> Result<Object> {
    let content = WIRING.syntax.read(&host.read(&host.real(file)).context("it is unreadable or too large")?)?;
    schema::check(&content)?;
    Ok(content)
}
