//! An agent that has read a mask may write it into a file, in place of the real text.

use serde_json::Value;

use super::Masker;
use crate::host::Host;
use crate::model::call::{Act, Call};
use crate::model::effect::{Access, Effect, Step};
use crate::model::path::RealPath;
use crate::policy::Policy;
use crate::secrets::file::secret_name;
use crate::secrets::{self, MASK_START};

/// The file into which a call would write a mask that stands for something on this machine. Text that only looks like a
/// mask may be written, and so may one that the file has already.
pub fn target(call: &Call, input: &Value, steps: &[Step], host: &Host, policy: &Policy<'_>) -> Option<RealPath> {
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
    steps.iter().filter(|step| !step.remote).find_map(|step| {
        let Effect::File(effect) = &step.effect else { return None };
        let file = &effect.path.real;
        let is_written = matches!(effect.access, Access::Write | Access::Edit | Access::Append);
        let content =
            (is_written && !file.as_str().starts_with("/dev/")).then(|| host.read(file).unwrap_or_default())?;
        // A view has masks for what is too weak to be masked anywhere else.
        let is_of_view = secret_name(file.name()).is_some() && !content.contains(MASK_START);
        (is_of_view || masks.iter().any(|mask| !content.contains(mask))).then(|| file.clone())
    })
}
