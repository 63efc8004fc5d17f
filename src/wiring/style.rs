//! How a project's formatter wants a file laid out, so that its check passes after `init` as it did before.

use regex::Regex;

use super::prettier;
use super::trimmings::Trimmings;
use crate::agent::{AGENTS, Scope};
use crate::host::{Host, Ignored};
use crate::model::path::{Kind, WrittenPath};
use crate::model::tree::IgnoreFiles;
use crate::pattern::{braces, glob};

#[derive(Clone)]
pub struct Style {
    pub indent: String,
    /// The columns of a line, past which a list is spread over several.
    pub width: usize,
    /// The columns that a tab counts for.
    pub tab_width: usize,
    /// An object that fits on one line is put there, however it was written.
    pub joins_objects: bool,
    /// `{ "a": 1 }`, and not `{"a": 1}`.
    pub pads_braces: bool,
    pub has_crlf: bool,
    /// After a statement of JavaScript.
    pub has_semicolons: bool,
}

impl Default for Style {
    fn default() -> Style {
        Style {
            indent: "  ".to_owned(),
            width: 80,
            tab_width: 2,
            joins_objects: false,
            pads_braces: true,
            has_crlf: false,
            has_semicolons: true,
        }
    }
}

/// What one source says of the layout.
#[derive(Default)]
struct Wishes {
    tabs: Option<bool>,
    spaces: Option<usize>,
    width: Option<usize>,
    joins_objects: Option<bool>,
    pads_braces: Option<bool>,
    crlf: Option<bool>,
    semicolons: Option<bool>,
}

/// The settings files of Biome, Deno and dprint.
const JSON_FORMATTERS: [&str; 3] = ["biome.json*", "deno.json*", "*dprint.json*"];
const TOML_FORMATTERS: [&str; 2] = ["*taplo.toml", "*dprint.json*"];
/// Files that people write, and so format. Package managers lay out their own files themselves.
const SAMPLES: [&str; 6] =
    ["[jt]sconfig*.json", "biome.json*", "deno.json*", "*dprint.json*", ".prettierrc", ".prettierrc.json"];

impl Style {
    pub fn of(host: &Host, file: &WrittenPath) -> Style {
        let Some(relative) = file.within(&host.project).filter(|_| host.has_project()) else { return Style::default() };
        let wishes = if relative.ends_with(".toml") {
            Wishes::in_settings(&texts(host, &TOML_FORMATTERS).concat())
        } else {
            Wishes::for_json_and_code(host, relative)
        };
        let usual = Style::default();
        Style {
            indent: match (wishes.tabs, wishes.spaces) {
                (Some(true), _) => "\t".to_owned(),
                (_, Some(count @ 1..=16)) => " ".repeat(count),
                _ => usual.indent,
            },
            width: wishes.width.unwrap_or(usual.width),
            tab_width: wishes.spaces.unwrap_or(usual.tab_width),
            joins_objects: wishes.joins_objects == Some(true),
            pads_braces: wishes.pads_braces != Some(false),
            has_crlf: wishes.crlf == Some(true),
            has_semicolons: wishes.semicolons != Some(false),
        }
    }

    /// Text for a file that has no line ends of its own yet.
    pub fn with_line_ends(&self, text: &str) -> String {
        if self.has_crlf { text.replace('\n', "\r\n") } else { text.to_owned() }
    }
}

/// A formatter's settings may be JSON, YAML, TOML or a program, so they are searched and not parsed.
fn setting<'t>(text: &'t str, keys: &str) -> Option<&'t str> {
    if text.is_empty() {
        return None;
    }
    let setting = Regex::new(&format!(r#"(?-u:{keys})["']? *[:=] *(?:"([^"]*)"|'([^']*)'|([a-z0-9]+))"#)).ok()?;
    Some(setting.captures(text)?.extract::<1>().1[0])
}

/// The content of the files at the project's root that have these names.
fn texts(host: &Host, patterns: &[&str]) -> Vec<String> {
    read_all(host, names(host, patterns))
}

/// The same, less those that Prettier is told to leave as they are.
fn formatted_texts(host: &Host, patterns: &[&str]) -> Vec<String> {
    let ignored = Ignored::new(host);
    let mut names = names(host, patterns);
    names.retain(|name| !ignored.names(IgnoreFiles::Formatter("prettier"), &host.project.child(name), Kind::File));
    read_all(host, names)
}

fn names(host: &Host, patterns: &[&str]) -> Vec<String> {
    let mut names = Vec::from_iter(host.entries(&host.project).map(|(name, _)| name.into_string()));
    names.retain(|name| glob::matches_any(patterns, name));
    names.sort();
    names
}

fn read_all(host: &Host, names: Vec<String>) -> Vec<String> {
    names.iter().filter_map(|name| Some(host.read(&host.real(&host.project.join(name)))?.into_string())).collect()
}

impl Wishes {
    fn for_json_and_code(host: &Host, file: &str) -> Wishes {
        let package = texts(host, &["package.json"]).concat();
        let of_others = texts(host, &JSON_FORMATTERS).concat();
        let settings = prettier::settings_for(host, &host.project.join(file)) + "\n" + &of_others;
        let stated = Wishes::in_settings(&settings);
        let shown = Wishes::shown_by(&formatted_texts(host, &SAMPLES));
        // Biome indents with tabs, and heeds `.editorconfig` only when it is told to.
        let has_biome = !texts(host, &["biome.json*"]).is_empty() || package.contains("\"@biomejs/biome\"");
        let biome = Wishes { tabs: has_biome.then_some(true), ..Wishes::default() };
        let editor = match !has_biome || setting(&settings, "useEditorconfig") == Some("true") {
            true => Wishes::in_editorconfig(&texts(host, &[".editorconfig"]).concat(), file),
            false => Wishes::default(),
        };
        // Which of several settings applies is best told from a file that they have been applied to.
        let has_cases = ["overrides", "extends", "\"json\"", "\"javascript\""].iter().any(|it| of_others.contains(it));
        let known = if has_cases { shown.or(stated).or(editor) } else { stated.or(editor).or(shown) };
        let of_agents = AGENTS.iter().map(|agent| (agent.wiring.file)(host, Scope::Shared));
        let of_agents = of_agents.filter_map(|file| Some(host.read(&host.real(&file))?.into_string()));
        let others = Vec::from_iter(formatted_texts(host, &["package.json"]).into_iter().chain(of_agents));
        known.or(biome).or(Wishes::shown_by(&others))
    }

    fn or(self, other: Wishes) -> Wishes {
        Wishes {
            tabs: self.tabs.or(other.tabs),
            spaces: self.spaces.or(other.spaces),
            width: self.width.or(other.width),
            joins_objects: self.joins_objects.or(other.joins_objects),
            pads_braces: self.pads_braces.or(other.pads_braces),
            crlf: self.crlf.or(other.crlf),
            semicolons: self.semicolons.or(other.semicolons),
        }
    }

    fn in_settings(text: &str) -> Wishes {
        let value = |keys: &str| setting(text, keys);
        let indent = value("indent_string");
        Wishes {
            tabs: value("useTabs|indentStyle").or(indent).map(|it| matches!(it, "true" | "tab" | "\t" | "\\t")),
            spaces: value("tabWidth|indentWidth").and_then(|it| it.parse().ok()).or(indent.map(str::len)),
            width: value("column_width|lineWidth|printWidth").and_then(|it| it.parse().ok()),
            joins_objects: value(r"objectWrap|\bexpand").map(|it| matches!(it, "collapse" | "never")),
            pads_braces: value("bracketSpacing").map(|it| it != "false"),
            crlf: value("endOfLine|lineEnding|newLineKind|crlf").map(|it| matches!(it, "crlf" | "true")),
            semicolons: value(r"\bsemi").map(|it| it != "false"),
        }
    }

    fn in_editorconfig(text: &str, file: &str) -> Wishes {
        let (mut wishes, mut applies) = (Wishes::default(), false);
        for line in text.trim_start_matches('\u{feff}').lines().map(str::trim) {
            if let Some(section) = line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
                let subject = if section.contains('/') { file } else { crate::model::path::name(file) };
                let patterns = braces::alternatives(section.trim_start_matches('/')).unwrap_or_default();
                applies = patterns.iter().any(|pattern| glob::matches(&pattern.replace("**/", "*"), subject));
            } else if applies && let Some((key, value)) = line.to_lowercase().split_once('=') {
                match (key.trim(), value.trim()) {
                    ("indent_style", style) => wishes.tabs = Some(style == "tab"),
                    ("indent_size", size) => wishes.spaces = size.parse().ok(),
                    ("max_line_length", "off") => wishes.width = Some(usize::MAX),
                    ("max_line_length", length) => wishes.width = length.parse().ok(),
                    ("end_of_line", end) => wishes.crlf = Some(end == "crlf"),
                    _ => {}
                }
            }
        }
        wishes
    }

    /// The indentation of the first of these JSON texts that has any.
    fn shown_by(texts: &[String]) -> Wishes {
        let Some(indent) = texts.iter().find_map(|text| Trimmings::of(text).indent) else { return Wishes::default() };
        let tabs = indent.contains('\t');
        Wishes { tabs: Some(tabs), spaces: (!tabs).then_some(indent.len()), ..Wishes::default() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::World;

    #[test]
    fn the_indentation_is_that_of_the_projects_formatter() {
        let editor =
            (".editorconfig", "[*]\nindent_style = tab\n[*.{json,yml}]\nindent_style = space\nindent_size = 3");
        for (files, file, indent) in [
            (&[][..], ".a/b.json", "  "),
            (&[editor], ".a/b.json", "   "),
            (&[("package.json", "{\n\t\"a\": 1\n}")], ".a/b.json", "\t"),
            (&[("package.json", "{\n\t\"a\": 1\n}"), (".prettierignore", "package*.json")], ".a/b.json", "  "),
            (&[editor], "b.toml", "  "),
            (&[editor, (".prettierrc.yaml", "tabWidth: 4")], ".a/b.json", "    "),
            (&[("prettier.config.mjs", "export default { useTabs: true };")], ".a/b.json", "\t"),
            (&[("package.json", r#"{"prettier": {"tabWidth": 4}}"#)], ".a/b.json", "    "),
            (
                &[("package.json", r#"{"prettier":"./cfg/p.json"}"#), ("cfg/p.json", r#"{"tabWidth":4}"#)],
                ".a/b.json",
                "    ",
            ),
            (
                &[
                    (".prettierrc", "'@ours/style'"),
                    ("node_modules/@ours/style/package.json", r#"{"exports": {".": "./all.js"}}"#),
                    ("node_modules/@ours/style/all.js", "export default { tabWidth: 3 };"),
                ],
                ".a/b.json",
                "   ",
            ),
            (
                &[
                    (".prettierrc.cjs", "module.exports = { ...require('./base') };"),
                    ("base.json", r#"{"useTabs":true}"#),
                ],
                ".a/b.json",
                "\t",
            ),
            (&[("../.prettierrc", "tabWidth: 4")], ".a/b.json", "    "),
            (&[editor, ("biome.json", "{}")], ".a/b.json", "\t"),
            (&[("biome.json", r#"{"formatter": {"indentStyle": "space"}}"#)], ".a/b.json", "  "),
            (&[(".prettierrc", "{\n  \"useTabs\": true,\n  \"overrides\": []\n}")], ".a/b.json", "\t"),
            (
                &[(".prettierrc", r#"{"tabWidth":3,"overrides":[{"files":"*.json","options":{"tabWidth":4}}]}"#)],
                ".a/b.json",
                "    ",
            ),
            (
                &[(".prettierrc", r#"{"overrides":[{"options":{"tabWidth":4},"files":["*.md"]}],"tabWidth":3}"#)],
                ".a/b.json",
                "   ",
            ),
            (
                &[(
                    ".prettierrc",
                    "overrides:\n  - files:\n      - '*.{md,json}'\n    options:\n      tabWidth: 4\ntabWidth: 3",
                )],
                ".a/b.json",
                "    ",
            ),
            (
                &[(".prettierrc.toml", "[[overrides]]\nfiles = '*'\nexcludeFiles = '.a/**'\noptions.tabWidth = 4")],
                ".a/b.json",
                "  ",
            ),
            (&[("taplo.toml", "[formatting]\nindent_string = '    '")], "b.toml", "    "),
            (&[("biome.json", "{}")], "../.a/b.json", "  "),
        ] {
            let world = World::new();
            files.iter().for_each(|(name, text)| world.write(name, text));
            assert_eq!(Style::of(&world.host(), &world.project.join(file).normalized()).indent, indent, "{files:?}");
        }
    }
}
