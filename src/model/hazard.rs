//! What a call would do that is no plain access to a file or a host.

use super::contact::Receiver;
use super::path::RealPath;
use super::text::{self, Text};

#[derive(Clone, Debug, PartialEq, strum::EnumDiscriminants)]
#[strum_discriminants(name(HazardKind), doc = "The names are part of the JSON output.")]
#[strum_discriminants(derive(strum::Display), strum(serialize_all = "kebab-case"))]
pub enum Hazard {
    /// Shell text with a syntax error.
    Unparsed {
        cause: Text,
    },
    TooLarge(Excess),
    /// Code in a language that is not analysed.
    NotAnalysed {
        language: Text,
    },
    /// An unresolved path is not among these: it is an access to a path with a gap.
    Unresolved(Unresolved),
    ForkBomb {
        function: Text,
    },
    /// Text that nobody has seen goes straight into a shell or interpreter.
    RunsFetched(Fetched),
    /// Downloaded or decoded text is saved, and the file is run.
    RunsSaved,
    /// A shell or interpreter takes its commands from a socket.
    SocketShell(SocketUse),
    /// The values of these secret variables reach the output or the network.
    RevealsSecret {
        names: Vec<Text>,
    },
    /// The values of these secret variables are written to a file.
    StoresSecret {
        names: Vec<Text>,
        file: RealPath,
    },
    /// The call asks, by this option of its tool, to run outside the client's sandbox.
    LeavesSandbox {
        option: Text,
    },
    /// git throws away work that is in no commit.
    LosesWork(LostWork),
    /// git overwrites a remote branch without a lease.
    ForcePush {
        remote: Text,
        refspecs: Vec<Text>,
    },
    DeletesDefaultBranch {
        branch: Text,
    },
    /// git overwrites the remote's default branch, with a lease.
    RewritesDefaultBranch {
        branch: Text,
    },
    /// A push updates or deletes a remote branch. Only `git.protected` objects.
    ChangesBranch {
        branch: Text,
    },
    /// git adds a project secret to the index.
    StagesSecret {
        file: RealPath,
    },
    /// A request to an API, or a tool, deletes a project, database, volume or the like.
    DeletesResource {
        request: Text,
    },
    /// Every process of a name is signalled that many unrelated programs run under.
    KillsByName {
        name: Text,
    },
    ReplacesCrontab,
    /// A job is set up that runs later, when the session may be over.
    SchedulesJob,
    /// Content of these files, or of files in these folders, goes to the network.
    Uploads {
        files: Vec<RealPath>,
        receiver: Receiver,
    },
    /// A server hands the files in a folder to other machines.
    Serves {
        folder: RealPath,
    },
    /// git leaves out a hook that is installed.
    SkipsHook {
        name: Text,
    },
    /// A program that is not known gets a file as the value of an option such as `--output`.
    MayWrite {
        file: RealPath,
    },
    /// A statement drops or empties a database, a table or a collection. `file` holds the data, if it is a local one.
    DestroysData {
        statement: Text,
        file: Option<RealPath>,
    },
}

/// Which of the [`super::limits`] the input passes.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
pub enum Excess {
    #[strum(to_string = "it takes too much work to follow")]
    Work,
    #[strum(to_string = "commands are nested too deeply")]
    NestedCommands,
    #[strum(to_string = "the shell text is longer than 2 MiB")]
    ShellText,
    #[strum(to_string = "the shell text is nested too deeply or has too many words")]
    ShellSyntax,
    #[strum(to_string = "braces expand to too many words")]
    Braces,
    #[strum(to_string = "a value grows past 2 MiB")]
    Value,
    #[strum(to_string = "a command's output is longer than 2 MiB")]
    Output,
    #[strum(to_string = "embedded code that is too long or too deeply nested")]
    EmbeddedCode,
    #[strum(to_string = "calls nested too deeply in embedded code")]
    NestedCalls,
}

/// What is only known when the call runs.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
pub enum Unresolved {
    #[strum(to_string = "the name of a command")]
    CommandName,
    #[strum(to_string = "the name of a variable")]
    VariableName,
    #[strum(to_string = "code that is only known when it runs")]
    Code,
    #[strum(to_string = "a script that is too large to follow")]
    LargeScript,
    #[strum(to_string = "an expression of find")]
    FindExpression,
    #[strum(to_string = "a command that sed makes of its input")]
    SedCommand,
}

#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
pub enum Fetched {
    #[strum(to_string = "downloaded text")]
    Downloaded,
    #[strum(to_string = "decoded text")]
    Decoded,
}

#[derive(Clone, Debug, PartialEq)]
pub enum SocketUse {
    /// A program such as `nc -e`, or a path such as `/dev/tcp/HOST/PORT`, attaches the two.
    Through(Text),
    /// What comes from the socket is run as commands.
    AsCommands,
    /// Embedded code hands the socket to a program.
    GivenToProgram,
}

#[derive(Clone, Debug, PartialEq)]
pub enum LostWork {
    /// These files, or folders, which a message names as seen from `folder`.
    Files { folder: RealPath, files: Vec<RealPath> },
    /// Stashed changes, in the repository at `root`.
    Stash { root: RealPath, which: LostStash },
    /// The untracked files that an earlier command of the call has added to the index.
    Added { root: RealPath },
    /// Nothing yet, but the earlier commands of the call may make changes.
    EarlierChanges,
    /// git cannot say what.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LostStash {
    /// The one of this number, counted from the newest.
    Entry(usize),
    /// Any of those that are there now.
    Stored,
    /// The one that the call itself has just made.
    JustMade,
    Any,
}

impl Hazard {
    pub fn kind(&self) -> HazardKind {
        self.into()
    }

    /// A few words on what exactly it is. They may hold anything, so they are not yet safe to print.
    pub fn detail(&self) -> String {
        match self {
            Hazard::Unparsed { cause: detail }
            | Hazard::NotAnalysed { language: detail }
            | Hazard::ForkBomb { function: detail }
            | Hazard::SocketShell(SocketUse::Through(detail))
            | Hazard::LeavesSandbox { option: detail }
            | Hazard::DeletesDefaultBranch { branch: detail }
            | Hazard::RewritesDefaultBranch { branch: detail }
            | Hazard::ChangesBranch { branch: detail }
            | Hazard::DeletesResource { request: detail }
            | Hazard::KillsByName { name: detail }
            | Hazard::SkipsHook { name: detail }
            | Hazard::DestroysData { statement: detail, .. } => detail.to_string(),
            Hazard::StagesSecret { file } | Hazard::MayWrite { file } | Hazard::Serves { folder: file } => {
                file.name().to_owned()
            }
            Hazard::Uploads { receiver, .. } => receiver.name().to_string(),
            Hazard::ReplacesCrontab | Hazard::SchedulesJob => String::new(),
            Hazard::TooLarge(excess) => excess.to_string(),
            Hazard::Unresolved(what) => what.to_string(),
            Hazard::RunsFetched(how) => how.to_string(),
            Hazard::RunsSaved => "a file that was just downloaded or decoded".to_owned(),
            Hazard::SocketShell(SocketUse::AsCommands) => "commands from a socket".to_owned(),
            Hazard::SocketShell(SocketUse::GivenToProgram) => "a program is started on a socket".to_owned(),
            Hazard::RevealsSecret { names } | Hazard::StoresSecret { names, .. } => names.join(", "),
            Hazard::LosesWork(lost) => lost.detail(),
            Hazard::ForcePush { remote, refspecs } => format!("{remote} {}", refspecs.join(" ")).trim_end().to_owned(),
        }
    }
}

impl LostWork {
    fn detail(&self) -> String {
        match self {
            LostWork::Files { folder, files } => {
                text::some_of(files.iter().map(|file| file.within(folder).unwrap_or(file.as_str())))
            }
            LostWork::Stash { .. } => "stashed changes".to_owned(),
            LostWork::Added { .. } | LostWork::EarlierChanges => "whatever the earlier commands change".to_owned(),
            LostWork::Unknown => "any changes in a repository that cannot be examined".to_owned(),
        }
    }
}
