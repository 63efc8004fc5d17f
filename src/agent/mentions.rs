//! The files that a user's prompt mentions with `@`.

use super::Request;
use crate::host::Host;
use crate::model::call::{Act, Call};
use crate::model::effect::Access;
use crate::model::path::{Kind, WrittenPath};

/// A client puts a file that a prompt mentions in front of the model without any tool call. A mention of something
/// that is no file is only a word.
pub fn attachments(prompt: &str, host: &Host, cwd: &WrittenPath) -> Request {
    reading(in_prompt(prompt), host, cwd)
}

/// The request to read each of `names` that is a file.
pub fn reading<'n>(names: impl Iterator<Item = &'n str>, host: &Host, cwd: &WrittenPath) -> Request {
    let files = names.filter_map(|name| Some(Act::File(Access::Read, file(name, host, cwd)?)));
    Request::Prompt(Call { cwd: cwd.clone(), acts: files.collect(), ..Call::default() })
}

/// The path that a mention gives, if a file is there.
pub fn file(mention: &str, host: &Host, cwd: &WrittenPath) -> Option<WrittenPath> {
    let name = WrittenPath::with_gaps(mention).expand_home(&host.home);
    (host.kind(&host.real(&name.absolute(cwd))) == Some(Kind::File)).then_some(name)
}

/// The paths in `@path`, `@"a path"` and `@path#L1-5`, less the punctuation that follows them in a sentence.
///
/// To a client only ASCII makes a word, so a mention also ends where text in another script follows with no space.
pub fn in_prompt(prompt: &str) -> impl Iterator<Item = &str> {
    let starts = prompt.match_indices('@').map(|(at, _)| prompt.split_at(at));
    let starts =
        starts.filter(|(before, _)| before.chars().next_back().is_none_or(|c| c.is_whitespace() || !c.is_ascii()));
    starts.flat_map(|(_, rest)| {
        let rest = &rest[1..rest.floor_char_boundary(crate::model::limits::PATH_BYTES)];
        let mut spellings = match rest.strip_prefix('"') {
            Some(quoted) => Vec::from_iter(quoted.split('"').next()),
            None => {
                let word = rest.split(char::is_whitespace).next().unwrap_or_default();
                let ends_a_word: [fn(char) -> bool; 2] = [char::is_alphanumeric, |c| c.is_ascii_alphanumeric()];
                ends_a_word.map(|ends| word.trim_end_matches(|c| !ends(c) && c != '_')).to_vec()
            }
        };
        spellings.dedup();
        spellings.into_iter().filter_map(|mention| mention.split('#').next())
    })
}
