//! The patterns that curl expands in a URL and in the name of an upload: `{a,b}`, `[1-9]`, `[01-20:2]` and `[a-z]`.

use super::braces::{self, Notation};
use crate::model::text::UNKNOWN;

/// Of the texts that one pattern is spelled out to.
const MOST: usize = 256;

/// What a pattern stands for. Groups are spelled out from the left, where the host is, and one that would make too many
/// texts becomes a gap.
pub fn expand(pattern: &str) -> Vec<String> {
    let (mut texts, mut rest) = (vec![String::new()], pattern);
    while let Some(first) = rest.chars().next() {
        if let Some((choices, after)) = set(rest).or_else(|| range(rest)) {
            let choices = if texts.len() * choices.len() > MOST { vec![UNKNOWN.to_owned()] } else { choices };
            texts = texts.iter().flat_map(|text| choices.iter().map(move |choice| format!("{text}{choice}"))).collect();
            rest = after;
            continue;
        }
        let escaped = rest.strip_prefix('\\').filter(|after| after.starts_with(['{', '}', '[', ']']));
        let (literal, after) = escaped.unwrap_or(rest).split_at(first.len_utf8());
        texts.iter_mut().for_each(|text| text.push_str(literal));
        rest = after;
    }
    texts
}

/// The choices of a `{a,b}` at the start, and the text after it. curl's sets do not nest.
fn set(text: &str) -> Option<(Vec<String>, &str)> {
    let inside = text.strip_prefix('{')?;
    let (mut choices, mut choice) = (Vec::new(), String::new());
    let mut chars = inside.chars();
    loop {
        match chars.next()? {
            '{' => return None,
            '\\' => choice.push(chars.next()?),
            ',' => choices.push(std::mem::take(&mut choice)),
            '}' => break,
            c => choice.push(c),
        }
    }
    choices.push(choice);
    Some((choices, chars.as_str()))
}

/// The same for a `[1-9]`. Other brackets, such as those of an IPv6 address, are text.
fn range(text: &str) -> Option<(Vec<String>, &str)> {
    let opened = text.strip_prefix('[')?;
    let end = opened.find(|c: char| !c.is_ascii_alphanumeric() && !"-:".contains(c))?;
    let (inside, after) = (&opened[..end], opened[end..].strip_prefix(']')?);
    let (first, rest) = inside.split_once('-')?;
    let (last, step) = rest.split_once(':').unwrap_or((rest, "1"));
    // It is the shell's sequence in another spelling.
    let sequence = format!("{{{first}..{last}..{step}}}");
    match braces::alternatives_in(Notation::Shell, &sequence) {
        Some(items) if items == [sequence] => None,
        Some(items) => Some((items, after)),
        None => Some((vec![UNKNOWN.to_owned()], after)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sets_and_ranges_are_spelled_out() {
        for (pattern, expected) in [
            ("{a,b}.x/[1-2]", "a.x/1 a.x/2 b.x/1 b.x/2"),
            ("n[08-12:2]", "n08 n10 n12"),
            ("[x-z]{é}", "xé yé zé"),
            (r"\{a,b\}{c\,d,}", "{a,b}c,d {a,b}"),
            ("[::1]/?a[]=1&b[first-name]={", "[::1]/?a[]=1&b[first-name]={"),
        ] {
            assert_eq!(expand(pattern).join(" "), expected);
        }
        assert_eq!(expand("{a,b}/[1-999999999]"), [format!("a/{UNKNOWN}"), format!("b/{UNKNOWN}")]);
    }
}
