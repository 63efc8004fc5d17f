//! `drystone doctor`: what leaves an agent unguarded, what is worth knowing, and how to mend each.

mod findings;
mod usage;

use std::collections::HashMap;
use std::sync::atomic::AtomicBool;

use anyhow::{Result, ensure};

use super::prove::live::{Standing, how_to_prove};
use super::wired::WiredHook;
use super::{Outcome, init, say};
use crate::agent::{AGENTS, Agent, Probe, Scope, prefix};
use crate::host::{Host, Notifier, git};
use crate::model::answer::CannotSay;
use crate::model::names::{LOCAL_POLICY_FILE, LOG_VARIABLE, POLICY_FILE, SHIM_NAME};
use crate::model::path::{Kind, WrittenPath};
use crate::model::text::{self, some_of};
use crate::model::verdict::Verdict;
use crate::policy::Policy;
use crate::sandbox;
use crate::secrets::file::secret_name;
use crate::state::history;
use crate::state::{halt, log, policies};
use findings::{Findings, Status};

#[derive(clap::Args)]
#[command(after_help = "\
Exits 2 if a problem leaves an agent unguarded, and 0 if there are only warnings.

Examples:
  drystone doctor
  drystone doctor --json")]
pub struct Doctor {
    /// Print the findings as one JSON object
    #[arg(long)]
    json: bool,
}

impl Doctor {
    pub fn run(&self) -> Result<Outcome> {
        let host = super::host()?;
        let last_calls = last_calls(&host);
        let is_run = |caller: &String| [sandbox::NAME, SHIM_NAME].contains(&caller.as_str());
        let only_runs = !last_calls.is_empty() && last_calls.keys().all(is_run);
        let mut report = Report { host: &host, last_calls, only_runs, findings: Findings::default() };
        report.heading("Policy");
        let policy = policies::load(&host, None);
        match &policy {
            Ok(policy) => report.policy(policy),
            Err(cause) => report.problem(&format!("{cause:#}"), "mend that. Until then, every call is refused"),
        }
        let halt = halt::current(&host);
        if let Some(folder) = halt::closed_folder(&host) {
            let what =
                format!("every call is refused, because {} cannot be read and may hold a halt", host.short(&folder));
            report.problem(&what, "run `chmod u+rwx` on that folder, or `sudo chown -R \"$USER\"` if it is not yours");
        } else if let Some(option) = halt.map(halt::Reach::option) {
            let what = format!("`drystone stop{option}` has halted every call");
            report.warning(&what, &format!("run `drystone resume{option}` when it is safe"));
        }
        // With a broken policy or a halt, even a sound binary refuses everything, so probing it would say nothing.
        let policy_to_probe = if halt.is_none() { policy.as_ref().ok() } else { None };
        report.agents(policy_to_probe);
        report.git();
        report.checkpoints();
        usage::check(&host, &mut report.findings);
        report.heading("Sandbox");
        report.sandbox();
        let findings = report.findings;
        say(&if self.json { findings.json().to_string() } else { findings.text(&host) })?;
        Ok(if findings.count(Status::Problem) == 0 { Outcome::Pass } else { Outcome::Stop })
    }
}

struct Report<'a> {
    host: &'a Host,
    last_calls: HashMap<String, u64>,
    /// The log has calls from `drystone run` here, and none from a hook.
    only_runs: bool,
    findings: Findings,
}

impl Report<'_> {
    fn policy(&mut self, policy: &Policy<'_>) {
        let host = self.host;
        self.ok("it loads");
        if host.kind(&host.second_user_policy()).is_some() {
            let what = format!("{} holds beside your policy", host.short(&host.second_user_policy()));
            self.warning(&what, "merge it into policy.toml, and delete it");
        }
        for file in policy.observing_files().map(|file| host.short(file)) {
            let what = format!("{file} is in observe mode, which stops only what the fixed rules forbid");
            self.warning(&what, "remove its `mode` line when you have seen enough");
        }
        for file in policy.untrusted_files().map(|file| host.short(file)) {
            self.warning(
                &format!("this project is not trusted, so {file} can only tighten"),
                "read it, then run `drystone init`",
            );
        }
        for held in policies::held(host) {
            let file = host.short(&held);
            if policies::is_only_on_another_branch(host, &held) {
                let what = format!("{file} is on another branch or in a stash, and its text is still in force here");
                self.warning(&what, "to have the file here too, merge that branch or apply the stash");
                continue;
            }
            let what =
                format!("a call or a switch of branches has changed {file}, so its earlier text is still in force");
            self.warning(&what, "if the change is what you want, run `drystone init`");
        }
        for file in policy.files_of_other_trees().into_iter().map(|file| host.short(file)) {
            self.warning(
                &format!("another work tree has other rules in {file}, and what they protect is protected here too"),
                "to end a rule, take it out there too, or remove that worktree. `drystone doctor` there shows what is remembered",
            );
        }
        for tree in &policy.family().lost {
            self.warning(
                &format!("the work tree {} is no longer there, and its rules still hold", host.short(&tree.root)),
                "run `git worktree repair` where it now is, or `git worktree prune` if it is gone",
            );
        }
        for (name, _) in
            host.entries(&host.project).filter(|(name, kind)| *kind == Kind::Other && secret_name(name).is_some())
        {
            self.warning(
                &format!(
                    "{} is a pipe or a device, which drystone never opens, so its values are not masked",
                    text::show(&name, 200)
                ),
                "start the agent with those values in its environment, where drystone learns them, as `op run` does",
            );
        }
        self.unread_policies();
        self.tracked_hidden_files(policy);
        policy.notifiers().for_each(|notifier| self.notifier(notifier));
    }

    fn notifier(&mut self, notifier: &Notifier) {
        let name = notifier.program.show();
        match notifier.find(self.host) {
            Some(_) => self.ok(&format!("the notifier {name} is there")),
            None => self.warning(
                &format!("the notifier {name} cannot be found or run, so no notice is sent"),
                "install it, or give its whole path in `command` under [notify]. The project's folders are not searched",
            ),
        }
    }

    /// The policy files from the current folder up to the project's root, where alone they are read.
    fn unread_policies(&mut self) {
        let host = self.host;
        let Ok(current) = super::current_folder().map(|folder| host.real(&folder)) else { return };
        let folders = current.ancestors().take_while(|folder| *folder != host.project);
        let files = folders.flat_map(|folder| [POLICY_FILE, LOCAL_POLICY_FILE].map(|name| folder.join(name)));
        for file in files.filter(|file| host.kind(file).is_some()) {
            self.warning(
                &format!("{} is not read, so none of its rules hold", host.short(&file)),
                &format!("move them to the {} at the project's root, with paths that start there", file.name()),
            );
        }
    }

    fn tracked_hidden_files(&mut self, policy: &Policy<'_>) {
        let project = &self.host.project;
        let Some(git) = self.host.repository(project) else { return };
        let listing = match git.ask(project, &["ls-files", "-z"]) {
            Ok(listing) => listing,
            Err(CannotSay) => {
                return self.warning("git cannot say whether it tracks hidden files", "see that `git ls-files` works");
            }
        };
        let hidden: Vec<&str> =
            listing.split_terminator('\0').filter(|file| policy.hides(&project.join(file))).collect();
        if !hidden.is_empty() {
            self.warning(
                &format!("git tracks hidden files, so the history and every clone have them too: {}", some_of(&hidden)),
                "`git rm --cached` them and add them to .gitignore. Old commits still hold them",
            );
        }
    }

    fn agents(&mut self, policy: Option<&Policy<'_>>) {
        let mut is_any_used = false;
        for agent in AGENTS {
            let hook = WiredHook::find(agent, self.host);
            if hook.is_none() && !agent.is_used(self.host) {
                continue;
            }
            is_any_used = true;
            self.heading(agent.title);
            if hook.is_none() && self.only_runs {
                let fix = format!("to guard it however it is started, run `drystone init --agent {}`", agent.name);
                self.warning("it is not wired, so it is guarded only when started with `drystone run`", &fix);
                continue;
            }
            self.wiring(agent, hook.as_ref(), policy);
            if let Some((hook, policy)) = hook.as_ref().zip(policy) {
                match super::masking::of(agent, self.host, policy).gap {
                    Some((what, fix)) => self.warning(&what, &fix),
                    None => self.ok("it is wired to mask secrets and hidden lines in its results"),
                }
                if hook.fault.is_none() {
                    self.standing(agent, &Standing::of(agent, self.host, policy));
                }
            }
            self.worktrees(agent);
            self.last_call(self.last_calls.get(agent.name).copied());
            self.gaps(agent);
        }
        if !is_any_used {
            self.heading("Agents");
            if self.only_runs {
                self.ok("none is wired, and `drystone run` guards those that you start with it");
            } else {
                self.problem(
                    "no agent is wired to the hook here",
                    "run `drystone init`, or start the agent with `drystone run --`",
                );
            }
        }
    }

    fn wiring(&mut self, agent: &Agent, hook: Option<&WiredHook<'_>>, policy: Option<&Policy<'_>>) {
        let rewire = format!("run `drystone init --agent {}`", agent.name);
        let Some(hook) = hook else {
            let cause = agent.wiring.fault(self.host);
            return self.problem(&format!("it is used here, but not wired: {}", cause.unwrap_or_default()), &rewire);
        };
        self.ok("it is wired");
        if let Some(policy) = policy {
            if let Err(cause) = check_answers(hook, policy) {
                return self.problem(&format!("{cause:#}"), &format!("install drystone again, then {rewire}"));
            }
            self.ok("the binary that its settings name is there, and answers");
        }
        match &hook.fault {
            Some(fault) => {
                self.problem(&format!("it will not call the hook: {fault}"), &format!("undo that, or {rewire}"))
            }
            None => self.ok("no setting switches the hook off"),
        }
    }

    fn standing(&mut self, agent: &'static Agent, standing: &Standing) {
        let (what, prove) = (standing.describe(), how_to_prove(agent));
        match standing {
            Standing::Proved(_) | Standing::Unprovable => self.ok(&what),
            Standing::Untried | Standing::Outdated(..) => self.warning(&what, &prove),
            Standing::Failed(..) => self.problem(&what, &format!("{prove}, and do as it says")),
        }
        if let Some(step) = agent.trust.filter(|_| !standing.refuses()) {
            self.warning("it may skip a hook that you have not trusted", step);
        }
        self.findings.add_standing(agent, standing);
    }

    fn worktrees(&mut self, agent: &Agent) {
        for there in crate::wiring::worktrees::other_worktrees(self.host) {
            let name = self.host.short(&there.project);
            match agent.wiring.fault(&there) {
                Some(fault) => self.problem(
                    &format!("it is not guarded in the worktree {name}: {fault}"),
                    &format!("run `drystone init --agent {}`", agent.name),
                ),
                None => self.ok(&format!("it is wired in the worktree {name} too")),
            }
        }
    }

    fn checkpoints(&mut self) {
        let host = self.host;
        if !host.has_project() {
            return;
        }
        self.heading("Checkpoints");
        let gaps = match super::restoring::with_progress(host, |settings| history::prepare(host, "", settings)) {
            Ok(gaps) => gaps,
            Err(cause) => {
                return self.warning(
                    &format!("the work cannot be saved: {cause:#}"),
                    "make room in the state folder, and see that you may write there",
                );
            }
        };
        self.ok("the work can be saved");
        let left_out: Vec<String> = gaps.keys().map(|path| host.short(path)).collect();
        if !left_out.is_empty() {
            let what = format!("too large, unreadable or outside the project, and so left out: {}", some_of(&left_out));
            self.warning(&what, "keep a copy elsewhere. A call that is seen to destroy them is saved or asked about");
        }
    }

    fn last_call(&mut self, time: Option<u64>) {
        if !log::is_on(self.host) {
            return self.warning("its calls are not logged", &format!("unset {LOG_VARIABLE}"));
        }
        match time {
            Some(time) => self.ok(&format!("it last called the hook here at {}", super::log::local_time(time))),
            None => self.warning("the log has no call from it in this project", "start it, and have it run a command"),
        }
    }

    fn git(&mut self) {
        let project = &self.host.project;
        let Some(repository) = self.host.repository(project) else { return };
        self.heading("git");
        let (major, minor) = git::OLDEST_VERSION;
        match self.host.git_version() {
            Some(found) if found >= git::OLDEST_VERSION => match repository.ask(project, &["rev-parse", "--git-dir"]) {
                Ok(_) => self.ok(&format!("version {}.{} can be asked safely", found.0, found.1)),
                Err(CannotSay) => self.warning(
                    "git does not answer for this repository, so whatever could lose work is asked about",
                    "see that `git status` works here. If another user owns the folder, add it to git's `safe.directory`",
                ),
            },
            _ => self.warning(
                "git is missing or too old to be asked safely, so whatever could lose work is asked about",
                &format!("install git {major}.{minor} or later"),
            ),
        }
    }

    fn sandbox(&mut self) {
        let kernel = sandbox::kernel();
        let launcher = prefix::wired(self.host);
        match (&kernel, &launcher) {
            (Ok(powers), _) => self.ok(&format!("this kernel can enforce {powers}")),
            (Err(_), None) if cfg!(windows) => self.warning("there is no wall on Windows", super::run::ON_WINDOWS),
            (Err(cause), None) => {
                self.warning(cause, "`drystone run --no-kernel` still judges an agent's shell commands")
            }
            (Err(cause), Some(_)) => self.problem(cause, "run `drystone uninstall`, then `drystone init`"),
        }
        match launcher {
            Some(launcher) if self.host.is_executable(&launcher) => {
                self.ok(&format!("{}'s shell commands run inside it", prefix::AGENT.title))
            }
            Some(launcher) => self.problem(
                &format!("{} is gone, so no command can run", launcher.show()),
                "run `drystone init --sandbox`",
            ),
            None if self.only_runs => {}
            None if kernel.is_ok() => self.warning(
                "only the hook holds the policy, and it cannot see into a build or a compiled program",
                &super::run::how_to_start_sandbox(),
            ),
            None => {}
        }
    }

    fn gaps(&mut self, agent: &Agent) {
        for (scope, option) in [(Scope::Local, ""), (Scope::User, " --user")] {
            // Settings or a policy that cannot be read have been reported already.
            let missing = init::unimported(self.host, &agent.wiring, scope).unwrap_or_default();
            if !missing.is_empty() {
                let what = format!("some of its deny rules are not yet imported: {}", some_of(&missing));
                self.warning(&what, &format!("run `drystone init --agent {}{option}`", agent.name));
            }
        }
        for unseen in agent.unseen {
            self.warning(&format!("no hook event: {}", unseen.what), unseen.fix);
        }
    }

    fn heading(&mut self, title: &'static str) {
        self.findings.heading(title);
    }

    fn ok(&mut self, what: &str) {
        self.findings.add(Status::Ok, what, None);
    }

    fn warning(&mut self, what: &str, fix: &str) {
        self.findings.add(Status::Warning, what, Some(fix));
    }

    fn problem(&mut self, what: &str, fix: &str) {
        self.findings.add(Status::Problem, what, Some(fix));
    }
}

/// The time of each agent's last call in this project, by the agent's name.
fn last_calls(host: &Host) -> HashMap<String, u64> {
    let projects = host.projects();
    let calls = log::read(host).filter(|record| record.message.is_none() && projects.contains(&record.project));
    calls.map(|record| (record.agent, record.time)).collect()
}

/// Fails unless the hook passes an ordinary call and refuses a change to its policy, which no project can allow.
fn check_answers(hook: &WiredHook<'_>, policy: &Policy<'_>) -> Result<()> {
    let never_interrupted = AtomicBool::new(false);
    hook.check_runs(policy, &never_interrupted)?;
    let reply = hook.send(&Probe::Write(WrittenPath::clean(POLICY_FILE)), &never_interrupted)?;
    ensure!(
        reply.verdict != Verdict::Allow,
        "the hook does not refuse a change to the policy. {}",
        reply.reason.trim()
    );
    Ok(())
}
