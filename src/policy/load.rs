//! Finding the policy's files, and reading each into a layer.

use std::fs;
use std::io::ErrorKind;

use anyhow::{Result, anyhow};

use super::entry::{Entry, Origin};
use super::layer::{Layer, cite};
use super::places::{Places, SYSTEM_POLICY};
use super::reader;
use crate::host::{Host, ProjectId, Remembered};
use crate::model::names::{LOCAL_POLICY_FILE, POLICY_FILE, POLICY_VARIABLE};
use crate::model::path::{RealPath, WrittenPath};
use crate::model::{limits, text};
use crate::pattern::glob;

/// How the project's policy files compare with what is remembered of them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum RecordState {
    Current,
    /// Nothing is remembered yet.
    Missing,
    Outdated,
}

pub fn all_layers(places: &Places<'_>, job: Option<&WrittenPath>) -> Result<(Vec<Layer>, RecordState)> {
    let host = places.host;
    let mut layers = Vec::new();
    layers.extend(load(host, Origin::System, WrittenPath::clean(SYSTEM_POLICY))?);
    layers.extend(load(host, Origin::User, host.user_policy())?);
    layers.extend(load(host, Origin::User, host.second_user_policy())?);

    let (mut own, mut record) = load_from_tree(host, &host.project)?;
    // A policy that is not committed exists only in the main worktree.
    if let Some(main) = places.main_worktree() {
        let (mut of_main, record_of_main) = load_from_tree(host, main)?;
        let accepted = || own.iter().filter(|layer| layer.origin != Origin::TighteningOnly);
        of_main.retain(|layer| accepted().all(|own| own.file.name() != layer.file.name()));
        own.extend(of_main);
        own.sort_by_key(|layer| layer.origin);
        record = record.max(record_of_main);
    }
    if own.iter().all(|layer| layer.origin != Origin::Project) && places.is_linked(&host.project) {
        own.extend(of_another_worktree(places)?);
    }
    let is_trusted = is_project_trusted(places, &layers);
    layers.extend(
        own.into_iter().map(|layer| Layer { trusted: is_trusted && layer.origin != Origin::TighteningOnly, ..layer }),
    );

    // The variable outlives any `cd`, so it is read from the project and not from wherever the hook is started.
    let from_variable = host.var(POLICY_VARIABLE).filter(|file| !file.is_empty());
    if let Some(file) = job.cloned().or_else(|| Some(host.locate(&from_variable?.clone().into()))) {
        let missing = unreadable(&file, "there is no such file. Check --policy and DRYSTONE_POLICY");
        layers.push(load(host, Origin::Job, file)?.ok_or(missing)?);
    }
    Ok((layers, record))
}

/// For a worktree whose branch has no policy, where the main one has none either or is bare. It can only tighten.
fn of_another_worktree(places: &Places<'_>) -> Result<Option<Layer>> {
    let host = places.host;
    // The main worktree has been read already.
    for root in places.roots()[1..].iter().filter(|root| places.main_worktree() != Some(root)) {
        let file = root.join(POLICY_FILE);
        let own_record = Remembered::of(host, &ProjectId::of(root));
        let remembered = own_record.or_else(|| Remembered::of(host, &ProjectId::of_path(root)));
        let layer = match remembered.map(|it| it.project).filter(|known| known.is_held()).and_then(|it| it.accepted) {
            Some(source) => Some(parse(host, Origin::TighteningOnly, file, source)?),
            None => load(host, Origin::TighteningOnly, file)?,
        };
        if layer.is_some() {
            return Ok(layer);
        }
    }
    Ok(None)
}

/// The layers in one work tree. Where a call has changed a file, the remembered text stands in for it.
fn load_from_tree(host: &Host, root: &RealPath) -> Result<(Vec<Layer>, RecordState)> {
    let remembered = Remembered::read(host, root);
    let mut record = match &remembered {
        Some(known) if known.root.as_ref() == Some(root) => RecordState::Current,
        Some(_) => RecordState::Outdated,
        None => RecordState::Missing,
    };
    let mut layers = Vec::new();
    for (origin, name, known) in [
        (Origin::Project, POLICY_FILE, remembered.as_ref().map(|it| &it.project)),
        (Origin::Local, LOCAL_POLICY_FILE, remembered.as_ref().map(|it| &it.local)),
    ] {
        let on_disk = load(host, origin, root.join(name))?;
        match known {
            Some(known) if known.on_disk.as_ref() != on_disk.as_ref().map(|layer| &layer.source) => {
                record = RecordState::Outdated
            }
            Some(known) if known.is_held() => {
                let accepted = known.accepted.clone().map(|source| parse(host, origin, root.join(name), source));
                layers.extend(accepted.transpose()?);
                layers.extend(on_disk.map(|layer| Layer { origin: Origin::TighteningOnly, ..layer }));
                continue;
            }
            _ => {}
        }
        layers.extend(on_disk);
    }
    Ok((layers, record))
}

/// Whether every list of trusted projects names this one.
pub fn is_project_trusted(places: &Places<'_>, layers: &[Layer]) -> bool {
    let host = places.host;
    layers.iter().filter_map(|layer| layer.trusted_projects.as_ref()).all(|list| {
        names_project(host, list, &host.project)
            || places.main_worktree().is_some_and(|main| names_project(host, list, main))
    })
}

fn names_project(host: &Host, trusted: &[Entry], project: &RealPath) -> bool {
    let folders = || trusted.iter().map(|entry| host.locate(&WrittenPath::with_gaps(&entry.text)).normalized());
    folders().any(|folder| folder == **project || glob::matches(folder.as_str(), project.as_str()))
        || folders().any(|folder| host.real(&folder) == *project)
}

fn unreadable(file: &WrittenPath, cause: &str) -> anyhow::Error {
    anyhow!("the policy {} cannot be read: {cause}", file.show())
}

/// `None` only if there is certainly no such file.
fn load(host: &Host, origin: Origin, file: WrittenPath) -> Result<Option<Layer>> {
    let fail = |cause: &str| unreadable(&file, cause);
    let found = match fs::symlink_metadata(file.to_os()) {
        Ok(found) if found.is_symlink() => fs::metadata(file.to_os())
            .map_err(|_| fail("it is a link that leads nowhere. Mend the link or remove it"))?,
        Ok(found) => found,
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => return Ok(None),
        // A home that belongs to another account, as in some containers, holds no policy of this one.
        Err(_) if host.kind(&file.parent()).is_none() => return Ok(None),
        Err(error) => return Err(fail(&error.to_string())),
    };
    if !found.is_file() {
        let kind = if found.is_dir() { "a folder" } else { "a pipe, socket or device" };
        return Err(fail(&format!("it is {kind}. Put a regular file there, or remove it")));
    } else if found.len() > limits::FILE_BYTES {
        return Err(fail(&format!("it is larger than {} bytes. Shorten it with wildcards", limits::FILE_BYTES)));
    }
    let bytes = fs::read(file.to_os()).map_err(|error| fail(&error.to_string()))?;
    let source = String::from_utf8(bytes).map_err(|error| {
        let place = cite(&file, error.as_bytes(), error.utf8_error().valid_up_to());
        anyhow!("{place}: this is not UTF-8 text. Save the file as UTF-8")
    })?;

    parse(host, origin, file, source).map(Some)
}

fn parse(host: &Host, origin: Origin, file: WrittenPath, source: String) -> Result<Layer> {
    let mut layer = Layer { origin, file, trusted: true, ..Layer::default() };
    let outcome = reader::read(host, &source, &mut layer);
    layer.source = source;
    outcome.map_err(|fault| anyhow!("{}: {}", layer.cite(fault.at), text::show(&fault.message, 900)))?;
    Ok(layer)
}
