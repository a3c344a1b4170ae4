//! The smallest objective, which checks the protocol rather than the compiler.

use differentiate::differentiate;

#[differentiate]
pub fn square(x: f64) -> f64 {
    x * x
}
