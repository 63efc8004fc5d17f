//! The loop that answers the calls that the filter sends out.

use std::collections::{HashMap, HashSet};
use std::os::fd::{AsFd, OwnedFd};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::time::Duration;

use rustix::fs::OFlags;
use rustix::io::{Errno, Result};

use super::access::{self, Exceptions};
use super::aliases::Aliases;
use super::borrow::Borrowed;
use super::bound::Bound;
use super::caller::Caller;
use super::inbox::{Event, Inbox};
use super::landlock::Landlock;
use super::lineage::Lineage;
use super::link::{Link, Pending};
use super::memory::Memory;
use super::output::Outputs;
use super::request::{Request, Shape};
use super::resolve::FOREIGN;
use super::spares::SpareFiles;
use super::sys::{self, Gift, Held};
use crate::model::effect::Access;
use crate::model::rule::Rule;
use crate::model::verdict::Verdict;
use crate::policy::Finding;
use crate::sandbox::judge::{Question, Reply, Stopped};
use crate::sandbox::plan::Plan;
use crate::state::halt;

/// How often a call that waits for another process looks whether its own caller still does.
const TICK: Duration = Duration::from_millis(20);
/// The kernel's own error for a call that a signal interrupts. It becomes `EINTR` or a new start, as the handler asks.
const RESTART_AFTER_SIGNAL: i32 = 512;
/// After so many calls, what has been remembered to save time or words is forgotten.
const CALLS_REMEMBERED: usize = 20_000;
/// One thread has no more refusals than this explained and logged. A recursive command can meet thousands.
const MOST_TOLD: usize = 20;

pub enum Answer {
    /// The kernel makes the call, and Landlock decides.
    Kernel,
    Done(Result<()>),
    /// What an open gives, and the flags that it was made with.
    File(OwnedFd, OFlags),
    /// It may have to wait for another process, so it gets a thread. It is tried again after `EINTR`.
    Slow(Box<dyn FnMut() -> Answer + Send>),
    Refused(Box<Finding>),
    /// The program is not started: the caller prints this and exits 2.
    Stopped(String),
    /// The judge is asked, and then the call is looked at again with the reply.
    Ask(Box<Question>),
    /// The call has been answered already, or its caller has gone.
    Sent,
}

/// An error is the answer too. It is only reached early.
pub type Handled<T = Answer> = std::result::Result<T, Answer>;

impl From<Errno> for Answer {
    fn from(errno: Errno) -> Answer {
        Answer::Done(Err(errno))
    }
}

impl From<Finding> for Answer {
    fn from(finding: Finding) -> Answer {
        Answer::Refused(Box::new(finding))
    }
}

impl From<Question> for Answer {
    fn from(question: Question) -> Answer {
        Answer::Ask(Box::new(question))
    }
}

/// A call that has been decoded.
pub struct Call {
    pub caller: Caller,
    pub shape: Shape,
    pub request: Request,
}

pub struct Supervisor<'a> {
    pub listener: Arc<OwnedFd>,
    pub plan: Plan<'a>,
    pub landlock: Landlock,
    pub judge: Link,
    pub outputs: Arc<Outputs>,
    pub spares: SpareFiles,
    pub lineage: Lineage,
    pub memory: Memory,
    pub exceptions: Exceptions,
    pub bound: Bound,
    pub borrowed: Borrowed,
    pub aliases: Aliases,
    /// The policy has hidden patterns.
    pub hides_files: bool,
    /// Where drystone's own proxy listens, which no policy closes.
    pub proxy: Option<std::net::SocketAddr>,
    /// The refusals that each thread has had explained.
    told: HashMap<u32, HashSet<String>>,
}

impl<'a> Supervisor<'a> {
    pub fn new(
        listener: Arc<OwnedFd>,
        plan: Plan<'a>,
        landlock: Landlock,
        judge: Link,
        outputs: Arc<Outputs>,
        spares: SpareFiles,
        lineage: Lineage,
    ) -> Supervisor<'a> {
        let (memory, exceptions, bound, borrowed, aliases, told) = Default::default();
        Supervisor {
            hides_files: !plan.policy.hidden_patterns().is_empty(),
            proxy: None,
            aliases,
            listener,
            plan,
            landlock,
            judge,
            outputs,
            spares,
            lineage,
            memory,
            exceptions,
            bound,
            borrowed,
            told,
        }
    }

    /// Answers calls until nothing is left inside the wall. Returns the spares that are left.
    pub fn serve(mut self) -> SpareFiles {
        let mut inbox = Inbox::new(self.listener.clone());
        for count in 1.. {
            let event = inbox.next(self.judge.awaited(), self.borrowed.expire());
            match event {
                Event::Call(number, caller) => self.take_call(Shape::of(number), caller),
                Event::Reply => {
                    if let (Pending { question, call: Some(call), .. }, reply) = self.judge.receive() {
                        self.take_reply(call, question, reply);
                    }
                }
                Event::Nothing => {}
                Event::End => break,
            }
            if count % CALLS_REMEMBERED == 0 {
                self.told.clear();
                self.plan.host.forget();
            }
        }
        self.judge.finish();
        self.spares
    }

    fn take_call(&mut self, shape: Option<Shape>, caller: Caller) {
        let Some(shape) = shape else { return deliver(&self.listener, caller, Errno::NOSYS.into()) };
        match shape.decode(&caller) {
            Ok(request) => self.settle(Call { caller, shape, request }, Self::answer),
            // The memory of a program that its user may not read is closed.
            Err(Errno::PERM) => self.send(caller, shape, FOREIGN.into()),
            Err(errno) => self.send(caller, shape, errno.into()),
        }
    }

    fn take_reply(&mut self, call: Call, question: Question, reply: Reply) {
        self.settle(call, |this, call| match (question, reply) {
            (Question::Start(start), reply) => this.finish_start(call, start.argv, reply),
            (Question::IsApproved(..), Reply::No(reason)) => this.refuse(&call.caller, &reason),
            (Question::Log { told, .. }, _) => this.refuse(&call.caller, &told),
            (Question::View { file, .. }, Reply::Content(content)) => Ok(access::in_memory(&content, &file)),
            (Question::Unmark { .. }, Reply::No(_)) => Err(Errno::IO.into()),
            (question, reply) => {
                this.exceptions.learn(question, reply);
                this.answer(call)
            }
        });
    }

    /// Answers a call as `work` says, or leaves it with the judge.
    fn settle(&mut self, call: Call, work: impl FnOnce(&mut Self, &Call) -> Handled) {
        // A fault in one answer must not leave every process inside waiting.
        let answer = panic::catch_unwind(AssertUnwindSafe(|| match work(self, &call).unwrap_or_else(|early| early) {
            Answer::Refused(finding) => self.explanation(&call, *finding),
            Answer::Stopped(reason) => self.stop(&call.caller, &reason).unwrap_or_else(|early| early),
            answer => answer,
        }));
        match answer.unwrap_or(Errno::NOSYS.into()) {
            Answer::Ask(question) => {
                self.judge.ask(Pending { question: *question, files: Vec::new(), call: Some(call) })
            }
            Answer::Sent => {}
            answer => self.send(call.caller, call.shape, answer),
        }
    }

    fn send(&mut self, caller: Caller, shape: Shape, answer: Answer) {
        let is_held = shape.is_held_by_landlock();
        let answer = match answer {
            Answer::Kernel | Answer::Done(Err(FOREIGN)) if shape.truncates_unasked(&caller) => Errno::ACCESS.into(),
            Answer::Done(Err(FOREIGN)) if is_held => Answer::Kernel,
            Answer::Done(Err(FOREIGN)) => Errno::ACCESS.into(),
            answer => answer,
        };
        self.borrowed.give_back(&caller);
        deliver(&self.listener, caller, answer);
    }

    fn answer(&mut self, call @ Call { caller, request, .. }: &Call) -> Handled {
        // A program is refused by the judge, where the reason can be its output.
        if request.access().is_some_and(Access::changes)
            && let Some(halt) = halt::objection(self.plan.host)
        {
            return Err(halt.into());
        }
        match request {
            Request::Open { path, flags, mode } => self.open(caller, path, *flags, *mode),
            Request::Make { path, entry } => self.make(caller, path, entry),
            Request::Remove { path, flags } => self.remove(caller, path, *flags),
            Request::Rename { from, to, flags } => self.rename(caller, from, to, *flags),
            Request::Link { from, to } => self.link(caller, from, to),
            Request::Alter { file, change } => self.alter(caller, file, change),
            Request::Execute { program, argv, variables } => self.start(call, program, *argv, *variables),
            Request::Connect { socket, address } => self.connect(caller, *socket, address),
            Request::Bind { socket, address } => self.bind(caller, *socket, address),
            Request::SocketPair { flags, numbers } => self.socket_pair(caller, *flags, *numbers),
            Request::LoadCode { descriptor } => self.load_code(caller, *descriptor),
            Request::Inspect { thread } => self.inspect(caller, *thread),
        }
    }

    /// Comes before anything is done on a caller's behalf. If it has died, all that was read under its number may be
    /// another process's.
    pub fn confirm(&self, caller: &Caller) -> Handled<()> {
        if sys::is_waiting(self.listener.as_fd(), caller.id) { Ok(()) } else { Err(Answer::Sent) }
    }

    /// Has a refusal logged, or put to the user, unless it is not worth a word or has had one.
    fn explanation(&mut self, Call { caller, request, .. }: &Call, finding: Finding) -> Answer {
        let inherited = self.lineage.of(caller);
        let finding = if inherited.is_routine { with_advice_for_build(finding) } else { finding };
        let file = finding.subject.path.as_ref();
        let access = request.access();
        let told = self.told.entry(caller.thread).or_default();
        let is_probe = access.zip(file).is_some_and(|(it, file)| self.plan.is_probe(&inherited, it.intent(), file));
        // An agent's own thread goes on for a whole session, in which the user may say yes.
        if is_probe || (told.len() >= MOST_TOLD && !inherited.is_agent) {
            return Errno::ACCESS.into();
        }
        match (finding.verdict, access, file) {
            (Verdict::Ask, Some(access), Some(file)) => {
                let (file, rule, is_routine) = (file.clone(), finding.rule.to_string(), inherited.is_routine);
                Question::IsApproved(Stopped { access, file, rule, is_routine, is_temporary: request.is_temporary() })
                    .into()
            }
            _ if told.contains(&crate::sandbox::refusal(&finding)) => Errno::ACCESS.into(),
            _ => Question::log(&finding).into(),
        }
    }

    /// Says who refuses and by which rule, since `EACCES` alone would not.
    fn refuse(&mut self, caller: &Caller, reason: &str) -> Handled {
        if !self.told.get(&caller.thread).is_some_and(|told| told.contains(reason)) {
            self.tell(caller, reason)?;
            self.told.entry(caller.thread).or_default().insert(reason.to_owned());
        }
        Ok(Errno::ACCESS.into())
    }

    /// An errno would make Python's `subprocess` raise, and a signal would say only "Killed". So the caller is made to exit,
    /// and gets an errno only where it cannot be traced.
    fn stop(&mut self, caller: &Caller, reason: &str) -> Handled {
        self.tell(caller, reason)?;
        self.borrowed.give_back(caller);
        self.confirm(caller)?;
        let held = Held::new(caller.thread);
        deliver(&self.listener, *caller, Errno::PERM.into());
        held.into_iter().for_each(|held| held.exit(2));
        Ok(Answer::Sent)
    }
}

pub fn deliver(listener: &Arc<OwnedFd>, caller: Caller, answer: Answer) {
    let respond = |result| sys::respond(listener.as_fd(), caller.id, result);
    match answer {
        Answer::Kernel => respond(None),
        Answer::Done(result) => respond(Some(result)),
        Answer::File(file, flags) => {
            if let Err(errno) =
                sys::give(listener.as_fd(), caller.id, file.as_fd(), Gift::AsResult, flags.bits() as i32)
            {
                respond(Some(Err(errno)));
            }
        }
        Answer::Slow(work) => {
            let listener = listener.clone();
            let wait =
                move || deliver(&listener, caller, wait_for(work, &listener, &caller).unwrap_or_else(|early| early));
            if std::thread::Builder::new().spawn(wait).is_err() {
                respond(Some(Err(Errno::AGAIN)));
            }
        }
        Answer::Refused(_) | Answer::Stopped(_) | Answer::Ask(_) => respond(Some(Err(Errno::ACCESS))),
        Answer::Sent => {}
    }
}

/// Does slow work for as long as its caller would have waited for the kernel.
fn wait_for(mut work: Box<dyn FnMut() -> Answer + Send>, listener: &OwnedFd, caller: &Caller) -> Handled {
    let _ticks = sys::Ticks::start(TICK)?;
    loop {
        match work() {
            Answer::Done(Err(Errno::INTR)) if !sys::is_waiting(listener.as_fd(), caller.id) => return Ok(Answer::Sent),
            Answer::Done(Err(Errno::INTR)) if caller.has_signal() => {
                return Err(Errno::from_raw_os_error(RESTART_AFTER_SIGNAL).into());
            }
            Answer::Done(Err(Errno::INTR)) => {}
            answer => return Ok(answer),
        }
    }
}

/// The usual advice on a hidden file is to run a build, which is no help to a build that is refused.
fn with_advice_for_build(finding: Finding) -> Finding {
    const ADVICE: &str = "Carry on without its content. If a step of a build needs it, tell the user, who can list that step's \
                          command under build.trusted_commands.";
    if finding.rule == Rule::PathsHidden { Finding { advice: Some(ADVICE.to_owned()), ..finding } } else { finding }
}
