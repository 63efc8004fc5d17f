//! The only place that resolves a path.
//!
//! It does so as the kernel would: a component at a time, following links even when they dangle, and applying `..` after
//! them. Windows applies `..` first, and has many more spellings, which [`windows`] knows.

use std::collections::BTreeMap;

use super::Host;
use super::other_names::FORKS;
use crate::model::path::{self, Kind, LastLink, Located, RealPath, WrittenPath};
use crate::model::text::{self, Text};
use crate::model::{limits, windows};

/// Something that an earlier command of the same call puts on the disk.
#[derive(Clone, Debug)]
pub enum Made {
    Folder,
    Link(WrittenPath),
    /// A file, and its content.
    File(String),
    /// A copy of this file or folder.
    Copy(RealPath),
}

/// The disk as a command will find it: the host's, and what the call has made so far.
pub struct Disk<'h> {
    pub host: &'h Host,
    pub made: BTreeMap<RealPath, Made>,
}

impl<'h> Disk<'h> {
    pub fn new(host: &'h Host) -> Disk<'h> {
        Disk { host, made: BTreeMap::new() }
    }

    /// What is there, without following a link.
    pub fn kind(&self, real: &RealPath) -> Option<Kind> {
        match self.made.get(real) {
            Some(Made::Folder) => Some(Kind::Folder),
            Some(Made::Link(_)) => Some(Kind::Link),
            Some(Made::File(_)) => Some(Kind::File),
            Some(Made::Copy(source)) => self.host.kind(source).or(Some(Kind::File)),
            None if real.is_known() && real.is_absolute() => self.host.kind(real),
            None => None,
        }
    }

    /// The sorted names in a folder.
    pub fn names(&self, folder: &RealPath) -> Vec<Text> {
        let mut names: Vec<Text> = self.host.entries(folder).map(|(name, _)| name).collect();
        let made_below = self.made.range(folder.child("")..).map_while(|(path, _)| path.within(folder));
        names.extend(made_below.filter(|relative| path::components(relative).count() == 1).map(Text::with_gaps));
        names.sort_unstable();
        names.dedup();
        names
    }

    /// Where `path` leads for a command that runs in `cwd`.
    pub fn resolve(&self, cwd: &WrittenPath, path: &WrittenPath, last_link: LastLink) -> Located {
        let full = if cfg!(windows) { self.full_on_windows(cwd, path) } else { path.absolute(cwd) };
        let full = WrittenPath::with_gaps(text::with_bytes_joined(full.as_str()));
        let written = full.normalized();
        if !full.is_absolute() || path.as_str().len() > limits::PATH_BYTES {
            return Located::at(RealPath::assume(written), None);
        }
        let follows_last = last_link == LastLink::Follow || path::ends_as_folder(full.as_str());
        let mut real = root_of(&full);
        let mut kind = Some(Kind::Folder);
        let mut links_followed = 0;
        // The next component is the last of this list.
        let mut pending: Vec<String> = names_below_root(&full).rev().collect();
        while let Some(name) = pending.pop() {
            if name == "." {
                continue;
            }
            // Where `..` leads from an unknown stretch is not known either, so there it stays in the path.
            if name == ".." && text::is_resolved(real.name()) && real.name() != ".." {
                real = real.parent();
                kind = Some(Kind::Folder);
                continue;
            }
            if name == FORKS && kind == Some(Kind::File) {
                break;
            }
            let entry = self.entry_named(&real, &name);
            let target = if let Some(about_process) = path::process_entry(entry.as_str()) {
                kind = Some(Kind::Other);
                process_link(about_process, cwd)
            } else {
                // Below something missing, only the call itself can have made anything.
                kind = if kind.is_some() || !self.made.is_empty() { self.kind(&entry) } else { None };
                let is_followed = kind == Some(Kind::Link) && (follows_last || !pending.is_empty());
                if is_followed { self.link(&entry) } else { self.other_name_of(&entry, kind) }
            };
            match target {
                Some(target) if target.as_str().starts_with(text::is_gap) => {
                    let anywhere = pending.iter().rev().fold(target, |so_far, name| so_far.join(name));
                    return Located { written, real: RealPath::assume(anywhere), kind: None };
                }
                Some(target) if links_followed < limits::LINKS => {
                    links_followed += 1;
                    if target.is_absolute() {
                        real = root_of(&target);
                    }
                    pending.extend(names_below_root(&target).rev());
                    kind = Some(Kind::Folder);
                }
                _ => real = entry,
            }
        }
        Located { written, real: self.host.true_case(real, kind), kind }
    }

    /// A path from its root, with `..` applied before any link is followed.
    fn full_on_windows(&self, cwd: &WrittenPath, path: &WrittenPath) -> WrittenPath {
        let joined = path.absolute(cwd);
        if !joined.is_absolute() {
            return joined;
        }
        // A folder without a drive is on that of the project.
        let cwd = &windows::full(self.host.project.as_str(), cwd.as_str());
        let mut full = windows::full(cwd, path.as_str());
        // To Git Bash, `/tmp` is the user's temp folder. To the other shells it is on the drive, where few have one.
        if let Some(rest) = path::within(path.as_str(), "/tmp")
            && let Some(temp) = self.host.folder_var("TEMP")
            && self.host.kind(&WrittenPath::with_gaps(windows::full(cwd, "/tmp"))).is_none()
        {
            full = windows::full(cwd, temp.join(rest).as_str().trim_end_matches('/'));
        }
        let plain = WrittenPath::with_gaps(path::normalize(&full));
        if path::ends_as_folder(&full) { plain.join("") } else { plain }
    }

    /// A client cannot put bytes that are not UTF-8 into JSON, and sends U+FFFD for them. Where nothing has such a name,
    /// it stands for the entry that reads the same, and first of all for the one that leads to the project.
    fn entry_named(&self, folder: &RealPath, name: &str) -> RealPath {
        let as_named = folder.child(name);
        if name.is_ascii() || !name.contains(char::REPLACEMENT_CHARACTER) || self.kind(&as_named).is_some() {
            return as_named;
        }
        let names = self.names(folder);
        let alike = names.iter().filter(|other| String::from_utf8_lossy(&text::to_bytes(other)) == name);
        let entries = alike.map(|other| folder.child(other));
        entries.min_by_key(|entry| !self.host.project.is_within(entry)).unwrap_or(as_named)
    }

    fn link(&self, real: &RealPath) -> Option<WrittenPath> {
        match self.made.get(real) {
            Some(Made::Link(target)) => Some(target.clone()),
            Some(Made::Copy(source)) => self.host.link(source),
            _ => self.host.link(real),
        }
    }
}

fn root_of(absolute: &WrittenPath) -> RealPath {
    RealPath::assume(WrittenPath::with_gaps(path::root(absolute.as_str())))
}

fn names_below_root(path: &WrittenPath) -> impl DoubleEndedIterator<Item = String> {
    path::components(&path.as_str()[path::root(path.as_str()).len()..]).map(str::to_owned)
}

/// Where an entry of `/proc/PID` leads, for the command and not for the hook.
fn process_link(entry: &str, cwd: &WrittenPath) -> Option<WrittenPath> {
    match Vec::from_iter(path::components(entry))[..] {
        ["root"] | ["task", _, "root"] => Some(RealPath::root().written().clone()),
        ["cwd"] | ["task", _, "cwd"] => Some(cwd.clone()),
        _ => None,
    }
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
        let real = |path: &str, last| Disk::new(&host).resolve(&host.project, &WrittenPath::clean(path), last).real;
        assert_eq!(real("shortcut//./decoy.txt", LastLink::Follow), world.path("restricted/decoy.txt"));
        assert_eq!(real("papers/..", LastLink::Follow), host.home);
        assert_eq!(real("dangling", LastLink::Follow), world.path("restricted/not-yet"));
        assert_eq!(real("shortcut", LastLink::Keep), world.path("shortcut"));
        assert_eq!(real("shortcut/", LastLink::Keep), world.path("restricted"));
        assert_eq!(real("missing/../shortcut", LastLink::Follow), world.path("restricted"));
        assert_eq!(real("/proc/self/cwd/src", LastLink::Follow), world.path("src"));
        assert_eq!(real("/proc/1/task/1/root/..", LastLink::Follow), RealPath::root());
        assert_eq!(real("loop", LastLink::Follow), world.path("loop"));
    }

    #[test]
    fn follows_a_link_that_the_call_makes() {
        let world = World::new();
        let host = world.host();
        let mut disk = Disk::new(&host);
        disk.made.insert(world.path("new"), Made::Link(WrittenPath::clean(".env")));
        assert_eq!(disk.resolve(&host.project, &WrittenPath::clean("new"), LastLink::Follow).real, world.path(".env"));
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn finds_a_name_that_is_not_text_by_its_bytes_or_as_json_spells_it() {
        let world = World::new();
        let folder = world.project.child(&text::clean(&b"caf\xe9"[..]));
        std::fs::create_dir(folder.to_os()).unwrap();
        let host = world.host();
        for spelling in [WrittenPath::clean(&b"caf\xe9"[..]), WrittenPath::clean("caf\u{fffd}")] {
            let found = Disk::new(&host).resolve(&host.project, &spelling, LastLink::Follow);
            assert_eq!((found.real, found.kind), (folder.clone(), Some(Kind::Folder)));
        }
    }
}
