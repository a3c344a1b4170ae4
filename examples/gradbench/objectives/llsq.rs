//! Linear least squares: how badly a polynomial fits the sign function.

use differentiate::differentiate;

/// Half the squared error at evenly spaced points of `[-1, 1]`. The constant coefficient comes first.
#[differentiate]
pub fn misfit(coefficients: &[f64], points: usize) -> f64 {
    let mut total = 0.0;
    for i in 0..points {
        let t = 2.0 * i as f64 / (points - 1) as f64 - 1.0;
        // `signum` alone would give 1 at the middle point.
        let mut residual = if t == 0.0 { 0.0 } else { t.signum() };
        let mut power = 1.0;
        for j in 0..coefficients.len() {
            residual -= coefficients[j] * power;
            power *= t;
        }
        total += residual * residual;
    }
    0.5 * total
}
