//! Rules that are incomplete, or whose functions do not fit.

use differentiate::differentiate;

fn ahead(x: &[f64], dx: &[f64]) -> (f64, f64) {
    (x[0], dx[0])
}

fn keep(x: &[f64]) -> (f64, std::sync::Arc<f64>) {
    (x[0], x[0].into())
}

fn back(_: &std::sync::Arc<f64>, _: &[f64], dx: &mut [f64], seed: f64) {
    dx[0] += seed;
}

fn back_without_the_input(_: &std::sync::Arc<f64>, dx: &mut [f64], seed: f64) {
    dx[0] += seed;
}

#[differentiate(rule(tangent = ahead, forward = keep))]
pub fn incomplete(x: &[f64]) -> f64 {
    x[0]
}

#[differentiate(partials(x = 1.0), rule(tangent = ahead, forward = keep, backward = back))]
pub fn two_rules(x: f64) -> f64 {
    x
}

#[differentiate(rule(tangent = ahead, forward = keep, backward = back_without_the_input))]
pub fn wrong_signature(x: &[f64]) -> f64 {
    x[0]
}

#[differentiate(rule(tangent = ahead, forward = keep, backward = back))]
pub fn first(x: &[f64]) -> f64 {
    x[0]
}

#[differentiate(hessian)]
pub fn second_order_through_plain_functions(x: &[f64]) -> f64 {
    first(x).powi(2)
}

#[differentiate(rule(tangent = ahead, forward = keep, backward = back))]
pub fn nested_references(x: &[&[f64]]) -> f64 {
    x[0][0]
}

fn main() {}
