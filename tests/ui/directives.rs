//! Checkpoints, fixed points and rules that cannot be followed.

use differentiate::differentiate;

fn weight(i: usize) -> f64 {
    i as f64
}

#[differentiate]
pub fn unseen_step(u: &mut [f64]) {
    #[differentiate(fixed_point)]
    for _ in 0..99 {
        for i in 0..u.len() {
            u[i] = u[i].cos() / (2.0 + weight(i));
        }
    }
}

#[differentiate]
pub fn histories(mut x: f64, trace: &mut [f64]) -> f64 {
    let mut total = 0.0;
    #[differentiate(fixed_point)]
    for i in 0..99 {
        x = x.cos();
        total += x;
        trace[i] = x;
    }
    total
}

#[differentiate]
mod noisy {
    fn power(x: f64, n: u32) -> f64 {
        println!("{n}");
        if n == 0 { 1.0 } else { x * power(x, n - 1) }
    }

    #[differentiate(gradient)]
    pub fn effects_in_a_callee(a: f64) -> f64 {
        let mut x = 0.0;
        #[differentiate(fixed_point)]
        for _ in 0..99 {
            x = a + power(x, 2);
        }
        x
    }
}

#[differentiate(sparse_jacobian)]
pub fn sparse(u: &mut [f64]) {
    #[differentiate(fixed_point)]
    for _ in 0..99 {
        u[0] = u[1] * u[0].cos();
    }
}

#[differentiate]
pub fn misused(mut x: f64) -> f64 {
    #[differentiate(checkpoint(snapshots = 3))]
    {
        x = x.sin();
    }
    #[differentiate(fixed_point)]
    let mut x = x.cos();
    #[differentiate(checkpoint(slots = 3))]
    while x < 9.0 {
        x += 1.0;
    }
    x
}

#[differentiate(partials(x = y))]
pub fn missing_partial(x: f64, y: f64) -> f64 {
    x * y
}

#[differentiate(partials(x = 1.0, n = 0.0))]
pub fn partial_of_an_integer(x: f64, n: i32) -> f64 {
    x + f64::from(n)
}

#[differentiate(partials(x = 1.0))]
pub fn rule_on_a_slice(x: &[f64]) -> f64 {
    x[0]
}

fn main() {}
