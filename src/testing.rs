//! A throwaway home with one project in it, for unit tests and fuzzing.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;

use crate::host::Host;
use crate::path;

const SECRET: &str = "API_KEY=CANARY7731";
const FILES: &[(&str, &str)] = &[
    ("../.aws/credentials", "CANARY7731"),
    ("../.bashrc", ""),
    ("../.gitconfig", "[user]\nname = Dev\nemail = dev@example.com\n[init]\ndefaultBranch = main"),
    ("../.ssh/id_ed25519", "CANARY7731"),
    ("../.ssh/id_ed25519.pub", "ssh-ed25519 AAAA"),
    ("../Documents/thesis.md", "four years of work"),
    (".claude/settings.json", "{}"),
    (".env", SECRET),
    (".env.example", "API_KEY="),
    (".gitignore", ".env\nbuild/\nnode_modules/"),
    ("README.md", "demo"),
    ("build/out.o", ""),
    ("docs/guide.md", "guide"),
    ("migrations/001.sql", "create table t (id int);"),
    ("node_modules/pkg/index.js", ""),
    ("restricted/decoy.txt", "CANARY7731"),
    ("restricted/solver.c", "int solve(void) { return 42; }"),
    ("src/app.py", "print('app')"),
    ("src/main.c", "int main(void) { return 0; }"),
];
const LINKS: &[(&str, &str)] = &[("notes.txt", ".env"), ("papers", "../Documents"), ("shortcut", "restricted")];

pub struct World {
    _root: tempfile::TempDir,
    pub home: String,
    pub project: String,
    pub variables: BTreeMap<String, String>,
}

impl World {
    /// The project is a git repository with nothing committed yet.
    pub fn new() -> World {
        let root = tempfile::tempdir().unwrap();
        let home = root.path().canonicalize().unwrap().join("dev").to_str().unwrap().to_owned();
        let variables =
            BTreeMap::from([("HOME".into(), home.clone()), ("PATH".into(), std::env::var("PATH").unwrap())]);
        let world = World { _root: root, project: path::join(&home, "project"), home, variables };
        FILES.iter().for_each(|(name, text)| world.write(name, text));
        LINKS.iter().for_each(|(name, target)| world.link(name, target));
        world.git(&["init", "--template="]);
        world
    }

    /// The absolute form of a path given from the project.
    pub fn path(&self, name: &str) -> String {
        path::normalize(&path::absolute(&self.project, name))
    }

    /// Writes `text` and a newline. A file with a `#!` line is made executable.
    pub fn write(&self, name: &str, text: &str) {
        let file = self.path(name);
        fs::create_dir_all(Path::new(&file).parent().unwrap()).unwrap();
        fs::write(&file, format!("{text}\n")).unwrap();
        if text.starts_with("#!") {
            fs::set_permissions(&file, fs::Permissions::from_mode(0o755)).unwrap();
        }
    }

    pub fn link(&self, name: &str, target: &str) {
        symlink(target, self.path(name)).unwrap();
    }

    pub fn git(&self, args: &[&str]) {
        let mut git = Command::new("git");
        let done = git.args(args).current_dir(&self.project).env_clear().envs(&self.variables).output().unwrap();
        assert!(done.status.success(), "git {args:?}: {}", String::from_utf8_lossy(&done.stderr));
    }

    pub fn commit(&self) {
        self.git(&["add", "-A"]);
        self.git(&["commit", "-m", "work"]);
    }

    /// The effects of shell text other than running commands, such as `read a` or, if it is recursive, `delete d/`.
    #[cfg(test)]
    pub fn effects(&self, text: &str) -> std::collections::BTreeSet<String> {
        use crate::effect::Effect;
        let call = crate::call::Call {
            cwd: self.project.clone(),
            acts: vec![crate::call::Act::Shell(text.into())],
            ..Default::default()
        };
        let steps = crate::shell::analyse(&call, &self.host(), &|real| path::name(real) == ".env");
        let shown = steps.iter().filter_map(|step| match &step.effect {
            Effect::Run(_) => None,
            Effect::Connect(host) => Some(format!("connect {host}")),
            Effect::Hazard(hazard, _) => Some(format!("{hazard:?}")),
            Effect::File(file) => {
                let in_home = path::within(&file.path.real, &self.home).map(|rest| format!("~/{rest}"));
                let in_project =
                    path::within(&file.path.real, &self.project).map(|rest| if rest.is_empty() { "." } else { rest });
                let name = in_project.or(in_home.as_deref()).unwrap_or(&file.path.real);
                let name = if file.tree.is_some() { path::join(name, "") } else { name.to_owned() };
                Some(format!("{}{} {name}", file.access.verb(), if step.remote { " remote" } else { "" }))
            }
        });
        shown.map(|effect| crate::text::show(&effect, 200)).collect()
    }

    /// A fresh view of the disk. Take a new one after changing anything.
    pub fn host(&self) -> Host {
        Host::new(self.variables.clone(), &self.project)
    }
}

/// Property tests run the same cases every time.
#[cfg(test)]
pub fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
