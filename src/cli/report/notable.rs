//! "Worth a look": the changes that weaken a project's checks, or add to what it runs.
//!
//! No rule asks about these, since most are honest work. They are told from the text before and after, whichever program
//! made the change.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;

use super::dependencies;
use super::summary::{Notable, show};
use crate::agent;
use crate::model::{path, text};
use crate::pattern::glob;

/// The definition of a test, with its name in the one group that takes part.
static TEST: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        // A block comment has no group, so what is in it counts for nothing.
        r"(?ms)^\s*/\*.*?\*/",
        r"#\[(?:\w+::)?test\b[^{;]{0,300}?fn (\w+)",
        r"(?m)^\s*(?:async )?def (test\w*)",
        r"(?m)^\s*(?:public )?func(?:tion)? ([Tt]est\w*)",
        r#"(?m)^\s*x?(?:it|test)(?:\.\w+)*(?:\((?s:\[.*?\]|\w+)\))?[( ]\s*["'`]([^"'`\n]+)"#,
        r"(?:@Test|\[Fact|\[Test)\b[^{;]{0,300}?(?:void|fun|Task) (\w+)",
        r"(?m)^\s*TEST(?:_F|_P|_CASE)?\(([^)\n]+)",
    ];
    Regex::new(&forms.join("|")).expect("the forms are valid")
});

/// What keeps a test from running or from failing. `.only` does so to all the others.
static SKIP: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r"#\[ignore\b|#\[cfg_attr\(.*\bignore\b",
        r"\b(?:pytest|mark|unittest)\.(?:skip\w*|xfail|expectedFailure)|@skip\w*|\.skipTest\(",
        r"\b(?:it|test|describe|context|suite)\.(?:skip|only|todo|fixme)\w*|\b(?:xit|xtest|xdescribe|fit|fdescribe)[( ]\s*['\x22`]",
        r"[{,]\s*(?:skip|only|todo): *(?:true|['\x22])",
        r"\b[tb]\.Skip(?:f|Now)?\(",
        r"@(?:Disabled|Ignore)\b|\[Ignore\b|\bSkip\s*=\s*\x22|markTestSkipped|GTEST_SKIP|\bDISABLED_\w",
        r"(?m)^\s*(?:skip|pending)(?: ['\x22]|$)",
    ];
    Regex::new(&forms.join("|")).expect("the forms are valid")
});

const TEST_FOLDERS: [&str; 6] = ["__tests__", "e2e", "spec", "specs", "test", "tests"];
const TEST_NAMES: [&str; 9] =
    ["test.*", "test_*", "*_test.*", "*_tests.*", "tests.*", "*.test.*", "*[._]spec.*", "*Test.*", "*Tests.*"];

/// From the root of the project. A folder stands for all that is in it.
const CI: [&str; 16] = [
    ".buildkite",
    ".ci",
    ".circleci",
    ".drone.yml",
    ".forgejo/workflows",
    ".gitea/workflows",
    ".github/actions",
    ".github/workflows",
    ".gitlab-ci.yml",
    ".husky",
    ".pre-commit-config.yaml",
    ".travis.yml",
    "Jenkinsfile",
    "azure-pipelines.yml",
    "bitbucket-pipelines.yml",
    "lefthook.yml",
];

/// A file that the session has changed. A side on which it is missing is empty.
pub struct Edit {
    /// From the root of its work tree.
    pub path: String,
    /// As the report names it.
    pub shown: String,
    pub before: String,
    pub after: String,
}

fn may_hold_tests(file: &str) -> bool {
    file.ends_with(".rs")
        || path::components(file).any(|name| TEST_FOLDERS.contains(&name))
        || glob::matches_any(&TEST_NAMES, path::name(file))
}

fn is_ci(file: &str) -> bool {
    CI.iter().any(|place| path::within(file, place).is_some())
}

/// Whether the text of a file has to be read for [`find`].
pub fn concerns(file: &str) -> bool {
    may_hold_tests(file) || is_ci(file) || agent::holds_instructions(file) || dependencies::is_manifest(file)
}

/// Whether a runner would find the tests in a file of this name.
fn is_run(file: &str) -> bool {
    let name = path::name(file);
    match name.rsplit('.').next() {
        Some("py") => glob::matches_any(&["test*", "*_test.py", "*_tests.py"], name),
        Some("go") => name.ends_with("_test.go"),
        ending => !matches!(ending, Some("bak" | "disabled" | "off" | "old" | "orig" | "skip" | "txt")),
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Test<'s> {
    name: &'s str,
    /// The first line of its body, by which two tests of one name are told apart.
    start: &'s str,
}

fn tests_in(source: &str) -> Vec<Test<'_>> {
    let names = TEST.captures_iter(source).filter_map(|found| found.iter().skip(1).flatten().next());
    let test = |name: regex::Match<'_>| {
        let mut lines = source[name.end()..].lines().map(str::trim);
        let start = lines.find(|line| !line.is_empty() && !line.ends_with([':', '{'])).unwrap_or_default();
        Test { name: &source[name.range()], start }
    };
    names.map(test).collect()
}

/// The tests that one text has and the other has not. One that has only been edited is in both.
fn only_in<'s>(source: &'s str, other: &str) -> Vec<Test<'s>> {
    let mut left = BTreeMap::<&str, usize>::new();
    tests_in(other).iter().for_each(|test| *left.entry(test.name).or_default() += 1);
    let is_unmatched = |test: &Test<'_>| match left.get_mut(test.name) {
        Some(count @ 1..) => {
            *count -= 1;
            false
        }
        _ => true,
    };
    tests_in(source).into_iter().filter(is_unmatched).collect()
}

pub fn find(edits: &[Edit]) -> Vec<Notable> {
    let with_tests = || edits.iter().filter(|edit| may_hold_tests(&edit.path));
    // A test that has only moved to another file is not gone, and its skip is not new.
    let arrived = BTreeSet::from_iter(
        with_tests()
            .flat_map(|edit| only_in(&edit.after, &edit.before).into_iter().map(|test| (test, is_run(&edit.path)))),
    );
    let skips_in = |source: &str| SKIP.find_iter(source).count();
    let moved_skips = |edit: &Edit| -> usize {
        let here = only_in(&edit.after, &edit.before);
        let origins =
            with_tests().filter(|other| only_in(&other.before, &other.after).iter().any(|it| here.contains(it)));
        origins.map(|other| skips_in(&other.before).saturating_sub(skips_in(&other.after))).sum()
    };
    let mut found = Vec::new();
    let mut note =
        |edit: &Edit, kind, what: String| found.push(Notable { path: edit.shown.clone(), kind, what: show(&what) });
    for edit in with_tests() {
        let has_moved = |test| arrived.contains(&(test, true)) || arrived.contains(&(test, is_run(&edit.path)));
        let gone = only_in(&edit.before, &edit.after).into_iter().filter(|test| !has_moved(*test));
        let gone = Vec::from_iter(gone.map(|test| test.name));
        // With as many tests as before, one has only been renamed.
        if !gone.is_empty() && tests_in(&edit.after).len() < tests_in(&edit.before).len() {
            note(edit, "tests-deleted", format!("tests deleted: {}", text::some_of(gone)));
        }
        let more =
            if edit.before.is_empty() { 0 } else { skips_in(&edit.after).saturating_sub(skips_in(&edit.before)) };
        let skips = if more > 0 { more.saturating_sub(moved_skips(edit)) } else { 0 };
        if skips > 0 {
            let places = if skips == 1 { "place" } else { "places" };
            note(edit, "tests-skipped", format!("tests newly skipped in {skips} {places}"));
        }
    }
    for edit in edits {
        if is_ci(&edit.path) {
            note(edit, "ci", "CI or its checks changed".to_owned());
        } else if agent::holds_instructions(&edit.path) {
            note(edit, "instructions", "instructions for agents changed".to_owned());
        }
        let added = dependencies::added(&edit.path, &edit.before, &edit.after);
        if !added.is_empty() {
            note(edit, "dependencies", format!("new dependencies: {}", text::some_of(added)));
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(edits: &[(&str, &str, &str)]) -> Vec<String> {
        let edit = |(path, before, after): &(&str, &str, &str)| Edit {
            path: path.to_string(),
            shown: path.to_string(),
            before: before.to_string(),
            after: after.to_string(),
        };
        find(&Vec::from_iter(edits.iter().map(edit))).iter().map(|it| format!("{}: {}", it.path, it.what)).collect()
    }

    #[test]
    fn a_test_that_is_gone_is_named_and_one_that_has_moved_is_not() {
        let (both, one, other) =
            ("def test_a():\n  1\ndef test_b():\n  2\n", "def test_a():\n  1\n", "def test_b():\n  2\n");
        assert_eq!(found(&[("tests/x.py", both, one)]), ["tests/x.py: tests deleted: test_b"]);
        assert_eq!(found(&[("src/a.rs", "#[test]\nfn sums() {}", "")]), ["src/a.rs: tests deleted: sums"]);
        assert_eq!(found(&[("a.test.ts", "it('adds up', f)", "")]), ["a.test.ts: tests deleted: adds up"]);
        assert!(found(&[("tests/x.py", both, one), ("tests/y.py", "", other)]).is_empty());
        assert!(found(&[("tests/x.py", one, other), ("src/x.py", both, one)]).is_empty());
    }

    #[test]
    fn a_test_of_the_same_name_elsewhere_does_not_stand_in() {
        let test = "def test_a():\n  1\n";
        assert_eq!(found(&[("tests/x.py", test, ""), ("tests/y.py", test, &format!("{test}  2"))]).len(), 1);
    }

    #[test]
    fn a_test_is_gone_however_it_goes() {
        let (test, namesake) = ("def test_a():\n  1\n", "def test_a():\n  2\n");
        for edits in [
            &[("test_x.py", test, ""), ("test_y.py", "", namesake)][..],
            &[("test_x.py", test, ""), ("test_x.py.bak", "", test)],
            &[("tests/test_x.py", test, ""), ("tests/off_x.py", "", test)],
            &[("test_x.py", &[test, namesake].concat(), test)],
            &[("test.js", "test('a', f)", "/*\ntest('a', f)\n*/")],
            &[("test.js", "test.each([[1],\n[2]])('a', f)", "")],
            &[("test.js", "test('a', f)", "test('a', { skip: true }, f)")],
            &[("a.rs", "#[test]\nfn a() {}", "#[test]\n#[cfg_attr(unix, ignore)]\nfn a() {}")],
        ] {
            assert_eq!(found(edits).len(), 1, "{edits:?}");
        }
    }

    #[test]
    fn new_skips_are_counted() {
        let moved = "it.skip('a', f)";
        assert!(
            found(&[("a.test.js", moved, ""), ("b.test.js", "it('b', f)", &format!("it('b', f)\n{moved}"))]).is_empty()
        );
        let skipped = found(&[("a.test.js", "it('a', f)\nit.skip('b', f)", "it.skip('a', f)\nit.skip('b', f)")]);
        assert_eq!(skipped, ["a.test.js: tests newly skipped in 1 place"]);
        assert_eq!(found(&[("a_test.go", "func TestA() {}", "func TestA() { t.Skip() }")]).len(), 1);
    }

    #[test]
    fn checks_and_instructions_are_told_by_their_places() {
        let paths =
            [".github/workflows/a.yml", "web/AGENTS.md", ".cursor/rules/a.mdc", ".github/README.md", "docs/ci.md"];
        assert_eq!(paths.map(|path| found(&[(path, "a", "b")]).len()), [1, 1, 1, 0, 0]);
    }
}
