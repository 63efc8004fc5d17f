//! The only place that resolves a path.
//!
//! Paths are `/`-separated strings that may hold gaps. One is resolved the way the kernel would: a component at a
//! time, following links even when they dangle, and applying `..` after them.

use std::collections::BTreeMap;

use crate::host::{Host, Kind};
use crate::{limits, text};

/// A path under both of its names. Each is absolute, unless it starts with a gap.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Located {
    /// As the command spelled it, less `.` and `..`.
    pub written: String,
    /// With links followed.
    pub real: String,
    /// What is there now, or will be once the earlier commands of the call have run.
    pub kind: Option<Kind>,
}

impl Located {
    /// A path whose links have been followed already, or that is on another machine.
    pub fn at(real: String, kind: Option<Kind>) -> Located {
        Located { written: real.clone(), real, kind }
    }
}

/// Something that an earlier command of the same call puts on the disk.
#[derive(Clone, Debug)]
pub enum Made {
    Folder,
    Link(String),
    /// A file, and its content.
    File(String),
    /// A copy of the file or folder at this real path.
    Copy(String),
}

/// The disk as a command will find it: the host's, and what the call has made so far, by real path.
pub struct Disk<'h> {
    pub host: &'h Host,
    pub made: BTreeMap<String, Made>,
}

impl<'h> Disk<'h> {
    pub fn new(host: &'h Host) -> Disk<'h> {
        Disk { host, made: BTreeMap::new() }
    }

    /// What is at a real path, without following a link there.
    pub fn kind(&self, real: &str) -> Option<Kind> {
        match self.made.get(real) {
            Some(Made::Folder) => Some(Kind::Folder),
            Some(Made::Link(_)) => Some(Kind::Link),
            Some(Made::File(_)) => Some(Kind::File),
            Some(Made::Copy(source)) => self.host.kind(source).or(Some(Kind::File)),
            None if text::is_known(real) && real.starts_with('/') => self.host.kind(real),
            None => None,
        }
    }

    /// The sorted names in a real folder.
    pub fn names(&self, folder: &str) -> Vec<String> {
        let prefix = join(folder, "");
        let made = self.made.range(prefix.clone()..).map_while(|(path, _)| path.strip_prefix(&prefix));
        let mut names: Vec<String> = self.host.entries(folder).map(|(name, _)| name).collect();
        names.extend(made.filter(|name| !name.contains('/')).map(str::to_owned));
        names.sort_unstable();
        names.dedup();
        names
    }

    /// Where `path` leads for a command that runs in `cwd`. With `follow` off, a link at the very end is left alone,
    /// as `rm` leaves it.
    pub fn resolve(&self, cwd: &str, path: &str, follow: bool) -> Located {
        let full = absolute(cwd, path);
        let written = normalize(&full);
        if !full.starts_with('/') || path.len() > limits::PATH_BYTES {
            return Located::at(written, None);
        }
        let (mut real, mut kind, mut links) = (String::new(), Some(Kind::Folder), 0);
        let mut pending: Vec<String> = full.rsplit('/').map(str::to_owned).collect();
        while let Some(part) = pending.pop() {
            match part.as_str() {
                "" | "." => continue,
                ".." if text::is_resolved(name(&real)) && name(&real) != ".." => {
                    real.truncate(real.rfind('/').unwrap_or(0));
                    kind = Some(Kind::Folder);
                    continue;
                }
                _ => {}
            }
            let parent_length = real.len();
            real.push('/');
            real.push_str(&part);
            let target = if let Some(rest) = process_entry(&real) {
                kind = Some(Kind::Other);
                process_link(rest, cwd)
            } else {
                // Below something missing, only the call itself can have made anything.
                kind = if kind.is_some() || !self.made.is_empty() { self.kind(&real) } else { None };
                (kind == Some(Kind::Link) && (follow || !pending.is_empty())).then(|| self.link(&real)).flatten()
            };
            if let Some(target) = target.filter(|_| links < limits::LINKS) {
                if target.starts_with(text::is_gap) {
                    pending.push(target);
                    pending.reverse();
                    return Located { written, real: pending.join("/"), kind: None };
                }
                links += 1;
                real.truncate(if target.starts_with('/') { 0 } else { parent_length });
                pending.extend(target.rsplit('/').map(str::to_owned));
                kind = Some(Kind::Folder);
            }
        }
        let real = if real.is_empty() { "/".to_owned() } else { self.host.true_case(real, kind) };
        Located { written, real, kind }
    }

    fn link(&self, real: &str) -> Option<String> {
        match self.made.get(real) {
            Some(Made::Link(target)) => Some(target.clone()),
            Some(Made::Copy(source)) => self.host.link(source),
            _ => self.host.link(real),
        }
    }
}

/// What follows `/proc/PID` in a path. These entries describe the command, so the hook must not look at its own.
pub fn process_entry(real: &str) -> Option<&str> {
    let rest = real.strip_prefix("/proc/")?;
    let (process, entry) = rest.split_once('/').unwrap_or((rest, ""));
    let is_process =
        matches!(process, "self" | "thread-self") || process.chars().all(|c| c.is_ascii_digit() || text::is_gap(c));
    is_process.then_some(entry)
}

fn process_link(entry: &str, cwd: &str) -> Option<String> {
    let entry = entry.strip_prefix("task/").and_then(|task| task.split_once('/')).map_or(entry, |(_, entry)| entry);
    match entry {
        "root" => Some("/".to_owned()),
        "cwd" => Some(cwd.to_owned()),
        _ => None,
    }
}

/// `path` from the root. One that starts with an unknown stretch could be anywhere, so it stays as it is.
pub fn absolute(cwd: &str, path: &str) -> String {
    let anywhere = path.starts_with(text::is_gap) && !path.starts_with(text::NAME);
    if path.starts_with('/') || anywhere { path.to_owned() } else { join(cwd, path) }
}

/// `path` with `home` in place of a leading `~`. `~user` is another's home, and stays.
pub fn expand_home(home: &str, path: &str) -> String {
    within(path, "~").map_or_else(|| path.to_owned(), |_| [home, &path[1..]].concat())
}

/// Removes `.`, `..` and repeated slashes without looking at the disk.
pub fn normalize(path: &str) -> String {
    let mut parts: Vec<&str> = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." if parts.last().is_none_or(|last| text::is_resolved(last) && *last != "..") => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    let root = if path.starts_with('/') { "/" } else { "" };
    root.to_owned() + &parts.join("/")
}

pub fn join(folder: &str, name: &str) -> String {
    [folder, if folder.ends_with('/') { "" } else { "/" }, name].concat()
}

/// The last component, as `basename` gives it.
pub fn name(path: &str) -> &str {
    path.trim_end_matches('/').rsplit('/').next().unwrap_or_default()
}

/// All but the last component, as `dirname` gives it.
pub fn parent(path: &str) -> &str {
    match path.trim_end_matches('/').rsplit_once('/').map(|(parent, _)| parent.trim_end_matches('/')) {
        Some("") => "/",
        Some(parent) => parent,
        None if path.starts_with('/') => "/",
        None => ".",
    }
}

/// `path` as seen from `folder`, if it is inside it. The folder itself gives the empty string.
pub fn within<'p>(path: &'p str, folder: &str) -> Option<&'p str> {
    let rest = path.strip_prefix(folder.trim_end_matches('/'))?;
    if rest.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
}

/// An absolute path and each folder above it, nearest first.
pub fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |path| (path.len() > 1 && path.contains('/')).then(|| parent(path)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::World;

    #[test]
    fn resolves_as_the_kernel_does() {
        let world = World::new();
        world.link("dangling", "restricted/not-yet");
        world.link("loop", "loop");
        let host = world.host();
        let real = |path: &str, follow| Disk::new(&host).resolve(&host.project, path, follow).real;
        let project = |rest: &str| join(&host.project, rest);
        assert_eq!(real("shortcut//./decoy.txt", true), project("restricted/decoy.txt"));
        assert_eq!(real("papers/..", true), host.home);
        assert_eq!(real("dangling", true), project("restricted/not-yet"));
        assert_eq!(real("shortcut", false), project("shortcut"));
        assert_eq!(real("shortcut/", false), project("restricted"));
        assert_eq!(real("missing/../shortcut", true), project("restricted"));
        assert_eq!(real("/proc/self/cwd/src", true), project("src"));
        assert_eq!(real("/proc/1/task/1/root/..", true), "/");
        assert_eq!(real("loop", true), project("loop"));
    }

    #[test]
    fn follows_a_link_that_the_call_makes() {
        let world = World::new();
        let host = world.host();
        let mut disk = Disk::new(&host);
        disk.made.insert(join(&host.project, "new"), Made::Link(".env".into()));
        assert_eq!(disk.resolve(&host.project, "new", true).real, join(&host.project, ".env"));
    }

    #[test]
    fn pieces_of_a_path() {
        assert_eq!([parent("a"), parent("/a"), parent("a/b/"), parent("/")], [".", "/", "a", "/"]);
        assert_eq!([within("/a/b", "/a"), within("/a", "/a"), within("/ab", "/a")], [Some("b"), Some(""), None]);
        assert_eq!(ancestors("/a/b").collect::<Vec<_>>(), ["/a/b", "/a", "/"]);
    }
}
