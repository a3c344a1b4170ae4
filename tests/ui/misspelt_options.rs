//! An unknown option is met with the nearest known one.

use differentiate::differentiate;

#[differentiate(tangent, ajdoint)]
fn transposed_letters(x: f64) -> f64 {
    x
}

#[differentiate(constants(k))]
fn plural(x: f64, k: f64) -> f64 {
    x * k
}

#[differentiate(quickly)]
fn nothing_near(x: f64) -> f64 {
    x
}

#[differentiate(adjoint, adjoint)]
fn listed_twice(x: f64) -> f64 {
    x
}

fn main() {}
