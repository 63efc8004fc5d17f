//! Reading names and values out of any text, with no grammar.

use super::Setting;
use crate::secrets::named;

/// A line that ends in one of these goes on with more values of the same name.
const CONTINUATIONS: [char; 6] = ['[', '(', ',', '=', '>', '\\'];

fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || "_-.".contains(c)
}

/// Each quoted text, with the name that was last given a value before it: `a = "x"`, `'a' => 'x'`, `define('a', 'x')`.
pub fn quoted(text: &str) -> Vec<Setting> {
    let (mut settings, mut name) = (Vec::new(), "");
    for line in text.lines() {
        let mut rest = line;
        while let Some(start) = rest.find(|c| is_in_name(c) || c == '"' || c == '\'') {
            let is_first_argument = rest[..start].trim_end().ends_with('(');
            rest = &rest[start..];
            let string = string_at(rest);
            let length =
                string.map_or_else(|| rest.find(|c| !is_in_name(c)).unwrap_or(rest.len()).max(1), |it| it.len() + 2);
            let word = string.unwrap_or(&rest[..length]);
            let quote = rest.chars().next().unwrap_or_default();
            rest = &rest[length..];
            let after = rest.trim_start_matches([' ', '\t', ']']);
            let is_assigned = (after.starts_with([':', '=']) && !after.starts_with("==")) || after.starts_with("<-");
            let is_variable = is_first_argument && word.chars().all(is_in_name);
            let is_type = string.is_none() && matches!(word, "str" | "string");
            let is_defined = string.is_some() && is_variable && after.starts_with(',');
            if (is_assigned && !is_type) || is_defined {
                name = word;
            } else if string.is_some() && !(is_variable && word == word.to_uppercase()) {
                let unescaped =
                    word.replace(&format!("\\{quote}"), &quote.to_string()).replace("\\n", "\n").replace("\\\\", "\\");
                settings.push(Setting::new(name, &unescaped));
            }
        }
        if !line.trim_end().ends_with(CONTINUATIONS) {
            name = "";
        }
    }
    settings
}

/// What stands between the quotes at the start of `text`.
fn string_at(text: &str) -> Option<&str> {
    let quote = text.chars().next().filter(|c| matches!(c, '"' | '\''))?;
    let mut is_escaped = false;
    let closes = |c: char| {
        let is_end = c == quote && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        is_end
    };
    text[1..].find(closes).map(|length| &text[1..=length])
}

/// Each line's `name = value`, `name: value` or `name value`, where the value has no quotes around it.
pub fn bare(text: &str) -> Vec<Setting> {
    let (mut settings, mut group) = (Vec::new(), "");
    for line in text.lines().map(|line| line.trim().trim_start_matches(['#', ';', '-', ' '])) {
        if let Some(section) = line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            group = section;
            continue;
        }
        let with_sign = || match (line.find('='), line.find(": ")) {
            (Some(sign), colon) if colon.is_none_or(|colon| sign < colon) => line.split_once('='),
            _ => line.split_once(": ").or_else(|| line.split_once(':').filter(|(_, rest)| !rest.starts_with("//"))),
        };
        let with_blank = || line.split_once([' ', '\t']).filter(|(_, value)| !value.trim().contains(' '));
        let is_name = |(name, _): &(&str, &str)| name.split_whitespace().count() <= 2 && !name.contains('(');
        let (name, value) = with_sign().filter(is_name).or_else(with_blank).unwrap_or(("", line));
        let value = value.trim();
        if string_at(value).is_none() || !line.contains(['=', ':']) {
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
    let is_option =
        |found: &named::Named<'_>| !text[..found.range.start].trim_end_matches([' ', '"', '\'']).ends_with('=');
    named::secrets(text).into_iter().filter(is_option).map(setting).collect()
}

/// The settings in lines that are comments.
pub fn commented_out(text: &str) -> Vec<Setting> {
    let comments = text.lines().filter_map(|line| ["#", "//"].iter().find_map(|mark| line.trim().strip_prefix(mark)));
    let settings = comments.flat_map(|comment| [quoted(comment), bare(comment)].concat());
    settings
        .filter(|setting| !setting.value.contains(' ') && !crate::secrets::value::is_wordy(&setting.value))
        .collect()
}
