//! What masking learns from a call before it runs, and the secrets that stand in the call itself.

use super::inventory::Inventory;
use super::values::Values;
use super::{earlier, sources};
use crate::host::Host;
use crate::model::call::{Act, Call};
use crate::model::effect::{Effect, Step};
use crate::model::path::{Kind, RealPath};
use crate::model::{limits, text};
use crate::policy::Policy;
use crate::secrets::file::secret_name;
use crate::secrets::value;
use crate::state;

/// The commands of git that can print what a file held earlier.
const SHOWING_HISTORY: [&str; 12] = [
    "annotate",
    "blame",
    "cat-file",
    "diff",
    "diff-tree",
    "format-patch",
    "grep",
    "log",
    "range-diff",
    "reflog",
    "show",
    "stash",
];

/// Takes note of the secret files that a call names, wherever they are, and of git's history if the call shows that.
///
/// Returns the known secrets that stand in the call, for the log to leave out. Most calls have no word that could be one.
pub fn take_note(host: &Host, policy: &Policy<'_>, call: &Call, steps: &[Step]) -> Vec<String> {
    let effects = || steps.iter().filter(|step| !step.remote).map(|step| &step.effect);
    let named: Vec<RealPath> = Vec::from_iter(effects().filter_map(|effect| match effect {
        Effect::File(file) if file.path.kind == Some(Kind::File) => {
            secret_name(file.path.real.name()).map(|_| file.path.real.clone())
        }
        _ => None,
    }));
    let shows_history = effects().any(|effect| match effect {
        Effect::Run(command) => {
            command.program == "git"
                && command.words.first().is_some_and(|word| SHOWING_HISTORY.contains(&word.text.as_str()))
        }
        _ => false,
    });
    let words =
        Vec::from_iter(call.acts.iter().filter(|act| !matches!(act, Act::File(..))).map(Act::describe)).join("\n");
    let words = &words[..words.floor_char_boundary(limits::LOG_LINE_BYTES)];
    let could_be_one = |word: &str| !value::is_weak(word) && !value::is_location(word) && !word.starts_with("--");
    let may_hold_one = words.split([' ', '\n', '"', '\'', '=']).any(could_be_one) || words.contains(['"', '\'']);
    if (!may_hold_one && named.is_empty() && !shows_history) || state::is_probe(host) {
        return Vec::new();
    }
    let inventory = Inventory::recall(host, policy, &[]).unwrap_or_else(|| Inventory::take(host, policy, &[]));
    let mut register = sources::register(host, policy, &inventory, &named, &[]);
    if shows_history && policy.masks_output() {
        earlier::read_history(host, policy, &mut register);
    }
    let bytes = text::to_bytes(words);
    let values = Values::new(host, policy, register);
    values.known_in(&bytes).map(|(range, _)| text::clean(&bytes[range]).into_string()).collect()
}
