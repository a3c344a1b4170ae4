//! Options and signatures that no derivative can be made for.

use differentiate::differentiate;

#[differentiate(tangent, backward)]
fn unknown_mode(x: f64) -> f64 {
    x
}

#[differentiate(wrt(y))]
fn unknown_parameter(x: f64) -> f64 {
    x
}

#[differentiate(wrt(x), constant(k))]
fn both_lists(x: f64, k: f64) -> f64 {
    x * k
}

#[differentiate(wrt(n))]
fn active_integer(x: f64, n: i32) -> f64 {
    x.powi(n)
}

#[differentiate(gradient)]
fn gradient_of_a_vector(x: f64) -> [f64; 2] {
    [x, x]
}

#[differentiate(gradient)]
fn gradient_with_an_output(x: f64, y: &mut f64) -> f64 {
    *y = x;
    x
}

#[differentiate]
async fn asynchronous(x: f64) -> f64 {
    x
}

#[differentiate]
struct NotAFunction;

// The plain items survive their errors.
fn main() {
    let _ = (unknown_mode(1.0), gradient_of_a_vector(1.0), NotAFunction);
}
