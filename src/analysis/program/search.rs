//! The patterns and filters of search tools and archivers, as a [`Tree`].

use crate::model::tree::Search;
use std::rc::Rc;

use super::Catalog;
use super::Command;
use super::entry::{Mark, Role};
use crate::analysis::machine::process::Process;
use crate::model::effect::Access;
use crate::model::path::Kind;
use crate::model::tree::IgnoreFiles;
use crate::model::tree::LazyRegex;
use crate::model::tree::PathPattern;
use crate::model::tree::SkipOptions;
use crate::model::tree::{Test, Tree};
use crate::model::{call, text};
use crate::pattern::braces;

/// ripgrep's types, as far as they have more than the extension of their own name.
const TYPES: &[(&str, &str)] = &[
    ("c", "*.{c,h,H,cats}"),
    ("config", "*.{cfg,conf,config,ini}"),
    ("cpp", "*.{C,H,cc,cpp,cxx,h,hh,hpp,hxx,inl}"),
    ("csharp", "*.cs"),
    ("css", "*.{css,scss}"),
    ("docker", "*Dockerfile*"),
    ("fortran", "*.{f,F,f77,F77,f90,F90,f95,F95,pfo}"),
    ("html", "*.{htm,html,ejs}"),
    ("js", "*.{js,jsx,cjs,mjs,vue}"),
    ("kotlin", "*.{kt,kts}"),
    ("make", "{*.mk,*.mak,[Mm]akefile*,GNUmakefile*}"),
    ("markdown", "*.{md,markdown,mdx}"),
    ("md", "*.{md,markdown,mdx}"),
    ("py", "*.{py,pyi}"),
    ("python", "*.{py,pyi}"),
    ("ruby", "{*.rb,*.gemspec,Gemfile,Rakefile}"),
    ("rust", "*.rs"),
    ("sh", "{*.sh,*.bash,*.zsh,*.ksh,.*rc,.*profile,.env}"),
    ("ts", "*.{ts,tsx,cts,mts}"),
    ("typescript", "*.{ts,tsx,cts,mts}"),
    ("yaml", "*.{yaml,yml}"),
];

/// A basic regular expression in the extended notation, which swaps the meaning of a backslash before `(){}|+?`.
pub fn extended(basic: &str) -> String {
    let (mut chars, mut pattern) = (basic.chars(), String::new());
    while let Some(c) = chars.next() {
        let escaped = if c == '\\' { chars.next() } else { None };
        let symbol = escaped.unwrap_or(c);
        if escaped.is_some() != "(){}|+?".contains(symbol) {
            pattern.push('\\');
        }
        pattern.push(symbol);
    }
    pattern
}

/// What the command searches for, if all of it is known.
pub fn pattern(command: &Command<'_>) -> Option<Rc<LazyRegex>> {
    command.pattern.get_or_init(|| translate_patterns(command)).clone()
}

fn translate_patterns(command: &Command<'_>) -> Option<Rc<LazyRegex>> {
    let translate =
        |pattern: &str| match (command.has(Mark::Fixed), command.has(Mark::Basic) && !command.has(Mark::Extended)) {
            (true, _) => regex::escape(pattern),
            (_, true) => extended(pattern),
            _ => pattern.to_owned(),
        };
    let patterns: Vec<String> =
        command.values(Role::Pattern).flat_map(|pattern| pattern.split('\n')).map(translate).collect();
    let source = format!("{}{}", if command.has(Mark::IgnoreCase) { "(?i)" } else { "" }, patterns.join("|"));
    (!patterns.is_empty() && text::is_known(&source) && !command.given("--file")).then(|| LazyRegex::new(source))
}

/// The search that a file must match for any of it to be shown.
pub fn shown(command: &Command<'_>) -> Option<Search> {
    let is_grep = command.entry.inherited(|entry| entry.prints).parse() == Ok(super::output::Output::Grep);
    let pattern = if command.has(Mark::Invert) { None } else { pattern(command) };
    pattern.map(|pattern| Search {
        pattern,
        shows_more: !is_grep || command.has(Mark::Context) || has_count_of_lines(command),
    })
}

/// `grep -3` is short for `grep -C 3`.
fn has_count_of_lines(command: &Command<'_>) -> bool {
    let mut options = command.argv.iter().filter(|word| word.starts_with('-') && !word.starts_with("--"));
    options.any(|option| option.contains(|c: char| c.is_ascii_digit()) && !option.starts_with("-m"))
}

/// A test for each pattern, which matches a name, or a path if it has a slash. One that is not known may match.
fn any<'a>(patterns: impl Iterator<Item = &'a str>, start: &str) -> Test {
    let test = |pattern: &str| match pattern.trim_end_matches('/') {
        _ if !text::is_known(pattern) => Test::Maybe,
        name if !name.contains('/') => Test::Name(name.to_owned()),
        path => Test::Any(vec![Test::Path(path.to_owned()), Test::Path(format!("*/{path}")), gitignore(path, start)]),
    };
    Test::Any(patterns.map(test).collect())
}

/// ripgrep's patterns are written from the folder in which it runs, and not from the one that it searches.
fn gitignore(pattern: &str, start: &str) -> Test {
    let start = start.trim_start_matches("./").trim_end_matches('/');
    let from_start =
        pattern.strip_prefix(start).filter(|rest| rest.starts_with('/') && start != ".").unwrap_or(pattern);
    let Some(spelled) = braces::alternatives(from_start).filter(|_| text::is_known(pattern)) else {
        return Test::Maybe;
    };
    let any = Test::Any(spelled.iter().map(|one| Test::Pattern(PathPattern::new(one))).collect());
    // ripgrep drops an empty choice, and other tools keep it.
    let has_empty_choice = ["{,", ",,", ",}"].iter().any(|pair| pattern.contains(pair));
    if has_empty_choice { Test::All(vec![any, Test::Maybe]) } else { any }
}

/// ripgrep's `-g` options. The last glob that matches decides, and one that lets a file in overrules ignore files and types.
struct Globs {
    /// `None` if no glob is positive. Otherwise only what this holds for is reached.
    let_in: Option<Test>,
    shut_out: Test,
}

impl Globs {
    fn of(command: &Command<'_>, start: &str) -> Globs {
        let globs: Vec<&str> = command.values(Role::Glob).collect();
        let ignores_case = command.given_any(&["--iglob", "--glob-case-insensitive"]);
        let gitignore = |glob: &str, start: &str| match ignores_case {
            true => Test::Lowercase(Box::new(gitignore(&glob.to_lowercase(), &start.to_lowercase()))),
            false => gitignore(glob, start),
        };
        let positive = |globs: &[&str]| {
            Test::Any(globs.iter().filter(|glob| !glob.starts_with('!')).map(|glob| gitignore(glob, start)).collect())
        };
        let negative = |globs: &[&str]| {
            Test::Any(
                globs
                    .iter()
                    .filter(|glob| glob.starts_with('!'))
                    .map(|glob| gitignore(glob.trim_start_matches('!'), start))
                    .collect(),
            )
        };
        let Some(last_positive) = globs.iter().rposition(|glob| !glob.starts_with('!')) else {
            return Globs { let_in: None, shut_out: negative(&globs) };
        };
        let (before, after) = globs.split_at(last_positive + 1);
        let shut_out_earlier = Test::All(vec![negative(before), !positive(&before[last_positive..])]);
        Globs { let_in: Some(positive(before)), shut_out: Test::Any(vec![negative(after), shut_out_earlier]) }
    }
}

/// What the command's `--exclude`, `--include` and their kin leave out, in the order in which the program heeds them.
fn filtered_out(command: &Command<'_>, start: &str) -> Test {
    const MOST_FILTERS: usize = 200;
    let is_file = || !Test::Is(Kind::Folder);
    let mut filters: Vec<(Role, &str)> = command.filters().filter_map(plain_filter).take(MOST_FILTERS + 1).collect();
    if filters.len() > MOST_FILTERS {
        return Test::Maybe;
    }
    let is_last_decisive = command.has(Mark::LastFilterWins);
    let starts_shut = match is_last_decisive {
        true => filters.first().is_some_and(|(role, _)| *role == Role::Include),
        false => filters.iter().any(|(role, _)| *role == Role::Include),
    };
    if command.has(Mark::FirstFilterWins) {
        filters.reverse();
    } else if !is_last_decisive {
        filters.sort_by_key(|(role, _)| {
            [Role::Include, Role::ExcludeFile, Role::Exclude, Role::Rescue].iter().position(|it| it == role)
        });
    }
    // Each filter overrules those before it.
    let out =
        filters.into_iter().fold(if starts_shut { is_file() } else { Test::Always(false) }, |out, (role, pattern)| {
            let is_whole = command.has(Mark::WholePathFilters);
            let fits = if is_whole { whole_path(pattern) } else { any([pattern].into_iter(), start) };
            match role {
                Role::Exclude => Test::Any(vec![fits, out]),
                Role::ExcludeFile => Test::Any(vec![Test::All(vec![is_file(), fits]), out]),
                _ => Test::All(vec![!fits, out]),
            }
        });
    if is_last_decisive { Test::All(vec![is_file(), out]) } else { out }
}

/// A leading `./` counts for nothing, in the pattern or in the path.
fn whole_path(pattern: &str) -> Test {
    if !text::is_known(pattern) {
        return Test::Maybe;
    }
    let pattern = pattern.trim_start_matches("./");
    Test::Any(vec![Test::Path(pattern.to_owned()), Test::Path(format!("./{pattern}"))])
}

/// A rule of `rsync --filter` as the option that means the same. `None` for one of another kind, such as `merge`.
fn plain_filter((role, text): (Role, &str)) -> Option<(Role, &str)> {
    match (role, text.split_once([' ', '_'])) {
        (Role::Filter, Some(("-" | "exclude", pattern))) => Some((Role::Exclude, pattern)),
        (Role::Filter, Some(("+" | "include", pattern))) => Some((Role::Rescue, pattern)),
        (Role::Filter, _) => None,
        _ => Some((role, text)),
    }
}

/// The files that a formatter takes below a folder. `pattern` narrows them.
pub fn formatted(command: &Command<'_>, start: &str, pattern: Option<&str>) -> Tree {
    let program = command.entry.name.split(' ').next().unwrap_or_default();
    let of_others = [".git", ".venv", "node_modules"].map(|name| Test::Name(name.to_owned()));
    let skipped = Test::Any(vec![
        Test::Any(of_others.into()),
        Test::Ignored(IgnoreFiles::Formatter(program)),
        filtered_out(command, start),
    ]);
    let names =
        gitignore(pattern.unwrap_or(command.entry.inherited(|entry| entry.files)).trim_start_matches("./"), ".");
    let keep = Test::All(vec![Test::Is(Kind::File), names, !skipped.clone()]);
    Tree {
        keep,
        prune: Test::All(vec![Test::Depth(1), skipped]),
        start: start.to_owned(),
        only_formats: true,
        ..Tree::all()
    }
}

/// What a recursive command reaches below `start`.
pub fn tree(command: &Command<'_>, start: &str) -> Tree {
    let of = |role| any(command.values(role), start);
    let is_folder = || Test::Is(Kind::Folder);
    let Globs { let_in, shut_out } = Globs::of(command, start);
    let types: Vec<Test> = command
        .values(Role::Type)
        .map(|name| {
            let listed = TYPES.iter().find(|(known, _)| *known == name).map(|(_, globs)| (*globs).to_owned());
            gitignore(&listed.unwrap_or_else(|| if name == "all" { "*".to_owned() } else { format!("*.{name}") }), ".")
        })
        .collect();
    let mut skipped = Vec::new();
    if command.has(Mark::SkipsHidden) && !command.has(Mark::WithHidden) {
        skipped.push(Test::All(vec![Test::Depth(1), Test::Name(".*".to_owned()), !Test::Any(types.clone())]));
    }
    if command.count("--unrestricted") > 1 {
        skipped.clear();
    }
    if command.has(Mark::SkipsIgnored) && !command.has(Mark::WithIgnored) {
        skipped.push(Test::Ignored(IgnoreFiles::SearchTool));
    }
    let excluded = Test::Any(vec![
        filtered_out(command, start),
        Test::All(vec![Test::Depth(1), is_folder(), of(Role::ExcludeDir)]),
        shut_out,
        Test::All(vec![!let_in.clone().unwrap_or(Test::Always(false)), Test::Any(skipped)]),
    ]);
    let mut keep = vec![!excluded.clone()];

    keep.extend(let_in.or((!types.is_empty()).then_some(Test::Any(types))));
    let deepest = command.values(Role::MaxDepth).last().and_then(|depth| depth.parse().ok());
    let follows = command.has(Mark::Follow);
    Tree {
        keep: Test::All(keep),
        prune: Test::Any([excluded].into_iter().chain(deepest.map(Test::Depth)).collect()),
        whole: false,
        opens_links: follows,
        enters_links: follows,
        includes_index: false,
        only_formats: false,
        start: start.to_owned(),
        search: shown(command),
        skip_options: skip_options(command),
    }
}

fn skip_options(command: &Command<'_>) -> Option<SkipOptions> {
    let written = |role| {
        let name = command.option_with(role)?.name();
        let value = if role == Role::Glob { "'!{}'" } else { "{}" };
        Some(format!("{name}{}{value}", if name.starts_with("--") { "=" } else { " " }))
    };
    let either = || written(Role::Exclude).or_else(|| written(Role::Glob));
    let asks_only_of_files = command.has(Mark::LastFilterWins);
    let as_path = |option: String| if asks_only_of_files { option.replace("{}", "'*{}/*'") } else { option };
    Some(SkipOptions {
        folder: written(Role::ExcludeDir).or_else(|| either().map(as_path))?,
        file: written(Role::ExcludeFile).or_else(either)?,
        must_lead: command.has(Mark::FiltersAhead)
            || (command.has(Mark::FirstFilterWins) && command.filters().next().is_some()),
    })
}

/// A client's own search tool, which is ripgrep with other defaults.
pub fn tool_search(process: &mut dyn Process, catalog: &Catalog, path: &str, search: &call::Search) {
    let mut argv = vec!["rg", "--hidden", "-e", &search.pattern];
    argv.extend(search.globs.iter().flat_map(|glob| ["-g", glob]).chain(["-g", "!.git"]));
    argv.extend(search.file_type.iter().flat_map(|name| ["-t", name]));
    argv.extend(search.ignore_case.then_some("-i"));
    argv.extend(search.shows_context.then_some("--context=1"));
    let argv: Vec<String> = argv.into_iter().map(str::to_owned).collect();
    let path = if path.is_empty() { "." } else { path };
    let skip = "the glob !{}".to_owned();
    let tree = Tree {
        skip_options: Some(SkipOptions { folder: skip.clone(), file: skip, must_lead: false }),
        ..tree(&Command::new(catalog, "rg", &argv), path)
    };
    process.access(if search.shows_lines { Access::Read } else { Access::Digest }, path, Some(tree));
}
