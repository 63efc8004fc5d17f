//! What the sandbox calls itself, and says.

use crate::policy::Finding;

/// Stands in the log where an agent's name would.
pub const NAME: &str = "sandbox";

/// What to do where there can be no wall.
pub const WITHOUT_KERNEL: &str = "With `drystone run --no-kernel` the agent's shell commands are still judged";

/// What a process is told when the wall stops it.
pub fn refusal(objection: &Finding) -> String {
    let next = objection.advice.as_ref().map_or_else(String::new, |advice| format!(" Next: {advice}"));
    format!("drystone's sandbox refused: {objection}{next}")
}

/// The usual advice on a hidden file is to run a build, which is no help to a build that is refused.
#[cfg(target_os = "linux")]
pub fn in_a_build(objection: Finding) -> Finding {
    let advice = "Carry on without its content. If a step of a build needs it, tell the user, who can list that step's \
                  command under build.trusted_commands.";
    if objection.rule == crate::model::rule::Rule::PathsHidden {
        Finding { advice: Some(advice.to_owned()), ..objection }
    } else {
        objection
    }
}
