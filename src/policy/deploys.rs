//! Whether a command deploys something, and names production as its target.

use crate::model::effect::Invocation;
use crate::model::path;
use crate::pattern::deletion;

/// The programs that deploy when one of these is among their first words.
#[rustfmt::skip]
const DEPLOYERS: &[(&[&str], &[&str])] = &[
    (&["amplify"], &["publish", "push"]),
    (&["aws"], &["deploy", "update-function-code", "update-service"]),
    (&["az"], &["deploy", "up"]),
    (&["docker", "gcloud"], &["deploy"]),
    (&["cap", "cdk", "cdktf", "dep", "eb", "firebase", "fly", "kamal", "mina", "sam"], &["deploy", "redeploy"]),
    (&["azd", "convex", "deployctl", "serverless", "sls", "sst", "supabase"], &["deploy"]),
    (&["skaffold"], &["deploy", "run"]),
    (&["zappa"], &["deploy", "update"]),
    (&["aws-cdk", "firebase-tools"], &["deploy"]),
    (&["eas", "eas-cli"], &["deploy", "submit", "update"]),
    (&["helm"], &["install", "rollback", "upgrade"]),
    (&["argocd", "helmfile"], &["apply", "sync"]),
    (&["heroku"], &["container:release", "pipelines:promote"]),
    (&["kubectl", "oc"], &["apply", "image", "replace", "undo"]),
    (&["pulumi", "railway"], &["up", "update"]),
    (&["terraform"], &["apply"]),
    (&["vc", "vercel"], &["deploy", "redeploy"]),
    (&["wrangler"], &["deploy", "publish"]),
];

/// As in `aws deploy list-deployments`. For the others, what follows the verb is a name of the user's choice.
const WITH_COMMANDS_BELOW_DEPLOY: [&str; 4] = ["aws", "gcloud", "serverless", "sls"];

const PRODUCTION: [&str; 3] = ["prd", "prod", "production"];

/// Their values say how to build, and not where to deploy.
const BUILD_OPTIONS: [&str; 6] =
    ["--build-arg", "--build-env", "--build-target", "--dockerfile", "--set", "--set-env-vars"];

/// The options with which a program deploys nothing. `--dry-run` is one for all.
#[rustfmt::skip]
const TRIAL_OPTIONS: &[(&[&str], &[&str])] = &[
    (&["ansible-playbook"], &["-C", "--check", "--list-hosts", "--list-tags", "--list-tasks", "--syntax-check"]),
    (&["aws", "sam"], &["--no-execute-changeset"]),
    (&["fly"], &["--build-only"]),
];

pub fn deploys_to_production(command: &Invocation) -> bool {
    let follows_build_option = |at: usize| at > 0 && BUILD_OPTIONS.contains(&command.argv[at - 1].as_str());
    let is_for_build = |at: usize, word: &str| {
        follows_build_option(at)
            || word.contains("NODE_ENV=")
            || BUILD_OPTIONS.contains(&word.split('=').next().unwrap_or(word))
    };
    let places = command.argv.iter().enumerate().filter(|(at, word)| !is_for_build(*at, word)).map(|(_, word)| word);
    deploys(command) && places.chain(&command.stages).any(|word| names_production(word))
}

fn deploys(command: &Invocation) -> bool {
    let program = command.program.as_str();
    let words = || command.words.iter().map(|word| word.text.as_str());
    match program {
        _ if is_trial(command) => false,
        // With no subcommand, it deploys the folder.
        "vc" | "vercel" if command.words.iter().all(|word| word.maybe_value || word.text.starts_with(['.', '/'])) => {
            true
        }
        "ansible-playbook" => true,
        // As with Heroku and Dokku, where a remote is a server.
        "git" => words().next() == Some("push") && words().nth(1).is_some_and(is_remote_for_production),
        "gh" => words().take(2).eq(["workflow", "run"]) && words().any(is_deploy_script),
        // Without this option it makes a draft, whatever else it is told.
        "netlify" | "netlify-cli" | "ntl" => {
            words().next() == Some("deploy") && command.argv.iter().any(|word| word.starts_with("--prod"))
        }
        "composer" | "fab" | "fastlane" | "gradle" | "gradlew" | "inv" | "invoke" | "rake" => {
            words().any(is_deploy_script)
        }
        "nx" | "turbo" => words().any(|task| task.split(':').any(|part| part == "deploy")),
        "bun" | "npm" | "pnpm" | "yarn" => {
            let script = command.wraps.and_then(|at| command.argv.get(at)).map(|word| word.as_str());
            // pnpm's own `deploy` only copies a package.
            let is_pnpms_own = |script: &str| (program, script) == ("pnpm", "deploy") && words().next() != Some("run");
            let run_by_name = words().nth(1).filter(|_| words().next() == Some("run"));
            script.or(run_by_name).is_some_and(|it| is_deploy_script(it) && !is_pnpms_own(it))
        }
        "bash" | "node" | "python" | "ruby" | "sh" | "ts-node" | "tsx" | "zsh" => {
            !command.builtin
                && command.argv.get(1).is_some_and(|script| is_deploy_script(script))
                && !command.argv.get(2).is_some_and(|first| only_looks(first))
        }
        _ if is_deploy_script(program) => {
            !words().next().is_some_and(only_looks) && command.parent.as_ref().is_none_or(|it| it.program != "pnpm")
        }
        _ => has_deploying_verb(program, &Vec::from_iter(words().take(4))),
    }
}

fn is_trial(command: &Invocation) -> bool {
    let own = TRIAL_OPTIONS.iter().find(|(programs, _)| programs.contains(&command.program.as_str()));
    let own = own.map_or(&[][..], |(_, options)| options);
    command.argv.iter().any(|word| *word == "--dry-run" || own.contains(&word.as_str()))
}

fn has_deploying_verb(program: &str, words: &[&str]) -> bool {
    let Some((_, verbs)) = DEPLOYERS.iter().find(|(programs, _)| programs.contains(&program)) else { return false };
    let Some(at) = words.iter().position(|word| verbs.contains(word)) else { return false };
    if at == 0 && WITH_COMMANDS_BELOW_DEPLOY.contains(&program) {
        !words.iter().any(|word| only_looks(word.split('-').next().unwrap_or(word)))
    } else {
        !words[..at].iter().any(|word| only_looks(word))
    }
}

fn is_remote_for_production(remote: &str) -> bool {
    !remote.contains([':', '/']) && names_production(remote)
}

fn is_deploy_script(file: &str) -> bool {
    let words = deletion::words(path::name(file));
    let names_a_trial = |word: &String| word == "check" || word == "dry" || only_looks(word);
    words.first().is_some_and(|first| first == "deploy") && !words.iter().any(names_a_trial)
}

fn only_looks(subcommand: &str) -> bool {
    matches!(subcommand, "describe" | "diff" | "get" | "list" | "logs" | "status")
}

/// As `--prod`, `--stage=production`, `shop-prod`, `ProdStack` and `deploy-prod.sh` do. Prose does not, nor does `pre-prod`.
fn names_production(word: &str) -> bool {
    if word.contains(char::is_whitespace) || word.ends_with("=false") {
        return false;
    }
    let parts = deletion::words(word);
    let is_negated = |at: usize| at > 0 && matches!(parts[at - 1].as_str(), "no" | "non" | "pre");
    (0..parts.len()).any(|at| PRODUCTION.contains(&parts[at].as_str()) && !is_negated(at))
}
