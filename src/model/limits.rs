//! Every bound on the work of one call. All are sizes, never times, so a verdict does not depend on the machine's load.
//! `docs/limits.md` states them for users.

/// Bytes in one event.
pub const EVENT_BYTES: usize = 64 << 20;
/// JSON values in one event. Each takes far more memory than its text.
pub const EVENT_VALUES: usize = 250_000;
/// Bytes in one piece of shell text, and in any one value that it computes.
pub const TEXT_BYTES: usize = 2 << 20;
/// Bytes in one piece of Python, JavaScript or other embedded code.
pub const CODE_BYTES: usize = 512 << 10;
/// Bytes in a file whose content is followed: a script, a list of names, a policy.
pub const FILE_BYTES: u64 = 1 << 20;
/// Levels of syntax or of commands that run commands.
pub const NESTING: usize = 100;
/// Units of work in one call. A command, a word, a folder entry and 64 bytes of text each cost about one.
pub const WORK: usize = 1_500_000;
/// Scripts on the disk that one call may run, each of which takes all of [`WORK`] and is followed only that far.
pub const LONG_SCRIPTS: usize = 2;
/// Units of work for all the recipes of make, just and task that one call runs, on top of [`WORK`].
pub const RECIPE_WORK: usize = 400_000;
/// Commands that are followed for one start of such a program. Of more, those in the middle are left out.
pub const RECIPE_COMMANDS: usize = 128;
/// Bytes in one value that a recipe computes. A longer one is unknown.
pub const RECIPE_VALUE_BYTES: usize = 256 << 10;
/// Bytes in a script that is followed from a recipe. `configure` and `libtool` are longer.
pub const RECIPE_SCRIPT_BYTES: u64 = 24 << 10;
/// Words in one piece of shell text. Each takes far more memory than its text.
pub const WORDS: usize = 200_000;
/// Entries visited in one walk of a folder tree.
pub const WALK_ENTRIES: usize = 1_000_000;
/// Links followed in one path, as Linux does.
pub const LINKS: usize = 40;
/// Bytes in one path. The kernel refuses a longer one, so it names nothing.
pub const PATH_BYTES: usize = 4096;
/// Bytes in the record of a call that waits for approval.
pub const APPROVAL_BYTES: usize = 4 << 20;
/// Calls that wait for approval, and approvals not yet used. Past this many, the oldest go.
pub const APPROVALS: usize = 50;
/// Bytes in one line of the log.
pub const LOG_LINE_BYTES: usize = 64 << 10;
/// Bytes at which a file of the log is rotated.
pub const LOG_FILE_BYTES: u64 = 8 << 20;
/// Bytes in the whole log. Past this many, the oldest file goes.
pub const LOG_BYTES: u64 = 64 << 20;
/// Bytes in a policy whose entries `drystone test` compares with each other.
pub const LINT_BYTES: usize = 32 << 10;
/// Bytes that are taken from git at once, or that are compared with what it has.
pub const GIT_OUTPUT_BYTES: u64 = 256 << 20;
/// Bytes that all projects' histories may take, unless the disk is small or the user says otherwise.
pub const DEFAULT_BUDGET_BYTES: u64 = 10 << 30;
/// Bytes that are saved of a project's present files that git does not have, unless the budget is very small or large.
pub const PROJECT_BYTES: u64 = 2 << 30;
/// Bytes in a file that counts as source, and is saved before any data.
pub const SOURCE_FILE_BYTES: u64 = 1 << 20;
/// Bytes of such files that a checkpoint may save even where the project's are used up.
pub const RESERVED_BYTES: u64 = 32 << 20;
/// Files, links and folders that are saved because a call is seen to destroy them.
pub const SEEN_FILES: usize = 50_000;
/// Entries that git does not track, in all of a checkpoint.
pub const UNTRACKED_ENTRIES: usize = 100_000;
/// Entries in one folder in which git tracks nothing, at any depth.
pub const FOLDER_ENTRIES: usize = 50_000;
/// Entries that are listed of a larger one.
pub const CROWDED_FOLDER_ENTRIES: usize = 10_000;
/// Entries that git does not ignore, which a checkpoint may add even where those are used up.
pub const RESERVED_ENTRIES: usize = 2_000;
/// A project's latest sessions that have changed something. They do not expire, and what they destroyed goes last.
pub const RECENT_SESSIONS: usize = 3;
/// Days for which a session's checkpoints are kept.
pub const CHECKPOINT_DAYS: u64 = 14;
/// Times that git is started for one call. Past this many, it "cannot say".
pub const GIT_PROCESSES: usize = 100;

/// Folders that are searched for secret files and hidden files, whose text is masked.
pub const MASKED_FOLDERS: usize = 50_000;
/// Settings files of a project that are read for secrets, nearest to its root first.
pub const MASKED_SETTINGS_FILES: usize = 20_000;
/// Bytes of one such file, and of all that have changed since the last result. The rest are read for the next.
pub const MASKED_FILE_BYTES: u64 = 16 << 20;
pub const MASKED_SETTINGS_BYTES: u64 = 64 << 20;
/// Past this many different secrets, no more are taken from settings files. Those of secret files always are.
pub const MASKED_SECRETS: usize = 20_000;
/// Places that are noted for one secret.
pub const MASKED_ORIGINS: usize = 8;
/// Commits in which earlier versions are looked for at one time, and versions of hidden files that are kept.
pub const MASKED_COMMITS: usize = 2000;
pub const MASKED_EARLIER_VERSIONS: usize = 1000;
/// Bytes of hidden files that are known by runs of words too, and not only by whole lines.
pub const MASKED_RUNS_BYTES: u64 = 16 << 20;
/// Bytes of hidden files whose lines are masked.
pub const MASKED_HIDDEN_BYTES: u64 = 128 << 20;
/// Bytes of visible files that are searched for a hidden line. Past this many, the line is masked.
pub const MASKED_VISIBLE_BYTES: usize = 128 << 20;
