//! Which entries below a folder an operation reaches.
//!
//! `grep -r`, `tar`, `rsync`, `find` and the rest each describe their filters as a [`Tree`]. It is only a description:
//! nothing is walked until somebody asks the host.

use std::cell::OnceCell;
use std::rc::Rc;

use regex::{Regex, RegexBuilder};

use super::answer::Answer;
use super::path::Kind;

/// A condition on one entry.
#[derive(Clone, Debug)]
pub enum Test {
    Always(bool),
    /// Something that is not modelled, such as an age.
    Maybe,
    /// A wildcard on the last component.
    Name(String),
    /// A wildcard on the path as the program sees it, from [`Tree::start`] on. `*` crosses slashes.
    Path(String),
    /// The same test on the lower-case path.
    Lowercase(Box<Test>),
    /// A gitignore pattern on the path from the start.
    Pattern(PathPattern),
    /// A search in the path as the program sees it.
    PathHas(Rc<LazyRegex>),
    /// A search in the content.
    Contains(Rc<LazyRegex>),
    Is(Kind),
    Empty,
    /// At least this many levels below the start, which is level 0.
    Depth(usize),
    Ignored(IgnoreFiles),
    Tracked,
    /// It is in the index, and git prints its name when given these arguments. A folder need only be in the index.
    Git(Rc<[String]>),
    Not(Box<Test>),
    All(Vec<Test>),
    Any(Vec<Test>),
}

/// Whose ignore files count. Outside a repository, git's have no force.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum IgnoreFiles {
    /// `.gitignore`, the repository's `info/exclude` and the user's global file.
    Git,
    /// `.ignore` before git's, as for ripgrep and its kin.
    SearchTool,
    /// A formatter's own before git's. That of `prettier` is `.prettierignore`.
    Formatter(&'static str),
}

/// One line of a gitignore file.
#[derive(Clone, Debug, PartialEq)]
pub struct PathPattern {
    /// It began with `!`.
    pub negated: bool,
    /// It ended with `/`.
    pub folders_only: bool,
    /// One pattern for each component. One that may match at any depth starts with `**`.
    pub parts: Vec<String>,
}

impl PathPattern {
    pub fn new(line: &str) -> PathPattern {
        let (negated, line) = line.strip_prefix('!').map_or((false, line), |rest| (true, rest));
        let body = line.trim_end_matches('/');
        let floating = (!body.contains('/')).then_some("**");
        let named = body.split('/').filter(|part| !part.is_empty());
        let mut parts: Vec<String> = floating.into_iter().chain(named).map(str::to_owned).collect();
        // `a/**` is everything inside `a`, and not `a` itself.
        if parts.last().is_some_and(|last| last == "**") {
            parts.push("*".to_owned());
        }
        PathPattern { negated, folders_only: body.len() < line.len(), parts }
    }
}

impl Test {
    /// Whether all that passes must fit a [`Test::Name`] whose wildcard `accepts` takes.
    pub fn passes_only_names(&self, accepts: fn(&str) -> bool) -> bool {
        match self {
            Test::Name(wildcard) => accepts(wildcard),
            Test::All(tests) => tests.iter().any(|test| test.passes_only_names(accepts)),
            Test::Any(tests) => tests.iter().all(|test| test.passes_only_names(accepts)),
            _ => matches!(self, Test::Always(false)),
        }
    }
}

impl std::ops::Not for Test {
    type Output = Test;
    fn not(self) -> Test {
        Test::Not(Box::new(self))
    }
}

/// A regular expression that is compiled on first use.
pub struct LazyRegex {
    source: String,
    compiled: OnceCell<Option<Regex>>,
}

/// Only the source, so that two searches for the same thing read the same.
impl std::fmt::Debug for LazyRegex {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.source.fmt(formatter)
    }
}

impl LazyRegex {
    pub fn new(source: String) -> Rc<LazyRegex> {
        Rc::new(LazyRegex { source, compiled: OnceCell::new() })
    }

    /// `None` if the expression is one that cannot be run here.
    pub fn regex(&self) -> Option<&Regex> {
        let build = || RegexBuilder::new(&self.source).multi_line(true).size_limit(1 << 20).build().ok();
        self.compiled.get_or_init(build).as_ref()
    }

    /// Whether it finds anything in `text`.
    pub fn finds(&self, text: &str) -> Answer {
        // Most searches are for plain words, and compiling would cost more than the rest of the call.
        let is_plain = !self.source.contains(|c| r"\.+*?()[]{}^$".contains(c));
        if is_plain {
            self.source.split('|').any(|word| text.contains(word)).into()
        } else {
            self.regex().map_or(Answer::CannotSay, |regex| regex.is_match(text).into())
        }
    }
}

#[derive(Clone, Debug)]
pub struct Tree {
    /// The entries that are reached.
    pub keep: Test,
    /// The folders that are not entered.
    pub prune: Test,
    /// A folder that is kept is reached with all that is in it, as by `find -name x -exec rm -r`.
    pub whole: bool,
    /// A kept link stands for what it points to.
    pub opens_links: bool,
    /// Links to folders are entered.
    pub enters_links: bool,
    /// It also reaches the files that git's index has and the disk does not.
    pub includes_index: bool,
    /// It changes the layout of files and not their meaning, as a formatter does.
    pub only_formats: bool,
    /// The starting folder as the command wrote it.
    pub start: String,
    /// Only what this finds is shown of each file.
    pub search: Option<Search>,
    pub skip_options: Option<SkipOptions>,
}

#[derive(Clone, Debug)]
pub struct Search {
    pub pattern: Rc<LazyRegex>,
    /// It may show more of a file than the lines that match, as `grep -C` does.
    pub shows_more: bool,
}

/// The options of the command that would leave something out. `{}` stands for its name.
#[derive(Clone, Debug)]
pub struct SkipOptions {
    pub folder: String,
    pub file: String,
    /// They count only if they stand before the command's other arguments.
    pub must_lead: bool,
}

impl Tree {
    /// The folder and everything in it, with links taken as links.
    pub fn all() -> Tree {
        Tree {
            keep: Test::Always(true),
            prune: Test::Always(false),
            whole: false,
            opens_links: false,
            enters_links: false,
            includes_index: false,
            only_formats: false,
            start: ".".to_owned(),
            search: None,
            skip_options: None,
        }
    }

    /// A single file, of which only what `search` finds is shown.
    pub fn searched(search: Option<Search>) -> Tree {
        Tree { prune: Test::Always(true), search, ..Tree::all() }
    }

    /// Whether it enters folders at all.
    pub fn descends(&self) -> bool {
        !matches!(self.prune, Test::Always(true))
    }

    /// Whether it reaches every file, whatever its name, so that deleting it is as good as deleting the folder.
    pub fn is_everything(&self) -> bool {
        const DEEP: usize = 9;
        let takes_top_folders = self.whole && self.keep.holds_for_any_name(Kind::Folder, 1).is_yes();
        let takes_deep_files = self.keep.holds_for_any_name(Kind::File, DEEP).is_yes()
            && self.prune.holds_for_any_name(Kind::Folder, DEEP - 1) == Answer::No;
        takes_top_folders || takes_deep_files
    }
}

impl Test {
    /// Combines the answers that `leaf` gives for the simple tests.
    pub fn decide(&self, leaf: &dyn Fn(&Test) -> Answer) -> Answer {
        let until = |tests: &[Test], decisive: Answer| {
            let mut answer = !decisive;
            for test in tests {
                match test.decide(leaf) {
                    found if found == decisive => return decisive,
                    Answer::CannotSay => answer = Answer::CannotSay,
                    _ => {}
                }
            }
            answer
        };
        match self {
            Test::Always(answer) => Answer::from(*answer),
            Test::Not(test) => !test.decide(leaf),
            Test::All(tests) => until(tests, Answer::No),
            Test::Any(tests) => until(tests, Answer::Yes),
            _ => leaf(self),
        }
    }

    fn holds_for_any_name(&self, kind: Kind, depth: usize) -> Answer {
        self.decide(&|leaf| match leaf {
            Test::Name(pattern) | Test::Path(pattern) if pattern == "*" => Answer::Yes,
            Test::Lowercase(inner) => inner.holds_for_any_name(kind, depth),
            Test::Is(wanted) => Answer::from(*wanted == kind),
            Test::Depth(least) => Answer::from(depth >= *least),
            _ => Answer::CannotSay,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_tree_that_spares_no_name_is_everything() {
        assert!(Tree { keep: Test::Is(Kind::File), ..Tree::all() }.is_everything());
        assert!(!Tree { keep: Test::Name("*.pyc".into()), ..Tree::all() }.is_everything());
        assert!(!Tree { keep: Test::Maybe, ..Tree::all() }.is_everything());
    }
}
