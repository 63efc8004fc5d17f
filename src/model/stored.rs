//! Every kind of record that drystone keeps in its state folder, with its place, its version and its lifetime.

use std::time::Duration;

use super::limits;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stored {
    /// Questions that wait for the user, and their grants.
    Approvals,
    /// What release 0.2.0 saved before a call. It is only read, to be moved into [`Stored::History`].
    Checkpoints,
    /// The clones of each project that were made in a sandbox.
    Clones,
    /// What the user has said yes to in each session.
    Consents,
    Halts,
    /// Each project's saved versions, and who changed them.
    History,
    /// The sessions that have loaded a protected file with their instructions.
    Imports,
    Log,
    /// What saves time in masking, such as the hashes of hidden lines, and the files that a client watches.
    Masks,
    /// The folders into which a build has copied hidden files.
    Mirrors,
    /// Marks of the notices that have been sent, by which repeats are folded.
    Notices,
    /// The virtualenvs and conda environments that a sandbox has been able to change.
    Opened,
    /// Settings files as they were before `init`.
    Originals,
    /// Each project's policy, as the user last left it.
    Policies,
    /// The launchers that a client starts in place of its shell.
    Prefixes,
    /// Where each project was last seen.
    Projects,
    /// The outcomes of `prove --live`.
    Proofs,
    /// The calls that have had a checkpoint and have not ended.
    Running,
    /// The links and start-up files of `run --no-kernel`.
    Shims,
    /// What release 0.1.0 saved before a call. It is only read, to be moved into [`Stored::History`].
    Snapshots,
    /// The Unix sockets that were bound inside a sandbox.
    Sockets,
    /// Empty files that the sandbox has made ahead.
    Spares,
    /// What a client's shell reads before each command.
    StartUp,
    /// When each session under `[limits]` began, and how many calls it has made.
    Tallies,
    /// Where each session's terminals are.
    Terminals,
}

struct Row {
    folder: &'static str,
    version: u8,
    /// After its last use. Without it, a record stays until it is replaced, or removed for another reason than age.
    days: Option<u64>,
}

impl Stored {
    /// What may have the content of a protected file in it, so that no agent may read it.
    pub const WITH_CONTENT: [Stored; 4] = [Stored::Checkpoints, Stored::History, Stored::Masks, Stored::Snapshots];

    const fn row(self) -> Row {
        let as_checkpoints = Some(limits::CHECKPOINT_DAYS);
        match self {
            Stored::Approvals => Row { folder: "approvals", version: 1, days: Some(1) },
            Stored::Checkpoints => Row { folder: "checkpoints", version: 1, days: as_checkpoints },
            Stored::Clones => Row { folder: "clones", version: 1, days: None },
            Stored::Consents => Row { folder: "consents", version: 1, days: as_checkpoints },
            Stored::Halts => Row { folder: "halts", version: 1, days: None },
            Stored::History => Row { folder: "history", version: 1, days: as_checkpoints },
            Stored::Imports => Row { folder: "imports", version: 1, days: Some(90) },
            Stored::Log => Row { folder: "log", version: 1, days: None },
            Stored::Masks => Row { folder: "masks", version: 1, days: None },
            Stored::Mirrors => Row { folder: "mirrors", version: 1, days: None },
            Stored::Notices => Row { folder: "notices", version: 1, days: Some(1) },
            Stored::Opened => Row { folder: "opened", version: 1, days: None },
            Stored::Originals => Row { folder: "originals", version: 1, days: None },
            Stored::Policies => Row { folder: "policies", version: 1, days: None },
            Stored::Prefixes => Row { folder: "prefixes", version: 1, days: None },
            Stored::Projects => Row { folder: "projects", version: 1, days: None },
            Stored::Proofs => Row { folder: "proofs", version: 1, days: None },
            Stored::Running => Row { folder: "running", version: 1, days: Some(2) },
            Stored::Shims => Row { folder: "shims", version: 1, days: None },
            Stored::Snapshots => Row { folder: "snapshots", version: 1, days: as_checkpoints },
            Stored::Sockets => Row { folder: "sockets", version: 1, days: Some(30) },
            Stored::Spares => Row { folder: "spares", version: 1, days: None },
            Stored::StartUp => Row { folder: "start-up", version: 1, days: Some(90) },
            Stored::Tallies => Row { folder: "tallies", version: 1, days: Some(30) },
            Stored::Terminals => Row { folder: "terminals", version: 1, days: as_checkpoints },
        }
    }

    /// Its name in the state folder.
    pub const fn folder(self) -> &'static str {
        self.row().folder
    }

    /// Of the format that this release writes.
    pub const fn version(self) -> u8 {
        self.row().version
    }

    pub const fn lifetime(self) -> Duration {
        match self.row().days {
            Some(days) => Duration::from_secs(days * 24 * 60 * 60),
            None => Duration::MAX,
        }
    }
}
