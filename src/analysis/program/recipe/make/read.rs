//! Reading a Makefile into variables and rules.

use super::Make;
use super::expand::has_text;
use super::rules::Rule;
use super::syntax::{self, Assignment, Operator, find_outside, first_word};
use super::variables::Origin;
use crate::analysis::program::recipe::files;
use crate::model::answer::Answer;
use crate::model::path::LastLink;
use crate::model::text;

/// Includes and calls of `eval` inside each other.
const DEEPEST: usize = 16;
/// Compilers write such files, one for each source. They only add headers to the prerequisites of an object.
const DEPENDENCY_FILES: [&str; 5] = [".d", ".dep", ".P", ".Plo", ".Po"];

/// An open conditional.
struct Branch {
    is_taken: Answer,
    /// Whether this branch or one before it is taken. Inside a branch that is not, it is yes from the start.
    is_settled: Answer,
}

/// How far one text has been read.
#[derive(Default)]
struct Progress {
    branches: Vec<Branch>,
    /// The rule that a line of a recipe would belong to.
    rule: Option<usize>,
}

impl Progress {
    fn skips(&self) -> bool {
        self.branches.last().is_some_and(|branch| branch.is_taken == Answer::No)
    }
}

impl Make<'_> {
    pub(super) fn read_makefile(&mut self, file: &str) {
        let real = self.process.locate(file, LastLink::Follow).real;
        if file == "-" {
            let input = self.process.stdin();
            let source = files::plain(self.process.load(&input));
            self.read(&source);
        } else if let Some(source) = files::read(self.process, file) {
            let list = Assignment::parse("MAKEFILE_LIST +=").map(|list| Assignment { value: file, ..list });
            list.into_iter().for_each(|list| self.assign(&list));
            self.read(&source);
        } else if real.name().contains(".env") && files::is_file(self.process, file) && self.process.is_sealed(&real) {
            // The machine takes the names from a protected file of settings, with gaps for their values.
            self.process.script(file, &mut |_, _| {});
        } else {
            self.variables.is_incomplete = true;
        }
    }

    pub(super) fn read(&mut self, source: &str) {
        if self.depth >= DEEPEST {
            self.variables.is_incomplete = true;
            return;
        }
        self.depth += 1;
        let (doubts, mut progress, mut lines) = (self.doubts, Progress::default(), syntax::lines(source));
        let mut prefix = self.recipe_prefix();
        while let Some(line) = lines.next().filter(|_| self.process.spend(1)) {
            if let (Some(rule), Some(command)) = (progress.rule, line.strip_prefix(prefix)) {
                if !progress.skips() {
                    self.rules.all[rule].recipe.push(command.to_owned());
                }
                continue;
            }
            self.read_line(&syntax::unfolded(line), &mut lines, &mut progress);
            if line.starts_with(".RECIPEPREFIX") {
                prefix = self.recipe_prefix();
            }
        }
        self.doubts = doubts;
        self.depth -= 1;
    }

    fn recipe_prefix(&self) -> char {
        self.variables.assigned(".RECIPEPREFIX").chars().next().unwrap_or('\t')
    }

    /// Reads a line that is no part of a recipe. A `define` takes its body from `later`.
    fn read_line(&mut self, whole: &str, later: &mut dyn Iterator<Item = &str>, progress: &mut Progress) {
        let line = syntax::without_comment(whole);
        if line.trim_ascii().is_empty() {
            return;
        }
        let assignment = Assignment::parse(&line);
        if assignment.is_none() && self.read_conditional(&line, progress) {
            return;
        }
        let define = Assignment::parse_define(&line).map(|opening| (opening, body_of_define(later)));
        if progress.skips() {
            return;
        }
        progress.rule = None;
        match (define, assignment) {
            (Some((opening, body)), _) => self.assign(&Assignment { value: &body, ..opening }),
            (None, Some(assignment)) => self.assign(&assignment),
            (None, None) if self.read_directive(&line) => {}
            (None, None) => progress.rule = self.read_rule(&line, whole),
        }
    }

    fn assign(&mut self, assignment: &Assignment<'_>) {
        let definition = self.definition(assignment, Origin::File);
        self.define(&definition);
    }

    /// Returns whether the line is a part of a conditional.
    fn read_conditional(&mut self, line: &str, progress: &mut Progress) -> bool {
        let (is_settled, condition) = match first_word(line) {
            ("ifdef" | "ifndef" | "ifeq" | "ifneq", _) => {
                (if progress.skips() { Answer::Yes } else { Answer::No }, line)
            }
            ("else", condition) => (self.close_branch(progress), condition),
            ("endif", _) => {
                let _ = self.close_branch(progress);
                return true;
            }
            _ => return false,
        };
        let holds = if is_settled == Answer::Yes { Answer::No } else { self.holds(condition) };
        let branch = match (is_settled, holds) {
            (_, Answer::No) => Branch { is_taken: Answer::No, is_settled },
            (Answer::No, _) => Branch { is_taken: holds, is_settled: holds },
            _ => Branch { is_taken: Answer::CannotSay, is_settled: holds },
        };
        self.doubts += usize::from(branch.is_taken == Answer::CannotSay);
        progress.branches.push(branch);
        true
    }

    /// Returns whether a branch of its conditional has been taken.
    fn close_branch(&mut self, progress: &mut Progress) -> Answer {
        let Some(branch) = progress.branches.pop() else { return Answer::CannotSay };
        self.doubts -= usize::from(branch.is_taken == Answer::CannotSay);
        branch.is_settled
    }

    fn holds(&mut self, condition: &str) -> Answer {
        let (keyword, rest) = first_word(condition);
        let answer = match keyword {
            "" => Answer::Yes,
            "ifdef" | "ifndef" => self.is_defined(rest),
            _ => syntax::compared(rest).map_or(Answer::CannotSay, |(left, right)| self.are_equal(left, right)),
        };
        match answer {
            Answer::Yes if keyword.starts_with("ifn") => Answer::No,
            Answer::No if keyword.starts_with("ifn") => Answer::Yes,
            _ => answer,
        }
    }

    fn is_defined(&mut self, name: &str) -> Answer {
        let name = self.expand(name);
        match self.variable(name.trim_ascii()) {
            Some(variable) => has_text(&variable.value),
            None if self.variables.is_incomplete || !text::is_known(&name) => Answer::CannotSay,
            None => Answer::No,
        }
    }

    fn are_equal(&mut self, left: &str, right: &str) -> Answer {
        match (self.expand(left), self.expand(right)) {
            (left, right) if !text::is_known(&left) || !text::is_known(&right) => Answer::CannotSay,
            (left, right) if left == right => Answer::Yes,
            _ => Answer::No,
        }
    }

    /// Returns whether the line is a directive.
    fn read_directive(&mut self, line: &str) -> bool {
        match first_word(line) {
            (_, rest) if rest.starts_with(':') => return false,
            (keyword @ ("include" | "-include" | "sinclude"), names) => {
                let names = self.expand(names);
                names.split_ascii_whitespace().for_each(|name| self.include(name, keyword == "include"));
            }
            (keyword @ ("export" | "unexport"), "") => self.variables.exports_all = keyword == "export",
            (keyword @ ("export" | "unexport"), names) => {
                let names = self.expand(names);
                let said = names.split_ascii_whitespace().map(|name| (name.to_owned(), keyword == "export"));
                self.variables.exported.extend(said);
            }
            ("undefine", name) if self.doubts > 0 => {
                self.assign(&Assignment {
                    name,
                    operator: Operator::Simple,
                    value: "",
                    overrides: false,
                    exports: false,
                });
            }
            ("undefine", name) => {
                let name = self.expand(name);
                self.variables.remove(name.trim_ascii());
            }
            ("vpath", _) => {}
            _ => return false,
        }
        true
    }

    fn include(&mut self, name: &str, is_needed: bool) {
        if DEPENDENCY_FILES.iter().any(|ending| name.ends_with(ending)) {
            return;
        }
        let mut found = self.existing(name);
        for folder in self.request.command.all("-I") {
            if found.is_empty() {
                found = self.existing(&format!("{folder}/{name}"));
            }
        }
        if found.is_empty() {
            self.variables.is_incomplete |= is_needed || !text::is_known(name);
            self.missing.insert(name.to_owned());
        }
        found.iter().for_each(|file| self.read_makefile(file));
    }

    /// Returns the place of the rule, if the line makes one. `whole` is the line with its comment.
    fn read_rule(&mut self, line: &str, whole: &str) -> Option<usize> {
        let Some(colon) = find_outside(line, b":") else {
            self.variables.is_incomplete |= line.trim_ascii_start().starts_with(text::is_gap);
            let expanded = self.expand(line);
            let (targets, rest) = expanded.split_once(':')?;
            return Some(self.add_rule(targets, rest.to_owned()));
        };
        let (targets, rest) = (self.expand(&line[..colon]), &line[colon + 1..]);
        self.process.spend(targets.len() / 8);
        let end = find_outside(rest, b";=").map(|end| (&rest[..end], rest[end..].starts_with('=')));
        match end {
            Some((_, true)) => {
                let definition = self.definition(&Assignment::parse(rest.trim_start_matches(':'))?, Origin::File);
                self.rules.add_definition(&targets, definition);
                None
            }
            Some((prerequisites, false)) => {
                let prerequisites = self.expand(prerequisites);
                let place = self.add_rule(&targets, prerequisites);
                self.rules.all[place].recipe.extend(find_outside(whole, b";").map(|at| whole[at + 1..].to_owned()));
                Some(place)
            }
            None => {
                let prerequisites = self.expand(rest);
                Some(self.add_rule(&targets, prerequisites))
            }
        }
    }

    /// `rest` is all that follows the first colon. Returns the rule's place.
    fn add_rule(&mut self, targets: &str, rest: String) -> usize {
        if self.variables.assigned(".DEFAULT_GOAL").is_empty() {
            let may_be_default = |name: &&str| (!name.starts_with('.') || name.contains('/')) && !name.contains('%');
            if let Some(first) = targets.split_ascii_whitespace().find(may_be_default) {
                self.variables.set_own(".DEFAULT_GOAL", first);
            }
        }
        let adds_recipe = rest.starts_with(':') || self.doubts > 0;
        let (pattern, prerequisites) = match rest.trim_start_matches(':').split_once(':') {
            Some((pattern, prerequisites)) => (Some(pattern.trim_ascii().to_owned()), prerequisites.to_owned()),
            None if rest.starts_with(':') => (None, rest.trim_start_matches(':').to_owned()),
            None => (None, rest),
        };
        self.rules.add(targets.trim_end_matches('&'), Rule { prerequisites, recipe: Vec::new(), pattern, adds_recipe })
    }
}

/// Takes the lines up to the matching `endef`.
fn body_of_define(lines: &mut dyn Iterator<Item = &str>) -> String {
    let mut depth = 1;
    let body = lines.take_while(|line| {
        match first_word(line).0 {
            _ if line.starts_with('\t') => {}
            "define" => depth += 1,
            "endef" => depth -= 1,
            _ => {}
        }
        depth > 0
    });
    Vec::from_iter(body.map(syntax::unfolded)).join("\n")
}
