//! Which entries below a folder an operation reaches.
//!
//! `grep -r`, `tar`, `rsync`, `find` and the rest each describe their filters as a [`Tree`]. Nothing is walked until
//! somebody needs to know, and then the costly tests run only on the few entries that are of interest.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use regex::{Regex, RegexBuilder};

use crate::glob::{self, PathPattern};
use crate::host::{Host, Kind};
use crate::{limits, path};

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
    PathHas(Rc<Search>),
    /// A search in the content.
    Contains(Rc<Search>),
    Is(Kind),
    Empty,
    /// At least this many levels below the start, which is level 0.
    Depth(usize),
    /// A `.gitignore` or `.ignore` file names it.
    Ignored,
    Tracked,
    /// It is in the index, and git prints its name when given these arguments. A folder need only be in the index.
    Git(Rc<[String]>),
    Not(Box<Test>),
    All(Vec<Test>),
    Any(Vec<Test>),
}

impl std::ops::Not for Test {
    type Output = Test;
    fn not(self) -> Test {
        Test::Not(Box::new(self))
    }
}

/// A regular expression that is compiled on first use.
pub struct Search {
    source: String,
    compiled: OnceCell<Option<Regex>>,
}

/// Only the source, so that two searches for the same thing read the same.
impl std::fmt::Debug for Search {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.source.fmt(formatter)
    }
}

impl Search {
    pub fn new(source: String) -> Rc<Search> {
        Rc::new(Search { source, compiled: OnceCell::new() })
    }

    /// `None` if the expression is one that cannot be run here.
    pub fn regex(&self) -> Option<&Regex> {
        let build = || RegexBuilder::new(&self.source).multi_line(true).size_limit(1 << 20).build().ok();
        self.compiled.get_or_init(build).as_ref()
    }

    /// Whether it finds anything in `text`, if that can be told.
    pub fn finds(&self, text: &str) -> Option<bool> {
        // Most searches are for plain words, and compiling would cost more than the rest of the call.
        let is_plain = !self.source.contains(|c| r"\.+*?()[]{}^$".contains(c));
        if is_plain {
            Some(self.source.split('|').any(|word| text.contains(word)))
        } else {
            Some(self.regex()?.is_match(text))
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
    /// The starting folder as the command wrote it.
    pub start: String,
    /// Only what this finds is shown of each file.
    pub search: Option<Rc<Search>>,
    /// The option that would leave out a folder, and a file. `{}` stands for its name.
    pub skip_options: Option<(String, String)>,
}

/// What somebody wants to know of a tree.
pub trait Interest {
    /// Whether anything of interest could be in this folder.
    fn enter(&mut self, folder: &str) -> bool;
    /// Whether this entry is of interest. It is asked of every entry, so it must be cheap.
    fn wants(&mut self, real: &str, kind: Kind) -> bool;
    /// A wanted entry that the operation may reach. Returns whether to go on.
    fn reached(&mut self, real: &str, kind: Kind) -> bool;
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
            start: ".".to_owned(),
            search: None,
            skip_options: None,
        }
    }

    /// A single file, of which only what `search` finds is shown.
    pub fn searched(search: Option<Rc<Search>>) -> Tree {
        Tree { prune: Test::Always(true), search, ..Tree::all() }
    }

    /// Whether it enters folders at all.
    pub fn descends(&self) -> bool {
        !matches!(self.prune, Test::Always(true))
    }

    /// Whether it reaches every file, whatever its name, so that deleting it is as good as deleting the folder.
    pub fn is_everything(&self) -> bool {
        fn holds(test: &Test, kind: Kind, depth: usize) -> Option<bool> {
            test.decide(&|leaf| match leaf {
                Test::Name(pattern) | Test::Path(pattern) if pattern == "*" => Some(true),
                Test::Lowercase(inner) => holds(inner, kind, depth),
                Test::Is(wanted) => Some(*wanted == kind),
                Test::Depth(least) => Some(depth >= *least),
                _ => None,
            })
        }
        let top_folders = self.whole && holds(&self.keep, Kind::Folder, 1) == Some(true);
        top_folders
            || (holds(&self.keep, Kind::File, 9) == Some(true) && holds(&self.prune, Kind::Folder, 8) == Some(false))
    }

    /// Shows `interest` what is reached at and below the real folder `root`. Returns false if the walk passed
    /// [`limits::WALK_ENTRIES`] first.
    pub fn walk(&self, host: &Host, root: &str, interest: &mut impl Interest) -> bool {
        let walk = Walk::new(self, host, root);
        let top = Entry { real: root, relative: "", kind: Kind::Folder };
        let keeps_top = walk.keeps(&top);
        if keeps_top && interest.wants(root, Kind::Folder) && !interest.reached(root, Kind::Folder) {
            return true;
        }
        let taken = self.whole && keeps_top;
        let mut pending =
            Vec::from_iter((taken || !walk.prunes(&top)).then(|| (root.to_owned(), String::new(), taken)));
        let (mut budget, mut entered_links) = (limits::WALK_ENTRIES, BTreeSet::new());
        while let Some((folder, above, taken)) = pending.pop() {
            if !interest.enter(&folder) {
                continue;
            }
            let (mut real, mut relative) = (path::join(&folder, ""), above);
            let lengths = (real.len(), relative.len());
            for (name, kind) in host.entries(&folder) {
                let Some(left) = budget.checked_sub(1) else { return false };
                budget = left;
                real.replace_range(lengths.0.., &name);
                relative.replace_range(lengths.1.., &name);
                let followed = kind == Kind::Link && (self.opens_links || self.enters_links);
                let target = followed.then(|| host.real(&real));
                let (target, target_kind) =
                    target.as_ref().map_or((&real, kind), |to| (to, host.kind(to).unwrap_or(kind)));
                let entry = Entry {
                    real: &real,
                    relative: &relative,
                    kind: if self.enters_links { target_kind } else { kind },
                };
                if interest.wants(target, target_kind)
                    && (taken || walk.keeps(&entry))
                    && !interest.reached(target, target_kind)
                {
                    return true;
                }
                if entry.kind == Kind::Folder && (!followed || entered_links.insert(target.clone())) {
                    let taken = taken || (self.whole && walk.keeps(&entry));
                    if taken || !walk.prunes(&entry) {
                        pending.push((target.clone(), format!("{relative}/"), taken));
                    }
                }
            }
        }
        true
    }

    /// Whether the one entry at `real` may be reached from the real folder `root`.
    pub fn reaches(&self, host: &Host, root: &str, real: &str, kind: Kind) -> bool {
        let Some(relative) = path::within(real, root) else { return false };
        let walk = Walk::new(self, host, root);
        let above = std::iter::once(0).chain(relative.match_indices('/').map(|(end, _)| end));
        for end in above.filter(|_| !relative.is_empty()) {
            let folder = Entry {
                real: &real[..real.len() - relative.len() + end],
                relative: &relative[..end],
                kind: Kind::Folder,
            };
            if self.whole && walk.keeps(&folder) {
                return true;
            } else if walk.prunes(&folder) {
                return false;
            }
        }
        walk.keeps(&Entry { real, relative, kind })
    }
}

impl Test {
    /// Three-valued logic over the answers for the leaves. `None` is "maybe".
    fn decide(&self, leaf: &dyn Fn(&Test) -> Option<bool>) -> Option<bool> {
        let until = |tests: &[Test], decisive: bool| {
            let mut answer = Some(!decisive);
            for test in tests {
                match test.decide(leaf) {
                    Some(found) if found == decisive => return Some(decisive),
                    Some(_) => {}
                    None => answer = None,
                }
            }
            answer
        };
        match self {
            Test::Always(answer) => Some(*answer),
            Test::Not(test) => test.decide(leaf).map(|answer| !answer),
            Test::All(tests) => until(tests, false),
            Test::Any(tests) => until(tests, true),
            _ => leaf(self),
        }
    }
}

struct Entry<'a> {
    real: &'a str,
    relative: &'a str,
    kind: Kind,
}

struct Walk<'a> {
    tree: &'a Tree,
    host: &'a Host,
    root: &'a str,
    ignore_files: RefCell<BTreeMap<String, Vec<PathPattern>>>,
}

impl<'a> Walk<'a> {
    fn new(tree: &'a Tree, host: &'a Host, root: &'a str) -> Walk<'a> {
        Walk { tree, host, root, ignore_files: RefCell::default() }
    }

    fn keeps(&self, entry: &Entry<'_>) -> bool {
        self.holds(&self.tree.keep, entry, &self.tree.start) != Some(false)
    }

    fn prunes(&self, entry: &Entry<'_>) -> bool {
        self.holds(&self.tree.prune, entry, &self.tree.start) == Some(true)
    }

    fn holds(&self, test: &Test, entry: &Entry<'_>, start: &str) -> Option<bool> {
        let is_top = entry.relative.is_empty();
        let seen = || if is_top { start.to_owned() } else { path::join(start, entry.relative) };
        test.decide(&|leaf| match leaf {
            Test::Name(pattern) => {
                Some(glob::matches(pattern, path::name(if is_top { start } else { entry.relative })))
            }
            Test::Path(pattern) => Some(glob::matches(pattern, &seen())),
            Test::Lowercase(inner) => {
                self.holds(inner, &Entry { relative: &entry.relative.to_lowercase(), ..*entry }, &start.to_lowercase())
            }
            Test::Pattern(pattern) => Some(!is_top && pattern.matches(entry.relative, entry.kind == Kind::Folder)),
            Test::PathHas(search) => search.finds(&seen()),
            Test::Contains(search) => search.finds(&self.host.read(&self.host.real(entry.real))?),
            Test::Is(kind) => Some(*kind == entry.kind),
            Test::Empty if entry.kind == Kind::Folder => Some(self.host.entries(entry.real).next().is_none()),
            Test::Empty => Some(self.host.size(entry.real)? == 0),
            Test::Depth(least) => Some(entry.relative.split_terminator('/').count() >= *least),
            Test::Ignored => Some(!is_top && self.is_ignored(entry)),
            Test::Git(args) => {
                let repository = self.host.repository(self.root)?;
                if entry.kind == Kind::Folder {
                    Some(repository.may_track(entry.real))
                } else {
                    repository.lists(args, entry.real)
                }
            }
            Test::Tracked => Some(self.host.repository(self.root)?.tracks(entry.real)),
            _ => None,
        })
    }

    /// The nearest file with a line about the entry decides, by its last such line. Outside a repository a
    /// `.gitignore` has no force.
    fn is_ignored(&self, entry: &Entry<'_>) -> bool {
        let Some(repository) = self.host.repository(path::parent(entry.real)) else { return false };
        let mut files = self.ignore_files.borrow_mut();
        let mut folders =
            path::ancestors(entry.real).skip(1).take_while(|folder| folder.len() >= repository.root.len());
        let verdict = folders.find_map(|folder| {
            let lines = files.entry(folder.to_owned()).or_insert_with(|| {
                let texts = [".gitignore", ".ignore"].map(|name| self.host.read(&path::join(folder, name)));
                let lines = texts.iter().flatten().flat_map(|text| text.lines()).map(str::trim_end);
                lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(PathPattern::new).collect()
            });
            let relative = path::within(entry.real, folder)?;
            lines.iter().rfind(|line| line.matches(relative, entry.kind == Kind::Folder)).map(|line| !line.negated)
        });
        verdict == Some(true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::World;

    struct Files(Vec<String>);

    impl Interest for Files {
        fn enter(&mut self, folder: &str) -> bool {
            !folder.ends_with(".git")
        }
        fn wants(&mut self, _: &str, kind: Kind) -> bool {
            kind == Kind::File
        }
        fn reached(&mut self, real: &str, _: Kind) -> bool {
            self.0.push(path::name(real).to_owned());
            true
        }
    }

    fn reached(tree: &Tree) -> Vec<String> {
        let world = World::new();
        let (host, mut files) = (world.host(), Files(Vec::new()));
        assert!(tree.walk(&host, &host.project, &mut files));
        let expected = files.0.contains(&"solver.c".to_owned());
        assert_eq!(tree.reaches(&host, &host.project, &world.path("restricted/solver.c"), Kind::File), expected);
        files.0.sort();
        files.0
    }

    #[test]
    fn filters_decide_what_is_reached() {
        let name = |pattern: &str| Test::Name(pattern.into());
        assert_eq!(reached(&Tree { keep: name("*.c"), ..Tree::all() }), ["main.c", "solver.c"]);
        assert_eq!(reached(&Tree { keep: name("*.c"), prune: name("restricted"), ..Tree::all() }), ["main.c"]);
        assert_eq!(reached(&Tree { keep: name("restricted"), whole: true, ..Tree::all() }), ["decoy.txt", "solver.c"]);
        assert_eq!(reached(&Tree { keep: name("notes.txt"), opens_links: true, ..Tree::all() }), [".env"]);
        assert_eq!(
            reached(&Tree { keep: Test::All(vec![name(".env*"), !Test::Ignored]), ..Tree::all() }),
            [".env.example"]
        );
    }

    #[test]
    fn only_a_tree_that_spares_no_name_is_everything() {
        assert!(Tree { keep: Test::Is(Kind::File), ..Tree::all() }.is_everything());
        assert!(!Tree { keep: Test::Name("*.pyc".into()), ..Tree::all() }.is_everything());
        assert!(!Tree { keep: Test::Maybe, ..Tree::all() }.is_everything());
    }
}
