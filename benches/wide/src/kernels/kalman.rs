//! The log likelihood of a series under a Kalman filter with three states, as a function of its model.

use crate::case::{Case, Size};
use crate::random::Random;

#[differentiate::differentiate]
mod model {
    type Matrix = [[f64; 3]; 3];

    /// `model` is the transition matrix, the three process variances and the measurement variance.
    #[differentiate(tangent, adjoint, wrt(model))]
    pub fn log_likelihood(model: &[f64; 13], series: &[f64]) -> f64 {
        let f: Matrix = std::array::from_fn(|i| std::array::from_fn(|j| model[3 * i + j]));
        let transposed: Matrix = std::array::from_fn(|i| std::array::from_fn(|j| f[j][i]));
        let mut x = [0.0; 3];
        let mut p = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
        let mut total = 0.0;
        for &y in series {
            x = f.map(|row| row[0] * x[0] + row[1] * x[1] + row[2] * x[2]);
            p = product(&product(&f, &p), &transposed);
            for i in 0..3 {
                p[i][i] += model[9 + i];
            }
            let (innovation, variance, top) = (y - x[0], p[0][0] + model[12], p[0]);
            for i in 0..3 {
                let gain = p[i][0] / variance;
                x[i] += gain * innovation;
                for j in 0..3 {
                    p[i][j] -= gain * top[j];
                }
            }
            total -= 0.5 * (variance.ln() + innovation * innovation / variance);
        }
        total
    }

    fn product(a: &Matrix, b: &Matrix) -> Matrix {
        let mut c = [[0.0; 3]; 3];
        for i in 0..3 {
            for j in 0..3 {
                for k in 0..3 {
                    c[i][j] += a[i][k] * b[k][j];
                }
            }
        }
        c
    }
}

pub fn case(size: Size) -> Case {
    let n = size.pick(20, 10_000);
    let x = vec![0.95, 0.1, 0.005, 0.0, 0.9, 0.1, -0.02, 0.0, 0.8, 0.01, 0.02, 0.03, 0.5];
    let series = Random(2).vector(n, -1.0..1.0);
    case!(format!("{n} steps"), kalman::{log_likelihood, log_likelihood_tangent, log_likelihood_adjoint}(x, &series))
}
