//! Redirects, and `>(list)`.

use std::rc::Rc;

use super::Shell;
use super::state::Flow;
use super::syntax::{Descriptor, Direction, List, Redirect};
use crate::analysis::machine::process::{Process, WriteMode};
use crate::analysis::machine::state::Value;
use crate::analysis::machine::streams::Stream;
use crate::model::effect::Access;
use crate::model::text;

impl Shell<'_, '_> {
    /// Runs `body` with `redirects` in force, and then whatever `>(list)` was waiting for its output.
    pub(super) fn redirected(&mut self, redirects: &[Redirect], body: impl FnOnce(&mut Self) -> Flow) -> Flow {
        let mut readers = std::mem::take(&mut self.readers);
        let replaced: Vec<(u32, Stream)> = redirects.iter().flat_map(|redirect| self.redirect(redirect)).collect();
        readers.append(&mut self.readers);
        let flow = body(self);
        self.machine.descriptors.extend(replaced.into_iter().rev());
        self.run_readers(readers);
        flow
    }

    pub(super) fn run_readers(&mut self, readers: Vec<(Stream, Rc<List>)>) {
        for (input, list) in readers {
            self.subshell(self.state(), |shell| {
                shell.machine.descriptors.insert(0, input);
                shell.list(&list, shell.state())
            });
        }
    }

    /// Applies a redirect, and returns what it replaced.
    pub(super) fn redirect(&mut self, redirect: &Redirect) -> Vec<(u32, Stream)> {
        let word = redirect.target.get().map_or(&[][..], Vec::as_slice);
        let mut targets = match redirect.direction {
            Direction::HereDocument | Direction::HereString => vec![self.text(word)],
            _ => self.fields(word),
        }
        .into_iter();
        let target = targets.next().unwrap_or_default();
        let mut both = matches!(redirect.descriptor, Descriptor::Outputs);
        let mut stream = match redirect.direction {
            Direction::HereDocument => Stream::holding(target),
            Direction::HereString => Stream::holding(target + "\n"),
            Direction::In => self.machine.open_for_reading(&target),
            Direction::Out => self.machine.open_for_writing(&target, WriteMode::Replace),
            Direction::Append => self.machine.open_for_writing(&target, WriteMode::Append),
            Direction::InOut => {
                let input = self.machine.open_for_reading(&target);
                if !matches!(input, Stream::Socket) {
                    self.machine.access(Access::Write, &target, None);
                }
                input
            }
            Direction::Duplicate if target == "-" => Stream::Nothing,
            Direction::Duplicate => match target.trim_end_matches('-').parse() {
                Ok(descriptor) => self.machine.stream(descriptor),
                Err(_) if !text::is_known(&target) => Stream::Terminal,
                Err(_) => {
                    both = true;
                    self.machine.open_for_writing(&target, WriteMode::Replace)
                }
            },
        };
        // zsh opens every file that the word stands for.
        for target in targets.take(if self.is_zsh() { usize::MAX } else { 0 }) {
            stream = match redirect.direction {
                Direction::In => Stream::holding(text::derived([
                    stream.text().as_str(),
                    &self.machine.open_for_reading(&target).text(),
                ])),
                Direction::Append => stream.and(self.machine.open_for_writing(&target, WriteMode::Append)),
                _ => stream.and(self.machine.open_for_writing(&target, WriteMode::Replace)),
            };
        }
        if redirect.is_additional {
            stream = self.machine.stream(1).and(stream);
        }
        let numbers = match &redirect.descriptor {
            Descriptor::Number(0) => vec![0],
            Descriptor::Named(name) => {
                let number = self.machine.open(stream.clone());
                self.assign(name, Value::text(&number.to_string()));
                Vec::new()
            }
            Descriptor::Number(number) if !both => vec![*number],
            _ => vec![1, 2],
        };
        let replace =
            |number| (number, self.machine.descriptors.insert(number, stream.clone()).unwrap_or(Stream::Terminal));
        numbers.into_iter().map(replace).collect()
    }
}
