//! Reading names and values out of any text, with no grammar.

use super::Setting;
use crate::secrets::name::{self, Hint};
use crate::secrets::{named, value};

/// What gives a name a value. `==` does not.
const SIGNS: [&str; 5] = [":", "=", "<-", "||=", "?="];
/// These stand between a name and its value, and are no names themselves.
const PASSING_WORDS: [&str; 6] = ["default", "fallback", "str", "string", "String", "value"];
/// Brackets that are open at once.
const DEEPEST: usize = 32;
/// Words of a line whose last two are taken for a name and its value, as in `SetEnv NAME value`.
const LONGEST_DIRECTIVE: usize = 4;

fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || "_-.".contains(c)
}

/// Each quoted text, with the name that was last given a value before it: `a = "x"`, `'a' => 'x'`, `define('a', 'x')`.
/// In brackets that is the name before those, which is also the group of the names inside.
pub fn quoted(text: &str) -> Vec<Setting> {
    let mut settings = Vec::new();
    // The name that stood before each open bracket.
    let (mut outer, mut name): (Vec<&str>, &str) = (Vec::new(), "");
    for line in text.lines() {
        let mut rest = line;
        while let Some(start) = rest.find(|c| is_in_name(c) || "\"'`([{}])".contains(c)) {
            rest = &rest[start..];
            if rest.starts_with(['(', '[', '{']) {
                outer.extend((outer.len() < DEEPEST).then_some(name));
            } else if rest.starts_with([')', ']', '}']) {
                let before = outer.pop().unwrap_or_default();
                // In `table['name'] = …`, the name has been read inside the brackets.
                name = if is_assigned(&rest[1..]) { name } else { before };
            }
            let string = string_at(rest);
            let length =
                string.map_or_else(|| rest.find(|c| !is_in_name(c)).unwrap_or(rest.len()).max(1), |it| it.len() + 2);
            let (word, after) = (string.unwrap_or(&rest[..length]), &rest[length..]);
            let is_name = word.chars().all(is_in_name);
            let is_before_text = after.trim_start_matches([' ', '\t', ',']).starts_with(['"', '\'']);
            let is_variable = string.is_none()
                || word == word.to_uppercase()
                || line[..line.len() - rest.len()].trim_end().ends_with('(');
            let announces = is_name
                && is_variable
                && (is_before_text || string.is_some() && after.starts_with(','))
                && name::hint(word) != Hint::Nothing;
            // A keyword of Clojure's is followed by its value.
            let is_keyword = string.is_none() && is_before_text && line[..line.len() - rest.len()].ends_with(':');
            if is_keyword
                || (is_assigned(after) && !PASSING_WORDS.contains(&word) && word.contains(is_in_name))
                || announces
            {
                name = word;
            } else if string.is_some() {
                let value =
                    word.replace(&format!("\\{}", &rest[..1]), &rest[..1]).replace("\\n", "\n").replace("\\\\", "\\");
                let group = outer.iter().rfind(|group| **group != name).copied().unwrap_or_default();
                settings.push(Setting { group: group.to_owned(), name: name.to_owned(), value });
            }
            rest = after;
        }
        if !line.trim_end().ends_with(['=', '>', '\\']) {
            name = outer.last().copied().unwrap_or_default();
        }
    }
    settings
}

fn is_assigned(after_name: &str) -> bool {
    let after = after_name.trim_start_matches([' ', '\t', ']']);
    SIGNS.iter().any(|sign| after.starts_with(sign)) && !after.starts_with("==") && !after.starts_with("::")
}

/// What stands between the quotes at the start of `text`. Several words in backticks may be a command, and do not count.
fn string_at(text: &str) -> Option<&str> {
    let quote = text.chars().next().filter(|c| matches!(c, '"' | '\'' | '`'))?;
    let mut is_escaped = false;
    let closes = |c: char| {
        let is_end = c == quote && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        is_end
    };
    text[1..].find(closes).map(|length| &text[1..=length]).filter(|inside| quote != '`' || !inside.contains(' '))
}

/// Each line's `name = value`, `name: value` or `name value`, where the value has no quotes around it.
pub fn bare(text: &str) -> Vec<Setting> {
    let (mut settings, mut group) = (Vec::new(), "");
    let mut lines = text.lines().map(str::trim);
    while let Some(line) = lines.next().map(|line| line.trim_start_matches(['#', ';', '-', ' ', '@'])) {
        if let Some(section) = line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            group = section;
            continue;
        }
        let with_sign = || match (line.find('='), line.find(": ")) {
            (Some(sign), colon) if colon.is_none_or(|colon| sign < colon) => line.split_once('='),
            _ => line.split_once(": ").or_else(|| line.split_once(':').filter(|(_, rest)| !rest.starts_with("//"))),
        };
        let with_blank = || {
            let mut words = line.split_whitespace().rev();
            let (value, name) = (words.next()?, words.next()?);
            (words.count() + 2 <= LONGEST_DIRECTIVE && !name.contains(['(', ','])).then_some((name, value))
        };
        let is_name = |(name, _): &(&str, &str)| name.split_whitespace().count() <= 2 && !name.contains('(');
        let (name, value) = with_sign().filter(is_name).or_else(with_blank).unwrap_or(("", line));
        let value = value.trim();
        if let Some(end) = value.strip_prefix("<<").map(|end| end.trim_matches(['-', '~', '"', '\''])) {
            let body = Vec::from_iter(lines.by_ref().take_while(|line| *line != end));
            settings.push(Setting::new(name.trim(), &body.join("\n")));
        } else if value.starts_with(['{', '[', '(']) && (value.len() == 1 || value.contains(['"', '\''])) {
            // Its values are in quotes.
        } else if string_at(value).is_none() || !line.contains(['=', ':']) {
            let uncommented =
                [" #", " ;", "\t#"].iter().find_map(|mark| value.split_once(mark)).map_or(value, |(it, _)| it);
            let value = uncommented.trim().trim_end_matches(';').trim_matches(['"', '\'']);
            settings.push(Setting { group: group.to_owned(), ..Setting::new(name.trim(), value) });
        }
    }
    settings
}

/// The values of the options and headers that announce a secret.
pub fn options(text: &str) -> Vec<Setting> {
    let setting = |found: named::Named<'_>| Setting::new(found.name.unwrap_or("password"), &text[found.range]);
    let is_option = |found: &named::Named<'_>| {
        let before = text[..found.range.start].trim_end_matches([' ', '"', '\'']);
        !before.ends_with('=') || before.ends_with(":=")
    };
    named::secrets(text).into_iter().filter(is_option).map(setting).collect()
}

/// The settings in lines that are comments.
pub fn commented_out(text: &str) -> Vec<Setting> {
    let comments = text.lines().filter_map(|line| ["#", "//"].iter().find_map(|mark| line.trim().strip_prefix(mark)));
    let settings = comments.flat_map(|comment| [quoted(comment), bare(comment)].concat());
    let may_be_password = |text: &str| !text.contains(' ') && (!value::is_wordy(text) || value::is_mixed(text));
    settings.filter(|setting| may_be_password(&setting.value)).collect()
}
