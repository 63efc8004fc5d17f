//! Gemini CLI shows the hook a path as the model wrote it, and only then works out which file that is.

use std::collections::VecDeque;

use crate::address::percent_decoded;
use crate::call::{Act, Call, Search};
use crate::effect::Access;
use crate::host::{Host, Kind};
use crate::{limits, path};

/// The client decodes a path once in each step that resolves it. No tool has more steps than this.
const DECODINGS: usize = 4;

/// Adds every other file that the paths in `call` may come to mean.
pub fn add_real_paths(call: &mut Call, host: &Host) {
    let mut more = Vec::new();
    for act in &call.acts {
        let (Act::File(_, raw) | Act::Search(Search { path: raw, .. })) = act else { continue };
        let names = spellings(raw);
        // It drops `..` before it follows any link.
        let climbing = names
            .iter()
            .filter(|name| name.contains(".."))
            .map(|name| path::normalize(&path::absolute(&call.cwd, name)));
        more.extend(names[1..].iter().cloned().chain(climbing).map(|path| match act {
            Act::Search(search) => Act::Search(Search { path, ..search.clone() }),
            Act::File(access, _) => Act::File(*access, path),
            _ => act.clone(),
        }));
        let is_missing = |name: &&String| host.kind(&host.real(&path::join(&call.cwd, name))).is_none();
        for name in names.iter().filter(|name| call.tool == "replace" && !name.starts_with('/')).filter(is_missing) {
            more.extend(namesakes(host, &call.cwd, name).into_iter().map(|file| Act::File(Access::Write, file)));
        }
    }
    call.acts.extend(more);
}

/// `raw`, then the same without NULs, a leading `@`, `file://` and percent escapes.
fn spellings(raw: &str) -> Vec<String> {
    let mut names = vec![raw.to_owned(), raw.replace('\0', "")];
    names.extend(names[1].strip_prefix('@').map(|rest| rest.trim_start_matches(['/', '\\']).to_owned()));
    names.dedup();
    for mut name in names.clone() {
        for _ in 0..DECODINGS {
            name = percent_decoded(name.strip_prefix("file://").unwrap_or(&name));
            if !names.contains(&name) {
                names.push(name.clone());
            }
        }
    }
    names
}

/// The files below `root` whose path ends in `name`: `replace` edits such a one if `name` itself is not there.
fn namesakes(host: &Host, root: &str, name: &str) -> Vec<String> {
    let (mut folders, mut found, mut seen) = (VecDeque::from([root.to_owned()]), Vec::new(), 0);
    while let Some(folder) = folders.pop_front().filter(|_| seen < limits::WALK_ENTRIES) {
        for (entry, kind) in host.entries(&folder) {
            seen += 1;
            if kind == Kind::Folder && entry != ".git" && entry != "node_modules" {
                folders.push_back(path::join(&folder, &entry));
            } else if entry == path::name(name) {
                found.extend(Some(path::join(&folder, &entry)).filter(|file| file.ends_with(name)));
            }
        }
    }
    found.sort();
    found
}
