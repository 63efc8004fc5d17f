//! The steps that run before the crate is compiled.

#[path = "build/catalog.rs"]
mod catalog;
#[path = "build/link.rs"]
mod link;

fn main() {
    catalog::generate();
    link::configure();
}
