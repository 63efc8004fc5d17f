//! Folders that cannot be looked into, and the calls that can get into them all the same.

use std::fs;
use std::io::ErrorKind;

use super::Host;
use crate::model::effect::{Access, Effect, Step};
use crate::model::path::{Kind, RealPath, WrittenPath};

/// They run a command as another user, whom no mode need keep out.
const USER_SWITCHES: [&str; 6] = ["doas", "pkexec", "run0", "runuser", "su", "sudo"];

/// They hand the work to a service that runs as root, or as the owner of what containers have written.
const CONTAINER_TOOLS: [&str; 4] = ["docker", "docker-compose", "nerdctl", "podman"];

impl Host {
    /// The folder that keeps this process from looking at `real`, or from listing or entering it.
    pub fn barrier(&self, real: &RealPath) -> Option<RealPath> {
        let is_refusal = |cause: std::io::Error| cause.kind() == ErrorKind::PermissionDenied;
        let is_shut =
            || self.kind(real) == Some(Kind::Folder) && fs::metadata(real.to_os().join(".")).is_err_and(is_refusal);
        if !self.list(real).is_err_and(is_refusal) && !is_shut() {
            return None;
        }
        real.ancestors().find(|place| self.kind(place).is_some())
    }

    /// The closed folder at or above `real`, if one of `steps` changes its mode or the last runs as another user.
    pub fn opened_by(&self, steps: &[Step], real: &RealPath) -> Option<RealPath> {
        let folder = self.barrier(real)?;
        let is_own = is_closed_by_own_mode(&folder);
        let opens = |step: &Step| match &step.effect {
            Effect::File(file) if file.access == Access::Chmod && !step.remote => {
                let named = &file.path.real;
                let reaches = *named == folder || !named.is_known() || (file.tree.is_some() && folder.is_within(named));
                reaches && (is_own || switches_user(step))
            }
            _ => false,
        };
        (steps.last().is_some_and(switches_user) || steps.iter().any(opens)).then_some(folder)
    }

    /// The user's own folder, at or above `path`, whose mode keeps them out of it. What a sandbox hides is no such folder.
    pub fn locked_out_of(&self, path: &WrittenPath) -> Option<RealPath> {
        let real = self.real(path);
        let nearest = real.ancestors().find(|place| fs::symlink_metadata(place.to_os()).is_ok())?;
        let is_refused = fs::read_dir(real.to_os().join(".")).is_err_and(|it| it.kind() == ErrorKind::PermissionDenied);
        (is_refused && is_closed_by_own_mode(&nearest) && !self.is_in_sandbox()).then_some(nearest)
    }
}

fn switches_user(step: &Step) -> bool {
    let switches = |program: &str| USER_SWITCHES.contains(&program);
    // The tool itself reads with the user's rights, as `docker build` does. What it runs in a container does not.
    let contains = |program: &str| CONTAINER_TOOLS.contains(&program);
    step.by.as_ref().is_some_and(|by| {
        by.chain().any(|runner| switches(&runner.program)) || by.chain().skip(1).any(|runner| contains(&runner.program))
    })
}

/// A sandbox covers a folder by mounting a closed one over it, so a mount point does not count.
#[cfg(unix)]
fn is_closed_by_own_mode(folder: &RealPath) -> bool {
    use std::os::unix::fs::MetadataExt;
    let (Ok(found), Ok(parent)) = (fs::metadata(folder.to_os()), fs::metadata(folder.parent().to_os())) else {
        return false;
    };
    found.uid() == rustix::process::geteuid().as_raw() && found.mode() & 0o500 != 0o500 && found.dev() == parent.dev()
}

#[cfg(not(unix))]
fn is_closed_by_own_mode(_: &RealPath) -> bool {
    false
}
