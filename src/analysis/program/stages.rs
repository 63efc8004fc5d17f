//! Where a call has told its tools to deploy, other than by a command's own arguments.

use super::Command;
use crate::analysis::machine::process::Process;
use crate::model::effect::{Effect, Invocation, Step};
use crate::model::text::Text;

/// `NODE_ENV` and its kin only choose how to build.
const VARIABLES: [&str; 8] =
    ["AWS_PROFILE", "CLOUDFLARE_ENV", "DEPLOY_ENV", "ENV", "ENVIRONMENT", "FLY_APP", "STAGE", "TF_WORKSPACE"];

/// Programs, and the commands whose next word chooses where those act from then on.
#[rustfmt::skip]
const CHOICES: [(&[&str], &[&str]); 4] = [
    (&["helm", "helmfile", "kubectl", "oc", "skaffold"], &["kubectl config use-context", "kubectx", "oc project"]),
    (&["firebase"], &["firebase use"]),
    (&["pulumi"], &["pulumi stack select"]),
    (&["terraform"], &["terraform workspace select"]),
];

/// How many steps back a choice is looked for.
const MOST_STEPS: usize = 1000;

/// See [`Invocation::stages`].
pub fn stages(command: &Command<'_>, process: &mut dyn Process) -> Vec<Text> {
    let set_by_call = |name: &&str| {
        let value = process.var(name)?;
        process.host().var(name).is_none_or(|own| own != value.as_str()).then(|| Text::with_gaps(value))
    };
    let mut stages = Vec::from_iter(VARIABLES.iter().filter_map(set_by_call));
    if let Some((_, choosers)) = CHOICES.iter().find(|(programs, _)| programs.contains(&command.program.as_str())) {
        stages.extend(process.steps().iter().rev().take(MOST_STEPS).find_map(|step| match &step.effect {
            Effect::Run(earlier) => choosers.iter().find_map(|chooser| choice_of(earlier, chooser)),
            _ => None,
        }));
    }
    if command.program == "kubectl" {
        stages.extend(sources_of_manifests(command, process));
    }
    stages
}

/// The names by which `-k .` and `-f -` have come by their manifests.
fn sources_of_manifests(command: &Command<'_>, process: &dyn Process) -> Vec<Text> {
    let is_given = |word: &str| command.argv.iter().any(|it| it == word);
    if is_given(".") {
        return vec![Text::with_gaps(process.cwd().name())];
    }
    let mut latest_first = process.steps().iter().rev().take(MOST_STEPS);
    let Some(feeder) = latest_first.find(|step| matches!(step.effect, Effect::Run(_))).filter(|_| is_given("-")) else {
        return Vec::new();
    };
    // A redirection comes just before its command.
    let redirections = latest_first.take_while(|step| step.by.is_none());
    let names = |step: &Step| match &step.effect {
        Effect::Run(run) => run.argv.clone(),
        Effect::File(file) => vec![Text::with_gaps(file.path.written.name())],
        _ => Vec::new(),
    };
    [feeder].into_iter().chain(redirections).flat_map(names).collect()
}

fn choice_of(command: &Invocation, chooser: &str) -> Option<Text> {
    let mut words = [&command.program].into_iter().chain(command.words.iter().map(|word| &word.text));
    let is_that_command = chooser.split(' ').all(|expected| words.next().is_some_and(|word| word == expected));
    words.next().filter(|_| is_that_command).cloned()
}
