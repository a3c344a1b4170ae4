//! Iterator chains whose order of evaluation the macro does not reproduce.

use differentiate::differentiate;

#[differentiate]
pub fn cut_short_then_reversed(x: &[f64]) -> f64 {
    let mut s = 1.0;
    let running = |v: &f64| {
        s += v;
        s
    };
    x.iter().map(running).take(3).rev().sum::<f64>()
}

#[differentiate]
pub fn two_filters_in_step(x: &[f64]) -> f64 {
    x.iter().filter(|v| **v > 0.0).zip(x.iter().filter(|v| **v < 0.0)).map(|(a, b)| a * b).sum()
}

#[differentiate]
pub fn a_clone_of_a_running_sum(x: &[f64]) -> f64 {
    let mut s = 0.0;
    let sums = x.iter().map(move |v| {
        s += v;
        s
    });
    sums.clone().sum::<f64>() * sums.product::<f64>()
}

fn main() {}
