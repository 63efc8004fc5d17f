//! The steps that run before the crate is compiled.

#[path = "build/link.rs"]
mod link;

fn main() {
    link::configure();
}
