//! The log posterior of a Gaussian mixture, with a Wishart prior on each component's precision matrix.

use differentiate::differentiate;
use std::f64::consts::{PI, SQRT_2, TAU};

pub use annotated::*;

#[differentiate]
mod annotated {
    use super::{gaussian_constant, wishart_constant};

    /// The log posterior of the points `x`, one to a row, under a prior with parameters `gamma` and `m`.
    ///
    /// Each component has a log weight in `alpha` and a row in each of `mu`, `q` and `l`. Its precision is
    /// `QᵀQ`, where the triangular `Q` has `exp(q)` on its diagonal and `l` below it, column after column.
    #[differentiate(tangent, adjoint, wrt(alpha, mu, q, l))]
    pub fn log_posterior(
        alpha: &[f64],
        mu: &[f64],
        q: &[f64],
        l: &[f64],
        x: &[f64],
        gamma: f64,
        m: usize,
    ) -> f64 {
        let k = alpha.len();
        let d = mu.len() / k;
        let n = x.len() / d;
        let below = d * (d - 1) / 2;

        let mut diagonals = vec![0.0; k * d];
        let mut log_dets = vec![0.0; k];
        for c in 0..k {
            for j in 0..d {
                diagonals[c * d + j] = q[c * d + j].exp();
                log_dets[c] += q[c * d + j];
            }
        }

        let mut centred = vec![0.0; d];
        let mut whitened = vec![0.0; d];
        let mut log_densities = vec![0.0; k];
        let mut likelihood = 0.0;
        for i in 0..n {
            for c in 0..k {
                for j in 0..d {
                    centred[j] = x[i * d + j] - mu[c * d + j];
                }
                let diagonal = &diagonals[c * d..(c + 1) * d];
                let lower = &l[c * below..(c + 1) * below];
                triangular_product(diagonal, lower, &centred, &mut whitened);
                log_densities[c] = alpha[c] + log_dets[c] - 0.5 * squared_norm(&whitened);
            }
            likelihood += log_sum_exp(&log_densities);
        }
        likelihood += n as f64 * (gaussian_constant(d) - log_sum_exp(alpha));

        let mut prior = k as f64 * wishart_constant(d, gamma, m);
        for c in 0..k {
            let trace =
                squared_norm(&diagonals[c * d..(c + 1) * d]) + squared_norm(&l[c * below..(c + 1) * below]);
            prior += m as f64 * log_dets[c] - 0.5 * gamma * gamma * trace;
        }
        likelihood + prior
    }

    fn triangular_product(diagonal: &[f64], lower: &[f64], v: &[f64], out: &mut [f64]) {
        let d = v.len();
        for row in 0..d {
            out[row] = diagonal[row] * v[row];
        }
        let mut entry = 0;
        for column in 0..d {
            for row in column + 1..d {
                out[row] += lower[entry] * v[column];
                entry += 1;
            }
        }
    }

    fn squared_norm(v: &[f64]) -> f64 {
        let mut sum = 0.0;
        for i in 0..v.len() {
            sum += v[i] * v[i];
        }
        sum
    }

    fn log_sum_exp(v: &[f64]) -> f64 {
        let mut largest = v[0];
        for i in 1..v.len() {
            largest = largest.max(v[i]);
        }
        let mut sum = 0.0;
        for i in 0..v.len() {
            sum += (v[i] - largest).exp();
        }
        largest + sum.ln()
    }
}

/// The log of the factor that normalises a standard Gaussian in `d` dimensions.
fn gaussian_constant(d: usize) -> f64 {
    -0.5 * d as f64 * TAU.ln()
}

/// The same for a Wishart with scale `I / gamma²` and `d + m + 1` degrees of freedom.
fn wishart_constant(d: usize, gamma: f64, m: usize) -> f64 {
    let freedom = d as f64 + m as f64 + 1.0;
    let ln_gammas: f64 = (0..d).map(|j| ln_gamma(0.5 * (freedom - j as f64))).sum();
    freedom * d as f64 * (gamma / SQRT_2).ln() - 0.25 * (d * (d - 1)) as f64 * PI.ln() - ln_gammas
}

/// `ln Γ(z)` for positive `z`, to about 1e-12: `f64::ln_gamma` is not stable.
fn ln_gamma(mut z: f64) -> f64 {
    // Stirling's series needs a large argument, and Γ(z) = Γ(z + 1) / z supplies one.
    let mut divisor = 1.0;
    while z < 20.0 {
        divisor *= z;
        z += 1.0;
    }
    let series = 1.0 / (12.0 * z) - 1.0 / (360.0 * z.powi(3)) + 1.0 / (1260.0 * z.powi(5));
    (z - 0.5) * z.ln() - z + 0.5 * TAU.ln() + series - divisor.ln()
}
