//! Secrets that the words before them announce: `TOKEN=…`, `--password …`, `"apiKey": "…"`, a URL's login.
//!
//! One pass goes over the words of a text. What is found leaves out the quotes around it. Expansions are never found:
//! they hold no secret, and they may run something.

use std::ops::Range;

use super::classify::Classifier;
use super::name::{self, Hint};
use super::value;

/// Stands between the words of an argv, so that an option is seen with its value.
pub const BREAK: char = '\0';

/// A word of a command, and an option that takes a secret after it.
#[rustfmt::skip]
const SECRET_OPTIONS: &[(&str, &str)] = &[
    ("7z", "-p"), ("curl", "-b"), ("login", "-p"), ("nuget", "-k"), ("publish", "-p"), ("twine", "-p"), ("uv", "-t"),
    ("mariadb", "-p"), ("mongosh", "-p"), ("mysql", "-p"), ("mysqladmin", "-p"),
    ("mysqldump", "-p"), ("redis-cli", "-a"), ("secret", "--body"), ("secret", "--value"), ("secret", "-b"),
    ("secretsmanager", "--secret-string"), ("security", "-w"), ("sqlcmd", "-P"), ("ssh-keygen", "-N"), ("sshpass", "-p"),
    ("unzip", "-P"), ("zip", "-P"),
];
/// A command with one of these in it takes a secret on its input.
const SECRET_INPUTS: &[&str] = &[
    "-stdin",
    "--with-token",
    "--with-api-key",
    "chpasswd",
    "passphrase-fd",
    "secret create",
    "secret put",
    "secret set",
    "sudo -S",
];
const HEADERS: &[&str] = &["authorization", "cookie", "proxy-authorization"];

pub struct Named<'t> {
    /// `None` for the password of a login, or of a program's short option.
    pub name: Option<&'t str>,
    pub range: Range<usize>,
}

/// One word of a text.
#[derive(Clone, Copy)]
struct Word<'t> {
    text: &'t str,
    previous: &'t str,
    before: &'t str,
    rest: &'t str,
}

pub fn is_in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-' | '.')
}

/// In the order in which they stand.
pub fn secrets(text: &str) -> Vec<Named<'_>> {
    secrets_cut_by(text, |range| range)
}

/// The same, where the caller may know that a secret ends sooner. The search goes on from that end.
pub fn secrets_cut_by(text: &str, mut cut: impl FnMut(Range<usize>) -> Range<usize>) -> Vec<Named<'_>> {
    let mut found = Vec::new();
    let (mut at, mut previous) = (0, "");
    // The rows of the table that hold for the command at hand.
    let mut options: Vec<&(&str, &str)> = Vec::new();
    while let Some(gap) = text[at..].find(is_in_word) {
        let start = at + gap;
        if text[at..start].contains([';', '|', '&']) {
            options.clear();
        }
        at = text[start..].find(|c| !is_in_word(c)).map_or(text.len(), |length| start + length);
        let word = Word { text: &text[start..at], previous, before: &text[..start], rest: &text[at..] };
        let row = options.iter().position(|(_, option)| word.text.starts_with(option));
        let secret = match row.map(|index| options.swap_remove(index)) {
            Some((program, option)) => {
                option_value(text, start + option.len(), program).map(|range| Named { name: None, range })
            }
            None => word.announced().map(|it| Named { range: at + it.range.start..at + it.range.end, ..it }),
        };
        let secret = secret.map(|secret| Named { range: cut(secret.range), ..secret });
        if let Some(secret) = secret.filter(|secret| !secret.range.is_empty()) {
            at = secret.range.end;
            found.push(secret);
        }
        if options.len() < SECRET_OPTIONS.len() {
            options.extend(SECRET_OPTIONS.iter().filter(|(program, _)| *program == word.text));
        }
        // The options of `set -gx NAME VALUE` change nothing.
        if previous != "set" || !word.text.starts_with('-') {
            previous = word.text;
        }
    }
    found
}

fn option_value(text: &str, from: usize, program: &str) -> Option<Range<usize>> {
    // Alone, mysql's option makes it ask, and the next word is the database.
    let asks = (program.starts_with("mysql") || program == "mariadb") && text[from..].starts_with([' ', BREAK]);
    let is_long_with_sign = text[from..].starts_with('=');
    value(text, from + usize::from(is_long_with_sign)).filter(|_| !asks)
}

impl<'t> Word<'t> {
    fn is(&self, name: &str) -> bool {
        self.text.eq_ignore_ascii_case(name)
    }

    /// The secret that it announces, with its place in the rest of the text.
    fn announced(&self) -> Option<Named<'t>> {
        let Word { text, rest, .. } = *self;
        let is_short_options = text.len() < 8 && text.starts_with('-') && !text.starts_with("--");
        let is_login_option = matches!(text, "--user" | "--proxy-user")
            || (is_short_options && text.ends_with('u') && !rest.starts_with('='));
        let range = if rest.starts_with("://") {
            let authority = until(rest, 3, &['/', ' ', '\n', '"', '\'', BREAK]);
            password_in(rest, 3..3 + rest[authority].rfind('@')?)
        } else if is_login_option {
            password_in(rest, value(rest, usize::from(rest.starts_with('=')))?)
        } else if matches!(text, "echo" | "printf") {
            self.piped_secret()
        } else if let Some(after_sign) =
            rest.strip_prefix(" <<<").filter(|_| takes_secret_input(last_command(self.before), text))
        {
            value(rest, rest.len() - after_sign.len())
        } else {
            return self.named_value().map(|range| Named { name: Some(text.trim_start_matches('-')), range });
        };
        range.map(|range| Named { name: None, range })
    }

    /// The last argument of an `echo` that is piped to a command which wants a secret.
    fn piped_secret(&self) -> Option<Range<usize>> {
        let line = &self.rest[until(self.rest, 0, &['\n', ';', '&'])];
        let (arguments, receiver) = line.split_once('|')?;
        let arguments = arguments.trim_end();
        let start = match arguments.chars().next_back()? {
            quote @ ('"' | '\'') => arguments[..arguments.len() - 1].rfind(quote)?,
            _ => arguments.rfind(' ')?,
        };
        value(self.rest, start).filter(|_| takes_secret_input(receiver, ""))
    }

    /// Where its value starts, if it has one, and whether a `=` or `:` stands before that.
    fn value_start(&self) -> Option<(usize, Option<char>)> {
        let Word { text, rest, previous, .. } = *self;
        // The name may be a key in quotes, as in JSON.
        let after_name = rest.trim_start_matches(['\\', '"', '\'', ']']);
        let after_blanks = after_name.trim_start_matches(' ');
        let is_quoted = after_name.len() < rest.len();
        let end_of = |tail: &str| rest.len() - tail.len();
        if let Some(after_colon) = if is_quoted { after_blanks } else { after_name }.strip_prefix(':') {
            // A type may stand between, as in `KEY: str = "…"`.
            let after_type = after_colon
                .trim_start_matches([' ', '&'])
                .trim_start_matches(|c: char| c.is_ascii_alphabetic() || "[]".contains(c));
            return Some(
                after_type
                    .strip_prefix(" = ")
                    .map_or((end_of(after_colon), Some(':')), |tail| (end_of(tail), Some('='))),
            );
        }
        // `TOKEN= make` sets nothing.
        if (after_name.starts_with('=') && !rest.starts_with("= "))
            || (after_name.starts_with(' ') && after_blanks.starts_with("= "))
        {
            return Some((end_of(&after_blanks[1..]), Some('=')));
        }
        let is_long_option = text.starts_with("--") && !text.starts_with("--no-") && !text.ends_with("-stdin");
        if is_long_option && is_quoted {
            return after_name.strip_prefix(',').map(|tail| (end_of(tail.trim_start()), None));
        }
        let is_sql = (self.is("password") || (self.is("by") && previous.eq_ignore_ascii_case("identified")))
            && rest.starts_with(" '");
        let takes_next_word = is_long_option || is_sql || previous == "set" || self.is("bearer") || text == "PASSWORD";
        (takes_next_word && rest.starts_with([' ', BREAK])).then_some((0, None))
    }

    fn named_value(&self) -> Option<Range<usize>> {
        let Word { text, rest, before, .. } = *self;
        if before.ends_with('$') {
            return None;
        } else if before.ends_with("${") {
            // Of the operators in `${KEY:+set}` and its kin, only a default is followed by a value.
            let default = until(rest, 2, &['}', '$', '`', '"', '\'', '\\', '\n']);
            let has_default = rest.starts_with(":-") || rest.starts_with(":=");
            return (has_default && announces(text, &rest[default.clone()])).then_some(default);
        }
        let (from, sign) = self.value_start()?;
        let name = text.trim_start_matches('-');
        let is_header = HEADERS.iter().any(|header| name.eq_ignore_ascii_case(header));
        let is_in_query = before.ends_with(['?', '&']);
        let is_keyword =
            self.is("bearer") || self.is("by") || (is_in_query && (self.is("sig") || text.ends_with("ignature")));
        if !(is_header || is_keyword || name::hint(name) >= Hint::Key) {
            return None;
        }
        let found = value(rest, from)?;
        let content = &rest[found.clone()];
        if is_header {
            return header_value(rest, found);
        }
        // As in `fix(auth): retry` or `npm run auth:build`.
        let is_prose = rest.starts_with(':')
            && sign == Some(':')
            && !name.contains(['_', '-'])
            && !name.to_ascii_lowercase().contains("pass");
        let is_harmless = (is_prose && (value::is_wordy(content) && !content.contains(|c: char| c.is_ascii_digit())))
            || (sign.is_none() && content.starts_with('-'))
            // As in `sorted(names, key=len)`.
            || (text == "key" && !is_in_query && !content.contains(|c: char| c.is_ascii_digit()));
        ((is_keyword || announces(name, content)) && !is_harmless).then_some(found)
    }
}

/// In a command, a short word after a name such as `key` is more often a key than it is in a file of settings.
fn announces(name: &str, value: &str) -> bool {
    Classifier::default().is_secret(name, value)
        || (name::hint(name) >= Hint::Key && !value::is_trivial(value) && !value::is_location(value))
}

/// Bytes that are searched for the end of a command or of a login. This keeps the pass linear.
const REACH: usize = 4096;

fn until(text: &str, from: usize, ends: &[char]) -> Range<usize> {
    let from = text.floor_char_boundary(from);
    let near = &text[from..text.floor_char_boundary(from + REACH)];
    from..from + near.find(ends).unwrap_or(near.len())
}

fn last_command(before: &str) -> &str {
    before[before.ceil_char_boundary(before.len().saturating_sub(REACH))..]
        .rsplit(['\n', ';', '|', '&'])
        .next()
        .unwrap_or_default()
}

fn takes_secret_input(command: &str, last_word: &str) -> bool {
    let whole = [command, last_word].concat();
    SECRET_INPUTS.iter().any(|mark| whole.contains(mark))
}

/// The password in a `user:password`.
fn password_in(text: &str, login: Range<usize>) -> Option<Range<usize>> {
    let start = login.start + text[login.clone()].find(':')? + 1;
    (!text[start..login.end].contains('$') && !value::is_trivial(&text[start..login.end])).then_some(start..login.end)
}

/// The credentials in a header, whose value starts with `first`. They come after the name of their scheme.
fn header_value(text: &str, first: Range<usize>) -> Option<Range<usize>> {
    let whole = until(text, first.start, &['"', '\'', '\n', '\\', '$', '`', BREAK]);
    let scheme = text[whole.clone()].split_once(' ').map(|(scheme, _)| scheme);
    match scheme.filter(|scheme| scheme.bytes().all(|byte| byte.is_ascii_alphabetic())) {
        Some(scheme) => value(text, first.start + scheme.len()),
        None if text[whole.end..].starts_with(['"', '\'', BREAK]) => Some(whole),
        None => Some(first),
    }
}

/// The literal value that starts at `from` or after the blanks there, without its quotes.
fn value(text: &str, from: usize) -> Option<Range<usize>> {
    let is_argument = text[from..].starts_with(BREAK);
    let mut rest = text[from..].trim_start_matches([' ', BREAK]);
    while let Some(next_line) = rest.strip_prefix("\\\n") {
        rest = next_line.trim_start_matches([' ', '\t']);
    }
    let unescaped = rest.strip_prefix('\\').unwrap_or(rest);
    let (body, length) = match unescaped.chars().next()? {
        _ if is_argument => (rest, rest.find(BREAK)),
        '$' | '=' | '{' | '[' => return None,
        quote @ ('"' | '\'') => {
            // A quote that a blank or an operator follows closes a string, as in `grep "TOKEN=" file`.
            // Or the string around it closes there, as in `grep 'TOKEN="' file`.
            let other_quote = if quote == '"' { '\'' } else { '"' };
            let is_at_end = |body: &str| {
                body.strip_prefix(other_quote).unwrap_or(body).starts_with([' ', '\n', ';', '|', ')', ','])
            };
            let body = Some(&unescaped[1..]).filter(|body| !is_at_end(body))?;
            let closing = &rest[..rest.len() - body.len()];
            let line = &body[..body.find([quote, '\n', BREAK]).map_or(body.len(), |end| end + 1)];
            (body, line.find(closing).or_else(|| line.find([quote, ' ', '\n', BREAK])))
        }
        _ => (rest, rest.find(|c: char| c.is_whitespace() || "\"'`;&|<>()}\\\0".contains(c))),
    };
    let (start, content) = (text.len() - body.len(), &body[..length.unwrap_or(body.len())]);
    let expands = !text[..start].ends_with('\'')
        && (content.starts_with('$') || content.contains("$(") || content.contains("${"));
    (!expands).then(|| start..start + content.trim_end_matches(['$', '\\']).len())
}
