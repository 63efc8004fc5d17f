//! Putting the hook into a settings file, and taking it out so that no trace is left.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::files::{self, Edit};
use super::json;
use super::start_up::Config;
use super::style::Style;
use super::trimmings::Trimmings;
use crate::agent::{self, Agent, Binary, Object, Scope, Wiring};
use crate::host::Host;
use crate::model::path::WrittenPath;
use crate::model::stored::Stored;
use crate::model::text;

/// The command that installs this build, if whoever built it knew one.
const INSTALL_COMMAND: Option<&str> = match option_env!("DRYSTONE_INSTALL") {
    Some(command) if !command.is_empty() => Some(command),
    _ => None,
};

/// Where an agent's shell commands run.
#[derive(Clone, Copy, PartialEq)]
pub enum Commands {
    AsBefore,
    InSandbox,
}

/// One settings file, as it is now.
pub struct Settings<'a> {
    host: &'a Host,
    wiring: &'a Wiring,
    pub scope: Scope,
    pub file: WrittenPath,
    text: Option<String>,
    pub content: Object,
}

impl<'a> Settings<'a> {
    pub fn read(host: &'a Host, wiring: &'a Wiring, scope: Scope) -> Result<Settings<'a>> {
        let file = (wiring.file)(host, scope);
        let text = files::read(&file)?;
        let content = parse(wiring, scope, &file, text.as_deref().unwrap_or_default())?;
        Ok(Settings { host, wiring, scope, file, text, content })
    }

    pub fn is_wired(&self) -> bool {
        self.wiring.unwire(&mut self.content.clone())
    }

    /// How these settings are to find the binary. The team's wiring keeps its install command, unless one is given.
    pub fn binary(&self, install: Option<&str>) -> Result<Binary> {
        if self.scope != Scope::Shared {
            return Ok(Binary::At(nameable(&agent::own_binary()?)?));
        }
        let present = match self.wiring.shared_binary(&self.content) {
            Some(Binary::OnPath { install }) => install,
            _ => None,
        };
        Ok(Binary::OnPath { install: install.or(present.as_deref()).or(INSTALL_COMMAND).map(str::to_owned) })
    }

    /// Whether it has the wiring that `init --shared` writes.
    pub fn is_for_team(&self) -> bool {
        matches!(self.wiring.shared_binary(&self.content), Some(Binary::OnPath { .. }))
    }

    /// Once the sandbox's shell prefix is there, it follows the binary and the project.
    pub fn wire(&self, binary: &Binary, commands: Commands, agent: &Agent, edits: &mut Vec<Edit>) -> Result<()> {
        let title = agent.title;
        let confines = commands == Commands::InSandbox;
        let old = readable(agent, &self.file, self.text.as_deref().unwrap_or_default())?;
        let mut wired = wired(self.wiring, &self.file, self.content.clone(), binary)?;
        if let Binary::At(binary) = binary
            && (confines || self.is_confined())
        {
            edits.push(self.launcher(Some(agent::prefix::launcher_text(self.host, binary))));
            agent::prefix::wire(&mut wired, self.host)
                .with_context(|| format!("nothing was changed, because in {}", self.file.show()))?;
        }
        if !self.is_wired() {
            let original =
                Original { version: Stored::Originals.version(), file: self.file.clone(), text: self.text.clone() };
            edits.push(self.record(Some(serde_json::to_string(&original)?)));
        }
        self.keep_out_of_git(&self.file, edits)?;
        if let Some(config) = Config::read(self.host, agent, self.scope)? {
            // For the team, this ends an exclusion. A clone's own file needs one, unless git tracks it already.
            if self.scope == Scope::Shared || !config.is_committed() {
                self.keep_out_of_git(&config.file, edits)?;
            }
            edits.extend(config.set(title));
            if self.scope != Scope::User {
                edits.extend(Config::edits_for_user(self.host, agent, config.is_committed())?);
            }
        }
        if let Some((manifest, text)) = self.wiring.manifest_of(&self.file) {
            self.keep_out_of_git(&manifest, edits)?;
            let style = Style::of(self.host, &manifest);
            let text = match agent::with_comments(text) {
                Some(content) => json::edited("", &content, &style)?,
                None => style.with_line_ends(text),
            };
            edits.push(Edit::new(&manifest, Some(text), format!("{title} finds the plugin")));
        }
        let style = Style::of(self.host, &self.file);
        let plugin = if style.has_semicolons {
            self.wiring.plugin(&wired)
        } else {
            self.wiring.plugin_without_semicolons(&wired)
        };
        let text = match plugin {
            Some(plugin) => style.with_line_ends(&plugin),
            None => self.edited(old, &wired)?,
        };
        if self.text.as_ref() != Some(&text) {
            let more = if confines { ", and runs its shell commands in the sandbox" } else { "" };
            edits.push(Edit::new(&self.file, Some(text), format!("{title} calls the hook for every tool{more}")));
        }
        Ok(())
    }

    /// Has git ignore one of the clone's own files, and no longer ignore one that is shared.
    fn keep_out_of_git(&self, file: &WrittenPath, edits: &mut Vec<Edit>) -> Result<()> {
        match self.exclusion(file, edits)? {
            Some(exclusion) if self.scope == Scope::Shared => exclusion.remove(edits),
            Some(exclusion) if !exclusion.text.lines().any(|line| line == exclusion.pattern) => {
                // At the top, where it can be taken out again whatever the file ends with.
                exclusion.set(exclusion.lines() + &exclusion.text, "keeps the wiring out of git", edits);
            }
            _ => {}
        }
        Ok(())
    }

    pub fn unwire(&self, agent: &Agent, edits: &mut Vec<Edit>) -> Result<()> {
        // A file that cannot be parsed is left as it is. Its setting does nothing once the start-up file is gone.
        let config = Config::read(self.host, agent, self.scope).ok().flatten();
        edits.extend(config.as_ref().and_then(Config::unset));
        let mut content = self.content.clone();
        let original = Original::read(self.host, &self.file).map(|original| original.text);
        let forget = original.is_some().then(|| self.record(None));
        if self.wiring.unwire(&mut content) {
            let text = match original.filter(|original| self.is_all_that_changed(original.as_deref(), &content)) {
                Some(original) => original,
                None if self.wiring.plugin(&content).is_some() => None,
                None => Some(self.edited(self.text.as_deref().unwrap_or_default(), &content)?),
            };
            edits.push(Edit::new(&self.file, text, "the hook is no longer called"));
        }
        let manifest = self.wiring.manifest_of(&self.file).map(|(file, _)| file);
        edits.extend(manifest.iter().map(|file| Edit::new(file, None, "the plugin is gone")));
        for file in config.iter().map(|config| &config.file).chain(&manifest).chain([&self.file]) {
            if let Some(exclusion) = self.exclusion(file, edits)? {
                exclusion.remove(edits);
            }
        }
        edits.extend(forget.into_iter().chain(self.is_confined().then(|| self.launcher(None))));
        Ok(())
    }

    fn launcher(&self, content: Option<String>) -> Edit {
        Edit { file: agent::prefix::launcher(self.host), content, purpose: None }
    }

    pub fn is_confined(&self) -> bool {
        agent::prefix::unwire(&mut self.content.clone())
    }

    fn record(&self, content: Option<String>) -> Edit {
        Edit { file: Original::record(self.host, &self.file), content, purpose: None }
    }

    /// Whether wiring `original` and unwiring it again gives `unwired`, so that nothing else has changed since.
    fn is_all_that_changed(&self, original: Option<&str>, unwired: &Object) -> bool {
        let [then, now] = [original, self.text.as_deref()].map(|text| Trimmings::of(text.unwrap_or_default()));
        if then.comments != now.comments || (then.indent.is_some() && then.indent != now.indent) {
            return false;
        }
        let wired = self
            .wiring
            .parse_in(self.scope, original.unwrap_or_default())
            .and_then(|content| wired(self.wiring, &self.file, content, &Binary::ON_PATH));
        wired.is_ok_and(|mut content| self.wiring.unwire(&mut content) && content == *unwired)
    }

    fn edited(&self, old: &str, content: &Object) -> Result<String> {
        json::edited(old, &self.wiring.as_written(content), &Style::of(self.host, &self.file))
    }

    /// How git is told to ignore a file, if these settings can be a clone's own, once `edits` are made.
    fn exclusion(&self, ignored: &WrittenPath, edits: &[Edit]) -> Result<Option<Exclusion>> {
        if self.file != (self.wiring.file)(self.host, Scope::Local) {
            return Ok(None);
        }
        let Some(repository) = self.host.repository(&self.host.project) else { return Ok(None) };
        let Some(inside) = ignored.within(&repository.root) else { return Ok(None) };
        let file = repository.common_folder().join("info/exclude");
        let pending = edits.iter().find(|edit| edit.file == file).map(|edit| Ok(edit.content.clone()));
        let text = pending.unwrap_or_else(|| files::read(&file))?.unwrap_or_default();
        Ok(Some(Exclusion { file, text, pattern: format!("/{inside}") }))
    }
}

/// A binary's path, for settings to name.
pub fn nameable(binary: &WrittenPath) -> Result<String> {
    ensure!(!text::has_raw_bytes(binary.as_str()), "settings cannot name {}, which is not UTF-8", binary.show());
    Ok(binary.as_str().to_owned())
}

/// The settings in the text of `file`.
pub fn parse(wiring: &Wiring, scope: Scope, file: &WrittenPath, text: &str) -> Result<Object> {
    wiring
        .parse_in(scope, text)
        .with_context(|| format!("nothing was changed, because {} cannot be parsed", file.show()))
}

/// The text to put the hook into. Fails if the client might drop the file, and the hook with it.
pub fn readable<'t>(agent: &Agent, file: &WrittenPath, text: &'t str) -> Result<&'t str> {
    let text = agent.wiring.mended(text);
    agent.wiring.check_syntax(text).with_context(|| {
        format!("nothing was changed, because {} cannot be counted on to read {}", agent.title, file.show())
    })?;
    Ok(text)
}

/// The content of `file`, with the hook in it.
pub fn wired(wiring: &Wiring, file: &WrittenPath, mut content: Object, binary: &Binary) -> Result<Object> {
    wiring.wire(&mut content, binary).with_context(|| format!("nothing was changed, because in {}", file.show()))?;
    Ok(content)
}

/// A settings file's place in `.git/info/exclude`.
struct Exclusion {
    file: WrittenPath,
    text: String,
    pattern: String,
}

impl Exclusion {
    /// All agents share the file, so this takes the place of an earlier edit.
    fn set(&self, text: String, purpose: &str, edits: &mut Vec<Edit>) {
        edits.retain(|edit| edit.file != self.file);
        edits.push(Edit::new(&self.file, Some(text).filter(|text| !text.is_empty()), purpose));
    }

    fn remove(&self, edits: &mut Vec<Edit>) {
        if self.text.contains(&self.lines()) {
            self.set(self.text.replacen(&self.lines(), "", 1), "no longer lists the wiring", edits);
        }
    }

    fn lines(&self) -> String {
        format!("# Added by drystone init\n{}\n", self.pattern)
    }
}

/// What a settings file held before it was wired, so that `uninstall` can give back the very same bytes. Without this
/// record it still removes the hook, so one that cannot be read is no error.
#[derive(Serialize, Deserialize)]
struct Original {
    version: u8,
    file: WrittenPath,
    /// `None` if there was no such file.
    text: Option<String>,
}

impl Original {
    fn record(host: &Host, file: &WrittenPath) -> WrittenPath {
        host.stored(Stored::Originals).join(&format!("{}.json", &text::digest(file.as_str())[..16]))
    }

    fn read(host: &Host, file: &WrittenPath) -> Option<Original> {
        let original: Original = serde_json::from_str(&files::read(&Original::record(host, file)).ok()??).ok()?;
        (original.version == Stored::Originals.version() && original.file == *file).then_some(original)
    }
}
