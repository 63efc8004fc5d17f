//! An agent that has read a mask may write it into a file, in place of the real text.

use serde_json::Value;

use super::Masker;
use crate::host::Host;
use crate::model::call::{Act, Call};
use crate::model::effect::{Access, Effect, Invocation, Step};
use crate::model::path::RealPath;
use crate::policy::Policy;
use crate::secrets::file::secret_name;
use crate::secrets::{self, MASK_START};

/// The file into which a call would write a mask that stands for something on this machine. Text that only looks like a
/// mask may be written, and so may one that the file has already.
pub fn target(call: &Call, input: &Value, steps: &[Step], host: &Host, policy: &Policy<'_>) -> Option<RealPath> {
    if let Some(file) = target_of_show(call, steps) {
        return Some(file);
    }
    let mut texts =
        Vec::from_iter(call.acts.iter().filter(|act| matches!(act, Act::Shell(_) | Act::Exec(_))).map(Act::describe));
    texts.retain(|text| text.contains(MASK_START));
    texts.extend(
        crate::agent::strings_in(input).into_iter().filter(|text| text.contains(MASK_START)).map(str::to_owned),
    );
    if texts.is_empty() {
        return None;
    }
    let masker = Masker::new(host, policy, Vec::new());
    let masks = Vec::from_iter(masker.earlier_masks(&texts.join("\n")).iter().map(|label| secrets::mask(label)));
    steps.iter().find_map(|step| {
        let file = written_by(step)?;
        let content = host.read(file).unwrap_or_default();
        // A view has masks for what is too weak to be masked anywhere else.
        let is_of_view = secret_name(file.name()).is_some() && !content.contains(MASK_START);
        (is_of_view || masks.iter().any(|mask| !content.contains(mask))).then(|| file.clone())
    })
}

/// The file that gets what `drystone show` prints, at once or through a pipe.
fn target_of_show(call: &Call, steps: &[Step]) -> Option<RealPath> {
    let is_show =
        |it: &Invocation| it.program == "drystone" && it.words.first().is_some_and(|word| word.text == "show");
    let first = steps.iter().position(|step| command_of(step).is_some_and(is_show))?;
    let is_piped = |line: &str| {
        line.split([';', '&']).any(|part| part.split_once(" show").is_some_and(|(_, rest)| rest.contains('|')))
    };
    let has_pipe = call.acts.iter().any(|act| act.describe().lines().any(is_piped));
    steps.iter().enumerate().find_map(|(index, step)| {
        let file = written_by(step)?;
        // A redirection comes before its command.
        let writer = step.by.as_deref().or_else(|| steps[index..].iter().find_map(command_of))?;
        (is_show(writer) || (has_pipe && index > first && !writer.builtin)).then(|| file.clone())
    })
}

fn command_of(step: &Step) -> Option<&Invocation> {
    let Effect::Run(command) = &step.effect else { return None };
    Some(command)
}

pub(super) fn written_by(step: &Step) -> Option<&RealPath> {
    let Effect::File(effect) = &step.effect else { return None };
    let is_written = matches!(effect.access, Access::Write | Access::Edit | Access::Append);
    (is_written && !step.remote && !effect.path.real.as_str().starts_with("/dev/")).then_some(&effect.path.real)
}
