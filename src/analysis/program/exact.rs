//! The commands of which it is proved that they change no file but those that the analysis reports.
//!
//! Any other command gets a checkpoint before it. So an entry that is missing here costs a little time, and one that is
//! wrong could cost somebody's work.

use crate::model::effect::Invocation;
use crate::model::path;

/// Sorted. The catalog has each option with which one of these writes a file or runs a command.
const PROGRAMS: &[&str] = &[
    "[",
    "base64",
    "basename",
    "cat",
    "chmod",
    "cmp",
    "column",
    "cp",
    "cut",
    "date",
    "df",
    "diff",
    "dirname",
    "du",
    "echo",
    "egrep",
    "env",
    "false",
    "fd",
    "fgrep",
    "file",
    "find",
    "fold",
    "free",
    "grep",
    "head",
    "hexdump",
    "jq",
    "ln",
    "ls",
    "lsof",
    "mkdir",
    "mv",
    "nl",
    "od",
    "paste",
    "pgrep",
    "printenv",
    "printf",
    "ps",
    "pwd",
    "realpath",
    "rev",
    "rg",
    "rm",
    "rmdir",
    "seq",
    "sha256sum",
    "sort",
    "stat",
    "strings",
    "tac",
    "tail",
    "tee",
    "test",
    "timeout",
    "touch",
    "tr",
    "tree",
    "true",
    "uniq",
    "wc",
    "which",
    "whoami",
    "xargs",
    "xxd",
];

/// The folders whose programs are what their names say.
const SYSTEM_FOLDERS: &[&str] = &["/bin", "/opt/homebrew/bin", "/usr/bin", "/usr/local/bin"];

/// git's subcommands that only read, whatever follows them.
const GIT_READERS: &[&str] = &[
    "blame",
    "cat-file",
    "check-ignore",
    "describe",
    "diff",
    "diff-tree",
    "for-each-ref",
    "grep",
    "log",
    "ls-files",
    "ls-remote",
    "ls-tree",
    "merge-base",
    "rev-list",
    "rev-parse",
    "shortlog",
    "show",
    "show-ref",
    "status",
];

/// What `gh` does to a pull request, an issue or a run without touching the disk.
const GITHUB_VERBS: &[&str] = &["checks", "comment", "diff", "edit", "list", "status", "view", "watch"];

/// The commands by which a tool clears its own cache or output, as their first words.
const CLEANERS: &[&str] = &[
    "apt clean",
    "apt-get clean",
    "brew cleanup",
    "cargo clean",
    "conda clean",
    "docker builder prune",
    "docker image prune",
    "docker system df",
    "docker system prune",
    "go clean",
    "mamba clean",
    "micromamba clean",
    "npm cache",
    "pip cache",
    "pip3 cache",
    "pnpm store prune",
    "podman image prune",
    "podman system prune",
    "uv cache",
    "yarn cache",
];

/// Whether a command only makes room on the disk, which has to go on when there is none for a checkpoint.
pub fn only_frees_space(command: &Invocation) -> bool {
    let words = || [command.program.as_str()].into_iter().chain(command.words.iter().map(|word| word.text.as_str()));
    CLEANERS.iter().any(|cleaner| words().take(cleaner.split(' ').count()).eq(cleaner.split(' ')))
}

pub fn hides_no_change(command: &Invocation) -> bool {
    let word = |index: usize| command.words.get(index).map_or("", |word| word.text.as_str());
    let has = |options: &[&str]| command.options.iter().any(|(name, _)| options.contains(&name.as_str()));
    let written = command.argv.first().map_or("", |first| first.as_str());
    if command.builtin {
        // A script that is read in may do anything, and only a part of it may have been followed.
        return !matches!(written, "." | "source");
    }
    if path::name(written) != written && !SYSTEM_FOLDERS.contains(&path::parent(written)) {
        return false;
    }
    match command.program.as_str() {
        "git" => match (word(0), word(1)) {
            _ if has(&["-c", "--config-env"]) => false,
            ("branch" | "reflog" | "remote" | "tag", "") => true,
            ("branch", _) => has(&["--contains", "--list", "--merged", "--no-merged"]) && !has(&["-d", "-D"]),
            ("config", _) => has(&["--get", "-l"]),
            ("remote", "get-url" | "show") | ("stash", "list" | "show") | ("worktree", "list") => true,
            (subcommand, _) => GIT_READERS.contains(&subcommand),
        },
        "gh" => matches!(word(0), "api" | "search") || (word(0) != "extension" && GITHUB_VERBS.contains(&word(1))),
        "awk" => {
            let may_write = |word: &str| word.contains(['>', '|', '@']) || word.contains("system");
            !has(&["-f", "-i"]) && !command.argv.iter().any(|word| may_write(word))
        }
        // A backup gets a name of its own.
        "sed" => !has(&["-f", "-i"]),
        "cp" | "ln" | "mv" if has(&["-b", "-S", "--backup"]) => false,
        // What is written through a new name of a file changes the old one too.
        "cp" if has(&["-l", "--link"]) => false,
        "ln" => has(&["-s", "--symbolic"]),
        "bash" | "dash" | "sh" => has(&["-c"]),
        program => PROGRAMS.binary_search(&program).is_ok(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::program::{Catalog, parse};

    #[test]
    fn only_a_proof_spares_the_checkpoint() {
        assert!(PROGRAMS.is_sorted());
        let hides_none = |line: &&str| hides_no_change(&parse(&Catalog::default(), &shell_words::split(line).unwrap()));
        let proved =
            ["cat a", "/bin/ls", "git -C d log -p", "git branch -a", "sed -n 1p a", "awk {print} a", "sh -c ls"];
        let others = [
            "./cat a",
            "make",
            "git branch -D a",
            "git stash",
            "git -c core.pager=x log",
            "sed -i.bak s/a/b/ a",
            "awk '{print > \"b\"}'",
            "sh a.sh",
            "mv -b a b",
            "gh pr checkout 1",
        ];
        assert_eq!(Vec::from_iter(proved.into_iter().chain(others).filter(hides_none)), proved);
    }
}
