//! From goals to commands. Every target counts as out of date.

use std::rc::Rc;

use foldhash::HashSet;

use super::Make;
use super::rules::{Rule, target_name};
use super::syntax::{self, stem};
use super::variables::Definition;
use crate::analysis::program::recipe::joined;
use crate::analysis::program::recipe::plan::{Code, Surroundings, keep_ends};
use crate::model::path::LastLink;
use crate::model::text;

/// A large build is large by its files, whose recipes are all alike. This many of those are looked at.
const MOST_FILES: usize = 64;

/// A target, and how it is made.
#[derive(Default)]
struct Job {
    target: String,
    /// It is named like a file, and is no goal.
    is_file: bool,
    stem: String,
    prerequisites: Vec<String>,
    /// The prerequisites that only set an order.
    earlier: Vec<String>,
    /// The rules whose recipes run.
    recipes: Vec<usize>,
    /// Its own variables, after those of the targets that need it.
    definitions: Vec<Rc<Definition>>,
}

/// A walk through the prerequisites.
#[derive(Default)]
struct Walk {
    seen: HashSet<String>,
    /// The targets that are open, each with how many of its prerequisites have been taken.
    open: Vec<(Job, usize)>,
    /// The targets that have a recipe, each after its prerequisites.
    done: Vec<Job>,
    /// Files for which the pattern rules have been searched.
    searches: usize,
}

impl Job {
    fn add_prerequisites(&mut self, rule: &Rule, stem: Option<&str>) {
        let name = |word| {
            let word = target_name(word);
            stem.map_or_else(|| word.to_owned(), |stem| word.replacen('%', stem, 1))
        };
        let (needed, earlier) = rule.prerequisites.split_once('|').unwrap_or((&rule.prerequisites, ""));
        let count = self.prerequisites.len();
        self.prerequisites.extend(needed.split_ascii_whitespace().map(name));
        // Those of the rule that has the recipe come first.
        if !rule.recipe.is_empty() {
            self.prerequisites.rotate_left(count);
        }
        self.earlier.extend(earlier.split_ascii_whitespace().map(name));
        if let Some(stem) = stem {
            stem.clone_into(&mut self.stem);
        }
    }

    fn prerequisite(&self, place: usize) -> Option<&String> {
        self.prerequisites.get(place).or_else(|| self.earlier.get(place - self.prerequisites.len()))
    }

    fn automatic_variables(&self) -> Vec<(String, String)> {
        let mut seen = HashSet::default();
        let distinct = joined(self.prerequisites.iter().filter(|name| seen.insert(*name)), " ");
        let variables = [
            ("@", self.target.clone()),
            ("<", self.prerequisites.first().cloned().unwrap_or_default()),
            ("?", distinct.clone()),
            ("^", distinct),
            ("+", joined(&self.prerequisites, " ")),
            ("|", joined(&self.earlier, " ")),
            ("*", if self.stem.is_empty() { text::NAME.to_owned() } else { self.stem.clone() }),
        ];
        variables.map(|(name, value)| (name.to_owned(), value)).into()
    }
}

impl Make<'_> {
    pub(super) fn plan_goals(&mut self) {
        self.variables.is_incomplete |= self.missing.iter().any(|file| self.rules.target(file).is_some());
        self.variables.exports_all |= self.rules.target(".EXPORT_ALL_VARIABLES").is_some();
        let default = self.expand("$(.DEFAULT_GOAL)");
        let goals = if self.request.goals.is_empty() { &[default.trim_ascii()][..] } else { &self.request.goals };
        let mut walk = Walk::default();
        goals.iter().for_each(|goal| self.walk(target_name(goal), &mut walk));

        let mut files = Vec::from_iter((0..walk.done.len()).filter(|place| walk.done[*place].is_file));
        keep_ends(&mut files, MOST_FILES);
        for (place, job) in walk.done.iter().enumerate() {
            if (!job.is_file || files.binary_search(&place).is_ok()) && self.process.spend(1) {
                self.plan_job(job);
            }
        }
    }

    /// Chains of prerequisites may be of any length, so this does not recurse.
    fn walk(&mut self, goal: &str, walk: &mut Walk) {
        self.enter(goal.to_owned(), walk);
        while let Some((job, taken)) = walk.open.last_mut() {
            if let Some(prerequisite) = job.prerequisite(*taken).cloned() {
                *taken += 1;
                self.enter(prerequisite, walk);
            } else {
                walk.done.extend(walk.open.pop().map(|(job, _)| job).filter(|job| !job.recipes.is_empty()));
            }
        }
    }

    fn enter(&mut self, name: String, walk: &mut Walk) {
        if name.is_empty() || !text::is_known(&name) || !walk.seen.insert(name.clone()) {
            return;
        }
        let inherited = walk.open.last().map_or(&[][..], |(parent, _)| &parent.definitions);
        if !self.process.spend(1 + (inherited.len() + self.rules.pattern_definitions.len()) / 4) {
            return;
        }
        let target = self.rules.target(&name);
        let is_phony = target.is_some_and(|target| target.is_phony);
        let mut job = Job {
            is_file: !is_phony && !walk.open.is_empty() && name.contains(['.', '/']),
            definitions: inherited.iter().cloned().chain(self.rules.definitions(&name)).collect(),
            ..Job::default()
        };
        for place in target.iter().flat_map(|target| &target.rules) {
            let rule = &self.rules.all[*place];
            let stem = rule.pattern.as_ref().and_then(|pattern| stem(pattern, &name));
            let bytes = rule.prerequisites.len() * stem.map_or(1, |stem| 1 + stem.len() / 16);
            if !self.process.spend(1 + bytes / 16 + job.prerequisites.len() / 64) {
                return;
            }
            job.add_prerequisites(rule, stem);
            if !rule.recipe.is_empty() {
                job.recipes.truncate(if rule.adds_recipe { job.recipes.len() } else { 0 });
                job.recipes.push(*place);
            }
        }
        job.target = name;
        if job.recipes.is_empty() && !is_phony && (!job.is_file || walk.searches < MOST_FILES) {
            walk.searches += usize::from(job.is_file);
            self.apply_pattern_rule(&mut job);
        }
        walk.open.push((job, 0));
    }

    /// Takes the rule with the shortest stem among those whose prerequisites are there or can be made.
    fn apply_pattern_rule(&mut self, job: &mut Job) {
        let target = job.target.clone();
        let with_recipe = self.rules.patterns.iter().filter(|(_, place)| !self.rules.all[*place].recipe.is_empty());
        let mut fitting =
            Vec::from_iter(with_recipe.filter_map(|(pattern, place)| {
                Some((stem(pattern, &target).filter(|stem| !stem.is_empty())?, *place))
            }));
        fitting.sort_by_key(|(stem, _)| stem.len());
        self.process.spend(self.rules.patterns.len() / 4);
        for (stem, place) in fitting {
            let rule = &self.rules.all[place];
            if !self.process.spend(10 + rule.prerequisites.len() * (1 + stem.len() / 16)) {
                return;
            }
            let is_up_to_date = rule.prerequisites.trim_ascii().is_empty() && self.exists(&target);
            let mut needed = rule.prerequisites.split_ascii_whitespace().filter(|word| word.contains('%'));
            if !is_up_to_date && needed.all(|word| self.can_be_had(&word.replacen('%', stem, 1))) {
                job.add_prerequisites(rule, Some(stem));
                job.recipes.push(place);
                return;
            }
        }
    }

    fn can_be_had(&self, name: &str) -> bool {
        let mut patterns = self.rules.patterns.iter().take(MOST_FILES).filter(|(pattern, _)| pattern != "%");
        self.rules.target(name).is_some()
            || patterns.any(|(pattern, _)| stem(pattern, name).is_some())
            || self.exists(name)
    }

    fn exists(&self, name: &str) -> bool {
        self.process.locate(name, LastLink::Follow).kind.is_some()
    }

    fn plan_job(&mut self, job: &Job) {
        let covered = Vec::from_iter(job.definitions.iter().map(|definition| self.variables.cover(&definition.name)));
        job.definitions.iter().for_each(|definition| self.define(definition));
        self.expansion.locals = job.automatic_variables();
        let mut commands = Vec::from_iter(job.recipes.iter().flat_map(|rule| self.commands(*rule)));
        if self.rules.target(".ONESHELL").is_some() {
            commands = vec![commands.join("\n")];
        }
        let codes = Vec::from_iter(commands.into_iter().map(|command| self.code(command)).filter(Code::may_harm));
        if !codes.is_empty() {
            let surroundings =
                Rc::new(Surroundings { folder: self.request.folder.clone(), variables: self.environment() });
            codes.into_iter().for_each(|code| self.plan.add(code, &surroundings));
        }
        covered.into_iter().rev().for_each(|variable| self.variables.uncover(variable));
    }

    /// The commands of a rule's recipe. One line gives several if a variable in it has several lines.
    fn commands(&mut self, rule: usize) -> Vec<String> {
        let mut commands = Vec::new();
        for line in self.rules.all[rule].recipe.clone() {
            let runs_make = line.contains("$(MAKE)") || line.contains("${MAKE}");
            self.process.spend(1 + line.len() / 64);
            for command in syntax::lines(&self.expand(&line)) {
                let bare = command.trim_start_matches(['@', '-', '+', ' ', '\t']);
                let is_forced = runs_make || command[..command.len() - bare.len()].contains('+');
                if is_forced || !self.request.is_dry {
                    commands.push(if bare.contains('\n') { bare.replace("\\\n\t", "\\\n") } else { bare.to_owned() });
                }
            }
        }
        commands
    }

    /// A command as `SHELL` gets it. Every kind of sh is read as bash is.
    fn code(&mut self, command: String) -> Code {
        let is_sh = |shell: &str| shell.is_empty() || shell.split_ascii_whitespace().any(|word| word.ends_with("sh"));
        if is_sh(self.variables.assigned("SHELL")) {
            return Code::Shell(command);
        }
        let shell = self.expand("$(SHELL) $(.SHELLFLAGS)");
        if is_sh(&shell) || !text::is_known(&shell) {
            return Code::Shell(command);
        }
        Code::Program(shell.split_ascii_whitespace().map(str::to_owned).chain([command]).collect())
    }
}
