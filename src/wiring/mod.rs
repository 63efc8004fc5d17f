//! Putting drystone into the clients' settings, and taking it out again. What a client's settings look like is in `agent`.
//!
//! Most of it only works out [`files::Edit`]s, which a command then makes or merely reports.

pub mod files;
mod json;
mod layout;
pub mod managed;
pub mod new_worktrees;
mod overrides;
mod passed_variables;
mod prettier;
mod settings;
pub mod shell;
mod start_up;
mod style;
mod trimmings;
mod usual;
pub mod worktrees;

pub use settings::{Commands, Settings};
pub use start_up::{Config, Obstacle};
pub use style::Style;
