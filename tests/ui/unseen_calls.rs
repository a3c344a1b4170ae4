//! An output depends on code that the macro cannot see into.

use differentiate::differentiate;

fn plain(x: f64) -> f64 {
    x * x
}

fn double(y: &mut [f64]) {
    y[0] *= 2.0;
}

trait Cube {
    fn cube(self) -> f64;
}

impl Cube for f64 {
    fn cube(self) -> f64 {
        self * self * self
    }
}

#[differentiate]
fn plain_function(x: f64) -> f64 {
    x + plain(x)
}

#[differentiate]
fn plain_function_with_an_output(y: &mut [f64]) {
    double(y);
}

#[differentiate]
fn several_in_one_function(x: f64) -> f64 {
    let a = x.cube();
    let b = f64::from_bits(x.to_bits());
    let c = plain(x);
    a + b + c
}

#[differentiate(wrt(x))]
fn weigh(x: f64, weight: f64) -> f64 {
    x * weight
}

#[differentiate]
fn active_value_for_a_constant_parameter(x: f64) -> f64 {
    weigh(x, x.sin())
}

#[differentiate]
mod model {
    fn helper(x: f64) -> f64 {
        super::plain(x)
    }

    #[differentiate(tangent, adjoint, gradient)]
    pub fn reported_once(x: f64) -> f64 {
        helper(x) + helper(2.0 * x)
    }
}

fn main() {}
