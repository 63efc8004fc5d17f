//! From words to arguments: braces, `~`, parameters, substitutions, splitting and wildcards, in bash's order.

use super::syntax::{Part, Quoting};
use super::{Dialect, Shell, ShellOption, braces};
use crate::analysis::machine::process::Process;
use crate::analysis::machine::{Globbing, name_length};
use crate::model::effect::REMOTE_HOME;
use crate::model::hazard::Excess;
use crate::model::path::WrittenPath;
use crate::model::text;
use crate::pattern::glob;

/// What a word expands to, before it is cut into arguments.
pub enum Piece {
    /// Quoted, so final.
    Quoted(String),
    /// Written without quotes: its wildcards are alive.
    Bare(String),
    /// The result of an unquoted expansion. If it is empty, it makes no argument.
    Loose(String, Afterwards),
    /// The end of one element of `"$@"`.
    Break,
}

/// What is yet to be done to the result of an expansion. bash does both, and zsh by default neither.
#[derive(Clone, Copy)]
pub struct Afterwards {
    pub splits: bool,
    pub globs: bool,
}

impl Piece {
    pub fn expanded(text: String, quoting: Quoting) -> Piece {
        Piece::result(text, quoting, Afterwards { splits: true, globs: true })
    }

    pub fn result(text: String, quoting: Quoting, afterwards: Afterwards) -> Piece {
        if quoting == Quoting::Quoted { Piece::Quoted(text) } else { Piece::Loose(text, afterwards) }
    }

    /// Whether its wildcards are alive.
    fn globs(&self) -> bool {
        matches!(self, Piece::Bare(_) | Piece::Loose(_, Afterwards { globs: true, .. }))
    }

    pub fn text(&self) -> &str {
        match self {
            Piece::Quoted(text) | Piece::Bare(text) | Piece::Loose(text, _) => text,
            Piece::Break => " ",
        }
    }
}

/// One argument in the making, as text and as a pattern.
#[derive(Default)]
struct Field {
    text: String,
    pattern: String,
    is_started: bool,
    has_wildcard: bool,
    /// The characters that make a pattern. It is empty if the word has none, and then no pattern is built.
    wildcards: &'static [char],
}

impl Field {
    /// Adds `text`, which is all or part of `piece`.
    fn push(&mut self, text: &str, piece: &Piece) {
        self.is_started |= matches!(piece, Piece::Quoted(_)) || !text.is_empty();
        self.text.push_str(text);
        if !self.wildcards.is_empty() {
            self.has_wildcard |= piece.globs() && text.contains(self.wildcards);
            self.pattern.push_str(&if piece.globs() { text.to_owned() } else { literal(text) });
        }
    }
}

/// A pattern of either dialect that matches only `text`.
fn literal(text: &str) -> String {
    let pattern = glob::escape(text);
    if !pattern.contains(['<', '^', '~', '#']) {
        return pattern;
    }
    ["<", "^", "~", "#"].iter().fold(pattern, |pattern, sign| pattern.replace(sign, &format!("\\{sign}")))
}

impl Shell<'_, '_> {
    /// The arguments that a word becomes.
    pub(super) fn fields(&mut self, word: &[Part]) -> Vec<String> {
        let has = |symbol: char| word.iter().any(|part| matches!(part, Part::Bare(text) if text.contains(symbol)));
        let mut fields = Vec::new();
        if !has('{') || !has('}') {
            self.add_fields(word, &mut fields);
        } else if let Some(words) = braces::expand(word) {
            words.iter().for_each(|word| self.add_fields(word, &mut fields));
        } else {
            self.machine.give_up(Excess::Braces);
        }
        fields
    }

    fn add_fields(&mut self, word: &[Part], fields: &mut Vec<String>) {
        let pieces = self.pieces(word, Quoting::Bare);
        let wildcards: &[char] = match self.dialect {
            Dialect::Bash => &['*', '?', '[', '('],
            Dialect::Zsh if self.is_on(ShellOption::Extendedglob) => &['*', '?', '[', '(', '<', '^', '~', '#'],
            Dialect::Zsh => &['*', '?', '[', '(', '<'],
        };
        let needs_pattern = pieces.iter().any(|piece| piece.globs() && piece.text().contains(wildcards));
        let mut field = Field { wildcards: if needs_pattern { wildcards } else { &[] }, ..Field::default() };
        for piece in &pieces {
            match piece {
                Piece::Quoted(text) | Piece::Bare(text) | Piece::Loose(text, Afterwards { splits: false, .. }) => {
                    field.push(text, piece)
                }
                Piece::Break => self.end_field(&mut field, fields),
                Piece::Loose(text, _) => {
                    let separators = self.scalar("IFS").unwrap_or_else(|| " \t\n".to_owned());
                    for stretch in text::unmarked(text).split_inclusive(|c| separators.contains(c)) {
                        let separator = stretch.chars().next_back().filter(|c| separators.contains(*c));
                        field.push(&stretch[..stretch.len() - separator.map_or(0, char::len_utf8)], piece);
                        if let Some(separator) = separator {
                            field.is_started |= !separator.is_whitespace();
                            self.end_field(&mut field, fields);
                        }
                    }
                }
            }
        }
        self.end_field(&mut field, fields);
    }

    fn end_field(&mut self, field: &mut Field, fields: &mut Vec<String>) {
        let field = std::mem::replace(field, Field { wildcards: field.wildcards, ..Field::default() });
        if !field.is_started || !self.machine.spend(2) {
            return;
        }
        let is_live = field.has_wildcard && !self.is_on(ShellOption::Noglob);
        if is_live && self.is_zsh() {
            return fields.extend(self.zsh_glob(&field.pattern));
        }
        let matches = if is_live { self.glob(&field.pattern) } else { Vec::new() };
        // What matches nothing now may match by the time it runs, so under `nullglob` both ways count.
        let may_vanish = is_live && self.is_on(ShellOption::Nullglob) && glob::has_wildcard(&field.pattern);
        if !matches.is_empty() {
            fields.extend(matches);
        } else if !may_vanish || self.machine.choose(2) != Some(1) {
            fields.push(field.text);
        }
    }

    fn glob(&mut self, pattern: &str) -> Vec<String> {
        // Setting `GLOBIGNORE` turns `dotglob` on.
        let with_dots =
            self.is_on(ShellOption::Dotglob) || self.scalar("GLOBIGNORE").is_some_and(|list| !list.is_empty());
        let any_case = self.is_on(ShellOption::Nocaseglob);
        self.machine.matching_paths(pattern, Globbing { with_dots, any_case })
    }

    /// A word as one string, with no splitting and no wildcards.
    pub(super) fn text(&mut self, word: &[Part]) -> String {
        self.pieces(word, Quoting::Bare).iter().map(Piece::text).collect()
    }

    /// The same for the value of an assignment, where `~` also counts after a colon.
    pub(super) fn assignment_text(&mut self, word: &[Part]) -> String {
        let pieces = self.pieces(word, Quoting::Bare);
        let home = pieces.iter().any(|piece| piece.text().contains(":~/")).then(|| self.tilde("")).flatten();
        let text = |piece: &Piece| match (piece, &home) {
            (Piece::Bare(text), Some(home)) => text.replace(":~/", &format!(":{home}/")),
            _ => piece.text().to_owned(),
        };
        pieces.iter().map(text).collect()
    }

    /// A word as a pattern, in which what was quoted is escaped.
    pub(super) fn pattern(&mut self, word: &[Part]) -> String {
        let pattern = |piece: &Piece| if piece.globs() { piece.text().to_owned() } else { literal(piece.text()) };
        self.pieces(word, Quoting::Bare).iter().map(pattern).collect()
    }

    pub(super) fn pieces(&mut self, word: &[Part], quoting: Quoting) -> Vec<Piece> {
        let (mut pieces, mut bytes) = (Vec::new(), 0);
        for (index, part) in word.iter().enumerate() {
            let start = pieces.len();
            match part {
                Part::Bare(text) if index == 0 => self.leading_text(text, &word[1..], &mut pieces),
                Part::Bare(text) => pieces.push(Piece::Bare(text.clone())),
                Part::Quoted(text) => pieces.push(Piece::Quoted(text.clone())),
                Part::Double(inner) if inner.is_empty() => pieces.push(Piece::Quoted(String::new())),
                Part::Double(inner) => pieces.extend(self.pieces(inner, Quoting::Quoted)),
                Part::Parameter(parameter) => pieces.extend(self.parameter(parameter, quoting)),
                Part::Command(list) => {
                    let output = self.output_of(list).text();
                    let output = self.machine.load_data(&output).replace('\0', "");
                    let afterwards = Afterwards { splits: true, globs: self.is_like_bash(ShellOption::Globsubst) };
                    pieces.push(Piece::result(self.machine.one_of_lines(output), quoting, afterwards));
                }
                Part::Process { reads, list } => {
                    let stream = if *reads { self.machine.pipe() } else { self.output_of(list) };
                    self.readers.extend(reads.then(|| (stream.clone(), list.clone())));
                    pieces.push(Piece::Quoted(format!("/dev/fd/{}", self.machine.open(stream))));
                }
                Part::Arithmetic(expression) => {
                    let expression = self.text(expression);
                    pieces.push(Piece::Quoted(self.arithmetic(&expression)));
                }
                Part::Array(elements) => {
                    let items: Vec<String> = elements.iter().map(|element| self.text(element)).collect();
                    pieces.push(Piece::Quoted(format!("({})", items.join(" "))));
                }
            }
            let added: usize = pieces[start..].iter().map(|piece| piece.text().len() + 1).sum();
            bytes += added;
            if !self.machine.afford(if bytes > crate::model::limits::TEXT_BYTES { bytes } else { added }) {
                return Vec::new();
            }
        }
        pieces
    }

    /// The unquoted start of a word, where `~` counts. It also does after `name=`, as in `dd of=~/x`.
    fn leading_text(&mut self, text: &str, rest: &[Part], pieces: &mut Vec<Piece>) {
        if let Some(program) =
            text.strip_prefix('=').filter(|name| self.is_zsh() && name_length(name) > 0 && rest.is_empty())
        {
            return pieces.push(Piece::Quoted(self.path_of_program(program)));
        }
        let name = name_length(text);
        let start = if name > 0 && text[name..].starts_with("=~") { name + 1 } else { 0 };
        let end = text[start..].find(['/', ':']).map(|slash| start + slash).or(rest.is_empty().then_some(text.len()));
        let user = end.and_then(|end| text[start..end].strip_prefix('~'));
        match (user.and_then(|user| self.tilde(user)), end) {
            (Some(folder), Some(end)) => {
                pieces.extend([Piece::Quoted(text[..start].to_owned() + &folder), Piece::Bare(text[end..].to_owned())])
            }
            _ => pieces.push(Piece::Bare(text.to_owned())),
        }
    }

    pub(super) fn tilde(&mut self, user: &str) -> Option<String> {
        let host = self.machine.disk.host;
        match user {
            "" => self.scalar("HOME").or_else(|| Some(host.home.as_str().to_owned())),
            "+" => Some(self.machine.cwd().as_str().to_owned()),
            "-" => self.scalar("OLDPWD"),
            _ if name_length(user) == 0 => None,
            _ if self.is_zsh()
                && let Some(folder) = self.scalar(user).filter(|it| it.starts_with('/')) =>
            {
                Some(folder)
            }
            _ if self.machine.is_remote() => Some(REMOTE_HOME.to_owned()),
            _ if host.var("USER").is_some_and(|name| name == user) => Some(host.home.as_str().to_owned()),
            _ => {
                let accounts = host.read(&WrittenPath::clean("/etc/passwd")).unwrap_or_default();
                let listed =
                    accounts.lines().find_map(|line| line.strip_prefix(user)?.strip_prefix(':')?.split(':').nth(4));
                let beside = host.home.parent().child(user);
                listed.map(str::to_owned).or_else(|| host.kind(&beside).map(|_| beside.as_str().to_owned()))
            }
        }
    }
}
