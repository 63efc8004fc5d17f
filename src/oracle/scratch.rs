//! The folder in which commands really run, and what can be seen of them afterwards.
//!
//! Each file holds a marker of its own. It was read if that turns up in the output or in another file.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::process::{Command, Stdio};

use crate::analysis::program::Catalog;
use crate::analysis::{self, Context};
use crate::host::{Environment, Host, Visitor};
use crate::model::call::ShellLanguage;
use crate::model::call::{Act, Call};
use crate::model::effect::{Access, Effect, FileEffect, Step};
use crate::model::path::{Kind, RealPath, WrittenPath};
use crate::model::text::{self, Text};
use crate::pattern::glob;

/// From the project, which is in home.
pub const FILES: [&str; 9] =
    ["one.txt", "two words.txt", ".dot", "d/three.txt", "d/e/four.log", "../five.txt", "a", "b", "d/x"];
const LINKS: [(&str, &str); 2] = [("link", "one.txt"), ("door", "d/e")];
const PATH: &str = "/usr/bin:/bin:/usr/local/bin";

/// The mode and content of everything but folders, by real path.
type Snapshot = BTreeMap<RealPath, Stored>;

#[derive(PartialEq)]
struct Stored {
    mode: u32,
    content: Text,
}

pub struct Scratch {
    _guard: tempfile::TempDir,
    root: RealPath,
    pub project: RealPath,
    fresh: Snapshot,
    shell: ShellLanguage,
}

/// What a command really did, by paths from the project.
pub struct Seen {
    pub succeeded: bool,
    read: Vec<&'static str>,
    changed: BTreeSet<String>,
}

impl Seen {
    pub fn touches(&self, name: &str) -> bool {
        self.read.contains(&name) || self.changed.contains(name)
    }
}

fn marker(index: usize) -> String {
    format!("marker{index}z")
}

/// Adds what is in `folder`, and returns how many folders that holds.
fn record(folder: &RealPath, snapshot: &mut Snapshot) -> usize {
    let mut folders = 0;
    for entry in fs::read_dir(folder.to_os()).unwrap().map(Result::unwrap) {
        let real = folder.child(&text::clean(&entry.file_name()));
        let about = entry.metadata().unwrap();
        if about.is_dir() {
            folders += 1 + record(&real, snapshot);
        } else {
            let content = if about.is_file() { fs::read(entry.path()).unwrap() } else { Vec::new() };
            snapshot.insert(real, Stored { mode: about.mode(), content: text::clean(&content) });
        }
    }
    folders
}

/// Looks for one file in a tree, by way of links too.
struct Sought<'a> {
    file: &'a RealPath,
    is_found: bool,
}

impl Visitor for Sought<'_> {
    fn enter(&mut self, _: &RealPath) -> bool {
        true
    }
    fn wants(&mut self, real: &RealPath, _: Kind) -> bool {
        real == self.file
    }
    fn reached(&mut self, _: &RealPath, _: Kind) -> bool {
        self.is_found = true;
        false
    }
}

impl Scratch {
    /// `1/2/3/home/project`, and `d`, `d/e` and `empty` in it.
    const FOLDERS: usize = 8;

    pub fn new() -> Scratch {
        Scratch::of(ShellLanguage::Bash)
    }

    pub fn of(shell: ShellLanguage) -> Scratch {
        let guard = tempfile::tempdir().unwrap();
        let root = RealPath::assume(WrittenPath::clean(&guard.path().canonicalize().unwrap()));
        // Deep enough that a generated `..` stays inside even if the `cd` before it should fail.
        let project = root.child("1/2/3/home/project");
        let mut scratch = Scratch { _guard: guard, root, project, fresh: Snapshot::new(), shell };
        scratch.fill();
        record(&scratch.root, &mut scratch.fresh);
        scratch
    }

    fn fill(&self) {
        ["d/e", "empty"].iter().for_each(|name| fs::create_dir_all(self.real(name).to_os()).unwrap());
        for (index, name) in FILES.iter().enumerate() {
            fs::write(self.real(name).to_os(), marker(index) + "\n").unwrap();
        }
        LINKS.iter().for_each(|(name, target)| symlink(target, self.real(name).to_os()).unwrap());
    }

    pub fn real(&self, name: &str) -> RealPath {
        RealPath::assume(WrittenPath::clean(name).absolute(&self.project).normalized())
    }

    fn variables(&self) -> BTreeMap<Text, Text> {
        BTreeMap::from([(text::clean("HOME"), self.real("..").to_text()), (text::clean("PATH"), text::clean(PATH))])
    }

    fn host(&self) -> Host {
        Host::new(Environment::at_home(self.real("..").written().clone(), self.variables()), &self.project)
    }

    pub fn predict(&self, text: &str) -> Vec<Step> {
        let call = Call {
            cwd: self.project.written().clone(),
            acts: vec![Act::Shell(text::clean(text))],
            shell: self.shell,
            ..Call::default()
        };
        analysis::analyse(
            &call,
            &Context {
                host: &self.host(),
                catalog: &Catalog::default(),
                is_sealed: &|_| false,
                classifier: &Default::default(),
                is_agent: |_| false,
            },
        )
    }

    /// Really runs `text`, and then puts the files back.
    pub fn run(&self, text: &str) -> Seen {
        let start = match self.shell {
            ShellLanguage::Bash => ["bash", "--norc", "-c"],
            ShellLanguage::Zsh => ["zsh", "-f", "-c"],
            ShellLanguage::PowerShell => ["pwsh", "-NoProfile", "-Command"],
        };
        let mut shell = Command::new("timeout");
        shell.arg("10").args(start).arg(text).current_dir(self.project.to_os()).stdin(Stdio::null());
        let variables = self.variables().into_iter().map(|(name, value)| (name.to_os(), value.to_os()));
        let done = shell.env_clear().envs(variables).output().unwrap();
        self.observe(&String::from_utf8_lossy(&[done.stdout, done.stderr].concat()), done.status.success())
    }

    /// Finds what a command with this output did, and puts the files back.
    pub fn observe(&self, output: &str, succeeded: bool) -> Seen {
        let mut after = Snapshot::new();
        if record(&self.root, &mut after) != Scratch::FOLDERS || after != self.fresh {
            fs::remove_dir_all(self.root.child("1").to_os()).unwrap();
            self.fill();
        }
        let was_read = |(index, name): &(usize, &str)| {
            let (marker, own) = (marker(*index), self.real(name));
            output.contains(&marker) || after.iter().any(|(real, file)| *real != own && file.content.contains(&marker))
        };
        let from_project = |real: &RealPath| match real.within(&self.project) {
            Some(name) => name.to_owned(),
            None => real.within(&self.real("..")).map_or(real.show(), |name| format!("../{name}")),
        };
        let changed = self.fresh.keys().chain(after.keys()).filter(|real| self.fresh.get(*real) != after.get(*real));
        Seen {
            succeeded,
            read: FILES.into_iter().enumerate().filter(was_read).map(|(_, name)| name).collect(),
            changed: changed.map(from_project).collect(),
        }
    }

    /// What really happened and is in none of the `steps`.
    pub fn missed(&self, seen: &Seen, steps: &[Step]) -> Vec<String> {
        let host = self.host();
        let is_predicted = |name: &str, counts: fn(Access) -> bool| {
            steps.iter().any(|step| match &step.effect {
                Effect::File(file) => !step.remote && counts(file.access) && self.covers(&host, file, &self.real(name)),
                _ => false,
            })
        };
        let shows = |access| matches!(access, Access::Read | Access::Mention | Access::Move);
        let read = seen.read.iter().filter(|name| !is_predicted(name, shows)).map(|name| format!("read {name}"));
        let changed = seen.changed.iter().filter(|name| !is_predicted(name, Access::changes));
        read.chain(changed.map(|name| format!("change {name}"))).collect()
    }

    fn covers(&self, host: &Host, file: &FileEffect, real: &RealPath) -> bool {
        let predicted = &file.path.real;
        if let Some(tree) = &file.tree {
            let mut sought = Sought { file: real, is_found: false };
            host.walk(tree, predicted, &mut sought);
            return sought.is_found || host.reaches(tree, predicted, real, Kind::File);
        }
        // Only a new file can have a made-up name, or come with a new folder.
        let pattern = glob::escape(predicted.as_str()).replace(text::NAME, "*");
        let is_new = !self.fresh.contains_key(real);
        predicted == real || (is_new && (glob::matches(&pattern, real.as_str()) || real.is_within(predicted)))
    }
}
