//! The files whose content git prints, and the output that a later command may use.
//!
//! Nothing here starts git. A [`Test::Git`] does, once a walk comes upon a protected file that is in the index.

use super::earlier::Earlier;
use super::{Git, is_plain, submodules};
use crate::analysis::machine::process::Process;
use crate::analysis::machine::process::WriteMode;
use crate::analysis::program::entry::{Mark, Role};
use crate::analysis::program::{act, search};
use crate::model::effect::Access;
use crate::model::path;
use crate::model::path::Kind;
use crate::model::path::LastLink;
use crate::model::path::RealPath;
use crate::model::text::Text;
use crate::model::text::{self, NAME, UNKNOWN};
use crate::model::tree::IgnoreFiles;
use crate::model::tree::Search;
use crate::model::tree::SkipOptions;
use crate::model::tree::{Test, Tree};
use crate::pattern::glob;

/// Options after which a count of commits no longer means the latest ones.
const COMMIT_FILTERS: &[&str] =
    &["--author", "--grep", "--since", "--until", "--skip", "--no-merges", "--merges", "--first-parent", "-S", "-G"];

/// Returns the output, unless that is left to the catalog's roles.
pub fn run(git: &Git<'_>, process: &mut dyn Process) -> Option<String> {
    let patches = git.given_any(&["-p", "-U", "--check", "--diff-merges"]);
    let content = match git.name {
        "rev-parse" => return Some(rev_parse(git) + "\n"),
        "branch" if git.given("--show-current") => return Some(format!("{NAME}\n")),
        "clone" => {
            clone(git, process);
            return None;
        }
        "worktree add" => {
            other_worktree(git, process);
            return None;
        }
        "ls-files" => {
            let others = if git.given("--exclude-standard") && !git.given("-i") {
                !Test::Ignored(IgnoreFiles::Git)
            } else {
                Test::Maybe
            };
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
        | "diff-tree" | "format-patch" | "range-diff" | "reflog" | "stash list" => {
            let by_default = matches!(git.name, "diff" | "difftool" | "show" | "format-patch" | "range-diff");
            let (mut revisions, paths) = git.revisions_and_paths(process, 0);
            let count = revisions.len();
            let mut content: String = revisions.iter().map(|object| blob(git, process, object)).collect();
            revisions.retain(|revision| !revision.contains(':') || revision.starts_with(":/"));
            for (_, file) in git.command.all("-L").filter_map(|range| range.rsplit_once(':')) {
                content += &process.access(Access::Read, file, None);
            }
            let is_quiet = git.command.has(Mark::Quiet) && git.name != "format-patch";
            if (patches || (by_default && !is_quiet)) && (count == 0 || !revisions.is_empty()) {
                let changed = changed(git, process, &revisions, &paths);
                content += &read(git, process, git.root.as_ref(), &paths, changed, None);
            } else if git.given("--name-only")
                && process.is_captured()
                && let Some(root) = &git.root
            {
                let tree = narrowed(git, root, &paths, changed(git, process, &revisions, &paths));
                return Some(process.below(root.as_str(), tree) + "\n");
            }
            content
        }
        "cat-file" | "unpack-file" if !git.command.has(Mark::Quiet) => {
            let is_batch = git.given_any(&["--batch", "--batch-command"]);
            let input = if is_batch { text::unmarked(&process.stdin()) } else { String::new() };
            let objects = Vec::from_iter(
                git.command.operands().chain(input.lines().map(|line| line.trim_start_matches("contents "))),
            );
            let mut content: String = objects.iter().map(|object| blob(git, process, object)).collect();
            // An object that is not known may be any file.
            if objects.iter().any(|object| !text::is_resolved(object) && !object.contains(':'))
                || (is_batch && git.given("--batch-all-objects"))
            {
                content += &read(git, process, git.root.as_ref(), &[], Test::Tracked, None);
            }
            content
        }
        "merge-tree" if git.command.operands().count() == 3 => {
            read(git, process, git.root.as_ref(), &[], Test::Tracked, None)
        }
        "request-pull" if patches => read(git, process, git.root.as_ref(), &[], Test::Tracked, None),
        "am" | "rebase" if git.given("--show-current-patch") => {
            read(git, process, git.root.as_ref(), &[], listed_by(&["show", "--format=", "REBASE_HEAD"]), None)
        }
        "archive" if !git.given_any(&["--remote", "-l"]) => {
            let added: String =
                git.command.values(Role::Read).map(|file| process.access(Access::Read, file, None)).collect();
            added
                + &read(
                    git,
                    process,
                    Some(&git.cwd),
                    &Vec::from_iter(git.command.operands().skip(1)),
                    Test::Tracked,
                    None,
                )
        }
        "bundle create" | "fast-export" => read(git, process, git.root.as_ref(), &[], Test::Tracked, None),
        "checkout-index" if git.given_any(&["--prefix", "--temp"]) => {
            read(git, process, Some(&git.cwd), &Vec::from_iter(git.command.operands()), Test::Tracked, None)
        }
        "add" | "checkout" | "commit" | "reset" | "restore" | "stash" | "status" if shows_changes(git) => {
            let paths = git.revisions_and_paths(process, 0).1;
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
    flows.outputs.iter().for_each(|file| process.write(file, &output, WriteMode::Replace));
    Some(if flows.is_diverted { String::new() } else { output })
}

/// Whether a command that is about something else prints the changes that it deals with.
fn shows_changes(git: &Git<'_>) -> bool {
    git.given("-p") || (git.given("-v") && (git.name == "status" || (git.name == "commit" && git.given("--dry-run"))))
}

/// The copy of a local repository has every tracked file, under names that the policy does not know.
fn clone(git: &Git<'_>, process: &mut dyn Process) {
    let Some(source) = git.command.operands().next() else { return };
    let source = process.locate(source.trim_start_matches("file://"), LastLink::Follow).real;
    let Some(root) = process.host().repository(&source).map(|found| found.root) else { return };
    if matches!(source.within(&root), Some("" | ".git")) {
        copy_tracked(git, &root, process);
    }
}

fn copy_tracked(git: &Git<'_>, root: &RealPath, process: &mut dyn Process) {
    let tree = Tree { skip_options: None, ..narrowed(git, root, &[], Test::Tracked) };
    process.access(Access::Read, root.as_str(), Some(tree));
}

/// The policy follows the project's own worktrees. That of a repository inside the project is a copy like a clone.
fn other_worktree(git: &Git<'_>, process: &mut dyn Process) {
    let host = process.host();
    let projects = host.projects();
    let is_inner = |root: &&RealPath| !projects.contains(root) && projects.iter().any(|outer| root.is_within(outer));
    if let Some(root) = git.root.as_ref().filter(is_inner) {
        copy_tracked(git, root, process);
    }
}

/// `git diff A B` compares two plain files if either is outside the repository.
fn is_outside(git: &Git<'_>, process: &dyn Process) -> bool {
    let leaves = |file: &str| {
        let at = process.locate(file, LastLink::Keep);
        at.kind.is_some() && git.root.as_ref().is_none_or(|root| !at.real.is_within(root))
    };
    git.command.operands().count() == 2 && git.command.operands().any(leaves)
}

fn rev_parse(git: &Git<'_>) -> String {
    // The name of a file's object is as good as its id, and says more.
    if let Some(object) = git.command.operands().find(|operand| operand.contains(':')) {
        return object.to_owned();
    }
    match &git.root {
        Some(root) if git.given("--show-toplevel") => root.as_str().to_owned(),
        Some(root) if git.given("--git-dir") => path::join(root.as_str(), ".git"),
        _ if git.given_any(&["--show-toplevel", "--git-dir", "--git-path"]) => UNKNOWN.to_owned(),
        _ => NAME.to_owned(),
    }
}

/// Reads a file that is named by the id that it has in the index, or as `REVISION:PATH`. That path counts from the root,
/// unless it starts with `./` or `../`.
fn blob(git: &Git<'_>, process: &mut dyn Process, object: &str) -> String {
    let Some((_, file)) = object.split_once(':') else {
        let repository = git.root.as_ref().and_then(|root| process.host().repository(root));
        let files = repository.map(|repository| repository.files_with_id(object)).unwrap_or_default();
        return files.iter().map(|file| process.access(Access::Read, file.as_str(), None)).collect();
    };
    // That is a search for a commit by its message.
    if object.starts_with(":/") {
        return String::new();
    }
    let file = ["0:", "1:", "2:", "3:"].iter().find_map(|stage| file.strip_prefix(stage)).unwrap_or(file);
    let is_relative = file.starts_with("./") || file.starts_with("../");
    let file = path::join(if is_relative { &git.cwd } else { git.top() }.as_str(), file);
    let is_folder = process.locate(&file, LastLink::Follow).kind == Some(Kind::Folder);
    process.access(if is_folder { Access::List } else { Access::Read }, &file, None)
}

/// The files that a subcommand of the diff family names.
fn listed_by(words: &[&str]) -> Test {
    let options = ["--name-only", "-z", "--no-renames", "--no-ext-diff", "--no-textconv"];
    Test::Git([&words[..1], &options, &words[1..], &["--"]].concat().into_iter().map(str::to_owned).collect())
}

/// The files that the command's patch is about.
fn changed(git: &Git<'_>, process: &dyn Process, revisions: &[&str], paths: &[&str]) -> Test {
    if !revisions.iter().all(|revision| is_plain(revision)) {
        return Test::Tracked;
    }
    let is_count = |digits: &&str| digits.parse::<u32>().is_ok();
    let short = git.command.argv.iter().filter_map(|word| word.strip_prefix('-')).find(is_count);
    let count = git.command.value("-n").filter(is_count).or(short).map(|count| format!("--max-count={count}"));
    let since = revisions.first().map(|revision| format!("{revision}.."));
    let history = |name| vec![name, "--format=", "--no-show-signature"];
    let earlier = std::cell::LazyCell::new(|| Earlier::of(git, process));
    let mut words = match git.name {
        "show" if earlier.committed && matches!(revisions, [] | ["HEAD"]) => {
            return about_to_be_saved(git, &earlier, &[]);
        }
        "stash show" if earlier.saved && earlier.stashed > 0 && revisions.is_empty() => {
            return listed_by(&["diff", "HEAD"]);
        }
        "show" => history("show"),
        "range-diff" | "reflog" | "stash list" => return Test::Tracked,
        "log" if git.given("-g") => return Test::Tracked,
        "stash show" => return listed_by(&["diff", &format!("{0}^!", revisions.first().unwrap_or(&"stash"))]),
        "diff-tree" if revisions.len() < 2 => history("show"),
        "format-patch" if count.is_none() && revisions.len() == 1 && !revisions[0].contains("..") => {
            return listed_by(&[history("log"), Vec::from_iter(since.as_deref())].concat());
        }
        "log" | "whatchanged" | "format-patch" => history("log"),
        _ if git.given("--cached") && earlier.added => return about_to_be_saved(git, &earlier, revisions),
        _ => vec!["diff"],
    };
    words.extend(["--cached", "--all"].into_iter().filter(|option| git.given(option)));
    if words[0] != "diff" && paths.is_empty() && !git.given_any(COMMIT_FILTERS) {
        words.extend(count.as_deref());
    }
    listed_by(&[&words, revisions].concat())
}

/// The files that the earlier commands of the call stage or commit.
fn about_to_be_saved(git: &Git<'_>, earlier: &Earlier, revisions: &[&str]) -> Test {
    let changed = listed_by(&["diff", revisions.first().unwrap_or(&"HEAD")]);
    if !earlier.added {
        return changed;
    }
    let forced = Vec::from_iter(earlier.forced.iter().map(Text::as_str));
    let mut taken = vec![!Test::Ignored(IgnoreFiles::Git)];
    taken.extend((!forced.is_empty()).then(|| git.select(git.top(), &forced).keep));
    Test::Any(vec![changed, Test::All(vec![Test::Any(taken), !Test::Tracked])])
}

/// The files below `start` that the pathspecs select and that pass `test`.
fn narrowed(git: &Git<'_>, start: &RealPath, pathspecs: &[&str], test: Test) -> Tree {
    let tree = git.select(start, pathspecs);
    let is_history = Test::Name(".git".to_owned());
    // A top folder of which the index knows nothing need not be entered. Searching it for every folder would cost more.
    let prune = match test {
        Test::Git(_) | Test::Tracked => Test::All(vec![Test::Depth(1), !Test::Depth(2), !Test::Git([].into())]),
        _ => Test::Always(false),
    };
    let skip_options = (!matches!(
        git.name,
        "bundle create" | "cat-file" | "checkout-index" | "fast-export" | "merge-tree" | "request-pull" | "stash show"
    ))
    .then(|| SkipOptions { folder: "':!*{}/*'".to_owned(), file: "':!*{}'".to_owned(), must_lead: false });
    let includes_index = matches!(test, Test::Git(_) | Test::Tracked);
    let keep = Test::All(vec![!Test::Is(Kind::Folder), !Test::Is(Kind::Link), tree.keep, test]);
    Tree { keep, prune: Test::Any(vec![is_history, prune]), skip_options, includes_index, ..tree }
}

/// Reads what is named outright, and what the pathspecs reach below `start`.
fn read(
    git: &Git<'_>,
    process: &mut dyn Process,
    start: Option<&RealPath>,
    pathspecs: &[&str],
    test: Test,
    search: Option<Search>,
) -> String {
    let named = pathspecs.iter().filter(|pathspec| !pathspec.starts_with(':') && !glob::has_wildcard(pathspec));
    let mut content = String::new();
    // git shows a link as the name of its target.
    for file in named.filter(|file| text::is_resolved(file)) {
        if process.locate(file, LastLink::Keep).kind != Some(Kind::Link) {
            content += &process.access(Access::Read, file, None);
        }
    }
    let climbs = pathspecs.iter().any(|pathspec| pathspec.starts_with(['/', ':']) || pathspec.starts_with(".."));
    let starts_at_root = climbs && git.root.is_some() && pathspecs.iter().any(|one| !one.starts_with(":!"));
    let start = if starts_at_root { git.root.as_ref() } else { start };
    if let Some(start) = start
        && (git.root.is_some() || git.given("--no-index"))
    {
        content += &process.access(
            Access::Read,
            start.as_str(),
            Some(Tree { search, ..narrowed(git, start, pathspecs, test) }),
        );
    }
    content
}

fn grep(git: &Git<'_>, process: &mut dyn Process) -> String {
    let (_, paths) = git.revisions_and_paths(process, usize::from(!git.given_any(&["-e", "-f"])));
    let takes_ignored =
        git.given("--no-exclude-standard") || (git.given("--no-index") && !git.given("--exclude-standard"));
    let test = match git.given_any(&["--no-index", "--untracked"]) {
        true if takes_ignored => Test::Always(true),
        true => Test::Any(vec![!Test::Ignored(IgnoreFiles::Git), Test::Tracked]),
        false => Test::Tracked,
    };
    let mut content: String =
        git.command.values(Role::Read).map(|file| process.access(Access::Read, file, None)).collect();
    if git.command.has(Mark::NamesOnly) {
        let found = match search::shown(git.command) {
            Some(search) if !git.given("-L") => Test::Contains(search.pattern),
            _ => Test::Maybe,
        };
        return process.below(".", narrowed(git, &git.cwd, &paths, Test::All(vec![test, found]))) + "\n";
    } else if !git.command.has(Mark::Quiet) {
        content += &read(git, process, Some(&git.cwd), &paths, test, search::shown(git.command));
        for root in submodules::reached(git, process).iter().filter(|root| root.is_within(&git.cwd)) {
            let tree = Tree { search: search::shown(git.command), ..narrowed(git, root, &paths, Test::Tracked) };
            content += &process.access(Access::Read, root.as_str(), Some(tree));
        }
    }
    text::derived([content.as_str()]) + "\n"
}
