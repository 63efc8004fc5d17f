//! The narrowest change of policy that lifts a finding.
//!
//! Nothing here repeats the account of who may lift what: each proposal is tried on a fresh copy of the policy. Where only
//! a wide exception would do, such as switching the rule off, none is proposed.

use serde_json::Value;

use super::entry::Origin;
use super::layer::Layer;
use super::{Finding, Policy, builtin, except, reader};
use crate::model::call::{Act, Call};
use crate::model::contact::Receiver;
use crate::model::effect::{Access, Effect, Invocation, Step};
use crate::model::hazard::Hazard;
use crate::model::names::LOCAL_POLICY_FILE;
use crate::model::path::{Kind, RealPath, WrittenPath};
use crate::model::rule::{Rule, RuleId};
use crate::model::text::{self, Text};
use crate::pattern::glob;

#[derive(PartialEq, serde::Serialize)]
#[serde(tag = "action", rename_all = "lowercase")]
pub enum Lift {
    /// A line of TOML to add.
    Add { file: WrittenPath, table: String, line: String },
    /// No exception lifts the entry at `FILE:LINE`.
    Remove { at: String },
    /// No project or job can lift it.
    Fixed,
    /// Any exception would let worse calls through as well.
    None,
}

/// For whom an exception is meant.
#[derive(Clone, Copy, PartialEq)]
pub enum Audience {
    Team,
    OnePerson,
}

/// Entries to add to one list.
struct Proposal {
    table: &'static str,
    key: String,
    /// In TOML.
    entries: Vec<String>,
}

/// A call, and what the analysis says that it does.
#[derive(Clone, Copy)]
pub struct Judged<'a> {
    pub call: &'a Call,
    pub steps: &'a [Step],
}

/// Whether a path, host or command may be spelled out in a policy.
type MayShow<'a> = &'a dyn Fn(&str) -> bool;

impl Policy<'_> {
    pub fn lift(&self, judged: Judged<'_>, finding: &Finding, audience: Audience, may_show: MayShow<'_>) -> Lift {
        let layer = |origin| self.layers.iter().find(|layer| layer.origin == origin);
        let source = finding.source.and_then(|source| Some((layer(source.origin)?, source.at)));
        match (built_in(finding), source) {
            (_, Some((layer, at))) if layer.is_of_other_tree() => return Lift::Remove { at: layer.cite(at) },
            (Some(rule), _) if !rule.fixed => {}
            (None, Some((layer, at))) => return Lift::Remove { at: layer.cite(at) },
            _ => return Lift::Fixed,
        }
        let Some(Proposal { table, key, entries }) = self.propose(judged, finding, may_show) else { return Lift::None };
        let line = format!("{key} = [{}]", entries.join(", "));
        // A verdict that a file sets yields only to that file's own exceptions.
        let (origin, file) =
            source.map_or_else(|| self.file_for_exceptions(audience), |(it, _)| (it.origin, it.file.clone()));

        let remains = || {
            let mut trial = Policy::read(self.host, layer(Origin::Job).map(|layer| &layer.file)).ok()?;
            if trial.layers.iter().all(|layer| layer.origin != origin) {
                trial.layers.push(Layer { origin, trusted: true, ..Layer::default() });
            }
            let changed = trial.layers.iter_mut().find(|layer| layer.origin == origin)?;
            reader::read(self.host, &format!("[{table}]\n{line}"), changed).ok()?;
            let decision = trial.decide(judged.call, judged.steps);
            let is_same = |it: &Finding| {
                (&it.rule, it.step, it.source, &it.subject.path)
                    == (&finding.rule, finding.step, finding.source, &finding.subject.path)
            };
            Some(decision.findings.iter().chain(&decision.observed).any(is_same))
        };
        if remains() == Some(false) { Lift::Add { file, table: table.to_owned(), line } } else { Lift::None }
    }

    /// Whether [`Policy::lift`] is likely to find an exception. This is quick, since nothing is tried.
    pub fn may_lift(&self, judged: Judged<'_>, finding: &Finding) -> bool {
        built_in(finding).is_some_and(|rule| !rule.fixed) && self.propose(judged, finding, &|_| true).is_some()
    }

    /// The file in which an exception to a built-in rule counts. That of a project that is not trusted can only tighten.
    fn file_for_exceptions(&self, audience: Audience) -> (Origin, WrittenPath) {
        let file_of = |origin| self.layers.iter().find(|layer| layer.origin == origin).map(|layer| layer.file.clone());
        match (audience, file_of(Origin::Job)) {
            (Audience::Team, Some(job)) => (Origin::Job, job),
            _ if !self.is_project_trusted() => (Origin::User, self.host.user_policy()),
            (Audience::Team, None) => {
                (Origin::Project, file_of(Origin::Project).unwrap_or_else(|| self.host.project_policy()))
            }
            (Audience::OnePerson, _) => {
                let for_all_worktrees =
                    || self.places.main_worktree().unwrap_or(&self.host.project).join(LOCAL_POLICY_FILE);
                (Origin::Local, file_of(Origin::Local).unwrap_or_else(for_all_worktrees))
            }
        }
    }

    fn propose(
        &self,
        Judged { call, steps }: Judged<'_>,
        finding: &Finding,
        may_show: MayShow<'_>,
    ) -> Option<Proposal> {
        let rule = built_in(finding)?.id;
        let quote = |entry: &str| {
            let is_plain = text::show(entry, usize::MAX) == entry && may_show(entry);
            is_plain.then(|| Value::from(entry).to_string())
        };
        let list = |table, entry: &str| {
            Some(Proposal { table, key: "allow".to_owned(), entries: vec![quote(&glob::escape(entry))?] })
        };
        if rule == Rule::ToolsDefault {
            return list("tools", &call.tool);
        }
        let step = &steps[finding.step?];
        match (rule, &step.effect) {
            (Rule::NetworkDefault, Effect::Connect(contact))
            | (Rule::NetworkUpload, Effect::Hazard(Hazard::Uploads { receiver: Receiver::Host(contact), .. })) => {
                return list("network", &contact.host);
            }
            // This is how the sandbox asks, and a command that it stops may write anything there.
            (_, Effect::File(file)) if call.acts.contains(&Act::File(Access::Append, file.path.written.clone())) => {
                let entries = vec![quote(&glob::escape(&self.spell_path(&file.path.real)))?];
                return Some(Proposal { table: "paths", key: "writable".to_owned(), entries });
            }
            // An allow-list only admits, and it wants programs.
            (Rule::CommandsDefault, Effect::Run(command)) => return list("commands", command.argv.first()?),
            _ => super::exceptable_rules().find(|id| *id == rule)?,
        };

        let command = |step: &Step| Some(format!("command = {}", quote(&spell(except::command_of(step)?))?));
        let entry = |parts: &[String]| format!("{{ {} }}", parts.join(", "));
        let mut entries = if let Some(downloads) = except::downloads(step, steps) {
            downloads.into_iter().map(|download| Some(entry(&[command(download)?]))).collect::<Option<Vec<_>>>()?
        } else if let Some(path) = &finding.subject.path {
            let path = format!("path = {}", quote(&self.spell_path(path))?);
            vec![if is_about_path_alone(rule, step) { entry(&[path]) } else { entry(&[command(step)?, path]) }]
        } else {
            match &step.effect {
                Effect::Run(_) | Effect::Hazard(Hazard::LosesWork(_) | Hazard::SchedulesJob) => {
                    vec![entry(&[command(step)?])]
                }
                Effect::Hazard(hazard) if is_told_by_its_words(hazard) => {
                    vec![entry(&[command(step)?, format!("detail = {}", quote(&hazard.detail())?)])]
                }
                _ => return None,
            }
        };
        entries.dedup();
        (!entries.is_empty()).then(|| Proposal { table: "except", key: format!("\"{rule}\""), entries })
    }

    fn spell_path(&self, real: &RealPath) -> String {
        let below = |folder, start| Some(format!("{start}{}", real.within(folder)?));
        let named = below(&self.host.project, "./").or_else(|| below(&self.host.home, "~/"));
        named.unwrap_or_else(|| format!("/{}", real.as_str()))
    }
}

fn built_in(finding: &Finding) -> Option<&'static builtin::Builtin> {
    match finding.rule {
        RuleId::Drystone(rule) => builtin::find(rule),
        RuleId::Custom(_) => None,
    }
}

fn spell(command: &Invocation) -> String {
    shell_words::join(command.argv.iter().map(Text::as_str))
}

/// Whether it makes no difference which program has the effect. One edit of a file is like the next, but copying a secret
/// is not like printing it.
fn is_about_path_alone(rule: Rule, step: &Step) -> bool {
    let Effect::File(file) = &step.effect else { return false };
    let is_one_file = file.path.kind != Some(Kind::Folder) && !except::is_recursive(step);
    step.by.is_none()
        || (is_one_file
            && matches!(rule, Rule::AgentSettings | Rule::GitSettings | Rule::OutsideRead | Rule::OutsideWrite))
}

/// Whether the same command with the same detail would do the same on another day.
fn is_told_by_its_words(hazard: &Hazard) -> bool {
    match hazard {
        // With no branch named, it is whichever is checked out.
        Hazard::ForcePush { refspecs, .. } => {
            !refspecs.is_empty()
                && refspecs.iter().all(|refspec| !matches!(refspec.trim_start_matches('+'), "HEAD" | "@"))
        }
        Hazard::DeletesDefaultBranch { .. }
        | Hazard::DeletesResource { .. }
        | Hazard::DestroysData { .. }
        | Hazard::KillsByName { .. }
        | Hazard::RevealsSecret { .. }
        | Hazard::Serves { .. }
        | Hazard::SkipsHook { .. }
        | Hazard::Uploads { .. }
        | Hazard::RewritesDefaultBranch { .. } => true,
        _ => false,
    }
}
