//! What each language's library does, as rows of a module, some of its names, and their [`Act`].
//!
//! Rows are sorted by module. Besides real ones, such as `os.path`, there are:
//!
//! | Module | Holds |
//! |---|---|
//! | empty | global names. Those in `<>` are for the front ends |
//! | `*` | methods of any value, which becomes the first argument |
//! | `.` | attributes of any value |
//! | `<path>` and the like | methods of that kind of [`super::value::Value::Object`] |
//! | `?` | methods of unknown objects, and functions of unknown modules |

mod javascript;
mod light;
mod python;

use super::Language;
use crate::model::effect::Access;
use Act::{Compute, Do, Each};

pub type Row = (&'static str, &'static [&'static str], Act);

/// What an absolute part does to the path that it is joined to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AbsolutePart {
    /// It discards those before it.
    Restarts,
    Continues,
}

#[derive(Clone, Copy, Debug)]
pub enum Act {
    /// Not a function, but a value.
    Is(Constant),
    /// Gives this part of the library, as a factory of sessions does.
    Gives(&'static str),
    Compute(Pure),
    Do(Action),
    /// Calls the function among its arguments with each element of the other one.
    Each(Gather),
    /// Calls the function among its arguments with the first one.
    Then,
    /// Another act, given the arguments at these places.
    With(&'static [usize], &'static Act),
    /// Another act, once for each argument or item of one.
    Every(&'static Act),
    /// Another act, whose result is printed.
    Shown(&'static Act),
}

#[derive(Clone, Copy, Debug)]
pub enum Gather {
    Results,
    /// The elements for which the function may hold.
    Kept,
}

#[derive(Clone, Copy, Debug)]
pub enum Constant {
    /// Another name for this module.
    Module(&'static str),
    Literal(&'static str),
    Environment,
    /// The arguments, after this many entries for the interpreter and the script.
    Arguments(usize),
    Input,
    Script,
    ScriptFolder,
}

/// A function that has no effect.
#[derive(Clone, Copy, Debug)]
pub enum Pure {
    /// Gives its first argument.
    Same,
    /// Gives something that tells nothing of its arguments, such as a length.
    Harmless,
    Derived,
    /// Gives a made-up name or number.
    Name,
    Text,
    Concat(&'static str),
    Join,
    /// Fills in fields that start with this character.
    Format(char),
    Trim,
    Case(fn(&str) -> String),
    Replace,
    /// Splits at a given separator or else at this one, where a space stands for any white space.
    Split(&'static str),
    /// Splits as a shell does.
    Words,
    Quote,
    Slice,
    Reverse,
    Characters,
    /// Decodes from this encoding or, if it is empty, from the one that the second argument names.
    Decode(&'static str),
    /// Tests whether the first argument is the second with these wildcards before and after it.
    Fits(&'static str, &'static str),
    List,
    Flatten,
    Dictionary,
    Push,
    Extend,
    Get,
    AnyItem,
    Keys,
    Values,
    Pairs,
    Zip,
    Path,
    JoinPath(AbsolutePart),
    Absolute,
    Url,
    Parent,
    Parents,
    BaseName,
    Suffix,
    Sibling,
    WithSuffix,
}

/// A function that has an effect, or that looks at the process. A path or a command is its first argument.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    /// Recursive if an option says so.
    Touch(Access),
    TouchTree(Access),
    /// Takes a path and a mode as C's `fopen` does.
    Open,
    /// Takes a mode such as `>>` or `-|`, apart from the path or joined to it.
    OpenPerl,
    /// Reads the files named, or else those in the arguments, or else the input.
    ReadInputs,
    /// Gives an object of this kind for its first argument.
    Make(&'static str),
    Write,
    Append,
    /// Writes to the first argument if that is a file or a socket, and otherwise prints.
    Emit,
    /// Saves something unknown, if its first argument is a path.
    Save,
    Copy,
    Move,
    Link,
    MakeFolder,
    /// Reads a file or a whole folder.
    Pack,
    Names,
    Entries,
    Walk,
    Glob,
    /// Matches its second argument below its first, after this prefix.
    GlobIn(&'static str),
    Temp,
    TempFolder,
    Home,
    ExpandUser,
    ExpandVariables,
    Cwd,
    Chdir,
    Getenv,
    Setenv,
    /// Prints its arguments and then this.
    Print(&'static str),
    /// Runs shell text, or a program if it is given several arguments or a list. Gives the output.
    Shell,
    /// Runs a program, or shell text if an option says so. Gives the output.
    Spawn,
    /// The same, and prints the output unless an option captures it.
    Run,
    /// Runs shell text with the second argument as its input.
    Pipe,
    Eval,
    /// Runs a file of code in the same language.
    Include,
    Import,
    /// Makes all of a module's names global.
    UseModule,
    Request,
    Download,
    Connect,
    /// Attaches a descriptor to another.
    Duplicate,
}

/// Rows that hold in every language, unless its own say otherwise.
const COMMON: &[Row] = &[
    ("", &["<append>"], Do(Action::Append)),
    ("", &["<flatten>"], Compute(Pure::Flatten)),
    ("", &["<input>"], Act::Is(Constant::Input)),
    ("", &["<inputs>"], Do(Action::ReadInputs)),
    ("", &["<open>"], Do(Action::OpenPerl)),
    ("", &["<pipe>"], Act::Shown(&Do(Action::Pipe))),
    ("", &["<read>"], Do(Action::Touch(Access::Read))),
    ("", &["<shell>"], Do(Action::Shell)),
    ("", &["<use>"], Do(Action::UseModule)),
    ("", &["<words>"], Compute(Pure::Split(" "))),
    ("", &["<write>"], Do(Action::Write)),
    ("*", &["append", "appendleft", "add", "push", "unshift"], Compute(Pure::Push)),
    ("*", &["at", "get", "fetch", "setdefault"], Compute(Pure::Get)),
    ("*", &["chomp", "lstrip", "rstrip", "strip", "trim", "trimEnd", "trimStart"], Compute(Pure::Trim)),
    (
        "*",
        &[
            "communicate",
            "decode",
            "dup",
            "encode",
            "freeze",
            "getvalue",
            "json",
            "read",
            "readline",
            "readlines",
            "sort",
            "text",
            "to_a",
        ],
        Compute(Pure::Same),
    ),
    (
        "*",
        &[
            "count",
            "exists",
            "find_index",
            "has",
            "index",
            "indexOf",
            "is_dir",
            "is_file",
            "isdigit",
            "length",
            "size",
            "stat",
            "test",
        ],
        Compute(Pure::Harmless),
    ),
    ("*", &["digest", "hexdigest"], Compute(Pure::Name)),
    ("*", &["each", "each_line", "each_with_index", "flatMap", "forEach", "map"], Each(Gather::Results)),
    ("*", &["end_with?", "endsWith", "endswith"], Compute(Pure::Fits("*", ""))),
    ("*", &["entries", "items"], Compute(Pure::Pairs)),
    ("*", &["extend", "update"], Compute(Pure::Extend)),
    ("*", &["filter", "select"], Each(Gather::Kept)),
    ("*", &["first", "last", "pop", "shift"], Compute(Pure::AnyItem)),
    ("*", &["flat", "flatten"], Compute(Pure::Flatten)),
    ("*", &["gsub", "replace", "replaceAll", "sub"], Compute(Pure::Replace)),
    ("*", &["include?", "includes"], Compute(Pure::Fits("*", "*"))),
    ("*", &["join"], Compute(Pure::Join)),
    ("*", &["keys"], Compute(Pure::Keys)),
    ("*", &["lines", "splitlines"], Compute(Pure::Split("\n"))),
    ("*", &["lower", "downcase", "toLowerCase"], Compute(Pure::Case(str::to_lowercase))),
    ("*", &["reverse"], Compute(Pure::Reverse)),
    ("*", &["slice", "substring"], Compute(Pure::Slice)),
    ("*", &["split"], Compute(Pure::Split(" "))),
    ("*", &["start_with?", "startsWith", "startswith"], Compute(Pure::Fits("", "*"))),
    ("*", &["to_s", "toString", "as_posix"], Compute(Pure::Text)),
    ("*", &["upper", "upcase", "toUpperCase"], Compute(Pure::Case(str::to_uppercase))),
    ("*", &["values"], Compute(Pure::Values)),
    (".", &["body", "buffer", "content", "href", "output", "path", "pathname", "stdout", "text"], Compute(Pure::Same)),
    (".", &["length", "ok", "returncode", "size", "status", "statusCode", "status_code"], Compute(Pure::Harmless)),
    ("<archive>", &["add", "write"], Act::With(&[1, 0], &Do(Action::Pack))),
    ("<archive>", &["extractall"], Act::With(&[1], &Do(Action::MakeFolder))),
    ("<file>", &["end", "print", "puts", "write", "writelines"], Do(Action::Emit)),
    ("<socket>", &["connect", "connect_ex"], Act::With(&[1], &Do(Action::Connect))),
    ("<socket>", &["end", "puts", "send", "sendall", "sendto", "write"], Do(Action::Emit)),
    ("<socket>", &["fileno", "makefile", "to_i"], Compute(Pure::Same)),
    ("<socket>", &["gets", "read", "recv"], Do(Action::Request)),
    ("<socket>", &["request"], Act::With(&[0, 3], &Do(Action::Request))),
];

fn rows(language: Language) -> &'static [Row] {
    match language {
        Language::Awk => light::AWK,
        Language::JavaScript => javascript::ROWS,
        Language::Julia => light::JULIA,
        Language::Perl => light::PERL,
        Language::Php => light::PHP,
        Language::Python => python::ROWS,
        Language::R => light::R,
        Language::Ruby => light::RUBY,
    }
}

pub fn find(language: Language, module: &str, name: &str) -> Option<Act> {
    // Node has most functions twice over.
    let name = if language == Language::JavaScript { name.strip_suffix("Sync").unwrap_or(name) } else { name };
    [rows(language), COMMON].into_iter().find_map(|rows| {
        let from_module = rows[rows.partition_point(|row| row.0 < module)..].iter();
        from_module.take_while(|row| row.0 == module).find(|row| row.1.contains(&name)).map(|row| row.2)
    })
}

/// Whether code can do nothing but print, because it names no way to anything else. This saves parsing it.
pub fn is_inert(language: Language, code: &str) -> bool {
    fn is_quiet(act: &Act) -> bool {
        match act {
            Act::Gives(_) => false,
            Do(action) => matches!(action, Action::Print(_) | Action::Emit),
            Act::Is(constant) => !matches!(constant, Constant::Environment | Constant::Module(_)),
            Act::With(_, act) | Act::Every(act) | Act::Shown(act) => is_quiet(act),
            Compute(_) | Each(_) | Act::Then => true,
        }
    }
    // The other languages have effects in their syntax, and are cheap to scan.
    if !matches!(language, Language::Python | Language::JavaScript) || code.contains("$`") {
        return false;
    }
    // What is imported may be unknown, and may open a path that it is given.
    let may_open = code.split(['\'', '"', '`']).skip(1).any(super::calls::looks_like_path);
    let mut words: Vec<&str> = code.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').collect();
    words.retain(|word| word.len() > 1);
    words.sort_unstable();
    let has = |word: &str| words.binary_search(&word).is_ok();
    let is_named = |&(module, names, _): &Row| match module {
        "" | "*" | "?" => names.iter().copied().any(has),
        _ => module.split('.').next().is_some_and(has),
    };
    let is_importing = has("import") || has("require");
    !(may_open && is_importing || rows(language).iter().any(|row| !is_quiet(&row.2) && is_named(row)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_are_sorted_and_name_nothing_twice() {
        use Language::*;
        for table in [Awk, JavaScript, Julia, Perl, Php, Python, R, Ruby].map(rows).into_iter().chain([COMMON]) {
            table.windows(2).for_each(|pair| assert!(pair[0].0 <= pair[1].0, "{pair:?}"));
            let mut seen = std::collections::BTreeSet::new();
            for (module, names, _) in table {
                names.iter().for_each(|name| assert!(seen.insert((module, name)), "{module}.{name}"));
            }
        }
    }
}
