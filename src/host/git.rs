//! Questions to git, asked so that nothing of the repository's own runs: no hook, filter, monitor or pager.

use std::collections::BTreeMap;
use std::process::{Command, Stdio};
use std::rc::Rc;

use super::index::Index;
use super::{Host, Kind};
use crate::{limits, path, text};

/// What is known already: each work tree's index, and what git has said, by folder and arguments.
#[derive(Default)]
pub(super) struct Memory {
    indexes: BTreeMap<String, Option<Rc<Index>>>,
    pub answers: BTreeMap<Vec<String>, Option<Rc<str>>>,
}

/// A larger index is left to git.
const INDEX_BYTES: u64 = 4 << 20;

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

    /// The work tree whose root is the project.
    pub fn own_repository(&self) -> Option<Repository<'_>> {
        self.repository(&self.project).filter(|git| git.root == self.project)
    }

    /// The project and its worktrees.
    pub fn projects(&self) -> Vec<String> {
        self.own_repository().iter().flat_map(Repository::worktrees).chain([self.project.clone()]).collect()
    }

    /// A setting, by its lower-case key, from the repository's or the user's config file. Includes are not followed.
    pub fn git_setting(&self, folder: &str, key: &str) -> Option<String> {
        self.git_configs(folder).find_map(|config| setting(&config, key))
    }

    fn git_configs(&self, folder: &str) -> impl Iterator<Item = String> {
        let own = self.repository(folder).map(|repository| path::join(&repository.common_folder(), "config"));
        let config_home = self.var("XDG_CONFIG_HOME").map_or_else(|| path::join(&self.home, ".config"), str::to_owned);
        let users = [path::join(&self.home, ".gitconfig"), path::join(&config_home, "git/config")];
        own.into_iter().chain(users).filter_map(|file| self.read(&self.real(&file)))
    }
}

/// The last value of a key in the text of a config file.
fn setting(config: &str, key: &str) -> Option<String> {
    let (config, mut section, mut found) = (config.replace("\\\n", ""), String::new(), None);
    for mut line in config.lines().map(str::trim) {
        if let Some((header, rest)) = line.strip_prefix('[').and_then(|line| line.split_once(']')) {
            (section, line) = (header.replacen(' ', ".", 1).replace('"', ""), rest);
        }
        let Some((name, value)) = line.split_once('=') else { continue };
        if format!("{section}.{}", name.trim()).eq_ignore_ascii_case(key) {
            found = Some(value);
        }
    }
    let (mut chars, mut value, mut quoted) = (found?.chars(), String::new(), false);
    while let Some(c) = chars.next() {
        match c {
            '"' => quoted = !quoted,
            '#' | ';' if !quoted => break,
            '\\' => value.extend(chars.next().map(|c| {
                if c == 'n' {
                    '\n'
                } else if c == 't' {
                    '\t'
                } else {
                    c
                }
            })),
            c => value.push(c),
        }
    }
    Some(value.trim().to_owned())
}

impl Repository<'_> {
    /// False only if the index surely has nothing at or below a real path. This does not start git.
    pub fn may_track(&self, real: &str) -> bool {
        path::within(real, &self.root).is_some_and(|name| self.index().is_none_or(|index| index.may_have(name)))
    }

    fn index(&self) -> Option<Rc<Index>> {
        let read = || self.bytes(&self.host.real(&path::join(&self.own_folder(), "index")), INDEX_BYTES);
        let mut memory = self.host.git.borrow_mut();
        memory.indexes.entry(self.root.clone()).or_insert_with(|| Index::new(read()?).map(Rc::new)).clone()
    }

    fn bytes(&self, real: &str, limit: u64) -> Option<Vec<u8>> {
        let is_small = self.host.kind(real) == Some(Kind::File) && self.host.size(real)? < limit;
        is_small.then(|| std::fs::read(real).ok())?
    }

    /// True only if `git restore` would surely bring back a file's present content. This starts git only for a large file.
    pub fn holds_copy(&self, real: &str) -> bool {
        if self.host.size(real).is_some_and(|size| size >= limits::FILE_BYTES) {
            return self.may_track(real) && self.tracked().is_some_and(|files| files.get(real) == Some(&true));
        }
        self.matches_index(real)
    }

    /// True only if the index surely has a small file's present content. This does not start git.
    fn matches_index(&self, real: &str) -> bool {
        let (Some(index), Some(name)) = (self.index(), path::within(real, &self.root)) else { return false };
        self.bytes(real, limits::FILE_BYTES).is_some_and(|content| index.has_content(name, &content))
    }

    /// For each file in the index, by its real path, whether it is exactly as committed. `None` if git cannot say.
    pub fn tracked(&self) -> Option<BTreeMap<String, bool>> {
        let listing = self.ask(&self.root, &["ls-files", "-v", "-z"])?;
        // Under any other tag, git has been told not to look at the file.
        let entries = listing.split('\0').filter_map(|line| line.split_once(' '));
        let mut files = BTreeMap::from_iter(entries.map(|(tag, name)| (path::join(&self.root, name), tag == "H")));
        files.extend(self.changes()?.into_iter().map(|change| (change.path, false)));
        Some(files)
    }

    /// Whether a file is in the index and among the NUL-separated names that git prints for `args`.
    pub fn lists(&self, args: &[String], real: &str) -> Option<bool> {
        let compares_with_index = args.first().is_some_and(|name| name == "diff")
            && args[1..].iter().all(|option| option.starts_with('-') && option != "--cached");
        if !self.may_track(real) || (compares_with_index && self.matches_index(real)) {
            return Some(false);
        }
        let relative = path::within(real, &self.root)?;
        let args = Vec::from_iter(args.iter().map(String::as_str));
        let may_succeed = || args.iter().skip(1).all(|arg| arg.starts_with('-') || self.may_have_revision(arg));
        match self.remembered(&self.root, &args, || may_succeed().then(|| self.run(&self.root, &args))?) {
            Some(names) => Some(names.split('\0').any(|name| name.trim_start_matches('\n') == relative)),
            None => (!self.tracks(real)).then_some(false),
        }
    }

    /// False only if a revision starts with a name that no ref has, as a mistyped path does. This does not start git.
    fn may_have_revision(&self, revision: &str) -> bool {
        let name = revision.split(['^', '~', '@', ':']).next().and_then(|name| name.split("..").next()).unwrap_or("");
        let (common, hash) = (self.common_folder(), name.rsplit("-g").next().unwrap_or(name));
        let exists = |file: &str| self.host.kind(&path::join(&common, file)).is_some();
        let packed = || self.host.read(&path::join(&common, "packed-refs"));
        hash.bytes().all(|byte| byte.is_ascii_hexdigit())
            || name.ends_with("HEAD")
            || ["reftable", "worktrees"].into_iter().any(exists)
            || ["", "refs/", "refs/tags/", "refs/heads/", "refs/remotes/"].iter().any(|at| exists(&[at, name].concat()))
            || (exists("packed-refs") && packed().is_none_or(|refs| refs.contains(name)))
    }

    /// The folder with this work tree's index and `HEAD`.
    fn own_folder(&self) -> String {
        self.pointed_to(&self.root, ".git").unwrap_or_else(|| path::join(&self.root, ".git"))
    }

    /// The folder with the history, which a linked worktree shares with the main one.
    pub fn common_folder(&self) -> String {
        let linked = self.pointed_to(&self.root, ".git");
        linked.map_or_else(|| path::join(&self.root, ".git"), |own| self.pointed_to(&own, "commondir").unwrap_or(own))
    }

    /// The real path that one of git's pointer files holds.
    fn pointed_to(&self, folder: &str, name: &str) -> Option<String> {
        let pointer = self.host.read(&path::join(folder, name))?;
        Some(self.host.real(&path::absolute(folder, pointer.trim_start_matches("gitdir:").trim())))
    }

    /// The real roots of the main work tree and of every linked one.
    pub fn worktrees(&self) -> Vec<String> {
        let common = self.common_folder();
        let linked = path::join(&common, "worktrees");
        let pointers =
            self.host.entries(&linked).filter_map(|(name, _)| self.pointed_to(&path::join(&linked, &name), "gitdir"));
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
        let listed = || self.ask(&self.root, &["--literal-pathspecs", "ls-files", "--", relative]);
        self.index().is_some_and(|index| index.has(relative))
            || (self.may_track(real) && listed().is_none_or(|names| !names.is_empty()))
    }

    /// Whether the file at a real path is exactly as last committed.
    pub fn is_committed(&self, real: &str) -> bool {
        self.changes().is_some_and(|changes| changes.iter().all(|change| change.path != real)) && self.tracks(real)
    }

    /// The output of a git command that only reads, run in `folder`. `None` if it fails.
    pub fn ask(&self, folder: &str, args: &[&str]) -> Option<Rc<str>> {
        self.remembered(folder, args, || self.run(folder, args))
    }

    /// A walk asks the same for each file, so all that it takes to answer belongs in `answer`.
    fn remembered(&self, folder: &str, args: &[&str], answer: impl FnOnce() -> Option<Rc<str>>) -> Option<Rc<str>> {
        let key: Vec<String> = std::iter::once(&folder).chain(args).map(|arg| (*arg).to_owned()).collect();
        if let Some(known) = self.host.git.borrow().answers.get(&key) {
            return known.clone();
        }
        let answer = answer();
        self.host.git.borrow_mut().answers.insert(key, answer.clone());
        answer
    }

    /// The `key=value` settings under which git runs nothing of the repository's for `args`.
    fn safe_settings(&self, args: &[&str]) -> Vec<String> {
        // Comparing a file with the index runs its clean filter, which no switch turns off but its own name.
        let mut settings =
            ["core.fsmonitor=false", "core.hooksPath=/dev/null", "core.quotePath=false"].map(str::to_owned).to_vec();
        if args.iter().any(|arg| matches!(*arg, "status" | "diff")) && self.may_have_filters() {
            let filters = self.ask(&self.root, &["config", "-z", "--name-only", "--get-regexp", r"^filter\."]);
            for key in filters.as_deref().unwrap_or_default().split_terminator('\0') {
                settings.push(format!("{key}={}", if key.ends_with(".required") { "false" } else { "" }));
            }
        }
        settings
    }

    /// Whether any of git's settings could name a filter.
    fn may_have_filters(&self) -> bool {
        let own = self.host.real(&path::join(&self.common_folder(), "config"));
        let system = ["/etc", "/usr/local/etc", "/opt/homebrew/etc"]
            .into_iter()
            .filter_map(|etc| self.host.read(&format!("{etc}/gitconfig")));
        let leads_to_one = |config: String| {
            ["filter", "include", "worktreeconfig"].iter().any(|word| config.to_lowercase().contains(word))
        };
        self.host.read(&own).is_none() || self.host.git_configs(&self.root).chain(system).any(leads_to_one)
    }

    fn run(&self, folder: &str, args: &[&str]) -> Option<Rc<str>> {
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
        let (mut git, settings) = (Command::new(program), self.safe_settings(args));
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
    fn no_revision_that_git_knows_is_ruled_out() {
        let world = World::new();
        world.commit();
        world.git(&["tag", "packed"]);
        world.git(&["pack-refs", "--all"]);
        world.git(&["branch", "topic/one.rs"]);
        world.git(&["update-ref", "refs/remotes/origin/next", "HEAD"]);
        let host = world.host();
        let git = host.repository(&host.project).unwrap();
        let described = git.ask(&git.root, &["describe", "--tags", "--long"]).unwrap();
        let known = ["@", "HEAD^!", "packed^0", "tags/packed", "topic/one.rs", "origin/next..", "..packed"];
        for revision in known.into_iter().chain([described.trim(), described.trim().rsplit('g').next().unwrap()]) {
            assert!(git.ask(&git.root, &["rev-parse", revision, "--"]).is_some(), "{revision}");
            assert!(git.may_have_revision(revision), "{revision}");
        }
        assert!(!git.may_have_revision("src/missing.rs") && !git.may_have_revision("origin/other...HEAD"));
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
