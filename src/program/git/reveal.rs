//! The files whose content git prints, and the output that a later command may use.
//!
//! Nothing here starts git. A [`Test::Git`] does, once a walk comes upon a protected file that is in the index.

use std::rc::Rc;

use super::{Git, discard, is_plain};
use crate::effect::Access;
use crate::host::Kind;
use crate::process::Process;
use crate::program::entry::{Mark, Role};
use crate::program::{act, search};
use crate::text::{self, NAME, UNKNOWN};
use crate::tree::{Search, Test, Tree};
use crate::{glob, path};

/// Options after which a count of commits no longer means the latest ones.
const COMMIT_FILTERS: &str = "--author --grep --since --until --skip --no-merges --merges --first-parent -S -G";

/// Returns the output, unless that is left to the catalog's roles.
pub fn run(git: &Git<'_>, process: &mut dyn Process) -> Option<String> {
    let patches = git.given("-p -U");
    let content = match git.name {
        "rev-parse" => return Some(rev_parse(git) + "\n"),
        "branch" if git.given("--show-current") => return Some(format!("{NAME}\n")),
        // With the user's helpers switched off, it has none of the user's logins to give.
        "credential fill"
            if git.settings.contains(&("credential.helper".to_owned(), String::new()))
                && git
                    .settings
                    .iter()
                    .all(|(key, value)| !key.ends_with(".helper") || value.is_empty() || value.contains("--file")) =>
        {
            return Some(format!("{}\n", UNKNOWN));
        }
        // The copy has every tracked file, under names that the policy does not know.
        "clone" => {
            let source = git
                .command
                .operands()
                .next()
                .map(|source| process.locate(source.trim_start_matches("file://"), true).real);
            let root = source
                .and_then(|source| {
                    process.host().repository(&source).filter(|found| {
                        path::within(&source, &found.root).is_some_and(|rest| matches!(rest, "" | ".git"))
                    })
                })?
                .root;
            process.access(
                Access::Read,
                &root,
                Some(Tree { skip_options: None, ..narrowed(git, &root, &[], Test::Tracked) }),
            );
            return None;
        }
        "ls-files" => {
            let others = if git.given("--exclude-standard") && !git.given("-i") { !Test::Ignored } else { Test::Maybe };
            let mut kinds = Vec::from_iter(git.given("-o").then(|| Test::All(vec![!Test::Tracked, others])));
            kinds.extend(git.given("-m").then(|| listed_by(&["diff"])));
            kinds.extend((git.given("-c") || kinds.is_empty()).then_some(Test::Tracked));
            let tree = narrowed(git, &git.cwd, &Vec::from_iter(git.command.operands()), Test::Any(kinds));
            return Some(process.below(".", tree) + "\n");
        }
        "grep" => return Some(grep(git, process)),
        "diff" if git.given("--no-index") || is_outside(git, process) => {
            let access = if git.command.has(Mark::Quiet) && !patches { Access::Digest } else { Access::Read };
            git.command.operands().map(|file| process.access(access, file, Some(Tree::all()))).collect()
        }
        "diff" | "difftool" | "diff-files" | "diff-index" | "show" | "stash show" | "log" | "whatchanged"
        | "diff-tree" | "format-patch" => {
            let by_default = matches!(git.name, "diff" | "difftool" | "show" | "format-patch");
            let (mut revisions, paths) = git.revisions_and_paths(process, 0);
            let count = revisions.len();
            let mut content: String = revisions.iter().map(|object| blob(git, process, object)).collect();
            revisions.retain(|revision| !revision.contains(':') || revision.starts_with(":/"));
            for (_, file) in git.command.all("-L").filter_map(|range| range.rsplit_once(':')) {
                content += &process.access(Access::Read, file, None);
            }
            let is_quiet = git.command.has(Mark::Quiet) && git.name != "format-patch";
            if (patches || (by_default && !is_quiet)) && (count == 0 || !revisions.is_empty()) {
                let changed = changed(git, process, &revisions, !paths.is_empty());
                content += &read(git, process, git.root.as_ref(), &paths, changed, None);
            } else if let Some(root) = git.root.as_ref().filter(|_| git.given("--name-only") && process.is_captured()) {
                let tree = narrowed(git, root, &paths, changed(git, process, &revisions, !paths.is_empty()));
                return Some(process.below(root, tree) + "\n");
            }
            content
        }
        "cat-file" if !git.command.has(Mark::Quiet) => {
            let input = if git.given("--batch") { process.stdin() } else { String::new() };
            git.command.operands().chain(input.lines()).map(|object| blob(git, process, object)).collect()
        }
        "archive" if !git.given("--remote -l") => {
            read(git, process, Some(&git.cwd), &Vec::from_iter(git.command.operands().skip(1)), Test::Tracked, None)
        }
        "bundle create" | "fast-export" => read(git, process, git.root.as_ref(), &[], Test::Tracked, None),
        "checkout-index" if git.given("--prefix --temp") => {
            read(git, process, Some(&git.cwd), &Vec::from_iter(git.command.operands()), Test::Tracked, None)
        }
        "add" | "status" if git.given(if git.name == "add" { "-p" } else { "-v" }) => {
            let paths = Vec::from_iter(git.command.operands());
            read(git, process, git.root.as_ref(), &paths, listed_by(&["diff", "HEAD"]), None)
        }
        _ => return None,
    };
    // The catalog's roles: helper commands, and files that are named by options.
    let mut flows = act::Flows::default();
    for file in git.command.values(Role::Output) {
        flows.divert(process, file);
    }
    for helper in git.command.values(Role::Shell) {
        process.sh(helper);
    }
    let output = text::derived([content.as_str()]) + "\n";
    flows.outputs.iter().for_each(|file| process.write(file, &output, false));
    Some(if flows.is_diverted { String::new() } else { output })
}

/// `git diff A B` compares two plain files if either is outside the repository.
fn is_outside(git: &Git<'_>, process: &dyn Process) -> bool {
    let leaves = |file: &str| {
        let at = process.locate(file, false);
        at.kind.is_some() && git.root.as_ref().is_none_or(|root| path::within(&at.real, root).is_none())
    };
    git.command.operands().count() == 2 && git.command.operands().any(leaves)
}

fn rev_parse(git: &Git<'_>) -> String {
    match &git.root {
        Some(root) if git.given("--show-toplevel") => root.clone(),
        Some(root) if git.given("--git-dir") => path::join(root, ".git"),
        _ if git.given("--show-toplevel --git-dir --git-path") => UNKNOWN.to_owned(),
        _ => NAME.to_owned(),
    }
}

/// Reads `REVISION:PATH`, where the path counts from the root unless it starts with `./` or `../`.
fn blob(git: &Git<'_>, process: &mut dyn Process, object: &str) -> String {
    let Some((_, file)) = object.split_once(':').filter(|_| !object.starts_with(":/")) else { return String::new() };
    let file = ["0:", "1:", "2:", "3:"].iter().find_map(|stage| file.strip_prefix(stage)).unwrap_or(file);
    let is_relative = file.starts_with("./") || file.starts_with("../");
    let file = path::join(git.root.as_ref().filter(|_| !is_relative).unwrap_or(&git.cwd), file);
    let is_folder = process.locate(&file, true).kind == Some(Kind::Folder);
    process.access(if is_folder { Access::List } else { Access::Read }, &file, None)
}

/// The files that a subcommand of the diff family names.
fn listed_by(words: &[&str]) -> Test {
    let options = ["--name-only", "-z", "--no-renames", "--no-ext-diff", "--no-textconv"];
    Test::Git([&words[..1], &options, &words[1..], &["--"]].concat().into_iter().map(str::to_owned).collect())
}

/// The files that the command's patch is about.
fn changed(git: &Git<'_>, process: &dyn Process, revisions: &[&str], has_paths: bool) -> Test {
    if !revisions.iter().all(|revision| is_plain(revision)) {
        return Test::Tracked;
    }
    let is_count = |digits: &&str| digits.parse::<u32>().is_ok();
    let short = git.command.argv.iter().filter_map(|word| word.strip_prefix('-')).find(is_count);
    let count = git.command.value("-n").filter(is_count).or(short).map(|count| format!("--max-count={count}"));
    let since = revisions.first().map(|revision| format!("{revision}.."));
    let history = |name| vec![name, "--format=", "--no-show-signature"];
    let mut words = match git.name {
        "show" => history("show"),
        "stash show" => return listed_by(&["diff", &format!("{0}^!", revisions.first().unwrap_or(&"stash"))]),
        "diff-tree" if revisions.len() < 2 => history("show"),
        "format-patch" if count.is_none() && revisions.len() == 1 && !revisions[0].contains("..") => {
            return listed_by(&[history("log"), Vec::from_iter(since.as_deref())].concat());
        }
        "log" | "whatchanged" | "format-patch" => history("log"),
        _ if git.given("--cached")
            && let discard::Earlier { added: true, forced, .. } = discard::earlier(git, process) =>
        {
            let (root, forced) =
                (git.root.as_ref().unwrap_or(&git.cwd), Vec::from_iter(forced.iter().map(String::as_str)));
            let mut taken = vec![!Test::Ignored];
            taken.extend((!forced.is_empty()).then(|| git.select(root, &forced).keep));
            let new = Test::All(vec![Test::Any(taken), !Test::Tracked]);
            return Test::Any(vec![listed_by(&["diff", revisions.first().unwrap_or(&"HEAD")]), new]);
        }
        _ => vec!["diff"],
    };
    words.extend(["--cached", "--all"].into_iter().filter(|option| git.given(option)));
    words.extend(count.as_deref().filter(|_| words[0] != "diff" && !has_paths && !git.given(COMMIT_FILTERS)));
    listed_by(&[&words, revisions].concat())
}

/// The files below `start` that the pathspecs select and that pass `test`.
fn narrowed(git: &Git<'_>, start: &str, pathspecs: &[&str], test: Test) -> Tree {
    let (tree, is_history) = (git.select(start, pathspecs), Test::Name(".git".to_owned()));
    // A top folder of which the index knows nothing need not be entered. Searching it for every folder would cost more.
    let prune = match test {
        Test::Git(_) | Test::Tracked => Test::All(vec![Test::Depth(1), !Test::Depth(2), !Test::Git([].into())]),
        _ => Test::Always(false),
    };
    let skip_options = (!matches!(git.name, "bundle create" | "fast-export" | "stash show" | "checkout-index"))
        .then(|| ("':!*{}/*'".to_owned(), "':!*{}'".to_owned()));
    let keep = Test::All(vec![!Test::Is(Kind::Folder), !Test::Is(Kind::Link), tree.keep, test]);
    Tree { keep, prune: Test::Any(vec![is_history, prune]), skip_options, ..tree }
}

/// Reads what is named outright, and what the pathspecs reach below `start`.
fn read(
    git: &Git<'_>,
    process: &mut dyn Process,
    start: Option<&String>,
    pathspecs: &[&str],
    test: Test,
    search: Option<Rc<Search>>,
) -> String {
    let named = pathspecs.iter().filter(|pathspec| !pathspec.starts_with(':') && !glob::has_wildcard(pathspec));
    let mut content = String::new();
    // git shows a link as the name of its target.
    for file in named.filter(|file| text::is_resolved(file)) {
        if process.locate(file, false).kind != Some(Kind::Link) {
            content += &process.access(Access::Read, file, None);
        }
    }
    let climbs = pathspecs.iter().any(|pathspec| pathspec.starts_with(['/', ':']) || pathspec.starts_with(".."));
    let start = git.root.as_ref().filter(|_| climbs && pathspecs.iter().any(|one| !one.starts_with(":!"))).or(start);
    if let Some(start) = start.filter(|_| git.root.is_some() || git.given("--no-index")) {
        content += &process.access(Access::Read, start, Some(Tree { search, ..narrowed(git, start, pathspecs, test) }));
    }
    content
}

fn grep(git: &Git<'_>, process: &mut dyn Process) -> String {
    let (_, paths) = git.revisions_and_paths(process, usize::from(!git.given("-e -f")));
    let takes_ignored =
        git.given("--no-exclude-standard") || (git.given("--no-index") && !git.given("--exclude-standard"));
    let test = match git.given("--no-index --untracked") {
        true if takes_ignored => Test::Always(true),
        true => Test::Any(vec![!Test::Ignored, Test::Tracked]),
        false => Test::Tracked,
    };
    let mut content: String =
        git.command.values(Role::Read).map(|file| process.access(Access::Read, file, None)).collect();
    if git.command.has(Mark::NamesOnly) {
        let found = search::shown(git.command).filter(|_| !git.given("-L")).map_or(Test::Maybe, Test::Contains);
        return process.below(".", narrowed(git, &git.cwd, &paths, Test::All(vec![test, found]))) + "\n";
    } else if !git.command.has(Mark::Quiet) {
        content += &read(git, process, Some(&git.cwd), &paths, test, search::shown(git.command));
    }
    text::derived([content.as_str()]) + "\n"
}
