use differentiate::differentiate;

fn draw(count: &mut u32) -> f64 {
    *count += 1;
    0.5
}

#[differentiate(hessian)]
fn vector(x: f64) -> [f64; 2] {
    [x, x * x]
}

#[differentiate(pullback, hvp)]
fn in_place(y: &mut [f64]) -> f64 {
    y[0]
}

#[differentiate(sparse_jacobian)]
fn random(x: &[f64]) -> Vec<f64> {
    let mut count = 0;
    vec![x[0] * draw(&mut count)]
}

#[differentiate(sparse_hessian)]
fn consuming(x: f64, weight: impl FnOnce() -> f64) -> f64 {
    x * x * weight()
}

#[differentiate]
fn recursive(x: f64, n: u32) -> f64 {
    if n == 0 { x } else { x * recursive(x, n - 1) }
}

#[differentiate(hvp)]
fn reaches_too_far(x: f64) -> f64 {
    recursive(x, 3)
}

#[differentiate]
mod nested {
    #[differentiate(gradient, jacobian, wrt(x))]
    pub fn inner(x: f64, k: f64) -> f64 {
        x * super::hidden(k)
    }

    #[differentiate]
    pub fn through_a_constant(k: f64) -> f64 {
        inner_gradient(1.0, k).1
    }

    #[differentiate]
    pub fn through_a_matrix(x: f64) -> f64 {
        inner_jacobian(x, 1.0).0
    }

    #[differentiate(gradient)]
    pub fn circular(x: f64) -> f64 {
        circular_gradient(x).1
    }
}

fn hidden(k: f64) -> f64 {
    k * k
}

fn main() {}
