//! The whole decision, before and after a call.
//!
//! [`judge`] only looks. [`guard`] is for a call that will really run: it judges, saves the work, settles what needs
//! `asking`, and logs. [`answer`] takes any event of a client's hook to an [`Answer`], which `cli` only has to say.

mod after;
mod asking;
mod before;
mod exchange;
mod grants;
mod guarding;
mod hook;
mod judge;
mod limits;
mod notify;
mod prompt;
mod resent;
mod session;
mod settle;
mod terminal;

pub use exchange::{Answer, Client, Exchange};
pub use grants::{Grants, Pass};
pub use hook::answer;
pub use judge::{Judgement, judge, judge_with_secrets};
pub use settle::settle;
// For the shim and the sandbox.
#[cfg(unix)]
pub use {
    asking::Ruling,
    before::{Guarded, guard, guard_wrapped},
    guarding::{Door, Guarding, InWall, Standing},
    notify::pass_on as pass_on_notice,
    session::begin as begin_session,
};
