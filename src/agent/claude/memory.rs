//! Where Claude Code finds its instructions, and how they import other files.

use pulldown_cmark::{Event, Parser, Tag, TagEnd, TextMergeStream};

use super::{commands, settings};
use crate::agent::instructions::{Instructions, after_marks, files_below, folders_given};
use crate::host::Host;
use crate::model::path::WrittenPath;

const NAMES: [&str; 3] = ["CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md"];

pub const INSTRUCTIONS: Instructions =
    Instructions { everywhere, in_folder, added_folders, imports, of_commands: commands::invoked };

fn everywhere(host: &Host) -> Vec<WrittenPath> {
    let user = settings::user_folder(host);
    let machine = WrittenPath::clean(settings::MANAGED.here()).parent().parent();
    [vec![machine.join(NAMES[0]), user.join(NAMES[0])], rules(host, user.join("rules"))].concat()
}

fn added_folders(host: &Host) -> Vec<WrittenPath> {
    match host.var("CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD") {
        Some(_) => folders_given("--add-dir", super::guard::added_folders(host)),
        None => Vec::new(),
    }
}

fn in_folder(host: &Host, folder: &WrittenPath) -> Vec<WrittenPath> {
    let mut files = Vec::from(NAMES.map(|name| folder.join(name)));
    if host.kind(&files[0]).is_none() {
        files.push(folder.join("AGENTS.md"));
    }
    [files, rules(host, folder.join(".claude/rules"))].concat()
}

fn rules(host: &Host, top: WrittenPath) -> Vec<WrittenPath> {
    files_below(host, top).into_iter().filter(|file| file.name().ends_with(".md")).collect()
}

/// It reads the text as Markdown, and leaves out code and comments.
fn imports(markdown: &str) -> Vec<String> {
    let mut names = Vec::new();
    let mut is_code = false;
    for event in TextMergeStream::new(Parser::new(markdown)) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => is_code = true,
            Event::End(TagEnd::CodeBlock) => is_code = false,
            Event::Text(text) if !is_code => names.extend(after_marks(&text).flat_map(spellings)),
            // What follows a comment on its line is read too.
            Event::Html(html) => names.extend(
                html.rsplit_once("-->").into_iter().flat_map(|(_, rest)| after_marks(rest)).flat_map(spellings),
            ),
            _ => {}
        }
    }
    names
}

/// The name at the start of `text`, with and without the punctuation after it. A space in it follows a backslash.
fn spellings(text: &str) -> [String; 2] {
    let mut ends = text.match_indices(char::is_whitespace).map(|(at, _)| at);
    let end = ends.find(|at| !text[..*at].ends_with('\\')).unwrap_or(text.len());
    let name = text[..end].split('#').next().unwrap_or_default().replace("\\ ", " ");
    [name.trim_end_matches(|c: char| !c.is_alphanumeric()).to_owned(), name]
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    #[test]
    fn imports_are_found_where_the_client_finds_them() {
        let text = "@a `@code`\r\n```\n@block\n```\n(@enclosed) @b. @c#part **@d** <!-- @comment --> me@mail\n\n    @indented\n\n\
                    - @e\\ f, [@g](link)\n\n<!-- note --> @h_i.md";
        let found = BTreeSet::from_iter(super::imports(text));
        assert_eq!(Vec::from_iter(found), ["a", "b", "b.", "c", "d", "e f", "e f,", "g", "h_i.md"]);
    }
}
