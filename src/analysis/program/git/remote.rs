//! What git contacts, and the folders that git makes.

use super::{Git, push};
use crate::analysis::machine::process::Process;
use crate::analysis::program::entry::Mark;
use crate::host::Made;
use crate::model::contact::Receiver;
use crate::model::effect::{Access, Effect};
use crate::model::hazard::Hazard;
use crate::model::text;
use crate::pattern::address;

pub fn run(git: &Git<'_>, process: &mut dyn Process) {
    let operands: Vec<&str> = git.command.operands().collect();
    let first = operands.first().copied();
    match git.name {
        "clone" | "submodule add" => {
            let Some(source) = first else { return };
            connect(process, source);
            let name =
                source.trim_end_matches('/').trim_end_matches(".git").trim_end_matches('/').rsplit(['/', ':']).next();
            let name = name.filter(|name| text::is_known(name)).unwrap_or(text::NAME);
            make(process, operands.get(1).unwrap_or(&name));
        }
        "init" => first.into_iter().for_each(|folder| make(process, folder)),
        // A worktree is part of the project wherever it lies, and git puts one only where nothing is.
        "worktree add" => first.into_iter().for_each(|folder| {
            process.access(Access::Mention, folder, None);
            process.make(folder, Made::Folder);
        }),
        "fetch" | "pull" | "push" | "ls-remote" | "subtree push" => {
            let pushes = matches!(git.name, "push" | "subtree push");
            let named = first.or(git.command.value("--repo")).map(str::to_owned);
            let remote = &named.or_else(|| push::usual_remote(git, process)).unwrap_or_else(|| "origin".to_owned());
            let url = |key| git.setting(process, &format!("remote.{remote}.{key}"));
            let url = pushes.then(|| url("pushurl")).flatten().or_else(|| url("url"));
            let address = url.as_deref().unwrap_or(remote);
            connect(process, address);
            if pushes && !git.command.has(Mark::Dry) {
                upload(git, process, address);
                push::run(git, process, remote, operands.get(1..).unwrap_or_default());
            }
        }
        _ => {}
    }
}

/// To git, an address has a colon before any slash. Anything else is a folder.
fn is_address(remote: &str) -> bool {
    remote.split_once(':').is_some_and(|(start, _)| !start.contains('/') && start != "file")
}

fn connect(process: &mut dyn Process, remote: &str) {
    if is_address(remote) {
        process.connect(&address::of_git(remote));
    }
}

/// A push takes the repository's content with it. That is no news to a remote that it had before the call.
fn upload(git: &Git<'_>, process: &mut dyn Process, remote: &str) {
    let Some(root) = git.root.clone().filter(|_| is_address(remote)) else { return };
    let stored = process.host().repository(&root).map(|it| it.remote_addresses()).unwrap_or_default();
    let last_contact = process.steps().iter().rev().find_map(|step| match &step.effect {
        Effect::Connect(contact) => Some(contact.clone()),
        _ => None,
    });
    if let Some(contact) = last_contact.filter(|_| stored.iter().all(|address| address != remote)) {
        process.hazard(Hazard::Uploads { files: vec![root], receiver: Receiver::Host(contact) });
    }
}

fn make(process: &mut dyn Process, folder: &str) {
    process.access(Access::Append, folder, None);
    process.make(folder, Made::Folder);
}
