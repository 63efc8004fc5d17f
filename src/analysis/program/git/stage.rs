//! The secret files and hidden files that `git add` would put into the next commit.

use super::Git;
use crate::analysis::machine::process::Process;
use crate::model::hazard::Hazard;
use crate::model::path::{Kind, LastLink};
use crate::model::text;

/// One question does for any number.
const MOST_NAMED: usize = 200;

pub fn run(git: &Git<'_>, process: &mut dyn Process) {
    let is_forced = git.name == "update-index" || git.given("-f");
    let adds =
        (git.name == "add" && !git.given_any(&["-n", "-u"])) || (git.name == "update-index" && git.given("--add"));
    let Some(repository) = git.root.as_ref().filter(|_| adds).and_then(|root| process.host().repository(root)) else {
        return;
    };
    let mut pathspecs: Vec<&str> = git.command.operands().filter(|pathspec| text::is_known(pathspec)).collect();
    if git.command.operands().next().is_none() && git.given("-A") {
        pathspecs.push(":/");
    }
    pathspecs.retain(|pathspec| {
        let at = process.locate(pathspec, LastLink::Keep);
        at.kind != Some(Kind::File) || process.is_sealed(&at.real)
    });
    if pathspecs.iter().all(|pathspec| pathspec.starts_with(":!") || pathspec.starts_with(":(exclude")) {
        return;
    }
    let mut args = vec!["ls-files", "-z", "--others", "--full-name"];
    args.extend((!is_forced).then_some("--exclude-standard").into_iter().chain(["--"]).chain(pathspecs));
    let names = repository.ask(&git.cwd, &args).unwrap_or_default();
    let files = names.split_terminator('\0').map(|name| repository.root.child(name.trim_end_matches('/')));
    let secrets = Vec::from_iter(files.filter(|file| process.is_sealed(file)).take(MOST_NAMED));
    secrets.into_iter().for_each(|file| process.hazard(Hazard::StagesSecret { file }));
}
