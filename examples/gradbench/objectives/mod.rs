//! GradBench's objectives as plain Rust. They need only `differentiate`, so tests and benchmarks share them.

#![allow(clippy::needless_range_loop)]

pub mod det;
pub mod gmm;
pub mod hello;
pub mod llsq;
pub mod lse;
pub mod lstm;
pub mod ode;
