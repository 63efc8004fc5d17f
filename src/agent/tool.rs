//! What a known tool does with its input.

use anyhow::{Context, Result};
use serde_json::Value;

use super::{Object, guess};
use crate::call::{Act, Call, Search};
use crate::effect::{Access, Hazard};
use crate::{glob, path};

/// The kinds of tool. A string names the input's field.
#[derive(Clone, Copy)]
pub enum Tool {
    Shell(&'static str),
    File(Access, &'static str),
    /// As `File`, but the field may be left out.
    OptionalFile(Access, &'static str),
    Fetch(&'static str),
    /// Lists what fits `pattern` below `path`.
    Glob,
    /// Searches for `pattern` below `path`.
    Grep,
    /// Runs code in the named language, which is not analysed.
    Unanalysed(&'static str),
    /// Touches no file and runs nothing, whatever its fields are called.
    Inert,
    /// Judged by the names of its fields.
    Guessed,
}

impl Tool {
    /// Adds to `call` what this tool would do with `input`.
    pub fn describe(self, input: &Object, home: &str, call: &mut Call) -> Result<()> {
        let required = |field: &str| string(input, field).with_context(|| format!("`{field}` is not a string"));
        match self {
            Tool::Shell(field) => call.acts.push(Act::Shell(required(field)?.to_owned())),
            Tool::File(access, field) => call.acts.push(Act::File(access, required(field)?.to_owned())),
            Tool::OptionalFile(access, field) => {
                call.acts.extend(string(input, field).map(|path| Act::File(access, path.to_owned())));
            }
            Tool::Fetch(field) => call.acts.push(Act::Fetch(required(field)?.to_owned())),
            Tool::Glob => call.acts.push(Act::File(Access::List, glob_root(folder(input), required("pattern")?))),
            Tool::Grep => call.acts.push(Act::Search(search(input, folder(input), required("pattern")?))),
            Tool::Unanalysed(language) => call.acts.push(Act::Hazard(Hazard::NotAnalysed, language.to_owned())),
            Tool::Inert => {}
            Tool::Guessed => guess::describe(input, home, call),
        }
        if input.get("dangerouslyDisableSandbox").is_some_and(is_on) {
            call.acts.push(Act::Hazard(Hazard::LeavesSandbox, "dangerouslyDisableSandbox".to_owned()));
        }
        Ok(())
    }
}

pub fn string<'i>(input: &'i Object, field: &str) -> Option<&'i str> {
    input.get(field)?.as_str()
}

/// Models sometimes quote a boolean, and clients accept that.
fn is_on(value: &Value) -> bool {
    value == true || value == "true"
}

fn folder(input: &Object) -> &str {
    string(input, "path").filter(|path| !path.is_empty()).unwrap_or(".")
}

/// The deepest folder that holds all that `pattern` can match.
fn glob_root(folder: &str, pattern: &str) -> String {
    let folders = pattern.split_inclusive('/').filter(|part| part.ends_with('/'));
    let literal: String = folders.take_while(|part| !glob::has_wildcard(part) && !part.contains('{')).collect();
    match literal.as_str() {
        "" => folder.to_owned(),
        _ if literal.starts_with('/') || literal.starts_with("~/") => literal,
        _ => path::join(folder, &literal),
    }
}

fn search(input: &Object, path: &str, pattern: &str) -> Search {
    // Spaces separate globs, and so do commas in a glob that has no braces.
    let words = string(input, "glob").unwrap_or_default().split_whitespace();
    let globs = words.flat_map(|word| word.split(move |c| c == ',' && !word.contains('{')));
    Search {
        path: path.to_owned(),
        pattern: pattern.to_owned(),
        globs: globs.filter(|glob| !glob.is_empty()).map(str::to_owned).collect(),
        file_type: string(input, "type").filter(|name| !name.is_empty()).map(str::to_owned),
        ignore_case: input.get("-i").is_some_and(is_on),
        shows_lines: string(input, "output_mode") == Some("content"),
    }
}
