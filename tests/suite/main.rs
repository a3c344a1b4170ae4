//! The crate as its users see it.

// Annotated code is spelt in the way under test, not the shortest one.
#![allow(clippy::needless_range_loop, clippy::manual_memcpy, clippy::useless_vec)]

#[macro_use]
mod oracle;

mod allocation;
mod calls;
mod closures;
mod control;
mod fallible;
mod generics;
mod idioms;
mod inference;
mod integers;
mod iterators;
mod kinks;
mod lanes;
mod memory;
mod numbers;
mod objectives;
mod passive;
mod promises;
mod refusals;
mod semantics;
mod signatures;
mod tape;
mod vectorised;
mod vectors;
