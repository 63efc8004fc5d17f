//! The common part of Go's templates: variables, pipelines, a few functions and `if`.

use super::Variables;
use crate::analysis::machine::process::Process;
use crate::analysis::program::recipe::{afforded, joined};
use crate::model::limits;
use crate::model::text::{self, UNKNOWN};

/// An open `if`, `range` or `with`.
#[derive(Clone, Copy, PartialEq)]
enum Block {
    Shown,
    /// No branch has been taken yet.
    Waiting,
    /// An earlier branch was taken, or a gap stands for the whole.
    Done,
}

/// `source` with its actions filled in.
pub fn render(source: &str, variables: &Variables, process: &mut dyn Process) -> String {
    let mut template = Template { variables, process, blocks: Vec::new(), output: String::new() };
    let mut rest = source;
    while let Some((plain, opened)) = rest.split_once("{{") {
        let Some((action, after)) = split_action(opened) else { return UNKNOWN.to_owned() };
        let (left, right) = (action.strip_prefix("- "), action.strip_suffix(" -"));
        template.show(if left.is_some() { plain.trim_end() } else { plain });
        template.act(action.trim_start_matches("- ").trim_end_matches(" -").trim());
        rest = if right.is_some() { after.trim_start() } else { after };
        if template.output.len() > limits::RECIPE_VALUE_BYTES || !template.process.spend(1 + action.len() / 8) {
            return UNKNOWN.to_owned();
        }
    }
    template.show(rest);
    template.process.spend(source.len() / 64);
    afforded(template.process, template.output)
}

/// The inside of an action that has been opened, and what follows it.
fn split_action(opened: &str) -> Option<(&str, &str)> {
    let mut rest = opened.trim_start();
    while !rest.starts_with("}}") {
        rest = next_token(rest)?.1;
    }
    Some((&opened[..opened.len() - rest.len()], &rest[2..]))
}

/// The first token, and what follows the blanks after it.
fn next_token(text: &str) -> Option<(&str, &str)> {
    let length = match text.chars().next()? {
        '`' => text[1..].find('`')? + 2,
        '"' => {
            let mut is_escaped = false;
            let is_end = |c| {
                let is_end = c == '"' && !is_escaped;
                is_escaped = c == '\\' && !is_escaped;
                is_end
            };
            text[1..].find(is_end)? + 2
        }
        '(' | ')' | '|' | '}' => 1,
        first => {
            text.find(|c: char| c.is_whitespace() || "()|}".contains(c)).unwrap_or(text.len()).max(first.len_utf8())
        }
    };
    Some((&text[..length], text[length..].trim_start()))
}

struct Template<'a> {
    variables: &'a Variables,
    process: &'a mut dyn Process,
    blocks: Vec<Block>,
    output: String,
}

impl Template<'_> {
    fn is_shown(&self) -> bool {
        self.blocks.last().is_none_or(|block| *block == Block::Shown)
    }

    fn show(&mut self, text: &str) {
        if self.is_shown() {
            self.output += text;
        }
    }

    fn act(&mut self, mut action: &str) {
        match next_token(action).unwrap_or_default() {
            ("end", _) => drop(self.blocks.pop()),
            ("else", rest) => match self.blocks.pop() {
                Some(Block::Waiting) => self.open(rest.strip_prefix("if").map_or("true", str::trim_start)),
                _ => self.blocks.push(Block::Done),
            },
            ("if", condition) if self.is_shown() => self.open(condition),
            ("if" | "range" | "with" | "define" | "block", _) => {
                self.show(UNKNOWN);
                self.blocks.push(Block::Done);
            }
            _ if action.starts_with("/*") || !self.is_shown() => {}
            _ => {
                let value = self.pipeline(&mut action, 0);
                self.show(&value);
            }
        }
    }

    fn open(&mut self, mut condition: &str) {
        let block = match self.pipeline(&mut condition, 0).as_str() {
            "" => Block::Waiting,
            // As text it is true, and as a boolean it is not.
            value if value == "false" || !text::is_known(value) => {
                self.show(UNKNOWN);
                Block::Done
            }
            _ => Block::Shown,
        };
        self.blocks.push(block);
    }

    /// Takes a pipeline off `rest`, with the bracket that closes it.
    fn pipeline(&mut self, rest: &mut &str, depth: usize) -> String {
        let (mut function, mut values, mut piped) = (None, Vec::new(), None);
        loop {
            let token;
            (token, *rest) = next_token(rest).unwrap_or_default();
            let value = match token {
                "" | ")" | "|" => {
                    values.extend(piped.take());
                    let value = apply(function.take(), &Vec::from_iter(values.iter().map(String::as_str)));
                    let value = afforded(self.process, value);
                    if token != "|" {
                        return value;
                    }
                    (values, piped) = (Vec::new(), Some(value));
                    continue;
                }
                "(" if depth < limits::NESTING => self.pipeline(rest, depth + 1),
                _ if values.is_empty()
                    && function.is_none()
                    && token.starts_with(char::is_alphabetic)
                    && token != "true" =>
                {
                    function = Some(token);
                    continue;
                }
                _ => self.operand(token),
            };
            values.push(afforded(self.process, value));
        }
    }

    fn operand(&mut self, token: &str) -> String {
        match token.as_bytes() {
            [b'.', name @ ..] if !name.is_empty() && !name.contains(&b'.') => {
                self.variables.get(&token[1..], self.process)
            }
            [b'`', ..] => token[1..token.len() - 1].to_owned(),
            [b'"', inner @ ..] if !inner.contains(&b'\\') => token[1..token.len() - 1].to_owned(),
            [b'0'..=b'9', ..] | b"true" => token.to_owned(),
            b"OS" => apply(Some("OS"), &[]),
            _ => UNKNOWN.to_owned(),
        }
    }
}

/// A comparison gives text if it holds, and none if it does not.
fn apply(function: Option<&str>, arguments: &[&str]) -> String {
    let truth = |holds: bool| if holds { "true" } else { "" }.to_owned();
    match (function, arguments) {
        (None, [value]) => (*value).to_owned(),
        (Some("default"), [default, "" | UNKNOWN]) => (*default).to_owned(),
        (Some("default"), [_, value]) => (*value).to_owned(),
        (Some("shellQuote" | "q"), [word]) => shell_words::quote(word).into_owned(),
        (Some("quote"), [word]) => format!("\"{word}\""),
        (Some("toSlash" | "fromSlash"), [path]) => (*path).to_owned(),
        (Some("joinPath"), parts) => joined(parts.iter().filter(|part| !part.is_empty()), "/"),
        (Some("OS"), []) => super::system().to_owned(),
        (Some("exeExt"), []) => std::env::consts::EXE_SUFFIX.to_owned(),
        _ if !arguments.iter().all(|argument| text::is_known(argument)) => UNKNOWN.to_owned(),
        (Some("eq"), [first, others @ ..]) => truth(others.contains(first)),
        (Some("ne"), [left, right]) => truth(left != right),
        (Some("not"), [value]) if *value != "false" => truth(value.is_empty()),
        (Some("or"), values) => values.iter().copied().find(|value| !value.is_empty()).unwrap_or_default().to_owned(),
        (Some("trim"), [text]) => text.trim().to_owned(),
        (Some("lower"), [text]) => text.to_lowercase(),
        (Some("upper"), [text]) => text.to_uppercase(),
        // The only list is `MATCH`, and it is kept only if it has one item.
        (Some("index"), [only, "0"]) => (*only).to_owned(),
        _ => UNKNOWN.to_owned(),
    }
}
