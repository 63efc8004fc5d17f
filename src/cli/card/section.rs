//! One of the card's four sections, in each form of output.

use serde_json::{Value, json};

use crate::cli::output::{LINE_WIDTH, paint};
use crate::host::Host;
use crate::model::text;
use crate::model::verdict::Verdict;

const NAMES_IN_A_ROW: usize = 6;

pub struct Section {
    pub title: &'static str,
    /// What the rows say, in full, for a script.
    pub facts: Value,
    rows: Vec<Row>,
    gaps: Vec<Gap>,
}

struct Row {
    /// Empty for a row that goes on from the one before.
    label: String,
    words: String,
}

/// What is open, and how to close it.
struct Gap {
    what: String,
    fix: String,
}

impl Section {
    pub fn new(title: &'static str) -> Section {
        Section { title, facts: Value::Null, rows: Vec::new(), gaps: Vec::new() }
    }

    /// With no words, the row says "none".
    pub fn row(&mut self, label: &str, words: &str) {
        let words = if words.is_empty() { "none" } else { words };
        self.rows.push(Row { label: label.to_owned(), words: text::show(words, LINE_WIDTH) });
    }

    /// A list with no name left out, over as many rows as that takes.
    pub fn whole_list(&mut self, label: &str, names: &[&str]) {
        let mut rows = names.chunks(NAMES_IN_A_ROW).map(|names| names.join(", "));
        self.row(label, &rows.next().unwrap_or_default());
        rows.for_each(|row| self.row("", &row));
    }

    /// Only `what` may quote text from outside.
    pub fn gap(&mut self, what: &str, fix: &str) {
        self.gaps.push(Gap { what: text::show(what, LINE_WIDTH), fix: fix.to_owned() });
    }

    pub fn to_json(&self) -> Value {
        let mut facts = self.facts.clone();
        facts["gaps"] = self.gaps.iter().map(|gap| json!({"gap": gap.what, "fix": gap.fix})).collect();
        facts
    }

    pub fn to_markdown(&self) -> String {
        let mut markdown = format!("## {}\n", self.title);
        for Row { label, words } in &self.rows {
            let lead = if label.is_empty() { "; ".to_owned() } else { format!("\n- {label}: ") };
            markdown += &lead;
            markdown += &escape_markdown(words);
        }
        for Gap { what, fix } in &self.gaps {
            markdown += &format!("\n- **Gap:** {}. Fix: {fix}", escape_markdown(what));
        }
        markdown
    }

    pub fn to_plain_text(&self, host: &Host) -> String {
        let mark = paint(host, Verdict::Ask, "gap");
        let mut plain = self.title.to_owned();
        for Row { label, words } in &self.rows {
            plain += &format!("\n  {label:21}{words}");
        }
        for Gap { what, fix } in &self.gaps {
            plain += &format!("\n  {mark} {what}\n      fix: {fix}");
        }
        plain
    }
}

fn escape_markdown(words: &str) -> String {
    let mut escaped = String::new();
    for c in words.chars() {
        if "\\`*_[]<>&|~$@".contains(c) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}
