//! A project's history: every version of a path that a call might have destroyed, and who changed it.
//!
//! Before a call, a *checkpoint* compares the disk with the [`index`] of the last one ([`survey`], [`walk`]), and keeps
//! what is new ([`save`], [`blobs`]). After the call it looks again. Each difference goes into the [`journal`], with the
//! calls that could have made it ([`blame`]). A [`plan`] takes some of those changes back and keeps the others, and
//! [`restore`] carries it out. `docs/undo.md` describes it for users.

mod admit;
mod after;
mod before;
mod blame;
mod blobs;
mod budget;
mod calls;
mod checkpointer;
mod churn;
mod database;
mod expiry;
mod faults;
mod footprint;
mod git;
mod git_folder;
mod git_loss;
mod inbox;
mod index;
mod journal;
mod links;
mod merge;
mod migrate;
mod moves;
mod notices;
mod outcome;
mod overwrite;
mod ownership;
mod past;
mod place;
mod plan;
mod read;
mod record;
mod repositories;
mod rescue;
mod restore;
mod rewinder;
mod save;
mod seen;
mod settings;
#[cfg(all(test, target_os = "linux"))]
mod simulation;
mod start;
mod store;
mod stranger;
mod survey;
mod taking_back;
mod ticket;
mod tidy;
mod trees;
mod underway;
mod upcoming;
mod upkeep;
mod version;
mod walk;
mod wholes;

pub use admit::is_regenerable;
pub use after::{EndedCall, Noted, Waiting};
pub use before::{Checkpoint, NO_PROJECT};
pub use blame::Blame;
pub use churn::is_churn;
pub use footprint::Footprint;
pub use git::{Commit, GitChange, short_id};
pub use journal::{Cause, End, Event, EventNumber, Position, milliseconds};
pub use overwrite::{Overwrite, OverwriteFinder};
pub use past::{Change, ChangeInGit, Doings, Past};
pub use plan::{Later, Obstacle, Plan, Step, Target};
pub use read::{History, exists, known_sessions};
pub use record::Changed;
pub use restore::Restored;
pub use settings::Settings;
pub use start::note_start;
pub use store::Store;
pub use ticket::open_calls;
pub use upcoming::Upcoming;
pub use upkeep::{Usage, budget, forget, prepare, usage};
pub use version::{Author, Content, Omission, SessionTag, Version, are_alike};

use crate::host::Host;

/// Inside the wall the store is out of reach, and the supervisor takes the checkpoints.
fn is_possible(host: &Host) -> bool {
    !super::leaves_no_trace(host) && !host.is_in_sandbox()
}
