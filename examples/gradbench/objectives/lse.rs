//! Log-sum-exp: a running maximum, then a sum of exponentials.

use differentiate::differentiate;

/// `ln Σ exp(x[i])`, shifted by the largest element so that no term overflows.
#[differentiate]
pub fn log_sum_exp(x: &[f64]) -> f64 {
    let mut largest = x[0];
    for i in 1..x.len() {
        largest = largest.max(x[i]);
    }
    let mut sum = 0.0;
    for i in 0..x.len() {
        sum += (x[i] - largest).exp();
    }
    largest + sum.ln()
}
