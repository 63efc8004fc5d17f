//! A missing policy is not an empty one. Once seen, a project's policy holds until the user edits or removes it.
//!
//! The rule `guard.files` refuses a call that is seen to change a policy. But `git stash -u`, a switch to an older branch
//! or a Makefile do so unseen. So when a file is no longer as it was remembered, the question is who changed it. If it
//! was a call or a switch of branch, the old text stays in force, and the new one can only tighten it.

use std::fs;

use anyhow::Result;

use super::history::{self, Footprint};
use crate::host::git::Repository;
use crate::host::{Family, Host, ProjectId, Remembered, RememberedFile};
use crate::model::names::{LOCAL_POLICY_FILE, POLICY_FILE};
use crate::model::path::{RealPath, WrittenPath};
use crate::model::stored::Stored;
use crate::policy::{Policy, RecordState};

/// Loads the policy for a call that will run, and remembers it.
pub fn load_for_call<'h>(host: &'h Host, job: Option<&WrittenPath>) -> Result<Policy<'h>> {
    load_reviewing(RecordState::Missing, host, job)
}

/// Loads the same policy for a command that only looks, and so makes no new record unless git has a policy to hold.
pub fn load<'h>(host: &'h Host, job: Option<&WrittenPath>) -> Result<Policy<'h>> {
    load_reviewing(RecordState::Outdated, host, job)
}

fn load_reviewing<'h>(least: RecordState, host: &'h Host, job: Option<&WrittenPath>) -> Result<Policy<'h>> {
    let policy = Policy::read(host, job)?;
    if !host.has_project() {
        return Ok(policy);
    }
    let due = policy.trees_to_review(least);
    let mut roots = policy.trees_to_review(RecordState::Missing);
    roots.retain(|root| due.contains(root) || found_in_git(host, policy.family(), root).is_some());
    if roots.is_empty() {
        return Ok(policy);
    }
    for root in roots {
        let mut running = history::open_calls(host);
        if *root != host.project {
            running.extend(history::open_calls(&Host::new(host.environment.clone(), root)));
        }
        review(host, policy.family(), root, &|file| {
            let is_calls_doing = || match file.on_disk {
                // The user may be typing while a call runs.
                Some(_) => running.iter().any(|call| call.runs_git) && file.is_checked_out(),
                None => running.iter().any(|call| call.is_open_ended || call.runs_git),
            };
            !file.has_changed() || is_calls_doing() || file.is_left_on_another_branch()
        });
    }
    Policy::read(host, job)
}

/// Holds on to what a call has just changed. Returns the files that are newly held.
pub fn after_call(host: &Host, footprint: &Footprint) -> Vec<WrittenPath> {
    if !footprint.is_open_ended {
        return Vec::new();
    }
    let before = held(host);
    review(host, &Family::of(host), &host.project, &|_| true);
    held(host).into_iter().filter(|file| !before.contains(file)).collect()
}

/// Takes the files as they are for the user's will. That a branch lacks one is nobody's will.
pub fn accept(host: &Host) {
    for root in policy_roots(host) {
        review(host, &Family::of(host), &root, &|file| file.is_only_on_another_branch());
    }
}

/// Takes one file as it is for the user's will.
pub fn accept_file(host: &Host, accepted: &WrittenPath) {
    review(host, &Family::of(host), &host.real(&accepted.parent()), &|file| {
        !file.has_changed() || file.name != accepted.name()
    });
}

pub fn forget(host: &Host, root: &RealPath) {
    if Remembered::read(host, root).is_some() {
        // Or else it would take over its predecessor's record.
        let _ = super::projects::note(host, root);
        remove(host, &ProjectId::of(root));
        remove(host, &ProjectId::of_path(root));
    }
}

fn remove(host: &Host, project: &ProjectId) {
    let _ = fs::remove_file(project.record(host, Stored::Policies).to_os());
}

/// Whether a policy file is in force and not on the disk, because it is on another branch or in a stash.
pub fn is_only_on_another_branch(host: &Host, file: &WrittenPath) -> bool {
    let root = host.real(&file.parent());
    let Some(record) = Remembered::read(host, &root) else { return false };
    let mut named = record.files().into_iter().filter(|(name, _)| *name == file.name());
    named.any(|(name, known)| {
        let (held, on_disk) = (known.accepted.as_deref(), text_on_disk(&root, name));
        PolicyFile { host, root: &root, name, known, held, on_disk }.is_only_on_another_branch()
    })
}

/// The policy files whose text in force is not the one on the disk.
pub fn held(host: &Host) -> Vec<WrittenPath> {
    let mut files = Vec::new();
    for root in policy_roots(host) {
        let Some(record) = Remembered::read(host, &root) else { continue };
        files.extend(record.files().iter().filter(|(_, file)| file.is_held()).map(|(name, _)| root.join(name)));
    }
    files
}

/// The project, and the main worktree, whose policy a linked one may use.
fn policy_roots(host: &Host) -> Vec<RealPath> {
    let main = host.own_repository().map(|git| git.common_folder()).filter(|folder| folder.name() == ".git");
    let main = main.map(|folder| folder.parent()).filter(|main| *main != host.project);
    [host.project.clone()].into_iter().chain(main).collect()
}

/// One policy file, as it is remembered and as it is now.
struct PolicyFile<'a> {
    host: &'a Host,
    root: &'a RealPath,
    name: &'a str,
    known: &'a RememberedFile,
    /// The remembered text that is in question.
    held: Option<&'a str>,
    on_disk: Option<String>,
}

impl PolicyFile<'_> {
    fn has_changed(&self) -> bool {
        self.known.on_disk != self.on_disk
    }

    fn git(&self) -> Option<Repository<'_>> {
        self.host.repository(self.root).filter(|git| git.root == *self.root)
    }

    /// What git has put there is as the index has it.
    fn is_checked_out(&self) -> bool {
        self.git().is_some_and(|git| git.matches_index(&self.root.child(self.name)).is_yes())
    }

    fn is_only_on_another_branch(&self) -> bool {
        self.on_disk.is_none() && self.is_left_on_another_branch()
    }

    /// Whether the held text is in git, and the branch that is checked out has never had it. Whoever goes to such a
    /// branch, stashes the file or leaves it out of a sparse checkout has not decided against the rules. A branch that had
    /// the text and changed it has.
    fn is_left_on_another_branch(&self) -> bool {
        let (Some(git), Some(held)) = (self.git(), self.held) else { return false };
        if self.on_disk.is_none() && is_left_out(&git, self.name) {
            return true;
        }
        let mut search = vec!["log", "-1", "--format=%H", "--no-show-signature", "--no-follow", "--full-history"];
        let has_the_text;
        if self.on_disk.is_some() {
            if !self.is_checked_out() {
                return false;
            }
            let Ok(id) = git.output(&["hash-object", "--stdin", "--path", self.name], held.as_bytes()) else {
                return false;
            };
            has_the_text = format!("--find-object={}", String::from_utf8_lossy(&id).trim());
            search.extend(["-m", "--no-patch", &has_the_text]);
        }
        let is_in = |revisions: &str| {
            let args = [&search[..], &["--ignore-missing", revisions, "--", self.name]].concat();
            git.ask(self.root, &args).is_ok_and(|commit| !commit.is_empty())
        };
        !is_in("HEAD") && is_in("--all")
    }
}

/// Whether a sparse checkout keeps a tracked file off the disk.
fn is_left_out(git: &Repository<'_>, name: &str) -> bool {
    git.ask(&git.root, &["ls-files", "-t", "--", name]).is_ok_and(|listing| listing.starts_with("S "))
}

/// For a project that is seen for the first time and has no policy on the disk, such as a copy that is on an old branch:
/// the one that a sparse checkout leaves out, or else the latest on its other branches.
fn found_in_git(host: &Host, family: &Family, root: &RealPath) -> Option<RememberedFile> {
    let has_file = |root: &RealPath| host.kind(&root.child(POLICY_FILE)).is_some();
    // What any tree protects holds in all, so the main one, or one that has the file, answers for the others.
    let mut others = family.found.iter().filter(|tree| tree.root != *root);
    if has_file(root) || others.any(|tree| tree.name.is_none() || has_file(&tree.root)) {
        return None;
    }
    // One that has none has been seen before, and the user has had it forgotten.
    ProjectId::predecessor(host, root)?;
    let git = host.repository(root).filter(|git| git.root == *root)?;
    let last_change = |revisions: &str| {
        let log =
            ["log", "-1", "--date-order", "--format=%H", "--no-show-signature", "--no-follow", "--ignore-missing"];
        let commit = git.ask(root, &[&log[..], &[revisions, "--", POLICY_FILE]].concat()).ok()?;
        Some(commit.trim().to_owned()).filter(|commit| !commit.is_empty())
    };
    let latest = last_change("--branches")?;
    let commit = match last_change("HEAD") {
        Some(own) => is_left_out(&git, POLICY_FILE).then_some(own)?,
        None => latest,
    };
    let text =
        String::from_utf8(git.output(&["cat-file", "blob", &format!("{commit}:{POLICY_FILE}")], b"").ok()?).ok()?;
    // A broken text that is on no disk could not be mended.
    let is_valid = Policy::is_valid(host, &text);
    is_valid.then(|| RememberedFile { accepted: Some(text), is_from_git: true, ..RememberedFile::default() })
}

fn text_on_disk(root: &RealPath, name: &str) -> Option<String> {
    let file = root.join(name).to_os().into_owned();
    file.is_file().then(|| fs::read_to_string(&file).ok()).flatten()
}

/// Brings the record up to date. `holds` says whether a remembered text stays in force, if the disk has another.
fn review(host: &Host, family: &Family, root: &RealPath, holds: &dyn Fn(&PolicyFile<'_>) -> bool) {
    let old = Remembered::read(host, root);
    // Such a tree's files cannot be seen, which is not to say that they are gone.
    if host.locked_out_of(root).is_some() && host.kind(&root.child(".git")).is_none() {
        return;
    }
    let reviewed = |name: &str, known: Option<&RememberedFile>| {
        let on_disk = text_on_disk(root, name);
        let plain = RememberedFile { accepted: on_disk.clone(), on_disk: on_disk.clone(), ..RememberedFile::default() };
        let Some(known) = known else { return plain };
        let about = |held| PolicyFile { host, root, name, known, held, on_disk: on_disk.clone() };
        let stays = |text| text != on_disk.as_deref() && holds(&about(text));
        let last_seen = known.on_disk.iter().filter(|&text| {
            known.on_disk != known.accepted
                && known.on_disk != on_disk
                && about(Some(text.as_str())).is_left_on_another_branch()
                && Policy::is_valid(host, text)
        });
        let others = known.left_behind.iter().chain(last_seen);
        let left_behind = others.filter(|&text| stays(Some(text.as_str()))).cloned().collect();
        if stays(known.accepted.as_deref()) {
            RememberedFile { on_disk: plain.on_disk, left_behind, ..known.clone() }
        } else {
            RememberedFile { left_behind, ..plain }
        }
    };
    let first_found = if old.is_none() { found_in_git(host, family, root) } else { None };
    let project = first_found.unwrap_or_else(|| reviewed(POLICY_FILE, old.as_ref().map(|old| &old.project)));
    let new = Remembered::new(
        root,
        project,
        reviewed(LOCAL_POLICY_FILE, old.as_ref().map(|old| &old.local)),
        family.members(),
    );
    if Some(&new) != old.as_ref() && !super::leaves_no_trace(host) {
        // Every call can be judged with no state at all, and `doctor` reports a folder that cannot be written.
        let _ = store(host, root, &new);
    }
}

fn store(host: &Host, root: &RealPath, record: &Remembered) -> Result<()> {
    let file = ProjectId::of(root).record(host, Stored::Policies);
    super::write_private(&file.parent().to_os(), file.name(), &serde_json::to_vec(record)?)?;
    // A record that is named by the path would go to the next project there too.
    remove(host, &ProjectId::of_path(root));
    super::projects::note(host, root)
}
