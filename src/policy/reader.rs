//! The grammar of a policy file. Anything that it does not know is an error with a place and a likely fix, because a
//! misspelled key that is skipped is a protection that silently is not there.

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::builtin::{self, On, exceptable_rules};
use super::entry::Check;
use super::entry::Entry;
use super::expression::Expression;
use super::layer::{CustomRule, Exception, Layer, LimitSetting, Lists, Matcher, Setting, Test};
use super::path_list::{self, PathList};
use super::session_limits::Measure;
use crate::host::{Host, Notifier};
use crate::model::call::Act;
use crate::model::effect::Access;
use crate::model::path::WrittenPath;
use crate::model::rule::Rule;
use crate::model::text;
use crate::model::text::Text;
use crate::model::verdict::Verdict;
use crate::pattern::braces::{self, Notation};
use crate::pattern::pasted::{self, LookAlike};

const VERSION: &str = "1";
const CHOICES_IN_BRACES: &str = "has a |, which is no choice here, so it would never match. Write {a,b}";

/// Each table and its keys. The keys of `[builtin]` and `[except]` are the ids of the built-in rules.
const GRAMMAR: &[(&str, &[&str])] = &[
    ("", &["version", "requires", "mode", "unattended", "unknown", "trusted"]),
    ("build", &["commands", "readers", "trusted_commands"]),
    ("builtin", &[]),
    ("commands", &["default", "allow", "ask", "deny"]),
    ("except", &[]),
    ("git", &["protected"]),
    ("keys", &["pass", "only"]),
    ("limits", &["calls", "minutes"]),
    ("network", &["default", "allow", "deny"]),
    ("output", &["mask"]),
    ("outside", &["read", "write", "delete"]),
    ("paths", &["hidden", "readonly", "readable", "writable"]),
    ("rule", &["id", "command", "regex", "verdict", "reason", "local"]),
    ("secrets", &["plain", "names", "files"]),
    ("test", &["command", "read", "write", "tool", "expect", "rule"]),
    ("tools", &["default", "allow", "ask", "deny"]),
    ("undo", &["budget"]),
    ("notify", &["command"]),
];

/// What is wrong, at which byte.
pub struct Fault {
    pub at: usize,
    pub message: String,
}

type Result<T> = std::result::Result<T, Fault>;

/// One `key = value`.
#[derive(Clone, Copy)]
struct Field<'a> {
    key: &'a str,
    value: &'a DeValue<'a>,
    at: usize,
}

pub fn read(host: &Host, source: &str, layer: &mut Layer) -> Result<()> {
    let document = DeTable::parse(source).map_err(|error| {
        let at = error.span().map_or(0, |span| span.start);
        let line = source.split('\n').nth(text::line_at(source.as_bytes(), at) - 1).unwrap_or_default();
        let backticks =
            || line.contains('`').then(|| "backticks. Leave out a Markdown fence, and quote with \"".into());
        let pasted = line.trim_start_matches('\u{feff}').chars().find_map(pasted::describe).or_else(backticks);
        let hint = pasted.map_or(String::new(), |what| format!(". The line has {what}"));
        Fault { at, message: format!("this is not valid TOML: {}{hint}", error.message()) }
    })?;
    // A newer policy may have keys that are unknown here, and its version is then the thing to report.
    fields(document.get_ref()).filter(|field| field.key == "requires").try_for_each(check_required_release)?;
    if let Some(field) = fields(document.get_ref()).find(|field| field.key == "version") {
        match field.value.as_integer().map(|number| number.as_str()) {
            Some(VERSION) => {}
            Some(other) => {
                field.fail(format!("this drystone reads version {VERSION}, not {other}. Update drystone"))?
            }
            None => field.fail(format!("`version` must be a number: version = {VERSION}"))?,
        }
    }
    for field in fields(document.get_ref()) {
        match field.key {
            "version" | "requires" => {}
            "mode" => layer.observe = Some(field.choice(&["enforce", "observe"])? == 1),
            "unknown" => field.set_verdict(Rule::Unknown, layer)?,
            "trusted" if layer.is_the_users() => {
                layer.trusted_projects = Some(with_retyped(field.list(check_project)?))
            }
            "trusted" => field.fail("`trusted` counts only in the user's or the system's policy. Remove it here")?,
            "unattended" => layer.unattended = field.switch()?,
            "builtin" => read_builtin(field, "", layer)?,
            "except" => read_exceptions(field, "", layer)?,
            "rule" => layer.rules = field.tables()?.map(read_rule).collect::<Result<_>>()?,
            "test" => layer.tests = field.tables()?.map(read_test).collect::<Result<_>>()?,
            "build" | "commands" | "git" | "keys" | "limits" | "network" | "notify" | "output" | "outside"
            | "paths" | "secrets" | "tools" | "undo" => {
                field.table()?.try_for_each(|inner| read_setting(host, field.key, inner, layer))?;
            }
            _ => return Err(field.unknown_in("")),
        }
    }
    Ok(())
}

fn check_required_release(field: Field<'_>) -> Result<()> {
    const OWN: &str = env!("CARGO_PKG_VERSION");
    let written = field.value.as_str().unwrap_or_default().trim();
    let Some(required) = release(written.trim_start_matches(['>', '=', ' ', 'v'])) else {
        return field.fail("`requires` must be a version in quotes, such as requires = \"0.2\"");
    };
    if Some(required) > release(OWN) {
        return field
            .fail(format!("this policy requires drystone {written} or later, and this is {OWN}. Upgrade drystone"));
    }
    Ok(())
}

/// The numbers of a version such as `0.2` or `0.2.1`.
fn release(version: &str) -> Option<[u32; 3]> {
    let mut numbers = [0; 3];
    for (place, part) in version.split('.').enumerate() {
        *numbers.get_mut(place)? = part.parse().ok()?;
    }
    Some(numbers)
}

fn read_setting(host: &Host, table: &str, field: Field<'_>, layer: &mut Layer) -> Result<()> {
    let paths = || field.list(|pattern| check_path(host, pattern)).map(PathList::new);
    match (table, field.key) {
        ("paths", "hidden") => layer.hidden = paths()?,
        ("paths", "readonly") => layer.readonly = paths()?,
        ("paths", "readable") => layer.readable = paths()?,
        ("paths", "writable") => layer.writable = paths()?,
        ("outside", "read" | "write" | "delete") | ("commands" | "tools" | "network", "default") => {
            let rule = format!("{table}.{}", field.key).parse().expect("each of these keys is a rule's id");
            field.set_verdict(rule, layer)?;
        }
        ("build", "commands") => layer.build_commands = field.names(check_command)?,
        ("build", "readers") => layer.build_readers = field.list(check_typed)?,
        ("build", "trusted_commands") => layer.trusted_commands = field.names(check_command)?,
        ("output", "mask") => layer.mask = Some(field.switch()?),
        ("undo", "budget") if layer.is_the_users() => layer.undo_budget = Some(read_size(field)?),
        ("undo", "budget") => {
            field.fail("`undo.budget` covers all projects, so it counts only in the user's or the system's policy")?
        }
        ("git", "protected") => layer.protected_branches = field.names(check_branch)?,
        ("secrets", "plain") => layer.plain_names = field.names(check_typed)?,
        ("secrets", "names") => layer.secret_names = field.names(check_typed)?,
        ("secrets", "files") => layer.secret_files = paths()?,
        ("keys", "pass") => layer.passed_keys = field.names(check_typed)?,
        ("keys", "only") => layer.only_keys = Some(field.names(check_variable)?),
        ("limits", "calls") => layer.limits.push(read_limit(field, Measure::Calls)?),
        ("limits", "minutes") => layer.limits.push(read_limit(field, Measure::Minutes)?),
        ("notify", "command") if layer.is_the_users() => layer.notifier = Some(read_notifier(field)?),
        ("notify", "command") => field.fail(
            "`notify.command` runs a program unjudged, so it counts only in the user's or the system's policy. Move it there",
        )?,
        ("commands", "allow" | "ask" | "deny") => *field.slot(&mut layer.commands) = field.names(check_command)?,
        ("tools", "allow" | "ask" | "deny") => *field.slot(&mut layer.tools) = field.names(check_tool)?,
        ("network", "allow" | "deny") => {
            let plain = |entry: Entry| Entry { text: entry.text.trim_matches(['[', ']', '.']).to_lowercase(), ..entry };
            *field.slot(&mut layer.network) = field.names(check_host)?.into_iter().map(plain).collect();
        }
        _ => return Err(field.unknown_in(table)),
    }
    Ok(())
}

fn read_size(field: Field<'_>) -> Result<u64> {
    let has_unit = |written: &&str| written.ends_with(char::is_alphabetic);
    let written = field.value.as_str().map(str::trim).filter(has_unit).map(|it| it.replace(char::is_whitespace, " "));
    match written.and_then(|written| written.parse::<bytesize::ByteSize>().ok()) {
        Some(size) if size.as_u64() >= 1 << 20 => Ok(size.as_u64()),
        _ => field.fail(format!("`{}` must be a size of at least 1 MiB in quotes, such as \"20 GiB\"", field.key)),
    }
}

fn read_limit(field: Field<'_>, measure: Measure) -> Result<LimitSetting> {
    let number = field.value.as_integer().and_then(|number| u64::from_str_radix(number.as_str(), number.radix()).ok());
    match number {
        Some(most @ 1..) => Ok(LimitSetting { measure, most, at: field.at }),
        _ => field.fail(format!(
            "`{}` must be a whole number of at least 1, with no quotes. For no limit, leave it out",
            field.key
        )),
    }
}

fn read_notifier(field: Field<'_>) -> Result<Notifier> {
    let Some([program, arguments @ ..]) = field.value.as_array().map(|words| &words[..]) else {
        return field.fail("write the program and each argument in a list: command = [\"notify-send\", \"drystone\"]");
    };
    let program = WrittenPath::with_gaps(field.item(program).entry(check_notifier)?.text);
    let arguments = arguments.iter().map(|word| field.item(word).text()).collect::<Result<_>>()?;
    Ok(Notifier { program, arguments })
}

/// An id without its quotes, `git.force-push = "deny"`, is a nested table to TOML and means the same.
fn read_builtin(table: Field<'_>, prefix: &str, layer: &mut Layer) -> Result<()> {
    let rules = || builtin::RULES.iter().filter(|rule| !matches!(rule.on, On::Setting)).map(|rule| rule.id.id());
    for field in table.table()? {
        let id = [prefix, field.key].concat();
        match id.parse().ok().and_then(builtin::find) {
            _ if field.value.is_table() && prefix.is_empty() => read_builtin(field, &format!("{id}."), layer)?,
            Some(rule) if !matches!(rule.on, On::Setting) => field.set_verdict(rule.id, layer)?,
            Some(_) => field.fail(format!("`{id}` is a key of its own. Move it out of [builtin]"))?,
            None => {
                let hint = likely(&id, rules()).unwrap_or_else(|| "`drystone rules` lists them".to_owned());
                field.fail(format!("there is no built-in rule `{id}`. {hint}"))?;
            }
        }
    }
    Ok(())
}

fn read_exceptions(table: Field<'_>, prefix: &str, layer: &mut Layer) -> Result<()> {
    for field in table.table()? {
        let id = [prefix, field.key].concat();
        if field.value.is_table() && prefix.is_empty() && !id.contains('.') {
            read_exceptions(field, &format!("{id}."), layer)?;
            continue;
        }
        let Some(rule) = exceptable_rules().find(|rule| rule.id() == id) else {
            let hint = likely(&id, exceptable_rules().map(Rule::id));
            let hint = hint.as_deref().unwrap_or("`drystone rules` lists the rules");
            return field.fail(format!("`{id}` is no rule that takes an exception. {hint}"));
        };
        match field.value.as_array().filter(|items| items.iter().all(|item| item.get_ref().is_table())) {
            Some(items) => items.iter().try_for_each(|item| read_exception(rule, field.item(item), layer))?,
            None => field.fail(format!("write a list of tables: \"{id}\" = [{{ command = \"...\" }}]"))?,
        }
    }
    Ok(())
}

fn read_exception(rule: Rule, table: Field<'_>, layer: &mut Layer) -> Result<()> {
    let mut exception = Exception { rule, command: None, path: None, detail: None };
    let mut retyped_command = None;
    for field in table.table()? {
        match field.key {
            "command" => {
                let text = field.text()?;
                retyped_command = pasted::retyped(&text).and_then(|text| shell_words::split(&text).ok());
                let words = shell_words::split(&text).ok().filter(|words| !words.is_empty());
                exception.command =
                    Some(words.map_or_else(|| field.fail("this is not a whole command. Close its quotes"), Ok)?);
            }
            "path" => exception.path = Some(field.entry(check_exact_path)?.text),
            "detail" => exception.detail = Some(field.text()?.into_string()),
            key => field.fail(format!("unknown key `{key}` in an exception. The keys are command, path, detail"))?,
        }
    }
    if exception.command.is_none() && exception.path.is_none() {
        return table.fail("an exception needs `command`, `path` or both");
    }
    // `drystone allow` writes a command as it was, whatever it holds. So one that looks pasted counts in both forms.
    let [path, detail] = [&exception.path, &exception.detail].map(|text| pasted::retyped(text.as_ref()?));
    if retyped_command.is_some() || path.is_some() || detail.is_some() {
        layer.exceptions.push(Exception {
            rule,
            command: retyped_command.or_else(|| exception.command.clone()),
            path: path.or_else(|| exception.path.clone()),
            detail: detail.or_else(|| exception.detail.clone()),
        });
    }
    layer.exceptions.push(exception);
    Ok(())
}

fn read_rule(table: Field<'_>) -> Result<CustomRule> {
    let mut id = None;
    let mut matchers = Vec::new();
    let mut verdict = None;
    let mut reason = None;
    let mut is_local = false;
    for field in table.table()? {
        match field.key {
            "local" => is_local = field.switch()?,
            "id" => id = Some(field.string()?.to_owned()),
            "reason" => reason = Some(field.string()?.trim().to_owned()),
            "verdict" => verdict = Some([Verdict::Ask, Verdict::Deny][field.choice(&["ask", "deny"])?]),
            "command" => {
                let written = field.entry(check_command)?.text;
                matchers.push(Matcher::Command { choices: field.choices(&written)?, written });
            }
            "regex" => match check_regex(field.string()?).and(Expression::new(field.string()?)) {
                Ok(expression) => matchers.push(Matcher::Regex(expression)),
                Err(error) => field.fail(format!("this regex is not valid: {error}"))?,
            },
            _ => return Err(field.unknown_in("rule")),
        }
    }
    let (Some(matcher), None) = (matchers.pop(), matchers.pop()) else {
        return table.fail("a [[rule]] needs either `command` or `regex`");
    };
    let Some(verdict) = verdict else { return table.fail("this [[rule]] needs verdict = \"deny\" or \"ask\"") };
    Ok(CustomRule { id: id.unwrap_or_else(|| "rule".to_owned()), matcher, verdict, reason, is_local, at: table.at })
}

fn read_test(table: Field<'_>) -> Result<Test> {
    let (mut acts, mut tool, mut expect, mut rule) = (Vec::new(), None, None, None);
    for field in table.table()? {
        match field.key {
            "command" => acts.push(Act::Shell(field.text()?)),
            "read" => acts.push(Act::File(Access::Read, field.text()?.into())),
            "write" => acts.push(Act::File(Access::Write, field.text()?.into())),
            "tool" => tool = Some(Text::with_gaps(field.entry(check_tool)?.text)),
            "expect" => expect = Some(field.verdict()?),
            "rule" => rule = Some(field.entry(|_| Ok(()))?),
            _ => return Err(field.unknown_in("test")),
        }
    }
    let names_one_call = acts.len() == 1 || (acts.is_empty() && tool.is_some());
    let Some(expect) = expect.filter(|_| names_one_call) else {
        return table.fail("a [[test]] needs `expect`, and one of `command`, `read` and `write`, or a `tool`, or both");
    };
    if let Some(rule) = rule.as_ref().filter(|_| expect == Verdict::Allow) {
        let message = "no rule objects to a call that is allowed. Remove `rule`, or expect \"ask\" or \"deny\"";
        return Err(Fault { at: rule.at, message: message.to_owned() });
    }
    Ok(Test { act: acts.pop(), tool, expect, rule: rule.map(|rule| rule.text), at: table.at })
}

/// No name of a program, a tool, a host or a variable has a look-alike in it, so the entry would match nothing.
fn check_typed(text: &str) -> Check {
    text.chars().find_map(pasted::describe).map_or(Ok(()), |what| Err(format!("has {what}")))
}

/// A file's name may really have a look-alike in it, so such a pattern covers both forms.
fn check_path(host: &Host, pattern: &str) -> Check {
    let first = pattern.trim_start_matches('!').chars().next();
    if let Some(quote) = first.filter(|c| LookAlike::of(*c).is_some_and(LookAlike::is_quote)) {
        return Err(format!("is inside curly quotes. Leave them out, or write [{quote}] if the name starts so"));
    }
    path_list::check(host, &pasted::retyped(pattern).unwrap_or_else(|| pattern.to_owned()))
}

fn with_retyped(mut entries: Vec<Entry>) -> Vec<Entry> {
    let retyped = |entry: &Entry| Some(Entry { text: pasted::retyped(&entry.text)?, at: entry.at });
    entries.extend(Vec::from_iter(entries.iter().filter_map(retyped)));
    entries
}

/// An expression may well look for curly quotes or a dash, but not for a dash at the start of an option.
fn check_regex(source: &str) -> Check {
    for (at, c) in source.char_indices() {
        let is_slip = match LookAlike::of(c) {
            Some(LookAlike::Space | LookAlike::Invisible) => true,
            Some(LookAlike::Dash) => source[at + c.len_utf8()..].starts_with(|next: char| next.is_ascii_alphabetic()),
            _ => false,
        };
        if let Some(what) = pasted::describe(c).filter(|_| is_slip) {
            return Err(format!("it has {what}, or write \\u{{{:x}}} if you mean it", u32::from(c)));
        }
    }
    Ok(())
}

fn check_command(pattern: &str) -> Check {
    let outside_quotes = String::from_iter(pattern.split(['\'', '"']).step_by(2));
    check_typed(&outside_quotes).map_err(|problem| problem + ", or put straight quotes around a word that has one")?;
    let is_operator = |word: &str| matches!(word, "|" | "||" | "&&" | ";" | ">" | ">>");
    if pattern.starts_with("Bash(") || pattern.ends_with(":*") && !pattern.contains(' ') {
        Err("is in a client's own syntax. Write the command alone, as in \"git push\"".to_owned())
    } else if pattern.contains(['\'', '"', '\\', '#']) && !shell_words::split(pattern).is_ok_and(|all| !all.is_empty())
    {
        Err("is not a whole command. Close its quotes".to_owned())
    } else if pattern.contains(['|', '&', ';', '>']) && pattern.split(' ').any(is_operator) {
        Err("is more than one command, so it would never match. Name one, or use a [[rule]] with `regex`".to_owned())
    } else if outside_quotes.split(' ').any(|word| word.contains('(') && word.contains('|') && word.ends_with(')')) {
        Err(CHOICES_IN_BRACES.to_owned())
    } else {
        Ok(())
    }
}

/// No name has a bar in it, so its author has meant a choice.
fn check_name(pattern: &str) -> Check {
    check_typed(pattern)?;
    if pattern.contains('|') { Err(CHOICES_IN_BRACES.to_owned()) } else { Ok(()) }
}

fn check_variable(pattern: &str) -> Check {
    check_name(pattern)?;
    if pattern.contains(['=', '$', ' ']) {
        Err("is not the name of a variable. Write each name alone, as in \"INVOICE_TOKEN\"".to_owned())
    } else {
        Ok(())
    }
}

/// A path from the project would name a program that the agent can write.
fn check_notifier(program: &str) -> Check {
    if crate::model::path::is_absolute(program) || program.starts_with("~/") {
        Ok(())
    } else if program.contains(' ') {
        Err("is more than a program. Give each argument its own quotes, as in [\"notify-send\", \"drystone\"]"
            .to_owned())
    } else if crate::model::path::name(program) != program {
        Err("must be a name on PATH, or a whole path from / or ~/".to_owned())
    } else {
        check_typed(program)
    }
}

fn check_branch(pattern: &str) -> Check {
    check_name(pattern)?;
    let is_plain = !pattern.starts_with("refs/") && !pattern.starts_with("origin/") && !pattern.contains([' ', ':']);
    if is_plain {
        Ok(())
    } else {
        Err("is not the name of a branch. Leave out the remote and refs/heads/, as in \"main\"".to_owned())
    }
}

fn check_tool(pattern: &str) -> Check {
    check_name(pattern)?;
    let fix = "is not a tool's name. Commands go under [commands], and files under [paths]";
    if pattern.contains('(') { Err(fix.to_owned()) } else { Ok(()) }
}

fn check_host(pattern: &str) -> Check {
    check_name(pattern)?;
    let (host, port) = crate::pattern::address::split_port(pattern);
    if pattern.contains(['/', '@', ' ']) || host.is_empty() {
        Err("is not a host. Leave out the scheme and path, as in \"example.com\" or \"localhost:8081\"".to_owned())
    } else if port.is_some_and(|port| port.parse::<u16>().is_err()) {
        Err("has no port after its colon. Write one number, as in \"localhost:8081\"".to_owned())
    } else if pattern.starts_with('.') {
        Err(format!("is not a host. For its subdomains, write \"*{pattern}\""))
    } else {
        Ok(())
    }
}

fn check_exact_path(path: &str) -> Check {
    if path.starts_with('/') && !path.starts_with("//") {
        Err(format!("could start at the project or at the root. Write \".{path}\" or \"/{path}\""))
    } else {
        Ok(())
    }
}

fn check_project(folder: &str) -> Check {
    let is_whole = crate::model::path::is_absolute(folder) || folder.starts_with("~/");
    if is_whole { Ok(()) } else { Err("must be a project's whole path, from / or ~/".to_owned()) }
}

/// A question that names the candidate nearest to a misspelled word, if any is near.
fn likely<'c>(word: &str, candidates: impl Iterator<Item = &'c str>) -> Option<String> {
    let word: String = word.to_lowercase().chars().take(64).collect();
    let scored = candidates.map(|candidate| (strsim::jaro_winkler(&word, candidate), candidate));
    let (_, best) = scored.filter(|(score, _)| *score > 0.8).max_by(|a, b| a.0.total_cmp(&b.0))?;
    Some(format!("Did you mean `{best}`?"))
}

fn fields<'a>(table: &'a DeTable<'a>) -> impl Iterator<Item = Field<'a>> {
    table.iter().map(|(key, value)| Field { key: key.get_ref(), value: value.get_ref(), at: key.span().start })
}

impl<'a> Field<'a> {
    fn fail<T>(self, message: impl Into<String>) -> Result<T> {
        Err(Fault { at: self.at, message: message.into() })
    }

    fn unknown_in(self, table: &str) -> Fault {
        let mut keys = GRAMMAR.iter().find(|row| row.0 == table).map_or(Vec::new(), |row| row.1.to_vec());
        if table.is_empty() {
            keys.extend(GRAMMAR[1..].iter().map(|row| row.0));
        }
        let hint = match GRAMMAR.iter().find(|row| row.1.contains(&self.key)) {
            Some(("", _)) => "It belongs at the top of the file, before any table".to_owned(),
            Some((home, _)) if table.is_empty() => format!("It belongs under [{home}]"),
            _ => likely(self.key, keys.iter().copied()).unwrap_or_else(|| format!("The keys are {}", keys.join(", "))),
        };
        let place = if table.is_empty() { String::new() } else { format!(" in [{table}]") };
        Fault { at: self.at, message: format!("unknown key `{}`{place}. {hint}", self.key) }
    }

    fn item(self, item: &'a Spanned<DeValue<'a>>) -> Field<'a> {
        Field { value: item.get_ref(), at: item.span().start, ..self }
    }

    fn table(self) -> Result<impl Iterator<Item = Field<'a>>> {
        let Some(table) = self.value.as_table() else { return self.fail(format!("write [{}] as a table", self.key)) };
        Ok(fields(table))
    }

    fn tables(self) -> Result<impl Iterator<Item = Field<'a>>> {
        let Some(items) = self.value.as_array() else {
            return self.fail(format!("write [[{}]], with two brackets, above each one", self.key));
        };
        Ok(items.iter().map(move |item| self.item(item)))
    }

    fn string(self) -> Result<&'a str> {
        self.value.as_str().map_or_else(|| self.fail(format!("`{}` takes text in quotes", self.key)), Ok)
    }

    /// It cannot spell a gap. It can spell a byte that is not UTF-8, as `init` does for such a project.
    fn text(self) -> Result<Text> {
        Ok(text::clean(&*text::to_bytes(self.string()?)))
    }

    fn entry(self, check: impl Fn(&str) -> Check) -> Result<Entry> {
        let written = self.text()?;
        // In double quotes, TOML reads the `\t` of `keys\test` as a tab.
        let checked = match written.trim() {
            "" => Err("is empty. Remove it".to_owned()),
            _ if written.contains(char::is_control) => {
                Err("has a control character. Write / for a backslash".to_owned())
            }
            text => check(text),
        };
        checked.or_else(|problem| self.fail(format!("\"{written}\" in `{}` {problem}", self.key)))?;
        Ok(Entry { text: written.trim().to_owned(), at: self.at })
    }

    fn list(self, check: impl Fn(&str) -> Check) -> Result<Vec<Entry>> {
        let Some(items) = self.value.as_array() else {
            return self.fail(format!("write a list: {} = [\"{}\"]", self.key, self.value.as_str().unwrap_or("...")));
        };
        items.iter().map(|item| self.item(item).entry(&check)).collect()
    }

    /// A list in which each entry also stands for its [`Field::choices`].
    fn names(self, check: impl Fn(&str) -> Check) -> Result<Vec<Entry>> {
        let mut entries = self.list(check)?;
        let mut spelled = Vec::new();
        for Entry { text, at } in &entries {
            spelled.extend(self.choices(text)?.into_iter().map(|text| Entry { text, at: *at }));
        }
        entries.extend(spelled);
        Ok(entries)
    }

    /// What the `{a,b}` in an entry stands for, unless it has quotes, as a script may.
    fn choices(self, text: &str) -> Result<Vec<String>> {
        if !text.contains('{') || text.contains(['\'', '"']) {
            return Ok(Vec::new());
        }
        let Some(all) = braces::alternatives_in(Notation::Shell, text) else {
            return self
                .fail(format!("\"{text}\" in `{}` has braces that stand for too much. Use a wildcard", self.key));
        };
        if text.contains(',') && text.matches('{').count() > text.matches('}').count() {
            return self.fail(format!("\"{text}\" in `{}` has a {{ without its other half. Add that", self.key));
        }
        Ok(all.iter().map(|one| one.trim()).filter(|one| *one != text && !one.is_empty()).map(str::to_owned).collect())
    }

    fn slot(self, lists: &mut Lists) -> &mut Vec<Entry> {
        match self.key {
            "allow" => &mut lists.allow,
            "ask" => &mut lists.ask,
            _ => &mut lists.deny,
        }
    }

    /// The index of the value among `choices`.
    fn choice(self, choices: &[&str]) -> Result<usize> {
        let given = self.value.as_str().unwrap_or_default();
        let Some(index) = choices.iter().position(|choice| *choice == given) else {
            let hint = likely(given, choices.iter().copied()).map_or(String::new(), |hint| format!(". {hint}"));
            return self.fail(format!("`{}` must be \"{}\"{hint}", self.key, choices.join("\" or \"")));
        };
        Ok(index)
    }

    fn switch(self) -> Result<bool> {
        self.value
            .as_bool()
            .map_or_else(|| self.fail(format!("`{}` must be true or false, with no quotes", self.key)), Ok)
    }

    fn verdict(self) -> Result<Verdict> {
        Ok([Verdict::Allow, Verdict::Ask, Verdict::Deny][self.choice(&["allow", "ask", "deny"])?])
    }

    fn set_verdict(self, rule: Rule, layer: &mut Layer) -> Result<()> {
        if layer.setting(rule).is_some() {
            return self.fail(format!("`{rule}` is set twice. Remove one"));
        }
        layer.settings.push(Setting { rule, verdict: self.verdict()?, at: self.at });
        Ok(())
    }
}
