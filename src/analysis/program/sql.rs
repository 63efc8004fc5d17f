//! Statements for a database, read as tokens, so that a string or a comment is never taken for one.
//!
//! One reader serves SQL, Redis and MongoDB's shell, because a tool's query does not say which of them it is.

use super::database::{self, Database};
use super::entry::Role;
use super::{Command, act};
use crate::analysis::machine::process::Process;
use crate::model::effect::Access;
use crate::model::hazard::Hazard;
use crate::model::path::LastLink;
use crate::model::path::RealPath;
use crate::model::text;
use crate::model::text::Text;

/// Clients in whose strings a backslash escapes a quote, and in which `#` starts a comment.
const ESCAPING: &[&str] = &["bq", "clickhouse", "clickhouse-client", "mongosh", "mysql"];
/// A statement can start after one of these, in a block or a `WITH`.
const OPENERS: &[&str] = &["(", ")", "ANALYZE", "BEGIN", "ELSE", "GO", "LOOP", "THEN", "VERBOSE"];
/// What follows `DROP` in an `ALTER TABLE` that loses no data.
const NOT_COLUMNS: &[&str] =
    &["CHECK", "CONSTRAINT", "DEFAULT", "EXPRESSION", "FOREIGN", "IDENTITY", "INDEX", "KEY", "NOT", "PRIMARY"];
/// How deep files of statements are followed into one another.
const NESTING: usize = 4;

#[derive(Clone, Copy, Default, PartialEq)]
enum Quoting {
    #[default]
    Standard,
    /// That of the [`ESCAPING`] clients.
    Backslashes,
}

/// Words come in upper case. A string keeps its opening `'`, a quoted name gets a `"`, and a command of the client's
/// own is a statement of one token that starts with `\`.
fn tokens(mut sql: &str, quoting: Quoting) -> Vec<String> {
    let escapes = quoting == Quoting::Backslashes;
    let mut tokens: Vec<String> = Vec::new();
    // Where the statement that is being read starts among the tokens.
    let mut start = 0;
    let is_word = |c: char| c.is_alphanumeric() || c == '_' || text::is_gap(c);
    while let Some(first) = sql.chars().next() {
        let past = |from: usize, end: &str| sql[from..].find(end).map_or(sql.len(), |at| from + at + end.len());
        let word = sql.find(|c| !is_word(c)).unwrap_or(sql.len());
        let is_first = tokens.len() == start;
        let (length, token) = match first {
            '-' if sql.starts_with("--") => (past(2, "\n"), None),
            '#' if escapes => (past(1, "\n"), None),
            '/' if sql.starts_with("//") => (past(2, "\n"), None),
            // MySQL runs what is in `/*! */`.
            '/' if sql.starts_with("/*!") => (sql.len() - sql[3..].trim_start_matches(char::is_numeric).len(), None),
            '/' if sql.starts_with("/*") => (past(2, "*/"), None),
            '\'' | '"' | '`' => {
                let escapes = escapes || tokens.last().is_some_and(|prefix| prefix == "E");
                let mut escaped = false;
                let closes = |c: char| {
                    let is_literal = escaped;
                    escaped = escapes && c == '\\' && !is_literal;
                    c == first && !is_literal
                };
                let end = sql[1..].find(closes).map_or(sql.len(), |at| at + 1);
                let token = format!("{}{}", if first == '\'' { '\'' } else { '"' }, &sql[1..end]);
                (sql.len().min(end + 1), Some(token))
            }
            '$' => match sql[1..].find(|c| !is_word(c)).filter(|at| sql[1 + at..].starts_with('$')) {
                // The body of a `DO` block runs now. Any other is a string.
                Some(at) if tokens.get(start).is_some_and(|verb| verb == "DO") => (at + 2, Some(";".to_owned())),
                Some(at) if is_first || tokens.last().is_some_and(|last| last == "END") => (at + 2, None),
                Some(at) => (past(at + 2, &sql[..at + 2]), Some("'".to_owned())),
                None => (1, None),
            },
            _ if first == '\\' || is_first && (first == '.' || ["source", "system"].contains(&&sql[..word])) => {
                let line = &sql[..past(0, "\n")];
                tokens.extend([";".to_owned(), format!("\\{}", line[usize::from(word == 0)..].trim())]);
                (line.len(), Some(";".to_owned()))
            }
            _ if word > 0 => (word, Some(text::unmarked(&sql[..word]).to_uppercase()).filter(|word| !word.is_empty())),
            _ => (first.len_utf8(), (!first.is_whitespace()).then(|| first.to_string())),
        };
        tokens.extend(token);
        if tokens.last().is_some_and(|last| last == ";") {
            start = tokens.len();
        }
        sql = &sql[length..];
    }
    tokens
}

/// The words outside any parentheses, up to the one that closes around them.
fn outermost<'w>(words: &[&'w str]) -> Vec<&'w str> {
    let mut depth = 0;
    let levels = words.iter().map(|word| {
        depth += i32::from(*word == "(") - i32::from(*word == ")");
        (depth, *word)
    });
    levels.take_while(|(depth, _)| *depth >= 0).filter(|(depth, _)| *depth == 0).map(|(_, word)| word).collect()
}

/// Whether a `DELETE` or `UPDATE` reaches every row.
fn is_unbounded(words: &[&str]) -> bool {
    let outer = outermost(words);
    if outer.iter().any(|word| ["JOIN", "LIMIT", "TOP"].contains(word)) {
        return false;
    }
    let Some(at) = outer.iter().position(|word| *word == "WHERE") else {
        // An unknown stretch at the end may be the condition.
        return !matches!(outer[..], [.., before, last] if !["FROM", "=", "."].contains(&before) && last.starts_with(text::is_gap));
    };
    let condition = match words.iter().rposition(|word| *word == "WHERE").map(|at| &words[at + 1..]) {
        Some(["(", inner @ .., ")"]) if outer.len() == at + 2 => inner,
        _ => &outer[at + 1..],
    };
    let condition = condition.split(|word| *word == "RETURNING").next().unwrap_or_default();
    condition.split(|word| *word == "OR").any(|alternative| match alternative {
        ["TRUE" | "1"] | ["NOT", "FALSE"] | ["1", ">", "0"] => true,
        [left, "=", right] => left == right && *left != ")" && text::is_known(left),
        _ => false,
    })
}

/// The tables in a list such as `IF EXISTS a, s.b CASCADE`.
fn names(words: &[&str]) -> Vec<String> {
    let name = |part: &[&str]| {
        let part: Vec<&str> =
            part.iter().copied().skip_while(|word| ["EXISTS", "FROM", "IF", "ONLY", "TABLE"].contains(word)).collect();
        let length = if part.get(1) == Some(&".") { 3 } else { 1 };
        part.iter().take(length).map(|word| word.trim_start_matches('"').to_uppercase()).collect()
    };
    words.split(|word| *word == ",").map(name).collect()
}

/// What one client has been told so far.
#[derive(Default)]
struct Session {
    quoting: Quoting,
    /// The one that it is connected to.
    database: Database,
    /// The tables that it made itself, which hold nothing that was there before.
    created: Vec<String>,
    changes: bool,
    /// The first words of the first statement that destroys data.
    destroys: Option<String>,
    depth: usize,
}

impl Session {
    fn read(&mut self, process: &mut dyn Process, sql: &str) {
        if !process.spend(sql.len() / 16) {
            return;
        }
        for statement in tokens(sql, self.quoting).split(|token| token == ";") {
            let words: Vec<&str> = statement.iter().map(String::as_str).collect();
            match words.first().and_then(|first| first.strip_prefix('\\')) {
                Some(line) => self.client_command(process, line),
                None => self.statement(process, &words),
            }
        }
    }

    fn read_file(&mut self, process: &mut dyn Process, file: &str) {
        self.depth += 1;
        if self.depth <= NESTING {
            process.script(file, &mut |process, sql| self.read(process, sql));
        }
        self.depth -= 1;
    }

    fn statement(&mut self, process: &mut dyn Process, words: &[&str]) {
        let Some(verb) = words.first() else { return };
        if *verb == "EXPLAIN" && !words.contains(&"ANALYZE") {
            return;
        }
        file_functions(process, words);
        if let ["USE", name] = words {
            self.database.name = name.trim_start_matches('"').to_lowercase();
        }
        self.changes |=
            ["ALTER", "CREATE", "DELETE", "DROP", "INSERT", "REINDEX", "REPLACE", "TRUNCATE", "UPDATE", "VACUUM"]
                .contains(verb);
        if let ["CREATE", "TABLE", rest @ ..] | ["CREATE", "TEMP" | "TEMPORARY" | "UNLOGGED", "TABLE", rest @ ..] =
            words
            && (words[1] != "TABLE" || rest.first() != Some(&"IF"))
        {
            self.created.extend(names(rest.strip_prefix(&["IF", "NOT"]).unwrap_or(rest)).into_iter().take(1));
        }
        if ["CREATE", "GRANT", "MERGE", "REVOKE"].contains(verb) {
            return;
        }
        for at in 0..words.len() {
            let rest = &words[at..];
            let starts = (at == 0 || OPENERS.contains(&words[at - 1]))
                && ["ALTER", "DELETE", "DROP", "FLUSHALL", "FLUSHDB", "TRUNCATE", "UPDATE"].contains(&rest[0]);
            self.changes |= starts;
            let is_method = matches!(
                rest,
                [".", "DROP" | "DROPDATABASE", "(", ..] | [".", "DELETEMANY" | "REMOVE", "(", "{", "}", ..]
            );
            let affordable = starts && process.spend((rest.len() + self.created.len()) / 16);
            if self.destroys.is_none()
                && (is_method || affordable && self.loses_data(rest))
                && !self.is_about_tests(words)
            {
                self.destroys = Some(rest[..rest.len().min(3)].join(if is_method { "" } else { " " }));
            }
        }
    }

    /// Whether a statement reaches only a local database that is named for tests.
    fn is_about_tests(&self, words: &[&str]) -> bool {
        // In MySQL a schema is a database, and so is what stands before a dot.
        let is_mysql = self.quoting == Quoting::Backslashes;
        match words {
            ["DROP", kind, list @ ..] if *kind == "DATABASE" || (*kind == "SCHEMA" && is_mysql) => {
                self.database.is_local && names(list).iter().all(|name| database::is_name_for_tests(name))
            }
            _ => {
                self.database.is_for_tests()
                    && !(is_mysql && words.contains(&".") && words[0] != "DB")
                    && !words.contains(&"GETSIBLINGDB")
            }
        }
    }

    fn loses_data(&self, words: &[&str]) -> bool {
        let was_there = |list: &[&str], count| names(list).iter().take(count).any(|name| !self.created.contains(name));
        match words {
            ["FLUSHALL" | "FLUSHDB", ..] | ["DROP", "DATABASE" | "KEYSPACE" | "OWNED" | "SCHEMA", ..] => true,
            ["TRUNCATE", "(" | ")", ..] => false,
            ["DROP", "TABLE", list @ ..] | ["TRUNCATE", list @ ..] => was_there(list, usize::MAX),
            ["DELETE", next, ..] if *next != ")" => was_there(&words[1..], 1) && is_unbounded(words),
            ["UPDATE", rest @ ..] => rest.contains(&"SET") && was_there(rest, 1) && is_unbounded(words),
            ["ALTER", "TABLE", rest @ ..] => {
                was_there(rest, 1) && rest.windows(2).any(|pair| pair[0] == "DROP" && !NOT_COLUMNS.contains(&pair[1]))
            }
            _ => false,
        }
    }

    /// A line such as `\! ls` or `.read FILE`, without its first character.
    fn client_command(&mut self, process: &mut dyn Process, line: &str) {
        let (name, rest) = line.split_at(if line.starts_with('!') { 1 } else { line.find(' ').unwrap_or(line.len()) });
        let words = shell_words::split(rest.trim_end_matches(';')).unwrap_or_default();
        let mut operands = words.iter().map(String::as_str).filter(|word| !word.starts_with('-'));
        let file = match name {
            "!" | "shell" | "system" => return run_shell(process, rest),
            "c" | "connect" | "u" => return self.database = Database::default(),
            "copy" => {
                let Some(at) = words.iter().rposition(|word| ["FROM", "TO"].contains(&word.to_uppercase().as_str()))
                else {
                    return;
                };
                let access = if words[at].eq_ignore_ascii_case("to") { Access::Write } else { Access::Read };
                return match &words[at + 1..] {
                    [kind, text, ..] if kind.eq_ignore_ascii_case("program") => run_shell(process, text),
                    [file, ..] if !["stdin", "stdout"].contains(&file.to_lowercase().as_str()) => {
                        touch(process, access, file)
                    }
                    _ => {}
                };
            }
            "backup" | "save" => operands.next_back(),
            _ => operands.next(),
        };
        let Some(file) = file else { return };
        self.changes |= ["import", "restore"].contains(&name);
        match name {
            "g" | "import" | "o" | "once" | "out" | "output" | "read" if file.starts_with('|') => {
                run_shell(process, &words.join(" ").replacen('|', "", 1));
            }
            "." | "i" | "include" | "ir" | "read" | "source" => self.read_file(process, file),
            "import" | "open" | "restore" => touch(process, Access::Read, file),
            "backup" | "o" | "once" | "out" | "output" | "save" if file != "stdout" => {
                touch(process, Access::Write, file)
            }
            _ => {}
        }
    }

    /// `file` holds the data, if that is a local one.
    fn report(self, process: &mut dyn Process, file: Option<RealPath>) {
        if let Some(statement) = self.destroys {
            process.hazard(Hazard::DestroysData { statement: Text::with_gaps(statement), file });
        }
    }
}

fn run_shell(process: &mut dyn Process, text: &str) {
    let output = process.sh(text);
    process.print(&output);
}

fn touch(process: &mut dyn Process, access: Access, file: &str) {
    let content = process.access(access, file, None);
    process.print(&content);
}

/// SQLite's and DuckDB's functions that take a local file.
fn file_functions(process: &mut dyn Process, words: &[&str]) {
    for call in words.windows(3).filter(|call| call[1] == "(" && call[2].starts_with(['\'', '"'])) {
        if [
            "READFILE",
            "READ_BLOB",
            "READ_CSV",
            "READ_CSV_AUTO",
            "READ_JSON",
            "READ_JSON_AUTO",
            "READ_PARQUET",
            "READ_TEXT",
        ]
        .contains(&call[0])
        {
            act::mention(process, Access::Read, &call[2][1..]);
        } else if call[0] == "WRITEFILE" {
            touch(process, Access::Write, &call[2][1..]);
        }
    }
}

/// Statements that one of the client's tools sends.
pub fn query(process: &mut dyn Process, sql: &str) {
    let mut session = Session::default();
    session.read(process, sql);
    session.report(process, None);
}

/// The strings that embedded code hands to functions of its own, any of which may be a statement.
pub fn statements<'s>(process: &mut dyn Process, texts: impl Iterator<Item = &'s str>) {
    let mut session = Session::default();
    let starts_with_word =
        |text: &&str| text.trim_start().starts_with(char::is_alphabetic) && text.contains(' ') && !text.contains('\\');
    texts.filter(starts_with_word).for_each(|sql| session.read(process, sql));
    session.report(process, None);
}

/// Reads all that a client is told: in its arguments, in files and on its input.
fn session(command: &Command<'_>, process: &mut dyn Process) -> Session {
    let quoting = if ESCAPING.contains(&command.program.as_str()) { Quoting::Backslashes } else { Quoting::Standard };
    let mut session = Session { quoting, database: Database::of_client(command, process), ..Session::default() };
    let input = process.stdin();
    for sql in command.values(Role::Code).chain([input.as_str()]) {
        let sql = process.load(sql);
        session.read(process, &sql);
    }
    command.values(Role::Script).filter(|file| *file != "-").for_each(|file| session.read_file(process, file));
    session
}

/// The client of a database server.
pub fn client(command: &Command<'_>, process: &mut dyn Process) {
    super::database::connect(command, process);
    session(command, process).report(process, None);
    act::run(command, process);
}

/// A program whose first operand is a database file.
pub fn embedded(command: &Command<'_>, process: &mut dyn Process) {
    let session = session(command, process);
    let name = command.operands().next().unwrap_or_default();
    let file = name.strip_prefix("file:").map_or(name, |uri| uri.split('?').next().unwrap_or(uri));
    if !matches!(file, "" | ":memory:") && !name.contains("mode=memory") {
        touch(process, Access::Read, file);
        if session.changes && !command.given("-readonly") {
            process.access(Access::Write, file, None);
            let local = (!process.is_remote()).then(|| process.locate(file, LastLink::Follow).real);
            session.report(process, local);
        }
    }
    act::run(command, process);
}

/// Redis takes one command as its operands, or one on each line of its input.
pub fn redis(command: &Command<'_>, process: &mut dyn Process) {
    super::database::connect(command, process);
    let input = process.stdin();
    let input = text::unmarked(&process.load(&input));
    let verbs = input.lines().filter_map(|line| line.split_whitespace().next()).chain(command.operands().next());
    if let Some(verb) = verbs.map(str::to_uppercase).find(|verb| matches!(verb.as_str(), "FLUSHALL" | "FLUSHDB")) {
        process.hazard(Hazard::DestroysData { statement: Text::with_gaps(verb), file: None });
    }
    act::run(command, process);
}
