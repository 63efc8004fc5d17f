//! The shapes of a Makefile's lines. Nothing is expanded here.

use std::borrow::Cow;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operator {
    /// `=`
    Recursive,
    /// `:=` and `::=`
    Simple,
    /// `?=`
    IfUnset,
    /// `+=`
    Append,
    /// `!=`
    Shell,
}

#[derive(Debug, PartialEq)]
pub struct Assignment<'t> {
    pub name: &'t str,
    pub operator: Operator,
    pub value: &'t str,
    pub overrides: bool,
    pub exports: bool,
}

impl<'t> Assignment<'t> {
    /// `None` if the line is something else, such as a rule.
    pub fn parse(line: &'t str) -> Option<Assignment<'t>> {
        let at = find_outside(line, b":=")?;
        let value = line[at..].trim_start_matches(':').strip_prefix('=')?;
        let head = &line[..at];
        let (head, operator) = match head.as_bytes().last() {
            _ if line[at..].starts_with(':') => (head, Operator::Simple),
            Some(b'?') => (&head[..at - 1], Operator::IfUnset),
            Some(b'+') => (&head[..at - 1], Operator::Append),
            Some(b'!') => (&head[..at - 1], Operator::Shell),
            _ => (head, Operator::Recursive),
        };
        let assignment = Assignment::of(head, operator, value.trim_ascii_start());
        find_outside(assignment.name, b" \t").is_none().then_some(assignment)
    }

    /// The line that opens a `define`, as an assignment that has no value yet.
    pub fn parse_define(line: &'t str) -> Option<Assignment<'t>> {
        let opening = Assignment::of(line, Operator::Recursive, "");
        let ("define", rest) = first_word(opening.name) else { return None };
        let (name, operator) = Assignment::parse(rest).map_or((rest, Operator::Recursive), |it| (it.name, it.operator));
        (!name.is_empty()).then_some(Assignment { name, operator, ..opening })
    }

    fn of(head: &'t str, operator: Operator, value: &'t str) -> Assignment<'t> {
        let mut assignment = Assignment { name: head.trim_ascii(), operator, value, overrides: false, exports: false };
        while assignment.name.starts_with(['e', 'o', 'p']) {
            let (word, rest) = first_word(assignment.name);
            match word {
                _ if rest.is_empty() => break,
                "override" => assignment.overrides = true,
                "export" => assignment.exports = true,
                "private" => {}
                _ => break,
            }
            assignment.name = rest;
        }
        assignment
    }
}

/// The first word, and what follows the blanks after it.
pub fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim_ascii_start();
    let end = text.bytes().position(|byte| byte.is_ascii_whitespace()).unwrap_or(text.len());
    (&text[..end], text[end..].trim_ascii_start())
}

/// The lines of a text. One that ends in a backslash goes on, with the backslash and the line end left in.
pub fn lines(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let bytes = Some(text.as_bytes()).filter(|bytes| !bytes.is_empty())?;
        let is_end = |at: &usize| bytes[..*at].iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 0;
        let end = memchr::memchr_iter(b'\n', bytes).find(is_end).unwrap_or(text.len());
        let line = &text[..end];
        text = text.get(end + 1..).unwrap_or_default();
        Some(line)
    })
}

/// A line with one blank in place of each continuation.
pub fn unfolded(line: &str) -> Cow<'_, str> {
    if !line.contains('\n') {
        return Cow::Borrowed(line);
    }
    let mut pieces = line.split("\\\n");
    let mut whole = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        whole.truncate(whole.trim_ascii_end().len());
        whole.push(' ');
        whole += piece.trim_ascii_start();
    }
    Cow::Owned(whole)
}

pub fn without_comment(line: &str) -> Cow<'_, str> {
    if !line.contains('#') {
        return Cow::Borrowed(line);
    }
    Cow::Owned(line[..find_outside(line, b"#").unwrap_or(line.len())].replace("\\#", "#"))
}

/// Where the first of these bytes is that is neither escaped nor inside a reference.
pub fn find_outside(text: &str, wanted: &[u8]) -> Option<usize> {
    let (bytes, mut at) = (text.as_bytes(), 0);
    while let Some(byte) = bytes.get(at) {
        at += match (byte, bytes.get(at + 1)) {
            (b'$', Some(b'(' | b'{')) => 2 + closing(&text[at + 1..])?,
            (b'$', _) | (b'\\', Some(b'#' | b':' | b'\\')) => 2,
            _ if wanted.contains(byte) => return Some(at),
            _ => 1,
        };
    }
    None
}

/// Where the bracket closes that `text` starts with.
pub fn closing(text: &str) -> Option<usize> {
    let (open, close) = if text.starts_with('{') { (b'{', b'}') } else { (b'(', b')') };
    let mut depth = 0;
    text.bytes().position(|byte| {
        depth += isize::from(byte == open) - isize::from(byte == close);
        depth == 0
    })
}

/// At most `most` arguments of a function. The last one keeps its commas.
pub fn arguments(text: &str, most: usize) -> Vec<&str> {
    let (mut found, mut start, mut depth) = (Vec::new(), 0, 0usize);
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            b'(' | b'{' => depth += 1,
            b')' | b'}' => depth = depth.saturating_sub(1),
            b',' if depth == 0 && found.len() + 1 < most => {
                found.push(&text[start..at]);
                start = at + 1;
            }
            _ => {}
        }
    }
    found.push(&text[start..]);
    found
}

/// The two sides of `ifeq (a,b)` or `ifeq "a" 'b'`, from what follows the keyword.
pub fn compared(text: &str) -> Option<(&str, &str)> {
    fn quoted(text: &str) -> Option<(&str, &str)> {
        let quote = text.chars().next().filter(|c| matches!(c, '"' | '\''))?;
        text[1..].split_once(quote)
    }
    if text.starts_with('(') {
        let [left, right] = arguments(&text[1..closing(text)?], 2)[..] else { return None };
        return Some((left.trim_ascii_end(), right.trim_ascii_start()));
    }
    let (left, rest) = quoted(text)?;
    Some((left, quoted(rest.trim_ascii_start())?.0))
}

/// What the `%` of a pattern stands for in `word`. A pattern without one fits only itself.
pub fn stem<'w>(pattern: &str, word: &'w str) -> Option<&'w str> {
    match pattern.split_once('%') {
        Some((start, end)) => word.strip_prefix(start)?.strip_suffix(end),
        None => (pattern == word).then_some(""),
    }
}
