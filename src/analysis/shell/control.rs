//! Control flow: lists, pipelines, branches, loops, functions and subshells.

use std::rc::Rc;

use super::state::{Flow, Function, State, join};
use super::syntax::{self, Arm, Command, Form, Job, List, Pipeline, Word};
use super::{Shell, ShellOption};
use crate::analysis::machine::Runner;
use crate::analysis::machine::choice::Possible;
use crate::analysis::machine::process::Process;
use crate::analysis::machine::state::{self, Reach, Value};
use crate::analysis::machine::streams::Stream;
use crate::model::answer::Answer;
use crate::model::hazard::{Excess, Hazard};
use crate::model::limits;
use crate::model::text::{self, Text};

/// The states in which control has left the usual path, waiting for the place where each lands.
#[derive(Default)]
pub struct Jumps {
    pub exited: Option<State>,
    /// `None` outside a function or a sourced file.
    pub returned: Option<Flow>,
    /// For each enclosing loop, those that `break` and those that `continue`.
    pub loops: Vec<[Option<State>; 2]>,
}

/// How a part of a script is reached.
#[derive(Clone, Copy, Default)]
struct Branch {
    /// It may or may not be taken.
    is_doubtful: bool,
    is_condition: bool,
}

const CONDITION: Branch = Branch { is_doubtful: false, is_condition: true };

impl Shell<'_, '_> {
    /// Runs shell text in the current shell, as `eval` does.
    pub(super) fn evaluate(&mut self, source: &str) -> Flow {
        if source.len() > limits::TEXT_BYTES {
            self.machine.give_up(Excess::ShellText);
        }
        if !self.machine.spend(source.len() / 8) {
            return Flow::default();
        }
        let (list, error) = syntax::parse(source, self.dialect);
        let flow = self.list(&list, self.state());
        match error {
            None => return flow,
            Some(syntax::Error::TooLarge) => self.machine.give_up(Excess::ShellSyntax),
            Some(syntax::Error::Syntax(cause)) => {
                self.machine.hazard(Hazard::Unparsed { cause: Text::with_gaps(cause) })
            }
        }
        Flow::either(flow.ended())
    }

    /// Runs `body` so that nothing but its effects and its output outlive it, and then runs its traps.
    pub(super) fn subshell(&mut self, state: State, body: impl FnOnce(&mut Self) -> Flow) {
        if !self.machine.spend(5 + self.machine.descriptors.len()) {
            return;
        }
        let outer_state = self.state();
        self.set_state(state);
        let inner_jumps = Jumps { returned: self.jumps.returned.as_ref().map(|_| Flow::default()), ..Jumps::default() };
        let outer_jumps = std::mem::replace(&mut self.jumps, inner_jumps);
        let outer_traps = std::mem::take(&mut self.traps);
        let outer_descriptors = self.machine.descriptors.clone();
        let outer_readers = std::mem::take(&mut self.lasting_readers);
        let ended = join(self.nested(body).ended(), self.jumps.exited.take());
        if let Some(ended) = ended {
            while let Some(trap) = self.traps.pop() {
                self.set_state(ended.clone());
                self.nested(|shell| shell.evaluate(&trap));
            }
        }
        self.jumps = outer_jumps;
        self.traps = outer_traps;
        self.machine.descriptors = outer_descriptors;
        let readers = std::mem::replace(&mut self.lasting_readers, outer_readers);
        self.run_readers(readers);
        self.set_state(outer_state);
    }

    pub(super) fn list(&mut self, list: &[Job], state: State) -> Flow {
        let mut flow = Flow::new(state, Answer::Yes);
        for job in list {
            let Some(state) = flow.ended() else { return Flow::default() };
            flow = if job.background {
                self.subshell(state.clone(), |shell| {
                    shell.machine.within.forks += 1;
                    shell.job(job, state.clone())
                });
                Flow::either(Some(state))
            } else {
                self.job(job, state)
            };
        }
        flow
    }

    fn job(&mut self, job: &Job, state: State) -> Flow {
        if job.rest.is_empty() {
            return self.pipeline(&job.first, state);
        }
        let mut flow = self.branch(Some(state), CONDITION, |shell, state| shell.pipeline(&job.first, state));
        for (index, (on_success, pipeline)) in job.rest.iter().enumerate() {
            // After `||`, success and failure change places.
            let turned = |flow: Flow| if *on_success { flow } else { flow.negated() };
            let Flow { succeeded: taken, failed: skipped } = turned(flow);
            let branch = Branch { is_doubtful: skipped.is_some(), is_condition: index + 1 < job.rest.len() };
            let ran = self.branch(taken, branch, |shell, state| shell.pipeline(pipeline, state));
            flow = ran.or(turned(Flow { succeeded: None, failed: skipped }));
        }
        flow
    }

    /// Runs `body` if control can get there.
    fn branch(&mut self, state: Option<State>, branch: Branch, body: impl FnOnce(&mut Self, State) -> Flow) -> Flow {
        let Some(state) = state else { return Flow::default() };
        let was_in_condition = self.in_condition;
        self.in_condition |= branch.is_condition;
        let flow = self.nested(|shell| {
            shell.machine.within.doubts += usize::from(branch.is_doubtful);
            body(shell, state)
        });
        self.in_condition = was_in_condition;
        flow
    }

    fn pipeline(&mut self, pipeline: &Pipeline, state: State) -> Flow {
        if let [command] = &pipeline.commands[..] {
            let flow = self.command(command, state);
            return if pipeline.negated { flow.negated() } else { flow };
        }
        let mut input = self.machine.stream(0);
        for (index, command) in pipeline.commands.iter().enumerate() {
            let output = if index + 1 < pipeline.commands.len() { self.machine.pipe() } else { self.machine.stream(1) };
            if index + 1 == pipeline.commands.len() && state.locals.options.contains(ShellOption::Lastpipe) {
                let outer = self.machine.descriptors.insert(0, input).unwrap_or(Stream::Terminal);
                let flow = self.command(command, state);
                self.machine.descriptors.insert(0, outer);
                return Flow::either(flow.ended());
            }
            self.subshell(state.clone(), |shell| {
                shell.machine.within.forks += 1;
                shell.machine.descriptors.extend([(0, input), (1, output.clone())]);
                shell.command(command, state.clone())
            });
            input = output;
        }
        Flow::either(Some(state))
    }

    fn command(&mut self, command: &Command, state: State) -> Flow {
        if let Form::Simple { assignments, words } = &command.form {
            return self.each_way(state, &mut |shell| shell.simple(assignments, words, &command.redirects));
        }
        if command.redirects.is_empty() {
            return self.nested(|shell| shell.compound(&command.form, state));
        }
        self.each_way(state, &mut |shell| {
            shell.redirected(&command.redirects, |shell| shell.compound(&command.form, shell.state()))
        })
    }

    fn compound(&mut self, form: &Form, mut state: State) -> Flow {
        self.machine.spend(5);
        if super::endless::forks_without_end(form) {
            self.machine.hazard(Hazard::ForkBomb { function: text::clean("a loop that starts jobs") });
        }
        match form {
            Form::Simple { .. } => unreachable!("`command` runs these"),
            Form::Group(list) => self.list(list, state),
            Form::Subshell(list) => {
                self.subshell(state.clone(), |shell| shell.list(list, state.clone()));
                Flow::either(Some(state))
            }
            Form::If { branches, otherwise } => self.if_chain(branches, otherwise, state),
            Form::While { until, condition, body } => self.repeat(state, body, &mut |shell, state| {
                let tested = shell.branch(Some(state), CONDITION, |shell, state| shell.list(condition, state));
                if *until { tested.negated() } else { tested }
            }),
            Form::Count { header, body } => {
                self.repeat(state, body, &mut |shell, state| shell.calculate(header, state))
            }
            Form::For { names, words, body } => {
                self.each_way(state, &mut |shell| shell.for_loop(names, words.as_deref(), body))
            }
            Form::Always { body, cleanup } => {
                let ended = self.list(body, state.clone()).ended();
                self.list(cleanup, ended.unwrap_or(state))
            }
            Form::Anonymous { body, words } => self.each_way(state, &mut |shell| {
                let arguments = words.iter().flat_map(|word| shell.fields(word));
                let argv: Vec<String> = [format!("(anon {:p})", *body)].into_iter().chain(arguments).collect();
                shell.call_function(body, &argv)
            }),
            Form::Case { subject, arms } => self.each_way(state, &mut |shell| shell.case(subject, arms)),
            Form::Function { name, body } => {
                // zsh calls these by itself.
                if self.is_zsh() && (name.starts_with("TRAP") || matches!(name.as_str(), "chpwd" | "zshexit")) {
                    self.traps.push(name.clone());
                }
                let function = Function { body: body.clone(), reach: Reach::Own };
                state.locals.functions.insert(name.as_str().into(), Possible::sure(Some(function)));
                Flow::new(state, Answer::Yes)
            }
            Form::Test(words) => self.each_way(state, &mut |shell| shell.double_brackets(words)),
            Form::Arithmetic(expression) => self.calculate(expression, state),
        }
    }

    fn calculate(&mut self, expression: &Word, state: State) -> Flow {
        self.each_way(state, &mut |shell| {
            let expression = shell.text(expression);
            shell.arithmetic(&expression);
            shell.ends(Answer::CannotSay)
        })
    }

    fn if_chain(&mut self, branches: &[(List, List)], otherwise: &[Job], state: State) -> Flow {
        let mut flow = Flow::default();
        let mut remaining = Some(state);
        let mut branch = Branch::default();
        for (condition, body) in branches {
            let tested = self.branch(remaining, Branch { is_condition: true, ..branch }, |shell, state| {
                shell.list(condition, state)
            });
            branch.is_doubtful |= tested.succeeded.is_some() && tested.failed.is_some();
            flow = flow.or(self.branch(tested.succeeded, branch, |shell, state| shell.list(body, state)));
            remaining = tested.failed;
        }
        flow.or(self.branch(remaining, branch, |shell, state| shell.list(otherwise, state)))
    }

    /// One round of a loop: the states that go on to the next, and those that break out.
    fn round(&mut self, body: &[Job], state: Option<State>, branch: Branch) -> (Option<State>, Option<State>) {
        self.jumps.loops.push([None, None]);
        let flow = self.branch(state, branch, |shell, state| shell.list(body, state));
        let [broke, continued] = self.jumps.loops.pop().unwrap_or_default();
        (join(flow.ended(), continued), broke)
    }

    /// A loop with a condition. It runs for as long as that surely holds and the rounds differ, and then twice more, so
    /// that what one round sets reaches the next.
    fn repeat(&mut self, state: State, body: &[Job], condition: &mut dyn FnMut(&mut Self, State) -> Flow) -> Flow {
        self.machine.within.repeats = true;
        let mut next = Some(state);
        let mut done = None;
        let mut doubtful_rounds = 0;
        while doubtful_rounds < 2
            && let Some(state) = next.take()
        {
            let before = (state.clone(), self.machine.input_read());
            let tested = condition(self, state);
            doubtful_rounds += usize::from(tested.failed.is_some());
            let (again, broke) = self.round(
                body,
                tested.succeeded,
                Branch { is_doubtful: tested.failed.is_some(), ..Branch::default() },
            );
            done = join(join(done, tested.failed), broke);
            if again.as_ref() == Some(&before.0) && self.machine.input_read() == before.1 {
                doubtful_rounds = 2;
            }
            next = again;
        }
        Flow::either(join(done, next))
    }

    fn for_loop(&mut self, names: &[String], words: Option<&[Word]>, body: &[Job]) -> Flow {
        let items: Vec<String> = match words {
            Some(words) => words.iter().flat_map(|word| self.fields(word)).collect(),
            None => self.arguments().items(),
        };
        // A list that is not known may be empty.
        let mut done = items.iter().any(|item| !text::is_known(item)).then(|| self.state());
        let mut next = Some(self.state());
        for round in items.chunks(names.len()) {
            let Some(state) = next else { break };
            self.set_state(state);
            for (index, name) in names.iter().enumerate() {
                self.assign(name, Value::text(round.get(index).map_or("", String::as_str)));
            }
            let (again, broke) =
                self.round(body, Some(self.state()), Branch { is_doubtful: done.is_some(), ..Branch::default() });
            (next, done) = (again, join(done, broke));
        }
        Flow::either(join(done, next))
    }

    fn case(&mut self, subject: &Word, arms: &[Arm]) -> Flow {
        let subject = self.text(subject);
        let mut flow = Flow::default();
        let mut fallen = None;
        let mut branch = Branch::default();
        for arm in arms {
            let patterns: Vec<String> = arm.patterns.iter().map(|pattern| self.pattern(pattern)).collect();
            let answers: Vec<Answer> = patterns.iter().map(|pattern| self.matches(pattern, &subject)).collect();
            let is_sure = answers.contains(&Answer::Yes);
            branch.is_doubtful |= !is_sure && answers.contains(&Answer::CannotSay);
            let entered = join((is_sure || answers.contains(&Answer::CannotSay)).then(|| self.state()), fallen.take());
            let ran = self.branch(entered, branch, |shell, state| shell.list(&arm.body, state));
            fallen = if arm.falls_through { ran.clone().ended() } else { None };
            flow = flow.or(ran);
            if is_sure && !arm.falls_through {
                return flow;
            }
        }
        flow.or(self.ends(Answer::Yes))
    }

    pub(super) fn call_function(&mut self, body: &Rc<Command>, argv: &[String]) -> Flow {
        let flow = self.call(&argv[0], &argv[1..], |shell| {
            let own = Possible::sure(state::array(argv[1..].iter().map(String::as_str)));
            let outer = std::mem::replace(&mut shell.locals.arguments, own);
            let mut flow = shell.returning(|shell| shell.command(body, shell.state()));
            flow.states().for_each(|state| state.locals.arguments = outer.clone());
            flow
        });
        flow.unwrap_or_else(|| self.ends(Answer::CannotSay))
    }

    /// Runs `body` as a function or a sourced file: `return` lands here, and what is `local` ends here.
    pub(super) fn returning(&mut self, body: impl FnOnce(&mut Self) -> Flow) -> Flow {
        let outer = self.jumps.returned.replace(Flow::default());
        self.shadowed.push(Vec::new());
        let flow = body(self);
        let mut flow = flow.or(std::mem::replace(&mut self.jumps.returned, outer).unwrap_or_default());
        for (name, variable) in self.shadowed.pop().into_iter().flatten().rev() {
            flow.states().for_each(|state| state.process.restore(&name, variable.clone()));
        }
        flow
    }

    /// Runs a list in a subshell, and returns what it prints.
    pub(super) fn output_of(&mut self, list: &[Job]) -> Stream {
        let output = self.machine.pipe();
        self.subshell(self.state(), |shell| {
            shell.machine.descriptors.insert(1, output.clone());
            shell.list(list, shell.state())
        });
        output
    }

    /// The running command ends here, in the current state.
    pub(super) fn ends(&self, succeeds: Answer) -> Flow {
        Flow::new(self.state(), succeeds)
    }
}
