//! Wildcards against the disk.

use super::Machine;
use super::process::Process;
use crate::model::path::{Kind, LastLink, RealPath};
use crate::model::text;
use crate::pattern::extended::{self, LeadingDot};
use crate::pattern::glob;

/// What a wildcard matches beyond the usual.
#[derive(Clone, Copy, Default)]
pub struct Globbing {
    /// Names that start with a dot.
    pub with_dots: bool,
    pub any_case: bool,
}

impl Machine<'_> {
    /// The paths that match, spelled as the pattern spells them. `**` crosses folders, as it does in zsh.
    pub fn matching_paths(&mut self, pattern: &str, Globbing { with_dots, any_case }: Globbing) -> Vec<String> {
        if !text::is_known(pattern) || pattern.len() > crate::model::limits::PATH_BYTES {
            return Vec::new();
        }

        let dot = if with_dots { LeadingDot::Ordinary } else { LeadingDot::Spelled };
        let parts: Vec<&str> = pattern.split('/').collect();
        let mut found = vec![String::new()];
        let mut unseen = Vec::new();
        for (index, part) in parts.iter().enumerate() {
            let is_last = index + 1 == parts.len();
            let slash = if is_last { "" } else { "/" };
            if !glob::has_wildcard(part) && !extended::has_group(part) {
                if !self.spend(found.len() * 8) {
                    return Vec::new();
                }
                found.iter_mut().for_each(|path| path.extend([&glob::unescape(part), slash]));
                found.retain(|path| {
                    !is_last || {
                        let at = self.locate(path, LastLink::Keep);
                        at.kind.is_some() || self.is_opened(&at.real)
                    }
                });
                continue;
            }
            let crosses = *part == "**";
            let mut pending = std::mem::take(&mut found);
            while let Some(folder) = pending.pop()
                && self.spend(1)
            {
                let real = self.locate(&format!("{folder}."), LastLink::Follow).real;
                if crosses && !is_last {
                    found.push(folder.clone());
                }
                if part.bytes().all(|byte| byte == b'*') && parts[index + 1..].iter().all(|rest| rest.is_empty()) {
                    self.swept.insert(real.clone());
                }
                let names = self.names(&format!("{folder}."));
                if names.is_empty() && self.is_opened(&real) {
                    unseen.push(format!("{folder}{}", parts[index..].join("/")));
                }
                for name in names {
                    let is_match = || {
                        extended::matches(part, &name, dot)
                            || (any_case && extended::matches(&part.to_lowercase(), &name.to_lowercase(), dot))
                    };
                    if !self.spend(extended::cost(part, &name) / 16) || !is_match() {
                        continue;
                    }
                    let path = [&folder, name.as_str(), slash].concat();
                    let kind = (crosses || !is_last).then(|| self.disk.kind(&real.child(&name))).flatten();
                    // A folder that can be listed and not entered does not say what its entries are.
                    if (crosses || !is_last) && kind.is_none() && self.is_opened(&real) {
                        unseen.push(format!("{folder}{}", parts[index..].join("/")));
                        break;
                    }
                    if crosses && kind == Some(Kind::Folder) {
                        pending.push(format!("{folder}{name}/"));
                    }
                    let links_to_folder =
                        || kind == Some(Kind::Link) && self.locate(&path, LastLink::Follow).kind == Some(Kind::Folder);
                    if is_last || (kind == Some(Kind::Folder) && !crosses) || links_to_folder() {
                        found.push(path);
                    }
                }
            }
        }
        found.retain(|path| !path.is_empty());
        found.extend(unseen);
        found.sort_unstable();
        found
    }

    /// Whether a path is in a folder that cannot be listed now, and that the call has opened by this step. What a wildcard
    /// finds in there is not known, so the wildcard stands for it.
    fn is_opened(&self, real: &RealPath) -> bool {
        self.host().opened_by(&self.steps, real).is_some()
    }
}
