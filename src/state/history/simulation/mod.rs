//! Plays seeded histories of a project on the real code, and holds the [`laws`] against a plain [`model`].
//!
//! A seed gives a [`actions::Setting`] and a few [`actions`]. [`play`] carries them out on a scratch [`disk`], and calls
//! the [`product`] where a client or the user would. `tests/README.md` says how to run more of them.

mod actions;
mod disk;
mod laws;
mod model;
mod play;
mod product;

use std::panic::{AssertUnwindSafe, catch_unwind};

use strum::IntoEnumIterator;

use laws::{Law, Tally};
use play::Play;

/// How many histories to play, and perhaps the first seed, as in `1000` or `1@417`.
const VARIABLE: &str = "DRYSTONE_HISTORIES";
/// So many are enough for every law to apply.
const USUAL_COUNT: u64 = 300;

#[test]
fn every_history_holds_the_laws() {
    let wanted = std::env::var(VARIABLE).unwrap_or_else(|_| USUAL_COUNT.to_string());
    let (count, first) = wanted.split_once('@').unwrap_or((&wanted, "1"));
    let [count, first]: [u64; 2] = [count, first].map(|number| number.parse().expect(VARIABLE));
    let tally = Tally::default();
    for seed in first..first + count {
        let mut play = Play::new(seed, &tally);
        if catch_unwind(AssertUnwindSafe(|| play.run())).is_err() {
            panic!("this history breaks a law. To play it again: {VARIABLE}=1@{seed}\n{}", play.story.join("\n"));
        }
    }
    for law in Law::iter() {
        println!("{:>8}  {law:?}", tally.of(law));
    }
    let idle = Vec::from_iter(Law::iter().filter(|law| tally.of(*law) == 0));
    assert!(idle.is_empty() || count < USUAL_COUNT, "these laws never applied: {idle:?}");
}
