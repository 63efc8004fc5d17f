//! Letting git keep protected files in step with the commits.
//!
//! git may read a protected file only if the history has its content, which is then no news to anyone who can read
//! `.git`. It may replace one only in a checkout of a whole commit, and only if nothing is lost with it.

use super::Start;
use crate::analysis::program;
use crate::engine::Grants;
use crate::host::Host;
use crate::host::git::{Change, ObjectId};
use crate::model::effect::{Intent, Invocation, Word};
use crate::model::limits;
use crate::model::path::{self, Kind, RealPath, WrittenPath};
use crate::model::rule::Rule;
use crate::model::text::Text;
use crate::model::verdict::Verdict;
use crate::policy::Finding;
use crate::sandbox::inherited::GitJob;
use crate::sandbox::plan::{Plan, finding};

const JOBS: &[(GitJob, &[&str])] = &[
    (GitJob::Compares, &["describe", "diff", "diff-files", "diff-index", "ls-files", "status", "update-index"]),
    (GitJob::Records, &["add", "am", "apply", "commit", "restore"]),
    (
        GitJob::ChecksOut,
        &[
            "bisect",
            "checkout",
            "cherry-pick",
            "merge",
            "pull",
            "rebase",
            "reset",
            "revert",
            "sparse-checkout",
            "stash",
            "submodule",
            "switch",
        ],
    ),
    (GitJob::Copies, &["worktree"]),
];
/// What a push changes in the repository that gets it.
const RECEIVED: &[&str] = &[
    "HEAD.lock",
    "gc.log",
    "gc.log.lock",
    "gc.pid",
    "gc.pid.lock",
    "info",
    "logs",
    "objects",
    "packed-refs",
    "packed-refs.lock",
    "packed-refs.new",
    "refs",
    "reftable",
    "shallow",
    "shallow.lock",
];
/// With one of these, git overwrites changes where it would have refused to.
const FORCING: &[&str] = &["--discard-changes", "--force", "--hard", "-f"];

/// `inherited` is the job of the git that starts this one. The error is for one that could do only half of its job.
pub fn job_of(plan: &Plan<'_>, start: &Start, inherited: Option<GitJob>) -> Result<Option<GitJob>, Box<Finding>> {
    let command = program::parse(plan.policy.catalog(), &Vec::from_iter(start.argv.iter().map(Text::to_string)));
    if let Some(finding) = incoming_clash(plan, start, &command) {
        return Err(Box::new(finding));
    }
    let Some((subcommand, operands)) = command.words.split_first().filter(|_| inherited.is_none()) else {
        return Ok(inherited);
    };
    let place = |operand: &str| {
        let operand = operand.strip_prefix("file://").unwrap_or(operand);
        plan.host.real(&WrittenPath::with_gaps(operand).absolute(&start.folder))
    };
    let job = match subcommand.text.as_str() {
        "clone" if operands.first().is_some_and(|it| is_own_repository(plan, &it.text, place)) => Some(GitJob::Copies),
        "clone" => Some(GitJob::ChecksOut),
        "checkout" if names_files(plan.host, start, &command) => Some(GitJob::Records),
        name => JOBS.iter().find(|(_, names)| names.contains(&name)).map(|(job, _)| *job),
    };
    let is_forced = start.argv.iter().any(|argument| FORCING.contains(&argument.as_str()));
    let resets = (is_forced && (job == Some(GitJob::ChecksOut) || subcommand.text == "checkout"))
        || stashes_by_itself(plan.host, start, &subcommand.text);
    let is_stashing =
        subcommand.text == "stash" && operands.first().is_none_or(|it| matches!(it.text.as_str(), "push" | "save"));
    // A stash passes over an edit in a hidden file, but it has to reset one that is staged.
    let is_overwritten = |change: &Change| change.unstaged && (resets || change.staged);
    if (resets || is_stashing)
        && let Some(finding) = unsaved_protected_file(plan, &start.folder, is_overwritten)
    {
        return Err(Box::new(finding));
    } else if is_stashing && let Some(finding) = empty_stash(plan, start).or_else(|| stash_of_all(plan, start)) {
        return Err(Box::new(finding));
    }
    Ok(job)
}

/// Whether it begins by putting all changes aside, which takes a hard reset.
fn stashes_by_itself(host: &Host, start: &Start, subcommand: &str) -> bool {
    let settings: &[&str] = match subcommand {
        "merge" => &["merge.autoStash"],
        "pull" => &["merge.autoStash", "pull.autoStash", "rebase.autoStash"],
        "rebase" => &["rebase.autoStash"],
        _ => return false,
    };
    let is_on = |key: &&str| host.git_settings(&start.folder, key).pop().is_some_and(|value| value == "true");
    let deciding = ["--abort", "--autostash", "--continue", "--no-autostash", "--quit"];
    match start.argv.iter().rfind(|word| deciding.contains(&word.as_str())) {
        Some(word) => word == "--autostash",
        None => settings.iter().any(is_on),
    }
}

/// Whether it is one of the commands that would give up at a hidden file which they cannot read.
pub fn takes_every_change(plan: &Plan<'_>, start: &Start) -> bool {
    let command = program::parse(plan.policy.catalog(), &Vec::from_iter(start.argv.iter().map(Text::to_string)));
    let takes_all = |word: &Word| match word.text.as_str() {
        "add" | "commit" | "merge" | "pull" | "rebase" | "stash" => true,
        // To tell only which files differ, git takes one that it cannot read for changed.
        "diff" => !start.argv.iter().any(|it| matches!(it.as_str(), "--name-only" | "--name-status")),
        _ => false,
    };
    !plan.policy.hidden_patterns().is_empty() && command.words.first().is_some_and(takes_all)
}

/// What git needs to take a push into a repository on this machine. Its hooks and settings are no part of that.
pub fn grants_to_receive(plan: &Plan<'_>, start: &Start) -> Option<Grants> {
    let named = match &start.argv[..] {
        [program, named] if path::name(program) == "git-receive-pack" => named,
        [program, job, named] if path::name(program) == "git" && job == "receive-pack" => named,
        _ => return None,
    };
    let named = WrittenPath::from(named.clone()).expand_home(&plan.host.home).absolute(&start.folder);
    let places = [named.join(".git"), named.clone(), WrittenPath::with_gaps(format!("{}.git", named.as_str()))];
    let has = |folder: &RealPath, name: &str| plan.host.kind(&folder.child(name)).is_some();
    let folder = places.iter().map(|it| plan.host.real(it)).find(|it| has(it, "HEAD") && has(it, "objects"))?;
    plan.objection(Intent::Change, &folder, Kind::Folder).filter(|objection| objection.verdict == Verdict::Ask)?;
    let mut grants = Grants::default();
    RECEIVED.iter().for_each(|name| grants.add(Rule::OutsideWrite.id(), &folder.child(name)));
    Some(grants)
}

/// Whether an address is that of the project, or of one of its remotes. `place` takes an address for a path.
fn is_own_repository(plan: &Plan<'_>, address: &str, place: impl Fn(&str) -> RealPath) -> bool {
    let source = place(address);
    let remotes = plan.host.own_repository().map(|git| git.remote_addresses()).unwrap_or_default();
    let is_remote = |remote: &String| {
        let folder = WrittenPath::with_gaps(remote.trim_start_matches("file://")).absolute(&plan.host.project);
        remote.trim_end_matches(".git") == address.trim_end_matches(".git") || plan.host.real(&folder) == source
    };
    remotes.iter().any(is_remote)
        || plan.policy.work_trees().iter().any(|tree| source == *tree || source == tree.child(".git"))
}

/// The objection to going over to a commit that has a file where the user has an untracked hidden one. git takes that for
/// ignored, and would give up only halfway.
fn incoming_clash(plan: &Plan<'_>, start: &Start, command: &Invocation) -> Option<Finding> {
    const MOST_COMMITS: usize = 3;
    let subcommand = command.words.first()?.text.as_str();
    if plan.policy.hidden_patterns().is_empty() || !["checkout", "merge", "rebase", "switch"].contains(&subcommand) {
        return None;
    }
    let git = plan.host.repository(&start.folder)?;
    let commits = start.argv.iter().skip_while(|word| *word != subcommand).skip(1).take_while(|word| *word != "--");
    let added = commits.filter(|word| !word.starts_with('-')).take(MOST_COMMITS).filter_map(|commit| {
        git.ask(&git.root, &["diff-tree", "-r", "-z", "--name-only", "--diff-filter=A", "HEAD", commit, "--"]).ok()
    });
    let mut files =
        added.flat_map(|names| Vec::from_iter(names.split_terminator('\0').map(|name| git.root.child(name))));
    let is_users = |file: &RealPath| {
        plan.host.kind(file) == Some(Kind::File) && plan.hides(file) && !is_in_history(plan.host, file)
    };
    let message = format!(
        "It would replace {}, which is hidden and in no commit, so git was not started.",
        files.find(is_users)?.show()
    );
    Some(Finding {
        advice: Some("Ask the user to move that file, or to commit it.".to_owned()),
        ..finding(Rule::PathsHidden, message)
    })
}

/// The objection to a stash that would pass over every change. The `git stash pop` after it would take an older one.
fn empty_stash(plan: &Plan<'_>, start: &Start) -> Option<Finding> {
    let repository = plan.host.repository(&start.folder).filter(|git| git.has_ref("refs/stash").is_yes())?;
    let changes = repository.changes().ok()?;
    let takes_untracked =
        start.argv.iter().any(|word| ["-a", "-u", "--all", "--include-untracked"].contains(&word.as_str()));
    let first = changes.first().filter(|_| !takes_untracked && changes.iter().all(|it| plan.hides(&it.path)))?;
    let message = format!(
        "The only changes are the user's own in hidden files, such as {}, and git passes over those. Nothing was stashed.",
        first.path.show()
    );
    let advice = "Go on without a stash. Do not pop one: the stash that is there is an older one.".to_owned();
    Some(Finding { advice: Some(advice), ..finding(Rule::PathsHidden, message) })
}

/// The objection to a `git stash --all` that would have to take a protected file away, and would stop there.
fn stash_of_all(plan: &Plan<'_>, start: &Start) -> Option<Finding> {
    if !start.argv.iter().any(|word| matches!(word.as_str(), "-a" | "--all")) {
        return None;
    }
    let git = plan.host.repository(&start.folder)?;
    let paths = Vec::from_iter(start.argv.iter().map(Text::as_str).skip_while(|word| *word != "--"));
    let folder = if paths.is_empty() { &git.root } else { &start.folder };
    let untracked = git.ask(folder, &[&["ls-files", "-z", "--others", "--full-name"], &paths[..]].concat()).ok()?;
    let mut files = untracked.split_terminator('\0').map(|name| git.root.child(name));
    let objection = files.find_map(|file| plan.objection(Intent::Change, &file, Kind::File))?;
    let message = format!("{} With --all, git would put that file away too, so it was not started.", objection.message);
    Some(Finding { message, advice: Some("Use `git stash -u`, which leaves ignored files.".to_owned()), ..objection })
}

/// Whether a checkout is of some files, and not of a commit.
fn names_files(host: &Host, start: &Start, command: &Invocation) -> bool {
    let is_commit = |name: &str| {
        let question = ["rev-parse", "--quiet", "--verify", "--end-of-options", &format!("{name}^{{commit}}")];
        host.repository(&start.folder).is_some_and(|git| git.ask(&start.folder, &question).is_ok())
    };
    match &command.words[1..] {
        [] => false,
        [only] => host.kind(&start.folder.join(&only.text)).is_some() && !is_commit(&only.text),
        _ => true,
    }
}

/// The objection to a forced checkout that would have to overwrite the user's changes to a protected file.
fn unsaved_protected_file(
    plan: &Plan<'_>,
    folder: &RealPath,
    is_overwritten: impl Fn(&Change) -> bool,
) -> Option<Finding> {
    let changes = plan.host.repository(folder)?.changes().ok()?;
    changes.iter().filter(|change| is_overwritten(change)).find_map(|change| {
        let objection = plan.objection(Intent::Change, &change.path, Kind::File)?;
        let message = format!("{} It has changes that no commit has, so git was not started.", objection.message);
        (!is_in_history(plan.host, &change.path)).then_some(Finding { message, ..objection })
    })
}

pub fn is_in_history(host: &Host, file: &RealPath) -> bool {
    let content = match std::fs::read_link(file.to_os()) {
        Ok(target) => Some(target.into_os_string().into_encoded_bytes()),
        Err(_) if host.size(file).is_some_and(|size| size <= limits::GIT_OUTPUT_BYTES) => {
            std::fs::read(file.to_os()).ok()
        }
        Err(_) => None,
    };
    let (Some(content), Some(git)) = (content, host.repository(file)) else { return false };
    let has = |content: &[u8]| {
        git.indexed(file).is_some_and(|entry| entry.id.names(content))
            || git.objects().is_some_and(|mut all| all.read(ObjectId::of(content), limits::GIT_OUTPUT_BYTES).is_some())
    };
    // git may have changed the line ends in checking it out.
    has(&content)
        || str::from_utf8(&content).is_ok_and(|it| it.contains('\r') && has(it.replace("\r\n", "\n").as_bytes()))
}

/// A filter, such as that of git-lfs, makes a file differ from what the history has. Then git's own word counts.
pub fn is_unchanged(host: &Host, file: &RealPath) -> bool {
    is_in_history(host, file) || {
        host.forget();
        host.repository(file).is_some_and(|git| git.is_committed(file).is_yes())
    }
}
