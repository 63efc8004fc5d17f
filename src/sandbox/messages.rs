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
