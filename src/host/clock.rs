//! The time of day, which the tests can set for one thread, together with the times at which files have changed.

#[cfg(not(test))]
pub fn shown(real: super::platform::Time) -> super::platform::Time {
    real
}

#[cfg(test)]
pub use settable::*;

#[cfg(test)]
mod settable {
    use std::cell::RefCell;

    use crate::host::platform::Time;

    thread_local! {
        /// The real moments at which the clock was set, oldest first, and by how many seconds it was ahead from then on.
        pub static SETTINGS: RefCell<Vec<(Time, i64)>> = const { RefCell::new(Vec::new()) };
    }

    /// What the clock showed at a real moment.
    pub fn shown(real: Time) -> Time {
        let ahead = SETTINGS.with_borrow(|all| all.iter().rfind(|(from, _)| *from <= real).map_or(0, |it| it.1));
        (real.0 + ahead, real.1)
    }
}
