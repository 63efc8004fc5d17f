//! The library's functions that act on files.

use crate::analysis::inline::Language;
use crate::analysis::inline::eval::Interpreter;
use crate::analysis::inline::library::Action;
use crate::analysis::inline::value::{ARCHIVE, FILE, FOLDERS, PATH, SOCKET, Table, VISITED, Value, searched};
use crate::analysis::machine::process::WriteMode;
use crate::host::Made;
use crate::model::effect::Access;
use crate::model::path;
use crate::model::path::{Kind, LastLink, WrittenPath};
use crate::model::text::{self};
use crate::model::tree::PathPattern;
use crate::model::tree::{Test, Tree};
use crate::pattern::glob;
use std::rc::Rc;

/// What a wildcard does with names that start with a dot.
#[derive(Clone, Copy, PartialEq)]
pub enum Dotted {
    Matched,
    Skipped,
}

impl Interpreter<'_> {
    pub(super) fn read(&mut self, access: Access, path: &str, tree: Option<Tree>) -> Value {
        Value::text(match path {
            "0" | "/dev/stdin" | "php://stdin" => self.process.stdin(),
            url if url.starts_with("http://") || url.starts_with("https://") => self.process.connect(url),
            _ => Some(self.process.access(access, path, tree))
                .filter(|it| !it.is_empty())
                .unwrap_or(text::UNKNOWN.into()),
        })
    }

    pub(super) fn open(&mut self, path: &str, mode: &str) -> Value {
        if mode.contains(['w', 'a', 'x']) {
            self.process.write(path, "", if mode.contains('w') { WriteMode::Replace } else { WriteMode::Append });
            return Value::Object(FILE, path.into());
        }
        let content = self.read(Access::Read, path, None);
        if mode.contains('+') {
            self.process.write(path, text::UNKNOWN, WriteMode::Replace);
        }
        content
    }

    pub(super) fn on_path(&mut self, action: Action, path: &str, second: Option<Value>, arguments: &Table) -> Value {
        let is_recursive = self.is_set(arguments, &["recursive"]);
        let other = second.as_ref().map(|second| self.string(second));
        let is_folder = |interpreter: &Self, path: &str| {
            interpreter.process.locate(path, LastLink::Follow).kind == Some(Kind::Folder)
        };
        match action {
            Action::Touch(access) => return self.read(access, path, is_recursive.then(Tree::all)),
            Action::TouchTree(access) => return self.read(access, path, Some(Tree::all())),
            Action::Pack => {
                let content = self.read(Access::Read, path, is_folder(self, path).then(Tree::all));
                if let Some(Value::Object(ARCHIVE, archive)) = &second {
                    let packed = self.origins([&content]);
                    self.process.write(archive, &packed, WriteMode::Append);
                }
                return content;
            }
            Action::Open | Action::Make(ARCHIVE) => {
                let flags = second.as_ref().map_or(&[][..], Value::alternatives);
                let writes = flags.iter().any(|flag| {
                    matches!(flag, Value::Library(name) if ["WR", "TRUNC", "CREAT", "APPEND"].iter().any(|it| name.contains(it)))
                });
                let mode = other.as_deref().and_then(|mode| mode.split([':', '|']).next()).filter(|it| it.len() < 5);
                let mode = if writes || self.is_set(arguments, &["write"]) { "w" } else { mode.unwrap_or("r") };
                let file = self.open(path, mode);
                return if action == Action::Open { file } else { Value::Object(ARCHIVE, self.string(&file)) };
            }
            Action::Make(kind) => return Value::Object(kind, path.into()),
            Action::Write | Action::Append | Action::Save => {
                let flag = self.option(arguments, &["flag", "flags", "mode"]);
                let appends = action == Action::Append
                    || self.is_set(arguments, &["append"])
                    || flag.as_ref().and_then(Value::as_str).is_some_and(|flag| flag.starts_with('a'));
                let content = if action == Action::Save { None } else { other };
                self.process.write(
                    path,
                    content.as_deref().unwrap_or(text::UNKNOWN),
                    if appends { WriteMode::Append } else { WriteMode::Replace },
                );
                return Value::Object(FILE, path.into());
            }
            Action::Download => {
                let content = self.process.connect(path);
                other.inspect(|target| self.process.write(target, &content, WriteMode::Replace));
            }
            Action::Copy | Action::Move | Action::Link => {
                let mut target = self.path(&second.unwrap_or(Value::Nothing));
                let tree = is_folder(self, path).then(Tree::all);
                if is_folder(self, &target) && (tree.is_none() || action == Action::Move) {
                    target = path::join(&target, path::name(path));
                }
                let made = match action {
                    Action::Link => Made::Link(WrittenPath::with_gaps(path)),
                    _ => Made::Copy(self.process.locate(path, LastLink::Follow).real),
                };
                if action != Action::Link {
                    self.process.access(if action == Action::Copy { Access::Read } else { Access::Move }, path, tree);
                }
                self.process.access(Access::Write, &target, None);
                self.process.make(&target, made);
            }
            Action::MakeFolder if !is_folder(self, path) => {
                self.process.access(Access::Append, path, None);
                self.process.make(path, Made::Folder);
            }
            Action::Chdir => self.process.chdir(path),
            Action::ExpandUser => {
                let path = self.expand_user(path);
                let path = other.map_or(path.clone(), |base| path::absolute(&base, &path));
                let is_object = matches!(arguments.items.first(), Some(Value::Object(..)));
                return if is_object { Value::Object(PATH, path.into()) } else { Value::text(path) };
            }
            Action::Include => {
                let (language, argv) = (self.language, [path.to_owned()]);
                self.process
                    .script(path, &mut |process, code| crate::analysis::inline::run(language, code, &argv, process));
            }
            Action::Names | Action::Entries => {
                self.process.access(Access::List, path, None);
                let mut names = if is_recursive { Vec::new() } else { self.process.names(path) };
                if is_recursive || names.len() > VISITED || !text::is_known(path) {
                    let prune = if is_recursive { Test::Always(false) } else { Test::Depth(1) };
                    names = vec![self.search(path, Test::Depth(1), prune)];
                }
                let is_whole = action == Action::Entries || self.is_set(arguments, &["full.names", "join"]);
                return self.list(names.into_iter().map(|name| match is_whole {
                    true => Value::Object(PATH, path::join(path, &name).into()),
                    false => Value::text(name),
                }));
            }
            Action::Walk => {
                self.process.access(Access::List, path, None);
                let [folders, files] = [Test::Is(Kind::Folder), !Test::Is(Kind::Folder)].map(|kind| {
                    let name = self.search(path, Test::All(vec![Test::Depth(1), kind]), Test::Always(false));
                    self.list([Value::text(name)])
                });
                let step = self.list([Value::Object(FOLDERS, path.into()), folders, files]);
                return self.list([step]);
            }
            Action::Glob => {
                let pattern = if self.language == Language::Perl { self.expand_user(path) } else { path.to_owned() };
                let dotted =
                    if self.is_set(arguments, &["include_hidden", "dot"]) { Dotted::Matched } else { Dotted::Skipped };
                let paths = self.glob(&pattern, dotted);
                return self.list(paths.into_iter().map(Value::text));
            }
            Action::GlobIn(prefix) => {
                let pattern = format!("{}/{prefix}{}", glob::escape(path), other.as_deref().unwrap_or("*"));
                let paths = self.glob(&pattern, Dotted::Matched);
                return self.list(paths.into_iter().map(|path| Value::Object(PATH, path.into())));
            }
            _ => {}
        }
        Value::unknown()
    }

    /// A name that stands for each path from `folder` to an entry that a search reaches.
    pub(super) fn search(&mut self, folder: &str, keep: Test, prune: Test) -> String {
        if searched(folder).is_some() || !text::is_resolved(folder) {
            return text::NAME.to_owned();
        }
        let paths = self.process.below(folder, Tree { keep, prune, start: folder.to_owned(), ..Tree::all() });
        paths.chars().next_back().map(String::from).unwrap_or_default()
    }

    pub(super) fn glob(&mut self, pattern: &str, dotted: Dotted) -> Vec<String> {
        let Some(wild) = pattern.find(['*', '?', '[']) else { return vec![glob::unescape(pattern).to_string()] };
        let (folder, rest) = match pattern[..wild].rfind('/') {
            Some(slash) => (glob::unescape(&pattern[..slash.max(1)]).to_string(), &pattern[slash + 1..]),
            None => (".".to_owned(), pattern),
        };
        self.process.access(Access::List, &folder, None);
        let is_recursive = rest.contains("**");
        if !is_recursive && text::is_known(pattern) {
            let mut paths = self.process.glob(pattern);
            if dotted == Dotted::Matched && rest.starts_with('*') {
                paths.extend(self.process.glob(&format!("{}.{rest}", &pattern[..pattern.len() - rest.len()])));
            }
            if paths.len() <= VISITED {
                return paths;
            }
        }
        let mut keep = vec![Test::Pattern(PathPattern::new(&format!("/{rest}")))];
        let mut prune = Vec::from_iter((!is_recursive).then(|| Test::Depth(rest.split('/').count())));
        if dotted == Dotted::Skipped && !rest.starts_with('.') && !rest.contains("/.") {
            keep.push(!Test::Name(".*".to_owned()));
            prune.push(Test::All(vec![Test::Depth(1), Test::Name(".*".to_owned())]));
        }
        vec![path::join(&folder, &self.search(&folder, Test::All(keep), Test::Any(prune)))]
    }

    pub(super) fn emit(&mut self, target: &Value, values: &[Value], end: &str) {
        let text = self.concat(values, "");
        let text = format!("{}{end}", self.string(&text));
        match target {
            Value::Object(SOCKET, _) => {
                self.process.expose(&text);
                self.process.upload(&text);
            }
            Value::Object(FILE, path) => self.process.write(path, &text, WriteMode::Append),
            Value::Text(path) if self.language == Language::R && !path.is_empty() => {
                let path = self.expand_user(path);
                self.process.write(&path, &text, WriteMode::Replace);
            }
            _ => self.process.print(&text),
        }
    }

    pub(super) fn open_perl(&mut self, arguments: &[Value]) -> Value {
        let words: Vec<Rc<str>> = arguments.iter().map(|value| self.string(value)).collect();
        let Some(first) = words.first().map(|first| first.trim()) else { return Value::Nothing };
        let rest = first.trim_start_matches(['<', '>', '+', '|', '&']).trim_end_matches('|').trim();
        if first.starts_with('|') || first.ends_with('|') {
            let command =
                if words.len() > 1 { Table::of(arguments[1..].to_vec()) } else { Table::of([Value::text(rest)]) };
            return self.perform(Action::Shell, &command);
        }
        if first.contains('&') {
            // Perl's sockets are plain handles, so any duplicate that follows a connection is taken for one.
            self.on_socket |= self.has_connected;
            return Value::unknown();
        }
        let modes = [(">>", "a"), (">", "w"), ("+", "r+")];
        let mode = modes.iter().find(|(sign, _)| first.starts_with(sign)).map_or("r", |(_, mode)| mode);
        let path = self.path(&arguments.get(1).cloned().unwrap_or(Value::text(rest)));
        self.open(&path, mode)
    }
}
