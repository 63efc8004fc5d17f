//! Which secret files, settings files and hidden files there are.
//!
//! Any may be anywhere in the project, and a walk for each result would be slow. So what was found in each folder is
//! kept, and a folder is read again only if its stamp has changed. Even that costs more in a larger tree. So a small summary
//! is kept too, for the results of calls that can have made or read only the files that they name.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs;

use serde::{Deserialize, Serialize};

use super::sources;
use super::unlisted::{self, Leads};
use crate::host::{Host, Ignored, Stamp};
use crate::model::limits;
use crate::model::path::{Kind, RealPath};
use crate::model::stored::Stored;
use crate::model::text::Text;
use crate::policy::Policy;
use crate::secrets::file::secret_name;
use crate::state::{frame, history};

const RECORD: &str = "folders";
const SUMMARY: &str = "summary";

pub struct Inventory {
    /// The project's own, nearest to its root first. The summary does not have them.
    pub folders: Option<Vec<RealPath>>,
    pub secret_files: Vec<RealPath>,
    /// Those that git does not track, nearest to the root first. The summary does not have them.
    pub settings_files: Option<Vec<RealPath>>,
    pub hidden_files: Vec<HiddenIn>,
}

/// The hidden files of one folder.
#[derive(Serialize, Deserialize)]
pub struct HiddenIn {
    pub folder: RealPath,
    pub names: Vec<String>,
}

/// What the latest look at the disk has found.
#[derive(Serialize, Deserialize)]
struct Summary {
    /// The hidden patterns and the project's trees that it holds for.
    patterns: Vec<String>,
    trees: Vec<RealPath>,
    secret_files: Vec<RealPath>,
    hidden_files: Vec<HiddenIn>,
}

#[derive(Default, Serialize, Deserialize)]
struct KnownFolders {
    /// The hidden patterns that it holds for.
    patterns: Vec<String>,
    folders: BTreeMap<RealPath, Folder>,
}

/// The names of what matters in one folder, sorted.
#[derive(Default, Serialize, Deserialize)]
struct Folder {
    /// `None` if it could not be read, or was read so soon after a change that the stamp may not show the next one.
    stamp: Option<Stamp>,
    folders: Vec<String>,
    secret: Vec<String>,
    settings: Vec<String>,
    hidden: Vec<String>,
    /// The hidden links. What they lead to cannot be read through them, and so is masked too.
    links: Vec<String>,
    /// The other links to folders, in which a program may find a `.env` as if it were the project's.
    linked_folders: Vec<String>,
}

impl Inventory {
    /// The latest one that was taken, unless the root or the folders of the `named` files show that it lacks something.
    pub fn recall(host: &Host, policy: &Policy<'_>, named: &[RealPath]) -> Option<Inventory> {
        let Summary { patterns, trees, secret_files, hidden_files } = super::read_record(host, SUMMARY)?;
        let named = Vec::from_iter(
            named.iter().filter(|file| trees.iter().any(|tree| file.is_within(tree)) || policy.hides(file)),
        );
        let folders = BTreeSet::from_iter(named.iter().map(|file| file.parent()).chain([host.project.clone()]));
        let has_its_secret_files = |folder: &RealPath| {
            host.list(folder).is_ok_and(|mut entries| {
                entries.all(|(name, kind)| {
                    kind == Kind::Folder || secret_name(&name).is_none() || secret_files.contains(&folder.child(&name))
                })
            })
        };
        let is_listed_as_hidden = |file: &RealPath| {
            hidden_files.iter().any(|it| it.folder == file.parent() && it.names.iter().any(|name| name == file.name()))
        };
        let holds = patterns == patterns_of(policy)
            && trees == policy.own_trees()
            && folders.iter().all(has_its_secret_files)
            && named.iter().filter(|file| policy.hides(file)).all(|file| is_listed_as_hidden(file));
        holds.then_some(Inventory { folders: None, secret_files, settings_files: None, hidden_files })
    }

    /// Looks at every folder. `named` are the files that the call names.
    pub fn take(host: &Host, policy: &Policy<'_>, named: &[RealPath]) -> Inventory {
        let patterns = patterns_of(policy);
        let earlier = super::read_record::<KnownFolders>(host, RECORD);
        let mut earlier = earlier.filter(|record| record.patterns == patterns).unwrap_or_default().folders;

        let (mut own_folders, mut secret_files, mut has_news) = (Vec::new(), Vec::new(), false);
        let mut record = KnownFolders { patterns, folders: BTreeMap::new() };
        let trees = policy.own_trees();
        let mut pending: VecDeque<RealPath> = policy.hidden_starts().into_iter().chain(trees.iter().cloned()).collect();
        let (mut single_files, mut settings_files, mut behind_links) =
            (BTreeSet::new(), Vec::new(), Vec::<RealPath>::new());
        let ignored = Ignored::new(host);
        while let Some(real) = pending.pop_front().filter(|_| record.folders.len() < limits::MASKED_FOLDERS) {
            let Ok(Some(stamp)) = Stamp::of(&real) else { continue };
            let is_behind_link = behind_links.iter().any(|target| real.is_within(target));
            if stamp.kind() == Kind::File && (is_behind_link || policy.hides(&real)) {
                single_files.insert(real);
                continue;
            } else if stamp.kind() != Kind::Folder || record.folders.contains_key(&real) {
                continue;
            }
            let is_own = trees.iter().any(|tree| real.is_within(tree));
            let known = earlier.remove(&real).unwrap_or_default();
            let folder = if known.stamp == Some(stamp) {
                known
            } else {
                has_news = true;
                let stamp = (!stamp.is_fresh()).then_some(stamp);
                let lister = Lister { host, policy, ignored: &ignored, is_own, is_behind_link };
                match host.list(&real) {
                    Ok(entries) => Folder { stamp, ..lister.folder(&real, entries.collect(), &known) },
                    Err(_) => {
                        let earlier = [known.folders, known.secret, known.hidden].concat();
                        let nearby = own_folders.iter().chain(&pending).collect();
                        let entries = unlisted::entries(host, policy, &real, Leads { named, earlier, nearby });
                        lister.folder(&real, entries, &Folder::default())
                    }
                }
            };
            pending.extend(folder.folders.iter().map(|name| real.child(name)));
            secret_files.extend(folder.secret.iter().map(|name| real.child(name)));
            settings_files.extend(folder.settings.iter().map(|name| real.child(name)));
            // A link to the project's own files, or to a system's, does not hide those.
            let is_apart = |target: &RealPath| {
                !trees.iter().any(|tree| tree.overlaps(target))
                    && !policy.is_dependency(target)
                    && !host.home.is_within(target)
            };
            let targets = Vec::from_iter(folder.links.iter().map(|name| host.real(&real.child(name))).filter(is_apart));
            for linked in folder.linked_folders.iter().map(|name| host.real(&real.child(name))).filter(is_apart) {
                let is_secret = |(name, kind): &(Text, Kind)| *kind != Kind::Folder && secret_name(name).is_some();
                secret_files.extend(host.entries(&linked).filter(is_secret).map(|(name, _)| linked.child(&name)));
            }
            pending.extend(targets.iter().cloned());
            behind_links.extend(targets);
            own_folders.extend(is_own.then(|| real.clone()));
            record.folders.insert(real, folder);
        }
        if has_news {
            super::write_record(host, RECORD, &record);
        }

        let in_folders = record.folders.into_iter().map(|(folder, found)| HiddenIn { folder, names: found.hidden });
        let alone = single_files
            .into_iter()
            .map(|file| HiddenIn { folder: file.parent(), names: vec![file.name().to_owned()] });
        let hidden_files = in_folders.chain(alone).filter(|hidden| !hidden.names.is_empty()).collect();
        let summary = Summary { patterns: record.patterns, trees: trees.to_vec(), secret_files, hidden_files };
        let encoded = frame::encode(Stored::Masks, &summary);
        if !fs::read(super::record_file(host, SUMMARY)).is_ok_and(|stored| stored == encoded) {
            super::write_bytes(host, SUMMARY, &encoded);
        }
        let Summary { secret_files, hidden_files, .. } = summary;
        Inventory { folders: Some(own_folders), secret_files, settings_files: Some(settings_files), hidden_files }
    }
}

/// The patterns that decide what is listed.
fn patterns_of(policy: &Policy<'_>) -> Vec<String> {
    [policy.hidden_patterns(), vec![String::new()], policy.secret_file_patterns()].concat()
}

struct Lister<'a> {
    host: &'a Host,
    policy: &'a Policy<'a>,
    ignored: &'a Ignored<'a>,
    /// The folder is in one of the project's trees.
    is_own: bool,
    /// A hidden link leads to it, or to a folder above.
    is_behind_link: bool,
}

impl Lister<'_> {
    /// `known` is what it had when it was last listed.
    fn folder(&self, real: &RealPath, mut entries: Vec<(Text, Kind)>, known: &Folder) -> Folder {
        let Lister { host, policy, .. } = *self;
        let is_entered = |child: &RealPath| {
            self.is_behind_link
                || policy.leads_to_hidden(child)
                || (self.is_own && !history::is_regenerable(host, child))
        };
        // A build copies settings, and leaves files in their formats that are nobody's settings.
        let may_have_settings = self.is_own && !policy.is_disposable(real);
        entries.retain(|(name, _)| *name != ".git");
        entries.sort_by(|(a, _), (b, _)| a.cmp(b));
        let mut folder = Folder::default();
        for (name, kind) in entries {
            let child = real.child(&name);
            let is_settings = || {
                known.settings.binary_search_by(|it| it.as_str().cmp(&name)).is_ok()
                    || sources::is_settings_file(host, self.ignored, &child)
            };
            if kind == Kind::Folder {
                folder.folders.extend(is_entered(&child).then(|| name.into_string()));
                continue;
            }
            let is_hidden = self.is_behind_link || policy.hides(&child);
            if secret_name(&name).is_some() || policy.lists_as_secret_file(&child) {
                folder.secret.push(name.to_string());
            } else if may_have_settings && !is_hidden && is_settings() {
                folder.settings.push(name.to_string());
            }
            match kind {
                Kind::File if is_hidden => folder.hidden.push(name.into_string()),
                Kind::Link if is_hidden && !self.is_behind_link => folder.links.push(name.into_string()),
                Kind::Link if self.is_own && host.kind(&host.real(&child)) == Some(Kind::Folder) => {
                    folder.linked_folders.push(name.into_string());
                }
                _ => {}
            }
        }
        folder
    }
}
