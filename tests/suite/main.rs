//! The crate as its users see it.

// Annotated code is spelt in the way under test, not the shortest one.
#![allow(clippy::needless_range_loop, clippy::manual_memcpy, clippy::useless_vec)]

#[macro_use]
mod oracle;

mod allocation;
mod budget;
mod calls;
mod checker;
mod checkpoints;
mod closures;
mod control;
mod crates;
mod fallible;
mod fixed_points;
mod floats;
mod generics;
mod idioms;
mod inference;
mod integers;
mod iterators;
mod kinks;
mod lanes;
mod matrices;
mod memory;
mod methods;
mod namesakes;
mod numbers;
mod objectives;
mod orders;
mod passive;
mod promises;
mod records;
mod references;
mod refusals;
mod rules;
mod semantics;
mod signatures;
mod tape;
mod vectorised;
mod vectors;
