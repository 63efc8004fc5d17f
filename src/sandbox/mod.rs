//! The kernel's wall: the same policy, held for what no analysis can see. `src/sandbox/README.md` has the whole design.
//!
//! The [`plan`] says what may be touched, and `linux` or `macos` has the kernel hold it. Whatever needs a parser or git is
//! left to the [`judge`], which on Linux is a process of its own.

#[cfg(unix)]
mod inherited;
mod job;
#[cfg(unix)]
mod judge;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(any(target_os = "macos", all(unix, test)))]
mod macos;
mod messages;
#[cfg(unix)]
mod plan;

#[cfg(all(fuzzing, target_os = "linux"))]
pub use linux::fuzzing;
#[cfg(target_os = "linux")]
pub use linux::{kernel, run};
#[cfg(target_os = "macos")]
pub use macos::{kernel, run};

pub use job::Job;
pub use messages::NAME;
use messages::WITHOUT_KERNEL;
#[cfg(unix)]
use messages::refusal;

use crate::host::Host;
use crate::policy::Policy;

/// A warning for each entry of `build.readers` that could never read anything.
#[cfg(unix)]
pub fn idle_readers(host: &Host, policy: &Policy<'_>) -> Vec<String> {
    if policy.named_readers().next().is_none() {
        return Vec::new();
    }
    let job = Job::unjudged(Vec::new(), None);
    plan::Plan::new(&job, host, policy).map(|plan| plan.idle_readers()).unwrap_or_default()
}

#[cfg(not(unix))]
pub fn idle_readers(_: &Host, _: &Policy<'_>) -> Vec<String> {
    Vec::new()
}

/// What this kernel can enforce, or why it cannot.
#[cfg(not(any(target_os = "linux", target_os = "macos")))]
pub fn kernel() -> Result<String, String> {
    Err("the kernel wall needs Linux or macOS".to_owned())
}

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
pub fn run(_: &Job, _: &Host) -> anyhow::Result<std::convert::Infallible> {
    anyhow::bail!("the kernel wall needs Linux or macOS. {WITHOUT_KERNEL}")
}
