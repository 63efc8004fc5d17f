//! Whether a command deploys something, and names production as its target.

use crate::model::effect::Invocation;
use crate::model::path;

/// The programs that deploy when one of these is among their first words.
#[rustfmt::skip]
const DEPLOYERS: &[(&[&str], &[&str])] = &[
    (&["amplify"], &["publish", "push"]),
    (&["aws", "az", "gcloud"], &["deploy"]),
    (&["cap", "cdk", "cdktf", "dep", "eb", "firebase", "fly", "kamal", "mina", "netlify", "ntl", "sam"], &["deploy", "redeploy"]),
    (&["azd", "convex", "deployctl", "serverless", "skaffold", "sls", "sst", "supabase", "zappa"], &["deploy"]),
    (&["eas"], &["deploy", "submit", "update"]),
    (&["helm"], &["install", "rollback", "upgrade"]),
    (&["helmfile"], &["apply", "sync"]),
    (&["heroku"], &["container:release", "pipelines:promote"]),
    (&["kubectl", "oc"], &["apply", "replace"]),
    (&["pulumi", "railway"], &["up", "update"]),
    (&["terraform"], &["apply"]),
    (&["vc", "vercel"], &["deploy", "redeploy"]),
    (&["wrangler"], &["deploy", "publish"]),
];

const PRODUCTION: [&str; 3] = ["prd", "prod", "production"];

pub fn deploys_to_production(command: &Invocation) -> bool {
    deploys(command) && command.argv.iter().any(|word| names_production(word))
}

fn deploys(command: &Invocation) -> bool {
    let program = command.program.as_str();
    let words = || command.words.iter().map(|word| word.text.as_str());
    let only_tries =
        command.argv.iter().any(|word| matches!(word.as_str(), "--check" | "--list-tasks" | "--syntax-check"));
    match program {
        // With no subcommand, it deploys the folder.
        "vc" | "vercel" if command.words.iter().all(|word| word.maybe_value || word.text.starts_with(['.', '/'])) => {
            true
        }
        "ansible-playbook" => !only_tries,
        "bash" | "sh" | "zsh" => !command.builtin && command.argv.get(1).is_some_and(|script| is_deploy_script(script)),
        _ if is_deploy_script(program) => !only_tries,
        _ => DEPLOYERS
            .iter()
            .any(|(programs, verbs)| programs.contains(&program) && words().take(4).any(|word| verbs.contains(&word))),
    }
}

fn is_deploy_script(file: &str) -> bool {
    path::name(file).split(['.', '-', '_']).next() == Some("deploy")
}

/// As `--prod`, `--stage=production`, `shop-prod` and `deploy-prod.sh` do. Prose does not, nor does `pre-prod`.
fn names_production(word: &str) -> bool {
    let word = word.to_lowercase();
    if word.contains(char::is_whitespace) || word.ends_with("=false") {
        return false;
    }
    let parts = Vec::from_iter(word.split(|c: char| !c.is_ascii_alphanumeric()));
    let is_negated = |at: usize| at > 0 && matches!(parts[at - 1], "no" | "non" | "pre");
    (0..parts.len()).any(|at| PRODUCTION.contains(&parts[at]) && !is_negated(at))
}
