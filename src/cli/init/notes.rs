//! What `init` tells the user about the policy and the wiring that it leaves.

use super::policy::Addition;
use crate::agent::{Agent, Binary, Scope};
use crate::host::Host;
use crate::model::path::{self, WrittenPath};
use crate::model::text;
use crate::policy::Policy;
use crate::state::policies;
use crate::wiring::Settings;

/// The lines that show what the project's policy loosens. Somebody else may have written it, and `init` trusts it.
pub fn exceptions_in(policy: &Policy<'_>, host: &Host) -> Vec<String> {
    let mut lines = Vec::new();
    for (file, entries) in policy.exceptions_of_project() {
        let name = host.short(file);
        lines.push(format!("{name} makes these exceptions, and `init` trusts it. Remove any that you do not want:"));
        lines.extend(entries.iter().map(|entry| format!("  ! {}", text::show(entry, usize::MAX))));
    }
    lines
}

/// A note for each pattern of `--hide` that may be mistyped.
pub fn about_unmatched(policy: &Policy<'_>, typed: &[Addition]) -> Vec<String> {
    let note = |entry: &Addition| match entry {
        Addition::Listed("paths", _, pattern) if policy.matches_nothing(pattern) => {
            Some(format!("{pattern} matches nothing on the disk, so it hides nothing yet"))
        }
        _ => None,
    };
    typed.iter().filter_map(note).collect()
}

/// A note for each policy file that a call has changed, since `init` accepts the change.
pub fn about_held_policies(host: &Host) -> Vec<String> {
    let note = |file: &WrittenPath| {
        format!(
            "a call or a switch of branch has changed or removed {}. Its earlier rules have held so far, and `init` ends that. \
             If you want them, put that text back",
            host.short(file)
        )
    };
    let (kept, ended): (Vec<_>, Vec<_>) =
        policies::held(host).into_iter().partition(|file| policies::is_only_on_another_branch(host, file));
    let note_on_kept =
        |file| format!("{} is on another branch or in a stash, and its rules go on holding here", host.short(file));
    ended.iter().map(note).chain(kept.iter().map(note_on_kept)).collect()
}

/// What the user should know about how the wiring finds the binary.
pub fn about_binary(host: &Host, binary: &Binary) -> Option<String> {
    match binary {
        Binary::OnPath { install: None } => Some(
            "a teammate who lacks drystone is told only to build it from its source. To give them a command, add \
             --install 'COMMAND'"
                .to_owned(),
        ),
        Binary::At(path) if !will_last(host, &WrittenPath::with_gaps(path)) => Some(format!(
            "the hook is {path}, which an upgrade or a clean-up will take away. Every call is then refused until you run \
             `drystone init` again. To spare yourself that, install drystone with uv tool, pipx or install.sh"
        )),
        _ => None,
    }
}

/// A note for someone who shares the wiring, and has some of their own from before.
pub fn also_wired_locally(host: &Host, agent: &Agent, shared: &Settings<'_>) -> Option<String> {
    let local = Settings::read(host, &agent.wiring, Scope::Local).ok()?;
    let is_spare = shared.scope == Scope::Shared && local.file != shared.file && local.is_wired();
    (is_spare && !local.is_confined()).then(|| {
        let name = host.short(&local.file);
        format!("you no longer need the hook in {name}. To remove it: drystone uninstall --agent {}", agent.name)
    })
}

/// Whether a binary stays where it is: not in a cache, a project's dependencies or a folder named for a version.
fn will_last(host: &Host, binary: &WrittenPath) -> bool {
    let is_version = |name: &str| {
        let numbers = Vec::from_iter(name.trim_start_matches('v').split('.'));
        numbers.len() == 3 && numbers.iter().all(|number| number.parse::<u32>().is_ok())
    };
    let is_passing = |name: &str| {
        [".cache", ".pnpm", ".venv", "Caches", "_npx"].contains(&name)
            || name.starts_with("archive-v")
            || is_version(name)
    };
    !path::components(binary.as_str()).any(is_passing) && !binary.is_within(&host.project.join("node_modules"))
}

/// What the user should know about this wiring.
pub fn about_scope(host: &Host, scope: Scope, file: &WrittenPath) -> Option<String> {
    match scope {
        Scope::Local => host.repository(&host.project)?.tracks(&host.real(file)).is_yes().then(|| {
            format!("git tracks {}, which now holds a path of this machine. Consider --shared", host.short(file))
        }),
        Scope::Shared if host.programs_named("drystone").next().is_none() => {
            Some("drystone is not on your PATH, so every call will be refused until it is".to_owned())
        }
        Scope::Shared => Some("the committed settings apply only to an agent started at the project's root".to_owned()),
        Scope::User => {
            Some("a project's policy can only tighten yours, until you run `drystone init` there".to_owned())
        }
    }
}
