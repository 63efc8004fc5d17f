//! What secret files and hidden files held in git's earlier commits.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::register::Register;
use crate::host::Host;
use crate::host::git::{ObjectId, Repository};
use crate::model::path::RealPath;
use crate::model::{limits, text};
use crate::policy::Policy;
use crate::secrets::classify::Place;
use crate::secrets::file::{is_example, secret_name};
use crate::secrets::store;

const RECORD: &str = "earlier";

#[derive(Default, Serialize, Deserialize)]
pub struct Earlier {
    /// The hidden patterns that it holds for.
    patterns: Vec<String>,
    /// The commits up to which each repository has been read.
    tips: BTreeMap<RealPath, Vec<String>>,
    /// The versions of hidden files, newest first.
    pub hidden: Vec<(RealPath, ObjectId)>,
}

impl Earlier {
    /// As of the last call that showed the history.
    pub fn read(host: &Host, policy: &Policy<'_>) -> Earlier {
        let patterns = policy.hidden_patterns();
        let stored = super::read_record(host, RECORD).filter(|earlier: &Earlier| earlier.patterns == patterns);
        stored.unwrap_or(Earlier { patterns, ..Earlier::default() })
    }
}

/// Goes through the commits that are new since the last time, in the project and its submodules.
pub fn read_history(host: &Host, policy: &Policy<'_>, register: &mut Register) {
    let mut earlier = Earlier::read(host, policy);
    let before = earlier.tips.clone();
    let submodules = host.all_submodules(&host.project);
    for git in host.own_repository().into_iter().chain(submodules.iter().filter_map(|root| host.repository(root))) {
        read_repository(&git, policy, register, &mut earlier);
    }
    if earlier.tips != before {
        earlier.hidden.truncate(limits::MASKED_EARLIER_VERSIONS);
        register.write(host);
        super::write_record(host, RECORD, &earlier);
    }
}

fn read_repository(
    git: &Repository<'_>,
    policy: &Policy<'_>,
    register: &mut Register,
    earlier: &mut Earlier,
) -> Option<()> {
    let tips = text::clean(&git.output(&["rev-parse", "HEAD", "--all"], b"").ok()?);
    let tips = Vec::from_iter(tips.lines().map(str::to_owned));
    let known = earlier.tips.get(&git.root).map_or(&[][..], Vec::as_slice);
    if tips == known {
        return None;
    }
    let mut objects = git.objects()?;
    let (mut hidden, mut seen) = (Vec::new(), BTreeSet::from_iter(earlier.hidden.iter().map(|(_, id)| *id)));
    for (file, id) in versions_since(git, known)? {
        let is_secret = secret_name(file.name()).is_some() && !file.within(&git.root).is_some_and(is_example);
        if policy.hides(&file) && seen.insert(id) {
            hidden.push((file, id));
        } else if is_secret && seen.insert(id) {
            let content = text::clean(&objects.read(id, limits::FILE_BYTES).unwrap_or_default());
            let found = store::secrets_in(file.name(), &content, Place::SecretFile, register.classifier());
            found.into_iter().for_each(|stored| register.add_former(stored, &file));
        }
    }
    earlier.hidden.splice(0..0, hidden);
    earlier.tips.insert(git.root.clone(), tips);
    Some(())
}

/// Both sides of each change in the latest commits that `tips` lack.
fn versions_since(git: &Repository<'_>, tips: &[String]) -> Option<Vec<(RealPath, ObjectId)>> {
    let count = format!("--max-count={}", limits::MASKED_COMMITS);
    let options = ["--format=", "--raw", "-z", "-m", "--root", "--no-abbrev", "--no-renames", "--no-show-signature"];
    let args = [&["log", "--all", "--ignore-missing", "--stdin", &count][..], &options].concat();
    let known = String::from_iter(tips.iter().map(|tip| format!("^{tip}\n")));
    let log = text::clean(&git.output(&args, known.as_bytes()).ok()?);
    let (mut fields, mut versions) = (log.split('\0'), Vec::new());
    while let (Some(change), Some(name)) = (fields.next(), fields.next()) {
        let ids = change.split(' ').skip(2).take(2).filter(|id| id.bytes().any(|digit| digit != b'0'));
        versions.extend(ids.filter_map(|id| Some((git.root.child(name), ObjectId::parse(id).ok()?))));
    }
    Some(versions)
}
