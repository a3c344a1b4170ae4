//! A mistake in the function itself is reported by the compiler, in the user's terms.

use differentiate::differentiate;

#[differentiate]
fn misspelt_name(x: f64) -> f64 {
    x * scael
}

#[differentiate]
fn missing_cast(x: &[f64]) -> f64 {
    let n: f64 = x.len();
    x[0] / n
}

fn main() {}
