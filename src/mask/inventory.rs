//! Which secret files and hidden files there are.
//!
//! Either may be anywhere in the project, and a walk for each result would be slow. So what was found in each folder is
//! kept, and a folder is read again only if its stamp has changed. Even that costs more in a larger tree. So a small summary
//! is kept too, for the results of calls that can have made or read only the files that they name.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs;

use serde::{Deserialize, Serialize};

use super::unlisted::{self, Leads};
use crate::host::Host;
use crate::host::Stamp;
use crate::model::limits;
use crate::model::path::{Kind, RealPath};
use crate::model::stored::Stored;
use crate::model::text::Text;
use crate::policy::{self, Policy};
use crate::secrets::file::secret_name;
use crate::state::frame;

const RECORD: &str = "folders";
const SUMMARY: &str = "summary";

pub struct Inventory {
    /// The project's own, nearest to its root first. The summary does not have them.
    pub folders: Option<Vec<RealPath>>,
    pub secret_files: Vec<RealPath>,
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
    hidden: Vec<String>,
}

impl Inventory {
    /// The quick way, which needs no record.
    pub fn secret_files_at_root(host: &Host) -> Vec<RealPath> {
        let names = host.entries(&host.project).map(|(name, _)| name).filter(|name| secret_name(name).is_some());
        names.map(|name| host.project.child(&name)).collect()
    }

    /// The latest one that was taken, unless the root or the folders of the `named` files show that it lacks something.
    pub fn recall(host: &Host, policy: &Policy<'_>, named: &[RealPath]) -> Option<Inventory> {
        let stored = fs::read(super::record_file(host, SUMMARY)).ok()?;
        let (Summary { patterns, trees, secret_files, hidden_files }, _) =
            frame::decode(Stored::Masks, &stored).ok()?;
        let folders = BTreeSet::from_iter(named.iter().map(RealPath::parent).chain([host.project.clone()]));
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
        let holds = patterns == policy.hidden_patterns()
            && trees == policy.own_trees()
            && folders.iter().all(has_its_secret_files)
            && named.iter().filter(|file| policy.hides(file)).all(is_listed_as_hidden);
        holds.then_some(Inventory { folders: None, secret_files, hidden_files })
    }

    /// Looks at every folder. `named` are the files that the call names.
    pub fn take(host: &Host, policy: &Policy<'_>, named: &[RealPath]) -> Inventory {
        let patterns = policy.hidden_patterns();
        let stored = fs::read(super::record_file(host, RECORD)).unwrap_or_default();
        let earlier = frame::decode::<KnownFolders>(Stored::Masks, &stored).ok().map(|(record, _)| record);
        let mut earlier = earlier.filter(|record| record.patterns == patterns).unwrap_or_default().folders;

        let (mut own_folders, mut secret_files, mut has_news) = (Vec::new(), Vec::new(), false);
        let mut record = KnownFolders { patterns, folders: BTreeMap::new() };
        let trees = policy.own_trees();
        let mut pending: VecDeque<RealPath> = policy.hidden_starts().into_iter().chain(trees.iter().cloned()).collect();
        let mut single_files = BTreeSet::new();
        while let Some(real) = pending.pop_front().filter(|_| record.folders.len() < limits::MASKED_FOLDERS) {
            let Ok(Some(stamp)) = Stamp::of(&real) else { continue };
            if stamp.kind() == Kind::File && policy.hides(&real) {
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
                match host.list(&real) {
                    Ok(entries) => Folder { stamp, ..Folder::of(entries.collect(), host, policy, &real, &trees) },
                    Err(_) => {
                        let earlier = [known.folders, known.secret, known.hidden].concat();
                        let nearby = own_folders.iter().chain(&pending).collect();
                        let entries = unlisted::entries(host, policy, &real, Leads { named, earlier, nearby });
                        Folder::of(entries, host, policy, &real, &trees)
                    }
                }
            };
            pending.extend(folder.folders.iter().map(|name| real.child(name)));
            secret_files.extend(folder.secret.iter().map(|name| real.child(name)));
            own_folders.extend(is_own.then(|| real.clone()));
            record.folders.insert(real, folder);
        }
        if has_news {
            super::write_record(host, RECORD, &frame::encode(Stored::Masks, &record));
        }

        let in_folders = record.folders.into_iter().map(|(folder, found)| HiddenIn { folder, names: found.hidden });
        let alone = single_files
            .into_iter()
            .map(|file| HiddenIn { folder: file.parent(), names: vec![file.name().to_owned()] });
        let hidden_files = in_folders.chain(alone).filter(|hidden| !hidden.names.is_empty()).collect();
        let summary = Summary { patterns: record.patterns, trees: trees.to_vec(), secret_files, hidden_files };
        let encoded = frame::encode(Stored::Masks, &summary);
        if !fs::read(super::record_file(host, SUMMARY)).is_ok_and(|stored| stored == encoded) {
            super::write_record(host, SUMMARY, &encoded);
        }
        Inventory { folders: Some(own_folders), secret_files: summary.secret_files, hidden_files: summary.hidden_files }
    }
}

impl Folder {
    fn of(
        mut entries: Vec<(Text, Kind)>,
        host: &Host,
        policy: &Policy<'_>,
        real: &RealPath,
        trees: &[RealPath],
    ) -> Folder {
        let is_own = trees.iter().any(|tree| real.is_within(tree));
        let is_generated = |child: &RealPath| {
            policy::is_name_of_generated_folder(child.name())
                && !host.repository(real).is_some_and(|git| git.has_in_index(child))
        };
        entries.retain(|(name, _)| *name != ".git");
        entries.sort_by(|(a, _), (b, _)| a.cmp(b));
        let mut folder = Folder::default();
        for (name, kind) in entries {
            let child = real.child(&name);
            if kind == Kind::Folder && ((is_own && !is_generated(&child)) || policy.leads_to_hidden(&child)) {
                folder.folders.push(name.to_string());
            }
            if kind != Kind::Folder && secret_name(&name).is_some() {
                folder.secret.push(name.to_string());
            }
            if kind == Kind::File && policy.hides(&child) {
                folder.hidden.push(name.into_string());
            }
        }
        folder
    }
}
