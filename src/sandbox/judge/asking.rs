//! Putting to the user what the wall has stopped, where the policy would ask.

use crate::engine::{self, Door, Grants, Guarded, Guarding, Ruling};
use crate::host::Host;
use crate::model::call::{Act, Call};
use crate::model::effect::Access;
use crate::model::path::RealPath;
use crate::model::rule::Rule;
use crate::pattern::glob;
use crate::policy::{self, Policy};
use crate::sandbox::plan::{environments, tools};
use crate::sandbox::{Job, NAME};
use crate::state::approval;

/// An access that the wall has stopped.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct Stopped {
    pub access: Access,
    pub file: RealPath,
    /// The id of the rule that objects.
    pub rule: String,
    /// It is a step of a command that has been judged as a whole.
    pub is_routine: bool,
    /// It is made in the way of `mkstemp` or `mkdtemp`, and so may have another name at the next try.
    pub is_temporary: bool,
}

impl Stopped {
    /// What the user is asked about. It has to be the same when the command is repeated, and to be all that the command
    /// needs there, or one yes would lead only to the next question.
    pub fn act(&self, host: &Host) -> Act {
        let Stopped { access, file, .. } = self;
        if self.rule != Rule::OutsideWrite.id() || !self.is_routine {
            return Act::File(*access, file.written().clone());
        }
        let is_narrow = |place: &RealPath| !host.home.is_within(place) && !policy::is_system_tree(place);
        let of_draft = || glob::matches_any(tools::DRAFTS, file.name()).then(|| file.parent());
        let whole = environments::holding(host, file).or_else(|| Some(host.repository(file)?.root)).or_else(of_draft);
        let is_new = host.kind(file).is_none();
        let whole = whole.or_else(|| (is_new && has_number(file.name())).then(|| file.parent()));
        match (whole.filter(is_narrow), final_name(file.name()).filter(|_| is_new)) {
            (Some(place), _) => Act::File(Access::Append, place.written().clone()),
            (None, Some(name)) => Act::File(Access::Append, file.parent().join(name)),
            (None, None) if self.is_temporary && is_narrow(&file.parent()) => {
                Act::File(Access::Append, file.parent().written().clone())
            }
            (None, _) if *access == Access::Delete => Act::File(Access::Delete, file.written().clone()),
            (None, _) => Act::File(Access::Append, file.written().clone()),
        }
    }
}

/// Whether it seems to hold a time, a count or a process id, and so will be another at the next try.
fn has_number(name: &str) -> bool {
    name.as_bytes().windows(3).any(|part| part.iter().all(u8::is_ascii_digit))
}

/// `NAME`, for the `NAME.lock`, `NAME.4242` or `NAME.Xk3bQa` that a program fills before it gives it that name.
fn final_name(name: &str) -> Option<&str> {
    let (start, ending) = name.rsplit_once('.').filter(|(start, _)| !start.is_empty())?;
    let is_random = ending.len() >= 6 && ending.contains(|c: char| c.is_ascii_digit() || c.is_ascii_uppercase());
    (ending == "lock" || is_random || has_number(ending)).then_some(start)
}

/// What the user has granted, or else the refusal with its code.
pub fn ask(act: Act, is_routine: bool, job: &Job, policy: &Policy<'_>, host: &Host) -> Result<Grants, String> {
    host.forget();
    let call = Call { cwd: host.project.written().clone(), acts: vec![act.clone()], ..Call::default() };
    let door = if is_routine { Door::Stopped { is_asked_on_repeat: job.is_judged() } } else { Door::Bare };
    let Guarded { judgement, ruling, waiting, .. } =
        engine::guard(&call, &Guarding { agent: NAME, id: job.id.clone(), policy, host, door });
    if let Some((command, code)) = job.judged.as_ref().zip(waiting) {
        approval::note_refusal(host, command, act, code);
    }
    match ruling {
        Ruling::Run => Ok(Grants::of(&judgement, policy, host).with_consents(&job.id, host)),
        Ruling::Ask(reason) | Ruling::Refuse(reason) => Err(reason),
    }
}
