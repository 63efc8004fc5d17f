//! The vocabulary that every other room speaks. Nothing here reads or writes anything.

pub mod answer;
pub mod call;
pub mod contact;
pub mod effect;
pub mod hazard;
pub mod limits;
pub mod names;
pub mod path;
pub mod rule;
pub mod stored;
pub mod terminal;
pub mod text;
pub mod tree;
pub mod verdict;
pub mod windows;
