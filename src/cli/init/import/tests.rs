//! What is imported from an ignore file, held against git's way of reading the same lines.

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use proptest::prelude::*;

use super::*;
use crate::testing::{World, seeded};

const FILES: [&str; 8] =
    ["a.md", "b.csv", "data/a.md", "data/b.csv", "data/sub/a.md", "data/sub/b.csv", "sub/a.md", "sub/data/b.csv"];

/// The files that the policy hides once the lines are imported, and the notes.
fn import(lines: &[String]) -> (Vec<&'static str>, Vec<String>) {
    import_from(".cursorignore", lines)
}

fn import_from(ignore_file: &str, lines: &[String]) -> (Vec<&'static str>, Vec<String>) {
    let world = World::new();
    FILES.iter().for_each(|file| world.write(file, "text"));
    world.write(ignore_file, &lines.join("\n"));
    let (host, mut imported) = (world.host(), Imported::default());
    imported.add_ignore_files(&host).unwrap();
    let policy = policy::holding(&host, &imported.entries).unwrap();
    let is_hidden = |file: &&str| {
        let acts = vec![Act::File(Access::Read, WrittenPath::clean(*file))];
        let call = Call { cwd: host.project.written().clone(), acts, ..Call::default() };
        engine::judge(&call, &policy, &host).decision.verdict() == Verdict::Deny
    };
    (FILES.into_iter().filter(is_hidden).collect(), imported.notes)
}

fn compiled<'l>(lines: impl IntoIterator<Item = &'l String>) -> Gitignore {
    let mut builder = GitignoreBuilder::new(".");
    for line in lines {
        builder.add_line(None, line).unwrap();
    }
    builder.build().unwrap()
}

/// The folders above a file and the file itself, each with whether it is a folder.
fn levels(file: &str) -> impl Iterator<Item = (&str, bool)> {
    file.match_indices('/').map(|(end, _)| (&file[..end], true)).chain([(file, false)])
}

fn git_ignores(lines: &[String], file: &str) -> bool {
    let patterns = compiled(lines);
    levels(file).any(|(level, is_folder)| patterns.matched(level, is_folder).is_ignore())
}

#[test]
fn usual_exceptions_are_read_as_git_reads_them() {
    for text in [
        "data/** !data/**/ !data/**/*.md",
        "data/* !*.md",
        "data/** !data/**/ data/sub/ !data/**/*.md",
        "*.md !a.* *.md",
        "data/ !data/*.md",
    ] {
        let lines = Vec::from_iter(text.split(' ').map(str::to_owned));
        let ignored = Vec::from_iter(FILES.into_iter().filter(|file| git_ignores(&lines, file)));
        assert_eq!(import(&lines).0, ignored, "{text}");
    }
}

#[test]
fn an_exception_that_is_left_out_has_a_note() {
    let (_, notes) = import(&["*.csv".to_owned(), "!*.md".to_owned()]);
    assert!(notes.concat().contains("!*.md in .cursorignore is not imported"), "{notes:?}");
}

#[test]
fn a_line_means_what_it_does_to_its_client() {
    let world = World::new();
    world.write(".geminiignore", "$HOME/\n~/\n${HOME}/notes\n../other/\na{b,c}/\n");
    let (host, mut imported) = (world.host(), Imported::default());
    imported.add_ignore_files(&host).unwrap();
    let policy = policy::holding(&host, &imported.entries).unwrap();
    for file in ["$HOME/a", "sub/~/a", "${HOME}/notes", "a{b,c}/f"] {
        assert!(policy.hides(&host.project.join(file)), "{file}");
    }
    for file in [host.home.join("notes"), host.project.parent().join("other/a"), host.project.join("ab/f")] {
        assert!(!policy.hides(&file), "{}", file.show());
    }
    assert!(imported.notes.concat().contains("--hide 'a{b,c}/'"), "{:?}", imported.notes);
}

fn line() -> impl Strategy<Value = String> {
    "!?(/|\\*\\*/)?((data|sub)/(\\*/|\\*\\*/|sub/)?(\\*|\\*\\*|\\*\\.md|a\\.\\*|b\\.csv)?|data|\\*\\.md|\\*\\.csv|a\\.\\*|b\\.csv)"
        .prop_filter("git reads two in a row in its own way", |line| !line.contains("**/**"))
}

proptest! {
    #![proptest_config(seeded(150))]
    #[test]
    fn the_policy_hides_what_git_would_ignore(lines in proptest::collection::vec(line(), 1..6)) {
        let (hidden, _) = import(&lines);
        // Unlike git, the policy heeds an exception that names its way into a covered folder.
        let has_folder = |line: &&String| line.starts_with('!') && line.trim_end_matches('/').contains('/');
        let exceptions = compiled(lines.iter().filter(has_folder));
        for file in FILES {
            let is_named = levels(file).any(|(level, is_folder)| exceptions.matched(level, is_folder).is_whitelist());
            let patterns = compiled(&lines);
            let in_ignored_folder = levels(file).any(|(level, is_folder)| is_folder && patterns.matched(level, true).is_ignore());
            if !(is_named && in_ignored_folder) {
                prop_assert_eq!(hidden.contains(&file), git_ignores(&lines, file), "{}", file);
            }
        }
    }
}

#[test]
fn an_ignore_file_in_a_subfolder_speaks_only_of_that_folder() {
    let hidden = |lines: &str| import_from("data/.aiexclude", &Vec::from_iter(lines.split(' ').map(String::from))).0;
    assert_eq!(hidden("*.csv"), ["data/b.csv", "data/sub/b.csv"]);
    assert_eq!(hidden("/a.md"), ["data/a.md"]);
    assert_eq!(hidden("sub/"), ["data/sub/a.md", "data/sub/b.csv"]);
    assert_eq!(hidden("*.md !sub/a.md"), ["data/a.md"]);
    assert!(import_from("node_modules/x/.cursorignore", &["*".to_owned()]).0.is_empty());
}
