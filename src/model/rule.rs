//! The ids of rules. Users write them in policies and read them in logs, so a spelling never changes.

use std::fmt;

/// A rule of drystone's own: a built-in one, or one of a policy's lists. Sorted by id.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::EnumIter,
)]
pub enum Rule {
    #[strum(serialize = "agent.add-server")]
    AgentAddServer,
    #[strum(serialize = "agent.hooks-off")]
    AgentHooksOff,
    #[strum(serialize = "agent.leave-sandbox")]
    AgentLeaveSandbox,
    #[strum(serialize = "agent.settings")]
    AgentSettings,
    #[strum(serialize = "api.delete")]
    ApiDelete,
    #[strum(serialize = "cloud.delete")]
    CloudDelete,
    #[strum(serialize = "cluster.delete")]
    ClusterDelete,
    #[strum(serialize = "code.fetched")]
    CodeFetched,
    #[strum(serialize = "code.not-analysed")]
    CodeNotAnalysed,
    #[strum(serialize = "code.saved")]
    CodeSaved,
    #[strum(serialize = "code.socket-shell")]
    CodeSocketShell,
    #[strum(serialize = "code.unparsed")]
    CodeUnparsed,
    #[strum(serialize = "commands.ask")]
    CommandsAsk,
    #[strum(serialize = "commands.default")]
    CommandsDefault,
    #[strum(serialize = "commands.deny")]
    CommandsDeny,
    #[strum(serialize = "container.volumes")]
    ContainerVolumes,
    #[strum(serialize = "data.destroy")]
    DataDestroy,
    #[strum(serialize = "data.drop")]
    DataDrop,
    #[strum(serialize = "data.reset")]
    DataReset,
    #[strum(serialize = "deploy.production")]
    DeployProduction,
    #[strum(serialize = "disk.raw-device")]
    DiskRawDevice,
    #[strum(serialize = "disk.unresolved-delete")]
    DiskUnresolvedDelete,
    #[strum(serialize = "disk.volumes")]
    DiskVolumes,
    #[strum(serialize = "disk.wipe")]
    DiskWipe,
    #[strum(serialize = "git.delete-default-branch")]
    GitDeleteDefaultBranch,
    #[strum(serialize = "git.force-push")]
    GitForcePush,
    #[strum(serialize = "git.history")]
    GitHistory,
    #[strum(serialize = "git.hooks-path")]
    GitHooksPath,
    #[strum(serialize = "git.loses-work")]
    GitLosesWork,
    #[strum(serialize = "git.protected")]
    GitProtected,
    #[strum(serialize = "git.rewrite-default-branch")]
    GitRewriteDefaultBranch,
    #[strum(serialize = "git.rewrite-history")]
    GitRewriteHistory,
    #[strum(serialize = "git.settings")]
    GitSettings,
    #[strum(serialize = "git.skip-hook")]
    GitSkipHook,
    #[strum(serialize = "guard.commands")]
    GuardCommands,
    #[strum(serialize = "guard.files")]
    GuardFiles,
    #[strum(serialize = "guard.snapshots")]
    GuardSnapshots,
    #[strum(serialize = "guard.stopped")]
    GuardStopped,
    #[strum(serialize = "hook.error")]
    HookError,
    #[strum(serialize = "hook.tripwire")]
    HookTripwire,
    #[strum(serialize = "hosting.delete")]
    HostingDelete,
    #[strum(serialize = "hosting.protection")]
    HostingProtection,
    #[strum(serialize = "infra.destroy")]
    InfraDestroy,
    #[strum(serialize = "input.too-large")]
    InputTooLarge,
    #[strum(serialize = "limits.calls")]
    LimitsCalls,
    #[strum(serialize = "limits.minutes")]
    LimitsMinutes,
    #[strum(serialize = "machine.crontab")]
    MachineCrontab,
    #[strum(serialize = "machine.fork-bomb")]
    MachineForkBomb,
    #[strum(serialize = "machine.kill-all")]
    MachineKillAll,
    #[strum(serialize = "machine.kill-by-name")]
    MachineKillByName,
    #[strum(serialize = "machine.schedule")]
    MachineSchedule,
    #[strum(serialize = "machine.settings")]
    MachineSettings,
    #[strum(serialize = "machine.shutdown")]
    MachineShutdown,
    #[strum(serialize = "machine.sudo")]
    MachineSudo,
    #[strum(serialize = "network.default")]
    NetworkDefault,
    #[strum(serialize = "network.deny")]
    NetworkDeny,
    #[strum(serialize = "network.serve")]
    NetworkServe,
    #[strum(serialize = "network.tunnel")]
    NetworkTunnel,
    #[strum(serialize = "network.upload")]
    NetworkUpload,
    #[strum(serialize = "output.leaked")]
    OutputLeaked,
    #[strum(serialize = "output.masked")]
    OutputMasked,
    #[strum(serialize = "outside.delete")]
    OutsideDelete,
    #[strum(serialize = "outside.read")]
    OutsideRead,
    #[strum(serialize = "outside.write")]
    OutsideWrite,
    #[strum(serialize = "package.publish")]
    PackagePublish,
    #[strum(serialize = "paths.hidden")]
    PathsHidden,
    #[strum(serialize = "paths.readonly")]
    PathsReadonly,
    #[strum(serialize = "remote.delete")]
    RemoteDelete,
    #[strum(serialize = "sandbox.socket")]
    SandboxSocket,
    #[strum(serialize = "secret.commit")]
    SecretCommit,
    #[strum(serialize = "secret.credentials")]
    SecretCredentials,
    #[strum(serialize = "secret.mask")]
    SecretMask,
    #[strum(serialize = "secret.overwrite")]
    SecretOverwrite,
    #[strum(serialize = "secret.read")]
    SecretRead,
    #[strum(serialize = "secret.spelled")]
    SecretSpelled,
    #[strum(serialize = "secret.token")]
    SecretToken,
    #[strum(serialize = "secret.variable")]
    SecretVariable,
    #[strum(serialize = "tools.ask")]
    ToolsAsk,
    #[strum(serialize = "tools.default")]
    ToolsDefault,
    #[strum(serialize = "tools.deny")]
    ToolsDeny,
    #[strum(serialize = "undo.failed")]
    UndoFailed,
    #[strum(serialize = "undo.too-large")]
    UndoTooLarge,
    #[strum(serialize = "unknown")]
    Unknown,
}

impl Rule {
    pub fn id(self) -> &'static str {
        self.into()
    }
}

/// The rule behind a finding.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RuleId {
    Drystone(Rule),
    /// A policy's `[[rule]]`. Whatever it is called, it is never taken for one of drystone's.
    Custom(String),
}

impl RuleId {
    pub fn as_str(&self) -> &str {
        match self {
            RuleId::Drystone(rule) => rule.id(),
            RuleId::Custom(id) => id,
        }
    }
}

impl From<Rule> for RuleId {
    fn from(rule: Rule) -> RuleId {
        RuleId::Drystone(rule)
    }
}

impl PartialEq<Rule> for RuleId {
    fn eq(&self, rule: &Rule) -> bool {
        matches!(self, RuleId::Drystone(own) if own == rule)
    }
}

impl fmt::Display for RuleId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.as_str())
    }
}
