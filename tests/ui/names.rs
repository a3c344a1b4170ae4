//! Names that do not mean what the macro has to take them for.

#![allow(non_upper_case_globals)]

use differentiate::differentiate;

const two: usize = 2;

fn stop_gradient(x: f64) -> f64 {
    x * x
}

#[differentiate]
pub fn lower_case_constant_as_a_pattern(x: f64, n: usize) -> f64 {
    match n {
        two => x * x,
        _ => x,
    }
}

#[differentiate(tangent)]
pub fn own_stop_gradient(x: f64) -> f64 {
    x * stop_gradient(x)
}

fn main() {}
