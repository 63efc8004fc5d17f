//! What the wall lets through: the policy, and the few things that running at all needs beside it.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;

use anyhow::{Context, Result};

use crate::host::{Host, Kind};
use crate::policy::{Finding, Policy, Verdict};
use crate::sandbox::Job;
use crate::{path, text, words};

/// Below `/dev`. Root could read a hidden file from the disk itself, so nothing else there is opened.
const DEVICES: &str = "null zero full random urandom tty ptmx pts shm mqueue dri kfd dxg nvidia* accel";
/// Package managers' locks and indexes, beside their caches. From home.
const LOCKS: [&str; 6] = [
    ".cargo/.global-cache*",
    ".cargo/.package-cache*",
    ".config/go/telemetry",
    ".gradle/.tmp",
    ".gradle/daemon",
    ".gradle/native",
];
/// Searched for a denied program, beside `PATH`.
const PROGRAM_FOLDERS: &str = "/usr/local/bin:/usr/bin:/usr/local/sbin:/usr/sbin:/bin:/sbin";

pub struct Rules<'a> {
    pub job: &'a Job,
    pub host: &'a Host,
    pub policy: &'a Policy<'a>,
    /// Every place where [`Self::bars`] may answer otherwise than for the folder above.
    pub landmarks: BTreeSet<String>,
    /// The agent's own places. One may end in `*`.
    pub guest_places: Vec<String>,
    /// What is writable though it is outside the project.
    open_places: Vec<String>,
    /// The real file of each program that is denied outright, and its name.
    denied_programs: BTreeMap<String, String>,
    linked_stores: Vec<(String, String)>,
    state_folder: String,
}

pub fn finding(rule: &str, message: String) -> Finding {
    Finding::new(Verdict::Deny, rule, message)
}

/// Whether `real` is at or below `place`, which may end in `*`.
pub fn covers(place: &str, real: &str) -> bool {
    place.strip_suffix('*').map_or_else(|| path::within(real, place).is_some(), |start| real.starts_with(start))
}

fn is_device(name: &str) -> bool {
    words::matches(DEVICES, name)
}

impl<'a> Rules<'a> {
    pub fn new(job: &'a Job, host: &'a Host, policy: &'a Policy<'a>) -> Result<Rules<'a>> {
        let found = policy.landmarks().context("the project has too many files to search for the policy's patterns")?;
        let guest_places = job.guest().map(|guest| guest.places(host)).unwrap_or_default();
        let mut open_places = guest_places.clone();
        open_places.extend(LOCKS.map(|lock| path::join(&host.home, lock)));
        open_places.extend(
            host.var("CARGO_HOME")
                .into_iter()
                .flat_map(|home| [".global-cache*", ".package-cache*"].map(|lock| path::join(home, lock))),
        );
        // Claude Code's script notes its folder there.
        open_places.extend(
            host.var("CLAUDE_CODE_TMPDIR")
                .map(|folder| host.real(folder))
                .filter(|real| path::within(&host.home, real).is_none()),
        );
        let denied_programs =
            policy.denied_programs().flat_map(|name| program_files(host, name)).collect::<BTreeMap<_, _>>();
        let linked_stores = policy.linked_stores();
        let devices =
            host.entries("/dev").filter(|(name, _)| is_device(name)).map(|(name, _)| path::join("/dev", &name));
        let mut landmarks: BTreeSet<String> = found.into_iter().chain(devices).chain(["/dev".to_owned()]).collect();
        landmarks.extend(open_places.iter().chain(denied_programs.keys()).cloned());
        landmarks.extend(linked_stores.iter().map(|(real, _)| real.clone()));
        let state_folder = host.real(&host.state_folder());
        Ok(Rules {
            job,
            host,
            policy,
            landmarks,
            guest_places,
            open_places,
            denied_programs,
            linked_stores,
            state_folder,
        })
    }

    /// `real` under the name by which the policy knows it.
    pub fn usual_name(&self, real: &str) -> String {
        let moved =
            self.linked_stores.iter().find_map(|(target, store)| Some(path::join(store, path::within(real, target)?)));
        moved.map_or_else(|| real.to_owned(), |usual| path::normalize(&usual))
    }

    /// The strongest objection to reading or changing a real path.
    pub fn bars(&self, changes: bool, real: &str, kind: Kind) -> Option<Finding> {
        let objection = |rule, why: &str| {
            Some(finding(
                rule,
                format!("It would {} {}. {why}.", if changes { "write" } else { "read" }, text::show(real, 200)),
            ))
        };
        if let Some(device) = path::within(real, "/dev").filter(|name| !name.starts_with("shm/")) {
            let is_open = is_device(device.split('/').next().unwrap_or_default());
            return objection("disk.raw-device", "Only the usual devices are open in the sandbox").filter(|_| !is_open);
        } else if let Some(name) = self.denied_programs.get(real) {
            return objection("commands.deny", &format!("That is the program {name}, which the policy denies"));
        } else if !changes && path::within(real, &self.state_folder).is_some() {
            return objection("guard.files", "drystone's log and snapshots are the user's alone");
        }
        // CMake names its own folders after those of the sources, so those names do not count. A file's own name does.
        let flattened = real.split_once("/CMakeFiles/").filter(|(_, rest)| rest.contains(".dir/")).map(|(above, _)| {
            format!("{above}/CMakeFiles/{}", if kind == Kind::Folder { "folder" } else { path::name(real) })
        });
        let real = flattened.as_deref().unwrap_or(real);
        let is_open = || self.open_places.iter().any(|place| covers(place, real));
        let is_lifted = |finding: &Finding| finding.rule.starts_with("outside.") && is_open();
        self.policy.bars(changes, &self.usual_name(real), kind).into_iter().find(|finding| !is_lifted(finding))
    }

    /// The landmarks strictly below a folder.
    pub fn below(&self, folder: &str) -> impl Iterator<Item = &String> {
        let prefix = path::join(folder, "");
        self.landmarks.range(prefix.clone()..).take_while(move |mark| mark.starts_with(&prefix))
    }

    /// The objection to moving a folder, or another onto its name: something protected is, or would be, inside it.
    pub fn bars_below(&self, folder: &str) -> Option<Finding> {
        self.below(folder).find_map(|mark| self.bars(true, mark, Kind::Folder))
    }

    /// Whether a new folder is only on the way to a place that may be written, as `~/.local/share` is to a cache.
    pub fn leads_to_writable(&self, folder: &str) -> bool {
        self.below(folder).any(|mark| self.bars(true, mark, Kind::Folder).is_none())
    }

    /// Whether nothing inside the wall can change the file at a real path.
    pub fn is_fixed(&self, real: &str) -> bool {
        let is_another_users = |path: &str| rustix::fs::access(path, rustix::fs::Access::WRITE_OK).is_err();
        self.bars(true, real, Kind::File).is_some() || path::ancestors(real).all(is_another_users)
    }
}

/// The files that run a program. One that other programs share, as with busybox or rustup, is left to the judging of
/// each start.
fn program_files(host: &Host, name: &str) -> Vec<(String, String)> {
    let folders = host.var("PATH").unwrap_or_default().split(':').chain(PROGRAM_FOLDERS.split(':'));
    let files = folders.filter(|folder| folder.starts_with('/')).map(|folder| host.real(&path::absolute(folder, name)));
    let is_its_own = |real: &String| {
        let is_single = std::fs::metadata(real).is_ok_and(|found| found.is_file() && found.nlink() == 1);
        is_single && path::name(real).starts_with(path::name(name))
    };
    files.filter(is_its_own).map(|real| (real, text::show(name, 60))).collect()
}
