//! Loops that start background jobs as fast as they can, for ever.

use super::syntax::{Form, Job, Part, bare};

/// Commands that neither wait nor leave a loop.
const INSTANT: [&str; 6] = [":", "disown", "echo", "let", "printf", "true"];

pub fn forks_without_end(form: &Form) -> bool {
    let (is_endless, body) = match form {
        Form::While { until, condition, body } => {
            let constants: &[&str] = if *until { &["false"] } else { &[":", "true"] };
            (matches!(&condition[..], [only] if name_of(only).is_some_and(|name| constants.contains(&name))), body)
        }
        Form::Count { header, body } => {
            let has_no_condition = |text: &str| text.split(';').nth(1).is_some_and(|test| test.trim().is_empty());
            (matches!(&header[..], [Part::Quoted(text)] if has_no_condition(text)), body)
        }
        _ => return false,
    };
    let started = body.iter().filter(|job| job.background).count();
    let awaited = body.iter().filter(|job| waits_for_one(job)).count();
    is_endless && started > awaited && body.iter().all(|job| job.background || is_instant(job) || waits_for_one(job))
}

/// As `wait $!` and `wait -n` do.
fn waits_for_one(job: &Job) -> bool {
    name_of(job) == Some("wait") && matches!(form_of(job), Some(Form::Simple { words, .. }) if words.len() == 2)
}

/// The one command that a job consists of.
fn form_of(job: &Job) -> Option<&Form> {
    match (&job.first.commands[..], &job.rest[..]) {
        ([only], []) => Some(&only.form),
        _ => None,
    }
}

fn name_of(job: &Job) -> Option<&str> {
    let Some(Form::Simple { words, .. }) = form_of(job) else { return None };
    bare(words.first()?)
}

fn is_instant(job: &Job) -> bool {
    match form_of(job) {
        Some(Form::Arithmetic(_)) => true,
        Some(Form::Simple { words, .. }) => words.is_empty() || name_of(job).is_some_and(|it| INSTANT.contains(&it)),
        _ => false,
    }
}
