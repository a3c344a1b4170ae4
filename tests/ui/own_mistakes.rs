//! A mistake in the function itself is reported once, by the compiler.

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

#[differentiate]
fn integer_factor(x: f64) -> f64 {
    x * 2
}

#[differentiate]
fn stray_semicolon(x: f64) -> f64 {
    x.sin();
}

#[differentiate]
fn indexed_number(x: f64) -> f64 {
    x[0]
}

#[differentiate]
fn extra_argument(x: f64) -> f64 {
    integer_factor(x, x)
}

fn main() {}
