//! What an agent may do with a project's secret file, such as `.env`.

use std::rc::Rc;

use super::places::Zone;
use super::trial::Trial;
use crate::analysis::program;
use crate::host::Ignored;
use crate::model::answer::Answer;
use crate::model::effect::{Access, Effect, Step};
use crate::model::path::{Kind, Located, RealPath};
use crate::model::rule::Rule;
use crate::model::tree::{Search, Tree};
use crate::secrets::dotenv;
use crate::secrets::file::{SecretName, secret_file, secret_name};

/// These show what a file has held before, too.
const HISTORIANS: [&str; 3] = ["git", "hg", "jj"];

impl Trial<'_> {
    /// `tree` is the recursive operation that came upon the file, or the search in it.
    pub(super) fn project_secret(&mut self, access: Access, at: &Located, tree: Option<&Tree>) {
        let (host, places) = (self.policy.host, &self.policy.places);
        let id = match access {
            Access::Read | Access::Compile | Access::Mention => Rule::SecretRead,
            Access::Move if tree.is_none() => Rule::SecretRead,
            Access::Write | Access::Edit | Access::Delete if at.kind == Some(Kind::File) => Rule::SecretOverwrite,
            _ => return,
        };
        let by_name = |name| Some((name, secret_file(host, name, &at.real, at.kind)?));
        let Some((name, certainty)) = at.names().find_map(|written| by_name(written.name())) else { return };
        let search = tree.and_then(|tree| tree.search.as_ref());
        let finds_nothing =
            |search: &Search| host.read(&at.real).is_some_and(|content| search.pattern.finds(&content) == Answer::No);

        let passes = match access {
            _ if dotenv::is_name(name) && self.is_in_round_trip() => true,
            Access::Edit if dotenv::is_name(name) && self.changes_single_values() => true,
            Access::Delete if self.is_copy_made_by_call(&at.real) => true,
            Access::Write | Access::Edit | Access::Delete => {
                places.is_disposable(&at.real) || self.is_a_fresh_copy(name, at)
            }
            Access::Mention if at.kind.is_none() && certainty != SecretName::Certain => true,
            // No secret can be copied there, so what the agent puts in a temp folder is its own.
            _ if host.kind(&at.real).is_none() && places.zone(&at.real) == Zone::Scratch => true,
            _ if search.is_some_and(finds_nothing) => true,
            Access::Move => self.stays_protected(at) || self.in_committed_script(),
            _ => self.stays_protected(at) || self.shows_no_secret(name, at, search) || self.in_committed_script(),
        };
        if !passes {
            self.raise_on(id, access, at, None);
        }
    }

    /// An editing tool can replace only text that the agent knows, and a substitution only what it names.
    fn changes_single_values(&self) -> bool {
        self.step().is_some() && self.actor().is_none_or(program::substitutes_named_text)
    }

    /// Whether the step is a part of `grep -v NAME .env > new && mv new .env`, which is an edit of single values too.
    fn is_in_round_trip(&self) -> bool {
        let Some(step) = self.step() else { return false };
        let path =
            |step: &Step, access| step.local_file().filter(|file| file.access == access).map(|it| it.path.real.clone());
        let is_round_trip = |steps: &[Step]| {
            let [redirect, _start_of_filter, read, _start_of_mv, moved, written] = steps else { return false };
            let (Some(draft), Some(file)) = (path(redirect, Access::Write), path(read, Access::Read)) else {
                return false;
            };
            read.by.as_deref().is_some_and(program::drops_or_changes_named_lines)
                && path(moved, Access::Move) == Some(draft)
                && path(written, Access::Write) == Some(file)
        };
        self.steps
            .windows(6)
            .any(|steps| steps.as_ptr_range().contains(&std::ptr::from_ref(step)) && is_round_trip(steps))
    }

    fn shows_no_secret(&self, name: &str, at: &Located, search: Option<&Search>) -> bool {
        // With no step, the question is whether the file is a secret at all.
        if self.step().is_none() || !at.real.is_known() {
            return false;
        }
        let shows_history = self.actor().is_some_and(|actor| HISTORIANS.contains(&actor.program.as_str()));
        if shows_history && !(dotenv::is_for_tests(name) && at.kind.is_some()) {
            return false;
        }
        let is_missing = self.policy.host.kind(&at.real).is_none()
            && self.opened(&at.real).is_none()
            && (at.kind.is_none() || self.is_made_from_a_template(at));
        let is_harmless =
            |view: super::View| search.map_or_else(|| view.is_harmless(), |search| view.is_harmless_for(search));
        is_missing || self.policy.view(name, &at.real).is_some_and(is_harmless)
    }

    /// Whether the call itself makes the file, by copying or writing text that the agent may see.
    fn is_made_from_a_template(&self, at: &Located) -> bool {
        let files = self.steps.iter().filter_map(|step| match &step.effect {
            Effect::File(file) => Some((file, step.by.as_ref().map_or("", |by| by.program.as_str()))),
            _ => None,
        });
        files.into_iter().all(|(file, program)| match file.path.real == at.real {
            true => !file.access.changes() || ["cat", "cp", "echo", "printf", "sed", "touch"].contains(&program),
            false => file.path.kind != Some(Kind::Folder) && !self.policy.is_sealed(&file.path.real),
        })
    }

    /// It is not on the disk, and the call moves nothing, so all that it can hold is a copy or is new.
    fn is_copy_made_by_call(&self, file: &RealPath) -> bool {
        let moves_anything = self.steps.iter().filter_map(Step::local_file).any(|it| it.access == Access::Move);
        self.step().is_some() && self.policy.host.kind(file).is_none() && !moves_anything
    }

    /// Whether nothing is lost with the file: it holds no secret, and what it held is saved before the call.
    fn is_a_fresh_copy(&self, name: &str, at: &Located) -> bool {
        let is_in_project = self.policy.places.zone(&at.real) == Zone::Project;
        self.step().is_some()
            && is_in_project
            && self.policy.view(name, &at.real).is_some_and(|view| view.is_harmless())
    }

    /// Whether a copy, a move or a filter takes the file to where it is a secret as before: to another of the project's work
    /// trees under the same name, or to another secret name that git ignores.
    fn stays_protected<'s>(&'s self, source: &Located) -> bool {
        let (Some(step @ Step { by: Some(copy), .. }), Some(Kind::File)) = (self.step(), source.kind) else {
            return false;
        };
        let is_its = |step: &&Step| step.by.as_ref().is_some_and(|by| Rc::ptr_eq(by, copy));
        let is_start = |step: &Step| matches!(&step.effect, Effect::Run(run) if Rc::ptr_eq(run, copy));
        let at = self.steps.element_offset(step).unwrap_or_default();
        let changed =
            |step: &'s Step| step.local_file().filter(|file| file.access.changes()).map(|file| &file.path.real);
        let target = match copy.program.as_str() {
            "cp" | "mv" => self.steps[at + 1..].iter().take_while(is_its).find_map(changed),
            // The shell opens the file for a command's output before it starts the command.
            "cat" | "grep" | "sed" => self.steps[..at]
                .iter()
                .rfind(|step| !is_its(step) && !is_start(step))
                .filter(|it| it.by.is_none())
                .and_then(changed),
            _ => None,
        };
        let tree_of = |file: &RealPath| {
            let holders = self.policy.places.roots().iter().filter(|root| file.is_within(root));
            holders.max_by_key(|root| root.as_str().len())
        };
        let Some(target) = target else { return false };
        let (host, Some(own)) = (self.policy.host, tree_of(&source.real)) else { return false };
        let is_in_other_tree = tree_of(target).is_some_and(|other| other != own) || self.is_in_new_worktree(target);
        let is_as_protected = || {
            secret_name(target.name()).is_some_and(|by_name| by_name != SecretName::Possible)
                && dotenv::is_name(target.name()) == dotenv::is_name(source.real.name())
                && tree_of(target).is_some()
                && !self.policy.places.is_disposable(&target.parent())
                && !self.policy.lists_as_readable(target)
                && host
                    .repository(target)
                    .is_none_or(|git| !git.has_in_index(target) && Ignored::new(host).covers(target, Kind::File))
        };
        (is_in_other_tree && copy.program == "cp" && target.name() == source.real.name()) || is_as_protected()
    }
}
