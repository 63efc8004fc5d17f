//! The points at which the tests cut a save or a restore short, as a kill or a full disk would, or have a program write.

#[cfg(not(test))]
pub fn point() -> anyhow::Result<()> {
    Ok(())
}

#[cfg(test)]
pub use injected::*;

#[cfg(test)]
mod injected {
    use std::cell::RefCell;

    pub enum Fault {
        /// The thread unwinds, with [`Killed`] as the payload.
        Kill,
        /// This point fails, and so does every later one.
        FullDisk,
        /// Another program does this, and all goes on.
        Meanwhile(Box<dyn FnOnce()>),
    }

    pub struct Killed;

    thread_local! {
        /// The fault that is to come, and at which point from now, counted from one. That is zero once it has come.
        pub static PLANNED: RefCell<Option<(Fault, usize)>> = const { RefCell::new(None) };
    }

    pub fn point() -> anyhow::Result<()> {
        match PLANNED.take() {
            Some((fault, points @ 2..)) => PLANNED.set(Some((fault, points - 1))),
            Some((Fault::Kill, _)) => std::panic::resume_unwind(Box::new(Killed)),
            Some((Fault::FullDisk, _)) => {
                PLANNED.set(Some((Fault::FullDisk, 0)));
                return Err(std::io::Error::from(std::io::ErrorKind::StorageFull).into());
            }
            Some((Fault::Meanwhile(work), _)) => work(),
            None => {}
        }
        Ok(())
    }
}
