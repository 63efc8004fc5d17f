//! Statements for a database, read as tokens, so that a string or a comment is never taken for one.

use crate::effect::Hazard;
use crate::process::Process;

/// The words of `sql` in upper case, with `;` between statements. A string or quoted name is one `'`.
fn tokens(mut sql: &str) -> Vec<String> {
    let mut tokens = Vec::new();
    while let Some(first) = sql.chars().next() {
        let past = |from: usize, end: &str| sql[from..].find(end).map_or(sql.len(), |at| from + at + end.len());
        let word = sql.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(sql.len());
        let (length, token) = match first {
            '-' if sql.starts_with("--") => (past(2, "\n"), None),
            '/' if sql.starts_with("/*") => (past(2, "*/"), None),
            '\'' | '"' | '`' => (past(1, &sql[..1]), Some("'".to_owned())),
            ';' => (1, Some(";".to_owned())),
            _ if word > 0 => (word, Some(sql[..word].to_uppercase())),
            _ => (first.len_utf8(), None),
        };
        tokens.extend(token);
        sql = &sql[length..];
    }
    tokens
}

/// Notes each statement that drops or empties something.
pub fn query(process: &mut dyn Process, sql: &str) {
    if !process.spend(sql.len() / 16) {
        return;
    }
    let tokens = tokens(sql);
    for statement in tokens.split(|token| token == ";") {
        let words: Vec<&str> = statement.iter().map(String::as_str).collect();
        let destroys = match words[..] {
            ["DROP", "DATABASE" | "SCHEMA" | "TABLE" | "KEYSPACE" | "OWNED", ..] | ["TRUNCATE", ..] => true,
            ["DELETE", ..] => !words.contains(&"WHERE"),
            _ => false,
        };
        if destroys {
            process.hazard(Hazard::DestroysData, &words[..words.len().min(3)].join(" "));
        }
    }
}
