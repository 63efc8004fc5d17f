//! How a process came to be, which it hands on to all that it starts. The judge works it out, and the supervisor keeps it.

use serde::{Deserialize, Serialize};

use super::Job;
use crate::engine::Grants;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct InheritedRights {
    /// The name of the last program that was started. Empty for the job before it starts, and for an orphan.
    pub program: String,
    /// It is the job itself, before it starts.
    pub is_first: bool,
    /// It is a known agent itself, and nothing that the agent's shell started.
    pub is_agent: bool,
    /// It is part of something that has been judged as a whole, so it is held only to the rules that always hold.
    pub is_routine: bool,
    /// It is part of a command whose output is being masked.
    pub is_masked: bool,
    /// It is part of a tool call, which has been counted as a whole.
    pub is_in_tool_call: bool,
    /// It is the agent's hook, or something that this has started.
    pub is_in_hook: bool,
    /// The names of the build tools among it and the processes above it.
    pub build_tools: Vec<String>,
    /// The entry of `build.trusted_commands` that it is part of.
    pub trusted_as: Option<String>,
    pub git: Option<GitJob>,
    /// It is part of a git command that takes every change, and is shown none in hidden files.
    pub overlooks_hidden: bool,
    /// The user has approved the command that it is part of, or the hook has seen to that.
    pub is_approved: bool,
    pub grants: Grants,
    /// Hashes of the commands that were judged with the script that runs them, pipes and all.
    pub foreseen: Vec<u64>,
}

/// What a git command has to do with the files of a work tree. Each needs all that the ones before it need.
#[derive(Clone, Copy, PartialEq, PartialOrd, Serialize, Deserialize)]
pub enum GitJob {
    /// It looks whether they have changed, as `git status` does.
    Compares,
    /// It puts them in the index.
    Records,
    /// It makes all of them those of another commit.
    ChecksOut,
    /// It makes a new work tree of the project.
    Copies,
}

impl InheritedRights {
    /// For a process whose parents have all gone.
    pub fn of_orphan(job: &Job) -> InheritedRights {
        let (is_routine, is_approved) = (job.is_judged(), job.is_judged());
        let grants = job.approved.clone();
        InheritedRights { is_routine, is_approved, is_in_tool_call: true, grants, ..InheritedRights::default() }
    }

    pub fn of_job(job: &Job) -> InheritedRights {
        let (is_agent, is_in_tool_call) = (job.agent().is_some(), job.is_judged());
        InheritedRights { is_first: true, is_agent, is_in_tool_call, ..InheritedRights::of_orphan(job) }
    }

    pub fn is_in_build(&self) -> bool {
        !self.build_tools.is_empty()
    }
}
