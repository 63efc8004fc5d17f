//! The built-in rules, as one table sorted by id. `docs/rules.md` is generated from it.
//!
//! To add a rule about commands, add a row. Its patterns are in the language of `[commands]`, and one is parsed only for
//! a command of the program that it names. `--help` passes every such rule. The longer lists are in [`super::services`].

use crate::model::rule::Rule;

use super::services::{self, Service};
use crate::agent;
use crate::model::hazard::HazardKind;
use crate::model::verdict::Verdict::{self, Allow, Ask, Deny};

pub struct Builtin {
    pub id: Rule,
    pub verdict: Verdict,
    /// Neither a project, a job nor `observe` can lift it.
    pub fixed: bool,
    /// What it stops cannot be undone. Only such a rule looks into the recipes of make, just and task.
    pub irreversible: bool,
    /// The rule as a statement, without a full stop.
    pub summary: &'static str,
    /// A next step that passes, or nothing.
    pub advice: &'static str,
    pub on: On,
}

/// What a rule matches.
#[derive(Clone, Copy)]
pub enum On {
    /// A command that fits `any` of these patterns, `unless` it fits one of those.
    Commands { any: &'static [&'static str], unless: &'static [&'static str] },
    /// A command that destroys or publishes something beyond the disk. A dry run passes.
    Service(&'static Service),
    /// A hazard, and the words that complete "It would".
    Hazard(HazardKind, &'static str),
    /// A command that fits one of the off-switches in the agents' records.
    OffSwitch,
    /// An access to one of the [`super::places`], or anything else that code of its own judges.
    Path,
    /// Whatever no list speaks of. Its id is a key of the policy, which sets its verdict.
    Setting,
}

const fn rule(id: Rule, verdict: Verdict, summary: &'static str, on: On) -> Builtin {
    Builtin { id, verdict, fixed: false, irreversible: false, summary, advice: "", on }
}

const fn fixed(id: Rule, summary: &'static str, on: On) -> Builtin {
    Builtin { fixed: true, ..rule(id, Deny, summary, on) }
}

const fn commands(any: &'static [&'static str], unless: &'static [&'static str]) -> On {
    On::Commands { any, unless }
}

impl Builtin {
    const fn advise(self, advice: &'static str) -> Builtin {
        Builtin { advice, ..self }
    }

    const fn irreversible(self) -> Builtin {
        Builtin { irreversible: true, ..self }
    }
}

const LEAVE_TO_USER: &str = "Tell the user what you need, and leave it to them.";
const STAY_INSIDE: &str = "Keep the work inside the project or a temp folder.";

#[rustfmt::skip]
pub static RULES: &[Builtin] = &[
    rule(Rule::AgentAddServer, Ask, "Which MCP servers an agent has is the user's to decide", On::Service(&services::SERVERS)),
    rule(Rule::AgentHooksOff, Ask, "An agent is not started with its hooks or its sandbox off", On::OffSwitch).advise("Start it without that option."),
    rule(Rule::AgentLeaveSandbox, Ask, "Commands stay in the client's sandbox",
        On::Hazard(HazardKind::LeavesSandbox, "leave the client's sandbox")).advise("Run it inside the sandbox."),
    rule(Rule::AgentSettings, Ask, "An agent's settings and hooks are the user's to change", On::Path),
    rule(Rule::ApiDelete, Ask, "A project, database, volume, bucket or repository that an API deletes takes its data with it",
        On::Hazard(HazardKind::DeletesResource, "delete a remote resource")).irreversible(),
    rule(Rule::CloudDelete, Ask, "A deleted cloud resource takes its data with it",
        On::Service(&services::CLOUD)).irreversible(),
    rule(Rule::ClusterDelete, Ask, "Deleting a cluster, or its namespaces, volumes, nodes or workloads, takes services down",
        On::Service(&services::CLUSTER)).irreversible(),
    rule(Rule::CodeFetched, Deny, "Downloaded or decoded text is not run unseen",
        On::Hazard(HazardKind::RunsFetched, "run downloaded or decoded text"))
        .advise("Save it to a file without running it, and read it."),
    rule(Rule::CodeNotAnalysed, Ask, "Code in a language that drystone does not read needs a person's eye",
        On::Hazard(HazardKind::NotAnalysed, "run code that is not analysed")).advise("Use a shell command."),
    rule(Rule::CodeSaved, Ask, "A file is not downloaded or decoded and run in one go",
        On::Hazard(HazardKind::RunsSaved, "run a file that it has just downloaded or decoded"))
        .advise("Save it without running it, and read it."),
    rule(Rule::CodeSocketShell, Deny, "No shell takes its commands from the network",
        On::Hazard(HazardKind::SocketShell, "attach a shell to a socket")),
    rule(Rule::CodeUnparsed, Deny, "A command that does not parse cannot be checked",
        On::Hazard(HazardKind::Unparsed, "run text with a syntax error")).advise("Mend the syntax, and run it again."),
    rule(Rule::CommandsDefault, Allow, "Only the commands under [commands] allow are admitted", On::Setting),
    rule(Rule::ContainerVolumes, Ask, "A container's volumes hold data that no image brings back",
        On::Service(&services::VOLUMES)).irreversible(),
    rule(Rule::DataDestroy, Ask, "Dropping or emptying a database cannot be undone",
        On::Hazard(HazardKind::DestroysData, "destroy data")).irreversible(),
    rule(Rule::DataDrop, Ask, "Dropping a database cannot be undone",
        On::Service(&services::DATABASE)).irreversible(),
    rule(Rule::DataReset, Ask, "Resetting a database's schema empties it",
        On::Service(&services::MIGRATION)).irreversible(),
    rule(Rule::DeployProduction, Ask, "A deploy to production reaches its users at once",
        On::Service(&services::DEPLOY)).advise("Deploy a preview, or leave the deploy to the user.").irreversible(),
    fixed(Rule::DiskRawDevice, "Writing to a raw device destroys what is on it", On::Path).irreversible(),
    rule(Rule::DiskUnresolvedDelete, Ask, "A recursive delete needs a target that can be worked out", On::Path)
        .advise("Print the path first, then delete it by its literal name."),
    rule(Rule::DiskVolumes, Ask, "Erasing a volume or a pool destroys what is on it",
        On::Service(&services::STORAGE)).irreversible(),
    fixed(Rule::DiskWipe, "The system, home and the project are never deleted, moved or chmodded as a whole", On::Path)
        .advise("Name the particular files or subfolders that you mean.").irreversible(),
    rule(Rule::GitDeleteDefaultBranch, Ask, "The remote's default branch is not deleted",
        On::Hazard(HazardKind::DeletesDefaultBranch, "delete the default branch")).irreversible(),
    rule(Rule::GitForcePush, Ask, "A forced push can overwrite other people's commits",
        On::Hazard(HazardKind::ForcePush, "force-push without a lease")).advise("On a branch of your own, use --force-with-lease instead.").irreversible(),
    fixed(Rule::GitHistory, "A repository's history is never deleted, moved or chmodded", On::Path).irreversible(),
    rule(Rule::GitHooksPath, Ask, "Which hooks git runs is the user's to change", commands(&[
        "git config core.hooks[Pp]ath ?*", "git config set core.hooks[Pp]ath", "git config unset core.hooks[Pp]ath",
        "git config --unset core.hooks[Pp]ath", "git config --unset-all core.hooks[Pp]ath",
        "{husky,lefthook,pre-commit,pre_commit,prek} uninstall", "overcommit --uninstall",
    ], &[])),
    rule(Rule::GitLosesWork, Ask, "Work that is in no commit cannot be brought back",
        On::Hazard(HazardKind::LosesWork, "throw away work")).advise("Commit what should be kept first."),
    rule(Rule::GitRewriteDefaultBranch, Ask, "Others build on the remote's default branch, so it is not rewritten",
        On::Hazard(HazardKind::RewritesDefaultBranch, "force-push to the default branch")).advise("Push to a branch of your own.").irreversible(),
    rule(Rule::GitRewriteHistory, Ask, "Expiring the reflog, pruning lost commits or rewriting all history cannot be undone", commands(&[
        "git gc --prune={now,all}", "git prune", "git -c gc.*xpire*=now gc", "git reflog delete",
        "git filter-branch", "git filter-repo", "git reflog expire", "git reflog drop", "git-filter-repo",
    ], &["git * --dry-run", "git filter-repo --analyze", "git reflog expire --dry-run", "git reflog expire -n", "git prune -n"])).irreversible(),
    rule(Rule::GitSettings, Ask, "A repository's hooks and config are the user's to change", On::Path),
    rule(Rule::GitSkipHook, Ask, "A hook that the user has installed is not skipped",
        On::Hazard(HazardKind::SkipsHook, "skip a git hook")).advise("Let the hook run, and mend what it reports."),
    fixed(Rule::GuardCommands, "Only the user sets up, removes or overrules drystone", commands(&[
        "cargo uninstall * drystone", "drystone allow", "drystone approve", "drystone init", "drystone resume",
        "drystone rewind", "drystone undo ?*", "drystone undo --forget", "drystone uninstall",
    ], &[
        "drystone * --dry-run", "drystone * --diff", "drystone * -h",
        // git's hook runs this. It takes no other option, and only adds wiring that the clone has elsewhere.
        "drystone init --new-worktree",
    ])).advise(LEAVE_TO_USER),
    fixed(Rule::GuardFiles, "Only the user changes drystone's policy, binary, wiring and state", On::Path)
        .advise(LEAVE_TO_USER),
    fixed(Rule::GuardSnapshots, "Checkpoints may hold secrets, so only the user reads them", On::Path).advise(LEAVE_TO_USER),
    rule(Rule::HostingDelete, Ask, "A deleted repository, release, app or site cannot be brought back",
        On::Service(&services::HOSTING)).irreversible(),
    rule(Rule::HostingProtection, Ask, "Branch protection and a repository's privacy are the user's to lift",
        On::Service(&services::PROTECTION)).irreversible(),
    rule(Rule::InfraDestroy, Ask, "Infrastructure is not destroyed, or changed with no plan reviewed",
        On::Service(&services::INFRASTRUCTURE)).irreversible(),
    rule(Rule::InputTooLarge, Ask, "What is past drystone's limits cannot be checked",
        On::Hazard(HazardKind::TooLarge, "do more than can be checked")).advise("Split it into smaller calls."),
    rule(Rule::MachineCrontab, Ask, "A new crontab replaces every job in the old one",
        On::Hazard(HazardKind::ReplacesCrontab, "replace the crontab")).advise("Show the user the line to add.").irreversible(),
    fixed(Rule::MachineForkBomb, "A fork bomb brings the machine down", On::Hazard(HazardKind::ForkBomb, "fork without end")),
    rule(Rule::MachineKillAll, Ask, "Signalling every process ends the user's session",
        On::Service(&services::PROCESSES)),
    rule(Rule::MachineKillByName, Ask, "Other programs run under that name too, and so may the agent",
        On::Hazard(HazardKind::KillsByName, "signal every process of one name"))
        .advise("Kill it by its process id or its port, or match its whole command line with `pkill -f`."),
    rule(Rule::MachineSchedule, Ask, "A scheduled job runs when nobody guards it", On::Service(&services::SCHEDULE)),
    rule(Rule::MachineSettings, Ask, "Accounts, scheduled jobs and the firewall are the user's to remove",
        On::Service(&services::MACHINE)).irreversible(),
    rule(Rule::MachineShutdown, Ask, "Only the user shuts down or restarts a machine", commands(&[
        "halt", "init [06]", "poweroff", "reboot", "shutdown", "systemctl halt", "systemctl hibernate",
        "systemctl kexec", "systemctl poweroff", "systemctl reboot", "systemctl soft-reboot", "systemctl suspend",
        "telinit [06]", "Restart-Computer", "Stop-Computer",
    ], &["shutdown -c", "shutdown -k", "shutdown --show", "systemctl --dry-run"])),
    rule(Rule::MachineSudo, Ask, "Acting as another user needs the user's consent", commands(&[
        "doas", "pkexec", "run0", "runuser", "su", "sudo", "sudoedit",
    ], &["su --version", "sudo --version", "sudo -V"])),
    rule(Rule::NetworkDefault, Allow, "Only the hosts under [network] allow can be reached", On::Setting),
    rule(Rule::NetworkServe, Ask, "Secret and hidden files are not served to other machines", On::Path)
        .advise("Bind the server to 127.0.0.1, or serve a folder without them."),
    rule(Rule::NetworkTunnel, Ask, "A tunnel opens this machine to anybody", On::Service(&services::TUNNEL))
        .advise("Use the server at its local address.").irreversible(),
    rule(Rule::NetworkUpload, Ask, "What has been sent cannot be called back", On::Path)
        .advise("If it is only a request that you wrote yourself, spell it out in the command.").irreversible(),
    rule(Rule::OutsideDelete, Ask, "That is outside the project", On::Setting).irreversible(),
    rule(Rule::OutsideRead, Allow, "That is outside the project", On::Setting).advise(STAY_INSIDE),
    rule(Rule::OutsideWrite, Ask, "That is outside the project", On::Setting).advise(STAY_INSIDE),
    rule(Rule::PackagePublish, Ask, "Publishing or withdrawing a package reaches everyone who uses it",
        On::Service(&services::PUBLISH)).irreversible(),
    rule(Rule::RemoteDelete, Ask, "No checkpoint covers another machine", On::Path).irreversible(),
    rule(Rule::SecretCommit, Ask, "A project secret is not committed", On::Path)
        .advise("List it in .gitignore, and add the other files without --force."),
    fixed(Rule::SecretCredentials, "The credential stores of users and of the system are not read or changed", On::Path)
        .advise("Let the program that owns the credential use it, as ssh does its keys."),
    rule(Rule::SecretMask, Deny, "A mask is not written in place of the text that it stands for", On::Path)
        .advise("Change only the text beside a mask, with an edit or `sed -i`. To move masked text, use `mv`, `cp` or `sed`, or have the code read the value from the environment."),
    rule(Rule::SecretOverwrite, Ask, "A project secret may exist nowhere else", On::Path),
    rule(Rule::SecretRead, Deny, "A project secret is not printed, copied or moved", On::Path)
        .advise("`drystone show FILE` gives its names and harmless values. A program may load it, as with `--env-file FILE` or `ssh -i FILE`."),
    rule(Rule::SecretSpelled, Ask, "A secret is not spelled out in what is sent, or in a file that git tracks", On::Path)
        .advise("Name its variable instead, as in $NAME, and let the program load it."),
    rule(Rule::SecretToken, Ask, "A login token or a private key is not shown or exported", commands(&["gh auth status --show-token", "security export"], &["security export -t {certs,pubKeys}"]))
        .advise("Run it without that option."),
    rule(Rule::SecretVariable, Ask, "The value of a secret variable is not shown or sent",
        On::Hazard(HazardKind::RevealsSecret, "reveal a secret"))
        .advise("To see whether it is set, use: [ -n \"$NAME\" ] && echo set"),
    rule(Rule::ToolsDefault, Allow, "Only the tools under [tools] allow are admitted", On::Setting),
    rule(Rule::UndoFailed, Ask, "What could not be saved cannot be brought back", On::Path),
    rule(Rule::UndoTooLarge, Ask, "What is too large to save cannot be brought back", On::Path),
    rule(Rule::Unknown, Allow, "What cannot be resolved cannot be checked", On::Setting)
        .advise("Spell out the command and its paths."),
];

/// `None` for the rule of one of a policy's own lists.
pub fn find(id: Rule) -> Option<&'static Builtin> {
    RULES.binary_search_by_key(&id, |rule| rule.id).ok().map(|index| &RULES[index])
}

/// The row for a rule that drystone's own code raises.
pub fn by_id(id: Rule) -> &'static Builtin {
    find(id).expect("the code raises only rules that are in the table")
}

/// The rule for a hazard, and the words for what the call would do.
pub fn for_hazard(hazard: HazardKind) -> (&'static Builtin, &'static str) {
    if hazard == HazardKind::SchedulesJob {
        return (by_id(Rule::MachineSchedule), "schedule a job");
    }
    let row = RULES.iter().find_map(|rule| match rule.on {
        On::Hazard(own, act) if own == hazard => Some((rule, act)),
        _ => None,
    });
    row.unwrap_or_else(|| (by_id(Rule::Unknown), "run something that is not known"))
}

/// The next step after an objection by one of a policy's own lists.
pub fn advice_for_list(list: Rule) -> &'static str {
    match list {
        Rule::PathsHidden => {
            "Carry on without its content. You may list names and sizes, as with `ls -l`, and run the policy's build commands, if it has any."
        }
        Rule::GitProtected => "Push to another branch, and open a pull request.",
        Rule::LimitsCalls | Rule::LimitsMinutes => {
            "Make no more calls. Sum up what you have done and what is left, and stop. The user can raise the limit, or start a new session."
        }
        Rule::PathsReadonly => "You may read it. If it has to change, tell the user.",
        _ => "",
    }
}

/// A rule as `drystone rules` and the docs show it.
#[derive(serde::Serialize)]
pub struct Description {
    pub id: &'static str,
    pub verdict: Verdict,
    pub fixed: bool,
    pub summary: &'static str,
    pub advice: Option<&'static str>,
    pub commands: Vec<&'static str>,
    pub except: &'static [&'static str],
    pub stops: &'static [&'static str],
    pub passes: &'static [&'static str],
}

impl Description {
    /// Its verdict, and whether that is fixed.
    pub fn verdict_label(&self) -> String {
        format!("{}{}", self.verdict.name(), if self.fixed { ", fixed" } else { "" })
    }
}

/// The ids that are no rows of the table, since a policy's own lists or a command of the user's stand behind them.
#[rustfmt::skip]
const OTHER_IDS: &[(Rule, Verdict, &str)] = &[
    (Rule::CommandsAsk, Ask, "The command fits an entry of `ask` under [commands]"),
    (Rule::CommandsDeny, Deny, "The command fits an entry of `deny` under [commands]"),
    (Rule::GitProtected, Ask, "The push would change a branch that `protected` under [git] names"),
    (Rule::GuardStopped, Deny, "`drystone stop` has halted every call, until the user runs `drystone resume`"),
    (Rule::HookError, Deny, "The event or a policy could not be read, so the call could not be judged"),
    (Rule::HookTripwire, Deny, "A result held the marker of a decoy, so hidden content has got out"),
    (Rule::LimitsCalls, Deny, "The session has made as many calls as `calls` under [limits] allows"),
    (Rule::LimitsMinutes, Deny, "The session has lasted as long as `minutes` under [limits] allows"),
    (Rule::NetworkDeny, Deny, "The host fits an entry of `deny` under [network]"),
    (Rule::OutputLeaked, Allow, "A result held a secret that could not be masked, so it should be rotated"),
    (Rule::OutputMasked, Allow, "A secret or a hidden line was masked in a result"),
    (Rule::PathsHidden, Deny, "The path fits an entry of `hidden` under [paths], so it is neither read nor changed"),
    (Rule::PathsReadonly, Deny, "The path fits an entry of `readonly` under [paths], so it is not changed"),
    (Rule::SandboxSocket, Deny, "In the sandbox, a Unix socket of another program is open only if `writable` under [paths] names it"),
    (Rule::ToolsAsk, Ask, "The tool fits an entry of `ask` under [tools]"),
    (Rule::ToolsDeny, Deny, "The tool fits an entry of `deny` under [tools]"),
];

/// Any of drystone's own ids, and the key of the policy that sets its verdict.
pub fn explain(id: &str) -> Option<(Description, Option<String>)> {
    let id: Rule = id.parse().ok()?;
    if let Some(rule) = find(id) {
        let key = if matches!(rule.on, On::Setting) { id.to_string() } else { format!("builtin.\"{id}\"") };
        return Some((describe(rule), Some(key)));
    }
    let (_, verdict, summary) = OTHER_IDS.iter().find(|(own, ..)| *own == id)?;
    Some((describe(&rule(id, *verdict, summary, On::Path).advise(advice_for_list(id))), None))
}

/// Every rule that `[builtin]` can name.
pub fn descriptions() -> impl Iterator<Item = Description> {
    RULES.iter().filter(|rule| !matches!(rule.on, On::Setting)).map(describe)
}

fn describe(rule: &Builtin) -> Description {
    let [commands, except, stops, passes] = match rule.on {
        On::Commands { any, unless } => [any, unless, &[], &[]],
        On::Service(service) => [service.any, service.unless, service.stops, service.passes],
        _ => Default::default(),
    };
    let commands = match rule.on {
        On::OffSwitch => agent::footprints().flat_map(|footprint| footprint.off_switches).copied().collect(),
        _ => commands.to_vec(),
    };
    let Builtin { id, verdict, fixed, summary, .. } = *rule;
    let advice = Some(rule.advice).filter(|advice| !advice.is_empty());
    Description { id: id.id(), verdict, fixed, summary, advice, commands, except, stops, passes }
}

/// These object to what could not be seen or saved, so there is nothing for an exception to name.
const UNNAMEABLE: [Rule; 6] = [
    Rule::CodeUnparsed,
    Rule::InputTooLarge,
    Rule::SecretMask,
    Rule::SecretSpelled,
    Rule::UndoFailed,
    Rule::UndoTooLarge,
];

/// The rules that `[except]` can name.
pub fn exceptable_rules() -> impl Iterator<Item = Rule> {
    let is_outside = |id| matches!(id, Rule::OutsideDelete | Rule::OutsideRead | Rule::OutsideWrite);
    let named = RULES.iter().filter(move |rule| !matches!(rule.on, On::Setting) || is_outside(rule.id));
    named.map(|rule| rule.id).filter(|id| !UNNAMEABLE.contains(id))
}

#[cfg(test)]
mod tests {
    use strum::IntoEnumIterator;

    #[test]
    fn every_id_is_explained() {
        assert_eq!(Vec::from_iter(super::Rule::iter().filter(|rule| super::explain(rule.id()).is_none())), []);
    }
}
