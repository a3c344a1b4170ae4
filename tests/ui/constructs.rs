//! Constructs that an active value cannot go through.

use differentiate::{differentiate, stop_gradient};

fn ramp(n: usize) -> Vec<f64> {
    vec![1.0; n]
}

macro_rules! twice {
    ($x:expr) => {
        $x + $x
    };
}

#[differentiate]
fn unsafe_block(x: &[f64]) -> f64 {
    unsafe { *x.get_unchecked(0) }
}

#[differentiate]
unsafe fn unsafe_function(x: f64) -> f64 {
    x
}

#[differentiate]
fn own_macro(x: f64) -> f64 {
    twice!(x)
}

#[differentiate]
fn write_to_an_unknown_type(x: f64) -> f64 {
    let mut v = ramp(2);
    v[0] += x;
    v[0]
}

#[differentiate]
fn append_of_an_unknown_type(v: &mut Vec<f64>) {
    v.append(&mut ramp(2));
}

#[differentiate]
fn rows_by_reference(rows: &mut [&mut [f64]]) {
    rows[0][0] *= 2.0;
}

#[differentiate(tangent)]
fn function_value(x: f64, h: fn(f64) -> f64) -> f64 {
    h(x)
}

#[differentiate]
fn two_filters(x: &[f64]) -> f64 {
    x.iter().filter(|a| **a > 0.0).zip(x.iter().filter(|b| **b < 0.0)).map(|(a, b)| a * b).sum()
}

#[differentiate]
fn raw_pointer(x: f64) -> f64 {
    let pointer = &x as *const f64;
    unsafe { *pointer }
}

#[differentiate]
fn held_iterator(x: &[f64]) -> f64 {
    stop_gradient(x.iter()).sum::<f64>() * x[0]
}

#[differentiate]
fn in_a_map(x: f64) -> f64 {
    let map = std::collections::BTreeMap::from([(0, x)]);
    map[&0]
}

#[differentiate]
fn in_an_error(x: f64) -> f64 {
    let outcome: Result<f64, f64> = Err(x);
    outcome.unwrap_or_else(|error| error)
}

#[differentiate]
fn asynchronous_block(x: f64) -> f64 {
    let later = async move { x };
    wait(later)
}

fn wait(_: impl Future<Output = f64>) -> f64 {
    0.0
}

#[differentiate]
fn range_of_floats(x: f64) -> f64 {
    (x..2.0 * x).end
}

fn main() {}
