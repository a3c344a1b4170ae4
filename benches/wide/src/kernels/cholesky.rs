//! The negative log likelihood of a Gaussian, as a function of its covariance.

use crate::case::{Case, Size};
use crate::random::Random;

#[differentiate::differentiate]
mod model {
    #[differentiate(tangent, adjoint, wrt(covariance))]
    pub fn surprise(covariance: &[f64], y: &[f64]) -> f64 {
        let n = y.len();
        let mut l = vec![0.0; n * n];
        for i in 0..n {
            for j in 0..=i {
                let mut sum = covariance[i * n + j];
                for k in 0..j {
                    sum -= l[i * n + k] * l[j * n + k];
                }
                l[i * n + j] = if i == j { sum.sqrt() } else { sum / l[j * n + j] };
            }
        }
        let mut z = y.to_vec();
        let mut total = 0.0;
        for i in 0..n {
            for k in 0..i {
                let known = z[k];
                z[i] -= l[i * n + k] * known;
            }
            z[i] /= l[i * n + i];
            total += 0.5 * z[i] * z[i] + l[i * n + i].ln();
        }
        total
    }
}

pub fn case(size: Size) -> Case {
    let n = size.pick(10usize, 200);
    let x: Vec<_> = (0..n * n).map(|k| (-0.3 * (k / n).abs_diff(k % n) as f64).exp()).collect();
    let y = Random(2).vector(n, -1.0..1.0);
    case!(format!("{n}×{n}"), cholesky::{surprise, surprise_tangent, surprise_adjoint}(x, &y))
}
