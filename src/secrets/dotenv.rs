//! Reading a `.env` file as each of its common loaders does.

use std::collections::HashMap;

use super::name::{self, Hint};
use super::{settings, value};

/// A file with one of these in its name is for tests or for development. If it is committed, that is on purpose.
const TEST_WORDS: &[&str] = &["ci", "dev", "development", "e2e", "test", "testing"];

/// Of one line.
const MOST_READINGS: usize = 64;
/// Of a value with the earlier variables of its file filled in, which could otherwise double with each line.
const LONGEST_FILLED: usize = 512;

/// One setting, or one other line.
pub struct DotenvLine<'t> {
    /// Where it starts in the file.
    pub start: usize,
    /// All of it, without the last line end.
    pub text: &'t str,
    pub content: Content<'t>,
}

#[derive(Debug, PartialEq)]
pub enum Content<'t> {
    Setting(Setting<'t>),
    /// Without its `#`. An empty line is an empty comment.
    Comment(&'t str),
    /// It does not parse, so any of it may be secret.
    Unknown,
}

#[derive(Debug, PartialEq)]
pub struct Setting<'t> {
    /// All that stands before the value, such as `export NAME=` or `# NAME=`.
    pub head: &'t str,
    pub name: &'t str,
    /// Without its quotes, and with its escapes as they are.
    pub value: &'t str,
    pub comment: &'t str,
}

/// Whether a secret file of this name holds settings, and not a key.
pub fn is_name(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    name.starts_with(".env") || name.starts_with(".dev.vars") || name.ends_with(".env")
}

pub fn is_for_tests(name: &str) -> bool {
    !name.starts_with(".dev.vars") && name.split(['.', '-', '_']).any(|word| TEST_WORDS.contains(&word))
}

pub fn parse(content: &str) -> Vec<DotenvLine<'_>> {
    let mut entries = Vec::new();
    let size = content.len();
    let mut rest = content.trim_start_matches('\u{feff}');
    let mut is_in_key = false;
    while let Some(line) = rest.split_inclusive('\n').next() {
        let (length, content) = match setting(rest) {
            // The last line of a key that has no quotes around it may end in `=`.
            _ if is_in_key => (line.len(), Content::Unknown),
            Some((length, setting)) => (length, Content::Setting(setting)),
            None if line.trim().is_empty() || line.trim().starts_with('#') => {
                (line.len(), Content::Comment(line.trim().trim_start_matches('#')))
            }
            None => (line.len(), Content::Unknown),
        };
        let text = rest[..length].trim_end_matches(['\n', '\r']);
        is_in_key = (is_in_key || text.contains("-----BEGIN")) && !text.contains("-----END");
        entries.push(DotenvLine { start: size - rest.len(), text, content });
        rest = &rest[length..];
    }
    entries
}

/// The setting at the start of `text`, and its length with its line end. One that is commented out counts too.
fn setting(text: &str) -> Option<(usize, Setting<'_>)> {
    let line_end = |from: usize| text[from..].find('\n').map_or(text.len(), |length| from + length + 1);
    let (before, after) = text[..line_end(0)].split_once('=')?;
    let name = before.trim_start_matches([' ', '\t', '#']).trim_start_matches("export ").trim();
    if !is_setting_name(name) {
        return None;
    }
    let head = &text[..before.len() + 1 + after.len() - after.trim_start_matches([' ', '\t']).len()];
    let Some(quote) = text[head.len()..].chars().next().filter(|c| matches!(c, '"' | '\'' | '`')) else {
        let (value, comment) = after.split_once(" #").unwrap_or((after, ""));
        return Some((line_end(0), Setting { head, name, value: value.trim(), comment: comment.trim() }));
    };
    let body = &text[head.len() + 1..if before.contains('#') { line_end(0) } else { text.len() }];
    let closes = |at: &usize| {
        !body[..*at].ends_with('\\')
            || (quote != '"' && !body[at + 1..].lines().next().unwrap_or_default().contains(quote))
    };
    let value = &body[..body.match_indices(quote).map(|(at, _)| at).find(closes)?];
    let end = head.len() + value.len() + 2;
    let comment = text[end..line_end(end)].trim();
    (comment.is_empty() || comment.starts_with('#'))
        .then(|| (line_end(end), Setting { head, name, value, comment: comment.trim_start_matches('#') }))
}

fn is_setting_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
        && !name.split('_').any(value::is_made_by_chance)
}

/// The words of a line as a shell cuts them, without their quotes. Unlike a list of arguments, it may have operators.
fn shell_words(line: &str) -> Vec<String> {
    let (mut words, mut word, mut quote) = (Vec::new(), String::new(), None);
    let mut characters = line.chars();
    while let Some(c) = characters.next() {
        match (quote, c) {
            (Some(open), _) if c == open => quote = None,
            (None, '"' | '\'') => quote = Some(c),
            (None, '\\') => word.extend(characters.next()),
            (Some('"'), '\\') if characters.as_str().starts_with(['"', '\\', '$', '`']) => {
                word.extend(characters.next())
            }
            (None, '#') if word.is_empty() => break,
            (None, ' ' | '\t' | '\n' | ';' | '&' | '|') => words.push(std::mem::take(&mut word)),
            _ => word.push(c),
        }
    }
    words.push(word);
    words
}

/// What Node and python-dotenv make of the text after `=`. Node ends a bare value at any `#`, Python after a blank.
fn loaded_values(text: &str) -> Vec<&str> {
    if let Some(quote) = text.chars().next().filter(|c| matches!(c, '"' | '\'' | '`')) {
        return Vec::from_iter(text[1..].split_once(quote).map(|(value, _)| value).filter(|it| !it.ends_with('\\')));
    }
    let mut before_marks = text.match_indices('#').map(|(at, _)| &text[..at]);
    let (node, python) = (before_marks.clone().next(), before_marks.find(|it| it.ends_with([' ', '\t'])));
    [node, python].into_iter().flatten().map(str::trim).collect()
}

/// The words of a comment, or of a line that does not parse. One may be a key that somebody has pasted there.
fn words_of(text: &str) -> Vec<settings::Setting> {
    // A link to a vendor's page may have ids in it.
    let is_link = |word: &&str| word.contains("://") && !word.contains('@');
    let is_about_login = text
        .split_whitespace()
        .any(|word| name::hint(word) == Hint::Password || word.trim_end_matches(':').eq_ignore_ascii_case("login"));
    let setting = |word| {
        settings::Setting::new(
            if is_about_login && value::is_mixed(word) && !word.contains('_') { "password" } else { "" },
            word,
        )
    };
    text.split_whitespace().filter(|word| !is_link(word)).map(setting).collect()
}

/// Whether it only says where the value comes from, as `$OTHER_KEY` and `$(command)` do.
fn is_reference(value: &str) -> bool {
    let is_variable = |name: &str| name.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'));
    value.starts_with('`') || value.strip_prefix('$').is_some_and(|rest| rest.starts_with('(') || is_variable(rest))
}

impl<'t> DotenvLine<'t> {
    /// The variable that a shell would set for it, with its value. That of a line which does not parse is a guess.
    pub fn assignment(&self) -> Option<(&'t str, &'t str)> {
        let (name, value) = match &self.content {
            Content::Setting(setting) if !setting.head.contains('#') => (setting.name, setting.value),
            Content::Unknown => self.text.trim().trim_start_matches("export ").split_once('=')?,
            _ => return None,
        };
        let is_variable = name.starts_with(|c: char| !c.is_ascii_digit())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        is_variable.then(|| (name, value.trim_matches(['"', '\''])))
    }

    /// Each name and value that some loader gets from it. They differ in where a value ends.
    pub fn readings(&self) -> Vec<settings::Setting> {
        let text = self.text.trim_start_matches([' ', '\t', '#']);
        let (own, remark) = match &self.content {
            Content::Setting(setting) => (Some((setting.name, setting.value)), setting.comment),
            Content::Comment(comment) => return words_of(comment),
            Content::Unknown => match text
                .split_once(['=', ':'])
                .filter(|(name, value)| is_setting_name(name.trim()) && value.len() > 2)
            {
                Some((name, value)) => (Some((name.trim(), value.trim().trim_matches(['"', '\'']))), ""),
                None => (None, text),
            },
        };
        let words = shell_words(text);
        let in_shell = Vec::from_iter(
            words.iter().filter_map(|word| word.split_once('=')).filter(|(name, _)| is_setting_name(name)),
        );
        let mut found =
            Vec::from_iter(own.filter(|_| in_shell.len() < 2 || text.contains(['"', '\'']) || !text.contains(' ')));
        found.extend(in_shell);
        if let Some((before, after)) = text.split_once('=') {
            let name = before.split_whitespace().next_back().unwrap_or_default();
            found.extend(loaded_values(after.trim()).into_iter().map(|value| (name, value)));
        }

        let values = found.into_iter().filter(|(name, value)| is_setting_name(name) && !is_reference(value));
        let mut readings = Vec::new();
        for (name, value) in values {
            for reading in [settings::Setting::new(name, value), settings::Setting::new(name, &unescaped(value))] {
                if !readings.contains(&reading) && readings.len() < MOST_READINGS {
                    readings.push(reading);
                }
            }
        }
        [readings, words_of(remark)].concat()
    }

    pub fn is_comment(&self) -> bool {
        self.text.trim().is_empty() || self.text.trim().starts_with('#')
    }
}

/// Each name and value that some loader gets from a file. What does not parse is a value with no name.
pub fn settings(content: &str) -> Vec<settings::Setting> {
    // A carriage return alone ends a line for some loaders.
    let content = content.replace("\r\n", "\n").replace('\r', "\n");
    let (mut found, mut variables) = (Vec::new(), HashMap::new());
    for line in parse(&content) {
        found.extend(line.readings());
        if let Some((name, written)) = line.assignment() {
            let filled = shellexpand::env_with_context_no_errors(written, |name| variables.get(name)).into_owned();
            if filled.len() <= LONGEST_FILLED {
                found.extend((filled != written).then(|| settings::Setting::new(name, &filled)));
                variables.insert(name, filled);
            }
        }
    }
    found
}

/// A value in quotes as a program gets it. Docker Compose takes `$$` for one dollar.
fn unescaped(value: &str) -> String {
    let escapes = [("\\n", "\n"), ("\\\"", "\""), ("\\'", "'"), ("\\$", "$"), ("$$", "$"), ("\\\\", "\\")];
    escapes.iter().fold(value.to_owned(), |value, (escape, meaning)| value.replace(escape, meaning))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_are_read_as_people_write_them() {
        let text = "\u{feff}A=1\r\nexport B = \"x\\\"y\" # why\n# C='old'\nD=\"one\ntwo\"\nE=a#b # c\n\nF=\"open\n\
                    K=-----BEGIN KEY-----\nAbc=\n-----END KEY-----\nZq8xW3vTk29LmN4p=\n# note";
        let describe = |entry: &DotenvLine<'_>| match &entry.content {
            Content::Setting(setting) => format!("{}:{}", setting.name, setting.value),
            Content::Comment(_) => "#".to_owned(),
            Content::Unknown => "?".to_owned(),
        };
        assert_eq!(
            Vec::from_iter(parse(text).iter().map(describe)).join("|"),
            "A:1|B:x\\\"y|C:old|D:one\ntwo|E:a#b|#|?|K:-----BEGIN KEY-----|?|?|?|#"
        );
    }

    #[test]
    fn the_value_that_any_loader_gets_is_a_secret() {
        let secrets = |text: &str| crate::secrets::store::tests::texts(".env", text);
        for text in [
            "export API_KEY=@;",
            "API_KEY=\"@\";",
            "API_KEY=\"@\",",
            "API_KEY=@\t# prod",
            "API_KEY = @#prod",
            "export API_KEY=@ OTHER=1",
            "export A=1; export DB_PASSWORD='@'",
            "API_KEY=${API_KEY:-@}",
            "API_KEY=\"${A:-${B-@}}\"",
            "START=kjHs.\nEND=qPz\nDB_PASSWORD=${START}dGw-$END",
            "# keys\rAPI_KEY=@\rPORT=3\r",
        ] {
            assert!(secrets(&text.replace('@', "kjHs.dGw-qPz")).contains(&"kjHs.dGw-qPz".to_owned()), "{text}");
        }
        for text in [
            "export HOST=db1.internal; PORT=3000",
            "API_KEY=${API_KEY:-changeme}",
            "API_KEY=${A:-$OTHER_KEY2}",
            "API_KEY=${A:?Must_be_set1}",
        ] {
            assert_eq!(secrets(text), [""; 0], "{text}");
        }
    }
}
