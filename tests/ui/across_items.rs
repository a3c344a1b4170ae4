//! An active value that leaves through one annotated function and comes back through another.

use differentiate::differentiate;
use store::{listens, passes_on};

/// Its functions name its private items, so they are not inlined.
mod store {
    use super::differentiate;
    use std::cell::Cell;

    thread_local!(static KEPT: Cell<f64> = const { Cell::new(0.0) });

    fn keep(x: f64) {
        KEPT.set(x);
    }

    #[differentiate]
    fn leaks(x: f64) -> f64 {
        keep(x);
        x
    }

    #[differentiate]
    pub fn passes_on(x: f64) -> f64 {
        leaks(x)
    }

    #[differentiate]
    pub fn listens(x: f64) -> f64 {
        x * KEPT.get()
    }
}

#[differentiate]
pub fn in_a_safe_order(x: f64) -> f64 {
    listens(x) + passes_on(x)
}

#[differentiate]
pub fn round_trip(x: f64) -> f64 {
    passes_on(x) + listens(x)
}

fn main() {}
