//! What `undo` and `rewind` have in common: showing a plan, carrying it out, and saying what came of it.

use std::collections::BTreeSet;

use anyhow::Result;
use bytesize::ByteSize;

use super::diff::Differ;
use super::progress::Progress;
use super::{Outcome, output, tell};
use crate::host::Host;
use crate::model::path::RealPath;
use crate::model::{limits, text};
use crate::state::history::{History, Obstacle, Plan, Restored, Settings, Step, Target, is_churn};
use crate::state::policies;

/// The failures that are spelled out.
const FAILURES_SHOWN: usize = 20;

/// Does some work in the history, with the user's budget, and shows how far it has come.
pub fn with_progress<T>(host: &Host, work: impl FnOnce(Settings<'_>) -> T) -> T {
    let (policy, progress) = (policies::load(host, None).ok(), Progress::new());
    work(Settings::patient(policy.as_ref(), &|doing, done, total| {
        progress.show(doing, ByteSize(done), ByteSize(total))
    }))
}

pub fn read_history(host: &Host) -> Result<History> {
    let history = with_progress(host, |settings| History::read(host, settings))?;
    if let Some(cause) = &history.failure {
        output::print_error(&text::show(&format!("the latest changes are not listed: {cause:#}"), output::LINE_WIDTH));
    }
    Ok(history)
}

fn is_folder(step: &Step) -> bool {
    match &step.target {
        Target::Nothing => step.now.as_ref().is_some_and(|now| now.is_folder()),
        target => target.version().is_some_and(|version| version.is_folder()),
    }
}

/// One line for each thing that the plan would do. A `.git` folder whose history changes stands for all in it.
pub fn steps(host: &Host, plan: &Plan) -> Vec<String> {
    let mut lines = Vec::new();
    let churn = plan.steps.keys().filter(|path| is_churn(path));
    let with_churn = BTreeSet::from_iter(churn.filter_map(|path| path.ancestors().find(|it| it.name() == ".git")));
    for (path, step) in &plan.steps {
        let history = path.ancestors().find(|folder| folder.name() == ".git" && (folder != path || is_folder(step)));
        let history = history.filter(|folder| with_churn.iter().any(|outer| folder.is_within(outer)));
        let has_more_below = || plan.steps.range(path.child("")..).next().is_some_and(|(next, _)| next.is_within(path));
        let name = format!("{}{}", host.short(path), if is_folder(step) { "/" } else { "" });
        let line = match (&step.target, history) {
            (_, Some(history)) => {
                let is_removed = plan.steps.get(&history).is_some_and(|it| matches!(it.target, Target::Nothing));
                format!("{} {}/", if is_removed { "remove" } else { "restore" }, host.short(&history))
            }
            (Target::MovedBack { from, .. }, _) => format!("move {} back to {name}", host.short(from)),
            _ if is_folder(step) && has_more_below() => continue,
            (Target::Nothing, _) => format!("remove {name}"),
            (Target::Version(_), _) => format!("restore {name}"),
            (Target::Merged { .. }, _) => format!("merge {name}, keeping the later edits"),
        };
        lines.push(format!("  {line}{}", if step.is_doubtful { " (the change may be somebody else's)" } else { "" }));
    }
    lines.dedup();
    let lost = plan.losses.iter().flat_map(|(root, loss)| loss.describe(root, &host.project));
    lines.extend(lost.map(|what| format!("  restore {}", text::show(&what, limits::PATH_BYTES))));
    lines
}

/// One line for each file that stays because somebody else has changed it.
pub fn kept(host: &Host, plan: &Plan) -> Vec<String> {
    let alone = plan.kept.iter().filter(|path| !plan.steps.contains_key(*path) && !plan.left.contains_key(*path));
    alone
        .filter(|path| !path.has_components(".git") && host.kind(path).is_some())
        .map(|path| format!("  keep {}", host.short(path)))
        .collect()
}

/// One line for each path that the plan has to leave as it is.
pub fn left(host: &Host, plan: &Plan) -> Vec<String> {
    let part = |path: &RealPath| if plan.steps.contains_key(path) { "a change in " } else { "" };
    let left = plan.left.iter().map(|(path, why)| format!("  leave {}{}: {why}", part(path), host.short(path)));
    let tools = plan.tools_folders.iter().map(|path| format!("  leave {}/: a tool has made it", host.short(path)));
    left.chain(tools).collect()
}

/// How each file would change, or only those whose change may be somebody else's.
pub fn diffs(host: &Host, history: &History, plan: &Plan, only_doubtful: bool) -> Vec<String> {
    let policy = policies::load(host, None).ok();
    let mut differ = Differ::new(host, policy.as_ref(), history.store.as_deref());
    let is_shown = |(path, step): &(&RealPath, &Step)| {
        !is_folder(step) && !path.has_components(".git") && (step.is_doubtful || !only_doubtful)
    };
    let mut lines = Vec::new();
    for (path, step) in plan.steps.iter().filter(is_shown) {
        let name = host.short(path);
        lines.extend([format!("--- {name} (now)"), format!("+++ {name} (restored)")]);
        lines.extend(differ.to(host, path, &step.target).lines);
    }
    lines
}

/// What the plan has to leave counts as a failure too.
pub fn carry_out(host: &Host, plan: Plan) -> Result<Restored> {
    let here = super::current_folder().ok().map(|folder| host.real(&folder));
    let failure = |(path, why): (&RealPath, &Obstacle)| {
        let name = host.short(path);
        let way_on = match why {
            Obstacle::ChangedSince | Obstacle::Doubtful => {
                let from_here = here.as_ref().and_then(|here| path.within(here));
                let typed = text::show(from_here.unwrap_or(path.as_str()), limits::PATH_BYTES);
                format!(". Its versions: drystone undo --find {}", shell_words::quote(&typed))
            }
            _ => String::new(),
        };
        let outcome = if plan.steps.contains_key(path) { "is not as it was" } else { "is left as it is" };
        anyhow::anyhow!("{name} {outcome}: {why}{way_on}")
    };
    let mut failures = Vec::from_iter(plan.left.iter().map(failure));
    let mut restored = match plan.is_empty() {
        true => Restored { replaced: None, failures: Vec::new() },
        false => with_progress(host, |settings| plan.carry_out(host, settings))?,
    };
    restored.failures.append(&mut failures);
    Ok(restored)
}

/// The sentence that says how to take a restore back, if it replaced anything.
pub fn way_back(restored: &Restored) -> Option<String> {
    restored.replaced.as_ref().map(|id| format!("To get back what this replaced: drystone undo {id}"))
}

/// Says what could not be put back.
pub fn finish(restored: &Restored) -> Outcome {
    for failure in restored.failures.iter().take(FAILURES_SHOWN) {
        output::print_error(&text::show(&format!("{failure:#}"), output::LINE_WIDTH));
    }
    if restored.failures.len() > FAILURES_SHOWN {
        tell(&format!("drystone: and {} more, which --dry-run lists", restored.failures.len() - FAILURES_SHOWN));
    }
    if restored.failures.is_empty() { Outcome::Pass } else { Outcome::Stop }
}
