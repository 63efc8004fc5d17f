//! drystone's own variables, and those of its file names that more than one room needs: one to use them, one to guard them.

/// A project's policy.
pub const POLICY_FILE: &str = ".drystone.toml";
/// One person's policy for a project, which is kept out of git.
pub const LOCAL_POLICY_FILE: &str = ".drystone.local.toml";
/// Makes drystone a relay from its input to its output.
pub const RELAY_OPTION: &str = "--relay";
/// Has drystone note what the call with this key has changed, while its client goes on.
pub const SETTLE_OPTION: &str = "--settle";
/// Comes before a notice that a hook inside the wall hands to the judge, which sees each program that starts there.
pub const NOTICE_OPTION: &str = "--notice";

/// How the name of the sandbox's folder of spare files starts. It may lie in the project.
pub const SPARES_PREFIX: &str = ".drystone-spares-";
/// How the name of a file starts that a restore is still writing.
pub const RESTORING_PREFIX: &str = ".drystone-restoring-";
/// Stands in the log where an agent's name would, for a call under `run --no-kernel`.
pub const SHIM_NAME: &str = "shim";

/// Defines each variable, and the list of them all.
macro_rules! own_variables {
    ($($(#[$doc:meta])* $constant:ident = $name:literal;)*) => {
        $($(#[$doc])* #[cfg_attr(windows, allow(dead_code))] pub const $constant: &str = $name;)*
        /// Every variable that drystone reads as its own. A change of a client's settings may touch none of them.
        pub const OWN_VARIABLES: &[&str] = &[$($name),*];
    };
}

own_variables! {
    /// Names one more policy file, for a job.
    POLICY_VARIABLE = "DRYSTONE_POLICY";
    /// The user sets this to `off` to keep no log.
    LOG_VARIABLE = "DRYSTONE_LOG";
    /// The user sets this to `1` when nobody is there to be asked.
    UNATTENDED_VARIABLE = "DRYSTONE_UNATTENDED";
    /// Set for the calls that `prove` and `doctor` make up. See `state::probe` for when it is believed.
    PROBE_VARIABLE = "DRYSTONE_PROBE";
    /// Set by an entry that runs through a shell, for a client that shows the whole entry before a reason that is not JSON.
    JSON_REASON_VARIABLE = "DRYSTONE_JSON_REASON";
    /// Set inside the sandbox, to the project's root. See `Host::is_in_sandbox` for when it is believed.
    SANDBOX_VARIABLE = "DRYSTONE_SANDBOX";
    /// Set by the sandbox, to the names of the variables that it withholds.
    WITHHELD_VARIABLE = "DRYSTONE_WITHHELD";
    /// Set by the sandbox and by the shim, for a command whose output they mask.
    MASKED_VARIABLE = "DRYSTONE_MASKED";
    /// Tells a relay whose command it masks: the project's folder, the agent and the session, as words of a shell's.
    OWNER_VARIABLE = "DRYSTONE_OWNER";
    /// The script of a shell that is started again to be masked. Among drystone's arguments, it would be found by a
    /// `pkill -f` that is meant for another program.
    SCRIPT_VARIABLE = "DRYSTONE_SCRIPT";
    /// The variables that such a shell had at its first start.
    VARIABLES_VARIABLE = "DRYSTONE_VARIABLES";
    /// Holds the `ZDOTDIR` that a client started its shell with, if any. The shell's `.zshenv` may have changed that since.
    FIRST_ZSH_FOLDER_VARIABLE = "DRYSTONE_FIRST_ZDOTDIR";
    /// Under `run --no-kernel`: the project's root.
    PROJECT_VARIABLE = "DRYSTONE_PROJECT";
    /// Under `run`: the session that it has begun.
    SESSION_VARIABLE = "DRYSTONE_SESSION";
    /// Under `run --no-kernel`: the name of the agent that it has started, if that is a known one.
    AGENT_VARIABLE = "DRYSTONE_AGENT";
    /// Under `run --no-kernel`: the process whose command has been judged, so that the two ways in do not both judge it.
    /// With `for-` before it, it is that process's parent.
    JUDGED_VARIABLE = "DRYSTONE_JUDGED";
    /// Under `run --no-kernel`: the session in which a command has been counted, so that the shells it starts are not.
    COUNTED_VARIABLE = "DRYSTONE_COUNTED";
    /// Under `run --no-kernel`: the user's own `ZDOTDIR`, which may be empty.
    ZSH_FOLDER_VARIABLE = "DRYSTONE_ZDOTDIR";
}
