//! The parser of justfiles. An item that does not parse is left out, and the rest is still read.

use std::collections::HashMap;

use crate::model::limits;
use crate::model::text::UNKNOWN;

const SYSTEMS: [&str; 8] = ["dragonfly", "freebsd", "linux", "macos", "netbsd", "openbsd", "unix", "windows"];
/// Binary operators, the loosest first.
const OPERATORS: [&[&str]; 4] = [&["||"], &["&&"], &["==", "!=", "=~", "!~"], &["+", "/"]];

#[derive(Debug)]
pub enum Expression {
    Text(String),
    Variable(String),
    Backticks(String),
    Call(String, Vec<Expression>),
    /// A first operand, and each further one with the operator before it.
    Chain(Box<Expression>, Vec<(&'static str, Expression)>),
    /// The condition and both branches.
    If(Box<[Expression; 3]>),
}

#[derive(Debug)]
pub struct Parameter {
    pub name: String,
    pub default: Option<Expression>,
    pub is_variadic: bool,
    pub is_exported: bool,
}

/// A name with arguments: a dependency or an attribute.
#[derive(Debug)]
pub struct Use {
    pub name: String,
    pub arguments: Vec<Expression>,
}

#[derive(Debug, Default)]
pub struct Recipe {
    pub attributes: Vec<Use>,
    pub parameters: Vec<Parameter>,
    pub before: Vec<Use>,
    pub after: Vec<Use>,
    /// Without the indentation of the first line.
    pub body: String,
}

#[derive(Default)]
pub struct Justfile {
    pub recipes: HashMap<String, Recipe>,
    pub default: Option<String>,
    pub aliases: HashMap<String, String>,
    pub variables: HashMap<String, Expression>,
    pub exported: Vec<String>,
    /// A setting that is switched on has no values.
    pub settings: HashMap<String, Vec<Expression>>,
    /// Each with its path, if that is given.
    pub modules: HashMap<String, Option<String>>,
}

impl Recipe {
    pub fn attribute(&self, name: &str) -> Option<&[Expression]> {
        self.attributes.iter().find(|attribute| attribute.name == name).map(|attribute| &attribute.arguments[..])
    }

    fn is_for_this_system(&self) -> bool {
        let mut systems =
            self.attributes.iter().map(|it| it.name.as_str()).filter(|it| SYSTEMS.contains(it)).peekable();
        systems.peek().is_none() || systems.any(|it| it == std::env::consts::OS || it == std::env::consts::FAMILY)
    }
}

impl Justfile {
    /// Adds the items of one file. Returns the paths that it imports.
    pub fn read(&mut self, source: &str) -> Vec<String> {
        let (mut parser, mut attributes, mut imports) = (Parser::new(source), Vec::new(), Vec::new());
        while !parser.rest.is_empty() {
            if parser.rest.starts_with('[') {
                attributes.extend(parser.attributes().unwrap_or_default());
            } else if !parser.rest.starts_with(['#', '\n', ' ', '\t']) {
                self.read_item(&mut parser, std::mem::take(&mut attributes), &mut imports);
            }
            parser.rest = parser.rest.split_once('\n').map_or("", |(_, rest)| rest);
            parser.brackets = 0;
        }
        imports
    }

    fn read_item(&mut self, parser: &mut Parser<'_>, attributes: Vec<Use>, imports: &mut Vec<String>) -> Option<()> {
        parser.take("@");
        let name = parser.name()?;
        let is_keyword = |parser: &Parser<'_>| {
            let line = parser.rest.split(['\n', '#']).next().unwrap_or_default();
            line.contains(":=") || !line.contains(':')
        };
        match name {
            _ if parser.take(":=") => drop(self.variables.insert(name.to_owned(), parser.expression()?)),
            "alias" if is_keyword(parser) => {
                let alias = parser.name()?;
                parser.expect(":=")?;
                self.aliases.insert(alias.to_owned(), parser.path()?);
            }
            "export" if is_keyword(parser) => {
                let name = parser.name()?;
                parser.expect(":=")?;
                self.variables.insert(name.to_owned(), parser.expression()?);
                self.exported.push(name.to_owned());
            }
            "set" if is_keyword(parser) => {
                let name = parser.name()?;
                let values = if !parser.take(":=") || parser.take_word("true") {
                    Vec::new()
                } else if parser.take_word("false") {
                    return None;
                } else if parser.take("[") {
                    parser.list("]")?
                } else {
                    vec![parser.expression()?]
                };
                self.settings.insert(name.to_owned(), values);
            }
            "import" if is_keyword(parser) => {
                parser.take("?");
                imports.push(parser.string()?);
            }
            "mod" if is_keyword(parser) => {
                parser.take("?");
                self.modules.insert(parser.name()?.to_owned(), parser.string());
            }
            _ => self.add_recipe(name, parser.recipe(attributes)?),
        }
        Some(())
    }

    fn add_recipe(&mut self, name: &str, recipe: Recipe) {
        if recipe.is_for_this_system() {
            if self.default.is_none() || recipe.attribute("default").is_some() {
                self.default = Some(name.to_owned());
            }
            self.recipes.insert(name.to_owned(), recipe);
        }
    }

    /// Adds what an imported file has and this one has not.
    pub fn import(&mut self, other: Justfile) {
        fn fill<V>(own: &mut HashMap<String, V>, other: HashMap<String, V>) {
            other.into_iter().for_each(|(name, value)| _ = own.entry(name).or_insert(value));
        }
        fill(&mut self.recipes, other.recipes);
        fill(&mut self.aliases, other.aliases);
        fill(&mut self.variables, other.variables);
        fill(&mut self.settings, other.settings);
        fill(&mut self.modules, other.modules);
        self.exported.extend(other.exported);
    }
}

/// The text and the `{{ expressions }}` of a recipe's body, in order.
pub fn fragments(mut body: &str) -> Vec<Expression> {
    let mut found = Vec::new();
    while let Some((plain, rest)) = body.split_once("{{") {
        found.push(Expression::Text(plain.to_owned()));
        if let Some(rest) = rest.strip_prefix("{{") {
            found.push(Expression::Text("{{".to_owned()));
            body = rest;
            continue;
        }
        let mut parser = Parser { brackets: 1, ..Parser::new(rest) };
        let expression = parser.expression().filter(|_| parser.take("}}"));
        body =
            if expression.is_some() { parser.rest } else { parser.rest.split_once("}}").map_or("", |(_, rest)| rest) };
        found.push(expression.unwrap_or(Expression::Text(UNKNOWN.to_owned())));
    }
    found.push(Expression::Text(body.to_owned()));
    found
}

/// It never goes back, so the time that it takes grows only with the length of the text.
struct Parser<'t> {
    rest: &'t str,
    /// Open brackets, inside which a line end is a blank.
    brackets: usize,
    depth: usize,
}

impl<'t> Parser<'t> {
    fn new(source: &'t str) -> Parser<'t> {
        Parser { rest: source, brackets: 0, depth: 0 }
    }

    fn skip_blanks(&mut self) {
        loop {
            self.rest = self.rest.trim_start_matches([' ', '\t']);
            self.rest = match self.rest.as_bytes() {
                [b'\\', b'\n', ..] => &self.rest[2..],
                [b'\n', ..] if self.brackets > 0 => &self.rest[1..],
                [b'#', ..] => &self.rest[self.rest.find('\n').unwrap_or(self.rest.len())..],
                _ => return,
            };
        }
    }

    /// Takes `token` if it comes next.
    fn take(&mut self, token: &str) -> bool {
        self.skip_blanks();
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, token: &str) -> Option<()> {
        self.take(token).then_some(())
    }

    fn take_word(&mut self, word: &str) -> bool {
        self.next_name() == word && self.take(word)
    }

    fn next_name(&mut self) -> &'t str {
        self.skip_blanks();
        let end = self.rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '-');
        &self.rest[..end.unwrap_or(self.rest.len())]
    }

    fn name(&mut self) -> Option<&'t str> {
        let name = Some(self.next_name()).filter(|name| !name.is_empty())?;
        self.rest = &self.rest[name.len()..];
        Some(name)
    }

    /// The name of a recipe, which may be in a module.
    fn path(&mut self) -> Option<String> {
        let mut names = vec![self.name()?];
        while self.take("::") {
            names.push(self.name()?);
        }
        Some(names.join("::"))
    }

    fn string(&mut self) -> Option<String> {
        let quote = ["'''", "\"\"\"", "'", "\""].into_iter().find(|quote| self.take(quote))?;
        self.up_to(quote)
    }

    /// The rest of a string, whose opening `quote` has been taken.
    fn up_to(&mut self, quote: &str) -> Option<String> {
        let mut value = String::new();
        while !self.rest.starts_with(quote) {
            let mut chars = self.rest.chars();
            match chars.next()? {
                '\\' if quote.starts_with('"') => match chars.next() {
                    Some('n') => value.push('\n'),
                    Some('t') => value.push('\t'),
                    Some('\n') => {}
                    Some(same @ ('"' | '\\')) => value.push(same),
                    _ => value += UNKNOWN,
                },
                plain => value.push(plain),
            }
            self.rest = chars.as_str();
        }
        self.rest = &self.rest[quote.len()..];
        Some(if quote.len() == 3 { unindented(value.strip_prefix('\n').unwrap_or(&value)) } else { value })
    }

    /// Expressions up to `close`, with or without commas between them.
    fn list(&mut self, close: &str) -> Option<Vec<Expression>> {
        self.brackets += 1;
        let mut items = Vec::new();
        while !self.take(close) {
            items.push(self.expression()?);
            self.take(",");
        }
        self.brackets -= 1;
        Some(items)
    }

    fn expression(&mut self) -> Option<Expression> {
        if self.depth >= limits::NESTING / 2 {
            return None;
        }
        self.depth += 1;
        let expression = self.chain(&OPERATORS);
        self.depth -= 1;
        expression
    }

    fn chain(&mut self, levels: &[&[&'static str]]) -> Option<Expression> {
        let Some((operators, tighter)) = levels.split_first() else { return self.value() };
        let (first, mut rest) = (self.chain(tighter)?, Vec::new());
        while let Some(operator) = operators.iter().find(|operator| self.take(operator)) {
            rest.push((*operator, self.chain(tighter)?));
        }
        Some(if rest.is_empty() { first } else { Expression::Chain(Box::new(first), rest) })
    }

    fn value(&mut self) -> Option<Expression> {
        if self.take("(") {
            return self.list(")")?.pop();
        } else if let Some(quote) = ["```", "`"].into_iter().find(|quote| self.take(quote)) {
            return self.up_to(quote).map(Expression::Backticks);
        } else if self.rest.starts_with(['\'', '"']) {
            return self.string().map(Expression::Text);
        } else if self.rest.starts_with('/') {
            // `/ "a"` is a path from the root.
            return Some(Expression::Text(String::new()));
        }
        Some(match self.name()? {
            "if" => self.conditional()?,
            kind @ ("x" | "f") if self.rest.starts_with(['\'', '"']) => {
                Expression::Call(format!("{kind}-string"), vec![Expression::Text(self.string()?)])
            }
            name if self.take("(") => Expression::Call(name.to_owned(), self.list(")")?),
            name => Expression::Variable(name.to_owned()),
        })
    }

    fn conditional(&mut self) -> Option<Expression> {
        self.brackets += 1;
        let condition = self.expression()?;
        self.expect("{")?;
        let then = self.list("}")?.pop()?;
        self.expect("else")?;
        self.brackets -= 1;
        let otherwise = if self.take("{") { self.list("}")?.pop()? } else { self.expression()? };
        Some(Expression::If(Box::new([condition, then, otherwise])))
    }

    fn attributes(&mut self) -> Option<Vec<Use>> {
        let mut found = Vec::new();
        while self.take("[") || self.take(",") {
            let name = self.name()?.to_owned();
            let arguments = if self.take(":") {
                vec![self.expression()?]
            } else if self.take("(") {
                self.list(")")?
            } else {
                Vec::new()
            };
            found.push(Use { name, arguments });
        }
        Some(found)
    }

    /// All that follows the name of a recipe, up to the end of its last line.
    fn recipe(&mut self, attributes: Vec<Use>) -> Option<Recipe> {
        let mut parameters = Vec::new();
        while !self.take(":") {
            let is_variadic = self.take("+") || self.take("*");
            let is_exported = self.take("$");
            let name = self.name()?.to_owned();
            let default = if self.take("=") { Some(self.value()?) } else { None };
            parameters.push(Parameter { name, default, is_variadic, is_exported });
        }
        let before = self.dependencies()?;
        let after = if self.take("&&") { self.dependencies()? } else { Vec::new() };
        let mut lines = self.rest.split('\n');
        let header = lines.next().unwrap_or_default().len();
        let body = lines.take_while(|line| line.is_empty() || line.starts_with([' ', '\t']));
        let end = header + body.map(|line| line.len() + 1).sum::<usize>();
        let body = unindented(self.rest[header..end].trim_start_matches('\n'));
        self.rest = &self.rest[end..];
        Some(Recipe { attributes, parameters, before, after, body })
    }

    fn dependencies(&mut self) -> Option<Vec<Use>> {
        let mut found = Vec::new();
        loop {
            if self.take("(") {
                found.push(Use { name: self.path()?, arguments: self.list(")")? });
            } else if let Some(name) = self.path() {
                found.push(Use { name, arguments: Vec::new() });
            } else {
                return Some(found);
            }
        }
    }
}

/// `text` without the indentation of its first line.
fn unindented(text: &str) -> String {
    let indentation = &text[..text.len() - text.trim_start_matches([' ', '\t']).len()];
    text.split_inclusive('\n').map(|line| line.strip_prefix(indentation).unwrap_or(line)).collect()
}
