//! What a build gets in place of a hidden Fortran source, where it needs to know only a little of it.

use super::readers::{Process, is_named};
use super::{Plan, tools};
use crate::model::path::RealPath;
use crate::pattern::glob;

impl Plan<'_> {
    pub(super) fn stand_in(&self, process: &Process<'_>, source: &RealPath) -> Option<String> {
        if !is_named(tools::FORTRAN, source) {
            return None;
        }
        let is_given = |word: &str| process.arguments.iter().any(|argument| argument == word);
        let scans = is_given("depscan")
            || process.is_called(self, &["meson", "meson.py"])
            || glob::matches_any(tools::CMAKE_SCANS, &process.arguments.join(" "));
        if scans {
            Some(self.host.read(source)?.lines().filter_map(dependency_in).collect())
        } else if is_given("-E") && process.is(self, &["f951"]) {
            self.line_that_includes(source)
        } else {
            None
        }
    }

    /// Under Ninja, CMake has gfortran preprocess each source into the build folder, where anyone could read it. It
    /// gets a line that includes the source instead, which is the same thing unless there are directives to carry out.
    fn line_that_includes(&self, source: &RealPath) -> Option<String> {
        if source.as_str().contains(['\'', '\n']) || self.host.read(source)?.lines().any(|line| line.starts_with('#')) {
            return None;
        }
        let include = |name: &str| format!("      include '{name}'\n");
        // The `/.` keeps gfortran from seeing a file that includes itself.
        let line = include(&format!("/.{}", source.as_str()));
        // Where the whole path does not fit on a line, the compiler still finds the name, but CMake's scan does not.
        let width = if is_named(tools::FIXED_FORM_FORTRAN, source) { 72 } else { 132 };
        Some(if line.trim_end().len() > width { include(source.name()) } else { line })
    }
}

/// The statement that names a module which a source makes or needs, or a file that it includes, with nothing else of its line.
/// Those names are in the build folder anyway, so no scanner has to be believed.
fn dependency_in(line: &str) -> Option<String> {
    let statement = line.split(['!', ';']).next()?.trim();
    let words =
        Vec::from_iter(statement.split(|c: char| c.is_whitespace() || ",:()".contains(c)).filter(|it| !it.is_empty()));
    let (first, rest) = words.split_first()?;
    let is_name = |word: &&str| word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let needed = match (first.to_ascii_lowercase().as_str(), rest) {
        ("module", [name]) if is_name(name) => format!("module {name}"),
        ("submodule", [_, _] | [_, _, _]) if rest.iter().all(is_name) => statement.to_owned(),
        ("use", [nature, ..]) if nature.eq_ignore_ascii_case("intrinsic") => return None,
        ("use", [nature, name, ..]) if nature.eq_ignore_ascii_case("non_intrinsic") => format!("use {name}"),
        ("use", [name, ..]) if is_name(name) => format!("use {name}"),
        ("include", [name]) if name.starts_with(['\'', '"']) => statement.to_owned(),
        _ => return None,
    };
    Some(format!("      {needed}\n"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_names_of_modules_are_told() {
        let source = "MODULE heat ! the model\n use, intrinsic :: iso_c_binding\n use grid, only: secret_step\n\
            use :: mesh\n module procedure solve\n use = 1.4412\n k = 3\n submodule (heat:core) fast\nend module heat\n";
        let told = Vec::from_iter(source.lines().filter_map(super::dependency_in).map(|line| line.trim().to_owned()));
        assert_eq!(told, ["module heat", "use grid", "use mesh", "submodule (heat:core) fast"]);
    }
}
