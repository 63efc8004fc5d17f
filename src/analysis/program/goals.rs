//! Build tools that take any number of goals: `make build deploy` is `make build`, and `make deploy` too.

use super::Command;
use crate::model::effect::Invocation;

const TAKE_GOALS: &[&str] =
    &["ant", "gmake", "gradle", "gradlew", "just", "make", "mvn", "mvnw", "ninja", "rake", "sbt", "scons", "task"];

/// The command once more for each goal after the first, with that goal leading its words, where a pattern looks for it.
///
/// No program is started for these, so they count as built in and need no entry in an allow-list. Their `argv` stays, so
/// a rule about a command's exact text is about no more than before.
pub fn later_goals(command: &Command<'_>) -> impl Iterator<Item = Invocation> + use<> {
    let whole = TAKE_GOALS.contains(&command.program.as_str()).then(|| command.invocation());
    whole.into_iter().flat_map(|whole| {
        (1..whole.words.len()).map(move |index| {
            let mut words = whole.words.clone();
            words.rotate_left(index);
            Invocation { words, builtin: true, ..whole.clone() }
        })
    })
}
