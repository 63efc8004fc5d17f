//! The one option scanner: from arguments to subcommands, options and operands, each with its role.

use crate::model::tree::LazyRegex;
use std::borrow::Cow;
use std::cell::OnceCell;
use std::rc::Rc;

use super::Catalog;
use super::entry::{Entry, Mark, OptionSpec, Role, Spelling, role};
use crate::model::effect::{Invocation, Word};
use crate::model::path;
use crate::model::text;
use crate::model::text::Text;

/// A command, sorted out by its catalog entry.
pub struct Command<'a> {
    pub program: String,
    pub argv: &'a [String],
    /// The entry of the innermost subcommand. [`Entry::NONE`] for an unknown program.
    pub entry: &'static Entry,
    /// Every entry whose options apply, innermost first.
    scope: Vec<&'static Entry>,
    /// Options, their values and operands, in order.
    pub arguments: Vec<Argument<'a>>,
    /// Where the command that it wraps starts in `argv`.
    pub wraps: Option<usize>,
    /// How many operands come before `--`, if that is given.
    pub before_dashes: Option<usize>,
    marks: Vec<Mark>,
    pub(super) catalog: Catalog,
    /// A wildcard can give a command 100,000 operands, and for each of them these are asked for again. So the options
    /// stand here without the operands,
    options: Vec<Argument<'a>>,
    /// each value stands with the others of its role,
    by_role: Vec<(Role, &'a str)>,
    /// and what it searches for is worked out once.
    pub(super) pattern: OnceCell<Option<Rc<LazyRegex>>>,
}

#[derive(Clone, Debug)]
pub struct Argument<'a> {
    /// The option's spellings, joined by `|`. `None` for an operand.
    pub option: Option<Cow<'a, str>>,
    pub value: Option<&'a str>,
    pub role: Role,
    /// For an operand that follows an unknown option, whose value it may be, its place in `argv`.
    maybe_value: Option<usize>,
}

/// What an argument turns out to be when it is read as an option.
#[derive(Clone, Copy, PartialEq)]
enum Scanned {
    NoOption,
    /// One or more options, with all the values that they take.
    Complete,
    /// It ends in an option that is not known, so the next argument may be its value.
    MayTakeValue,
}

fn is_off(value: &str) -> bool {
    ["0", "f", "false", "no", "off"].iter().any(|off| value.eq_ignore_ascii_case(off))
}

impl<'a> Command<'a> {
    /// `name` is what `argv[0]` really runs.
    pub fn new(catalog: &Catalog, name: &str, argv: &'a [String]) -> Command<'a> {
        Command::with_values(catalog, name, argv, &[])
    }

    /// The same, with some of the [`Command::doubtful_words`] taken for the values of the options before them.
    pub fn with_values(catalog: &Catalog, name: &str, argv: &'a [String], values: &[usize]) -> Command<'a> {
        // A runner such as npx takes a package, which may be `@PROGRAM/cli`, and a version after its name.
        let scope = name.strip_prefix('@').and_then(|package| package.split('@').next()?.strip_suffix("/cli"));
        let name = scope.unwrap_or(name);
        let entry = catalog.entry_for_program(name);
        let unversioned = path::name(name).split('@').next().unwrap_or_default();
        let program = entry.map_or(unversioned, |entry| entry.name.split(' ').next().unwrap_or_default());
        let mut command = Command {
            program: program.to_owned(),
            argv,
            entry: &Entry::NONE,
            scope: Vec::new(),
            arguments: Vec::new(),
            wraps: None,
            before_dashes: None,
            marks: Vec::new(),
            catalog: catalog.clone(),
            options: Vec::new(),
            by_role: Vec::new(),
            pattern: OnceCell::new(),
        };
        if let Some(entry) = entry {
            command.enter(entry);
        }
        command.scan(values);
        command.bind_operands();
        command.by_role =
            command.arguments.iter().filter_map(|argument| Some((argument.role, argument.value?))).collect();
        command.by_role.sort_by_key(|(role, _)| *role);
        command
    }

    fn enter(&mut self, entry: &'static Entry) {
        self.entry = entry;
        self.scope.splice(0..0, entry.family());
        entry.family().for_each(|entry| self.add_marks(entry.marks));
    }

    fn add_marks(&mut self, marks: &str) {
        for mark in marks.split([' ', ':']).filter_map(|mark| mark.parse::<Mark>().ok()) {
            match mark {
                Mark::NotRecursive => self.marks.retain(|earlier| *earlier != Mark::Recursive),
                mark => self.marks.push(mark),
            }
        }
    }

    /// The places in `argv` of the operands that may be values of unknown options, where that would change anything.
    pub fn doubtful_words(&self) -> impl Iterator<Item = usize> {
        let depends_on_places = || match self.form()[..] {
            [] => !self.entry.inherited(|entry| entry.handler).is_empty(),
            [only] => !only.ends_with('*'),
            _ => true,
        };
        self.arguments.iter().filter_map(|argument| argument.maybe_value).take_while(move |_| depends_on_places())
    }

    fn scan(&mut self, values: &[usize]) {
        let has_toolchain = self.has(Mark::Toolchain) && self.argv.get(1).is_some_and(|word| word.starts_with('+'));
        let mut next = 1 + usize::from(has_toolchain);
        let mut operands = 0;
        // Those that cannot be the value of an unknown option.
        let mut sure_operands = 0;
        let mut previous = Scanned::NoOption;
        let mut has_options = true;
        while self.wraps.is_none()
            && let Some(argument) = self.argv.get(next).map(String::as_str)
        {
            next += 1;
            let maybe_value = previous == Scanned::MayTakeValue;
            previous = Scanned::NoOption;
            if values.contains(&(next - 1)) {
                self.push_option(self.argv[next - 2].as_str(), Some(argument), Role::Text);
                continue;
            }
            if has_options && argument == "--" && self.spec("--").is_none() {
                has_options = false;
                self.before_dashes = Some(operands);
                continue;
            }
            if has_options {
                previous = self.option(argument, &mut next);
            }
            if previous != Scanned::NoOption {
                continue;
            }
            if sure_operands == 0
                && let Some(entry) = self.subcommand(argument)
            {
                self.arguments.retain(|argument| argument.option.is_some());
                operands = 0;
                self.enter(entry);
            } else {
                let role = self.leading_role(operands, argument);
                if matches!(role, Role::Command | Role::ShellWords) {
                    self.wraps = Some(next - 1);
                }
                has_options &= !self.has(Mark::Ordered);
                self.arguments.push(Argument {
                    option: None,
                    value: Some(argument),
                    role,
                    maybe_value: maybe_value.then_some(next - 1),
                });
                operands += usize::from(role != Role::Env);
                sure_operands += usize::from(!maybe_value);
            }
        }
    }

    fn push_option(&mut self, names: impl Into<Cow<'a, str>>, value: Option<&'a str>, role: Role) {
        let option = Argument { option: Some(names.into()), value, role, maybe_value: None };
        self.options.push(option.clone());
        self.arguments.push(option);
    }

    fn subcommand(&self, word: &str) -> Option<&'static Entry> {
        if word.len() >= 40 || word.contains(' ') {
            return None;
        }
        let mut parents = self.entry.family().filter(|entry| !entry.name.is_empty());
        let whole = parents.find_map(|parent| self.catalog.entry(&[parent.name, " ", word].concat()));
        let may_be_short = || self.has(Mark::ShortSubcommands) && self.entry.marks.contains("short-subcommands");
        whole.or_else(|| {
            Entry::starting_with(&[self.entry.name, " ", word].concat()).filter(|_| word.len() > 1 && may_be_short())
        })
    }

    /// Reads `argument` as options, if it is any. `next` moves past the arguments that they take as values.
    fn option(&mut self, argument: &'a str, next: &mut usize) -> Scanned {
        let (name, attached) = argument.split_once('=').map_or((argument, None), |(name, value)| (name, Some(value)));
        let is_bundle = *next == 2 && self.has(Mark::Bundled) && !argument.starts_with('-');
        if !is_bundle && (argument.len() < 2 || !(argument.starts_with(['-', '+']) || attached.is_some())) {
            return Scanned::NoOption;
        }
        let is_letter = name.len() == 2 && name.starts_with('-') && attached.is_some();
        if !is_bundle
            && !is_letter
            && let Some(spec) = self.spec(name)
        {
            if spec.values.is_none() && attached.is_some_and(is_off) {
                self.switch_off(spec, argument);
            } else {
                self.add(spec, attached, next);
            }
            return Scanned::Complete;
        } else if !is_bundle && !argument.starts_with('-') {
            return Scanned::NoOption;
        }
        let letters = argument.strip_prefix('-').unwrap_or(argument);
        let takes_rest =
            || self.spec(&argument[..argument.ceil_char_boundary(2)]).is_some_and(|spec| spec.values.is_some());
        if letters.starts_with('-') || (self.has(Mark::OneDash) && !takes_rest()) {
            self.push_option(name, attached, Role::Mention);
            return if attached.is_some() || name.starts_with("--no-") {
                Scanned::Complete
            } else {
                Scanned::MayTakeValue
            };
        }
        let mut is_known = true;
        for (at, letter) in letters.char_indices().take(64) {
            let (name, rest) = (format!("-{letter}"), &letters[at + letter.len_utf8()..]);
            let spec = self.spec(&name);
            is_known = spec.is_some() || letter.is_ascii_digit();
            match spec {
                Some(spec) if spec.values.is_some() && !is_bundle => {
                    self.add(spec, Some(rest).filter(|rest| !rest.is_empty()), next);
                    break;
                }
                Some(spec) => self.add(spec, None, next),
                // What follows is no bundle of letters, so it is a value: `-I../include`.
                None if rest.contains(['/', '.']) => {
                    let value = Some(attached.unwrap_or(rest));
                    self.push_option(name, value, Role::Mention);
                    return Scanned::Complete;
                }
                None => self.push_option(name, None, Role::Text),
            }
        }
        if is_known { Scanned::Complete } else { Scanned::MayTakeValue }
    }

    fn spec(&self, name: &str) -> Option<OptionSpec> {
        if name.is_empty() {
            return None;
        }
        let find =
            |spelling| self.scope.iter().find_map(|entry| OptionSpec::find(entry.options, name, spelling).next());
        let may_be_short = name.len() > 2 && name.starts_with("--") && self.has(Mark::Gnu);
        find(Spelling::Whole).or_else(|| if may_be_short { find(Spelling::Shortened) } else { None })
    }

    /// The first option that has a value of this role.
    pub fn option_with(&self, role: Role) -> Option<OptionSpec> {
        let specs = self.scope.iter().flat_map(|entry| entry.options.split(' ')).map(OptionSpec::new);
        specs.into_iter().find(|spec| spec.roles().next() == Some(role))
    }

    /// `--force=false` takes the option back, and stands as an option of its own.
    fn switch_off(&mut self, spec: OptionSpec, argument: &'a str) {
        let is_other = |given: &Argument<'_>| given.option.as_deref() != Some(spec.names);
        if !self.options.iter().all(is_other) {
            self.marks.retain(|mark| spec.marks.split(':').all(|own| own.parse() != Ok(*mark)));
        }
        self.options.retain(is_other);
        self.arguments.retain(is_other);
        self.push_option(argument, None, Role::Text);
    }

    fn add(&mut self, spec: OptionSpec, mut attached: Option<&'a str>, next: &mut usize) {
        self.add_marks(spec.marks);
        let (argv, count) = (self.argv, self.arguments.len());
        let repeats = spec.values.is_some_and(|values| values.ends_with('*'));
        let repeated = if repeats { spec.roles().last() } else { None };
        for (index, role) in spec.roles().chain(repeated.into_iter().cycle()).enumerate() {
            let is_suffix = role == Role::Suffix && self.is_suffix_at(*next);
            let fits = |word: &&String| {
                if spec.is_optional {
                    word.is_empty() || is_suffix
                } else {
                    index == 0 || repeated.is_none() || !word.starts_with('-')
                }
            };
            let value = if let Some(value) = attached.take() {
                value
            } else if let Some(word) = argv.get(*next).filter(fits) {
                *next += 1;
                word
            } else {
                break;
            };
            if matches!(role, Role::Command | Role::ShellWords) {
                self.wraps = Some(*next - 1);
            }
            if role == Role::Recursion {
                self.add_marks(if value.starts_with("rec") { "recursive" } else { "not-recursive" });
            }
            self.push_option(spec.names, Some(value), role);
        }
        if self.arguments.len() == count {
            self.push_option(spec.names, attached, Role::Text);
        }
    }

    /// Whether an argument is the `.bak` of BSD's `sed -i .bak SCRIPT FILE`. To GNU's, that would be a broken script.
    fn is_suffix_at(&self, place: usize) -> bool {
        let [word, rest @ ..] = &self.argv[place.min(self.argv.len())..] else { return false };
        let has_script =
            self.arguments.iter().any(|it| it.option.is_none() || matches!(it.role, Role::Code | Role::Script));
        word.starts_with('.')
            && !word.contains('/')
            && !has_script
            && rest.iter().filter(|it| !it.starts_with('-')).nth(1).is_some()
    }

    /// The roles of the operands, in the first form whose options are given.
    fn form(&self) -> Vec<&'static str> {
        let forms = self.entry.inherited(|entry| entry.operands).split(';');
        let applies =
            |condition: &str| condition.split_whitespace().all(|any| any.split('|').any(|name| self.given(name)));
        let mut fitting = forms.filter_map(|form| match form.split_once(':') {
            Some((condition, roles)) => applies(condition).then_some(roles),
            None => Some(form),
        });
        fitting.next().map_or(Vec::new(), |roles| roles.split_whitespace().collect())
    }

    /// An operand's role, as far as it decides how the scan goes on.
    fn leading_role(&self, index: usize, operand: &str) -> Role {
        let operands = self.entry.inherited(|entry| entry.operands);
        if index > 4 || !(operands.contains("command") || operands.contains("shell-words")) {
            return Role::Text;
        }
        let form = self.form();
        // Such as `$(cat .env)`.
        let may_be_settings =
            operand.starts_with(text::is_gap) && !text::is_resolved(operand) && operand != text::UNKNOWN;
        if form.contains(&"env*") && (operand.contains('=') || may_be_settings) {
            return Role::Env;
        }
        form.iter().filter(|word| **word != "env*").nth(index).map_or(Role::Text, |word| role(word))
    }

    /// Roles before the starred one go to the first operands, those after it to the last.
    fn bind_operands(&mut self) {
        let mut form = self.form();
        form.retain(|word| *word != "env*");
        let star = form.iter().position(|word| word.contains('*')).unwrap_or(form.len());
        let is_open = |argument: &Argument<'_>| argument.option.is_none() && argument.role != Role::Env;
        let count = self.arguments.iter().filter(|argument| is_open(argument)).count();
        let trailing = if count >= form.len() { form.len().saturating_sub(star + 1) } else { 0 };
        for (index, operand) in self.arguments.iter_mut().filter(|argument| is_open(argument)).enumerate() {
            let place = if index + trailing >= count { form.len() - (count - index) } else { index.min(star) };
            operand.role = form.get(place).map_or(Role::Mention, |word| role(word));
        }
        if count <= star
            && let Some((word, default)) = form.get(star).and_then(|word| word.split_once('='))
        {
            self.push_option("", Some(default), role(word));
        }
    }

    /// The role that further operands would have.
    pub fn repeated_role(&self) -> Role {
        self.form().iter().find(|word| word.contains('*')).map_or(Role::Mention, |word| role(word))
    }

    pub fn has(&self, mark: Mark) -> bool {
        self.marks.contains(&mark)
    }

    fn named<'s>(&'s self, name: &'s str) -> impl DoubleEndedIterator<Item = &'s Argument<'a>> {
        self.options.iter().filter(move |argument| {
            argument.option.as_ref().is_some_and(|names| names.split('|').any(|one| one == name))
        })
    }

    /// Whether an option is given, in any of its spellings.
    pub fn given(&self, name: &str) -> bool {
        self.named(name).next().is_some()
    }

    pub fn given_any(&self, names: &[&str]) -> bool {
        names.iter().any(|name| self.given(name))
    }

    /// How often an option is given.
    pub fn count(&self, name: &str) -> usize {
        self.named(name).count()
    }

    /// The value that an option was given last.
    pub fn value(&self, name: &str) -> Option<&'a str> {
        self.named(name).next_back()?.value
    }

    /// Every value that an option was given.
    pub fn all<'s>(&'s self, name: &'s str) -> impl Iterator<Item = &'a str> + 's {
        self.named(name).filter_map(|argument| argument.value)
    }

    /// The options that count as filters, with their roles, in order.
    pub fn filters(&self) -> impl DoubleEndedIterator<Item = (Role, &'a str)> {
        let is_ahead = |argument: &&Argument<'_>| argument.option.is_some();
        let count = if self.has(Mark::FiltersAhead) {
            self.arguments.iter().take_while(is_ahead).count()
        } else {
            self.options.len()
        };
        let is_filter = |role: &Role| {
            matches!(role, Role::Exclude | Role::ExcludeFile | Role::Filter | Role::Include | Role::Rescue)
        };
        self.options[..count]
            .iter()
            .filter_map(move |option| Some((Some(option.role).filter(is_filter)?, option.value?)))
    }

    /// The values that have a role, from options and operands alike.
    pub fn values(&self, role: Role) -> impl Iterator<Item = &'a str> {
        let first = self.by_role.partition_point(|(own, _)| *own < role);
        self.by_role[first..].iter().take_while(move |(own, _)| *own == role).map(|(_, value)| *value)
    }

    pub fn operands(&self) -> impl Iterator<Item = &'a str> {
        self.arguments.iter().filter(|argument| argument.option.is_none()).filter_map(|argument| argument.value)
    }

    /// The command that it wraps.
    pub fn wrapped(&self) -> Vec<String> {
        let Some(start) = self.wraps else { return Vec::new() };
        // The first word may be attached to an option: `python -mpip`.
        let first = self.arguments.iter().rev().find_map(|argument| argument.value).unwrap_or_default();
        std::iter::once(first.to_owned()).chain(self.argv[start + 1..].iter().cloned()).collect()
    }

    pub fn invocation(&self) -> Invocation {
        let subcommands =
            self.entry.name.split(' ').skip(1).map(|name| Word { text: Text::with_gaps(name), maybe_value: false });
        let mut words: Vec<Word> = subcommands.collect();
        let mut options = Vec::new();
        for Argument { option, value, role, maybe_value } in &self.arguments {
            let is_wrapped = matches!(role, Role::Command | Role::ShellWords);
            let value = if is_wrapped { None } else { value.map(Text::with_gaps) };
            match option.as_deref().map(|names| names.split('|').next().unwrap_or(names)) {
                Some("") => {}
                Some(name) => options.push((Text::with_gaps(name), value)),
                None => words.extend(value.map(|text| Word { text, maybe_value: maybe_value.is_some() })),
            }
        }
        Invocation {
            argv: self.argv.iter().map(Text::with_gaps).collect(),
            program: Text::with_gaps(&self.program),
            words,
            options,
            wraps: self.wraps,
            ..Invocation::default()
        }
    }
}
