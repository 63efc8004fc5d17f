//! What a call might change, as far as the analysis can prove it.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::database;
use crate::analysis::program;
use crate::host::{Host, platform};
use crate::model::effect::{Access, Effect, Invocation, Step};
use crate::model::hazard::{Hazard, HazardKind, LostWork};
use crate::model::path::{Kind, RealPath};
use crate::policy::Policy;

/// Past this many paths, a call is taken to change anything.
const MOST_PATHS: usize = 200;
/// Of a folder outside the project that is saved whole, since there is no telling what an archive replaces in it.
const SMALL_FOLDER_ENTRIES: usize = 5000;
const SMALL_FOLDER_BYTES: u64 = 256 << 20;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Footprint {
    /// The paths that it is seen to change, each with all that is below it.
    pub paths: Vec<RealPath>,
    /// It may change any other path too.
    pub is_open_ended: bool,
    /// It runs a git command that may change a repository.
    pub runs_git: bool,
    /// The paths that it is seen to delete.
    pub deleted: Vec<RealPath>,
    /// The paths whose content it is seen to throw away, in any way.
    #[serde(skip)]
    pub doomed: BTreeSet<RealPath>,
    /// All that it does unseen is to clear a tool's own cache.
    #[serde(skip)]
    pub only_frees_space: bool,
}

impl Footprint {
    pub fn of(steps: &[Step], policy: &Policy<'_>, host: &Host) -> Footprint {
        let mut footprint = Footprint { only_frees_space: true, ..Footprint::default() };
        for step in steps.iter().filter(|step| !step.remote) {
            match &step.effect {
                Effect::Run(command) if !program::hides_no_change(command) => {
                    footprint.is_open_ended = true;
                    footprint.runs_git |= command.program == "git";
                    footprint.only_frees_space &= program::only_frees_space(command);
                }
                // What is in it stays as it is, unless a program such as `tar` writes there unseen.
                Effect::File(file) if file.access == Access::Append && file.path.kind == Some(Kind::Folder) => {
                    let is_unseen = step.by.as_ref().is_some_and(|command| !program::hides_no_change(command));
                    if is_unseen && policy.is_outside(&file.path.real) && is_small(host, &file.path.real) {
                        footprint.add(&file.path.real, Access::Edit, false, policy, host);
                    }
                }
                Effect::File(file) if file.access.changes() => {
                    // Of what a filter or a formatter picks in a folder, only the times are looked at.
                    let is_whole =
                        file.tree.as_ref().is_none_or(|it| it.is_everything() && file.access == Access::Delete);
                    footprint.add(&file.path.real, file.access, is_whole, policy, host);
                }
                Effect::Hazard(Hazard::DestroysData { file: Some(file), .. }) => {
                    footprint.add(file, Access::Edit, true, policy, host);
                }
                Effect::Hazard(hazard)
                    if !matches!(hazard.kind(), HazardKind::RevealsSecret | HazardKind::StoresSecret) =>
                {
                    footprint.leave_open();
                    if let Hazard::LosesWork(LostWork::Files { files, .. }) = hazard {
                        footprint.doomed.extend(files.iter().map(|file| RealPath::assume(file.normalized())));
                    }
                }
                _ => {}
            }
        }
        // A file that a recipe brings in from outside has to be saved at its old place to go back there.
        let in_recipes = steps.iter().flat_map(|step| &step.recipes).filter_map(Step::local_file);
        for file in in_recipes.filter(|file| file.access == Access::Move && file.path.kind.is_some()) {
            if policy.is_outside(&file.path.real) {
                footprint.add(&file.path.real, Access::Move, true, policy, host);
            }
        }
        // A file that is edited in a worktree of the call's own making is not new, though it is missing now.
        if steps.iter().any(|step| matches!(&step.effect, Effect::Run(command) if adds_worktree(command))) {
            footprint.paths.retain(|path| host.kind(path).is_some());
        }
        // Where the disk takes both for one name, only the folder's own list shows that one has become the other.
        let spellings = BTreeSet::from_iter(footprint.paths.iter().map(|path| path.as_str().to_lowercase()));
        if spellings.len() < footprint.paths.len() && host.ignores_case() {
            (footprint.paths, footprint.is_open_ended) = (Vec::new(), true);
        }
        footprint
    }

    /// Notes that it may change anything, in any way.
    pub fn leave_open(&mut self) {
        (self.is_open_ended, self.only_frees_space) = (true, false);
    }

    pub fn is_empty(&self) -> bool {
        self.paths.is_empty() && !self.is_open_ended
    }

    fn add(&mut self, real: &RealPath, access: Access, is_whole: bool, policy: &Policy<'_>, host: &Host) {
        if !real.is_known() {
            return self.leave_open();
        }
        if matches!(access, Access::Edit | Access::Write | Access::Append) && platform::has_other_names(&real.to_os()) {
            self.leave_open();
        }
        if !is_worth_saving(real, policy) {
            return;
        }
        let real = database::owner_of_journal(real).unwrap_or_else(|| real.clone());
        if is_whole && matches!(access, Access::Delete | Access::Edit | Access::Write) {
            self.doomed.insert(real.clone());
        }
        if self.paths.len() >= MOST_PATHS {
            self.is_open_ended = true;
            return;
        }
        if access == Access::Delete && is_whole {
            self.deleted.push(real.clone());
        }
        // The folders above it that are missing may be made on the way.
        let missing = real.ancestors().skip(1).take_while(|folder| host.kind(folder).is_none());
        for path in Vec::from_iter(missing).into_iter().rev().chain([real]) {
            if !self.paths.contains(&path) {
                self.paths.push(path);
            }
        }
    }
}

fn is_small(host: &Host, folder: &RealPath) -> bool {
    let (mut pending, mut entries, mut bytes) = (vec![folder.clone()], 0, 0);
    while let Some(folder) = pending.pop() {
        for (name, kind) in host.entries(&folder) {
            match kind {
                Kind::Folder => pending.push(folder.child(&name)),
                _ => bytes += host.size(&folder.child(&name)).unwrap_or(0),
            }
            entries += 1;
            if entries > SMALL_FOLDER_ENTRIES || bytes > SMALL_FOLDER_BYTES {
                return false;
            }
        }
    }
    true
}

fn adds_worktree(command: &Invocation) -> bool {
    command.program == "git" && command.words.iter().take(2).map(|word| word.text.as_str()).eq(["worktree", "add"])
}

/// The kernel's files, and temp folders and caches outside the project, are never saved.
pub fn is_worth_saving(real: &RealPath, policy: &Policy<'_>) -> bool {
    let is_kernels = matches!(real.components().next(), Some("dev" | "proc" | "sys"));
    let is_in_project = || policy.work_trees().iter().any(|root| real.is_within(root));
    real.is_known() && (!is_kernels || is_in_project()) && !policy.is_scratch(real)
}
