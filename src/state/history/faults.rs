//! The points at which the tests cut a save or a restore short, as a kill or a full disk would.

#[cfg(not(test))]
pub fn point() -> anyhow::Result<()> {
    Ok(())
}

#[cfg(test)]
pub use injected::*;

#[cfg(test)]
mod injected {
    use std::cell::Cell;

    #[derive(Clone, Copy, Debug, PartialEq)]
    pub enum Fault {
        /// The thread unwinds, with this value as the payload.
        Kill,
        /// This point fails, and so does every later one.
        FullDisk,
    }

    thread_local! {
        /// The fault that is to come, and how many points pass before it.
        pub static PLANNED: Cell<Option<(Fault, usize)>> = const { Cell::new(None) };
    }

    pub fn point() -> anyhow::Result<()> {
        match PLANNED.get() {
            Some((Fault::Kill, 0)) => std::panic::resume_unwind(Box::new(Fault::Kill)),
            Some((Fault::FullDisk, 0)) => Err(std::io::Error::from(std::io::ErrorKind::StorageFull).into()),
            Some((fault, points)) => {
                PLANNED.set(Some((fault, points - 1)));
                Ok(())
            }
            None => Ok(()),
        }
    }
}
