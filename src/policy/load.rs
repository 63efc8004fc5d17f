//! Finding the policy's files, and reading each into a layer.
//!
//! One law holds for worktrees. What any work tree of the clone protects, by a file or by a remembered text, is protected
//! in all of them. Only the tree's own files can loosen, and the main tree's file stands in for one that it lacks.

use std::fs;
use std::io::ErrorKind;

use anyhow::{Result, anyhow, bail};

use super::entry::{Entry, Origin};
use super::layer::{Layer, cite};
use super::places::{Places, SYSTEM_POLICY};
use super::reader;
use crate::host::{Host, Remembered, RememberedFile};
use crate::model::names::{LOCAL_POLICY_FILE, POLICY_FILE, POLICY_VARIABLE};
use crate::model::path::{Kind, RealPath, WrittenPath};
use crate::model::stored::Stored;
use crate::model::{limits, path, text};
use crate::pattern::glob;

/// How a work tree's policy files compare with what is remembered of them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum RecordState {
    Current,
    /// Nothing is remembered yet.
    Missing,
    Outdated,
}

/// The layers, and the state of the record of each work tree whose files could be read.
type Loaded = (Vec<Layer>, Vec<(RealPath, RecordState)>);

pub fn all_layers(places: &Places<'_>, job: Option<&WrittenPath>) -> Result<Loaded> {
    let host = places.host;
    let mut layers = Vec::new();
    layers.extend(load(host, Origin::System, WrittenPath::clean(SYSTEM_POLICY))?);
    layers.extend(load(host, Origin::User, host.user_policy())?);
    layers.extend(load(host, Origin::User, host.second_user_policy())?);

    let is_trusted = is_project_trusted(places, &layers);
    let (of_clone, records) = layers_of_clone(places)?;
    let with_trust = |layer: Layer| Layer { trusted: is_trusted && layer.origin < Origin::TighteningOnly, ..layer };
    layers.extend(of_clone.into_iter().map(with_trust));
    for layer in layers_of_other_repositories(places)? {
        layers.push(Layer { origin: Origin::OtherRepository(layers.len()), ..layer });
    }

    // The variable outlives any `cd`, so it is read from the project and not from wherever the hook is started.
    let from_variable = host.var(POLICY_VARIABLE).filter(|file| !file.is_empty());
    if let Some(file) = job.cloned().or_else(|| Some(host.locate(&from_variable?.clone().into()))) {
        let missing = unreadable(&file, "there is no such file. Check --policy and DRYSTONE_POLICY");
        // A project's own files can set the variable.
        let is_projects = job.is_none() && host.real(&file).is_within(&host.project);
        let layer = load(host, Origin::Job, file)?.ok_or(missing)?;
        layers.push(Layer { trusted: is_trusted || !is_projects, ..layer });
    }
    Ok((layers, records))
}

fn layers_of_clone(places: &Places<'_>) -> Result<Loaded> {
    let (host, family) = (places.host, places.family());
    let remembered = Remembered::read(host, &host.project);
    let (mut layers, mut state) = load_from_tree(host, &host.project, remembered.as_ref())?;
    if remembered.is_some_and(|record| record.family != family.members()) {
        state = RecordState::Outdated;
    }
    let mut records = vec![(host.project.clone(), state)];

    let mut others = Vec::new();
    for root in &places.roots()[1..] {
        let remembered = Remembered::read(host, root);
        let found = match load_from_tree(host, root, remembered.as_ref()) {
            Ok((found, state)) => {
                records.push((root.clone(), state));
                found
            }
            Err(cause) => last_known(host, root, remembered.as_ref(), cause)?,
        };
        for layer in found {
            let is_lacking =
                layer.origin < Origin::TighteningOnly && layers.iter().all(|own| own.origin != layer.origin);
            if is_lacking && places.main_worktree() == Some(root) { layers.push(layer) } else { others.push(layer) }
        }
    }
    for tree in &family.lost {
        if let Some(record) = Remembered::of(host, &tree.id) {
            for (name, file) in record.files() {
                others.extend(remembered_layers(host, &tree.root.join(name), file)?);
            }
        }
    }
    layers.sort_by_key(|layer| layer.origin);
    for mut other in others {
        if layers.iter().any(|layer| layer.source == other.source) {
            continue;
        }
        // Where this tree's own file sets the same default, its exceptions to that are the ones that count.
        if let Some(own) = layers
            .iter()
            .find(|own| own.origin == other.origin && own.origin < Origin::TighteningOnly && !own.observes())
        {
            other.settings.retain(|theirs| own.setting(theirs.rule).is_none_or(|ours| ours.verdict < theirs.verdict));
        }
        layers.push(Layer { origin: Origin::OtherTree(layers.len()), ..other });
    }
    Ok((layers, records))
}

/// What a repository hides or keeps from changes stays so for an agent that is started in a submodule or a clone inside it,
/// and for one that is started in the project of which it is a submodule.
fn layers_of_other_repositories(places: &Places<'_>) -> Result<Vec<Layer>> {
    let host = places.host;
    let above = host.project.ancestors().skip(1).take_while(|folder| *folder != host.home && !folder.is_root());
    let mut layers = Vec::new();
    let outer = above.filter(|folder| host.is_work_tree(folder) && !places.roots().contains(folder));
    for root in outer.chain(host.all_submodules(&host.project)) {
        for whole in load_from_tree(host, &root, Remembered::read(host, &root).as_ref())?.0 {
            let Layer { file, source, observe, mut hidden, mut readonly, build_commands, build_readers, .. } = whole;
            hidden.read_from(&root);
            readonly.read_from(&root);
            let kept = Layer { file, source, observe, hidden, readonly, ..Layer::default() };
            layers.push(Layer { build_commands, build_readers, ..kept });
        }
    }
    Ok(layers)
}

/// The layers of another work tree that is closed, or has a broken file as in the midst of a merge. What is remembered of
/// such a file stands in for it. With nothing to stand in, `cause` is the answer.
fn last_known(host: &Host, root: &RealPath, record: Option<&Remembered>, cause: anyhow::Error) -> Result<Vec<Layer>> {
    let is_closed = host.kind(&root.child(".git")).is_none();
    let Some(record) = record else {
        // A tree that is another account's, or that a sandbox hides, is not this process's to read.
        return if is_closed && host.locked_out_of(root).is_none() { Ok(Vec::new()) } else { Err(cause) };
    };
    let mut layers = Vec::new();
    for (name, known) in record.files() {
        match load(host, Origin::TighteningOnly, root.join(name)) {
            Ok(on_disk) => layers.extend(on_disk),
            Err(cause) if known.accepted.is_none() && !is_closed => return Err(cause),
            Err(_) => {}
        }
        layers.extend(remembered_layers(host, &root.join(name), known)?);
    }
    Ok(layers)
}

fn remembered_layers(host: &Host, file: &WrittenPath, known: &RememberedFile) -> Result<Vec<Layer>> {
    let texts = known.accepted.iter().chain(&known.on_disk).chain(&known.left_behind);
    texts.map(|source| parse(host, Origin::TighteningOnly, file.clone(), source.clone())).collect()
}

/// The layers in one work tree. Where a call has changed a file, the remembered text stands in for it.
fn load_from_tree(host: &Host, root: &RealPath, remembered: Option<&Remembered>) -> Result<(Vec<Layer>, RecordState)> {
    let mut record = match remembered {
        Some(known) if known.root.as_ref() == Some(root) => RecordState::Current,
        Some(_) => RecordState::Outdated,
        None => RecordState::Missing,
    };
    if remembered.is_none()
        && let Some(folder) = host.locked_out_of(&host.stored(Stored::Policies))
    {
        bail!("{} cannot be read, and may hold a policy that is in force. Run `chmod u+rwx` on it", folder.show());
    }
    let mut layers = Vec::new();
    for (origin, name, known) in [
        (Origin::Project, POLICY_FILE, remembered.map(|it| &it.project)),
        (Origin::Local, LOCAL_POLICY_FILE, remembered.map(|it| &it.local)),
    ] {
        let on_disk = load(host, origin, root.join(name))?;
        for source in known.iter().flat_map(|known| &known.left_behind) {
            layers.push(parse(host, Origin::TighteningOnly, root.join(name), source.clone())?);
        }
        match known {
            Some(known) if known.on_disk.as_ref() != on_disk.as_ref().map(|layer| &layer.source) => {
                record = RecordState::Outdated
            }
            Some(known) if known.accepted != known.on_disk => {
                let origin = if known.is_from_git { Origin::TighteningOnly } else { origin };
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
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return match (origin == Origin::User).then(|| broken_link_above(host, &file)).flatten() {
                Some(link) => Err(fail(&format!("{} is a link that leads nowhere. Mend it or remove it", link.show()))),
                None => Ok(None),
            };
        }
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

fn broken_link_above(host: &Host, file: &WrittenPath) -> Option<WrittenPath> {
    let mut folders = path::ancestors(file.as_str()).skip(1).map(WrittenPath::with_gaps);
    let nearest = folders.find(|folder| host.kind(folder).is_some())?;
    (host.kind(&nearest) == Some(Kind::Link) && fs::metadata(nearest.to_os()).is_err()).then_some(nearest)
}

fn parse(host: &Host, origin: Origin, file: WrittenPath, source: String) -> Result<Layer> {
    let mut layer = Layer { origin, file, trusted: true, ..Layer::default() };
    let outcome = reader::read(host, &source, &mut layer);
    layer.source = source;
    layer.hidden.protect_every_tree();
    layer.hidden.cover_editors_copies();
    layer.readonly.protect_every_tree();
    outcome.map_err(|fault| anyhow!("{}: {}", layer.cite(fault.at), text::show(&fault.message, 900)))?;
    Ok(layer)
}
