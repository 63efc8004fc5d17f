//! The links that lead out of a project. A link is saved, but what is behind it is not.

use std::collections::BTreeMap;

use anyhow::Result;

use super::admit;
use super::index::{Class, Index};
use super::version::{Content, Omission};
use crate::host::Host;
use crate::model::path::{Kind, RealPath};
use crate::policy;

/// The names at the top of the disk below which programs are installed, and nobody keeps work.
const SYSTEM_FOLDERS: &[&str] = &[
    "Applications",
    "Library",
    "System",
    "bin",
    "dev",
    "etc",
    "lib",
    "lib64",
    "nix",
    "opt",
    "proc",
    "sbin",
    "snap",
    "sys",
    "usr",
];

/// All at and below `root` that may hold work and is not saved, those links among it.
pub fn left_out(host: &Host, index: &Index, root: &RealPath) -> Result<BTreeMap<RealPath, Omission>> {
    let mut found = index.gaps(root)?;
    index.visit(root, |folder, listing| {
        let links = listing.entries.iter().filter(|it| matches!(it.version.content, Content::Link(_)));
        let links = links.filter(|entry| entry.class != Class::InGit).map(|entry| folder.child(&entry.name));
        found.extend(links.filter(|link| leads_to_work(host, link)).map(|link| (link, Omission::Unwatched)));
    })?;
    Ok(found)
}

fn leads_to_work(host: &Host, link: &RealPath) -> bool {
    let target = host.real(link);
    let is_systems = target.components().next().is_none_or(|top| SYSTEM_FOLDERS.contains(&top));
    let is_tools =
        || admit::is_regenerable(host, link) || target.ancestors().any(|it| admit::is_regenerable(host, &it));
    matches!(host.kind(&target), Some(Kind::File | Kind::Folder))
        && (!is_systems || target.is_within(&host.home))
        && policy::is_outside(host, &target)
        && !is_tools()
}
