//! The judging of what the recipes of make, just and task would do.
//!
//! A build compiles hidden files, loads `.env` and installs outside the project, and none of that is the agent's doing.
//! So only a rule that the [`builtin`] table marks as `irreversible` may object, and no list of a policy's own.

use super::places::{self, Zone};
use super::trial::{Trial, WIDTH};
use super::{builtin, except};
use crate::model::effect::{Access, Effect, FileEffect, Step};
use crate::model::hazard::Hazard;
use crate::model::path::{Kind, RealPath};
use crate::model::rule::RuleId;

/// Whether a rule may object to a step of a recipe.
pub fn may_object(id: &RuleId) -> bool {
    builtin::RULES.iter().any(|rule| rule.irreversible && *id == rule.id)
}

/// The sentence that tells how a call comes to do what it does not spell out.
pub fn attribution(runner: &Step) -> String {
    except::command_of(runner).map_or(String::new(), |it| format!(" That is in a recipe of `{}`.", it.show(WIDTH)))
}

impl<'a> Trial<'a> {
    /// Judges the recipes of one of the call's steps. A finding names that step, so an exception can name its command.
    pub fn judge_recipes(&mut self, index: usize, runner: &'a Step) {
        let steps = std::mem::replace(&mut self.steps, &runner.recipes);
        self.runner = Some(runner);
        for step in &runner.recipes {
            if !self.is_routine_of_build(step) {
                self.judge(index, step);
            }
        }
        self.runner = None;
        self.steps = steps;
    }

    /// Whether a step would meet a rule about irreversible harm, though what it takes can be had again.
    fn is_routine_of_build(&self, step: &Step) -> bool {
        let is_saved = |real: &RealPath| self.policy.places.zone(real) == Zone::Project;
        match &step.effect {
            Effect::Hazard(Hazard::DestroysData { file: Some(file), .. }) => is_saved(file),
            Effect::File(_) if step.remote => false,
            Effect::File(file) => match file.access {
                Access::Chmod => is_saved(&file.path.real),
                Access::Delete | Access::Move => self.clears_own_output(file),
                _ => false,
            },
            _ => false,
        }
    }

    /// Whether a delete or a move outside the project is of the kind that `install` and `clean` make.
    fn clears_own_output(&self, file: &FileEffect) -> bool {
        let (places, real) = (&self.policy.places, &file.path.real);
        if places.zone(real) != Zone::Outside || places.catastrophe(real).is_some() || places.is_history(real) {
            return false;
        }
        let is_single = file.path.kind != Some(Kind::Folder) && (file.tree.is_none() || file.path.kind.is_some());
        let holds_nothing = is_single && matches!(file.path.kind, None | Some(Kind::Link));
        let is_installed =
            is_below_prefix(real) && (is_single || file.path.kind.is_none() || self.is_written_anew(real));
        holds_nothing || is_installed || is_built(real) || (is_single && self.is_written_anew(real))
    }

    /// Whether the recipes put something at a path too, as they do when they replace an earlier installation.
    fn is_written_anew(&self, real: &RealPath) -> bool {
        self.steps.iter().any(|step| match &step.effect {
            Effect::File(file) if matches!(file.access, Access::Write | Access::Append) => {
                file.path.written.is_within(real) || file.path.real.is_within(real)
            }
            _ => false,
        })
    }
}

/// Whether a path is inside one of the folders that `make install` fills, such as `/usr/local/lib` or `~/.local/bin`.
fn is_below_prefix(real: &RealPath) -> bool {
    const FOLDERS: [&str; 8] = ["bin", "include", "lib", "lib64", "libexec", "man", "sbin", "share"];
    let is_prefix = |folder: RealPath| places::is_installed(&folder) || folder.name().starts_with('.');
    real.ancestors().skip(1).any(|folder| FOLDERS.contains(&folder.name()) && is_prefix(folder.parent()))
}

/// Whether the name of a path, or that of its folder, says that a build has made it.
fn is_built(real: &RealPath) -> bool {
    const ENDINGS: [&str; 7] = [".a", ".dylib", ".la", ".lo", ".o", ".pyc", ".so"];
    ENDINGS.iter().any(|ending| real.name().ends_with(ending))
        || real.ancestors().take(2).any(|path| places::is_name_of_generated_folder(path.name()))
}
