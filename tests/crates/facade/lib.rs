//! Re-exports `shapes`, and builds on it.

#![forbid(non_local_definitions)]

pub use shapes::{self, *};

#[differentiate::differentiate]
pub fn stretched(v: V2, by: f64) -> V2 {
    v * by + v
}
