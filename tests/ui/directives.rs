//! Checkpoints and rules that cannot be followed.

use differentiate::differentiate;

#[differentiate]
fn power(x: f64, n: u32) -> f64 {
    if n == 0 { 1.0 } else { x * power(x, n - 1) }
}

#[differentiate]
pub fn recursion_in_a_checkpoint(mut x: f64) -> f64 {
    #[differentiate(checkpoint)]
    for n in 0..9 {
        x += power(x, n);
    }
    x
}

#[differentiate]
pub fn misused(mut x: f64) -> f64 {
    #[differentiate(checkpoint(snapshots = 3))]
    {
        x = x.sin();
    }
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
