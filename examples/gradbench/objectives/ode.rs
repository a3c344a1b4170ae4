//! The classical Runge-Kutta method on a chain of equations: a sequential loop that overwrites its arrays.

use differentiate::differentiate;

pub use annotated::*;

#[differentiate]
mod annotated {
    const END_TIME: f64 = 2.0;

    /// Integrates `y[0]' = rates[0]`, `y[i]' = rates[i] * y[i - 1]` from zero, and leaves the end in `y`.
    #[differentiate(tangent, adjoint)]
    pub fn solve(rates: &[f64], steps: usize, y: &mut [f64]) {
        let n = rates.len();
        let h = END_TIME / steps as f64;
        let mut k1 = vec![0.0; n];
        let mut k2 = vec![0.0; n];
        let mut k3 = vec![0.0; n];
        let mut k4 = vec![0.0; n];
        let mut trial = vec![0.0; n];

        y.fill(0.0);
        for _ in 0..steps {
            slope_at(rates, y, &mut k1);
            advance(y, 0.5 * h, &k1, &mut trial);
            slope_at(rates, &trial, &mut k2);
            advance(y, 0.5 * h, &k2, &mut trial);
            slope_at(rates, &trial, &mut k3);
            advance(y, h, &k3, &mut trial);
            slope_at(rates, &trial, &mut k4);
            for i in 0..n {
                y[i] += h * (k1[i] + 2.0 * k2[i] + 2.0 * k3[i] + k4[i]) / 6.0;
            }
        }
    }

    fn slope_at(rates: &[f64], y: &[f64], slope: &mut [f64]) {
        slope[0] = rates[0];
        for i in 1..rates.len() {
            slope[i] = rates[i] * y[i - 1];
        }
    }

    fn advance(y: &[f64], h: f64, slope: &[f64], out: &mut [f64]) {
        for i in 0..out.len() {
            out[i] = y[i] + h * slope[i];
        }
    }
}
