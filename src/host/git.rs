//! Questions to git, asked so that nothing of the repository's own runs: no hook, filter, monitor or pager.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::process::{Command, Stdio};
use std::rc::Rc;

use super::{Host, Kind};
use crate::{path, text};

/// What git has said already, by folder and arguments.
pub(super) type Answers = RefCell<BTreeMap<Vec<String>, Option<Rc<str>>>>;

/// A work tree.
pub struct Repository<'h> {
    host: &'h Host,
    /// Its real root.
    pub root: String,
}

/// One line of `git status`, for a tracked file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    /// The real path.
    pub path: String,
    /// The index has content that no commit has.
    pub staged: bool,
    /// The file has content that the index does not have.
    pub unstaged: bool,
}

impl Host {
    /// The work tree that holds a real path. Finding it does not start git.
    pub fn repository(&self, real: &str) -> Option<Repository<'_>> {
        let root = path::ancestors(real).find(|folder| self.kind(&path::join(folder, ".git")).is_some())?;
        Some(Repository { host: self, root: root.to_owned() })
    }
}

impl Repository<'_> {
    /// The folder with the history, which a linked worktree shares with the main one.
    pub fn common_folder(&self) -> String {
        let dot_git = path::join(&self.root, ".git");
        let follow = |from: &str, target: &str| self.host.real(&path::absolute(from, target.trim()));
        let Some(pointer) = self.host.read(&dot_git) else { return dot_git };
        let own = follow(&self.root, pointer.trim_start_matches("gitdir:"));
        self.host.read(&path::join(&own, "commondir")).map_or(own.clone(), |common| follow(&own, &common))
    }

    /// The real roots of the main work tree and of every linked one.
    pub fn worktrees(&self) -> Vec<String> {
        let common = self.common_folder();
        let linked = path::join(&common, "worktrees");
        let pointers = self.host.entries(&linked).filter_map(|(name, _)| {
            let folder = path::join(&linked, &name);
            let pointer = self.host.read(&path::join(&folder, "gitdir"))?;
            Some(self.host.real(&path::absolute(&folder, pointer.trim())))
        });
        let dot_gits = pointers.chain([common.clone()]).filter(|dot_git| path::name(dot_git) == ".git");
        dot_gits.map(|dot_git| path::parent(&dot_git).to_owned()).collect()
    }

    /// The tracked files whose content is in no commit. A deleted file is no such change. `None` if git cannot say.
    pub fn changes(&self) -> Option<Vec<Change>> {
        let status = ["status", "--porcelain", "-z", "--no-renames", "--untracked-files=no", "--ignore-submodules=all"];
        let answer = self.ask(&self.root, &status)?;
        let changes = answer.split('\0').filter_map(|line| {
            let (code, name) = (line.as_bytes().get(..2)?, line.get(3..)?);
            let has_content = |code: u8| !matches!(code, b' ' | b'D');
            Some(Change {
                path: path::join(&self.root, name),
                staged: has_content(code[0]),
                unstaged: has_content(code[1]),
            })
        });
        Some(changes.filter(|change| change.staged || change.unstaged).collect())
    }

    /// Whether git tracks the file at a real path. It is taken to, if git cannot say.
    pub fn tracks(&self, real: &str) -> bool {
        let Some(relative) = path::within(real, &self.root) else { return false };
        self.ask(&self.root, &["--literal-pathspecs", "ls-files", "--", relative]).is_none_or(|names| !names.is_empty())
    }

    /// Whether the file at a real path is exactly as last committed.
    pub fn is_committed(&self, real: &str) -> bool {
        self.changes().is_some_and(|changes| changes.iter().all(|change| change.path != real)) && self.tracks(real)
    }

    /// The output of a git command that only reads, run in `folder`. `None` if it fails.
    pub fn ask(&self, folder: &str, args: &[&str]) -> Option<Rc<str>> {
        // Comparing a file with the index runs its clean filter, which no switch turns off but its own name.
        let mut settings = vec!["core.fsmonitor=false".to_owned(), "core.hooksPath=/dev/null".to_owned()];
        if args.iter().any(|arg| matches!(*arg, "status" | "diff")) {
            let filters = self.ask(&self.root, &["config", "-z", "--name-only", "--get-regexp", r"^filter\."]);
            for key in filters.as_deref().unwrap_or_default().split_terminator('\0') {
                settings.push(format!("{key}={}", if key.ends_with(".required") { "false" } else { "" }));
            }
        }
        let key: Vec<String> = std::iter::once(&folder).chain(args).map(|arg| (*arg).to_owned()).collect();
        let mut answers = self.host.git_answers.borrow_mut();
        answers.entry(key).or_insert_with(|| self.run(folder, &settings, args)).clone()
    }

    fn run(&self, folder: &str, settings: &[String], args: &[&str]) -> Option<Rc<str>> {
        // git would wait for ever on a FIFO in place of one of its files.
        let common = self.common_folder();
        if ["HEAD", "index", "config"]
            .iter()
            .any(|name| self.host.kind(&path::join(&common, name)) == Some(Kind::Other))
        {
            return None;
        }
        // Never a `git` that the project itself supplies.
        let on_path = self.host.var("PATH").unwrap_or("/usr/bin:/bin").split(':');
        let trusted = on_path.filter(|folder| folder.starts_with('/') && path::within(folder, &self.root).is_none());
        let program = trusted.map(|folder| path::join(folder, "git")).find(|git| self.host.is_executable(git))?;
        let mut git = Command::new(program);
        git.env_clear().envs(self.host.vars().filter(|(name, _)| !name.starts_with("GIT_")));
        git.envs([("GIT_OPTIONAL_LOCKS", "0"), ("GIT_NO_LAZY_FETCH", "1"), ("LC_ALL", "C")]);
        git.env("GIT_CONFIG_COUNT", settings.len().to_string());
        for (index, (key, value)) in settings.iter().filter_map(|setting| setting.rsplit_once('=')).enumerate() {
            git.env(format!("GIT_CONFIG_KEY_{index}"), key).env(format!("GIT_CONFIG_VALUE_{index}"), value);
        }
        let output = git.args(["-C", folder]).args(args).stdin(Stdio::null()).stderr(Stdio::null()).output().ok()?;
        output.status.success().then(|| text::clean(&String::from_utf8_lossy(&output.stdout)).into())
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::World;

    #[test]
    fn changes_are_found_without_running_the_repositorys_programs() {
        let world = World::new();
        world.write(".gitattributes", "*.py filter=spy");
        world.commit();
        world.git(&["config", "filter.spy.clean", "touch ran; cat"]);
        world.git(&["config", "filter.spy.required", "true"]);
        world.git(&["config", "core.fsmonitor", "touch ran"]);
        world.write("src/app.py", "print('APP')");
        let host = world.host();
        let repository = host.repository(&host.project).unwrap();
        let changed: Vec<String> = repository.changes().unwrap().into_iter().map(|change| change.path).collect();
        assert_eq!(changed, [world.path("src/app.py")]);
        assert!(repository.is_committed(&world.path("README.md")) && !repository.is_committed(&world.path(".env")));
        assert!(!std::path::Path::new(&world.path("ran")).exists());
    }

    #[test]
    fn a_linked_worktree_finds_its_siblings() {
        let world = World::new();
        world.commit();
        world.git(&["worktree", "add", "../linked"]);
        let host = world.host();
        let linked = format!("{}/linked", host.home);
        assert_eq!(host.repository(&linked).unwrap().worktrees(), [linked.clone(), host.project.clone()]);
    }
}
