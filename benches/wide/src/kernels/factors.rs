//! The squared error of a product of two matrices, by the textbook triple loop.

use crate::case::{Case, Size};
use crate::random::Random;

#[differentiate::differentiate]
mod model {
    #[differentiate(tangent, adjoint, wrt(factors))]
    pub fn error(factors: &[f64], target: &[f64], n: usize) -> f64 {
        let (a, b) = factors.split_at(n * n);
        let mut c = vec![0.0; n * n];
        for i in 0..n {
            for j in 0..n {
                for k in 0..n {
                    c[i * n + j] += a[i * n + k] * b[k * n + j];
                }
            }
        }
        c.iter().zip(target).map(|(&c, &t)| (c - t) * (c - t)).sum::<f64>()
    }
}

pub fn case(size: Size) -> Case {
    let n = size.pick(10, 150);
    let (x, target) = (Random(2).vector(2 * n * n, -1.0..1.0), Random(3).vector(n * n, -1.0..1.0));
    case!(format!("{n}×{n}"), factors::{error, error_tangent, error_adjoint}(x, &target; n))
}
