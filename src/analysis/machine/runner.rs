//! Running one thing inside another: a branch, a function, a script. Each language does that through this.

use std::rc::Rc;

use super::Machine;
use super::launch::Origin;
use super::process::Process;
use crate::model::effect::Access;
use crate::model::hazard::{Excess, Hazard, Unresolved};
use crate::model::limits;
use crate::model::text::{self, Text};

/// Asking for the size of the stack costs more than an ordinary call does, so that is done only from this depth on.
const DEPTH_THAT_ALWAYS_FITS: usize = 16;

/// A function or script that is running.
pub struct ActiveCall {
    name: String,
    arguments: Vec<String>,
    forks: usize,
}

/// The machine itself, or a language that drives it.
pub trait Runner<'h>: Sized {
    fn machine(&mut self) -> &mut Machine<'h>;

    /// Runs `body` one level deeper, unless that passes the limit.
    fn nested<T: Default>(&mut self, body: impl FnOnce(&mut Self) -> T) -> T {
        let machine = self.machine();
        if machine.depth >= 2 * limits::NESTING {
            machine.give_up(Excess::NestedCommands);
        }
        if machine.work_left == 0 {
            return T::default();
        }
        machine.depth += 1;
        let outer = machine.within.clone();
        let result = if machine.depth < DEPTH_THAT_ALWAYS_FITS {
            body(self)
        } else {
            stacker::maybe_grow(1 << 20, 8 << 20, || body(self))
        };
        self.machine().within = outer;
        self.machine().depth -= 1;
        result
    }

    /// Runs `body` once for each combination of the choices that it meets. It has to set the state that it starts from.
    fn each_choice(&mut self, body: &mut dyn FnMut(&mut Self)) {
        let outer = std::mem::take(&mut self.machine().choices);
        loop {
            self.nested(&mut *body);
            let machine = self.machine();
            if machine.work_left == 0 || !machine.choices.advance() {
                break;
            }
        }
        self.machine().choices = outer;
    }

    /// Runs a function or a script. One that calls itself with the same arguments has shown all that it does after two
    /// rounds, and then this gives `None`. If it forks on the way, it never stops multiplying.
    fn call<T: Default>(&mut self, name: &str, arguments: &[String], body: impl FnOnce(&mut Self) -> T) -> Option<T> {
        let machine = self.machine();
        let forks = machine.within.forks;
        let mut same = machine.calls.iter().filter(|call| call.name == name && call.arguments == arguments);
        if let (Some(first), Some(_)) = (same.next(), same.next()) {
            if forks > first.forks && arguments.iter().all(|argument| text::is_known(argument)) {
                machine.hazard(Hazard::ForkBomb { function: Text::with_gaps(name) });
            }
            return None;
        }
        machine.calls.push(ActiveCall { name: name.to_owned(), arguments: arguments.to_vec(), forks });
        let result = self.nested(body);
        self.machine().calls.pop();
        Some(result)
    }

    /// Runs `body` on the text of a script file. `None` if that text cannot be known.
    fn with_script<T: Default>(
        &mut self,
        path: &str,
        access: Access,
        arguments: &[String],
        body: &mut dyn FnMut(&mut Self, &str) -> T,
    ) -> Option<T> {
        let script = self.machine().open_script(path, access)?;
        let work_left = self.machine().work_left;
        let result = self.call(script.real.as_str(), arguments, |runner| {
            let source = runner.machine().code(&script.content);
            let running = &mut runner.machine().within.script;
            match script.origin {
                Origin::Stored => *running = Some(Rc::new(script.real.clone())),
                // Inside another script, it is a part of that one's work.
                Origin::Generated if running.is_none() => *running = Some(Rc::new(script.real.clone())),
                Origin::Generated | Origin::Call => {}
            }
            body(runner, &source)
        });
        let machine = self.machine();
        if machine.has_cut_script && machine.within.script.is_none() {
            machine.has_cut_script = false;
            machine.work_left = work_left;
            machine.hazard(Hazard::Unresolved(Unresolved::LargeScript));
            return None;
        }
        result
    }
}

impl<'h> Runner<'h> for Machine<'h> {
    fn machine(&mut self) -> &mut Machine<'h> {
        self
    }
}
