//! The crates that have models. `check` holds each value against the crate's own, bit for bit, and each derivative
//! against differences.

#![allow(clippy::op_ref)]

mod arrays;
mod complex;
mod geometry;
mod matrices;
mod models;
mod parallel;
mod special;
mod views;

/// Distinct values between -1 and 1, away from zero and from round numbers.
fn noise(len: usize, seed: u32) -> Vec<f64> {
    (0..len).map(|i| (1.0 + 2.4 * (i * i) as f64 + 0.73 * f64::from(seed)).sin()).collect()
}

/// Holds a Hessian-vector product against differences of the gradient.
#[track_caller]
fn check_hvp(x: &[f64], hvp: impl Fn(&[f64], &[f64]) -> (f64, Vec<f64>, Vec<f64>)) {
    let (direction, step) = (noise(x.len(), 7), 1e-5);
    let gradient =
        |by: f64| hvp(&x.iter().zip(&direction).map(|(x, v)| x + by * v).collect::<Vec<_>>(), &direction).1;
    let differences: Vec<_> = gradient(step)
        .iter()
        .zip(gradient(-step))
        .map(|(above, below)| (above - below) / (2.0 * step))
        .collect();
    approx::assert_relative_eq!(
        hvp(x, &direction).2[..],
        differences[..],
        epsilon = 1e-6,
        max_relative = 1e-6
    );
}

/// `TRYBUILD=overwrite` renews the snapshot.
#[test]
fn refusals() {
    trybuild::TestCases::new().compile_fail("tests/libraries/refused/*.rs");
}
