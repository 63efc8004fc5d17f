//! The variables of the running process. The value of a secret one never enters the analysis: a gap stands for it.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::Machine;
use super::choice::Possible;
use super::process::Process;
use super::state::{Key, Reach, Unassigned, Value};
use crate::model::effect::REMOTE_HOME;
use crate::model::limits;
use crate::model::path::RealPath;
use crate::model::text::{self, Gap, NAME, Text, UNKNOWN};
use crate::secrets::classify::Place;
use crate::secrets::dotenv::{self, DotenvLine};
use crate::secrets::settings::Setting;

/// References that are followed from one variable to the next.
const MOST_REFERENCES: usize = 8;

/// What a [`Gap::Secret`] stands for.
#[derive(Clone)]
pub struct Secret {
    pub name: String,
    pub value: String,
    /// The script on the disk that has printed it, if it has only been passed on since.
    pub printed_by: Option<Rc<RealPath>>,
}

/// Which variables a listing has.
#[derive(Clone, Copy, PartialEq)]
pub enum Listed {
    All,
    Exported,
}

/// The length of the variable's name that `text` starts with.
pub fn name_length(text: &str) -> usize {
    if text.starts_with(|c: char| c.is_ascii_digit()) {
        return 0;
    }
    text.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'_').count()
}

impl Machine<'_> {
    /// One of the values that the call may have given a variable. The rest of the command sees the same one.
    pub fn assigned(&mut self, name: &str) -> Value {
        let Some(mut variable) = self.state.variable(name).cloned() else { return Value::Inherited };
        if let [only] = variable.value.values() {
            return only.clone();
        }
        let value = self.pick(&mut variable.value);
        self.state.restore(name, Some(variable));
        value
    }

    /// The name that `name` stands for, if it is a reference.
    pub fn referent(&self, name: &str) -> String {
        let target = |name: &String| match self.state.variable(name).map(|variable| &variable.value.values()[0]) {
            Some(Value::Reference(target)) => Some(target.to_string()),
            _ => None,
        };
        std::iter::successors(Some(name.to_owned()), target).take(MOST_REFERENCES).last().unwrap_or_default()
    }

    /// What a variable holds that the call has not set.
    pub fn inherited(&mut self, name: &str) -> Option<String> {
        match name {
            "PWD" => Some(self.cwd().as_str().to_owned()),
            "HOME" if self.is_remote() => Some(REMOTE_HOME.to_owned()),
            _ if self.state.is_isolated => None,
            _ => {
                let value = self.disk.host.var(name)?;
                Some(if self.classifier.is_secret(name, value) { self.mask(name, value) } else { value.to_string() })
            }
        }
    }

    /// The text of a variable, as a program gets it.
    pub(super) fn text_of(&mut self, name: &str) -> Option<String> {
        let name = self.referent(name);
        match self.assigned(&name) {
            Value::Inherited => self.inherited(&name),
            Value::Text(text) => Some(text.to_string()),
            Value::Array(array) => array.get(&Key::Index(0)).map(|first| first.to_string()),
            Value::Unset | Value::Reference(_) => None,
        }
    }

    /// The text of a variable that nobody set. It is judged both as empty and as unknown, and alike for all of them.
    pub fn unassigned(&mut self) -> &'static str {
        let mut possible = self.state.unassigned.clone();
        let mut reading = self.pick(&mut possible);
        if reading == Unassigned::Undecided {
            reading = if self.choose(2) == Some(0) { Unassigned::Empty } else { Unassigned::Unknown };
        }
        self.state.unassigned = Possible::sure(reading);
        if reading == Unassigned::Empty { "" } else { UNKNOWN }
    }

    /// The gap for a secret.
    pub(super) fn mask(&mut self, name: &str, value: &str) -> String {
        self.gap_for(Secret { name: name.to_owned(), value: value.to_owned(), printed_by: None }).text()
    }

    fn gap_for(&mut self, secret: Secret) -> Gap {
        let is_same = |known: &Secret| known.name == secret.name && known.printed_by == secret.printed_by;
        let index = self.secrets.iter().position(is_same).unwrap_or_else(|| {
            self.secrets.push(secret);
            self.secrets.len() - 1
        });
        Gap::Secret(u16::try_from(index).unwrap_or(0))
    }

    /// `text` with its secrets put down to this script, or to none.
    pub(super) fn attributed(&mut self, text: &str, script: Option<&Rc<RealPath>>) -> String {
        if self.secrets.is_empty() {
            return text.to_owned();
        }
        let attribute = |c: char| {
            let Some(Gap::Secret(index)) = Gap::of(c) else { return c };
            let Secret { name, value, .. } = &self.secrets[usize::from(index)];
            self.gap_for(Secret { name: name.clone(), value: value.clone(), printed_by: script.cloned() }).char()
        };
        text.chars().map(attribute).collect()
    }

    /// The names of the first few secrets in `text`.
    pub(super) fn secrets_in(&self, text: &str) -> Vec<Text> {
        let name = |gap| match gap {
            Gap::Secret(index) => Some(Text::with_gaps(&self.secrets[usize::from(index)].name)),
            _ => None,
        };
        let mut names = Vec::from_iter(text::gaps(text).filter_map(name).take(4));
        names.dedup();
        names
    }

    /// The one script that has printed all the secrets in `text`.
    pub(super) fn printer_of(&self, text: &str) -> Option<Rc<RealPath>> {
        let mut printers = text::gaps(text).filter_map(|gap| match gap {
            Gap::Secret(index) => Some(&self.secrets[usize::from(index)].printed_by),
            _ => None,
        });
        let first = printers.next()?;
        first.clone().filter(|_| printers.all(|other| other == first))
    }

    /// Who sees a variable now, and so once it is assigned.
    pub fn reach_of(&self, name: &str) -> Reach {
        match self.state.variable(name) {
            Some(variable) => variable.reach,
            None if !self.state.is_isolated && self.disk.host.var(name).is_some() => Reach::Exported,
            None => Reach::Own,
        }
    }

    pub fn export(&mut self, name: &str) {
        if let Some(mut variable) = self.state.variable(name).cloned() {
            variable.value.values().iter().flat_map(Value::items).for_each(|item| self.use_key(&item));
            variable.reach = Reach::Exported;
            self.state.restore(name, Some(variable));
        }
    }

    /// Variables as `NAME=value` lines.
    pub fn listing(&mut self, listed: Listed) -> String {
        let own =
            self.state.variables().filter(|(_, variable)| listed == Listed::All || variable.reach == Reach::Exported);
        let mut names: BTreeSet<String> = own.map(|(name, _)| name.to_owned()).collect();
        if !self.state.is_isolated {
            names.extend(self.disk.host.vars().map(|(name, _)| name.to_string()));
        }
        let mut lines = String::new();
        for name in names.iter().filter(|name| name_length(name) == name.len()) {
            let possible = self.state.variable(name).map(|variable| variable.value.clone()).unwrap_or_default();
            for value in possible.values() {
                let items =
                    if *value == Value::Inherited { Vec::from_iter(self.inherited(name)) } else { value.items() };
                lines.extend(items.iter().map(|item| format!("{name}={item}\n")));
            }
            if !self.afford(lines.len().min(limits::TEXT_BYTES + 1)) {
                break;
            }
        }
        lines
    }

    /// Sets the variables that a protected file such as `.env` holds. Only their names enter the analysis.
    pub(super) fn import_settings(&mut self, real: &RealPath) {
        let content = self.disk.host.read(real).unwrap_or_default();
        for (name, value) in dotenv::parse(&content).iter().filter_map(DotenvLine::assignment) {
            if !self.spend(self.secrets.len() + 5) {
                break;
            }
            let is_secret = !self.classifier.weigh(&Setting::new(name, value), Place::SecretFile).secrets.is_empty();
            let masked = if is_secret { self.mask(name, value) } else { NAME.to_owned() };
            if self.within.echoes_assignments {
                self.expose(&masked);
            }
            self.state.set(name, Value::text(&masked), Reach::Exported);
        }
    }

    /// Handles text such as `$(cat .env)` given to `export` or `eval`. Returns whether it was of that kind.
    pub fn import_from(&mut self, word: &str) -> bool {
        let Some(Gap::Content(index) | Gap::Derived(index)) =
            text::unmarked(word).trim().chars().next().and_then(Gap::of)
        else {
            return false;
        };
        let real = self.sources[usize::from(index)].real.clone();
        let is_sealed = (self.is_sealed)(&real);
        if is_sealed {
            self.use_key(word);
            self.import_settings(&real);
        }
        is_sealed
    }
}
