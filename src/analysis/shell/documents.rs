//! Taking the content of files out of shell text, for a record that is to keep the commands alone.
//!
//! A here-document or here-string is followed from program to program, and is kept only where it may be run as code.
//! A program that is not known here may run it, wherever its output goes.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

use super::syntax::{self, Command, Descriptor, Dialect, Direction, Form, List, Part, Pipeline, Word};
use crate::analysis::machine::name_length;
use crate::model::path;

/// These put their input into files.
const WRITERS: &[&str] = &["apply", "apply_patch", "applypatch", "cp", "dd", "install", "patch", "sponge", "tee"];
/// These print their input, changed or not.
#[rustfmt::skip]
const FILTERS: &[&str] = &[
    "autopep8", "awk", "base64", "black", "cat", "clang-format", "column", "cut", "envsubst", "expand", "fmt", "fold",
    "gofmt", "grep", "gzip", "head", "iconv", "jq", "pandoc", "prettier", "ruff", "rustfmt", "sed", "shfmt", "sort", "tac",
    "tail", "tr", "uniq", "xmllint", "xxd", "yq",
];
/// These hand their input to a program or a subcommand that a later word names.
#[rustfmt::skip]
const CARRIERS: &[&str] = &[
    "bunx", "busybox", "command", "doas", "docker", "env", "exec", "git", "kubectl", "nice", "nohup", "npx", "podman", "ssh",
    "sudo", "timeout", "uvx",
];
/// These leave their input to the next command.
const PREPARATIONS: &[&str] = &["cd", "echo", "local", "mkdir", "printf", "set", "shift", "umask"];
const SHELLS: &[&str] = &["ash", "bash", "dash", "ksh", "sh", "zsh"];
/// Scripts within scripts that are looked into.
const DEEPEST: usize = 8;
/// These print their arguments.
const PRINTERS: &[&str] = &["echo", "printf"];
/// How the lines of a patch start that name its files.
const PATCH_HEADER: &str = "*** ";

/// What becomes of a text. Of several fates, the last in this order counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fate {
    Shown,
    Stored,
    MayRun,
}

/// `source` without the here-documents and here-strings that are mere text, but with the commands that the shell runs to fill them in.
pub fn without_written_documents(source: &str) -> String {
    if !source.contains("<<") {
        return source.to_owned();
    }
    let dropped = contents(source, 0);
    source.char_indices().filter(|(at, _)| !dropped[*at]).map(|(_, c)| c).collect()
}

/// Where `source` has here-documents that are no script of a shell's, in order.
pub fn documents_of_programs(source: &str) -> Vec<Range<usize>> {
    let documents = Search::through(source, 0).documents.into_values();
    documents.filter(|document| !document.is_script).map(|document| document.lines).collect()
}

/// How many commands `source` has, those in substitutions included.
pub fn count_commands(source: &str) -> usize {
    Search::through(source, 0).commands
}

/// Whether shell text starts a job in the background, at any depth.
pub fn starts_a_job(source: &str) -> bool {
    fn has_job(list: &List) -> bool {
        let commands = || pipelines(list).flat_map(|pipeline| &pipeline.commands);
        list.iter().any(|job| job.background) || commands().flat_map(lists_in).any(has_job)
    }
    source.replace("&&", "").contains('&') && has_job(&parse(source))
}

/// For each byte of `source`, whether it is the content of a file.
fn contents(source: &str, depth: usize) -> Vec<bool> {
    if !source.contains("<<") || depth >= DEEPEST {
        return vec![false; source.len()];
    }
    let mut search = Search::through(source, depth);
    std::mem::take(&mut search.documents).values().for_each(|document| search.document(document));
    search.here_strings();
    search.quoted_scripts();
    search.dropped
}

fn parse(source: &str) -> List {
    match syntax::parse(source, Dialect::Bash) {
        (list, None) => list,
        (list, Some(_)) => std::cmp::max_by_key(syntax::parse(source, Dialect::Zsh).0, list, Vec::len),
    }
}

struct Document {
    lines: Range<usize>,
    expands: bool,
    fate: Fate,
    is_script: bool,
}

/// What becomes of each function's input, for each [`Fate`] of its output.
type Functions = HashMap<String, [Fate; 3]>;

#[derive(Default)]
struct Search<'s> {
    source: &'s str,
    depth: usize,
    dropped: Vec<bool>,
    /// Of each script that a shell is handed as a word, the piece of text that opens a here-document.
    scripts: Vec<String>,
    /// By where they start.
    documents: BTreeMap<usize, Document>,
    /// The fate of each here-string, by its literal pieces.
    strings: HashMap<Vec<String>, Fate>,
    /// `exec` has led a descriptor to a process, which may run whatever is printed.
    prints_to_process: bool,
    functions: Functions,
    /// The fates of each function's output.
    calls: BTreeSet<(String, Fate)>,
    /// How often each variable is printed into a file.
    stored_uses: HashMap<String, usize>,
    /// The variables that are used for nothing else.
    stored_variables: BTreeSet<String>,
    commands: usize,
}

impl<'s> Search<'s> {
    fn through(source: &'s str, depth: usize) -> Search<'s> {
        // What stands in backticks or in another here-document is parsed as a text of its own, and has its places in that.
        // Behind a margin as long as the source, the places in the source itself cannot be taken for those.
        let list = parse(&(" ".repeat(source.len()) + source));
        let fresh = || Search { source, depth, dropped: vec![false; source.len()], ..Search::default() };
        // Where a variable or a function's output goes shows only after its text has been passed.
        let mut first = fresh();
        first.list(&list, Fate::Shown);
        let mut uses = HashMap::new();
        for after in source.split('$').skip(1).map(|after| after.trim_start_matches('{')) {
            *uses.entry(&after[..name_length(after)]).or_insert(0) += 1;
        }
        let only_stored = first.stored_uses.into_iter().filter(|(name, count)| uses.get(name.as_str()) == Some(count));
        let mut second =
            Search { calls: first.calls, stored_variables: only_stored.map(|(name, _)| name).collect(), ..fresh() };
        second.list(&list, if first.prints_to_process { Fate::MayRun } else { Fate::Shown });
        second
    }

    fn list(&mut self, list: &List, output: Fate) {
        for pipeline in pipelines(list) {
            let is_redirected = pipeline.commands.last().is_some_and(|it| output_fate(it, Fate::Shown) != Fate::Shown);
            let (mut output, mut feeds_shell) = (if is_redirected { Fate::Shown } else { output }, false);
            for command in pipeline.commands.iter().rev() {
                let filled = variables_read(command);
                let input = if !filled.is_empty() && filled.iter().all(|name| self.stored_variables.contains(*name)) {
                    Fate::Stored
                } else {
                    input_fate(command, output, self.depth, &self.functions)
                };
                feeds_shell = is_shell(command) || (feeds_shell && program(words(command)) == Some("cat"));
                self.redirects(command, input, feeds_shell);
                self.command(command, output);
                output = input;
            }
        }
    }

    fn redirects(&mut self, command: &Command, input: Fate, is_script: bool) {
        let margin = self.source.len();
        for redirect in &command.redirects {
            if let Some(body) = redirect.body.get().filter(|body| body.lines.start > margin) {
                let lines = body.lines.start - margin..body.lines.end - margin;
                self.documents.insert(lines.start, Document { lines, expands: body.expands, fate: input, is_script });
            }
            let Some(target) = redirect.target.get() else { continue };
            let is_string = redirect.direction == Direction::HereString;
            if is_string {
                let fate = self.strings.entry(owned_pieces(target)).or_insert(input);
                *fate = input.max(*fate);
            }
            let is_exec = names(words(command)).eq(["exec"]);
            self.prints_to_process |= is_exec && matches!(target[..], [Part::Process { .. }]);
            self.word(target, if is_string { input } else { Fate::MayRun });
        }
    }

    fn command(&mut self, command: &Command, onward: Fate) {
        self.commands += 1;
        let mut output = output_fate(command, onward);
        match &command.form {
            Form::Function { name, body } => {
                let fates = [Fate::Shown, Fate::Stored, Fate::MayRun];
                self.functions.insert(name.clone(), fates.map(|it| input_fate(body, it, self.depth, &self.functions)));
                let of_calls = fates.into_iter().rfind(|fate| self.calls.contains(&(name.clone(), *fate)));
                output = output_fate(body, of_calls.unwrap_or(Fate::Shown));
            }
            Form::Simple { assignments, words } => {
                for assignment in assignments {
                    let is_stored = words.is_empty() && self.stored_variables.contains(&assignment.name);
                    self.word(&assignment.value, if is_stored { Fate::Stored } else { Fate::MayRun });
                }
                let name = names(words).next().unwrap_or_default();
                if self.functions.contains_key(name) {
                    self.calls.insert((name.to_owned(), output));
                }
                let prints = PRINTERS.contains(&name) && !self.functions.contains_key(name);
                words.iter().for_each(|word| self.word(word, if prints { output } else { Fate::MayRun }));
                let pieces = script(words).map(|word| literal_pieces(word)).unwrap_or_default();
                self.scripts.extend(pieces.into_iter().find(|piece| piece.contains("<<")).map(str::to_owned));
            }
            _ => {}
        }
        lists_in(command).into_iter().for_each(|list| self.list(list, output));
    }

    /// `fate` is that of the word's text.
    fn word(&mut self, word: &[Part], fate: Fate) {
        for part in word {
            match part {
                Part::Double(inner) => self.word(inner, fate),
                Part::Command(list) => self.list(list, fate),
                Part::Process { list, .. } => self.list(list, Fate::MayRun),
                Part::Parameter(parameter) => {
                    if fate == Fate::Stored {
                        *self.stored_uses.entry(parameter.name.clone()).or_default() += 1;
                    }
                    parameter.operands.iter().for_each(|operand| self.word(operand, Fate::MayRun));
                }
                Part::Arithmetic(inner) => self.word(inner, Fate::MayRun),
                Part::Array(items) => items.iter().for_each(|item| self.word(item, Fate::MayRun)),
                Part::Bare(_) | Part::Quoted(_) => {}
            }
        }
    }

    /// What a script within a script prints may be run further out.
    fn is_mere_text(&self, fate: Fate) -> bool {
        fate == Fate::Stored || (fate == Fate::Shown && self.depth == 0)
    }

    /// The tree has no places of words, so each is sought after a `<<<`. Only what stands in quotes goes.
    fn here_strings(&mut self) {
        let (source, mut done) = (self.source, 0);
        for (at, operator) in source.match_indices("<<<") {
            if at < done || self.strings.is_empty() {
                continue;
            }
            let start = source.len() - source[at + operator.len()..].trim_start_matches([' ', '\t']).len();
            let (quoted, end) = quoted_parts(source, start);
            done = end;
            let list = parse(&format!(": {}", &source[at..end]));
            let word = pipelines(&list).next().and_then(|it| it.commands.first()?.redirects.first()?.target.get());
            let pieces = word.map(|word| owned_pieces(word)).filter(|pieces| !pieces.concat().is_empty());
            if pieces.and_then(|pieces| self.strings.get(&pieces)).is_some_and(|fate| self.is_mere_text(*fate)) {
                for range in quoted {
                    self.dropped[range.clone()].fill(true);
                    if source[..range.start].ends_with('"') {
                        self.keep_substitutions(range);
                    }
                }
            }
        }
    }

    fn document(&mut self, Document { lines, expands, fate, is_script }: &Document) {
        if self.is_mere_text(*fate) {
            let text = &self.source[lines.clone()];
            let is_patch = text.trim_start().starts_with("*** Begin Patch");
            let mut at = lines.start;
            for line in text.split_inclusive('\n') {
                self.dropped[at..at + line.len()].fill(!(is_patch && line.starts_with(PATCH_HEADER)));
                at += line.len();
            }
        } else if *is_script {
            self.script(lines.clone(), if *expands { "$`\\" } else { "" });
        }
        if *expands {
            self.keep_substitutions(lines.clone());
        }
    }

    /// The tree has no places of words, so a script is sought among the quoted texts of the source.
    fn quoted_scripts(&mut self) {
        let (source, mut done) = (self.source, 0);
        for (at, quote) in source.match_indices(['"', '\'']) {
            if at < done || self.scripts.is_empty() || !source[..at].ends_with(' ') {
                continue;
            }
            let escapes = if quote == "\"" { "$`\\\"" } else { "" };
            let rest = &source[at + 1..];
            let mut characters = unescaped(rest, escapes);
            let Some((end, _)) = characters.find(|(place, _)| &rest[place.clone()] == quote) else { continue };
            let text = String::from_iter(unescaped(&rest[..end.start], escapes).map(|(_, c)| c));
            if text.contains("<<") && self.scripts.iter().any(|piece| text.contains(piece)) {
                let range = at + 1..at + 1 + end.start;
                done = range.end + 1;
                self.script(range.clone(), escapes);
                if quote == "\"" {
                    self.keep_substitutions(range);
                }
            }
        }
    }

    fn script(&mut self, range: Range<usize>, escapes: &str) {
        let written = &self.source[range.clone()];
        let text = String::from_iter(unescaped(written, escapes).map(|(_, c)| c));
        let dropped = contents(&text, self.depth + 1);
        for ((place, _), (at, _)) in unescaped(written, escapes).zip(text.char_indices()) {
            self.dropped[range.start + place.start..range.start + place.end].fill(dropped[at]);
        }
    }

    /// Each keeps the end of its line too, so that the delimiter still starts one.
    fn keep_substitutions(&mut self, range: Range<usize>) {
        let (text, dropped) = (&self.source[range.clone()], &mut self.dropped[range]);
        let mut line_end = 0;
        for substitution in syntax::substitutions(text) {
            if line_end < substitution.end {
                line_end = text[substitution.end..].find('\n').map_or(text.len(), |at| substitution.end + at);
            }
            dropped[substitution].fill(false);
            dropped[line_end..text.len().min(line_end + 1)].fill(false);
        }
    }
}

/// Each character and where it is written, if a backslash escapes those in `escapes`.
fn unescaped(text: &str, escapes: &str) -> impl Iterator<Item = (Range<usize>, char)> {
    let mut characters = text.char_indices().peekable();
    std::iter::from_fn(move || {
        let (start, first) = characters.next()?;
        let (at, c) =
            characters.next_if(|(_, next)| first == '\\' && escapes.contains(*next)).unwrap_or((start, first));
        Some((start..at + c.len_utf8(), c))
    })
}

/// What stands in quotes in the word at `start`, and where that word ends.
fn quoted_parts(source: &str, start: usize) -> (Vec<Range<usize>>, usize) {
    let (mut parts, mut at) = (Vec::new(), start);
    while let Some((place, c)) = unescaped(&source[at..], "\\\"' ").next() {
        let written = &source[at..at + place.end];
        if written.starts_with(|c: char| c.is_whitespace() || ";&|<>()`".contains(c)) {
            break;
        }
        let is_after_dollar = source[..at].ends_with('$');
        at += written.len();
        if matches!(written, "\"" | "'") {
            let escapes = if c == '"' || is_after_dollar { "\\\"'" } else { "" };
            let rest = &source[at..];
            let Some((end, _)) = unescaped(rest, escapes).find(|(place, _)| &rest[place.clone()] == written) else {
                break;
            };
            parts.push(at..at + end.start);
            at += end.end;
        }
    }
    (parts, at)
}

/// The variables that a command fills from its input, or a loop in its condition.
fn variables_read(command: &Command) -> Vec<&str> {
    if let Form::While { condition, .. } = &command.form {
        return pipelines(condition).next().and_then(|it| it.commands.first()).map(variables_read).unwrap_or_default();
    }
    let mut words = words(command).iter().filter_map(|word| syntax::bare(word));
    let is_reader = matches!(words.next(), Some("read" | "mapfile" | "readarray"));
    words.filter(|word| is_reader && !word.starts_with('-')).collect()
}

fn pipelines(list: &List) -> impl Iterator<Item = &Pipeline> {
    list.iter().flat_map(|job| [&job.first].into_iter().chain(job.rest.iter().map(|(_, pipeline)| pipeline)))
}

fn lists_in(command: &Command) -> Vec<&List> {
    match &command.form {
        Form::Group(body) | Form::Subshell(body) | Form::For { body, .. } | Form::Count { body, .. } => vec![body],
        Form::If { branches, otherwise } => {
            branches.iter().flat_map(|(test, body)| [test, body]).chain([otherwise]).collect()
        }
        Form::While { condition, body, .. } => vec![condition, body],
        Form::Case { arms, .. } => arms.iter().map(|arm| &arm.body).collect(),
        Form::Always { body, cleanup } => vec![body, cleanup],
        Form::Function { body, .. } | Form::Anonymous { body, .. } => lists_in(body),
        Form::Simple { .. } | Form::Test(_) | Form::Arithmetic(_) => Vec::new(),
    }
}

/// What becomes of a command's output, if `onward` is what would without its redirections.
fn output_fate(command: &Command, onward: Fate) -> Fate {
    let redirect = command.redirects.iter().rfind(|redirect| {
        matches!(redirect.direction, Direction::Out | Direction::Append)
            && matches!(redirect.descriptor, Descriptor::Number(1) | Descriptor::Outputs)
    });
    match redirect.and_then(|redirect| redirect.target.get()).map(Vec::as_slice) {
        Some([Part::Process { .. }]) => Fate::MayRun,
        Some([Part::Bare(device)]) if device.starts_with("/dev/") => onward,
        // zsh feeds both the file and the pipe.
        Some(_) if onward != Fate::MayRun => Fate::Stored,
        _ => onward,
    }
}

fn input_fate(command: &Command, onward: Fate, depth: usize, functions: &Functions) -> Fate {
    let output = output_fate(command, onward);
    let words = match &command.form {
        Form::Simple { words, .. } => words,
        Form::Group(list) | Form::Subshell(list) => return list_input_fate(list, output, depth, functions),
        _ => return Fate::MayRun,
    };
    if let Some(fates) = words.first().and_then(|name| functions.get(syntax::bare(name)?)) {
        return fates[output as usize];
    }
    let has = |wanted: &str| words.iter().any(|word| syntax::bare(word) == Some(wanted));
    let is_file = |word: &Word| !syntax::bare(word).is_some_and(|word| word.starts_with('-') || word == "/dev/stdin");
    match (program(words), script(words)) {
        // zsh runs `cat` for redirections alone.
        _ if words.is_empty() => output,
        (Some("awk" | "jq" | "sed"), _) if has("-f") => Fate::MayRun,
        (Some("awk"), _) if words.iter().any(|word| literal_pieces(word).concat().contains("system")) => Fate::MayRun,
        (Some("cat"), _) if matches!(&words[..], [cat, file] if syntax::bare(cat) == Some("cat") && is_file(file)) => {
            Fate::MayRun
        }
        (Some("cp" | "install"), _) if !has("/dev/stdin") => Fate::MayRun,
        (Some("tee"), _) if output == Fate::MayRun => Fate::MayRun,
        (Some(name), _) if WRITERS.contains(&name) => Fate::Stored,
        (Some(name), _) if FILTERS.contains(&name) => output,
        (_, Some(script)) if depth < DEEPEST => {
            list_input_fate(&parse(&literal_pieces(script).join("_")), output, depth + 1, functions)
        }
        _ => Fate::MayRun,
    }
}

fn list_input_fate(list: &List, output: Fate, depth: usize, functions: &Functions) -> Fate {
    let prepares = |command: &Command| match names(words(command)).next() {
        Some(name) => PREPARATIONS.contains(&name),
        None => matches!(&command.form, Form::Simple { assignments, .. } if !assignments.is_empty()),
    };
    pipelines(list).find(|pipeline| !pipeline.commands.iter().all(prepares)).map_or(Fate::MayRun, |reader| {
        reader.commands.iter().rfold(output, |onward, command| input_fate(command, onward, depth, functions))
    })
}

fn words(command: &Command) -> &[Word] {
    if let Form::Simple { words, .. } = &command.form { words } else { &[] }
}

fn names(words: &[Word]) -> impl Iterator<Item = &str> {
    words.iter().map(|word| syntax::bare(word).map_or("", path::name))
}

/// The program that gets the input. Behind a carrier, only one that is listed here is found.
fn program(words: &[Word]) -> Option<&str> {
    let first = names(words).next()?;
    let is_listed = |name: &&str| [WRITERS, FILTERS, SHELLS].iter().any(|list| list.contains(name));
    if CARRIERS.contains(&first) { names(words).find(is_listed) } else { Some(first) }
}

/// Whether it runs its input as a script.
fn is_shell(command: &Command) -> bool {
    let words = words(command);
    let is_login = names(words).next() == Some("ssh") && words.len() == 2;
    is_login || (program(words).is_some_and(|name| SHELLS.contains(&name)) && script(words).is_none())
}

/// The word that a command hands to a shell, here or on another machine.
fn script(words: &[Word]) -> Option<&Word> {
    let is_script_option = |word: &Word| syntax::bare(word).is_some_and(|it| it.starts_with('-') && it.ends_with('c'));
    match program(words) {
        Some(name) if SHELLS.contains(&name) => words.iter().skip_while(|word| !is_script_option(word)).nth(1),
        None if names(words).next() == Some("ssh") => words.last().filter(|word| syntax::bare(word).is_none()),
        _ => None,
    }
}

fn owned_pieces(word: &[Part]) -> Vec<String> {
    literal_pieces(word).into_iter().map(str::to_owned).collect()
}

/// The text of a word, in the pieces that its quotes and expansions leave.
fn literal_pieces(word: &[Part]) -> Vec<&str> {
    let pieces = word.iter().flat_map(|part| match part {
        Part::Bare(text) | Part::Quoted(text) => vec![text.as_str()],
        Part::Double(inner) => literal_pieces(inner),
        _ => vec![""],
    });
    pieces.collect()
}
