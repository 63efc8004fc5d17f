//! Getting into a client's shell when a session starts. See `agent::start_up`.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;

use anyhow::{Context, Result};

use super::start_up::{Config, Obstacle};
use super::{files, usual};
use crate::agent::start_up::{self, Session, StartUp, Variable, Variables};
use crate::agent::{self, Agent, prefix};
use crate::host::{Environment, Host};
use crate::model::call::CallId;
use crate::model::names::PROJECT_VARIABLE;
use crate::model::path::WrittenPath;
use crate::model::stored::Stored;
use crate::model::text;
use crate::state;

/// Has the client's shell mask the output of each command. Inside the sandbox, the supervisor does that.
/// Returns what the user has to hear of.
pub fn enter(agent: &Agent, id: &CallId, host: &Host) -> Result<Option<String>> {
    if !start_up::IS_POSSIBLE || host.is_in_sandbox() || state::is_probe(host) {
        return Ok(None);
    }
    let binary = agent::own_binary()?;
    let id = id.session.as_deref().unwrap_or_default();
    let names = BTreeSet::from_iter(Environment::FOLDER_VARIABLES);
    let folder_variables =
        names.iter().filter_map(|name| Some(format!("{name}={}", host.var(name)?.as_str()))).collect();
    let is_under_run = is_under_run(host);
    let session = Session { agent, id, project: &host.project, binary: &binary, folder_variables, is_under_run };
    match agent.protocol.start_up {
        Some(StartUp::SessionFile(variable)) => {
            let Some(file) = host.folder_var(variable) else { return Ok(None) };
            let long_part = file.parent().join(&format!("{}.drystone", file.name()));
            let text = session.long_part(usual::Client::of_hook(host).var("ZDOTDIR"));
            fs::write(long_part.to_os(), text::to_bytes(&text))
                .with_context(|| format!("cannot write {}", long_part.show()))?;
            let script = session.script(&long_part);
            let opened = File::options().append(true).create(true).open(file.to_os());
            let added = opened.and_then(|mut file| file.write_all(&text::to_bytes(&script)));
            added.map(|()| None).with_context(|| format!("cannot write {}", file.show()))
        }
        Some(StartUp::Variables(variables)) => {
            write_start_up_files(variables, &session, host)?;
            Ok(wire_user(agent, host)?.or_else(|| shut_out(agent, host)))
        }
        None => Ok(None),
    }
}

/// Whether the commands of a client that is outside the sandbox go through its shell prefix, or through the shim. A run in
/// another project does not count, since its secrets are not this one's.
fn is_under_run(host: &Host) -> bool {
    match host.folder_var(PROJECT_VARIABLE) {
        Some(project) if host.real(&project) != host.project => false,
        Some(_) if host.program_folders().contains(&host.stored(Stored::Shims)) => true,
        _ => prefix::is_on(host),
    }
}

fn write_start_up_files(variables: &Variables, session: &Session<'_>, host: &Host) -> Result<()> {
    let name = Variables::session_file(session.id).context("the session has no usable id")?;
    let text = variables.session_text(session, host, &usual::values(session.agent, host));
    let layers = Config::layers(host, session.agent);
    for folder in Config::folders(&layers, session.agent, host, &usual::Client::of_hook(host)) {
        for (file, text) in variables.files(&folder, host).into_iter().chain([(folder.join(&name), text.clone())]) {
            state::write_private(&file.parent().to_os(), file.name(), &text::to_bytes(&text))?;
        }
        remove_old_sessions(&folder, host);
    }
    Ok(())
}

/// A warning, if the client's settings do not lead the user's shell to the start-up file.
fn shut_out(agent: &Agent, host: &Host) -> Option<String> {
    let layers = Config::layers(host, agent);
    let needed = Variable::needed_by((agent.protocol.shell)(host));
    if needed.contains(&Variable::BashFile) && Config::passed_value(&layers, "POSIXLY_CORRECT", host).is_some() {
        return Some(format!(
            "drystone cannot mask commands while they run, because bash reads no start-up file while POSIXLY_CORRECT is \
             set. Start {} without it.",
            agent.title
        ));
    }
    let variable = needed.iter().find(|&&variable| Config::obstacle(&layers, variable, agent, host).is_some())?;
    Some(format!(
        "drystone cannot mask commands while they run, because they do not get its value for {}. `drystone doctor` says \
         how to mend that.",
        variable.name()
    ))
}

fn remove_old_sessions(folder: &WrittenPath, host: &Host) {
    for (name, _) in host.entries(folder).filter(|(name, _)| Variables::is_session_file(name)) {
        let file = folder.join(&name);
        if state::has_expired(Stored::StartUp, &file.to_os()) {
            let _ = fs::remove_file(file.to_os());
        }
    }
}

/// For a user who has the team's or the machine's wiring, and so has never had to run `init`, or who has since limited
/// the variables that commands get.
fn wire_user(agent: &Agent, host: &Host) -> Result<Option<String>> {
    let layers = Config::layers(host, agent);
    let obstacles = Variable::ALL.map(|variable| (variable, Config::obstacle(&layers, variable, agent, host)));
    if obstacles.iter().all(|(_, obstacle)| obstacle.is_none()) || state::leaves_no_trace(host) {
        return Ok(None);
    }
    let _lock = files::lock(host);
    let edits =
        Config::edits_for_user(host, agent, obstacles.contains(&(Variable::ZshFolder, Some(Obstacle::NotSet))))?;
    edits.iter().try_for_each(|edit| edit.make(host))?;
    Ok(edits.last().filter(|edit| edit.purpose.is_some()).map(|edit| {
        format!(
            "drystone has added its start-up file to {}. Restart {} to have commands masked while they run.",
            host.short(&edit.file),
            agent.title
        )
    }))
}
