//! What the models do not cover.

use differentiate::differentiate;
use nalgebra::DMatrix;
use ndarray::{ArrayD, ArrayView1};

#[differentiate]
pub fn a_method_without_a_rule(a: &DMatrix<f64>) -> f64 {
    a.singular_values()[0]
}

#[differentiate]
pub fn a_function_without_a_rule(x: f64) -> f64 {
    libm::frexp(x).0
}

#[differentiate]
pub fn any_number_of_axes(a: &ArrayD<f64>) -> f64 {
    a.sum()
}

#[differentiate(pullback)]
pub fn a_view_in_a_pullback(x: ArrayView1<f64>) -> f64 {
    x.sum()
}

#[differentiate]
pub fn a_view_in_a_recursion(x: ArrayView1<f64>, depth: u32) -> f64 {
    if depth == 0 { x.sum() } else { x[0] * a_view_in_a_recursion(x, depth - 1) }
}

#[differentiate]
pub fn a_parallel_method_without_a_rule(x: &[f64]) -> f64 {
    use rayon::prelude::*;
    x.par_iter().map_with(2.0, |by, x| *by * x).sum()
}

fn main() {}
