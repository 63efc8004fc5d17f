//! The circumstances of a call that will really run.

use serde_json::Value;

use crate::agent::{self, Protocol, prefix};
use crate::host::{Host, platform};
use crate::model::call::{Call, CallId};
use crate::model::path::{RealPath, WrittenPath};
use crate::model::rule::Rule;
use crate::model::terminal::Position;
use crate::model::verdict::Verdict;
use crate::policy::{Finding, Policy};

/// The kernel holds these exactly, where a guess from arguments would trip a build.
const LEFT_TO_THE_KERNEL: &[Rule] = &[
    Rule::CommandsDefault,
    Rule::GuardFiles,
    Rule::OutsideDelete,
    Rule::OutsideRead,
    Rule::OutsideWrite,
    Rule::PathsHidden,
    Rule::PathsReadonly,
    Rule::SecretCredentials,
    Rule::SecretOverwrite,
    Rule::SecretRead,
    Rule::SecretToken,
    Rule::SecretVariable,
    Rule::Unknown,
];

pub struct Guarding<'a> {
    /// Who calls, for the log.
    pub agent: &'a str,
    pub id: CallId,
    pub policy: &'a Policy<'a>,
    /// The machine as drystone was started on it, which says where the state is kept.
    pub host: &'a Host,
    pub door: Door<'a>,
}

/// The way by which a call has come.
pub enum Door<'a> {
    Hook {
        protocol: &'static Protocol,
        /// The roots of the workspace, if the event names them.
        roots: Vec<WrittenPath>,
        /// The tool's whole input.
        input: Value,
        /// Where the call's terminal may be, if it has one that earlier calls have used.
        terminal: Option<&'a Position>,
    },
    /// A program that is about to start inside the wall.
    Wall(InWall<'a>),
    /// Something that the wall has stopped in the middle of a command, for which the work has been saved.
    Stopped {
        /// The hook sees that command, and so can ask when it is repeated.
        is_asked_on_repeat: bool,
    },
    /// A command of the model's that the shim has, and no part of another.
    Command,
    /// A shell that the shim has, which a known agent's command or the agent itself has started.
    Nested,
    /// The call's acts say all that is known of it, and it is no tool call of its own.
    Bare,
}

/// What the programs above one have settled for it.
pub struct InWall<'a> {
    /// The machine with the program's own variables.
    pub seen: &'a Host,
    /// It is one of the many steps of a build, which are logged only if a rule objects.
    pub is_routine: bool,
    /// It is the agent itself.
    pub is_agent: bool,
    /// The user has approved the command that it is a part of.
    pub is_approved: bool,
    pub standing: Standing,
}

/// What a program is to its session.
#[derive(Clone, Copy, PartialEq)]
pub enum Standing {
    /// The shell for a command of the model's, and no part of another.
    ToolCall,
    /// The same, and the agent's hook has counted and logged it.
    PassedToolCall,
    /// The job, or something that it starts, where the job is no known agent.
    Alone,
    /// A part of a tool call or of a build, or what an agent starts for itself.
    Part,
}

impl<'a> Guarding<'a> {
    /// The machine with the call's own variables.
    pub(super) fn seen(&self) -> &'a Host {
        if let Door::Wall(program) = &self.door { program.seen } else { self.host }
    }

    pub(super) fn terminal(&self) -> Option<&'a Position> {
        if let Door::Hook { terminal, .. } = &self.door { *terminal } else { None }
    }

    /// The tool's whole input, or null if the call's acts say it all.
    pub(super) fn input(&self) -> &Value {
        if let Door::Hook { input, .. } = &self.door { input } else { &Value::Null }
    }

    pub(super) fn is_routine(&self) -> bool {
        matches!(&self.door, Door::Nested | Door::Wall(InWall { is_routine: true, .. }))
    }

    pub(super) fn has_passed_hook(&self) -> bool {
        matches!(&self.door, Door::Wall(program) if program.standing == Standing::PassedToolCall)
    }

    /// Whether the report counts it as a call.
    pub(super) fn is_whole_call(&self) -> bool {
        match &self.door {
            Door::Wall(program) => matches!(program.standing, Standing::ToolCall | Standing::Alone),
            Door::Stopped { .. } | Door::Nested => false,
            Door::Hook { .. } | Door::Command | Door::Bare => true,
        }
    }

    /// Whether it is a part of a command whose work has been saved already.
    pub(super) fn is_part(&self) -> bool {
        self.is_routine() || matches!(&self.door, Door::Stopped { .. })
    }

    /// Whether `[limits]` count it. They leave the model its way of ending a turn, or it could not do as it is told.
    pub(super) fn is_counted(&self, call: &Call) -> bool {
        match &self.door {
            Door::Hook { .. } => !agent::ends_turn(call),
            Door::Wall(program) => program.standing == Standing::ToolCall,
            Door::Command => true,
            Door::Stopped { .. } | Door::Nested | Door::Bare => false,
        }
    }

    /// Whether what the call's tool does has only been guessed, so that it may change anything.
    pub(super) fn is_guessed(&self, call: &Call) -> bool {
        matches!(&self.door, Door::Hook { protocol, .. } if !protocol.knows(&call.tool))
    }

    /// Whether an event will say when the call has ended.
    pub(super) fn tells_of_end(&self) -> bool {
        matches!(&self.door, Door::Hook { .. })
    }

    /// Whether the client will put a question to the user. If not, `drystone approve` settles it.
    pub(super) fn can_ask(&self) -> bool {
        matches!(&self.door, Door::Hook { protocol, .. } if protocol.ask.is_some()) && !platform::output_is_discarded()
    }

    /// The folders that the client's own settings add to the workspace.
    pub(super) fn added_folders(&self) -> Vec<RealPath> {
        match &self.door {
            Door::Hook { protocol, roots, .. } => protocol.added_folders(self.host, roots),
            Door::Wall(_) | Door::Stopped { .. } | Door::Command | Door::Nested | Door::Bare => Vec::new(),
        }
    }

    /// Whether a finding counts. Every one does, but for some inside the wall.
    pub(super) fn counts(&self, finding: &Finding) -> bool {
        // Inside Linux's wall, git is not shown a hidden file, and could not read it.
        let is_in_wall = || matches!(self.door, Door::Wall(_)) || prefix::is_on(self.host) || self.host.is_in_sandbox();
        let stages_hidden =
            finding.rule == Rule::SecretCommit && finding.subject.path.as_ref().is_some_and(|it| self.policy.hides(it));
        if cfg!(target_os = "linux") && stages_hidden && is_in_wall() {
            return false;
        }
        let Door::Wall(program) = &self.door else { return true };
        let is_left_to_kernel = program.is_routine && LEFT_TO_THE_KERNEL.iter().any(|rule| finding.rule == *rule);
        // The wall takes the place of the agent's own sandbox, which could not start inside it.
        let is_agents_start = program.is_agent && finding.rule == Rule::AgentHooksOff;
        let needs_no_asking = program.is_approved || (program.is_routine && finding.rule != Rule::CommandsAsk);
        let is_settled = finding.verdict == Verdict::Ask && needs_no_asking;
        !(is_left_to_kernel || is_agents_start || is_settled)
    }
}
