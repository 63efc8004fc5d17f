//! What a commit shows to everyone who has the repository: a fixture's token, an example's password, a word of the project.
//!
//! It is the commit that counts, and not the file on the disk, into which a program may just have written a real secret.

use super::Policy;
use crate::model::{path, text};
use crate::secrets::classify::{Certainty, Secret};
use crate::secrets::file::{is_example, secret_name};

/// Some lines of the files in the project's current commit.
#[derive(Default)]
pub struct CommittedLines(Vec<CommittedLine>);

struct CommittedLine {
    text: String,
    /// The surest kind of secret that its file makes harmless.
    excuses: Certainty,
}

impl CommittedLines {
    /// Whether they make a secret public. A plain one that has been committed by mistake is still a secret.
    pub fn show(&self, secret: &str, certainty: Certainty) -> bool {
        self.0.iter().any(|line| line.excuses >= certainty && line.text.contains(secret))
    }

    /// The same for the secret of a setting, which may be weak.
    pub fn make_public(&self, name: &str, secret: &Secret) -> bool {
        match secret.certainty {
            Certainty::Weak => self.have_setting(name, &secret.text),
            Certainty::Likely => self.show(&secret.text, Certainty::Plain) || self.have_default(&secret.text),
            certainty => self.show(&secret.text, certainty),
        }
    }

    /// Whether one gives this value to something. A word in a comment is no default.
    fn have_default(&self, value: &str) -> bool {
        let sets = |line: &CommittedLine| {
            line.text.split_once(value).is_some_and(|(before, _)| before.contains(['=', ':', '"', '\'']))
        };
        self.0.iter().any(|line| line.excuses >= Certainty::Likely && sets(line))
    }

    /// Whether one gives this value to this name. A short value stands in many lines by chance, so it must be whole.
    fn have_setting(&self, name: &str, value: &str) -> bool {
        let is_whole = |rest: &str, at: usize| {
            !rest[..at].ends_with(char::is_alphanumeric) && !rest[at + value.len()..].starts_with(char::is_alphanumeric)
        };
        let mut after_name = self.0.iter().filter_map(|line| Some(line.text.split_once(name)?.1));
        after_name.any(|rest| rest.match_indices(value).any(|(at, _)| is_whole(rest, at)))
    }
}

impl Policy<'_> {
    /// Those that have any of these texts. Hidden files do not count. If git cannot say, there are none.
    pub fn committed_lines(&self, wanted: &[&str]) -> CommittedLines {
        let Some(git) = (!wanted.is_empty()).then(|| self.host.own_repository()).flatten() else {
            return CommittedLines::default();
        };
        let options = ["--no-color", "--no-line-number", "--no-column", "--no-recurse-submodules", "-I", "-z", "-F"];
        let args = [&["grep"][..], &options, &["-f", "-", "HEAD", "--"]].concat();
        let found = text::clean(&git.output(&args, &text::to_bytes(&wanted.join("\n"))).unwrap_or_default());
        let excuses = |file: &str| match secret_name(path::name(file)) {
            _ if is_example(file) && !path::name(file).starts_with(".dev.vars") => Certainty::Plain,
            Some(_) => Certainty::Doubtful,
            None => Certainty::Likely,
        };
        let lines = found.lines().filter_map(|line| line.strip_prefix("HEAD:")?.split_once('\0'));
        let visible = lines.filter(|(file, _)| !self.hides(&git.root.join(file)));
        CommittedLines(
            visible.map(|(file, line)| CommittedLine { text: line.to_owned(), excuses: excuses(file) }).collect(),
        )
    }
}
