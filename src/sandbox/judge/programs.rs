//! Each program that is started goes through the hook's engine.
//!
//! A process can change its arguments after they have been read, and text fed to a running shell is never seen, so this
//! is a guardrail. The rules on files and sockets are the boundary.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde::{Deserialize, Serialize};

use super::git;
use crate::agent;
use crate::engine::{self, Door, Grants, Guarded, Guarding, InWall, Pass, Ruling, Standing};
use crate::model::call::{Act, Call};
use crate::model::effect::{Effect, Step};
use crate::model::names::NOTICE_OPTION;
use crate::model::path::{self, RealPath};
use crate::model::text::Text;
use crate::model::verdict::Verdict;
use crate::pattern::glob;
use crate::sandbox;
use crate::sandbox::inherited::InheritedRights;
use crate::sandbox::plan::{Plan, tools};
use crate::state::{approval, halt, log};

const SHELLS: &[&str] = &["sh", "bash", "dash", "zsh", "ksh", "fish"];

/// A program that a process is about to start.
#[derive(Serialize, Deserialize)]
pub struct Start {
    pub file: RealPath,
    /// The first is the file as it was named.
    pub argv: Vec<Text>,
    pub variables: Vec<Text>,
    pub folder: RealPath,
    pub inherited: InheritedRights,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Started {
    pub inherited: InheritedRights,
    /// Its outputs are to go through relays.
    pub is_to_be_masked: bool,
    /// The agent's own login, which its commands do not get.
    pub withheld: Vec<Text>,
}

/// The error is the reason to refuse it.
pub fn judge(plan: &Plan<'_>, start: Start) -> Result<Started, String> {
    let (before, argv) = (&start.inherited, &start.argv);
    let (parent, name) = (before.program.as_str(), path::name(&argv[0]));
    // A script that starts with `#!/usr/bin/env bash` is a program like any other. An agent may be started through one, such
    // as the shim of a version manager.
    let is_interpreter = before.is_agent && argv.get(1).is_some_and(|script| path::name(script) == parent);
    let is_shell = SHELLS.contains(&name) && !is_interpreter;
    let mut inherited = InheritedRights { program: name.to_owned(), is_first: false, git: None, ..before.clone() };
    plan.host.forget();
    let notice = notice_in(plan, &start);
    if let Some(notice) = notice {
        engine::pass_on_notice(notice, plan.policy, plan.host);
    }
    // Neither is the agent's doing.
    if notice.is_some() || before.is_in_hook {
        return Ok(Started { inherited, is_to_be_masked: false, withheld: Vec::new() });
    }
    let is_called_as_hook = argv.get(1).is_some_and(|job| job == "hook") && !before.is_in_tool_call;
    inherited.is_in_hook = is_called_as_hook && plan.job.agent().is_some() && is_drystone(plan, &start);

    // An agent's own scripts, such as the one that copies the user's shell, are held like a build's.
    let agent = plan.job.agent();
    let is_agents_shell = before.is_agent && !before.is_first && is_shell;
    inherited.is_routine |= is_agents_shell && agent.is_some_and(|agent| agent.is_own_script(argv));
    let is_gits_own = parent == "git" && name.starts_with("git");
    let is_internal = inherited.is_routine && (tools::TOOLCHAIN.contains(&name) || is_gits_own);
    let is_foreseen = (before.is_first && plan.job.is_judged()) || before.foreseen.contains(&hash_of(argv));
    let is_on_its_own = !before.is_first && !before.is_in_tool_call && (is_agents_shell || !inherited.is_routine);
    let command = (is_shell && is_on_its_own).then(|| agent::tool_call_in(argv, agent)).flatten();
    inherited.is_in_tool_call |= command.is_some();
    let is_counted = command.is_some() && !plan.policy.session_limits().is_empty();
    if !(is_internal || is_foreseen) || is_counted || halt::current(plan.host).is_some() {
        guard(plan, &start, command, &mut inherited)?;
    }
    if name.starts_with("git") {
        let parents_job = before.git.filter(|_| is_gits_own);
        inherited.git = git::job_of(plan, &start, parents_job).map_err(|finding| {
            log::refusal(plan.host, sandbox::NAME, &plan.job.id, &finding);
            sandbox::refusal(&finding)
        })?;
        inherited.overlooks_hidden |= git::takes_every_change(plan, &start);
    }
    if let Some(grants) = git::grants_to_receive(plan, &start) {
        inherited.grants.add_all(grants);
    }

    let is_command = match agent {
        Some(agent) => is_agents_shell && !agent.keeps_output_of(argv),
        // Of an agent that is not known, it is all that it starts. What a shell starts is part of a pipeline.
        None => !parent.is_empty() && !inherited.is_routine && (!SHELLS.contains(&parent) || is_shell),
    };
    let newly_trusted = before.trusted_as.is_none().then(|| plan.policy.trusted_command(argv, &start.file)).flatten();
    let is_to_be_masked = ((is_command && !before.is_masked) || newly_trusted.is_some()) && plan.policy.masks_output();
    inherited.trusted_as = inherited.trusted_as.or(newly_trusted.map(str::to_owned));
    inherited.is_agent &= !is_agents_shell;
    // make starts `config.status` as an argument of the shell's.
    let script = argv.get(1).filter(|_| is_shell).map(|script| path::name(script));
    for tool in [name].into_iter().chain(script) {
        if (is_build_tool(plan, tool) || newly_trusted.is_some()) && !inherited.build_tools.iter().any(|it| it == tool)
        {
            inherited.build_tools.push(tool.to_owned());
        }
    }
    inherited.is_routine |= inherited.is_in_build();
    // A client may load its record of the user's shell before each command, with every variable that the record has.
    let leads_to_commands = is_agents_shell && agent.is_some_and(|agent| !agent.is_own_script(argv));
    let withheld = if leads_to_commands { plan.policy.withheld_variables() } else { Vec::new() };
    Ok(Started { inherited, is_to_be_masked, withheld: withheld.into_iter().cloned().collect() })
}

/// What the agent's hook hands over by starting drystone with it. A command of the model's cannot send one.
fn notice_in<'s>(plan: &Plan<'_>, start: &'s Start) -> Option<&'s Text> {
    let [_, option, notice] = &start.argv[..] else { return None };
    (*option == NOTICE_OPTION && !start.inherited.is_in_tool_call && is_drystone(plan, start)).then_some(notice)
}

fn is_drystone(plan: &Plan<'_>, start: &Start) -> bool {
    agent::own_binary().is_ok_and(|own| plan.host.real(&own) == start.file)
}

fn is_build_tool(plan: &Plan<'_>, name: &str) -> bool {
    tools::BUILD_TOOLS.contains(&name)
        || glob::matches_any(tools::AUTOTOOLS, name)
        || plan.policy.build_programs().any(|tool| name == path::name(tool))
}

fn hash_of(argv: &[Text]) -> u64 {
    let mut hasher = DefaultHasher::new();
    (argv.first().map(|first| path::name(first)), argv.get(1..)).hash(&mut hasher);
    hasher.finish()
}

/// What the agent's own hook has granted a command, if it has let that pass. With no hook, only a command can have left it.
fn pass_for(plan: &Plan<'_>, command: &str) -> Option<Pass> {
    let pass = approval::accepted(plan.host, command)?;
    (!plan.job.agent()?.wiring.commands(plan.host).is_empty()).then_some(pass)
}

/// Has the engine rule on it, and notes in `inherited` what that has settled for the programs that it starts. `command` is
/// the model's, if the program is the shell for one.
fn guard(plan: &Plan<'_>, start: &Start, command: Option<Text>, inherited: &mut InheritedRights) -> Result<(), String> {
    let variables = start.variables.iter().filter_map(|variable| variable.split_once('='));
    let variables = variables.map(|(name, value)| (Text::with_gaps(name), Text::with_gaps(value)));
    // The policy keeps the launch's own view, so that a changed HOME or DRYSTONE_POLICY moves nothing.
    let seen = plan.host.seen_with(variables.collect());
    let standing = match command.as_ref().map(|command| pass_for(plan, command)) {
        Some(Some(pass)) => {
            inherited.is_approved = true;
            inherited.grants.add_all(pass.grants);
            Standing::PassedToolCall
        }
        Some(None) => Standing::ToolCall,
        None if plan.job.agent().is_some() || inherited.is_in_tool_call || inherited.is_routine => Standing::Part,
        None => Standing::Alone,
    };
    let cwd = start.folder.written();
    let whole = Call { cwd: cwd.clone(), acts: vec![Act::Exec(start.argv.clone())], ..Call::default() };
    // The agent starts its hook before each of its tools, so this checkpoint is the one that gets a file tool's changes.
    let of_file_tools = plan.job.agent().filter(|_| inherited.is_agent && agent::starts_hook(&start.argv));
    let call = match (command, of_file_tools) {
        (Some(command), _) => Some(Call::of_command(command, &start.argv[0], cwd.clone())),
        (None, Some(agent)) => Some(Call {
            tool: Text::with_gaps(format!("a tool of {}", agent.title)),
            cwd: cwd.clone(),
            ..Call::default()
        }),
        (None, None) => None,
    };
    let InheritedRights { is_routine, is_agent, is_approved, .. } = *inherited;
    let door = Door::Wall(InWall { seen: &seen, is_routine, is_agent, is_approved, standing });
    let guarding =
        Guarding { agent: sandbox::NAME, id: plan.job.id.clone(), policy: plan.policy, host: plan.host, door };
    let Guarded { judgement, ruling, .. } = engine::guard_wrapped(call.as_ref().unwrap_or(&whole), &whole, &guarding);
    if let Ruling::Refuse(reason) = ruling {
        return Err(reason);
    }
    inherited.is_approved |= judgement.decision.verdict() == Verdict::Ask;
    inherited.grants.add_all(Grants::of(&judgement, plan.policy, plan.host));
    let hash_of_run = |step: &Step| if let Effect::Run(run) = &step.effect { Some(hash_of(&run.argv)) } else { None };
    let mut foreseen = Vec::from_iter(judgement.steps.iter().skip(1).filter_map(hash_of_run));
    if !foreseen.is_empty() {
        foreseen.sort_unstable();
        foreseen.dedup();
        inherited.foreseen = foreseen;
    }
    Ok(())
}
