//! The builtins that fill variables from input or arguments: `read`, `mapfile` and `getopts`.

use std::str::FromStr;

use super::Shell;
use super::builtins::{option, options};
use super::state::Flow;
use crate::analysis::machine::choice::Possible;
use crate::analysis::machine::process::Process;
use crate::analysis::machine::state::{self, Value};
use crate::model::answer::Answer;
use crate::model::text::{self, UNKNOWN};
use crate::pattern::glob;

fn number<T: FromStr>(options: &[(char, &str)], letter: char) -> Option<T> {
    option(options, letter)?.parse().ok()
}

fn delimiter(options: &[(char, &str)]) -> char {
    option(options, 'd').map_or('\n', |given| given.chars().next().unwrap_or('\0'))
}

impl Shell<'_, '_> {
    pub(super) fn read(&mut self, arguments: &[String]) -> Flow {
        let (mut options, names) = options(arguments, if self.is_zsh() { "du" } else { "adinNptu" });
        // zsh takes a prompt after the first name, and the name of an array as an operand.
        let mut names: Vec<&str> =
            names.iter().filter_map(|name| name.split('?').next()).filter(|name| !name.is_empty()).collect();
        if option(&options, 'A').is_some() {
            options.push(('a', names.drain(..).next().unwrap_or("reply")));
        }
        let most = number(&options, 'n').or(number(&options, 'N')).unwrap_or(usize::MAX);
        let taken = self.machine.read_until(number(&options, 'u').unwrap_or(0), delimiter(&options), most);
        let succeeds =
            taken.as_ref().map_or(Answer::No, |(_, is_whole)| if *is_whole { Answer::Yes } else { Answer::CannotSay });
        let mut line = taken.map(|(line, _)| line).unwrap_or_default();
        if option(&options, 'r').is_none() {
            line = glob::unescape(&line);
        }
        let separators = self.scalar("IFS").unwrap_or_else(|| " \t\n".to_owned());
        let is_blank = |c: char| c.is_whitespace() && separators.contains(c);
        let mut rest = line.trim_matches(is_blank);
        if let Some(name) = option(&options, 'a') {
            self.machine.spend(rest.len() / 8);
            self.assign(name, state::array(rest.split(|c| separators.contains(c)).filter(|item| !item.is_empty())));
        } else if names.is_empty() {
            self.assign("REPLY", Value::text(&line));
        }
        // An unknown line may have any number of fields.
        let missing = if text::is_known(&line) { String::new() } else { text::derived([line.as_str()]) };
        for (index, name) in names.iter().enumerate() {
            let cut = if index + 1 < names.len() { rest.split_once(|c| separators.contains(c)) } else { None };
            let (field, after) = cut.unwrap_or((rest, &missing));
            self.assign(name, Value::text(field));
            rest = after.trim_start_matches(is_blank);
        }
        self.ends(succeeds)
    }

    pub(super) fn read_lines(&mut self, arguments: &[String]) {
        let (options, names) = options(arguments, "dnOsuCc");
        let input = self.machine.stream(number(&options, 'u').unwrap_or(0)).text();
        let input = self.machine.load_data(&input);
        // Lines can be counted only where all of them are known.
        let count = |letter| number(&options, letter).filter(|count| *count > 0 && text::is_known(&input));
        if self.machine.spend(input.len() / 8) {
            let whole = text::unmarked(&input);
            let lines = whole.split_terminator([delimiter(&options), '\0']).map(|line| line.trim_end_matches('\n'));
            let lines = lines.skip(count('s').unwrap_or(0)).take(count('n').unwrap_or(usize::MAX));
            self.assign(names.first().map_or("MAPFILE", String::as_str), state::array(lines));
        }
    }

    /// `OPTIND` gets its final value at once: scripts use it only to drop the options afterwards.
    pub(super) fn next_option(&mut self, arguments: &[String]) -> Flow {
        let [letters, name, given @ ..] = arguments else { return self.ends(Answer::No) };
        let words = if given.is_empty() { self.arguments().items() } else { given.to_vec() };
        self.machine.spend(words.len());
        if !text::is_known(letters) || words.iter().any(|word| word.starts_with(text::is_gap)) {
            let unknown = text::derived(words.iter().map(String::as_str));
            [name.as_str(), "OPTIND"].iter().for_each(|name| self.assign(name, Value::text(UNKNOWN)));
            let value = self.machine.choose(words.len() + 1).and_then(|index| words.get(index)).unwrap_or(&unknown);
            self.assign("OPTARG", Value::text(value));
            return self.ends(Answer::CannotSay);
        }
        let valued: String =
            letters.split_inclusive(':').filter_map(|run| run.strip_suffix(':')?.chars().last()).collect();
        let (found, operands) = options(&words, &valued);
        let is_fresh = self.scalar("OPTIND").is_none_or(|index| index == "1");
        let taken = if is_fresh { 0 } else { self.machine.pick(&mut self.locals.options_taken) };
        self.assign("OPTIND", Value::text(&(words.len() - operands.len() + 1).to_string()));
        let Some((letter, value)) = found.get(taken) else { return self.ends(Answer::No) };
        self.locals.options_taken = Possible::sure(taken + 1);
        self.assign(name, Value::text(&if letters.contains(*letter) { *letter } else { '?' }.to_string()));
        self.assign("OPTARG", Value::text(value));
        self.ends(Answer::Yes)
    }
}
