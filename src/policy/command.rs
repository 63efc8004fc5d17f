//! Command patterns, such as `git commit --no-verify`.
//!
//! A pattern goes through the same [`program::parse`] as the command, so both come out with their options under one
//! name each, and nothing here knows how any program spells them.

use std::borrow::Cow;

use super::Policy;
use crate::analysis::program;
use crate::model::effect::{Invocation, Word};
use crate::model::path::{RealPath, WrittenPath};
use crate::model::text::Text;
use crate::model::{path, text};
use crate::pattern::{braces, glob};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    No,
    /// It depends on something that is not known.
    Maybe,
    Yes,
}

impl From<bool> for Fit {
    fn from(fits: bool) -> Fit {
        if fits { Fit::Yes } else { Fit::No }
    }
}

/// An objection to `./deploy.sh` holds for a copy of that name too. An exception holds only for that file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Objection,
    Exception,
}

pub fn fit(policy: &Policy<'_>, pattern: &str, command: &Invocation, purpose: Purpose) -> Fit {
    let fit_of = |command: &Invocation| {
        parse_for(policy, pattern, command).map_or(Fit::No, |pattern| fit_parsed(policy, &pattern, command, purpose))
    };
    let names_file = || pattern.split(' ').next().is_some_and(|first| first.contains(['/', '.']));
    let script = (purpose == Purpose::Objection && names_file()).then(|| script_run_by(policy, command)).flatten();
    fit_of(command).max(script.as_ref().map_or(Fit::No, fit_of))
}

/// Each runs the file that is its first operand, unless it is given one of these short options.
const INTERPRETERS: [(&[&str], &str); 5] = [
    (&[".", "bash", "dash", "ksh", "sh", "source", "zsh"], "cns"),
    (&["python"], "cm"),
    (&["node"], "cep"),
    (&["perl", "ruby"], "ce"),
    (&["php"], "lr"),
];

/// `deploy.sh prod`, for `bash deploy.sh prod`.
fn script_run_by(policy: &Policy<'_>, command: &Invocation) -> Option<Invocation> {
    let (_, other_modes) = INTERPRETERS.iter().find(|(names, _)| names.contains(&command.program.as_str()))?;
    let script = &command.words.first()?.text;
    let (options, run) = command.argv.split_at(command.argv.iter().position(|word| word == script)?);
    let is_other_mode = |word: &Text| match word.strip_prefix('-') {
        Some(long) if long.starts_with('-') => long == "-check",
        letters => letters.is_some_and(|letters| letters.contains(|letter| other_modes.contains(letter))),
    };
    (!options.iter().any(is_other_mode))
        .then(|| program::parse(policy.catalog(), &Vec::from_iter(run.iter().map(Text::to_string))))
        .map(|script| Invocation { folder: command.folder.clone(), ..script })
}

/// The built-in patterns that could fit a command, with their `{a,b}` spelled out. Those about another program cost
/// one comparison, and those about another subcommand are never parsed.
pub fn candidates<'a>(patterns: &'a [&str], command: &'a Invocation) -> impl Iterator<Item = String> + 'a {
    let written = command.argv.first().map_or("", |first| path::name(first));

    let names_it = move |pattern: &str| {
        let starts = |text: &str| {
            let rests = [command.program.as_str(), written].map(|name| text.strip_prefix(name));
            rests.into_iter().flatten().any(|rest| rest.is_empty() || rest.starts_with(' '))
        };
        match pattern.strip_prefix('{') {
            Some(group) if !group.contains(command.program.as_str()) && !group.contains(written) => false,
            Some(group) => group.split('}').take(1).flat_map(|group| group.split(',')).any(starts),
            None => starts(pattern),
        }
    };
    let has_subcommand = |pattern: &str| {
        let plain = pattern.split(' ').nth(1).filter(|word| word.bytes().all(|byte| byte.is_ascii_lowercase()));
        let mut words = command.argv.iter().chain(command.words.iter().map(|word| &word.text));
        plain.is_none_or(|wanted| words.any(|word| word_fit(wanted, word) > Fit::No))
    };
    let first_letters = [Some(b'{'), command.program.bytes().next(), written.bytes().next()];
    let spelled = patterns
        .iter()
        .filter(move |pattern| first_letters.contains(&pattern.bytes().next()) && names_it(pattern))
        .flat_map(|pattern| braces::alternatives(pattern).unwrap_or_default());
    spelled.filter(move |pattern| names_it(pattern) && has_subcommand(pattern))
}

/// Whether an exception covers a command, by naming it or by naming it after its wrapper: `sudo apt-get install`.
pub fn covers(policy: &Policy<'_>, pattern: &str, command: &Invocation) -> bool {
    let wrappers = std::iter::successors(Some(command), |inner| {
        let outer = inner.parent.as_deref()?;
        (outer.argv.get(outer.wraps?) == inner.argv.first()).then_some(outer)
    });
    wrappers.enumerate().any(|(levels, outer)| {
        let Some(pattern) = parse_for(policy, pattern, outer) else { return false };
        let named = std::iter::successors(wrapped(policy, &pattern), |inner| wrapped(policy, inner));
        named.take(levels).count() == levels && fit_parsed(policy, &pattern, outer, Purpose::Exception) == Fit::Yes
    })
}

/// Parses a pattern, unless its first word shows that it is about another program.
fn parse_for(policy: &Policy<'_>, pattern: &str, command: &Invocation) -> Option<Invocation> {
    let first = pattern.split(' ').next().unwrap_or_default();
    let is_plain = first.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_' | b'.'));
    let could_name = !is_plain
        || first.contains(command.program.as_str())
        || !text::is_known(&command.program)
        || command.argv.first().is_some_and(|written| written.ends_with(first));
    let words = could_name.then(|| shell_words::split(pattern).ok())??;
    (!words.is_empty()).then(|| program::parse(policy.catalog(), &words))
}

fn wrapped(policy: &Policy<'_>, command: &Invocation) -> Option<Invocation> {
    let argv = command.argv.get(command.wraps?..).filter(|argv| !argv.is_empty())?;
    Some(program::parse(policy.catalog(), &Vec::from_iter(argv.iter().map(Text::to_string))))
}

fn fit_parsed(policy: &Policy<'_>, pattern: &Invocation, command: &Invocation, purpose: Purpose) -> Fit {
    let own = program_fit(policy, pattern, command, purpose);
    if own == Fit::No {
        return Fit::No;
    }
    let options = pattern.options.iter().map(|(name, value)| option_fit(name, value.as_deref(), command));
    let own = options.fold(own, Fit::min).min(words_fit(policy, pattern, command));
    match wrapped(policy, pattern).filter(|inner| own > Fit::No && inner.argv != ["*"]) {
        Some(inner) => {
            wrapped(policy, command).map_or(Fit::No, |run| own.min(fit_parsed(policy, &inner, &run, purpose)))
        }
        None => own,
    }
}

fn program_fit(policy: &Policy<'_>, pattern: &Invocation, command: &Invocation, purpose: Purpose) -> Fit {
    let (Some(wanted), Some(written)) = (pattern.argv.first(), command.argv.first()) else { return Fit::No };
    if !wanted.contains('/') {
        return word_fit(&pattern.program, &command.program).max(glob::matches(wanted, path::name(written)).into());
    }
    let from_project = |file: &str| policy.host.locate(&WrittenPath::with_gaps(file)).normalized().to_text();
    let found_on_path = wanted.starts_with('/') && !written.contains('/');
    let is_objected_to = || purpose == Purpose::Objection && !is_only_a_namesake(policy, wanted, command);
    let same_name = pattern.program == command.program && (found_on_path || is_objected_to());
    word_fit(&from_project(wanted), &from_project(written)).max(same_name.into())
}

/// Whether a command with a script's name plainly runs something else: a usual program, or another file of the project.
fn is_only_a_namesake(policy: &Policy<'_>, script: &str, command: &Invocation) -> bool {
    let (host, written) = (policy.host, WrittenPath::from(command.argv[0].clone()));
    if !written.as_str().contains('/') {
        return command.builtin || program::is_known(policy.catalog(), written.as_str());
    }
    let (script, file) =
        (host.real(&host.locate(&WrittenPath::with_gaps(script))), host.real(&written.absolute(&command.folder)));
    let is_projects = |file: &RealPath| {
        file.is_known()
            && host.kind(file).is_some()
            && host.repository(file).is_some_and(|git| git.root == host.project)
    };
    command.folder.is_absolute() && file != script && is_projects(&script) && is_projects(&file)
}

fn option_fit(name: &str, wanted: Option<&str>, command: &Invocation) -> Fit {
    let given = command.options.iter().filter(|(given, _)| glob::matches(name, given));
    let fits = given.map(|(given, value)| match (wanted, value) {
        (None, _) => Fit::Yes,
        (Some(wanted), Some(value)) => word_fit(wanted, value),
        // The catalog does not know this option, so its value is among the words.
        (Some(wanted), None) => {
            let pairs = command.argv.windows(2).filter(|pair| pair[0] == *given);
            pairs.map(|pair| word_fit(wanted, &pair[1])).max().unwrap_or(Fit::No)
        }
    });
    let hides_options = |word: &Word| word.text.starts_with(text::is_gap) && !text::is_resolved(&word.text);
    let otherwise = if command.words.iter().any(hides_options) { Fit::Maybe } else { Fit::No };
    // One sighting settles an option that is repeated without a value of its own.
    fits.take(OPTION_REPEATS).fold(otherwise, Fit::max)
}

/// How often one option is looked at. It keeps a command that repeats an option from costing its length squared.
const OPTION_REPEATS: usize = 1000;

/// Whether the pattern's words begin the command's. `reached[n]` says how well the first `n` fit those seen so far.
fn words_fit(policy: &Policy<'_>, pattern: &Invocation, command: &Invocation) -> Fit {
    let is_option_value = |word: &Word| {
        let option = pattern.argv.windows(2).find(|pair| pair[1] == word.text).map(|pair| &pair[0]);
        word.maybe_value && option.is_some_and(|name| option_fit(name, Some(&word.text), command) == Fit::Yes)
    };
    // Before an operand, `--` changes nothing. At the end it is all that tells `git checkout --` from `git checkout`.
    let needs_dashes = pattern.argv.iter().rfind(|word| *word != "*").is_some_and(|last| last == "--");
    let wanted = words_of(pattern, needs_dashes);
    let wanted =
        Vec::from_iter(wanted.iter().filter(|word| !is_option_value(word)).map(|word| from_home(policy, &word.text)));
    let skip_stars = |reached: &mut [Fit]| {
        for index in (0..wanted.len()).filter(|index| wanted[*index] == "*") {
            reached[index + 1] = reached[index + 1].max(reached[index]);
        }
    };
    let mut reached = vec![Fit::No; wanted.len() + 1];
    reached[0] = Fit::Yes;
    skip_stars(&mut reached);
    for word in words_of(command, needs_dashes).iter() {
        for (index, part) in wanted.iter().enumerate().rev() {
            reached[index + 1] = reached[index + 1].max(reached[index].min(word_fit(part, &word.text)));
            if *part != "*" && !word.maybe_value {
                reached[index] = Fit::No;
            }
        }
        skip_stars(&mut reached);
    }
    reached[wanted.len()]
}

/// The subcommands and operands, and with `keeps_dashes` the `--` that ends the options, in its place among them.
fn words_of(command: &Invocation, keeps_dashes: bool) -> Cow<'_, [Word]> {
    let mut words = Cow::Borrowed(&command.words[..]);
    if keeps_dashes
        && let Some(at) =
            command.argv[..command.wraps.unwrap_or(command.argv.len())].iter().position(|word| word == "--")
    {
        let after = command.wraps.unwrap_or(command.argv.len()) - at - 1;
        let dashes = Word { text: command.argv[at].clone(), maybe_value: false };
        words.to_mut().insert(command.words.len().saturating_sub(after), dashes);
    }
    words
}

/// The shell has put the home folder in place of `~` by the time that a pattern is tried.
fn from_home<'w>(policy: &Policy<'_>, word: &'w str) -> Cow<'w, str> {
    match word.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with(['/', '*'])) {
        Some(rest) => Cow::Owned(glob::escape(policy.host.environment.home.as_str()) + rest),
        None => Cow::Borrowed(word),
    }
}

pub fn word_fit(pattern: &str, word: &str) -> Fit {
    fn bare(word: &str) -> &str {
        let word = word.strip_prefix("./").filter(|rest| !rest.is_empty()).unwrap_or(word);
        word.strip_suffix('/').filter(|rest| !rest.is_empty()).unwrap_or(word)
    }
    let (pattern, word) = (bare(pattern), bare(word));
    if pattern == word || glob::matches(pattern, word) {
        return Fit::Yes;
    } else if text::is_resolved(word) {
        return Fit::No;
    }
    let known = word.split(text::is_gap).next().unwrap_or_default();
    let literal = pattern.split(['*', '?', '[']).next().unwrap_or_default();
    let could_fit = literal.starts_with(known) || (literal.len() < pattern.len() && known.starts_with(literal));
    if could_fit { Fit::Maybe } else { Fit::No }
}
