//! GradBench's objectives as plain Rust. They need only `differentiate`, so tests and benchmarks share them.

#![allow(clippy::needless_range_loop)]

pub mod ba;
pub mod descent;
pub mod det;
pub mod gmm;
pub mod hello;
pub mod ht;
pub mod kmeans;
pub mod llsq;
pub mod lse;
pub mod lstm;
pub mod ode;
pub mod particle;
pub mod saddle;
