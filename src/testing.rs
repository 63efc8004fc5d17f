//! A throwaway home with one project in it, for unit tests and fuzzing.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::process::Command;

use crate::host::{Environment, Host, platform};
use crate::model::path::{RealPath, WrittenPath};
use crate::model::text::{self, Text};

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
    pub home: RealPath,
    pub project: RealPath,
    pub variables: BTreeMap<Text, Text>,
}

impl World {
    /// The project is a git repository with nothing committed yet.
    pub fn new() -> World {
        let root = tempfile::tempdir().unwrap();
        let home = RealPath::assume(WrittenPath::clean(&root.path().canonicalize().unwrap())).child("dev");
        let variables = BTreeMap::from([(text::clean("HOME"), home.to_text())]);
        let mut world = World { _root: root, project: home.child("project"), home, variables };
        world.set_variable("PATH", &std::env::var("PATH").unwrap());
        FILES.iter().for_each(|(name, text)| world.write(name, text));
        LINKS.iter().for_each(|(name, target)| world.link(name, target));
        world.git(&["init", "--template="]);
        world
    }

    pub fn set_variable(&mut self, name: &str, value: &str) {
        self.variables.insert(text::clean(name), text::clean(value));
    }

    /// The absolute form of a path given from the project. Links in it are not followed.
    pub fn path(&self, name: &str) -> RealPath {
        RealPath::assume(WrittenPath::with_gaps(name).absolute(&self.project).normalized())
    }

    /// Writes `text` and a newline. A file with a `#!` line is made executable.
    pub fn write(&self, name: &str, text: &str) {
        let file = self.path(name);
        fs::create_dir_all(file.parent().to_os()).unwrap();
        let mut written = File::create(file.to_os()).unwrap();
        writeln!(written, "{text}").unwrap();
        if text.starts_with("#!") {
            // A process that another test is starting has a copy of the descriptor for a moment, and until then the script
            // could not be run. The lock lasts as long as any copy.
            written.lock().unwrap();
            drop(written);
            File::open(file.to_os()).unwrap().lock_shared().unwrap();
            platform::set_permissions(&file.to_os(), 0o755).unwrap();
        }
    }

    pub fn link(&self, name: &str, target: &str) {
        platform::make_link(target.as_ref(), &self.path(name).to_os()).unwrap();
    }

    pub fn git(&self, args: &[&str]) {
        let mut git = Command::new("git");
        git.env_clear().envs(self.variables.iter().map(|(name, value)| (name.to_os(), value.to_os())));
        let done = git.args(args).current_dir(self.project.to_os()).output().unwrap();
        assert!(done.status.success(), "git {args:?}: {}", String::from_utf8_lossy(&done.stderr));
    }

    pub fn commit(&self) {
        self.git(&["add", "-A"]);
        self.git(&["commit", "-m", "work"]);
    }

    /// The effects of shell text other than running commands, such as `read a` or, if it is recursive, `delete d/`.
    #[cfg(test)]
    pub fn effects(&self, command: &str) -> std::collections::BTreeSet<String> {
        self.effects_in(crate::model::call::ShellLanguage::Bash, command)
    }

    #[cfg(test)]
    pub fn effects_in(
        &self,
        shell: crate::model::call::ShellLanguage,
        command: &str,
    ) -> std::collections::BTreeSet<String> {
        use crate::analysis::{self, Context, program::Catalog};
        use crate::model::call::{Act, Call};
        use crate::model::effect::Effect;

        let host = self.host();
        let call = Call {
            tool: Text::default(),
            cwd: self.project.written().clone(),
            acts: vec![Act::Shell(text::clean(command))],
            shell,
        };
        let catalog = Catalog::load(&host).unwrap();
        let steps = analysis::analyse(
            &call,
            &Context {
                host: &host,
                catalog: &catalog,
                is_sealed: &|real| real.name() == ".env",
                classifier: &Default::default(),
                is_agent: |_| false,
            },
        );
        let shown = steps.iter().filter_map(|step| match &step.effect {
            Effect::Run(_) => None,
            Effect::Connect(contact) => Some(format!("connect {}", contact.host)),
            Effect::Hazard(hazard) => Some(format!("{:?}", hazard.kind())),
            Effect::File(file) => {
                let name = self.short_name(&file.path.real);
                let name = if file.tree.is_some() { crate::model::path::join(&name, "") } else { name };
                Some(format!("{}{} {name}", file.access.verb(), if step.remote { " remote" } else { "" }))
            }
        });
        shown.map(|effect| text::show(&effect, 200)).collect()
    }

    #[cfg(test)]
    fn short_name(&self, real: &RealPath) -> String {
        match (real.within(&self.project), real.within(&self.home)) {
            (Some(""), _) => ".".to_owned(),
            (Some(in_project), _) => in_project.to_owned(),
            (None, Some(in_home)) => format!("~/{in_home}"),
            (None, None) => crate::host::usual_name(real.as_str()).into_owned(),
        }
    }

    /// A fresh view of the disk. Take a new one after changing anything.
    pub fn host(&self) -> Host {
        Host::new(Environment::at_home(self.home.written().clone(), self.variables.clone()), &self.project)
    }
}

/// Property tests run the same cases every time.
#[cfg(test)]
pub fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
